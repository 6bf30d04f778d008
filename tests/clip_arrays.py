"""Solve a built clip from its arrays, with no file between."""

import numpy as np
from vendor_clips import build
from vendor_skeletons import VENDORS

from fleshout.scene.clips.clip_skeletons import bare_character
from fleshout.solver.clips.clip_solving import describe_clips, solve_clips
from fleshout.solver.clips.skeleton_clip import ClipAction, ClipRig
from fleshout.solver.geometry.rotations import rotated
from fleshout.solver.options import Options

RATE = 30


def clip_of(motion, vendor="mixamo"):
    return build(VENDORS[vendor], motion)


def records(clip, rate=RATE, **about):
    character = bare_character("clip.bvh", clip.names, np.array(clip.parents), clip.heads, clip.tails)
    shifts = clip.positions - rotated(clip.rotations, clip.heads)
    skinning = np.concatenate([clip.rotations, shifts[..., None]], axis=3).astype(np.float32)
    return ClipRig(character, clip.tails, has_skin=False, **about), [ClipAction("clip.bvh", "", rate, 1, skinning)]


def solved_clip(clip, rate=RATE, around=None, **options):
    (solution,) = solve_clips(*records(clip, rate), {}, Options(**options), around=around)
    return solution


def found_in(clip, options=None, **about):
    return describe_clips(*records(clip, **about), {}, options or Options())[0]
