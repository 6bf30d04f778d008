"""The edits of a take in a scene: they are kept, taken back, and applied again."""

from dataclasses import replace
from pathlib import Path

import bpy
import numpy as np
import pytest
from support import run, with_role
from test_loops import steady_walk

from fleshout.scene.blender import roles
from fleshout.scene.blender.animation import Curves, curve_keys
from fleshout.scene.body.action import capture_action, own_action
from fleshout.scene.body.contacts import CONTACT_NAMES, keyed_contacts
from fleshout.scene.editing.removed_travel import with_travel
from fleshout.scene.editing.shown_frames import sample_shown_at
from fleshout.scene.settings.delivery import takes_delivered_with
from fleshout.scene.take import progress
from fleshout.scene.take.bake import add_solved_take
from fleshout.scene.take.marker_empties import add_take
from fleshout.scene.take.played_motion import keyed_motion, sample_frames
from fleshout.solver.capture.take import Notes
from fleshout.solver.edited_solves import edit
from fleshout.solver.editing.edits import Edits
from fleshout.solver.retarget.messages import Request
from fleshout.solver.retarget.style import Style
from fleshout.solver.solution import write_solution

ops = bpy.ops.fleshout
DATA = Path(__file__).with_name("data")


@pytest.fixture(scope="module")
def jacks(solution):
    """Two jumping jacks, at 30 frames a second."""
    return solution.between(1, 90)


@pytest.fixture
def take(scene, jacks):
    scene.render.fps = 24
    return add_solved_take(bpy.context, [jacks], {}, with_mesh=False)


def rig_of(take):
    return roles.own(take, roles.RIG)


def keys_of(action):
    return {(curve.data_path, curve.array_index): curve_keys(curve).tolist() for curve in Curves(action)}


def joints_of(take):
    scene = bpy.context.scene
    return keyed_motion(scene, take, sample_frames(scene, take)).joints()


def pelvis_curve(take):
    return Curves(own_action(rig_of(take))).find('pose.bones["pelvis"].location', 1)


def test_edits_play_at_once_and_give_the_capture_back_with_the_animators_keys(scene, take, jacks):
    key = pelvis_curve(take).keyframe_points[5]
    key.co.y += 0.1
    key.interpolation = "BEZIER"
    name = own_action(rig_of(take)).name
    before = keys_of(own_action(rig_of(take)))
    solve = take[progress.SOLVE]
    marker = roles.markers_of(take)[0]
    size = marker.empty_display_size

    edits = take.fleshout.edits
    edits.use_trim = True
    assert (edits.trim_start, edits.trim_end) == pytest.approx((1, 72.2))
    edits.trim_start = 17
    edits.mirror = True
    edits.speed = 2
    expected = edit(jacks, Edits(trim=(21, 90), mirror=True, speed=2))
    np.testing.assert_allclose(joints_of(take), expected.joints(), atol=2e-3)
    assert (scene.frame_start, scene.frame_end) == (1, 28)
    assert sample_shown_at(take, 9) == (41, True)
    assert edits.done.startswith("Trimmed to frames 17 to 72.2\nMirrored")
    assert take[progress.SOLVE] != solve
    assert marker.empty_display_size < size / 10

    ops.clear_edits()
    action = own_action(rig_of(take))
    assert (action.name, rig_of(take).animation_data.action) == (name, action)
    assert keys_of(action) == before
    assert pelvis_curve(take).keyframe_points[5].interpolation == "BEZIER"
    assert (scene.frame_end, take[progress.SOLVE], marker.empty_display_size) == (72, solve, size)
    assert [each.name for each in bpy.data.actions if "capture" in each.name] == []


def test_a_loop_lasts_whole_frames_and_whole_frames_has_no_key_between(scene, take):
    ops.edit_take(loop=True)
    first, last = own_action(rig_of(take)).frame_range
    assert (first, last) == pytest.approx((scene.frame_start, scene.frame_end), abs=1e-3)
    assert take[roles.LOOPS]
    joints = joints_of(take)
    np.testing.assert_allclose(joints[-1] - joints[-1, 0], joints[0] - joints[0, 0], atol=1e-4)
    ops.edit_take(loop=False, whole_frames=True)
    assert not take[roles.LOOPS]
    ops.set_contact(part="hand_l", frame_start=5, frame_end=9)
    frames = np.concatenate([curve_keys(curve)[:, 0] for curve in Curves(own_action(rig_of(take)))])
    assert set(frames) == set(range(1, 73))


