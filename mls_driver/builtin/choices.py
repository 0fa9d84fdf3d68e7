"""The choices that RFC 9420 leaves to a sender, and that the embedded client can make."""

from collections.abc import Callable, Iterable
from dataclasses import fields
from typing import Any

from mls_driver.mls.environment import NO_HOOKS, Hooks
from mls_driver.mls.nodes import Extension, LeafNode
from mls_driver.mls.registry import GREASE

_GREASE = Extension(min(GREASE), b"")


def _greased(leaf: LeafNode) -> LeafNode:
    listed = leaf.capabilities.replace(extensions=(_GREASE.extension_type,))
    return leaf.replace(capabilities=listed, extensions=(_GREASE,))


CHOICES = {
    "GREASE in leaves": Hooks(leaf_node=_greased),
    "GREASE in GroupInfo": Hooks(
        group_info=lambda info: info.replace(extensions=(*info.extensions, _GREASE))
    ),
    "padding": Hooks(private_content=lambda content: content.replace(padding=bytes(37))),
}


def hooks_for(choices: Iterable[str]) -> Hooks:
    """The hooks that make all of these choices."""
    chosen = [CHOICES[name] for name in sorted(choices)]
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
