"""Files in the formats of the SMPL family, made from the bundled body.

They have another vertex order, triangles, SMPL's joints in other places, a T-pose with flat hands, and Y up.
"""

import pickle
import sys
import types
from contextlib import ExitStack
from functools import cache
from unittest.mock import patch

import numpy as np

from fleshout.solver.body.model import load_body
from fleshout.solver.geometry.rotations import matrices_from_rotvecs, quaternions_from_matrices, swing
from fleshout.solver.geometry.vectors import unit
from fleshout.solver.tissue.modes import load_tissue

BODY = (
    "pelvis thigh_l thigh_r spine_01 calf_l calf_r spine_02 foot_l foot_r spine_03 ball_l ball_r neck_01 "
    "clavicle_l clavicle_r head upperarm_l upperarm_r lowerarm_l lowerarm_r hand_l hand_r"
)
PARENTS = [-1, 0, 0, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 9, 9, 12, 13, 14, 16, 17, 18, 19]
FINGERS = [f"{f}_0{n}_{s}" for s in "lr" for f in ("index", "middle", "pinky", "ring", "thumb") for n in (1, 2, 3)]
Y_UP = np.array([[1.0, 0, 0], [0, 0, 1], [0, -1, 0]])
# Metres on the left side, with Y up: as in SMPL, the pelvis is high, the hips are narrow and the collars are wide.
MOVED = {"pelvis": (0, 0.06, 0), "thigh": (-0.02, -0.02, 0), "spine_01": (0, 0.07, 0), "spine_02": (0, 0.11, 0.03)}
MOVED |= {"spine_03": (0, 0.09, 0.03), "clavicle": (0.045, -0.03, -0.01)}


def _t_pose(body):
    at, world = dict(zip(body.joint_names, body.joints)), np.tile(np.eye(3), (len(body.parents), 1, 1))
    for joint, name in enumerate(body.joint_names[1:], 1):
        kind, side = name[:-2], name[-2:]
        out, world[joint] = np.array([1 if side == "_l" else -1, 0, 0]), world[body.parents[joint]]
        line = world[joint] @ (body.tails[joint] - body.joints[joint])
        if kind in ("upperarm", "lowerarm", "thigh", "calf") or (name in FINGERS and "thumb" not in name):
            world[joint] = swing(line, 0.03 * out - (0, 0, 1) if kind in ("thigh", "calf") else out) @ world[joint]
        elif kind == "hand":
            along = unit(at["middle_01" + side] - at[name])
            normal = unit(np.cross(along, at["index_01" + side] - at["pinky_01" + side]))
            down = np.cross(out, (0, -1, 0))
            world[joint] = np.c_[out, down, np.cross(out, down)] @ np.array([along, normal, np.cross(along, normal)])
        elif kind == "foot":
            world[joint] = np.eye(3)
    return quaternions_from_matrices(np.r_[world[:1], world[body.parents[1:]].swapaxes(1, 2) @ world[1:]])[None]


