"""`solve --character`, and the files that characters and bone maps come in."""

import json
from pathlib import Path

import bpy
import numpy as np
import pytest
from characters import cartoon, head_of, limb_errors, unrigged
from support import evaluated_vertices, run, with_role

from fleshout.scene.characters import character_settings
from fleshout.scene.flesh.figures import played_quality
from fleshout.solver.performer import write_performer
from fleshout.solver.retarget.bone_map import JOINTS, read_bone_map

PRESET = Path(__file__).with_name("data") / "bone-map-1.json"


@pytest.fixture
def solve(take_file, solution, tmp_path):
    write_performer(solution.performer, tmp_path / "performer.json")

    def solved(*flags):
        known = ("--performer", tmp_path / "performer.json", "--no-planting", "--no-clearance")
        status = run("solve", take_file, *known, *flags, "-o", tmp_path / "out.blend")
        if not status:
            bpy.ops.wm.open_mainfile(filepath=str(tmp_path / "out.blend"), use_scripts=False)
        return status

    return solved


def test_each_format_plays_without_scripts(scene, solve, tmp_path):
    rig, skin = cartoon("brute")
    rig.rotation_euler.z = 1
    bpy.ops.export_scene.fbx(filepath=str(tmp_path / "leaves.FBX"), check_existing=False, axis_forward="X")
    bpy.ops.export_scene.gltf(filepath=str(tmp_path / "loose.gltf"), export_format="GLTF_SEPARATE")
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "é 'own'.blend"), copy=True)
    bpy.ops.wm.read_homefile(use_empty=True)
    unrigged()
    bpy.ops.wm.obj_export(filepath=str(tmp_path / "bare.obj"), global_scale=100)
    files = [next(tmp_path.glob(name)) for name in ("leaves*", "loose.gltf", "é*", "bare.obj")]
    characters = [part for file in files for part in ("--character", file)]
    assert solve("--exaggerate=2", "--flesh=quick", *characters) == 0
    scene = bpy.context.scene
    rigs = with_role(scene, "character_rig")
    assert (len(rigs), scene.render.fps) == (4, 30)
    for rig in rigs:
        assert limb_errors(scene, rig, character_settings.bone_map_of(rig)).max() < 0.5
        skin = max(
            (obj for obj in with_role(scene, "character") if obj.find_armature() == rig), key=lambda o: o.dimensions.z
        )
        assert (rig["flesh_exaggeration"], played_quality(rig)) == (2, "quick")
        scene.frame_set(39)
        assert any(abs(key.value) > 0.01 for key in skin.data.shape_keys.key_blocks if key.name.startswith("Tissue"))
        vertices = evaluated_vertices(scene, 1, skin)
        assert abs(vertices[:, 2].min()) < 0.03 * np.ptp(vertices[:, 2])


def test_a_rig_that_was_exported_flat_follows_its_preset(scene, solve, tmp_path):
    rig, _ = cartoon("brute")
    bpy.ops.export_scene.gltf(filepath=str(tmp_path / "flat.glb"), export_hierarchy_flatten_bones=True)
    same = {joint: joint for joint in JOINTS}
    (tmp_path / "map.json").write_text(json.dumps(json.loads(PRESET.read_text()) | {"bones": same}))
    assert solve("--character", tmp_path / "flat.glb", "--bone-map", tmp_path / "map.json", "--no-tissue") == 0
    (rig,) = with_role(bpy.context.scene, "character_rig")
    assert limb_errors(bpy.context.scene, rig, same).max() < 0.5
    assert not rig.data.bones["lowerarm_twist_01_l"].parent
    np.testing.assert_allclose(head_of(rig, "lowerarm_twist_01_l"), head_of(rig, "hand_l"), atol=1e-3)  # as at rest


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("gone.glb", None, "gone.glb"),
        ("hero.dae", "", ".glb"),
        ("hero.glb", "no model", "cannot be read as a character"),
        ("hero.fbx", "", "cannot be read as a character"),
        ("hero.blend", "no model", "cannot be read as a character"),
        ("hero.obj", "", "it is empty"),
        ("hero.obj", "# no faces", "holds no mesh"),
        ("hero.obj", "v 0 0 0\nv 1 0 0\nv 0 1 1\nf 1 2 3", "hero.obj does not look like an upright humanoid"),
    ],
)
def test_a_bad_character_is_named_and_nothing_is_written(solve, tmp_path, capfd, name, content, cause):
    if content is not None:
        (tmp_path / name).write_text(content)
    assert solve("--frames", "1-5", "--character", tmp_path / name) == 1
    assert cause in capfd.readouterr().err
    assert not (tmp_path / "out.blend").exists()


def test_the_first_bone_map_format_opens_and_another_rigs_is_refused(solve, capfd):
    assert read_bone_map(PRESET)["calf_r"] == "mixamorig:RightLeg"
    assert solve("--frames", "1-5", "--character", "pudge", "--bone-map", PRESET) == 1
    assert "for another rig" in capfd.readouterr().err


def test_a_take_without_tissue_still_gives_the_character_its_tissue_keys(solve):
    assert solve("--no-tissue", "--frames=1-10", "--character=pudge") == 0
    keys = [mesh.data.shape_keys for mesh in with_role(bpy.context.scene, "character") if mesh.data.shape_keys]
    assert any(key.name.startswith("Tissue") for each in keys for key in each.key_blocks)
