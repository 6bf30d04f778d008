"""The R patches of skin that can touch the ground. The first C can bear on it, and the rest only keep out of it."""

from functools import lru_cache
from itertools import islice

import numpy as np

from ..arrays import Array
from ..body.model import BodyModel, load_body
from ..geometry.vectors import directions, dot, farthest_points

CONTACTS = tuple(f"{part}_{side}" for part in ("heel", "toe", "hand", "knee", "buttock") for side in "lr")
FEET = 4  # the first so many
HEEL_LENGTH, KNEE_REACH, BUTTOCK_REACH = 0.05, 0.1, 0.14  # metres from ankle, knee and hip
FEW, MANY = 24, 90  # directions in which a patch's outermost vertices are taken
DENSE, KNEE, CLOSEST = 180, 56, 0.012  # vertices of a dense patch and of a knee, and metres between them at least


@lru_cache(6)
def patches(dense: bool, body: BodyModel | None = None) -> Array:
    """(R, P) vertices in rising order, with repeats to fill each row. Those that stick out are enough for a plane;
    an edge needs them `dense`.
    """
    body = body or load_body()
    at, skin, parts = dict(zip(body.joint_names, body.joints)), body.template, dict[str, Array]()
    owners = body.joint_names[body.weights.argmax(axis=1)]

    def on(*prefixes: str) -> Array:
        return np.any([np.char.startswith(owners, prefix) for prefix in prefixes], axis=0)

    for side, own in (("l", skin[:, 0] >= 0), ("r", skin[:, 0] < 0)):
        foot, behind = on("foot", "ball") & own, skin[:, 1] > at[f"foot_{side}"][1] - HEEL_LENGTH
        knee = np.linalg.norm(skin - at[f"calf_{side}"], axis=1) < KNEE_REACH
        buttock = on("pelvis", "thigh") & own & (np.abs(skin[:, 2] - at[f"thigh_{side}"][2]) < BUTTOCK_REACH)
        found = {"heel": foot & behind, "toe": foot & ~behind, "hand": on("hand") & own, "knee": knee & own}
        found |= {"buttock": buttock, "thigh": on("thigh") & ~buttock & ~knee, "shin": on("calf") & ~knee}
        found |= {"forearm": on("lowerarm"), "arm": on("upperarm", "clavicle")}
        parts |= {f"{name}_{side}": part & own for name, part in found.items()}
    parts |= {"waist": on("spine_01", "spine_02"), "chest": on("spine_03"), "head": on("head")}
    parts = {name: parts[name] for name in (*CONTACTS, *parts)}
    rows = []
    for name, part in parts.items():
        own = skin[part] - skin[part].mean(axis=0)
        own /= own.std(axis=0) ** 0.5  # so that a long or flat part has points on its sides too
        many = name.startswith(("heel", "toe", "buttock", "thigh"))
        chosen = set((own @ directions(MANY if many else FEW).T).argmax(axis=0).tolist())
        gaps = np.linalg.norm(skin[part][:, None] - skin[part][list(chosen)], axis=2).min(axis=1)
        count = DENSE if dense else KNEE * name.startswith("knee")  # a bent knee leads with skin that is flat at rest
        chosen.update(islice(farthest_points(skin[part], gaps, CLOSEST), max(0, count - len(chosen))))
        rows.append(np.flatnonzero(part)[sorted(chosen)])
    return np.array([np.resize(row, max(map(len, rows))) for row in rows])


def cores(shape: Array, vertices: Array, body: BodyModel | None = None) -> Array:
    """(N, 3) places inside the body at rest, one for each vertex: on its bone, or for a foot, over its middle."""
    body = body or load_body()
    bones, skin = body.weights[vertices].argmax(axis=1), body.rest_vertices(shape)[vertices]
    heads, lines = body.rest_joints(shape)[bones], (body.rest_tails(shape) - body.rest_joints(shape))[bones]
    inside = heads + (dot(skin - heads, lines) / dot(lines, lines)).clip(0, 1)[:, None] * lines
    inside[:, 2] = inside[:, 2].clip(skin[:, 2].min() + 0.07)
    return inside
