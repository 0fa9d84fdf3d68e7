"""Why a run or a fault trial gets its verdict, and who is blamed. All of it is decided here.

    The client                                                        Verdict
    did what was asked, and every packet was checked                  pass
    broke a MUST, refused a valid packet, or reported a wrong value   fail
    answered OK but did not do what the request asked                 fail, unless its profile
                                                                      declares exactly that limit
    said that it lacks the feature                                    unsupported
    refuses a whole class that the RFC leaves to the application      unsupported
    takes one case of such a class, and refuses one no harder         fail
    lost its group after any message                                  fail
    crashed, hung or hit a transport limit                            error

The functions are pure. Where a probe or a rerun would settle a case, the result has that as its
`question`, and the caller decides again with the answer among the facts.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from mls_driver.interface.rpcs import READS
from mls_driver.mls import rules
from mls_driver.mls.kems import DERIVATIONS
from mls_driver.mls.policy import Violation
from mls_driver.mls.rules import Level
from mls_driver.verdict import evidence as seen
from mls_driver.verdict.evidence import EXPECTATION, REFUSAL, REPLY, REQUEST, SCRIPT, Evidence
from mls_driver.verdict.limits import Limit
from mls_driver.verdict.obligation import INCIDENTAL, LEEWAY, Ability, Demand, Duty
from mls_driver.verdict.result import Facts, Probe, Rerun, Result

_MAX_SUSPECTS = 4
# Ignoring one of these leaves the group's members and extensions as the script expects them.
_COSMETIC = ("force_path", "external_tree", "encrypt_handshake")


def decide(evidence: Iterable[Evidence], facts: Facts) -> Result:
    """The gravest result that the evidence gives, with every other one beside it."""
    results: list[Result] = []
    ended = False
    for item in evidence:
        # What follows a failure may be its effect, but a crash is never left out.
        if ended and not isinstance(item, seen.Crashed):
            continue
        result = weigh(item, facts)
        if result.question:
            return replace(_gravest([*results, result]), question=result.question)
        if _is_about_script(result) and (cause := _misleading(results)):
            result = cause
        results.append(result)
        ended = ended or (result.verdict == "fail" and result.ends_run)
    gravest = _gravest(results)
    return _settle(gravest, facts) if gravest.verdict == "fail" and facts.can_rerun else gravest


def _gravest(results: Sequence[Result]) -> Result:
    def rank(result: Result) -> tuple[int, bool]:
        if result.verdict == "fail":
            return (0 if result.ends_run else 2), False
        if isinstance(result.evidence, seen.Unverified):
            return 4, False
        return {"error": 1, "skip": 3, "unsupported": 5}[result.verdict], not result.ends_run

    distinct: dict[object, Result] = {}
    for result in sorted((r for r in results if r.verdict != "pass"), key=rank):
        distinct.setdefault(_identity(result), result)
    if not distinct:
        return Result("pass")
    first, *others = distinct.values()
    return replace(first, others=tuple(others))


def _identity(result: Result) -> object:
    item, violation = result.evidence, result.violation
    assert item is not None
    about = (violation.rule, violation.field) if violation else None
    return result.verdict, item.kind, item.actor, item.rpc, result.limit, about


def _is_about_script(result: Result) -> bool:
    rule = result.violation.rule if result.violation else None
    return result.verdict == "fail" and rule in (SCRIPT, EXPECTATION)


def _misleading(results: Sequence[Result]) -> Result | None:
    """An earlier act of a client, after which the script's own assumptions no longer hold."""
    for result in results:
        item = result.evidence
        if isinstance(item, seen.FreeChoice):
            return Result("unsupported", item.message, item, limit="extra-proposals")
        if isinstance(item, seen.Ignored) and item.field not in _COSMETIC:
            return result
        if isinstance(item, seen.Refused) and result.verdict != "pass":
            return result
    return None


# One piece of evidence


