"""Whether a commit did what was asked, and what a sealed one can be seen to have broken."""

from dataclasses import replace

from mls_driver.mls import rules
from mls_driver.mls.policy import Violation
from mls_driver.referee import duties
from mls_driver.referee.intents import Intent, conflicts, show_extensions
from mls_driver.referee.knowledge import Conclusive, Effects, Knowledge, SentCommit, ignoring
from mls_driver.referee.packets import check_signer_added
from mls_driver.verdict.evidence import REQUEST, BrokenRule, FreeChoice, Remark
from mls_driver.verdict.obligation import Demand, Role


def check_fulfilment(known: Knowledge, sent: SentCommit, effects: Effects) -> None:
    if sent.transition:
        done = {known.intent(sent.epoch, p) for p in sent.transition.changes.proposals}
    else:
        done = _read_sealed(known, sent, effects)
        _check_sealed(known, sent, effects, done)
    _compare(known, sent, done - {Intent("init")})
    if sent.force_path and not effects.has_path:
        known.ignored(sent.sender, "force_path", "its commit has no path", sent.request)


def _read_sealed(known: Knowledge, sent: SentCommit, effects: Effects) -> set[Intent]:
    """The proposals that must have been in a sealed commit."""
    after, extensions = sent.new.leaves or {}, sent.new.extensions or frozenset()
    done = {Intent("update", known.name_of(after[index])) for index in effects.updated}
    done |= {Intent("remove", known.name_of(leaf)) for leaf in effects.removed.values()}
    if not sent.external:
        done |= {Intent("add", after[index]) for index in effects.added}
    done |= {Intent("psk", psk) for psk in effects.psks}
    met = {intent for intent in sent.asked if intent.met_by(extensions)}
    for proposal in sent.listed:
        if proposal.intent.kind == "signer" and proposal.intent in met:
            check_signer_added(known, proposal, extensions)
    if not met and sent.epoch.extensions not in (None, extensions):
        if sent.origin:
            detail = f"the new group has {show_extensions(extensions)}"
            known.ignored(sent.sender, "extensions", detail, sent.request)
        else:
            met = {Intent("extensions", extensions)}
    return done | met


def _check_sealed(known: Knowledge, sent: SentCommit, effects: Effects, done: set[Intent]) -> None:
    """The rules that the two trees show. Even for another's Update, the committer has to check."""
    policy, before, after = known.policy, sent.epoch.leaves or {}, sent.new.leaves or {}
    empty = not done and not sent.origin  # a resumed group's first commit has a PSK
    if not effects.has_path and (empty or any(i.kind not in ("add", "psk") for i in done)):
        policy.broken(rules.PATH_REQUIRED, "commit.path", "an UpdatePath", "none")
    refreshed = dict.fromkeys(effects.updated, rules.UPDATE_KEY)
    if effects.has_path and sent.committer is not None:
        refreshed[sent.committer] = rules.PATH_LEAF_KEY
    for index, rule in refreshed.items():
        if index in before and before[index].encryption_key == after[index].encryption_key:
            policy.broken(rule, f"leaf[{index}].encryption_key")
    asked = set(sent.asked)
    for leaf in (after[index] for index in effects.added):
        if Intent("add", leaf) in asked and leaf in known.packages and leaf not in sent.invited:
            policy.broken(rules.WELCOME_ENTRY, "welcome.secrets", known.name_of(leaf))
    if effects.psks and sent.psks is None:
        message = "the referee could not open the commit, so its psks are those asked for"
        known.found.append(Remark(actor=sent.sender, message=message))


def _compare(known: Knowledge, sent: SentCommit, done: set[Intent]) -> None:
    asked = set(sent.asked)
    if extra := done - asked - sent.may_cover:
        violation = Violation(REQUEST, "commit.proposals", _show(asked), _show(extra))
        # The committer may have faithfully covered a proposal that we could not read.
        sealed = (proposal.sender for proposal in sent.listed if proposal.proposed is None)
        proposers = tuple(name for name in dict.fromkeys(sealed) if name != sent.sender)
        raise Conclusive(
            BrokenRule(actor=sent.sender, packet="commit", violation=violation, proposers=proposers)
        )
    if free := done - asked:
        message = f"{sent.sender} also committed {_show(free)}, as it may (section 12.4)"
        known.found.append(FreeChoice(actor=sent.sender, message=message))
    if not sent.request.invalid:
        _check_missing(known, sent, asked - done - _dispensable(sent, done))


def _dispensable(sent: SentCommit, done: set[Intent]) -> set[Intent]:
    """Of two proposals for one leaf a committer takes one, and prefers a Remove (section 12.2)."""
    conflicting = {i for i in conflicts(sent.asked, sent.sender) if i.kind != "remove"}
    if any(intent.kind == "reinit" for intent in done):
        return set(sent.asked)  # it should prefer the others, but need not
    return conflicting


def _check_missing(known: Knowledge, sent: SentCommit, missing: set[Intent]) -> None:
    if sent.external and (psks := {intent for intent in missing if intent.kind == "psk"}):
        known.ignored(sent.sender, "psks", "its commit does not propose them", sent.request)
        missing = missing - psks
    if not missing:
        return
    field = "remove_prior" if sent.external else "proposals"
    ignored = ignoring(sent.sender, field, f"its commit lacks {_show(missing)}", sent.request)
    excuses = [_demands(known, sent, intent) for intent in sorted(missing, key=str)]
    demands = [demand for excuse in excuses for demand in excuse] if all(excuses) else []
    ignored = replace(ignored, missing=min(intent.kind for intent in missing))
    raise Conclusive(replace(ignored, blocking=True, demands=tuple(dict.fromkeys(demands))))


def _demands(known: Knowledge, sent: SentCommit, intent: Intent) -> tuple[Demand, ...]:
    """A committer leaves out a proposal that its application's policy does not allow."""
    actor = known.actor(sent.sender)
    proposals = [proposal for proposal in sent.listed if proposal.intent == intent]
    package = known.packages.get(intent.value) if intent.kind == "add" else None
    return duties.combined(
        duties.on_packets(known, actor, Role.COMMITTER, proposals),
        duties.on_features(known, actor, Role.COMMITTER, package.features if package else ()),
        duties.on_outsiders(proposals, Role.COMMITTER),
        duties.on_psks(actor, sent.epoch, [intent.value] if intent.kind == "psk" else []),
    ).demands


def _show(intents: set[Intent]) -> str:
    return ", ".join(sorted(map(str, intents))[:8]) or "nothing"
