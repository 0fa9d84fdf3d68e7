"""The choices that RFC 9420 leaves to a sender, and that the embedded client can make.

A choice applies wherever it can, so a client that cannot take it fails on every seed. Its values
come from the packet's own keys and signatures, and so from the seed.

Nothing here is a thing that a receiver may refuse. That rules out skipped generations, a mix of
wire formats and long lifetimes, on each of which the RFC lets an application set its own limit.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import fields
from random import Random
from typing import Any, NamedTuple

from mls_driver.mls.environment import NO_HOOKS, Hooks
from mls_driver.mls.extensions import make_extension
from mls_driver.mls.leaves import FOREVER
from mls_driver.mls.messages import (
    FramedContent,
    GroupInfo,
    PreSharedKey,
    PrivateMessageContent,
    Update,
    Welcome,
)
from mls_driver.mls.nodes import Extension, Extensions, KeyPackage, LeafNode
from mls_driver.mls.proposals import Proposed
from mls_driver.mls.registry import GREASE, ContentType, ExtensionType, LeafNodeSource

_GREASE = sorted(GREASE)
_UNKNOWN = range(0xFF10, 0xFF80)  # for private use in every registry (section 17)
# Each takes its own part of the private range, so that one choice leaves another's alone.
_SIZED = {0xFF80: 63, 0xFF81: 64, 0xFF82: 16383, 0xFF83: 16384}  # the length for each type


class SenderChoice(NamedTuple):
    section: str
    summary: str
    hooks: Hooks
    # It changes what a commit covers or leads to, or costs much, so it is never drawn.
    special: bool = False


def _new_leaves(edit: Callable[[LeafNode, Random], LeafNode]) -> Callable[[LeafNode], LeafNode]:
    """Edits a leaf when it is first made. Its successors inherit the result."""

    def hook(leaf: LeafNode) -> LeafNode:
        if leaf.leaf_node_source != LeafNodeSource.KEY_PACKAGE:
            return leaf
        return edit(leaf, Random(leaf.wire))

    return hook


def _listing(leaf: LeafNode, field: str, values: Iterable[int]) -> LeafNode:
    """With these values first in one list of its capabilities, where they are in a reader's way."""
    listed = dict.fromkeys((*values, *getattr(leaf.capabilities, field)))
    return leaf.replace(capabilities=leaf.capabilities.replace(**{field: tuple(listed)}))


def _capabilities(pool: Sequence[int], *names: str) -> Hooks:
    def edit(leaf: LeafNode, random: Random) -> LeafNode:
        for name in names:
            leaf = _listing(leaf, name, random.sample(pool, 2))
        return leaf

    return Hooks(leaf_node=_new_leaves(edit))


def _filled(kind: int, random: Random) -> Extension:
    return Extension(kind, random.randbytes(random.randint(1, 40)))


def _leaf_extension(pool: Sequence[int]) -> Hooks:
    def edit(leaf: LeafNode, random: Random) -> LeafNode:
        kind = random.choice(pool)
        leaf = _listing(leaf, "extensions", [kind])
        return leaf.replace(extensions=(_filled(kind, random), *leaf.extensions))

    return Hooks(leaf_node=_new_leaves(edit))


def _package_extension(pool: Sequence[int]) -> Hooks:
    """Section 10 has the leaf list the types of its KeyPackage's extensions too."""

    def edit(package: KeyPackage) -> KeyPackage:
        kind = next(kind for kind in package.leaf_node.capabilities.extensions if kind in pool)
        extension = _filled(kind, Random(package.init_key))
        return package.replace(extensions=(extension, *package.extensions))

    return Hooks(leaf_node=_capabilities(pool, "extensions").leaf_node, key_package=edit)


def _info_extension(pool: Sequence[int]) -> Hooks:
    def edit(info: GroupInfo) -> GroupInfo:
        random = Random(info.confirmation_tag)
        return info.replace(extensions=(_filled(random.choice(pool), random), *info.extensions))

    return Hooks(group_info=edit)


def _sized(*kinds: int) -> Extensions:
    return tuple(Extension(kind, bytes(_SIZED[kind])) for kind in kinds or _SIZED)


def _sized_leaf(leaf: LeafNode, random: Random) -> LeafNode:
    short = _sized(*(kind for kind, length in _SIZED.items() if length <= 64))
    return _listing(leaf, "extensions", _SIZED).replace(extensions=(*leaf.extensions, *short))


