"""Signs that nothing holds a body up: it is buried, or hangs in the air, upright, sideways or upside down."""

import numpy as np

from ..arrays import Array
from ..geometry.vectors import unit
from .judged_body import JudgedBody
from .verdict import Scale, Sign

# Metres of skin under the floor in the median frame. A floor that was found by the feet of someone who lies or pedals
# may be a hand's breadth too high.
BURIED = Scale(usual=0.08, limit=0.18)
# Metres of air under the body when it is lowest. A seat, a bicycle or legs that are invented explain more of it.
HANGING = Scale(usual=0.1, limit=0.25)
HANGING_SEATED = Scale(usual=0.4, limit=0.8)
LOWEST_PERCENTILE = 10
SEATED_THIGH = 0.75  # the cosine between a thigh and the vertical, under which it is nearer to sitting than to standing
LONGEST_FLIGHT = 1.2  # seconds; a shorter take may be all of one jump

# Shares of the frames. A somersault or a dive is over in a moment.
ALOFT = Scale(usual=0.25, limit=0.6)  # lying in the air
ON_ITS_HEAD = Scale(usual=0.5, limit=0.9)  # upside down, and on no hand
NEVER_UPRIGHT = Scale(usual=0.6, limit=0.9)
# Lying for the whole take is what a wrong up axis gives, and also floor work. So it needs a second sign.
LYING = Scale(usual=0.6, limit=1.1)
UPRIGHT = 0.5  # the cosine between the trunk and the vertical, under which a body lies; under minus it, it is inverted
NEAR_FLOOR = 0.15  # metres
HAND_LENGTH = 0.25  # metres at most, from a wrist to the ground that its hand is on

CHECK_UP = "check the up axis"
CHECK_FLOOR = "give the floor's height, or the set that it stands on"


def support_signs(judged: JudgedBody, seconds: float, has_set: bool) -> list[Sign]:
    """A take of so many `seconds` is judged against the floor. A set may be above or below that, and hold anything."""
    if has_set:
        return []
    joints = judged.joints
    lowest = judged.skin[..., 2].min(axis=1)
    uprightness = _uprightness(judged)
    usual_uprightness = np.median(uprightness)
    if usual_uprightness > UPRIGHT:
        posture, advice = "is", CHECK_FLOOR
    else:
        posture, advice = "is upside down," if usual_uprightness < -UPRIGHT else "lies sideways,", CHECK_UP

    depth = -np.median(lowest)
    signs = [BURIED.sign(depth, "buried", f"the body {posture} {100 * depth:.0f} cm deep in the floor", advice)]
    if seconds > LONGEST_FLIGHT:
        air = np.percentile(lowest, LOWEST_PERCENTILE)
        hanging = HANGING_SEATED if _may_sit(judged) else HANGING
        aloft = (uprightness < UPRIGHT) & (lowest > NEAR_FLOOR)
        lower_hand = np.minimum(joints["hand_l"][:, 2], joints["hand_r"][:, 2])
        on_its_head = (uprightness < -UPRIGHT) & (lower_hand > lowest + HAND_LENGTH)
        signs += [
            hanging.sign(air, "hanging", f"the body {posture} {100 * air:.0f} cm above the floor throughout", advice),
            ALOFT.sign(aloft.mean(), "sideways", "the body lies in the air for much of the take", CHECK_UP),
            ON_ITS_HEAD.sign(on_its_head.mean(), "inverted", "the body is upside down for most of the take", CHECK_UP),
        ]
    ankles = (joints["foot_l"] + joints["foot_r"]) / 2
    lying = (abs(uprightness) < UPRIGHT) & (abs(unit(joints["neck_01"] - ankles)[:, 2]) < UPRIGHT)
    unsupported = max(signs)  # they are one fault, seen in several ways
    return [unsupported, LYING.sign(lying.mean(), "lying", "the body lies down for the whole take", CHECK_UP)]


def given_up_sign(judged: JudgedBody) -> Sign:
    """Judge a clip whose up axis the user gave. A clip is always put on the floor, so only its posture tells."""
    fallen = np.mean(_uprightness(judged) < UPRIGHT)
    return NEVER_UPRIGHT.sign(fallen, "sideways", "the body is hardly ever upright", f"{CHECK_UP} that you gave")


def _uprightness(judged: JudgedBody) -> Array:
    """Return the (K,) cosines between the trunk and the vertical."""
    return unit(judged.joints["neck_01"] - judged.joints["pelvis"])[:, 2]


def _may_sit(judged: JudgedBody) -> bool:
    if not (judged.is_measured("calf_l") or judged.is_measured("calf_r")):
        return True
    thighs = [unit(judged.joints[f"thigh_{side}"] - judged.joints[f"calf_{side}"]) for side in "lr"]
    return bool(np.median(np.abs(thighs)[..., 2]) < SEATED_THIGH)
