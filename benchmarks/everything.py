"""Reproduce the figures of docs/benchmarks.md, section by section. Run it on an idle machine.

MOMENTUM_PYTHON=DIR/bin/python OPENSIM_PYTHON=OTHER/bin/python python benchmarks/everything.py ../shared [SECTION...]

../shared/tools/momentum_peer.py says how to make DIR, and OTHER has `opensim` from PyPI. GODOT is that program.
A miss or a failure is listed at the end, and the rest goes on.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import torch

from fleshout.solver.runtime.worker import THREADING

Command = list[str | Path]
FLESHOUT: Command = ["-c", "from fleshout.cli import run; run()"]
WALKS_OF_THE_FIELD = ("child_gait.c3d", "heavy_clinical_gait.c3d", "lower_body_walk.c3d", "opencap_walk.trc")
OTHER_PROGRAMS = {"speed": "MOMENTUM_PYTHON", "opensim": "OPENSIM_PYTHON", "targets": "GODOT", "godot": "GODOT"}


def sections(shared: Path, scratch: Path) -> dict[str, list[Command]]:
    def script(name: str, *arguments: str | Path) -> Command:
        return [Path(__file__).with_name(f"{name}.py"), *arguments]

    def takes(names: str) -> list[Path]:
        return [shared / "takes" / f"{name}.c3d" for name in names.split()]

    card, (punch, jumps) = shared / "tools" / "scorecard", takes("cmu_02_05 cmu_01_01")
    peer: Command = [os.environ.get("MOMENTUM_PYTHON", ""), shared / "tools" / "momentum_peer.py"]
    characters = [shared / "characters" / name for name in ("heavy_mixamo.glb", "plump_unrigged.obj", "sintel.glb")]
    swinging = [shared / "characters" / name for name in ("kaykit_barbarian.glb", "bunny.glb")]
    clips = [shared / "clips" / name for name in ("motive_skeleton.bvh", "mesh2motion_base.glb")]
    fleshy = takes("cmu_01_01 cmu_85_02 optitrack_walk pig_movement pig_walk qualisys_walk vicon53_squat")
    walking = [*takes("optitrack_walk pig_walk qualisys_walk rehazenter_walk"), shared / "field" / "child_gait.c3d"]
    walks = [scratch / f"{take.stem}.npz" for take in walking]
    return {
        "takes": [[card, "fit", "custom", "shape", "formats", "field"]],
        "verdicts": [script("verdicts", shared, "--seconds=3", "--rounds=2")],
        "opensim": [
            script(
                "opensim_files",
                os.environ.get("OPENSIM_PYTHON", ""),
                *(shared / name for name in ("takes", "formats", "field")),
            )
        ],
        "speed": [
            [card, "speed"],
            script("speed", *peer, punch, jumps),
            script("solve_click", *peer, punch),
            script("inner_step", punch),
            script("long_take", punch),
            [*FLESHOUT, "solve", jumps, "-o", scratch / "jumps.blend"],
            script("playback", scratch / "jumps.blend"),
        ],
        "traffic": [script("device_traffic", jumps, *takes("pig_walk qualisys_walk cmu_05_03"))],
        "long": [script("long_exports", jumps), script("long_scene", jumps)],
        "cuda": [script("devices", jumps), script("inner_step", jumps, "--device=cuda")] * torch.cuda.is_available(),
        "labelling": [
            [card, "labels"],
            script("partial_sets", shared / "takes"),
            *(
                script("labelling", table, shared / "takes")
                for table in ("stages", "unseen", "merged", "ghosts", "speed")
            ),
        ],
        "clean-up": [
            [card, "gaps", "feet"],
            *(script("clean_up", table, shared / "motion") for table in ("noise", "gaps", "legs")),
            *(script("clean_up", table, shared / "motion", "--strangers") for table in ("gaps", "legs")),
            script("hidden_limbs", shared),
            script("hidden_limbs", shared, "held-out", "--arms"),
        ],
        "feet": [script("feet", shared)],
        "characters": [
            [card, "retarget", "touch"],
            script("characters", "minute", *takes("unscored/cmu_85_12_breakdance"), *characters, *swinging),
            script("characters", "binding", *characters),
        ],
        "clips": [
            [card, "clips", "flesh"],
            script("clip_planting", *clips, swinging[0]),
            [*FLESHOUT, "solve", *takes("cmu_05_03"), "-o", scratch / "dance.npz"],
            *(script("clip_speed", scratch / "dance.npz", each) for each in (*characters, swinging[0])),
        ],
        "loops": [
            [card, "loops"],
            script(
                "loops",
                *takes("pig_walk optitrack_walk qualisys_walk rehazenter_walk"),
                *(shared / "field" / name for name in WALKS_OF_THE_FIELD),
            ),
        ],
        "joins": [script("joins", shared / "takes", shared / "field")],
        "godot": [
            *([*FLESHOUT, "solve", take, "-o", solve] for take, solve in zip(walking, walks)),
            script("clean_root", *walks[1:]),
            [*FLESHOUT, "solve", clips[1], "--action=Jog_Fwd_Loop", "-o", scratch / "run.npz"],
            script(
                "godot",
                os.environ.get("GODOT", ""),
                scratch / "godot",
                *walks[:2],
                scratch / "run.npz",
                f"--character={characters[0]}",
                "--max-shape-keys=16",
                *(
                    "--loop=pig_walk",
                    "--loop=Jog_Fwd_Loop",
                    "--whole-frames=Jog_Fwd_Loop",
                    "--trim=optitrack_walk=900-1380",
                    "--mirror=optitrack_walk",
                ),
            ),
        ],
        "flesh": [
            [card, "tissue"],
            script("tissue", *fleshy),
            script(
                "flesh_sizes",
                shared / "motion",
                *(shared / "characters" / name for name in ("heavy_mixamo.glb", "plump_unrigged.obj")),
            ),
            script("flesh_speed", jumps, characters[0]),
            [*FLESHOUT, "solve", jumps, "--frames=260-400", "-o", scratch / "landing.npz"],
            script("soft_body", scratch / "landing.npz", characters[0]),
        ],
        "targets": [
            *([*FLESHOUT, "solve", take, "-o", scratch / f"{take.stem}.npz"] for take in takes("cmu_01_01 pig_walk")),
            script(
                "morph_targets",
                os.environ.get("GODOT", ""),
                scratch / "targets",
                characters[0],
                *(scratch / name for name in ("cmu_01_01.npz", "pig_walk.npz")),
                "--frames=200-460",
            ),
        ],
        "video": [
            [*FLESHOUT, "models"],
            *(script("video", table, shared / "video") for table in ("bodies", "people", "speed")),
            *([*FLESHOUT, "solve", shared / f"video/single_cam0{n}.mp4", "-o", scratch / f"{n}.npz"] for n in (2, 4)),
            script("video_verdicts", scratch / "2.npz", scratch / "4.npz"),
            script("waist_up", shared, scratch / "waist_up"),
            script("video_depth", scratch / "depth"),
            script("video_camera", "warped", shared / "video", scratch / "warped"),
            script("video_camera", "walked", shared / "motion", scratch / "walked"),
            script("video_painted", "test", shared / "motion", scratch / "painted"),
            script("phones", "real", shared / "video"),
            script("phones", "projected", shared / "motion"),
            script("video_hands", scratch / "hands"),
            script("video_face", scratch / "face"),
        ],
        "markers": [
            script("marker_counts", *takes("vicon53_squat qualisys_walk rehazenter_walk custom_change_direction")),
            script("planned_layouts", shared / "motion"),
        ],
        "unmarked": [script("unmarked", shared / "takes")],
        "simulated": [script("simulated")],
    }


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("shared", type=Path)
    parser.add_argument("sections", nargs="*", metavar="SECTION", help="default: all")
    chosen, failed = parser.parse_args(), []
    with tempfile.TemporaryDirectory() as scratch:
        known = sections(chosen.shared, Path(scratch))
        if unknown := set(chosen.sections) - set(known):
            parser.error(f"{min(unknown)} is none of {', '.join(known)}")
        names = chosen.sections or known
        for name, variable in OTHER_PROGRAMS.items():
            if name in names and variable not in os.environ:
                parser.error(f"the section {name} needs {variable}")
        path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
        for name in names:
            for command in known[name]:
                print(f"\n## {name}: {(words := ' '.join(Path(part).name for part in command))}\n", flush=True)
                status = subprocess.call([sys.executable, *command], env=THREADING | os.environ | {"PATH": path})
                failed += [words] * bool(status)
    print(*(f"Missed or failed: {words}" for words in failed), sep="\n")
    return int(bool(failed))


if __name__ == "__main__":
    sys.exit(main())
