"""Guess where the joints of an unrigged humanoid are, from the solid that it fills."""

import numpy as np

from ..arrays import Array
from ..body.model import load_body
from ..capture.take import UP_AXES
from ..errors import FleshoutError
from ..geometry.filters import smoothed
from ..geometry.vectors import unit
from .character import Character
from .solid import Solid

SIDED = {"shoulder": "upperarm", "elbow": "lowerarm", "wrist": "hand", "fingertip": "middle_03"}
SIDED |= {"hip": "thigh", "knee": "calf", "ankle": "foot", "toe": "ball"}
LANDMARKS = ("crown", "neck", *(f"{name}_{side}" for side in "lr" for name in SIDED))
LAYERS = 150  # voxels from sole to crown
WIDEST = 2.5  # times its height
SHORTEST_ARM, STOUTEST_ARM = 0.13, 0.27  # of the height, and its radius as a share of its length
SHOULDER_HEIGHTS = (0.33, 0.9)
MOST_LEAN = 0.2  # of the height: how far its ankles may be before or behind its shoulders

Landmarks = dict[str, Array]  # (3,) in the scene, for each of LANDMARKS


def find_landmarks(character: Character) -> Landmarks:
    """It stands upright, or lies as a file with another up axis does, with its arms away from its body."""
    lying = np.ptp(character.vertices, axis=0).argmin() == 2
    for up in ("+Z", "+Y", "-Y") if lying else ("+Z",):
        axes, origin, height = _frame(character, np.array(UP_AXES[up], float))
        vertices = (character.vertices - origin) @ axes.T / height
        if np.ptp(vertices, axis=0).max() < WIDEST and (found := _in_its_frame(vertices, character.triangles)):
            return {name: origin + height * place @ axes for name, place in found.items()}
    raise FleshoutError(
        f"{character.name} does not look like an upright humanoid with its arms away from its body; "
        "if it is one, click Landmarks in Blender and drag them to its joints."
    )


def guessed_landmarks(character: Character) -> Array:
    """(L, 3) to drag from: those that are found, or else a human's, stretched over the character."""
    try:
        found = find_landmarks(character)
    except FleshoutError:
        found = _usual_landmarks(character)
    return np.array([found[name] for name in LANDMARKS])


def _usual_landmarks(character: Character) -> Landmarks:
    body, (low, high) = load_body(), np.percentile(character.vertices, (0, 100), axis=0)
    places = {"crown": body.tails[body.joint_index("head")], "neck": body.joints[body.joint_index("head")]}
    for name, joint, side in ((name, joint, side) for name, joint in SIDED.items() for side in "lr"):
        ends = body.tails if name in ("fingertip", "toe") else body.joints
        places[f"{name}_{side}"] = ends[body.joint_index(f"{joint}_{side}")]
    scale = (high - low) / np.ptp(body.template, axis=0) * (1, 0.2, 1)
    return {name: place * scale + (*(low + high)[:2] / 2, low[2]) for name, place in places.items()}


def _frame(character: Character, upright: Array) -> tuple[Array, Array, float]:
    """(3, 3) axes as rows, with X across the plane about which it is most symmetric; the (3,) origin; its height."""
    points = character.vertices @ upright.T
    height, centre = max(float(np.ptp(points[:, 2])), 1e-9), character.areas @ points
    flat = (points[:, 0] - centre[0] + 1j * (points[:, 1] - centre[1])) / height
    layers = ((points[:, 2] - points[:, 2].min()) / height * 20).astype(int)

    def merit(angle: float) -> float:
        turned = flat * np.exp(-1j * angle)
        cells = [
            layers * 10**6 + (x * 20).round() * 1000 + (turned.imag * 20).round() for x in (turned.real, -turned.real)
        ]
        own, mirrored = np.unique(cells[0]), np.unique(cells[1])
        return float(np.isin(own, mirrored).mean() + 0.25 * np.ptp(turned.real) + 0.04 * np.cos(4 * angle))

    angle = max(np.radians(np.arange(-90, 90, 2.5)).tolist(), key=merit)
    axes = np.array([(np.cos(angle), np.sin(angle), 0), (-np.sin(angle), np.cos(angle), 0), (0, 0, 1)]) @ upright
    own = character.vertices @ axes.T
    feet = own[own[:, 2] < own[:, 2].min() + 0.1 * height, 0]
    middle = np.median(
        [character.areas @ own[:, 0], (feet.min() + feet.max()) / 2, own[:, 0].min() + np.ptp(own[:, 0]) / 2]
    )
    return axes, np.array([middle, character.areas @ own[:, 1], own[:, 2].min()]) @ axes, height


