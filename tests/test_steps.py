"""Short, turning and rolling steps on one foot, whose markers wobble as those on a real shoe do."""

import numpy as np
import pytest
import torch
from scipy.ndimage import maximum_filter1d
from scipy.special import softmax

from fleshout.solver.body.model import load_body
from fleshout.solver.capture.layout_lookup import find_layout
from fleshout.solver.contact.sliding import real_slides
from fleshout.solver.geometry.filters import smoothstep
from fleshout.solver.geometry.rotations import quaternion_product, quaternions_from_rotvecs
from fleshout.solver.geometry.vectors import length
from fleshout.solver.optim.forward_kinematics import Skeleton
from fleshout.solver.optim.skin_points import SkinPoints
from fleshout.solver.options import Options
from fleshout.solver.performer import Performer
from fleshout.solver.simulation.capture import place_markers
from fleshout.solver.stages.tracked_body import track_body
from fleshout.solver.surroundings import Surroundings

RATE = 60
TIMES = np.arange(4 * RATE) / RATE
STEP, ROLL, PIVOT, SHUFFLE, TIPTOE = (0.3, 0.45), (0.9, 1.4), (1.5, 2.3), (2.6, 2.9), (3.2, 3.9)  # seconds
TURN = np.radians(120)
SHUFFLED = 0.04  # metres


def during(span):
    return (span[0] <= TIMES[:-1]) & (TIMES[1:] <= span[1])


def bearing_moves(sole):
    """Return the (F − 1, 3) metres by which the lowest few millimetres of an (F, V, 3) sole move."""
    loads = softmax(-(sole[1:, :, 2] + sole[:-1, :, 2]) / 2 / 0.003, axis=1)
    return np.einsum("fv,fva->fa", loads, np.diff(sole, axis=0))


class Dance:
    """The body stands on its left foot, and leans and turns as a whole."""

    def __init__(self):
        self.body = body = load_body()
        self.shape = body.shape_means[0]
        self.foot = np.flatnonzero((body.share_of("foot_l", "ball_l") > 0.5) & (body.template[:, 2] < 0.02))
        pitch = -0.2 + 0.5 * smoothstep(TIMES, *ROLL)
        angles = np.tile(body.named_angles({"hip_r.flex": 0.8, "knee_r.flex": 1.6}), (len(TIMES), 1))
        angles[:, body.angle_index("toes_l.flex")] = pitch.clip(0)
        rotations = body.local_rotations(angles)
        turns = quaternions_from_rotvecs(np.outer(TURN * smoothstep(TIMES, *PIVOT), (0, 0, 1)))
        rotations[:, 0] = quaternion_product(turns, quaternions_from_rotvecs(np.outer(pitch, (1, 0, 0))))

        # Its lowest skin stays where it is on the floor, but for the two hops around the step, and the shuffle.
        sole = self.sole(rotations, np.zeros((len(TIMES), 3)))
        translations = -np.r_[np.zeros((1, 3)), bearing_moves(sole).cumsum(axis=0)]
        hops = np.array([(TIMES / STEP[0]).clip(0, 1), ((TIMES - STEP[1]) / 0.3).clip(0, 1)])
        translations[:, 2] = 0.1 * np.sin(np.pi * hops).sum(axis=0) - sole[..., 2].min(axis=1)
        translations[:, 0] += 0.2 * smoothstep(hops).sum(axis=0) + SHUFFLED * smoothstep(TIMES, *SHUFFLE)

        self.true_sole = sole + translations[:, None]
        rest, anchors = place_markers(body, self.shape, find_layout("cmu"), np.random.default_rng(0))
        weights = anchors.blend(body.weights)
        self.points = SkinPoints(Skeleton(body, torch.device("cpu"), torch.float32), self.shape, rest, weights)
        self.markers = body.skin(self.shape, rotations, translations, rest, weights).astype(np.float32)
        self.markers[:, rest[:, 2] < 0.13, :2] += 0.003 * np.c_[np.sin(17 * TIMES), np.cos(13 * TIMES)][:, None]

    def sole(self, rotations, translations):
        rest = self.body.rest_vertices(self.shape)[self.foot]
        return self.body.skin(self.shape, rotations, translations, rest, self.body.weights[self.foot])

    @torch.inference_mode()
    def tracked_sole(self, contacts):
        options = Options(contacts=contacts, tissue=False)
        performer = Performer(self.shape, "neutral", {}, body=self.body)
        motion = track_body(performer, self.points, self.markers, RATE, options, Surroundings(), lambda _: None).motion
        return self.sole(motion.rotations, motion.translations)


