"""Have an object or a mesh's shape keys play another action, until an ExitStack closes."""

from contextlib import ExitStack
from typing import Any

from .animation import SLOTTED, Curves
from .datablocks import restore_later


def switch_action(stack: ExitStack, owner: Any, curves: Curves | None) -> None:
    """Make these curves the active action, or leave the owner with none."""
    if not owner.animation_data:
        owner.animation_data_create()
        stack.callback(owner.animation_data_clear)
    animation_data = owner.animation_data
    if animation_data.use_tweak_mode:  # in which the action is read-only
        restore_later(stack, animation_data, "use_tweak_mode")
        animation_data.use_tweak_mode = False
    slot = ["action_slot"] if SLOTTED and animation_data.action else []
    restore_later(stack, animation_data, "action", *slot)
    if curves:
        curves.play_on(owner)
    else:
        animation_data.action = None


def play_only(stack: ExitStack, owner: Any, curves: Curves | None) -> None:
    """Let nothing but these curves animate the owner: no NLA strip, and no blending."""
    switch_action(stack, owner, curves)
    animation_data = owner.animation_data
    restore_later(stack, animation_data, "use_nla", "action_blend_type", "action_influence")
    animation_data.use_nla = False
    animation_data.action_blend_type = "REPLACE"
    animation_data.action_influence = 1
