"""Node indices in the array form of a full binary tree (appendix C). Leaf `i` is node `2 * i`."""


def level(node: int) -> int:
    """The height above the leaves, which is the number of trailing one bits."""
    return (~node & (node + 1)).bit_length() - 1


def node_width(n_leaves: int) -> int:
    return 2 * n_leaves - 1


def root(n_leaves: int) -> int:
    return n_leaves - 1


def left(parent: int) -> int:
    return parent - (1 << (level(parent) - 1))


def right(parent: int) -> int:
    return parent + (1 << (level(parent) - 1))


def parent(node: int) -> int:
    """The parent of any node but the root."""
    step = 1 << level(node)
    return node - step if node & (step << 1) else node + step


def sibling(node: int) -> int:
    return 2 * parent(node) - node


def leaves_under(node: int) -> range:
    """The leaf indices of the subtree at `node`."""
    reach = (1 << level(node)) - 1
    return range((node - reach) // 2, (node + reach) // 2 + 1)


def common_ancestor(leaf: int, other: int) -> int:
    """The lowest node above two leaves, given by leaf index."""
    height = (leaf ^ other).bit_length()
    return ((leaf >> height) << (height + 1)) + (1 << height) - 1
