import csv
import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from support import run

from fleshout.cli.batch.folder import Item
from fleshout.cli.batch.groups import find_groups
from fleshout.cli.batch.index import Row, write_index
from fleshout.cli.batch.records import read_record
from fleshout.solver.body.reshaping import reshaped
from fleshout.solver.capture.layout_lookup import find_layout
from fleshout.solver.capture.recordings import write_recording
from fleshout.solver.capture.take import Notes
from fleshout.solver.errors import FleshoutError
from fleshout.solver.geometry.rotations import quaternions_from_rotvecs
from fleshout.solver.judging.judged_body import JudgedBody
from fleshout.solver.judging.marker_signs import (
    certainty_sign,
    invented_sign,
    left_out_sign,
    mean_error_sign,
    missed_sign,
    placement_signs,
)
from fleshout.solver.judging.motion_verdicts import judge_clip, judge_video
from fleshout.solver.judging.pose_signs import pose_signs
from fleshout.solver.judging.shape_signs import shape_signs
from fleshout.solver.judging.support_signs import support_signs
from fleshout.solver.judging.verdict import Scale, Verdict, weigh
from fleshout.solver.options import Options
from fleshout.solver.performer import read_performer
from fleshout.solver.pipeline import calibrate_performer, solve
from fleshout.solver.reports.page import report_page
from fleshout.solver.reports.verdict_lines import verdict_lines
from fleshout.solver.solution import read_solution

DATA = Path(__file__).parent / "data"
ON_ITS_SIDE = (0, np.pi / 2, 0)
PRONE = (np.pi / 2, 0, 0)
INVERTED = (np.pi, 0, 0)
SEATED = {"hip_?.flex": 1.5, "knee_?.flex": 1.5}
ARMS_UP = {"shoulder_?.raise": 2.1}


def posed(performer, angles=None, turn=(0, 0, 0), clearance=0.0):
    """One pose, held with its lowest skin so many metres above the floor."""
    body = performer.body
    rotations = body.local_rotations(body.named_angles(angles or {})[None])
    rotations[:, 0] = quaternions_from_rotvecs(np.array(turn, float))
    lowest = body.pose_vertices(performer.shape, rotations, np.zeros((1, 3)))[..., 2].min()
    return JudgedBody(performer, rotations, np.array([[0, 0, clearance - lowest]]), np.ones(len(body.parents), bool))


def doubt(signs):
    """The kind of the strongest reason, or None for a good body."""
    return next((reason.kind for reason in weigh(signs).reasons), None)


def cloud_like(take):
    rng = np.random.default_rng(1)
    places = rng.uniform(0, (1000, 1000, 1800), take.points.shape[1:])
    return replace(take, name="cloud.c3d", points=(places + rng.normal(0, 1, take.points.shape)).astype(np.float32))


def test_a_tidy_take_is_good_and_has_no_warning(solution):
    assert (solution.verdict, solution.warnings) == (Verdict("good"), ())
    assert verdict_lines(solution.report) == ["Verdict: good"]


def test_weak_signs_add_up_and_only_a_hopeless_one_fails():
    def signs(*values):
        return [Scale(usual=10, limit=8, hopeless=2).sign(value, str(value), "", "") for value in values]

    assert [weigh(signs(*values)).grade for values in ([8.4, 99], [8.4, 8.6], [3, 3, 3], [2])] == [
        "good",
        "doubtful",
        "doubtful",
        "failed",
    ]
    assert [reason.kind for reason in weigh(signs(9.9, 7, 6)).reasons] == ["6", "7"]
    assert weigh(signs(np.nan)).grade == "doubtful"


def test_the_angles_are_found_again_from_the_rotations(body, solution):
    angles = {"hip_l.flex": 1.0, "shoulder_r.twist": -0.7, "forearm_l.twist": 0.5, "spine_02.lean": 0.2}
    np.testing.assert_allclose(posed(solution.performer, angles).angles[0], body.named_angles(angles), atol=1e-3)


