"""Real implementations on their post-quantum suites: the only outside check of those suites.

In each recording the implementation adds the embedded client, commits with a path, and takes an
external commit. `run --rpc` made them, with the servers of docs/post-quantum.md.
"""

import gzip
from pathlib import Path

import pytest

from mls_driver.clients.profiles import Profiles
from mls_driver.transcript.suites import run_numbering
from tests.driving import records

FOLDER = Path(__file__).parent / "recordings"


def recording(name):
    return gzip.decompress((FOLDER / f"{name}.jsonl.gz").read_bytes()).decode()


@pytest.mark.parametrize(
    ("name", "numbers"), [("mlspp", [9]), ("openmls", [0x52]), ("ts-mls", [0xF009, 0xF00D])]
)
def test_the_bundled_profile_explains_the_traffic(cli, name, numbers):
    header, *_ = records(text := recording(name))
    explained = Profiles().for_name(header["clients"][name]["name"]).numbering
    used = [run_numbering(run)[run["suite"]] for run in records(text, "run")]
    assert used == [explained[number] for number in numbers]
    done = cli("audit", "-", input=text)
    assert [result["verdict"] for result in records(done.stdout, "result")] == ["pass"] * len(used)


@pytest.mark.parametrize(
    ("name", "old", "new", "words"),
    [
        ("mlspp", "labelled", "unlabelled", "the labelled SHAKE256"),
        ("openmls", "unlabelled", "labelled", "the unlabelled SHAKE256"),
        ("ts-mls", "none", "labelled", "the secret itself"),
    ],
)
def test_another_derivation_than_the_suites_is_named(cli, name, old, new, words):
    changed = recording(name).replace(f'"derivation":"{old}"', f'"derivation":"{new}"')
    result, *_ = records(cli("audit", "-", input=changed).stdout, "result")
    assert (result["rule"], result["blame"]) == ("key-derivation", name)
    assert f"found a key derived with {words}" in result["message"]


def test_without_its_numbering_a_run_is_unverified(cli):
    changed = recording("mlspp").replace('"numbering":', '"unknown":')
    (result,) = records(cli("audit", "-", input=changed).stdout, "result")
    assert (result["verdict"], result["kind"]) == ("unsupported", "unverified")


def test_ts_mls_is_blamed_for_its_commit_secret_on_x_wing(cli):
    """All its members agree with each other, so only the referee can see it."""
    done = cli("audit", "-", input=recording("ts-mls-commit-secret"))
    (result,) = records(done.stdout, "result")
    assert (done.returncode, result["rule"], result["blame"]) == (1, "confirmation-tag", "ts-mls")
    explained = cli("explain", FOLDER / "ts-mls-commit-secret.jsonl.gz").stdout
    assert "First provably wrong:  commit_secret" in explained
