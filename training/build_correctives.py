"""Build solver/assets/correctives.npz: blend shapes, linear in each joint's rotation matrix, that keep the volume.

python training/build_correctives.py

Each joint is posed alone. Its target is mostly dual-quaternion skinning, which does not collapse a bend, swollen or
shrunk around the joint until the body nearly has its rest volume.
"""

import numpy as np

from fleshout.solver.arrays import Array
from fleshout.solver.body.model import ASSETS, BodyModel, load_body
from fleshout.solver.body.pose_mixture import load_pose_prior
from fleshout.solver.geometry.rotations import matrices_from_quaternions, quaternions_from_matrices
from fleshout.solver.geometry.vectors import unit

SEED = 1
POSES = 160
DUAL_QUATERNION_SHARE = 0.6  # all of it bulges
SWELLING = {"ball": 0.9, "hinge": 0.3}  # the share of the missing volume put back; a knee with all of it is a knob
RIDGE = 0.002
# How many blend shapes each joint keeps.
KEPT = {"spine_01": 2, "spine_02": 2, "spine_03": 2, "neck_01": 2} | {
    f"{joint}_{side}": count
    for joint, count in {"upperarm": 8, "lowerarm": 2, "thigh": 8, "calf": 2, "foot": 2}.items()
    for side in "lr"
}


def sample_rotations(body: BodyModel, joint: int, rng: np.random.Generator) -> Array:
    """(POSES, J, 4) with only this joint's angles in play: half of them usual, and half anywhere up to the limits."""
    own, (low, high) = body.angle_axes[joint].any(axis=0), body.angle_limits.T
    angles = load_pose_prior().draw(POSES, rng).clip(low, high)
    main = np.flatnonzero(own)[(high - low)[own].argmax()]
    angles[::2, main] = rng.uniform(low[main], high[main], POSES // 2)
    rotations = body.local_rotations(angles * own)
    at_centre = [j for j in _turning(body, joint) if np.allclose(body.joints[j], body.joints[joint])]
    rotations[:, np.setdiff1d(range(len(body.parents)), at_centre)] = (1, 0, 0, 0)
    return rotations


def dual_quaternion_skin(body: BodyModel, world: Array, centre: Array) -> Array:
    """(V, 3) for (J, 3, 3) rotations that are all about one centre."""
    quaternions = quaternions_from_matrices(world)
    blended = unit(body.weights @ (quaternions * np.sign(quaternions[:, :1])))
    return np.einsum("vab,vb->va", matrices_from_quaternions(blended), body.template - centre) + centre


def volume(body: BodyModel, vertices: Array) -> float:
    return float(np.linalg.det(vertices[body.triangles]).sum() / 6)


def fit_joint(body: BodyModel, joint: int, kept: int, rng: np.random.Generator) -> tuple[Array, Array]:
    """(kept, 3, 3) weights on the entries of R - I, and the (kept, V, 3) blend shapes that they drive."""
    rotations, centre = sample_rotations(body, joint, rng), body.joints[joint].astype(float)
    worlds = body.pose_joints(body.shape_means[0] * 0, rotations, np.zeros((POSES, 3)))[0]
    carried = body.weights @ (np.abs(worlds - np.eye(3)).max(axis=(0, 2, 3)) > 1e-4)
    bend = (4 * carried * (1 - carried)).clip(0)
    mixed = np.flatnonzero(bend + body.weights[:, [j for j in _turning(body, joint) if j != joint]].sum(axis=1) > 1e-3)
    features = (matrices_from_quaternions(rotations[:, joint]) - np.eye(3)).reshape(POSES, 9)
    whole, rest = volume(body, body.template.astype(float)), body.template - centre

    swelling = SWELLING["hinge" if body.joint_names[joint].startswith(("calf", "lowerarm")) else "ball"]
    areas = np.linalg.norm(body.surface.volume_gradient(body.template), axis=1)
    blends, misses = [], []
    for world in worlds:
        blend = (body.weights @ world.reshape(-1, 9)).reshape(-1, 3, 3)
        plain = np.einsum("vab,vb->va", blend, rest) + centre
        target = plain + DUAL_QUATERNION_SHARE * (dual_quaternion_skin(body, world, centre) - plain)
        gradient = body.surface.volume_gradient(target)
        # Only stretched skin swells. In the crease it would fold through itself.
        stretch = np.linalg.norm(gradient, axis=1) / areas
        swell = unit(gradient) * (bend * stretch.clip(0, 1) ** 2)[:, None]
        target += swelling * swell * (whole - volume(body, target)) / (swell * gradient).sum()
        blends.append(blend[mixed])
        misses.append((target - plain)[mixed])
    blend, miss = np.array(blends), np.array(misses)

    def fitted(inputs: Array) -> Array:
        """(K, mixed, 3) by least squares on the posed skin."""
        count, metric = inputs.shape[1], blend.swapaxes(2, 3) @ blend + 0.03 * np.eye(3)
        pairs = inputs[:, :, None] * inputs[:, None]
        normal = np.tensordot(pairs, metric, (0, 0)).transpose(2, 0, 3, 1, 4).reshape(len(mixed), 3 * count, -1)
        right = np.einsum("pk,pvab,pva->vkb", inputs, blend, miss, optimize=True).reshape(len(mixed), -1, 1)
        ridge = RIDGE * (inputs**2).sum() / count * np.eye(3 * count)
        return np.linalg.solve(normal + ridge, right).reshape(len(mixed), count, 3).swapaxes(0, 1)

    effects = features @ fitted(features).reshape(9, -1)
    strongest = np.linalg.eigh(effects @ effects.T)[1][:, ::-1][:, :kept]
    forms = np.linalg.lstsq(features, strongest, rcond=0.01)[0].T
    forms /= np.abs(forms).sum(axis=1, keepdims=True) / 4  # so that no rotation takes a shape key past 8
    shapes = np.zeros((kept, *body.template.shape))
    shapes[:, mixed] = fitted(features @ forms.T)
    return forms.reshape(kept, 3, 3), shapes


def _turning(body: BodyModel, joint: int) -> list[int]:
    """The joint, and the twist bones that its angles turn."""
    return np.flatnonzero(body.angle_axes[..., body.angle_axes[joint].any(axis=0)].any(axis=(1, 2))).tolist()


def stoutness(body: BodyModel) -> Array:
    def log_girth(shape: Array) -> float:
        return np.log(body.mass(shape) / body.height(shape)) / 2

    return np.array([log_girth(step / 2) - log_girth(-step / 2) for step in np.eye(len(body.shape_directions))])


def main() -> None:
    body, rng = load_body(), np.random.default_rng(SEED)
    forms, shapes = zip(*(fit_joint(body, body.joint_index(name), kept, rng) for name, kept in KEPT.items()))
    np.savez_compressed(
        ASSETS / "correctives.npz",
        stoutness=stoutness(body).astype(np.float32),
        joints=np.repeat([body.joint_index(name) for name in KEPT], list(KEPT.values())),
        forms=np.concatenate(forms).astype(np.float32),
        directions=np.concatenate(shapes).astype(np.float16),
    )


if __name__ == "__main__":
    main()
