import copy
import json
import random
from contextlib import suppress

import pytest

from mls_driver.errors import InputError
from mls_driver.script import limits
from mls_driver.script.load import dump_script, load_document, load_file, load_library
from mls_driver.script.model import Expect, Extension, ProposalSpec


def step(action, actor=None, **keys):
    return {"action": action, **({"actor": actor} if actor else {}), **keys}


GROUP = step("createGroup", "a", members=["b", "c"])
REMOVE_B = {"proposalType": "remove", "removed": "b"}


def load(*steps):
    return load_document({"scripts": {"s": list(steps)}}, "f").scripts[0]


def problems(*steps):
    with pytest.raises(InputError) as caught:
        load(*steps)
    return [line.removeprefix('f: script "s": ') for line in caught.value.problems]


def test_labels_and_indices_name_the_same_steps():
    script = load(
        GROUP,
        step("createKeyPackage", "d", label="key"),
        step("updateProposal", "b", label="update"),
        step("removeProposal", "b", removed="c"),
        step(
            "commit",
            "a",
            byReference=["update", 3],
            byValue=[{"proposalType": "add", "keyPackage": "key"}],
        ),
    )
    assert script.steps[4].by_reference == (2, 3)
    assert script.steps[4].by_value == (ProposalSpec("add", key_package=1),)
    assert script.actors == ("a", "b", "c", "d")


@pytest.mark.parametrize("key", ["forcePath", "force_path", "FORCEPATH"])
def test_keys_match_whatever_their_case_and_underscores(key):
    assert load(GROUP, step("commit", "a", **{key: True})).steps[1].force_path


@pytest.mark.parametrize(
    ("keys", "plaintext"),
    [
        ({"applicationData": "/wA="}, b"\xff\0"),
        ({"plaintext": "é"}, b"\xc3\xa9"),
        ({"plaintext": {"start": "ab", "length": 40}}, b"ab" + b"." * 38),
        ({"applicationData": {"start": "/wA=", "length": 1}}, b"\xff"),
    ],
)
def test_messages_load_and_dump(keys, plaintext):
    script = load(GROUP, step("protect", "a", **keys))
    assert script.steps[1].plaintext == plaintext
    assert load(*dump_script(script)).steps == script.steps


def test_expectations():
    expect = {
        "stateUpdate": [{"added[0]": 1}, {"psks[0]": "AB"}],
        "roster": ["a", None, "c", None],
        "epoch": 0,
        "extensions": [{"extension_type": 3, "extension_data": "AAAA"}],
    }
    assert load(GROUP, step("fullCommit", "a", expect=expect)).steps[1].expect == Expect(
        state_update=(("added[0]", "1"), ("psks[0]", "ab")),
        roster=("a", None, "c"),
        epoch=0,
        extensions=(Extension(3, b"\0\0\0"),),
    )


def test_the_exporter_label_falls_back_on_the_step_label():
    exports = [{}, {"label": "x"}, {"label": "y", "exporterLabel": ""}]
    script = load(GROUP, *(step("export", "a", **keys) for keys in exports))
    assert [s.exporter_label for s in script.steps[1:]] == ["mls-driver", "x", ""]
    assert load(*dump_script(script)).steps == script.steps


def test_reinit_takes_everyone_named_as_one_set():
    reinit = step("reinit", proposer="a", committer="b", welcomer="b", members=["a", "b", "c"])
    assert load(GROUP, reinit).steps[1].members == ("c",)


