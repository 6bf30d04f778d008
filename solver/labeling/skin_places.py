"""Say of places on the skin which part of the body they are on, and how high a marker stands above them."""

import numpy as np

from ..arrays import Array
from ..body.model import load_body
from ..geometry.vectors import dot

TRUNK = "trunk"
HEAD = "neck_01"  # each part but the trunk goes by the name of its first joint
ARMS = ("upperarm_l", "upperarm_r")
LEGS = ("thigh_l", "thigh_r")
HANDS = ("hand_l", "hand_r")
FEET = ("foot_l", "foot_r")
STRADDLE = 0.035  # metres under and over the skin, at which two groups of markers cannot both be on it
FEWEST_STRADDLING = 2  # markers in each group
TRUNK_DEPTH = 0.22  # metres from the neutral body's back to its front
SKIN_SEARCH_RADIUS = 0.08  # metres around a marker's place, within which the skin under it is sought


def is_carried_by(places: Array, joints: tuple[str, ...]) -> Array:
    """Return the (K,) mask of the (K, 3) places on the neutral body that these joints and their descendants carry."""
    return _shares(places, joints).sum(axis=1) > 0.5


def parts_at(places: Array) -> Array:
    """Return the (K,) part that each of the (K, 3) places on the neutral body is on: TRUNK, HEAD, an arm or a leg."""
    joints = (HEAD, *ARMS, *LEGS)
    shares = _shares(places, joints)
    return np.where(shares.max(axis=1) > 0.5, np.array(joints)[shares.argmax(axis=1)], TRUNK)


def skin_under(positions: Array, places: Array, shape: Array) -> tuple[Array, Array]:
    """Return the (K, 3) places under markers, and the (K,) metres by which they stand above those, or else inside.

    The markers are at (K, 3) `positions` on a body of that shape at rest. Their skin is sought around the (K, 3)
    `places`. All places are on the neutral body.
    """
    body = load_body()
    vertices = body.rest_vertices(shape)
    squares = dot(places, places)[:, None] - 2 * places @ body.template.T + dot(body.template, body.template)
    is_near = squares < SKIN_SEARCH_RADIUS**2
    anchors = body.surface.anchor(positions, vertices, is_near)
    offsets = positions - anchors.blend(vertices)
    signs = np.sign((offsets * anchors.blend(body.surface.normals(vertices))).sum(axis=1))
    return anchors.blend(body.template), signs * np.linalg.norm(offsets, axis=1)


def across_trunk(places: Array, heights: Array) -> dict[int, Array]:
    """Return, by their numbers, (3,) places on the far side of the trunk for the markers that belong there.

    If the markers of the belly and the back are all taken for the back's, the fitted skin passes between the two
    groups. `places` is (K, 3) on the neutral body, and `heights` is the (K,) metres above that skin.
    """
    if min((heights < -STRADDLE).sum(), (heights > STRADDLE).sum()) < FEWEST_STRADDLING:
        return {}
    body = load_body()
    normals = body.skin_at(places).blend(body.surface.normals(body.template))
    is_on_trunk = parts_at(places) == TRUNK
    is_high = is_on_trunk & (heights > STRADDLE)
    has_high_partners = (normals @ normals[is_high].T > 0.5).sum(axis=1) >= FEWEST_STRADDLING
    deep = np.flatnonzero(is_on_trunk & (heights < -STRADDLE) & has_high_partners)
    if len(deep) < FEWEST_STRADDLING:
        return {}
    return dict(zip(deep.tolist(), body.skin_at(places[deep] - TRUNK_DEPTH * normals[deep]).blend(body.template)))


def _shares(places: Array, joints: tuple[str, ...]) -> Array:
    """Return the (K, J) skin weight that each of these joints has together with its descendants."""
    body = load_body()
    lineage = body.lineage[:, [body.joint_index(joint) for joint in joints]]
    return body.skin_at(places).blend(body.weights) @ lineage
