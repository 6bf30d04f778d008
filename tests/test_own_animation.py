"""Flesh and secondary motion for a character's own actions, with no take in the scene."""

import json
import struct

import bpy
import numpy as np
import pytest
from characters import cartoon, unrigged
from dressing import tube
from support import evaluated_vertices, run
from test_blender_secondary_motion import add_mesh, caped, skin

from fleshout.operators.running import WORKER
from fleshout.scene.blender import roles
from fleshout.scene.blender.animation import SLOTTED, Curves, curve_keys
from fleshout.scene.body.rig import editing
from fleshout.scene.characters import character_settings
from fleshout.scene.clips.clip_sources import source_of_rig
from fleshout.scene.flesh import fleshing
from fleshout.scene.flesh.channels import stamp_of
from fleshout.scene.flesh.driven_keys import flesh_keys_of
from fleshout.scene.flesh.freshness import outdated_actions, remembered_checksum
from fleshout.scene.flesh.own_actions import OwnActions
from fleshout.scene.flesh.own_flesh import swing_and_read
from fleshout.scene.secondary.swing_layer import key_layer
from fleshout.scene.take.bake import bake
from fleshout.solver.flesh.exchange import FleshAnimation, FleshBasis, FleshResult
from fleshout.solver.geometry.rotations import matrices_from_rotvecs
from fleshout.solver.runtime.progress_callback import silent
from fleshout.solver.storage.records import write_record

ops = bpy.ops.fleshout
TAIL = [f'tail "{number}"' for number in range(3)]
FRAMES = np.arange(1, 14)


def with_tail(rig):
    start = np.array([0, 0.1, rig.data.bones["pelvis"].head_local.z])
    with editing(bpy.context, rig.data):
        parent = rig.data.edit_bones["pelvis"]
        for number, name in enumerate(TAIL):
            bone = rig.data.edit_bones.new(name)
            bone.head = start + np.array([0, 0.2 * number, 0])
            bone.tail = np.array(bone.head) + np.array([0.02, 0.03, 0.05])
            bone.parent = parent
            parent = bone
    tail = add_mesh("Tail", tube(start, start + np.array([0, 0.6, 0]), 0.03))
    skin(tail, rig, TAIL)
    return tail


def without_flesh(rig):
    """Meshes with absolute shape keys get no flesh, which saves the seconds that the volume takes."""
    for obj in rig.children:
        obj.shape_key_clear()
        obj.shape_key_add().id_data.use_relative = False


def hop(rig, name, height=0.3):
    """A cycle that keys every bone, as an importer's actions do."""
    curves = Curves(bpy.data.actions.new(name))
    curves.action.use_fake_user = True
    for bone in rig.pose.bones:
        rotation = (0.99, 0.1, 0, 0.1) if bone.name in TAIL else (1, 0, 0, 0)
        curves.key(bone.path_from_id("rotation_quaternion"), bone.name, FRAMES[[0, -1]], np.array([rotation] * 2))
    heights = height * np.sin(np.linspace(0, np.pi, len(FRAMES))) ** 2
    curves.key("location", "Object", FRAMES, np.outer(heights, (0, 0, 1)))
    return curves


def keys_of(curves):
    return {(curve.data_path, curve.array_index): curve_keys(curve).tolist() for curve in curves}


def played(scene, obj, frames=FRAMES):
    return np.array([evaluated_vertices(scene, int(frame), obj) for frame in frames])


