"""What is worked out for all frames at once must be what Blender plays."""

import bpy
import numpy as np
import pytest

from fleshout.scene.blender import motion_sampling
from fleshout.scene.blender.animation import Curves
from fleshout.scene.blender.bulk import pose_matrices
from fleshout.scene.blender.driver_expressions import NeedsPlayback, evaluate_expression
from fleshout.scene.blender.drivers import PLAYBACK_PATHS, drive_by_paths, drive_by_rotation
from fleshout.scene.blender.motion_sampling import CHECKED_FRAMES, Sampled, sample_motion
from fleshout.scene.blender.playback import go_to, play
from fleshout.scene.body.rig import editing
from fleshout.scene.secondary.chain_rigging import _add_gate
from fleshout.scene.secondary.swing_layer import _add_layer

FRAMES = np.linspace(1, 20, 31)
BONES = ["hips", "arm", "hand", "twist", "ear"]


def key_randomly(owner, rng, *names):
    for frame in (1, 8, 20):
        for name in names:
            setattr(owner, name, rng.uniform(0.6, 1.3, np.shape(getattr(owner, name))).tolist())
            owner.keyframe_insert(name, frame=frame)


@pytest.fixture
def wanted(scene):
    """A rig on an empty, with each kind of driver and constraint that Fleshout adds, and a mesh with three keys."""
    rng = np.random.default_rng(0)
    rig = bpy.data.objects.new("Rig", bpy.data.armatures.new("Rig"))
    mesh = bpy.data.objects.new("Mesh", bpy.data.meshes.new("Mesh"))
    rig.parent = bpy.data.objects.new("Carrier", None)
    for obj in (rig, rig.parent, mesh):
        scene.collection.objects.link(obj)
    with editing(bpy.context, rig.data):
        for name, parent in zip(BONES, (None, "hips", "arm", "arm", "hips")):
            bone = rig.data.edit_bones.new(name)
            bone.head, bone.tail = rng.normal(size=(2, 3))
            bone.parent = parent and rig.data.edit_bones[parent]
            bone.use_connect = name == "hand"
    bpy.context.view_layer.update()
    bones = rig.pose.bones
    bones["arm"].rotation_mode = "ZXY"
    for owner in (rig, rig.parent, *(bones[name] for name in ("hips", "arm", "hand", "ear"))):
        key_randomly(owner, rng, "location", "rotation_quaternion", "rotation_euler", "scale")
    drive_by_rotation(bones["twist"], "rotation_quaternion", "sin(0.5*atan2(y*(1-2*(w<0)), abs(w)))", rig, "hand", 2)
    layer = _add_layer(rig, bones["hand"])
    layer.driver_remove("influence")
    layer.influence = 1
    key_randomly(layer, rng, "to_min_x_rot", "to_min_z_rot")
    _add_gate(rig, "ear", "twist")

    rig['a "b"'] = [0.0, 0.0]
    rig["gain"] = 1.0
    rig.id_properties_ui("gain").update(min=0, max=2)
    curves = Curves.playing_on(rig)
    curves.key('["a \\"b\\""]', "Own", FRAMES, rng.normal(size=(len(FRAMES), 2)))
    curves.key('["gain"]', "Own", FRAMES, rng.uniform(0, 3, (len(FRAMES), 1)))
    _, *keys = (mesh.shape_key_add(name=name) for name in ("Basis", "Keyed", "Turned", "Gated"))
    key_randomly(keys[0], rng, "value")
    drive_by_rotation(keys[1], "value", "x*y+z*z", rig, "hand")
    paths = {"value": '["a \\"b\\""][1]', "gain": '["gain"]', "lost": '["lost"]', **PLAYBACK_PATHS}
    expression = "clamp(value, -1, 0.4)*gain if lost<0 and rest==0 and (tracks>=0 or not blend) else 0"
    drive_by_paths(keys[2], "value", expression, {name: (rig, path) for name, path in paths.items()}, fallback=-1)
    return Sampled([rig], BONES, [(key, "value") for key in keys], [mesh])


def frames_stepped_through(scene, wanted, monkeypatch):
    """Check the samples against Blender's own, and return in how many frames they made it play."""
    counts = []
    shares = []
    monkeypatch.setattr(motion_sampling, "play", lambda *given: counts.append(len(given[1])) or play(*given))
    samples = sample_motion(scene, wanted, FRAMES, shares.append)
    (rig,) = wanted.objects
    rows = [rig.pose.bones.find(name) for name in BONES]
    for index, frame in enumerate(FRAMES.tolist()):
        go_to(scene, frame)
        assert samples.world_from_objects[index, 0] == pytest.approx(np.array(rig.matrix_world), abs=2e-5)
        assert samples.rig_from_bones[index] == pytest.approx(pose_matrices(rig)[rows], abs=2e-5)
        assert samples.values[index] == pytest.approx([key.value for key, _ in wanted.properties], abs=2e-5)
    assert np.ptp(samples.values, axis=0).min() > 0.01
    assert 0.8 < shares[-1] <= 1
    return sum(counts)


def test_keys_drivers_and_fleshouts_constraints_need_no_playback(scene, wanted, monkeypatch):
    assert frames_stepped_through(scene, wanted, monkeypatch) == CHECKED_FRAMES


def blip(rig, path, value, usual=0):
    """Key a change that lies between the checked frames."""
    Curves.playing_on(rig).key(path, "Blip", np.array([1.5, 2.2, 3]), np.c_[[usual, value, usual]])


def brief_ik(rig):
    constraint = rig.pose.bones["twist"].constraints.new("IK")
    constraint.target = rig.parent
    blip(rig, constraint.path_from_id("influence"), 1)


def brief_strip(rig):
    action = bpy.data.actions.new("Nod")
    Curves(action).key('pose.bones["twist"].location', "Nod", np.array([2.0, 3]), np.ones((2, 1)))
    strip = rig.animation_data.nla_tracks.new().strips.new("Nod", 2, action)
    strip.extrapolation = "NOTHING"


def bent_driver(rig):
    rig.animation_data.drivers[0].keyframe_points.insert(0, 0.1)


CHANGES = {
    "IK": brief_ik,
    "a strip": brief_strip,
    "a delta": lambda rig: blip(rig, "delta_location", 0.1),
    "half a constraint": lambda rig: blip(rig, rig.pose.bones["hand"].constraints[0].path_from_id("influence"), 0.2, 1),
    "a hinge": lambda rig: setattr(rig.data.bones["hand"], "use_inherit_rotation", False),
    "a driver's curve": bent_driver,
}


@pytest.mark.parametrize("change", CHANGES)
def test_anything_else_is_played(scene, wanted, monkeypatch, change):
    CHANGES[change](wanted.objects[0])
    assert frames_stepped_through(scene, wanted, monkeypatch) == CHECKED_FRAMES + len(FRAMES)


def test_stretched_time_is_played_without_a_try_in_bulk(scene, wanted, monkeypatch):
    scene.render.frame_map_new = 120
    assert frames_stepped_through(scene, wanted, monkeypatch) == len(FRAMES)


@pytest.mark.parametrize("expression", ["1/x", "print(x)", "x.real", "y", "0<x<1", "'x'", "x +"])
def test_an_expression_that_is_not_plain_arithmetic_is_left_to_blender(expression):
    with pytest.raises(NeedsPlayback):
        evaluate_expression(expression, {"x": np.arange(3.0)})
