"""A user's SMPL, SMPL+H or SMPL-X file as a body that everything else can use.

It keeps its own mesh, joints, weights and blend shapes. It takes the bundled body's axes and joint names, with joints
that carry no skin for those that it lacks, and angles that mean what the bundled body's do, so that the priors hold.
"""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, fields
from functools import cached_property, lru_cache
from pathlib import Path

import numpy as np

from ..arrays import Array
from ..errors import FleshoutError
from ..geometry.rotations import matrices_from_quaternions, quaternions_from_matrices, rotated
from ..storage.versioned_files import reading
from .correctives import Correctives
from .model import MATERIALS, SEXES, BodyModel, in_single_precision, load_body
from .registration import Registration, RegistrationTarget, register
from .shape_mixture import ShapeMixture
from .smpl_files import FAMILY, SmplFile, read_dmpl, read_smpl
from .surface import Surface

FROM_FILE = np.array([[1, 0, 0], [0, 0, -1], [0, 1, 0]], np.float32)  # the file's axes, with Y up, to the body's
SAME_PLACE = 0.01  # metres within which a joint is at a bone's tail, and so is the end of that bone
SOLE_HEIGHT = 0.01  # metres over the lowest vertex, within which vertices are of the soles
DIGEST_LENGTH = 10  # hexadecimal digits of a model's hash in its name


@dataclass(frozen=True, eq=False)
class SmplBody(BodyModel):
    files: tuple[str, str]  # the model's path, and DMPL's or ""
    file: SmplFile
    dmpl: Array | None  # (8, V, 3)
    registration: Registration

    @cached_property
    def name(self) -> str:
        """The kind of model and a hash of its contents, by which a saved solve knows it wherever its file is."""
        kind = self.kind
        arrays = [self.file.template, self.file.shape_directions]
        if self.dmpl is not None:
            kind += "-dmpl"
            arrays.append(self.dmpl)
        digest = hashlib.sha256(b"".join(array.tobytes() for array in arrays)).hexdigest()
        return f"{kind}-{digest[:DIGEST_LENGTH]}"

    @property
    def kind(self) -> str:
        kind, _ = FAMILY[len(self.file.parents)]
        return kind

    @cached_property
    def added_count(self) -> int:
        return 0

    @cached_property
    def shape_mixtures(self) -> Mapping[str, ShapeMixture]:
        """The model's own Gaussian, as the only group."""
        gaussians = zip(SEXES, self.shape_means.astype(float), self.shape_covariances.astype(float))
        return {sex: ShapeMixture.of_adults(mean, covariance) for sex, mean, covariance in gaussians}

    @cached_property
    def chart(self) -> Array:
        return self.registration.anchors.blend(load_body().template).astype(np.float32)

    @cached_property
    def correctives(self) -> Correctives:
        """The file's pose blend shapes: one for each of the nine entries of R − I, of every joint but the root."""
        _, joint_names = FAMILY[len(self.file.parents)]
        driving_names = joint_names[1:]
        joints = np.repeat([self.joint_index(name) if name else 0 for name in driving_names], 9)
        entries = FROM_FILE @ np.eye(9).reshape(9, 3, 3) @ FROM_FILE.T  # each picks one entry, in the file's axes
        forms = np.tile(entries, (len(driving_names), 1, 1))
        directions = self.file.pose_directions.reshape(len(joints), -1, 3)
        used = (joints > 0) & directions.any(axis=(1, 2))
        # The file's wrist does the work of both the forearm's twist joint and the hand.
        hands = [self.joint_index(f"hand_{side}") for side in "lr"]
        return Correctives(
            joints=joints[used],
            forms=forms[used],
            directions=directions[used] @ FROM_FILE.T,
            stoutness=np.zeros(len(self.shape_directions)),
            joined=tuple((self.parents[hand], hand) for hand in hands),
        )


def load_model(model: str | None = None, dmpl: str | None = None) -> BodyModel:
    """Return the body of those files, or the bundled one if there are none."""
    if not model:
        if dmpl:
            raise FleshoutError(f"{dmpl} adds tissue to an SMPL model, and there is none; give the model too.")
        return load_body()
    paths = [Path(path).expanduser().absolute() for path in (model, dmpl) if path]
    modification_times = []
    for path in paths:
        with reading(path, "model"):
            modification_times.append(path.stat().st_mtime_ns)
    return _load_smpl(tuple(modification_times), *paths)


