"""Our composition of HPKE against an independent one."""

from random import Random

import pyhpke
import pytest

from mls_driver.mls.keys import CryptoError
from mls_driver.mls.suites import SUITES

IDS = {
    1: (0x20, 1, 1),
    2: (0x10, 1, 1),
    3: (0x20, 1, 3),
    4: (0x21, 3, 2),
    5: (0x12, 3, 2),
    6: (0x21, 3, 3),
    7: (0x11, 2, 2),
}


@pytest.mark.parametrize("number", IDS)
def test_it_agrees_with_pyhpke(number):
    kem, kdf, aead = IDS[number]
    theirs = pyhpke.CipherSuite.new(pyhpke.KEMId(kem), pyhpke.KDFId(kdf), pyhpke.AEADId(aead))
    suite, random = SUITES[number], Random(number).randbytes
    ours, ikm = suite.hpke, random(66)
    key, pair = ours.derive_key_pair(ikm), theirs.kem.derive_key_pair(ikm)
    assert key.public == pair.public_key.to_public_bytes()

    enc, sender = theirs.create_sender_context(pair.public_key, b"info")
    assert ours.open(key, enc, b"info", sender.seal(b"to us")) == b"to us"

    ephemeral = suite.new_encryption_key(random)
    receiver = theirs.create_recipient_context(ephemeral.public, pair.private_key, b"info")
    assert receiver.open(ours.seal(key.public, ephemeral, b"info", b"to them")) == b"to them"

    receiver = theirs.create_recipient_context(ephemeral.public, pair.private_key)
    secret = receiver.export(b"label", suite.hash_size)
    assert ours.send_export(key.public, ephemeral, b"label") == secret
    assert ours.receive_export(key, ephemeral.public, b"label") == secret


@pytest.mark.parametrize("number", IDS)
def test_a_degenerate_public_key_is_an_error_of_ours(number):
    suite = SUITES[number]
    key = suite.new_encryption_key(Random(0).randbytes)
    for public in (b"", bytes(len(key.public)), key.public[:-1]):
        with pytest.raises(CryptoError):
            suite.hpke.open(key, public, b"", bytes(32))


@pytest.mark.parametrize("number", IDS)
def test_a_remembered_signature_does_not_vouch_for_other_content(number):
    suite = SUITES[number]
    key = suite.new_signature_key(Random(0).randbytes)
    signature = suite.sign_with_label(key, b"label", b"one")
    assert suite.verify_with_label(key.public, b"label", b"one", signature)
    assert not suite.verify_with_label(key.public, b"label", b"two", signature)
    assert not suite.verify_with_label(key.public, b"other", b"one", signature)
    assert not suite.verify_with_label(key.public, b"label", b"one", signature[:-1])
