"""A known motion comes back from each vendor's conventions, and from Fleshout's own exports."""

from dataclasses import replace

import bpy
import pytest
from vendor_clips import bones_of, errors_of, known_motion, write_clip
from vendor_skeletons import VENDORS

from fleshout.scene.clips.clip_files import open_clip
from fleshout.solver.clips.clip_solving import solve_clips
from fleshout.solver.options import Options
from fleshout.solver.retarget.bone_map import ARM, JOINTS, LEG, PHALANGES
from fleshout.solver.retarget.names import named_maps

RATE = 24
SECONDS = 4.25  # a walk, a squat and a reach
MOST = {"limbs": 1.5, "pelvis": 3, "chest": 3, "head": 4, "feet": 6, "path": 30, "height": 10}  # degrees, millimetres


def solved(path):
    with open_clip(bpy.context, path) as source:
        [solution] = solve_clips(source.rig(), [source.played()], {}, Options(tissue=False))
    return solution


def beyond(errors, most):
    return {part: errors[part] for part in most if not errors[part] < most[part]}


@pytest.mark.parametrize("name", VENDORS)
def test_a_vendors_names_say_which_bone_is_which(name):
    joints = {bone: joint for bone, (_, joint, _) in bones_of(VENDORS[name]).items()}
    found = {joint: joints[bone] for joint, bone in named_maps(joints)[0].items()}
    certain = [joint for joint in JOINTS if joint[:-2] in (*ARM, *LEG, *PHALANGES) or not joint.startswith("spine")]
    assert {joint: found[joint] for joint in certain if joint in found} == {
        joint: joint for joint in certain if joint in joints.values()
    }


@pytest.mark.parametrize(
    ("name", "units", "has_fingers"),
    [
        ("mixamo", "m", True),
        ("unreal_5", "m", True),
        ("rokoko_bvh", "cm", True),
        ("neuron", "cm", True),
        ("xsens_bvh", "cm", False),
        ("xsens_z_up", "m", False),
        ("cmu", "CMU", False),
        ("bandai_namco", "cm", False),
        ("biovision", "in", False),
    ],
)
def test_a_vendors_clip_gives_the_motion_back(scene, tmp_path, name, units, has_fingers):
    path, _ = write_clip(name, tmp_path, SECONDS, replace(VENDORS[name], rate=RATE))
    solution = solved(path)
    truth = known_motion(RATE, SECONDS)
    assert (solution.frame_count, solution.rate, solution.report["units"]) == (truth.frame_count, RATE, units)
    assert beyond(errors_of(solution, truth), MOST | ({"hands": 2, "fingers": 3} if has_fingers else {})) == {}


@pytest.mark.parametrize("suffix", [".bvh", ".fbx"])
def test_an_export_gives_the_motion_back(scene, tmp_path, suffix):
    from fleshout import api

    truth = known_motion(RATE, SECONDS)
    path = tmp_path / f"own{suffix}"
    api.export(truth, path)
    solution = solved(path)
    assert (solution.frame_count, solution.rate) == (truth.frame_count, RATE)
    assert beyond(errors_of(solution, truth), MOST | {"hands": 2, "fingers": 3}) == {}
