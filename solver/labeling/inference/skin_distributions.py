"""Convert between places on the skin and distributions over the network's patches.

A distribution is (P,) probabilities: for each patch, that a marker is on it.
"""

from collections.abc import Sequence
from functools import cache, lru_cache

import numpy as np

from ...arrays import Array
from ...body.model import load_body
from ...capture.layout import Site, built_in_layouts
from ...geometry.vectors import length, nearest_points
from .network import TrainedNetwork

# A site's distribution has the standard deviation hypot(SITE_SIGMA_SCALE · its sigma + SITE_SIGMA_FLOOR, PATCH_SIGMA).
SITE_SIGMA_SCALE = 0.7
SITE_SIGMA_FLOOR = 0.005  # metres
PATCH_SIGMA = 0.016  # metres that allow for a patch's own size
# Markers are sometimes put far from their sites, so it is a mixture of Gaussians with heavy tails.
MIXTURE_SCALES = (1.0, 2.2, 5.0)  # of that standard deviation
MIXTURE_WEIGHTS = (0.88, 0.11, 0.01)
OPPOSITE_SIDES = -0.5  # the product of two patches' sides, from +1 for left to -1 for right, that keeps them apart
KNOWN_PLACE_SIGMA = 0.01  # metres, of a marker whose place a fitted body has found
REMEMBERED_LAYOUTS = 32  # whose distributions are kept, as naming tries each again after every round

MODE_SIGMA = 0.1  # metres around its peak beyond which a distribution is more likely wrong than wide
AGREEMENT_RADIUS = 0.1  # metres around a marker's place, within which the network agrees with it

LEAST_LIMB_OVERLAP = 0.3  # of skin weights, as a share of the best vertex's; it keeps a discovered site on its limb
DISCOVERED_SIGMA_RANGE = (0.012, 0.04)  # metres, of a discovered site
LIFT_RADIUS = 0.05  # metres within which the built-in sites tell what lies between the skin and a marker
LEAST_LIFT = 0.003  # metres that a suit, a strap or a plate may add under a discovered site
LEAST_LIFT_SIGMA = 0.007  # metres

# Markers that are close together are likely on one plate. The network errs alike for all n of them, and the plate lifts
# them all, so together they count as one: their standard deviations grow by √n.
PLATE_BONES = ("pelvis", "spine", "clavicle", "upperarm", "lowerarm", "thigh", "calf")
CLUSTER_RADIUS = 0.16  # metres, the length of a large plate
FEWEST_IN_CLUSTER = 3
CLUSTER_LIFT = 0.012  # metres of a strap and a plate, which is flat where the limb is round
CLUSTER_LIFT_SIGMA = 0.012  # metres


def site_distributions(sites: Sequence[Site], labeler: TrainedNetwork) -> Array:
    """Return the (S, P) distributions of the markers that are put on these sites."""
    return _site_distributions(tuple(sites), labeler).copy()


@lru_cache(maxsize=REMEMBERED_LAYOUTS)
def _site_distributions(sites: tuple[Site, ...], labeler: TrainedNetwork) -> Array:
    areas, _ = _patch_areas_and_weights(labeler)
    positions = np.reshape([site.position for site in sites], (-1, 1, 3))
    squared_distances = length(positions - labeler.patches) ** 2
    sigmas = np.hypot([SITE_SIGMA_SCALE * site.sigma + SITE_SIGMA_FLOOR for site in sites], PATCH_SIGMA)[:, None]

    # The other leg is near through the air, but not along the skin.
    patch_sides = _patch_sides(labeler)
    site_sides = patch_sides[squared_distances.argmin(axis=1), None]
    allowed_areas = areas * (site_sides * patch_sides > OPPOSITE_SIDES)

    components = []
    for scale, weight in zip(MIXTURE_SCALES, MIXTURE_WEIGHTS):
        masses = allowed_areas * np.exp(-squared_distances / (2 * (scale * sigmas) ** 2)) + 1e-30
        components.append(weight * masses / masses.sum(axis=1, keepdims=True))
    return np.sum(components, axis=0)


def distribution_at(place: Array, labeler: TrainedNetwork) -> Array:
    """Return the (P,) distribution of a marker that is known to be at about this (3,) place on the neutral body."""
    return site_distributions([Site("", tuple(place), KNOWN_PLACE_SIGMA)], labeler)[0]


def main_modes(distributions: Array, labeler: TrainedNetwork) -> Array:
    """Return the (K, P) distributions without what lies far from each one's peak.

    That removes, for example, what a label learnt during a stretch in which it was on another marker.
    """
    wide, narrow = _patch_gaussians(labeler)
    peaks = (distributions @ narrow).argmax(axis=1)
    kept = distributions * wide[peaks]
    return kept / (kept.sum(axis=1, keepdims=True) + 1e-9)


