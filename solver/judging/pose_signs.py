"""Signs that a body's poses are no person's: their likelihood, joints at their limits, and limbs through the body."""

from itertools import pairwise

import numpy as np

from ..arrays import Array
from ..body.pose_mixture import load_pose_prior
from ..errors import listed
from ..geometry.vectors import length
from .judged_body import JudgedBody
from .verdict import Scale, Sign

# The angles of each part, by how their names start.
PARTS = {
    "back": ("spine",),
    "neck": ("neck", "head"),
    "left arm": ("clavicle_l", "shoulder_l", "elbow_l", "forearm_l", "wrist_l"),
    "right arm": ("clavicle_r", "shoulder_r", "elbow_r", "forearm_r", "wrist_r"),
    "left leg": ("hip_l", "knee_l", "ankle_l"),
    "right leg": ("hip_r", "knee_r", "ankle_r"),
}
# A part's Mahalanobis distance from the nearest component of the pose prior, in the median frame. A dancer passes it
# only for moments. Arms may be held in rare poses, such as over the head of someone who lies prone.
CONTORTION = Scale(usual=4.5, limit=7.5)
ARM_CONTORTION = Scale(usual=6.0, limit=9.0)
AT_LIMITS = Scale(usual=0.8, limit=2.0)  # angles in the mean frame; a deep squat may hold one there
KEYED_AT_LIMITS = Scale(usual=1.5, limit=3.0)  # likewise, for a cartoon or a robot
PAST_LIMIT = Scale(usual=25, limit=45)  # degrees; a stylized pose goes somewhat past a person's range

# Metres between two bones of a body of REFERENCE_HEIGHT, in the closest quarter of the frames. Limbs that are pressed
# together keep their bones about 10 cm apart.
BONE_GAP = Scale(usual=0.09, limit=0.05)
REFERENCE_HEIGHT = 1.7  # metres
CLOSEST_PERCENTILE = 25
POINTS_PER_BONE = 7  # under 8 cm apart on the longest
TRUNK = ("pelvis", "spine_03", "neck_01")
# Chains of joints that must stay apart. They are judged if the last bone of each is measured.
CLEARANCES = {
    "the legs pass through each other": (("thigh_l", "calf_l", "foot_l"), ("thigh_r", "calf_r", "foot_r")),
    "the left arm passes through the trunk": (("lowerarm_l", "hand_l"), TRUNK),
    "the right arm passes through the trunk": (("lowerarm_r", "hand_r"), TRUNK),
}


def pose_signs(judged: JudgedBody, advice: str) -> list[Sign]:
    """Invented limbs are not judged."""
    return [
        _worst_contortion(judged, advice),
        _joints_at_limits(judged, AT_LIMITS, advice),
        _worst_penetration(judged, advice),
    ]


def keyed_pose_signs(judged: JudgedBody, advice: str) -> list[Sign]:
    """Judge an animator's poses, which may be unlikely on purpose, and which no limits held back."""
    at_limits = _joints_at_limits(judged, KEYED_AT_LIMITS, advice)
    return [_broken_joint(judged, advice), at_limits, _worst_penetration(judged, advice)]


def _broken_joint(judged: JudgedBody, advice: str) -> Sign:
    """Judge the angle that is furthest past its limit in the median frame."""
    body = judged.performer.body
    low, high = body.angle_limits.T
    excess = np.degrees(np.median(np.maximum(low - judged.angles, judged.angles - high), axis=0))
    part, degrees = max(((part, excess[_angles_of(judged, part)].max()) for part in PARTS), key=lambda item: item[1])
    return PAST_LIMIT.sign(
        degrees, "limits", f"the {part} is bent {degrees:.0f}° further than a person's can be", advice
    )


def _angles_of(judged: JudgedBody, part: str) -> Array:
    """Return the (A,) mask of the part's measured angles."""
    names = judged.performer.body.angle_names
    return judged.measured_angles & [name.startswith(PARTS[part]) for name in names]


def _worst_contortion(judged: JudgedBody, advice: str) -> Sign:
    """distance = minₖ √((θ − μₖ)ᵀ Σₖ⁻¹ (θ − μₖ)), under the prior's marginal on a part's angles θ."""
    prior = load_pose_prior()
    signs = []
    for part in PARTS:
        own = _angles_of(judged, part)
        offsets = judged.angles[:, own] - prior.means[:, None, own]
        precisions = np.linalg.inv(prior.covariances[:, own][:, :, own])
        distances = np.sqrt((offsets @ precisions * offsets).sum(axis=2).min(axis=0))
        scale = ARM_CONTORTION if part.endswith("arm") else CONTORTION
        signs.append(scale.sign(np.median(distances), "pose", f"the {part} is contorted for most of the take", advice))
    return max(signs)


def _joints_at_limits(judged: JudgedBody, scale: Scale, advice: str) -> Sign:
    low, high = judged.performer.body.angle_limits.T
    shares = ((judged.angles < low) | (judged.angles > high)).mean(axis=0)
    counts = {part: shares[_angles_of(judged, part)].sum() for part in PARTS}
    worst = [part for part, count in counts.items() if count >= max(counts.values()) / 2]
    cause = f"joints stay at or past their limits in the {listed(worst)}"
    return scale.sign(sum(counts.values()), "limits", cause, advice)


def _worst_penetration(judged: JudgedBody, advice: str) -> Sign:
    signs = []
    for cause, (chain, other) in CLEARANCES.items():
        gaps = length(_along(judged, chain)[:, :, None] - _along(judged, other)[:, None]).min(axis=(1, 2))
        gap = np.percentile(gaps, CLOSEST_PERCENTILE) * REFERENCE_HEIGHT / judged.height
        is_measured = judged.is_measured(chain[-2]) and judged.is_measured(other[-2])
        signs.append(BONE_GAP.sign(gap if is_measured else np.inf, "penetration", cause, advice))
    return max(signs)


def _along(judged: JudgedBody, chain: tuple[str, ...]) -> Array:
    """Return (K, P, 3) points along the bones between those joints."""
    joints = [judged.joints[name] for name in chain]
    bones = [np.linspace(start, end, POINTS_PER_BONE, axis=1) for start, end in pairwise(joints)]
    return np.concatenate(bones, axis=1)
