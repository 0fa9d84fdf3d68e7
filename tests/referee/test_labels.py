"""The referee shares its constants with the embedded client, so only real traffic checks them."""

from pathlib import Path

import pytest

from mls_driver.clients.profiles import Profiles
from mls_driver.mls import key_schedule
from mls_driver.mls.suites import CipherSuite
from mls_driver.run.audit import Audit
from mls_driver.transcript.reader import open_transcript

RECORDINGS = Path(__file__).parent / "recordings"


def failures(name):
    """The rule that each run breaks, if it breaks one."""
    with open_transcript(RECORDINGS / f"{name}-features.jsonl") as transcript:
        audit = Audit(transcript.header["clients"], Profiles())
        results = [audit.judge(run) for run in transcript.runs()]
    return [result["rule"] for result in results if result["verdict"] == "fail"]


@pytest.mark.parametrize("name", ["mlspp", "ts-mls", "mls-rs"])
def test_external_joins_exports_psks_branches_and_reinits_of_real_implementations_verify(name):
    assert failures(name) == []


def test_the_recordings_hold_the_label_of_an_external_init(monkeypatch):
    monkeypatch.setattr(key_schedule, "EXTERNAL_INIT_LABEL", b"MLS 1.0 external init")
    assert failures("mlspp") == ["confirmation-tag"]


@pytest.mark.parametrize(
    "label", [b"exported", b"exporter", b"derived psk", b"resumption", b"external"]
)
def test_the_recordings_hold_the_labels_of_the_key_schedule(monkeypatch, label):
    expand = CipherSuite.expand_with_label

    def misspelt(suite, secret, given, *rest):
        return expand(suite, secret, given + b"!" if given == label else given, *rest)

    monkeypatch.setattr(CipherSuite, "expand_with_label", misspelt)
    assert failures("mlspp")