def test_a_keyed_tail_swings_on_top_of_its_keys_follows_an_edit_and_comes_off_again(scene):
    rig, body = cartoon("brute")
    tail = with_tail(rig)
    without_flesh(rig)
    other = hop(rig, "Other")
    curves = hop(rig, "Hop")
    curves.play_on(rig)
    keys = keys_of(curves)
    stiff = played(scene, tail)
    roles.select_only(bpy.context, body)

    assert ops.add_flesh() == {"FINISHED"}
    swung = played(scene, tail)
    assert keys.items() <= keys_of(curves).items()
    assert np.abs(swung - stiff).max() > 0.03
    np.testing.assert_allclose(swung[-1], swung[0], atol=1e-4)
    assert outdated_actions(scene, rig, remembered_checksum) == []
    assert source_of_rig(bpy.context, rig).played().rate == 24  # and not the swing's
    scene.frame_set(4)
    other.play_on(rig)
    np.testing.assert_allclose(played(scene, tail), stiff, atol=1e-5)

    curves.play_on(rig)
    paths = curves.paths()
    curves.rescale("location", 0, np.zeros(3))
    curves.action.update_tag()
    bpy.context.view_layer.update()
    assert outdated_actions(scene, rig, remembered_checksum) == [curves.action]
    ops.add_flesh()
    assert np.ptp(played(scene, tail), axis=0).max() < 0.002
    assert (curves.paths(), outdated_actions(scene, rig)) == (paths, [])

    ops.remove_flesh()
    assert keys_of(curves).keys() == keys.keys()
    assert not (rig.animation_data.drivers or any(bone.constraints for bone in rig.pose.bones))


def test_a_duplicated_action_keeps_its_swing_until_that_is_removed_and_nothing_stays(scene):
    rig, body = cartoon("brute")
    with_tail(rig)
    without_flesh(rig)
    curves = hop(rig, "Hop")
    curves.play_on(rig)
    strip = rig.animation_data.nla_tracks.new().strips.new("Muted", 1, curves.action)
    strip.blend_type = "COMBINE"
    strip.mute = True
    ops.add_flesh(figure=rig.name)
    copy = Curves(curves.action.copy())
    copy.play_on(rig)
    copy.rescale("location", 2, np.zeros(3))
    assert outdated_actions(scene, rig) == [copy.action]

    ops.remove_flesh(figure=rig.name)
    assert not [path for path in copy.paths() | curves.paths() if "Swing" in path]
    assert not any(bone.constraints for bone in rig.pose.bones)
    assert not {roles.ROLE, roles.VERSION} & {*rig.keys(), *body.keys()}


def test_an_overridden_character_knows_its_swing_after_saving(scene, tmp_path):
    rig, _ = cartoon("brute")
    tail = with_tail(rig)
    collection = bpy.data.collections.new("Hero")
    for obj in dict.fromkeys([rig, tail, *rig.children]):
        collection.objects.link(obj)
    bpy.data.libraries.write(str(tmp_path / "hero.blend"), {collection})
    bpy.ops.wm.read_homefile(use_empty=True, use_factory_startup=True)
    with bpy.data.libraries.load(str(tmp_path / "hero.blend"), link=True) as (stored, loaded):
        loaded.collections = stored.collections
    scene = bpy.context.scene
    scene.collection.children.link(loaded.collections[0])
    loaded.collections[0].override_hierarchy_create(scene, bpy.context.view_layer, do_fully_editable=True)
    scene.collection.children.unlink(loaded.collections[0])
    rig = scene.objects["Brute"]
    hop(rig, "Hop").play_on(rig)
    ops.add_flesh(figure="Brute")
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "shot.blend"))
    bpy.ops.wm.open_mainfile(filepath=str(tmp_path / "shot.blend"))
    ops.remove_flesh(figure="Brute")
    assert not any(bone.constraints for bone in bpy.context.scene.objects["Brute"].pose.bones)


def test_a_tail_swings_alike_on_a_mirrored_rig_and_from_a_strip(scene):
    rig, _ = cartoon("brute")
    tail = with_tail(rig)
    without_flesh(rig)
    curves = hop(rig, "Hop")
    curves.play_on(rig)
    ops.add_flesh(figure=rig.name)
    swung = played(scene, tail)
    rig.animation_data.nla_tracks.new().strips.new("Later", 101, curves.action)
    rig.animation_data.action = None
    rig.scale.x = -1
    ops.add_flesh(figure=rig.name)
    assert rig.animation_data.action is None
    np.testing.assert_allclose(played(scene, tail, FRAMES + 100), swung * (-1, 1, 1), atol=0.01)


