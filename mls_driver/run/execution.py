"""One pass through a script, with one client for each actor."""

import hashlib
import json
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace
from random import Random

from mls_driver.clients.base import Call, Client
from mls_driver.interface import CallError, Exchange, to_json
from mls_driver.mls.policy import Violation
from mls_driver.referee.view import EpochView
from mls_driver.run.actions import ACTIONS
from mls_driver.run.actions.state import RunState
from mls_driver.run.caller import Caller, Declined, Ended, StepLog
from mls_driver.run.case import Options, Run
from mls_driver.run.expectations import unmet_expectations
from mls_driver.run.overlap import overlapped
from mls_driver.run.session import Session
from mls_driver.run.step_trees import StepTrees
from mls_driver.script.kinds import with_senders
from mls_driver.script.model import Expect, Step
from mls_driver.transcript.records import OUTPUT_OF, CallRecord, StepRecord
from mls_driver.verdict.evidence import Crashed, Evidence, Unexplained
from mls_driver.verdict.result import Facts


class Execution:
    """Iterating performs the steps, and leaves `evidence` for a verdict."""

    def __init__(
        self, run: Run, clients: Mapping[str, Client], options: Options, steps: Sequence[Step]
    ) -> None:
        self._run, self._options, self._steps = run, options, steps
        distinct = {client.label: client for client in clients.values()}
        fitted = {label: c.among(list(distinct.values())) for label, c in distinct.items()}
        self._clients = {actor: fitted[client.label] for actor, client in clients.items()}
        self.facts = Facts(
            labels={actor: client.label for actor, client in clients.items()},
            limits={label: client.profile.limits for label, client in distinct.items()},
            ignorable=options.ignorable,
        )
        self.evidence: list[Evidence] = []
        self.complete = False  # every step ran, and no call was refused against the script
        self.closing_calls: list[CallRecord] = []
        self._trees = StepTrees()

    def finish(self) -> "Execution":
        for _ in self:
            pass
        return self

    def __iter__(self) -> Iterator[StepRecord]:
        with ExitStack() as stack:
            calls = self._open(stack)
            if calls is None:
                return
            session = Session(self._clients, calls, self._options.rpc)
            caller = Caller(self._clients, session, self.facts, self._options.referee)
            self.evidence = caller.evidence
            # An outside server remembers group ids, so they stay unique when a seed is reused.
            seeded = all(client.in_process for client in self._clients.values())
            random = Random(self._seed("")).randbytes if seeded else os.urandom
            encrypt = self._run.handshake == "private"
            state = RunState(caller, self._run.suite, encrypt, random, self._steps)
            for step in overlapped(state, self._steps):
                start = _starting_epoch(state, step)
                went_on = _perform(state, step)
                yield self._record(state, step, start)
                if not went_on:
                    break
            else:
                self.complete = caller.all_answered
            caller.close()
            self.closing_calls = session.take_records()

    def _seed(self, purpose: str) -> bytes:
        """It depends on what is run and not on its place in a plan, so a lone rerun repeats it."""
        run, script = self._run, self._run.script
        content = [self._options.seed, script.config, script.name, run.suite, run.handshake]
        labels = list(self.facts.labels.values())
        return hashlib.sha256(json.dumps([*content, labels, purpose]).encode()).digest()

    def _open(self, stack: ExitStack) -> dict[str, Call] | None:
        """A session of each client, by label, unless one cannot be had."""
        actors = {client.label: actor for actor, client in reversed(list(self._clients.items()))}
        calls = {}
        for label, actor in sorted(actors.items()):
            try:
                calls[label] = stack.enter_context(self._clients[actor].session(self._seed(label)))
            except CallError as error:
                self.evidence.append(Crashed(actor=actor, message=str(error), log=error.log))
                return None
        return calls

    def _record(self, state: RunState, step: Step, start: EpochView | None) -> StepRecord:
        log = state.caller.log
        record = StepRecord(
            type="step",
            run=self._run.number,
            index=step.index,
            action=step.action,
            actor=step.actor or None,
            outputs=state.outputs,
            calls=state.caller.session.take_records(),
        )
        if step.label:
            record["label"] = step.label
        if log.opened:
            record["opened"] = log.opened
        if step.force_path:
            record["force_path"] = True
        if state.inputs:
            record["inputs"] = state.inputs
        self._trees.add(record, start, state.committed)
        if log.at_issue:
            record["at_issue"] = log.at_issue
        if log.observed:
            record["observed"] = log.observed
        if log.notes:
            record["notes"] = log.notes
        return record


def _starting_epoch(state: RunState, step: Step) -> EpochView | None:
    """The epoch that a step acts on. One that makes or joins a group has none yet."""
    actor = step.actor or step.committer
    if not actor or step.action in ("createGroup", "createKeyPackage", "joinGroup", "branch"):
        return None
    return state.caller.view.epoch(actor)


def _perform(state: RunState, step: Step) -> bool:
    """Whether the run can go on."""
    caller = state.caller
    caller.log = StepLog(step.index)
    state.begin(step)
    try:
        try:
            ACTIONS[step.action](state, step)
        except Declined:
            state.outputs["refused"] = True
        if step.expect != Expect(step.expect.outcome):
            caller.show_tree(state.subject)
            epoch = caller.epoch(state.subject)
            expect = step.expect
            if expect.extensions:
                expect = replace(expect, extensions=with_senders(expect.extensions, state.signers))
            caller.add(unmet_expectations(expect, state.outputs, state.subject, epoch))
    except Ended as ended:
        if ended.exchange:
            _output_response(state, step, ended.exchange)
        return False
    except Violation as violation:  # with rule checks off, it went unseen when it was sent
        message = f"an earlier packet cannot be used, as it breaks {violation}"
        with suppress(Ended):
            caller.end(Unexplained(message=message, violation=violation))
        return False
    return True


def _output_response(state: RunState, step: Step, exchange: Exchange) -> None:
    """Outputs the packets of the reply that ended the run."""
    for name, value in to_json(exchange.response).items():
        if name == "key_package" and step.action != "createKeyPackage":
            state.outputs.setdefault("keyPackages", {})[exchange.actor] = value
        elif name in OUTPUT_OF:
            state.outputs[OUTPUT_OF[name]] = value