@lru_cache(3)
def _load_smpl(modification_times: tuple[int, ...], path: Path, dmpl_path: Path | None = None) -> SmplBody:
    """Read and register a model. The times are only in the cache's key, so that a changed file is read again."""
    file = read_smpl(path)
    dmpl = read_dmpl(dmpl_path, len(file.template)) @ FROM_FILE.T if dmpl_path else None
    bundled = load_body()

    # Vertices, heads and tails are each stacked as (1 + S, ..., 3): the template, and then every shape direction.
    vertices = _standing_on_floor(np.r_[file.template[None], file.shape_directions] @ FROM_FILE.T)
    heads, weights = _on_bundled_joints(file, vertices, path)
    target = RegistrationTarget(vertices[0], vertices[1:], Surface(file.triangles), weights, heads[0], heads[1:])
    registration = register(target)
    rotations = registration.rotations
    heads, tails = _completed_bones(heads, rotations)

    shape_count = len(file.shape_directions)
    arrays = {field.name: getattr(bundled, field.name) for field in fields(BodyModel)}
    arrays.update(
        template=vertices[0],
        shape_directions=np.ascontiguousarray(vertices[1:]),
        quads=file.triangles,
        uvs=np.empty((0, 3, 2)),
        quad_materials=np.full(len(file.triangles), MATERIALS.index("Skin")),
        weights=weights,
        joints=heads[0],
        joint_directions=heads[1:],
        tails=tails[0],
        tail_directions=tails[1:],
        hinges=rotated(rotations, bundled.hinges),
        angle_axes=rotations @ bundled.angle_axes,
        neutral_rotations=_neutral_rotations(rotations),
        shape_means=np.zeros((len(SEXES), shape_count)),  # SMPL's shape coefficients are standard normal
        shape_covariances=np.tile(np.eye(shape_count), (len(SEXES), 1, 1)),
    )
    files = (str(path), str(dmpl_path or ""))
    return SmplBody(**in_single_precision(arrays), files=files, file=file, dmpl=dmpl, registration=registration)


def _standing_on_floor(vertices: Array) -> Array:
    """Shift, in place, a (1 + S, V, 3) template and its shape directions, so that every shape stands on Z = 0."""
    lowest = vertices[0, :, 2].min()
    soles = vertices[0, :, 2] < lowest + SOLE_HEIGHT
    vertices[1:, :, 2] -= vertices[1:, soles, 2].mean(axis=1, keepdims=True)
    vertices[0, :, 2] -= lowest
    return vertices


def _on_bundled_joints(file: SmplFile, vertices: Array, path: Path) -> tuple[Array, Array]:
    """Return the file's (1 + S, J, 3) heads and (V, J) skin weights, for the bundled body's J joints.

    A joint that the file lacks has NaN heads. A joint of the file that has no name gives its skin to its parent.
    """
    bundled = load_body()
    _, names = FAMILY[len(file.parents)]
    bundled_joints = np.zeros(len(names), int)
    for joint, name in enumerate(names):
        bundled_joints[joint] = bundled.joint_index(name) if name else bundled_joints[file.parents[joint]]
    named = np.flatnonzero(names)
    children = named[1:]
    if not bundled.lineage[bundled_joints[children], bundled_joints[file.parents[children]]].all():
        raise FleshoutError(f"{path} has its joints in another order than SMPL's; choose a model as it was released.")

    heads = np.full((len(vertices), len(bundled.parents), 3), np.nan, np.float32)
    heads[:, bundled_joints[named]] = (file.regressor @ vertices)[:, named]
    weights = file.weights @ np.eye(len(bundled.parents), dtype=np.float32)[bundled_joints]
    return heads, weights


def _neutral_rotations(rotations: Array) -> Array:
    """Return the (J, 4) local quaternions that put a model in the bundled body's neutral pose.

    `rotations` is (J, 3, 3) in the world, from the bundled body's rest pose to the model's.
    """
    bundled = load_body()
    local = rotations[bundled.parents] @ matrices_from_quaternions(bundled.neutral_rotations) @ rotations.swapaxes(1, 2)
    local[0] = np.eye(3)
    quaternions = quaternions_from_matrices(local)
    scalar_parts = quaternions[:, :1]
    is_identity = np.abs(scalar_parts) > 1 - 1e-9  # but for rounding
    return np.where(is_identity, (1, 0, 0, 0), quaternions * np.sign(scalar_parts))