def test_a_layer_turns_a_posed_bone_about_the_scenes_axes(scene):
    rig, _ = cartoon("brute")
    with_tail(rig)
    rig.rotation_euler.z = 1
    curves = hop(rig, "Hop")
    curves.play_on(rig)
    scene.frame_set(1)
    bone = rig.pose.bones[TAIL[1]]

    def from_rest():
        scene.frame_set(1)
        return np.array(
            (rig.matrix_world @ bone.matrix @ (rig.matrix_world @ bone.bone.matrix_local).inverted()).to_3x3()
        )

    posed = from_rest()
    turn = matrices_from_rotvecs(np.array([[0.5, -0.9, 0.3]]))
    token, _ = key_layer(rig, curves, bone.name, FRAMES[:1], turn)
    curves.action["fleshout_swings"] = {token: 1}
    rig.update_tag()
    np.testing.assert_allclose(from_rest(), posed @ turn[0], atol=1e-4)


def test_a_cape_repeats_with_its_action_wherever_the_rig_is_and_takes_a_shorter_range(scene):
    rig, cape = caped(True)
    without_flesh(rig)
    roles.select_only(bpy.context, cape)
    bones = rig.data.bones.keys()
    curves = hop(rig, "Hop")
    curves.find("location", 2).modifiers.new("CYCLES")
    curves.play_on(rig)
    stiff = played(scene, cape)
    scene.frame_set(7)  # at the top of the hop
    ops.add_flesh(figure=rig.name)
    swung = played(scene, cape)
    assert 0.01 < np.abs(swung - stiff).max() < 0.3
    np.testing.assert_allclose(played(scene, cape, FRAMES + 24), swung, atol=1e-4)
    base = rig.data.bones["swing_cape"].head_local.z
    assert base == pytest.approx(rig.data.bones["upperarm_l"].head_local.z, abs=0.1)

    count = len(rig.data.bones)
    for curve in curves:
        if "swing_" not in curve.data_path:
            for key in curve.keyframe_points:
                key.co.x = (key.co.x + 1) / 2
    ops.simulate_flesh(figure=rig.name)
    assert (curves.action.frame_range[:], len(rig.data.bones)) == ((1, 7), count)
    ops.remove_flesh(figure=rig.name)
    assert rig.data.bones.keys() == bones


def test_a_retargeted_tail_follows_an_edit_unless_the_animator_has_keyed_it(scene, root, solution):
    bake(bpy.context, root, solution.between(31, 45))
    root.fleshout.tissue = False
    rig, _ = cartoon("brute")
    with_tail(rig)
    without_flesh(rig)
    ops.retarget(character=rig.name)
    curves = Curves.playing_on(rig)
    path = rig.pose.bones[TAIL[2]].path_from_id("rotation_quaternion")
    assert np.ptp(curve_keys(curves.find(path, 1))[:, 1]) > 0.005

    for curve in curves:
        if "tail" not in curve.data_path:
            for key in curve.keyframe_points:
                key.co.y = curve.keyframe_points[0].co.y
    ops.simulate_flesh(figure=rig.name)
    assert np.ptp(curve_keys(curves.find(path, 1))[:, 1]) < 0.001
    curves.find(path, 1).keyframe_points[5].co.y = 0.3
    keyed = curve_keys(curves.find(path, 1))
    with pytest.raises(RuntimeError, match="gets no flesh"):  # and nothing is left to swing
        ops.simulate_flesh(figure=rig.name)
    np.testing.assert_array_equal(curve_keys(curves.find(path, 1)), keyed)


def answered(scene, rig, words, folder):
    """Give the chosen actions a flesh of one key, whose value is the action's place among them, from one."""
    names, _ = OwnActions(scene, rig).chosen(words, rig.name)
    shots, _ = WORKER.run_all(swing_and_read(rig, lambda rig: OwnActions(scene, rig).plays(names), folder), silent)
    job = fleshing.ask(shots[0], True, folder, shots[1:])
    keys = np.full((1, *shots[0].request.subject.character.vertices.shape), 0.01, np.float32)
    basis = FleshBasis(keys, keys[:0], np.zeros(0, str), np.ones((1, 1)))
    outs = [job.arguments["out"], *(out for _, out in job.arguments["further"])]
    for number, (shot, out) in enumerate(zip(shots, outs), 1):
        values = np.full((len(shot.frames), 1), float(number))
        animation = FleshAnimation(values, values[:, :0], values[:, :0], values[:, :0], keys[:0])
        write_record(FleshResult(animation, True, keys[0, :, 0], np.zeros(0, str), basis), out)
    fleshing.apply(shots[0], job, shots[1:])
    return shots