def _in_its_frame(vertices: Array, triangles: Array) -> Landmarks:
    """With a height of one. Empty if it has no arms. The side that shows them more plainly speaks for both."""
    solid = Solid.of(vertices, triangles, 1 / LAYERS).without_sheets()
    arms = [arm for side in (1, -1) if len(solid.points) and (arm := _arm(solid, side, vertices))]
    if len(arms) < 2:
        return {}
    alike = np.linalg.norm(arms[0]["fingertip"] * (-1, 1, 1) - arms[1]["fingertip"]) < 0.05
    if alike:
        arms = [{name: (arms[0][name] + arms[1][name] * (-1, 1, 1)) / 2 for name in arms[0]}] * 2
        arms[1] = {name: place * (-1, 1, 1) for name, place in arms[0].items()}
    shoulder = (arms[0]["shoulder"] + arms[1]["shoulder"] * (-1, 1, 1)) / 2
    leg, ahead = _leg(solid, shoulder)
    if abs(leg["ankle"][1] - shoulder[1]) > MOST_LEAN:
        return {}
    found = _head(solid, shoulder, leg["hip"])
    for arm, side, name in zip(arms, (1, -1), "lr" if ahead < 0 else "rl"):
        found |= {f"{part}_{name}": place for part, place in arm.items()}
        found |= {f"{part}_{name}": place * (side, 1, 1) for part, place in leg.items()}
    return found


