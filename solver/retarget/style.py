"""The animator's choices for a retarget."""

from dataclasses import dataclass
from functools import partial

from ..declarations import Choice, Number, Place, Switch, Wording, check_values, option

CHARACTER_FORMATS = (".glb", ".gltf", ".vrm", ".fbx", ".obj", ".blend")
CHARACTER_GROUP = "putting the performance on a character"  # the heading in --help
OFFSET = Number(-45, 45, "degrees")
HANDS = Choice(
    {
        "performer": Wording("Performer's", "As finger markers moved them, and otherwise relaxed"),
        "modelled": Wording("As Modelled", "Leave the fingers in their rest pose"),
        "open": Wording("Open", "Straight fingers"),
        "fist": Wording("Fist", "Closed fingers, as for a grip"),
        "point": Wording("Point", "A fist with the index finger straight"),
    }
)

style_option = partial(
    option,
    needs="character",
    commands=("solve", "export", "batch"),
    group=CHARACTER_GROUP,
    shown_in=(Place.STYLE_PANEL,),
)


@dataclass(frozen=True)
class Style:
    arm_spacing: float = style_option(
        0.0,
        OFFSET,
        metavar="DEGREES",
        help="hold the arms further from the body",
        label="Arm Spacing (°)",
        description="Degrees by which the arms are held further from the body",
    )
    stance: float = style_option(
        0.0,
        OFFSET,
        metavar="DEGREES",
        help="set each leg further out",
        label="Stance (°)",
        description="Degrees by which each leg is set further out",
    )
    hands: str = style_option(
        "performer",
        HANDS,
        help="the fingers' pose; default: performer",
        label="Hands",
        description="How the fingers are posed",
    )
    in_place: bool = style_option(
        False,
        Switch(),
        help="leave out the travel over the floor",
        label="In Place",
        description="Leave out the travel over the floor",
    )
    full_leaps: bool = style_option(
        True,
        Switch(),
        flags=("--short-leaps",),
        help="scale leaps to the legs as steps are, not to its size",
        label="Full Leaps",
        description="Scale leaps to the character's size, even if its legs are short",
    )
    plant_feet: bool = style_option(
        True,
        Switch(),
        flags=("--no-planting",),
        help="hold nothing to the floor or the set",
        label="Plant Feet",
        description="Hold the feet, and all else that bears on the floor or the set, and keep the body above them",
    )
    keep_clear: bool = style_option(
        True,
        Switch(),
        flags=("--no-clearance",),
        help="let the limbs pass through the body, and the hands miss what they touch",
        label="Fit the Body",
        description="Keep the limbs out of the body, the hands on what they touch, and the weight over the feet",
    )
    secondary_motion: bool = style_option(
        True,
        Switch(),
        flags=("--no-secondary-motion",),
        commands=("solve", "export", "batch", "flesh"),
        help_in={"flesh": "keep tails, ears, hair and capes from swinging"},
        help="keep tails, ears, hair and capes from swinging",
        label="Secondary Motion",
        description="Let tails, ears, hair and capes swing, and collide with the body and the floor",
    )

    def __post_init__(self) -> None:
        check_values(self)