def weigh(item: Evidence, facts: Facts) -> Result:
    """What one piece of evidence comes to. The message of a pass is a note for the transcript."""
    match item:
        case seen.BrokenRule():
            return _broken_rule(item, facts)
        case seen.WrongValue():
            return _wrong_value(item)
        case seen.EmptyValue():
            return _empty_value(item, facts)
        case seen.Ignored():
            return _ignored(item, facts)
        case seen.Refused():
            return _refused(item, facts)
        case seen.Accepted():
            return _accepted(item, facts)
        case seen.LostGroup():
            return Result("fail", item.message, item, Violation(seen.GROUP_KEPT), blame=item.actor)
        case seen.Lacks():
            message = f"{item.actor} does not support this {item.rpc} call: {item.said}"
            return _unsupported(item, message, item.rpc, item.expected)
        case seen.Withheld():
            message = f"{item.actor} was not sent {item.rpc}: {item.limit.reason}"
            return _unsupported(item, message, item.limit.name)
        case seen.Crashed() | seen.TooLarge():
            return Result("error", item.message, item)
        case seen.ScriptFault():
            return Result("fail", item.message, item, Violation(SCRIPT))
        case seen.Unmet(violation=unmet):
            message = f"the script expects {unmet.field} {unmet.expected}, but it is {unmet.found}"
            return Result("fail", message, item, unmet)
        case seen.Unexplained():
            return Result("fail", item.message, item, item.violation)
        case seen.NotRunnable():
            return Result("skip", item.message, item)
        case seen.Unverified():
            return Result("unsupported", item.message, item, limit=item.name, ends_run=False)
        case seen.Remark():
            return Result("pass", item.message, item, item.violation, ends_run=False)
        case seen.FreeChoice():
            return _pass(item)
    raise TypeError(f"no verdict is defined for {type(item).__name__}")


def _pass(item: Evidence, note: str = "") -> Result:
    return Result("pass", note, item, ends_run=False)


def _unsupported(
    item: Evidence, message: str, limit: str, expected: seen.Expected | None = None
) -> Result:
    """A run goes on without the value of a call that changes nothing."""
    goes_on = item.rpc in READS and expected != "refuse"
    return Result("unsupported", message, item, limit=limit, ends_run=not goes_on)


def _limits(item: Evidence, facts: Facts) -> list[Limit]:
    declared = facts.limits.get(facts.labels[item.actor], ())
    return [limit for limit in declared if limit.applies(item.rpc, item.situations)]


def _covering(item: Evidence, facts: Facts, answer: str, said: str = "") -> Limit | None:
    return next((limit for limit in _limits(item, facts) if limit.covers(answer, said)), None)


def _broken_rule(item: seen.BrokenRule, facts: Facts) -> Result:
    actor, violation = item.actor, item.violation
    if item.proposers:
        message = f"{actor}'s commit, or a proposal that it covers, breaks {violation}"
        return Result("fail", message, item, violation, suspects=(*item.proposers, actor))
    message = f"{actor}'s {item.packet} breaks {violation}"
    if item.bracket:
        message += f". {item.bracket.sentence}"
    if any(limit.situation and limit.answer for limit in _limits(item, facts)):
        message += ". No limit in a profile covers a broken rule: mend it, or write a baseline"
    return Result("fail", message, item, violation, actor, sender=actor, ends_run=item.blocking)


def _wrong_value(item: seen.WrongValue) -> Result:
    message = f"{item.message}. {item.bracket.sentence}" if item.bracket else item.message
    result = Result("fail", message, item, item.violation, sender=item.other or item.actor)
    if item.other:
        result = replace(result, receiver=item.actor)
    if item.certain:
        return replace(result, blame=item.actor)
    return replace(result, suspects=(item.other, item.actor))


def _empty_value(item: seen.EmptyValue, facts: Facts) -> Result:
    if limit := _covering(item, facts, "empty"):
        return _unsupported(item, f"{item.actor}: {limit.reason}", item.rpc)
    violation = Violation(REPLY, item.what, found=b"")
    message = f"{item.actor}'s reply breaks {violation}"
    return Result("fail", message, item, violation, blame=item.actor, sender=item.actor)


