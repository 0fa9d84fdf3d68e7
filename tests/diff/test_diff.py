import json
import re
from dataclasses import replace

import pytest

from mls_driver.diff.runs import compare_runs
from mls_driver.mls.messages import MLSMessage, unwrap, wrap
from mls_driver.mls.nodes import Extension, KeyPackage, Lifetime
from mls_driver.transcript.packets import children, codec_for, join
from tests.recordings import STORED, STORED_FAULTS, changed, load, record, runs, save, step, story


@pytest.fixture(scope="module")
def made(cli, tmp_path_factory):
    def make(steps, *options, seed=2):
        return record(cli, tmp_path_factory.mktemp("run"), steps, *options, seed=seed)

    return make


@pytest.fixture(scope="module")
def old(made):
    return made(story(), seed=1)


@pytest.fixture(scope="module")
def new(made):
    return made(story())


def edited(run, path, change):
    return replace(run, steps=changed(list(run.steps), path, change))


def differences(old, new):
    return [compare_runs(a, b).difference for a, b in zip(runs(old), runs(new), strict=True)]


def test_two_seeds_are_the_same_by_meaning_and_not_by_bytes(cli, made, old, new):
    same = cli("diff", "--strict", old, new)
    assert (same.returncode, same.stdout.splitlines()[-1]) == (0, "Same meaning: 2 runs.")
    exact = cli("diff", "--exact", old, new)
    assert exact.returncode == 1
    assert (
        "step 0 (createGroup by ana): observed.groupInfo.group_info.group_context.group_id"
        in exact.stdout
    )
    assert cli("diff", "--exact", old, made(story(), seed=1)).returncode == 0


def test_every_action_is_the_same_under_two_seeds(cli, tmp_path):
    topics = ("basic", "external", "proposals", "psks", "races", "resumption")
    scripts = [word for topic in topics for word in ("--script", f"{topic}/*")]
    for seed in (1, 2):
        cli("run", *scripts, "--suite", 1, "--rpc", "--seed", seed, "-o", tmp_path / str(seed))
    done = cli("diff", "--strict", tmp_path / "1", tmp_path / "2")
    assert done.returncode == 0, done.stdout


def test_what_the_referee_saw_and_the_calls_need_be_on_one_side_only(cli, made, old):
    assert cli("diff", old, made(story(), "--no-referee", "--rpc")).returncode == 0


def test_a_changed_proposal_is_named_inside_its_packet(cli, made, old):
    other = made(story(removed="dan"))
    public, private = differences(old, other)
    assert (public.step, public.old, public.new) == (10, "1", "3")
    assert public.path == "outputs.proposal.public_message.content.proposal.removed"
    assert (private.step, private.path) == (10, "opened.proposal.content.proposal.removed")
    assert load(old)[public.line - 1]["action"] == "removeProposal"
    done = cli("diff", old, other)
    assert done.returncode == 1
    assert f"old  1  [{old}:{public.line}]" in done.stdout


def test_a_changed_plaintext_shows_where_it_is_sent(made, old):
    found = differences(old, made(story(plaintext="hullo")))
    assert [(d.step, d.path) for d in found] == [(14, "outputs.applicationData")] * 2


@pytest.mark.parametrize(
    ("path", "value", "place"),
    [
        ((7, "outputs", "leafIndex"), "3", "outputs.leafIndex"),
        ((7, "outputs", "leafIndex"), "unknown", "outputs.leafIndex"),
        ((7, "outputs", "epoch"), "2", "outputs.epoch"),
        ((7, "outputs", "epochAuthenticator"), "ab" * 32, "outputs.epochAuthenticator"),
        ((5, "outputs", "epochAuthenticator"), "", "outputs.epochAuthenticator"),
        ((5, "outputs", "stateUpdate", 1), {"added[1]": "3"}, "outputs.stateUpdate.added[1]"),
        ((13, "outputs", "stateUpdate", 0), {"updated[0]": "3"}, "outputs.stateUpdate.updated[0]"),
        ((13, "outputs", "stateUpdate"), [], "outputs.stateUpdate.updated[0]"),
        ((13, "outputs", "commit"), "0001", "outputs.commit"),
        ((13, "tree", 4), "eve", "tree[4]"),
        ((13, "tree", 3), None, "tree[3]"),
        ((13, "calls", 2, "actor"), "ben", "calls[2]"),
        ((15, "outputs", "applicationData"), "00", "outputs.applicationData"),
        ((15, "actor"), "dan", "actor"),
    ],
)
def test_a_changed_value_differs_at_its_step(old, new, path, value, place):
    for a, b in zip(runs(old), runs(new), strict=True):
        for other in (a, b):  # the other values being equal must hide nothing either
            found = compare_runs(a, edited(other, path, lambda _: value)).difference
            assert (found.step, found.path) == (path[0], place)


