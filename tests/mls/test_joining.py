"""Welcomes, external commits, branches and reinitializations."""

from dataclasses import replace

import pytest

from mls_driver.mls import joining, rules
from mls_driver.mls.environment import Hooks
from mls_driver.mls.leaves import new_key_package, new_leaf
from mls_driver.mls.messages import Add, PreSharedKey, PreSharedKeyID, ReInit
from mls_driver.mls.policy import CLIENT, UNCHECKED
from mls_driver.mls.state import PublicState
from mls_driver.mls.suites import ALL_SUITES, SUITES
from tests.groups import broken_rule, environment, make_group

ENV = environment(7, suites=ALL_SUITES)


def authenticator(group):
    return group.epoch.secrets.epoch_authenticator


def invite(*proposals, external_tree=False, **hooks):
    own = new_key_package(ENV, SUITES[1], b"new")
    env = environment(1, hooks=Hooks(**hooks))
    group = replace(make_group(2)[0], env=env, psks={b"id": b"secret"})
    return own, group.commit(group.inline(Add(own.key_package), *proposals), True, external_tree)


@pytest.mark.parametrize(
    ("hooks", "rule"),
    [
        ({"welcome": lambda w: w.replace(cipher_suite=3)}, rules.WELCOME_SUITE),
        ({"welcome": lambda w: w.replace(secrets=())}, rules.WELCOME_ENTRY),
        ({"welcome": lambda w: w.replace(encrypted_group_info=b"")}, rules.WELCOME_SECRETS),
        ({"group_secrets": lambda s: s.replace(joiner_secret=bytes(32))}, rules.WELCOME_INFO),
        ({"group_secrets": lambda s: s.replace(path_secret=None)}, rules.WELCOME_PATH_SECRET),
        ({"group_secrets": lambda s: s.replace(path_secret=bytes(32))}, rules.WELCOME_PATH_KEYS),
        ({"group_info": lambda i: i.replace(confirmation_tag=b"")}, rules.WELCOME_TAG),
        ({"group_info": lambda i: i.replace(signer=3)}, rules.INFO_SIGNER),
        ({"group_info": lambda i: i.replace(signer=1)}, rules.INFO_SIGNATURE),
        ({"encoded_tree": lambda wire, tree: tree.remove(1).wire}, rules.TREE_HASH),
    ],
)
def test_a_joiner_checks_the_welcome(hooks, rule):
    own, made = invite(**hooks)
    assert broken_rule(joining.join, ENV, own, made.welcome) is rule


def test_a_joiner_needs_the_tree_and_every_psk():
    psk = PreSharedKey(PreSharedKeyID(1, b"id", psk_nonce=bytes(32)))
    own, made = invite(psk, external_tree=True)

    def join(tree, psks):
        return joining.join(ENV, own, made.welcome, tree, psks=psks)

    tree, psks = made.merged.state.tree.wire, {b"id": b"secret"}
    assert authenticator(join(tree, psks)) == authenticator(made.merged)
    assert broken_rule(join, b"", psks) is rules.TREE_PRESENT
    assert broken_rule(join, tree, {}) is rules.WELCOME_PSK
    assert broken_rule(join, tree, {b"id": b"wrong"}) is rules.WELCOME_INFO


@pytest.mark.parametrize("number", [1, 0x13, 0x21])
def test_an_external_init_exports_the_init_secret_of_section_8_3(number):
    suite, member = ALL_SUITES[number], make_group(2, number)[1]
    info = member.group_info()
    init, secret = joining.external_init(ENV, suite, info)
    receiver = suite.hpke.setup_receiver(member.epoch.secrets.external_key, init.kem_output, b"")
    assert secret == receiver.export(b"MLS 1.0 external init secret", suite.hash_size)

    state = PublicState.from_group_info(suite, info, b"", CLIENT)

    def join(init):
        return joining.external_commit(ENV, state, new_leaf(ENV, suite, b"new"), secret, [init])

    joined, commit = join(init)
    assert authenticator(member.handle_commit(commit)) == authenticator(joined)
    _, short = join(init.replace(kem_output=init.kem_output[:-1]))
    assert broken_rule(member.handle_commit, short) is rules.EXTERNAL_INIT_KEY


def resumed(creator, follower, number, group_id, identities):
    """The follower in the new group, which the creator makes without checking it."""
    suite = ALL_SUITES[number]
    own = [new_key_package(ENV, suite, identity) for identity in identities]
    careless = replace(creator, env=environment(2, policy=UNCHECKED))
    made = joining.resume(careless, suite, group_id, (), [each.key_package for each in own])
    return joining.join(ENV, own[0], made.welcome, parent=follower)


def test_a_branch_keeps_the_suite_and_takes_only_members():
    pair = make_group(3)[:2]
    assert resumed(*pair, 1, b"branch", [b"m1"]).state.context.group_id == b"branch"
    assert broken_rule(resumed, *pair, 3, b"branch", [b"m1"]) is rules.BRANCH_SUITE
    assert broken_rule(resumed, *pair, 1, b"branch", [b"m1", b"eve"]) is rules.BRANCH_MEMBERS


def test_a_reinit_ends_the_group_and_binds_the_next():
    first, second, _ = make_group(3)
    made = first.commit(first.inline(ReInit(b"next", 1, 0x10)))
    pair, everyone = (made.merged, second.handle_commit(made.commit)), [b"m1", b"m2"]
    assert broken_rule(made.merged.protect, b"hi") is rules.AFTER_REINIT
    assert resumed(*pair, 0x10, b"next", everyone).suite.post_quantum
    assert broken_rule(resumed, *pair, 1, b"next", everyone) is rules.REINIT_MATCH
    assert broken_rule(resumed, *pair, 0x10, b"other", everyone) is rules.REINIT_MATCH
    assert broken_rule(resumed, *pair, 0x10, b"next", [b"m1"]) is rules.REINIT_MEMBERS
