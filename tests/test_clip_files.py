"""Clips in FBX, glTF and .blend files and in the scene are read as Blender plays them, and leave no trace."""

from dataclasses import replace

import bpy
import numpy as np
import pytest
from characters import cartoon
from support import SHARED
from vendor_clips import add_to_scene, build, export_scene, joint_places, known_motion, write_clip
from vendor_skeletons import VENDORS

from fleshout.scene.blender.animation import SLOTTED, Curves
from fleshout.scene.blender.datablocks import all_datablocks
from fleshout.scene.blender.playback import go_to
from fleshout.scene.body.rig import editing
from fleshout.scene.clips import clip_limits, clip_sampling
from fleshout.scene.clips.abstract_source import PLAYED, NoAnimation
from fleshout.scene.clips.clip_files import open_clip
from fleshout.scene.clips.clip_sources import source_of_rig
from fleshout.solver.errors import FleshoutError

PLAIN = replace(VENDORS["lafan"], rest="T", format="fbx", take="Walk")
ARM = 'pose.bones["LeftArm"].rotation_quaternion'
LEG = 'pose.bones["LeftUpLeg"].rotation_quaternion'
TURNED = np.array([(1, 0, 0, 0), (0.8, 0.6, 0, 0)])


def walker(vendor=PLAIN):
    """A rig that walks from frame 1 to frame 31."""
    return add_to_scene(vendor, build(vendor, known_motion(vendor.rate, 1.0)))


def keyed(obj, name, path, frames, values):
    """Give the object a new action with one property."""
    curves = Curves(bpy.data.actions.new(name))
    curves.action.use_fake_user = True
    if SLOTTED:
        curves.slot.name_display = obj.name  # by which FBX's exporter finds it
    curves.key(path, "", np.array(frames, float), np.array(values, float))
    curves.play_on(obj)
    return curves


def empty(name, child=None):
    obj = bpy.data.objects.new(name, None)
    bpy.context.scene.collection.objects.link(obj)
    if child:
        child.parent = obj
    return obj


def pushed_down(obj, start):
    data = obj.animation_data
    strip = data.nla_tracks.new().strips.new("strip", start, data.action)
    data.action = None
    return strip


def played_places(rig, frames):
    places = []
    for frame in frames:
        go_to(bpy.context.scene, frame)
        places.append([rig.matrix_world @ rig.pose.bones[bone.name].head for bone in rig.data.bones])
    return np.array(places)


def places_of(source, name=PLAYED):
    return joint_places(source.rig(), source.action(source.chosen([name])[0]))


def saved(path):
    """Write the scene, and open an empty one with another rate and unit."""
    if path.suffix == ".blend":
        bpy.ops.wm.save_as_mainfile(filepath=str(path), copy=True)
    else:
        export_scene(path, all_actions=True)
    bpy.ops.wm.read_homefile(use_empty=True, use_factory_startup=True)
    bpy.context.scene.render.fps = 17
    bpy.context.scene.unit_settings.scale_length = 0.25
    return path


def state():
    context = bpy.context
    scene = context.scene
    objects = [
        (
            obj.name,
            obj.mode,
            obj.select_get(),
            obj.hide_viewport,
            obj.matrix_basis.copy(),
            [(bone.matrix_basis.copy(), dict(bone.items())) for bone in obj.pose.bones] if obj.pose else None,
            (data := obj.animation_data) and (data.action, data.use_nla, data.use_tweak_mode, data.action_influence),
        )
        for obj in scene.objects
    ]
    timing = (scene.frame_current, scene.frame_start, scene.frame_end, scene.render.fps, scene.render.fps_base)
    return all_datablocks(), scene, context.view_layer.name, context.object, context.collection, objects, timing


@pytest.mark.parametrize("name", ["unreal_5", "xsens_segments", "smpl", "null_nodes", "rokoko"])
def test_a_file_has_its_own_rate_and_leaves_the_scene_alone(scene, tmp_path, name):
    """These have 29.97 frames a second, hips that become the armature object, no skin, no bones, and a root."""
    vendor = VENDORS[name]
    path, truth = write_clip(name, tmp_path, 0.4)
    scene.render.fps = 17
    scene.unit_settings.scale_length = 0.25
    scene.frame_current = 7
    for taken in ("Armature", "Hips", "Pelvis", "pelvis", "root"):
        empty(taken)
    bpy.ops.mesh.primitive_cube_add(enter_editmode=True)
    before = state()
    with open_clip(bpy.context, path) as source:
        rig = source.rig()
        action = source.played()
        assert list(source.listing().values()) == pytest.approx([(len(truth.positions) - 1) / vendor.rate])
    assert state() == before

    rows = [truth.names.index(bone) for bone in rig.character.bones]
    assert set(truth.names) - set(rig.character.bones) <= {"root"}
    assert (rig.character.parents < np.arange(len(rows))).all()
    assert (action.name, action.rate) == (name, pytest.approx(vendor.rate, rel=1e-9))
    assert rig.character.heads == pytest.approx(truth.heads[rows], abs=1e-4)
    assert joint_places(rig, action) == pytest.approx(truth.positions[:, rows], abs=1e-4)
    assert action.skinning[..., :3] == pytest.approx(truth.rotations[:, rows], abs=1e-4)