def _ignored(item: seen.Ignored, facts: Facts) -> Result:
    message = f"{item.actor} ignored {item.field}: {item.detail}"
    violation = Violation(REQUEST, item.field, item.missing or None)
    excused = Result("unsupported", message, item, violation, ends_run=item.blocking)
    declared = any(limit.ignores == item.field for limit in _limits(item, facts))
    if declared or item.field in facts.ignorable:
        return replace(excused, limit=f"ignores-{item.field}")
    lacked, question = _lacked(item, item.demands, facts)
    if lacked:
        message += f", as it may, since {LEEWAY[lacked.ability]}"
        return replace(excused, message=message, limit=_named(lacked)[0], question=question)
    message += (
        ". If only its test server falls short, declare that in a profile, as a limit with "
        f'"ignores": "{item.field}"'
    )
    failed = replace(excused, verdict="fail", message=message, question=question)
    return replace(failed, blame=item.actor, sender=item.actor)


def _refused(item: seen.Refused, facts: Facts) -> Result:
    actor, obligation, expected = item.actor, item.obligation, item.expected
    limit = _covering(item, facts, "refused", item.said)
    if expected == "refuse" and limit:  # that must not pass for the refusal that is being tested
        message = f"{actor} refused {item.rpc}, but {limit.reason}"
        return _unsupported(item, message, limit.name, expected)
    if obligation.duty is Duty.REFUSE:
        return _pass(item)
    note = f"{actor} refused {item.rpc}, which the script allows: {item.said}"
    if expected == "refuse":
        return _pass(item, note if obligation.duty is Duty.ACCEPT else "")
    # `either` leaves the choice to the client, which still has to make it consistently.
    probed = _is_asked_for(obligation.demands) and obligation.duty is not Duty.EITHER
    if expected == "either" and (limit or not probed):
        return _pass(item, note)
    if limit:
        message = f"{actor}: {limit.reason} ({item.said})"
        result = _unsupported(item, message, limit.name)
    elif obligation.duty is Duty.EITHER:
        result = _may_refuse(item, obligation.reason, obligation.name, obligation.violation)
    else:
        result = _held_to_abilities(item, facts)
    if expected == "either" and result.verdict == "unsupported":
        return replace(_pass(item, note), question=result.question)
    return replace(result, sender=next(iter(obligation.senders), ""), receiver=actor)


def _may_refuse(item: seen.Refused, reason: str, name: str, violation: Violation | None) -> Result:
    message = f"{item.actor} refused {item.subject}, as it may, since {reason}: {item.said}"
    if item.expected == "accept":
        unmet = Violation(EXPECTATION, "outcome", "accept", "refuse")
        return Result("fail", f"{message}. The script expects it to accept", item, unmet)
    return replace(_unsupported(item, message, name), violation=violation)


def _is_asked_for(demands: Iterable[Demand]) -> bool:
    return any(demand.ability not in INCIDENTAL for demand in demands)


def _lacked(
    item: Evidence, demands: Iterable[Demand], facts: Facts
) -> tuple[Demand | None, Probe | None]:
    """A demand that the client never meets, and a probe that has yet to be made.

    Until a probe answers, a client is taken to lack what a script asks for, and to have the rest.
    """
    question = None
    for demand in demands:
        probe = Probe(facts.labels[item.actor], demand)
        if facts.probes.get(probe):
            return demand, None
        if probe not in facts.probes:
            question = question or probe
            if demand.ability not in INCIDENTAL:
                return demand, question
    return None, question


def _held_to_abilities(item: seen.Refused, facts: Facts) -> Result:
    """A refusal is lawful if the client refuses all that is as demanding in some one respect."""
    actor, obligation = item.actor, item.obligation
    lacked, question = _lacked(item, obligation.demands, facts)
    if lacked:
        return replace(
            _may_refuse(item, LEEWAY[lacked.ability], *_named(lacked)), question=question
        )
    start, shown = f"{actor} refused {item.subject}", ""
    if classes := [_named(d)[0] for d in obligation.demands if d.ability not in INCIDENTAL]:
        shown = f" (it takes other cases of {classes[0]} that are no less demanding)"
    if obligation.duty is Duty.ACCEPT:
        message = f"{start}, which is valid{shown}: {item.said}"
        return Result("fail", message, item, Violation(REFUSAL), actor, question=question)
    message = f"{start}{shown}, and {obligation.reason}: {item.said}"
    suspects = tuple(dict.fromkeys((*obligation.senders, actor)))
    return Result("fail", message, item, item.violation, suspects=suspects, question=question)


