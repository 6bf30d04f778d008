"""A Motion as named arrays: the form in which it is kept in a solve, and crosses to the worker and back.

Whatever reads arrays here raises ValueError if they disagree with each other.
"""

import json
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from ..arrays import Array
from ..capture.limits import MOST_FRAMES
from ..capture.take import METRES_PER_UNIT, UP_AXES, Notes
from ..capture.take_arrays import source_arrays, stage_from_arrays
from ..contact.patches import CONTACTS
from ..face.expression_arrays import expression_arrays, expression_from_arrays
from ..geometry.vectors import length
from ..options import RANGES
from ..performer import ModelFiles, Performer
from ..priors.probes import LIMBS
from ..storage.archives import Archive, open_arrays, write_arrays
from ..tissue.modes import load_tissue
from .cameras import CameraTrack
from .motion import Motion
from .props import KINDS, Prop, PropShape

QUATERNION_TOLERANCE = 0.01  # of their length; rounding stays far below it


def write_motion(motion: Motion, path: Path) -> None:
    write_arrays(path, shared_arrays(motion) | performer_arrays(motion))


def read_motion(path: Path) -> Motion:
    with open_arrays(path, "motion") as stored:
        return motion_from_arrays(stored)


def write_props(props: Sequence[Prop], path: Path) -> None:
    write_arrays(path, _prop_arrays(props))


def read_props(path: Path) -> tuple[Prop, ...]:
    with open_arrays(path, "props") as stored:
        return _props(stored)


def shared_arrays(motion: Motion) -> dict[str, Any]:
    """Return what is the same for all performers of a take."""
    source = source_arrays(motion.name, motion.rate, motion.units, motion.first_frame, motion.notes, motion.stage)
    return source | _prop_arrays(motion.props) | _camera_arrays(motion.cameras)


def performer_arrays(motion: Motion) -> dict[str, Any]:
    """Return what each performer has of their own."""
    unknown = np.zeros((motion.frame_count, 0), bool)
    return {
        "subject": motion.subject,
        "performer": json.dumps(motion.performer.as_json()),
        "loops": motion.loops,
        "poses": motion.rotations,
        "translations": motion.translations,
        "tissue": motion.tissue,
        "exaggeration": motion.exaggeration,
        "contacts": unknown if motion.contacts is None else motion.contacts,
        "filled": unknown if motion.filled is None else motion.filled,
        "warnings": np.array(motion.warnings, str),
        **(expression_arrays(motion.face) if motion.face else {}),
        **{f"prop{number}_held": prop.held for number, prop in enumerate(motion.props, 1) if prop.held is not None},
    }


def motion_from_arrays(
    stored: Archive, prefix: str = "", elsewhere: ModelFiles = (None, None), frames: int | None = None
) -> Motion:
    """Return the motion of the performer whose arrays have that prefix. It must have `frames` frames, if given."""
    performer = Performer.from_json(json.loads(str(stored[f"{prefix}performer"])), elsewhere)
    rotations = _quaternions(stored, f"{prefix}poses", (frames, len(performer.body.parents)))
    frames = len(rotations)
    motion = Motion(
        name=str(stored["take_name"]),
        subject=str(stored.get(f"{prefix}subject", "")),
        performer=performer,
        rate=float(stored.numbers("rate", ())),
        first_frame=int(stored.numbers("first_frame", ())),
        loops=f"{prefix}loops" in stored and bool(stored.numbers(f"{prefix}loops", ())),
        rotations=rotations,
        translations=stored.numbers(f"{prefix}translations", (frames, 3)),
        tissue=stored.numbers(f"{prefix}tissue", (frames, len(load_tissue().names))),
        exaggeration=float(stored.numbers(f"{prefix}exaggeration", ())),
        contacts=_switches(stored, f"{prefix}contacts", (frames, len(CONTACTS))),
        filled=_switches(stored, f"{prefix}filled", (frames, len(LIMBS))),
        face=expression_from_arrays(stored, prefix) if f"{prefix}face_names" in stored else None,
        props=_props(stored, prefix),
        cameras=_cameras(stored, frames),
        stage=stage_from_arrays(stored),
        units=str(stored["units"]),
        notes=Notes.from_json(str(stored.get("take_notes", ""))),
        warnings=_names(stored, f"{prefix}warnings"),
    )
    _check_limits(motion)
    return motion


def _check_limits(motion: Motion) -> None:
    slowest, fastest, _ = RANGES["rate"]
    if not 0 < motion.frame_count <= MOST_FRAMES:
        raise ValueError(f"it has {motion.frame_count:,} frames, where 1 to {MOST_FRAMES:,} are possible")
    if not slowest <= motion.rate <= fastest:
        raise ValueError(f"its rate is {motion.rate:g}")
    if motion.units not in METRES_PER_UNIT or motion.stage.up not in UP_AXES:
        raise ValueError("its units or its up axis are unknown")