def gltf_animations(path):
    content = path.read_bytes()
    document = json.loads(content[20 : 20 + struct.unpack_from("<I", content, 12)[0]])
    return {
        each["name"]: {channel["target"]["path"] for channel in each["channels"]} for each in document["animations"]
    }


def test_chosen_actions_share_their_keys_and_leave_the_rest_as_it_was(scene, tmp_path):
    rig, body = cartoon("brute")
    character_settings.of(rig).secondary_motion = False
    idle, high, low = (hop(rig, *each) for each in (("Idle", 0), ("High", 1), ("Low", 0.1)))
    pose = Curves(bpy.data.actions.new("Pose"))
    pose.key('pose.bones["head"].scale', "head", FRAMES[:1], np.full((1, 3), 1.5))
    rig.animation_data_create().nla_tracks.new().strips.new("Stash", 1, low.action)
    rig.animation_data.nla_tracks[0].mute = True
    idle.play_on(rig)
    scene.frame_set(5)
    shots = answered(scene, rig, ["high", "LOW", "Pose"], tmp_path)

    assert [(len(shot.frames), shot.request.performance.stride is not None) for shot in shots] == [
        *[(31, True)] * 2,
        (1, False),
    ]
    assert (rig.animation_data.action, scene.frame_current, stamp_of(idle.action)) == (idle.action, 5, None)
    assert (rig.pose.bones["head"].scale.x, rig.animation_data.use_nla, body["fleshout_role"]) == (1, True, "character")
    (key,) = flesh_keys_of(body)
    for curves, value in ((high, 1), (idle, 0), (low, 2), (pose, 3)):
        curves.play_on(rig)
        scene.frame_set(2)
        assert key.block.value == value

    ops.export_actions(figure=rig.name, filepath=str(tmp_path / "a.glb"))
    animations = gltf_animations(tmp_path / "a.glb")
    assert {name for name, paths in animations.items() if "weights" in paths} == {"High", "Low", "Pose"}
    ops.remove_flesh(figure=rig.name)
    assert (flesh_keys_of(body), "Flesh" in body.vertex_groups, "flesh_exaggeration" in rig) == ([], False, False)
    assert not [path for path in high.paths() if "flesh" in path]


def test_a_second_character_does_not_take_an_actions_flesh_from_the_first(scene, tmp_path):
    first, _ = cartoon("brute")
    second, _ = cartoon()
    character_settings.of(first).secondary_motion = False
    curves = hop(first, "Shot")
    curves.play_on(first)
    answered(scene, first, [], tmp_path)
    curves.play_on(second)
    roles.select_only(bpy.context, second)
    with pytest.raises(RuntimeError, match="has Brute's; duplicate it for Pudge"):
        ops.add_flesh(figure=second.name)
    if SLOTTED:
        Curves(curves.action, curves.action.slots.new("OBJECT", second.name)).play_on(second)
        with pytest.raises(RuntimeError, match="has Brute's"):
            ops.simulate_flesh(figure=second.name)


@pytest.mark.skipif(not SLOTTED, reason="an action animates a face too only with slots")
def test_an_action_is_played_without_the_face_of_the_active_one(scene):
    rig, body = cartoon("brute")
    smile = body.shape_key_add(name="Smile")
    hop(rig, "Plain")
    happy = hop(rig, "Happy")
    happy.play_on(rig)
    face = Curves(happy.action, happy.action.slots.new("KEY", "Face"))
    face.key(smile.path_from_id("value"), "Face", FRAMES[:1], np.array([[0.75]]))
    face.play_on(smile.id_data)
    scene.frame_set(2)
    for play, value in zip(OwnActions(scene, rig).plays(["Plain", "Happy"]), (0, 0.75)):
        with play.playing():
            scene.frame_set(3)
            assert smile.value == value
        assert (smile.value, smile.id_data.animation_data.action) == (0.75, happy.action)


