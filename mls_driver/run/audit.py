"""The referee, on a recorded run."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from mls_driver.clients.profiles import Profile, Profiles
from mls_driver.interface import RPCS, CallError, Exchange, Rpc, from_json, rpcs
from mls_driver.mls.numbering import Numbering
from mls_driver.mls.policy import Violation
from mls_driver.referee.keyless import KeylessChecker
from mls_driver.referee.referee import Purpose, Referee, unknown_suite
from mls_driver.transcript.recorded import RecordedRun
from mls_driver.transcript.records import FAILING, Record
from mls_driver.transcript.suites import run_numbering
from mls_driver.verdict.decide import decide, weigh
from mls_driver.verdict.evidence import SCRIPT, BrokenRule, Evidence, Expected, Unexplained
from mls_driver.verdict.obligation import Duty
from mls_driver.verdict.records import OUTPUT_OF_PACKET, recorded_probes, result_record
from mls_driver.verdict.result import Facts, Result


class Audit:
    """Of one run. `clients` is the header's."""

    def __init__(self, clients: Record, profiles: Profiles) -> None:
        self.clients = clients
        self.profiles = profiles
        self.packets: Counter[bool] = Counter()

    def judge(self, recorded: RecordedRun) -> Record:
        """The run's result. Raises ValueError if the recording does not hold together."""
        run, old = recorded.run, recorded.result
        calls = (call for step in recorded.steps for call in step.get("calls", ()))
        try:
            names = {label: self.clients[label]["name"] for label in run["actors"].values()}
            profiles = {label: self.profiles.for_name(name) for label, name in names.items()}
            limits = {label: profile.limits for label, profile in profiles.items()}
            facts = Facts(run["actors"], limits, probes=recorded_probes(old.get("probes", ())))
            suites = run_numbering(run)
            if "request" in next(calls, {}):
                found = _evidence(replay(recorded, profiles, suites))
            else:
                found = self._watch(recorded, suites)
            new = decide(_up_to_the_end(found, facts), facts)
        except KeyError as error:
            raise ValueError(f"unknown actor, client or RPC {error}") from None
        record = dict(result_record(run["run"], new, facts))
        if _is_news(new, record, recorded):
            return record
        if recorded.by_call and old["verdict"] == "fail" and not old.get("rule"):
            remark = "No recorded packet breaks a rule, and the failing call was not recorded"
            return old | {"message": f"{old.get('message', '')}. {remark}"}
        return old

    def _watch(self, recorded: RecordedRun, suites: Numbering) -> Iterator[Evidence]:
        """The evidence in a recording that holds packets, but no requests."""
        checker, run = KeylessChecker(suites), recorded.run
        if run["suite"] not in suites and run["actors"]:
            yield unknown_suite(next(iter(run["actors"])), run["suite"])
        for step in recorded.steps:
            observed = bytes.fromhex(step.get("observed", {}).get("groupInfo", ""))
            if step["action"] == "createGroup" and observed:
                with suppress(Violation):  # as in a live run: the script did not ask for it
                    checker.group_info(observed, b"")
            for actor, packet, check in _packets(checker, step):
                try:
                    self.packets[check()] += 1
                except Violation as broken:
                    yield BrokenRule(
                        actor=actor, step=step["index"], packet=packet, violation=broken
                    )
            if step["action"] == "reinit":
                checker.restart()
            if step["action"] != "createGroup" and observed:
                with suppress(Violation):  # the recorded result has said whose it was
                    checker.group_info(observed, b"")


def _up_to_the_end(evidence: Iterator[Evidence], facts: Facts) -> Iterator[Evidence]:
    for item in evidence:
        if isinstance(item, Unexplained):
            raise ValueError(f"step {item.step}: {item.message}")
        yield item
        if weigh(item, facts).ends_run:
            return


def _is_news(new: Result, record: Record, recorded: RecordedRun) -> bool:
    """Whether the audit's result replaces that of the live run, which had reruns and probes."""
    old = recorded.result
    if new.verdict == "pass" or old["verdict"] == "pass":
        return new.verdict != "pass"
    if recorded.by_call:
        return new.verdict == "fail"
    same = all(record.get(key) == old.get(key) for key in ("verdict", "step", "blame", "rule"))
    cleared = old.get("rule") == SCRIPT.id and "said" in record
    hides_more = old["verdict"] in FAILING and not new.ends_run
    return bool(new.blame) and not (same or cleared or hides_more or new.question)


class RecordedCall(NamedTuple):
    """A recorded call, which `referee` has just observed."""

    step: Record
    exchange: Exchange
    evidence: Sequence[Evidence]
    later: Sequence[Exchange]  # its follow-ups, if it went wrong and they were recorded
    referee: Referee


