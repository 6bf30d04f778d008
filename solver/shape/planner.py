"""Plan where further markers tell most about a moving body, by Bayesian A-optimal experimental design.

`linear_capture` gives the covariance Σ of the shape and of several poses, once some markers are seen. Σ does not depend
on where they are seen to be, so sites can be ranked before anyone wears them. A plan minimises tr(Σ M), the expected
mean squared error of the posed skin. Shape alone would not do: it sends markers to the trunk, and lets the limbs stray.

Sites are first added greedily. An early choice can be poor beside the later ones, so each is then taken off in turn and
the best site put on in its place, as in Fedorov's exchange algorithm.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..arrays import Array
from ..capture.layout import Layout, Site
from ..capture.recognition import FEWEST_MARKERS
from ..capture.site_names import made_up_labels
from ..errors import FleshoutError
from ..geometry.vectors import length
from .linear_capture import covariance_change, linear_markers, prior_covariance, shape_metric, skin_metric
from .wearable_sites import wearable_sites

MARKER_SPACING = 0.05  # metres between markers that cameras are to tell apart
SAME_PLACE = 1e-6  # metres; candidates that the caller gives may be crowded, but none is used twice
MOST_MARKERS = 100  # to add at once
EXCHANGE_ROUNDS = 2  # a third lowers the error by less than 1%
MOST_EXCHANGES = 50  # bounds the time; a round lowers the error of a large plan by only 2%


@dataclass(frozen=True)
class Plan:
    worn: tuple[Site, ...]
    added: tuple[Site, ...]  # the most informative first
    # Metres of RMS vertex error to expect: with those worn, then after each added one.
    errors: tuple[float, ...]  # at rest, which is the error of shape
    motion_errors: tuple[float, ...] = ()  # in motion, which is what the plan minimises

    def layout(self, name: str) -> Layout:
        return Layout(name, f"{len(self.worn)} sites and {len(self.added)} planned ones", self.worn + self.added)

    def lines(self) -> list[str]:
        """Return the plan as text, with the errors to expect after each added site."""
        steps = [f"+ {site.label}: {self.outlook(count)}" for count, site in enumerate(self.added, 1)]
        return [f"With {len(self.worn)} markers: {self.outlook(0)}", *steps]

    def outlook(self, count: int) -> str:
        """Say what to expect with the first `count` added sites."""
        if len(self.worn) + count < FEWEST_MARKERS:
            return f"too few to solve, which takes {FEWEST_MARKERS} markers"
        in_motion = f"{1000 * self.motion_errors[count]:.1f} mm in motion, " if self.motion_errors else ""
        return f"skin off by {in_motion}{1000 * self.errors[count]:.1f} mm at rest"


def plan_markers(worn: Sequence[Site], count: int, candidates: Sequence[Site] | None = None) -> Plan:
    """Choose `count` sites to add to those worn, from the `candidates` or else from all skin that can wear a marker."""
    if not 1 <= count <= MOST_MARKERS:
        raise FleshoutError(f"{count} is out of range for the markers to add; give 1 to {MOST_MARKERS}.")
    spacing = SAME_PLACE if candidates else MARKER_SPACING
    covariance = _covariance_with(worn)
    design = _Design(worn, covariance, candidates or wearable_sites(), spacing)
    for _ in range(count):
        design.add_best()
    for _ in range(min(EXCHANGE_ROUNDS * count, MOST_EXCHANGES)):
        design.remove_oldest()
        design.add_best()

    plan = _ranked(worn, covariance, design.added)
    if candidates:
        return plan
    taken = [name for site in worn for name in (site.label, *site.aliases)]
    labels = made_up_labels(plan.added, taken)
    return replace(plan, added=tuple(replace(site, label=label) for site, label in zip(plan.added, labels)))


class _Design:
    """Some of N candidates, and what each of the others would gain.

    A candidate with the Jacobian J and the noise covariance V would lower tr(Σ M) by

        gain = tr((J Σ Jᵀ + V)⁻¹ J Σ M Σ Jᵀ)

    Both of its small matrices are updated along with Σ, which is many times as fast as forming them anew.
    """

    def __init__(self, worn: Sequence[Site], covariance: Array, candidates: Sequence[Site], spacing: float) -> None:
        """Start with the (U, U) `covariance` that those worn leave. Sites stay `spacing` metres apart."""
        self.covariance = covariance
        self._worn = worn
        self._candidates = candidates
        self._spacing = spacing
        self._chosen: list[int] = []
        self._positions = np.array([site.position for site in candidates])
        self._markers = linear_markers(candidates)
        self._innovations: Array = self._markers.around(covariance) + self._markers.noises
        self._in_metric = self._markers.around(covariance @ skin_metric() @ covariance)

    @property
    def added(self) -> list[Site]:
        return [self._candidates[index] for index in self._chosen]

    def add_best(self) -> None:
        taken = np.reshape([site.position for site in (*self._worn, *self.added)], (-1, 1, 3))
        free = np.flatnonzero((length(self._positions - taken) >= self._spacing).all(axis=0))
        if not len(free):
            raise FleshoutError(f"There is room for {len(self._chosen)} more markers only; ask for fewer.")
        gains = np.einsum("naa->n", np.linalg.solve(self._innovations[free], self._in_metric[free]))
        best = int(free[gains.argmax()])
        self._chosen.append(best)
        self._update(best, sign=1)

    def remove_oldest(self) -> None:
        self._update(self._chosen.pop(0), sign=-1)

    def _update(self, index: int, sign: int) -> None:
        """Put a candidate on (s = 1), or take it off (s = −1).

        Σ′ = Σ − s G Gᵀ
        Σ′ M Σ′ = Σ M Σ − s (G Hᵀ + H Gᵀ), where H = (Σ + Σ′) M G / 2
        """
        g = covariance_change(self.covariance, self._markers.jacobian(index), self._markers.noises[index], sign)
        updated = self.covariance - sign * g @ g.T
        h = (self.covariance + updated) @ (skin_metric() @ g) / 2
        jg, jh = np.split(self._markers.times(np.c_[g, h]), 2, axis=2)
        signed_transpose = np.ascontiguousarray(sign * jg.swapaxes(1, 2))
        mixed = jh @ signed_transpose
        self._innovations -= jg @ signed_transpose
        self._in_metric -= mixed + mixed.swapaxes(1, 2)
        self.covariance = updated


def _covariance_with(sites: Sequence[Site]) -> Array:
    """Return the (U, U) covariance of the unknowns once these markers are seen."""
    covariance = prior_covariance()
    if sites:
        markers = linear_markers(sites)
        for index, noise in enumerate(markers.noises):
            change = covariance_change(covariance, markers.jacobian(index), noise)
            covariance = covariance - change @ change.T
    return covariance


def _ranked(worn: Sequence[Site], covariance: Array, sites: Sequence[Site]) -> Plan:
    """Return the plan that adds all of these sites, the best first. The `covariance` is what those worn leave."""
    design = _Design(worn, covariance, sites, SAME_PLACE)
    errors = [_expected_errors(covariance)]
    for _ in sites:
        design.add_best()
        errors.append(_expected_errors(design.covariance))
    at_rest, in_motion = zip(*errors)
    return Plan(tuple(worn), tuple(design.added), at_rest, in_motion)


def _expected_errors(covariance: Array) -> list[float]:
    """Return √tr(Σ M), the metres of RMS vertex error, at rest and in motion."""
    return [float(np.sqrt(np.vdot(covariance, metric))) for metric in (shape_metric(), skin_metric())]
