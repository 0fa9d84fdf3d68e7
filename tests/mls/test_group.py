from dataclasses import replace
from datetime import datetime
from random import Random

import pytest
from cryptography import x509
from cryptography.hazmat.primitives.serialization import Encoding

from mls_driver.mls import joining, rules
from mls_driver.mls.environment import Hooks
from mls_driver.mls.leaves import check_key_package, new_key_package
from mls_driver.mls.messages import Add, Remove
from mls_driver.mls.nodes import Certificate, Credential
from mls_driver.mls.policy import CLIENT
from mls_driver.mls.suites import SUITES
from mls_driver.mls.tree import RatchetTree
from mls_driver.mls.tree_checks import check_tree
from tests.groups import broken_rule, environment, make_group


@pytest.mark.parametrize("seed", range(4))
def test_members_agree_on_a_tree_that_a_joiner_would_accept(seed):
    random, env, members = Random(seed), environment(seed + 1), make_group(5, encrypt=seed % 2)
    for epoch in range(25):
        random.shuffle(members)
        committer, others = members[0], members[1:]
        leaving = others[: random.randint(0, len(others)) * random.randrange(2)]
        staying = others[len(leaving) :]
        count = random.randrange(4)
        packages = [new_key_package(env, SUITES[1], b"%d.%d" % (epoch, i)) for i in range(count)]
        proposals = [Remove(m.leaf_index) for m in leaving] + [Add(p.key_package) for p in packages]
        made = committer.commit(committer.inline(*proposals), force_path=random.random() < 0.3)
        assert all(member.handle_commit(made.commit).removed for member in leaving)
        members = [made.merged, *(member.handle_commit(made.commit) for member in staying)]
        members += [joining.join(env, own, made.welcome, b"", seed % 2) for own in packages]
        assert len({member.epoch.secrets.epoch_authenticator for member in members}) == 1
        state = made.merged.state
        rebuilt = RatchetTree.of(state.suite, state.tree.contents())  # with no hash carried over
        assert rebuilt.hash == state.context.tree_hash
        check_tree(rebuilt, b"group", (), CLIENT)


def test_a_commit_copies_one_path_of_the_tree():
    first = make_group(64)[0]
    before = set(map(id, first.state.tree.subtrees()))
    after = first.commit().merged.state.tree
    assert sum(id(subtree) not in before for subtree in after.subtrees()) == 7


def test_a_refusal_spends_no_key_and_a_success_does():
    sender, reader = make_group(2)
    sender, first = sender.protect(b"first")
    reader, _ = reader.unprotect(first)  # so that the reader holds a ratchet that could be spoiled
    _, message = sender.protect(b"hello")
    damaged = message.replace(ciphertext=message.ciphertext + b"\0")
    assert broken_rule(reader.unprotect, damaged) is rules.CONTENT
    reader, content = reader.unprotect(message)
    assert content.application_data == b"hello"
    assert broken_rule(reader.unprotect, message) is rules.KEY_REUSE


def test_a_refused_commit_leaves_room_for_the_real_one():
    sender, reader = make_group(2, encrypt=True)
    forger = replace(sender, env=environment(9, hooks=Hooks(confirmation_tag=lambda tag: tag[:-1])))
    assert broken_rule(reader.handle_commit, forger.commit().commit) is rules.CONFIRMATION_TAG
    made = sender.commit()
    assert reader.handle_commit(made.commit).state == made.merged.state


def test_old_epochs_are_dropped_in_the_end():
    sender, reader = make_group(2)
    _, message = sender.protect(b"late")
    for _ in range(64):
        reader = reader.commit().merged
    assert reader.unprotect(message)[1].application_data == b"late"
    assert broken_rule(reader.commit().merged.unprotect, message) is rules.PAST_EPOCH


@pytest.mark.parametrize("matching", [True, False])
def test_a_certificate_has_to_hold_the_leafs_key(matching):
    suite = SUITES[1]
    key, other = (suite.new_signature_key(Random(seed).randbytes) for seed in (1, 2))
    name, day = x509.Name.from_rfc4514_string("CN=ana"), datetime(2024, 1, 1)
    subject = (key if matching else other).loaded
    builder = x509.CertificateBuilder(name, name, subject.public_key(), 1, day, day)
    chain = (Certificate(builder.sign(subject, None).public_bytes(Encoding.DER)),)

    def certified(leaf):
        listed = leaf.capabilities.replace(credentials=(1, 2))
        return leaf.replace(credential=Credential(2, certificates=chain), capabilities=listed)

    env = environment(hooks=Hooks(leaf_node=certified))
    package = new_key_package(env, suite, b"ana", key).key_package
    if matching:
        assert check_key_package(env, suite, package) is None
    else:
        assert broken_rule(check_key_package, env, suite, package) is rules.X509_KEY
