"""What a user may say about exports and reviews."""

from dataclasses import dataclass
from pathlib import PurePath

from ..errors import FleshoutError

AMASS = ".amass.npz"
GAME_FORMATS = (".fbx", ".glb", ".gltf")  # they hold several actions, and keys at any frames
USD_FORMATS = (".usd", ".usdc", ".usda", ".usdz")
EXPORT_FORMATS = (*GAME_FORMATS, *USD_FORMATS, ".abc", ".bvh")
REVIEW_FORMATS = (".mp4", ".png")
FIGURES, ENGINES = ("body", "character", "both"), ("workbench", "eevee", "cycles")
RATES, TOLERANCES, SIDES = (1.0, 1000.0), (0.01, 100.0), (16, 8192)  # frames a second, millimetres and pixels


def format_of(path: PurePath) -> str:
    return AMASS if path.name.lower().endswith(AMASS) else path.suffix.lower()


@dataclass(frozen=True, kw_only=True)
class Delivery:
    figures: str | None = None  # one of FIGURES; if None, the character if there is one
    fps: float | None = None  # if None, the scene's for an export, and 30 or the template's for a review
    span: tuple[float, float] | None = None  # scene frames; if None, all of the take
    root_motion: bool = False
    centred: bool = False  # whether each take starts over the origin
    tolerance: float | None = None  # millimetres by which dropping keys may move the skin
    engine: str | None = None
    size: tuple[int, int] | None = None  # pixels
    markers: bool = False
    heat_map: bool = False
    template: str | None = None  # a .blend whose scene is the studio

    def __post_init__(self) -> None:
        ranges = [("the frame rate", self.fps, RATES, ""), ("the tolerance", self.tolerance, TOLERANCES, " mm")]
        ranges += [("a picture's side", side, SIDES, " pixels") for side in self.size or ()]
        for what, value, (low, high), unit in ranges:
            if value is not None and not low <= value <= high:
                raise FleshoutError(f"{value:g} is out of range for {what}; give {low:g} to {high:g}{unit}.")
        for name, choices in (("figures", FIGURES), ("engine", ENGINES)):
            if (value := getattr(self, name)) not in (None, *choices):
                raise FleshoutError(f"{value} is not a choice for {name}; give one of {', '.join(choices)}.")
        if self.span and self.span[0] > self.span[1]:
            raise FleshoutError("The range ends before it starts; exchange its start and end.")