@pytest.mark.parametrize("suffix", [".fbx", ".glb", ".blend"])
def test_no_action_of_a_library_leaks_into_another(scene, tmp_path, suffix):
    rig = walker()
    rig.animation_data_clear()
    bpy.data.actions.remove(bpy.data.actions["Walk"])
    long_name = "Wave with the left arm, which has a name as long as Blender lets"[:60]
    keyed(rig, long_name, ARM, (10, 25), TURNED)
    keyed(rig, "Kick", LEG, (1, 31), TURNED)
    path = saved(tmp_path / f"library{suffix}")
    bpy.data.actions.new("Kick")
    bpy.data.actions.new("Armature|Armature|Kick")

    with open_clip(bpy.context, path) as source:
        assert sorted(source.listing().values()) == pytest.approx([0.5, 1])
        [wave] = set(source.listing()) - {"Kick"}
        assert long_name.startswith(wave)
        assert source.chosen(["kick"]) == source.chosen(["Armature|Kick|Layer0"]) == ["Kick"]
        assert sorted(source.chosen(["ALL"])) == ["Kick", wave]
        with pytest.raises(FleshoutError, match=r"has 2 actions \(.*Kick.*\); name one, or all"):
            source.chosen([])
        with pytest.raises(FleshoutError, match=r"has no action Run; name one of .*Kick"):
            source.chosen(["Run"])
        bones = source.rig().character.bones.tolist()
        for name, moved, still in (("Kick", "LeftFoot", "LeftHand"), (wave, "LeftHand", "LeftFoot")) * 2:
            action = source.action(name)
            assert (action.name, action.rate) == (name, 30)
            assert action.skinning[:, bones.index(still)] - np.eye(3, 4) == pytest.approx(0, abs=1e-4)
            assert np.trace(action.skinning[-1, bones.index(moved)]) == pytest.approx(1.56, abs=1e-3)


@pytest.mark.parametrize("suffix", [".fbx", ".glb", ".blend"])
def test_motion_on_a_parent_counts(scene, tmp_path, suffix):
    rig = walker()
    carrier = empty("Carrier", rig)
    carrier.scale = (2, 2, 2)
    keyed(carrier, "Slide", "location", (1, 31), [(0, 0, 0), (3, 0, 1)])
    expected = played_places(rig, range(1, 32))
    path = tmp_path / f"ride{suffix}"
    if suffix == ".blend":
        saved(path)
    else:
        export_scene(path)
    with open_clip(bpy.context, path) as source:
        assert places_of(source) == pytest.approx(expected, abs=1e-3)


def test_hips_over_a_root_still_move_in_an_fbx(scene, tmp_path):
    """The importer connects them, and Blender ignores the location of a connected bone."""
    rig = walker()
    with editing(bpy.context, rig.data):
        bones = rig.data.edit_bones
        root = bones.new("Reference")
        root.tail = bones["Hips"].head
        bones["Hips"].parent = root
    scene.frame_set(0)
    keyed(rig, "Crouch", 'pose.bones["Hips"].location', (1, 31), [(0, 0, 0), (0, -0.4, 0)])
    expected = played_places(rig, range(1, 32))
    with open_clip(bpy.context, saved(tmp_path / "crouch.fbx")) as source:
        assert places_of(source) == pytest.approx(expected, abs=1e-3)


def test_an_fbx_with_the_time_of_day_is_read_whole(scene, tmp_path, monkeypatch):
    from io_scene_fbx import export_fbx_bin

    rig = walker()
    expected = played_places(rig, range(1, 32))
    write_times = export_fbx_bin.elem_data_single_int64_array
    afternoon = 15 * 3600 * export_fbx_bin.FBX_KTIME
    monkeypatch.setattr(
        export_fbx_bin, "elem_data_single_int64_array", lambda *given: write_times(*given[:2], given[2] + afternoon)
    )
    with open_clip(bpy.context, saved(tmp_path / "late.fbx")) as source:
        assert places_of(source) == pytest.approx(expected, abs=1e-3)
        assert source.played().first_frame == 1