MISTAKES = [
    ([step("comit", "a")], 'action: unknown value "comit"; did you mean "commit"?'),
    ([{"actor": "a"}], "action: this key is missing"),
    ([step("commit", "a", byValue=None, expect={"epoch": None})], "expect.epoch: expected a"),
    ([7], "expected an object, found 7"),
    ([step("commit", "a", forcPath=True)], 'forcPath: unknown key; did you mean "forcePath"?'),
    ([step("commit", "a", forcePath="yes")], 'forcePath: expected true or false, found "yes"'),
    ([step("commit", "a", forcePath=True, force_path=False)], "force_path: give this or"),
    ([step("protect", "a", plaintext="", applicationData="")], "applicationData: give this or"),
    ([step("protect", "a", applicationData="hello")], "applicationData: expected base64"),
    ([step("protect", "a", plaintext="\ud800")], "plaintext: \\ud800 is half of a surrogate"),
    ([step("protect", "a", plaintext={"start": "é", "length": 1})], "plaintext: this length cuts"),
    ([step("protect", "a", plaintext={"length": 1 << 40})], "plaintext.length: expected a whole"),
    ([step("unprotect", "a")], "ciphertext: this key is missing"),
    ([step("unprotect", "a", ciphertext=True)], "ciphertext: expected the index or label"),
    ([step("unprotect", "a", ciphertext=9)], "ciphertext: there is no step 9"),
    ([step("unprotect", "a", ciphertext=-1)], "ciphertext: there is no step -1"),
    ([step("unprotect", "a", ciphertext=1)], "ciphertext: step 1 does not come before"),
    ([step("unprotect", "b", ciphertext=0)], "ciphertext: expected a step that makes a ciphertext"),
    ([step("unprotect", "a", ciphertext="0")], 'ciphertext: no step has the label "0"; write an'),
    ([step("protect", "a"), step("unprotect", "a", ciphertext=1)], 'ciphertext: "a" sent this'),
    ([step("commit", "a"), step("handleCommit", "a", commit=1)], "commit: this is the commit of"),
    (
        [step("externalJoin", "a", joiner="d"), step("handleCommit", "d", commit=1)],
        'commit: this is the commit of "d"',
    ),
    ([step("handlePendingCommit", "a")], 'actor: "a" has no pending commit'),
    (
        [
            step("commit", "a"),
            step("fullCommit", "b", members=["a"]),
            step("handlePendingCommit", "a"),
        ],
        'actor: "a" has no pending commit',
    ),
    ([step("commit", "zed")], 'actor: "zed" has no group: it is an unknown actor'),
    ([step("createKeyPackage", "a"), step("commit", "a")], 'actor: "a" has no group: it left'),
    ([step("fullCommit", "a", joiners=["b"])], 'joiners: "b" has no unused key package'),
    ([step("fullCommit", "a", members=["b", "b"])], 'members: "b" is listed twice'),
    ([step("fullCommit", "a", members=["a"])], 'members: "a" is already in this step, under actor'),
    ([step("removeProposal", "a", removed="zed")], 'removed: unknown actor "zed"'),
    (
        [step("fullCommit", "a", byValue=[REMOVE_B], members=["b"]), step("protect", "b")],
        'actor: "b" has no group: step 1 handed it the commit that removes it',
    ),
    (
        [
            step("removeProposal", "a", removed="b"),
            step("commit", "a"),
            step("handleCommit", "b", commit=2, byReference=[1]),
            step("protect", "b"),
        ],
        'actor: "b" has no group: step 3',
    ),
    (
        [step("externalSignerProposal", "a", member="a", description=REMOVE_B)],
        'actor: "a" has no signer key',
    ),
    (
        [step("commit", "a", byValue=[{"proposalType": "add", "keyPackage": 0}])],
        "byValue[0].keyPackage: expected a step that makes a key package; step 0 is createGroup",
    ),
    ([step("commit", "a", byValue=[{"proposalType": "update"}])], "byValue[0]: proposalType: unk"),
    ([step("reinit", committer="a", welcomer="a")], "proposer: give exactly one of"),
    ([step("export", "a", label="x"), step("export", "a", label="x")], "label: step 1 already has"),
    ([step("fullCommit", "a", expect="refuse")], "expect: fullCommit cannot expect an outcome"),
    (
        [step("protect", "a", expect={"stateUpdate": []})],
        "expect.stateUpdate: this step outputs no",
    ),
    ([step("protect", "a", expect={"roster": ["zed"]})], 'expect.roster: unknown actor "zed"'),
    ([step("createKeyPackage", "d", expect={"epoch": 1})], "expect: after this step there is no"),
    (
        [step("protect", "a", expect="either"), step("unprotect", "b", ciphertext=1)],
        'ciphertext: step 1 expects "either", so it has no outputs',
    ),
]


@pytest.mark.parametrize(("steps", "message"), MISTAKES, ids=[m for _, m in MISTAKES])
def test_one_mistake_is_one_problem_at_its_step_and_key(steps, message):
    (problem,) = problems(GROUP, *steps)
    assert problem.startswith(f"step {len(steps)}: {message}")


def test_every_problem_is_reported_and_none_cascades():
    found = problems(
        step("createGrup", "a"),
        step("protect", "a", text="x"),
        step("unprotect", "b", ciphertext=0),
    )
    assert [line.split(": ")[:2] for line in found] == [
        ["step 0", "action"],
        ["step 1", "text"],
        ["step 2", "actor"],
    ]


