"""Tell a pose in which a figure stands straight, such as a T-pose or an A-pose, from where its joints are.

Limbs show their directions in any pose. But only a neutral one shows how the bones of the trunk, the head and the feet
lie in their flesh.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from ..arrays import Array
from ..geometry.rotations import rotated
from ..geometry.vectors import length, unit
from ..retarget.limb_axes import ARM_JOINTS, LEG_JOINTS
from ..retarget.puppet import Puppet
from ..retarget.upright import degrees_between

Places = Mapping[str, Array]  # each joint's (3,) place, or its (F, 3) places, by the body's name for it

LIMBS_SHARE = 0.762  # of a person's height, that the thigh, the shin and the trunk from hips to shoulders add up to
MIRROR = np.array([-1, 1, 1])
ASYMMETRY = 0.03  # of the height, by which a joint may miss its counterpart's mirror image
LEANING = np.cos(np.radians(35))  # from the vertical, for the trunk, a thigh or a shin
HIGHEST_ARM = 0.5  # the sine of an upper arm's elevation
NEAREST_ARM = -0.15  # the sine of its angle out from the body
TOES_AHEAD = 0.3  # the least share of the way from an ankle to its toes that is forwards
LEVEL_ARM = -0.35  # the sine of an upper arm's elevation, above which the pose is a T
MOST_LEAN = 20.0  # degrees between the line of a body and the axis that it stands along
MOST_ROLL = 0.05  # the sine by which the line from its right to its left may leave the level of that axis


@dataclass(frozen=True, eq=False)
class NeutralPose:
    """A rig's N joints while it stands, with Z up, facing -Y, in its own units."""

    puppet: Puppet  # without skin
    rest_from_neutral: Array  # (N, 3, 3); a joint's turn from rest times this is its turn from this pose
    kind: str  # where it came from, in words for a report

    @staticmethod
    def of(rest: Puppet, turns: Array, heads: Array, axes: Array, kind: str) -> "NeutralPose":
        """Return the pose with those (N, 3, 3) turns and (N, 3) heads, whose left, back and up are the rows `axes`."""
        upright = (heads - heads[0]) @ axes.T
        puppet = Puppet(rest.names, rest.parents, upright, rest.vertices[:0], rest.weights[:0], rest.areas[:0])
        return NeutralPose(puppet, (axes @ turns).swapaxes(1, 2), kind)


def places_of(puppet: Puppet, heads: Array) -> Places:
    """Return the puppet's joints by name, from (N, 3) or (F, N, 3) heads."""
    return dict(zip(puppet.names, np.moveaxis(heads, -2, 0)))


def middle_of(places: Places, part: str) -> Array:
    return (places[f"{part}_l"] + places[f"{part}_r"]) / 2


def leg_of(places: Places) -> Array:
    """Return the length of a thigh and its shin, as the mean of both sides."""
    legs = np.array([[places[f"{part}_{side}"] for side in "lr"] for part in LEG_JOINTS])
    return length(np.diff(legs, axis=0)).sum(axis=0).mean(axis=0)


def stature_of(places: Places) -> Array:
    """Return the height of a person who has these legs and this trunk."""
    return (leg_of(places) + length(middle_of(places, "upperarm") - middle_of(places, "thigh"))) / LIMBS_SHARE


def body_axes(places: Places, up: Array | None = None) -> Array:
    """Return the (..., 3, 3) rows left, back and up. Unless it is given, up is from the ankles to the shoulders."""
    if up is None:
        up = unit(middle_of(places, "upperarm") - middle_of(places, "foot"))
    left = sum(places[f"{part}_l"] - places[f"{part}_r"] for part in ("thigh", "upperarm"))
    back = unit(np.cross(up, left))
    return np.stack([np.cross(back, up), back, np.broadcast_to(up, back.shape)], axis=-2)


def asymmetry(places: Places) -> Array:
    """Return how far the limbs are from each other's mirror images, at worst, as a share of the height."""
    axes = body_axes(places)
    hips = middle_of(places, "thigh")
    parts = [part for part in (*ARM_JOINTS, *LEG_JOINTS) if f"{part}_l" in places and f"{part}_r" in places]
    left, right = (np.array([rotated(axes, places[f"{part}_{side}"] - hips) for part in parts]) for side in "lr")
    return length(left * MIRROR - right).max(axis=0) / np.maximum(stature_of(places), 1e-12)


def is_neutral(places: Places) -> bool:
    """Return whether one pose is symmetric and upright, with its legs under it and its toes ahead."""
    places = {f"foot_{side}": 2 * places[f"calf_{side}"] - places[f"thigh_{side}"] for side in "lr"} | dict(places)
    left, back, up = body_axes(places)

    def direction(start: str, end: str) -> Array:
        return unit(places[end] - places[start])

    shoulders = middle_of(places, "upperarm")
    uprights = [unit(shoulders - middle_of(places, "thigh"))]
    uprights += [direction("calf_l", "thigh_l"), direction("foot_l", "calf_l")]
    arm = direction("upperarm_l", "lowerarm_l")
    return bool(
        asymmetry(places) < ASYMMETRY
        and min(np.array(uprights) @ up) > LEANING
        and min(direction(f"{part}_r", f"{part}_l") @ left for part in ("thigh", "upperarm")) > 0
        and arm @ up < HIGHEST_ARM
        and arm @ left > NEAREST_ARM
        and ("ball_l" not in places or -direction("foot_l", "ball_l") @ back > TOES_AHEAD)
    )


def arm_elevation(places: Places) -> float:
    """Return the sine of the left upper arm's angle above the level."""
    return float(unit(places["lowerarm_l"] - places["upperarm_l"]) @ body_axes(places)[2])


def pose_name(places: Places) -> str:
    return "T-pose" if arm_elevation(places) > LEVEL_ARM else "A-pose"


def standing_axes(places: Places, likely_ups: Array) -> Array:
    """Return a neutral pose's (3, 3) rows left, back and up. Up is the nearest of (K, 3) likely ones, if any suits."""
    left, _, line = body_axes(places)
    suitable = [up for up in likely_ups if degrees_between(up, line) < MOST_LEAN and abs(up @ left) < MOST_ROLL]
    return body_axes(places, max(suitable, key=line.dot, default=line))
