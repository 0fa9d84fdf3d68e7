"""What a client takes from outside: randomness, the time, its policy, and hooks."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, TypeVar

from mls_driver.mls.messages import (
    AuthenticatedContent,
    Framed,
    FramedContent,
    GroupContext,
    GroupInfo,
    GroupSecrets,
    PreSharedKeyID,
    PrivateMessageContent,
    SenderData,
    UpdatePath,
    Welcome,
)
from mls_driver.mls.nodes import Extensions, KeyPackage, LeafNode, ParentNode
from mls_driver.mls.numbering import Numbering
from mls_driver.mls.policy import CLIENT, Policy
from mls_driver.mls.suites import SUITES, Random
from mls_driver.mls.tree import RatchetTree

if TYPE_CHECKING:
    from mls_driver.mls.proposals import Proposed

T = TypeVar("T")
Edit = Callable[[T], T]
Psks = list[tuple[PreSharedKeyID, bytes]]


def _keep(value: T, *context: Any) -> T:
    return value


@dataclass(frozen=True)
class Hooks:
    """Points at which a value can be replaced while a message is built.

    Each hook gets the correct value first, and returns the one to use. All that follows (hashes,
    signatures, encryption) is computed from the result, so a message can break exactly one rule.
    """

    # Before and after signing
    leaf_node: Edit[LeafNode] = _keep
    leaf_binding: Edit[tuple[bytes, int]] = _keep  # the group ID and leaf index that are signed
    signed_leaf_node: Edit[LeafNode] = _keep
    key_package: Edit[KeyPackage] = _keep
    signed_key_package: Edit[KeyPackage] = _keep
    content: Edit[FramedContent] = _keep
    signed_content: Edit[AuthenticatedContent] = _keep
    group_info: Edit[GroupInfo] = _keep
    signed_group_info: Edit[GroupInfo] = _keep

    # Framing
    confirmation_tag: Edit[bytes] = _keep
    private_content: Edit[PrivateMessageContent] = _keep
    generation: Edit[int] = _keep  # the one whose key is used
    reuse_guard: Edit[bytes] = _keep
    sender_data: Edit[SenderData] = _keep  # what the message then claims
    message: Edit[Framed] = _keep

    # Whether a member's new leaf has a new signature key. It also gets the leaf's source.
    new_signature_key: Callable[[bool, int], bool] = _keep

    # Making a commit
    proposals: "Edit[Sequence[Proposed]]" = _keep
    use_path: Edit[bool] = _keep
    path_parents: Edit[dict[int, ParentNode]] = _keep  # by node index, before parent hashes
    path_secret: Callable[[bytes, int], bytes] = _keep  # as encrypted; also gets its node index
    update_path: Edit[UpdatePath] = _keep
    group_secrets: Edit[GroupSecrets] = _keep
    welcome: Edit[Welcome] = _keep
    encoded_tree: Callable[[bytes, RatchetTree], bytes] = _keep

    # Making or processing a commit: two clients with the same hook agree with each other
    extensions: Callable[[Extensions, Extensions], Extensions] = _keep  # also gets the old ones
    applied_tree: Callable[[RatchetTree, RatchetTree], RatchetTree] = _keep  # and the old one
    excluded_leaves: Edit[frozenset[int]] = _keep  # those that get no path secret
    merged_tree: Edit[RatchetTree] = _keep  # with the path
    path_context: Callable[[GroupContext, GroupContext], GroupContext] = _keep  # and the old one
    # Of a path. It also gets the new tree and the last path secret.
    commit_secret: Callable[[bytes, RatchetTree, bytes], bytes] = _keep
    next_context: Edit[GroupContext] = _keep
    psks: Edit[Psks] = _keep  # also when joining

    # Reported secrets
    exported_secret: Edit[bytes] = _keep


NO_HOOKS = Hooks()


@dataclass(frozen=True)
class Environment:
    random: Random
    now: Callable[[], int] | None = None  # seconds since 1970; None leaves lifetimes unchecked
    policy: Policy = CLIENT
    hooks: Hooks = NO_HOOKS
    dated: bool = False  # its leaves have an ordinary lifetime, which starts from `now`
    suites: Numbering = field(default_factory=SUITES.copy)  # those that it supports
