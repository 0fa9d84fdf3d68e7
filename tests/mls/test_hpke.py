"""Our composition of HPKE against an independent one, and against published vectors."""

import json
from random import Random

import cryptography_vectors
import pyhpke
import pytest

from mls_driver.mls.hpke import AEADS, KDFS, Hpke
from mls_driver.mls.kems import KEMS
from mls_driver.mls.keys import CryptoError
from mls_driver.mls.suites import ALL_SUITES, DRAFT_SUITES, SUITES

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
    key, pair = suite.derive_key_pair(ikm), theirs.kem.derive_key_pair(ikm)
    assert key.public == pair.public_key.to_public_bytes()

    enc, sender = theirs.create_sender_context(pair.public_key, b"info")
    context = ours.setup_receiver(key, enc, b"info")
    assert context.open(sender.seal(b"to us")) == b"to us"
    assert context.export(b"label", 40) == sender.export(b"label", 40)

    enc, context = ours.setup_sender(key.public, b"info", random)
    receiver = theirs.create_recipient_context(enc, pair.private_key, b"info")
    assert receiver.open(context.seal(b"to them")) == b"to them"


def by_id(parts):
    return {part.id: part for part in parts.values()}


def test_the_post_quantum_vectors_verify():
    """Those with ML-KEM-512, or with a KDF that MLS cannot use, do not apply."""
    with cryptography_vectors.open_vector_file("HPKE/hpke-pq-test-vectors.json", "r") as file:
        vectors = json.load(file)
    kems, kdfs, aeads = by_id(KEMS), by_id(KDFS), by_id(AEADS)
    kem_ids, whole = [], []
    for vector in vectors:
        kem = kems.get(vector["kem_id"])
        if kem is None or not kem.post_quantum:
            continue
        value = {key: bytes.fromhex(text) for key, text in vector.items() if isinstance(text, str)}
        key = kem.derive_key_pair(value["ikmR"])
        assert (key.secret, key.public) == (value["skRm"], value["pkRm"])
        assert (kem.public_size, kem.output_size) == (len(key.public), len(value["enc"]))
        assert kem.decap(key, value["enc"]) == value["shared_secret"]
        kem_ids.append(kem.id)
        if vector["kdf_id"] not in kdfs:
            continue
        hpke = Hpke(kem, kdfs[vector["kdf_id"]], aeads[vector["aead_id"]])
        context = hpke.setup_receiver(key, value["enc"], value["info"])
        first = {name: bytes.fromhex(text) for name, text in vector["encryptions"][0].items()}
        assert context.open(first["ct"], first["aad"]) == first["pt"]
        for export in vector["exports"]:
            label = bytes.fromhex(export["exporter_context"])
            assert context.export(label, export["L"]).hex() == export["exported_value"]
        whole.append(kem.id)
    assert len(kem_ids) >= 8
    assert set(whole) == {suite.kem.id for suite in DRAFT_SUITES.values()}


@pytest.mark.parametrize("name", KEMS)
def test_a_kem_agrees_with_itself_and_refuses_malformed_input(name):
    kem, random = KEMS[name], Random(0).randbytes
    key = kem.derive_key_pair(random(64))
    secret, output = kem.encap(key.public, random)
    assert kem.decap(kem.private_key(key.secret), output) == secret
    for malformed in (b"", output[:-1], output + b"\0"):
        with pytest.raises(CryptoError):
            kem.decap(key, malformed)
    for malformed in (b"", key.public[:-1], key.public + b"\0"):
        assert not kem.is_public_key(malformed)
        with pytest.raises(CryptoError):
            kem.encap(malformed, random)


@pytest.mark.parametrize("name", [name for name in KEMS if name.startswith("MLKEM")])
def test_an_ml_kem_coefficient_has_to_be_reduced(name):
    kem = KEMS[name]
    rest = kem.derive_key_pair(bytes(64)).public[3:]
    assert kem.is_public_key((3328).to_bytes(3, "little") + rest)
    assert not kem.is_public_key((3329).to_bytes(3, "little") + rest)


@pytest.mark.parametrize("name", ["DHKEMX25519", "DHKEMP256", "MLKEM768X25519", "MLKEM1024P384"])
def test_the_point_in_a_key_or_an_output_has_to_be_valid(name):
    kem, random = KEMS[name], Random(0).randbytes
    key, size = kem.derive_key_pair(random(64)), kem.curve.public_size
    assert not kem.is_public_key(key.public[:-size] + bytes(size))
    with pytest.raises(CryptoError):
        kem.decap(key, kem.encap(key.public, random)[1][:-size] + bytes(size))


@pytest.mark.parametrize("number", ALL_SUITES)
def test_a_remembered_signature_does_not_vouch_for_other_content(number):
    suite = ALL_SUITES[number]
    key = suite.new_signature_key(Random(0).randbytes)
    signature = suite.sign_with_label(key, b"label", b"one")
    assert suite.verify_with_label(key.public, b"label", b"one", signature)
    assert not suite.verify_with_label(key.public, b"label", b"two", signature)
    assert not suite.verify_with_label(key.public, b"other", b"one", signature)
    assert not suite.verify_with_label(key.public, b"label", b"one", signature[:-1])
