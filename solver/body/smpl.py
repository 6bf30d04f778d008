"""A user's SMPL, SMPL+H or SMPL-X file as a body that everything else can use.

It keeps its own mesh, joints, weights and blend shapes. It takes the bundled body's axes and joint names, with joints
that carry no skin for those that it lacks, and angles that mean what the bundled body's do, so that the priors hold.
"""

import hashlib
from dataclasses import dataclass, fields
from functools import cached_property, lru_cache
from pathlib import Path

import numpy as np

from ..arrays import Array
from ..errors import FleshoutError
from ..geometry.rotations import matrices_from_quaternions, quaternions_from_matrices, rotated
from ..storage.versioned_files import reading
from .correctives import Correctives
from .model import MATERIALS, SEXES, BodyModel, load_body
from .registration import Other, Registration, register
from .smpl_files import FAMILY, SmplFile, read_dmpl, read_smpl
from .surface import Surface

FROM_FILE = np.array([[1, 0, 0], [0, 0, -1], [0, 1, 0]], np.float32)  # the file's axes, with Y up, to the body's
SAME_PLACE = 0.01  # metres
SOLE = 0.01  # metres over the lowest vertex


@dataclass(frozen=True, eq=False)
class SmplBody(BodyModel):
    files: tuple[str, str]  # the model's path, and DMPL's or ""
    file: SmplFile
    dmpl: Array | None  # (8, V, 3)
    registration: Registration

    @cached_property
    def name(self) -> str:
        parts = (self.file.template, self.file.shape_directions, *([] if self.dmpl is None else [self.dmpl]))
        digest = hashlib.sha256(b"".join(part.tobytes() for part in parts)).hexdigest()[:10]
        return f"{self.kind}{'' if self.dmpl is None else '-dmpl'}-{digest}"

    @property
    def kind(self) -> str:
        return FAMILY[len(self.file.parents)][0]

    @cached_property
    def chart(self) -> Array:
        return self.registration.anchors.blend(load_body().template).astype(np.float32)

    @cached_property
    def correctives(self) -> Correctives:
        names = FAMILY[len(self.file.parents)][1][1:]
        joints = np.repeat([self.joint_index(name) if name else 0 for name in names], 9)
        forms = np.tile(FROM_FILE @ np.eye(9).reshape(9, 3, 3) @ FROM_FILE.T, (len(names), 1, 1))
        directions = self.file.pose_directions.reshape(len(joints), -1, 3)
        used = (joints > 0) & directions.any(axis=(1, 2))
        hands = [self.joint_index(f"hand_{side}") for side in "lr"]
        stoutness, wrists = np.zeros(len(self.shape_directions)), tuple((self.parents[j], j) for j in hands)
        return Correctives(joints[used], forms[used], directions[used] @ FROM_FILE.T, stoutness, wrists)


def load_model(model: str | None = None, dmpl: str | None = None) -> BodyModel:
    """The body of those files, or without any the bundled one."""
    if not model:
        if dmpl:
            raise FleshoutError(f"{dmpl} adds tissue to an SMPL model, and there is none; give the model too.")
        return load_body()
    paths, stamps = [Path(path).expanduser().absolute() for path in filter(None, (model, dmpl))], []
    for path in paths:
        with reading(path, "model"):
            stamps.append(path.stat().st_mtime_ns)
    return _loaded(tuple(stamps), *paths)


