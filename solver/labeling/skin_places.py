"""Say of places on the skin which part of the body they are on, and how high a marker stands above them."""

import numpy as np

from ..arrays import Array
from ..body.model import load_body

TRUNK = "trunk"
HEAD = "neck_01"  # each part but the trunk goes by the name of its first joint
ARMS = ("upperarm_l", "upperarm_r")
LEGS = ("thigh_l", "thigh_r")
HANDS = ("hand_l", "hand_r")
FEET = ("foot_l", "foot_r")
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
    is_near = np.linalg.norm(body.template - places[:, None].astype(np.float32), axis=2) < SKIN_SEARCH_RADIUS
    anchors = body.surface.anchor(positions, vertices, is_near)
    offsets = positions - anchors.blend(vertices)
    signs = np.sign((offsets * anchors.blend(body.surface.normals(vertices))).sum(axis=1))
    return anchors.blend(body.template), signs * np.linalg.norm(offsets, axis=1)


def _shares(places: Array, joints: tuple[str, ...]) -> Array:
    """Return the (K, J) skin weight that each of these joints has together with its descendants."""
    body = load_body()
    lineage = body.lineage[:, [body.joint_index(joint) for joint in joints]]
    return body.skin_at(places).blend(body.weights) @ lineage
