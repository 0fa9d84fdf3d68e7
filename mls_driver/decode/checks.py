"""The rules that a packet breaks, as far as it alone shows. The checks are the referee's."""

import os
import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field

from mls_driver.decode.deployed import UnknownProposal
from mls_driver.decode.fields import children, date
from mls_driver.decode.partial import Incomplete
from mls_driver.mls import framing, rules
from mls_driver.mls.codec import DecodeError, Field
from mls_driver.mls.environment import Environment
from mls_driver.mls.extensions import ExternalSender, check_extensions
from mls_driver.mls.leaves import check_features, check_key_package, check_leaf, check_signature_key
from mls_driver.mls.messages import (
    Add,
    AuthenticatedContent,
    Commit,
    ExternalInit,
    FramedContent,
    GroupContext,
    GroupContextExtensions,
    GroupInfo,
    MLSMessage,
    PrivateMessage,
    PublicMessage,
    ReInit,
    Remove,
    Update,
    UpdatePath,
    Welcome,
)
from mls_driver.mls.nodes import RATCHET_TREE, KeyPackage, LeafNode
from mls_driver.mls.numbering import Numbering, show_number
from mls_driver.mls.policy import Policy, Stuck, Violation
from mls_driver.mls.registry import MLS10, LeafNodeSource, SenderType
from mls_driver.mls.rules import Level
from mls_driver.mls.state import PublicState, encoded_tree
from mls_driver.mls.suites import ALL_SUITES, SUITES, CipherSuite
from mls_driver.mls.tree import RatchetTree, decode_nodes
from mls_driver.mls.tree_checks import check_tree
from mls_driver.transcript.packets import join


@dataclass(frozen=True)
class Known:
    """What the user knows that the packet does not say."""

    now: int
    suites: Numbering = field(default_factory=lambda: ALL_SUITES)
    suite: CipherSuite | None = None
    group_id: bytes | None = None
    tree: bytes = b""


@dataclass
class Checked:
    broken: list[Violation] = field(default_factory=list)
    # What was checked, what could not be and what was assumed, each once and in order
    remarks: dict[str, None] = field(default_factory=dict)

    @property
    def breaks_a_must(self) -> bool:
        return any(level(violation) is Level.MUST for violation in self.broken)


def level(violation: Violation) -> Level:
    """Receivers differ on default types in capabilities, but the sender MUST NOT list them."""
    return Level.MUST if violation.rule is rules.LEAF_DEFAULTS else violation.rule.level


def check(roots: Iterable[Field], known: Known) -> Checked:
    checker = _Checker(known)
    for root in roots:
        checker.visit(root, "")
    return checker.result


def is_tree(field: Field) -> bool:
    whole = not isinstance(field.value, Incomplete)
    return whole and (field.codec is RATCHET_TREE or field.name == "tree")


