"""What the flesh's job is asked, and what it answers. All is in the scene's space and units.

A mesh has three sets of shape keys. The K volume keys hold what the pose and contact do to the flesh, and the J jiggle
keys its inertia. Both are the mesh's basis, which is learned once. A take may add O keys of its own.
"""

from dataclasses import dataclass

from ..arrays import Array
from ..retarget.auto_rigging import CorrectiveKeys
from ..retarget.character import Character
from ..retarget.controls import Response

FLESH_RATE = 60.0  # samples a second, of the bones that are asked about and of the values that are answered
COMIC = 2.0  # the exaggeration up to which jiggle grows in proportion; contact and stiffening bend it further on
MOST_COMIC = 4.0  # the exaggeration, gain included, beyond which jiggle grows no further
LARGEST_VALUE = 10.0  # no value of a shape key is further from zero, at any exaggeration


@dataclass(frozen=True, eq=False)
class FleshSubject:
    """A rigged character, or a performer's body, of V vertices and B bones at rest and without Fleshout's keys."""

    character: Character
    response: Response
    softness: Array | None = None  # (V,) as painted, from 0 for rigid to 1; NaN or None where it is not painted
    correctives: CorrectiveKeys | None = None  # Fleshout's own pose correctives, if the mesh has them


@dataclass(frozen=True, eq=False)
class FleshBasis:
    """The shape keys that serve every take. A mesh without any flesh has none: K and J are zero."""

    volume_keys: Array  # (K, V, 3) offsets at rest, for a value of one
    jiggle_keys: Array  # (J, V, 3)
    jiggle_regions: Array  # (J,) the tissue region of each, such as "thigh_l"; its kind's group names the gain
    predictor: Array  # (P, K) takes a pose's features to the volume keys' values, for the quick flesh


@dataclass(frozen=True, eq=False)
class Performance:
    """What the bones do in F samples, and what is around them."""

    skinning: Array  # (F, B, 3, 4) each bone's matrix from the world at rest to the world in that sample
    up: Array  # (3,) against gravity, and the floor's normal
    floor: float | None = None  # the floor's height along `up`; None for where the soles are at rest
    set_triangles: Array | None = None  # (S, 3, 3)
    tissue: Array | None = None  # (F, T) the coefficients that are keyed for the mesh's tissue keys
    marker_vertices: Array | None = None  # (N,) where markers measured the skin, which the volume may not move
    stride: Array | None = None  # (4, 4) by which one cycle moves the figure; None unless it loops
    name: str = ""  # of its action, if messages must tell it from others


@dataclass(frozen=True, eq=False)
class FleshRequest:
    subject: FleshSubject
    performance: Performance
    full: bool  # or else quick
    stiffness: float = 1.0  # a factor on the shear modulus
    damping: float = 1.0  # a factor on the damping ratio
    basis: FleshBasis | None = None  # as the mesh now has it; None to learn it
    with_tissue_keys: bool = False  # whether a character still needs those
    with_own_keys: bool = True  # false for the actions of a library, which would need thousands


@dataclass(frozen=True, eq=False)
class FleshAnimation:
    """The values of the shape keys in F samples.

    With e = exaggeration × its region's gain, a jiggle key's value is
    jiggle × min(e, COMIC) + comic × clamp(e − COMIC, 0, MOST_COMIC − COMIC).
    """

    volume: Array  # (F, K)
    jiggle: Array  # (F, J)
    comic: Array  # (F, J)
    own: Array  # (F, O) of the take's own keys, which add to the rest and can be left out
    own_keys: Array  # (O, V, 3); the quick flesh has none
    tissue: Array | None = None  # (F, T) the tissue's coefficients, less those that the floor or the set stops


@dataclass(frozen=True, eq=False)
class FleshResult:
    animation: FleshAnimation
    full: bool  # false also if the full flesh was asked for and diverged
    softness: Array  # (V,) as it was simulated, which is where painting starts
    warnings: Array  # sentences for the user
    basis: FleshBasis | None = None  # if it was learned
    tissue_keys: Array | None = None  # (T, V, 3) for each metre of the neutral body's tissue, if they were asked for
