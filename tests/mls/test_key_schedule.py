"""The key schedule and the secret tree, against sections 8 and 9 written out with HMAC."""

import hashlib
import hmac

import pytest

from mls_driver.mls import key_schedule, rules
from mls_driver.mls.key_schedule import EpochSecrets
from mls_driver.mls.messages import GroupContext, PreSharedKeyID
from mls_driver.mls.policy import CLIENT
from mls_driver.mls.registry import ContentType
from mls_driver.mls.secret_tree import MAX_FORWARD, SecretTree
from mls_driver.mls.suites import SUITES
from tests.groups import broken_rule

SUITE, SECRET, ZERO = SUITES[1], b"s" * 32, bytes(32)
APPLICATION = ContentType.APPLICATION


def extract(salt, ikm):
    return hmac.digest(salt, ikm, "sha256")


def expand(secret, label, context=b"", length=32):
    """ExpandWithLabel, for one block and for vectors below 64 bytes."""
    label = b"MLS 1.0 " + label
    info = length.to_bytes(2) + bytes([len(label)]) + label + bytes([len(context)]) + context
    return hmac.digest(secret, info + b"\1", "sha256")[:length]


@pytest.mark.parametrize(
    ("name", "label"),
    [
        ("init_secret", b"init"),
        ("sender_data_secret", b"sender data"),
        ("encryption_secret", b"encryption"),
        ("exporter_secret", b"exporter"),
        ("external_secret", b"external"),
        ("confirmation_key", b"confirm"),
        ("membership_key", b"membership"),
        ("resumption_psk", b"resumption"),
        ("epoch_authenticator", b"authentication"),
    ],
)
def test_the_secrets_of_table_4(name, label):
    assert getattr(EpochSecrets(SUITE, SECRET), name) == expand(SECRET, label)


def test_from_one_epoch_to_the_next():
    context, psk = GroupContext(1, 1, b"group", 7, b"tree", b"transcript"), b"p" * 32
    joiner = expand(extract(SECRET, ZERO), b"joiner", context.wire)
    assert key_schedule.joiner_secret(SUITE, SECRET, ZERO, context) == joiner
    secret = extract(joiner, psk)
    assert key_schedule.welcome_secret(SUITE, joiner, psk) == expand(secret, b"welcome")
    epoch = EpochSecrets.from_joiner(SUITE, joiner, psk, context)
    assert epoch.epoch_secret == expand(secret, b"epoch", context.wire)
    assert epoch.confirmation_tag(context) == extract(epoch.confirmation_key, b"transcript")


def test_the_exporter():
    secret = expand(expand(SECRET, b"exporter"), b"label")
    wanted = expand(secret, b"exported", hashlib.sha256(b"context").digest(), 20)
    assert EpochSecrets(SUITE, SECRET).export(b"label", b"context", 20) == wanted


def test_psks_are_chained_in_order():
    psks = [(PreSharedKeyID(1, name, psk_nonce=b"nonce"), name * 9) for name in (b"a", b"b")]
    secret = ZERO
    assert key_schedule.psk_secret(SUITE, []) == secret
    for index, (psk_id, psk) in enumerate(psks):
        label = psk_id.wire + bytes([0, index, 0, 2])
        secret = extract(expand(extract(ZERO, psk), b"derived psk", label), secret)
    assert key_schedule.psk_secret(SUITE, psks) == secret


@pytest.mark.parametrize(
    ("kind", "label"),
    [
        (APPLICATION, b"application"),
        (ContentType.PROPOSAL, b"handshake"),
        (ContentType.COMMIT, b"handshake"),
    ],
)
def test_the_second_key_of_leaf_2(kind, label):
    leaf = expand(expand(SECRET, b"tree", b"right"), b"tree", b"left")
    ratchet, one = expand(expand(leaf, label), b"secret", bytes(4)), (1).to_bytes(4)
    wanted = expand(ratchet, b"key", one, 16), expand(ratchet, b"nonce", one, 12)
    assert SecretTree(SUITE, SECRET, 4).take(2, kind, 1, CLIENT) == wanted


def test_keys_come_in_any_order_but_only_once():
    ordered, shuffled = SecretTree(SUITE, SECRET, 2), SecretTree(SUITE, SECRET, 2)
    keys = [ordered.take(1, APPLICATION, generation, CLIENT) for generation in range(5)]
    for generation in (3, 0, 4, 2, 1):
        before = shuffled.copy()
        assert shuffled.take(1, APPLICATION, generation, CLIENT) == keys[generation]
        assert broken_rule(shuffled.take, 1, APPLICATION, generation, CLIENT) is rules.KEY_REUSE
        assert before.take(1, APPLICATION, generation, CLIENT) == keys[generation]
    assert [shuffled.next_generation(leaf, APPLICATION) for leaf in (0, 1)] == [0, 5]


def test_a_leaf_or_a_generation_out_of_reach_is_refused():
    take = SecretTree(SUITE, SECRET, 2).take
    assert broken_rule(take, 2, APPLICATION, 0, CLIENT) is rules.SENDER_LEAF
    assert broken_rule(take, 0, APPLICATION, MAX_FORWARD + 1, CLIENT) is rules.GENERATION