def _completed_bones(heads: Array, rotations: Array) -> tuple[Array, Array]:
    """Return the heads and the tails of all bones, from (1 + S, J, 3) heads that are NaN for the missing joints.

    A missing twist joint keeps its share of the way along its limb. Any other missing joint, and any tail that is not
    at a known joint, keeps the bundled body's offset, rotated into the model's rest pose.
    """
    bundled = load_body()
    rest = bundled.joints
    heads = heads.copy()
    known = np.isfinite(heads[0, :, 0])
    for joint in np.flatnonzero(~known):
        parent = bundled.parents[joint]
        limb_end = _joint_at_tail(parent, known)
        heads[:, joint] = heads[:, parent]
        if "_twist_" in bundled.joint_names[joint] and limb_end is not None:
            share = np.linalg.norm(rest[joint] - rest[parent]) / np.linalg.norm(rest[limb_end] - rest[parent])
            heads[:, joint] += share * (heads[:, limb_end] - heads[:, parent])
        else:
            heads[0, joint] += rotations[parent] @ (rest[joint] - rest[parent])

    tails = heads.copy()
    tails[0] += rotated(rotations, bundled.tails - rest)
    for joint in np.flatnonzero(known):
        end = _joint_at_tail(joint, known)
        if end is not None:
            tails[:, joint] = heads[:, end]
    return heads, tails


def _joint_at_tail(joint: int, known: Array) -> int | None:
    """Return the first of the (J,) `known` descendants of a joint that lies at its bone's tail in the bundled body."""
    bundled = load_body()
    candidates = known & bundled.lineage[:, joint]
    candidates[joint] = False
    at_tail = np.linalg.norm(bundled.joints - bundled.tails[joint], axis=1) < SAME_PLACE
    found = np.flatnonzero(candidates & at_tail)
    return int(found[0]) if len(found) else None


def bundled_shape_of(body: BodyModel, shapes: Array) -> Array:
    """Return the bundled body's shapes that are most like (..., S) shapes of `body`."""
    return body.registration.bundled_shape(shapes) if isinstance(body, SmplBody) else shapes


def from_bundled(body: BodyModel, shape: Array, rotations: Array, pelvis: Array) -> tuple[Array, Array]:
    """Undo `as_bundled`, for the bundled body's (F, J, 3, 3) rotations in the world and its (F, 3) pelvis.

    Return the (F, J, 3, 3) local rotations of `body`, and its own (F, 3) pelvis.
    """
    if isinstance(body, SmplBody):
        rotations = rotations @ body.registration.rotations.swapaxes(1, 2)
        rest = body.rest_joints(shape)
        parents = np.maximum(body.parents, 0)
        from_pelvis = body.lineage @ rotated(rotations[:, parents], rest - rest[parents])
        pelvis = pelvis - as_bundled(body, shape, rotations, from_pelvis)[2][:, 0]
    local = rotations.copy()
    local[:, 1:] = rotations[:, body.parents[1:]].swapaxes(2, 3) @ rotations[:, 1:]
    return local, pelvis


def as_bundled(body: BodyModel, shape: Array, rotations: Array, joints: Array) -> tuple[Array, Array, Array]:
    """Return the bundled body's shape, world rotations and joints that are most like those of `body`.

    `rotations` is (F, J, 3, 3), and `joints` is (F, J, 3) metres.
    """
    if not isinstance(body, SmplBody):
        return shape, rotations, joints
    bundled = load_body()
    registration = body.registration
    bundled_shape = registration.bundled_shape(shape)
    bundled_rotations = rotations @ registration.rotations
    rest = bundled.rest_joints(bundled_shape)
    parents = np.maximum(body.parents, 0)
    from_pelvis = bundled.lineage @ rotated(bundled_rotations[:, parents], rest - rest[parents])

    # The body is placed by its ankles and not by its pelvis, so that planted feet stay where they are.
    feet = [body.joint_index(f"foot_{side}") for side in "lr"]
    ankles = joints[:, feet] + rotated(rotations[:, feet], (registration.joints - body.joints)[feet])
    pelvis = (ankles - from_pelvis[:, feet]).mean(axis=1, keepdims=True)
    return bundled_shape, bundled_rotations, from_pelvis + pelvis
