"""The rig's custom properties from which the flesh's shape keys take their values, and their curves in an action.

Blender leaves a property at its last value while nothing keys it. So each action with flesh also keys a stamp, and a
driver on each mesh, the gate, silences its shape keys unless what now plays was simulated for them.
"""

from typing import Any, NamedTuple

import bpy
import numpy as np

from ...solver.arrays import Array
from ...solver.flesh.exchange import FleshAnimation
from ..blender.animation import Curves, all_curves_of, playing_strips
from ..blender.drivers import IS_KEYED, PLAYBACK_PATHS, drive_by_paths
from .artists_curves import artists_curves
from .cyclic_actions import repeat_alike
from .stopped_tissue import free_tissue

# On a rig: arrays with an entry for each shape key, which are the fields of a `FleshAnimation`.
VOLUME = "flesh_volume"
JIGGLE = "flesh_jiggle"
COMIC_JIGGLE = "flesh_comic"
OWN = "flesh_own"
KEYED_STAMP = "flesh_stamp"  # on a rig: the basis and the number of the stamp
KEYED = (VOLUME, JIGGLE, COMIC_JIGGLE, OWN, KEYED_STAMP)
GATE = "flesh_playing"  # on a mesh's shape keys: the number of the stamp that plays, or zero for silence

STAMP = "fleshout_flesh"  # on an action
GROUP = "Flesh"  # of its curves
SIMULATED_FOR = "fleshout_simulated_for"  # on a character's action, as `freshness.py` describes it


class Stamp(NamedTuple):
    """What an action's flesh was simulated for."""

    basis: int  # a checksum of the shape keys that all takes on a figure share
    number: int  # from 1, among the actions of that basis; it tells whose own keys play
    full: bool  # or else quick


def stamp_of(action: Any) -> Stamp | None:
    stored = action.get(STAMP) if action else None
    return Stamp(stored["basis"], stored["number"], bool(stored["full"])) if stored else None


def stamped_actions(basis: int | None) -> dict[Any, Stamp]:
    """Return the file's actions that have flesh for that basis, with their stamps."""
    stamps = {action: stamp_of(action) for action in bpy.data.actions}
    return {action: stamp for action, stamp in stamps.items() if stamp and stamp.basis == basis}


def played_actions(rig: Any) -> list[Any]:
    """Return the rig's active action, and then those of its NLA strips from the top down."""
    if not rig.animation_data:
        return []
    actions = [rig.animation_data.action, *(strip.action for strip in reversed(playing_strips(rig)))]
    return [action for action in actions if action]


def key_flesh(rig: Any, curves: Curves, frames: Array, animation: FleshAnimation, stamp: Stamp) -> None:
    """Replace the action's flesh with values at (F,) frames."""
    unkey_flesh(curves.action)
    stamp_values = np.array([[stamp.basis, stamp.number]], float)
    new_curves = []
    for name, values in zip(KEYED, (animation.volume, animation.jiggle, animation.comic, animation.own, stamp_values)):
        count = values.shape[1]
        if len(rig.get(name, ())) < count:  # it never shrinks, since another take may have more keys of its own
            rig[name] = [0.0] * count
        curves.key(f'["{name}"]', GROUP, frames[: len(values)], values)
        new_curves += [curves.find(f'["{name}"]', index) for index in range(count)]
    repeat_alike(new_curves, artists_curves(rig, curves.action), frames)
    curves.action[STAMP] = stamp._asdict()


def unkey_flesh(action: Any) -> None:
    """Remove the action's flesh, if it has any, and give it its whole tissue back."""
    if action.library or STAMP not in action:
        return
    del action[STAMP]
    action.pop(SIMULATED_FOR, None)
    free_tissue(action)
    for curves in all_curves_of(action):
        for name in KEYED:
            curves.remove(f'["{name}"]')


def add_gate(shape_keys: Any, rig: Any, basis: int) -> None:
    """Let the keyed flesh through if it is of this basis, something is keying it, and the rig is not at rest.

    The gate cannot be on the rig, where its driver would depend on itself.
    """
    remove_gate(shape_keys)
    shape_keys[GATE] = 0.0
    paths = {
        "basis": f'["{KEYED_STAMP}"][0]',
        "number": f'["{KEYED_STAMP}"][1]',
        "stamped": f'animation_data.action["{STAMP}"]["number"]',
        **PLAYBACK_PATHS,
    }
    # Blending two strips may round the basis.
    expression = f"number if abs(basis-{basis})<0.5 and rest==0 and ({IS_KEYED}) else 0"
    sources = {name: (rig, path) for name, path in paths.items()}
    drive_by_paths(shape_keys, f'["{GATE}"]', expression, sources, fallback=-1)


def remove_gate(shape_keys: Any) -> None:
    if GATE in shape_keys:
        shape_keys.driver_remove(f'["{GATE}"]')
        del shape_keys[GATE]
