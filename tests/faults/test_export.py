import json
import subprocess
import sys

import pytest

from mls_driver.errors import InputError
from mls_driver.faults import export
from mls_driver.faults.catalogue import FAULTS, select
from mls_driver.faults.trial import Setting
from mls_driver.vectors.kinds import verify, verify_all

PUBLIC = Setting(1, "public")


def test_at_least_200_invalid_vectors_fit_the_passive_client_format():
    passive = ("commit", "external-commit", "welcome")
    usual = [fault for fault in export.usual(FAULTS.values()) if fault.via.recipe.tag in passive]
    usual = [fault for fault in usual if fault.route not in ("removal", "with-removal")]
    vectors, without = export.export([f for f in usual if f.first and not f.recipe.removed])
    tally = verify_all(vectors)
    assert (tally.failures, dict(tally.remarks), without) == ({}, {}, 0)
    assert set(tally.kinds) == {"passive-client"}
    assert tally.invalid >= 200


@pytest.mark.parametrize(
    ("fault", "point"),
    [
        ("welcome-tree-hash", "welcome"),
        ("remove-blank-leaf", "epochs[1]"),
        ("reinit-lower-version", "epochs[0]"),
        ("add-leaf-expired", "epochs[0]"),
        ("message-replayed", "application_messages[1]"),
        ("key-package-signature", "add_key_package"),
        ("branch-epoch", "resumption.welcome"),
        ("group-info-signature", "group_info"),
    ],
)
def test_one_fault_is_one_vector_beside_its_twin(fault, point):
    twin, invalid = export.vectors_of(FAULTS[fault], PUBLIC)
    assert (invalid["refuse_at"], invalid["twin"]) == (point, twin["id"])
    assert (twin["valid"], invalid["valid"]) == (True, False)
    assert verify(twin).problem is verify(invalid).problem is None
    assert verify(invalid | {"valid": True}).problem


def test_a_vector_differs_from_its_twin_only_from_the_defect_on():
    twin, invalid = export.vectors_of(FAULTS["commit-membership-tag-flipped"], PUBLIC)
    assert twin["welcome"] == invalid["welcome"]
    ours, theirs = twin["epochs"][0], invalid["epochs"][0]
    assert ours["epoch_authenticator"] == theirs["epoch_authenticator"]
    assert ours["commit"][:-1] == theirs["commit"][:-1]
    assert ours["commit"] != theirs["commit"]


def test_the_vectors_that_a_stock_verifier_cannot_read_go_beside_the_others(tmp_path):
    faults = select(["commit-signature", "commit-epoch", "message-signature", "own-add-suite"])
    lines = export.write(tmp_path / "v.json", faults)
    first = (tmp_path / "v.json").read_bytes()
    assert [vector["valid"] for vector in json.loads(first)] == [True, False, False]
    assert len(json.loads((tmp_path / "v-other.json").read_bytes())) == 2
    assert "No vector can hold 1 of the faults" in lines[-1]
    export.write(tmp_path / "v.json", faults)
    assert (tmp_path / "v.json").read_bytes() == first


def test_a_post_quantum_fault_exports_in_a_suite_that_fits():
    fault = FAULTS["welcome-pq-output-curve-spoiled"]
    (suite, *_) = export.choice.fitting_suites(fault, list(export.choice.ALL_SUITES))
    tally = verify_all(export.export([fault], [1, suite])[0])
    assert (tally.verified, tally.invalid) == (2, 1)


def test_an_export_with_nothing_in_it_is_an_error(tmp_path):
    with pytest.raises(InputError, match="no vector can hold"):
        export.write(tmp_path / "v.json", select(["own-add-suite"]))
    assert list(tmp_path.iterdir()) == []


def test_the_command_exports_the_vector_of_one_finding(tmp_path):
    def faults(*words):
        command = [sys.executable, "-m", "mls_driver", "faults", "--export", tmp_path / "v.json"]
        return subprocess.run([*command, *words], capture_output=True, text=True, check=False)

    done = faults("--fault", "commit-padding", "--suite", "2")
    assert (done.returncode, done.stdout) == (0, "")
    assert "1 invalid and 1 valid vectors" in done.stderr
    _, invalid = json.loads((tmp_path / "v.json").read_bytes())
    assert (invalid["id"], invalid["failure"]) == ("commit-padding/2/private", "padding-zero")
    for words in (["--suite", "999"], ["--client", "localhost:1"]):
        assert faults(*words).returncode == 2
