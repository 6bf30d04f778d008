"""The CMU motion database as joint angles of the body."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from zlib import crc32

import numpy as np
from scipy.spatial.transform import Rotation

from fleshout.solver.arrays import Array
from fleshout.solver.body.model import BodyModel
from fleshout.solver.geometry.vectors import unit
from fleshout.solver.priors.probes import SOLES, probe_points

RATE = 60
HELD_OUT = 12  # one clip in so many
# Subjects whom the infiller never sees. Between them they walk, run, fence, box, kick, sit, dance, turn cartwheels and
# hang on ropes.
STRANGERS = ("02", "09", "17", "49", "86")
BODY_FROM_CMU = np.array([[1, 0, 0], [0, 0, -1], [0, 1, 0]], float)
UNRELIABLE_REFITS = (85, 135)  # their forearms are turned by tens of degrees
SPINE_SHARES = {"spine_01": 0.35, "spine_02": 0.35, "spine_03": 0.3}
NECK_SHARES = {"neck_01": 0.55, "head": 0.45}
Z = np.array([0.0, 0.0, 1.0])


@dataclass(frozen=True)
class Recordings:
    """One subject's clips, end to end."""

    angles: Array  # (F, A) radians; zero for what CMU does not record: wrists, forearm twist and toes
    good: Array  # (F,) false near a glitch or a cut between clips


@dataclass(frozen=True)
class Clip:
    name: str
    exact: bool  # on the performer's own skeleton
    held_out: bool  # from the training of the motion priors
    rotations: Array  # (F, J, 4) local quaternions
    hips: Array  # (F, 3) between the hip joints, in lengths of the leg
    good: Array  # (F,)

    @property
    def is_of_stranger(self) -> bool:
        return self.name.partition("_")[0] in STRANGERS

    def motion(self, body: BodyModel, shape: Array) -> tuple[Array, Array]:
        """(F, J, 4) local quaternions and the (F, 3) pelvis of a body whose soles are mostly on the floor."""
        at = dict(zip(body.joint_names, body.rest_joints(shape)))
        leg = np.linalg.norm(at["thigh_l"] - at["calf_l"]) + np.linalg.norm(at["calf_l"] - at["foot_l"])
        turns = Rotation.from_quat(self.rotations[:, 0], scalar_first=True)
        pelvis = self.hips * leg + turns.apply(at["pelvis"] - (at["thigh_l"] + at["thigh_r"]) / 2)
        soles = body.skin(shape, self.rotations[::4], pelvis[::4], *probe_points(body, shape))[:, SOLES, 2]
        return self.rotations, pelvis - (0, 0, np.percentile(soles.min(axis=1), 25))


def read_clips(folder: Path, body: BodyModel) -> Iterator[Clip]:
    for stored in _files(folder):
        cmu = _Skeleton(stored)
        world = _world_rotations(body, cmu)
        rotations = body.local_rotations(_angles(body, world)).astype(np.float32)
        rotations[:, 0] = Rotation.from_matrix(world["pelvis"]).as_quat(scalar_first=True)
        hips = (cmu.positions["LeftUpLeg"] + cmu.positions["RightUpLeg"]) / 2
        hips /= np.linalg.norm(cmu.offsets["LeftLeg"]) + np.linalg.norm(cmu.offsets["LeftFoot"])
        for name, kind, (start, stop) in zip(stored["clip_id"], stored["kind"], pairwise(stored["clip_start"])):
            held_out, frames = crc32(name.encode()) % HELD_OUT == 0, slice(start, stop)
            yield Clip(str(name), kind != "refit", held_out, rotations[frames], hips[frames], stored["ok"][frames])


def _files(folder: Path) -> Iterator[dict[str, Array]]:
    for path in sorted(folder.glob("cmu_*.npz")):
        with np.load(path) as file:
            yield dict(file)


def read_subjects(folder: Path, body: BodyModel) -> Iterator[Recordings]:
    for stored in _files(folder):
        if "refit" in stored["kind"] and int(stored["subject"]) in UNRELIABLE_REFITS:
            continue
        good = stored["ok"].copy()
        good[stored["clip_start"][:-1]] = good[stored["clip_start"][1:] - 1] = False
        yield Recordings(_angles(body, _world_rotations(body, _Skeleton(stored))), good)


class _Skeleton:
    """CMU's joints by name, in the body's axes."""

    def __init__(self, stored: dict[str, Array]) -> None:
        names, parents = list(stored["joint_names"]), stored["parents"]
        local = Rotation.from_quat(stored["quat"].reshape(-1, 4).astype(float)).as_matrix()
        local = (BODY_FROM_CMU @ local @ BODY_FROM_CMU.T).reshape(-1, len(names), 3, 3).swapaxes(0, 1)
        offsets = stored["offsets"] @ BODY_FROM_CMU.T
        world, positions = [local[0]], [stored["trans"] @ BODY_FROM_CMU.T]
        for joint, parent in enumerate(parents[1:], 1):
            positions.append(positions[parent] + world[parent] @ offsets[joint])
            world.append(world[parent] @ local[joint])
        self.local, self.world = dict(zip(names, local)), dict(zip(names, world))
        self.offsets, self.positions = dict(zip(names, offsets)), dict(zip(names, positions))

    def hinge(self, name: str) -> Array:
        return unit(Rotation.from_matrix(self.local[name]).as_rotvec().mean(axis=0))