def test_a_changed_verdict_differs(cli, tmp_path, made, old, new):
    records = load(new)
    records[-2] |= {"verdict": "fail", "message": "oops"}
    done = cli("diff", old, save(tmp_path / "t", records))
    assert done.returncode == 1
    assert "result.verdict" in done.stdout
    assert "Different: 1 of 2 runs." in done.stdout
    broken = cli("diff", old, made(story(), "--client", "builtin:missing-path"))
    assert "step 13 (fullCommit by ana)" in broken.stdout
    assert "the verdict was pass and is now fail" in broken.stdout


def leaves(field, path=""):
    inside = list(children(field))
    if not inside and field.size:
        yield path, field
    for child in inside:
        yield from leaves(child, join(path, child.name))


def test_every_field_of_every_packet_counts_unless_it_is_random(old, new):
    """Flips a bit in each field in turn. Only a random value that appears once may go unseen."""
    a, b = runs(old)[0], runs(new)[0]
    unseen = set()
    for index, record_ in enumerate(b.steps):
        for name in record_["outputs"].keys() & {"keyPackage", "proposal", "commit", "groupInfo"}:
            data = bytes.fromhex(record_["outputs"][name])
            for path, field in (
                leaves(codec_for(name).field("", MLSMessage.decode(data))) if data else ()
            ):
                flipped = bytearray(data)
                flipped[field.offset + field.size - 1] ^= 1
                other = edited(b, (index, "outputs", name), lambda _, x=flipped: x.hex())
                comparison = compare_runs(a, other)
                if not comparison.difference and not comparison.choices:
                    unseen.add(re.sub(r".*\.", "", path))
    fresh = {"signature", "membership_tag", "confirmation_tag", "kem_output", "ciphertext"}
    hashes = {"tree_hash", "confirmed_transcript_hash", "parent_hash", "external_pub"}
    assert unseen <= fresh | hashes | {"encryption_key", "not_before", "not_after"}
    assert unseen >= fresh


def test_a_random_value_that_is_repeated_on_one_side_only_differs(old, new):
    a, b = runs(old)[0], runs(new)[0]
    first = unwrap(bytes.fromhex(list(b.steps)[1]["outputs"]["keyPackage"]), KeyPackage)

    def reuse(packet):
        return wrap(
            unwrap(bytes.fromhex(packet), KeyPackage).replace(init_key=first.init_key)
        ).hex()

    found = compare_runs(a, edited(b, (2, "outputs", "keyPackage"), reuse)).difference
    assert (found.step, found.path) == (2, "outputs.keyPackage.key_package.init_key")
    assert found.new.endswith("first seen at step 1")


def test_a_commit_of_another_proposal_differs(made):
    def script(listed):
        return [
            step("createGroup", "ana", members=["ben", "cat"]),
            step("updateProposal", "ben"),
            step("updateProposal", "cat"),
            step("commit", "ana", byReference=[listed]),
        ]

    for found in differences(made(script(1)), made(script(2))):
        assert found.step == 3
        assert found.path.endswith("commit.proposals[0].reference")


def test_grease_and_lifetimes_are_free_and_other_capabilities_are_a_choice(made):
    (run,) = runs(made([step("createKeyPackage", "ana")], "--handshake", "public"))

    def with_code(code):
        def change(packet):
            package = unwrap(bytes.fromhex(packet), KeyPackage)
            leaf, extensions = package.leaf_node, (Extension(code, b"xyz"),)
            listed = leaf.capabilities.replace(extensions=(code, *leaf.capabilities.extensions))
            leaf = leaf.replace(capabilities=listed, extensions=extensions, lifetime=Lifetime(1, 2))
            return wrap(package.replace(leaf_node=leaf, extensions=extensions)).hex()

        return compare_runs(run, edited(run, (0, "outputs", "keyPackage"), change))

    assert (with_code(0x3A3A).difference, with_code(0x3A3A).choices) == (None, [])
    assert with_code(0xF000).difference is None
    assert [choice.topic for choice in with_code(0xF000).choices] == ["capabilities", "extensions"]


