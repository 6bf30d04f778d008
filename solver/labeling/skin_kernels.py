"""Between places on the skin, and the kernels over the network's patches that stand for them."""

from collections.abc import Sequence
from functools import cache

import numpy as np

from ..arrays import Array
from ..body.model import load_body
from ..capture.layout import Site, built_in_layouts
from .network import Labeler

PATCH_SIZE = 0.016  # metres
MODE_SIZE = 0.1  # metres around its peak beyond which a kernel is more likely wrong than wide
TAILS = ((1.0, 0.88), (2.2, 0.11), (5.0, 0.01))  # how far from its site, in slacks, a marker is put, and how often
SLACKS = (0.012, 0.04)  # metres, of a discovered site
NEARBY = 0.05  # metres within which the built-in sites tell what lies between skin and marker
UNKNOWN_LIFT = (0.003, 0.007)  # metres, and their slack: a suit, a strap or a plate


@cache
def _geometry(labeler: Labeler) -> tuple[Array, Array]:
    """The patches' (P,) areas and (P, J) skin weights."""
    body, patches = load_body(), labeler.patches
    squares = (patches**2).sum(axis=1) - 2 * body.template @ patches.T
    areas = np.linalg.norm(body.surface.volume_gradient(body.template), axis=1)
    weights = body.weights[(squares + (body.template**2).sum(axis=1)[:, None]).argmin(axis=0)]
    return np.bincount(squares.argmin(axis=1), areas, len(patches)), weights


@cache
def _nearness(labeler: Labeler) -> tuple[Array, Array]:
    """(P, P) between patches, within a mode and within half of that."""
    squares = ((labeler.patches[:, None] - labeler.patches) ** 2).sum(axis=2)
    wide = np.exp(-squares.astype(float) / (2 * MODE_SIZE**2))
    return wide, wide**4


def site_kernels(sites: Sequence[Site], labeler: Labeler) -> Array:
    """(S, P) where the marker of each site is put."""
    areas, weights = _geometry(labeler)
    squares = ((np.reshape([site.position for site in sites], (-1, 1, 3)) - labeler.patches) ** 2).sum(axis=2)
    widths = np.hypot([0.7 * site.sigma + 0.005 for site in sites], PATCH_SIZE)[:, None]
    left = np.array([name.endswith("_l") for name in load_body().joint_names])
    right = np.array([name.endswith("_r") for name in load_body().joint_names])
    sides = weights @ left - weights @ right
    own_side = sides[squares.argmin(axis=1), None] * sides > -0.5  # the other leg is near, but not along the skin
    parts = [areas * own_side * np.exp(-squares / (2 * (factor * widths) ** 2)) + 1e-30 for factor, _ in TAILS]
    return np.sum([share * part / part.sum(axis=1, keepdims=True) for part, (_, share) in zip(parts, TAILS)], axis=0)


def focused(kernels: Array, labeler: Labeler) -> Array:
    """(K, P) without what lies far from each one's peak, such as a stretch in which its label was on another marker."""
    wide, narrow = _nearness(labeler)
    kept = kernels * wide[(kernels @ narrow).argmax(axis=1)]
    return kept / (kept.sum(axis=1, keepdims=True) + 1e-9)


def joint_shares(kernels: Array, labeler: Labeler) -> Array:
    """(K, J) the skin weights under (K, P) kernels."""
    return kernels @ _geometry(labeler)[1]


def kernel_at(place: Array, labeler: Labeler) -> Array:
    """(P,) for a marker that is known to be at about that (3,) place."""
    return site_kernels([Site("", tuple(place), 0.01)], labeler)[0]


def discovered_sites(kernels: Array, labeler: Labeler) -> list[Site]:
    """Still without labels."""
    if not len(kernels):
        return []
    body, sharp = load_body(), kernels**2 / ((kernels**2).sum(axis=1, keepdims=True) + 1e-18)
    on_limb = joint_shares(sharp, labeler) @ body.weights.T
    allowed = on_limb >= 0.3 * on_limb.max(axis=1, keepdims=True)
    places = body.surface.anchor(sharp @ labeler.patches, body.template, allowed).blend(body.template)
    spreads = np.sqrt((kernels * ((places[:, None] - labeler.patches) ** 2).sum(axis=2)).sum(axis=1) / 2)
    known = [site for layout in built_in_layouts().values() for site in layout.sites]
    positions, lifts = np.array([s.position for s in known]), np.array([(s.lift, s.lift_sigma) for s in known])
    sites = []
    for place, spread in zip(places, spreads.clip(*SLACKS)):
        near = lifts[np.linalg.norm(positions - place, axis=1) < NEARBY]
        lift, lift_sigma = np.maximum(np.median(near, axis=0), UNKNOWN_LIFT) if len(near) else UNKNOWN_LIFT
        sites.append(Site("", tuple(place.round(4).tolist()), round(float(spread), 3), float(lift), float(lift_sigma)))
    return sites
