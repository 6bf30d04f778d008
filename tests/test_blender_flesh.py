from dataclasses import replace

import bpy
import numpy as np
import pytest
from mathutils import Quaternion
from support import evaluated_vertices

from fleshout.scene.blender import roles
from fleshout.scene.blender.animation import Curves
from fleshout.scene.settings import take_settings
from fleshout.scene.take.bake import bake
from fleshout.solver.tissue.modes import load_tissue
from fleshout.solver.tissue.offsets import flesh_offsets


@pytest.fixture
def rig(root, solution):
    return bake(bpy.context, root, solution)


@pytest.fixture
def landing(solution):
    """The sample in which the belly moves most."""
    return int(np.abs(solution.tissue[:, 2]).argmax())


def test_every_driver_works_without_scripts(rig):
    keys = roles.own(rig, roles.BODY).data.shape_keys
    drivers = [curve.driver for owner in (rig, keys) for curve in owner.animation_data.drivers]
    assert len(keys.key_blocks) <= 128
    assert all(driver.is_valid and driver.is_simple_expression for driver in drivers)
    assert max(len(driver.expression) for driver in drivers) < 255


def test_the_slider_acts_at_once_can_be_keyed_and_is_never_clamped(scene, rig, solution, landing):
    rig["flesh_exaggeration"] = 0.0
    rig.keyframe_insert('["flesh_exaggeration"]', frame=1)
    rig["flesh_exaggeration"] = 4.0
    rig.keyframe_insert('["flesh_exaggeration"]', frame=landing + 1)
    rig["flesh_gain_belly"], rig["flesh_gain_thighs"] = 2.0, 0.0
    rig.update_tag()
    gains = np.float32([{"belly": 2, "thighs": 0}.get(group, 1) for group in load_tissue().groups])
    for sample, factor in ((0, 0), (landing, 4)):
        expected = replace(solution, tissue=solution.tissue * gains, exaggeration=factor).vertices([sample])[0]
        assert np.abs(evaluated_vertices(scene, sample + 1) - expected).max() < 1e-4


def test_correctives_follow_a_pose_made_by_hand(scene, body, rig, solution):
    rig.animation_data.action, rig["flesh_exaggeration"] = None, 0.0
    for bone in rig.pose.bones:
        bone.matrix_basis.identity()
    calf = rig.pose.bones["calf_l"]
    calf.rotation_mode, calf.rotation_euler.x = "XYZ", 2.0
    shape, rotations = solution.performer.shape, np.tile([1.0, 0, 0, 0], (1, len(body.parents), 1))
    rotations[0, body.joint_index("calf_l")] = Quaternion(calf.bone.matrix_local.col[0][:3], 2.0)
    offsets = flesh_offsets(shape, rotations, 0 * solution.tissue[:1])
    expected = body.pose_vertices(shape, rotations, body.rest_joints(shape)[:1], offsets)[0]
    assert np.abs(offsets).max() > 0.01
    assert np.abs(evaluated_vertices(scene, 1) - expected).max() < 1e-4


def test_a_hand_twisted_by_hand_does_not_pinch_the_wrist(scene, body, rig):
    rig.animation_data.action = None
    hand, forearm = rig.pose.bones["hand_l"], rig.data.bones["lowerarm_l"]
    along = (hand.bone.head_local - forearm.head_local).normalized() @ hand.bone.matrix_local.to_3x3()
    wrist = np.linalg.norm(body.template - body.joints[body.joint_index("hand_l")], axis=1) < 0.04
    girths = []
    for angle in (0, np.pi / 2):
        hand.rotation_quaternion = Quaternion(along, angle)
        girths.append(np.linalg.norm(evaluated_vertices(scene, 1)[wrist] - hand.head[:], axis=1).mean())
    assert girths[1] == pytest.approx(girths[0], rel=0.02)


def test_flesh_is_simulated_for_a_hand_keyed_action(scene, rig):
    bounce = Curves(bpy.data.actions.new("Bounce"))
    bounce.key(
        "location", "Object", np.array([1, 20, 26, 32]), np.array([(0, 0, 0), (0, 0, 0), (0, 0, 0.2), (0, 0, 0)])
    )
    bounce.play_on(rig)
    scene.frame_end = 120
    assert bpy.ops.fleshout.simulate_flesh() == {"FINISHED"}
    belly = np.array([bounce.find('["tissue_belly_z"]').evaluate(frame) for frame in range(1, 121)])
    assert np.ptp(belly[:17]) < 5e-4
    assert np.ptp(belly[19:45]) > 0.02
    assert np.ptp(belly[100:]) < 5e-4


def test_simulating_the_solve_gives_the_flesh_that_was_recorded(rig, truth):
    bpy.ops.fleshout.simulate_flesh()
    curve = Curves.playing_on(rig).find('["tissue_belly_z"]')
    assert np.corrcoef([curve.evaluate(frame) for frame in range(1, 301)], truth.tissue[:, 2])[0, 1] > 0.9


def test_simulated_flesh_feels_a_bone_that_is_moved_and_ignores_a_mirror(scene, root, rig):
    scene.frame_end = 60

    def belly():
        bpy.ops.fleshout.simulate_flesh()
        curve = Curves.playing_on(rig).find('["tissue_belly_z"]')
        return np.array([curve.evaluate(frame) for frame in range(1, 61)])

    plain = belly()
    root.scale.x = -1
    np.testing.assert_allclose(belly(), plain, atol=1e-5)
    frames = np.arange(1, 61)
    bounce = np.outer(0.04 * np.sin(frames * 0.8), (0, 1, 0))
    Curves.playing_on(rig).key('pose.bones["spine_02"].location', "spine_02", frames, bounce)
    assert np.abs(belly() - plain).max() > 0.005


def test_another_body_stands_on_the_floor_and_can_be_taken_back(scene, root, rig, solution):
    chosen, standing = take_settings.of(root), solution.vertices([0])[0]
    chosen.use_other_body = True
    chosen.other_height, chosen.other_mass = 1.5, 90
    for again in (False, True):
        if again:
            bake(bpy.context, root, solution)
        heights = evaluated_vertices(scene, 1)[:, 2]
        assert (heights.min(), heights.max()) == (pytest.approx(0, abs=0.012), pytest.approx(1.5, abs=0.03))
        assert abs(evaluated_vertices(scene, 156)[:, 2].min()) < 0.025  # in a squat
    chosen.use_other_body = False
    assert np.abs(evaluated_vertices(scene, 1) - standing).max() < 1e-4


def test_the_heat_map_is_hot_on_the_belly_and_cold_on_the_head(body, rig):
    colours = np.array([item.color for item in roles.own(rig, roles.BODY).data.color_attributes["Tissue Motion"].data])
    assert colours[load_tissue().masks[0].argmax(), 0] > 0.5
    assert colours[body.share_of("head") > 0.5, 0].max() < 0.05


def test_dragging_a_size_slider_keeps_the_drivers(root, rig):
    drivers = roles.own(rig, roles.BODY).data.shape_keys.animation_data.drivers
    for curve in drivers:
        curve.lock = True
    root.fleshout.use_other_body, root.fleshout.other_mass = True, 110
    assert len(drivers) == 111 and all(curve.lock for curve in drivers)
