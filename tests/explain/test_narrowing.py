"""Errors planted in each step of the key schedule and of TreeKEM are bracketed."""

import json

import pytest

from mls_driver.clients.embedded import Embedded
from mls_driver.clients.profiles import Profiles
from mls_driver.explain.runs import explain_step
from mls_driver.faults.planted import BUGS
from mls_driver.mls.environment import Hooks
from mls_driver.transcript.recorded import RecordedRun
from tests.explain.mistaken import Mistaken, misspelling, spoiled, spoiling, spoiling_hash
from tests.groups import play
from tests.recordings import add, remove, step

NAMES = ["ana", "ben", "cat", "dan", "eve"]
PSKS = [{"proposalType": "externalPSK", "pskID": index} for index in (6, 7)]
# Ana founds the group. Ben then commits with all that a commit can have, and speaks twice.
STEPS = [
    step("createGroup", "ana"),
    *(step("createKeyPackage", name) for name in NAMES[1:]),
    step("fullCommit", "ana", byValue=[add(1), add(2), add(3)], joiners=NAMES[1:4], forcePath=True),
    step("installExternalPSK", clients=NAMES),
    step("installExternalPSK", clients=NAMES),
    step(
        "fullCommit",
        "ben",
        byValue=[add(4), *PSKS],
        members=["ana", "cat", "dan"],
        joiners=["eve"],
        forcePath=True,
    ),
    step("protect", "ben", plaintext="one"),
    step("protect", "ben", plaintext="two"),
    step("export", "ben", label="x", length=32),
    step("groupInfo", "ben"),
    step(
        "fullCommit",
        "ben",
        byValue=[remove("eve"), {"proposalType": "resumptionPSK", "epochID": 2}],
        members=["ana", "cat", "dan"],
    ),
]


def explained(client, steps=STEPS, actors=NAMES, index=None, **options):
    records, result = play(steps, dict.fromkeys(actors, client), rpc=True, **options)
    names = {call["actor"] for record in records for call in record["calls"]}
    labels = {name: client.label if name in actors else "builtin" for name in names}
    header = {"clients": {label: {"name": "x"} for label in labels.values()}}
    recorded = RecordedRun({"run": 0, "actors": labels}, records, result)
    index = result["step"] if index is None else index
    return result, explain_step(header, recorded, index, Profiles())


def planted(name):
    return Mistaken(BUGS[name].hooks())


def is_transcript(data):
    return data[32:34] in (b"\0\1", b"\0\2") and b"eve" in data


def is_parent_hash(data):
    return data[0] == 32 and len(data) in (67, 99)


def hooked(**hooks):
    return Mistaken(Hooks(**hooks))


