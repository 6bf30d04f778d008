"""Points that are not on the skin: joint centres, what software has computed, and files of keypoints."""

from dataclasses import replace

import numpy as np
import pytest
from keypoint_files import COCO, HALPE, VOCABULARIES, keypoint_take, true_keypoints
from support import Simulated

from fleshout.solver.body.side_swaps import side_swaps
from fleshout.solver.capture.layout import Layout, Site
from fleshout.solver.capture.off_skin.point_sorting import find_off_skin
from fleshout.solver.capture.preparation import prepare
from fleshout.solver.capture.recordings import read_recording, write_recording
from fleshout.solver.capture.staging.keypoint_floor import find_keypoint_tilt
from fleshout.solver.errors import FleshoutError
from fleshout.solver.geometry.vectors import length, unit
from fleshout.solver.options import Options
from fleshout.solver.pipeline import label, measured_layout, solve, solve_all
from fleshout.solver.reports.report import take_lines
from fleshout.solver.stages.keypoint_glitches import glitch_warnings, without_glitches


@pytest.fixture(scope="module")
def person():
    simulated = Simulated.person("plug-in-gait", seconds=2)
    return replace(simulated, take=replace(simulated.take, points=simulated.take.metres, units="m"))


def extended(take, points):
    columns = np.stack(list(points.values()), axis=1).astype(np.float32)
    return replace(take, labels=(*take.labels, *points), points=np.hstack([take.points, columns]))


def at(take, *labels):
    return take.select(labels).points.astype(float).mean(axis=1)


def noisy(points, sigma=0.001):
    return points + np.random.default_rng(int(1e6 * abs(np.nansum(points)) + 1e6 * sigma)).normal(
        0, sigma, points.shape
    )


def in_pelvis(take, offset):
    """A fixed offset in the frame that gait labs build on the pelvis's markers."""
    origin = at(take, "LASI", "RASI")
    left = unit(at(take, "LASI") - at(take, "RASI"))
    up = unit(np.cross(origin - at(take, "LPSI", "RPSI"), left))
    return origin + offset[0] * left + offset[1] * np.cross(up, left) + offset[2] * up


def aside(take, layout=None):
    return set(find_off_skin(take, (), layout).labels)


def test_computed_points_are_known_by_name(person):
    computed = "midASIS|Mid_Shoulder|R_toe_proj|LKneeVirtual|COM|Pelvis Origin|x_Trunk|y_Trunk|z_Trunk|LFJC|HipCenter"
    computed += "|LFEMUR_X|LFEMUR_Y|LFEMUR_Z|midPSIS|LKneeAngles"
    markers = "MidThigh|R_MidFoot|LMID|Combat|T12|RHipFront|Topaz"
    names = f"{computed}|{markers}".split("|")
    take = extended(person.take, {name: noisy(at(person.take, "T10"), 0.002 + n / 1e3) for n, name in enumerate(names)})
    assert aside(take) == set(computed.split("|"))


@pytest.mark.parametrize(
    "name", ["R_HJC", "RHJC_reg", "rHJC", "HJC_R", "V_R.Hip_JC", "Ann:RHJC", "RightHipJointCenter", "hip_centre_r"]
)
def test_a_joint_centre_is_known_by_name(person, name):
    take = extended(person.take, {name: noisy(true_keypoints(person, ["hip_r"])[:, 0])})
    assert {label: site.label for label, site in prepare(take, Options()).match.keypoints.items()} == {name: "hip_r"}


def test_a_marker_of_a_series_is_no_copy_of_its_neighbour(person):
    beside = {name: noisy(at(person.take, "LTHI") + 0.01 * (n + 2), 0.002) for n, name in enumerate(["M1", "M11"])}
    assert aside(extended(person.take, beside)) == {"M11"}
    assert aside(extended(person.take, beside | {"M10": noisy(at(person.take, "RTHI") + 0.03)})) == set()


def test_computed_points_are_known_by_geometry(person):
    take = person.take
    computed = {
        "copy": at(take, "C7"),
        "shifted": at(take, "LSHO") - (0, 0, 0.015),
        "between": at(take, "LASI", "RASI"),
        "rounded": (at(take, "LKNE", "LKNM") / 1e-4).round() * 1e-4,
        "along": 0.3 * at(take, "RKNE") + 0.7 * at(take, "RKNM"),
        "under": at(take, "LHEE") * (1, 1, 0),
        "carried": in_pelvis(take, (0.09, 0.06, -0.08)),
    }
    measured = {
        "near": noisy(at(take, "RANK") + np.array([0, 0, 0.05])),
        "plate": noisy(in_pelvis(take, (0, -0.05, 0))),
    }
    take = extended(take, computed | measured)
    assert aside(take) == set(computed)
    # Which of a dependent group is computed does not hang on the columns' order, if a layout knows the others.
    assert aside(take.select((*computed, *person.take.labels))) == set(computed)