def replay(
    recorded: RecordedRun,
    profiles: Mapping[str, Profile],
    suites: Numbering,
    through_crash: bool = False,
) -> Iterator[RecordedCall]:
    """Takes a recording that holds every request and response past a referee."""
    labels = recorded.run["actors"]
    encodings = {label: profile.key_encodings for label, profile in profiles.items()}
    referee = Referee(labels, suites, encodings)
    for step in recorded.steps:
        calls = step.get("calls", ())
        crashed = recorded.result["verdict"] == "error" and _ended(step, recorded)
        for position, call in enumerate(calls):
            if "error" in call and crashed and not through_crash:
                return  # a crash says nothing about the packets
            profile = profiles[labels[call["actor"]]]
            try:
                exchange = _exchange(call, profile)
                obligation = referee.obligation(exchange.actor, exchange.rpc, exchange.request)
            except (Violation, ValueError) as error:
                raise ValueError(f"step {step['index']}: {error}") from None
            # The script is not at hand, so what it expected has to be read from the result.
            expected: Expected | None = None
            if obligation.duty is Duty.REFUSE:
                expected = "refuse" if _ended(step, recorded) else "either"
            elif exchange.error and step["outputs"].get("refused"):
                expected = "either"
            evidence = referee.observe(
                exchange, obligation, expected, _purpose(step, call)
            ).evidence
            later = []
            for offset, rpc in enumerate(referee.follow_ups(evidence), position + 1):
                if offset >= len(calls) or not _is_call(calls[offset], exchange.actor, rpc):
                    break
                later.append(_exchange(calls[offset], profile))
            yield RecordedCall(step, exchange, evidence, later, referee)


def _is_call(call: Record, actor: str, rpc: Rpc) -> bool:
    return bool(call["actor"] == actor and call["rpc"] == rpc.name)


def _evidence(calls: Iterator[RecordedCall]) -> Iterator[Evidence]:
    for call in calls:
        for item in call.referee.narrowed(call.evidence, call.later):
            yield replace(item, step=call.step["index"])


def _ended(step: Record, recorded: RecordedRun) -> bool:
    """Whether the live run came to its verdict in this step."""
    result = recorded.result
    return result["verdict"] != "pass" and (recorded.by_call or result.get("step") == step["index"])


def _exchange(call: Record, profile: Profile) -> Exchange:
    actor, rpc = call["actor"], RPCS[call["rpc"]]
    request = from_json(rpc.request, call.get("request", {}))
    if "error" not in call:
        return Exchange(actor, rpc, request, from_json(rpc.response, call.get("response", {})))
    code, _, text = call["error"].partition(": ")
    lacking = profile.says_unsupported(rpc.name, code, text)
    error = CallError("unsupported" if lacking else "refused", code, text)
    return Exchange(actor, rpc, request, error=error)


def _purpose(step: Record, call: Record) -> Purpose:
    if call.get("probe"):
        return Purpose.REFEREE
    # The Go runner has no steps to tell a signer's own GroupInfo from one that a script wants.
    for_signer = step["action"] in ("externalSignerProposal", rpcs.GROUP_INFO.name)
    return Purpose.ASIDE if for_signer and call["rpc"] == rpcs.GROUP_INFO.name else Purpose.SCRIPT


def _packets(checker: KeylessChecker, step: Record) -> Iterator[tuple[str, str, "partial[bool]"]]:
    """Each packet of a step in the order made: its maker, its name, and its check."""
    outputs, opened = step["outputs"], step.get("opened", {})

    def packet(name: str) -> bytes:
        return bytes.fromhex(outputs.get(name, ""))

    def framed(name: str) -> "partial[bool]":
        content = bytes.fromhex(opened.get(name, {}).get("content", ""))
        return partial(checker.framed, packet(name), content)

    for actor, package in outputs.get("keyPackages", {}).items():
        yield actor, "KeyPackage", partial(checker.key_package, bytes.fromhex(package))
    for call in step.get("calls", ()):
        actor, rpc = call["actor"], RPCS.get(call["rpc"])
        emits = rpc.emits if rpc else ""
        output = OUTPUT_OF_PACKET.get(emits, "")
        if output in outputs:
            if emits == "KeyPackage":
                yield actor, emits, partial(checker.key_package, packet(output))
            elif emits == "GroupInfo":
                yield (
                    actor,
                    emits,
                    partial(checker.group_info, packet(output), packet("ratchetTree")),
                )
            elif emits != "Welcome":
                yield actor, emits, framed(output)
        if (rpc is rpcs.COMMIT or emits == "Welcome") and outputs.get("welcome"):
            yield actor, "Welcome", partial(checker.welcome, packet("welcome"))
