"""A body follows a skeleton's animation, from arrays alone."""

from dataclasses import replace
from functools import cache

import acting
import numpy as np
import pytest
from clip_arrays import RATE, clip_of, found_in, records, solved_clip
from vendor_clips import BODY, BuiltClip, errors_of, known_motion

from fleshout.solver.body.reshaping import leg_length
from fleshout.solver.clips.clip_solving import solve_clips
from fleshout.solver.clips.sitting import raise_legs
from fleshout.solver.contact.patches import CONTACTS
from fleshout.solver.errors import FleshoutError
from fleshout.solver.geometry.cycles import Cycle
from fleshout.solver.geometry.rotations import matrices_from_rotvecs, quaternions_from_rotvecs
from fleshout.solver.geometry.vectors import length
from fleshout.solver.options import Options
from fleshout.solver.performer import write_performer
from fleshout.solver.retarget.company import source_pose
from fleshout.solver.retarget.puppet import body_puppet
from fleshout.solver.retarget.style import Style
from fleshout.solver.retarget.transfer import transfer
from fleshout.solver.surroundings import Surroundings

SOLES = np.flatnonzero(BODY.template[:, 2] < 0.012)
FINGERTIP = BODY.joint_index("middle_03_l")


def moved(clip, rotation=None, shift=0, scale=1, at_rest=True):
    """The clip in other axes and units. Unless `at_rest`, only its motion is."""
    rotation = np.eye(3) if rotation is None else rotation
    clip = replace(clip, positions=scale * clip.positions @ rotation.T + shift, rotations=rotation @ clip.rotations)
    rest = rotation if at_rest else np.eye(3)
    heads, tails = (scale * ends @ rest.T for ends in (clip.heads, clip.tails))
    return replace(clip, heads=heads, tails=tails, rotations=clip.rotations @ rest.T)


def picked(clip, samples):
    return replace(clip, rotations=clip.rotations[samples], positions=clip.positions[samples])


def turn(*degrees):
    return matrices_from_rotvecs(np.radians(degrees))


def nameless(clip):
    return replace(clip, names=[f"j{bone}" for bone in range(len(clip.names))])


def lowest_skin(motion, samples):
    return motion.vertices(samples)[..., 2].min(axis=1)


def sole_places(motion):
    shape = motion.performer.shape
    rest = BODY.rest_vertices(shape)[SOLES]
    return BODY.skin(shape, motion.rotations, motion.translations, rest, BODY.weights[SOLES])


def sole_slide(motion):
    """The median mm/s of the lowest skin."""
    soles = sole_places(motion)
    lowest = soles[1:, :, 2].argmin(axis=1)
    return 1000 * motion.rate * np.median(length(np.diff(soles[..., :2], axis=0))[np.arange(len(lowest)), lowest])


@cache
def stride(travels):
    """One cycle of a walk, with its last sample a repeat of its first."""
    cycle = known_motion(RATE).between(16, 49)
    rotations = cycle.rotations.copy()
    steady = [joint for joint, name in enumerate(BODY.joint_names) if not name.startswith(("thigh", "calf", "foot"))]
    rotations[:, steady] = rotations[0, steady]
    rotations[-1] = rotations[0]
    travel = (cycle.translations[-1] - cycle.translations[0]) * (not travels, not travels, 1)
    return replace(cycle, rotations=rotations, translations=cycle.translations - np.linspace(0, travel, len(rotations)))


def test_a_suits_sliding_feet_are_planted_and_its_drifting_floor_is_levelled():
    truth = known_motion(RATE)
    time = np.arange(truth.frame_count)[:, None] / RATE
    drift = np.c_[0.08 * time, 0.03 * np.sin(3 * time), 0.03 * np.sin(1.2 * time)]
    clip = clip_of(replace(truth, translations=truth.translations + drift))
    loose = solved_clip(clip, contacts=False)
    planted = solved_clip(clip)
    assert sole_slide(loose) > 80
    assert loose.contacts is None
    assert sole_slide(planted) < 12
    assert np.abs(sole_places(planted)[..., 2].min(axis=1)).max() < 0.01
    assert planted.contacts[:, :4].any(axis=1).mean() > 0.9
    assert errors_of(planted, truth)["limbs"] < 3