@pytest.mark.parametrize(
    ("angles", "turn", "clearance", "seconds", "kind"),
    [
        ({}, (0, 0, 0), 0, 5, None),
        ({}, (0, 0, 0), -0.3, 5, "buried"),
        ({}, (0, 0, 0), 0.4, 5, "hanging"),
        ({}, (0, 0, 0), 0.4, 0.5, None),  # a jump
        (SEATED, (0, 0, 0), 0.4, 5, None),  # a high seat
        ({}, PRONE, -0.05, 5, None),
        ({}, ON_ITS_SIDE, -0.16, 5, "buried"),
        ({}, ON_ITS_SIDE, 0.2, 5, "sideways"),
        ({}, INVERTED, 0, 5, "inverted"),
        (ARMS_UP, INVERTED, 0, 5, None),  # a handstand
    ],
)
def test_a_body_needs_support(solution, angles, turn, clearance, seconds, kind):
    judged = posed(solution.performer, angles, turn, clearance)
    signs = support_signs(judged, seconds, has_set=False)
    assert doubt(signs) in ((kind, "lying") if kind else (None,))
    assert support_signs(judged, seconds, has_set=True) == []


@pytest.mark.parametrize(
    ("angles", "kind"),
    [
        ({}, None),
        (SEATED, None),
        ({"spine_01.flex": -0.6, "spine_02.flex": 0.7, "spine_03.flex": -0.5, "spine_0?.twist": 0.4}, "pose"),
        ({"elbow_?.carry": 0.33, "knee_?.lean": 0.27}, "limits"),
        ({"hip_?.abduct": -0.3}, "penetration"),
    ],
)
def test_contorted_limbs_are_doubted_unless_they_are_invented(solution, angles, kind):
    judged = posed(solution.performer, angles)
    assert doubt(pose_signs(judged, "")) == kind
    assert doubt(pose_signs(replace(judged, measured=~judged.measured), "")) is None


@pytest.mark.parametrize(
    ("height", "mass", "kind"),
    [(1.45, 38, None), (2.0, 95, None), (1.7, 115, None), (1.75, 38, "thin"), (2.45, 130, "tall")],
)
def test_only_a_shape_that_no_one_has_is_doubted(body, solution, height, mass, kind):
    usual = reshaped(body.shape_means[0], "neutral", height, 22 * height**2, 0)
    halfway = reshaped(usual, "neutral", height, (mass + body.mass(usual)) / 2, 0)
    shape = 2 * halfway - usual  # reshaping alone keeps to the masses that people have
    reasons = weigh(shape_signs(posed(replace(solution.performer, shape=shape)), "")).reasons
    assert kind in [reason.kind for reason in reasons] if kind else not reasons


def test_markers_off_their_sites_or_inside_the_skin_are_doubted(body, solution):
    performer = solution.performer
    sites = {site.label: site for site in find_layout("cmu").sites if site.label in solution.sites}
    assert doubt(placement_signs(posed(performer), sites, "")) is None

    legs = {a + part: b + part for part in ("KNE", "ANK", "HEE", "TOE") for a, b in ("LR", "RL")}
    crossed = {label: performer.placements[legs.get(label, label)] for label in sites}
    assert doubt(placement_signs(posed(replace(performer, placements=crossed)), sites, "")) == "misplaced"

    stouter = reshaped(performer.shape, performer.sex, performer.height, performer.mass + 45, 0)
    assert doubt(placement_signs(posed(replace(performer, shape=stouter)), sites, "")) in ("inside", "off_skin")


