"""Measure what holding the contacts gains in each of a clip's actions, and what it costs of their poses.

python benchmarks/clip_planting.py CLIP...

Without contacts the body's limbs point exactly as the clip's do, so that solve stands for the clip. A sole's slide is
the median speed of its lowest skin while it bears, in the actions that do not walk in place. It is measured in
steps of a thirtieth of a second, as the scorecard measures it.
"""

import sys
from pathlib import Path

import numpy as np

from fleshout import api
from fleshout.solver.geometry.vectors import dot, length, unit

LIMBS = (("upperarm", "lowerarm", "hand"), ("thigh", "calf", "foot"))
SOLE_HEIGHT = 0.015  # metres at rest, under which skin is the sole
LOADED = 0.002  # metres over a sole's lowest point, within which its skin bears
WALKS_IN_PLACE = 150  # mm/s of slide that is left with the contacts held, from which the ground is a belt
LIMIT = 6  # degrees, as in the scorecard


def limb_directions(motion: api.Motion) -> np.ndarray:
    """Return the (F, 4, 2, 3) directions of both bones of each limb."""
    body = motion.performer.body
    joints = [[body.joint_index(f"{part}_{side}") for part in limb] for limb in LIMBS for side in "lr"]
    return unit(np.diff(motion.joints()[:, joints], axis=2))


def sole_speeds(motion: api.Motion, contacts: np.ndarray) -> np.ndarray:
    """Return the mm/s of each sole in the samples in which the (F, C) contacts have its heel or its toe down."""
    body = motion.performer.body
    shape = motion.performer.shape
    step = max(1, round(motion.rate / 30))
    speeds = []
    for side, sign in enumerate((1, -1)):
        sole = (body.template[:, 2] < SOLE_HEIGHT) & (sign * body.template[:, 0] > 0)
        points = body.rest_vertices(shape)[sole][::4]
        skin = body.skin(shape, motion.rotations[::step], motion.translations[::step], points, body.weights[sole][::4])
        heights = skin[1:, :, 2] + skin[:-1, :, 2]
        is_loaded = heights < heights.min(axis=1, keepdims=True) + 2 * LOADED
        moves = (np.diff(skin[..., :2], axis=0) * is_loaded[..., None]).sum(axis=1) / is_loaded.sum(axis=1)[:, None]
        bears = contacts[::step, side] | contacts[::step, side + 2]
        speeds.append(1000 * motion.rate / step * length(moves)[bears[1:] & bears[:-1]])
    return np.concatenate(speeds)


def main(*clips: str) -> None:
    print(f"| Clip | Actions | Limbs turned, median ° | Worst | Over {LIMIT}° | Slide before, mm/s | After |")
    print("|---" * 7 + "|")
    for clip in clips:
        turned = {}
        slides = []
        held = api.solve_clips(clip, api.Options(tissue=False))
        for planted, loose in zip(held, api.solve_clips(clip, api.Options(tissue=False, contacts=False))):
            cosines = dot(limb_directions(planted), limb_directions(loose))
            turned[planted.name] = np.degrees(np.arccos(cosines.clip(-1, 1))).mean()
            assert planted.contacts is not None
            before, after = (sole_speeds(motion, planted.contacts) for motion in (loose, planted))
            if len(after) and np.median(after) < WALKS_IN_PLACE:
                slides.append((before, after))
        angles = np.array(list(turned.values()))
        medians = " | ".join(f"{np.median(np.concatenate(each)):.0f}" for each in zip(*slides))
        over = ", ".join(name for name, angle in turned.items() if angle > LIMIT) or "none"
        turns = f"{np.median(angles):.1f} | {angles.max():.1f} | {over}"
        print(f"| `{Path(clip).name}` | {len(angles)} | {turns} | {medians} |")


if __name__ == "__main__":
    main(*sys.argv[1:])
