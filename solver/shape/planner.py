"""Where further markers tell most about shape.

Calibration is taken as linear and Gaussian about the neutral body. A marker then removes the same error wherever it is
seen to be, so sites can be ranked before anyone wears them. The unknowns are the shape, and the offsets of pose that
a shape can be mistaken for.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from ..arrays import Array
from ..body.hands import FINGERS
from ..body.model import load_body
from ..capture.layout import Layout, Site
from ..capture.site_names import made_up_labels
from ..errors import FleshoutError
from ..geometry.vectors import dot, farthest_points, unit

SKIN_SLACK = 0.004  # metres by which the best shape misses real skin
PLACE_SLACKS, TURN_SLACK = (1.0, 1.0, 0.005), 0.1  # metres, where the floor gives the height; and radians
SPACING, CLOSEST = 0.025, 0.05  # metres between candidates, and between markers that cameras are to tell apart
CLEARANCE = 0.07  # metres that must be free over a site
HAIR, SHOE = {"lift": 0.008, "lift_sigma": 0.01}, {"lift": 0.003, "lift_sigma": 0.006}
MOST_MARKERS = 100  # to add at once


@dataclass(frozen=True)
class Plan:
    worn: tuple[Site, ...]
    added: tuple[Site, ...]  # the most telling first
    errors: tuple[float, ...]  # metres of RMS vertex error to expect: with those worn, then after each added one

    def layout(self, name: str) -> Layout:
        return Layout(name, f"{len(self.worn)} sites and {len(self.added)} planned ones", self.worn + self.added)

    def lines(self) -> list[str]:
        steps = zip(self.added, self.errors, self.errors[1:])
        first = f"With {len(self.worn)} markers, expect a shape error of {1000 * self.errors[0]:.1f} mm"
        return [first, *(f"+ {site.label}: {1000 * b:.1f} mm ({1000 * (b - a):+.2f})" for site, a, b in steps)]


def plan_markers(worn: Sequence[Site], count: int, candidates: Sequence[Site] | None = None) -> Plan:
    """Greedily, from the `candidates` or else from all skin that can wear a marker."""
    if not 1 <= count <= MOST_MARKERS:
        raise FleshoutError(f"{count} is out of range for the markers to add; give 1 to {MOST_MARKERS}.")
    offered, (covariance, metric) = list(candidates or _wearable_sites()), _prior_and_metric()
    for own in _rows(worn) if worn else ():
        covariance = _after(covariance, own)
    rows, places = _rows(offered), np.array([site.position for site in offered])
    added, errors = list[Site](), [float(np.sqrt((covariance * metric).sum()))]
    while len(added) < count:
        reach = rows @ covariance
        gains = np.linalg.solve(reach @ rows.swapaxes(1, 2) + np.eye(3), reach @ metric @ reach.swapaxes(1, 2))
        gains = np.einsum("naa->n", gains)
        for site in (*worn, *added):
            gains[np.linalg.norm(places - site.position, axis=1) < (1e-6 if candidates else CLOSEST)] = 0
        if not gains.any():
            raise FleshoutError(f"There is room for {len(added)} more markers only; ask for fewer.")
        covariance = _after(covariance, rows[gains.argmax()])
        added.append(offered[gains.argmax()])
        errors.append(float(np.sqrt((covariance * metric).sum())))
    if not candidates:
        taken = [name for site in worn for name in (site.label, *site.aliases)]
        added = [replace(site, label=label) for site, label in zip(added, made_up_labels(added, taken))]
    return Plan(tuple(worn), tuple(added), tuple(errors))


def _after(covariance: Array, rows: Array) -> Array:
    reach = rows @ covariance
    return covariance - reach.T @ np.linalg.solve(reach @ rows.T + np.eye(3), reach)


def _rows(sites: Sequence[Site]) -> Array:
    """(N, 3, U) how each unknown moves each marker, over what it may be off by across the skin and along it."""
    body = load_body()
    anchors = body.skin_at([site.position for site in sites])
    places, normals = anchors.blend(body.template), unit(anchors.blend(body.surface.normals(body.template)))
    levers = (anchors.blend(body.weights) @ body.lineage)[..., None] * (places[:, None] - body.joints)
    axes = np.concatenate([np.eye(3) * (body.parents < 0)[:, None, None], body.angle_axes], axis=2)
    by_turn = np.cross(axes.swapaxes(1, 2), levers[:, :, None]).sum(axis=1).swapaxes(1, 2)
    by_shape = anchors.blend(body.shape_directions.transpose(1, 2, 0))
    across = normals[:, :, None] * normals[:, None]
    slacks = np.array([(np.hypot(site.lift_sigma, SKIN_SLACK), site.sigma) for site in sites])[..., None, None]
    whitening = across / slacks[:, 0] + (np.eye(3) - across) / slacks[:, 1]
    return whitening @ np.concatenate([by_shape, np.tile(np.eye(3), (len(sites), 1, 1)), by_turn], axis=2)


@cache
def _prior_and_metric() -> tuple[Array, Array]:
    """(U, U) each: the unknowns' covariance, and the mean squared vertex error as a quadratic in them."""
    body = load_body()
    count, areas = len(body.shape_directions), np.linalg.norm(body.surface.volume_gradient(body.template), axis=1)
    covariance = np.diag(np.r_[np.zeros(count), PLACE_SLACKS, [TURN_SLACK] * (3 + len(body.angle_names))] ** 2)
    covariance[:count, :count] = body.shape_covariances[0]
    moves = (body.shape_directions * np.sqrt(areas / areas.sum()).astype(np.float32)[:, None]).reshape(count, -1)
    return covariance, np.pad(moves @ moves.T, (0, len(covariance) - count)).astype(float)


@cache
def _wearable_sites() -> tuple[Site, ...]:
    """Spread over the skin, but for the face, the fingers, the soles, the groin and skin that faces other skin."""
    body = load_body()
    skin, normals, at = body.template, body.surface.normals(body.template), dict(zip(body.joint_names, body.joints))
    head, foot = body.share_of("head") > 0.5, body.share_of("foot", "ball") > 0.5
    face = head & (skin[:, 2] < skin[:, 2].max() - 0.08) & (skin[:, 1] < at["head"][1] + 0.04)
    groin = np.linalg.norm(skin - at["pelvis"] + (0, 0.02, 0.08), axis=1) < 0.13
    usable = ~face & ~groin & (skin[:, 2] > 0.02) & (body.share_of(*FINGERS) < 0.2) & (skin[:, 0] > -0.001)
    sites = []
    for vertex in farthest_points(skin, np.where(usable, np.inf, 0), SPACING):
        distances = np.linalg.norm(away := skin - skin[vertex], axis=1)
        if not ((distances < CLEARANCE) & (dot(away, normals[vertex]) > 0.8 * distances + 0.005)).any():
            x, y, z = skin[vertex].astype(float).round(4).tolist()
            cover = HAIR if head[vertex] else SHOE if foot[vertex] else {}
            sites += [
                Site("", (side, y, z), 0.02, cover.get("lift", 0), cover.get("lift_sigma", 0.003))
                for side in sorted({x, -x})
            ]
    return tuple(sites)
