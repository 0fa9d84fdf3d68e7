"""The ways in which a defect can reach the client, by the kind of thing that has the defect."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from mls_driver.faults import edits as edit
from mls_driver.faults import items
from mls_driver.faults.catalogue.situations import (
    AMID,
    FAR_JOINER_SEATS,
    JOINED_EXTERNALLY,
    LATE,
    NO_PATH,
    OVERTAKEN,
    OWN_COMMIT,
    PENDING,
    SIBLING,
    SPARSE,
    SPARSE_TREE,
    TREE_BESIDE,
    UNMERGED,
    WITH_PATH,
)
from mls_driver.faults.entries import (
    Branching,
    Joining,
    JoiningExternally,
    ProposingItself,
    Reinitializing,
    Signing,
)
from mls_driver.faults.fault import Changes, Route, may
from mls_driver.faults.forger import ANA, BEN, CAT, CLIENT, DAN, EDITS, EVE, FAY, Edit
from mls_driver.faults.items import EXTERNAL, NEW_MEMBER_PROPOSAL, SIGNER, Inline, Item, Referenced
from mls_driver.faults.recipes import Commit, ExternalCommit, Message, Recipe, Removal
from mls_driver.faults.requests import Adding, Committing, Resuming, Sending
from mls_driver.verdict.obligation import Ability, Demand

Carry = Callable[[Changes], Changes]

_MAY_DEFER = may("A proposer may leave this check until it commits; the RFC binds the commit.")
_NOT_A_MEMBER = may("The RFC asks no checks of an external sender, which is not a member.")
_NOT_JOINING = may("A would-be member takes little from a GroupInfo, and checks its Welcome later.")


def _split(changes: Changes) -> tuple[dict[str, Edit], dict[str, Any]]:
    """The edits, and the fields of the recipe."""
    edits = {name: value for name, value in changes.items() if name in EDITS}
    return edits, {name: value for name, value in changes.items() if name not in EDITS}


_RECEIVER, _COMMITTER = Commit(), Committing()
_RECEIVER_OF_EXTERNAL, _COMMITTER_OF_EXTERNAL = Commit(signer=True), Committing(signer=True)
_OF_NEW = {"demands": [Demand(Ability.NEW_MEMBER_PROPOSAL)], "situations": {"new-member-add"}}
_RECEIVER_OF_NEW, _COMMITTER_OF_NEW = _RECEIVER.but(**_OF_NEW), _COMMITTER.but(**_OF_NEW)
_REINIT = items.sent(items.reinit())

_OF_RECEIVER = (SPARSE, OWN_COMMIT, JOINED_EXTERNALLY)
_OF_LIST = (*_OF_RECEIVER, AMID)
_OF_COMMITTER = (SPARSE, OWN_COMMIT, AMID)
_OF_PATH = (*_OF_RECEIVER, SIBLING, UNMERGED, PENDING)
_OF_TREE = (SPARSE_TREE, TREE_BESIDE, NO_PATH)

# fmt: off

# A list of proposals. A defect gives `proposals`; one that is not yet `sent` goes the route's way.


def _listing(deliver: Callable[[Inline], Item], *first: Item) -> Carry:
    def carry(changes: Changes) -> Changes:
        listed = [p if isinstance(p, Referenced) else deliver(p) for p in changes["proposals"]]
        return {**changes, "proposals": [*first, *listed]}

    return carry


def _by_signer(item: Inline) -> Referenced:
    return items.sent(item, SIGNER, EXTERNAL)


def _by_joiner(item: Inline, **edits: Edit) -> Referenced:
    return items.sent(item, FAY, NEW_MEMBER_PROPOSAL, **edits)


BY_VALUE = Route("by-value", "In a commit", _RECEIVER, dict, _OF_LIST, main=True, prefix="")
BY_REFERENCE = Route("by-reference", "In a commit by reference", _RECEIVER, _listing(items.sent),
                     _OF_LIST)
BY_SIGNER = Route("by-signer", "In a commit of an external sender's proposals",
                  _RECEIVER_OF_EXTERNAL, _listing(_by_signer), (SPARSE, AMID))
BY_JOINER = Route("by-joiner", "In an external commit", ExternalCommit(),
                  _listing(lambda item: item, items.external_init), (SPARSE, OWN_COMMIT),
                  own_code=True, prefix="external-commit")
WITH_REMOVAL = Route("with-removal", "In a commit that also removes the client", Removal(),
                     _listing(lambda item: item, items.remove(CLIENT)))
TO_COMMIT = Route("to-commit", "In the proposals that the client is to commit", _COMMITTER,
                  _listing(items.sent), _OF_COMMITTER, own_code=True)
TO_COMMIT_SIGNERS = Route("to-commit-signers", "In an external sender's proposals that the client "
                          "is to commit", _COMMITTER_OF_EXTERNAL, _listing(_by_signer), (AMID,))
ASKED = Route("asked", "In a request for a commit by value", Adding(), dict, _OF_COMMITTER)
ASKED_IN_TURN = Route("asked-in-turn", "In requests for proposals and then their commit",
                      Adding(steps="both"), dict, (OWN_COMMIT,))
ASKED_TO_PROPOSE = Route("asked-to-propose", "In a request for a proposal", Adding(steps="propose"),
                         at_most=_MAY_DEFER)

FROM_MEMBERS = (BY_VALUE, BY_REFERENCE, TO_COMMIT)
LISTS = (*FROM_MEMBERS, BY_SIGNER, TO_COMMIT_SIGNERS)
REQUESTS = (ASKED, ASKED_IN_TURN)


# One proposal in a message of its own. A defect's edits, and the fields of `Sent`, apply to it.


def _framing(proposal: Referenced) -> Carry:
    def carry(changes: Changes) -> Changes:
        edits, rest = _split(changes)
        names = ("item", "by", "sender", "place", "withheld")
        own = {name: rest.pop(name) for name in names if name in rest}
        return {**rest, "proposals": [replace(proposal, edits=edits, **own)]}

    return carry


_ADD = items.add()
PROPOSAL = Route("proposal", "In a proposal", _RECEIVER, _framing(items.sent(_ADD)),
                 (SPARSE, OWN_COMMIT, AMID), main=True)
EXTERNAL_SENDER = Route("external-sender", "In an external sender's proposal",
                        _RECEIVER_OF_EXTERNAL, _framing(_by_signer(_ADD)), (AMID,))
NEW_MEMBER = Route("new-member", "In a would-be member's proposal", _RECEIVER_OF_NEW,
                   _framing(_by_joiner(_ADD)), (AMID,))
REINIT_PROPOSAL = Route("reinit-proposal", "In a ReInit proposal", _RECEIVER, _framing(_REINIT))
COMMITTER = Route("committer", "In a proposal that the client is to commit", _COMMITTER,
                  _framing(items.sent(_ADD)), _OF_COMMITTER)
COMMITTER_EXTERNAL = Route("committer-external-sender", "In an external sender's proposal that the "
                           "client is to commit", _COMMITTER_OF_EXTERNAL,
                           _framing(_by_signer(_ADD)))
COMMITTER_NEW_MEMBER = Route("committer-new-member", "In a would-be member's proposal that the "
                             "client is to commit", _COMMITTER_OF_NEW, _framing(_by_joiner(_ADD)))
REINIT_COMMITTER = Route("reinit-committer", "In a ReInit proposal that the client is to commit",
                         _COMMITTER, _framing(_REINIT))
SIGNERS_REINIT = Route("external-reinit", "In an external sender's ReInit",
                       _RECEIVER_OF_EXTERNAL,
                       _framing(_by_signer(items.reinit())))
COMMITTER_SIGNERS_REINIT = Route(
    "committer-external-reinit", "In an external sender's ReInit that the client is to commit",
    _COMMITTER_OF_EXTERNAL, _framing(_by_signer(items.reinit())))

MEMBER_PROPOSALS = (PROPOSAL, REINIT_PROPOSAL, COMMITTER, REINIT_COMMITTER)
SIGNER_PROPOSALS = (EXTERNAL_SENDER, COMMITTER_EXTERNAL, SIGNERS_REINIT, COMMITTER_SIGNERS_REINIT)
JOINER_PROPOSALS = (NEW_MEMBER, COMMITTER_NEW_MEMBER)
PROPOSALS = (*MEMBER_PROPOSALS, *SIGNER_PROPOSALS, *JOINER_PROPOSALS)
REINITS = (REINIT_PROPOSAL, REINIT_COMMITTER, SIGNERS_REINIT, COMMITTER_SIGNERS_REINIT)

# A commit or an application message as a whole

COMMIT = Route("commit", "In a commit", _RECEIVER, dict, (SPARSE, OWN_COMMIT, PENDING), main=True)
PARTIAL_COMMIT = Route("partial-commit", "In a commit with no path",
                       Commit(proposals=[items.psk()]), dict, (PENDING,))
REINIT_COMMIT = Route("reinit-commit", "In a commit of a ReInit", Commit(proposals=[_REINIT]))
EXTERNAL_COMMIT = Route("external-commit", "In an external commit", ExternalCommit(), dict,
                        (SPARSE, OWN_COMMIT, PENDING), own_code=True)
MESSAGE = Route("message", "In an application message", Message(), dict,
                (SPARSE, OWN_COMMIT, LATE, OVERTAKEN), main=True)
SENDER = Route("sender", "In a request for a message", Sending())

# The client can still make every check that takes no secret of the new epoch.
REMOVAL = Route("removal", "In a commit that removes the client", Removal(), own_code=True)

MEMBER_COMMITS = (COMMIT, PARTIAL_COMMIT, REINIT_COMMIT)
COMMITS = (*MEMBER_COMMITS, EXTERNAL_COMMIT)

# An UpdatePath, and the leaf in it

PATH = Route("path", "In a commit's path", _RECEIVER, dict, _OF_PATH, (76,), main=True)
REMOVING_PATH = Route("removing-path", "In the path of a commit with a Remove and an Add",
                      Commit(proposals=[items.remove(EVE), items.add()]), dict, (SPARSE,), (76,))
REINIT_PATH = Route("reinit-path", "In the path of a ReInit's commit",
                    Commit(proposals=[_REINIT], path=True), checks=(76,))
JOINER_PATH = Route("external-path", "In an external commit's path",
                    ExternalCommit(seats=FAR_JOINER_SEATS), dict, (SPARSE, OWN_COMMIT), (76,),
                    own_code=True)

JOINER_LEAF = replace(JOINER_PATH, prefix="external-commit")

MEMBER_PATHS = (PATH, REMOVING_PATH, REINIT_PATH)
PATHS = (*MEMBER_PATHS, JOINER_PATH)


# A KeyPackage, and the leaf in it. A defect's edits make the KeyPackage, and `who` is its owner.


def _adding(name: str, noun: str, via: Route, who: int = FAY, **options: Any) -> Route:
    def carry(changes: Changes) -> Changes:
        edits, rest = _split(changes)
        outer = {"packet": edits.pop("packet")} if "packet" in edits else {}
        add = items.add(rest.pop("who", who), **edits)
        return via.carry({**rest, **outer, "proposals": [add]})

    checks = (39,) if via.recipe.tag == "key-package" else (39, 44, 52, 63)
    return replace(via, name=name, noun=noun, carry=carry, checks=checks, prefix=None, **options)


def _adding_itself(name: str, noun: str, recipe: Recipe) -> Route:
    """The KeyPackage's key also signs the proposal."""

    def carry(changes: Changes) -> Changes:
        edits, rest = _split(changes)
        who = rest.pop("who", FAY)
        key = {name: value for name, value in edits.items() if name == "signature_key"}
        proposal = items.sent(items.add(who, **edits), who, NEW_MEMBER_PROPOSAL, **key)
        return {**rest, "proposals": [proposal]}

    return Route(name, noun, recipe, carry, (SPARSE,), (39, 44, 52, 63))


