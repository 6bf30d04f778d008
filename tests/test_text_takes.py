"""Text exports wherever a take goes: as props and clips, into Blender, and through a batch."""

import csv
from dataclasses import replace

import bpy
import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from support import run, with_role
from text_exports import marker_asset, markers_of, motive_rows, nexus, plain, posed_asset, qtm, saved
from vendor_clips import errors_of, known_motion

from fleshout.cli.batch.folder import find_takes
from fleshout.scene.clips.clip_files import open_clip
from fleshout.solver.capture.recordings import read_recording, write_recording
from fleshout.solver.capture.registry import is_clip
from fleshout.solver.clips.clip_solving import solve_clips
from fleshout.solver.errors import FleshoutError
from fleshout.solver.options import Options
from fleshout.solver.pipeline import solve

RATE = 24
Y_UP = np.array([[1, 0, 0], [0, 0, 1], [0, -1, 0]])
# Motive's bones in its order, each with the body's joint and its parent.
BONES = {"Hip": ("pelvis", ""), "Ab": ("spine_01", "Hip"), "Chest": ("spine_03", "Ab")}
BONES |= {"Neck": ("neck_01", "Chest"), "Head": ("head", "Neck")}
for names, joints, start in (
    ("Shoulder UArm FArm Hand", "clavicle upperarm lowerarm hand", "Chest"),
    ("Thigh Shin Foot", "thigh calf foot", "Hip"),
):
    for side in "LR":
        chain = [side + name for name in names.split()]
        BONES |= dict(zip(chain, zip((f"{joint}_{side.lower()}" for joint in joints.split()), [start, *chain])))
BONES |= {"LToe": ("ball_l", "LFoot"), "RToe": ("ball_r", "RFoot")}


def skeleton_rows(motion, version="1.25", order="Quaternion", space="Global", lost=(), others=()):
    turns, joints = motion.world_poses()
    poses = {}
    for bone, (joint, _) in BONES.items():
        index = list(motion.performer.body.joint_names).index(joint)
        poses[bone] = Y_UP @ turns[:, index] @ Y_UP.T, 1000 * joints[:, index] @ Y_UP.T

    def named(bone):
        return f"Ann_1{'_' if version < '1.23' else ':'}{'Ann_1' if bone == 'Hip' and version > '1.23' else bone}"

    assets = []
    for bone, (_, parent) in BONES.items():
        rotations, positions = poses[bone]
        if parent and space == "Local":
            inverse = poses[parent][0].swapaxes(1, 2)
            rotations, positions = inverse @ rotations, (inverse @ (positions - poses[parent][1])[..., None])[..., 0]
        positions = positions.copy()
        positions[list(lost)] = np.nan
        assets.append(
            posed_asset("Bone", named(bone), rotations, positions, named(parent) if parent else "Root", order)
        )
    return motive_rows([*assets, *others], motion.rate, version=version, order=order, space=space)


def played(path):
    with open_clip(bpy.context, path) as source:
        return source.rig(), source.played(), source.warnings


@pytest.fixture(scope="module")
def motion():
    return known_motion(RATE, 4.25)


def test_motives_skeleton_gives_the_motion_back(motion, tmp_path):
    rig, action, warnings = played(saved(skeleton_rows(motion), tmp_path / "walk.csv"))
    [solution] = solve_clips(rig, [action], {}, Options(tissue=False))
    assert (solution.rate, solution.report["units"], solution.report["up"], warnings) == (RATE, "mm", "+Y", [])
    errors = errors_of(solution, motion)
    most = {"limbs": 1.5, "pelvis": 3, "chest": 3, "head": 4, "feet": 6, "path": 30, "height": 15}
    assert {part: errors[part] for part in most if not errors[part] < most[part]} == {}


@pytest.mark.parametrize(("version", "order", "space"), [("1.21", "XYZ", "Global"), ("1.23", "ZYX", "Local")])
def test_a_skeleton_is_the_same_in_any_of_motives_forms(motion, tmp_path, version, order, space):
    rig, action, _ = played(saved(skeleton_rows(motion), tmp_path / "new.csv"))
    other_rig, other_action, _ = played(saved(skeleton_rows(motion, version, order, space), tmp_path / "old.txt"))
    assert other_rig.character.bones.tolist() == rig.character.bones.tolist()
    np.testing.assert_array_equal(other_rig.character.parents, rig.character.parents)
    np.testing.assert_allclose(other_action.skinning, action.skinning, atol=0.02)


