"""One pass through a script, with one cast."""

import hashlib
import json
import os
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from random import Random

from mls_driver.clients.base import Client
from mls_driver.interface import CallError
from mls_driver.mls.nodes import LeafNode
from mls_driver.mls.policy import Violation
from mls_driver.referee.findings import Finding
from mls_driver.referee.ledger import Era, Ledger
from mls_driver.referee.referee import Unseen
from mls_driver.run.actions import Actions
from mls_driver.run.case import Options, Run
from mls_driver.run.expectations import check_state
from mls_driver.run.stage import Stage, StepLog
from mls_driver.script.model import Expect, Step
from mls_driver.transcript.records import CallRecord, StepRecord

_signer_turn = threading.Lock()  # for servers that keep one external signer for all their callers


def _tree(ledger: Ledger, era: Era) -> list[str | list[int] | None] | None:
    if era.state is None:
        return None
    return [
        ledger.name_of(node)
        if isinstance(node, LeafNode)
        else list(node.unmerged_leaves)
        if node
        else None
        for node in era.state.tree.contents()
    ]


class Performance:
    """Iterating performs the steps. Afterwards `finding` is None if the run passed."""

    def __init__(
        self, run: Run, cast: Mapping[str, Client], options: Options, steps: Sequence[Step]
    ) -> None:
        self.run = run
        self.cast = cast  # by actor
        self.options = options
        self.steps = steps
        self.finding: Finding | None = None
        self.step: int | None = None  # where the finding arose
        self.complete = False  # every step ran, though the run may still not pass
        self.closing_calls: list[CallRecord] = []
        self._drawn: set[Era] = set()

    def _seed(self, purpose: str) -> bytes:
        """It depends on what is run and not on its place in a plan, so a lone rerun repeats it."""
        run, script = self.run, self.run.script
        content = [self.options.seed, script.config, script.name, run.suite, run.handshake]
        labels = [client.label for client in self.cast.values()]
        return hashlib.sha256(json.dumps([*content, labels, purpose]).encode()).digest()

    def __iter__(self) -> Iterator[StepRecord]:
        clients = {client.label: client for client in self.cast.values()}
        signers = (self.cast[step.signer] for step in self.steps if step.signer)
        with ExitStack() as stack:
            if not all(client.profile.concurrent_signers for client in signers):
                stack.enter_context(_signer_turn)
            sessions = {}
            for label in sorted(clients):
                try:
                    sessions[label] = stack.enter_context(clients[label].session(self._seed(label)))
                except CallError as error:
                    actor = next(a for a, client in self.cast.items() if client.label == label)
                    self.finding = Finding("error", str(error), actor=actor, log=error.log)
                    return
            # An outside server remembers group ids, so they stay unique when a seed is reused.
            seeded = all(client.in_process for client in clients.values())
            random = Random(self._seed("")).randbytes if seeded else os.urandom
            stage = Stage(self.cast, sessions, self.options)
            yield from self._perform(
                Actions(stage, self.run.suite, self.run.handshake == "private", random)
            )
            self._close(stage)

    def _perform(self, actions: Actions) -> Iterator[StepRecord]:
        stage = actions.stage
        for step in self.steps:
            stage.log = StepLog(step.index)
            try:
                actions.perform(step)
                if step.expect != Expect(step.expect.outcome):
                    stage.probe(actions.subject)
                    era = stage.era(actions.subject)
                    check_state(step.expect, actions.outputs, actions.ledger, era)
            except Finding as finding:
                self.finding, self.step = finding, step.index
            except Unseen as error:  # a client went on where the referee sees no way to
                self.finding, self.step = Finding("fail", f"a call passed, but {error}"), step.index
            except Violation as violation:  # with rule checks off, it went unseen when sent
                message = f"an earlier packet cannot be used, as it breaks {violation}"
                self.finding, self.step = Finding("fail", message, violation), step.index
            yield self._record(step, actions)
            if self.finding:
                break
        self.complete = self.finding is None
        # Once a client has ignored a request, the script's own assumptions no longer hold.
        if stage.shortfalls and (self.finding is None or self.finding.is_about_script()):
            self.finding, self.step = stage.shortfalls[0], stage.first_shortfall
        elif self.finding and self.finding.is_about_script():
            self.finding = actions.ledger.liberty or self.finding

    def _record(self, step: Step, actions: Actions) -> StepRecord:
        log, era = actions.stage.log, actions.committed
        record = StepRecord(
            type="step",
            run=self.run.number,
            index=step.index,
            action=step.action,
            actor=step.actor or None,
            outputs=actions.outputs,
            calls=log.calls,
        )
        if step.label:
            record["label"] = step.label
        if log.opened:
            record["opened"] = log.opened
        if era and era not in self._drawn and (tree := _tree(actions.ledger, era)):
            self._drawn.add(era)
            record["tree"] = tree
        if log.observed:
            record["observed"] = log.observed
        if log.notes:
            record["notes"] = log.notes
        return record

    def _close(self, stage: Stage) -> None:
        stage.log = StepLog()
        try:
            stage.free()
        except Finding as finding:  # it must not hide what ended the run
            if self.finding is None or self.finding.verdict == "unsupported":
                self.finding, self.step = finding, None
        self.closing_calls = stage.log.calls
