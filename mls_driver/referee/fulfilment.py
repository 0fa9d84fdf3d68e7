"""Whether a commit did what was asked, and what a sealed one can be seen to have broken."""

from mls_driver.mls import rules
from mls_driver.mls.policy import Violation
from mls_driver.referee.findings import REQUEST, Finding, ignoring
from mls_driver.referee.intents import Intent, conflicts, show_extensions
from mls_driver.referee.ledger import Effects, Ledger, SentCommit
from mls_driver.referee.packets import check_signer_added


def check_fulfilment(ledger: Ledger, sent: SentCommit, effects: Effects) -> None:
    if sent.transition:
        done = {ledger.intent(sent.era, p) for p in sent.transition.changes.proposals}
    else:
        done = _read_sealed(ledger, sent, effects)
        _check_sealed(ledger, sent, effects, done)
    _compare(ledger, sent, done - {Intent("init")})
    if sent.force_path and not effects.has_path:
        ledger.seen.ignored.append(ignoring(sent.sender, "force_path", "its commit has no path"))


def _read_sealed(ledger: Ledger, sent: SentCommit, effects: Effects) -> set[Intent]:
    """The proposals that must have been in a sealed commit."""
    after, extensions = sent.new.leaves or {}, sent.new.extensions or frozenset()
    done = {Intent("update", ledger.name_of(after[index])) for index in effects.updated}
    done |= {Intent("remove", ledger.name_of(leaf)) for leaf in effects.removed.values()}
    if not sent.external:
        done |= {Intent("add", after[index]) for index in effects.added}
    done |= {Intent("psk", psk) for psk in effects.psks}
    met = {intent for intent in sent.asked if intent.met_by(extensions)}
    for proposal in sent.listed:
        if proposal.intent.kind == "signer" and proposal.intent in met:
            check_signer_added(ledger, proposal, extensions)
    if not met and sent.era.extensions not in (None, extensions):
        if sent.origin:
            evidence = f"the new group has {show_extensions(extensions)}"
            ledger.seen.ignored.append(ignoring(sent.sender, "extensions", evidence))
        else:
            met = {Intent("extensions", extensions)}
    return done | met


def _check_sealed(ledger: Ledger, sent: SentCommit, effects: Effects, done: set[Intent]) -> None:
    """The rules that the two trees show. Even for another's Update, the committer has to check."""
    policy, before, after = ledger.policy, sent.era.leaves or {}, sent.new.leaves or {}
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
        if Intent("add", leaf) in asked and leaf in ledger.packages and leaf not in sent.invited:
            policy.broken(rules.WELCOME_ENTRY, "welcome.secrets", ledger.name_of(leaf))
    if effects.psks and sent.psks is None:
        remark = "the referee could not open the commit, so its psks are those asked for"
        ledger.seen.remarks.append(remark)


def _compare(ledger: Ledger, sent: SentCommit, done: set[Intent]) -> None:
    asked = set(sent.asked)
    if extra := done - asked - sent.may_cover:
        violation = Violation(REQUEST, "commit.proposals", _show(asked), _show(extra))
        proposers = [proposal.sender for proposal in sent.listed if proposal.proposed is None]
        if not set(proposers) - {sent.sender}:
            raise violation
        # The committer may have faithfully covered a proposal that we could not read.
        message = f"{sent.sender}'s commit, or a proposal that it covers, breaks {violation}"
        raise Finding("fail", message, violation, suspects=(*proposers, sent.sender))
    if free := done - asked:
        message = f"{sent.sender} also committed {_show(free)}, as it may (section 12.4)"
        ledger.liberty = Finding("unsupported", message, actor=sent.sender)
    missing = asked - done - {i for i in conflicts(sent.asked, sent.sender) if i.kind != "remove"}
    if missing and not sent.invalid_list:
        if not sent.external or any(intent.kind != "psk" for intent in missing):
            # The steps that follow would count on it.
            raise ignoring(sent.sender, "a proposal", f"its commit lacks {_show(missing)}")
        ledger.seen.ignored.append(ignoring(sent.sender, "psks", "its commit proposes none"))


def _show(intents: set[Intent]) -> str:
    return ", ".join(sorted(map(str, intents))[:8]) or "nothing"