JOINER = "commit_secret, init_secret[n-1], joiner_secret"
RATCHET = (
    "encryption_secret, tree_node_secret[3], tree_node_secret[1], tree_node_secret[2], "
    "application_ratchet_secret[0], ratchet_key, ratchet_nonce, ciphertext"
)
# Errors that match no known mistake. For each step: the client, the last value that can be proved
# right, and the steps that remain. No packet or reply depends on one of those without the others.
SPOILED = {
    "tree_hash": (
        hooked(next_context=lambda c: c.replace(tree_hash=spoiled(c.tree_hash))),
        *("ratchet_tree", "tree_hash"),
    ),
    "parent_hash[3]": (
        spoiling_hash(is_parent_hash),
        "ratchet_tree after the proposals",
        "original_sibling_tree_hash[3], parent_hash[3]",
    ),
    "resolutions": (
        hooked(excluded_leaves=lambda leaves: leaves | {3}),
        *("filtered direct path", "resolutions"),
    ),
    "provisional GroupContext": (
        hooked(path_context=lambda context, _: context.replace(group_id=b"x")),
        *("filtered direct path", "resolutions, provisional GroupContext, encrypted_path_secret"),
    ),
    "node_secret[1]": (spoiling(b"node"), "path_secret[1]", "node_secret[1], encryption_key[1]"),
    "path_secret[3]": (spoiling(b"path"), "path_secret[1]", "path_secret[3]"),
    "commit_secret": (hooked(commit_secret=lambda x, *_: spoiled(x)), "path_secret[7]", JOINER),
    "init_secret[n-1]": (spoiling(b"init"), "path_secret[7]", JOINER),
    "joiner_secret": (spoiling(b"joiner"), "path_secret[7]", JOINER),
    "confirmed_transcript_hash": (
        spoiling_hash(is_transcript),
        "membership_tag",
        "interim_transcript_hash[n-1], ConfirmedTranscriptHashInput, confirmed_transcript_hash",
    ),
    "psk_secret": (spoiling(b"derived psk"), "psk[1]", "psk_secret"),
    "welcome_secret": (
        spoiling(b"welcome"),
        *("psk_secret", "welcome_secret, welcome_key, welcome_nonce, encrypted_group_info"),
    ),
    "epoch_secret": (spoiling(b"epoch"), "psk_secret", "epoch_secret"),
    "confirmation_key": (
        spoiling(b"confirm"),
        "epoch_secret",
        "confirmation_key, confirmation_tag",
    ),
    "epoch_authenticator": (spoiling(b"authentication"), "epoch_secret", "epoch_authenticator"),
    "exporter_secret": (spoiling(b"exporter"), "epoch_secret", "exporter_secret, exported secret"),
    "external_secret": (spoiling(b"external"), "epoch_secret", "external_secret, external_pub"),
    "membership_key[n-1]": (
        spoiling(b"membership"),
        *("FramedContentTBS", "membership_key[n-1], membership_tag"),
    ),
    "sender_data_secret": (
        spoiling(b"sender data"),
        "epoch_secret",
        "sender_data_secret, sender_data_key, sender_data_nonce, encrypted_sender_data",
    ),
    "encryption_secret": (spoiling(b"encryption"), "epoch_secret", RATCHET),
    "application_ratchet_secret[1]": (
        spoiling(b"secret"),
        "application_ratchet_secret[0]",
        "application_ratchet_secret[1], ratchet_key, ratchet_nonce, ciphertext",
    ),
}


@pytest.mark.parametrize("spoiled_step", SPOILED)
def test_an_error_of_no_known_kind_is_bracketed(spoiled_step):
    client, last_right, remaining = SPOILED[spoiled_step]
    result, found = explained(client)
    narrowing = found.narrowing
    assert spoiled_step in narrowing.suspects and spoiled_step not in found.derivation.right
    assert narrowing.last_right == last_right
    assert ", ".join(narrowing.common or narrowing.suspects) == remaining
    assert result["message"].endswith(str(narrowing))
    assert (result["last_right"], result["first_wrong"]) == narrowing[:2]


@pytest.mark.parametrize(
    ("label", "typo", "last_right", "first_wrong"),
    [
        ("node", "Node", "path_secret[1]", "node_secret[1]"),
        ("path", "path secret", "path_secret[1]", "path_secret[3]"),
        ("init", "init secret", "epoch_secret[n-1]", "init_secret[n-1]"),
        ("joiner", "jioner", "init_secret[n-1]", "joiner_secret"),
        ("derived psk", "derived_psk", "psk[1]", "psk_secret"),
        ("resumption", "resumption psk", "epoch_secret of epoch 2", "psk[0]"),
        ("welcome", "Welcome", "psk_secret", "welcome_secret"),
        ("epoch", "epoc", "psk_secret", "epoch_secret"),
        ("confirm", "confirmation", "epoch_secret", "confirmation_key"),
        ("authentication", "authenticator", "epoch_secret", "epoch_authenticator"),
        ("exported", "exporter", "exporter_secret", "exported secret"),
        ("membership", "member", "epoch_secret[n-1]", "membership_key[n-1]"),
        ("sender data", "sender_data", "epoch_secret", "sender_data_secret"),
        ("tree", "tre", "encryption_secret", "tree_node_secret[3]"),
    ],
)
def test_a_likely_typo_is_named_in_the_failures_own_message(label, typo, last_right, first_wrong):
    result, found = explained(misspelling(label.encode(), typo.encode()))
    assert found.narrowing[:3] == (last_right, first_wrong, (first_wrong,))
    assert result["message"].endswith(f'it uses the label "{typo}" for "{label}"')


