"""Checks across steps: what each reference points to, and what each actor holds by then.

Whether a delivery is valid (the right epoch, a PSK in place) is for the run to judge.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any

from mls_driver.script.actions import ACTIONS, Action
from mls_driver.script.kinds import SIGNER, Actor, Has, OneExtension, Proposal, Reference
from mls_driver.script.model import Expect, Extension, Step
from mls_driver.script.values import Key, Kind, ListOf, Reading, repeats, show, suggest

Mention = tuple[str, Kind, tuple[Any, ...]]  # a key, the kind of its items, and the items

_WELCOMING = ("joinGroup", "fullCommit")


@dataclass(slots=True)
class Holdings:
    has: set[Has] = field(default_factory=set)
    pending: int | None = None  # its own commit
    removals: set[str] = field(default_factory=set)  # that it has proposed in this epoch
    why: str = ""  # how it lost its group
    used_package: bool = False  # it has joined with its latest key package


def mentions(keys: tuple[Key, ...], holder: object, prefix: str = "") -> Iterator[Mention]:
    """The actors and steps that a step names, also inside its proposals."""
    for key in keys:
        value = getattr(holder, key.attribute)
        if value in (None, "", ()):
            continue
        kind, items = (
            (key.kind.item, value) if isinstance(key.kind, ListOf) else (key.kind, (value,))
        )
        if isinstance(kind, Actor | Reference):
            yield prefix + key.name, kind, items
        elif isinstance(kind, OneExtension):
            yield from _signers(prefix + key.name, items)
        elif isinstance(kind, Proposal):
            for position, spec in enumerate(items):
                place = f"{key.name}[{position}]." if items is value else f"{key.name}."
                yield from mentions(kind.records[spec.proposal_type].keys, spec, place)


def _signers(key: str, extensions: Iterable[Extension]) -> Iterator[Mention]:
    names = (sender.signer for extension in extensions for sender in extension.senders)
    yield key, SIGNER, tuple(dict.fromkeys(filter(None, names)))


def takes_effect(step: Step) -> bool:
    return step.expect.outcome in (None, "accept")


class Flow:
    """Follows a script, step by step."""

    def __init__(self, length: int, reading: Reading) -> None:
        self.length, self.report = length, reading.report
        self.steps: list[Step | None] = []  # None for a step that could not be read
        self.actors: dict[str, Holdings] = {}
        self.removes: dict[int, set[str]] = {}  # by commit step

    def skip(self, actor: object) -> None:
        """Pass over an unreadable step, assuming the best so that one mistake is one problem."""
        self.steps.append(None)
        if isinstance(actor, str):
            self.actors[actor] = Holdings(set(Has))

    def visit(self, step: Step) -> None:
        action = ACTIONS[step.action]
        roles: list[tuple[Actor, tuple[str, ...]]] = []
        seen: dict[str, str] = {}
        expected = _signers("expect.extensions", step.expect.extensions or ())
        for key, kind, items in (*mentions(action.keys, step), *expected):
            if len(set(items)) < len(items):
                for item in repeats(items):
                    self.report(f"{show(item)} is listed twice", key)
            if isinstance(kind, Reference):
                for index in items:
                    self._check_reference(key, kind.target, index)
            elif isinstance(kind, Actor) and not self._is_second_welcome(step):
                self._check_actors(key, kind, items, seen)
                roles.append((kind, items))
        self._check_ownership(step)
        self._check_expectation(step, action)
        if takes_effect(step):
            self._apply(step, roles)
        self.steps.append(step)

    def _is_second_welcome(self, step: Step) -> bool:
        """A client may delete the keys of a used key package, so it must be free to refuse."""
        holdings = self.actors.get(step.actor)
        used = holdings is not None and holdings.used_package
        return step.action == "joinGroup" and used and not takes_effect(step)

    def _earlier(self, index: int | None) -> Step | None:
        return self.steps[index] if index is not None and 0 <= index < len(self.steps) else None

    def _check_reference(self, key: str, wanted: str, index: int) -> None:
        if not 0 <= index < self.length:
            self.report(f"there is no step {index}; they go from 0 to {self.length - 1}", key)
        elif index >= len(self.steps):
            self.report(f"step {index} does not come before this one", key)
        elif target := self.steps[index]:
            reinit = target.description and target.description.proposal_type == "reinit"
            gives = ACTIONS[target.action].gives
            if reinit or target.action == "reinitProposal":
                gives += ("ReInit proposal",)
            if wanted not in gives:
                what = target.action
                self.report(f"expected a step that makes a {wanted}; step {index} is {what}", key)
            elif not takes_effect(target):
                outcome = show(target.expect.outcome)
                self.report(f"step {index} expects {outcome}, so it has no outputs", key)

    def _check_actors(
        self, key: str, role: Actor, names: tuple[str, ...], seen: dict[str, str]
    ) -> None:
        for name in names:
            if not role.shared and seen.setdefault(name, key) != key:
                self.report(f"{show(name)} is already in this step, under {seen[name]}", key)
            holdings = self.actors.get(name)
            if holdings and (not role.needs or not holdings.has.isdisjoint(role.needs)):
                continue
            lacks = f"{show(name)} has no {' or '.join(need.value for need in role.needs)}"
            if holdings:
                if Has.GROUP in role.needs:
                    lacks += holdings.why
                elif Has.KEY_PACKAGE in role.needs and holdings.used_package:
                    lacks += '; to hand it a second Welcome, use joinGroup and expect "either"'
                self.report(lacks, key)
            elif role.needs or role.known:
                hint = suggest(name, self.actors, listed=False)
                start = (
                    f"{lacks}: it is an unknown actor"
                    if role.needs
                    else f"unknown actor {show(name)}"
                )
                self.report(f"{start}, which no earlier step sets up{hint}", key)
            else:
                self.actors[name] = Holdings()

    def _check_ownership(self, step: Step) -> None:
        commit, message = self._earlier(step.commit), self._earlier(step.ciphertext)
        actor = show(step.actor)
        if (
            commit
            and step.actor == (commit.joiner or commit.actor)
            and commit.index in self.removes
        ):
            self.report(f"this is the commit of {actor} itself; use handlePendingCommit", "commit")
        if message and message.action == "protect" and step.actor == message.actor:
            self.report(f"{actor} sent this message, and cannot decrypt its own", "ciphertext")
        holdings = self.actors.get(step.actor)
        # With an expected refusal, a script may try to apply a commit that a rival has displaced.
        merging = step.action == "handlePendingCommit" and takes_effect(step)
        if merging and holdings and holdings.pending is None and holdings.has != set(Has):
            self.report(f"{actor} has no pending commit", "actor")
        if step.action == "verifyGroup" and not (step.actor or step.members or self.removes):
            self.report("name an actor, as nobody has made a commit yet", "actor")

    def _check_expectation(self, step: Step, action: Action) -> None:
        expect = step.expect
        if expect.outcome and not action.one_call:
            able = ", ".join(name for name, other in ACTIONS.items() if other.one_call)
            self.report(f"{action.name} cannot expect an outcome; these can: {able}", "expect")
        alone = step.action == "createGroup" and not step.members
        if expect.state_update is not None and (
            "stateUpdate" not in action.outputs or alone or not takes_effect(step)
        ):
            self.report("this step outputs no stateUpdate", "expect.stateUpdate")
        if replace(expect, outcome=None, state_update=None) != Expect():
            refused_join = step.action == "joinGroup" and expect.outcome == "refuse"
            if not action.subject or refused_join:
                self.report("after this step there is no member whose group to describe", "expect")
            elif expect.outcome == "either":
                self.report('the state is not known after the outcome "either"', "expect")
        for name in expect.roster or ():
            if name is not None and name not in self.actors:
                hint = suggest(name, self.actors, listed=False)
                self.report(f"unknown actor {show(name)}{hint}", "expect.roster")

    def _apply(self, step: Step, roles: list[tuple[Actor, tuple[str, ...]]]) -> None:
        own = self.actors.get(step.actor, Holdings())
        if step.removed:
            own.removals.add(step.removed)
        if "commit" in ACTIONS[step.action].gives or step.action == "createGroup":
            self.removes[step.index] = self._removed_by(step, own)
        if step.action == "commit":
            own.pending = step.index
        for role, names in roles:
            for name in names if role.gets else ():
                self._give(name, role.gets, step)
        delivered = step.index if step.commit is None else step.commit
        handed = step.members if step.commit is None else (step.actor,)
        for name in self.removes.get(delivered, set()).intersection(handed):
            self.actors[name] = Holdings(
                self.actors[name].has - {Has.GROUP},
                why=f": step {step.index} handed it the commit that removes it",
            )

    def _removed_by(self, step: Step, own: Holdings) -> set[str]:
        listed = [proposal for index in step.by_reference if (proposal := self._earlier(index))]
        specs = [*step.by_value, *(proposal.description or proposal for proposal in listed)]
        named = {getattr(spec, "removed", "") for spec in specs} - {""}
        return named | own.removals if step.action in ("commit", "fullCommit") else set()

    def _give(self, name: str, gift: Has | None, step: Step) -> None:
        holdings = self.actors.setdefault(name, Holdings())
        if gift is Has.SIGNER:
            holdings.has.add(gift)
        elif gift:
            if gift is Has.KEY_PACKAGE and Has.GROUP in holdings.has:
                holdings.why = f": it left when step {step.index} gave it a new key package"
            if Has.KEY_PACKAGE in holdings.has or gift is Has.KEY_PACKAGE:
                holdings.used_package = gift is Has.GROUP and step.action in _WELCOMING
            holdings.has = {gift, Has.SIGNER} if Has.SIGNER in holdings.has else {gift}
            holdings.pending = None
            holdings.removals.clear()