def test_the_animated_humanoid_is_chosen_among_several(scene, tmp_path):
    walker().name = "Anna"
    statue = walker(replace(VENDORS["xsens_z_up"], rate=30))
    statue.animation_data_clear()
    path = tmp_path / "pair.fbx"
    export_scene(path)
    with open_clip(bpy.context, path) as source:
        assert (len(source.rig().character.bones), source.warnings) == (22, [])
    walker(replace(VENDORS["biovision"], rest="T")).name = "Ben"
    export_scene(path)
    with open_clip(bpy.context, path) as source:
        assert "of which Anna was read, and not Ben" in source.warnings[0]


def test_a_skin_comes_with_its_rig_in_metres(scene, tmp_path):
    rig, skin = cartoon()
    keyed(rig, "Kick", 'pose.bones["thigh_l"].rotation_quaternion', (1, 13), TURNED)
    blink = Curves(bpy.data.actions.new("Blink"), kind="KEY")
    blink.key('key_blocks["blink"].value', "", np.array([1.0, 9]), np.array([[0], [1.0]]))
    blink.action.use_fake_user = True
    keyed(empty("Ball"), "Bounce", "location", (1, 50), [(0, 0, 0), (0, 0, 1)])
    scene.unit_settings.scale_length = 0.5
    scene.render.fps = 12
    height = skin.dimensions.z
    with open_clip(bpy.context, saved(tmp_path / "pudge.blend")) as source:
        assert source.listing() == {"Kick": 1}
        assert source.rig().has_skin
        assert np.ptp(source.rig().character.vertices[:, 2]) == pytest.approx(height / 2, rel=0.01)
        assert source.played().rate == 12


def test_a_rig_in_the_scene_is_read_with_all_that_moves_it(scene, tmp_path):
    rig = walker()
    strip = pushed_down(rig, 11)
    strip.scale = 2
    target = empty("Target")
    keyed(target, "Reach", "location", (5, 60), [(0.7, 0.5, 1.2), (0.9, 0, 1.6)])
    reach = rig.pose.bones["LeftForeArm"].constraints.new("IK")
    reach.target = target
    reach.chain_count = 2
    rig.pose.bones["LeftForeArm"].ik_stretch = 0.2
    rig.driver_add("location", 2).driver.expression = "frame / 100"
    expected = played_places(rig, range(5, 72))
    target.hide_viewport = True
    rig.data.pose_position = "REST"
    scene.frame_set(20)
    before = state()

    source = source_of_rig(bpy.context, rig)
    assert source.chosen([]) == [PLAYED]
    assert (source.played().first_frame, source.played().action) == (5, "")
    assert places_of(source) == pytest.approx(expected, abs=1e-4)
    assert (state(), rig.data.pose_position) == (before, "REST")
    with open_clip(bpy.context, saved(tmp_path / "shot.blend")) as source:
        assert places_of(source) == pytest.approx(expected, abs=1e-4)


def test_a_rig_that_only_constraints_move_is_a_clip(scene, tmp_path):
    rig = walker()
    rig.animation_data_clear()
    bpy.data.actions.remove(bpy.data.actions["Walk"])
    with pytest.raises(FleshoutError, match="plays no animation"):
        source_of_rig(bpy.context, rig).played()
    target = empty("Target")
    keyed(target, "Fly", "location", (3, 9), [(0, 0, 1), (0, 2, 1)])
    rig.pose.bones["Hips"].constraints.new("COPY_LOCATION").target = target
    expected = played_places(rig, range(3, 10))
    with open_clip(bpy.context, saved(tmp_path / "puppet.blend")) as source:
        assert source.listing() == {}
        assert places_of(source, "all") == pytest.approx(expected, abs=1e-4)


