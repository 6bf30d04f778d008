"""BVH files as users have them: the same clip as a clean file, or a sentence that names the cause."""

import re

import bpy
import numpy as np
import pytest
from vendor_clips import build, bvh_text, joint_places, known_motion
from vendor_skeletons import VENDORS

from fleshout.scene.clips import clip_limits
from fleshout.scene.clips.clip_files import open_clip
from fleshout.scene.clips.clip_rates import rate_of_keys
from fleshout.solver.errors import FleshoutError


def text_of(name):
    vendor = VENDORS[name]
    return bvh_text(vendor, build(vendor, known_motion(10, 3.0)))


CLEAN = text_of("biovision")
HEAD, ROWS = re.split(r"(?<=Frame Time: 0\.033333\n)", CLEAN)
LAST_LINE = CLEAN.count("\n")


def read(folder, text):
    path = folder / "walk.bvh"
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    with open_clip(bpy.context, path) as source:
        return source.rig(), source.played(), source.warnings


@pytest.mark.parametrize("name", ["cmu", "bandai_namco", "neuron", "xsens_z_up"])
def test_a_bvh_plays_as_in_blenders_importer(scene, tmp_path, name):
    rig, action, _ = read(tmp_path, text_of(name))
    bpy.ops.import_anim.bvh(filepath=str(tmp_path / "walk.bvh"), axis_forward="Y", axis_up="Z")
    imported = bpy.context.object
    assert (rig.has_units, rig.has_skin, rig.usual_up) == (False, False, "+Y")
    assert len(action.skinning) == imported.animation_data.action.frame_range[1]
    for sample in (0, 11, 30):
        scene.frame_set(sample + 1)
        bones = [imported.pose.bones[bone] for bone in rig.character.bones]
        played = np.array([bone.matrix @ bone.bone.matrix_local.inverted() for bone in bones])
        assert action.skinning[sample, :, :, :3] == pytest.approx(played[:, :3, :3], abs=1e-3)
        assert joint_places(rig, action)[sample] == pytest.approx(np.array([bone.head for bone in bones]), abs=0.02)


SAME = {
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "BOM": "\ufeff" + CLEAN,
    "lower case": CLEAN.lower(),
    "upper case": CLEAN.upper(),
    "tabs": CLEAN.replace(" ", "\t"),
    "blank lines": "\n" + CLEAN.replace("\n", "  \n \n"),
    "comments": "# Take 3\n" + CLEAN.replace("MOTION", "// cleaned\nMOTION"),
    "named end sites": CLEAN.replace("End Site", "End Effector"),
    "no last newline": CLEAN.rstrip(),
    "end mark of DOS": CLEAN + "\x1a",
    "braces on the line before": CLEAN.replace("\n{", " {"),
    "no frame count": CLEAN.replace("Frames: 31\n", ""),
    "one frame more in the count": CLEAN.replace("Frames: 31", "Frames: 32"),
    "one frame less in the count": CLEAN.replace("Frames: 31", "Frames: 30"),
    "no space after colons": CLEAN.replace(": ", ":"),
    "short frame time": CLEAN.replace("0.033333", ".0333"),
    "exponent": CLEAN.replace("0.033333", "3.333333E-02"),
}


@pytest.mark.parametrize("variant", SAME)
def test_a_bvh_is_read_however_it_was_saved(tmp_path, variant):
    _, clean, _ = read(tmp_path, CLEAN)
    _, action, warnings = read(tmp_path, SAME[variant])
    assert (action.rate, warnings) == (30, [])
    assert np.array_equal(action.skinning, clean.skinning)


def test_any_name_is_kept_as_blender_would_have_it(tmp_path):
    names = {"Chest": "Upper Chest", "Neck": "Zoë:首 100%", "Head": "Hips", "LeftCollar": "End"}
    text = re.sub(r"JOINT (\w+)", lambda match: f"JOINT {names.get(match[1], match[1])}", CLEAN)
    rig, action, _ = read(tmp_path, text)
    assert rig.character.bones[:5].tolist() == ["Hips", "Upper_Chest", "Zoë:首_100%", "Hips.001", "End"]
    assert np.array_equal(action.skinning, read(tmp_path, CLEAN)[1].skinning)
    assert len(read(tmp_path, CLEAN.replace("Neck", "Nöck").encode("latin-1"))[0].character.bones) == 18


def test_frames_beyond_the_count_are_read_with_a_warning(tmp_path):
    _, action, warnings = read(tmp_path, CLEAN.replace("Frames: 31", "Frames: 10"))
    assert len(action.skinning) == 31
    assert warnings == ["walk.bvh says that it has 10 frames and holds 31, which were all read."]


def test_a_rate_that_is_guessed_from_two_digits_is_told(tmp_path):
    _, _, warnings = read(tmp_path, CLEAN.replace("0.033333", "0.033"))
    assert "0.033, was taken for 30 frames a second; give the rate if it is 30.3" in warnings[0]


def test_two_performers_in_one_skeleton_are_told_of(tmp_path):
    joints = HEAD[HEAD.index("ROOT") : HEAD.index("MOTION")].replace("ROOT", "JOINT")
    pair = "".join(joints.replace("JOINT ", f"JOINT {name}:") for name in ("Anna", "Ben"))
    rows = "".join(f"{row} {row}\n" for row in ROWS.splitlines())
    text = f"HIERARCHY\nROOT Stage\n{{\nOFFSET 0 0 0\nCHANNELS 0\n{pair}}}\n{HEAD[HEAD.index('MOTION') :]}{rows}"
    assert "holds 2 performers (Anna:Hips, Ben:Hips), of whom one is followed" in read(tmp_path, text)[2][0]


