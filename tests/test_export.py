import json
import struct
from dataclasses import replace
from zipfile import ZipFile

import bpy
import numpy as np
import pytest
from characters import cartoon, retarget_without_volume, scrambled
from mathutils.kdtree import KDTree
from support import evaluated_vertices, marker, run, with_role

from fleshout.scene.blender import roles
from fleshout.scene.blender.animation import Curves
from fleshout.scene.export.writing import export
from fleshout.scene.settings import delivery
from fleshout.scene.take.bake import add_solved_take
from fleshout.solver.capture.layout_lookup import find_layout
from fleshout.solver.capture.recordings import read_recording
from fleshout.solver.export import keying
from fleshout.solver.export.choices import Delivery
from fleshout.solver.export.clips import Clip, Figure, composed, euler_angles, from_euler_angles
from fleshout.solver.export.root_motion import with_root
from fleshout.solver.geometry.rotations import matrices_from_rotvecs
from fleshout.solver.shape.virtual_markers import virtual_take
from fleshout.solver.solution import read_solution, write_solution

ops = bpy.ops.fleshout
JUMPS = (31, 76)  # a second and a half of the take


@pytest.fixture
def take(scene, solution):
    """From frame 1 to 46, at 30 a second."""
    scene.render.fps = 30
    return add_solved_take(bpy.context, [solution.between(*JUMPS).exaggerated(2.5)], {})


def chosen(**values):
    for name, value in values.items():
        setattr(delivery.of(bpy.context.scene), name, value)
        if name in ("fps", "tolerance"):
            setattr(delivery.of(bpy.context.scene), f"use_{name}", True)


def imported(path, rate):
    """In a new file, from frame zero."""
    bpy.ops.wm.read_homefile(use_empty=True, use_factory_startup=True)
    bpy.context.scene.render.fps = rate
    importers = {
        ".fbx": lambda **file: bpy.ops.import_scene.fbx(anim_offset=0, **file),
        ".glb": lambda **file: bpy.ops.import_scene.gltf(disable_bone_shape=True, **file),
        ".usd": bpy.ops.wm.usd_import,
        ".abc": lambda **file: bpy.ops.wm.alembic_import(as_background_job=False, **file),
        ".bvh": lambda **file: bpy.ops.import_anim.bvh(global_scale=0.01, **file),
    }
    importers[path.suffix.replace("gltf", "glb").replace("usdz", "usd")](filepath=str(path))
    return bpy.context.scene


def skin(scene, frame, meshes=None):
    meshes = meshes or [obj for obj in scene.objects if obj.type == "MESH"]
    return np.concatenate([evaluated_vertices(scene, frame, obj) for obj in meshes])


def furthest(points, others):
    """glTF splits and reorders vertices."""
    tree = KDTree(len(others))
    for index, point in enumerate(others.tolist()):
        tree.insert(point, index)
    tree.balance()
    return max(tree.find(point)[2] for point in points[::7].tolist())


def the_rig(scene):
    (rig,) = (obj for obj in scene.objects if obj.type == "ARMATURE")
    return rig


def heads(scene, rig, frame):
    scene.frame_set(int(frame), subframe=frame % 1)
    return {bone.name: np.array(rig.matrix_world @ bone.head) for bone in rig.pose.bones}


def document(path):
    data = path.read_bytes()
    return json.loads(data[20 : 20 + struct.unpack_from("<I", data, 12)[0]])