def test_another_action_is_read_alone_and_the_rig_stays_as_it_was(scene):
    rig = walker()
    walk = Curves.playing_on(rig)
    rig.pose.bones["Hips"]['a "switch"'] = 0.25
    wave = keyed(rig, "Wave", ARM, (1, 11), TURNED)
    wave.key('pose.bones["Hips"]["a \\"switch\\""]', "", np.array([1.0]), np.array([[1.0]]))
    wave.key("location", "", np.array([1.0]), np.array([[0.0, 5, 0]]))
    walk.play_on(rig)
    pushed_down(rig, 1)
    rig.animation_data.action_influence = 0.5
    keyed(empty("Carrier", rig), "Tumble", "rotation_euler", (1, 31), [(0, 0, 0), (3, 0, 0)])
    scene.frame_set(20)
    before = state()

    source = source_of_rig(bpy.context, rig)
    assert source.listing() == pytest.approx({"Walk": 1, "Wave": 1 / 3})
    feet = source.action("Wave").skinning[:, source.rig().character.bones.tolist().index("LeftFoot")]
    assert feet - np.c_[np.eye(3), (0, 5, 0)] == pytest.approx(0, abs=1e-5)
    assert state() == before


def test_a_strip_that_is_being_tweaked_stays_so(scene):
    rig = walker()
    expected = played_places(rig, range(1, 32))
    pushed_down(rig, 101)
    data = rig.animation_data
    data.nla_tracks.active = data.nla_tracks[0]
    data.use_tweak_mode = True
    scene.frame_set(110)
    before = state()
    source = source_of_rig(bpy.context, rig)
    assert places_of(source, "Walk") == pytest.approx(expected, abs=1e-4)
    assert places_of(source) == pytest.approx(expected, abs=1e-4)
    assert (state(), data.use_tweak_mode) == (before, True)


@pytest.mark.skipif(not SLOTTED, reason="needs the slots of Blender 4.4")
def test_an_action_plays_its_slot_on_each_object(scene):
    rig = walker()
    carrier = empty("Carrier", rig)
    action = keyed(carrier, "Shot", "location", (1, 11), [(0, 0, 0), (0, 0, 2)]).action
    for name, path in (("Another", LEG), ("Armature", ARM)):
        Curves(action, action.slots.new("OBJECT", name)).key(path, "", np.array([1.0, 11]), TURNED)
    carrier.animation_data_clear()
    source = source_of_rig(bpy.context, rig)
    last = dict(zip(source.rig().character.bones, source.action("Shot").skinning[-1]))
    assert last["LeftFoot"] == pytest.approx(np.c_[np.eye(3), (0, 0, 2)], abs=1e-5)
    assert np.trace(last["LeftHand"]) == pytest.approx(1.56, abs=1e-4)


@pytest.mark.parametrize("mode", ["QUATERNION", "AXIS_ANGLE", "ZXY"])
def test_keys_that_are_read_in_bulk_give_blenders_own_poses(scene, monkeypatch, mode):
    rig = walker()
    rng = np.random.default_rng(0)
    with editing(bpy.context, rig.data):
        rig.data.edit_bones["LeftLeg"].use_connect = True
    path = {"QUATERNION": "rotation_quaternion", "AXIS_ANGLE": "rotation_axis_angle"}.get(mode, "rotation_euler")
    rig.animation_data_clear()
    for owner in (rig, empty("Carrier", rig), *rig.pose.bones):
        owner.rotation_mode = mode
        for frame in (1, 8, 20):
            for channel in (path, "location", "scale"):
                setattr(owner, channel, rng.uniform(0.8, 1.2, len(getattr(owner, channel))))
                owner.keyframe_insert(channel, frame=frame)
    expected = played_places(rig, range(1, 21))
    steps = []
    monkeypatch.setattr(clip_sampling, "go_to", lambda *given: steps.append(go_to(*given)))
    assert places_of(source_of_rig(bpy.context, rig)) == pytest.approx(expected, rel=1e-4, abs=1e-3)
    assert len(steps) == clip_sampling.CHECKED_FRAMES

    rig.delta_rotation_euler.x = rig.delta_location.x = 0.001  # which only playing shows
    expected = played_places(rig, range(1, 21))
    assert places_of(source_of_rig(bpy.context, rig)) == pytest.approx(expected, rel=1e-5, abs=1e-4)


def test_a_pose_is_one_sample(scene):
    rig = walker()
    keyed(rig, "Point", ARM, (40,), TURNED[1:])
    action = source_of_rig(bpy.context, rig).played()
    assert (len(action.skinning), action.first_frame, action.rate) == (1, 40, 30)


def test_a_key_that_is_no_number_is_refused(scene):
    rig = walker()
    Curves.playing_on(rig).key(ARM, "", np.array([9.0]), np.full((1, 4), np.nan), patch=True)
    with pytest.raises(FleshoutError, match="has a pose that is not a number at frame 9"):
        source_of_rig(bpy.context, rig).played()


