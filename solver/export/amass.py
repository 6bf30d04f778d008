"""Motion as AMASS keeps it: the parameters of an SMPL-family model, in a world with Z up."""

import re
from pathlib import Path
from typing import Any

import numpy as np

from ..arrays import Array
from ..body.model import BodyModel
from ..body.smpl import FROM_FILE, SmplBody
from ..body.smpl_files import DMPLS, FAMILY, LIMB_JOINTS
from ..capture.limits import MOST_FRAMES
from ..capture.take import Stage, Take
from ..errors import FleshoutError
from ..geometry.rotations import (
    matrices_from_quaternions,
    matrices_from_rotvecs,
    quaternions_from_matrices,
    rotvecs_from_matrices,
    without_sign_jumps,
)
from ..options import RANGES
from ..performer import Performer
from ..reports.report import REPORT_VERSION, describe_performer
from ..solution import Solution
from ..storage.archives import Archive, open_arrays, write_arrays
from ..storage.drafts import replacing
from ..tissue.dynamics import Dynamics
from ..tissue.modes import tissue_of
from .choices import AMASS

RATE_KEYS = ("mocap_framerate", "mocap_frame_rate")  # of the SMPL+H and the SMPL-X releases
NEEDS_MODEL = "give an SMPL, SMPL+H or SMPL-X file with --model, or in the add-on's preferences"


def write_amass(solution: Solution, path: Path) -> None:
    """`dmpls` are the nearest that DMPL comes to all of the tissue, as exaggerated; zero without a DMPL file."""
    body, shape = solution.performer.body, solution.performer.shape
    if not isinstance(body, SmplBody):
        raise FleshoutError(f"{path.name} can only hold a body of the SMPL family; {NEEDS_MODEL}, and solve again.")
    local = matrices_from_quaternions(solution.rotations.astype(float))
    for twist, joint in body.correctives.joined:
        local[:, joint] = local[:, twist] @ local[:, joint]
    names, poses = FAMILY[len(body.file.parents)][1], np.zeros((len(local), len(body.file.parents), 3))
    for index, name in ((index, name) for index, name in enumerate(names) if name):
        poses[:, index] = rotvecs_from_matrices(local[:, body.joint_index(name)]) @ FROM_FILE
    poses[:, 0] = rotvecs_from_matrices(local[:, 0] @ FROM_FILE)
    dmpls = np.zeros((len(poses), DMPLS))
    if body.dmpl is not None:
        modes = tissue_of(body).directions
        nearest = np.linalg.lstsq(body.dmpl.reshape(DMPLS, -1).T, modes.reshape(len(modes), -1).T, rcond=None)[0]
        dmpls[:] = solution.exaggeration * solution.tissue @ nearest.T
    entries: dict[str, Any] = {
        "poses": poses.reshape(len(poses), -1),
        **{name: poses[:, joints].reshape(len(poses), -1) for name, joints in _pose_parts(poses.shape[1]).items()},
        "trans": solution.translations - _pelvis(body, shape).astype(float),
        "betas": shape.astype(float),
        "num_betas": len(shape),
        "dmpls": dmpls,
        "gender": _gender(body),
        "surface_model_type": body.kind,
        **dict.fromkeys(RATE_KEYS, float(solution.take.rate)),
        "mocap_time_length": len(poses) / solution.take.rate,
    }
    with replacing(path) as draft:
        write_arrays(draft, entries)


def _pose_parts(joints: int) -> dict[str, slice]:
    """Return the joints of each part of `poses` that SMPL-X's loaders read as an entry of its own, in their order."""
    body = len(LIMB_JOINTS)
    parts = {"root_orient": slice(0, 1), "pose_body": slice(1, body)}
    if FAMILY[joints][0] != "smplx":
        return parts | {"pose_hand": slice(body, joints)}
    face = {"pose_jaw": slice(body, body + 1), "pose_eye": slice(body + 1, body + 3)}
    return parts | face | {"pose_hand": slice(body + 3, joints)}


def is_amass(path: Path) -> bool:
    with open_arrays(path, "solve or AMASS") as stored:
        return "format" not in stored and ("poses" in stored or "betas" in stored)


def _frame_count(stored: Archive) -> int:
    """Return it from the headers alone. Raises ValueError if the arrays disagree, or it passes the limit."""
    counts = {name: stored.shape(name)[0] for name in ("poses", "trans", "dmpls") if name in stored}
    if not counts.get("dmpls"):
        counts.pop("dmpls", None)  # an empty one stands for none
    for name, count in counts.items():
        if count != counts["poses"]:
            raise ValueError(f"its poses has {counts['poses']:,} frames, and its {name} {count:,}")
    if not 0 < counts["poses"] <= MOST_FRAMES:
        raise ValueError(f"it has {counts['poses']:,} frames, where 1 to {MOST_FRAMES:,} are possible")
    return counts["poses"]