@pytest.mark.parametrize(
    ("change", "topic"), [({"force_path": True}, "path"), ({"adds": (3, 1, 2)}, "order")]
)
def test_a_committers_choice_fails_only_when_asked_and_hides_nothing(cli, made, old, change, topic):
    other = made(story(**change))
    done = cli("diff", old, other)
    assert done.returncode == 0, done.stdout
    assert f"  {topic}, in 2 runs" in done.stdout
    assert cli("diff", "--strict", old, other).returncode == 1
    for found in differences(old, made(story(removed="dan", **change))):
        assert found.step in (10, 13)


def test_padding_is_a_choice(old, new):
    other = edited(runs(new)[0], (14, "opened", "ciphertext", "padding"), lambda _: 9)
    comparison = compare_runs(runs(old)[0], other)
    assert comparison.difference is None
    assert [(c.topic, c.step, c.new) for c in comparison.choices] == [("padding", 14, "9 bytes")]


def test_runs_are_aligned_whatever_their_order_and_labels(cli, tmp_path, made, old):
    header, *body, summary = load(made(story(), "--client", "other=builtin"))
    half = len(body) // 2
    swapped = save(tmp_path / "swapped", [header, *body[half:], *body[:half], summary])
    assert cli("diff", "--strict", old, swapped).returncode == 0
    fewer = save(tmp_path / "fewer", [header, *body[half:], summary])
    for pair, line in (((old, fewer), "new  absent"), ((fewer, old), "old  absent")):
        done = cli("diff", *pair)
        assert (done.returncode, line in done.stdout) == (1, True)


def test_blame_on_another_client_differs(cli, tmp_path):
    other = changed(load(STORED), (-2, "blame"), lambda _: "builtin")
    done = cli("diff", STORED, save(tmp_path / "t", other))
    assert (done.returncode, "result.blame" in done.stdout) == (1, True)


def test_fault_cells_are_compared(cli, tmp_path):
    assert cli("diff", STORED_FAULTS, STORED_FAULTS).stdout == "Same meaning: 2 fault cells.\n"
    other = changed(load(STORED_FAULTS), (1, "outcome"), lambda _: "accepted")
    done = cli("diff", STORED_FAULTS, save(tmp_path / "t", other))
    assert (done.returncode, "new  accepted" in done.stdout) == (1, True)


def test_the_go_runners_output_is_compared_call_by_call(cli, tmp_path, data, go_output):
    sample = go_output
    assert cli("diff", sample, "-", input=sample.read_text()).returncode == 0
    path = ("scripts", "with_psk", 0, "transcript", -1, "response", "epoch_authenticator")
    other = changed(json.loads(sample.read_text()), path, lambda x: "AAAA" + x[4:])
    done = cli("diff", sample, save(tmp_path / "t", [other]))
    assert done.returncode == 1
    assert "step 8 (JoinGroup by bob): outputs.epochAuthenticator" in done.stdout

    run = ("run", data / "configs" / "welcome_join.json", "--suite", 1, "--handshake", "public")
    done = cli("diff", sample, "-", input=cli(*run).stdout)
    assert (done.returncode, "--rpc" in done.stderr) == (2, True)
    assert cli("diff", sample, "-", input=cli(*run, "--rpc").stdout).returncode == 0
    broken = cli(*run, "--rpc", "--client", "builtin:init-key-reused").stdout
    assert "leaf_node.encryption_key" in cli("diff", sample, "-", input=broken).stdout


def test_what_cannot_be_compared_is_trouble_and_never_the_same(cli, tmp_path, old):
    records = load(old)
    cut, empty = (
        save(tmp_path / "cut", records[:-3]),
        save(tmp_path / "e", [records[0], records[-1]]),
    )
    for pair, cause in (
        ((cut, cut), "truncated"),
        ((empty, empty), "no runs"),
        ((old, tmp_path / "none"), "No such file"),
    ):
        done = cli("diff", *pair)
        assert (done.returncode, cause in done.stderr) == (2, True)
    done = cli("diff", old, cut)
    assert (done.returncode, "truncated" in done.stderr) == (1, True)


def test_two_interrupted_jobs_are_not_the_same(cli, tmp_path):
    whole = cli("run", "-e", "CS", "--suite", 1).stdout
    (tmp_path / "t").write_text(whole.removesuffix("}\n") + ',"stopped":"interrupted"}\n')
    done = cli("diff", "t", "t", cwd=tmp_path)
    assert (done.returncode, "stopped early" in done.stderr) == (2, True)