@pytest.mark.parametrize("suffix", [".fbx", ".glb", ".gltf", ".usd", ".usdz", ".abc"])
def test_the_skin_comes_back_at_another_rate_and_the_file_is_as_before(scene, take, tmp_path, suffix):
    take.location, take.rotation_euler.z = (1, 2, 0), 0.5
    chosen(fps=20)
    scene.frame_set(7)
    before = {(block.name, type(block)) for block in bpy.data.user_map()}
    ops.export(filepath=str(path := tmp_path / f"a#{{b}} ü{suffix}"))
    assert {(block.name, type(block)) for block in bpy.data.user_map()} == before
    assert (scene.frame_current, bpy.context.scene, with_role(scene, "body")[0].hide_viewport) == (7, scene, False)
    wanted = {frame: skin(scene, 1 + 1.5 * frame) for frame in (0, 9, 19, 30)}
    scene = imported(path.rename(tmp_path / f"plain{suffix}"), 20)  # on Windows, USD opens only names in ASCII
    assert max(furthest(points, skin(scene, frame)) for frame, points in wanted.items()) < 2e-4
    if suffix == ".glb":
        (animation,) = document(tmp_path / "plain.glb")["animations"]
        assert {channel["target"]["path"] for channel in animation["channels"]} >= {"rotation", "weights"}


def test_bvh_has_the_joints_over_the_scenes_range(scene, take, tmp_path):
    rig = roles.own(take, roles.RIG)
    rig.data.bones["head"].name = "my {head}"
    scene.frame_start, scene.frame_end = 11, 31
    chosen(use_scene_range=True, fps=60, root_motion=True)
    ops.export(filepath=str(path := tmp_path / "a.bvh"))
    wanted = {frame: heads(scene, rig, 11 + frame / 2) for frame in (0, 13, 40)}
    assert "Frames: 41\nFrame Time: 0.0166666667" in path.read_text()
    scene = imported(path, 60)
    for frame, joints in wanted.items():
        found, joints["my__head_"] = heads(scene, the_rig(scene), frame + 1), joints.pop("my {head}")
        assert max(np.linalg.norm(found[name] - head) for name, head in joints.items()) < 1e-4


@pytest.mark.parametrize("suffix", [".fbx", ".glb"])
def test_fewer_keys_keep_the_tolerance_and_the_root_carries_the_travel(scene, take, tmp_path, suffix):
    for frame, place in ((1, (3, 1, 0)), (46, (5, 0, 0))):
        take.location, take.rotation_euler.z = place, frame / 46
        take.keyframe_insert("location", frame=frame)
        take.keyframe_insert("rotation_euler", frame=frame)
    chosen(tolerance=8, root_motion=True, centred=True)
    ops.export(filepath=str(path := tmp_path / f"a{suffix}"))
    start = heads(scene, roles.own(take, roles.RIG), 1)["pelvis"] * (1, 1, 0)
    wanted = {frame: skin(scene, 1 + frame) - start for frame in range(2, 46, 5)}
    scene = imported(path, 30)
    assert 5e-4 < max(furthest(points, skin(scene, frame)) for frame, points in wanted.items()) < 0.008
    rig = the_rig(scene)
    joints, curves = heads(scene, rig, 45), Curves.playing_on(rig)
    assert [bone.name for bone in rig.data.bones if not bone.parent] == ["root"]
    assert joints["root"] == pytest.approx(joints["pelvis"] * (1, 1, 0), abs=0.06)  # which keeps its sway
    assert joints["root"][0] == pytest.approx(2, abs=0.1)
    turns = [curves.find(bone.path_from_id("rotation_quaternion")) for bone in rig.pose.bones]
    assert np.mean([len(curve.keyframe_points) for curve in turns if curve]) < 46 / 2


def test_a_long_repeated_motion_is_reduced_in_few_rounds():
    frames = np.arange(40_000)
    values = (np.sin(frames / 8) * np.exp(-frames / 1e5))[:, None]  # each cycle errs a little less than the last
    rounds = []
    curve = keying._simplified(keying.Curve(values, frames), keying._distance, 0.02, rounds.append)
    assert np.abs(curve.played() - values).max() <= 0.02
    assert len(curve.frames) < len(frames) / 3
    assert len(rounds) < 60  # of 800 cycles


