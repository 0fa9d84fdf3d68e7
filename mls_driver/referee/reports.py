"""Checking the values that clients report: authenticators, exported secrets and plaintexts."""

from mls_driver.mls import rules
from mls_driver.mls.policy import Violation
from mls_driver.mls.rules import Rule
from mls_driver.referee.findings import REPLY, Finding, accuse
from mls_driver.referee.ledger import Era, Ledger, SentMessage


def _agree(
    ledger: Ledger,
    actor: str,
    era: Era,
    rule: Rule,
    what: str,
    key: object,
    value: bytes,
    expected: bytes | None,
) -> None:
    if not value:  # two empty values would agree
        raise accuse(actor, "reply", Violation(REPLY, what, found=value))
    if expected is not None and value != expected:
        raise accuse(actor, what, Violation(rule, what, expected, value))
    if len(value) >= 16 and ledger.reported.setdefault(value, era) is not era:
        raise accuse(actor, what, Violation(rule, what, "a new one", "that of another epoch"))
    other, theirs = era.reports.setdefault(key, (actor, value))
    if theirs != value:
        raise Finding(
            "fail",
            f"{other} and {actor} disagree on the {what} of epoch {era.number}",
            Violation(rule, what, theirs, value),
            suspects=(other, actor),
            sender=other,
            receiver=actor,
        )


def check_authenticator(ledger: Ledger, actor: str, era: Era, value: bytes) -> None:
    expected = era.keys.secrets.epoch_authenticator if era.keys and ledger.checking else None
    if value and era.suite and ledger.checking and len(value) != era.suite.hash_size:
        violation = Violation(rules.AUTHENTICATOR, "length", era.suite.hash_size, len(value))
        raise accuse(actor, "epoch authenticator", violation)
    _agree(ledger, actor, era, rules.AUTHENTICATOR, "epoch authenticator", None, value, expected)


def check_export(
    ledger: Ledger, actor: str, era: Era, asked: tuple[bytes, bytes, int], value: bytes
) -> None:
    expected = era.keys.secrets.export(*asked) if era.keys and ledger.checking else None
    if value and len(value) != asked[2]:
        raise accuse(
            actor, "exported secret", Violation(rules.EXPORTER, "length", asked[2], len(value))
        )
    _agree(ledger, actor, era, rules.EXPORTER, "exported secret", asked, value, expected)


def check_plaintext(actor: str, sent: SentMessage, plaintext: bytes, authenticated: bytes) -> None:
    pairs = (
        ("plaintext", sent.plaintext, plaintext),
        ("authenticated_data", sent.authenticated_data, authenticated),
    )
    for name, expected, found in pairs:
        if expected != found:
            raise Finding(
                "fail",
                f"the {name} that {actor} read is not what {sent.sender} sent",
                Violation(rules.PLAINTEXT, name, expected, found),
                blame=actor if sent.verified else None,
                suspects=() if sent.verified else (sent.sender, actor),
                sender=sent.sender,
                receiver=actor,
            )