def test_changes_to_an_edited_take_are_not_lost(take):
    ops.edit_take(trim_start=17, mirror=True)
    ops.set_contact(part="hand_l", frame_start=9, frame_end=17)
    take.fleshout.use_other_body = True
    ops.edit_take(forward=True)
    assert take.fleshout.edits.warnings == ""
    held = keyed_contacts(Curves(capture_action(rig_of(take))), np.arange(1, 73))
    assert (1 + np.flatnonzero(held[:, CONTACT_NAMES.index("contact_hand_r")])).tolist() == list(range(25, 34))
    assert not held[:, CONTACT_NAMES.index("contact_hand_l")].any()

    pelvis_curve(take).keyframe_points[5].co.y += 0.1
    changed = keys_of(own_action(rig_of(take)))
    ops.edit_take(forward=False)
    (kept,) = [
        action for action in bpy.data.actions if action.name in take.fleshout.edits.warnings and action.use_fake_user
    ]
    assert keys_of(kept) == changed


def test_an_edit_that_cannot_be_made_says_why(take):
    before = keys_of(own_action(rig_of(take)))
    with pytest.raises(RuntimeError, match=r"200.2 to 300.2 leaves no motion .* within 1 to 72.2"):
        ops.edit_take(trim_start=200.2, trim_end=300.2, mirror=True)
    edits = take.fleshout.edits
    assert (edits.mirror, edits.use_trim, edits.fault) == (False, False, "")
    edits.use_trim = True
    edits.trim_end = -4
    assert "must end after it starts" in edits.fault
    assert keys_of(own_action(rig_of(take))) == before


def test_solving_again_applies_the_edits_and_reaches_copies(scene, take):
    ops.edit_take(trim_start=17, trim_end=41)
    ops.copy_take(mirror=True)
    copy = roles.current_take(bpy.context)
    assert (copy.name, copy.fleshout.edits.trim_end, take.fleshout.edits.mirror) == ("sample Mirrored", 41, False)
    copy.fleshout.edits.trim_end = 49
    before = [joints_of(take), joints_of(copy)]
    ops.show_take(take=take.name)
    for marker in roles.markers_of(take):
        Curves.playing_on(marker).rescale("location", 1, (0, 0.5, 0))
    take.fleshout.use_range = True
    take.fleshout.frame_start, take.fleshout.frame_end = 25, 33
    ops.solve()
    assert scene.frame_end == 25
    for each, joints in zip((take, copy), before):
        moved = np.linalg.norm(joints_of(each) - joints, axis=2).mean(axis=1)
        assert np.flatnonzero(moved > 0.25).tolist() == list(range(10, 21))


def test_a_blend_from_the_command_line_has_its_edits(add_on, jacks, tmp_path):
    write_solution(jacks, tmp_path / "a.npz")
    flags = "--trim", "21-81", "--mirror", "--whole-frames", "--fps", 15
    assert run("export", tmp_path / "a.npz", *flags, "-o", tmp_path / "a.blend") == 0
    bpy.ops.wm.open_mainfile(filepath=str(tmp_path / "a.blend"))
    scene = bpy.context.scene
    (take,) = with_role(scene, "take")
    assert (scene.render.fps, scene.frame_end, take.fleshout.edits.trim_start) == (15, 31, 11)
    edited = joints_of(take)
    checksum = take[progress.SOLVE]
    take.fleshout.edits.shown = False
    np.testing.assert_allclose(joints_of(take), jacks.joints(), atol=1e-4)
    take.fleshout.edits.shown = True
    np.testing.assert_allclose(joints_of(take), edited, atol=1e-4)
    assert take[progress.SOLVE] == checksum  # so a character needs no retarget
    take.fleshout.edits.shown = False
    pelvis_curve(take).keyframe_points[30].co.y += 0.01
    take.fleshout.edits.shown = True
    assert take[progress.SOLVE] != checksum


def test_a_join_from_the_command_line_is_one_clip_in_the_panel(add_on, solution, tmp_path):
    write_solution(solution.between(1, 20), tmp_path / "a.npz")
    write_solution(solution.between(15, 35), tmp_path / "b.npz")
    assert run("export", tmp_path / "a.npz", "--join", tmp_path / "b.npz", "-o", tmp_path / "a.blend") == 0
    bpy.ops.wm.open_mainfile(filepath=str(tmp_path / "a.blend"))
    take = roles.current_take(bpy.context)
    assert takes_delivered_with(bpy.context.scene, take) == [take]
    checksum = take[progress.SOLVE]
    ops.edit_take()
    assert take[progress.SOLVE] == checksum
    take.fleshout.edits.joins[0].take.fleshout.edits.mirror = True
    assert take[progress.SOLVE] != checksum


