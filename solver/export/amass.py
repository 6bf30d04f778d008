"""Motion as AMASS keeps it: the parameters of an SMPL-family model, in a world with Z up."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ..arrays import Array
from ..body.model import BodyModel
from ..body.smpl import FROM_FILE, SmplBody
from ..body.smpl_files import DMPLS, FAMILY, LIMB_JOINTS
from ..capture.limits import MOST_FRAMES
from ..capture.take import Stage
from ..data.motion import Motion
from ..errors import FleshoutError
from ..geometry.rotations import (
    matrices_from_quaternions,
    matrices_from_rotvecs,
    quaternions_from_matrices,
    rotvecs_from_matrices,
    without_sign_jumps,
)
from ..options import RANGES, Options
from ..performer import Performer
from ..stages.finishing import SIDES, finish
from ..storage.archives import Archive, open_arrays, write_arrays
from ..storage.drafts import replacing
from ..tissue.modes import tissue_of
from .choices import AMASS

RATE_KEYS = ("mocap_framerate", "mocap_frame_rate")  # of the SMPL+H and the SMPL-X releases
NEEDS_MODEL = "give an SMPL, SMPL+H or SMPL-X file with --model, or in the add-on's preferences"


@dataclass(frozen=True, eq=False)
class AmassParameters:
    """What a file holds, in its own axes."""

    poses: Array  # (F, J, 3) rotation vectors
    trans: Array  # (F, 3) metres
    betas: Array  # (S,) as many as the body has
    dmpls: Array  # (F, at most DMPLS)
    rate: float
    gender: str | None


def write_amass(motion: Motion, path: Path | str) -> None:
    path = Path(path)
    body = motion.performer.body
    shape = motion.performer.shape
    if not isinstance(body, SmplBody):
        raise FleshoutError(f"{path.name} can only hold a body of the SMPL family; {NEEDS_MODEL}, and solve again.")
    frames = motion.frame_count
    poses = _file_poses(body, motion.rotations)
    entries: dict[str, Any] = {
        "poses": poses.reshape(frames, -1),
        **{name: poses[:, joints].reshape(frames, -1) for name, joints in _pose_parts(poses.shape[1]).items()},
        "trans": motion.translations - _pelvis(body, shape).astype(float),
        "betas": shape.astype(float),
        "num_betas": len(shape),
        "dmpls": _nearest_dmpls(body, motion.exaggeration * motion.tissue),
        "gender": _gender(body),
        "surface_model_type": body.kind,
        **dict.fromkeys(RATE_KEYS, float(motion.rate)),
        "mocap_time_length": frames / motion.rate,
    }
    with replacing(path) as draft:
        write_arrays(draft, entries)


def is_amass(path: Path) -> bool:
    with open_arrays(path, "solve or AMASS") as stored:
        return "format" not in stored and ("poses" in stored or "betas" in stored)


def read_amass(path: Path | str, body: BodyModel, up: str | None = None, rate: float | None = None) -> Motion:
    """Read a file's motion onto `body`. Its tissue is the file's if the body has DMPL, and otherwise simulated."""
    path = Path(path)
    if not isinstance(body, SmplBody):
        raise FleshoutError(f"{path} is motion for a body of the SMPL family; {NEEDS_MODEL}.")
    parameters = _read_parameters(path, body, rate)
    frames, joints, _ = parameters.poses.shape
    kind, joint_names = FAMILY.get(joints, (body.kind, LIMB_JOINTS))
    stage = Stage(up or "+Z")

    local = np.tile(np.eye(3), (frames, len(body.parents), 1, 1))
    for name, rotvecs in zip(joint_names, parameters.poses.swapaxes(0, 1)):
        if name:
            local[:, body.joint_index(name)] = matrices_from_rotvecs(rotvecs @ FROM_FILE.T)
    scene_from_file = stage.to_scene(np.eye(3)).T
    local[:, 0] = scene_from_file @ matrices_from_rotvecs(parameters.poses[:, 0]) @ FROM_FILE.T

    tissue = np.zeros((frames, len(tissue_of(body).names)), np.float32)
    if body.dmpl is not None:  # DMPL's are the last modes, each scaled so that it moves the skin by a metre at most
        count = parameters.dmpls.shape[1]
        peaks = np.linalg.norm(body.dmpl, axis=2).max(axis=1)
        tissue[:, -DMPLS:][:, :count] = parameters.dmpls * peaks[:count]
    motion = Motion(
        name=path.name.replace(AMASS, ".npz"),
        performer=Performer(parameters.betas, "neutral", {}, body=body),
        rate=parameters.rate,
        rotations=without_sign_jumps(quaternions_from_matrices(local)).astype(np.float32),
        translations=stage.to_scene(parameters.trans + _pelvis(body, parameters.betas)).astype(np.float32),
        tissue=tissue,
        stage=stage,
        warnings=_model_warnings(path.name, kind, parameters.gender, body),
    )
    return finish(motion, Options(), posed_hands=SIDES, has_tissue=bool(tissue.any()))


def _read_parameters(path: Path, body: SmplBody, rate: float | None) -> AmassParameters:
    with open_arrays(path, "AMASS") as stored:
        if "poses" not in stored:
            raise FleshoutError(f"{path} holds a shape and no motion; choose one of that subject's other files.")
        rate = rate or next((float(stored[key].item()) for key in RATE_KEYS if key in stored), 0)
        slowest, fastest, _ = RANGES["rate"]
        if not slowest <= rate <= fastest:
            raise FleshoutError(f"{path} does not say its frame rate; give the rate.")
        frames = _frame_count(stored)
        poses = stored["poses"].astype(float).reshape(frames, -1, 3)
        trans = stored["trans"].astype(float).reshape(frames, 3)
        dmpls = np.asarray(stored.get("dmpls", np.zeros((frames, DMPLS))), float).reshape(frames, -1)
        betas = np.zeros(len(body.shape_directions))
        given = np.atleast_2d(stored.get("betas", betas))[0, : len(betas)]
        betas[: len(given)] = given
        is_finite = all(np.isfinite(values).all() for values in (poses, trans, betas, dmpls))
        if poses.shape[1] not in (*FAMILY, len(LIMB_JOINTS)) or not is_finite:
            raise ValueError("its poses are not those of SMPL, SMPL+H or SMPL-X, or not all numbers")
        gender = None
        if "gender" in stored:  # some files hold the text b'male', from bytes that were printed
            gender = str(stored["gender"].astype(str).ravel()[0]).removeprefix("b").strip("'").lower()
        return AmassParameters(poses, trans, betas, dmpls[:, :DMPLS], rate, gender)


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


def _model_warnings(name: str, kind: str, gender: str | None, body: SmplBody) -> tuple[str, ...]:
    """Warn if the file's betas belong to another shape space than the body's. SMPL and SMPL+H share theirs."""
    warnings = []
    if (kind == "smplx") != (body.kind == "smplx"):
        warnings.append(f"{name} is for {kind.upper()}, so its shape comes out wrong on {body.kind.upper()}.")
    if gender not in (None, _gender(body)):
        warnings.append(
            f"{name} is for the {gender} model, and this one is named {_gender(body)}, so its shape may be wrong."
        )
    return tuple(warnings)


def _file_poses(body: SmplBody, rotations: Array) -> Array:
    """Return the (F, J, 3) rotation vectors of the file's own joints, from the body's (F, ·, 4) quaternions."""
    local = matrices_from_quaternions(rotations.astype(float))
    for twist, joint in body.correctives.joined:  # SMPL has no twist joints
        local[:, joint] = local[:, twist] @ local[:, joint]
    joints = len(body.file.parents)
    _, joint_names = FAMILY[joints]
    poses = np.zeros((len(local), joints, 3))
    for index, name in enumerate(joint_names):
        if name:
            poses[:, index] = rotvecs_from_matrices(local[:, body.joint_index(name)]) @ FROM_FILE
    poses[:, 0] = rotvecs_from_matrices(local[:, 0] @ FROM_FILE)
    return poses


def _nearest_dmpls(body: SmplBody, tissue: Array) -> Array:
    """Return the (F, DMPLS) least-squares fit of DMPL to the (F, T) tissue's offsets, or zeros without a DMPL file."""
    dmpls = np.zeros((len(tissue), DMPLS))
    if body.dmpl is not None:
        modes = tissue_of(body).directions
        by_mode = np.linalg.lstsq(body.dmpl.reshape(DMPLS, -1).T, modes.reshape(len(modes), -1).T, rcond=None)[0]
        dmpls[:] = tissue @ by_mode.T
    return dmpls