def _asking_signer(changes: Changes) -> Changes:
    rest = dict(changes)
    (rest["asked"],) = rest.pop("proposals")
    return rest


_BUT_BEN = (ANA, CAT, DAN, EVE)
ASKED_AS_SIGNER = Route("asked-as-signer", "In a request for an external sender's proposal",
                        Signing(), _asking_signer, at_most=_NOT_A_MEMBER)
BRANCH_CREATOR = Route("branch-creator", "In a request for a branch", Resuming(members=_BUT_BEN))
REINIT_CREATOR = Route("reinit-creator", "In a request for the Welcome after a ReInit",
                       Resuming(members=_BUT_BEN, reinit=True))

ADD = _adding("add", "In an Add by value", BY_VALUE, situations=(*_OF_LIST, WITH_PATH))
KEY_PACKAGE = _adding("key-package", "In a KeyPackage that the client is to add", ASKED, main=True)
PROPOSER = _adding("proposer", "In a KeyPackage that the client is to propose", ASKED_TO_PROPOSE)
OWN_ADD = _adding("own-add", "In a KeyPackage that the client is to propose and commit",
                  ASKED_IN_TURN)
SIGNER_ADD = _adding("signer-add", "In a KeyPackage that the client is to propose from outside",
                     ASKED_AS_SIGNER, SIGNER)