def test_one_frame_is_a_pose(tmp_path):
    _, action, _ = read(tmp_path, HEAD.replace("Frames: 31", "Frames: 1") + ROWS.splitlines()[0])
    assert np.array_equal(action.skinning, read(tmp_path, CLEAN)[1].skinning[:1])


REFUSED = {
    "walk.bvh is empty": "",
    "does not start with HIERARCHY": "<html>Not found</html>",
    "is saved as UTF-16": CLEAN.encode("utf-16"),
    "has no MOTION section": CLEAN[:500],
    "a skeleton and no frames": HEAD,
    f"Line {LAST_LINE} of walk.bvh has 5. values for 57 channels; the file is cut off": CLEAN[:-30],
    "ends after 21 of its 31 frames": HEAD + "\n".join(ROWS.splitlines()[:21]),
    f"Line {LAST_LINE} of walk.bvh has nan in place": CLEAN.rpartition(" ")[0] + " nan",
    "has -1.#IND in place": CLEAN.rpartition(" ")[0] + " -1.#IND",
    "has 1e99 in place": CLEAN.rpartition(" ")[0] + " 1e99",
    r"has \d+,\d+ in place of a number": HEAD + ROWS.replace(".", ","),
    "has 58 values for 57 channels": HEAD + ROWS.replace("\n", " 0\n"),
    "no Frame Time": CLEAN.replace("Frame Time: 0.033333\n", ""),
    "a Frame Time of 0 seconds": CLEAN.replace("0.033333", "0"),
    "a Frame Time of 30 seconds": CLEAN.replace("0.033333", "30"),
    "hierarchy of walk.bvh is damaged": CLEAN.replace("}\n", "", 1),
    "hierarchy .* damaged": CLEAN.replace("OFFSET 0.00000", "OFFSET nan", 1),
    "hierarchy .* is damaged": CLEAN.replace("CHANNELS 3", "CHANNELS 6", 1),
    "The hierarchy": CLEAN.replace("Xrotation", "Xrotaton", 1),
    "damaged": CLEAN.replace("JOINT Neck", "JOIN Neck"),
    "only one or two axes": CLEAN.replace("CHANNELS 3 Zrotation Xrotation Yrotation", "CHANNELS 1 Xrotation", 1),
}


@pytest.mark.parametrize("cause", REFUSED)
def test_a_damaged_bvh_is_refused_with_its_cause(tmp_path, cause):
    with pytest.raises(FleshoutError, match=cause):
        read(tmp_path, REFUSED[cause])


@pytest.mark.parametrize(
    ("limit", "value", "cause"),
    [
        ("MAX_BYTES", 1000, "leave its meshes out"),
        ("MAX_BONES", 17, "has 18 bones, and a clip may have 17"),
        ("MAX_FRAMES", 30, "has 31 frames, and a clip of 18 bones may have 30"),
        ("MAX_BONE_FRAMES", 360, "may have 20"),
    ],
)
def test_a_bvh_past_a_limit_is_refused(tmp_path, monkeypatch, limit, value, cause):
    monkeypatch.setattr(clip_limits, limit, value)
    with pytest.raises(FleshoutError, match=cause):
        read(tmp_path, CLEAN)


@pytest.mark.parametrize(
    ("written", "rate"),
    [
        *(("0.002778", 360), (".0083333", 120), ("0.008333", 120), ("0.00833", 120), ("0.008", 125), ("0.04", 25)),
        *(("0.0333333", 30), ("0.033367", 30000 / 1001), ("0.041708", 24000 / 1001), ("0.016666", 60)),
        *(("0.017", 60), ("0.033", 30), ("0.0100000", 100), ("0.035", 1 / 0.035), ("0.03", 1 / 0.03), ("0.5", 2)),
    ],
)
def test_a_frame_time_stands_for_the_rate_that_rounds_to_it(tmp_path, written, rate):
    assert read(tmp_path, CLEAN.replace("0.033333", written))[1].rate == pytest.approx(rate, rel=1e-9)


@pytest.mark.parametrize(
    ("times", "stated", "rate"),
    [
        (np.arange(3600) / 60, None, 60),
        (np.arange(40) / 24 + 1 / 24, None, 24),
        (np.arange(900) * 1001 / 30000, None, 30000 / 1001),
        ((np.arange(90) / 30).round(3), None, 30),  # in milliseconds
        (np.arange(7200) / 120, 24, 120),  # a capture in a scene of another rate
        (np.arange(48) / 24, 30, 24),
        (np.array([0, 7, 12, 31]) / 24, None, 24),  # thinned
        (np.array([0, 7, 12, 31]) / 25, 25, 25),  # by hand
        (np.array([0, 7.3, 12, 31]) / 25, 25, 25),
        (np.arange(20) / 10, None, 30),  # too far apart to be samples
        (np.array([0, 0.5, 0.501, 1.234]), None, 30),  # with a step
        (np.array([2.0]), None, 30),
        (np.array([2.0]), 29.970028, 30000 / 1001),
    ],
)
def test_keys_tell_their_rate(times, stated, rate):
    assert rate_of_keys(times.astype(np.float32).astype(float), stated) == pytest.approx(rate, rel=1e-9)