def test_each_stage_shows_its_progress_and_the_body_is_not_played(scene, take, tmp_path, caplog):
    stages = {}

    def progress(stage, done):
        stages.setdefault(stage, []).append(done)

    with caplog.at_level("DEBUG", "fleshout"):
        export(bpy.context, [take], tmp_path / "a.bvh", Delivery(), progress=progress)
    assert "frame by frame" not in caplog.text
    assert list(stages)[-2:] == ["Reading the motion", "Writing a.bvh"]
    for shares in stages.values():
        assert np.diff([*shares, 1]).min() >= 0
        assert np.diff([*shares, 1]).max() < 0.55


def test_a_character_with_a_prop_a_modifier_and_two_takes(scene, take, solution, tmp_path):
    rig, mesh = cartoon()
    rig.scale, rig.rotation_euler.z, names = (0.4,) * 3, 1.0, scrambled(rig)
    bpy.ops.mesh.primitive_cube_add(size=0.1)
    prop = bpy.context.object
    prop.parent, prop.parent_type, prop.parent_bone = rig, "BONE", names["hand_r"]
    prop.modifiers.new("Smooth", "SUBSURF")
    later = add_solved_take(
        bpy.context,
        [replace(solution.between(150, 170), take=replace(solution.take.between(150, 170), name="squat.c3d"))],
        {},
    )
    wanted = {}
    for each in (take, later):
        roles.select_only(bpy.context, each)
        retarget_without_volume(character=rig.name)
        wanted[each.name] = skin(scene, 16, with_role(scene, "character"))
    take.select_set(True)
    later.select_set(True)
    mesh.select_set(True)
    chosen(selected_takes=True)
    playing = rig.animation_data.action
    for suffix in (".glb", ".fbx"):
        ops.export(filepath=str(tmp_path / f"both{suffix}"))
    assert rig.animation_data.action == playing
    assert mesh.select_get()
    mesh.modifiers["Armature"].use_deform_preserve_volume = True
    assert "mm off in c.fbx" in export(bpy.context, [later], tmp_path / "c.fbx", delivery.delivery_of(scene))[0]
    assert sorted(each["name"] for each in document(tmp_path / "both.glb")["animations"]) == ["sample", "squat"]
    scene = imported(tmp_path / "both.fbx", 30)
    for name, points in wanted.items():
        Curves(bpy.data.actions[f"Armature|{name}"]).play_on(the_rig(scene))
        for keys in bpy.data.shape_keys:
            Curves(bpy.data.actions[f"{keys.name}|{name}"]).play_on(keys)
        assert furthest(points, skin(scene, 15)) < 2e-4


def test_textures_a_retimed_strip_and_a_decimated_mesh(scene, take, tmp_path):
    rig, mesh = cartoon()
    retarget_without_volume(character=rig.name)
    for number, material in enumerate(obj.active_material for obj in with_role(scene, "character")):
        nodes = material.node_tree.nodes
        texture = nodes.new("ShaderNodeTexImage")
        texture.image = bpy.data.images.new(f"paint{number}", 4, 4)
        texture.image.pixels[0] = number
        texture.image.pack()
        material.node_tree.links.new(texture.outputs[0], nodes["Principled BSDF"].inputs["Base Color"])
    playing = rig.animation_data
    playing.nla_tracks.new().strips.new("Later", 101, playing.action).scale = 2
    playing.action = None
    mesh.modifiers.new("Fewer", "DECIMATE").ratio = 0.5
    for key in mesh.data.shape_keys.key_blocks[3:]:
        mesh.shape_key_remove(key)
    chosen(fps=5)
    for suffix in (".fbx", ".usd", ".usdz", ".bvh"):
        ops.export(filepath=str(tmp_path / f"a{suffix}"))
    wanted = skin(scene, 161, with_role(scene, "character"))
    assert "Frames: 16\n" in (tmp_path / "a.bvh").read_text()
    assert len(list((tmp_path / "textures").iterdir())) == 2
    package = (tmp_path / "a.usdz").read_bytes()
    with ZipFile(tmp_path / "a.usdz") as archive:
        assert archive.namelist() == ["stage.usdc", "textures/paint0.png", "textures/paint1.png"]
        assert [package.index(archive.read(name)) % 64 for name in archive.namelist()] == [0, 0, 0]
    assert furthest(wanted, skin(imported(tmp_path / "a.fbx", 5), 10)) < 0.06
    assert len(bpy.data.images) == 2


