"""RGB-D in a known room, on sequences that Blender renders with a sensor's noise. No open recording exists.

python benchmarks/video_depth.py FOLDER

The folder keeps the renders. Errors are of the twelve limb joints in the room's own space, with no alignment.
The person is the solver's own body, so clothes and hair are not tested.
"""

import sys
from dataclasses import replace
from pathlib import Path

import bpy
import numpy as np
from filming import RATE, add, camera_at, film, new_stage, sensed_depth, write_calibration, write_depth

from fleshout.scene.body.mesh import body_mesh, plain_material
from fleshout.solver.arrays import Array
from fleshout.solver.body.model import load_body
from fleshout.solver.options import Options
from fleshout.solver.simulation.keyed_poses import perform
from fleshout.solver.simulation.routine import KEYS, SIT, SQUATS, STAND
from fleshout.solver.simulation.sample import random_shape
from fleshout.solver.surroundings import Surroundings
from fleshout.solver.video.footage import read_footage
from fleshout.solver.video.keypoints import limb_joints
from fleshout.solver.video.solving import solve_footage

CAMERA = camera_at((1.0, -2.7, 1.45), (0, 0.1, 0.95), (480, 640), 30)
LOWER_LEGS = slice(8, 12)
FLOOR = ((-3, -3, -0.1), (3, 3, 0))
STEP = 0.25  # metres
Box = tuple[tuple[float, ...], tuple[float, ...]]


def triangles(boxes: list[Box]) -> Array:
    quads = np.array([[0, 1, 3, 2], [4, 6, 7, 5], [0, 4, 5, 1], [2, 3, 7, 6], [0, 2, 6, 4], [1, 5, 7, 3]])
    corners = [np.array(np.meshgrid(*zip(*box), indexing="ij"), float).reshape(3, 8).T for box in boxes]
    return np.concatenate([each[np.r_[quads[:, :3], quads[:, [0, 2, 3]]]] for each in corners])


def sequences(shape: Array) -> dict[str, tuple[Array, Array, list[Box]]]:
    """Each one's local quaternions, pelvis and furniture."""
    body = load_body()
    jumps, sit, squat = (
        perform(body, shape, RATE, keys)
        for keys in (KEYS[:19], [*SIT[:-1], (0.8, SIT[-1][1])], [(0, STAND), *SQUATS[:3]])
    )
    seated = body.pose_vertices(shape, sit[0][-1:], sit[1][-1:])[0]
    front, rear = sit[1][-1, 1] - 0.2, seated[:, 1].max() + 0.02
    seat = ((-0.25, front, 0), (0.25, rear, seated[seated[:, 1] > front, 2].min() + 0.015))
    return {
        "Jumping in the open": (*jumps, []),
        "Sitting down behind a desk": (*sit, [seat, ((-0.6, -0.85, 0), (0.9, -0.5, 0.75))]),
        "Squatting on a step behind a counter": (
            squat[0],
            squat[1] + (0, 0, STEP),
            [((-0.5, -0.4, 0), (0.5, 0.4, STEP)), ((-0.6, -0.9, 0), (0.9, -0.6, 0.95))],
        ),
    }


def render(vertices: Array, room: Array, folder: Path) -> None:
    body, rng, scene = load_body(), np.random.default_rng(0), new_stage(CAMERA, "MATERIAL")
    furniture, faces = bpy.data.meshes.new("Room"), np.arange(3 * len(room)).reshape(-1, 3)
    furniture.from_pydata(room.reshape(-1, 3).tolist(), [], faces.tolist())
    add(furniture).active_material = plain_material("Wood", (0.4, 0.33, 0.25, 1), 1)
    (folder / "depth").mkdir(parents=True, exist_ok=True)
    for number, frame in enumerate(vertices):
        depth = sensed_depth(
            CAMERA, np.r_[frame, room.reshape(-1, 3)], [*body.quads.tolist(), *(faces + len(frame)).tolist()], rng
        )
        write_depth(depth, folder / "depth" / f"{number}.png")
    write_calibration(CAMERA, folder / "camera.toml")
    film(scene, add(body_mesh("Person", body, vertices[0])).data, vertices, folder / "colour.mp4")


def main(folder: Path) -> None:
    body, rows = load_body(), []
    shape = random_shape(body, "male", np.random.default_rng(5))
    for number, (name, (rotations, pelvis, furniture)) in enumerate(sequences(shape).items()):
        own, room = folder / str(number), triangles([FLOOR, *furniture])
        if not (own / "colour.mp4").exists():
            render(body.pose_vertices(shape, rotations, pelvis), room, own)
        truth = body.pose_joints(shape, rotations, pelvis)[1][:, limb_joints(body)]
        options = Options(cameras=str(own / "camera.toml"), depth=str(own / "depth"), floor=0.0)
        footage, cells = read_footage([own / "colour.mp4"], options, lambda stage, done: None), []
        for given, around in ((replace(footage, depth=None), None), (footage, None), (footage, Surroundings(room))):
            errors = 1000 * np.linalg.norm(
                solve_footage(given, options, around=around)[0].joints()[:, limb_joints(body)] - truth, axis=2
            )
            cells.append(f"{errors.mean():.0f} ({errors[:, LOWER_LEGS].mean():.0f})")
        rows.append(f"| {name} | {' | '.join(cells)} |")
    print(
        "| Error, mm (of knees and ankles) | Colour alone | With depth | With depth and the room |",
        "|---|---|---|---|",
        *rows,
        sep="\n",
    )


if __name__ == "__main__":
    main(Path(sys.argv[1]))
