"""The referee, on a recorded run."""

from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from mls_driver.clients.base import Call, Client
from mls_driver.clients.profiles import Profiles
from mls_driver.errors import InputError
from mls_driver.interface import RPCS, CallError, from_json
from mls_driver.job.parallel import cores, map_processes
from mls_driver.mls.policy import Violation
from mls_driver.referee.bystander import Bystander
from mls_driver.referee.findings import SCRIPT, Duty, Finding, accuse, describe_finding
from mls_driver.referee.referee import Unseen
from mls_driver.run.case import Options
from mls_driver.run.stage import Declined, Stage, StepLog
from mls_driver.script.model import Outcome
from mls_driver.transcript.reader import Transcript
from mls_driver.transcript.recorded import RecordedRun
from mls_driver.transcript.records import Record, ResultRecord
from mls_driver.transcript.writer import encode


class _Replay(Client):
    """Answers each call as the recording says that it was answered."""

    def __init__(self, label: str, name: str, profiles: Profiles) -> None:
        self.label, self.name, self.profile = label, name, profiles.for_name(name)
        self.recorded: Record = {}

    @contextmanager
    def session(self, seed: bytes) -> Iterator[Call]:
        yield self.answer

    def answer(self, rpc: str, request: Any) -> Any:
        if "error" not in self.recorded:
            return from_json(RPCS[rpc].response, self.recorded.get("response", {}))
        code, _, text = self.recorded["error"].partition(": ")
        lacking = self.profile.says_unsupported(rpc, code, text)
        raise CallError("unsupported" if lacking else "refused", code, text)


@dataclass
class Audited:
    run: Record
    result: Record
    packets: Counter[bool]  # of a run without requests: were they checked beyond their syntax?
    steps: bytes  # encoded, if they were asked for


def audit_all(transcript: Transcript, profiles: Profiles, steps: bool) -> Iterator[Audited]:
    """The runs in order, on all cores."""

    def work(task: tuple[RecordedRun, Record]) -> Audited:
        recorded, audit = task[0], Audit(task[1], profiles)
        try:
            result = audit.judge(recorded)
        except ValueError as error:
            place = f"{transcript.name}: run {recorded.run['run']}"
            raise InputError(f"{place} is not a whole recording: {error}") from None
        lines = b"".join(map(encode, recorded.steps)) if steps else b""
        return Audited(recorded.run, result, audit.packets, lines)

    # The Go runner's clients become known as its runs are read, so they go with each run.
    clients = transcript.header["clients"]
    tasks = ((replace(run, steps=list(run.steps)), clients) for run in transcript.runs())
    return map_processes(work, tasks, cores())