@lru_cache(3)
def _loaded(stamps: tuple[int, ...], path: Path, dmpl_path: Path | None = None) -> SmplBody:
    file, bundled = read_smpl(path), load_body()
    dmpl = read_dmpl(dmpl_path, len(file.template)) @ FROM_FILE.T if dmpl_path else None
    places = np.r_[file.template[None], file.shape_directions] @ FROM_FILE.T  # the template, then each direction
    soles = places[0, :, 2] < places[0, :, 2].min() + SOLE
    places[1:, :, 2] -= places[1:, soles, 2].mean(axis=1, keepdims=True)  # every shape stands on the floor
    places[0, :, 2] -= places[0, :, 2].min()

    names, own = FAMILY[len(file.parents)][1], np.zeros(len(file.parents), int)
    for joint, name in enumerate(names):
        own[joint] = bundled.joint_index(name) if name else own[file.parents[joint]]
    named = np.flatnonzero(names)
    if not bundled.lineage[own[named[1:]], own[file.parents[named[1:]]]].all():
        raise FleshoutError(f"{path} has its joints in another order than SMPL's; choose a model as it was released.")
    heads = np.full((len(places), len(bundled.parents), 3), np.nan, np.float32)
    heads[:, own[named]] = (file.regressor @ places)[:, named]
    weights = file.weights @ np.eye(len(bundled.parents), dtype=np.float32)[own]
    found = register(Other(places[0], places[1:], Surface(file.triangles), weights, heads[0], heads[1:]))
    heads, tails = _all_bones(heads, found.turns)

    turns, count = found.turns, len(file.shape_directions)
    neutral = turns[bundled.parents] @ matrices_from_quaternions(bundled.neutral_rotations) @ turns.swapaxes(1, 2)
    neutral[0] = np.eye(3)
    quaternions = quaternions_from_matrices(neutral)
    quaternions = np.where(
        np.abs(quaternions[:, :1]) > 1 - 1e-9, (1, 0, 0, 0), quaternions * np.sign(quaternions[:, :1])
    )
    changed = {
        "template": places[0],
        "shape_directions": np.ascontiguousarray(places[1:]),
        "quads": file.triangles,
        "uvs": np.empty((0, 3, 2)),
        "quad_materials": np.full(len(file.triangles), MATERIALS.index("Skin")),
        "weights": weights,
        "joints": heads[0],
        "joint_directions": heads[1:],
        "tails": tails[0],
        "tail_directions": tails[1:],
        "hinges": rotated(turns, bundled.hinges),
        "angle_axes": turns @ bundled.angle_axes,
        "neutral_rotations": quaternions,
        "shape_means": np.zeros((len(SEXES), count)),
        "shape_covariances": np.tile(np.eye(count), (len(SEXES), 1, 1)),
    }
    arrays = {field.name: changed.get(field.name, getattr(bundled, field.name)) for field in fields(BodyModel)}
    arrays = {name: a.astype(np.float32) if a.dtype.kind == "f" else a for name, a in arrays.items()}
    return SmplBody(**arrays, files=(str(path), str(dmpl_path or "")), file=file, dmpl=dmpl, registration=found)


def _all_bones(heads: Array, turns: Array) -> tuple[Array, Array]:
    """Heads and tails from (1 + S, J, 3) heads, which are NaN for the joints that the model lacks."""
    bundled, heads = load_body(), heads.copy()
    known, rest = np.isfinite(heads[0, :, 0]), bundled.joints

    def end_of(joint: int) -> int | None:
        below = np.flatnonzero(known & bundled.lineage[:, joint] & (np.arange(len(known)) != joint))
        near = below[np.linalg.norm(rest[below] - bundled.tails[joint], axis=1) < SAME_PLACE]
        return int(near[0]) if len(near) else None

    for joint in np.flatnonzero(~known):
        parent = bundled.parents[joint]
        heads[:, joint] = heads[:, parent]
        if "_twist_" in bundled.joint_names[joint] and (end := end_of(parent)):
            share = np.linalg.norm(rest[joint] - rest[parent]) / np.linalg.norm(rest[end] - rest[parent])
            heads[:, joint] += share * (heads[:, end] - heads[:, parent])
        else:
            heads[0, joint] += turns[parent] @ (rest[joint] - rest[parent])
    tails = heads.copy()
    tails[0] += rotated(turns, bundled.tails - rest)
    for joint in np.flatnonzero(known):
        if end := end_of(joint):
            tails[:, joint] = heads[:, end]
    return heads, tails


def as_bundled(body: BodyModel, shape: Array, turns: Array, heads: Array) -> tuple[Array, Array, Array]:
    """The bundled body's shape, (F, J, 3, 3) world turns and (F, J, 3) joints that are likest those of `body`."""
    if not isinstance(body, SmplBody):
        return shape, turns, heads
    bundled, found = load_body(), body.registration
    like, own, above = found.bundled_shape(shape), turns @ found.turns, np.maximum(body.parents, 0)
    rest, feet = bundled.rest_joints(like), [body.joint_index(f"foot_{side}") for side in "lr"]
    joints = bundled.lineage @ rotated(own[:, above], rest - rest[above])
    ankles = heads[:, feet] + rotated(turns[:, feet], (found.joints - body.joints)[feet])
    return like, own, joints + (ankles - joints[:, feet]).mean(axis=1, keepdims=True)  # so that planted feet stay
