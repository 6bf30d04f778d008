"""Props on arrays: finding them, their poses and shapes, and the hands that hold them."""

from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np
import pytest
from scipy.spatial import KDTree

from fleshout.solver.capture.recordings import read_recording
from fleshout.solver.capture.take import Stage
from fleshout.solver.data.props import Prop
from fleshout.solver.errors import FleshoutError
from fleshout.solver.geometry.filters import runs
from fleshout.solver.geometry.rotations import matrices_from_quaternions, matrices_from_rotvecs, rotvecs_from_matrices
from fleshout.solver.geometry.vectors import directions, length
from fleshout.solver.labeling.prop_detection import parts_that_move_as_one, rigid_groups
from fleshout.solver.options import Options
from fleshout.solver.pipeline import label, solve
from fleshout.solver.props.grip_detection import find_grip
from fleshout.solver.props.hand_geometry import HandGeometry
from fleshout.solver.props.model_placement import shape_from_model
from fleshout.solver.reports.solve_warnings import prop_warnings
from fleshout.solver.solution import read_solution, read_solutions, write_solutions
from fleshout.solver.stages.holding import BodyMarkers, hold_props
from fleshout.solver.stages.prop_fitting import fit_props

DATA = Path(__file__).parent / "data"
RATE = 120
TIMES = np.arange(240) / RATE
SWING = matrices_from_rotvecs(np.c_[1.5 * np.sin(3 * TIMES), 0.4 * TIMES, 0.5 * np.cos(2 * TIMES)])
PATH = np.c_[np.sin(2 * TIMES), 0.3 * TIMES, 1 + 0.2 * np.cos(3 * TIMES)]
CLUB = np.array([[0, 0, 0], [0.03, 0, 0.06], [0, 0.03, 0.12], [0, 0, 0.8], [0.07, 0, 0.85], [0, 0.05, 0.87]])
STICK = np.outer([0.2, 0.45, 0.8], (0, 0, 1))
CRATE = np.array(list(product((-0.2, 0.2), (-0.15, 0.15), (-0.1, 0.1))))


def moving(model, rotations=SWING, path=PATH):
    return model @ rotations.swapaxes(1, 2) + path[:, None]


def bent(points, amount):
    """The club's head swings to and fro across the shaft, and so comes a little nearer the handle."""
    flex = amount * np.sin(9 * TIMES)[:, None, None]
    return points + np.r_[[0] * 3, [1] * 3][:, None] * (
        flex * SWING[:, None, :, 0] - 0.1 * abs(flex) * SWING[:, None, :, 2]
    )


def take_of(truth, points, rate=RATE):
    labels = tuple(f"M{number}" for number in range(points.shape[1]))
    return replace(truth.take, labels=labels, points=points.astype(np.float32), rate=rate, units="m", confidence=None)


def fitted(truth, points, name="Thing", rate=RATE):
    take = take_of(truth, points, rate)
    (prop,) = fit_props(take, Stage(), {name: take.labels})
    return prop


def carried(prop, points):
    """Where the prop puts (M, 3) points of its first frame, in every frame."""
    rotations = matrices_from_quaternions(prop.rotations)
    return moving((points - prop.positions[0]) @ rotations[0], rotations, prop.positions)


def degrees_between(first, second):
    return np.degrees(length(rotvecs_from_matrices(first.swapaxes(-1, -2) @ second)))


def test_parts_are_one_prop_only_if_they_move_as_one():
    club = bent(moving(CLUB), 0.08)
    handle, head = club[:, :3], club[:, 3:]
    lying = np.tile(CLUB, (len(TIMES), 1, 1))
    dropped = np.where(TIMES[:, None, None] < 1.6, head, head[192])
    assert rigid_groups(club) == [[0, 1, 2], [3, 4, 5]]
    assert parts_that_move_as_one([handle, lying[:, :3], head[:, :1], lying[:, 3:]]) == [[0, 2], [1], [3]]
    assert parts_that_move_as_one([handle, dropped]) == [[0], [1]]


def test_a_marker_that_strays_for_a_moment_neither_hides_nor_jolts_its_prop(truth):
    points = moving(CRATE[[0, 1, 3]])
    strayed = points.copy()
    strayed[100:103, 0] += (0.1, 0.05, 0.1)
    assert rigid_groups(strayed) == [[0, 1, 2]]
    np.testing.assert_allclose(carried(fitted(truth, strayed), points[0]), points, atol=0.004)