def _named(demand: Demand) -> tuple[str, Violation | None]:
    """The name under which a missing ability is listed, and the rule that leaves it open."""
    if demand.ability is Ability.MESSAGE_ORDER:
        rule = rules.PAST_EPOCH if demand.amounts[0] else rules.GENERATION
        return rule.id, Violation(rule)
    return "-".join(filter(None, (demand.ability, demand.kind))), None


def _accepted(item: seen.Accepted, facts: Facts) -> Result:
    actor, obligation = item.actor, item.obligation
    violation, invalid = obligation.violation, obligation.duty is Duty.REFUSE
    if item.expected == "either":
        note = f"{actor} accepted {item.rpc}, as the script allows, though {obligation.reason}"
        return _pass(item, note)
    start = f"{actor} accepted {item.subject}"
    if limit := _covering(item, facts, "accepted"):
        result = Result("unsupported", f"{actor}: {limit.reason} ({start})", item, limit=limit.name)
    elif invalid and item.left_out:
        message = f"{start}: a committer may leave invalid proposals out instead (section 12.4)"
        result = Result("unsupported", message, item, limit="drops-invalid-proposals")
    elif invalid and violation and violation.rule.level is Level.MUST:
        result = Result("fail", f"{start}, though {obligation.reason}", item, violation, actor)
    else:
        message = f"{start}; the script expects a refusal, but the RFC does not demand one"
        unmet = Violation(EXPECTATION, "outcome", "refuse", "accept")
        result = Result("fail", message, item, unmet)
    return replace(result, sender=next(iter(obligation.senders), ""), receiver=actor)


# Reruns with the embedded client, where the packets alone do not decide


class _Unasked(Exception):
    """The argument is a rerun that has to be made first."""


def _settle(failure: Result, facts: Facts) -> Result:
    item = failure.evidence
    if item is None or item.step is None or not failure.ends_run:
        return failure
    try:
        # A packet that breaks a rule is evidence enough.
        if failure.suspects or (failure.violation and failure.violation.rule is REFUSAL):
            failure = _check_script(failure, item.step, facts)
            failure = _name_derivation(failure, item.step, facts)
        return _name_choice(failure, item.step, facts) if facts.varied else failure
    except _Unasked as unasked:
        return replace(failure, question=unasked.args[0])


def _check_script(failure: Result, step: int, facts: Facts) -> Result:
    """Tries the script with the embedded client in every role, and then each suspect alone."""
    control = _answer(Rerun(step), facts)
    stopper = control.evidence if control else None
    # A packet that was found valid stays so where the script needs a capability that we lack.
    if failure.blame and (control is None or isinstance(stopper, seen.ScriptFault)):
        return failure
    shown = [f"with the embedded client in every role, {_outcome(control)}"]
    if stopper and stopper.step == step:
        message = f"{failure.message}. The embedded client does not pass this step either"
        failure = replace(failure, message=message, blame="", violation=Violation(SCRIPT))
    elif control is None and facts.can_isolate:
        failure = _isolate(failure, step, facts, shown)
    return replace(failure, reruns=tuple(shown))


def _answer(rerun: Rerun, facts: Facts) -> Result | None:
    if rerun not in facts.reruns:
        raise _Unasked(rerun)
    return facts.reruns[rerun]


def _outcome(answer: Result | None) -> str:
    if answer is None or answer.evidence is None:
        return "the step passes"
    return f"step {answer.evidence.step} gives {answer.verdict}: {answer.message}"


def _said(result: Result) -> str:
    return result.evidence.said if isinstance(result.evidence, seen.Refused) else ""


def _is_policy(result: Result) -> bool:
    """Whether the embedded client refused for a reason of its own choosing."""
    return result.violation is not None and result.violation.rule.level is not Level.MUST


def _against(actor: str, answer: Result | None) -> Result | None:
    """A rerun's failure, if `actor` had a part in it. All the others were the embedded client."""
    if answer is None or answer.verdict != "fail" or _is_policy(answer):
        return None
    return answer if answer.blame == actor or actor in answer.suspects else None