@pytest.mark.parametrize(
    ("fault", "words"),
    [("unrigged", "has no rig"), ("still", "has no animation"), ("linked", "is linked"), ("snake", "bone")],
)
def test_what_cannot_get_flesh_gets_a_sentence_and_stays_as_it_was(scene, tmp_path, fault, words):
    figure = unrigged() if fault == "unrigged" else cartoon("brute")[0]
    if fault == "linked":
        bpy.data.libraries.write(str(tmp_path / "a.blend"), {hop(figure, "Hop").action})
        bpy.data.actions.remove(bpy.data.actions["Hop"])
        with bpy.data.libraries.load(str(tmp_path / "a.blend"), link=True) as (stored, loaded):
            loaded.actions = stored.actions
        Curves(loaded.actions[0]).play_on(figure)
    elif fault == "snake":
        with editing(bpy.context, figure.data):
            for bone in list(figure.data.edit_bones):
                if bone.name.endswith(("_l", "_r")):
                    figure.data.edit_bones.remove(bone)
        hop(figure, "Hop").play_on(figure)
    roles.select_only(bpy.context, figure)
    before = (set(bpy.data.user_map()), roles.VERSION in figure)
    with pytest.raises(RuntimeError, match=words):
        ops.add_flesh()
    assert (set(bpy.data.user_map()), roles.VERSION in figure) == before


def test_the_command_keeps_a_blend_whole_and_runs_none_of_its_code(scene, tmp_path, capsys):
    rig, _ = cartoon("brute")
    with_tail(rig)
    without_flesh(rig)
    hop(rig, "Hop").play_on(rig)
    scene.render.fps = 25
    name = rig.name
    hop(rig, "Spare")
    bpy.ops.object.light_add()
    script = bpy.data.texts.new("trap.py")
    script.write(f"open({str(tmp_path / 'ran')!r}, 'w')")
    script.use_module = True
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "hero.blend"))
    assert run("flesh", tmp_path / "hero.blend", "-o", tmp_path / "out.blend", "--exaggerate", 2) == 0
    assert "2 actions (Hop, Spare)" in capsys.readouterr().out

    bpy.ops.wm.open_mainfile(filepath=str(tmp_path / "out.blend"), use_scripts=False)
    rig = bpy.data.objects[name]
    scene = bpy.context.scene
    assert (scene.render.fps, scene.frame_end, len(bpy.data.lights)) == (25, 250, 1)
    assert (rig.animation_data.action.name, rig["flesh_exaggeration"]) == ("Hop", 2)
    assert all(action.get("fleshout_swings") for action in bpy.data.actions)
    assert not (tmp_path / "ran").exists()

    (tmp_path / "cut.blend").write_bytes((tmp_path / "hero.blend").read_bytes()[:2000])
    for words, sentence in ((["cut.blend"], "cannot be read"), (["hero.blend", "--action=Run"], "name one of Hop")):
        assert run("flesh", tmp_path / words[0], *words[1:], "-o", tmp_path / "no.blend") == 1
        assert sentence in capsys.readouterr().err
    assert not (tmp_path / "no.blend").exists()


def test_a_gltf_becomes_a_scene_at_its_own_rate_with_flesh_that_loops(scene, tmp_path):
    rig, body = cartoon("brute")
    body.shape_key_clear()
    body.modifiers.new("Few vertices", "DECIMATE").ratio = 0.05
    hop(rig, "Hop").play_on(rig)
    scene.render.fps = 25
    bpy.ops.export_scene.gltf(filepath=str(tmp_path / "hero.glb"), export_apply=True)
    assert run("flesh", tmp_path / "hero.glb", "--flesh=quick", "-o", tmp_path / "out.blend") == 0

    bpy.ops.wm.open_mainfile(filepath=str(tmp_path / "out.blend"), use_scripts=False)
    scene = bpy.context.scene
    body = max((obj for obj in scene.objects if obj.type == "MESH"), key=lambda obj: len(obj.data.vertices))
    assert (scene.render.fps, scene.frame_start, scene.frame_end, body["fleshout_role"]) == (25, 1, 13, "character")
    fleshed = played(scene, body)
    rig = body.find_armature()
    rig["flesh_exaggeration"] = 0.0
    rig.update_tag()
    assert np.abs(fleshed - played(scene, body)).max() > 0.005
    np.testing.assert_allclose(fleshed[-1], fleshed[0], atol=1e-5)
