"""The vectors in which a client is welcomed to a group, and follows it."""

from collections.abc import Iterator
from dataclasses import replace

from mls_driver.mls import joining, rules
from mls_driver.mls.environment import Environment
from mls_driver.mls.group import Group
from mls_driver.mls.leaves import PrivateKeyPackage, check_key_package
from mls_driver.mls.messages import Add, GroupInfo, Welcome, unwrap, unwrap_framed
from mls_driver.mls.nodes import KeyPackage
from mls_driver.mls.policy import CLIENT, Policy
from mls_driver.mls.state import PublicState
from mls_driver.mls.suites import CipherSuite
from mls_driver.mls.welcome import open_group_info, open_group_secrets
from mls_driver.vectors.vector import ENV, STRICT, Vector

REMOVES = "it removes the client"


def environment(vector: Vector) -> Environment:
    """An invalid vector may break a rule that is less than a MUST, or turn on the time."""
    suite, policy = vector.suite, STRICT
    if not vector.is_null("failure"):
        rule = rules.RULES.get(vector.text("failure").decode(errors="replace"))
        policy = Policy([*CLIENT.refused, rule]) if rule else CLIENT
    env = replace(ENV, policy=policy, suites={**vector.progress.numbering, suite.id: suite})
    if vector.is_null("now"):
        return env
    now = vector.number("now", 64)
    return replace(env, now=lambda: now, policy=Policy([*policy.refused, rules.LIFETIME]))


def _key_package(vector: Vector, suite: CipherSuite) -> KeyPackage:
    with vector.using("key_package"):
        package = unwrap(vector.hex("key_package"), KeyPackage)
    problem = f"the key package is for suite {package.cipher_suite}"
    vector.require("cipher_suite", package.cipher_suite == suite.id, problem)
    return package


def _tree(vector: Vector) -> bytes:
    return b"" if vector.is_null("ratchet_tree") else vector.hex("ratchet_tree")


def welcome(vector: Vector) -> None:
    suite = vector.suite
    package = _key_package(vector, suite)
    key = vector.private_key("init_priv", suite.kem, package.init_key)
    with vector.using("welcome"):
        message = unwrap(vector.hex("welcome"), Welcome)
        secrets = open_group_secrets(suite, message, package, key, STRICT)
        info, _ = open_group_info(ENV, suite, message, secrets, lambda _: None)  # checks the tag
    vector.progress.checks += 1
    public = vector.hex("signer_pub")
    verifies = suite.verify_with_label(public, b"GroupInfoTBS", info.tbs, info.signature)
    vector.require("signer_pub", verifies, "the GroupInfo's signature does not verify with it")


def passive_client(vector: Vector) -> None:
    _followed(vector, environment(vector))


def _followed(vector: Vector, env: Environment) -> Group:
    for group in follow(vector, env):  # noqa: B007
        pass
    return group


def follow(vector: Vector, env: Environment) -> Iterator[Group]:
    """Joins, then applies each commit. Yields the member in each epoch, once that has verified."""
    group = _join(vector, env, vector.suite)
    yield group
    for epoch in vector.children("epochs") if vector.has("epochs") else ():
        if epoch.has("proposals"):
            proposals = epoch.items("proposals")
            with epoch.using("proposals"):
                messages = [unwrap_framed(proposals.hex(i)) for i in range(len(proposals))]
                group = group.handle_proposals(messages)
        with epoch.using("commit"):
            group = group.handle_commit(unwrap_framed(epoch.hex("commit")))
        epoch.require("commit", not group.removed, REMOVES)
        epoch.expect("epoch_authenticator", group.epoch.secrets.epoch_authenticator)
        yield group


def _join(
    vector: Vector, env: Environment, suite: CipherSuite, parent: Group | None = None
) -> Group:
    package = _key_package(vector, suite)
    leaf = package.leaf_node
    init_key = vector.private_key("init_priv", suite.kem, package.init_key)
    encryption_key = vector.private_key("encryption_priv", suite.kem, leaf.encryption_key)
    signature_key = suite.new_signature_key(env.random)  # a passive client signs nothing
    if vector.has("signature_priv"):
        signature_key = vector.private_key("signature_priv", suite.signature, leaf.signature_key)
    own = PrivateKeyPackage(package, init_key, encryption_key, signature_key)
    psks = dict(parent.psks) if parent else {}
    if parent is None and vector.has("external_psks"):
        psks = {psk.hex("psk_id"): psk.hex("psk") for psk in vector.children("external_psks")}
    with vector.using("welcome"):
        message = unwrap(vector.hex("welcome"), Welcome)
        group = joining.join(env, own, message, _tree(vector), psks=psks, parent=parent)
    vector.progress.checks += 1
    vector.expect("initial_epoch_authenticator", group.epoch.secrets.epoch_authenticator)
    return group


# What the working group's format has no place for. `setup` is a vector in that format.


def member(vector: Vector) -> Group:
    return _followed(vector.child("setup"), environment(vector))


def application_messages(vector: Vector) -> None:
    group = member(vector)
    for entry in vector.children("application_messages"):
        with entry.using("message"):
            group, content = group.unprotect(unwrap_framed(entry.hex("message")))
        entry.expect("plaintext", content.application_data)


def exported_secrets(vector: Vector) -> None:
    group = member(vector)
    for entry in vector.children("exported_secrets"):
        asked = entry.text("label"), entry.hex("context"), entry.length("length", group.suite)
        entry.expect("secret", group.export(*asked))


def adding(vector: Vector) -> None:
    """With no `setup`, the checks of section 10.1 alone."""
    group = None if vector.is_null("setup") else member(vector)
    with vector.using("add_key_package"):
        package = unwrap(vector.hex("add_key_package"), KeyPackage)
        if group:
            group.commit(group.inline(Add(package)))
        else:
            check_key_package(environment(vector), vector.suite, package)
    vector.progress.checks += 1


def resumption(vector: Vector) -> None:
    parent, part = member(vector), vector.child("resumption")
    with part.using("key_package"):
        number = unwrap(part.hex("key_package"), KeyPackage).cipher_suite
    part.require("key_package", number in parent.env.suites, f"cannot verify suite {number}")
    _join(part, parent.env, parent.env.suites[number], parent)


def external_join(vector: Vector) -> None:
    env, suite = environment(vector), vector.suite
    with vector.using("group_info"):
        info = unwrap(vector.hex("group_info"), GroupInfo)
        PublicState.from_group_info(suite, info, _tree(vector), env.policy)
        joining.external_init(env, suite, info)
    vector.progress.checks += 1
