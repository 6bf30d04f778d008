"""Find the stretches of frames in which labels have changed places, and make them agree with the rest of the take."""

from itertools import compress
from typing import NamedTuple

import numpy as np

from ...arrays import Array
from ...geometry.filters import runs
from ...runtime.progress_shares import Advance, advancing, in_rounds, share_of
from .continuity import find_breaks, handover_swaps, switch_costs
from .crossings import crossings_in_frames
from .proposals import crossing_swaps, distinct, mean_misfits, misfit_swaps
from .tracks import LabelTracks
from .twins import Twins

MOST_SWEEPS = 8  # a label that is in several swaps may need a sweep for each
FIRST_SWEEP_SHARE = 0.5  # of the progress
MOST_BREAKS = 0.25  # the share of the frames in which a label without neighbours may break, and still be a marker

# The terms of the cost of swapping a pair. They are in units of a marker's whole support for EVIDENCE_SECONDS.
EVIDENCE_SECONDS = 0.1  # frames that are closer than this repeat each other's evidence
LEAST_GAIN = 0.15  # in a frame; a smaller one is chance
LEAST_MEAN_GAIN = 0.25  # over a stretch
LEAST_MENDED_SHARE = 0.4  # of the misfit in a stretch; points that fit neither label are not swapped
SWITCH_COST = 0.3  # for each start or end of a swap, beside that of `switch_costs`
OVERRULING_COST = 1.0  # for the whole take, and less for a part; where only jumps tell, the longer part stands
LEAST_SAVING = 0.2
TRUST_POWER = 3  # of the share of their measures that fit, which is how far tracks are trusted to be unbroken

LEAST_MISFIT = 0.15  # of a swap's markers in some frame, for it to be tried
TRIED_SHARES = (0.2, 0.5, 0.8)  # of their summed misfit over time, at which it is tried first


class _Plan(NamedTuple):
    saving: float  # for each pair of the swap
    in_frames: Array  # (F,) where it is to be made


def mend_stretches(tracks: LabelTracks, twins: Twins, advance: Advance) -> None:
    """Undo the swaps that last for a part of the take.

    This is a descent by block moves. Each swap is made in its best frames, given all the other labels as they stand.
    """
    is_near_switch = np.zeros(len(tracks.points), bool)
    for _, advance_sweep in in_rounds(MOST_SWEEPS, FIRST_SWEEP_SHARE, advance):
        switches = _Sweep(tracks, twins, is_near_switch).make_best_swaps(advance_sweep)
        if not switches:
            return
        for frame in switches:  # the next sweep looks at every frame there, as one without a jump is found roughly
            is_near_switch[max(0, frame - tracks.stride) : frame + tracks.stride] = True