def _with_application_id(leaf: LeafNode, random: Random) -> LeafNode:
    extension = make_extension(ExtensionType.APPLICATION_ID, random.randbytes(16))
    return leaf.replace(extensions=(*leaf.extensions, extension))


def _changed_successor(leaf: LeafNode) -> LeafNode:
    if leaf.leaf_node_source == LeafNodeSource.KEY_PACKAGE:
        return leaf
    return _listing(leaf, "cipher_suites", leaf.capabilities.cipher_suites[-1:])


def _descending(extensions: Extensions) -> Extensions:
    return tuple(sorted(extensions, key=lambda extension: -extension.extension_type))


def _unsorted_leaf(leaf: LeafNode, random: Random) -> LeafNode:
    leaf = _listing(leaf, "cipher_suites", leaf.capabilities.cipher_suites[::-1])
    return leaf.replace(extensions=_descending(leaf.extensions))


def _shorter_life(leaf: LeafNode, random: Random) -> LeafNode:
    if leaf.lifetime is None or leaf.lifetime == FOREVER:  # no date may go into the leaf
        return leaf
    start, end = leaf.lifetime.not_before, leaf.lifetime.not_after
    cut = random.randint(1, (end - start) // 2)
    return leaf.replace(lifetime=leaf.lifetime.replace(not_after=end - cut))


def _padding(least: int, most: int) -> Hooks:
    def edit(content: PrivateMessageContent) -> PrivateMessageContent:
        length = Random(content.signature).randint(least, most)
        return content.replace(padding=content.padding + bytes(length))

    return Hooks(private_content=edit)


def _with_authenticated_data(content: FramedContent) -> FramedContent:
    if content.content_type == ContentType.APPLICATION:  # there the request sets it
        return content
    random = Random(content.wire)
    return content.replace(authenticated_data=random.randbytes(random.randint(1, 80)))


def _values_first(proposals: Sequence[Proposed]) -> list[Proposed]:
    return sorted(proposals, key=lambda proposed: bool(proposed.reference))


def _types_reversed(proposals: Sequence[Proposed]) -> list[Proposed]:
    """Those of one type keep their order, which decides the leaves and the PSK secret."""
    types = list(dict.fromkeys(type(proposed.proposal) for proposed in proposals))
    return sorted(proposals, key=lambda proposed: -types.index(type(proposed.proposal)))


def _inlined(proposals: Sequence[Proposed]) -> list[Proposed]:
    """An Update is its sender's own, and a PSK's nonce must not be used again."""
    return [
        proposed
        if isinstance(proposed.proposal, Update | PreSharedKey)
        else proposed._replace(reference=b"")
        for proposed in proposals
    ]


def _entries_reversed(welcome: Welcome) -> Welcome:
    return welcome.replace(secrets=welcome.secrets[::-1])


def _rotating(source: LeafNodeSource) -> Hooks:
    return Hooks(new_signature_key=lambda rotates, where: rotates or where == source)


# They are applied in this order, so those that sort a list come after those that add to it.
CHOICES = {
    "padding": SenderChoice(
        "6.3.1", "Pads each PrivateMessage with up to 255 bytes", _padding(1, 255)
    ),
    "long-padding": SenderChoice(
        "6.3.1", "Pads with over 16 KiB", _padding(1 << 14, 1 << 15), special=True
    ),
    "handshake-data": SenderChoice(
        "6",
        "Puts authenticated data on proposals and commits",
        Hooks(content=_with_authenticated_data),
    ),
    "grease-suites": SenderChoice(
        "13.5", "Lists GREASE cipher suites", _capabilities(_GREASE, "cipher_suites")
    ),
    "grease-extension-types": SenderChoice(
        "13.5", "Lists GREASE extension types", _capabilities(_GREASE, "extensions")
    ),
    "grease-proposal-types": SenderChoice(
        "13.5", "Lists GREASE proposal types", _capabilities(_GREASE, "proposals")
    ),
    "grease-credential-types": SenderChoice(
        "13.5", "Lists GREASE credential types", _capabilities(_GREASE, "credentials")
    ),
    "grease-leaf-extension": SenderChoice(
        "13.5", "Has a GREASE extension in its leaf, and lists it", _leaf_extension(_GREASE)
    ),
    "grease-key-package-extension": SenderChoice(
        "13.5", "Has one in its KeyPackage, and lists it", _package_extension(_GREASE)
    ),
    "grease-group-info-extension": SenderChoice(
        "13.5", "Has one in each GroupInfo, also in a Welcome's", _info_extension(_GREASE)
    ),
    "unknown-capabilities": SenderChoice(
        "13.4",
        "Lists suites, extensions, proposals and credentials from the private range",
        _capabilities(_UNKNOWN, "cipher_suites", "extensions", "proposals", "credentials"),
    ),
    "unknown-versions": SenderChoice(
        "13.4", "Lists other protocol versions before mls10", _capabilities(_UNKNOWN, "versions")
    ),
    "unknown-leaf-extension": SenderChoice(
        "13.4", "Has a private extension in its leaf, and lists it", _leaf_extension(_UNKNOWN)
    ),
    "unknown-key-package-extension": SenderChoice(
        "13.4", "Has one in its KeyPackage, and lists it", _package_extension(_UNKNOWN)
    ),
    "unknown-group-info-extension": SenderChoice(
        "13.4", "Has one in each GroupInfo, also in a Welcome's", _info_extension(_UNKNOWN)
    ),
    "extension-lengths": SenderChoice(
        "2.1.2",
        "Sends private extensions of 63, 64, 16383 and 16384 bytes",
        Hooks(
            leaf_node=_new_leaves(_sized_leaf),
            key_package=lambda package: package.replace(extensions=package.extensions + _sized()),
            group_info=lambda info: info.replace(extensions=info.extensions + _sized()),
        ),
        special=True,
    ),
    "application-id": SenderChoice(
        "5.3.3",
        "Has an application_id in its leaf",
        Hooks(leaf_node=_new_leaves(_with_application_id)),
    ),
    "changing-leaves": SenderChoice(
        "12.1.2",
        "Changes the order of its suites in each Update and path",
        Hooks(leaf_node=_changed_successor),
    ),
    "list-order": SenderChoice(
        "13.4",
        "Lists its suites and its extensions in descending order",
        Hooks(
            leaf_node=_new_leaves(_unsorted_leaf),
            group_info=lambda info: info.replace(extensions=_descending(info.extensions)),
        ),
    ),
    "short-lifetimes": SenderChoice(
        "7.2", "Cuts up to half off each lifetime", Hooks(leaf_node=_new_leaves(_shorter_life))
    ),
    "signature-key-in-update": SenderChoice(
        "5.3.1", "Takes a new signature key in each Update", _rotating(LeafNodeSource.UPDATE)
    ),
    "signature-key-in-path": SenderChoice(
        "5.3.1", "Takes a new signature key in each path", _rotating(LeafNodeSource.COMMIT)
    ),
    "optional-paths": SenderChoice(
        "12.4", "Sends a path in every commit", Hooks(use_path=lambda _: True), special=True
    ),
    "proposal-order": SenderChoice(
        "12.3",
        "Lists a commit's proposals with their types in reverse order",
        Hooks(proposals=_types_reversed),
    ),
    "values-first": SenderChoice(
        "12.4",
        "Lists proposals by value before those by reference",
        Hooks(proposals=_values_first),
        special=True,
    ),
    "inline-proposals": SenderChoice(
        "12.4",
        "Commits by value what it was given by reference",
        Hooks(proposals=_inlined),
        special=True,
    ),
    "welcome-order": SenderChoice(
        "12.4.3.1", "Lists a Welcome's entries in reverse order", Hooks(welcome=_entries_reversed)
    ),
}

ORDINARY = tuple(name for name, choice in CHOICES.items() if not choice.special)
# Those that other implementations are known to make, for a rerun that stands in for one of them
COMMON = (
    "padding",
    "grease-leaf-extension",
    "grease-key-package-extension",
    "grease-group-info-extension",
)


def drawn(seed: str) -> frozenset[str]:
    """A few choices for a run of any script. With all at once, one refusal would hide the rest."""
    return frozenset(Random(seed).sample(ORDINARY, 4))


def hooks_for(choices: Iterable[str]) -> Hooks:
    """The hooks that make all of these choices."""
    chosen = [CHOICES[name].hooks for name in sorted(choices, key=list(CHOICES).index)]
    chained = {}
    for field in fields(Hooks):
        edits = [getattr(hooks, field.name) for hooks in chosen]
        if edits := [edit for edit in edits if edit is not getattr(NO_HOOKS, field.name)]:
            chained[field.name] = _in_turn(edits)
    return Hooks(**chained)


def _in_turn(edits: list[Callable[..., Any]]) -> Callable[..., Any]:
    def edit_all(value: Any, *context: Any) -> Any:
        for edit in edits:
            value = edit(value, *context)
        return value

    return edit_all