def _prop_arrays(props: Sequence[Prop]) -> dict[str, Any]:
    arrays: dict[str, Any] = {"prop_names": np.array([prop.name for prop in props], str)}
    for number, prop in enumerate(props, 1):
        arrays |= {
            f"prop{number}_labels": np.array(prop.labels, str),
            f"prop{number}_frames": prop.frames,
            f"prop{number}_rotations": prop.rotations,
            f"prop{number}_positions": prop.positions,
            f"prop{number}_radius": prop.radius,
        }
        if prop.seen is not None:
            arrays[f"prop{number}_seen"] = prop.seen
        if prop.shape:
            arrays |= {f"prop{number}_shape_{name}": value for name, value in vars(prop.shape).items()}
    return arrays


def _props(stored: Archive, prefix: str = "") -> tuple[Prop, ...]:
    """Return the props with the grips of the performer whose arrays have that prefix."""
    props = []
    for number, name in enumerate(_names(stored, "prop_names"), 1):
        frames = stored.numbers(f"prop{number}_frames", (None,))
        if (np.diff(frames) <= 0).any() or (frames % 1).any():
            raise ValueError(f"its prop{number}_frames are not whole and ascending")
        prop = Prop(
            name=name,
            labels=stored.texts(f"prop{number}_labels"),
            frames=frames.astype(int),
            rotations=_quaternions(stored, f"prop{number}_rotations", (len(frames),)),
            positions=stored.numbers(f"prop{number}_positions", (len(frames), 3)),
            radius=float(stored.numbers(f"prop{number}_radius", ())),
            shape=_prop_shape(stored, f"prop{number}_shape_"),
            seen=_switches(stored, f"prop{number}_seen", (len(frames),)),
            held=_switches(stored, f"{prefix}prop{number}_held", (len(frames), 2)),
        )
        props.append(prop)
    return tuple(props)


def _prop_shape(stored: Archive, prefix: str) -> PropShape | None:
    if f"{prefix}kind" not in stored:
        return None
    shape = PropShape(
        kind=str(stored[f"{prefix}kind"]),
        centre=stored.numbers(f"{prefix}centre", (3,)),
        axes=stored.numbers(f"{prefix}axes", (3, 3)),
        half_sizes=stored.numbers(f"{prefix}half_sizes", (3,)),
    )
    is_rotation = np.allclose(shape.axes.T @ shape.axes, np.eye(3), atol=QUATERNION_TOLERANCE)
    if shape.kind not in KINDS or not is_rotation or shape.half_sizes.min() <= 0:
        raise ValueError(f"its {prefix.rstrip('_')} is no rod, ball or box")
    return shape


def _camera_arrays(cameras: Sequence[CameraTrack]) -> dict[str, Any]:
    arrays: dict[str, Any] = {"camera_names": np.array([camera.name for camera in cameras], str)}
    for number, camera in enumerate(cameras, 1):
        arrays |= {
            f"camera{number}_size": camera.size,
            f"camera{number}_intrinsics": camera.intrinsics,
            f"camera{number}_rotations": camera.rotations,
            f"camera{number}_positions": camera.positions,
            f"camera{number}_distortions": np.array(camera.distortions, float),
            f"camera{number}_fisheye": camera.fisheye,
            f"camera{number}_clip": camera.clip,
            f"camera{number}_clip_timing": np.array([camera.clip_shift, camera.clip_step]),
        }
    return arrays


def _cameras(stored: Archive, frames: int) -> tuple[CameraTrack, ...]:
    cameras = []
    for number, name in enumerate(_names(stored, "camera_names"), 1):
        width, height = map(int, stored.numbers(f"camera{number}_size", (2,)))
        if min(width, height) < 1:
            raise ValueError(f"its camera {name} has no pixels")
        camera = CameraTrack(
            name=name,
            size=(width, height),
            intrinsics=stored.numbers(f"camera{number}_intrinsics", (frames, 3, 3)),
            rotations=stored.numbers(f"camera{number}_rotations", (frames, 3, 3)),
            positions=stored.numbers(f"camera{number}_positions", (frames, 3)),
            distortions=tuple(stored.numbers(f"camera{number}_distortions", (None,)).tolist()),
            fisheye=bool(stored.numbers(f"camera{number}_fisheye", ())),
            clip=str(stored[f"camera{number}_clip"]),
        )
        if f"camera{number}_clip_timing" in stored:
            shift, step = stored.numbers(f"camera{number}_clip_timing", (2,)).tolist()
            camera = replace(camera, clip_shift=shift, clip_step=step)
        cameras.append(camera)
    return tuple(cameras)


def _quaternions(stored: Archive, name: str, shape: tuple[int | None, ...]) -> Array:
    quaternions = stored.numbers(name, (*shape, 4))
    if np.abs(length(quaternions) - 1).max(initial=0) > QUATERNION_TOLERANCE:
        raise ValueError(f"its {name} are not all unit quaternions")
    return quaternions


def _switches(stored: Archive, name: str, shape: tuple[int, ...]) -> Array | None:
    """Return None if they were not looked for, in which case the array is empty or absent."""
    if name not in stored or 0 in stored.shape(name)[1:]:
        return None
    return stored.numbers(name, shape).astype(bool)


def _names(stored: Archive, name: str) -> tuple[str, ...]:
    """Return a list of texts, which a solve of version 1 may lack."""
    return stored.texts(name) if name in stored else ()