@pytest.mark.parametrize(
    ("file", "marker_count", "kind", "size"),
    [("golf_driver.c3d", 6, "rod", 0.87), ("cmu_10_03_ball.c3d", 3, "ball", 0.22)],
)
def test_a_real_club_and_a_real_ball_are_one_prop_each(takes, file, marker_count, kind, size):
    labelling = label(read_recording(takes.parent / "field" / file))
    (prop,) = fit_props(labelling.take, Stage(), labelling.props)
    assert (len(prop.labels), prop.shape.kind) == (marker_count, kind)
    assert 2 * prop.shape.half_sizes.max() == pytest.approx(size, abs=0.02)


@pytest.mark.parametrize(("lost", "limit"), [(slice(None), 0.01), (slice(1, None), 0.01), ([1, 2, 4, 5], 0.003)])
def test_a_prop_keeps_to_its_course_through_a_gap(truth, lost, limit):
    points = moving(CLUB)
    seen = points.copy()
    seen[100:118, lost] = np.nan
    prop = fitted(truth, seen)
    assert prop.frames.tolist() == list(range(1, 241))
    assert length(carried(prop, points[0]) - points).max() < limit
    assert prop_warnings([prop], RATE) == []


def test_a_bent_prop_does_not_jump_when_its_head_is_lost(truth):
    points = bent(moving(CLUB), 0.05)
    points[[60, *range(100, 130)], 3:] = np.nan
    assert length(np.diff(carried(fitted(truth, points), points[0]), 2, axis=0)).max() < 0.003  # of a bend of 0.05


def test_markers_in_a_line_give_a_rod_that_does_not_spin(truth):
    points = moving(STICK)
    prop = fitted(truth, points + np.random.default_rng(0).normal(0, 0.0005, points.shape))
    rotations = matrices_from_quaternions(prop.rotations)
    spins = rotvecs_from_matrices(rotations[:-1].swapaxes(1, 2) @ rotations[1:]) @ prop.shape.axes[:, 2]
    assert (prop.shape.kind, np.degrees(np.abs(spins).max()) < 0.1) == ("rod", True)
    assert length(carried(prop, points[0]) - points).max() < 0.003


def test_a_ball_that_flies_out_of_view_falls_and_bounces(truth):
    thrown = np.c_[4 * TIMES, 0 * TIMES, 1 + 3 * TIMES - 4.905 * TIMES**2]
    points = moving(0.117 * directions(6), path=thrown)
    points[40:] = np.nan
    prop = fitted(truth, points)
    assert (prop.shape.kind, prop.shape.radius) == ("ball", pytest.approx(0.11, abs=0.001))
    centres = prop.positions + matrices_from_quaternions(prop.rotations) @ prop.shape.centre
    assert length(centres - thrown)[:70].max() < 0.07
    assert (centres[:, 2].min(), centres[120:, 2].max() > 0.3) == (pytest.approx(0.11, abs=0.015), True)
    assert prop_warnings([prop], RATE) == [
        "Thing is unseen in frames 41 to 240, so its path there is a guess; check it."
    ]


def test_three_markers_that_roll_are_on_a_ball_and_eight_corners_are_a_box(truth):
    rolling = matrices_from_rotvecs(np.outer(TIMES, (0, 5, 0)))
    ball = fitted(truth, moving(0.107 * directions(20)[-3:], rolling, np.c_[0.5 * TIMES, 0 * TIMES, 0 * TIMES + 0.1]))
    assert (ball.shape.kind, ball.shape.radius) == ("ball", pytest.approx(0.1, abs=0.005))
    box = fitted(truth, moving(CRATE))
    assert (box.shape.kind, sorted(box.shape.half_sizes)) == ("box", pytest.approx([0.1, 0.15, 0.2], abs=0.001))


def test_a_range_s_prop_takes_the_axes_of_the_whole(truth):
    points = moving(CLUB)
    whole = fitted(truth, points)
    points[:, 5] = np.nan  # which moves the centroid
    part = fit_props(take_of(truth, points).between(101, 150), Stage(), {"Thing": whole.labels})[0].in_axes_of(whole)
    np.testing.assert_allclose(part.positions, whole.positions[100:150], atol=0.001)
    np.testing.assert_allclose(part.rotations, whole.rotations[100:150], atol=0.001)
    assert np.abs(part.shape.distances(whole.shape.centre)) < 0.02


def test_a_model_that_is_lined_up_stays_and_one_in_other_units_is_scaled(truth):
    shape = fitted(truth, moving(STICK)).shape
    bat = np.array(list(product((-0.02, 0.02), (-0.02, 0.02), (-0.28, 0.31))))
    np.testing.assert_allclose(shape_from_model(bat, np.eye(4), shape, np.eye(4)), np.eye(4))
    in_centimetres = 100 * (bat[:, [2, 0, 1]] - (0.31, 0, 0))  # with its origin at the +X end
    placed = np.c_[in_centimetres, np.ones(8)] @ shape_from_model(in_centimetres, np.eye(4), shape, np.eye(4)).T
    np.testing.assert_allclose(placed[:, 2], np.where(in_centimetres[:, 0] == 0, -0.3, 0.3), atol=0.001)


