"""The animator's choices for a retarget."""

from dataclasses import dataclass

CHARACTER_FORMATS = (".glb", ".gltf", ".vrm", ".fbx", ".obj", ".blend")
HANDS = ("performer", "modelled", "open", "fist", "point")
LARGEST_OFFSET = 45.0  # degrees


@dataclass(frozen=True)
class Style:
    arm_spacing: float = 0.0  # degrees away from the body
    stance: float = 0.0  # degrees by which each leg is set outward
    hands: str = "performer"
    in_place: bool = False
    full_leaps: bool = True  # in proportion to its size, not to its legs
    plant_feet: bool = True
    keep_clear: bool = True  # the arms of the body and of the floor
