"""All that passes from the scene to the worker for a clip: a rig at rest, and each action that it plays.

Both are in one space, in the file's own units. That is the file's axes for a BVH or a table, and else Blender's world.
"""

from dataclasses import dataclass, field

import numpy as np

from ..arrays import Array
from ..retarget.character import Character

IF_HUMANOID = "if it is one, give its bone map."  # how each refusal of what is no humanoid ends, and so is known


@dataclass(frozen=True, eq=False)
class ClipRig:
    """A rig of B bones in its rest pose, which need not be a pose that a person could stand in."""

    character: Character  # named as messages call the file; with a stand-in skin unless `has_skin`
    tails: Array  # (B, 3)
    has_skin: bool  # whether a mesh came with it
    has_units: bool = True  # whether its format says that these lengths are metres, which BVH does not
    usual_up: str = "+Z"  # the key of UP_AXES that is vertical by its format's convention
    axes: Array = field(default_factory=lambda: np.eye(3))  # (3, 3) unit columns: its object's, as it lies at rest


@dataclass(frozen=True, eq=False)
class ClipAction:
    """F evenly spaced samples of what a rig plays, from its first moment to its last."""

    name: str  # what the take is called: the file's name, or the action's if the file has several
    action: str  # the action's own name, or "" for all that a rig in the scene plays
    rate: float  # samples a second
    first_frame: int  # the number of the first sample
    skinning: Array  # (F, B, 3, 4) each bone's matrix from the rig at rest to that sample, with the object's motion
