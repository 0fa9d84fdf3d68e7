"""The scripts that try each ability on a client."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from mls_driver.clients.base import Call
from mls_driver.clients.embedded import PARTNER, Embedded
from mls_driver.mls.environment import Hooks
from mls_driver.mls.leaves import basic
from mls_driver.mls.nodes import Extension, KeyPackage, LeafNode, Lifetime
from mls_driver.mls.registry import GREASE, ExtensionType
from mls_driver.verdict.obligation import SHORT_LIFETIME, Ability, Demand, Role

Step = dict[str, Any]
Steps = list[Step]

# The client that is probed, its plain partner, and one who makes the packet in question.
SUBJECT, FIRST, THIRD = "subject", "first", "third"

_SMALL = 32  # beyond this, an amount is tried as it is and no greater
_NO_REQUIREMENT = [
    {"extension_type": ExtensionType.REQUIRED_CAPABILITIES.value, "extension_data": "AAAA"}
]


def _step(action: str, actor: str, **keys: Any) -> Step:
    return {"action": action, "actor": actor, **keys}


def _group(*members: str) -> Step:
    return _step("createGroup", FIRST, members=list(members))


JOINING = [_group(SUBJECT)]


def _commit(role: Role = Role.RECEIVER, **keys: Any) -> Step:
    """One that the subject makes or receives."""
    committer, other = (SUBJECT, FIRST) if role is Role.COMMITTER else (FIRST, SUBJECT)
    return _step("fullCommit", committer, members=[other], **keys)


def _proposal(kind: str, **keys: Any) -> Step:
    return {"proposalType": kind, **keys}


def harder_cases(demand: Demand) -> Iterator[Steps]:
    """Scripts that demand this much of an ability, or more. One success shows the ability."""
    match demand.ability:
        case Ability.MESSAGE_ORDER:
            for late, ahead, behind in _ladder(demand.amounts):
                yield _message_case(late, ahead, behind, heard=False)
                # For a past epoch, a client may keep just the ratchets that it has begun.
                if not late:
                    yield _message_case(late, ahead, behind, heard=True)
        case Ability.OLD_RESUMPTION_PSK:
            psk = [_proposal("resumptionPSK", epochID=1)]
            for (age,) in _ladder(demand.amounts):
                for role in (Role.RECEIVER, Role.COMMITTER):
                    yield [_group(SUBJECT), *[_commit()] * age, _commit(role, byValue=psk)]
        case Ability.OWN_REMOVAL:
            removal = _commit(byValue=[_proposal("remove", removed=SUBJECT)])
            yield [_group(SUBJECT, THIRD), removal]
        case Ability.EXTERNAL_COMMIT:
            yield [_group(SUBJECT), _step("externalJoin", FIRST, joiner=THIRD, members=[SUBJECT])]
        case Ability.RESYNC:
            joiner, other = (SUBJECT, THIRD) if demand.role is Role.OUTSIDER else (THIRD, SUBJECT)
            rejoin = _step("externalJoin", FIRST, joiner=joiner, members=[other], removePrior=True)
            yield [_group(SUBJECT, THIRD), rejoin]
        case Ability.NEW_MEMBER_PROPOSAL:
            ask = _step("newMemberAddProposal", FIRST, joiner=THIRD)
            yield [_group(SUBJECT), ask, _commit(demand.role, byReference=[1])]
        case Ability.EXTERNAL_SENDER:
            yield _external_sender_case(demand.kind, demand.role)
        case Ability.BRANCH_EXTENSIONS:
            old, new = ([], _NO_REQUIREMENT) if demand.kind == "adds" else (_NO_REQUIREMENT, [])
            start = _commit(byValue=[_proposal("groupContextExtensions", extensions=old)])
            branch = _step("branch", FIRST, members=[SUBJECT], extensions=new)
            yield [_group(SUBJECT), *([start] if old else []), branch]


def _ladder(amounts: tuple[int, ...]) -> Iterator[tuple[int, ...]]:
    yield amounts
    if max(amounts) <= _SMALL:
        yield tuple(amount and amount + 1 for amount in amounts)
        yield tuple(amount and amount + 4 for amount in amounts)


def _message_case(late: int, ahead: int, behind: int, heard: bool) -> Steps:
    steps = [_group(SUBJECT)]

    def send(count: int) -> int:
        steps.extend([_step("protect", FIRST, plaintext="probe")] * count)
        return len(steps) - 1

    def read(index: int) -> None:
        steps.append(_step("unprotect", SUBJECT, ciphertext=index))

    if heard:
        read(send(1))
    wanted = send(ahead + 1)
    if behind:
        read(send(behind - 1))
    steps += [_commit()] * late
    read(wanted)
    return steps


def _external_sender_case(kind: str, role: Role) -> Steps:
    descriptions = {
        "add": _proposal("add", keyPackage="package"),
        "remove": _proposal("remove", removed="spare"),
        "psk": _proposal("externalPSK", pskID="psk"),
        "extensions": _proposal("groupContextExtensions", extensions=[]),
        "reinit": _proposal("reinit", changeGroupID=True),
    }
    steps = [
        _group(SUBJECT, *(["spare"] if kind == "remove" else [])),
        _step("createKeyPackage", "newcomer", label="package"),
        {"action": "installExternalPSK", "clients": [FIRST, SUBJECT], "label": "psk"},
        _step("addExternalSigner", FIRST, signer=THIRD, label="signer"),
        _commit(byReference=["signer"]),
        _step("externalSignerProposal", THIRD, member=FIRST, description=descriptions[kind]),
    ]
    last = _commit(role, byReference=[len(steps) - 1])
    if kind == "reinit":
        last = {
            "action": "reinit",
            "externalReinitProposal": len(steps) - 1,
            "committer": last["actor"],
            "welcomer": FIRST,
            "members": [SUBJECT],
        }
    return [*steps, last]


def usual_cases(demand: Demand) -> Iterator[Steps]:
    """Scripts in which the subject meets a packet of THIRD's, in the demand's role."""
    by_reference = _commit(demand.role, byReference=["proposal"])
    if demand.ability is Ability.WIRE_FORMAT:
        yield [
            _group(SUBJECT, THIRD),
            _step("updateProposal", THIRD, label="proposal"),
            by_reference,
        ]
    elif demand.role is Role.JOINER:
        yield [_group(THIRD, SUBJECT)]
    elif demand.role is Role.OUTSIDER:
        yield [_group(THIRD), _step("externalJoin", FIRST, joiner=SUBJECT)]
    else:  # an application may apply its policy at any of these points
        start = [_group(SUBJECT), _step("createKeyPackage", THIRD)]
        yield [*start, _commit(demand.role, byValue=[_proposal("add", keyPackage=1)])]
        for proposer in dict.fromkeys((FIRST, by_reference["actor"])):
            yield [
                *start,
                _step("addProposal", proposer, keyPackage=1, label="proposal"),
                by_reference,
            ]


class Unusual(Embedded):
    """The embedded client with the one feature that a demand names, and otherwise with none."""

    def __init__(self, demand: Demand | None) -> None:
        self._demand = demand
        hooks = Hooks(leaf_node=self._leaf, key_package=self._key_package)
        super().__init__(f"{PARTNER}{demand.ability if demand else ''}", hooks)

    def _has(self, ability: Ability) -> bool:
        return self._demand is not None and self._demand.ability is ability

    def _leaf(self, leaf: LeafNode) -> LeafNode:
        if leaf.lifetime:
            long = self._demand and self._has(Ability.LONG_LIFETIME)
            span = self._demand.amounts[0] if self._demand and long else SHORT_LIFETIME
            start = max(0, min(int(time.time()) - SHORT_LIFETIME // 2, 2**64 - 1 - span))
            leaf = leaf.replace(lifetime=Lifetime(start, start + span))
        if self._has(Ability.LEAF_DEFAULTS):
            listed = (ExtensionType.APPLICATION_ID, ExtensionType.RATCHET_TREE)
            leaf = leaf.replace(capabilities=leaf.capabilities.replace(extensions=listed))
        if self._has(Ability.IDENTITY_UNIQUE):
            leaf = leaf.replace(credential=basic(FIRST.encode()))
        return leaf

    def _key_package(self, package: KeyPackage) -> KeyPackage:
        if self._has(Ability.PACKAGE_EXTENSIONS):
            return package.replace(extensions=(Extension(min(GREASE), b""),))
        return package

    @contextmanager
    def session(self, seed: bytes) -> Iterator[Call]:
        with super().session(seed) as call:

            def flipping(rpc: str, request: Any) -> Any:
                if self._has(Ability.WIRE_FORMAT) and hasattr(request, "encrypt_handshake"):
                    request = type(request).FromString(request.SerializeToString())
                    request.encrypt_handshake = not request.encrypt_handshake
                return call(rpc, request)

            yield flipping
