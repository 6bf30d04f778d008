"""The body's tissue modes on a character's own vertices.

The trunk and each limb of the body are laid over the character's by length, angle and girth. A vertex moves as the
skin at its height and angle does, however far out it is, so clothes go with what is under them.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..arrays import Array
from ..body.model import load_body
from ..geometry.vectors import unit
from ..tissue.modes import TRAVEL_GROWTH, load_tissue
from .character import Character
from .puppet import Binding, Puppet, body_puppet
from .transfer import alignments

SEGMENTS = (("upperarm", "lowerarm"), ("lowerarm", "hand"), ("thigh", "calf"), ("calf", "foot"))
BLUR_ALONG = 0.06  # the sigma of the body's skin that a vertex follows, as a share of the segment
BLUR_AROUND = 0.2  # the same in radians around the segment
SAMPLES = 500  # of the body's skin on each segment
BATCH = 8192  # vertices that are compared with those at once
GIRTHS = (0.3, 3.0)  # a character's over the body's, beyond which its flesh moves no less or more
ON_FLESH = 0.05  # metres within which a rigid part rides on the soft skin beside it
LARGEST_TRINKET = 0.25  # metres; a rigid part that is larger stays with its bone


class _Segment(NamedTuple):
    """The trunk, or one half of a limb."""

    joints: list[int]
    start: Array  # (3,)
    end: Array  # (3,)


class _Cylindrical(NamedTuple):
    """P points around a segment."""

    places: Array  # (P, 4) the share along it and the direction from it, both in sigmas of the blur
    radii: Array  # (P,)


def flesh_modes(character: Character, binding: Binding) -> Array:
    """Return the (T, V, 3) modes in the scene's axes and units, for each metre of the neutral body's tissue."""
    modes = modes_on(binding.puppet, character.rigid)
    _keep_rigid(modes, character, binding.puppet)
    for start in range(0, len(modes), BATCH):  # in place, as a dense mesh's modes take hundreds of megabytes
        rows = slice(start, start + BATCH)
        modes[rows] = modes[rows] @ (binding.axes * binding.size).astype(np.float32)
    return modes.swapaxes(0, 1)


def modes_on(puppet: Puppet, rigid: Array) -> Array:
    """Return the (V, T, 3) modes on a puppet's vertices. Those that are (V,) `rigid` do not count towards its girth."""
    body = body_puppet(np.zeros(len(load_body().shape_directions)))
    aligned = alignments(puppet, replace(body, hinges=None))  # as released keys were made, or they would seem sculpted
    body_modes = load_tissue().directions.swapaxes(0, 1)
    modes = np.zeros((len(puppet.vertices), *body_modes.shape[1:]), np.float32)
    for body_segment, segment in zip(_segments(body), _segments(puppet)):
        shares = puppet.weights[:, segment.joints].sum(axis=1)
        soft = np.flatnonzero((shares > 0.5) & ~rigid)
        if not len(soft):
            continue
        soft = soft[:: 1 + len(soft) // BATCH]
        body_from_own = aligned[segment.joints[0]]
        samples = _samples(body, body_segment)
        on_body = _cylindrical(body.vertices[samples] - body_segment.start, body_segment.end - body_segment.start)
        own_axis = body_from_own @ (segment.end - segment.start)
        own = _cylindrical((puppet.vertices - segment.start) @ body_from_own.T, own_axis)

        # Each sample moves further where the character is stouter than the body.
        own_girths = _girths(on_body.places, own.places[soft], own.radii[soft], puppet.areas[soft] + 1e-12)
        stoutness = (own_girths / _girths(on_body.places, *on_body, np.ones(SAMPLES))).clip(*GIRTHS)
        gains = stoutness ** (1 + TRAVEL_GROWTH) / np.maximum(stoutness / 2, 1)
        moves = body_modes[samples] @ body_from_own * gains[:, None, None]

        table = np.c_[moves.reshape(SAMPLES, -1), own_girths].astype(np.float32)
        moved = np.flatnonzero(shares)
        for batch in np.split(moved, range(BATCH, len(moved), BATCH)):
            blended = _blended(table, on_body.places, own.places[batch])
            off_axis = (own.radii[batch] / (0.5 * blended[:, -1] + 1e-9)).clip(max=1)  # the axis has no direction
            modes[batch] += (blended[:, :-1] * (shares[batch] * off_axis)[:, None]).reshape(len(batch), -1, 3)
    return modes


def _segments(puppet: Puppet) -> Iterator[_Segment]:
    clavicles = [puppet[name] for side in "lr" if (name := f"clavicle_{side}") in puppet]
    yield _Segment(puppet.trunk + clavicles, puppet.middle("thigh"), puppet.middle("upperarm"))
    for side in "lr":
        on_side = [(joint, name) for joint, name in enumerate(puppet.names) if name.endswith(f"_{side}")]
        for part, following in SEGMENTS:
            joints = [joint for joint, name in on_side if name.startswith(part)]
            yield _Segment(joints, puppet.head(f"{part}_{side}"), puppet.head(f"{following}_{side}"))


def _samples(body: Puppet, segment: _Segment) -> Array:
    """Return (SAMPLES,) vertices of the body's skin on a segment, drawn by area and the same every time."""
    skin = np.flatnonzero(body.weights[:, segment.joints].sum(axis=1) > 0.4)
    return np.random.default_rng(0).choice(skin, SAMPLES, p=body.areas[skin] / body.areas[skin].sum())


def _cylindrical(points: Array, axis: Array) -> _Cylindrical:
    """Measure (P, 3) points around a (3,) axis that starts at the origin."""
    along = points @ axis / (axis @ axis)
    outward = points - along[:, None] * axis
    return _Cylindrical(np.c_[along / BLUR_ALONG, unit(outward) / BLUR_AROUND], np.linalg.norm(outward, axis=1))


def _girths(places: Array, skin_places: Array, radii: Array, areas: Array) -> Array:
    """Return the (S,) mean radius of the skin around each of (S, 4) places, over twice the blur."""
    weights = np.exp(_closeness(places, skin_places) / 4) * areas
    return weights @ radii / (weights.sum(axis=1) + 1e-300)


def _blended(table: Array, table_places: Array, places: Array) -> Array:
    """Return the (P, K) Gaussian blend at (P, 4) places, of an (S, K) table that is known at (S, 4) others."""
    closeness = _closeness(places, table_places).astype(np.float32)
    weights = np.exp(closeness - closeness.max(axis=1, keepdims=True))
    return weights @ table / weights.sum(axis=1, keepdims=True)


def _closeness(first: Array, second: Array) -> Array:
    """Return the (N, M) logarithm of a Gaussian between two sets of points: −‖first − second‖² / 2."""
    return first @ second.T - ((first**2).sum(axis=1)[:, None] + (second**2).sum(axis=1)) / 2


def _keep_rigid(modes: Array, character: Character, puppet: Puppet) -> None:
    """Move a buckle or a button whole with the flesh that it sits on. Large parts, and those on no flesh, stay."""
    soft = puppet.vertices[~character.rigid]
    soft = soft[:: 1 + len(soft) // BATCH]
    for island in np.unique(character.islands[character.rigid]):
        part = np.flatnonzero(character.islands == island)
        points = puppet.vertices[part[:: 1 + len(part) // 20]]
        is_small = character.skinned[part].all() and np.ptp(points, axis=0).max() < LARGEST_TRINKET
        is_on_flesh = is_small and len(soft) and _closeness(points, soft).max() > -(ON_FLESH**2) / 2
        modes[part] = modes[part].mean(axis=0) if is_on_flesh else 0