RESUMED_ADDS = (
    _adding("branch-add", "In a KeyPackage for the client's branch", BRANCH_CREATOR, BEN),
    _adding("reinit-add", "In a KeyPackage for the client's reinitialized group", REINIT_CREATOR,
            BEN),
)
RECEIVED_ADDS = (
    ADD,
    _adding("proposed-add", "In an Add by reference", BY_REFERENCE),
    _adding("external-add", "In an external sender's Add", BY_SIGNER),
    _adding_itself("new-member-add", "In a would-be member's Add", _RECEIVER_OF_NEW),
)
ADDS_TO_COMMIT = (
    _adding("committer-add", "In an Add that the client is to commit", TO_COMMIT),
    _adding_itself("committer-new-member-add", "In a would-be member's Add that the client is to "
                   "commit", _COMMITTER_OF_NEW),
)
DOWNLOADED = (KEY_PACKAGE, PROPOSER, OWN_ADD, *RESUMED_ADDS)  # the client gets an MLSMessage
ADDS_TO_GROUP = (*RECEIVED_ADDS, *ADDS_TO_COMMIT, KEY_PACKAGE, OWN_ADD)
PACKAGES = (*RECEIVED_ADDS, *ADDS_TO_COMMIT, *DOWNLOADED, SIGNER_ADD)
SENT_PACKAGES = (*ADDS_TO_COMMIT, *DOWNLOADED)  # the client would put the leaf in a message


