"""Contacts and filled limbs, as switches keyed on the rig."""

from collections.abc import Sequence
from zlib import crc32

import bpy
import numpy as np

from ...solver.arrays import Array
from ...solver.contact.patches import CONTACTS
from ...solver.priors.probes import LIMBS
from ..blender.animation import Curves, curve_keys, sample_steps

CONTACT_NAMES, FILLED_NAMES = [f"contact_{name}" for name in CONTACTS], [f"filled_{name}" for name in LIMBS]
SOLVED = "fleshout_solved_contacts"  # on the action: a checksum of the contacts as the solver left them


def key_states(
    rig: bpy.types.Object, curves: Curves, names: Sequence[str], frames: Array, states: Array, patch: bool
) -> None:
    """(F, N) states, of CONTACT_NAMES or FILLED_NAMES."""
    for name, column in zip(names, states.T):
        rig[name], group = bool(column[0]), "Contacts" if name in CONTACT_NAMES else "Filled"
        curves.key_steps(f'["{name}"]', group, frames, column, patch)


def keyed_contacts(curves: Curves, frames: Array) -> Array | None:
    """(F, C), or None if the action has none. A deleted channel never touches."""
    found = [curves.find(f'["{name}"]') for name in CONTACT_NAMES]
    states = [sample_steps(curve, frames) > 0.5 if curve else np.zeros(len(frames), bool) for curve in found]
    return np.transpose(states) if any(found) else None


def mark_as_solved(curves: Curves) -> None:
    curves.action[SOLVED] = _checksum(curves)


def were_edited(curves: Curves) -> bool:
    return curves.action.get(SOLVED) not in (None, _checksum(curves))


def _checksum(curves: Curves) -> str:
    found = (curves.find(f'["{name}"]') for name in CONTACT_NAMES)
    return str(crc32(b"|".join(curve_keys(curve).tobytes() if curve else b"" for curve in found)))