def test_export_puts_other_performers_takes_on_the_first_rig(scene, solution, solve_file, tmp_path, capfd):
    taller = replace(solution.performer, shape=solution.performer.shape * 0.2)
    other = replace(solution, performer=taller, take=replace(solution.take, name="other.c3d"))
    write_solution(other, tmp_path / "other.npz")
    files = (solve_file, tmp_path / "other.npz", "--frames", "150-160")
    assert run("export", *files, "-o", tmp_path / "a.glb") == 0
    file = document(tmp_path / "a.glb")
    assert ([each["name"] for each in file["animations"]], len(file["skins"])) == (["sample", "other"], 1)
    assert run("export", *files, "-o", tmp_path / "a.bvh") == 2
    assert run("export", solve_file, "-o", tmp_path / "a.abc", "--tolerance", "1") == 2
    assert run("export", solve_file, "-o", tmp_path / "b.fbx", "--frames", "900-999") == 1
    assert "has no frames from 900 to 999" in capfd.readouterr().err
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a.glb", "other.npz"]


def test_a_solve_is_exaggerated_and_cut_without_solving_again(solution, solve_file, tmp_path):
    assert run("export", solve_file, "--exaggerate", "3", "--frames", "31-76", "-o", tmp_path / "a.npz") == 0
    again = read_solution(tmp_path / "a.npz")
    assert (again.take.first_frame, len(again.report["frame_errors_mm"]), again.exaggeration) == (31, 46, 3)
    once, none = solution.markers[30:76], solution.exaggerated(0).markers[30:76]
    assert np.abs(once - none).max() > 0.003
    np.testing.assert_allclose(again.markers, none + 3 * (once - none), atol=1e-5)


def test_virtual_markers_from_the_panel_follow_edits(scene, take, solution, tmp_path):
    chosen(marker_layout="Plug in gait")
    ops.export(filepath=str(tmp_path / "a.trc"))
    wanted = virtual_take([solution.between(*JUMPS).exaggerated(2.5)], find_layout("plug-in-gait"))
    found = read_recording(tmp_path / "a.trc")
    assert (found.labels, found.units, found.rate) == (wanted.labels, "mm", 30)
    np.testing.assert_allclose(found.points, wanted.points, atol=0.3)
    scene.frame_set(1)
    seen = solution.stage.to_file(np.array(marker(take, "C7").location))
    assert np.linalg.norm(found.select(("C7",)).metres[0, 0] - seen) < 0.03


def test_euler_angles_run_on_through_the_poles():
    rotations = matrices_from_rotvecs(np.outer(np.arange(0, 721, 5) * np.pi / 180, (0.02, 1, 0)))
    angles = euler_angles(rotations)
    np.testing.assert_allclose(from_euler_angles(angles), rotations, atol=1e-9)
    assert np.abs(np.diff(angles, axis=0)).max() < np.pi / 2


def test_the_root_of_a_straight_loop_ends_as_it_started():
    phases = np.linspace(0, 2 * np.pi, 31)
    sway = matrices_from_rotvecs(np.outer(0.2 * np.sin(phases), (0, 0, 1)))
    hips = composed(np.outer(phases, (0, -0.2, 0)) + np.array([0, 0.05, 1]), sway)
    figure = Figure(
        "Rig", ["hips"], [-1], hips[:1], np.ones(1), 0, [], [Clip("Walk", hips[:, None], np.zeros((31, 0)))]
    )
    root = with_root(figure, 30).clips[0].poses[:, 0]
    assert root[-1, :3, :3] == pytest.approx(root[0, :3, :3], abs=1e-6)
    assert root[-1, :3, 3] - root[0, :3, 3] == pytest.approx((0, -0.4 * np.pi, 0), abs=1e-6)
