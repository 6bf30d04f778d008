"""A body's pose θ as three parameter blocks: the root's translation and orientation, and the A joint angles."""

from functools import cache

from torch import Tensor

from .block_values import BlockValues
from .blocks import BlockLayout, ParameterBlock, RotationBlock

TRANSLATION = "translation"
ORIENTATION = "orientation"
ANGLES = "angles"
POSE = (TRANSLATION, ORIENTATION, ANGLES)

ROOT_DOFS = 6  # a translation and a rotation vector
ROOT_VALUES = 7  # a translation and a quaternion
DAMPING = 1.0  # per radian² or metre²; it keeps a dof that nothing observes from making the equations singular
LONGEST_ROTATION = 0.7  # radians; a longer step has left the range where the linearisation holds


@cache
def pose_layout(angle_count: int) -> BlockLayout:
    return BlockLayout(
        [
            ParameterBlock(TRANSLATION, 3, damping=DAMPING),
            RotationBlock(ORIENTATION, step_limit=LONGEST_ROTATION, damping=DAMPING),
            ParameterBlock(ANGLES, angle_count, step_limit=LONGEST_ROTATION, damping=DAMPING),
        ]
    )


class Poses(BlockValues):
    """A body's poses in F frames, from (F, 7 + A) values. A `layout` may have more blocks, such as a camera's."""

    def __init__(self, values: Tensor, layout: BlockLayout | None = None) -> None:
        super().__init__(values, layout or pose_layout(values.shape[1] - ROOT_VALUES))

    @property
    def translations(self) -> Tensor:
        """The root's (F, 3) positions in metres."""
        return self.block(TRANSLATION)

    @property
    def orientations(self) -> Tensor:
        """The root's (F, 4) quaternions, wxyz."""
        return self.block(ORIENTATION)

    @property
    def angles(self) -> Tensor:
        """The (F, A) joint angles in radians."""
        return self.block(ANGLES)
