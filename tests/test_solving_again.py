"""What an animator does to a scene between two solves."""

from dataclasses import replace

import bpy
import numpy as np
import pytest
from support import evaluated_vertices, marker, with_role

from fleshout.scene.blender import roles
from fleshout.scene.settings import take_settings
from fleshout.scene.take import reports
from fleshout.scene.take.bake import bake
from fleshout.scene.take.marker_empties import add_take, read_markers
from fleshout.solver.capture.take import Stage


@pytest.fixture
def rig(root, solution):
    return bake(bpy.context, root, solution)


@pytest.fixture
def moved(solution):
    """Another solve of the take: a different body, a metre away."""
    performer = replace(solution.performer, shape=solution.performer.shape + 0.3)
    return replace(solution, performer=performer, translations=solution.translations + np.float32([1, 0, 0]))


def select(*objects):
    for obj in bpy.context.scene.objects:
        obj.select_set(obj in objects)
    bpy.context.view_layer.objects.active = objects[0]


def shows(scene, body, solution):
    return np.abs(evaluated_vertices(scene, 40, body) - solution.vertices([39])[0]).max() < 1e-4


def test_a_backup_of_rig_and_body_is_left_alone(scene, root, rig, solution, moved):
    body = roles.own(rig, roles.BODY)
    select(rig, body)
    bpy.ops.object.duplicate()
    backup = next(obj for obj in with_role(scene, "body") if obj != body)
    backup.name, backup.parent.name = "A backup", "A backup rig"
    bake(bpy.context, root, moved)
    assert shows(scene, body, moved)
    assert shows(scene, backup, solution)


def test_a_copy_of_the_whole_take_solves_on_its_own(scene, root, rig, solution, moved):
    body = roles.own(rig, roles.BODY)
    roles.own(root, roles.CLOUD).hide_viewport = False
    select(root, *root.children_recursive)
    bpy.ops.object.duplicate()
    copy = next(obj for obj in with_role(scene, "take") if obj != root)
    assert shows(scene, roles.own(bake(bpy.context, copy, moved), roles.BODY), moved)
    assert shows(scene, body, solution)


def test_the_body_stays_on_its_markers_when_the_takes_transform_is_applied(scene, root, solution):
    before = read_markers(scene, root).points
    root.rotation_euler.z, root.scale = 1.5, (2, 2, 2)
    select(root)
    bpy.ops.object.transform_apply()
    np.testing.assert_array_equal(read_markers(scene, root).points, before)
    bake(bpy.context, root, solution)
    nearest = np.linalg.norm(evaluated_vertices(scene, 1) - marker(root, "LFIN").matrix_world.translation[:], axis=1)
    assert nearest.min() < 0.05


def test_a_body_whose_shape_was_applied_becomes_the_animators(scene, root, rig, moved):
    old = roles.own(rig, roles.BODY)
    select(old)
    bpy.ops.object.shape_key_remove(all=True, apply_mix=True)
    bake(bpy.context, root, moved)
    assert shows(scene, roles.own(rig, roles.BODY), moved)
    assert old.data.shape_keys is None
    assert "a new body stands beside it" in reports.last_report(root)["warnings"][0]


def test_renamed_bones_are_followed(scene, root, rig, moved):
    count = len(rig.data.bones)
    for bone in list(rig.data.bones):
        bone.name = f'ann "{bone.name}"'
    bake(bpy.context, root, moved)
    assert len(rig.data.bones) == count
    assert shows(scene, roles.own(rig, roles.BODY), moved)


def test_another_action_keeps_playing_with_a_warning(root, rig, moved):
    rig.animation_data.action = mine = rig.animation_data.action.copy()
    bake(bpy.context, root, moved)
    assert rig.animation_data.action == mine
    assert f"the rig plays {mine.name}" in reports.last_report(root)["warnings"][0]


def test_a_range_is_patched_into_the_solve(scene, root, rig, solution):
    for obj in roles.markers_of(root):
        obj.delta_location.x = 0.5
    chosen = take_settings.of(root)
    chosen.use_range, chosen.frame_start, chosen.frame_end = True, 100, 110
    assert bpy.ops.fleshout.solve() == {"FINISHED"}
    assert shows(scene, roles.own(rig, roles.BODY), solution)
    assert np.abs(evaluated_vertices(scene, 111) - solution.vertices([110])[0]).max() < 1e-4
    assert np.abs(evaluated_vertices(scene, 105) - solution.vertices([104])[0] - (0.5, 0, 0)).mean() < 0.002


@pytest.mark.parametrize("edit", ["pushed down", "disabled", "collection disabled", "unparented", "cloud deleted"])
def test_markers_are_read_the_same_after(scene, root, solution, edit):
    before = read_markers(scene, root)
    gappy, whole = (marker(root, before.labels[pick(before.seen.sum(axis=0))]) for pick in (np.argmin, np.argmax))
    if edit == "pushed down":
        playing = gappy.animation_data
        playing.nla_tracks.new().strips.new("Marker", 1, playing.action)
        playing.action = None
    elif edit == "unparented":
        gappy.parent = None
    elif edit == "cloud deleted":
        bpy.data.objects.remove(whole.parent)
    else:
        whole.constraints.new("LIMIT_LOCATION")
        (whole if edit == "disabled" else root.users_collection[0]).hide_viewport = True
    np.testing.assert_allclose(read_markers(scene, root).select(before.labels).points, before.points, atol=1e-4)
    assert whole.hide_viewport == (edit == "disabled")


def test_empty_frames_at_the_ends_and_an_earlier_takes_range_stay(scene, root, truth):
    points = truth.take.points[:50].copy()
    points[:10] = points[-10:] = np.nan
    assert len(read_markers(scene, add_take(scene, replace(truth.take, points=points), Stage())).points) == 50
    assert scene.frame_end == 300