class Held:
    """The sample performer with a prop in the right hand, as a tracker that saw only some wrist markers has them."""

    def __init__(self, solution, truth, model, sites=("RWRA", "RWRB"), put_down=None, lost=slice(0), **given):
        self.true = solution.between(1, 90)
        self.body = body = solution.performer.body
        self.hand = body.joint_index("hand_r")
        rotations, positions = self.true.world_poses()
        self.hands = rotations[:, self.hand]
        self.points = moving(model, self.hands, positions[:, self.hand])
        if put_down:
            self.points[put_down:] = self.points[put_down]
        seen = self.points.copy()
        seen[lost] = np.nan
        take = take_of(truth, seen, 30)
        tracked = self.true.rotations.copy()
        if "RFIN" not in sites:
            tracked[:, self.hand] = (1, 0, 0, 0)
        props = fit_props(take, Stage(), {given.get("name", "Thing"): take.labels})
        self.tracked = replace(self.true, rotations=tracked, props=props, stage=Stage())
        columns = [solution.sites.index(site) for site in (*sites, "LWRA", "LWRB", "LFIN")]
        markers = BodyMarkers(
            [solution.sites[c] for c in columns], self.true.markers[:, columns], np.ones((90, len(columns)), bool)
        )
        self.motion = hold_props(self.tracked, take, markers, given.get("posed", ()), given.get("grips", {})).motion
        (self.prop,) = self.motion.props

    def distances(self, frame, *bones):
        """Metres from the stand-in to the skin of those bones."""
        skin = self.motion.vertices([frame])[0, self.body.share_of(*bones) > 0.6]
        rotation = matrices_from_quaternions(self.prop.rotations[frame])
        return self.prop.shape.distances((skin - self.prop.positions[frame]) @ rotation)


@pytest.fixture(scope="module")
def hand(solution):
    return HandGeometry(solution.performer, "r")


@pytest.fixture(scope="module")
def sword(hand):
    """Markers that start a hand's length past the fist, round a handle that lies across the palm."""
    point, direction = hand.handle(np.radians(20), 0.013)
    return point + np.outer([0.2, 0.2, 0.5, 0.8], direction) + np.outer([0.03, -0.03, 0, 0], hand.normal)


FINGERTIPS = [f"{finger}_03_r" for finger in ("index", "middle", "ring", "pinky", "thumb")]


def assert_gripped(held, frame):
    assert held.distances(frame, "hand_r", *(tip[:-4] + "0" for tip in FINGERTIPS)).min() > -0.006
    assert max(held.distances(frame, tip).min() for tip in FINGERTIPS) < 0.007


def test_a_rod_aims_a_hand_without_markers_and_closes_it(solution, truth, sword):
    held = Held(solution, truth, sword, lost=slice(40, 55))
    assert held.prop.held.tolist() == [[False, True]] * 90
    assert np.median(degrees_between(held.motion.world_poses()[0][:, held.hand], held.hands)) < 12
    assert length(held.motion.joints() - held.true.joints())[:, held.hand].max() < 0.03
    assert length(carried(held.prop, held.points[0]) - held.points)[40:55, 0].max() < 0.08  # carried through the gap
    for frame in (5, 47, 80):
        assert_gripped(held, frame)


def test_a_measured_hand_only_closes_and_measured_fingers_stay(solution, truth, sword):
    sites = ("RWRA", "RWRB", "RFIN")
    held = Held(solution, truth, sword + np.array([0.01, 0, 0.01]), sites)
    is_finger = held.body.lineage[:, held.body.parents == held.hand].any(axis=1)
    np.testing.assert_array_equal(held.motion.rotations[:, ~is_finger], held.true.rotations[:, ~is_finger])
    assert_gripped(held, 30)
    np.testing.assert_array_equal(
        Held(solution, truth, sword, sites, posed=["r"]).motion.rotations, held.true.rotations
    )


def test_a_hand_lets_go_gradually_and_as_it_is_told(solution, truth, sword):
    found = Held(solution, truth, sword, put_down=45)
    ((first, last),) = runs(found.prop.held[:, 1])
    assert (first, abs(last - 45) <= 3) == (0, True)
    grips = np.zeros((90, 2), bool)
    grips[10:30, 1] = True
    told = Held(solution, truth, sword, grips={"Thing": grips})
    knuckles = matrices_from_quaternions(told.motion.rotations[:, told.body.joint_index("middle_01_r")])
    assert degrees_between(knuckles[:-1], knuckles[1:]).max() < 0.4 * degrees_between(knuckles[0], knuckles[20])
    np.testing.assert_allclose(told.motion.joints()[36:], told.tracked.joints()[36:], atol=0.001)