def test_no_code_in_a_blend_is_run(scene, tmp_path, monkeypatch):
    rig = walker()
    proof = tmp_path / "ran"
    code = f"open({proof.as_posix()!r}, 'w').write('')"
    script = bpy.data.texts.new("start.py")
    script.write(code)
    script.use_module = True
    rig["script"] = script
    rig.pose.bones["Head"].driver_add("scale", 0).driver.expression = code
    path = saved(tmp_path / "scripted.blend")
    proof.unlink(missing_ok=True)
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "trusted.blend"))
    bpy.ops.wm.open_mainfile(filepath=str(tmp_path / "trusted.blend"), use_scripts=True)
    with open_clip(bpy.context, path) as source:
        assert len(source.played().skinning) == 31
        assert "has drivers that need Python, which were not run" in source.warnings[0]
    assert not proof.exists()

    empty("Own").driver_add("scale", 0).driver.expression = code
    bpy.context.scene.frame_set(2)
    assert proof.exists()  # so auto-run was on
    bpy.ops.wm.open_mainfile(filepath=str(tmp_path / "trusted.blend"), use_scripts=False)


def test_a_linked_rig_is_read_until_its_library_is_gone(scene, tmp_path):
    expected = played_places(walker(), range(1, 32))
    library = saved(tmp_path / "library.blend")
    with bpy.data.libraries.load(str(library), link=True) as (stored, loaded):
        loaded.objects = stored.objects
    bpy.context.scene.collection.objects.link(loaded.objects[0].override_create(remap_local_usages=True))
    bpy.context.scene.unit_settings.scale_length = 1
    path = saved(tmp_path / "shot.blend")
    before = state()
    with open_clip(bpy.context, path) as source:
        assert places_of(source) == pytest.approx(expected, abs=1e-4)
    library.unlink()
    with pytest.raises(FleshoutError, match=r"library\.blend"), open_clip(bpy.context, path):
        pass
    assert state() == before


@pytest.mark.parametrize("suffix", [".fbx", ".glb", ".blend"])
def test_a_file_that_is_no_clip_leaves_nothing(scene, tmp_path, monkeypatch, suffix):
    rig = walker()
    path = tmp_path / f"walk{suffix}"
    whole = saved(path).read_bytes()
    bpy.ops.mesh.primitive_cube_add()
    cube = saved(path).read_bytes()
    rig = walker()
    rig.animation_data_clear()
    bpy.data.actions.remove(bpy.data.actions["Walk"])
    model = saved(path).read_bytes()
    before = state()

    def refused(content, cause, kind=FleshoutError):
        path.write_bytes(content)
        with pytest.raises(kind, match=cause) as raised, open_clip(bpy.context, path) as source:
            source.played()
        assert str(raised.value).count(path.name) == 1
        assert "\n" not in str(raised.value)
        assert state() == before

    refused(whole[: len(whole) // 2], "cannot be read as a clip")
    refused(b"<html>Not found</html>" * 9, "is not an FBX|cannot be read as a clip")
    refused(cube, "has no skeleton", NoAnimation)
    refused(model, "has a skeleton and no animation", NoAnimation)
    if suffix == ".fbx":
        refused(b"; FBX 7.5.0 project file\nFBXHeaderExtension:  {\n", "is an ASCII FBX")
        refused(whole[:23] + (6100).to_bytes(4, "little") + whole[27:], r"version 6\.1, which is too old")
    monkeypatch.setattr(clip_limits, "MAX_FRAMES", 30)
    refused(whole, "has 31 frames, and a clip of 22 bones may have 30")
    monkeypatch.setattr(clip_limits, "MAX_BONES", 21)
    refused(whole, "has 22 bones")


def test_a_real_library_is_listed_and_played_as_blender_does(scene):
    path = SHARED / "clips" / "mesh2motion_base.glb"
    if not path.exists():
        pytest.skip("needs the real clips in ../shared")
    with open_clip(bpy.context, path) as source:
        assert len(source.listing()) == 44
        assert source.action("Roll").rate == 24
        places = places_of(source, "roll")
    bpy.ops.import_scene.gltf(filepath=str(path))
    rig = next(obj for obj in scene.objects if obj.type == "ARMATURE")
    Curves(bpy.data.actions["Roll"]).play_on(rig)
    frames = np.linspace(*bpy.data.actions["Roll"].frame_range, len(places))
    assert places == pytest.approx(played_places(rig, frames), abs=1e-3)
