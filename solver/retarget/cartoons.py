"""The two stylized characters that come with Fleshout. They are its own body, drawn out of proportion."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ..arrays import Array
from ..body.hands import FINGERS
from ..body.model import MATERIALS, SEXES, load_body
from ..body.reshaping import reshaped
from ..errors import FleshoutError
from ..geometry.rotations import rotated
from ..geometry.vectors import unit
from .style import CHARACTER_FORMATS


@dataclass(frozen=True)
class Cartoon:
    description: str
    size: tuple[float, float, float]  # height, mass and build, before the factors
    factors: dict[str, tuple[float, float]]  # on the length and the girth of the bones whose names start so
    belly: float  # metres more of it
    suit: tuple[float, float, float]  # linear colour


class Drawing(NamedTuple):
    """A cartoon of V vertices and J bones, in metres and with its soles at zero."""

    vertices: Array  # (V, 3)
    heads: Array  # (J, 3)
    tails: Array  # (J, 3)
    eyes: Array  # (2, 3) the centres of the left and the right one


HAND_BONES = ("hand", *FINGERS)
CARTOONS = {
    "pudge": Cartoon(
        description="Round and short-legged, with a big head",
        size=(1.6, 118, -1),
        factors={
            "thigh": (0.58, 0.92),
            "calf": (0.6, 0.95),
            "pelvis": (1, 1.08),
            "spine_01": (1, 1.15),
            "spine_02": (1, 1.1),
            "neck": (0.5, 1.3),
            "head": (1.75, 1.85),
            "upperarm": (0.9, 0.85),
            **dict.fromkeys((*HAND_BONES, "foot", "ball"), (1.25, 1.3)),
        },
        belly=0.1,
        suit=(0.75, 0.16, 0.04),
    ),
    "brute": Cartoon(
        description="All chest and forearms, on thin legs",
        size=(1.85, 105, 2.5),
        factors={
            "thigh": (0.72, 0.7),
            "calf": (0.8, 0.62),
            "pelvis": (1, 0.8),
            "spine_01": (1, 0.92),
            "spine_02": (1.1, 1.15),
            "spine_03": (1.2, 1.42),
            "neck": (0.7, 1.4),
            "head": (1.1, 1.1),
            "clavicle": (1.5, 1.45),
            "upperarm": (1.15, 1.45),
            "lowerarm": (1.25, 1.9),
            **dict.fromkeys(HAND_BONES, (1.55, 1.7)),
        },
        belly=0.0,
        suit=(0.06, 0.36, 0.16),
    ),
}
BELLY_RADIUS = 0.17  # metres
NOSE_RADIUS = 0.017  # metres
NOSE = 0.022  # metres more of it


def check_sources(sources: Iterable[str]) -> None:
    """Refuse any source that is neither one of these characters nor the file of another."""
    for path in (Path(source) for source in sources if source.lower() not in CARTOONS):
        if path.suffix.lower() not in CHARACTER_FORMATS:
            known = f"a {', '.join(CHARACTER_FORMATS)} file, or {' or '.join(CARTOONS)}"
            raise FleshoutError(f"{path} is no character that Fleshout reads; give {known}.")
        if not path.is_file():
            raise FleshoutError(f"There is no character {path}; check the path.")


def drawn(cartoon: Cartoon) -> Drawing:
    """Return the body with a belly and a nose, and with each bone's skin stretched by the cartoon's factors."""
    body = load_body()
    shape = reshaped(body.shape_means[SEXES.index("male")], "male", *cartoon.size)
    vertices = _with_bulge(body.rest_vertices(shape), body.share_of("spine_0"), cartoon.belly, BELLY_RADIUS)
    vertices = _with_bulge(vertices, body.share_of("head"), NOSE, NOSE_RADIUS)
    rest_heads = body.rest_joints(shape)
    bones = body.rest_tails(shape) - rest_heads
    stretches = np.array([_stretch(cartoon, name, along) for name, along in zip(body.joint_names, unit(bones))])

    heads = rest_heads.copy()
    for joint, parent in enumerate(body.parents[1:], 1):
        heads[joint] = heads[parent] + stretches[parent] @ (rest_heads[joint] - rest_heads[parent])
    tails = heads + rotated(stretches, bones)
    shifts = heads - rotated(stretches, rest_heads)
    vertices = rotated(np.tensordot(body.weights, stretches, 1), vertices) + body.weights @ shifts

    floor = (0, 0, vertices[:, 2].min())
    eyeballs = vertices[body.quads[body.quad_materials == MATERIALS.index("Eyes")].ravel()] - floor
    eyes = np.array([eyeballs[side * eyeballs[:, 0] > 0].mean(axis=0) for side in (1, -1)])
    return Drawing(vertices - floor, heads - floor, tails - floor, eyes)


def _with_bulge(vertices: Array, shares: Array, reach: float, radius: float) -> Array:
    """Push (V, 3) vertices forward by a Gaussian, around the front of the part on which they have (V,) shares."""
    front = vertices[np.where(shares > 0.9, vertices[:, 1], np.inf).argmin()] * (0, 1, 1)
    bump = np.exp(-((vertices - front) ** 2).sum(axis=1) / (2 * radius**2))
    return vertices - np.outer(bump, (0, reach, 0))


def _stretch(cartoon: Cartoon, bone: str, along: Array) -> Array:
    """Return the (3, 3) matrix that scales a bone along its (3,) direction, and across it."""
    matching = (factors for start, factors in cartoon.factors.items() if bone.startswith(start))
    length, girth = next(matching, (1, 1))
    return girth * np.eye(3) + (length - girth) * np.outer(along, along)
