import json

import pytest

from mls_driver.clients.profiles import Profiles
from mls_driver.explore.recording import recorded_tour
from mls_driver.mls.codec import opaque
from mls_driver.mls.suites import SUITES
from mls_driver.vectors import kinds
from mls_driver.vectors.export import Exporter
from tests.recordings import add, changed, load, record, save, step, story


def verify(vector):
    return kinds.verify(vector).problem


def test_an_export_follows_each_joiner_until_it_acts_or_leaves(cli, tmp_path):
    steps = [*story()[:14], step("fullCommit", "ana", members=["cat", "dan"])]
    steps[13]["members"].append("ben")  # who is told of its removal
    recording, output = record(cli, tmp_path, steps, "--rpc"), tmp_path / "v.json"
    done = cli("vectors", "--export", recording, "-o", output)
    assert done.stderr == "Passive-client vectors exported: 6\n"
    vectors = json.loads(output.read_text())
    assert sorted(len(vector["epochs"]) for vector in vectors) == [0, 0, 0, 0, 2, 2]
    outputs = [x["outputs"] for x in load(recording) if x.get("index") == 14]
    longest = [vector["epochs"][-1] for vector in vectors if vector["epochs"]]
    assert [x["epoch_authenticator"] for x in longest] == [x["epochAuthenticator"] for x in outputs]
    assert cli("vectors", output).stdout.endswith("In all: 6 verified, 0 failed\n")


def test_an_export_reads_the_go_runners_output(cli, go_output):
    done = cli("vectors", "--export", go_output)
    assert [verify(vector) for vector in json.loads(done.stdout)] == [None] * 4


def test_an_export_needs_the_calls_and_spares_the_output(cli, tmp_path):
    (tmp_path / "v.json").write_text("kept")
    done = cli("vectors", "--export", record(cli, tmp_path, story()), "-o", tmp_path / "v.json")
    assert (done.returncode, "without --rpc" in done.stderr) == (2, True)
    assert (tmp_path / "v.json").read_text() == "kept"


@pytest.fixture(scope="module")
def crowd(cli, tmp_path_factory):
    """Twelve join by one Welcome, and then follow two commits."""
    names = [f"m{i}" for i in range(12)]
    steps = [
        step("createGroup", "ana"),
        *(step("createKeyPackage", name) for name in names),
        step("fullCommit", "ana", byValue=[add(i + 1) for i in range(12)], joiners=names),
        *[step("fullCommit", "ana", members=names)] * 2,
    ]
    return record(cli, tmp_path_factory.mktemp("crowd"), steps, "--rpc")


@pytest.fixture(scope="module")
def passive(cli, crowd):
    return json.loads(cli("vectors", "--export", crowd).stdout)[0]


def test_an_export_that_is_too_large_drops_repeats_and_keeps_each_run(cli, crowd):
    whole = cli("vectors", "--export", crowd).stdout
    assert len(json.loads(whole)) == 24
    done = cli("vectors", "--export", crowd, "--max-size", len(whole) / 8e6)
    vectors = json.loads(done.stdout)
    assert len(done.stdout) <= len(whole) / 8 and list(map(verify, vectors)) == [None, None]
    assert len({vector["welcome"] for vector in vectors}) == 2
    assert "left out, vectors beyond --max-size: 22" in done.stderr


def test_private_keys_may_be_in_the_forms_that_profiles_know(passive):
    seed = bytes.fromhex(passive["signature_priv"])
    forms = {
        "seed-then-public": seed + SUITES[1].signature.private_key(seed).public,
        "length-prefixed": opaque(seed),
        "pkcs8": bytes.fromhex("302e020100300506032b657004220420") + seed,
    }
    for form, key in forms.items():
        result = kinds.verify(passive | {"signature_priv": key.hex()})
        assert result.problem is None and f"in the form {form}" in result.notes[0]
    assert "does not go with" in verify(passive | {"signature_priv": "11" * 32})


def test_an_invalid_vector_has_to_be_refused_where_and_why_it_says(passive):
    def flip_last(text):
        return text[:-1] + ("1" if text[-1] == "0" else "0")

    claims = {"valid": False, "failure": "membership-tag", "refuse_at": "epochs[1]"}
    invalid = changed(passive, ("epochs", 1, "commit"), flip_last) | claims
    assert verify(invalid) is None
    assert verify(invalid | {"refuse_at": "epochs[0]"}).startswith("refuse_at: it says epochs[0]")
    assert verify(invalid | {"failure": "epoch"}).startswith("failure: it says epoch")
    assert verify(invalid | {"valid": True}).startswith("epochs[1].commit: rule membership-tag")
    assert verify(passive | claims).startswith("valid: it is false")
    wrong_value = changed(passive, ("epochs", 1, "epoch_authenticator"), flip_last) | claims
    assert "computed" in verify(wrong_value)  # a mismatch is no refusal


