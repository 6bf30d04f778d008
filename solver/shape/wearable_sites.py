"""The places on the neutral body where a marker can be worn and seen, which are the planner's candidates."""

from dataclasses import replace
from functools import cache

import numpy as np

from ..arrays import Array
from ..body.hands import FINGERS
from ..body.model import BodyModel, load_body
from ..capture.layout import Site
from ..geometry.vectors import dot, farthest_points, unit

CANDIDATE_SPACING = 0.025  # metres, which is half of the least distance between planned markers
POSITION_DECIMALS = 4  # of a metre, to keep a saved layout short

# The skin that takes no marker. The body faces −Y, and its left is +X.
SCALP_DEPTH = 0.08  # metres from the top of the head down to where the face starts
FACE_DEPTH = 0.04  # metres behind the head's joint at which the face ends
GROIN_TO_PELVIS = (0, 0.02, 0.08)  # metres from the groin's centre to the pelvis's joint
GROIN_RADIUS = 0.13  # metres
SOLE_HEIGHT = 0.02  # metres
MOST_FINGER_WEIGHT = 0.2  # skin with more weight on the fingers moves with them
NECK_WEIGHT = 0.25  # skin with more weight on the neck is above the collar
FACING_COSINE = 0.5  # skin faces a way if its normal is within 60° of it
MIDLINE_TOLERANCE = 0.001  # metres, so that rounding loses no vertex on the midline

# Other skin must stay out of a cone over a site, or it would hide the marker or rub it off, as in an armpit.
CLEARANCE = 0.07  # metres: the cone's length
CLEARANCE_COSINE = 0.8  # of the cone's half angle, which is 37°
CLEARANCE_GAP = 0.005  # metres, which keep the site's own neighbours out of the cone

# What a site's marker sits on.
MAIN_WEIGHT = 0.5  # of skin weight, above which a vertex belongs to a part such as the head or a foot
ON_SKIN = Site("", ())
ON_HAIR = Site("", (), lift=0.008, lift_sigma=0.01)
ON_SHOE = Site("", (), lift=0.003, lift_sigma=0.006)


@cache
def wearable_sites() -> tuple[Site, ...]:
    """Return unlabelled sites all over the body, wherever a marker can stay on and be seen.

    They are found on the left half by farthest-point sampling, and mirrored.
    """
    body = load_body()
    normals = body.surface.normals(body.template)
    on_head = body.share_of("head") > MAIN_WEIGHT
    on_foot = body.share_of("foot", "ball") > MAIN_WEIGHT
    is_left = body.template[:, 0] > -MIDLINE_TOLERANCE
    usable = is_left & ~_unwearable(body, on_head) & ~_rubbed(body, normals)

    sites = []
    for vertex in farthest_points(body.template, np.where(usable, np.inf, 0), CANDIDATE_SPACING):
        if _faces_other_skin(body.template, vertex, normals[vertex]):
            continue
        site = ON_SKIN
        if on_head[vertex]:
            site = ON_HAIR
        elif on_foot[vertex]:
            site = ON_SHOE
        x, y, z = body.template[vertex].astype(float).round(POSITION_DECIMALS).tolist()
        sides = sorted({x, -x})  # only one on the midline
        sites += [replace(site, position=(side, y, z)) for side in sides]
    return tuple(sites)


def _unwearable(body: BodyModel, on_head: Array) -> Array:
    """Return (V,) whether each vertex is on the face, the groin, a sole or a finger."""
    _, y, z = body.template.T
    head = body.joints[body.joint_index("head")]
    pelvis = body.joints[body.joint_index("pelvis")]
    on_face = on_head & (z < z.max() - SCALP_DEPTH) & (y < head[1] + FACE_DEPTH)
    on_groin = np.linalg.norm(body.template - pelvis + GROIN_TO_PELVIS, axis=1) < GROIN_RADIUS
    on_sole = z <= SOLE_HEIGHT
    on_finger = body.share_of(*FINGERS) >= MOST_FINGER_WEIGHT
    return on_face | on_groin | on_sole | on_finger


def _rubbed(body: BodyModel, normals: Array) -> Array:
    """Return (V,) whether each vertex is on the left palm or inner thigh, or on the neck where the jaw comes down.

    That skin is clear at rest, but a performer who grips, walks or nods would knock its marker off.
    """
    wrist, index, pinky = (body.joints[body.joint_index(name)] for name in ("hand_l", "index_01_l", "pinky_01_l"))
    out_of_palm = unit(np.cross(pinky - wrist, index - wrist))
    on_palm = (body.share_of("hand") > MAIN_WEIGHT) & (normals @ out_of_palm > FACING_COSINE)
    on_inner_thigh = (body.share_of("thigh") > MAIN_WEIGHT) & (-normals[:, 0] > FACING_COSINE)
    under_jaw = (body.share_of("neck") > NECK_WEIGHT) & (normals[:, 1] < FACING_COSINE)
    return on_palm | on_inner_thigh | under_jaw


def _faces_other_skin(vertices: Array, vertex: int, normal: Array) -> bool:
    """Say whether any of the (V, 3) vertices lies in the cone over that one."""
    offsets = vertices - vertices[vertex]
    distances = np.linalg.norm(offsets, axis=1)
    is_overhead = dot(offsets, normal) > CLEARANCE_COSINE * distances + CLEARANCE_GAP
    return bool(((distances < CLEARANCE) & is_overhead).any())
