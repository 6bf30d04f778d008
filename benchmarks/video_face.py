"""Known expressions, rendered with the head turning, and recovered on the body's face.

python benchmarks/video_face.py FOLDER

The expressions are Anny's face shapes, which the product does not use, so this needs the training extra.
The folder keeps the clip, and gets the recovered face as a second one.
"""

import sys
from itertools import pairwise
from pathlib import Path
from typing import Any

import anny
import numpy as np
from filming import RATE, add, camera_at, film, new_stage

from fleshout.scene.body.mesh import body_mesh
from fleshout.solver.arrays import Array
from fleshout.solver.body.model import MATERIALS, load_body
from fleshout.solver.face.binding import face_weights
from fleshout.solver.face.expression import expression_of
from fleshout.solver.face.landmarks import BROWS, LOWER_LIDS, UPPER_LIDS, landmarks_on
from fleshout.solver.geometry.rotations import matrices_from_rotvecs
from fleshout.solver.video.face_finding import find_face

CAMERA = camera_at((0, -0.7, 1.57), (0, 0, 1.56), (480, 480), 62)
SECONDS = 5.0
MOMENTS = {  # each shape's peaks: when, and for how many seconds
    ("eyeBlinkLeft", "eyeBlinkRight"): ((0.6, 0.07), (2.0, 0.07), (4.5, 0.15)),
    ("browInnerUp", "browOuterUpLeft", "browOuterUpRight"): ((1.3, 0.25), (3.6, 0.2)),
    ("jawOpen",): ((2.7, 0.22), (3.7, 0.12)),
}


def true_offsets() -> Array:
    """(F, V, 3)"""
    model, times = (
        anny.Anny(rig="game_engine", topology="anny-quads", facial_actions="all"),
        np.arange(0, SECONDS, 1 / RATE),
    )
    rest, offsets = model(facial_actions={})["rest_vertices"][0].numpy(), []
    for names, peaks in MOMENTS.items():
        shape = model(facial_actions=dict.fromkeys(names, 0.6 if "jawOpen" in names else 1.0))["rest_vertices"][
            0
        ].numpy()
        offsets.append(
            np.sum([np.exp(-(((times - when) / span) ** 4)) for when, span in peaks], axis=0)[:, None, None]
            * (shape - rest)
        )
    return np.sum(offsets, axis=0)


def render(vertices: Array, path: Path) -> None:
    """With brows, lips and irises painted on, as a network needs them."""
    body, scene = load_body(), new_stage(CAMERA, "VERTEX")
    skin, marks, mesh = body.template, body.template[landmarks_on(body)], add(body_mesh("Head", body, body.template))
    colours = np.tile((0.55, 0.36, 0.27, 1), (len(skin), 1))
    for line, reach, colour in (
        (BROWS[:5], 0.005, 0.03),
        (BROWS[5:], 0.005, 0.03),
        (range(60, 68), 0.006, (0.45, 0.16, 0.14)),
    ):
        along = np.concatenate([np.linspace(marks[a], marks[b], 8) for a, b in pairwise(line)])
        colours[np.linalg.norm(skin[:, None] - along, axis=2).min(axis=1) < reach, :3] = colour
    colours[(np.linalg.norm(skin - marks[62] - (0, 0.04, 0), axis=1) < 0.031) & (np.abs(skin[:, 0]) < 0.03), :3] = (
        0.08,
        0.01,
        0.01,
    )
    eyes = np.unique(body.quads[body.quad_materials == MATERIALS.index("Eyes")])
    colours[eyes, :3] = np.where(skin[eyes, 1:2] < skin[eyes, 1].min() + 0.0025, 0.02, 0.9)
    painted: Any = mesh.data.color_attributes.new("Colour", "FLOAT_COLOR", "POINT")
    painted.data.foreach_set("color", colours.ravel())
    mesh.data.color_attributes.active_color = painted
    film(scene, mesh.data, vertices, path)


def features(marks: Array) -> dict[str, Array]:
    """(F,) millimetres, from (F, 68, 3) landmarks."""
    heights = 1000 * marks[..., 2]
    return {
        "Between the lids": (heights[:, UPPER_LIDS] - heights[:, LOWER_LIDS]).mean(axis=(1, 2)),
        "Brows' height": heights[:, BROWS].mean(axis=1) - heights[0, BROWS].mean(),
        "Chin's drop": heights[0, 8] - heights[:, 8],
        "Between the lips": heights[:, 62] - heights[:, 66],
    }


def main(folder: Path) -> None:
    body, marks = load_body(), landmarks_on(load_body())
    truth = body.template + true_offsets()
    if not (folder / "known.mp4").exists():
        phases, neck = np.arange(len(truth))[:, None] / RATE * (1.7, 1.1, 1.4), body.joints[body.joint_index("head")]
        render((truth - neck) @ matrices_from_rotvecs(np.sin(phases) * (0.1, 0.1, 0.25)) + neck, folder / "known.mp4")
    expression = expression_of(*find_face(folder / "known.mp4", None, lambda stage, done: None)[:2])
    edges = np.stack([body.quads, np.roll(body.quads, 1, axis=1)], axis=2).reshape(-1, 2)
    keys = face_weights(body.template, edges, body.template[marks]) @ expression.displacements_on(body.template[marks])
    found = body.template + np.tensordot(expression.values, keys, 1)
    render(found, folder / "recovered.mp4")
    print("| Feature | Correlation | True range, mm | Recovered |\n|---|---|---|---|")
    for (name, true), own in zip(features(truth[:, marks]).items(), features(found[:, marks]).values()):
        ranges = " | ".join(f"{each.min():.1f} to {each.max():.1f}" for each in (true, own))
        print(f"| {name} | {np.corrcoef(true, own)[0, 1]:.2f} | {ranges} |")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