@pytest.mark.parametrize(("climb", "last_height"), [(0.035, 0), (-0.035, 0), (0.2, 0.8)])
def test_a_floor_that_drifts_far_is_followed_and_a_slope_is_not(climb, last_height):
    truth = known_motion(RATE).between(1, 121)
    rise = np.linspace(0, (0, 0, 4 * climb), truth.frame_count)
    solution = solved_clip(clip_of(replace(truth, translations=truth.translations + rise), "mocopi"), tissue=False)
    assert lowest_skin(solution, [0, 120]) == pytest.approx([0, last_height], abs=0.01 + 0.03 * last_height)


def test_a_very_slow_walk_in_place_keeps_its_steps():
    truth = stride(travels=False)
    errors = errors_of(solved_clip(clip_of(truth), RATE / 8, tissue=False), truth)
    assert errors["limbs"] < 2


def test_a_loop_in_place_that_ends_a_little_higher_is_closed():
    truth = stride(travels=False)
    creep = np.linspace(0, (0.005, 0, 0.02), truth.frame_count)
    solution = solved_clip(clip_of(replace(truth, translations=truth.translations + creep)), tissue=False)
    assert solution.translations[-1] == pytest.approx(solution.translations[0], abs=1e-6)


def test_a_loop_up_stairs_starts_on_the_floor():
    truth = stride(travels=True)
    steps = 0.35 * (np.arange(truth.frame_count) // 17 + (np.arange(truth.frame_count) == 33)) / 2
    report = found_in(clip_of(replace(truth, translations=truth.translations + np.outer(steps, (0, 0, 1)))))
    assert (report["loops"], report["floor_m"]) == (True, 0)


def test_contacts_that_the_user_keyed_replace_the_found_ones():
    truth = known_motion(RATE).between(80, 120)
    clip = clip_of(replace(truth, translations=truth.translations + np.linspace(0, (0.1, 0, 0), truth.frame_count)))
    released = solved_clip(clip, around=Surroundings(contacts=np.zeros((truth.frame_count, len(CONTACTS)), bool)))
    assert not released.contacts.any()
    assert sole_slide(released) > 50 > 10 > sole_slide(solved_clip(clip))


def test_feet_are_planted_on_a_set():
    truth = known_motion(RATE).between(80, 120)
    drift = np.linspace((0, 0, 0.3), (0.1, 0, 0.3), truth.frame_count)
    platform = np.array([[(-9, -9, 0.3), (9, -9, 0.3), (0, 9, 0.3)]])
    solution = solved_clip(
        clip_of(replace(truth, translations=truth.translations + drift)), around=Surroundings(platform)
    )
    assert solution.vertices([20])[0, :, 2].min() == pytest.approx(0.3, abs=0.004)
    assert sole_slide(solution) < 10


def test_jitter_is_taken_out_unasked():
    truth = known_motion(60)
    noise = np.random.default_rng(0).normal(0, 0.006, (*truth.rotations.shape[:2], 4))
    rotations = truth.rotations + noise
    noisy = clip_of(replace(truth, rotations=rotations / length(rotations)[..., None]), "mocopi")

    def shake(motion):
        return length(np.diff(motion.joints()[:, BODY.joint_index("hand_l")], 2, axis=0)).mean()

    smooth = solved_clip(noisy, 60)
    assert smooth.report["denoising"] == 1
    assert shake(smooth) < shake(solved_clip(noisy, 60, denoise=0)) / 4
    assert errors_of(smooth, truth)["limbs"] < 2


def test_denoising_steadies_the_fingers_too():
    truth = known_motion(60).between(1, 30)
    rotations = truth.rotations.copy()
    rotations[:, FINGERTIP] += np.random.default_rng(0).normal(0, 0.02, (30, 4))
    noisy = clip_of(replace(truth, rotations=rotations / length(rotations)[..., None]))
    rough, smooth = (solved_clip(noisy, 60, denoise=strength, contacts=False, tissue=False) for strength in (0, 1))
    shakes = [np.abs(np.diff(each.rotations[:, FINGERTIP], 2, axis=0)).mean() for each in (rough, smooth)]
    assert shakes[1] < shakes[0] / 5


@pytest.mark.parametrize("held", [2, 10])
def test_stepped_keys_keep_their_snap(held):
    truth = known_motion(RATE).between(70, 150)
    samples = np.arange(truth.frame_count) // held * held
    stepped = replace(truth, rotations=truth.rotations[samples], translations=truth.translations[samples])
    solution = solved_clip(clip_of(stepped))
    hand = BODY.joint_index("hand_l")
    assert solution.report["denoising"] == 0
    assert solution.frame_count == truth.frame_count
    assert length(np.diff(solution.joints()[:, hand] - stepped.joints()[:, hand], axis=0)).max() < 0.012


@pytest.mark.parametrize("travels", [False, True])
def test_a_cycle_loops_on_the_body_and_on_a_character(travels):
    truth = stride(travels)
    travel = truth.translations[-1] - truth.translations[0]
    solution = solved_clip(clip_of(truth))
    assert solution.report["loops"]
    assert solution.contacts[:, :4].any(axis=1).mean() > 0.8
    assert np.abs(solution.tissue).max() > 0
    assert errors_of(solution, truth)["path"] < 20  # so a walk in place stays there
    assert np.allclose(solution.translations[-1] - solution.translations[0], travel, atol=0.01)

    for skin in (solution.vertices(slice(None)), acting.played(solution).skin(np.arange(0, len(BODY.template), 20))):
        moves = skin[-1] - skin[0]
        assert length(moves - moves.mean(axis=0)).max() < 5e-4  # the skin's weights are rounded
        assert (length(moves.mean(axis=0)) > 0.3) if travels else (length(moves.mean(axis=0)) < 1e-4)
        steps = np.diff(skin, axis=0)
        jolts = length(steps - np.roll(steps, 1, axis=0)).mean(axis=1)
        assert jolts[0] < 1.2 * jolts[1:].max()


@pytest.mark.parametrize(
    ("rotation", "at_rest", "up"), [((-90, 0, 0), True, "+Y"), ((-90, 0, 0), False, "+Y"), ((0, 90, 0), True, "+X")]
)
def test_the_vertical_is_found_whatever_the_format_says(rotation, at_rest, up):
    assert found_in(moved(clip_of(known_motion(RATE)), turn(*rotation), at_rest=at_rest))["up"] == up


def test_a_figure_that_lies_with_its_feet_at_the_origin_is_not_stood_up():
    standing = picked(clip_of(known_motion(RATE)), [0] * 10)
    at_origin = moved(standing, shift=-standing.positions[0, 0] * (1, 1, 0))
    lying = moved(at_origin, turn(-90, 0, 0), shift=(0, 0, 0.12), at_rest=False)
    assert (found_in(lying)["up"], found_in(lying)["floor_m"]) == ("+Z", 0)
    assert found_in(lying, Options(up="+Y"))["up"] == "+Y"


def test_a_rig_that_faces_another_way_is_turned_to_face_ahead():
    truth = known_motion(RATE).between(1, 30)
    assert errors_of(solved_clip(moved(clip_of(truth), turn(0, 0, 90))), truth)["path"] < 20


@pytest.mark.parametrize(
    ("scale", "units"), [(100, "cm"), (1 / 0.0254, "in"), (0.01, "100 m"), (0.62, "m"), (70, "cm"), (2.2, "")]
)
def test_the_unit_is_the_one_that_makes_a_person(scale, units):
    assert found_in(moved(clip_of(known_motion(RATE)), scale=scale))["units"] == units


@pytest.mark.parametrize(("height", "floor"), [(-0.93, -0.93), (0.9, 0.9), (0.1, 0.1), (0.05, 0)])
def test_the_floor_is_where_the_feet_stand(height, floor):
    clip = moved(clip_of(known_motion(RATE)), shift=(0, 0, height))
    assert found_in(clip)["floor_m"] == pytest.approx(floor, abs=0.01)
    assert found_in(clip, Options(floor=0.5))["floor_m"] == 0.5


@pytest.mark.parametrize(("held", "blended"), [(1, 0), (12, 0), (1, 2)])
def test_a_calibration_pose_is_not_played(held, blended):
    clip = clip_of(known_motion(RATE), "rokoko_bvh")
    clip = picked(clip, [0] * (held + blended) + list(range(1, 60)))
    clip.positions[held - 1 : held + blended + 1] = np.linspace(*clip.positions[[0, held + blended]], blended + 2)
    report = found_in(clip)
    assert (report["first_frame"], report["frames"]) == (1 + held + blended, 59)


@pytest.mark.parametrize("leading", [0, 1])
def test_a_calibration_pose_at_the_end_is_not_played_and_makes_no_loop(leading):
    report = found_in(picked(clip_of(known_motion(RATE), "rokoko_bvh"), [0] * leading + [*range(1, 60), 0]))
    assert (report["first_frame"], report["frames"], report["loops"]) == (1 + leading, 59, False)


def test_a_t_pose_that_the_performer_leaves_slowly_is_played():
    clip = clip_of(known_motion(RATE), "rokoko_bvh")
    clip = picked(clip, [0] * 30 + list(range(1, 60)))
    shares = (1 - np.cos(np.linspace(0, np.pi, 25)))[:, None, None] / 2
    clip.positions[6:31] += shares * (clip.positions[30] - clip.positions[6:31])
    assert found_in(clip)["calibration_frames"] == 0


def test_the_body_has_the_clips_proportions_and_the_build_that_is_asked_for(tmp_path):
    shape = BODY.shape_means[2].copy()
    truth = known_motion(RATE).between(1, 5)
    clip = clip_of(truth)
    small = solved_clip(moved(clip, scale=0.9), contacts=False).performer
    assert leg_length(small.shape) == pytest.approx(0.9 * leg_length(truth.performer.shape), abs=0.012)
    assert 23 < small.mass / small.height**2 < 28

    asked = solved_clip(clip, height=1.6, mass=90, sex="female", contacts=False)
    assert (asked.performer.height, asked.performer.mass) == pytest.approx((1.6, 90), rel=0.003)
    assert asked.performer.sex == "female"
    assert abs(asked.vertices([0])[0, :, 2].min()) < 0.015

    write_performer(replace(truth.performer, shape=shape), tmp_path / "her.json")
    assert np.allclose(solved_clip(clip, performer=str(tmp_path / "her.json"), contacts=False).performer.shape, shape)


def short_legged(truth):
    clip = clip_of(truth)
    heads = clip.heads.copy()
    positions = clip.positions.copy()
    for bone, (parent, joint) in enumerate(zip(clip.parents, clip.joints)):
        if parent >= 0:
            offset = (clip.heads[bone] - clip.heads[parent]) * (0.4 if joint.startswith(("calf", "foot")) else 1)
            heads[bone] = heads[parent] + offset
            positions[:, bone] = positions[:, parent] + clip.rotations[:, parent] @ offset
    positions -= 0.6 * (truth.translations - (0, 0, 0.08))[:, None]
    heads[:, 2] -= heads[:, 2].min()
    return replace(clip, heads=heads, tails=heads + clip.tails - clip.heads, positions=positions)


def test_a_cartoon_in_thick_boots_has_its_floor_under_them():
    clip = short_legged(known_motion(RATE).between(100, 110))
    boots = (0, 0, 0.06)
    clip = replace(clip, heads=clip.heads + boots, tails=clip.tails + boots, positions=clip.positions + boots)
    solution = solved_clip(clip, tissue=False)
    assert solution.report["floor_m"] == 0
    assert lowest_skin(solution, [5]) == pytest.approx(0, abs=0.005)


def test_a_stylized_skeleton_keeps_its_poses_on_a_persons_body():
    truth = known_motion(RATE)
    solution = solved_clip(short_legged(truth))
    assert solution.report["stylized"]
    assert 1.6 < solution.performer.height < 1.8
    assert errors_of(solution, truth)["limbs"] < 3
    assert sole_slide(solution) < 15


def test_fingers_that_a_suit_leaves_stiff_are_relaxed():
    clip = clip_of(known_motion(RATE).between(1, 20))
    for bone, (parent, joint) in enumerate(zip(clip.parents, clip.joints)):
        if joint.startswith(("thumb", "index", "middle", "ring", "pinky")):
            clip.rotations[:, bone] = clip.rotations[:, parent]
    assert np.allclose(np.abs(solved_clip(clip).rotations[:, FINGERTIP, 0]), 1)


def test_a_closed_thumb_reaches_a_character():
    truth = known_motion(RATE).between(1, 3)
    thumb = [BODY.joint_index(f"thumb_0{number}_l") for number in (1, 2, 3)]
    rotations = truth.rotations.copy()
    rotations[:, thumb] = quaternions_from_rotvecs(0.5 * BODY.hinges[thumb])
    closed = replace(truth, rotations=rotations)
    splayed = body_puppet(truth.performer.shape)
    splayed.heads[thumb] = splayed.heads[thumb[0]] + (splayed.heads[thumb] - splayed.heads[thumb[0]]) @ turn(0, 0, 40)
    wanted = np.diff(closed.joints()[0, thumb], axis=0)
    assert np.diff(transfer(source_pose(closed), splayed, Style()).heads()[0, thumb], axis=0) == pytest.approx(
        wanted, abs=0.002
    )


def test_a_nameless_skeleton_with_all_bones_along_one_axis_is_followed():
    truth = known_motion(RATE)
    errors = errors_of(solved_clip(nameless(clip_of(truth, "lafan")), contacts=False, tissue=False), truth)
    assert max(errors["limbs"], errors["chest"], errors["head"]) < 3
    assert errors["hands"] < 9


def test_two_nameless_performers_are_not_mixed():
    first = clip_of(known_motion(RATE).between(1, 20), "mocopi")
    second = moved(first, shift=(1, 0, 0))
    count = len(first.names)
    both = BuiltClip(
        names=first.names * 2,
        parents=first.parents + [parent + count if parent >= 0 else -1 for parent in second.parents],
        joints=first.joints * 2,
        heads=np.r_[first.heads, second.heads],
        tails=np.r_[first.tails, second.tails],
        rotations=np.hstack([first.rotations, second.rotations]),
        positions=np.hstack([first.positions, second.positions]),
    )
    assert found_in(nameless(both))["bone_map"] == found_in(nameless(first))["bone_map"]


def test_a_nameless_head_is_the_last_bone_that_turns():
    clip = clip_of(known_motion(RATE).between(115, 125), "mocopi")
    assert found_in(nameless(clip))["bone_map"]["head"] == f"j{clip.names.index('head')}"


def test_cmus_thumbs_are_not_mapped():
    assert "thumb_01_l" not in found_in(clip_of(known_motion(RATE).between(1, 9), "cmu"))["bone_map"]


def test_a_clip_under_a_negative_scale_is_played_as_its_mirror_image():
    truth = known_motion(RATE).between(120, 125)
    mirror = np.diag([-1.0, 1, 1])
    joints = solved_clip(moved(clip_of(truth), mirror, at_rest=False), contacts=False, tissue=False).joints()
    for part in ("hand", "ball", "index_03"):
        left, right = (BODY.joint_index(f"{part}_{side}") for side in "lr")
        assert length(joints[:, right] - truth.joints()[:, left] @ mirror).max() < 0.04


def test_a_pose_that_two_actions_share_is_the_same_in_both():
    clip = clip_of(known_motion(RATE).between(90, 100), "mocopi")
    forearm, hand = (clip.joints.index(f"{part}_l") for part in ("lowerarm", "hand"))
    upper = clip.positions[5:, forearm] - clip.positions[5:, forearm - 1]
    aside = matrices_from_rotvecs(upper / length(upper)[:, None])  # the elbow of the later samples bends another way
    lower = clip.positions[5:, hand] - clip.positions[5:, forearm]
    clip.positions[5:, hand] = clip.positions[5:, forearm] + (aside @ lower[..., None])[..., 0]
    rig, still = records(picked(clip, [0] * 20))
    moving = records(picked(clip, [0] * 10 + [9] * 10))[1]
    first, second = solve_clips(rig, still + moving, {}, Options(contacts=False, tissue=False))
    assert first.rotations[0] == pytest.approx(second.rotations[0], abs=1e-3)


@pytest.mark.parametrize(("lift", "reached"), [(0.05, 0.05), (0.5, 0.135)])  # which is 21° of a level thigh
def test_legs_are_raised_to_seat_the_body_while_that_keeps_the_pose(lift, reached):
    pose = source_pose(known_motion(RATE).between(94, 94))
    feet = [pose.puppet[f"foot_{side}"] for side in "lr"]
    before = pose.heads()[0, feet, 2]
    raise_legs(pose, np.full((1, 2), lift))
    assert pose.heads()[0, feet, 2] - before == pytest.approx([reached] * 2, abs=0.005)


@pytest.mark.parametrize(("swing", "loops"), [(0, False), (1.5, True)])
def test_a_stray_toe_is_forgiven_only_in_a_loop_that_moves_much_more(swing, loops):
    heads = np.tile(BODY.joints, (31, 1, 1))
    rotvecs = np.zeros_like(heads)
    rotvecs[:, BODY.joint_index("ball_l"), 0] = np.linspace(0, 0.1, 31)
    rotvecs[:, BODY.joint_index("head"), 2] = swing * np.sin(np.linspace(0, np.pi, 31)) ** 4
    assert (Cycle.of_joints(matrices_from_rotvecs(rotvecs), heads, 0, 0) is not None) == loops


def test_an_animal_with_a_persons_bone_names_is_refused():
    clip = picked(clip_of(known_motion(RATE), "biovision"), [0] * 5)
    hips = clip.heads[0]
    shoulder = {side: clip.heads[clip.joints.index(f"upperarm_{side}")] for side in "lr"}
    heads = hips + (clip.heads - hips) @ turn(90, 0, 0).T
    for bone, joint in enumerate(clip.joints):
        if joint.startswith(("thigh", "calf", "foot", "ball")):
            heads[bone] = clip.heads[bone]
        elif joint.startswith(("lowerarm", "hand")):
            top = shoulder[joint[-1]]
            heads[bone] = hips + turn(90, 0, 0) @ (top - hips) + 1.5 * (clip.heads[bone] - top)
    still = np.broadcast_to(np.eye(3), clip.rotations.shape)
    dog = replace(clip, heads=heads, tails=heads + 0.05, rotations=still, positions=np.tile(heads, (5, 1, 1)))
    with pytest.raises(FleshoutError, match=r"clip\.bvh is no humanoid, as it stands on four legs"):
        found_in(dog)


@pytest.mark.parametrize("option", [{"smoothing": 2}, {"layout": "cmu"}, {"lens": 30}, {"subject": "Ann"}])
def test_an_option_that_cannot_act_on_a_clip_is_refused(option):
    with pytest.raises(FleshoutError, match=f"The option {next(iter(option))} is for"):
        found_in(clip_of(known_motion(RATE)), Options(**option))
