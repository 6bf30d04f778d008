"""Bodies from the real clips.

python benchmarks/video.py bodies|people|speed ../shared/video [--overlays DIR]

The reference was triangulated from OpenPose's keypoints, and not measured with markers.
"""

import argparse
import tempfile
import time
import zipfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

from fleshout.solver.arrays import Array
from fleshout.solver.capture.formats.trc import read_trc
from fleshout.solver.geometry.vectors import unit
from fleshout.solver.options import Options
from fleshout.solver.solution import Solution
from fleshout.solver.video.camera_model import Camera
from fleshout.solver.video.decoding import open_clip
from fleshout.solver.video.footage import Footage, read_footage
from fleshout.solver.video.keypoints import LIMB_JOINT_COUNT, PAIRED, TRUNK, limb_joints
from fleshout.solver.video.solving import solve_footage
from fleshout.solver.video.views import bridged

COLOURS = ((90, 160, 255), (255, 170, 60), (120, 230, 120), (240, 120, 220))
MOMENTS = 6


def procrustes_error(points: Array, reference: Array) -> float:
    """Millimetres between (F, N, 3) points, after the best turn, scale and shift of each frame."""
    own, wanted = (each - each.mean(axis=1, keepdims=True) for each in (points, reference))
    left, sizes, right = np.linalg.svd(own.swapaxes(1, 2) @ wanted)
    signs = np.sign(np.linalg.det(left @ right))
    left[..., 2], sizes[:, 2] = left[..., 2] * signs[:, None], sizes[:, 2] * signs
    scales = sizes.sum(axis=1) / (own**2).sum(axis=(1, 2))
    return 1000 * float(np.linalg.norm(own @ left @ right * scales[:, None, None] - wanted, axis=2).mean())


def solved(sources: Sequence[Path], options: Options, overlays: Path | None) -> tuple[Footage, list[Solution]]:
    footage = read_footage(sources, options, lambda stage, done: None)
    solutions = solve_footage(footage, options)
    for number, source in enumerate(sources):
        if overlays and source.is_file():
            write_overlay(source, solutions, number, overlays / f"{source.stem}{'_together' * (len(sources) > 1)}.jpg")
    return footage, solutions


def write_overlay(source: Path, solutions: Sequence[Solution], number: int, path: Path) -> None:
    track = solutions[0].cameras[number]
    clip = open_clip(source)
    camera = Camera("", clip.size, track.intrinsics[0], track.rotations[0], track.positions[0])
    frames = np.linspace(0, len(clip.times) - 1, MOMENTS + 2).astype(int)[1:-1]
    tiles = []
    for frame, picture in zip(frames, clip.pictures(frames)):
        plain = Image.fromarray(np.ascontiguousarray(picture))
        drawn, faces = plain.copy(), []
        for solution, colour in zip(solutions, COLOURS):
            if solution.report["in_view"][0] <= frame + 1 <= solution.report["in_view"][1]:
                corners = solution.vertices([frame])[0][solution.performer.body.quads]
                away = corners[:, 0] - camera.position
                facing = -(
                    unit(np.cross(corners[:, 2] - corners[:, 0], corners[:, -1] - corners[:, 1])) * unit(away)
                ).sum(1)
                shades = (np.outer(0.35 + 0.65 * facing, colour)).astype(int)
                faces += [
                    each
                    for each, f in zip(zip(np.linalg.norm(away, axis=1), camera.pixels(corners), shades), facing)
                    if f > 0
                ]
        pen = ImageDraw.Draw(drawn)
        for _, outline, shade in sorted(faces, key=lambda face: -face[0]):
            pen.polygon(outline.ravel().tolist(), tuple(shade))
        tiles.append(Image.blend(plain, drawn, 0.7).resize([round(side * 560 / max(clip.size)) for side in clip.size]))
    Image.fromarray(np.hstack([np.array(tile) for tile in tiles])).save(path)