def _arm(solid: Solid, side: int, vertices: Array) -> Landmarks:
    """Follow it in from its tip, to where its cross-section widens into the trunk."""
    for _ in range(3):  # parts may not quite touch
        points = solid.points
        outward = side * points[:, 0] * (points[:, 2] > 0.2)
        steps = solid.steps_from(np.flatnonzero(outward >= outward.max() - 1e-6))
        if np.isfinite(at_middle := steps[side * points[:, 0] <= 0].min(initial=np.inf)):
            break
        solid = solid.grown()
    else:
        return {}
    reached, look = np.isfinite(steps), round(0.035 * LAYERS)
    sizes = np.bincount(steps[reached].astype(int)).astype(float)
    path = np.transpose([np.bincount(steps[reached].astype(int), axis) / sizes for axis in points[reached].T])
    candidates = np.arange(round(0.45 * at_middle), min(int(at_middle), len(sizes) - look))
    if len(candidates) < 2:
        return {}
    usual = np.array([np.median(sizes[max(n - 2 * look, 0) : n + 1]) for n in candidates])
    growth = np.log(sizes[candidates + look] / np.maximum(usual, sizes[candidates]))
    pit = int(candidates[(growth >= 0.85 * growth.max()).argmax()]) if growth.max() > 0.25 else 0
    if pit < 2 * look:
        return {}
    path, radius = smoothed(path[: pit + 1], 1), float(np.sqrt(usual[pit - candidates[0]] / np.pi)) * solid.step
    inward = unit(path[pit] - path[round(0.6 * pit)])
    shoulder = path[pit] + inward * radius * (0.9, 0, 0.9 + 1.3 * abs(inward[2]))
    shoulder[0] = side * max(side * shoulder[0], 1.2 * radius)
    shoulder[2] += _rise(solid, shoulder, radius)
    path = np.r_[path[: round(pit - radius / solid.step)], [shoulder]]
    pointing = unit(path[0] - path[len(path) // 2])
    fingers = vertices[np.linalg.norm(vertices - path[0], axis=1) < 0.08]  # too thin to be in the solid
    path[0] += pointing * ((fingers - path[0]) @ pointing).max(initial=0)
    along = np.r_[0, np.linalg.norm(np.diff(path, axis=0), axis=1).cumsum()]
    length = along[-1]
    if (
        length < SHORTEST_ARM
        or radius > STOUTEST_ARM * length
        or not SHOULDER_HEIGHTS[0] < shoulder[2] < SHOULDER_HEIGHTS[1]
    ):
        return {}
    wrist = along[(np.log(smoothed(sizes, 1)[: len(path) - 1]) + ((along[:-1] / length - 0.27) / 0.06) ** 2).argmin()]
    places = {"fingertip": 0, "wrist": wrist, "elbow": wrist + 0.48 * (length - wrist), "shoulder": length}
    return {name: np.array([np.interp(at, along, axis) for axis in path.T]) for name, at in places.items()}


def _rise(solid: Solid, shoulder: Array, radius: float) -> float:
    """To one radius under the skin above, as a stout arm joins the body well below its joint. Zero under a big head."""
    x, y, z = ((shoulder - solid.corner) / solid.step).round().astype(int)
    above = float((~solid.grid[x, y, z:]).argmax()) * solid.step
    return max(above - 0.85 * radius, 0) if above < 3.5 * radius else 0


def _leg(solid: Solid, shoulder: Array) -> tuple[Landmarks, float]:
    """On +X, and the sign of Y towards which the toes point."""
    points = solid.points[np.abs(solid.points[:, 0]) < 1.6 * shoulder[0] + 0.1]
    layers = (points[:, 2] / solid.step).round().astype(int).clip(0)
    columns = (np.abs(points[:, 0]) / solid.step).round().astype(int)
    depths = np.zeros((LAYERS + 3, columns.max() + 2))
    np.add.at(depths, (layers, columns), np.where(columns, 0.5, 1))
    joined = smoothed(depths[:, :2].min(axis=1) / depths.max(axis=1).clip(1), 1) > 0.72
    top = round(0.72 * shoulder[2] * LAYERS)
    crotch = (np.flatnonzero(~joined[:top]).max(initial=0) + 1) * solid.step
    crotch = crotch if crotch > 0.15 * shoulder[2] else 0.55 * shoulder[2]  # under a robe

    def section(height: float) -> Array:
        """(N, 3) without a hand that hangs beside it."""
        layer = layers[np.abs(layers - height * LAYERS).argmin()]
        filled = depths[layer] > 0
        edge = (~filled & (filled.cumsum() > 0)).argmax()
        own = points[(layers == layer) & (columns < edge)]
        return np.c_[np.abs(own[:, 0]), own[:, 1:]]

    thigh = section(0.85 * crotch)
    radius = np.sqrt(len(thigh) / 2 / np.pi) * solid.step
    hip = np.r_[thigh[:, :2].mean(axis=0), min(crotch + radius, 0.7 * shoulder[2])]
    heights = np.linspace(0.07, 0.35, 15) * hip[2]
    lengths = np.array([np.ptp(section(height)[:, 1]) + solid.step for height in heights])
    ankle = section(heights[(lengths <= 1.3 * lengths.min()).argmax()]).mean(axis=0)
    knee = section(0.5 * hip[2] + 0.5 * ankle[2]).mean(axis=0)
    hip[0] = min(hip[0], hip[0] + (hip[0] - knee[0]) / 2) * 0.95
    foot = np.concatenate([section(height) for height in np.linspace(solid.step, ankle[2] / 2, 3)])
    beyond = foot[:, 1].max() + foot[:, 1].min() - 2 * section(heights[lengths.argmin()])[:, 1].mean()
    ahead = 1 if beyond > 1.5 * solid.step else -1
    toes = foot[ahead * foot[:, 1] >= (ahead * foot[:, 1]).max() - 1.5 * solid.step].mean(axis=0)
    return {"hip": hip, "knee": knee, "ankle": ankle, "toe": toes}, ahead


def _head(solid: Solid, shoulder: Array, hip: Array) -> Landmarks:
    """The neck is the narrowest place that is about a neck's length above the shoulders."""
    points = solid.points[(solid.points[:, 2] > shoulder[2]) & (np.abs(solid.points[:, 0]) < 2 * shoulder[0])]
    layers = ((points[:, 2] - shoulder[2]) / solid.step).astype(int)
    sizes, trunk = np.bincount(layers) + 1.0, shoulder[2] - hip[2]
    heights = np.arange(len(sizes)) * solid.step
    narrowest = (np.log(sizes) + ((heights / trunk - 0.26) / 0.13) ** 2)[: max(1, round(0.6 * len(sizes)))].argmin()
    neck = points[np.abs(layers - narrowest) <= 1].mean(axis=0) * (0, 1, 1)
    return {"neck": neck, "crown": np.array([0, points[layers >= narrowest, 1].mean(), points[:, 2].max()])}
