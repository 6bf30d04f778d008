"""A long take keeps the keys between the scene's frames packed. Here 100 samples count as long."""

from dataclasses import replace
from pathlib import Path

import bpy
import numpy as np
import pytest
from support import marker

from fleshout.scene.blender import animation, roles
from fleshout.scene.blender.animation import (
    AS_KEYFRAMES,
    AS_SAMPLES,
    EVERY_SAMPLE,
    Curves,
    curve_keys,
    key_anew,
    sample_curve,
)
from fleshout.scene.blender.packed_keys import PACKED
from fleshout.scene.blender.subframes import every_sample
from fleshout.scene.body.action import own_action
from fleshout.scene.take import compaction
from fleshout.scene.take.bake import add_solved_take, bake
from fleshout.scene.take.marker_empties import read_markers
from fleshout.scene.take.played_motion import keyed_motion, played_motion, sample_frames

DATA = Path(__file__).parent / "data"
FRAMES = 3.3 + 0.24 * np.arange(300)  # as of 100 Hz in a scene of 24
VALUES = np.sin(FRAMES) + np.random.default_rng(0).normal(0, 0.01, 300)


@pytest.fixture(autouse=True)
def all_is_long(monkeypatch):
    monkeypatch.setattr(compaction, "LONG_TAKE", 100)
    monkeypatch.setattr(compaction, "SAMPLED_TAKE", 10)
    monkeypatch.setattr(animation, "LONG_CURVE", 50)


def keyed(form=AS_KEYFRAMES, frames=FRAMES, values=VALUES):
    curves = Curves(bpy.data.actions.new("Long"))
    curves.keep_compact(form)
    curves.key('pose.bones["a"].location', "a", frames, values[:, None], exact=True)
    return next(iter(curves))


@pytest.mark.parametrize("form", [AS_KEYFRAMES, AS_SAMPLES])
@pytest.mark.parametrize("shift", [0, 0.699, 0.701, -40])
def test_a_packed_curve_reads_whole_and_plays_the_same_on_frames(scene, form, shift):
    seen = np.r_[0:100, 130:200, 201:300]
    frames, values = FRAMES[seen] + shift, VALUES[seen]
    curve = keyed(form, frames, values)
    assert len(curve.keyframe_points) + len(curve.sampled_points) < 76
    np.testing.assert_array_equal(curve_keys(curve), np.c_[frames, values].astype(np.float32))
    np.testing.assert_allclose(curve.id_data.frame_range, frames[[0, -1]], atol=1e-5)
    whole = range(-45, 80)
    np.testing.assert_allclose(list(map(curve.evaluate, whole)), np.interp(whole, frames, values), atol=2e-3)


def test_a_curve_that_was_moved_stretched_or_renamed_keeps_its_packed_keys(scene):
    curve = keyed()
    curve.data_path = 'pose.bones["b"].location'
    np.testing.assert_allclose(sample_curve(curve, FRAMES), VALUES, atol=1e-6)
    curve = keyed()
    for key in curve.keyframe_points:
        key.co.y += 2
    np.testing.assert_allclose(sample_curve(curve, FRAMES), VALUES + 2, atol=1e-5)
    for key in curve.keyframe_points:
        key.co.x = 5 * key.co.x + 10
    np.testing.assert_allclose(sample_curve(curve, 5 * FRAMES + 10), VALUES + 2, atol=1e-5)


def test_where_keys_were_changed_or_deleted_the_curve_counts_as_drawn(scene):
    spiked = VALUES + (abs(FRAMES - 20) < 0.5)
    curve = keyed(values=spiked)
    keys = {round(key.co.x): key for key in curve.keyframe_points}
    keys[20].co.y -= 1
    for frame in (52, 51, 50):
        curve.keyframe_points.remove(keys[frame])
    is_edited = (abs(FRAMES - 20) < 1) | (abs(FRAMES - 51) < 2)
    drawn = [curve.evaluate(frame) for frame in FRAMES]
    np.testing.assert_allclose(sample_curve(curve, FRAMES), np.where(is_edited, drawn, spiked), atol=1e-5)