# The leaf of Ben's Update


def _updating(name: str, noun: str, via: Route, main: bool) -> Route:
    def carry(changes: Changes) -> Changes:
        edits, rest = _split(changes)
        return {**rest, "proposals": [items.sent(items.update(BEN, **edits))]}

    return replace(via, name=name, noun=noun, carry=carry, checks=(45, 52), main=main)


UPDATE = _updating("update", "In an Update", BY_REFERENCE, True)
UPDATES = (UPDATE, _updating("committer-others-update", "In an Update that the client is to commit",
                             TO_COMMIT, False))

# A GroupInfo and its tree, and the Welcome round them

WELCOME = Route("welcome", "In a Welcome", Joining(), dict, _OF_TREE, main=True)
REINIT = Route("reinit", "In the Welcome after a ReInit", Reinitializing(), dict, _OF_TREE)
BRANCH = Route("branch", "In the Welcome to a branch", Branching(), dict, _OF_TREE)
GROUP_INFO = Route("group-info", "In a GroupInfo to join from", JoiningExternally(), dict, _OF_TREE,
                   own_code=True)
NEW_MEMBER_INFO = Route("new-member-info", "In a would-be member's GroupInfo", ProposingItself(),
                        at_most=_NOT_JOINING)
SIGNER_INFO = Route("signer-info", "In an external sender's GroupInfo", Signing(),
                    at_most=_NOT_A_MEMBER)

WELCOMES = (WELCOME, REINIT, BRANCH)
BARE_INFOS = (GROUP_INFO, NEW_MEMBER_INFO, SIGNER_INFO)
INFOS = (*WELCOMES, *BARE_INFOS)
FRESH_INFOS = (WELCOME, *BARE_INFOS)  # whose group need not match an older one


def _in_tree(via: Route) -> Route:
    """Ben's leaf in the tree, which is the last one if the tree is sparse."""

    def carry(changes: Changes) -> Changes:
        edits, rest = _split(changes)
        return {**rest, "applied_tree": edit.leaf(BEN, **edits)} if edits else rest

    return replace(via, carry=carry, checks=(101,))


TREE_LEAVES = tuple(map(_in_tree, INFOS))
# The leaf of the commit's own path, which signs the GroupInfo and is first in the tree
SIGNER_LEAVES = tuple(
    replace(via, name=f"{via.name}-signer", noun=f"{via.noun}, at the signer", situations=(),
            checks=(101,), main=False)
    for via in (WELCOME, GROUP_INFO)
)
# fmt: on
