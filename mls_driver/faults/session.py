"""One recipe against one client: its forger, its subject, and the evidence that it yields."""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from random import Random
from typing import Any, NamedTuple

from mls_driver.clients.base import Call, Client
from mls_driver.faults.forger import PRIVATE, PUBLIC, Forger
from mls_driver.faults.recipes import GapRefused, Offer, Recipe
from mls_driver.faults.subject import Disagreement, Inapplicable, Replayed, Reply, Subject
from mls_driver.interface import CallError
from mls_driver.mls import rules
from mls_driver.mls.keys import CryptoError
from mls_driver.mls.leaves import FOREVER
from mls_driver.mls.nodes import Lifetime
from mls_driver.mls.policy import Stuck, Violation
from mls_driver.mls.registry import ProposalType, SenderType
from mls_driver.mls.suites import SUITES
from mls_driver.verdict import evidence as seen
from mls_driver.verdict.evidence import Evidence, Expected
from mls_driver.verdict.obligation import Ability, Demand, Duty, Obligation, Role

_HOUR = 3600
_LIFETIME = 24 * _HOUR  # as long as the partner's in a script
_KINDS: dict[int, str] = {
    ProposalType.ADD: "add",
    ProposalType.REMOVE: "remove",
    ProposalType.PSK: "psk",
    ProposalType.REINIT: "reinit",
    ProposalType.GROUP_CONTEXT_EXTENSIONS: "extensions",
}
# The calls in which a client meets the leaves of others, and may apply its maximum lifetime
_ROLES = {
    **dict.fromkeys(("JoinGroup", "HandleBranch", "HandleReInitWelcome"), Role.JOINER),
    **dict.fromkeys(("AddProposal", "Commit", "CreateBranch", "ReInitWelcome"), Role.COMMITTER),
    **dict.fromkeys(("ExternalJoin", "NewMemberAddProposal"), Role.OUTSIDER),
    "ExternalSignerProposal": Role.OUTSIDER,
    "HandleCommit": Role.RECEIVER,
}


class Setting(NamedTuple):
    suite: int
    handshake: str


class _Avoided(Exception):
    """The argument is the limit that keeps a call from being made."""


# A call that fails or is not made, or a reply that is not what valid traffic leads to.
TROUBLE = (
    *(CallError, Disagreement, GapRefused, Inapplicable),
    *(Violation, Stuck, CryptoError, _Avoided),
)


def _lifetime(client: Client) -> Lifetime:
    """Short for an outside client, which may have a limit. The embedded one's bytes never vary."""
    start = (int(time.time()) // _HOUR - 1) * _HOUR
    return FOREVER if client.in_process else Lifetime(start, start + _LIFETIME)


@dataclass
class TrialSession:
    client: Client
    recipe: Recipe
    setting: Setting
    new_forger: Callable[[Recipe], Forger]
    forger: Forger
    subject: Subject

    def offer(self) -> Offer:
        return self.recipe.offer(self.forger, self.subject)

    def twin(self, control: Recipe) -> tuple[Forger, Offer] | None:
        """The control as it would have been in this session. It makes no call."""
        forger = self.new_forger(control)
        subject = Replayed(self.client, self.subject, self.setting.handshake == "private")
        try:
            return forger, control.offer(forger, subject)
        except TROUBLE:  # the client's answers do not fit the other group
            return None

    def obligation(self, duty: Duty, reason: str = "", violation: Violation | None = None) -> Any:
        recipe = self.recipe
        demands = [
            demand._replace(role=recipe.role) if demand.role is Role.RECEIVER else demand
            for demand in recipe.demands
        ]
        for proposed in self.forger.proposed.values():
            kind = _KINDS.get(proposed.proposal.proposal_type)
            if kind and proposed.sender.sender_type == SenderType.EXTERNAL:
                demands.append(Demand(Ability.EXTERNAL_SENDER, kind=kind, role=recipe.role))
        if (role := _ROLES.get(self.subject.last_rpc)) and not self.client.in_process:
            demands.append(Demand(Ability.LONG_LIFETIME, (_LIFETIME,), role=role))
        distinct = tuple(dict.fromkeys(demands))
        return Obligation(duty, reason, violation, situations=recipe.situations, demands=distinct)

    def evidence(
        self, error: Exception, obligation: Obligation, what: str, expected: Expected | None = None
    ) -> Evidence:
        """What one of `TROUBLE` shows of the client. `what` is what it was given, in words."""
        actor, rpc = self.client.label, self.subject.last_rpc
        about: dict[str, Any] = {"actor": actor, "rpc": rpc, "situations": obligation.situations}
        match error:
            case CallError():
                return seen.of_error(error, obligation, actor, rpc, what, expected)
            case GapRefused():
                demands = (*obligation.demands, Demand(Ability.MESSAGE_ORDER, (0, 1, 0)))
                skipping = replace(obligation, demands=demands)
                return seen.of_error(error.args[0], skipping, actor, "Unprotect", what, expected)
            case _Avoided():
                return seen.Withheld(limit=error.args[0], **about | {"rpc": error.args[1]})
            case Inapplicable():
                return seen.NotRunnable(message=str(error), **about)
            case Disagreement(reply=Reply.IGNORED):
                said = "no error, and no result"
                return seen.Refused(
                    obligation=obligation, said=said, expected=expected, subject=what, **about
                )
            case Disagreement():
                rule = rules.PLAINTEXT if rpc in ("Protect", "Unprotect") else rules.AUTHENTICATOR
                message = f"{actor}'s {rpc} call on {what} gave no error, and a wrong result"
                return seen.WrongValue(violation=Violation(rule), message=message, **about)
            case Violation():
                return seen.BrokenRule(violation=error, packet=f"answer to {rpc}", **about)
        message = f"the other members cannot use {actor}'s answer to {rpc}: {error}"
        return seen.WrongValue(violation=Violation(seen.REPLY), message=message, **about)


def _avoiding(client: Client, recipe: Recipe, call: Call) -> Call:
    avoided = [limit for limit in client.profile.limits if limit.avoid]

    def guarded(rpc: str, request: Any) -> Any:
        for limit in avoided:
            if limit.applies(rpc, recipe.situations) and rpc != "Free":
                raise _Avoided(limit, rpc)
        return call(rpc, request)

    return guarded if avoided else call


@contextmanager
def open_session(
    client: Client, recipe: Recipe, setting: Setting, name: str
) -> Iterator[TrialSession]:
    """`name` and the setting decide every byte, but for the names given to a server."""
    seed = f"{name}/{setting.suite}/{setting.handshake}".encode()
    draw = Random(seed).randbytes if client.in_process else os.urandom
    token, lifetime = b"-" + draw(8).hex().encode(), _lifetime(client)
    private, suite = setting.handshake == "private", client.numbering[setting.suite]
    if suite.id not in SUITES:
        client = client.adopting({**SUITES, suite.id: suite})

    def new_forger(recipe: Recipe) -> Forger:
        wire_format = PRIVATE if private else PUBLIC
        return Forger(suite, seed + token, token, lifetime, wire_format, recipe.seats)

    with client.session(seed) as call:
        subject = Subject(client, _avoiding(client, recipe, call), b"client" + token, private)
        try:
            yield TrialSession(client, recipe, setting, new_forger, new_forger(recipe), subject)
        finally:
            subject.free()
