"""What each actor of a run with `--rpc` was sent, in the form of a passive-client vector."""

import sys
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

from mls_driver.mls.key_encodings import load_key
from mls_driver.mls.messages import Add, PublicMessage, unwrap, wrap
from mls_driver.mls.nodes import KeyPackage
from mls_driver.mls.numbering import Numbering
from mls_driver.mls.policy import Violation
from mls_driver.mls.suites import ALL_SUITES, CipherSuite
from mls_driver.transcript.records import Record

# After any other call, a member's state no longer follows from what it was sent.
_PASSIVE = {"GroupInfo", "StateAuth", "Export", "Protect", "Unprotect", "Free", "CreateKeyPackage"}
_KEY_MAKERS = ("CreateKeyPackage", "NewMemberAddProposal")


def suite_fields(suite: CipherSuite) -> Record:
    """A number that is a vendor's own comes with what it stands for."""
    if ALL_SUITES.get(suite.id) is suite:
        return {"cipher_suite": suite.id}
    return {"cipher_suite": suite.id, "cipher_suite_parts": suite.parts._asdict()}


def epoch(proposals: list[str], commit: str, response: Record) -> Record:
    # Every member is sent the same messages, so one copy of each is kept.
    return {
        "proposals": list(map(sys.intern, proposals)),
        "commit": sys.intern(commit),
        "epoch_authenticator": response.get("epoch_authenticator", ""),
    }


@dataclass
class Views:
    """Takes a run's calls in order. A view lasts from a Welcome until its actor acts."""

    numbering: Numbering
    left_out: Counter[str] = field(default_factory=Counter)  # by reason
    past_proposals: bool = False  # whether a view goes on when its actor sends a proposal
    proposers: set[str] = field(default_factory=set)  # those whose view did
    following: dict[str, Record] = field(default_factory=dict)  # by actor
    # The responses that hold each actor's unused KeyPackages, by transaction
    packages: dict[str, dict[int, Record]] = field(default_factory=lambda: defaultdict(dict))
    commits: dict[str, Record] = field(default_factory=dict)  # each actor's last Commit call
    _psks: dict[str, list[Record]] = field(default_factory=lambda: defaultdict(list))

    def take(self, call: Record) -> Iterator[Record]:
        """Yields the view that this call ends, if it ends one."""
        actor, rpc, request = call["actor"], call["rpc"], call["request"]
        if "response" not in call:
            return
        response = call["response"]
        if rpc in _KEY_MAKERS:
            self.packages[actor][response.get("transaction_id", 0)] = response
        elif rpc == "Commit":
            self.commits[actor] = call
        if rpc == "StorePSK":
            secret = request.get("psk_secret", "")
            self._psks[actor].append({"psk_id": request.get("psk_id", ""), "psk": secret})
        elif rpc == "HandleCommit":
            if actor in self.following:
                entry = epoch(request.get("proposal", []), request.get("commit", ""), response)
                self.following[actor]["epochs"].append(entry)
        elif self.past_proposals and "proposal" in response:
            self.proposers.add(actor)
        elif rpc not in _PASSIVE and actor in self.following:
            yield self.view(actor)
            del self.following[actor]
        if rpc == "JoinGroup" and (joined := self.joining(actor, request, response)):
            self.following[actor] = joined

    def view(self, actor: str) -> Record:
        """The vector so far."""
        vector = self.following[actor]
        return vector | {"external_psks": list(self._psks[actor]), "epochs": list(vector["epochs"])}

    def joining(self, actor: str, request: Record, response: Record) -> Record | None:
        """The vector for a request that gives the actor a Welcome."""
        made = self.packages[actor]
        latest: Record = next(reversed(made.values()), {})
        keys = self._keys(made.get(request.get("transaction_id", 0), latest))
        return keys and keys | {
            "external_psks": list(self._psks[actor]),
            "welcome": sys.intern(request.get("welcome", "")),
            "ratchet_tree": request.get("ratchet_tree"),
            "initial_epoch_authenticator": response.get("epoch_authenticator", ""),
            "epochs": [],
        }

    def _keys(self, response: Record) -> Record | None:
        """The key package, with its private keys in the encodings that vectors use."""
        package = _package(response)
        if package is None or package.cipher_suite not in self.numbering:
            self.left_out["joins with a key package that cannot be read"] += 1
            return None
        suite, leaf = self.numbering[package.cipher_suite], package.leaf_node
        fields = suite_fields(suite) | {"key_package": wrap(package).hex()}
        for name, kind, public in (
            ("signature_priv", suite.signature, leaf.signature_key),
            ("encryption_priv", suite.kem, leaf.encryption_key),
            ("init_priv", suite.kem, package.init_key),
        ):
            key = load_key(kind, bytes.fromhex(response.get(name, "")), public)
            if key is None:
                self.left_out["joins for which the server gave no usable private keys"] += 1
                return None
            fields[name] = key.secret.hex()
        return fields


def _package(response: Record) -> KeyPackage | None:
    try:
        if "proposal" not in response:
            return unwrap(bytes.fromhex(response.get("key_package", "")), KeyPackage)
        proposal = unwrap(bytes.fromhex(response["proposal"]), PublicMessage).content.proposal
    except Violation:
        return None
    return proposal.key_package if isinstance(proposal, Add) else None
