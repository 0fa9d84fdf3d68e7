"""Which public keys are valid, and that each place where one arrives checks it."""

from dataclasses import replace
from random import Random

import pytest

from mls_driver.mls import joining, keys, rules
from mls_driver.mls.environment import Hooks
from mls_driver.mls.extensions import ExternalPub, make_extension
from mls_driver.mls.leaves import check_key_package, new_key_package
from mls_driver.mls.policy import CLIENT, Violation
from mls_driver.mls.registry import ExtensionType
from mls_driver.mls.suites import SUITES
from mls_driver.mls.tree import RatchetTree
from mls_driver.mls.tree_checks import check_tree
from tests.groups import environment, make_group

P25519, P448 = 2**255 - 19, 2**448 - 2**224 - 1
EIGHT = [
    325606250916557431795983626356110631294008115727848805560023387167927233504,
    39382357235489614581723060781553021112529911719440698176882885853963445705823,
]


@pytest.mark.parametrize(("curve", "prime"), [(keys.X25519, P25519), (keys.X448, P448)])
def test_a_key_is_valid_just_when_an_exchange_with_it_works(curve, prime):
    random = Random(0)
    own = curve.private_key(random.randbytes(curve.size))
    points = [0, 1, 2, prime - 2, prime - 1, prime, prime + 1, prime + 2, *EIGHT]
    points += [u + 2**255 for u in points if u < 2**255] + [random.getrandbits(255)]
    refused = 0
    for public in (u.to_bytes(curve.size, "little") for u in points):
        try:
            works = any(own.loaded.exchange(curve.public_type.from_public_bytes(public)))
        except ValueError:
            works = False
        assert curve.is_public_key(public) == works, public.hex()
        refused += not works
    assert refused == (14 if curve is keys.X25519 else 5)


def init_key(suite, bad):
    env = environment(hooks=Hooks(key_package=lambda p: p.replace(init_key=bad)))
    check_key_package(env, suite, new_key_package(env, suite, b"ana").key_package)


def leaf(suite, bad):
    env = environment(hooks=Hooks(leaf_node=lambda n: n.replace(encryption_key=bad)))
    check_key_package(env, suite, new_key_package(env, suite, b"ana").key_package)


def spoiled_path(sender, bad):
    def spoil(parents):
        return {index: node.replace(encryption_key=bad) for index, node in parents.items()}

    return replace(sender, env=environment(1, hooks=Hooks(path_parents=spoil))).commit()


def path_node(suite, bad):
    sender, receiver = make_group(2, suite.id)
    receiver.handle_commit(spoiled_path(sender, bad).commit)


def parent_in_a_tree(suite, bad):
    tree = spoiled_path(make_group(2, suite.id)[0], bad).merged.state.tree
    check_tree(RatchetTree.decode(suite, tree.wire, CLIENT), b"group", (), CLIENT)


def external_pub(suite, bad):
    extension = make_extension(ExtensionType.EXTERNAL_PUB, ExternalPub(bad))
    info = make_group(2, suite.id)[0].group_info().replace(extensions=(extension,))
    joining.external_init(environment(), suite, info)


@pytest.mark.parametrize("arrive", [init_key, leaf, path_node, parent_in_a_tree, external_pub])
@pytest.mark.parametrize(("number", "bad"), [(1, bytes(32)), (4, b"\1" + bytes(55))])
def test_a_key_of_small_order_breaks_key_valid_wherever_it_arrives(arrive, number, bad):
    with pytest.raises(Violation) as caught:
        arrive(SUITES[number], bad)
    assert caught.value.rule is rules.KEY_VALID