def test_header_and_described_scripts():
    body = {"comment": ["two", "lines"], "section": "7.4", "tags": ["t"], "steps": "CS"}
    header = {"clients": ["h:1"], "mode": "random", "test_vectors": [{}], "comment": "x"}
    file = load_document({**header, "scripts": {"comment": "ours", "s": body}}, "f", "dir/f.json")
    (script,) = file.scripts
    assert (script.comment, script.section, script.tags) == ("two lines", "7.4", ("t",))
    assert (script.config, script.path) == ("f", "dir/f.json")
    assert (file.clients, file.mode) == (("h:1",), "random")
    assert "mls-driver vectors" in file.notes[0]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"scripts": {"s": "CS", "s": "CSD"}}', 'script "s": this name is used twice'),
        (
            '{"scripts": {"s": [{"action": "createGroup", "actor": "a", "actor": "b"}]}}',
            "step 0: actor: this key is given twice",
        ),
        ('{"scripts": {}}', "the file has no scripts"),
        ('{"scripts": {"s": []}}', "the script has no steps"),
        ('{"scripts": {"s": "CS"}, "launch": {"x": "sh"}}', "launch: unknown key"),
        ('{"groups": {}}', "found a harness file"),
        ("[]", "expected an object, found a list"),
    ],
)
def test_bad_files(tmp_path, text, message):
    path = tmp_path / "f.json"
    path.write_text(text)
    with pytest.raises(InputError) as caught:
        load_file(path)
    assert str(caught.value).startswith(f"{path}: ")
    assert message in str(caught.value)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be"])
def test_files_as_editors_save_them(tmp_path, encoding):
    document = {"scripts": {"größe": [step("createGroup", "李", members=["zoë"])]}}
    text = json.dumps(document, indent=1, ensure_ascii=False).replace("\n", "\r\n")
    path = tmp_path / "сцена.json"
    path.write_bytes(text.encode(encoding))
    (script,) = load_file(path).scripts
    assert (script.config, script.name, script.actors) == ("сцена", "größe", ("李", "zoë"))


def test_limits():
    assert "more steps than the limit" in problems(*[GROUP] * (limits.STEPS + 1))[0]
    crowd = [str(number) for number in range(limits.ACTORS)]
    assert "more actors than the limit" in problems(step("createGroup", "a", members=crowd))[0]
    assert "entries are more" in problems(step("createGroup", "a", members=crowd * 2))[0]
    assert "longer than the limit" in problems(step("createGroup", "a" * 70_000))[0]
    large = step("protect", "a", plaintext={"length": limits.VALUE_BYTES})
    assert "lengths add up" in problems(GROUP, *[large] * 9)[0]
    assert problems(*[0] * 5000)[limits.PROBLEMS :] == ["f: stopped after 1000 problems"]


def test_the_working_groups_files_load(data):
    paths = (data / "configs").glob("*.json")
    scripts = [script for path in paths for script in load_file(path).scripts]
    assert max(len(script.actors) for script in scripts) == 841
    for script in scripts:
        assert load(*dump_script(script)).steps == script.steps


def test_dumped_scripts_load_to_the_same_steps():
    for file in load_library():
        for script in file.scripts:
            assert load(*json.loads(json.dumps(dump_script(script)))).steps == script.steps


def places(value):
    for key in list(value) if isinstance(value, dict) else range(len(value)):
        yield value, key
        if isinstance(value[key], dict | list):
            yield from places(value[key])


def test_damaged_scripts_raise_only_input_errors():
    draw = random.Random(1)
    scripts = [dump_script(script) for file in load_library() for script in file.scripts]
    junk = [None, True, -1, 0, 2, 1 << 70, 1.5, "", "alice", "refuse", "\udfff", [], [[]], {}]
    refused = 0
    for _ in range(3000):
        document = {"scripts": {"s": copy.deepcopy(draw.choice(scripts))}}
        for holder, key in draw.sample(spots := list(places(document)), 2):
            other, other_key = draw.choice(spots)
            holder[key] = copy.deepcopy(draw.choice([draw.choice(junk), other[other_key]]))
            if isinstance(holder, dict) and isinstance(other_key, str) and draw.random() < 0.3:
                holder[other_key] = copy.deepcopy(holder[key])
        refused += 1
        with suppress(InputError):
            loaded = load_document(document, "f")
            refused -= 1
            for script in loaded.scripts:
                dump_script(script)
    assert 2000 < refused < 3000


def test_a_bad_actor_who_handles_a_commit_is_only_reported():
    commit = step("commit", "a", byValue=[{"proposalType": "resumptionPSK", "epochID": 0}])
    assert (
        "step 2: actor"
        in problems(step("createGroup", "a"), commit, step("handleCommit", 7, commit=1))[0]
    )
