import json
import random

import pytest

from mls_driver.vectors import kinds
from mls_driver.vectors.kinds import recognise
from tests.recordings import ODD_VALUES, changed, places, save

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


def verify(vector):
    return kinds.verify(vector).problem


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
    results = [
        kinds.verify(changed(vector, chance.choice(paths), lambda _: chance.choice(ODD_VALUES)))
        for _ in range(40)
    ]
    assert sum(bool(result.problem or result.lacks) for result in results) > 30


@pytest.mark.parametrize("name", FILES)
def test_a_partial_vector_names_what_it_lacks(data, name):
    vector = sample(data, name)
    for key in vector.keys() - {"ratchet_tree"}:
        lacking = {other: value for other, value in vector.items() if other != key}
        assert recognise(lacking) is recognise(vector)
        result = kinds.verify(lacking)
        assert key in result.lacks or result.problem == f"{key}: missing" or key == "external_psks"


@pytest.mark.parametrize(
    ("name", "dropped", "spoiled"),
    [
        ("crypto-basics", ("ref_hash",), ("encrypt_with_label", "plaintext")),
        ("messages", ("ratchet_tree",), ("mls_welcome",)),
        ("key-schedule", ("epochs", 0, "joiner_secret"), ("epochs", 1, "init_secret")),
        ("key-schedule", ("epochs", 0, "tree_hash"), ("epochs", 0, "membership_key")),
        ("message-protection", ("membership_key",), ("application",)),
        ("secret-tree", ("sender_data",), ("leaves", 1, 0, "handshake_key")),
        ("tree-math", ("left",), ("sibling", 0)),
        ("tree-validation", ("resolutions",), ("tree_hashes", 0)),
        ("treekem", ("update_paths", 0, "path_secrets"), ("update_paths", 0, "commit_secret")),
        ("passive-client-random", ("signature_priv",), ("epochs", 1, "epoch_authenticator")),
    ],
)
def test_the_fields_that_a_partial_vector_has_are_checked(data, name, dropped, spoiled):
    partial = changed(sample(data, name), dropped, lambda _: None)
    result = kinds.verify(partial)
    assert result.problem is None and [x.endswith(dropped[-1]) for x in result.lacks] == [True]
    assert verify(changed(partial, spoiled, (lambda x: x[:-2]) if name == "messages" else corrupt))


def test_a_partial_vector_is_counted_apart_and_one_with_nothing_to_check_fails(cli, tmp_path):
    vectors = [{"n_leaves": 2, "n_nodes": 3, "root": 1}, {"n_leaves": 2}]
    done = cli("vectors", save(tmp_path / "v.json", [vectors]))
    assert done.stdout.splitlines()[-1] == "In all: 0 verified, 1 failed, 1 partial"
    assert "vector 0: checked in part, for lack of left, right, parent, sibling" in done.stdout
    assert "vector 1: n_nodes, root, left, right, parent, sibling: missing" in done.stdout


def test_long_eddsa_keys_verify_with_a_note(cli, cases):
    done = cli("vectors", cases / "pasted" / "long-eddsa-keys.json")
    assert (done.returncode, done.stdout.splitlines()[-1]) == (0, "In all: 2 verified, 0 failed")
    assert "vector 0: signature_priv is in the form seed-then-public" in done.stdout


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