def test_a_compact_take_is_read_played_patched_and_unpacked_with_every_sample(scene, solution):
    scene.render.fps = 8
    root = add_solved_take(bpy.context, [solution], {}, with_mesh=False)
    rig = roles.own(root, roles.RIG)
    action = own_action(rig)
    travel = Curves(action).find('pose.bones["pelvis"].location')
    assert (len(travel.sampled_points), scene.frame_end) == (81, 81)
    recorded = solution.stage.scene_take(solution.take)
    back = read_markers(scene, root).select(recorded.labels)
    np.testing.assert_array_equal(back.points, recorded.points.astype(np.float32))

    frames = sample_frames(scene, root)
    actions = set(bpy.data.actions)
    played = played_motion(scene, root, frames[30:60], 30)
    np.testing.assert_allclose(played.translations, solution.translations[30:60], atol=1e-5)
    assert (set(bpy.data.actions), rig.animation_data.action, action.use_fake_user) == (actions, action, False)

    marker(root, "C7").delta_location.x = 1  # so that it is read by playing the scene
    moved = read_markers(scene, root, (10, 14)).select(("C7",))
    expected = recorded.between(moved.first_frame, moved.last_frame).select(("C7",)).points + np.array([1, 0, 0])
    np.testing.assert_allclose(moved.points, expected, atol=1e-5)

    patch = solution.between(solution.first_frame + 100, solution.first_frame + 109)
    bake(bpy.context, root, replace(patch, translations=patch.translations + 1), patch=True, with_mesh=False)
    expected = solution.translations + (abs(np.arange(300) - 104.5) < 5)[:, None]
    np.testing.assert_allclose(keyed_motion(scene, root, frames).translations, expected, atol=1e-5)

    keys = curve_keys(travel)
    bpy.ops.fleshout.compact_keys(compact=False)
    assert len(travel.keyframe_points) == 300
    assert not any(PACKED in each for each in bpy.data.actions)
    np.testing.assert_array_equal(curve_keys(travel), keys)


def test_a_version_7_scene_gives_back_its_packed_samples(add_on):
    """Its take has 120 samples in 25 frames. Sample n has the pelvis and the marker C7 at x = 0.01 (n mod 7)."""
    bpy.ops.wm.open_mainfile(filepath=str(DATA / "scene-7.blend"), use_scripts=False)
    scene = bpy.context.scene
    root = roles.current_take(bpy.context)
    expected = 0.01 * (np.arange(120) % 7)
    assert (root[roles.VERSION], scene.frame_end) == (7, 25)
    np.testing.assert_allclose(read_markers(scene, root).points[:, 0, 0], expected, atol=1e-6)
    translations = keyed_motion(scene, root, sample_frames(scene, root)).translations
    np.testing.assert_allclose(translations[:, 0], expected, atol=1e-5)


def test_a_version_6_scene_is_compacted_only_when_asked_and_keeps_its_keys(add_on):
    bpy.ops.wm.open_mainfile(filepath=str(DATA / "scene-6.blend"), use_scripts=False)
    walk = bpy.data.objects["Walk"]
    roles.select_only(bpy.context, walk)
    curves = list(Curves(own_action(roles.own(walk, roles.RIG))))
    keys = [curve_keys(curve).tolist() for curve in curves]
    assert (walk[roles.VERSION], compaction.form_of_rigs(walk)) == (6, None)
    bpy.ops.fleshout.compact_keys()
    assert walk[roles.VERSION] == 7
    assert any(curve.sampled_points for curve in curves)
    assert [curve_keys(curve).tolist() for curve in curves] == keys


def eased_by_hand():
    """Return a packed curve without its keys in frames 41 to 49, which a Bézier segment bridges."""
    curve = keyed()
    keys = {round(key.co.x): key for key in curve.keyframe_points}
    keys[40].interpolation = "BEZIER"
    for frame in range(49, 40, -1):
        curve.keyframe_points.remove(keys[frame])
    return curve