@cache
def made_up(kind):
    """The entries of a "smpl", "smplh" or "smplx" file, DMPL's, and each vertex's number in the bundled body."""
    body, rng = load_body(), np.random.default_rng(1)
    order, pose = rng.permutation(len(body.template)), _t_pose(body)
    extra = {"smpl": ["middle_01_l", "middle_01_r"], "smplh": FINGERS, "smplx": ["", "", "", *FINGERS]}[kind]
    names = [*BODY.split(), *extra]
    parents = [
        *PARENTS,
        *(names.index(body.joint_names[body.parents[body.joint_index(n)]]) if n else 15 for n in extra),
    ]

    def posed(shape, offsets=0):
        return body.pose_vertices(shape, pose, body.rest_joints(shape)[:1], offsets)[0][order] @ Y_UP.T - (0, 1.15, 0)

    mean = body.shape_means[1].astype(float)
    template = posed(mean)
    spread = np.linalg.cholesky(body.shape_covariances[0].astype(float))
    moves = spread.T @ body.shape_directions.reshape(len(mean), -1)
    leading = (spread @ np.linalg.eigh(moves @ moves.T)[1][:, ::-1]).T[:16]
    shapes = np.stack([posed(mean + each) - template for each in leading], axis=2)
    shapes -= shapes.mean(axis=0)

    heads = body.pose_joints(mean, pose, body.rest_joints(mean)[:1])[1][0] @ Y_UP.T - (0, 1.15, 0)
    regressor = np.zeros((len(names), len(order)))
    for row, name in zip(regressor, names):
        shift = np.multiply(
            MOVED.get(name.removesuffix("_l").removesuffix("_r"), (0, 0, 0)), (1 - 2 * name.endswith("_r"), 1, 1)
        )
        head = heads[body.joint_index(name or "head")] + shift
        distances = np.linalg.norm(template - head, axis=1)
        near = np.flatnonzero(distances < 2.5 * distances.min() + 0.01)
        row[near] = np.linalg.lstsq(np.c_[template[near], np.ones(len(near))].T, np.r_[head, 1], rcond=None)[0]
    owners = [max(names.index(n) for n in body.joint_names[line] if n in names) for line in body.lineage]
    weights = (body.weights @ np.eye(len(names))[owners])[order]
    # Each joint swells the skin that it shares with its parent, by another amount for each entry of R - I.
    shared = weights[:, 1:] * weights[:, parents[1:]]
    bends = np.einsum(
        "vk,kea->vake", shared.astype(np.float32), rng.normal(0, 0.004, (len(names) - 1, 9, 3)).astype("f4")
    )
    model = {
        "v_template": template,
        "f": np.argsort(order)[body.triangles].astype(np.uint32),
        "shapedirs": shapes,
        "posedirs": bends.reshape(len(order), 3, -1),
        "J_regressor": regressor,
        "weights": weights,
        "kintree_table": np.array([parents, range(len(names))]).astype(np.uint32),
        "bs_style": "lbs",
    }
    modes = np.stack([posed(mean, 0.02 * mode) - template for mode in load_tissue().shape_modes], axis=2)
    return model, {"eigvec": modes}, order


def forward(model, betas, poses, trans, dmpl=None, dmpls=None):
    """(V, 3), by the equations of Loper et al. 2015, from one frame of AMASS's parameters."""
    shaped = model["v_template"] + model["shapedirs"][..., : len(betas)] @ betas
    joints, rotations = model["J_regressor"] @ shaped, matrices_from_rotvecs(np.reshape(poses, (-1, 3)))
    rest = shaped + model["posedirs"] @ (rotations[1:] - np.eye(3)).ravel() + (dmpl["eigvec"] @ dmpls if dmpl else 0)
    world = []
    for joint, parent in enumerate(model["kintree_table"][0]):
        local = np.eye(4)
        local[:3, :3], local[:3, 3] = rotations[joint], joints[joint] - (joints[parent] if joint else 0)
        world.append(world[parent] @ local if joint else local)
    moved = [(rest - joint) @ matrix[:3, :3].T + matrix[:3, 3] for joint, matrix in zip(joints, world)]
    return np.einsum("vk,kva->va", model["weights"], moved) + trans


def write_pickle(model, path, protocol=2, sparse="csc"):
    """As the releases are: with chumpy's arrays and a sparse matrix of scipy's, though neither is installed."""
    with ExitStack() as stack:

        def instance(module, name, **state):
            holder, kind = types.ModuleType(module), type(name, (), {"__module__": module})
            setattr(holder, name, kind)
            stack.enter_context(patch.dict(sys.modules, {module.partition(".")[0]: holder, module: holder}))
            made = kind()
            vars(made).update(state)
            return made

        columns, rows = np.nonzero(model["J_regressor"].T)
        shape, data = model["J_regressor"].shape, model["J_regressor"][rows, columns]
        ends = np.searchsorted(columns, np.arange(shape[1] + 1))
        twice = np.tile(rows, 2), np.tile(columns, 2)  # COO adds up entries that share a place
        states = {
            "csc": {"_shape": shape, "indices": rows, "indptr": ends, "data": data},
            "coo": {"_shape": shape, "row": rows, "col": columns, "data": data},
            "coo, old": {"shape": shape, "row": rows, "col": columns, "data": data},
            "coo, new": {"_shape": shape, "coords": twice, "data": np.tile(data / 2, 2)},
        }
        wrapped = {
            "J_regressor": instance(f"scipy.sparse.{sparse[:3]}", f"{sparse[:3]}_matrix", **states[sparse]),
            "shapedirs": instance("chumpy.ch", "Ch", x=np.asfortranarray(model["shapedirs"]), _dirty_vars=set()),
        }
        path.write_bytes(pickle.dumps(model | wrapped, protocol))
