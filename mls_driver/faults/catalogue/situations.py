"""Where the client sits, what lies round the defect, and what the client has just done itself."""

from mls_driver.faults.fault import Situation
from mls_driver.faults.forger import ANA, BEN, CLIENT, EVE, FAY, GUS
from mls_driver.faults.recipes import Commit, last_epoch
from mls_driver.verdict.obligation import Ability, Demand, Role

# Cat and Dan stay at leaves 2 and 3. The client takes the leftmost blank, and Fay the next.
SPARSE_SEATS = {CLIENT: 0, FAY: 1, ANA: 4, GUS: 5, EVE: 6, BEN: 7}
SIBLING_SEATS = {EVE: 0, ANA: 4}
# An external joiner gets a path with a node whose secret the client is not sent.
FAR_JOINER_SEATS = {CLIENT: 0, EVE: 1, FAY: 4, ANA: 5, BEN: 6}


def order(late: int = 0, skipped: int = 0, behind: int = 0) -> tuple[Demand, ...]:
    return (Demand(Ability.MESSAGE_ORDER, (late, skipped, behind)),)


SPARSE = Situation(
    "sparse",
    "the client is at leaf 0, and it and the sender have blank siblings",
    {"seats": SPARSE_SEATS},
)
# In a tree that is sent, blanks bear on every check: a loop may end at the first.
SPARSE_TREE = Situation(SPARSE.name, "the tree has blank leaves inside", SPARSE.changes, False)
SIBLING = Situation("sibling", "the sender is the client's sibling", {"seats": SIBLING_SEATS})
UNMERGED = Situation("unmerged", "the client is an unmerged leaf", {"entry": "unmerged"})
JOINED_EXTERNALLY = Situation(
    "joined-externally",
    "the client has just joined by an external commit",
    {
        "entry": "external",
        "demands": (Demand(Ability.EXTERNAL_COMMIT, role=Role.OUTSIDER),),
        "situations": {"joined-externally"},
    },
)
OWN_COMMIT = Situation("own-commit", "the client has just committed", {"own_commit": "merged"})
PENDING = Situation(
    "pending",
    "the client has a commit of its own pending",
    {"own_commit": "pending", "situations": {"pending-commit"}},
)

AMID = Situation("amid", "valid proposals stand before, between and after", {"amid": True}, False)
WITH_PATH = Situation("with-path", "the commit also has a path", {"path": True}, False)

NO_PATH = Situation("no-path", "the last commit had no path", {"path": False}, False)
TREE_BESIDE = Situation(
    "tree-beside",
    "the tree comes beside the message",
    {"external_tree": True, "situations": {"external-tree"}},
    False,
)

LATE = Situation(
    "late",
    "it arrives one epoch late",
    {
        "history": [Commit()],
        "place": last_epoch,
        "demands": order(late=1),
        "situations": {"past-epoch"},
    },
    False,
)
OVERTAKEN = Situation(
    "overtaken",
    "two later messages have overtaken it",
    {"overtaken": 2, "demands": order(skipped=1, behind=2), "situations": {"out-of-order"}},
    False,
)