def test_a_rod_that_no_fist_could_hold_leaves_the_arm_on_its_markers(solution, truth, sword, hand):
    held = Held(solution, truth, sword + 0.3 * hand.along, grips={"Thing": np.tile([False, True], (90, 1))})
    assert length(held.motion.joints() - held.tracked.joints())[:, held.hand].max() < 0.001


def test_a_prop_that_is_thrown_out_of_view_does_not_stay_in_the_hand(truth):
    points = moving(CLUB)
    wrists = moving(np.array([[0.08, 0, 0]]))[:, 0]
    points[120:] += np.outer(TIMES[:120], (0, 12, 0))[:, None]
    points[128:] = np.nan
    ((first, last),) = runs(find_grip(fitted(truth, points), wrists, RATE))
    assert (first, 110 < last < 124) == (0, True)


def test_a_prop_that_lies_beside_a_still_hand_is_not_held(solution, truth, sword):
    assert not Held(solution, truth, sword, put_down=1).prop.held.any()


@pytest.mark.parametrize("kind", ["ball", "box"])
def test_a_palm_is_laid_on_a_ball_and_on_a_box(solution, truth, hand, kind):
    if kind == "ball":
        model = hand.palm + 0.11 * hand.normal + 0.117 * directions(8)
    else:
        model = hand.palm + 0.1 * hand.normal + CRATE @ np.array([hand.along, hand.across, hand.normal])
    held = Held(solution, truth, model)
    assert (held.prop.shape.kind, held.prop.held[:, 1].all()) == (kind, True)
    normals = held.motion.world_poses()[0][:, held.hand] @ hand.normal
    assert np.median((normals * (held.hands @ hand.normal)).sum(axis=1)) > 0.93
    assert_gripped(held, 5)


def test_both_wrists_stay_on_the_body_when_a_real_club_is_labelled_again(takes):
    take = read_recording(takes.parent / "field" / "golf_driver.c3d")
    as_in_a_scene = replace(take, points=Stage("+Y").to_scene(take.metres), units="m").select(
        tuple(sorted(take.labels))
    )
    assert {"LWristTop", "RWristTop"} <= set(label(as_in_a_scene, Options(up="+Z", floor=0.0)).matches[0].labels)


def test_two_hands_on_a_real_club_touch_and_do_not_overlap(takes):

    solution = solve(read_recording(takes.parent / "field" / "golf_driver.c3d"))
    (club,) = solution.props
    body = solution.performer.body
    assert (club.held.all(), solution.warnings) == (True, ())
    assert 2 * club.shape.half_sizes[2] == pytest.approx(1.15, abs=0.06)  # as long as a driver is
    left, right = (body.weights @ body.lineage[:, body.joint_index(f"hand_{side}")] > 0.5 for side in "lr")
    for vertices in solution.vertices(slice(0, None, 50)):
        gaps, nearest = KDTree(vertices[left]).query(vertices[right])
        heights = ((vertices[right] - vertices[left][nearest]) * body.surface.normals(vertices)[left][nearest]).sum(1)
        assert gaps.min() < 0.006
        assert heights[gaps < 0.01].min() > -0.004


def test_a_solve_keeps_its_shapes_and_each_performer_s_grips(tmp_path):
    first, second = read_solutions(DATA / "solve-3.npz")
    assert [each.props[0].held[0].tolist() for each in (first, second)] == [[False, True], [False, False]]
    assert (first.props[0].shape.kind, first.props[0].seen.tolist()) == ("rod", [True] * 3 + [False] + [True] * 2)
    write_solutions([second, first], tmp_path / "a.npz")
    (again,) = read_solutions(tmp_path / "a.npz")[1].props
    np.testing.assert_array_equal(again.held, first.props[0].held)
    np.testing.assert_array_equal(again.shape.outermost(9), first.props[0].shape.outermost(9))
    with np.load(DATA / "solve-3.npz") as stored:
        np.savez(tmp_path / "b.npz", **{**stored, "prop1_shape_kind": "cone"})
    with pytest.raises(FleshoutError, match="prop1_shape is no rod, ball or box"):
        read_solution(tmp_path / "b.npz")


def test_an_older_solve_s_prop_gets_a_shape_and_the_released_fields_still_make_one():
    (sword,) = read_solution(DATA / "solve-2.npz").props
    assert (sword.shape.kind, sword.held) == ("rod", None)
    plain = Prop(sword.name, sword.labels, sword.frames, sword.rotations, sword.positions, sword.radius)
    assert (plain.between(2, 3).stand_in.kind, plain.grips.any()) == ("box", False)