@pytest.fixture(scope="module")
def soles():
    """The (F, V, 3) skin of the sole, with contacts held, without them, and as it really was."""
    dance = Dance()
    return dance.tracked_sole(True), dance.tracked_sole(False), dance.true_sole


@pytest.mark.parametrize("span", [STEP, ROLL, TIPTOE], ids=["short step", "roll", "tiptoe"])
def test_the_skin_that_bears_is_held(soles, span):
    held, free = (RATE * length(bearing_moves(sole)[during(span), :2]).mean() for sole in soles[:2])
    assert held < min(0.01, free / 3)
    assert abs(soles[0][:-1][during(span), :, 2].min(axis=1)).max() < 0.002


def turning(sole):
    """Return the radians by which a sole turns in the pivot, the metres from its axis to its lowest skin, and the m/s
    at which that axis wanders. Places on the floor are complex numbers, so the skin goes along axis + lever · heading.
    """
    sole = sole[:-1][during(PIVOT)]
    places = sole[..., 0] + 1j * sole[..., 1]
    along = places[:, sole[0, :, 1].argmin()] - places[:, sole[0, :, 1].argmax()]
    path = places[:, sole[0, :, 2].argmin()]
    lever, axis = np.polyfit(along / abs(along), path, 1)
    wander = abs(np.diff(path - axis - lever * along / abs(along))).mean() * RATE
    return np.ptp(np.unwrap(np.angle(along))), abs(lever), wander


def test_a_pivot_turns_about_one_place_under_the_foot(soles):
    (turn, lever, wander), (_, _, free_wander) = map(turning, soles[:2])
    assert turn == pytest.approx(TURN, rel=0.05)
    assert lever < 0.04
    assert wander < free_wander / 2


def test_a_shuffle_still_slides(soles):
    before, after = np.interp((2.45, 3.1), TIMES, soles[0][..., 0].mean(axis=1))
    assert after - before == pytest.approx(SHUFFLED, abs=0.006)


def test_holding_makes_no_pop(soles):
    held, free, true = (length(np.diff(sole.mean(axis=1), 2, axis=0)) for sole in soles)
    allowed = maximum_filter1d(np.maximum(free, true), 3)  # a sole may land a frame early or late
    assert (held - allowed).max() < 0.002  # metres a frame²


def test_a_wobble_is_no_slide_and_a_real_slide_stays_in_its_own_frames():
    frames = np.arange(60)
    paths = np.zeros((60, 2, 3))
    paths[:, :, 0] = 0.002 * np.sin(frames)[:, None]
    paths[:, 1, 0] += 0.005 * (frames - 20).clip(0, 20)
    moves = np.diff(paths, axis=0, prepend=paths[:1])
    slid = real_slides(moves, np.ones((60, 2), bool), np.ones((60, 2)), 30)[..., 0].cumsum(0)
    assert abs(slid[:, 0]).max() < 0.0002
    assert slid[-1, 1] == pytest.approx(0.1, abs=0.006)
    assert abs(slid[:, 1] - paths[:, 1, 0]).max() < 0.008
    assert max(np.ptp(slid[:18, 1]), np.ptp(slid[43:, 1])) < 0.0005
