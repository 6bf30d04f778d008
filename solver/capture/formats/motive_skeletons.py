"""The skeletons in a CSV of Motive's that has no markers of them."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

import numpy as np

from ...arrays import Array
from ...errors import FleshoutError, counted, listed
from ...geometry.rotations import matrices_from_quaternions, quaternions_from_matrices, rotated, without_sign_jumps
from ...geometry.vectors import unit
from ...options import Options
from ..limits import chosen_rate
from .frame_rows import read_rows
from .motive_header import BONE, RIGID_BODY, MotiveAsset, MotiveHeader
from .motive_poses import pose_groups, poses_in

ROOT = "Hip"  # as Motive calls a skeleton's root, unless it is told to call it after the skeleton
# Files before version 1.25 name no parents. A bone's is then the bone before it, but for these that start a branch.
BRANCHES = {
    r"[LR]Shoulder": "Chest",
    r"[LR]Thigh": ROOT,
    r"([LR])Toe": r"\1Foot",
    r"([LR])(?:Thumb|Index|Middle|Ring|Pinky)1": r"\1Hand",
}


@dataclass(frozen=True, eq=False)
class MotiveSkeletons:
    """B bones in F frames, in the file's units and axes. With no rotation at all, a skeleton stands in a T-pose."""

    names: list[str]
    parents: Array  # (B,) with −1 for a root; parents come first
    rotations: Array  # (F, B, 3, 3) in the parent's frame
    offsets: Array  # (F, B, 3) in the parent's frame
    rate: float
    first_frame: int
    warnings: list[str]


def read_skeletons(path: Path, header: MotiveHeader) -> MotiveSkeletons:
    """Read every bone, from the first frame that has one to the last. Poses that Motive lost are interpolated."""
    names, parents, bones = _hierarchy(path, [bone for bone in header.of_type(BONE) if bone.has_pose])
    rows = read_rows(path, header.columns(pose_groups(bones)))
    if rows.is_cut_off:
        raise FleshoutError(f"{path} is cut off after {counted(len(rows.values), 'frame')}; copy or export it again.")
    rotations, offsets = poses_in(path, header, bones, rows.values)
    if not header.is_local:
        _make_local(parents, rotations, offsets)

    is_known = np.isfinite(offsets[..., 0] + rotations[..., 0, 0])
    is_kept = _with_known_ancestors(parents, is_known.any(axis=0))
    if not is_kept.any():
        raise FleshoutError(f"{path} has a skeleton without poses; solve it in Motive, or export its markers.")
    known_frames = np.flatnonzero(is_known[:, is_kept].any(axis=1))
    span = slice(known_frames[0], known_frames[-1] + 1)
    rotations, offsets, is_known = (each[span][:, is_kept] for each in (rotations, offsets, is_known))
    _interpolate_gaps(rotations, offsets, is_known)

    kept_indices = np.r_[np.cumsum(is_kept) - 1, -1]  # the last stands for a root's parent
    return MotiveSkeletons(
        names=[name for name, kept in zip(names, is_kept) if kept],
        parents=kept_indices[parents[is_kept]],
        rotations=rotations,
        offsets=offsets,
        rate=chosen_rate(path, header.rates(rows), Options()),
        first_frame=max(1, rows.first_number) + int(span.start),
        warnings=_warnings(path, header, gap_count=int((~is_known).any(axis=1).sum())),
    )


def _hierarchy(path: Path, bones: Sequence[MotiveAsset]) -> tuple[list[str], Array, list[MotiveAsset]]:
    """Return the bones' names, their (B,) parents and the bones themselves, all with parents first."""
    by_name = {_bone_name(bone.name): bone for bone in bones}
    parent_of = {}
    previous = ""
    for name, bone in by_name.items():
        parent = _bone_name(bone.parent) if bone.parent else _usual_parent(name, previous)
        parent_of[name] = [parent] if parent in by_name and parent != name else []
        previous = name
    try:
        names = list(TopologicalSorter(parent_of).static_order())
    except CycleError:
        raise FleshoutError(f"{path} has bones that are each other's parents; export it again.") from None
    indices = {name: index for index, name in enumerate(names)}
    parents = np.array([indices[parent_of[name][0]] if parent_of[name] else -1 for name in names])
    return names, parents, [by_name[name] for name in names]


def _bone_name(name: str) -> str:
    """Return it as in Ann:Hip, for which Motive's versions also have Ann_Hip and Ann:Ann."""
    skeleton, _, bone = name.rpartition(":" if ":" in name else "_")
    if name == "{0}_{0}".format(half := name[: len(name) // 2]):
        skeleton = bone = half
    return f"{skeleton}:{ROOT if bone == skeleton else bone}" if skeleton else name


def _usual_parent(name: str, previous: str) -> str:
    skeleton, colon, bone = name.rpartition(":")
    for pattern, parent in BRANCHES.items():
        if match := re.fullmatch(pattern, bone):
            return skeleton + colon + match.expand(parent)
    return previous if previous.rpartition(":")[0] == skeleton else ""


def _make_local(parents: Array, rotations: Array, positions: Array) -> None:
    """Take (F, B, 3, 3) rotations and (F, B, 3) positions from the room's frame to each bone's parent's."""
    for bone in np.flatnonzero(parents >= 0)[::-1]:
        parent_from_room = rotations[:, parents[bone]].swapaxes(1, 2)
        positions[:, bone] = rotated(parent_from_room, positions[:, bone] - positions[:, parents[bone]])
        rotations[:, bone] = parent_from_room @ rotations[:, bone]


def _with_known_ancestors(parents: Array, is_known: Array) -> Array:
    """Return the (B,) mask of the bones that are known, as all above them are."""
    is_kept = is_known.copy()
    for bone in np.flatnonzero(parents >= 0):
        is_kept[bone] &= is_kept[parents[bone]]
    return is_kept


def _interpolate_gaps(rotations: Array, offsets: Array, is_known: Array) -> None:
    """Fill each bone's poses linearly between the frames that the (F, B) mask marks."""
    for bone in np.flatnonzero(~is_known.all(axis=0)):
        known, gaps = np.flatnonzero(is_known[:, bone]), np.flatnonzero(~is_known[:, bone])
        poses = np.c_[without_sign_jumps(quaternions_from_matrices(rotations[known, bone])), offsets[known, bone]]
        filled = np.stack([np.interp(gaps, known, channel) for channel in poses.T], axis=1)
        rotations[gaps, bone] = matrices_from_quaternions(unit(filled[:, :4]))
        offsets[gaps, bone] = filled[:, 4:]


def _warnings(path: Path, header: MotiveHeader, gap_count: int) -> list[str]:
    warnings = []
    if gap_count:
        frames = counted(gap_count, "frame")
        warnings.append(f"{path.name} lacks bones in {frames}, which were interpolated; check the motion there.")
    if bodies := [body.name for body in header.of_type(RIGID_BODY)]:
        cause = f"{path.name} is read as a skeleton's clip, without its rigid bodies ({listed(bodies)})"
        warnings.append(f"{cause}; export the markers too, to get those as props.")
    return warnings
