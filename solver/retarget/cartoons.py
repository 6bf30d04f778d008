"""The two stylized characters that come with Fleshout. They are its own body, drawn out of proportion."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ..arrays import Array
from ..body.model import MATERIALS, SEXES, load_body
from ..body.reshaping import reshaped
from ..errors import FleshoutError
from ..geometry.vectors import unit
from .style import CHARACTER_FORMATS


@dataclass(frozen=True)
class Cartoon:
    description: str
    size: tuple[float, float, float]  # height, mass and build, before the factors
    factors: dict[str, tuple[float, float]]  # on the length and the girth of the bones whose names start so
    belly: float  # metres more of it
    suit: tuple[float, float, float]  # linear colour


_HANDS = ("hand", "thumb", "index", "middle", "ring", "pinky")
CARTOONS = {
    "pudge": Cartoon(
        "Round and short-legged, with a big head",
        (1.6, 118, -1),
        {"thigh": (0.58, 0.92), "calf": (0.6, 0.95), "head": (1.75, 1.85), "neck": (0.5, 1.3), "upperarm": (0.9, 0.85)}
        | {"pelvis": (1, 1.08), "spine_01": (1, 1.15), "spine_02": (1, 1.1)}
        | dict.fromkeys((*_HANDS, "foot", "ball"), (1.25, 1.3)),
        0.1,
        (0.75, 0.16, 0.04),
    ),
    "brute": Cartoon(
        "All chest and forearms, on thin legs",
        (1.85, 105, 2.5),
        {"thigh": (0.72, 0.7), "calf": (0.8, 0.62), "pelvis": (1, 0.8), "spine_01": (1, 0.92), "spine_02": (1.1, 1.15)}
        | {"spine_03": (1.2, 1.42), "clavicle": (1.5, 1.45), "neck": (0.7, 1.4), "head": (1.1, 1.1)}
        | {"upperarm": (1.15, 1.45), "lowerarm": (1.25, 1.9)}
        | dict.fromkeys(_HANDS, (1.55, 1.7)),
        0.0,
        (0.06, 0.36, 0.16),
    ),
}
BELLY_RADIUS, NOSE_RADIUS, NOSE = 0.17, 0.017, 0.022  # metres


def check_sources(sources: Iterable[str]) -> None:
    """Each is one of these characters, or the file of another."""
    for path in (Path(source) for source in sources if source.lower() not in CARTOONS):
        if path.suffix.lower() not in CHARACTER_FORMATS:
            known = f"a {', '.join(CHARACTER_FORMATS)} file, or {' or '.join(CARTOONS)}"
            raise FleshoutError(f"{path} is no character that Fleshout reads; give {known}.")
        if not path.is_file():
            raise FleshoutError(f"There is no character {path}; check the path.")


def drawn(cartoon: Cartoon) -> tuple[Array, Array, Array, Array]:
    """Its (V, 3) vertices, its bones' (J, 3) heads and tails, and its (2, 3) eyes."""
    body = load_body()
    shape = reshaped(body.shape_means[SEXES.index("male")], "male", *cartoon.size)
    vertices, heads, tails = body.rest_vertices(shape), body.rest_joints(shape), body.rest_tails(shape)
    for bone, reach, radius in (("spine_0", cartoon.belly, BELLY_RADIUS), ("head", NOSE, NOSE_RADIUS)):
        front = vertices[np.where(body.share_of(bone) > 0.9, vertices[:, 1], np.inf).argmin()] * (0, 1, 1)
        vertices = vertices - np.outer(np.exp(-((vertices - front) ** 2).sum(axis=1) / (2 * radius**2)), (0, reach, 0))
    stretches, moved = np.empty((len(heads), 3, 3)), heads.copy()
    for joint, (name, along) in enumerate(zip(body.joint_names, unit(tails - heads))):
        length, girth = next((f for start, f in cartoon.factors.items() if name.startswith(start)), (1, 1))
        stretches[joint] = girth * np.eye(3) + (length - girth) * np.outer(along, along)
        if joint:
            parent = body.parents[joint]
            moved[joint] = moved[parent] + stretches[parent] @ (heads[joint] - heads[parent])
    places = np.einsum("jab,vjb->vja", stretches, vertices[:, None] - heads) + moved
    vertices = np.einsum("vj,vja->va", body.weights, places)
    floor = (0, 0, vertices[:, 2].min())
    eyes = vertices[body.quads[body.quad_materials == MATERIALS.index("Eyes")].ravel()] - floor
    ends = moved + np.einsum("jab,jb->ja", stretches, tails - heads)
    centres = np.array([eyes[side * eyes[:, 0] > 0].mean(axis=0) for side in (1, -1)])
    return vertices - floor, moved - floor, ends - floor, centres
