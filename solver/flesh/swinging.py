"""Add jiggle to a resting flesh, and make the skin that the keys then show keep its volume and its contacts."""

from collections.abc import Callable

import numpy as np

from ..arrays import Array
from ..geometry.cycles import Cycle
from ..geometry.filters import smoothed
from ..runtime.progress_shares import Advance, in_shares, share_of
from ..runtime.threads import counter, in_threads
from .compression import KeyFit
from .constraints import Constraints, PosedPoints
from .exchange import COMIC, FLESH_RATE, LARGEST_VALUE, MOST_COMIC, FleshAnimation, FleshBasis, FleshRequest
from .fields import applied, batches, turned
from .jiggle import explained_shares, free_swing, inertial_forces, stiffened
from .measured import MeasuredTissue
from .obstacles import Obstacles
from .prepared import Flesh
from .resting import STRIDE, Resting, in_every_sample
from .rounding import Rounding
from .vibration import Vibration

LEVELS = (COMIC, MOST_COMIC)  # the exaggerations that are worked out; the drivers interpolate between them
# Slow tissue is breathing, and skin that slides as joints bend. Unlike a swing, it does not grow with girth.
SLOW_SECONDS = 0.25  # the standard deviation of the blur that leaves only that
SLOW_SHARE = 0.4
JIGGLED = 0.5  # the progress once the jiggle is known, and before it is constrained
FORCES_FOUND = 0.4  # likewise within the jiggle, before it is rounded


def swung(
    flesh: Flesh,
    vibration: Vibration,
    request: FleshRequest,
    basis: FleshBasis,
    measured: MeasuredTissue,
    resting: Resting,
    skinning: Array,
    obstacles: Obstacles,
    cycle: Cycle | None,
    progress: Callable[[float], None],
) -> FleshAnimation:
    """Return the values of all keys in the (F, B, 3, 4) poses, which may be a padded `cycle`."""
    progress(0)
    tissue = np.zeros((len(skinning), flesh.tissue_modes.shape[2]), np.float32)
    if request.performance.tissue is not None:
        tissue[:] = request.performance.tissue
    in_swing = Constraints(flesh, KeyFit(flesh.at_fit_vertices(basis.jiggle_keys)), obstacles)
    is_performer = request.performance.marker_vertices is not None  # whose measured tissue is all of their swing
    levels = [np.zeros((len(skinning), len(basis.jiggle_keys))) for _ in LEVELS]
    if not is_performer and len(vibration.regions) and len(basis.jiggle_keys):
        shown = tissue @ measured.as_jiggle
        levels = _jiggle(
            flesh, vibration, request, in_swing.fit, shown, skinning, cycle, share_of(progress, 0, JIGGLED)
        )
        if resting.touching:
            _stop_at_other_skin(in_swing, resting, levels, shown, skinning)
    tissue_keys = flesh.tissue_modes if is_performer else measured.at_fit_vertices()

    resting_keys = [flesh.at_fit_vertices(keys) for keys in (basis.volume_keys, resting.own_keys)]
    at_rest = Constraints(flesh, KeyFit(np.concatenate(resting_keys, axis=2)), obstacles)
    values = np.c_[resting.volume, resting.own]
    runs = batches(len(skinning))
    tick = counter(len(runs), share_of(progress, JIGGLED, 1))

    def constrain(frames: slice) -> None:
        posed = PosedPoints(*flesh.posed(skinning[frames]))
        values[frames] = at_rest.flattened(values[frames], posed)
        still = posed.moved_by(at_rest.fit.offsets(values[frames]))
        if not is_performer:
            tissue[frames] *= measured.room(still, obstacles)
        shown_tissue = turned(posed.matrices, tissue_keys @ tissue[frames].T)
        for level, swings in zip(LEVELS, levels):
            with_tissue = still.at(still.places + level * shown_tissue)
            if not is_performer:
                swings[frames] = in_swing.with_same_volume(swings[frames], with_tissue, still.places)
            swings[frames] = in_swing.lifted(swings[frames], with_tissue, still.places)
        tick()

    in_threads(constrain, runs)
    values, at_comic, at_most = (
        each.clip(-LARGEST_VALUE, LARGEST_VALUE).astype(np.float32) for each in (values, *levels)
    )
    volume, own = np.split(values, [len(basis.volume_keys)], axis=1)
    comic = (at_most - at_comic) / (MOST_COMIC - COMIC)
    return FleshAnimation(volume, at_comic / COMIC, comic, own, resting.own_keys, tissue)


def _jiggle(
    flesh: Flesh,
    vibration: Vibration,
    request: FleshRequest,
    fit: KeyFit,
    shown: Array,
    skinning: Array,
    cycle: Cycle | None,
    advance: Advance,
) -> list[Array]:
    """Return the (F, J) values of the jiggle keys at each of LEVELS, beside the (F, J) that the tissue keys show.

    The flesh is to show its own swing, and whatever the markers measured beyond the swing of ordinary flesh:
    total = swing + (measured − share × ordinary swing).
    """
    shapes = flesh.fit_riders.shapes(applied(flesh.volume.smoother, vibration.shapes))
    forces = inertial_forces(flesh, vibration, skinning, share_of(advance, 0, FORCES_FOUND))
    swing = free_swing(vibration, forces, request.stiffness, request.damping, cycle)
    ordinary = free_swing(vibration, forces, 1, 1, cycle)
    measured: Array = shown @ KeyFit(shapes).values(fit.keys)
    measured -= (1 - SLOW_SHARE) * smoothed(measured, SLOW_SECONDS * FLESH_RATE)
    total: Array = swing + measured - explained_shares(flesh, vibration, shapes, ordinary, measured) * ordinary
    rounding = Rounding(flesh, fit)
    keys_from_amplitudes = fit.values(shapes)
    return [
        rounding.rounded(stiffened(vibration, level * total) @ keys_from_amplitudes, skinning, of_level) - level * shown
        for level, of_level in in_shares(LEVELS, share_of(advance, FORCES_FOUND, 1))
    ]


def _stop_at_other_skin(
    constraints: Constraints, resting: Resting, levels: list[Array], shown: Array, skinning: Array
) -> None:
    """Change the (F, J) values of each level in place, so that a belly does not swing into the thighs that it is on."""
    samples = np.minimum(STRIDE * np.arange(len(resting.touching)), len(skinning) - 1)
    totals = np.stack([swings[samples] + level * shown[samples] for level, swings in zip(LEVELS, levels)], axis=1)
    parts = list(zip(totals, resting.touching, skinning[samples]))
    changes = np.array(in_threads(lambda part: constraints.parting(*part), parts))
    for swings, change in zip(levels, changes.swapaxes(0, 1)):
        swings += in_every_sample(change, samples)
