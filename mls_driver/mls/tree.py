"""The public ratchet tree (sections 4 and 7).

A tree is immutable. A change copies only the nodes on one direct path and shares the rest, along
with their hashes and resolutions, so it costs O(log n) and any number of members can share it.
"""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, lru_cache
from weakref import WeakValueDictionary

from mls_driver.mls import rules, tree_math
from mls_driver.mls.codec import interned, opaque
from mls_driver.mls.nodes import RATCHET_TREE, Credential, LeafNode, Node, ParentNode
from mls_driver.mls.policy import Policy, Violation
from mls_driver.mls.registry import NodeType
from mls_driver.mls.suites import CipherSuite

Content = LeafNode | ParentNode | None


class Subtree:
    __slots__ = ("__weakref__", "_hash", "_resolution", "children", "content", "index", "members")

    def __init__(self, index: int, content: Content, children: "tuple[Subtree, ...]" = ()) -> None:
        self.index = index
        self.content = content
        self.children = children  # left and right, or none at a leaf
        self.members: int = (
            children[0].members + children[1].members if children else int(content is not None)
        )
        self._hash = b""
        self._resolution: tuple[int, ...] | None = None

    @classmethod
    def build(cls, index: int, contents: Sequence[Content]) -> "Subtree":
        content = contents[index] if index < len(contents) else None
        if index % 2 == 0:
            return cls(index, content)
        below = (tree_math.left(index), tree_math.right(index))
        return cls(index, content, tuple(cls.build(child, contents) for child in below))

    def hash(self, suite: CipherSuite) -> bytes:
        """The tree hash (section 7.8)."""
        if not self._hash:
            content = b"\0" if self.content is None else b"\1" + self.content.wire
            if self.children:
                left, right = (opaque(child.hash(suite)) for child in self.children)
                self._hash = suite.hash(b"\2" + content + left + right)
            else:
                self._hash = suite.hash(b"\1" + (self.index // 2).to_bytes(4) + content)
        return self._hash

    def resolution(self) -> tuple[int, ...]:
        """Node indices (section 4.1.1)."""
        if self._resolution is None:
            if isinstance(self.content, ParentNode):
                unmerged = (2 * leaf for leaf in self.content.unmerged_leaves)
                self._resolution = (self.index, *unmerged)
            elif self.children:
                self._resolution = self.children[0].resolution() + self.children[1].resolution()
            else:
                self._resolution = () if self.content is None else (self.index,)
        return self._resolution

    def without(self, leaves: Sequence[int]) -> "Subtree":
        """This subtree before `leaves` were added to it (section 7.9)."""
        under = tree_math.leaves_under(self.index)
        leaves = [leaf for leaf in leaves if leaf in under]
        if not leaves:
            return self
        content = None
        if isinstance(self.content, ParentNode):
            gone = set(leaves)
            kept = tuple(leaf for leaf in self.content.unmerged_leaves if leaf not in gone)
            content = self.content.replace(unmerged_leaves=kept)
        return Subtree(self.index, content, tuple(c.without(leaves) for c in self.children))


class Census:
    """An index of a whole tree, so that the checks across members need not each walk it."""

    def __init__(self, tree: "RatchetTree") -> None:
        self.leaves: dict[int, LeafNode] = {}  # by leaf index
        self.parents: list[Subtree] = []  # those that are not blank
        self.encryption_keys: dict[bytes, int] = {}  # the first node index with each
        self.signature_keys: dict[bytes, int] = {}  # the first leaf index with each
        self.credentials: dict[bytes, int] = {}
        self.kinds: dict[object, int] = {}  # a leaf index for each distinct `features`
        self.shared_encryption_keys: list[tuple[int, int]] = []
        for subtree in tree.subtrees():
            node, index = subtree.content, subtree.index
            if node is None:
                continue
            first = self.encryption_keys.setdefault(node.encryption_key, index)
            if first != index:
                self.shared_encryption_keys.append((first, index))
            if isinstance(node, ParentNode):
                self.parents.append(subtree)
                continue
            index //= 2
            self.leaves[index] = node
            self.signature_keys.setdefault(node.signature_key, index)
            self.credentials.setdefault(node.credential.wire, index)
            self.kinds.setdefault(node.features, index)


class RatchetTree:
    """Two trees are equal when their tree hashes are."""

    def __init__(self, suite: CipherSuite, root: Subtree) -> None:
        self.suite = suite
        self.root = root
        self.n_leaves = root.index + 1

    @classmethod
    def of(cls, suite: CipherSuite, contents: Sequence[Content]) -> "RatchetTree":
        """The tree with these nodes in array order, extended with blanks to a full tree."""
        return cls(suite, Subtree.build(_root_index(contents), contents))

    @classmethod
    def decode(cls, suite: CipherSuite, data: bytes, policy: Policy) -> "RatchetTree":
        data = interned(data)
        contents = decode_nodes(data)
        if not contents or contents[-1] is None:
            policy.broken(rules.TREE_LAST_NODE, f"ratchet_tree[{max(len(contents) - 1, 0)}]")
        return _decoded(suite, data)

    @cached_property
    def wire(self) -> bytes:
        _keep_few(self)
        return encode_nodes(self.contents())

    @property
    def hash(self) -> bytes:
        return self.root.hash(self.suite)

    @cached_property
    def census(self) -> Census:
        _keep_few(self)
        return Census(self)

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, RatchetTree) and self.suite is other.suite and self.hash == other.hash
        )

    def __hash__(self) -> int:
        return hash(self.hash)

    def subtrees(self) -> Iterator[Subtree]:
        """Every node, in array order."""
        above: list[Subtree] = []
        subtree = self.root
        while True:
            while subtree.children:
                above.append(subtree)
                subtree = subtree.children[0]
            yield subtree
            if not above:
                return
            yield above[-1]
            subtree = above.pop().children[1]

    def contents(self) -> list[Content]:
        """The nodes in array order, without trailing blanks."""
        contents = [subtree.content for subtree in self.subtrees()]
        while contents and contents[-1] is None:
            contents.pop()
        return contents

    def descend(self, index: int) -> list[Subtree]:
        """The nodes from the root down to the node at `index`, which is inside the tree."""
        subtree = self.root
        trail = [subtree]
        while subtree.index != index:
            subtree = subtree.children[index > subtree.index]
            trail.append(subtree)
        return trail

    def node(self, index: int) -> Content:
        inside = 0 <= index < tree_math.node_width(self.n_leaves)
        return self.descend(index)[-1].content if inside else None

    def leaf(self, leaf_index: int) -> LeafNode | None:
        leaf = self.node(2 * leaf_index)
        return leaf if isinstance(leaf, LeafNode) else None

    def find(self, credential: Credential) -> int | None:
        """The first leaf index with this credential."""
        return self.census.credentials.get(credential.wire)

    def filtered_direct_path(self, leaf_index: int) -> list[tuple[int, Subtree]]:
        """Each node's index with its child on the copath, from the leaf up (section 4.1.2)."""
        index = 2 * leaf_index
        pairs = ((s.index, s.children[index < s.index]) for s in self.descend(index)[-2::-1])
        return [(node, copath) for node, copath in pairs if copath.resolution()]

    def with_path(
        self, leaf_index: int, leaf: LeafNode | None, parent: Callable[[Subtree], Content]
    ) -> "RatchetTree":
        """The tree with this leaf set, and each node above it replaced by `parent` of it."""
        *above, bottom = self.descend(2 * leaf_index)
        new = Subtree(bottom.index, leaf)
        for old in reversed(above):
            left, right = old.children
            children = (new, right) if new.index < old.index else (left, new)
            new = Subtree(old.index, parent(old), children)
        return RatchetTree(self.suite, new)

    def update(self, leaf_index: int, leaf: LeafNode | None) -> "RatchetTree":
        return self.with_path(leaf_index, leaf, lambda _: None)

    def remove(self, leaf_index: int) -> "RatchetTree":
        root = self.update(leaf_index, None).root
        while root.children and not root.children[1].members:
            root = root.children[0]
        return RatchetTree(self.suite, root)

    def add(self, leaf: LeafNode) -> tuple["RatchetTree", int]:
        """The tree with `leaf` in the leftmost blank, and that leaf index (section 12.1.1)."""
        root = self.root
        if root.members == self.n_leaves:
            index = tree_math.root(2 * self.n_leaves)
            root = Subtree(index, None, (root, Subtree.build(tree_math.right(index), ())))
        subtree = root
        while subtree.children:
            left = subtree.children[0]
            subtree = subtree.children[left.members == 1 << tree_math.level(left.index)]
        leaf_index = subtree.index // 2

        def unmerged(above: Subtree) -> Content:
            if not isinstance(node := above.content, ParentNode):
                return None
            leaves = tuple(sorted((*node.unmerged_leaves, leaf_index)))
            return ParentNode(node.encryption_key, node.parent_hash, leaves)

        return RatchetTree(self.suite, root).with_path(leaf_index, leaf, unmerged), leaf_index


