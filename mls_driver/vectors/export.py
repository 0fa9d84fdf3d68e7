"""Passive-client vectors from a recording that has each request and response."""

import sys
from collections import Counter, defaultdict
from collections.abc import Iterator

from mls_driver.mls.key_encodings import load_key
from mls_driver.mls.messages import Add, PublicMessage, unwrap, wrap
from mls_driver.mls.nodes import KeyPackage
from mls_driver.mls.policy import Violation
from mls_driver.mls.suites import SUITES
from mls_driver.transcript.recorded import RecordedRun
from mls_driver.transcript.records import Record
from mls_driver.vectors.passive import follow
from mls_driver.vectors.vector import Failure, Vector

# After any other call, a member's state no longer follows from what it was sent.
_PASSIVE = {"GroupInfo", "StateAuth", "Export", "Protect", "Unprotect", "Free"}
_KEY_MAKERS = ("CreateKeyPackage", "NewMemberAddProposal")


class Exporter:
    """Makes one vector for each time that an actor joins by a Welcome.

    It goes on until the actor proposes, commits or leaves. Each is replayed before it is given out.
    """

    def __init__(self) -> None:
        self.left_out: Counter[str] = Counter()  # by reason

    def vectors(self, recorded: RecordedRun) -> Iterator[Record]:
        if recorded.result["verdict"] != "pass":
            self.left_out["runs that did not pass"] += 1
            return
        packages: dict[str, Record] = {}
        psks: dict[str, list[Record]] = defaultdict(list)
        following: dict[str, Record] = {}
        for call in (call for step in recorded.steps for call in step["calls"]):
            actor, rpc, request = call["actor"], call["rpc"], call.get("request")
            if request is None:
                self.left_out["runs recorded without --rpc"] += 1
                return
            if "response" not in call or rpc in _PASSIVE:
                continue
            if rpc == "StorePSK":
                secret = request.get("psk_secret", "")
                psks[actor].append({"psk_id": request.get("psk_id", ""), "psk": secret})
            elif rpc == "HandleCommit":
                if actor in following:
                    following[actor]["epochs"].append(_epoch(request, call["response"]))
            elif actor in following:
                yield from self._replayed(following.pop(actor), psks[actor])
            if rpc in _KEY_MAKERS:
                packages[actor] = call["response"]
            elif rpc == "JoinGroup" and (keys := self._keys(packages.get(actor, {}))):
                following[actor] = keys | _joined(request, call["response"])
        for actor, vector in following.items():
            yield from self._replayed(vector, psks[actor])

    def _keys(self, response: Record) -> Record | None:
        """The key package, with its private keys in the encodings that vectors use."""
        package = _package(response)
        if package is None or package.cipher_suite not in SUITES:
            self.left_out["joins with a key package that cannot be read"] += 1
            return None
        suite, leaf = SUITES[package.cipher_suite], package.leaf_node
        fields: Record = {"cipher_suite": suite.id, "key_package": wrap(package).hex()}
        for name, curve, public in (
            ("signature_priv", suite.signature, leaf.signature_key),
            ("encryption_priv", suite.kem, leaf.encryption_key),
            ("init_priv", suite.kem, package.init_key),
        ):
            key = load_key(curve, bytes.fromhex(response.get(name, "")), public)
            if key is None:
                self.left_out["joins for which the server gave no usable private keys"] += 1
                return None
            fields[name] = key.secret.hex()
        return fields

    def _replayed(self, vector: Record, psks: list[Record]) -> Iterator[Record]:
        """The vector, as far as a passive client can follow: not into its own removal."""
        vector["external_psks"], reached = list(psks), None
        try:
            for count in follow(Vector(vector)):
                reached = count
        except Failure as failure:
            if reached is None:
                self.left_out["joins that do not verify"] += 1
                return
            if "removes the client" not in str(failure):
                self.left_out["commits that a passive client cannot follow"] += 1
        yield vector | {"epochs": vector["epochs"][:reached]}


def _package(response: Record) -> KeyPackage | None:
    try:
        if "proposal" not in response:
            return unwrap(bytes.fromhex(response.get("key_package", "")), KeyPackage)
        proposal = unwrap(bytes.fromhex(response["proposal"]), PublicMessage).content.proposal
    except Violation:
        return None
    return proposal.key_package if isinstance(proposal, Add) else None


def _joined(request: Record, response: Record) -> Record:
    return {
        "welcome": sys.intern(request.get("welcome", "")),
        "ratchet_tree": request.get("ratchet_tree"),
        "initial_epoch_authenticator": response.get("epoch_authenticator", ""),
        "epochs": [],
    }


def _epoch(request: Record, response: Record) -> Record:
    # Every member is sent the same messages, so one copy of each is kept.
    return {
        "proposals": list(map(sys.intern, request.get("proposal", ()))),
        "commit": sys.intern(request.get("commit", "")),
        "epoch_authenticator": response.get("epoch_authenticator", ""),
    }