class Audit:
    """Of one run. `clients` is the header's."""

    def __init__(self, clients: Record, profiles: Profiles) -> None:
        self.clients = clients
        self.profiles = profiles
        self.packets: Counter[bool] = Counter()
        self._step: int | None = None

    def judge(self, recorded: RecordedRun) -> Record:
        """The run's result. Raises ValueError if the recording does not hold together."""
        run, result = recorded.run, recorded.result
        calls = (call for step in recorded.steps for call in step.get("calls", ()))
        try:
            if "request" in next(calls, {}):
                self._replay(recorded)
            else:
                self._watch(recorded)
        except Finding as finding:
            # The live run may have settled by reruns what the recording alone leaves open.
            cleared = result.get("rule") == SCRIPT.id and finding.said
            is_news = (finding.blame and not cleared) or result["verdict"] == "pass"
            if is_news or (recorded.by_call and finding.verdict == "fail"):
                found = ResultRecord(type="result", run=run["run"], verdict=finding.verdict)
                describe_finding(found, finding, self._step, run["actors"])
                return dict(found)
        except (Unseen, Violation) as error:
            raise ValueError(f"step {self._step}: {error}") from None
        except KeyError as error:
            raise ValueError(f"step {self._step}: unknown actor, client or RPC {error}") from None
        if recorded.by_call and result["verdict"] == "fail" and not result.get("rule"):
            remark = "No recorded packet breaks a rule, and the failing call was not recorded"
            return result | {"message": f"{result.get('message', '')}. {remark}"}
        return result

    def _replay(self, recorded: RecordedRun) -> None:
        actors: Mapping[str, str] = recorded.run["actors"]
        names = {label: self.clients[label]["name"] for label in actors.values()}
        clients = {label: _Replay(label, name, self.profiles) for label, name in names.items()}
        cast = {actor: clients[label] for actor, label in actors.items()}
        sessions = {label: client.answer for label, client in clients.items()}
        stage = Stage(cast, sessions, Options(0), live=False)
        for step in recorded.steps:
            self._step = step["index"]
            stage.log = StepLog(self._step)
            for call in step.get("calls", ()):
                if "error" in call and recorded.result["verdict"] == "error":
                    return  # a crash says nothing about the packets
                cast[call["actor"]].recorded = call
                with suppress(Declined):
                    self._repeat(stage, step, call, recorded)
        if stage.shortfalls:
            self._step = stage.first_shortfall
            raise stage.shortfalls[0]

    def _repeat(self, stage: Stage, step: Record, call: Record, recorded: RecordedRun) -> None:
        actor, rpc = call["actor"], call["rpc"]
        if call.get("probe"):
            stage.probe(actor)
            return
        request = from_json(RPCS[rpc].request, call.get("request", {}))
        # The script is not at hand. A step that outputs its refusal had allowed for it.
        outcome: Outcome | None = None
        if "error" in call and step["outputs"].get("refused"):
            outcome = "either"
        elif stage.referee.assess(actor, rpc, request).duty is Duty.REFUSE:
            outcome = "either" if recorded.result["verdict"] == "pass" else "refuse"
        # The Go runner has no steps to tell a signer's own GroupInfo from one that a script wants.
        aside = rpc == "GroupInfo" and step["action"] in ("externalSignerProposal", "GroupInfo")
        stage.call(actor, rpc, request, outcome, aside)

    def _watch(self, recorded: RecordedRun) -> None:
        bystander = Bystander()
        for step in recorded.steps:
            self._step = step["index"]
            observed = bytes.fromhex(step.get("observed", {}).get("groupInfo", ""))
            if step["action"] == "createGroup" and observed:
                with suppress(Violation):  # as in a live run: the script did not ask for it
                    bystander.group_info(observed, b"")
            for actor, what, check in _packets(bystander, step):
                try:
                    self.packets[check()] += 1
                except Violation as violation:
                    raise accuse(actor, what, violation) from None
            if step["action"] == "reinit":
                bystander.restart()
            if step["action"] != "createGroup" and observed:
                with suppress(Violation):  # the recorded result has said whose it was
                    bystander.group_info(observed, b"")


def _packets(bystander: Bystander, step: Record) -> Iterator[tuple[str, str, "partial[bool]"]]:
    """Each packet of a step in the order made: its maker, its name, and its check."""
    outputs, opened = step["outputs"], step.get("opened", {})

    def packet(name: str) -> bytes:
        return bytes.fromhex(outputs.get(name, ""))

    def framed(name: str) -> "partial[bool]":
        content = bytes.fromhex(opened.get(name, {}).get("content", ""))
        return partial(bystander.framed, packet(name), content)

    for actor, package in outputs.get("keyPackages", {}).items():
        yield actor, "KeyPackage", partial(bystander.key_package, bytes.fromhex(package))
    for call in step.get("calls", ()):
        actor, rpc = call["actor"], call["rpc"]
        if rpc == "CreateKeyPackage" and "keyPackage" in outputs:
            yield actor, "KeyPackage", partial(bystander.key_package, packet("keyPackage"))
        elif rpc == "GroupInfo" and "groupInfo" in outputs:
            info, tree = packet("groupInfo"), packet("ratchetTree")
            yield actor, "GroupInfo", partial(bystander.group_info, info, tree)
        elif rpc.endswith(("Proposal", "AddExternalSigner")) and "proposal" in outputs:
            yield actor, "proposal", framed("proposal")
        elif rpc in ("Commit", "ReInitCommit", "ExternalJoin") and "commit" in outputs:
            yield actor, "commit", framed("commit")
        elif rpc == "Protect" and "ciphertext" in outputs:
            yield actor, "application message", framed("ciphertext")
        if rpc in ("Commit", "CreateBranch", "ReInitWelcome") and outputs.get("welcome"):
            yield actor, "Welcome", partial(bystander.welcome, packet("welcome"))
