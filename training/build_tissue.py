"""Build solver/assets/tissue.npz: the ways in which flesh moves over the bones.

python training/build_tissue.py

A region of flesh shifts along three axes, fading smoothly to nothing at its rim. The regions are model-labelled.
"""

import numpy as np
from sites import BACK, FRONT, LEFT, UP, exit_point

from fleshout.solver.arrays import Array
from fleshout.solver.body.model import ASSETS, BodyModel, load_body
from fleshout.solver.geometry.vectors import unit

SHAPE_MODES = 8
# Left regions of the trunk: a ray from inside to the centre, and the radii along X, Y and Z in metres.
TRUNK = {
    "belly": ((0, 0, 1.06), FRONT, (0.19, 0.16, 0.19)),
    "chest_l": ((0.095, 0, 1.255), FRONT, (0.11, 0.12, 0.13)),
    "buttock_l": ((0.085, 0.01, 0.865), BACK, (0.17, 0.17, 0.2)),
    "waist_l": ((0, 0, 1.0), LEFT, (0.15, 0.22, 0.17)),
    "back_l": ((0.08, 0, 1.25), BACK, (0.17, 0.13, 0.22)),
    "shoulder_l": ((0.16, 0, 1.35), UP, (0.15, 0.15, 0.12)),
}
# Left regions of limbs: the joint at the far end, the centre and radius as shares of the way there, and how much
# more the back of the limb moves than its front.
LIMBS = {
    "thigh_l": ("calf_l", 0.45, 0.55, 0.0),
    "calf_l": ("foot_l", 0.35, 0.42, 0.6),
    "upperarm_l": ("lowerarm_l", 0.55, 0.5, 0.25),
}
FIRM = ("head", "hand", "index", "middle", "ring", "pinky", "thumb", "foot", "ball")


def bump(distances: Array) -> Array:
    return (1 - distances**2).clip(0) ** 2


def regions(body: BodyModel) -> dict[str, tuple[Array, Array]]:
    """Each region's (V,) mask, which peaks at one, and its (3, 3) axes as rows."""
    soft, found = (1 - 2 * body.share_of(*FIRM)).clip(0), {}
    for sign, side in ((1, "_l"), (-1, "_r")):
        mirror = np.array([sign, 1, 1])
        for name, (start, way, radii) in TRUNK.items():
            centre = exit_point(body, np.array(start), way) * mirror
            mask = bump(np.linalg.norm((body.template - centre) / radii, axis=1))
            arms = body.share_of("lowerarm", *["upperarm"] * (name != "shoulder_l"))
            found[name.replace("_l", side)] = (mask * (1 - arms) * soft, np.eye(3))
        for name, (far_end, centre, radius, backwards) in LIMBS.items():
            name = name.replace("_l", side)
            start, end = (body.joints[body.joint_index(joint)] for joint in (name, far_end.replace("_l", side)))
            along, offsets = unit(end - start), body.template - start
            across = unit(np.cross(BACK, along))
            axes = np.array([across, np.cross(along, across), along])
            behind = unit(offsets @ axes[:2].T) @ (axes[:2] @ BACK)
            own = body.weights[:, [n.startswith(name[:-2]) and n.endswith(side) for n in body.joint_names]].sum(axis=1)
            mask = bump((offsets @ along / np.linalg.norm(end - start) - centre) / radius) * (1 + backwards * behind)
            found[name] = (mask * own * soft, axes)
    return {name: (mask / mask.max(), axes) for name, (mask, axes) in found.items()}


def shape_modes(body: BodyModel, fleshy: Array) -> Array:
    """(SHAPE_MODES, V, 3) how people's flesh differs when their joints and their volume do not. Each peaks at one."""
    gradient, covariance = body.surface.volume_gradient(body.template), body.shape_covariances[0].astype(float)
    skin = body.directions_over_bones() * fleshy[:, None]
    held = np.c_[body.joint_directions.reshape(len(skin), -1) / 0.01, np.tensordot(skin, gradient, 2) / 1e-6]
    root = np.linalg.cholesky(np.linalg.inv(np.linalg.inv(covariance) + held @ held.T))
    fields = np.tensordot(root.T, skin, 1)
    weighted = (fields * np.sqrt(np.linalg.norm(gradient, axis=1))[:, None]).reshape(len(skin), -1)
    modes = np.tensordot(np.linalg.eigh(weighted @ weighted.T)[1].T[::-1][:SHAPE_MODES], fields, 1)
    return modes / np.linalg.norm(modes, axis=2).max(axis=1)[:, None, None]


def main() -> None:
    body = load_body()
    found = regions(body)
    masks, axes = (np.array(part) for part in zip(*found.values()))
    np.savez_compressed(
        ASSETS / "tissue.npz",
        regions=np.array(list(found)),
        masks=masks.astype(np.float16),
        axes=axes.astype(np.float32),
        shape_modes=shape_modes(body, np.tanh(2 * masks.sum(axis=0))).astype(np.float16),
    )


if __name__ == "__main__":
    main()