class _Checker:
    def __init__(self, known: Known) -> None:
        self.known = known
        self.result = Checked()

    def remark(self, text: str) -> None:
        self.result.remarks[text] = None

    def violations(self, checks: Callable[[Environment], object]) -> list[Violation]:
        found: list[Violation] = []
        try:
            with suppress(Stuck):
                checks(Environment(os.urandom, lambda: self.known.now, Policy((), found)))
        except Violation as violation:
            found.append(violation)
        # Damage inside an extension is reported with its offset, as any other damage is.
        return [violation for violation in found if not isinstance(violation, DecodeError)]

    def report(self, found: Iterable[Violation], path: str, own_name: str = "") -> None:
        """The checks call the struct `own_name`, which is at `path` here."""
        for violation in found:
            inner = violation.field.removeprefix(own_name).lstrip(".")
            violation.field = join(path, inner).rstrip(".")
            if violation.rule is rules.LIFETIME:
                span = re.sub(r"\d+", lambda seconds: date(int(seconds[0])), violation.found)
                violation.found = f"{span}, and it is now {date(self.known.now)}"
            if violation.rule is rules.LEAF_DEFAULTS:
                violation.expected = (
                    "no extension type from 1 to 5, and no proposal type from 1 to 7"
                )
            self.result.broken.append(violation)

    def run(self, checks: Callable[[Environment], object], path: str, own_name: str = "") -> None:
        self.report(self.violations(checks), path, own_name)

    def visit(self, field: Field, path: str, content: FramedContent | None = None) -> None:
        """`content` is the FramedContent that the field is in, if it is in one."""
        value = field.value
        if isinstance(value, KeyPackage):
            return self.key_package(value, path)
        if isinstance(value, GroupInfo):
            return self.group_info(value, path)
        if is_tree(field):
            return self.tree(RATCHET_TREE.write(value), path)
        if isinstance(value, LeafNode):
            return self.leaf(value, LeafNodeSource(value.leaf_node_source), path, None)
        if isinstance(value, Update):
            return self.leaf(
                value.leaf_node, LeafNodeSource.UPDATE, join(path, "leaf_node"), content
            )
        if isinstance(value, UpdatePath):
            return self.leaf(
                value.leaf_node, LeafNodeSource.COMMIT, join(path, "leaf_node"), content
            )
        if isinstance(value, FramedContent):
            content = value
        self.run(lambda env: self.outer(value, env.policy), path)
        for child in children(field):
            self.visit(child, join(path, child.name), content)

    def outer(self, value: object, policy: Policy) -> None:
        """The checks on a struct that has other structs to check inside it."""
        if isinstance(value, MLSMessage | GroupContext):
            policy.equal(rules.VERSION, "version", MLS10, value.version)
        if isinstance(value, GroupContext | GroupContextExtensions | ReInit):
            check_extensions(value.extensions, "GroupContext", policy)
        elif isinstance(value, PublicMessage):
            framing.check_not_application(value.content, policy)
            self.signature(value.authenticated, policy)
        elif isinstance(value, AuthenticatedContent):
            self.signature(value, policy)
        elif isinstance(value, Commit):
            needing = Update | Remove | ExternalInit | GroupContextExtensions
            needed = any(isinstance(item.proposal, needing) for item in value.proposals)
            if value.path is None and (needed or not value.proposals):
                policy.broken(rules.PATH_REQUIRED, "path", "an UpdatePath", "none")
        elif isinstance(value, PrivateMessage | Welcome):
            self.remark(f"Not checked: what the {type(value).__name__} encrypts.")
        elif isinstance(value, UnknownProposal):
            self.remark(
                f"Proposal type {value.proposal_type:#06x} is unknown."
                " Its body is read as one opaque vector, which is the convention."
            )
        elif isinstance(value, ExternalSender) and (suite := self.known.suite):
            check_signature_key(suite, value.signature_key, "", policy)

    def signature(self, signed: AuthenticatedContent, policy: Policy) -> None:
        """Only one who asks to be added signs with a key that the message itself holds."""
        content = signed.content
        if content.sender.sender_type != SenderType.NEW_MEMBER_PROPOSAL:
            self.remark("Not checked: the message's signature and tags, which need the group.")
        elif not isinstance(content.proposal, Add):
            policy.broken(rules.NEW_MEMBER_ADD, "content")
        elif suite := self.suite(content.proposal.key_package.cipher_suite):
            key = content.proposal.key_package.leaf_node.signature_key
            unused = GroupContext(MLS10, suite.id, b"", 0, b"", b"")
            if not framing.is_signed(suite, signed, unused, key):
                policy.broken(rules.SIGNATURE, "signature")
            self.remark("Checked: the message's signature.")

    def suite(self, number: int) -> CipherSuite | None:
        if number not in self.known.suites:
            self.remark(
                f"Not checked: keys, signatures and hashes, as cipher suite {number:#06x} is"
                " unknown. If it is a vendor's own number, name the vendor with --profile."
            )
        elif number not in SUITES:
            name = self.known.suites[number].name
            self.remark(f"Cipher suite {show_number(number)} is read as {name}.")
        return self.known.suites.get(number)

    def key_package(self, package: KeyPackage, path: str) -> None:
        if suite := self.suite(package.cipher_suite):
            self.run(lambda env: check_key_package(env, suite, package), path, "key_package")
            self.remark("Checked: the KeyPackage's signatures, keys, lifetime and capabilities.")
        else:
            place = join(path, "leaf_node")
            self.run(lambda env: check_features(package.leaf_node, "", env.policy), place)

    def group_info(self, info: GroupInfo, path: str) -> None:
        suite, tree = self.suite(info.group_context.cipher_suite), self.known.tree
        if suite is None:
            return
        found = self.violations(
            lambda env: PublicState.from_group_info(suite, info, tree, env.policy)
        )
        self.report((v for v in found if v.rule is not rules.TREE_PRESENT), path)
        if encoded_tree(info, tree):
            self.remark("Checked: the GroupInfo's signature, its tree hash and the whole tree.")
        else:
            self.remark("Not checked: the GroupInfo's signature and tree hash. Give --tree.")

    def leaf(
        self, leaf: LeafNode, source: LeafNodeSource, path: str, content: FramedContent | None
    ) -> None:
        placed = content is not None and content.sender.sender_type == SenderType.MEMBER
        binding = (content.group_id, content.sender.leaf_index) if content else (b"", 0)
        found = self.under_its_suite(
            [leaf], lambda env, suite: check_leaf(env, suite, leaf, source, "", *binding)
        )
        if found is None:
            self.run(lambda env: check_features(leaf, "", env.policy), path)
            return
        if placed or leaf.leaf_node_source == LeafNodeSource.KEY_PACKAGE:
            self.remark("Checked: the leaf's signature, keys and capabilities.")
        else:
            found = [v for v in found if v.rule is not rules.LEAF_SIGNATURE]
            self.remark("Not checked: the leaf's signature, which covers its place in a group.")
        self.report(found, path)

    def tree(self, encoded: bytes, path: str) -> None:
        try:
            nodes = decode_nodes(encoded)
        except Violation:
            return  # reported as damage
        leaves = {i // 2: node for i, node in enumerate(nodes) if isinstance(node, LeafNode)}
        group_id = self.known.group_id

        def checks(env: Environment, suite: CipherSuite) -> None:
            tree = RatchetTree.decode(suite, encoded, env.policy)
            check_tree(tree, group_id or b"", (), env.policy)

        found = self.under_its_suite(list(leaves.values()), checks)
        if found is None:
            return
        self.remark("Checked: the tree's parent hashes, unmerged leaves, keys and capabilities.")
        bound = {
            f"leaf[{index}].signature"
            for index, leaf in leaves.items()
            if group_id is None and leaf.leaf_node_source != LeafNodeSource.KEY_PACKAGE
        }
        if bound:
            self.remark(
                "Not checked: signatures of leaves from commits and Updates. Give --group-id."
            )
        self.report((v for v in found if v.field not in bound), path)

    def under_its_suite(
        self, leaves: list[LeafNode], checks: Callable[[Environment, CipherSuite], None]
    ) -> list[Violation] | None:
        """Leaves do not name their suite. Of those that their keys fit, the kindest is taken."""
        if given := self.known.suite:
            return self.violations(lambda env: checks(env, given))
        best: tuple[CipherSuite, list[Violation]] | None = None
        for suite in self.known.suites.values():
            if not any(_keys_fit(suite, leaf) for leaf in leaves[:4]):
                continue
            found = self.violations(lambda env: checks(env, suite))  # noqa: B023
            if best is None or len(found) < len(best[1]):
                best = suite, found
            if not found:
                break
        if best is None:
            self.remark("Not checked: signatures and hashes, as the keys fit no known suite.")
            return None
        number = show_number(best[0].id)
        self.remark(f"The keys fit cipher suite {number}. To check as another, give --suite.")
        return best[1]


def _keys_fit(suite: CipherSuite, leaf: LeafNode) -> bool:
    encrypts = suite.kem.is_public_key(leaf.encryption_key)
    return encrypts and suite.signature.is_public_key(leaf.signature_key)