def test_explain_also_finds_any_typo_of_one_character():
    result, found = explained(misspelling(b"joiner", b"joyner"))
    assert result["first_wrong"] == "joiner_secret" and "joyner" not in result["message"]
    assert found.narrowing.cause == 'it uses the label "joyner" for "joiner"'


@pytest.mark.parametrize(
    ("client", "first_wrong", "cause"),
    [
        (planted("commit-secret-short"), "commit_secret", "one derivation short"),
        (planted("path-to-new-leaves"), "resolutions", "the leaves that the commit adds"),
        (planted("path-old-epoch"), "provisional GroupContext", "the old epoch's GroupContext"),
        (planted("psk-order"), "psk_secret", "reverse order"),
        (planted("no-parent-hash"), "parent_hash[1]", "empty"),
        (planted("tree-not-truncated"), "tree_hash", "does not truncate"),
    ],
)
def test_a_known_mistake_is_named(client, first_wrong, cause):
    result, _ = explained(client)
    assert (result["first_wrong"], cause in result["message"]) == (first_wrong, True)


def test_a_right_tree_does_not_vouch_for_the_parent_hash_in_the_leaf():
    client = hooked(leaf_node=lambda leaf: leaf.replace(parent_hash=leaf.parent_hash[::-1]))
    _, found = explained(client)
    assert "ratchet_tree" in found.derivation.right
    assert found.narrowing.suspects == ("original_sibling_tree_hash[1]", "parent_hash[1]")


def test_a_wrong_tree_shows_in_the_group_info_that_the_referee_asks_for():
    steps = [
        *STEPS[:6],
        step("fullCommit", "ana", byValue=[remove("ben")], members=["cat", "dan"]),
        step("commit", "cat", byValue=[add(4)]),
    ]
    _, found = explained(planted("no-unmerged-leaves"), steps)
    assert found.narrowing.suspects == ("ratchet_tree",)


@pytest.mark.parametrize("options", [{"handshake": "private"}, {"suite": 5}, {"suite": 0x21}])
def test_private_handshakes_and_other_suites_narrow_alike(options):
    for label, name in ((b"joiner", "joiner_secret"), (b"confirm", "confirmation_key")):
        result, _ = explained(misspelling(label, label.title()), **options)
        assert result["first_wrong"] == name


def test_a_joiners_error_is_narrowed_by_its_own_values_alone():
    result, found = explained(spoiling(b"authentication"), actors=["cat"])
    assert (result["rpc"], result["last_right"]) == ("JoinGroup", "epoch_secret")
    assert "confirmation_tag" not in found.derivation.right  # Ana made that


def test_a_refusal_has_the_correct_values_and_accuses_none():
    result, found = explained(spoiling(b"init"), actors=["cat"])
    assert (result["rpc"], found.narrowing) == ("HandleCommit", None)
    assert found.derivation["joiner_secret"] and "joiner_secret" not in found.derivation.right


@pytest.mark.parametrize("handshake", ["public", "private"])
def test_a_correct_client_is_right_in_all_that_it_shows(handshake):
    for index in (8, 10, 11, 12, 13):
        result, found = explained(Embedded("mine"), index=index, handshake=handshake)
        assert (result["verdict"], found.derivation.wrong) == ("pass", {})
        assert len(found.derivation.right) > 5


def test_an_ordinary_transcript_holds_no_secret():
    client = spoiling(b"joiner")
    _, found = explained(client)
    text = json.dumps(play(STEPS, dict.fromkeys(NAMES, client)))
    values = found.derivation.values
    secrets = [
        v.correct.hex() for name, v in values.items() if "_secret" in name and v.shown and v.correct
    ]
    secrets.append(found.derivation.wrong["joiner_secret"].found.hex())
    assert len(secrets) > 10 and [secret for secret in secrets if secret in text] == []
