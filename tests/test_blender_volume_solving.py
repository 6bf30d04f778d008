"""The volumetric flesh from a click or a command, with the solver itself."""

import bpy
import numpy as np
import pytest
from characters import cartoon, unrigged
from flesh_answers import added_by_flesh, retarget_bones
from support import evaluated_vertices, finish_queue, run, with_role

from fleshout import api
from fleshout.operators.full_flesh import CANCELLED, QUEUE
from fleshout.scene.blender import roles
from fleshout.scene.blender.animation import Curves
from fleshout.scene.blender.bulk import positions_of
from fleshout.scene.characters import character_settings
from fleshout.scene.flesh.channels import stamp_of
from fleshout.scene.flesh.driven_keys import flesh_keys_of
from fleshout.scene.flesh.figures import flesh_options, played_quality
from fleshout.scene.flesh.shots import read_shot
from fleshout.scene.take.bake import add_solved_take
from fleshout.solver.solution import write_solution

ops = bpy.ops.fleshout


@pytest.fixture
def landing(solution):
    return solution.between(31, 45)


@pytest.fixture
def take(scene, landing):
    scene.render.fps = 30
    return add_solved_take(bpy.context, [landing], {})


def test_the_flesh_follows_another_body_and_leaves_with_it(scene, take):
    rig = roles.own(take, roles.RIG)
    body = roles.own(rig, roles.BODY)
    own = evaluated_vertices(scene, 9, body)
    take.fleshout.use_other_body = True
    for mass in (100, 130):
        take.fleshout.other_mass = mass
        QUEUE.follow(rig)  # as a window does by itself
        assert (QUEUE.advance(), QUEUE.shots, QUEUE.progress(rig.session_uid)) == (0.5, [], ("Flesh waits", 0))
    belly = body.data.shape_keys.key_blocks["Tissue belly_z"]
    of_model = positions_of(belly.points)
    finish_queue()
    assert (played_quality(rig), QUEUE.notes[rig.session_uid]) == ("quick", [])
    assert np.abs(added_by_flesh(scene, body, 9)).max() > 0.005
    assert np.abs(positions_of(belly.points) - of_model).max() > 0.005

    take.fleshout.use_other_body = False
    QUEUE.follow(rig)
    assert (QUEUE.advance(), played_quality(rig), belly.vertex_group) == (None, None, "")
    np.testing.assert_allclose(evaluated_vertices(scene, 9, body), own, atol=1e-5)
    take.fleshout.use_other_body = True
    ops.simulate_flesh()
    assert played_quality(rig) == "quick"


def test_a_click_gets_the_quick_flesh_and_then_the_full_one_unless_something_intervenes(scene, take, tmp_path):
    rig, skin = cartoon()
    character_settings.of(rig).flesh = "quick"
    ops.retarget(character=rig.name)
    quick = added_by_flesh(scene, skin)
    basis = [positions_of(key.block.points) for key in flesh_keys_of(skin)]
    assert played_quality(rig) == "quick"
    assert np.abs(quick).max() > 0.003

    def start():
        QUEUE.add(read_shot(bpy.context, rig))
        QUEUE.advance()
        assert QUEUE.progress(rig.session_uid) == (QUEUE.worker.starting, 0)

    start()
    ops.cancel_full_flesh(figure=rig.name)
    assert (QUEUE.advance(), QUEUE.worker.pid, QUEUE.notes[rig.session_uid]) == (None, None, [CANCELLED])
    start()
    key = Curves.playing_on(rig).find('pose.bones["head"].rotation_quaternion').keyframe_points[0]
    key.co.y += 0.01
    finish_queue()
    assert "changed while its flesh was being simulated" in QUEUE.notes[rig.session_uid][0]
    np.testing.assert_array_equal(added_by_flesh(scene, skin), quick)

    start()
    rig.name = "Renamed"
    rig["flesh_exaggeration"] = 2.0
    rig.keyframe_insert('["flesh_exaggeration"]')
    finish_queue()
    assert (played_quality(rig), QUEUE.notes[rig.session_uid]) == ("full", [])
    np.testing.assert_array_equal(
        [positions_of(key.block.points) for key in flesh_keys_of(skin) if not key.number], basis
    )

    QUEUE.add(read_shot(bpy.context, rig))
    session_uid = rig.session_uid
    bpy.data.objects.remove(rig)
    finish_queue()
    assert "left the scene" in QUEUE.notes[session_uid][0]


