"""A retarget from end to end, and the files in which its question and answer cross to the worker and back."""

from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, get_args, get_type_hints

import numpy as np

from ..arrays import Array
from ..data.motion import Motion
from ..runtime.progress_callback import Progress
from ..storage.archives import write_arrays
from .auto_rigging import CorrectiveKeys, corrective_keys, rig_character
from .bone_map import BoneMap
from .character import Character
from .character_animation import Animation, animate
from .controls import Response
from .joint_landmarks import LANDMARKS, find_landmarks
from .puppet import bind
from .style import Style
from .tissue_transfer import flesh_modes


@dataclass(frozen=True, eq=False)
class Request:
    heading: Array  # (3, 3) the take's rotation in the scene
    character: Character
    style: Style
    with_flesh: bool
    response: Response | None = None  # None if the character is to be rigged
    landmarks: Array | None = None  # (L, 3) in the order of LANDMARKS, if the user has placed them


@dataclass(frozen=True, eq=False)
class NewRig:
    character: Character
    tails: Array  # (B, 3)
    landmarks: Array  # (L, 3)
    correctives: CorrectiveKeys


@dataclass(frozen=True, eq=False)
class Result:
    animation: Animation
    size: float  # the scene's units in a human's metre
    modes: Array | None = None  # as `flesh_modes` gives them
    new_rig: NewRig | None = None


def retarget(motion: Motion, request: Request, bone_map: BoneMap, progress: Progress) -> Result:
    character, response, new_rig = request.character, request.response, None
    if response is None:
        progress("Rigging", 0)
        landmarks = find_landmarks(character) if request.landmarks is None else dict(zip(LANDMARKS, request.landmarks))
        rigging = rig_character(character, landmarks)
        character, bone_map, response = rigging.character, rigging.bone_map(), Response.plain(rigging.character)
    binding = bind(character, response, bone_map)
    if request.response is None:
        places = np.array([landmarks[name] for name in LANDMARKS])
        new_rig = NewRig(character, rigging.tails, places, corrective_keys(binding))
    progress("Binding the flesh" if request.with_flesh else "Retargeting", 0)
    modes = flesh_modes(character, binding) if request.with_flesh else None
    animation = animate(
        motion, request.heading, character, response, binding, request.style, lambda done: progress("Retargeting", done)
    )
    return Result(animation, binding.size, modes, new_rig)


def write_record(record: Any, path: Path) -> None:
    write_arrays(path, _flat(record, ""))


def read_record(kind: type, path: Path) -> Any:
    with np.load(path) as stored:
        return _built(kind, dict(stored), "")


def _flat(record: Any, prefix: str) -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for name, value in ((field.name, getattr(record, field.name)) for field in fields(record)):
        if hasattr(value, "__dataclass_fields__"):
            flat |= _flat(value, f"{prefix}{name}.")
        elif value is not None:
            flat[prefix + name] = value
    return flat


def _built(kind: type, stored: dict[str, Array], prefix: str) -> Any:
    values = {}
    for name, hint in get_type_hints(kind).items():
        if (key := prefix + name) in stored:
            values[name] = stored[key] if stored[key].ndim else stored[key].item()
        elif any(other.startswith(f"{key}.") for other in stored):
            values[name] = _built((*get_args(hint), hint)[0], stored, f"{key}.")
    return kind(**values)
