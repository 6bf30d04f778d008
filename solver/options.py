"""What a user may say about a take. Whatever is left as None is found from the data."""

from dataclasses import dataclass
from typing import Any

from .body.model import SEXES
from .capture.take import METRES_PER_UNIT, UP_AXES
from .errors import FleshoutError

DEVICES = ("auto", "cpu", "cuda")
RANGES = {
    "height": (1.0, 2.4, " metres"),
    "mass": (20.0, 200.0, " kilograms"),
    "marker_diameter": (1.0, 50.0, " millimetres"),
    "smoothing": (0.0, 20.0, ""),
    "denoise": (0.0, 10.0, ""),
    "exaggerate": (0.0, 4.0, ""),
    "stiffness": (0.25, 4.0, ""),
    "damping": (0.25, 5.0, ""),
    "rate": (1.0, 20_000.0, " frames a second"),
    "lens": (8.0, 600.0, " millimetres"),
    "floor": (-1000.0, 1000.0, " metres"),
}
CHOICES = {"units": tuple(METRES_PER_UNIT), "up": tuple(UP_AXES), "sex": SEXES, "device": DEVICES}


@dataclass(frozen=True, kw_only=True)
class Options:
    layout: str | None = None  # a built-in layout's name, a layout file or a labelled C3D
    relabel: bool = True  # if not, no point gets another label than it has
    subject: str | None = None  # whose labels to solve, in a take with several prefixes
    units: str | None = None
    rate: float | None = None  # frames a second, in place of the file's
    partial: bool = False  # whether a file that is cut off gives the frames that it has
    up: str | None = None
    floor: float | None = None  # metres along `up`
    frames: tuple[int, int] | None = None  # the first and the last, as the take numbers them
    mute: tuple[str, ...] = ()  # labels to leave out
    performer: str | None = None  # a saved performer's file
    model: str | None = None  # an SMPL, SMPL+H or SMPL-X file, in place of the bundled body
    dmpl: str | None = None  # its DMPL file
    height: float | None = None  # metres
    mass: float | None = None  # kilograms
    sex: str | None = None
    marker_diameter: float | None = None  # millimetres
    smoothing: float = 1.0
    denoise: float | None = None  # the learned smoothness prior's strength; if None, 1 for a noisy take and else 0
    infill: bool = True  # if not, hidden joints turn evenly through a gap
    contacts: bool = True  # whether the ground holds the skin that touches it
    cameras: str | None = None  # for video: a calibration file
    depth: str | None = None  # a folder of the first camera's depth frames
    lens: float | None = None  # millimetres, on a picture whose longer side is 36
    quick: bool = False  # whether keypoints come from the smaller network
    video_models: str | None = None  # a folder that holds the networks
    device: str = "auto"
    tissue: bool = True
    exaggerate: float = 1.0  # a factor on the tissue's motion
    stiffness: float = 1.0  # factors on the simulated tissue's usual
    damping: float = 1.0

    @staticmethod
    def from_json(stored: dict[str, Any]) -> "Options":
        values: dict[str, Any] = {name: tuple(v) if isinstance(v, list) else v for name, v in stored.items()}
        return Options(**values)

    def __post_init__(self) -> None:
        for name, (low, high, unit) in RANGES.items():
            if (value := getattr(self, name)) is not None and not low <= value <= high:
                what = name.replace("_", " ")
                raise FleshoutError(f"{value:g} is out of range for {what}; give {low:g} to {high:g}{unit}.")
        for name, choices in CHOICES.items():
            if (value := getattr(self, name)) is not None and value not in choices:
                raise FleshoutError(f"{value} is not a choice for {name}; give one of {', '.join(choices)}.")
        if self.performer and (self.height or self.mass or self.sex):
            raise FleshoutError(f"{self.performer} already fixes height, mass and sex; give either it or those.")
