import json
import random

import pytest

from mls_driver.vectors.kinds import recognise, verify
from tests.recordings import ODD_VALUES, changed, load, places, record, save, step, story

# Each file, with the position of a small vector that uses all of its fields
FILES = {
    "crypto-basics": 0,
    "deserialization": 5,
    "key-schedule": 0,
    "message-protection": 0,
    "messages": 0,
    "passive-client-handling-commit": 12,
    "passive-client-random": 0,
    "passive-client-welcome": 7,
    "psk_secret": 2,
    "secret-tree": 1,
    "transcript-hashes": 0,
    "tree-math": 2,
    "tree-operations": 2,
    "tree-validation": 1,
    "treekem": 2,
    "welcome": 0,
}


def sample(data, name):
    vector = json.loads((data / "vectors" / f"{name}.json").read_text())[FILES[name]]
    return vector | {"epochs": vector["epochs"][:2]} if "epochs" in vector else vector


def corrupt(value):
    if value is None:
        return 0
    if isinstance(value, int):
        return value + 1
    at = len(value) // 3  # of sender data, only the first bytes of the ciphertext are used
    return value[:at] + ("1" if value[at : at + 1] == "0" else "0") + value[at + 1 :]


def value_at(vector, path):
    return value_at(vector[path[0]], path[1:]) if path else vector


def test_all_785_verify(cli, data):
    done = cli("vectors", data / "vectors")
    assert (done.returncode, done.stdout.splitlines()[-1]) == (0, "In all: 785 verified, 0 failed")
    assert len(done.stdout.splitlines()) == len(FILES) + 1


@pytest.mark.parametrize("name", FILES)
def test_a_corruption_of_any_value_is_caught(data, name):
    vector = sample(data, name)
    assert verify(vector) is None
    # Any bytes are as good as any others in `messages`, which tests syntax alone.
    change = (lambda value: value[:-2]) if name == "messages" else corrupt
    paths = [p for p in places(vector) if not isinstance(value_at(vector, p), list | dict)]
    if "cipher_suite" in vector:  # suites 1 to 3 share a hash, which is all that some kinds use
        paths.remove(("cipher_suite",))
        assert verify(vector | {"cipher_suite": 4})
    assert [path for path in paths if not verify(changed(vector, path, change))] == []


@pytest.mark.parametrize("name", FILES)
def test_a_malformed_vector_fails_without_a_crash(data, name):
    vector, chance = sample(data, name), random.Random(0)
    paths = list(places(vector))
    problems = [
        verify(changed(vector, chance.choice(paths), lambda _: chance.choice(ODD_VALUES)))
        for _ in range(40)
    ]
    assert sum(map(bool, problems)) > 30
    for key in vector.keys() - {"ratchet_tree"}:
        lacking = {other: value for other, value in vector.items() if other != key}
        assert recognise(lacking) is recognise(vector)
        assert verify(lacking) == f"{key}: missing"


def test_a_mismatch_names_the_vector_and_the_field(cli, data, tmp_path):
    good = sample(data, "key-schedule")
    bad = changed(good, ("epochs", 1, "membership_key"), corrupt)
    done = cli("vectors", save(tmp_path / "any-name", [[good, bad, good | {"cipher_suite": 77}]]))
    assert done.returncode == 1
    assert "key-schedule: 1 verified, 2 failed" in done.stdout
    assert (
        f"vector 1: epochs[1].membership_key: computed {good['epochs'][1]['membership_key']}"
        in done.stdout
    )
    assert "vector 2: cipher_suite: cannot verify suite 77" in done.stdout


@pytest.mark.parametrize(
    ("content", "cause"), [("[]", "empty"), ('[{"a": 1}]', "any known kind"), ("[1,]", "line 1")]
)
def test_a_file_without_vectors_is_refused(cli, tmp_path, content, cause):
    (tmp_path / "v.json").write_text(content)
    done = cli("vectors", tmp_path / "v.json")
    assert (done.returncode, cause in done.stderr) == (2, True)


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
