"""The R patches of skin that can touch the ground.

The first C, which CONTACTS names, can bear on the ground and be held to it. The others are only kept out of it.
"""

from functools import lru_cache
from itertools import islice

import numpy as np

from ..arrays import Array
from ..body.model import BodyModel
from ..geometry.vectors import directions, dot, farthest_points

CONTACTS = tuple(f"{part}_{side}" for part in ("heel", "toe", "hand", "knee", "buttock") for side in "lr")
FOOT_PATCHES = 4  # the first so many: both heels, and then both toes

HEEL_LENGTH = 0.05  # metres in front of the ankle, where the heel ends and the toe begins
KNEE_RADIUS = 0.1  # metres from the knee joint
BUTTOCK_REACH = 0.14  # metres above and below the hip joint

# More vertices follow the skin more closely, and each one is posed in every frame of every step.
FEW_DIRECTIONS = 24  # in which a patch's outermost vertices are taken
MANY_DIRECTIONS = 90  # for the patches that the body stands or sits on
WEIGHT_BEARING = ("heel", "toe", "buttock", "thigh")
KNEE_VERTICES = 56  # a bent knee leads with skin that is flat at rest, and so is not outermost
DENSE_VERTICES = 220  # of every patch, when there is a set; enough for every vertex of a buttock
LEAST_SPACING = 0.012  # metres between the vertices that are added to reach those counts

LOWEST_RAY_ORIGIN = 0.07  # metres over the soles, so that a ray to a sole points down


@lru_cache(6)
def patch_vertices(body: BodyModel, dense: bool) -> Array:
    """Return the (R, P) vertices of the patches, in rising order and then repeated to fill each row.

    A plane first touches a patch's convex hull, so its outermost vertices are enough for the floor. An edge of a set
    can touch anywhere, and needs them `dense`.
    """
    rows = []
    for name, region in _regions(body).items():
        skin = body.template[region]
        outermost = _outermost(skin, MANY_DIRECTIONS if name.startswith(WEIGHT_BEARING) else FEW_DIRECTIONS)
        if dense:
            chosen = _topped_up(skin, outermost, DENSE_VERTICES)
        elif name.startswith("knee"):
            chosen = _topped_up(skin, outermost, KNEE_VERTICES)
        else:
            chosen = outermost
        rows.append(np.flatnonzero(region)[sorted(chosen)])
    width = max(len(row) for row in rows)
    return np.array([np.resize(row, width) for row in rows])


def _regions(body: BodyModel) -> dict[str, Array]:
    """Return each patch's (V,) mask of vertices by its name, with CONTACTS first."""
    skin = body.template
    joints = dict(zip(body.joint_names, body.joints))
    main_bones = body.weights.argmax(axis=1)

    def on_bones(*prefixes: str) -> Array:
        return np.array([name.startswith(prefixes) for name in body.joint_names])[main_bones]

    regions = {}
    for side, on_side in (("l", skin[:, 0] >= 0), ("r", skin[:, 0] < 0)):
        foot = on_bones("foot", "ball")
        at_heel = skin[:, 1] > joints[f"foot_{side}"][1] - HEEL_LENGTH  # the body faces -Y
        knee = np.linalg.norm(skin - joints[f"calf_{side}"], axis=1) < KNEE_RADIUS
        at_hip_height = np.abs(skin[:, 2] - joints[f"thigh_{side}"][2]) < BUTTOCK_REACH
        buttock = on_bones("pelvis", "thigh") & at_hip_height
        limb_regions = {
            "heel": foot & at_heel,
            "toe": foot & ~at_heel,
            "hand": on_bones("hand"),
            "knee": knee,
            "buttock": buttock,
            "thigh": on_bones("thigh") & ~buttock & ~knee,
            "shin": on_bones("calf") & ~knee,
            "forearm": on_bones("lowerarm"),
            "arm": on_bones("upperarm", "clavicle"),
        }
        for part, region in limb_regions.items():
            regions[f"{part}_{side}"] = region & on_side
    regions["waist"] = on_bones("spine_01", "spine_02")
    regions["chest"] = on_bones("spine_03")
    regions["head"] = on_bones("head")
    others = [name for name in regions if name not in CONTACTS]
    return {name: regions[name] for name in (*CONTACTS, *others)}


def _outermost(points: Array, direction_count: int) -> set[int]:
    """Return the indices of the (N, 3) points that reach furthest in evenly spread directions."""
    centred = points - points.mean(axis=0)
    rounded = centred / centred.std(axis=0) ** 0.5  # so that a long or flat patch gets points on its sides too
    return set((rounded @ directions(direction_count).T).argmax(axis=0).tolist())


def _topped_up(points: Array, chosen: set[int], count: int) -> set[int]:
    """Return the chosen indices of (N, 3) points, and more by farthest-point sampling, up to `count` in all."""
    distances = np.linalg.norm(points[:, None] - points[list(chosen)], axis=2).min(axis=1)
    missing = max(0, count - len(chosen))
    return chosen | set(islice(farthest_points(points, distances, LEAST_SPACING), missing))


def ray_origins(body: BodyModel, shape: Array, vertices: Array) -> Array:
    """Return (N, 3) places inside the body at rest, from which rays through the N vertices look for a set.

    Each is the nearest place on its vertex's main bone, but no lower than about the ankle.
    """
    bones = body.weights[vertices].argmax(axis=1)
    skin = body.rest_vertices(shape)[vertices]
    heads = body.rest_joints(shape)[bones]
    bone_vectors = body.rest_tails(shape)[bones] - heads
    along = (dot(skin - heads, bone_vectors) / dot(bone_vectors, bone_vectors)).clip(0, 1)
    origins = heads + along[:, None] * bone_vectors
    origins[:, 2] = origins[:, 2].clip(skin[:, 2].min() + LOWEST_RAY_ORIGIN)
    return origins
