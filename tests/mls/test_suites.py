import pickle

import pytest

from mls_driver.errors import InputError
from mls_driver.mls import joining, rules
from mls_driver.mls.hpke import KDFS
from mls_driver.mls.leaves import new_key_package
from mls_driver.mls.messages import Add
from mls_driver.mls.numbering import agreed, read_numbering, suite_number, write_numbering
from mls_driver.mls.policy import Violation
from mls_driver.mls.suites import ALL_SUITES, DRAFT_SUITES, SUITES
from tests.groups import environment, make_group

X_WING = "MLS_128_MLKEM768X25519_AES256GCM_SHA384_Ed25519"

# Table 2 of the draft: the ids of the KEM, the KDF and the AEAD, and the size of a signature key.
TABLE = {
    0x10: (0x647A, 1, 1, 32),
    0x11: (0x647A, 2, 2, 32),
    0x12: (0x50, 1, 1, 65),
    0x13: (0x50, 2, 2, 65),
    0x14: (0x51, 2, 2, 97),
    0x15: (0x41, 2, 2, 32),
    0x16: (0x41, 2, 2, 65),
    0x17: (0x42, 2, 2, 97),
    0x20: (0x647A, 2, 3, 1312),
    0x21: (0x41, 2, 2, 1952),
    0x22: (0x42, 2, 2, 2592),
}


@pytest.mark.parametrize("number", TABLE)
def test_a_draft_suite_has_the_drafts_parts_and_carries_a_group(number):
    suite = DRAFT_SUITES[number]
    first, second, third = make_group(3, number)
    parts = (suite.kem.id, KDFS[suite.parts.kdf].id, suite.aead.id, len(first.leaf.signature_key))
    assert parts == TABLE[number]
    assert number in first.leaf.capabilities.cipher_suites
    made = second.commit()
    _, message = third.handle_commit(made.commit).protect(b"hello")
    assert made.merged.unprotect(message)[1].application_data == b"hello"


@pytest.mark.parametrize("senders", ["labelled", "unlabelled"])
def test_the_other_derivation_is_named_in_a_welcome_and_in_a_commit(senders):
    suites = [DRAFT_SUITES[0x10].with_derivation(name) for name in ("labelled", "unlabelled")]
    theirs, ours = suites if senders == "labelled" else reversed(suites)
    sender = joining.create_group(environment(1), theirs, b"group", b"ana")
    env = environment(2, suites={0x10: ours})
    own = new_key_package(env, ours, b"ben")
    add = sender.inline(Add(own.key_package))
    with pytest.raises(Violation, match=f"found a key derived with the {senders} SHAKE256"):
        joining.join(env, own, sender.commit(add, force_path=True).welcome)
    made = sender.commit(add)
    member = joining.join(env, own, made.welcome)  # with no path, nothing is derived
    with pytest.raises(Violation) as caught:
        member.handle_commit(made.merged.commit().commit)
    assert caught.value.rule is rules.KEY_DERIVATION


def test_a_suite_is_one_object_however_it_is_written_or_sent():
    parts = {"kem": "MLKEM768X25519", "aead": "AES256GCM", "hash": "SHA384", "signature": "Ed25519"}
    for key, entry in [("17", X_WING), ("0x0011", parts), ("0X11", {"like": X_WING})]:
        assert read_numbering({key: entry}, "here")[17] is DRAFT_SUITES[17]
    assert pickle.loads(pickle.dumps(ALL_SUITES)) == ALL_SUITES
    assert read_numbering(write_numbering(ALL_SUITES), "here") == ALL_SUITES


def test_a_hash_may_differ_from_the_kdfs():
    suite = read_numbering({"0xF009": {"like": X_WING, "kdf": "SHA512"}}, "here")[0xF009]
    sizes = [suite.hash(b""), suite.mac(b"", b""), suite.derive_secret(bytes(64), b"")]
    assert list(map(len, sizes)) == [48, 48, 64]
    assert suite.name == "MLKEM768X25519_AES256GCM_SHA384_Ed25519 (kdf SHA512)"


def test_a_number_that_two_clients_dispute_is_left_out():
    one = read_numbering({"8": X_WING, "9": X_WING, "10": X_WING}, "here")
    other = read_numbering({"8": X_WING, "9": {"like": X_WING, "derivation": "unlabelled"}}, "here")
    assert set(agreed([one, other])) == {*SUITES, 8, 10}


@pytest.mark.parametrize(
    ("entries", "cause"),
    [
        ([], "expected an object"),
        ({"f007": X_WING}, "'f007' is not a cipher suite"),
        ({"2": X_WING}, "RFC 9420 defines suite 2"),
        ({"16": X_WING, "0x10": X_WING}, "0x0010 is given twice"),
        ({"8": "X-Wing"}, "suite 0x0008: 'X-Wing' is not one of MLS_128"),
        ({"8": 17}, "expected the name"),
        ({"8": {"kem": "MLKEM512"}}, "'MLKEM512' is not one of"),
        ({"8": {"kem": ["MLKEM768"]}}, "is not one of"),
        ({"8": {"kem": "MLKEM768", "hash": "SHA256"}}, "needs aead, signature"),
        ({"8": {"like": X_WING, "mac": "SHA256"}}, "unknown key 'mac'"),
        ({"8": {"like": X_WING, "derivation": "none"}}, "is labelled or unlabelled"),
    ],
)
def test_a_faulty_numbering_is_refused_with_its_place(entries, cause):
    with pytest.raises(InputError, match=f"^here.*{cause}"):
        read_numbering(entries, "here")


@pytest.mark.parametrize("text", ["", "0", "65536", "0x10000", "-1", "1_0", "0b1", "\u0661"])
def test_a_number_has_16_bits_in_decimal_or_hex(text):
    with pytest.raises(ValueError, match="not a cipher suite"):
        suite_number(text)