def test_a_limb_that_is_missed_for_a_second_is_doubted_but_one_lost_marker_is_not():
    labels = [f"M{number}" for number in range(40)]
    errors = np.full((6000, 40), 0.003)
    errors[:, 7] = 0.8
    assert weigh([mean_error_sign(errors), missed_sign(labels, errors, (1, 100))]).grade == "good"
    errors[:, 7] = np.nan
    errors[500:600, :3] = 0.2
    (reason,) = weigh([mean_error_sign(errors), missed_sign(labels, errors, (1, 100))]).reasons
    assert reason.cause == "the body does not follow M0, M1, M2 in frames 501 to 600"


def test_a_body_that_leaves_out_or_invents_most_is_doubted(body, solution):
    judged = posed(solution.performer)
    on_skin = judged.skin[:, ::20][:, :15]
    labels = [f"M{number}" for number in range(15)]
    assert doubt([left_out_sign(judged, labels, on_skin, 15)]) == "left_out"
    assert doubt([left_out_sign(judged, labels, on_skin + np.array([0, 2, 0]), 15)]) is None

    seen = np.ones((100, 20), bool)
    legs = body.lineage[[body.joint_index("ball_l"), body.joint_index("ball_r")]].any(axis=0)
    assert doubt([invented_sign(replace(judged, measured=legs), seen)]) is None
    assert doubt([invented_sign(replace(judged, measured=body.lineage[1]), seen)]) == "invented"
    seen[10:] = False
    assert doubt([invented_sign(judged, seen)]) == "invented"


def test_labels_that_the_labeler_is_unsure_of_are_doubted():
    assert doubt([certainty_sign(0.55)]) == "unsure"
    assert doubt([certainty_sign(0.85)]) is None


def test_video_and_clips_are_judged_by_what_applies_to_them(body, solution):
    errors = np.full((solution.frame_count, 25), 0.015)
    assert judge_video(solution, errors, has_set=False).grade == "good"
    assert judge_video(solution, 4 * errors, has_set=False).reasons[0].kind == "fit"

    flying = posed(solution.performer, turn=PRONE, clearance=3)
    flight = replace(solution, rotations=flying.rotations, translations=flying.translations)
    assert [judge_clip(flight, is_up_given).grade for is_up_given in (False, True)] == ["good", "doubtful"]
    backwards = body.local_rotations(body.named_angles({"knee_l.flex": -1.4})[None]).repeat(solution.frame_count, 0)
    (reason,) = judge_clip(replace(solution, rotations=backwards), is_up_given=False).reasons
    assert reason.cause == "the left leg is bent 58° further than a person's can be"


def test_a_cloud_fails(truth):
    with pytest.raises(FleshoutError, match=r"^No one body fits the markers of cloud\.c3d"):
        solve(cloud_like(truth.take.between(1, 20)))


def test_a_doubtful_solve_is_written_and_says_why_everywhere(truth, tmp_path, capfd):
    write_recording(truth.take.between(1, 20), tmp_path / "a.c3d")
    outputs = ("-o", tmp_path / "a.npz", "--report", tmp_path / "a.json")
    assert run("solve", tmp_path / "a.c3d", "--up=-Z", "--no-tissue", "--no-contacts", *outputs) == 0
    verdict = read_solution(tmp_path / "a.npz").verdict
    kind, cause, advice = verdict.reasons[0]
    assert (verdict.grade, kind, advice, "upside down" in cause) == ("doubtful", "buried", "check the up axis", True)
    sentence = f"{cause[1:]}; {advice}."
    assert f"Verdict: doubtful\n  T{sentence}" in capfd.readouterr().out
    assert sentence in (tmp_path / "a.html").read_text("utf-8")
    report = json.loads((tmp_path / "a.json").read_text("utf-8"))
    assert (report["verdict"], report["reasons"][0], report["warnings"]) == (
        "doubtful",
        verdict.reasons[0]._asdict(),
        [],
    )
    assert run("export", tmp_path / "a.npz", "-o", tmp_path / "b.npz") == 0
    assert f"The solve is doubtful. T{sentence}" in capfd.readouterr().out


