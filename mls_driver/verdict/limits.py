"""The limits that a profile declares for a test server, and the evidence that each one covers."""

import re
from collections.abc import Collection
from dataclasses import dataclass

# What a limit can be conditional on, beside the id of a rule that the request breaks.
SITUATIONS = {
    "pending-commit": "the actor has made a commit that it has not merged",
    "no-pending-commit": "it is told to merge a commit, and has none pending",
    "after-refusal": "it has refused a packet in this epoch",
    "retry": "the packets, or others that bear on them, were in a call that it refused",
    "own-removal": "the commit removes it",
    "group-over": "it has been removed, or its group has committed a ReInit",
    "alone": "it is the only member of its group",
    "external-tree": "it joins, or has joined, with a tree from outside the Welcome",
    "joined-externally": "it joined its group, or that group's parent, by an external commit",
    "branched": "it is in a group made by branching",
    "reinitialized": "it is in a group made by reinitializing",
    "branch-extensions": "a branch has other extensions than its parent",
    "other-epoch": "the Welcome resumes another epoch than its own",
    "past-epoch": "the message is from an epoch that it has left",
    "foreign-epoch": "the message is from an epoch that it was never in",
    "read-late": "another member has read the message after leaving its epoch",
    "out-of-order": "the message is not the sender's next",
    "new-member-add": "the proposals include an Add that the joiner signed",
    "stale-proposal": "a proposal is from another epoch",
    "repeated-proposal": "it has proposed the same thing already in this epoch",
    "capabilities": "a client lacks a capability that another one calls for",
    "conflict": "no one commit can cover all of the proposals",
    "old-psk": "a PSK was stored for an earlier state of the actor",
    "old-resumption-psk": "a resumption PSK is from a past epoch",
    "wire-format": "a member's message is not in the wire format that was asked for",
}

# What a client can leave undone though it answers OK.
IGNORABLE = {
    "force_path": "its commit has no path",
    "external_tree": "the tree is inside the GroupInfo when asked for beside it, or the reverse",
    "encrypt_handshake": "a proposal or a commit is in the other wire format",
    "identity": "its credential has another identity",
    "extensions": "a ReInit or a branch has other extensions, or adding a signer dropped some",
    "psks": "its external commit does not propose the PSKs",
    "remove_prior": "its external commit does not remove its old leaf",
    "pending_commit": "it entered the next epoch before it was told to merge its commit",
    "proposals": "its commit leaves out a proposal, with no conflict to excuse that",
    "ratchet_tree": "there is no tree, either inside the GroupInfo or beside it",
}

ANSWERS = ("refused", "accepted", "empty")


@dataclass(frozen=True)
class Limit:
    """A way in which a test server falls short. It never covers a broken rule or a wrong value."""

    reason: str
    rpc: str = ".*"
    situation: str = ""
    # It covers one thing: an answer, an ignored part of the request, or a call that is not made.
    answer: str = ""
    failure: str = ""  # of a refusal: searched for in `refused: STATUS: TEXT`
    ignores: str = ""
    avoid: bool = False  # the call would hang or disable the server

    @property
    def name(self) -> str:
        """What a baseline knows it by."""
        if self.ignores:
            return f"ignores-{self.ignores}"
        return self.situation or self.answer or self.rpc

    def applies(self, rpc: str, situations: Collection[str]) -> bool:
        in_situation = not self.situation or self.situation in situations
        return in_situation and re.fullmatch(self.rpc, rpc) is not None

    def covers(self, answer: str, said: str = "") -> bool:
        return self.answer == answer and re.search(self.failure, f"{answer}: {said}") is not None