_expanded: deque[RatchetTree] = deque()


def _keep_few(tree: RatchetTree) -> None:
    """Only a few large trees keep their census and encoding, as members stay in old epochs."""
    if tree.n_leaves > 16:
        _expanded.append(tree)
        if len(_expanded) > 16:
            oldest = vars(_expanded.popleft())
            for name in ("census", "wire"):  # they are made again if needed
                oldest.pop(name, None)


def _root_index(contents: Sequence[Content]) -> int:
    return tree_math.root(1 << (len(contents) // 2).bit_length())


def encode_nodes(contents: Sequence[Content]) -> bytes:
    def wrap(content: Content) -> Node | None:
        if isinstance(content, LeafNode):
            return Node(NodeType.LEAF, leaf_node=content)
        return Node(NodeType.PARENT, parent_node=content) if content else None

    return RATCHET_TREE.write(map(wrap, contents))


@lru_cache(maxsize=4)
def decode_nodes(data: bytes) -> tuple[Content, ...]:
    """The nodes of an encoded tree, in array order. This needs no cipher suite."""
    nodes: tuple[Node | None, ...] = RATCHET_TREE.decode(data)
    for index, node in enumerate(nodes):
        wanted = NodeType.PARENT if index % 2 else NodeType.LEAF
        if node and node.node_type != wanted:
            field = f"ratchet_tree[{index}].node_type"
            raise Violation(rules.TREE_NODE_TYPE, field, wanted, node.node_type)
    return tuple((node.leaf_node or node.parent_node) if node else None for node in nodes)


@lru_cache(maxsize=4)
def _decoded(suite: CipherSuite, data: bytes) -> RatchetTree:
    contents = decode_nodes(data)
    return RatchetTree(suite, _shared(suite, _root_index(contents), contents))


_decoded_subtrees: WeakValueDictionary[tuple[object, ...], Subtree] = WeakValueDictionary()


def _shared(suite: CipherSuite, index: int, contents: Sequence[Content]) -> Subtree:
    """As `Subtree.build`, but joiners of different epochs share what their trees have in common."""
    content = contents[index] if index < len(contents) else None
    below = (tree_math.left(index), tree_math.right(index)) if index % 2 else ()
    children = tuple([_shared(suite, child, contents) for child in below])
    key = (suite, index, content.wire if content else None, *children)
    subtree = _decoded_subtrees.get(key)
    if subtree is None:
        subtree = _decoded_subtrees[key] = Subtree(index, content, children)
    return subtree