def test_a_filled_marker_and_a_still_or_exact_take_have_no_computed_points(person):
    take = person.take
    carried = in_pelvis(take, (0.15, 0.05, 0.05))
    half_filled = np.where(np.arange(len(carried))[:, None] > 10, carried, noisy(carried))
    assert aside(extended(take, {"Extra": half_filled})) == set()
    assert aside(extended(take, {"L_iliac_crest": carried})) == set()
    own = replace(take, labels=tuple(f"{name}q" for name in take.labels))
    still = np.repeat(np.nanmean(own.points[:5], axis=0, keepdims=True), 50, axis=0)
    assert aside(replace(own, points=still)) == set()
    assert aside(replace(own, points=noisy(still, 3e-5))) == set()


def test_a_joints_name_is_a_centres_only_by_geometry(person):
    take = person.take
    renamed = {"LKNE": "l knee 1", "RKNE": "r knee 1"}
    take = replace(take, labels=tuple(renamed.get(name, name) for name in take.labels))
    centres = {
        "l hip": in_pelvis(take, (0.09, 0.06, -0.08)),
        "l knee": noisy(at(take, "l knee 1", "LKNM")),
        "r knee": noisy(at(take, "r knee 1", "RKNM")),
    }
    match = prepare(extended(take, centres), Options()).match
    assert set(match.keypoints) == set(centres)
    assert {"LANK", "RELB"} <= set(match.sites)
    assert not set(centres) & set(match.sites)


def test_a_joints_marker_that_was_filled_in_is_no_centre(person):
    take = person.take
    points = take.points.copy()
    points[:, take.labels.index("LANK")] = at(take, "LMED") + 0.07 * unit(at(take, "LANK") - at(take, "LMED"))
    take = replace(take, points=points.astype(float))
    assert aside(extended(take, {"Extra": noisy(at(take, "T10") + 0.05)})) == set()


@pytest.mark.parametrize("name", ["field/child_gait.c3d", "formats/sample28_type1.c3d"])
def test_real_centres_are_found_in_a_scenes_order_and_with_a_saved_performers_layout(takes, name):
    take = read_recording(takes.parent / name)
    found = find_off_skin(take, ())
    assert sorted(found.centres.values()) == [f"{part}_{side}" for part in ("ankle", "hip", "knee") for side in "lr"]
    markers = Layout("own", "", tuple(Site(label, (0, 0, 1)) for label in take.labels if label not in found.labels))
    assert aside(take.select(tuple(sorted(take.labels)))) == aside(take, markers) == set(found.labels)


def test_a_layout_of_ones_own_keeps_its_markers(person):
    take = extended(person.take, {"MidPelvis": noisy(at(person.take, "SACR") + 0.03)})
    assert aside(take) == {"MidPelvis"}
    assert aside(take, Layout("own", "", (Site("MidPelvis", (0, 0.09, 1)),))) == set()


def test_joint_centres_follow_their_joints_and_the_rest_is_left_out(person):
    joints = {"LHJC": "hip_l", "RHJC": "hip_r", "LKJC": "knee_l", "RKJC": "knee_r"}
    centres = dict(zip(joints, true_keypoints(person, joints.values()).swapaxes(0, 1)))
    others = {f"Axis_{axis}": in_pelvis(person.take, offset) for axis, offset in zip("XYZ", 0.2 * np.eye(3))}
    solution = solve(
        extended(person.take, centres | others | {"LAJC": centres["LKJC"], "RAJC": centres["RKJC"]}),
        Options(mute=("LAJC",)),
    )
    report = solution.report
    assert (report["joint_centres"], report["computed_points"]) == (joints, [*others, "RAJC"])
    assert (report["unknown_markers"], report["props"], report["muted_markers"]) == ([], {}, ["LAJC"])
    assert not set(joints) & set(solution.performer.placements)
    assert max(report["markers"][name]["mean_error_mm"] for name in joints) < 5
    assert person.vertex_errors(solution).mean() < 0.012


@pytest.mark.parametrize("name", VOCABULARIES)
def test_keypoints_are_known_by_their_company(person, name):
    labels = VOCABULARIES[name]
    match = prepare(keypoint_take(person, labels, noise=0.005), Options()).match
    assert (match.layout.name, match.sites, match.mirrored) == ("keypoints", {}, False)
    named = {label: keypoint for label, keypoint in labels.items() if not keypoint.startswith("?")}
    assert {label: site.label for label, site in match.keypoints.items()} == named


