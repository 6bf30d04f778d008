"""Replace a figure's flesh keys by a few bones, which plain skinning plays."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import compress, count

import numpy as np

from ...arrays import Array
from ...runtime.progress_shares import Advance, in_shares, unwatched
from ..choices import FLESH_BONE_PREFIX
from ..clips import Figure, composed
from ..flesh_space import FleshSpace
from ..morph_targets import without_flesh
from .bone_fitting import FleshWeights, fit_weights
from .bone_keying import BoneKeying
from .bone_sites import BoneSite, choose_sites
from .bone_symmetry import Symmetry, symmetry_of
from .joint_play import JointPlay
from .smooth_fields import RadialBasis
from .soft_skin import SampledFlesh, sampled_flesh

LEAST_WEIGHT = 0.02  # on any vertex; a bone that the others have crowded out so far is not added
BONE_LENGTH = 0.05  # of the figure's size; it only sets how a bone is drawn


def with_flesh_bones(figure: Figure, most: int, advance: Advance = unwatched) -> Figure:
    """Return the figure with at most so many leaf bones in place of the keys of its flesh. Its other keys stay.

    The bones and the weights depend on the figure at rest, and not on its clips.
    """
    space = FleshSpace(figure)
    joints = {joint: figure.bones.index(bone) for joint, bone in figure.joints.items() if bone in figure.bones}
    bare = without_flesh(figure)
    flesh = sampled_flesh(space)
    if flesh is None:
        return bare
    symmetry = symmetry_of(figure, joints, flesh)
    fitted = _fitted_bones(flesh, joints, JointPlay.of(figure, joints, flesh.size), symmetry, most)
    if fitted is None:
        return bare
    sites, weights = fitted

    parents = np.array([site.parent for site in sites])
    rest = _rest_poses(weights, symmetry)
    keying = BoneKeying(flesh, weights.flesh[flesh.rows], weights.heads, parents)
    clips = []
    for (clip, advance_clip), bare_clip in zip(in_shares(figure.clips, advance), bare.clips):
        skinning = clip.poses @ np.linalg.inv(figure.rest)
        motions = keying.motions(skinning[..., :3, :3], space.values(clip), advance_clip)
        clips.append(replace(bare_clip, poses=np.concatenate([clip.poses, skinning[:, parents] @ motions @ rest], 1)))

    ends = np.cumsum([len(skin.vertices) for skin in figure.skins])
    weights_by_skin = np.split(np.c_[weights.own, weights.flesh], ends[:-1])
    return replace(
        figure,
        bones=[*figure.bones, *_bone_names(sites, figure)],
        parents=[*figure.parents, *parents.tolist()],
        rest=np.r_[figure.rest, rest],
        lengths=np.r_[figure.lengths, np.full(len(sites), BONE_LENGTH * flesh.size)],
        skins=[replace(skin, weights=own) for skin, own in zip(bare.skins, weights_by_skin)],
        clips=clips,
    )


def _fitted_bones(
    flesh: SampledFlesh, joints: dict[str, int], play: JointPlay, symmetry: Symmetry, most: int
) -> tuple[list[BoneSite], FleshWeights] | None:
    """Choose the bones and fit their weights. Return None if no bone would move any flesh."""
    basis = RadialBasis.over(flesh.samples, flesh.size, symmetry)
    sites = choose_sites(flesh, joints, play, symmetry, basis.at(flesh.samples), most)
    while sites:
        weights = fit_weights(flesh, sites, play, symmetry, basis)
        is_used = weights.flesh.max(axis=0) > LEAST_WEIGHT
        if is_used.all():
            return sites, weights
        sites = list(compress(sites, is_used))
    return None


def _rest_poses(weights: FleshWeights, symmetry: Symmetry) -> Array:
    """Return the (N, 4, 4) matrices of bones that point to the figure's front, with their Z up."""
    return composed(weights.heads, np.broadcast_to(symmetry.axes * (-1, -1, 1), (len(weights.heads), 3, 3)))


def _bone_names(sites: Sequence[BoneSite], figure: Figure) -> list[str]:
    """Return names such as flesh_belly, flesh_belly_02 and flesh_thigh_02_l, which the figure does not have yet."""
    names: list[str] = []
    for site in sites:
        kind, separator, side = site.region.partition("_")
        numbers = (f"_{number:02}" if number > 1 else "" for number in count(1))
        offers = (f"{FLESH_BONE_PREFIX}{kind}{number}{separator}{side}" for number in numbers)
        names.append(next(name for name in offers if name not in names and name not in figure.bones))
    return names