def _name_derivation(failure: Result, step: int, facts: Facts) -> Result:
    """Finds out whether a client fails only because it derives key pairs in another way."""
    item, actor = failure.evidence, failure.blame
    if item is None or not actor or len(facts.derivations) < 2:
        return failure
    if _answer(Rerun(step, (actor,)), facts) is None:
        return failure
    wanted, *others = facts.derivations
    for other in others:
        if _answer(Rerun(step, (actor,), derivation=other), facts) is None:
            expected, used = (f"keys derived with {DERIVATIONS[name]}" for name in (wanted, other))
            violation = Violation(rules.KEY_DERIVATION, "", expected, used)
            cause = seen.BrokenRule(actor=actor, step=step, rpc=item.rpc, violation=violation)
            message = (
                f"{actor} derives key pairs with {DERIVATIONS[other]}, but its suite calls for "
                f"{DERIVATIONS[wanted]}. That is why {failure.message}"
            )
            shown = (*failure.reruns, "it passes once the embedded client derives keys as it does")
            return replace(
                failure, message=message, evidence=cause, violation=violation, reruns=shown
            )
    return failure


def _name_choice(failure: Result, step: int, facts: Facts) -> Result:
    """Finds which of its partner's lawful choices a client could not take, if it was one."""
    kept = tuple(actor for actor, label in facts.labels.items() if label not in facts.trusted)
    alone = len(kept) == len(facts.labels)
    if failure.choice or failure.blame not in kept or alone or _answer(Rerun(step, kept), facts):
        return failure
    shown = [*failure.reruns, "with a partner that makes only the plainest choices, it passes"]
    for choice in facts.choices:
        if _against(failure.blame, _answer(Rerun(step, kept, choice), facts)):
            shown.append(f"it fails again once the partner uses only {choice}")
            message = f"{failure.message}. It cannot take {choice}, which a sender may use"
            return replace(failure, message=message, choice=choice, reruns=tuple(shown))
    return replace(failure, reruns=tuple(shown))


def _isolate(failure: Result, step: int, facts: Facts, shown: list[str]) -> Result:
    """Tries the first and the last suspect of each client with no other outside client."""
    firsts = {facts.labels[actor]: actor for actor in reversed(failure.suspects)}
    lasts = {facts.labels[actor]: actor for actor in failure.suspects}
    suspects = list(dict.fromkeys([*lasts.values(), *firsts.values()]))
    guilty = {}
    for actor in suspects[: max(_MAX_SUSPECTS, len(lasts))]:
        if proof := _alone(failure, step, actor, facts, shown):
            guilty[actor] = proof
    if len({facts.labels[actor] for actor in guilty}) == 1:
        actor, proof = next(iter(guilty.items()))
        message = f"{failure.message}. {actor} fails against the embedded client too"
        violation = proof.violation or Violation(REFUSAL)
        return replace(
            failure, message=message, blame=actor, violation=violation, choice=proof.choice
        )
    if len(set(facts.labels.values()) - facts.trusted) == 1 and not _is_policy(failure):
        # The embedded client was the only partner, so the run itself is as good as a rerun.
        theirs = [actor for actor in failure.suspects if facts.labels[actor] not in facts.trusted]
        if theirs:
            return replace(failure, blame=theirs[-1])
    return failure


def _alone(failure: Result, step: int, actor: str, facts: Facts, shown: list[str]) -> Result | None:
    """The proof that `actor` causes this failure with no help from another client."""
    answer = _answer(Rerun(step, (actor,)), facts)
    shown.append(f"with only {actor} on {facts.labels[actor]}, {_outcome(answer)}")
    if (proof := _against(actor, answer)) and proof.evidence and failure.evidence:
        if proof.blame == proof.sender == actor != failure.receiver:
            return proof  # with the embedded client's keys, the referee now sees what it sent
        same_call = (proof.evidence.step, proof.evidence.rpc) == (step, failure.evidence.rpc)
        return proof if same_call else None
    if answer or not _said(failure) or actor != failure.receiver:
        return None
    for choice in facts.choices:
        proof = _against(actor, _answer(Rerun(step, (actor,), choice), facts))
        if proof and _said(proof) == _said(failure):
            shown.append(f"it refuses in the same words once the embedded client uses {choice}")
            return replace(proof, choice=choice)
    return None
