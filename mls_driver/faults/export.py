"""Faults as test vectors, which take no server and no Python to use.

Each is what the embedded client is given in a trial. A fault and its twin are made from one seed,
so they differ in the defect and in what follows from it.
"""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import msgspec

from mls_driver.clients.embedded import Embedded
from mls_driver.errors import InputError
from mls_driver.faults import choice
from mls_driver.faults.fault import Fault
from mls_driver.faults.recipes import Message, Offer, Recipe, Removal
from mls_driver.faults.session import Setting, open_session
from mls_driver.faults.subject import Answered
from mls_driver.interface import CallError, pb
from mls_driver.mls import rules
from mls_driver.mls.environment import Hooks
from mls_driver.mls.nodes import LeafNode
from mls_driver.mls.registry import CredentialType
from mls_driver.output import FileKind, check_output, is_stdout, open_output
from mls_driver.transcript.records import Record
from mls_driver.vectors.views import epoch, suite_fields

_NOW = 1_800_000_000  # for the vectors that turn on a lifetime; any day from 2021 to 2190 would do
_KEYS = ("key_package", "signature_priv", "encryption_priv", "init_priv")


def _listing_x509(leaf: LeafNode) -> LeafNode:
    credentials = (CredentialType.BASIC, CredentialType.X509)
    return leaf.replace(capabilities=leaf.capabilities.replace(credentials=credentials))


def receiver(recipe: Recipe) -> Embedded:
    """The embedded client, with a capability that others can lack if the recipe calls for one."""
    return Embedded("builtin", Hooks(leaf_node=_listing_x509) if recipe.optional else None)


@dataclass
class _Builder:
    """Turns the calls of a trial into a vector, for as long as its client only listens."""

    recipe: Recipe
    offer: Offer
    passive: Record = field(default_factory=lambda: {"external_psks": []})
    other: Record = field(default_factory=dict)  # what the passive-client format has no place for
    keys: Record = field(default_factory=dict)
    point: str = ""

    def take(self, call: Answered) -> bool:
        """False if no vector can hold this call."""
        rpc, request, response = call
        failed = isinstance(response, CallError)
        # A client that skipped the check would arrive where the sender did.
        reached = getattr(response, "epoch_authenticator", self.offer.authenticator)
        if rpc == "CreateKeyPackage":
            self.keys = {name: getattr(response, name).hex() for name in _KEYS}
        elif rpc == "StorePSK":
            psk = {"psk_id": request.psk_id.hex(), "psk": request.psk_secret.hex()}
            self.passive["external_psks"].append(psk)
        elif rpc in ("JoinGroup", "HandleBranch"):
            joined = self.keys | {
                "welcome": request.welcome.hex(),
                "ratchet_tree": request.ratchet_tree.hex() or None,
                "initial_epoch_authenticator": reached.hex(),
            }
            if rpc == "JoinGroup":
                self.passive |= joined | {"epochs": []}
            else:
                self.other["resumption"] = joined
            self.point = "welcome" if rpc == "JoinGroup" else "resumption.welcome"
        elif rpc in ("HandleCommit", "HandleReInitCommit"):
            self.point = f"epochs[{len(self.passive['epochs'])}]"
            proposals = [proposal.hex() for proposal in request.proposal]
            if rpc == "HandleReInitCommit":
                self.passive["ends_in_reinit"] = True
            answer = {"epoch_authenticator": reached.hex()}
            self.passive["epochs"].append(epoch(proposals, request.commit.hex(), answer))
        elif rpc == "Unprotect" and isinstance(self.recipe, Message):
            messages = self.other.setdefault("application_messages", [])
            self.point = f"application_messages[{len(messages)}]"
            plaintext = self.recipe.text if failed else response.plaintext
            messages.append({"message": request.ciphertext.hex(), "plaintext": plaintext.hex()})
        elif rpc == "Commit" and _is_one_add(request) and not self.other:
            self.point = "add_key_package"
            self.other[self.point] = request.by_value[0].key_package.hex()
        elif rpc == "ExternalJoin" and self.recipe.tag == "group-info":
            self.point = "group_info"
            tree = request.ratchet_tree.hex() or None
            self.other |= {self.point: request.group_info.hex(), "ratchet_tree": tree}
        else:
            return False
        return True


def _is_one_add(request: pb.CommitRequest) -> bool:
    asked = [each.proposal_type for each in request.by_value]
    return asked == [b"add"] and not request.by_reference


