"""Every action, declared once. Parsing, checking, the JSON Schema and the docs derive from this."""

from dataclasses import dataclass
from functools import cached_property

from mls_driver.script.kinds import (
    EPOCH_ID,
    EXTENSIONS,
    KEY_PACKAGE,
    PROPOSAL_TYPES,
    PSK_ID,
    REINIT,
    REMOVED,
    SIGNER,
    Actor,
    Base64,
    Expectation,
    Has,
    Proposal,
    Reference,
    Utf8,
)
from mls_driver.script.values import Choice, Flag, Key, ListOf, Name, Number, Record, Text

LABEL = Key("label", Name(), "label", "A name by which later steps can point to this one")
EXPECTATION = Key("expect", Expectation(), "expect", "What the step asserts")


@dataclass(frozen=True)
class Action:
    name: str
    doc: str
    keys: tuple[Key, ...]
    outputs: tuple[str, ...] = ()  # all that it can have; some only with certain keys
    gives: tuple[str, ...] = ()  # the targets for which a `Reference` may point to it
    one_call: bool = False  # a single call decides it, so it may expect an outcome
    subject: str = "actor"  # whose group an expectation describes; empty if there is none

    @cached_property
    def record(self) -> Record:
        action = Key("action", Choice(self.name), "action", self.doc, required=True)
        return Record([action, *self.keys, LABEL, EXPECTATION])


def _role(name: str, kind: Actor, doc: str, required: bool = True) -> Key:
    return Key(name, kind, name, doc, required)


def _roles(name: str, kind: Actor, doc: str, required: bool = False) -> Key:
    return Key(name, ListOf(kind, "actors' names"), name, doc, required)


def _proposal(name: str, doc: str, *keys: Key) -> Action:
    return Action(name, doc, (ACTOR, *keys), ("proposal",), ("proposal",), one_call=True)


MEMBER = Actor(needs=(Has.GROUP,))
ANY_MEMBER = Actor(needs=(Has.GROUP,), shared=True)
ADVANCING = Actor(needs=(Has.GROUP,), gets=Has.GROUP)
ANY_ADVANCING = Actor(needs=(Has.GROUP,), gets=Has.GROUP, shared=True)
JOINING = Actor(needs=(Has.KEY_PACKAGE,), gets=Has.GROUP)
FRESH = Actor(gets=Has.GROUP)
APPLYING = Actor(gets=Has.KEY_PACKAGE)

ACTOR = _role("actor", MEMBER, "The member who acts")
NEW_SIGNER = _role("signer", Actor(gets=Has.SIGNER, shared=True), "The external sender")
ADVANCING_ACTOR = _role("actor", ADVANCING, "The member who acts")
MEMBERS = _roles("members", ADVANCING, "The other members who are handed the commit")
BY_REFERENCE = Key(
    "byReference",
    ListOf(Reference("proposal"), "proposal steps"),
    "by_reference",
    "The proposals that the commit covers; the actor's own need not be listed",
)
FORCE_PATH = Key(
    "forcePath", Flag(), "force_path", "Send a path even if none is needed", False, ("force_path",)
)
EXTERNAL_TREE = Key(
    "externalTree",
    Flag(),
    "external_tree",
    "Pass the ratchet tree beside the Welcome or GroupInfo, not inside it",
    spellings=("external_tree",),
)
COMMIT = (
    BY_REFERENCE,
    Key(
        "byValue",
        ListOf(Proposal(**PROPOSAL_TYPES), "proposals"),
        "by_value",
        "Proposals to put inside the commit",
    ),
    FORCE_PATH,
    EXTERNAL_TREE,
)
NEW_EPOCH = ("stateUpdate", "epochAuthenticator")

