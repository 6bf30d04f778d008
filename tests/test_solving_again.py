"""What an animator does to a scene between two solves."""

from dataclasses import replace

import bpy
import numpy as np
import pytest
from made_up_smpl import made_up
from support import evaluated_vertices, marker, run, with_role
from test_options import each_of, flags, with_its_need

from fleshout.cli.parser import parse
from fleshout.operators.take_jobs import job_inputs
from fleshout.scene.blender import roles
from fleshout.scene.settings import solve_options, take_settings
from fleshout.scene.take import reports
from fleshout.scene.take.bake import add_solved_take, bake
from fleshout.scene.take.marker_empties import add_take, read_markers
from fleshout.solver.capture.recordings import write_recording
from fleshout.solver.capture.take import Stage
from fleshout.solver.declarations import Evidence, declared
from fleshout.solver.options import Options
from fleshout.solver.simulation.raw import side_by_side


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


# A first solve leaves these in the empties or on the rig, so that the next needs no option for them.
IN_THE_OBJECTS = {
    "units": "cm",
    "up": "+Y",
    "rate": 60,
    "partial": True,
    "floor": 0.4,
    "frames": (11, 40),
    "exaggerate": 2,
}
IN_THE_SETTINGS = [
    option
    for option in declared(Options).values()
    if Evidence.MARKERS in option.applies_to and option.changes_results and option.name not in IN_THE_OBJECTS
]


@each_of(IN_THE_SETTINGS)
def test_the_next_solve_gets_each_option_of_the_command_line(option, scene, solution, tmp_path):
    given = parse(["solve", "a.c3d", "-o", "a.blend", *flags(with_its_need(option))], {}).options
    short = solution.between(1, 3)
    short = replace(short, report=short.report | {"muted_markers": given.get("mute", [])})
    root = add_solved_take(bpy.context, [short], given)
    again = job_inputs(root, tmp_path / "take.npz").options
    assert Options.from_json(again) == Options.from_json(given | solve_options.OF_THE_EMPTIES)


def solved_twice(take, folder, *arguments):
    """Return the vertices of each body in two frames of the command line's .blend, before and after Solve Again."""
    write_recording(take, folder / "take.c3d")
    assert run("solve", folder / "take.c3d", "-o", folder / "take.blend", *arguments) == 0
    bpy.ops.wm.open_mainfile(filepath=str(folder / "take.blend"))
    scene = bpy.context.scene

    def vertices():
        return np.array([evaluated_vertices(scene, n, body) for body in with_role(scene, "body") for n in (8, 25)])

    first = vertices()
    for root in roles.takes_in(scene):
        select(root)
        assert bpy.ops.fleshout.solve() == {"FINISHED"}
    return first, vertices()


def test_solving_again_keeps_how_the_take_was_read(scene, truth, tmp_path):
    part = truth.take.between(1, 60)
    points = Stage("+Y", 0.4).to_file(part.metres) * 100
    points[:, part.labels.index("LTHI")] += 6
    take = replace(part, points=points, units="cm")
    first, second = solved_twice(take, tmp_path, *flags(IN_THE_OBJECTS), "--mute=LTHI")
    assert np.abs(second - first).max() < 0.002
    report = reports.last_report(roles.current_take(bpy.context))
    assert (report["frames"], report["rate"], report["muted_markers"]) == (30, 60, ["LTHI"])


def test_solving_again_keeps_the_model_and_the_firm_flesh_of_every_performer(scene, truth, tmp_path):
    np.savez(tmp_path / "smplh.npz", **made_up("smplh")[0])
    made_up.cache_clear()
    both = side_by_side([truth.take.between(1, 30), truth.take.between(150, 179)], ["Ann", "Bob"], (1.5, 0, 0))
    first, second = solved_twice(both, tmp_path, "--model", tmp_path / "smplh.npz", "--no-tissue")
    assert len(second) == 4
    assert np.abs(second - first).max() < 0.002
    assert [reports.last_report(root)["tissue"] for root in roles.takes_in(bpy.context.scene)] == [{}, {}]