class _Sweep:
    """Checks the labels in B frames, the probes, against what they do in most of the take."""

    def __init__(self, tracks: LabelTracks, twins: Twins, is_wanted: Array) -> None:
        """The probes are regular frames, those in which a track breaks, and an (F,) mask of further ones."""
        self._tracks = tracks
        self._twins = twins
        self._sample = tracks.sample()
        self._rigidity = tracks.rigidity()
        self._is_break = find_breaks(tracks.points)
        # A column of ghosts keeps no distance and no course, and would suggest another swap in every frame.
        is_unlinked = ~np.isin(np.arange(tracks.points.shape[1]), self._rigidity.links)
        self._is_break[:, is_unlinked & (self._is_break.mean(axis=0) > MOST_BREAKS)] = False

        is_probe = is_wanted | self._is_break.any(axis=1)
        is_probe[:: tracks.stride] = True
        self._probes = np.flatnonzero(is_probe)
        self._points, self._misfits, self._crossings = self._measured(self._probes)

    def make_best_swaps(self, advance: Advance) -> list[int]:
        """Make the swaps that save enough, the greatest saving first. Return the frames at which they start or end."""
        if not len(self._rigidity.links):  # no two points keep their distance, so the columns are no markers
            return []
        advance(0.2)
        swaps = [
            *handover_swaps(self._tracks.points, self._is_break),
            *crossing_swaps(self._crossings, self._twins),
            *self._promising_swaps(),
        ]
        savings = [(self._plan(swap).saving, swap) for swap in advancing(distinct(swaps), share_of(advance, 0.3, 1))]
        switches = []
        for first_saving, swap in sorted(savings, key=lambda each: -each[0] * len(each[1])):
            if first_saving < LEAST_SAVING:
                continue
            plan = self._plan(swap)  # an earlier swap may have changed it
            if plan.saving >= LEAST_SAVING:
                self._tracks.swap(swap, plan.in_frames)
                rows = plan.in_frames[self._probes]
                self._points[rows], self._misfits[rows], self._crossings[rows] = self._measured(self._probes[rows])
                switches += np.flatnonzero(np.diff(plan.in_frames, prepend=False)).tolist()
        return switches

    def _measured(self, frames: Array) -> tuple[Array, Array, Array]:
        """Return the (B, K, 3) points of these frames as they now stand, their (B, K) misfits and (B, J) crossings."""
        points = self._tracks.points[frames]
        _, misfits = self._rigidity.support(points)
        return points, misfits, crossings_in_frames(self._twins, points, self._sample)

    def _promising_swaps(self) -> list[Array]:
        """Return the swaps that gain in any of the few probes in which their markers fit worst.

        An unusual pose fits badly too, but no swap helps it. This spares a clean take the search through all probes.
        """
        swaps = misfit_swaps(self._misfits, self._twins, LEAST_MISFIT)
        if not swaps:
            return []
        tried = []
        for swap in swaps:
            excess = (mean_misfits(self._misfits, swap) - LEAST_MISFIT).clip(0)
            totals = excess.cumsum()
            tried.append([excess.argmax(), *np.searchsorted(totals, totals[-1] * np.array(TRIED_SHARES))])
        best_gains = self._rigidity.gains(self._points[np.array(tried)], swaps).max(axis=1)
        return list(compress(swaps, best_gains > LEAST_GAIN))

    def _plan(self, swap: Array) -> _Plan:
        """Return the frames in which a swap is best made. Each probe stands for the frames up to the next."""
        frame_count = len(self._tracks.points)
        lengths = np.diff(self._probes, append=frame_count)
        weights = np.sqrt(lengths / self._tracks.rate / EVIDENCE_SECONDS)
        gains, least_gains = self._gains(swap)
        clear_gains = gains - gains.clip(-LEAST_GAIN, LEAST_GAIN)
        costs = OVERRULING_COST * lengths / frame_count - weights * clear_gains
        switching = SWITCH_COST + self._switch_costs(swap)
        is_swapped = cheapest_states(costs, switching)

        # Chance gains add up over a long stretch, so one that undoes no jump must gain in its frames as a whole.
        surpluses = np.where(gains != 0, weights * (gains - least_gains), 0)
        end_costs = np.r_[0, switching[1:], 0]
        saving = 0.0
        for first, last in runs(is_swapped):
            stretch = slice(first, last + 1)
            ends = end_costs[[first, last + 1]]
            if ends.min() < 0 or surpluses[stretch].sum() > 0:
                saving -= costs[stretch].sum() + ends.sum()
            else:
                is_swapped[stretch] = False
        return _Plan(saving, is_swapped.repeat(lengths))

    def _gains(self, swap: Array) -> tuple[Array, Array]:
        """Return the (B,) evidence for a swap, for one pair, and how much would be convincing.

        It counts no more support than the labels now lack: one that fits is not given up for one that fits too.
        """
        misfits = self._misfits[:, swap.ravel()].sum(axis=1) / len(swap)
        by_rigidity = np.minimum(self._rigidity.gain(self._points, swap), misfits)
        cut = self._crossings[:, self._twins.cut_by(swap)]
        by_crossing = cut.sum(axis=1) / max(cut.shape[1], 1)
        return by_rigidity + by_crossing, np.maximum(LEAST_MEAN_GAIN, LEAST_MENDED_SHARE * misfits)

    def _switch_costs(self, swap: Array) -> Array:
        """Return the (B,) costs of breaking the tracks, which are lower where their points do not fit.

        A lab that fills the gap at a crossing, or filters its jump, leaves smooth tracks that no marker took.
        """
        costs = switch_costs(self._tracks.points, swap, self._probes, self._tracks.rate)
        fits = 1 - mean_misfits(self._misfits, swap)
        trust = np.minimum(fits, np.roll(fits, 1)) ** TRUST_POWER
        return np.minimum(costs, trust * costs)


def cheapest_states(costs: Array, switching: Array) -> Array:
    """Return the (B,) states, on or off, of the least total cost, by Viterbi's algorithm.

    total = Σₜ onₜ costsₜ + Σₜ₌₁ (onₜ ≠ onₜ₋₁) switchingₜ
    """
    off = 0.0
    on = float(costs[0])
    has_switched = []
    for cost, switch in zip(costs[1:].tolist(), switching[1:].tolist()):
        has_switched.append((on + switch < off, off + switch < on))  # on the best way to being off, and to being on
        off, on = min(off, on + switch), min(on, off + switch) + cost

    states = [on < off]
    for into_state in reversed(has_switched):
        states.append(states[-1] != into_state[states[-1]])
    return np.array(states[::-1])