def failed(cli, tmp_path, bug, culprit):
    """Ana adds Ben and Cat. Then Ben commits, and Cat exports a secret."""
    steps = [
        step("createGroup", "ana"),
        step("createKeyPackage", "ben"),
        step("createKeyPackage", "cat"),
        step("fullCommit", "ana", byValue=[add(1), add(2)], joiners=["ben", "cat"], forcePath=True),
        step("fullCommit", "ben", members=["ana", "cat"]),
        step("export", "cat", label="x", length=16),
    ]
    pins = [
        f"--pin={name}={'bad' if name == culprit else 'good'}" for name in ("ana", "ben", "cat")
    ]
    clients = ["--client", f"bad=builtin:{bug}", "--client", "good=builtin", *pins]
    return record(cli, tmp_path, steps, "--rpc", "--handshake", "public", *clients)


@pytest.mark.parametrize(
    ("bug", "culprit", "failure", "point"),
    [
        ("commit-secret-short", "ben", "confirmation-tag", "epochs[0]"),
        ("welcome-no-path-secret", "ana", "welcome-path-secret", "welcome"),
        ("init-key-reused", "ben", "init-key", "add_key_package"),
        ("commit-secret-short", "cat", None, None),  # it refuses a valid commit
        ("wrong-exporter", "cat", None, None),
    ],
)
def test_a_failure_exports_as_one_vector(cli, tmp_path, bug, culprit, failure, point):
    done = cli("vectors", "--export", failed(cli, tmp_path, bug, culprit), "--run", 0)
    (vector,) = json.loads(done.stdout)
    assert (vector["valid"], vector["failure"]) == (failure is None, failure)
    assert (vector.get("refuse_at"), kinds.verify(vector)) == (point, (None, (), ()))


def test_a_finding_is_named_by_its_id(cli, tmp_path):
    recording = failed(cli, tmp_path, "commit-secret-short", "ben")
    unknown = cli("vectors", "--export", recording, "--finding", "x")
    assert (unknown.returncode, "bad/sends/confirmation-tag" in unknown.stderr) == (2, True)
    done = cli("vectors", "--export", recording, "--finding", "bad/sends/confirmation-tag")
    assert [vector["failure"] for vector in json.loads(done.stdout)] == ["confirmation-tag"]


def test_a_faults_finding_exports_with_its_twin(cli, tmp_path):
    recording = tmp_path / "faults.jsonl"
    cli("faults", "--fault", "remove-blank-leaf", "--suite", 1, "-o", recording)
    accepted = {"outcome": "accepted", "verdict": "fail"}
    save(recording, [x | accepted if x["type"] == "fault" else x for x in load(recording)])
    done = cli("vectors", "--export", recording, "--finding", "builtin/accepts/remove-leaf")
    twin, invalid = json.loads(done.stdout)
    assert (invalid["twin"], invalid["failure"]) == (twin["id"], "remove-leaf")
    assert (verify(twin), verify(invalid)) == (None, None)


def test_post_quantum_vectors_export_and_verify(cli, tmp_path):
    recording = record(cli, tmp_path, story(), "--rpc", "--handshake", "public", "--suite", "0x21")
    vectors = json.loads(cli("vectors", "--export", recording).stdout)
    assert [verify(vector) for vector in vectors if vector["cipher_suite"] == 0x21] == [None] * 3


def test_the_tour_exports_under_a_vendors_number_and_says_what_it_stands_for(cli, tmp_path):
    numbering = Profiles().known["mlspp"].numbering
    exporter = Exporter(10**7)
    exporter.add(next(recorded_tour(8, numbering)), numbering)
    vector = next(exporter.vectors())
    assert (vector["cipher_suite"], verify(vector)) == (8, None)
    del vector["cipher_suite_parts"]
    path = save(tmp_path / "v.json", [[vector]])
    statuses = [cli("vectors", path, *x).returncode for x in ([], ["--profile", "mlspp"])]
    assert statuses == [1, 0]
    assert (
        "Checked: the KeyPackage" in cli("decode", vector["key_package"], "--profile=mlspp").stdout
    )