def test_one_eased_segment_costs_no_samples_elsewhere(scene):
    curve = eased_by_hand()
    frames = FRAMES[:-1] + 0.1
    drawn = [curve.evaluate(frame) for frame in frames]
    expected = np.where(abs(frames - 45) < 5, drawn, np.interp(frames, FRAMES, VALUES))
    is_clear = abs(abs(frames - 45) - 5) > 0.24
    np.testing.assert_allclose(sample_curve(curve, frames)[is_clear], expected[is_clear], atol=1e-4)


@pytest.mark.parametrize("change", ["every sample", "compact again", "another body", "a strip"])
def test_a_segment_that_was_eased_by_hand_keeps_its_shape(scene, change):
    curve = eased_by_hand()
    curves = Curves(curve.id_data)
    frames = np.r_[FRAMES[:100], 41:50]
    expected = sample_curve(curve, frames)
    if change == "another body":
        curves.rescale(curve.data_path, 2, np.ones(1))
        np.testing.assert_allclose(sample_curve(curve, frames), 2 * expected + 1, atol=1e-5)
    elif change == "a strip":
        obj = bpy.data.objects.new("Player", None)
        strip = obj.animation_data_create().nla_tracks.new().strips.new("Long", 3, curves.action)
        with every_sample(scene, [obj], frames):
            (played,) = Curves(strip.action)
            np.testing.assert_allclose(list(map(played.evaluate, frames)), expected, atol=1e-5)
    else:
        key_anew(curves.action, EVERY_SAMPLE if change == "every sample" else AS_SAMPLES)
        np.testing.assert_allclose(sample_curve(curve, frames), expected, atol=1e-5)


def test_a_slow_change_by_hand_counts_where_no_keys_are_packed(scene):
    seen = np.r_[0:100, 250:300]
    curve = keyed(frames=FRAMES[seen], values=VALUES[seen])
    frames = np.arange(28, 63)
    arch = np.interp(frames, FRAMES[seen], VALUES[seen]) + 1e-4 * (17 - abs(frames - 45))
    for frame, value in zip(frames, arch):
        curve.keyframe_points.insert(frame, value).interpolation = "LINEAR"
    np.testing.assert_allclose(sample_curve(curve, frames), arch, atol=1e-5)


def test_key_every_sample_frees_the_bones_of_any_take_and_of_a_copied_action(scene, solution, monkeypatch):
    monkeypatch.setattr(animation, "MAX_KEYFRAMES", 60)
    scene.render.fps = round(solution.rate)
    root = add_solved_take(bpy.context, [solution], {}, with_mesh=False, with_markers=False)
    rig = roles.own(root, roles.RIG)
    pelvis = rig.pose.bones["pelvis"]
    Curves(own_action(rig).copy()).play_on(rig)
    assert not pelvis.keyframe_insert("location", frame=10)
    bpy.ops.fleshout.compact_keys(compact=False)
    assert pelvis.keyframe_insert("location", frame=10)
    bake(bpy.context, root, solution, with_mesh=False)
    assert not any(curve.sampled_points for curve in Curves(own_action(rig)))


def test_a_flattened_curve_does_not_get_back_the_peaks_between_two_frames(scene):
    curve = keyed(values=np.cos(np.pi / 3 * (FRAMES - 0.5)) / 100)  # as high in frame 6 as in frame 7
    for key in curve.keyframe_points:
        key.co.y = 0
    np.testing.assert_allclose(sample_curve(curve, FRAMES), 0, atol=1e-6)


@pytest.mark.parametrize(("form", "is_sampled"), [(AS_KEYFRAMES, True), (EVERY_SAMPLE, False)])
def test_a_very_long_curve_with_nothing_to_pack_is_kept_as_samples(monkeypatch, form, is_sampled):
    monkeypatch.setattr(animation, "MAX_KEYFRAMES", 200)
    curve = keyed(form, np.arange(1.0, 301))
    assert bool(curve.sampled_points) == is_sampled
    np.testing.assert_allclose(curve_keys(curve)[:, 1], VALUES, atol=1e-6)
