"""Checking bare packets, as anyone on the wire could: with no requests and no secrets."""

from collections.abc import Callable

from mls_driver.mls import framing, transition
from mls_driver.mls.environment import Environment
from mls_driver.mls.leaves import check_key_package
from mls_driver.mls.messages import (
    AuthenticatedContent,
    GroupInfo,
    PublicMessage,
    Welcome,
    header,
    unwrap,
    unwrap_framed,
)
from mls_driver.mls.nodes import KeyPackage
from mls_driver.mls.numbering import Numbering
from mls_driver.mls.policy import MUSTS, Policy, Violation
from mls_driver.mls.proposals import Proposed, check_proposal
from mls_driver.mls.registry import ContentType
from mls_driver.mls.state import PublicState, encoded_tree

Place = tuple[bytes, int]  # a group ID and an epoch


class KeylessChecker:
    """Each method raises a Violation, or returns whether it could check more than the syntax."""

    def __init__(self, suites: Numbering) -> None:
        self.env = Environment(bytes, policy=Policy(MUSTS), suites=suites)
        # Rival commits give an epoch several states. None is one that we could not follow.
        self.states: dict[Place, list[PublicState | None]] = {}
        self.proposals: dict[Place, dict[bytes, Proposed]] = {}
        self.sealed: set[Place] = set()  # where some proposal could not be read

    def key_package(self, data: bytes) -> bool:
        package = unwrap(data, KeyPackage)
        if suite := self.env.suites.get(package.cipher_suite):
            check_key_package(self.env, suite, package)
        return suite is not None

    def welcome(self, data: bytes) -> bool:
        if data:
            unwrap(data, Welcome)
        return False

    def group_info(self, data: bytes, tree: bytes) -> bool:
        info = unwrap(data, GroupInfo)
        context = info.group_context
        suite = self.env.suites.get(context.cipher_suite)
        if suite is None or not encoded_tree(info, tree):
            return False
        state = PublicState.from_group_info(suite, info, tree, self.env.policy)
        known = self.states.setdefault((context.group_id, context.epoch), [])
        if known == [None]:
            known.clear()
        if state not in known:
            known.append(state)
        return True

    def restart(self) -> None:
        """Forgets every group, since a reinitialized one may reuse its ID and epoch numbers."""
        self.states.clear()
        self.proposals.clear()
        self.sealed.clear()

    def framed(self, data: bytes, opened: bytes = b"") -> bool:
        """`opened` is the AuthenticatedContent of a PrivateMessage, if it was recorded."""
        message = unwrap_framed(data)
        clear = header(message)
        place, signed = (clear.group_id, clear.epoch), None
        if isinstance(message, PublicMessage):
            signed = message.authenticated
            framing.check_not_application(signed.content, self.env.policy)
        elif opened:
            signed = AuthenticatedContent.decode(opened)
        if clear.content_type == ContentType.PROPOSAL:
            checked = signed and self._in_some_state(place, lambda s: self._proposal(s, signed))
            if not checked:
                self.sealed.add(place)
        elif clear.content_type == ContentType.COMMIT:
            checked = None
            if signed and place not in self.sealed:
                checked = self._in_some_state(place, lambda s: self._commit(s, signed))
            self.states.setdefault((clear.group_id, clear.epoch + 1), []).append(checked)
        else:
            return False
        return checked is not None

    def _in_some_state(
        self, place: Place, check: Callable[[PublicState], PublicState]
    ) -> PublicState | None:
        """A packet is at fault only if it is invalid in every state that its sender may be in."""
        states, violations = self.states.get(place, [None]), []
        for state in filter(None, states):
            try:
                return check(state)
            except Violation as violation:
                violations.append(violation)
        if None in states:
            return None
        raise violations[0]

    def _proposal(self, state: PublicState, signed: AuthenticatedContent) -> PublicState:
        state.authenticate(signed, self.env.policy)
        content, reference = signed.content, framing.proposal_ref(state.suite, signed)
        if content.proposal is not None:
            proposed = Proposed(content.proposal, content.sender, reference)
            check_proposal(self.env, state, proposed)
            self.proposals.setdefault((content.group_id, content.epoch), {})[reference] = proposed
        return state

    def _commit(self, state: PublicState, signed: AuthenticatedContent) -> PublicState:
        state.authenticate(signed, self.env.policy)
        received = self.proposals.get((state.context.group_id, state.context.epoch), {})
        return transition.advance(self.env, state, signed, received).state