def test_markers_with_the_names_of_joints_are_no_keypoints(person):
    names = {"SHO": "Shoulder", "ELB": "Elbow", "WRA": "Wrist", "KNE": "Knee", "ANK": "Ankle", "TOE": "Toe"}
    take = person.take.select(tuple(side + name for name in names for side in "LR"))
    take = replace(take, labels=tuple(name[0] + names[name[1:]] for name in take.labels))
    trochanters = {
        "LHip": in_pelvis(person.take, (0.18, 0.1, -0.08)),
        "RHip": in_pelvis(person.take, (-0.18, 0.1, -0.08)),
    }
    match = prepare(extended(take, {name: noisy(points) for name, points in trochanters.items()}), Options()).match
    assert (match.layout.name, match.keypoints) == ("helen-hayes", {})


def test_keypoints_beside_markers_are_left_out(person):
    detected = keypoint_take(person, noise=0.01)
    prepared = prepare(extended(person.take, dict(zip(detected.labels, detected.points.swapaxes(0, 1)))), Options())
    assert (set(prepared.match.labels), prepared.take.computed) == (set(person.take.labels), detected.labels)


def test_mirrored_keypoints_and_two_people(person):
    take = keypoint_take(person, COCO, noise=0.005)
    mirrored = prepare(replace(take, points=take.points * np.float32([-1, 1, 1])), Options()).match
    assert (mirrored.mirrored, mirrored.keypoints["left_knee"].label) == (True, "knee_r")
    labels = tuple(f"{name}_{label}" for name in ("Ann", "Bo") for label in take.labels)
    pair = replace(take, labels=labels, points=np.hstack([take.points, take.points + np.float32([2, 0, 0])]))
    assert [match.subject for match in label(pair).matches] == ["Ann", "Bo"]


def test_keypoints_give_the_pose_and_an_average_build(person, tmp_path):
    take = keypoint_take(person, HALPE, noise=0.012)
    write_recording(take, tmp_path / "keypoints.trc")
    solution = solve(read_recording(tmp_path / "keypoints.trc"))
    performer = solution.performer
    assert abs(performer.height - performer.body.height(person.shape)) < 0.04
    assert 22 < performer.mass / performer.height**2 < 29
    assert "the build is average" in "\n".join(take_lines(solution.report))
    model = solution.model_take()
    true = true_keypoints(person, [HALPE[name] for name in model.labels])
    assert length(model.metres - true).mean() < 0.6 * length(take.points - true).mean()
    assert solution.contacts[:15, :4].all()


def test_keypoints_take_a_given_mass_and_give_no_layout(person):
    take = keypoint_take(person, COCO, noise=0.005).between(1, 15)
    assert solve(take, Options(mass=105)).performer.mass == pytest.approx(105, abs=1)
    with pytest.raises(FleshoutError, match="joints and no markers"):
        measured_layout(label(take), Options(), "own")


def test_a_leap_of_all_keypoints_and_a_step_of_one_are_smoothed():
    times = np.arange(120)[:, None, None] / 60
    names = list(HALPE.values())[:9]
    true = np.tile(times * (1.2, 0, 0), (1, 9, 1))
    np.testing.assert_allclose(without_glitches(true, names, 60), true, atol=1e-6)
    damaged = true.copy()
    damaged[30:33] += 0.3
    damaged[80:, 4] += 0.15
    assert length(np.diff(without_glitches(damaged, names, 60), 2, axis=0)).max() < 0.01


def test_legs_that_a_detector_exchanges_are_put_back(person):
    names = list(HALPE.values())
    true = true_keypoints(person, names)
    damaged = true.copy()
    damaged[20:25] = true[20:25, side_swaps(names)[2]]
    assert length(damaged - true).max() > 0.2
    steady = without_glitches(damaged, names, 30)
    assert np.nanmax(length(steady - true)[18:27]) < 0.03
    assert "jump in frames 21 to 25," in glitch_warnings(damaged, steady, person.take)[0]


def test_the_keypoints_of_one_picture_are_refused(person):
    take = keypoint_take(person, noise=0.005)
    with pytest.raises(FleshoutError, match="no depth; solve their video"):
        solve(replace(take, points=take.points * np.float32([1, 0, 1])))


def test_the_floor_under_keypoints_is_levelled_but_stairs_are_not():
    along = np.linspace(0, 5, 200)
    feet = np.stack([along, 0 * along, abs(np.sin(5 * along)) * 0.03], axis=1)[:, None]
    assert find_keypoint_tilt(feet + along[:, None, None] * (0, 0, 0.04), np.zeros((1, 3)))[0] == pytest.approx(
        0.04, abs=0.005
    )
    assert find_keypoint_tilt(feet + along[:, None, None] * (0, 0, 0.5), np.zeros((1, 3))) == (0, 0)
    assert find_keypoint_tilt(feet, np.zeros((1, 3))) == (0, 0)


def test_a_performer_from_keypoints_is_said_to_have_a_guessed_build(solution):
    known = replace(solution.performer, layout="keypoints", placements={})
    options = Options(relabel=False, tissue=False, contacts=False)
    (again,) = solve_all(solution.take.between(1, 5), options, performers={"": known})
    assert [warning for warning in again.warnings if "came from keypoints" in warning]