_ACTIONS = (
    Action(
        "createGroup",
        "Start a group. With `members`, add them all in one commit, which makes epoch 1.",
        (
            _role("actor", FRESH, "The creator"),
            _roles("members", FRESH, "The actors who are added"),
        ),
        ("keyPackages", "commit", "welcome", *NEW_EPOCH),
    ),
    Action(
        "createKeyPackage",
        "Make a KeyPackage. The actor leaves any group that it had.",
        (_role("actor", APPLYING, "The owner of the KeyPackage"),),
        ("keyPackage",),
        gives=("key package",),
        subject="",
    ),
    _proposal("addProposal", "Propose to add the owner of a KeyPackage.", KEY_PACKAGE),
    _proposal("removeProposal", "Propose to remove a member.", REMOVED),
    _proposal("updateProposal", "Propose new keys for the actor's own leaf."),
    _proposal("externalPSKProposal", "Propose a PSK that was installed earlier.", PSK_ID),
    _proposal("resumptionPSKProposal", "Propose the resumption PSK of an epoch.", EPOCH_ID),
    _proposal("groupContextExtensionsProposal", "Propose new group extensions.", EXTENSIONS),
    _proposal("reinitProposal", "Propose to reinitialize the group.", *REINIT),
    Action(
        "commit",
        "Make a commit, which stays pending until `handlePendingCommit`.",
        (ACTOR, *COMMIT),
        ("commit", "welcome", "ratchetTree"),
        gives=("commit", "Welcome"),
        one_call=True,
    ),
    Action(
        "handlePendingCommit",
        "Apply the actor's own pending commit.",
        (ADVANCING_ACTOR,),
        NEW_EPOCH,
        one_call=True,
    ),
    Action(
        "handleCommit",
        "Receive the listed proposals, then another actor's commit.",
        (
            ADVANCING_ACTOR,
            Key("commit", Reference("commit"), "commit", "The step that made it", required=True),
            BY_REFERENCE,
        ),
        NEW_EPOCH,
        one_call=True,
    ),
    Action(
        "joinGroup",
        "Join from a Welcome, with that commit's external tree if it has one. With the outcome "
        "`either` or `refuse`, the KeyPackage may be one that the actor has joined with before.",
        (
            _role("actor", JOINING, "The owner of a KeyPackage that the commit adds"),
            Key("welcome", Reference("Welcome"), "welcome", "The step that made it", required=True),
        ),
        ("epoch", "leafIndex", "epochAuthenticator"),
        one_call=True,
    ),
    Action(
        "fullCommit",
        "Make a commit, apply it, and hand it to `members` and its Welcome to `joiners`.",
        (
            ADVANCING_ACTOR,
            *COMMIT,
            MEMBERS,
            _roles("joiners", JOINING, "The actors who join by the Welcome"),
        ),
        ("commit", "welcome", "ratchetTree", *NEW_EPOCH),
        gives=("commit", "Welcome"),
    ),
    Action(
        "protect",
        "Encrypt an application message.",
        (
            ACTOR,
            Key("applicationData", Base64(), "plaintext", "The message"),
            Key("plaintext", Utf8(), "plaintext", "The message, in place of applicationData"),
            Key(
                "authenticatedData",
                Utf8(),
                "authenticated_data",
                "Data that is authenticated but not encrypted",
            ),
        ),
        ("ciphertext", "applicationData"),
        gives=("ciphertext",),
        one_call=True,
    ),
    Action(
        "unprotect",
        "Decrypt another actor's message, and check it against what was sent.",
        (
            ACTOR,
            Key("ciphertext", Reference("ciphertext"), "ciphertext", "A protect step", True),
        ),
        ("applicationData", "authenticatedData"),
        one_call=True,
    ),
    Action(
        "groupInfo", "Publish a GroupInfo.", (ACTOR, EXTERNAL_TREE), ("groupInfo", "ratchetTree")
    ),
    Action(
        "externalJoin",
        "`joiner` makes an external commit from the actor's GroupInfo. "
        "The actor and `members` are handed it.",
        (
            ADVANCING_ACTOR,
            _role("joiner", FRESH, "The actor who joins"),
            MEMBERS,
            EXTERNAL_TREE,
            Key("removePrior", Flag(), "remove_prior", "Remove the joiner's earlier leaf"),
            Key(
                "psks",
                ListOf(Reference("PSK"), "installExternalPSK steps"),
                "psks",
                "The PSKs that the commit proposes",
            ),
        ),
        ("groupInfo", "ratchetTree", "commit", *NEW_EPOCH),
        gives=("commit",),
    ),
    Action(
        "installExternalPSK",
        "Make a random external PSK, and give it to each actor in `clients`.",
        (
            _roles(
                "clients",
                Actor(needs=(Has.GROUP, Has.KEY_PACKAGE)),
                "The actors who get it. Each has to have a group or a KeyPackage",
                required=True,
            ),
        ),
        ("pskID",),
        gives=("PSK",),
        subject="",
    ),
    Action(
        "newMemberAddProposal",
        "`joiner` proposes its own addition, from the actor's GroupInfo.",
        (ACTOR, _role("joiner", APPLYING, "The actor who asks to be added")),
        ("groupInfo", "proposal"),
        gives=("proposal",),
        one_call=True,
    ),
    Action(
        "createExternalSigner",
        "Make a key for `signer`, so that an `external_senders` extension can name it.",
        (NEW_SIGNER,),
        ("externalSender",),
        subject="",
    ),
    Action(
        "addExternalSigner",
        "Make a key for `signer`, and propose to add it to the group's external senders.",
        (ACTOR, NEW_SIGNER),
        ("externalSender", "proposal"),
        gives=("proposal",),
    ),
    Action(
        "externalSignerProposal",
        "An external sender makes a proposal, from the GroupInfo of `member`.",
        (
            _role("actor", SIGNER, "The external sender"),
            _role("member", MEMBER, "A member of the group that the proposal is for"),
            Key(
                "description",
                Proposal(**PROPOSAL_TYPES),
                "description",
                "The proposal",
                required=True,
            ),
        ),
        ("groupInfo", "ratchetTree", "proposal"),
        gives=("proposal",),
        one_call=True,
        subject="",
    ),
    Action(
        "branch",
        "Start a subgroup of the actor and `members`. They continue in the new group.",
        (
            ADVANCING_ACTOR,
            _roles("members", ADVANCING, "The other members of the subgroup"),
            EXTENSIONS,
            FORCE_PATH,
            EXTERNAL_TREE,
        ),
        ("keyPackages", "welcome", "ratchetTree", "epochAuthenticator"),
    ),
    Action(
        "reinit",
        "Commit a ReInit proposal, then move everyone named to the new group. "
        "`forcePath` and `externalTree` apply to the new group's first commit.",
        (
            _role("proposer", ANY_ADVANCING, "The member who proposes the ReInit", required=False),
            Key(
                "externalReinitProposal",
                Reference("ReInit proposal"),
                "external_reinit_proposal",
                "An externalSignerProposal or reinitProposal step, in place of proposer",
            ),
            _role("committer", ANY_ADVANCING, "The member who commits the ReInit"),
            _role("welcomer", ANY_ADVANCING, "The member who creates the new group"),
            _roles("members", ADVANCING, "All the other members"),
            *REINIT,
            FORCE_PATH,
            EXTERNAL_TREE,
        ),
        ("proposal", "commit", "keyPackages", "welcome", "ratchetTree", *NEW_EPOCH),
        subject="committer",
    ),
    Action(
        "export",
        "Export a secret from the current epoch.",
        (
            ACTOR,
            Key(
                "exporterLabel",
                Text(),
                "exporter_label",
                "The exporter's label. The default is the step's label, or else \"mls-driver\"",
            ),
            Key("context", Utf8(), "context", "The exporter's context"),
            # HKDF-SHA256 can expand to no more than this.
            Key(
                "length",
                Number(1, 255 * 32),
                "length",
                "The length in bytes, which is 32 by default",
            ),
        ),
        ("exportedSecret",),
    ),
    Action(
        "verifyGroup",
        "Check that members agree on the epoch authenticator and an exported secret, "
        "and that each can read every other.",
        (
            _role(
                "actor",
                ANY_MEMBER,
                "A member of the group, by default the latest committer",
                required=False,
            ),
            _roles("members", MEMBER, "The members to check, by default all in the actor's epoch"),
        ),
        ("epochAuthenticator", "exportedSecret"),
    ),
)

ACTIONS = {action.name: action for action in _ACTIONS}
