"""A group's public state in one epoch, and who may say what in it (sections 6.1 and 12.4.3)."""

from dataclasses import dataclass
from functools import cached_property, lru_cache

from mls_driver.mls import framing, rules
from mls_driver.mls.extensions import check_extensions, extension_data, external_senders
from mls_driver.mls.key_schedule import interim_transcript_hash
from mls_driver.mls.leaves import check_signature_key
from mls_driver.mls.messages import (
    Add,
    AuthenticatedContent,
    ExternalInit,
    FramedContent,
    GroupContext,
    GroupInfo,
    ReInit,
    Update,
)
from mls_driver.mls.policy import Policy
from mls_driver.mls.registry import MLS10, ExtensionType, ProposalType, SenderType
from mls_driver.mls.suites import CipherSuite
from mls_driver.mls.tree import RatchetTree
from mls_driver.mls.tree_checks import check_tree


@dataclass(frozen=True)
class PublicState:
    context: GroupContext
    tree: RatchetTree
    confirmation_tag: bytes
    reinit: ReInit | None = None  # the proposal that ended the group

    @property
    def suite(self) -> CipherSuite:
        return self.tree.suite

    @cached_property
    def interim_transcript_hash(self) -> bytes:
        confirmed = self.context.confirmed_transcript_hash
        return interim_transcript_hash(self.suite, confirmed, self.confirmation_tag)

    @classmethod
    def from_group_info(
        cls, suite: CipherSuite, info: GroupInfo, external_tree: bytes, policy: Policy
    ) -> "PublicState":
        """The state that a GroupInfo describes, checked as far as one can without secrets."""
        context = info.group_context
        policy.equal(rules.VERSION, "group_context.version", MLS10, context.version)
        policy.equal(rules.INFO_SUITE, "group_context.cipher_suite", suite.id, context.cipher_suite)
        check_extensions(context.extensions, "GroupContext", policy)
        check_extensions(info.extensions, "GroupInfo", policy)
        encoded = encoded_tree(info, external_tree)
        if not encoded:
            raise policy.fatal(rules.TREE_PRESENT, "ratchet_tree")
        tree = RatchetTree.decode(suite, encoded, policy)
        check_signer(info, tree, policy)
        policy.equal(rules.TREE_HASH, "group_context.tree_hash", tree.hash, context.tree_hash)
        check_tree(tree, context.group_id, context.extensions, policy)
        return cls(context, tree, info.confirmation_tag)

    def authenticate(self, signed: AuthenticatedContent, policy: Policy) -> None:
        """Checks that the sender may send this content, and that it did."""
        if self.reinit:
            policy.broken(rules.AFTER_REINIT, "epoch")
        key = self.signature_key(signed.content, policy)
        if key is None or not policy.verify:
            return
        if not framing.is_signed(self.suite, signed, self.context, key):
            check_signature_key(self.suite, key, "sender", policy)
            policy.broken(rules.SIGNATURE, "signature")

    def signature_key(self, content: FramedContent, policy: Policy) -> bytes | None:
        sender, proposal = content.sender, content.proposal
        if sender.sender_type == SenderType.MEMBER:
            if leaf := self.tree.leaf(sender.leaf_index):
                return leaf.signature_key
            policy.broken(rules.SENDER_LEAF, "sender.leaf_index", found=sender.leaf_index)
        elif sender.sender_type == SenderType.EXTERNAL:
            if proposal is None:
                policy.broken(rules.EXTERNAL_CONTENT, "content_type", found=content.content_type)
            elif isinstance(proposal, Update | ExternalInit):
                kind = ProposalType(proposal.proposal_type).name.lower()
                policy.broken(rules.EXTERNAL_TYPE, "proposal.proposal_type", found=kind)
            senders = external_senders(self.context.extensions)
            if sender.sender_index < len(senders):
                return senders[sender.sender_index].signature_key
            limit = f"below {len(senders)}"
            policy.broken(rules.EXTERNAL_INDEX, "sender.sender_index", limit, sender.sender_index)
        elif sender.sender_type == SenderType.NEW_MEMBER_PROPOSAL:
            if isinstance(proposal, Add):
                return proposal.key_package.leaf_node.signature_key
            policy.broken(rules.NEW_MEMBER_ADD, "content")
        elif content.commit is None:
            policy.broken(rules.NEW_MEMBER_COMMIT, "content_type", found=content.content_type)
        elif content.commit.path is None:
            policy.broken(rules.EXTERNAL_PATH, "commit.path")
        else:
            return content.commit.path.leaf_node.signature_key
        return None


def encoded_tree(info: GroupInfo, external_tree: bytes) -> bytes:
    """The tree that a joiner uses: the one inside the GroupInfo, if there is one."""
    return extension_data(info.extensions, ExtensionType.RATCHET_TREE) or external_tree


@lru_cache(maxsize=4)
def _is_signed(suite: CipherSuite, info: GroupInfo, key: bytes) -> bool:
    return suite.verify_with_label(key, b"GroupInfoTBS", info.tbs, info.signature)


def check_signer(info: GroupInfo, tree: RatchetTree, policy: Policy) -> None:
    signer = tree.leaf(info.signer)
    if signer is None:
        policy.broken(rules.INFO_SIGNER, "signer", found=info.signer)
    elif policy.verify and not _is_signed(tree.suite, info, signer.signature_key):
        check_signature_key(tree.suite, signer.signature_key, f"leaf[{info.signer}]", policy)
        policy.broken(rules.INFO_SIGNATURE, "signature")