def bodies(folder: Path, overlays: Path | None) -> None:
    names = tuple(side.upper() + part.title() for part in PAIRED[: LIMB_JOINT_COUNT // 2] for side in "lr")
    reference, clips = (
        read_trc(folder / "single_triangulated.trc").select(names).points[..., [2, 0, 1]],
        sorted(folder.glob("single_cam*")),
    )

    def error(solutions: list[Solution]) -> float:
        return procrustes_error(solutions[0].joints()[:, limb_joints(solutions[0].performer.body)], reference)

    print("| Clip | The detector's own 3D, mm | Solved | With `--quick` |\n|---|---|---|---|")
    rows = []
    for clip in clips:
        footage, solutions = solved([clip], Options(), overlays)
        points_3d = footage.views[0][0].points_3d[:, :LIMB_JOINT_COUNT]
        raw = procrustes_error(bridged(points_3d, np.isfinite(points_3d).all(axis=(1, 2))), reference)
        rows.append((raw, error(solutions), error(solved([clip], Options(quick=True), None)[1])))
        print("| `{}` | {:.0f} | {:.0f} | {:.0f} |".format(clip.stem, *rows[-1]), flush=True)
    print("| Mean | {:.1f} | {:.1f} | {:.1f} |".format(*np.mean(rows, axis=0)))
    calibrated = Options(cameras=str(folder / "Calib_qualisys.toml"))
    print(f"| All four, calibrated | | {error(solved(clips, calibrated, overlays)[1]):.0f} | |")
    with tempfile.TemporaryDirectory() as unpacked, zipfile.ZipFile(folder / "single_openpose_json.zip") as archive:
        archive.extractall(unpacked)
        solutions = solved(sorted(Path(unpacked).iterdir()), replace(calibrated, rate=60), None)[1]
        print(f"| The reference's own OpenPose files | | {error(solutions):.0f} | |")


def people(folder: Path, overlays: Path | None) -> None:
    """A switch of identity would show as a leap of the trunk."""
    print("| Clip | Each person's frames in view | Largest leap of a trunk, in its lengths |\n|---|---|---|")
    for clip in (*sorted(folder.glob("multi_cam*")), folder / "sports2d_demo.mp4", folder / "store-aisle.gif"):
        footage, solutions = solved([clip], Options(), overlays)
        trunks = [view.pixels[view.present][:, TRUNK] for view in footage.views[0]]
        lengths = [
            np.median(np.linalg.norm(each[:, :2].mean(axis=1) - each[:, 2:].mean(axis=1), axis=1)) for each in trunks
        ]
        leap = max(
            np.linalg.norm(np.diff(each.mean(axis=1), axis=0), axis=1).max() / length
            for each, length in zip(trunks, lengths)
        )
        spans = ", ".join("{}–{}".format(*solution.report["in_view"]) for solution in solutions)
        print(f"| `{clip.stem}` | {spans} | {leap:.2f} |", flush=True)


def speed(folder: Path, overlays: Path | None) -> None:
    """With decoding and the search for people, on a clip of one person."""
    for quick in (False, True):
        looked, options = list[float](), Options(quick=quick, rate=30)
        read_footage([folder / "single_cam04.mp4"], replace(options, frames=(1, 2)), lambda stage, done: None)
        started = time.perf_counter()
        read_footage([folder / "single_cam04.mp4"], options, lambda stage, done, looked=looked: looked.append(done))  # type: ignore[misc]
        print(f"{'Quick' if quick else 'Default'}: {len(looked) / (time.perf_counter() - started):.1f} frames a second")


def main() -> None:
    parser, parts = (
        argparse.ArgumentParser(description=__doc__),
        {part.__name__: part for part in (bodies, people, speed)},
    )
    parser.add_argument("part", choices=parts)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--overlays", type=Path, metavar="DIR")
    chosen = parser.parse_args()
    parts[chosen.part](chosen.folder, chosen.overlays)


if __name__ == "__main__":
    main()
