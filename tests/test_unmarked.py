"""Parts of the body that wear no markers."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial import cKDTree
from support import Simulated, changed, fastest_turn

from fleshout.solver.capture.layout_lookup import find_layout
from fleshout.solver.contact.patches import CONTACTS
from fleshout.solver.geometry.rotations import quaternions_from_rotvecs
from fleshout.solver.invention.balanced_torso import balance_trunk, hang_pelvis, level_head
from fleshout.solver.invention.foot_paths import plan_feet, standing_hip_height
from fleshout.solver.invention.leg_posing import pose_leg
from fleshout.solver.invention.posed_body import PosedBody, hips_of
from fleshout.solver.invention.swinging_arms import swing_arm
from fleshout.solver.invention.unmarked_parts import find_unmarked_parts
from fleshout.solver.options import Options
from fleshout.solver.pipeline import solve
from fleshout.solver.reports.clean_up import invented_line
from fleshout.solver.simulation.routine import SEATED, SQUATS, STAND
from fleshout.solver.stages.standing_floor import _floor_under

RATE = 30
TIMES = np.arange(4 * RATE) / RATE


def both(*names):
    return [side + name for side in "LR" for name in names]


HEAD = both("FHD", "BHD")
FOREARMS = both("FRM", "WRA", "WRB", "FIN")
ARMS = FOREARMS + both("UPA", "ELB")
FEET = both("HEE", "TOE", "MT5")
LEGS = FEET + both("THI", "KNE", "SHN", "ANK")
PELVIS = both("FWT", "BWT")
CHEST = ["C7", "T10", "CLAV", "STRN", "RBAC", *both("SHO")]


def carried(body, ahead=0.0, rise=0.0, left=0.0, rotvecs=(0, 0, 0), shape=None, times=TIMES):
    """A body whose root is moved so many metres from standing."""
    shape = body.shape_means[0] if shape is None else shape
    translations = np.stack([left + 0 * times, 0 * times - ahead, rise + 0 * times], axis=1)
    orientations = quaternions_from_rotvecs(np.zeros((len(times), 3)) + rotvecs)
    posed = PosedBody(body, shape, RATE, translations, orientations, np.zeros((len(times), len(body.angle_names))))
    rest = posed.rest_joints()
    translations[:, 2] += standing_hip_height(posed) - 0.005 + (rest["pelvis"] - hips_of(rest))[2]
    return posed


def with_limbs(posed):
    for side, path in zip("lr", plan_feet(posed, np.arange(len(posed.angles)) / RATE, has_arms=False)):
        pose_leg(posed, side, path)
    for side in "lr":
        swing_arm(posed, side)
    return posed


def gait(body, speed, step_seconds, bounce):
    """The hips sway to the left as the left foot lands, which it does at 0 s. A runner is then highest."""
    phases = np.pi * TIMES / step_seconds
    return carried(body, speed * TIMES, -abs(bounce) - bounce * np.cos(2 * phases), 0.02 * np.sin(phases))


def skin(posed, frames=slice(None, None, 10)):
    return posed.body.pose_vertices(posed.shape, posed.local_rotations()[frames], posed.translations[frames])


def degrees_between(first, second):
    cosines = (first * second).sum(axis=-1) / np.linalg.norm(first, axis=-1) / np.linalg.norm(second, axis=-1)
    return np.degrees(np.arccos(cosines.clip(-1, 1)))


def bend(at, *joints):
    first, middle, last = (at[joint + "_l"] for joint in joints)
    return degrees_between(middle - first, last - middle)


@pytest.mark.parametrize(
    ("gone", "seen_frames", "parts"),
    [
        ([], 0, ()),
        (both("FIN", "ELB", "UPA", "KNE", "THI") + PELVIS + CHEST, 0, ()),  # all of these are held from both ends
        (ARMS, 0, ("arm_l", "arm_r")),
        (ARMS, 5, ("arm_l", "arm_r")),
        (ARMS, 20, ()),
        (FOREARMS[:4] + FEET[3:], 0, ("forearm_l", "foot_r")),
        (HEAD + CHEST + ARMS, 0, ("trunk", "head", "arm_l", "arm_r")),
        (HEAD + CHEST + ARMS + PELVIS, 0, ("trunk", "head", "pelvis", "arm_l", "arm_r")),
        (PELVIS + LEGS, 0, ("pelvis", "leg_l", "leg_r")),
    ],
)
def test_the_unmarked_parts_are_found(body, gone, seen_frames, parts):
    sites = find_layout("cmu").sites
    places = np.array([site.position for site in sites])
    seen = np.ones((100, len(sites)), bool)
    seen[seen_frames:, [site.label in gone for site in sites]] = False
    weights = body.skin_at(places).blend(body.weights)
    assert find_unmarked_parts(body, np.zeros_like(body.shape_means[0]), places, weights, seen).names == parts


def test_one_sentence_names_what_is_invented():
    assert invented_line({}) == invented_line({"invented": []}) == ""
    assert invented_line({"invented": ["left arm"]}) == "No marker shows the left arm, so that motion is invented"
    parts = ["head", "left arm", "right arm", "left foot", "right foot"]
    assert "the head, arms or feet, so" in invented_line({"invented": parts})


@pytest.mark.parametrize(
    ("speed", "step_seconds", "bounce", "elbows"), [(1.3, 0.52, 0.018, (15, 45)), (3.0, 0.36, -0.035, (80, 115))]
)
def test_legs_step_in_time_and_arms_swing_against_them(body, speed, step_seconds, bounce, elbows):
    posed = with_limbs(gait(body, speed, step_seconds, bounce))
    _, at = posed.world()
    left_leads = (at["calf_r"] - at["calf_l"])[:, 1]
    assert np.corrcoef(left_leads, np.cos(np.pi * TIMES / step_seconds + 0.5))[0, 1] > 0.85
    assert np.corrcoef(left_leads, (at["hand_l"] - at["hand_r"])[:, 1])[0, 1] > 0.9
    assert np.ptp((at["hand_l"] - at["upperarm_l"])[:, 1]) > 0.15
    assert elbows[0] < np.median(bend(at, "upperarm", "lowerarm", "hand")) < elbows[1]
    ball_speeds = np.linalg.norm(np.diff(at["ball_l"][:, :2], axis=0), axis=1) * RATE
    is_down = np.maximum(at["ball_l"][1:, 2], at["ball_l"][:-1, 2]) < 0.013
    assert is_down.mean() > 0.15 and np.percentile(ball_speeds[is_down], 80) < 0.1
    assert skin(posed)[..., 2].min() > -0.015


def test_swaying_and_squatting_leave_the_feet_where_they_are(body):
    squat = np.sin(np.pi * TIMES / 4) ** 4
    posed = with_limbs(carried(body, -0.2 * squat, -0.45 * squat, 0.03 * np.sin(3 * TIMES)))
    _, at = posed.world()
    assert np.ptp(at["ball_l"], axis=0).max() < 0.003
    knees = bend(at, "thigh", "calf", "foot")
    assert knees[0] < 20 and knees.max() > 100
    assert np.abs(skin(posed)[..., 2].min(axis=1)).max() < 0.01


@pytest.mark.parametrize("speed", [0, 1.5])
def test_hips_at_the_height_of_a_seat_sit_and_do_not_step_if_it_rolls(body, speed):
    _, at = with_limbs(carried(body, speed * TIMES, -0.38)).world()
    assert degrees_between(at["calf_l"] - at["thigh_l"], [0, -1, 0]).max() < 20
    assert degrees_between(at["foot_l"] - at["calf_l"], [0, 0, -1]).max() < 20
    assert np.ptp(at["foot_l"] - at["pelvis"], axis=0).max() < 0.001


@pytest.mark.parametrize("slope", [0.5, -0.7])
def test_legs_take_a_stair_that_they_cannot_see(body, slope):
    _, at = with_limbs(carried(body, 0.6 * TIMES, 0.6 * slope * TIMES)).world()
    under_hips = at["pelvis"][:, 2] - np.minimum(at["foot_l"], at["foot_r"])[:, 2]
    assert under_hips.min() > 0.55
    assert (at["hand_l"] - at["upperarm_l"])[:, 2].max() < -0.3


@pytest.mark.parametrize("heaviness", [0, 2.5])
def test_arms_hang_just_clear_of_the_hips(body, heaviness):
    mean = body.shape_means[2]
    slopes = np.array([body.mass(mean + step) - body.mass(mean) for step in 0.01 * np.eye(len(mean))])
    towards = body.shape_covariances[2] @ slopes
    posed = with_limbs(carried(body, shape=mean + heaviness * towards / np.sqrt(slopes @ towards), times=TIMES[:3]))
    vertices = skin(posed)[0]
    hips = np.flatnonzero(body.share_of("pelvis", "thigh", "spine") > 0.9)
    arms = vertices[body.share_of("hand", "thumb", "index", "lowerarm") > 0.5]
    nearest = hips[cKDTree(vertices[hips]).query(arms)[1]]
    gaps = ((arms - vertices[nearest]) * body.surface.normals(vertices)[nearest]).sum(axis=1)
    assert 0 < gaps.min() < 0.04
    assert bend(posed.world()[1], "upperarm", "lowerarm", "hand").max() < 25


@pytest.mark.parametrize("rotvec", [(1.57, 0, 0), (-1.57, 0, 0), (0, 1.57, 0)], ids=["prone", "supine", "side"])
def test_the_limbs_of_someone_lying_stay_on_the_floor(body, rotvec):
    posed = carried(body, rotvecs=rotvec, times=TIMES[:3])
    posed.translations[:, 2] = 0.22 if rotvec[1] else 0.13
    _, at = with_limbs(posed).world()
    heights = np.array([at[f"{joint}_{side}"][:, 2] for joint in ("lowerarm", "hand", "calf", "foot") for side in "lr"])
    assert heights.min() > 0.01 and heights.max() < at["upperarm_r"][0, 2] + 0.05
    assert bend(at, "thigh", "calf", "foot").max() < 30


def test_the_trunk_and_the_head_are_steady_over_a_rocking_pelvis_and_follow_a_bow(body):
    rocking = 0.1 * np.sin(2 * np.pi * TIMES)
    posed = carried(body, rotvecs=np.c_[0.2 + 0 * TIMES, rocking, rocking])
    posed.angles[:] = body.named_angles({"hip_?.flex": 0.2})
    balance_trunk(posed)
    level_head(posed)
    rotations, _ = posed.world()
    assert degrees_between(rotations["spine_03"][..., 2], [0, 0, 1]).max() < 3
    assert degrees_between(rotations["head"][10:-10, :, 1], [0, 1, 0]).max() < 3

    bowing = carried(body, rotvecs=(0.8, 0, 0))
    balance_trunk(bowing)
    assert 60 < degrees_between(bowing.world()[0]["spine_03"][0, :, 2], [0, 0, 1]) < 90


def test_a_pelvis_hangs_under_a_chest_that_stays_where_it_is(body):
    posed = carried(body, rotvecs=(1.0, 0, 0))
    before = posed.world()
    hang_pelvis(posed)
    after = posed.world()
    for was, now in zip(before, after):
        np.testing.assert_allclose(now["spine_03"], was["spine_03"], atol=1e-4)
    assert 20 < degrees_between(after[0]["pelvis"][0, :, 2], [0, 0, 1]) < 35


def test_a_pelvis_lies_flat_behind_a_chest_on_the_floor(body):
    posed = carried(body, rise=-0.75, rotvecs=(1.57, 0, 0), times=TIMES[:3])
    hang_pelvis(posed)
    assert hips_of(posed.world()[1])[:, 2].min() > 0.1


@pytest.mark.parametrize(
    ("hips", "up", "walks", "floor"),
    [
        (0.94, (0, 0, 1), False, 0.04),  # standing, on legs that were guessed too short
        (0.1, (0, 0, 1), False, -0.8),  # the origin is on a table
        (0.52, (0, 0, 1), False, 0),  # seated
        (0.52, (0, 0, 1), True, -0.38),  # no one walks at that height
        (0.12, (0, 1, 0), False, 0),  # prone
        (0.92, (0, -1, 0), False, 0.8),  # supine on a couch
        (1.0, (0, 1, 0), False, 0.32),  # bent over on a seat
    ],
)
def test_the_floor_suits_the_posture(hips, up, walks, floor):
    assert _floor_under(np.full(20, hips), np.tile(up, (20, 1)), 0.9, walks) == pytest.approx(floor, abs=0.01)


def test_a_single_frame_gets_limbs(body):
    posed = carried(body, times=TIMES[:1])
    balance_trunk(posed)
    assert abs(skin(with_limbs(posed))[..., 2].min()) < 0.01


@pytest.fixture(scope="module")
def squatting():
    return Simulated.person(keys=[(0.0, STAND), (0.7, STAND), *SQUATS[:3], (0.5, STAND)])


def without(take, labels):
    return take.select(tuple(label for label in take.labels if label not in labels))


def test_the_floor_goes_under_invented_legs_whose_feet_stay_planted(squatting):
    take = without(squatting.take, LEGS)
    solved = solve(replace(take, points=take.points - np.float32([0, 0, 850])), Options(up="+Z", relabel=False))
    assert solved.report["invented"] == ["left leg", "right leg"]
    assert not solved.filled[:, 3:].any()
    assert solved.stage.floor == pytest.approx(-0.85, abs=0.05)
    assert solved.report["mean_error_mm"] < 3
    ball = solved.joints()[:, solved.performer.body.joint_index("ball_l")]
    assert np.ptp(ball, axis=0).max() < 0.005 and ball[:, 2].max() < 0.02
    assert solved.contacts[:, CONTACTS.index("toe_l")].all()


def test_a_seated_trunk_keeps_its_floor_and_gets_a_lap():
    seated = Simulated.person(keys=[(0.0, SEATED), (1.0, SEATED | {"spine_0?.flex": 12}), (0.5, SEATED)])
    solved = solve(without(seated.take, PELVIS + LEGS), Options(up="+Z", relabel=False))
    assert solved.report["invented"] == ["pelvis", "left leg", "right leg"]
    assert abs(solved.stage.floor) < 0.01
    at = dict(zip(solved.performer.body.joint_names, solved.joints().swapaxes(0, 1)))
    assert degrees_between(at["calf_l"] - at["thigh_l"], [0, -1, 0]).max() < 25
    assert np.ptp(hips_of(at), axis=0).max() < 0.04


def test_one_marked_leg_carries_an_upright_body(squatting):
    right_leg = [name for name in LEGS if name[0] == "R"]
    solved = solve(squatting.take.select((*right_leg, "RFWT", "RBWT")), Options(up="+Z", relabel=False))
    assert solved.report["invented"] == ["trunk", "head", "left arm", "right arm", "left leg"]
    at = dict(zip(solved.performer.body.joint_names, solved.joints()[0]))
    assert degrees_between(at["head"] - at["pelvis"], [0, 0, 1]) < 10
    assert at["ball_l"][2] < 0.03


def test_an_invented_arm_gives_way_to_the_frames_that_show_it(squatting):
    take = changed(
        squatting.take, np.r_[:42, 49 : len(squatting.take.points)][:, None], [name for name in ARMS if name[0] == "L"]
    )
    solved = solve(take, Options(relabel=False))
    assert solved.report["invented"] == ["left arm"]
    assert np.nanmax(solved.errors[42:49, solved.labels.index("LWRA")]) < 0.015
    at = dict(zip(solved.performer.body.joint_names, solved.joints()[-1]))
    assert degrees_between(at["hand_l"] - at["upperarm_l"], [0, 0, -1]) < 15
    assert fastest_turn(solved) < 10