def test_the_playhead_stays_on_its_moment_through_an_edit(scene, take):
    scene.frame_set(21)
    ops.trim_here(end="trim_start")
    assert scene.frame_current == 1
    scene.frame_set(11)
    take.fleshout.edits.speed = 2
    assert scene.frame_current == 6
    take.fleshout.edits.shown = False
    assert scene.frame_current == 31


@pytest.mark.parametrize("version", [3, 5])
def test_an_older_scene_is_edited_from_what_its_action_holds(add_on, version):
    bpy.ops.wm.open_mainfile(filepath=str(DATA / f"scene-{version}.blend"), use_scripts=False)
    take = roles.current_take(bpy.context)
    before = keys_of(own_action(rig_of(take)))
    joints = joints_of(take)
    take.fleshout.edits.speed = 0.5
    assert (take.fleshout.edits.fault, take[roles.VERSION]) == ("", 7)
    np.testing.assert_allclose(joints_of(take)[::2], joints, atol=1e-4)
    take.fleshout.edits.speed = 1
    assert keys_of(own_action(rig_of(take))) == before


def test_a_version_6_scene_keeps_its_edits_its_join_and_its_copy(add_on):
    """Walk is trimmed, and goes on with On. Stride is its copy, as a mirrored loop in place. No take has a mesh."""
    bpy.ops.wm.open_mainfile(filepath=str(DATA / "scene-6.blend"), use_scripts=False)
    walk, stride = (bpy.data.objects[name] for name in ("Walk", "Stride"))
    assert (walk.fleshout.edits.joins[0].take.name, stride.fleshout.edits.original) == ("On", walk)
    assert (stride[roles.LOOPS], sample_shown_at(walk, 1), sample_shown_at(walk, 50)) == (True, (6, False), None)
    assert np.ptp(joints_of(stride)[:, 0], axis=0).max() < 0.15  # it sways, and its stride is 1.2 m
    for take in (walk, stride):
        take.fleshout.edits.shown = False
        assert take.fleshout.edits.warnings == ""
    assert len(joints_of(walk)) == 45
    np.testing.assert_allclose(joints_of(stride), joints_of(walk), atol=1e-5)


def test_a_join_follows_the_other_take_and_outlives_it(add_on):
    bpy.ops.wm.open_mainfile(filepath=str(DATA / "scene-6.blend"), use_scripts=False)
    walk, other = (bpy.data.objects[name] for name in ("Walk", "On"))
    count = len(joints_of(walk))
    other.fleshout.edits.speed = 0.8
    assert len(joints_of(walk)) > count + 3
    roles.select_only(bpy.context, walk)
    bpy.data.batch_remove([other, *other.children_recursive])
    walk.fleshout.edits.forward = True
    assert walk.fleshout.edits.warnings.startswith("The joined take On was deleted")
    assert len(joints_of(walk)) == 40


def test_a_character_gets_a_take_in_place_with_its_travel(scene):
    walk = steady_walk(1)
    take = add_solved_take(bpy.context, [walk], {}, with_mesh=False)
    take.fleshout.edits.in_place = True
    frames = sample_frames(scene, take)
    shown = keyed_motion(scene, take, frames)
    motion, request = with_travel(take, shown, Request(np.eye(3), None, Style(), None), frames)
    assert np.ptp(shown.translations, axis=0).max() < 0.15
    assert request.style.in_place
    np.testing.assert_allclose(motion.translations, walk.translations, atol=1e-4)


def test_the_timelines_events_go_with_the_edits_and_with_the_take_that_is_shown(scene, jacks):
    scene.render.fps = 30
    notes = Notes(((0.5, "Left Foot Strike"), (2.0, "Left Foot Off")))
    add_solved_take(bpy.context, [replace(jacks, take=replace(jacks.take, notes=notes))], {}, with_mesh=False)
    ops.edit_take(trim_start=31, mirror=True)
    assert [(marker.frame, marker.name) for marker in scene.timeline_markers] == [(31, "Right Foot Off")]
    ops.clear_edits()
    assert [marker.frame for marker in scene.timeline_markers] == [16, 61]

    first = roles.current_take(bpy.context)
    scene.timeline_markers.new("Mine", frame=5)
    other = replace(jacks.take, notes=Notes(((0.5, "Left Foot Strike"), (1.0, "Clap"))))
    second = add_take(scene, other.select(other.labels[:1]), jacks.stage)
    for take, frames in ((first, [5, 16, 61]), (second, [5, 16, 31]), (first, [5, 16, 61])):
        ops.show_take(take=take.name, alone=True)
        assert sorted(marker.frame for marker in scene.timeline_markers) == frames
    ops.remove_take()
    assert sorted(marker.frame for marker in scene.timeline_markers) == [5, 16, 31]
