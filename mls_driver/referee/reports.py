"""Checking the values that clients report: authenticators, exported secrets and plaintexts."""

from mls_driver.mls import rules
from mls_driver.mls.policy import Violation
from mls_driver.mls.rules import Rule
from mls_driver.referee.knowledge import Conclusive, Knowledge, ObservedEpoch, SentMessage
from mls_driver.verdict.evidence import EmptyValue, WrongValue

_NAMES = {rules.AUTHENTICATOR: "epoch authenticator", rules.EXPORTER: "exported secret"}
_UNIQUE_SIZE = 16  # a secret this long never comes twice by chance


def _wrong(actor: str, rule: Rule, field: str, expected: object, found: object) -> Conclusive:
    violation = Violation(rule, field, expected, found)
    message = f"{actor}'s {_NAMES[rule]} breaks {violation}"
    return Conclusive(WrongValue(actor=actor, violation=violation, message=message))


def _check_secret(
    known: Knowledge,
    actor: str,
    epoch: ObservedEpoch,
    rule: Rule,
    asked: object,
    value: bytes,
    expected: bytes | None,
) -> None:
    what = _NAMES[rule]
    if not value:  # two empty values would agree
        raise Conclusive(EmptyValue(actor=actor, what=what))
    if expected is not None and value != expected:
        raise _wrong(actor, rule, what, expected, value)
    if len(value) >= _UNIQUE_SIZE:
        first_epoch, first_asked = known.reported.get(value, (epoch, asked))
        if first_epoch is not epoch:
            raise _wrong(actor, rule, what, "a new one", "that of another epoch")
        if first_asked != asked:
            raise _wrong(actor, rule, what, "a new one", "that of another request")
    other, theirs = epoch.reports.setdefault(asked, (actor, value))
    if theirs != value:
        message = f"{other} and {actor} disagree on the {what} of epoch {epoch.number}"
        violation = Violation(rule, what, theirs, value)
        raise Conclusive(
            WrongValue(
                actor=actor, violation=violation, message=message, other=other, certain=False
            )
        )
    known.reported[value] = (epoch, asked)


def check_authenticator(known: Knowledge, actor: str, epoch: ObservedEpoch, value: bytes) -> None:
    expected = epoch.keys.secrets.epoch_authenticator if epoch.keys and known.checking else None
    if value and epoch.suite and known.checking and len(value) != epoch.suite.hash_size:
        raise _wrong(actor, rules.AUTHENTICATOR, "length", epoch.suite.hash_size, len(value))
    _check_secret(known, actor, epoch, rules.AUTHENTICATOR, None, value, expected)


def check_export(
    known: Knowledge,
    actor: str,
    epoch: ObservedEpoch,
    asked: tuple[bytes, bytes, int],
    value: bytes,
) -> None:
    """`asked` is the label, the context and the length."""
    expected = epoch.keys.secrets.export(*asked) if epoch.keys and known.checking else None
    if value and len(value) != asked[2]:
        raise _wrong(actor, rules.EXPORTER, "length", asked[2], len(value))
    _check_secret(known, actor, epoch, rules.EXPORTER, asked, value, expected)


def check_plaintext(actor: str, sent: SentMessage, plaintext: bytes, authenticated: bytes) -> None:
    pairs = (
        ("plaintext", sent.plaintext, plaintext),
        ("authenticated_data", sent.authenticated_data, authenticated),
    )
    for name, expected, found in pairs:
        if expected != found:
            wrong = WrongValue(
                actor=actor,
                packet="message",
                violation=Violation(rules.PLAINTEXT, name, expected, found),
                message=f"the {name} that {actor} read is not what {sent.sender} sent",
                other=sent.sender,
                certain=sent.verified,
            )
            raise Conclusive(wrong)
