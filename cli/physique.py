"""The options that change how a solved body looks: the regions' gains, and another body in the performer's place."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial

import numpy as np

from ..solver.capture.registry import WRITE_SUFFIXES
from ..solver.declarations import NamedNumbers, Number, check_values, option
from ..solver.export.choices import AMASS
from ..solver.options import FLESH
from ..solver.performer import Performer
from ..solver.tissue.modes import GROUPS
from .formats import SCENE_FORMATS

# These are the ranges of the sliders in Blender.
GAIN = NamedNumbers(0, 2, names=GROUPS, name_noun="region")
HEIGHT = Number(1.0, 2.2, "m")
MASS = Number(12, 180, "kg")
BUILD = Number(-3, 3)

BODY_FORMATS = (*SCENE_FORMATS, *WRITE_SUFFIXES, AMASS)  # a solve's own file stays what was measured
FLESH_FORMATS = tuple(suffix for suffix in BODY_FORMATS if suffix != ".bvh")

physique_option = partial(option, commands=("solve", "export", "batch"), shown_in=())
other_body_option = partial(
    physique_option, formats=BODY_FORMATS, group="another body (what is left out stays the performer's)"
)


@dataclass(frozen=True, kw_only=True)
class Physique:
    gain: Mapping[str, float] | None = physique_option(
        None,
        GAIN,
        commands=("solve", "export", "batch", "flesh"),
        formats=FLESH_FORMATS,
        group=FLESH,
        metavar="REGION=X[,...]",
        help=f"0 to 2, on one of {', '.join(GROUPS)}; may be repeated",
    )
    other_height: float | None = other_body_option(
        None, HEIGHT, noun="the other body's height", metavar="METRES", help="1 to 2.2; travel scales with the legs"
    )
    other_mass: float | None = other_body_option(
        None, MASS, noun="the other body's mass", metavar="KG", help="12 to 180, within what its height allows"
    )
    other_build: float | None = other_body_option(
        None, BUILD, noun="the other body's build", metavar="X", help="from -3, soft and pear-shaped, to 3, muscular"
    )

    def __post_init__(self) -> None:
        check_values(self)

    def gain_by_region(self) -> dict[str, float]:
        """Return the gains that were given, by the regions' own spelling."""
        return {region.lower(): float(gain) for region, gain in (self.gain or {}).items()}

    def other_size(self, performer: Performer) -> tuple[float, float, float] | None:
        """Return the height, mass and build of the body that takes this performer's place, or None if none does."""
        if self.other_height is None and self.other_mass is None and self.other_build is None:
            return None
        height = np.clip(self.other_height or performer.height, HEIGHT.low, HEIGHT.high)
        mass = np.clip(self.other_mass or performer.mass, MASS.low, MASS.high)
        return float(height), float(mass), float(self.other_build or 0)
