"""A ratchet tree drawn on its side, one node a line, in array order."""

from collections.abc import Iterator, Sequence

from mls_driver.mls import tree_math
from mls_driver.mls.nodes import LeafNode, ParentNode
from mls_driver.mls.registry import LeafNodeSource
from mls_driver.mls.tree import Content, Subtree
from mls_driver.transcript.packets import as_text


def draw(contents: Sequence[Content]) -> Iterator[str]:
    n_leaves = 1 << (len(contents) // 2).bit_length()
    return _lines(Subtree.build(tree_math.root(n_leaves), contents), "", "──", "   ", "   ")


def _lines(subtree: Subtree, indent: str, joint: str, above: str, below: str) -> Iterator[str]:
    if subtree.children and not subtree.resolution():
        leaves = tree_math.leaves_under(subtree.index)
        yield f"{indent}{joint} {subtree.index} blank, as are leaves {leaves[0]} to {leaves[-1]}"
        return
    if subtree.children:
        yield from _lines(subtree.children[0], indent + above, "┌─", "   ", "│  ")
    yield f"{indent}{joint} {subtree.index} {_node(subtree)}"
    if subtree.children:
        yield from _lines(subtree.children[1], indent + below, "└─", "│  ", "   ")


def _node(subtree: Subtree) -> str:
    node = subtree.content
    if isinstance(node, ParentNode):
        unmerged = ", ".join(map(str, node.unmerged_leaves))
        key = f"key {node.encryption_key[:4].hex()}"
        return f"{key}, unmerged {unmerged}" if unmerged else key
    if isinstance(node, LeafNode):
        identity = node.credential.identity
        name = "X.509" if node.credential.certificates else as_text(identity) or identity.hex()
        source = LeafNodeSource(node.leaf_node_source).name.lower()
        return f"leaf {subtree.index // 2}: {name[:64]} ({source})"
    return "blank" if subtree.children else f"leaf {subtree.index // 2}: blank"
