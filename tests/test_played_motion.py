"""Swing under animation that a character has already: cycles, animated tails, and floors that must be guessed."""

import numpy as np
import pytest
from dressing import UP, Dressed

from fleshout.solver.geometry.rotations import matrices_from_rotvecs, rotvecs_from_matrices
from fleshout.solver.geometry.vectors import length
from fleshout.solver.retarget.floor_guess import guessed_floor
from fleshout.solver.retarget.seams import carried_by, cycle_with, repeated, stride_of
from fleshout.solver.retarget.secondary.chain_swinging import swing_chains
from fleshout.solver.retarget.secondary.played_swing import swing_of
from fleshout.solver.retarget.secondary.swing_messages import UnswungMotion
from fleshout.solver.retarget.secondary.treadmill import belt_velocity

RATE = 60
PHASES = np.linspace(0, 2 * np.pi, 37)


@pytest.fixture(scope="module")
def body():
    return Dressed.body()


@pytest.fixture(scope="module")
def tailed(body):
    start = body.skin_towards(body.head("pelvis"), (0, 1, 0))
    return body.with_strand("pelvis", start, np.array([0, 0.5, 0]), 4, name="tail")


def bounce(dressed, travel=(0, 0, 0), **rotvecs):
    shifts = np.outer(0.05 * (1 + np.sin(PHASES)), UP) + np.outer(PHASES / PHASES[-1], travel)
    return dressed.moved(len(PHASES), shifts, **rotvecs)


def test_a_cycle_is_found_with_its_travel_and_its_turn(body):
    skinning = bounce(body, (0, -1.5, 0), pelvis=np.outer(PHASES / 10, UP))
    stride = stride_of(body.character, skinning, UP)
    np.testing.assert_allclose(stride[:3, :3], matrices_from_rotvecs(PHASES[-1] / 10 * UP), atol=1e-6)
    padded = repeated(skinning, stride, cycle_with(skinning, stride, 50, 50))
    np.testing.assert_allclose(padded[50:87], skinning, atol=1e-6)
    np.testing.assert_allclose(padded[36:], carried_by(stride, padded[:-36]), atol=1e-6)


@pytest.mark.parametrize(("radians", "is_marked", "loops"), [(0.5, False, False), (0.5, True, True), (2, True, False)])
def test_a_mark_forgives_a_last_pose_that_is_near_the_first(body, radians, is_marked, loops):
    skinning = bounce(body, lowerarm_l=np.outer(np.linspace(0, radians, len(PHASES)), UP))
    assert (stride_of(body.character, skinning, UP, is_marked) is not None) == loops
    assert stride_of(body.character, skinning[:1], UP, is_marked) is None


def test_a_loop_may_leave_one_foot_astray(body):
    skinning = body.moved(len(PHASES), foot_r=np.outer(np.linspace(0, 0.1, len(PHASES)), (1, 0, 0)))
    assert stride_of(body.character, skinning, UP) is not None


@pytest.mark.parametrize("travel", [(0, 0, 0), (0, -2, 0)])
def test_a_cape_loops_as_it_would_swing_after_many_rounds(body, travel):
    dressed = body.with_cape()
    found = dressed.found()
    skinning = bounce(dressed, travel, spine_01=np.outer(0.2 * np.cos(PHASES), (1, 0, 0)))
    stride = stride_of(dressed.character, skinning, UP)
    bends = swing_chains(found, skinning, RATE, UP, 0, stride)[0].bends
    np.testing.assert_allclose(bends[-1], bends[0], atol=1e-4)
    steps = np.diff(bends, axis=0)
    jolts = np.abs(steps - np.roll(steps, 1, axis=0)).max(axis=(1, 2, 3))
    assert jolts[0] <= jolts[1:].max()

    cycle = cycle_with(skinning, stride, 8 * 36, 20)
    steady = cycle.cut(swing_chains(found, repeated(skinning, stride, cycle), RATE, UP, 0)[0].bends)
    assert np.abs(bends - steady).mean() < 0.1 * np.abs(steady - np.eye(3)).mean()


def test_a_run_in_place_has_the_speed_of_its_feet_and_a_bounce_has_none(body):
    swings = np.outer(0.4 * np.sin(PHASES), (1, 0, 0))
    knees = [np.outer(np.clip(-sign * np.cos(PHASES), 0, 1), (1, 0, 0)) for sign in (1, -1)]
    run = body.moved(len(PHASES), calf_l=knees[0], calf_r=knees[1], thigh_l=swings, thigh_r=-swings)
    standing = body.found().body
    velocity = belt_velocity(standing, run, RATE, UP, 0)
    fastest = 0.4 * 2 * np.pi * RATE / 36 * length(body.head("thigh_l") - body.head("foot_l"))
    assert 0.6 * fastest < velocity[1] < 1.1 * fastest
    assert not belt_velocity(standing, bounce(body), RATE, UP, 0).any()
    assert not belt_velocity(standing, run, RATE, UP, -5).any()


def test_only_the_links_beyond_an_animated_one_swing(tailed):
    found = tailed.found()
    names = tailed.character.bones[-4:].tolist()
    wag = np.outer(0.5 * np.sin(PHASES), UP)

    def swung(**rotvecs):
        animation = swing_of(found, UnswungMotion(bounce(tailed, **rotvecs), RATE, UP))
        return animation and animation.bones.tolist()

    assert swung(**{names[1]: (0.4, 0, 0)}) == names  # posed, and not animated
    assert swung(**{names[1]: wag}) == names[2:]
    assert swung(**{names[3]: wag}) is None


def test_a_tail_swings_by_rotations_on_a_body_that_squashes(tailed):
    skinning = bounce(tailed)
    skinning[..., 2, :] *= 1 + 0.2 * np.sin(PHASES)[:, None, None] ** 2
    turns = swing_of(tailed.found(), UnswungMotion(skinning, RATE, UP)).turns
    np.testing.assert_allclose(turns @ turns.swapaxes(2, 3) - np.eye(3), 0, atol=1e-4)
    assert length(rotvecs_from_matrices(turns)).max() > 0.02


@pytest.mark.parametrize(
    ("heights", "floor"),
    [
        (0 * PHASES, None),  # in place
        (1 + 0.1 * np.sin(PHASES), None),  # in the air
        (0 * PHASES - 0.9, pytest.approx(-0.9, abs=1e-3)),  # keyed with its hips on the origin
        (0.2 * np.sin(PHASES) - 1.2, pytest.approx(-11, abs=2)),  # treading water
    ],
)
def test_the_floor_is_where_the_figure_stands_or_out_of_its_way(body, heights, floor):
    skinning = body.moved(len(PHASES), np.outer(heights, UP))
    assert guessed_floor(body.character, body.found().body.binding, skinning, UP, 0) == floor
