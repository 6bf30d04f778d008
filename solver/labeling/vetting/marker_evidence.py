"""What speaks for each of a performer's markers being on their skin: its label, the network and the fitted body."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ...arrays import Array
from ...capture.layout import Site
from ...geometry.vectors import length
from ...performer import USUAL_STANDOFF
from ..fitted_body import FittedBody
from ..inference.skin_distributions import AGREEMENT_RADIUS
from ..prop_detection import distances_and_sigmas
from ..skin_places import parts_at
from ..stand_offs import DECIMALS, FREE_SIGMA, LOWEST_MOUNT, loosened, on_mount

LEAST_AGREEMENT = 0.5  # below it, the network more often has the marker elsewhere than at its site
CONVINCING_AGREEMENT = 0.8  # markers on people have over 0.9 on average, and those on machines about 0.4


@dataclass(frozen=True, eq=False)
class MarkerEvidence:
    """The K markers of one performer."""

    tracks: Array  # (F, K, 3) metres, in frames that are spread over the take; NaN where unseen
    sites: list[Site]
    is_known: Array  # (K,) its label says where on a body it is
    is_in_layout: Array  # (K,) it has a layout's site, by its label or by the network
    agreements: Array  # (K,) the network's mean probability that its points are near its place
    heights: Array  # (K,) metres above the fitted body's skin
    fitted_places: Array  # (K, 3) on the neutral body: the skin that carries it on the fitted body

    @staticmethod
    def of(body: FittedBody, tracks: Array, names_a_place: Array) -> "MarkerEvidence":
        """Collect it. `names_a_place` is the (C,) mask of the take's labels whose words name a part of a body."""
        marker_set = body.marker_set
        markers = marker_set.markers
        sites = marker_set.sites()
        is_known = [
            marker.has_layout_label or (marker.has_label and names_a_place[marker.column]) for marker in markers
        ]
        is_in_layout = [marker.site is not None for marker in markers]

        predictions = marker_set.predictions
        distributions = predictions.mean_distributions(marker_set.point_markers[predictions.frames], len(markers))
        places = np.array([site.position for site in sites])
        is_near = length(places[:, None] - marker_set.labeler.patches) < AGREEMENT_RADIUS
        agreements = (distributions * is_near).sum(axis=1)
        return MarkerEvidence(
            tracks, sites, np.array(is_known), np.array(is_in_layout), agreements, body.heights(), body.skin_places()
        )

    def discovered_site(self, number: int) -> Site:
        """Return the site of a marker that no layout has. One whose place is in doubt has no say in the shape."""
        site = self.sites[number]
        fitted_place = self.fitted_places[number]
        if length(fitted_place - site.position) > AGREEMENT_RADIUS:
            site = loosened(replace(site, position=tuple(fitted_place.round(DECIMALS).tolist())), FREE_SIGMA)
        elif self.agreements[number] < LEAST_AGREEMENT:
            site = loosened(site, FREE_SIGMA)
        return on_mount(site, self.heights[number])

    @cached_property
    def certainties(self) -> Array:
        """The (K,) probabilities that the markers are at their places: one if a label says so, or the network's."""
        return np.maximum(self.is_known, self.agreements)

    @cached_property
    def places(self) -> Array:
        """The (K, 3) places of the sites, on the neutral body."""
        return np.array([site.position for site in self.sites])

    @cached_property
    def spacing(self) -> tuple[Array, Array]:
        """The (K, K) usual metres between the markers, and their standard deviations."""
        return distances_and_sigmas(self.tracks)

    @cached_property
    def parts(self) -> Array:
        """The (K,) parts of the body that the markers are on."""
        return parts_at(self.places)

    @cached_property
    def is_convincing(self) -> Array:
        """The (K,) mask of the markers that lie on the skin, where the network keeps putting them."""
        usual_heights = USUAL_STANDOFF + np.array([site.lift for site in self.sites])
        return (self.agreements > CONVINCING_AGREEMENT) & (np.abs(self.heights - usual_heights) < LOWEST_MOUNT)
