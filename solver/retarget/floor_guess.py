"""Find the floor of an animation that comes with none: under a walk, under a figure that was lifted, or not at all."""

from ..arrays import Array
from ..geometry.rotations import rotated
from .character import Character
from .puppet import NO_BONE, Binding

# Lengths are metres at a human's height.
SUNK = 0.1  # below the floor; a joint that is deeper is no toe that an animator has let dip into it
MOSTLY = 1 / 3  # of the samples
PLATEAU = 0.04  # above its lowest, within which the lowest joint is on the ground
STANDING_SHARE = 0.3  # of the samples, in which it must be there; a run has about half
LIFTED = 0.3  # above the floor, which a figure that never comes lower does not stand on
ON_GRID = 0.05  # from the world's zero, within which it stands on that
OUT_OF_REACH = 10.0  # below a swimmer


def guessed_floor(character: Character, binding: Binding, skinning: Array, up: Array, floor: float) -> float | None:
    """Return the height along `up` of the floor under (F, B, 3, 4) poses, or None if `floor` will do.

    That is where the figure stands at rest. It does for all that is played in place, in the air or on the ground.
    """
    bones = binding.bones[binding.bones != NO_BONE]
    heads = character.heads[bones]
    of_joints = skinning[:, bones]
    lowest = ((rotated(of_joints[..., :3], heads) + of_joints[..., 3]) @ up).min(axis=1)
    soles = float(lowest.min() - ((heads - binding.origin) @ binding.axes[2]).min())
    size = binding.size
    is_sunk = (lowest < floor - SUNK * size).mean() > MOSTLY
    stands = (lowest < lowest.min() + PLATEAU * size).mean() > STANDING_SHARE
    if is_sunk:
        return soles if stands else soles - OUT_OF_REACH * size
    is_on_grid = stands and soles > floor + LIFTED * size and abs(soles) < ON_GRID * size
    return 0.0 if is_on_grid else None
