"""What can be wrong only with ML-KEM, or with its hybrids (FIPS 203 and draft-ietf-hpke-pq)."""

from typing import Any

from mls_driver.faults.catalogue import routes as via
from mls_driver.faults.catalogue.joining import external_pub
from mls_driver.faults.catalogue.leaves import MUST_ENCRYPT
from mls_driver.faults.catalogue.paths import clients_ciphertext
from mls_driver.faults.edits import alter, at, flip, lengthen, shorten, unusable
from mls_driver.faults.fault import SENDER_ONLY, Topic, may, must
from mls_driver.faults.forger import Edit, Forger
from mls_driver.faults.items import edited, external_init
from mls_driver.mls import rules
from mls_driver.mls.kems import HybridKem
from mls_driver.mls.keys import NistCurve
from mls_driver.mls.suites import CipherSuite

_MODULUS = must("FIPS 203, section 7.2: a key is checked before anything is encrypted to it.")
_X25519_HALF = may("The X25519 hybrid does not demand a check for a point of small order.")
_ENTRY = "secrets.0.encrypted_group_secrets.kem_output"


def _ml_kem(suite: CipherSuite) -> bool:
    return suite.kem.post_quantum


def _hybrid(suite: CipherSuite) -> bool:
    return isinstance(suite.kem, HybridKem)


def _nist_hybrid(suite: CipherSuite) -> bool:
    return isinstance(suite.kem, HybridKem) and isinstance(suite.kem.curve, NistCurve)


def _x25519_hybrid(suite: CipherSuite) -> bool:
    return _hybrid(suite) and not _nist_hybrid(suite)


def _unreduced(key: bytes, _: Forger) -> bytes:
    """The first coefficient is the modulus itself."""
    return (3329).to_bytes(3, "little") + key[3:]


def _curve_half(edit: Edit) -> Edit:
    """Edits the point at the end of a hybrid's key or KEM output."""

    def apply(data: bytes, forger: Forger) -> Any:
        assert isinstance(forger.suite.kem, HybridKem)
        size = forger.suite.kem.curve.public_size
        return data[:-size] + edit(data[-size:], forger)

    return apply


def _other_point(point: bytes, forger: Forger) -> bytes:
    return forger.fresh_key()[-len(point) :]


def _first_byte(data: bytes, _: Forger) -> bytes:
    return flip(data[:1]) + data[1:]


TOPIC = Topic("pq")
signed = TOPIC.signed

# fmt: off
for name, text, edit, suites, grade in (
    ("unreduced", "has a coefficient that is not reduced", _unreduced, _ml_kem, _MODULUS),
    ("long", "has one byte more", alter("", lengthen), _ml_kem, MUST_ENCRYPT),
    ("off-curve", "has a point that is not on the curve", _curve_half(unusable), _nist_hybrid,
     MUST_ENCRYPT),
    ("small-order", "has a point of small order", _curve_half(unusable), _x25519_hybrid,
     _X25519_HALF),
):
    options: dict[str, Any] = {"fixed": True, "every_suite": True, "suites": suites}
    signed(f"pq-init-key-{name}", rules.KEY_VALID, 42, f"the init key {text}",
           (via.ADD, via.KEY_PACKAGE), SENDER_ONLY, but={(via.KEY_PACKAGE,): grade},
           key_package=at("init_key", edit), **options)
    signed(f"pq-leaf-key-{name}", rules.KEY_VALID, 42, f"the leaf's encryption key {text}",
           (via.ADD, via.PATH, via.TREE_LEAVES[0]), SENDER_ONLY,
           leaf_node=at("encryption_key", edit), **options)
    signed(f"pq-node-key-{name}", rules.KEY_VALID, 42, f"a node's key {text}", (via.PATH,),
           SENDER_ONLY, path_parents=at("1.encryption_key", edit), **options)
    signed(f"pq-external-pub-{name}", rules.KEY_VALID, (), f"external_pub {text}",
           (via.GROUP_INFO,), grade, group_info=external_pub(edit), **options)

for name, text, edit, suites in (
    ("short", "lacks its last byte", alter("", shorten), _ml_kem),
    ("long", "has one byte more", alter("", lengthen), _ml_kem),
    ("ml-kem-spoiled", "has one bit of its ML-KEM ciphertext flipped", _first_byte, _ml_kem),
    ("curve-spoiled", "has another point in its classical half", _curve_half(_other_point),
     _hybrid),
):
    options = {"fixed": True, "every_suite": True, "suites": suites}
    text = f"the KEM output {text}"
    signed(f"pq-output-{name}", rules.PATH_DECRYPTS, 82, text, (via.PATH,),
           update_path=clients_ciphertext(at("kem_output", edit)), **options)
    signed(f"pq-output-{name}", rules.WELCOME_SECRETS, 88, text, (via.WELCOME,),
           welcome=at(_ENTRY, edit), **options)
    # A wrong ML-KEM ciphertext gives a wrong secret, and no error.
    rule = rules.CONFIRMATION_TAG if name.endswith("spoiled") else rules.EXTERNAL_INIT_KEY
    signed(f"pq-output-{name}", rule, (), text, (via.EXTERNAL_COMMIT,),
           proposals=[edited(external_init, at("kem_output", edit))], **options)
# fmt: on