def _vector(recipe: Recipe, setting: Setting) -> tuple[Record, str] | None:
    """The fields of the recipe's vector, and the one that holds its last message."""
    # A passive client's vector has an epoch after each commit.
    if isinstance(recipe, Removal) or recipe.removed:
        return None
    with open_session(receiver(recipe), recipe, setting, "vectors") as session:
        builder = _Builder(recipe, session.offer())
        suite = suite_fields(session.client.numbering[setting.suite])
        with suppress(CallError):
            builder.offer.deliver()
        if not all(map(builder.take, session.subject.calls)):
            return None
    if not builder.other:
        return suite | builder.passive, builder.point
    setup = {"setup": suite | builder.passive} if "welcome" in builder.passive else {}
    return suite | setup | builder.other, builder.point


def vectors_of(fault: Fault, setting: Setting) -> list[Record]:
    """The fault's vector, after that of its twin if it is invalid.

    There is none if the client has sent something before, or has to send more than the commit of
    one Add.
    """
    made = _vector(fault.recipe, setting)
    if made is None:
        return []
    name = f"{fault.id}/{setting.suite}/{setting.handshake}"
    clock = {"now": _NOW} if fault.rule is rules.LIFETIME and fault.kind != "valid" else {}
    about = {"fault": fault.id, "rule": fault.rule.text, "section": fault.section}
    about["level"] = fault.level.value
    start = {"id": name, "description": fault.summary}
    if fault.kind == "valid":
        return [start | {"valid": True, "failure": None} | about | made[0]]
    twin = _vector(fault.control, setting)
    assert twin is not None
    valid = {"id": f"twin-of-{name}", "description": f"{fault.via.noun}, nothing is wrong"}
    invalid = {"valid": False, "failure": fault.rule.id, **about, "refuse_at": made[1]}
    return [
        valid | {"valid": True, "failure": None} | twin[0],
        start | invalid | {"twin": valid["id"]} | clock | made[0],
    ]


def usual(faults: Iterable[Fault]) -> list[Fault]:
    """Few enough to commit: each defect once for each way in which a vector can hold it."""
    return [
        fault
        for fault in faults
        if fault.first or (not fault.situation and (fault.via.main or fault.via.own_code))
    ]


def export(
    faults: Sequence[Fault], suites: Sequence[int] = (), handshakes: Sequence[str] = ()
) -> tuple[list[Record], int]:
    """The vectors, and how many faults have none. Faults with the same twin share it."""
    vectors: list[Record] = []
    twins: dict[tuple[Recipe, Setting], str] = {}
    without = 0
    for fault in faults:
        modes = choice.modes(fault, handshakes) if handshakes else choice.modes(fault)[:1]
        fitting = choice.fitting_suites(fault, suites or (1,))
        for setting in (Setting(suite, mode) for suite in fitting for mode in modes):
            if not (made := vectors_of(fault, setting)):
                without += 1
                break
            *twin, own = made
            if twin and (fault.control, setting) not in twins:
                twins[fault.control, setting] = twin[0]["id"]
                vectors += twin
            vectors.append(own | {"twin": twins[fault.control, setting]} if twin else own)
    return vectors, without


def _is_stock(vector: Record) -> bool:
    """The working group's vectors have no ReInit, and some verifiers cannot take one."""
    return "epochs" in vector and "ends_in_reinit" not in vector


def write(
    path: Path, faults: Sequence[Fault], suites: Sequence[int] = (), handshakes: Sequence[str] = ()
) -> list[str]:
    """Returns lines that say what was written.

    A stock verifier reads every entry of a file as a passive client's, so if there are also others,
    those go to a second file beside it.
    """
    stem, dot, endings = path.name.partition(".")
    beside = path.with_name(f"{stem}-other{dot}{endings}")
    check_output(path, (), FileKind.VECTORS)
    vectors, without = export(faults, suites, handshakes)
    if not vectors:
        raise InputError(
            "no vector can hold these faults: a vector's client sends nothing before the fault,"
            " and a post-quantum fault takes a --suite that fits it"
        )
    passive = [vector for vector in vectors if _is_stock(vector)]
    files = {path: vectors}
    if 0 < len(passive) < len(vectors) and not is_stdout(path):
        check_output(beside, (), FileKind.VECTORS)
        files = {path: passive, beside: [vector for vector in vectors if not _is_stock(vector)]}
    lines = []
    for target, part in files.items():
        with open_output(target) as stream:
            stream.write(b"[\n" + b",\n".join(map(msgspec.json.encode, part)) + b"\n]\n")
        invalid = sum(not vector["valid"] for vector in part)
        lines.append(f"{target}: {invalid} invalid and {len(part) - invalid} valid vectors.")
    if without:
        lines.append(f"No vector can hold {without} of the faults, which take an active client.")
    return lines