def read_amass(path: Path, body: BodyModel, up: str | None = None, rate: float | None = None) -> Solution:
    """As a solution without markers. Its tissue is the file's if the body has DMPL, and otherwise simulated."""
    if not isinstance(body, SmplBody):
        raise FleshoutError(f"{path} is motion for a body of the SMPL family; {NEEDS_MODEL}.")
    with open_arrays(path, "AMASS") as stored:
        if "poses" not in stored:
            raise FleshoutError(f"{path} holds a shape and no motion; choose one of that subject's other files.")
        rate = rate or next((float(stored[key].item()) for key in RATE_KEYS if key in stored), 0)
        if not RANGES["rate"][0] <= rate <= RANGES["rate"][1]:
            raise FleshoutError(f"{path} does not say its frame rate; give the rate.")
        poses = stored["poses"].astype(float).reshape(_frame_count(stored), -1, 3)
        trans, shape = stored["trans"].astype(float).reshape(len(poses), 3), np.zeros(len(body.shape_directions))
        betas = np.atleast_2d(stored.get("betas", shape))[0, : len(shape)]
        shape[: len(betas)], dmpls = betas, np.asarray(stored.get("dmpls", np.zeros((len(poses), DMPLS))), float)
        if poses.shape[1] not in (*FAMILY, len(LIMB_JOINTS)) or not all(
            np.isfinite(a).all() for a in (poses, trans, shape, dmpls)
        ):
            raise ValueError("its poses are not those of SMPL, SMPL+H or SMPL-X, or not all numbers")
        gender = (
            str(stored["gender"].astype(str).ravel()[0]).removeprefix("b").strip("'").lower()
            if "gender" in stored
            else None
        )
        dmpls, kind = dmpls.reshape(len(poses), -1)[:, :DMPLS], FAMILY.get(poses.shape[1], (body.kind, LIMB_JOINTS))

    local, stage = np.tile(np.eye(3), (len(poses), len(body.parents), 1, 1)), Stage(up or "+Z")
    for name, rotvecs in zip(kind[1], poses.swapaxes(0, 1)):
        if name:
            local[:, body.joint_index(name)] = matrices_from_rotvecs(rotvecs @ FROM_FILE.T)
    local[:, 0] = stage.to_scene(np.eye(3)).T @ matrices_from_rotvecs(poses[:, 0]) @ FROM_FILE.T
    rotations = without_sign_jumps(quaternions_from_matrices(local)).astype(np.float32)
    translations = stage.to_scene(trans + _pelvis(body, shape)).astype(np.float32)
    if body.dmpl is None or not dmpls.any():
        tissue = Dynamics(shape, body=body).simulate(*body.pose_joints(shape, rotations, translations), rate)
    else:
        tissue = np.zeros((len(poses), len(tissue_of(body).names)), np.float32)
        tissue[:, -DMPLS:][:, : dmpls.shape[1]] = (
            dmpls * np.linalg.norm(body.dmpl, axis=2).max(axis=1)[: dmpls.shape[1]]
        )
    other_shape = (kind[0] == "smplx") != (body.kind == "smplx")
    warnings = [
        f"{path.name} is for {kind[0].upper()}, so its shape comes out wrong on {body.kind.upper()}."
    ] * other_shape
    if gender not in (None, _gender(body)):
        warnings.append(
            f"{path.name} is for the {gender} model, and this one is named {_gender(body)}, so its shape may be wrong."
        )
    performer, nothing = Performer(shape, "neutral", {}, body=body), np.zeros((len(poses), 0, 3), np.float32)
    report = {"format": "fleshout-report", "version": REPORT_VERSION, "take": path.name, "frames": len(poses)}
    report |= {"first_frame": 1, "rate": rate, "layout": None, "subject": "", "labels": [], "muted_markers": []}
    report |= describe_performer(performer) | {"frame_errors_mm": [None] * len(poses), "warnings": warnings}
    take = Take(path.name.replace(AMASS, ".npz"), (), nothing, rate)
    return Solution(take, stage, performer, rotations, translations, (), nothing, report, tissue, 1.0)


def _gender(body: SmplBody) -> str:
    """From the name of its file or folder, which SMPL's own releases shorten to a letter."""
    words = re.findall("[a-z]+", "/".join(Path(body.files[0]).parts[-2:]).lower())
    named = {"male": "male", "female": "female", "neutral": "neutral"}
    named |= {"m": "male", "f": "female"} if "basicmodel" in words else {}
    return next((named[word] for word in reversed(words) if word in named), "neutral")


def _pelvis(body: SmplBody, shape: Array) -> Array:
    """(3,) at rest in the file's own space, which is the point that AMASS turns about."""
    return body.file.regressor[0] @ (body.file.template + np.tensordot(shape, body.file.shape_directions, 1))