def test_a_skeleton_says_what_it_lost_and_markers_outrank_it(motion, tmp_path):
    path = tmp_path / "walk.csv"
    still = np.ones((motion.frame_count, 3))
    _, whole, _ = played(saved(skeleton_rows(motion), path))
    cup = posed_asset("Rigid Body", "Cup", np.tile(np.eye(3), (len(still), 1, 1)), still)
    others = [cup, marker_asset("Cup:Marker 001", still), marker_asset("Unlabeled 1012", still)]
    others.append(marker_asset("Wand:Marker 001", still))
    rows = skeleton_rows(motion, lost=[0, 1, 70], others=others)
    assert is_clip(saved(rows, path))
    _, action, (gaps, bodies) = played(path)
    assert (action.first_frame, "in 1 frame," in gaps, "(Cup)" in bodies) == (3, True, True)
    np.testing.assert_allclose(action.skinning[..., :3], whole.skinning[2:, ..., :3], atol=0.02)
    with pytest.raises(FleshoutError, match="is a skeleton's clip"):
        read_recording(path)
    with pytest.raises(FleshoutError, match="cut off after 98 frames; copy or export it again"):
        played(saved(rows[:-5], path))
    assert not is_clip(saved(skeleton_rows(motion, others=[marker_asset("Ann_1:LASI", still)]), path))


def test_rigid_bodies_become_props_of_their_names(truth, tmp_path):
    take = truth.take.between(1, 30)
    turns = Rotation.from_rotvec(np.outer(np.linspace(0, 1, 30), [0.3, 1, 0.5])).as_matrix()
    places = np.linspace([900, 0, 1000], [900, 400, 1200], 30)
    corners = [(0, 0, 0), (150, 0, 0), (0, 90, 20), (60, 70, 110)]
    box = posed_asset("Rigid Body", "Box", turns, places)
    assets = [box, posed_asset("Rigid Body", "Bat", turns[::-1], places[::-1] * [-1, 1, 1])]
    assets += [marker_asset(f"Box:Marker 00{number}", turns @ each + places) for number, each in enumerate(corners)]
    path = saved(motive_rows(assets + markers_of(take), take.rate), tmp_path / "props.csv")
    solution = solve(read_recording(path), Options(tissue=False))
    assert sorted(prop.name for prop in solution.props) == ["Bat", "Box"]
    assert set(solution.labels) == set(take.recorded().labels)


def test_blender_imports_markers_and_a_skeleton_together(scene, truth, motion, tmp_path):
    saved(qtm(truth.take.between(1, 5)), tmp_path / "markers.tsv", "\t")
    saved(skeleton_rows(motion.between(1, 8)), tmp_path / "bones.csv")
    bpy.ops.fleshout.import_take(directory=str(tmp_path), files=[{"name": "markers.tsv"}, {"name": "bones.csv"}])
    assert (len(with_role(scene, "marker")), len(with_role(scene, "body"))) == (len(truth.take.labels), 1)


def test_a_batch_finds_exports_among_other_tables(truth, tmp_path):
    take = truth.take.between(1, 6)
    saved(nexus(take), tmp_path / "walk.csv")
    saved([["NO_OF_SAMPLES", 1], ["CHANNEL_NAMES", "EMG"], [0.5]], tmp_path / "walk_a.tsv", "\t")
    saved(plain(replace(take.select(take.labels[:1]), labels=("Wand",)), leading=[]), tmp_path / "wand.csv")
    saved([["name", "age"], ["Ann", 30]], tmp_path / "people.csv")
    (tmp_path / "notes.txt").write_text("Frame time was short.\n")
    assert run("batch", tmp_path, "-o", tmp_path, "--format", "npz", "--cores", "1", "--no-tissue") == 0
    with (tmp_path / "index.csv").open(encoding="utf-8-sig") as file:
        statuses = {row["take"]: row["status"] for row in csv.DictReader(file)}
    assert statuses == {"walk.csv": "done", "walk_a.tsv": "skipped", "wand.csv": "skipped"}
    write_recording(take, tmp_path / "walk.trc")
    stems = [item.stem for item in find_takes(tmp_path, tmp_path / "out", [".npz"])]
    assert stems == ["walk", "walk_csv", "walk_a", "wand"]  # and not the index