def _world_rotations(body: BodyModel, cmu: _Skeleton) -> dict[str, Array]:
    """(F, 3, 3) for each of the body's bones that CMU's motion determines."""
    trunk = unit(cmu.positions["Neck1"] - cmu.positions["Hips"])[:, 2]
    legs = cmu.positions["Hips"][:, 2] - np.minimum(*(cmu.positions[f"{s}Foot"][:, 2] for s in ("Left", "Right")))
    upright = (trunk >= np.percentile(trunk, 50)) & (legs >= np.percentile(legs, 30))
    world = {
        bone: _levelled(cmu.world[joint], upright)
        for bone, joint in {"pelvis": "Hips", "spine_03": "Spine1", "head": "Head"}.items()
    }
    _spread(world, "pelvis", SPINE_SHARES)
    _spread(world, "spine_03", NECK_SHARES)
    at = dict(zip(body.joint_names, body.joints))
    for s, side in (("l", "Left"), ("r", "Right")):
        limbs = {
            ("upperarm", "lowerarm", "hand"): ("Arm", "ForeArm", "Hand"),
            ("thigh", "calf", "foot"): ("UpLeg", "Leg", "Foot"),
        }
        for bones, joints in limbs.items():
            ours, theirs = [f"{bone}_{s}" for bone in bones], [side + joint for joint in joints]
            our_hinge = body.angle_axes[body.joint_index(ours[1])] @ [".flex" in name for name in body.angle_names]
            for part in (0, 1):
                aligned = Rotation.align_vectors(
                    [unit(cmu.offsets[theirs[part + 1]]), cmu.hinge(theirs[1])],
                    [unit(at[ours[part + 1]] - at[ours[part]]), our_hinge],
                    [np.inf, 1],
                )[0]
                world[ours[part]] = cmu.world[theirs[part]] @ aligned.as_matrix()
        ankle = cmu.positions[f"{side}Foot"]
        speed = np.linalg.norm(np.gradient(ankle, axis=0), axis=1)
        planted = (speed <= np.percentile(speed, 30)) & (ankle[:, 2] <= np.percentile(ankle[:, 2], 50))
        foot = _levelled(cmu.world[f"{side}Foot"], planted)
        world[f"foot_{s}"] = foot @ _without_mean_yaw(world[f"calf_{s}"][planted].swapaxes(1, 2) @ foot[planted])
        arm = (
            world["spine_03"].swapaxes(1, 2) @ world[f"upperarm_{s}"] @ unit(at[f"lowerarm_{s}"] - at[f"upperarm_{s}"])
        )
        world[f"clavicle_{s}"] = world["spine_03"] @ _clavicle(arm, 1 if s == "l" else -1)
    return world


def _levelled(rotations: Array, level: Array) -> Array:
    """CMU's calibration tilts each subject's bones differently: take out their mean tilt in the `level` frames."""
    return rotations @ Rotation.align_vectors([rotations[level, 2].mean(axis=0)], [Z])[0].as_matrix()


def _without_mean_yaw(rotations: Array) -> Array:
    return Rotation.from_rotvec(-Z * Rotation.from_matrix(rotations).as_rotvec()[:, 2].mean()).as_matrix()


def _spread(world: dict[str, Array], base: str, shares: dict[str, float]) -> None:
    """Bend a chain evenly from `base` to its last bone."""
    whole = Rotation.from_matrix(world[base].swapaxes(1, 2) @ world[list(shares)[-1]]).as_rotvec()
    for bone, reached in zip(shares, np.cumsum(list(shares.values()))):
        world[bone] = world[base] @ Rotation.from_rotvec(whole * reached).as_matrix()


def _clavicle(arm: Array, sign: int) -> Array:
    """CMU's clavicles never move. A real one follows the arm, whose (F, 3) direction is given in the chest's frame."""
    elevation = np.degrees(np.arccos((-arm[:, 2]).clip(-1, 1)))
    raised = np.interp(elevation, [0, 45, 90, 180], [-3, 0, 8, 30])
    forward = -12 * arm[:, 1]
    return Rotation.from_rotvec(np.c_[0 * raised, -raised, -forward] * sign, degrees=True).as_matrix()


def _angles(body: BodyModel, world: dict[str, Array]) -> Array:
    bones = [body.joint_index(name) for name in world if name != "pelvis"]
    rotvecs = []
    for bone in bones:
        local = world[body.joint_names[body.parents[bone]]].swapaxes(1, 2) @ world[body.joint_names[bone]]
        neutral = Rotation.from_quat(body.neutral_rotations[bone], scalar_first=True)
        rotvecs.append((neutral.inv() * Rotation.from_matrix(local)).as_rotvec())
    return np.concatenate(rotvecs, axis=1) @ np.linalg.pinv(np.concatenate(body.angle_axes[bones])).T