def skin_weights(distributions: Array, labeler: TrainedNetwork) -> Array:
    """Return the (K, J) expected skin weights under (K, P) distributions."""
    _, patch_weights = _patch_areas_and_weights(labeler)
    return distributions @ patch_weights


def discovered_sites(distributions: Array, labeler: TrainedNetwork) -> list[Site]:
    """Return a site, still without a label, at the centre of each of the (K, P) distributions."""
    if not len(distributions):
        return []
    places = _centres_on_skin(distributions, labeler)
    squared_distances = ((places[:, None] - labeler.patches) ** 2).sum(axis=2)
    sigmas = np.sqrt((distributions * squared_distances).sum(axis=1) / 2)  # along each of the skin's two dimensions
    sigmas = sigmas.clip(*DISCOVERED_SIGMA_RANGE)

    built_in = [site for layout in built_in_layouts().values() for site in layout.sites]
    built_in_positions = np.array([site.position for site in built_in])
    built_in_lifts = np.array([(site.lift, site.lift_sigma) for site in built_in])
    cluster_sizes = _cluster_sizes(places, skin_weights(distributions, labeler))
    sites = []
    for place, sigma, cluster_size in zip(places, sigmas, cluster_sizes):
        is_near = np.linalg.norm(built_in_positions - place, axis=1) < LIFT_RADIUS
        usual_lift, usual_lift_sigma = np.median(built_in_lifts[is_near], axis=0) if is_near.any() else (0, 0)
        lift = max(float(usual_lift), LEAST_LIFT)
        lift_sigma = max(float(usual_lift_sigma), LEAST_LIFT_SIGMA)
        if cluster_size >= FEWEST_IN_CLUSTER:
            sigma *= np.sqrt(cluster_size)
            lift = max(lift, CLUSTER_LIFT)
            lift_sigma = round(max(lift_sigma, CLUSTER_LIFT_SIGMA * float(np.sqrt(cluster_size))), 3)
        sites.append(Site("", tuple(place.round(4).tolist()), round(float(sigma), 3), lift, lift_sigma))
    return sites


def _cluster_sizes(places: Array, weights: Array) -> Array:
    """Return the (K,) number of markers in each one's cluster, from their (K, 3) places and (K, J) skin weights."""
    can_bear_plate = weights @ [name.startswith(PLATE_BONES) for name in load_body().joint_names] > 0.5
    is_near = np.linalg.norm(places[:, None] - places, axis=2) < CLUSTER_RADIUS
    return np.where(can_bear_plate, (is_near & can_bear_plate).sum(axis=1), 1)


def _centres_on_skin(distributions: Array, labeler: TrainedNetwork) -> Array:
    """Return the (K, 3) place on the neutral body's skin that is nearest to the middle of each distribution."""
    body = load_body()
    squared = distributions**2  # so that the tails pull less on the mean
    sharpened = squared / (squared.sum(axis=1, keepdims=True) + 1e-18)
    limb_overlaps = skin_weights(sharpened, labeler) @ body.weights.T
    is_on_limb = limb_overlaps >= LEAST_LIMB_OVERLAP * limb_overlaps.max(axis=1, keepdims=True)
    means = sharpened @ labeler.patches
    return body.surface.anchor(means, body.template, is_on_limb).blend(body.template)


@cache
def _patch_areas_and_weights(labeler: TrainedNetwork) -> tuple[Array, Array]:
    """Return the (P,) area of the skin that is nearest to each patch, and the (P, J) skin weights at its centre."""
    body = load_body()
    patches = labeler.patches
    nearest_patches, _ = nearest_points(body.template, patches)
    nearest_vertices, _ = nearest_points(patches, body.template)
    vertex_areas = np.linalg.norm(body.surface.volume_gradient(body.template), axis=1)
    return np.bincount(nearest_patches, vertex_areas, len(patches)), body.weights[nearest_vertices]


def _patch_sides(labeler: TrainedNetwork) -> Array:
    """Return each patch's (P,) side, from +1 on a left limb to -1 on a right one."""
    _, weights = _patch_areas_and_weights(labeler)
    joint_names = load_body().joint_names
    is_left = np.array([name.endswith("_l") for name in joint_names])
    is_right = np.array([name.endswith("_r") for name in joint_names])
    return weights @ is_left - weights @ is_right


@cache
def _patch_gaussians(labeler: TrainedNetwork) -> tuple[Array, Array]:
    """Return two (P, P) Gaussians of the distances between patches: one of MODE_SIGMA, and one of half that."""
    squared_distances = length(labeler.patches[:, None] - labeler.patches) ** 2
    wide = np.exp(-squared_distances.astype(float) / (2 * MODE_SIGMA**2))
    return wide, np.square(np.square(wide))
