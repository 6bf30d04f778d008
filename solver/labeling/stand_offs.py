"""Sites for the markers that help the pose and say nothing of the shape, such as those on wands and plates."""

from dataclasses import replace

import numpy as np

from ..capture.layout import Site
from ..performer import USUAL_STANDOFF

LOWEST_MOUNT = 0.04  # metres above its site's own lift, from which a marker is on a mount and not on a stouter body
HIGHEST_MOUNT = 0.17  # metres above the skin; wands are shorter
LEAST_MOUNTED_PRESENCE = 0.7  # the share of its performer's frames in which a marker on a mount must be seen
MOST_MOUNTED_DRIFT = 0.02  # metres by which it may stray from its place on the bone, as a median
HEIGHT_TOLERANCE = 0.015  # metres by which a roughly fitted body's skin is commonly off the performer's
FREE_SIGMA = 0.05  # metres; beside markers that are known to 5 mm, one that is known to this has no say in the shape
DECIMALS = 4  # of the metres that a site keeps


def loosened(site: Site, sigma: float) -> Site:
    """Return the site with a further standard deviation of so many metres, along the skin and across it."""
    along, across = np.hypot([site.sigma, site.lift_sigma], sigma).round(DECIMALS).tolist()
    return replace(site, sigma=along, lift_sigma=across) if sigma else site


def on_mount(site: Site, height: float) -> Site:
    """Return the site for a marker that stands `height` metres above the skin. A low one leaves it as it is."""
    lift = height - USUAL_STANDOFF
    if lift - site.lift < LOWEST_MOUNT:
        return site
    return replace(site, lift=round(float(lift), DECIMALS), lift_sigma=FREE_SIGMA, sigma=max(site.sigma, FREE_SIGMA))


def earned_site(site: Site, height: float) -> Site:
    """Return the site of a marker that stands `height` metres above a body that was fitted without it.

    It is as loose as that height is unlike a marker's.
    """
    excess = abs(height - USUAL_STANDOFF - site.lift) - HEIGHT_TOLERANCE
    return on_mount(loosened(site, max(excess, 0)), height)