def _pose_parts(joints: int) -> dict[str, slice]:
    """Return the joints of each part of `poses` that SMPL-X's loaders read as an entry of its own, in their order."""
    body = len(LIMB_JOINTS)
    parts = {"root_orient": slice(0, 1), "pose_body": slice(1, body)}
    kind, _ = FAMILY[joints]
    if kind != "smplx":
        return parts | {"pose_hand": slice(body, joints)}
    face = {"pose_jaw": slice(body, body + 1), "pose_eye": slice(body + 1, body + 3)}
    return parts | face | {"pose_hand": slice(body + 3, joints)}


def _gender(body: SmplBody) -> str:
    """Return it from the name of the model's file or folder, which SMPL's own releases shorten to a letter."""
    words = re.findall("[a-z]+", "/".join(Path(body.files[0]).parts[-2:]).lower())
    named = {"male": "male", "female": "female", "neutral": "neutral"}
    if "basicmodel" in words:
        named |= {"m": "male", "f": "female"}
    return next((named[word] for word in reversed(words) if word in named), "neutral")


def _pelvis(body: SmplBody, shape: Array) -> Array:
    """Return the (3,) pelvis at rest in the file's own space, which is the point that AMASS rotates about."""
    return body.file.regressor[0] @ (body.file.template + np.tensordot(shape, body.file.shape_directions, 1))