def test_a_version_4_solve_has_its_verdict_and_an_earlier_one_has_none():
    stored = read_solution(DATA / "solve-4.npz")
    assert (stored.verdict.grade, stored.verdict.reasons[0].kind, stored.report["version"]) == ("doubtful", "buried", 2)
    assert stored.between(2, 3).verdict == stored.verdict
    earlier = read_solution(DATA / "solve-3.npz")
    assert (earlier.verdict, verdict_lines(earlier.report)) == (None, [])


def test_a_label_in_a_reason_stays_text(solution):
    reason = {"kind": "missed", "cause": "the body does not follow <b>x", "advice": "mute it"}
    assert "<b>x" not in report_page(solution.report | {"verdict": "doubtful", "reasons": [reason]})


def test_the_index_has_doubtful_takes_first_and_opens_a_version_1_record(tmp_path):
    rows = []
    for name in ("batch-record-1.json", "batch-record-2.json"):
        rows.append(Row(Item(Path("a.c3d"), name, name, tmp_path), "done", read_record(DATA / name)["bodies"][0]))
    assert "check the up axis" in write_index(tmp_path, rows).read_text("utf-8")
    with (tmp_path / "index.csv").open(encoding="utf-8-sig") as file:
        assert [(row["take"], row["verdict"]) for row in csv.DictReader(file)] == [
            ("batch-record-2.json", "doubtful"),
            ("batch-record-1.json", ""),
        ]


def test_no_take_bears_on_which_others_shape_a_performer():
    def group(count, without=None):
        names = [f"{number:02}.c3d" for number in range(count) if number != without]
        surveys = {
            Item(Path(name), name, name, Path("out")): {"performers": [["", "Ann", "cmu", 41]]} for name in names
        }
        return find_groups(surveys, "subject", None)[0]

    whole = group(20)
    for number, item in enumerate(whole.subjects):
        as_drawn = whole.without({item: "failed"}) if item in whole.calibrating else whole
        assert as_drawn.calibrating == group(20, without=number).calibrating


def test_bad_takes_in_a_batch_leave_the_others_their_performer(truth, tmp_path, capfd):
    take = replace(truth.take, notes=Notes(subjects=("Ann",)))
    good = [take.between(30, 41), take.between(140, 151)]
    stretched = replace(good[0], points=good[0].points * np.float32([1.6, 1, 1]))
    for name, each in {"a": cloud_like(good[0]), "b": good[0], "c": stretched, "d": good[1]}.items():
        write_recording(each, tmp_path / "takes" / f"{name}.c3d")
    out = tmp_path / "out"
    assert run("batch", tmp_path / "takes", "-o", out, "--format=npz", "--cores=1", "--no-tissue", "--no-contacts") == 1
    printed = capfd.readouterr()
    assert "3 of 4 takes are done, 1 doubtful, 1 failed" in printed.err
    assert printed.out.splitlines()[-1].startswith("Doubtful: c.c3d, as ")
    assert sorted(path.name for path in out.glob("*.npz")) == ["b.npz", "c.npz", "d.npz"]

    alone, _ = calibrate_performer(good, Options())
    np.testing.assert_allclose(read_performer(out / "performers" / "ann.json").shape, alone.shape, atol=1e-3)
    np.testing.assert_allclose(read_solution(out / "c.npz").performer.shape, alone.shape, atol=1e-3)


def test_the_index_says_what_was_invented_or_guessed(tmp_path):
    figures = read_record(DATA / "batch-record-2.json")["bodies"][0]
    figures |= {"layout": "keypoints", "invented": ["head", "left arm", "right arm"]}
    page = write_index(tmp_path, [Row(Item(Path("a.trc"), "a.trc", "a", tmp_path), "done", figures)]).read_text("utf-8")
    assert "No marker shows the head or arms" in page
    assert "the build is average" in page
    with (tmp_path / "index.csv").open(encoding="utf-8-sig") as file:
        assert next(csv.DictReader(file))["invented"] == "head; left arm; right arm"