def test_painted_softness_starts_from_the_default_and_makes_flesh_rigid(scene, take):
    skin = unrigged("pudge")
    rig = retarget_bones(take, skin.name)
    character_settings.of(rig).flesh = "quick"
    assert ops.paint_softness(figure=rig.name) == {"FINISHED"}
    assert (bpy.context.mode, bpy.context.object, skin.vertex_groups.active.name) == ("PAINT_WEIGHT", skin, "Softness")
    shot = read_shot(bpy.context, rig)
    softness = np.array([skin.vertex_groups["Softness"].weight(vertex.index) for vertex in skin.data.vertices])
    assert shot.auto_rigged
    assert shot.request.subject.softness is None
    assert softness.min() < 0.1 < 0.5 < softness.max()

    largest = []
    for _ in range(2):
        ops.simulate_flesh()
        largest.append(np.abs(added_by_flesh(scene, skin, 9)).max())
        skin.vertex_groups["Softness"].add(range(len(skin.data.vertices)), 0, "REPLACE")
    assert largest[1] < 0.1 * largest[0]
    assert (bpy.context.mode, bpy.context.object) == ("PAINT_WEIGHT", skin)
    bpy.ops.object.mode_set(mode="OBJECT")


def test_a_character_with_its_own_animation_and_no_take_gets_flesh(scene):
    rig, skin = cartoon()
    hop = Curves(bpy.data.actions.new("Hop"))
    hop.key("location", "Object", np.array([1, 4, 7, 10, 14]), np.outer([0, 0, 0.2, 0, 0], (0, 0, 1)))
    hop.play_on(rig)
    roles.select_only(bpy.context, skin)
    character_settings.of(rig).flesh = "quick"
    assert ops.simulate_flesh() == {"FINISHED"}
    assert stamp_of(hop.action) and hop.action.frame_range[:] == (1, 14)
    assert np.abs(added_by_flesh(scene, skin, 11)).max() > 0.003
    rig.animation_data.action_blend_type = "COMBINE"
    with pytest.raises(RuntimeError, match="push it down"):
        ops.simulate_flesh()


@pytest.mark.parametrize(
    ("flags", "qualities"),
    [(("--character=pudge",), [None, "full"]), (("--flesh=full",), ["full"]), (("--other-mass=130",), ["quick"])],
)
def test_the_command_line_gives_each_figure_its_quality(scene, landing, tmp_path, flags, qualities):
    write_solution(landing.between(36, 41), tmp_path / "a.npz")
    out = tmp_path / "a.blend"
    assert run("export", tmp_path / "a.npz", "--flesh-preset=soft", *flags, "-o", out) == 0
    bpy.ops.wm.open_mainfile(filepath=str(out), use_scripts=False)
    rigs = [rig for role in ("rig", "character_rig") for rig in with_role(bpy.context.scene, role)]
    assert [played_quality(rig) for rig in rigs] == qualities
    assert {flesh_options(rig).flesh_preset for rig in rigs} == {"soft"}


def test_a_solve_of_the_bones_alone_gives_a_character_no_volume(scene, truth, solution, tmp_path):
    api.write_performer(solution.performer, tmp_path / "p.json")
    bare = api.solve(truth.take.between(1, 5), api.Options(tissue=False, performer=str(tmp_path / "p.json")))
    write_solution(bare, tmp_path / "a.npz")
    assert run("export", tmp_path / "a.npz", "--character=pudge", "-o", tmp_path / "a.blend") == 0
    assert [flesh_keys_of(mesh) for mesh in with_role(bpy.context.scene, "character")] == [[], []]


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("solve a.c3d -o a.npz --flesh full", "needs an output that holds a mesh"),
        ("solve a.c3d -o a.blend --flesh quick --no-tissue", "contradict each other"),
        ("export a.npz -o a.blend --flesh-preset jelly", "add --character or --flesh full"),
    ],
)
def test_a_flesh_option_that_would_do_nothing_is_refused(capfd, words, cause):
    assert run(*words.split()) == 2
    assert cause in capfd.readouterr().err


def test_python_passes_the_flesh_options_on(landing, tmp_path):
    with pytest.raises(api.FleshoutError, match="--stiffness does not change the tissue of a saved solve"):
        api.export(landing, tmp_path / "a.glb", options=api.Options(stiffness=2, height=1.8))
