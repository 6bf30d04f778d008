"""Equipment, faces, muted points and unknown points beside a performer."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy.spatial.transform import Rotation
from support import SHARED, with_prop

from fleshout.solver.body.model import load_body
from fleshout.solver.capture.layout_lookup import find_layout
from fleshout.solver.capture.recordings import read_recording
from fleshout.solver.capture.take import Take
from fleshout.solver.errors import FleshoutError
from fleshout.solver.labeling.inference.network import load_labeler
from fleshout.solver.labeling.skin_places import across_trunk
from fleshout.solver.labeling.stand_offs import FREE_SIGMA
from fleshout.solver.labeling.vetting.equipment_detection import find_equipment
from fleshout.solver.labeling.vetting.equipment_words import names_equipment
from fleshout.solver.labeling.vetting.marker_evidence import MarkerEvidence
from fleshout.solver.labeling.vetting.performer_check import are_people
from fleshout.solver.labeling.vetting.probation import DEEPEST, MOST_DRIFT
from fleshout.solver.labeling.vetting.reference_body import ReferenceBody
from fleshout.solver.options import Options
from fleshout.solver.pipeline import label

BODY_LABELS = ["LASI", "RASI", "LKNE", "RKNE", "LANK", "RANK", "LTOE", "RTOE", "C7", "STRN", "LELB", "RELB"]
LEG_LABELS = [side + name for side in "LR" for name in ("THI", "KNE", "SHN", "ANK", "HEE", "TOE", "MT5")]
FIRST = 100  # the frame of the routine at which the short take starts
SITES = {site.label: site for site in find_layout("cmu").sites}


@pytest.fixture(scope="module")
def short(truth):
    """Two seconds of the routine in which all of the body moves, in metres and at 15 frames a second."""
    take = truth.take.between(FIRST, FIRST + 59)
    return Take("short.c3d", take.labels, take.metres[::2], take.rate / 2)


def beside(take, labels, points):
    points = np.concatenate([take.metres, points], axis=1).astype(np.float32)
    return replace(take, labels=(*take.labels, *labels), points=points)


def without(take, labels):
    return take.select(tuple(label for label in take.labels if label not in labels))


def nameless(count, first=0):
    return [f"*{number}" for number in range(first, first + count)]


def carried(truth, joint, rest_points):
    """The (F, N, 3) tracks, in the frames of `short`, of points that one bone carries."""
    body, rows = load_body(), slice(FIRST - 1, FIRST + 59, 2)
    weights = np.zeros((len(rest_points), len(body.parents)))
    weights[:, body.joint_index(joint)] = 1
    tracks = body.skin(truth.shape, truth.rotations[rows], truth.translations[rows], np.array(rest_points), weights)
    return tracks + np.random.default_rng(0).normal(0, 0.0003, tracks.shape)


def rest_joint(truth, body, joint):
    return body.rest_joints(truth.shape)[body.joint_index(joint)]


def robot_arm(frame_count, base):
    """Four rigid links of four markers, which swing about their hinges."""
    seconds = np.linspace(0, 2, frame_count)
    origins, turn, links = np.tile(base, (frame_count, 1)), Rotation.identity(frame_count), []
    for number, (axis, size) in enumerate(zip("zyyx", (0.35, 0.42, 0.38, 0.18))):
        angles = 0.4 + 0.6 * np.sin(seconds * (1 + 0.4 * number) + number)
        turn = turn * Rotation.from_euler(axis, angles[:, None])
        markers = [(0.06, 0, 0.2 * size), (-0.04, 0.05, 0.5 * size), (0, -0.06, 0.8 * size), (0.05, 0.03, size)]
        links += [origins + turn.apply(marker) for marker in markers]
        origins = origins + turn.apply((0, 0, size))
    return np.stack(links, axis=1)


def site_under(labelling, track):
    """The site of the marker that has this (F, 3) track, or None if no performer has it."""
    for match in labelling.matches:
        for name, site in (match.sites | match.fingers).items():
            if (np.abs(labelling.take.select((name,)).metres[:, 0] - track) < 1e-5).all(axis=1).mean() > 0.5:
                return site
    return None


def evidence(tracks, site_labels, known, agreement=0.95):
    """Markers that lie on the skin at these sites of CMU's layout. The first `known` of them have labels."""
    count = len(site_labels)
    sites = [SITES[name] for name in site_labels]
    heights = np.array([0.0085 + site.lift for site in sites])
    places = np.array([site.position for site in sites])
    return MarkerEvidence(
        tracks, sites, np.arange(count) < known, np.zeros(count, bool), np.full(count, agreement), heights, places
    )


def test_a_rigid_trio_inside_the_body_is_no_prop(truth, body, short):
    centre = rest_joint(truth, body, "pelvis")
    trio = carried(truth, "pelvis", centre + np.array([(0, 0, 0), (0.05, 0, 0.02), (-0.05, 0.02, 0.02)]))
    labelling = label(beside(short, ["P1", "P2", "P3"], trio))
    assert not labelling.props
    assert set(labelling.matches[0].sites) == set(short.labels)


def test_equipment_is_known_by_its_words():
    names = """LWHEEL WheelchairRearR R_PEDAL_TOE FP1_corner2 force_plate_a LBlock CrutchTipL ChairLeg1 Sword:Tip
        ClubHead boite:gauche Treadmill_FL Robot:Elbow BALL1 Foil_tip HeadTube Stylus1 SeatL SeatR"""
    labels = np.array([*BODY_LABELS, *names.split()])
    assert labels[names_equipment(labels.tolist())].tolist() == names.split()


def test_the_body_has_balls_plates_and_blades_too():
    labels = "LBall RBall L_Foot_Ball pRightBallHand ThighPlate1 Board1_2 ShoulderBlade r_bar_1 LToeBox Batman:T10"
    assert not names_equipment([*BODY_LABELS, *labels.split()]).any()


@pytest.mark.parametrize("names", [BODY_LABELS, [f"M{number}" for number in range(20)]])
def test_a_performer_may_be_called_walker(names):
    labels = [*(f"Walker:{name}" for name in names), "Cane1"]
    assert names_equipment(labels).tolist() == [False] * len(names) + [True]


@pytest.mark.parametrize("kind", ["crutches", "blocks", "legs"])
def test_legs_bend_and_move_as_equipment_does_not(short, kind):
    upper = without(short, LEG_LABELS)
    leg_sites = ["LKNE", "LSHN", "LANK", "LTOE", "RKNE", "RSHN", "RANK", "RTOE"]
    rod = np.array([(0.04, 0, -0.1), (-0.03, 0.03, -0.35), (0.03, 0, -0.55), (0, 0, -0.78)])
    hands = np.nan_to_num(short.select(("LFIN", "RFIN")).metres)
    crutches = (hands[:, :, None] + rod).reshape(-1, 8, 3)
    tracks = {
        "crutches": crutches,
        "blocks": crutches[:1].repeat(len(crutches), 0),
        "legs": short.select(tuple(leg_sites)).metres,
    }
    markers = evidence(np.hstack([upper.metres, tracks[kind]]), [*upper.labels, *leg_sites], len(upper.labels))
    found = find_equipment(markers, np.zeros(len(markers.sites), bool), crutches[:, :0])
    assert found.markers.tolist() == [False] * len(upper.labels) + [kind != "legs"] * 8


@pytest.mark.parametrize("leg, rest, is_false", [(0.35, 0.98, True), (0.35, 0.6, False), (0.98, 0.98, False)])
def test_a_limb_that_alone_is_doubted_is_a_machine(short, leg, rest, is_false):
    is_leg = np.array([name in LEG_LABELS and name[0] == "R" for name in short.labels])
    markers = replace(evidence(short.metres, short.labels, 0), agreements=np.where(is_leg, leg, rest))
    found = find_equipment(markers, np.zeros_like(is_leg), short.metres[:, :0])
    assert found.markers[is_leg].tolist() == [is_false] * 7


def test_a_person_may_stand_still_but_is_no_rigid_thing_that_travels(short):
    performer = evidence(short.metres, short.labels, len(short.labels))
    posture = np.nanmedian(short.metres[:5], axis=0)[None].repeat(30, axis=0)
    still = evidence(posture, short.labels, 0)
    carried_about = evidence(posture + np.linspace(0, 1, 30)[:, None, None], short.labels, 0)
    doubted = evidence(short.metres, short.labels, 0, agreement=0.3)
    small = evidence(short.metres / 10, short.labels, 0)
    assert are_people([performer, still, carried_about, doubted, small]) == [True, True, False, False, False]
    assert are_people([doubted]) == [True]


def test_a_robot_arm_is_no_second_performer(short):
    base = np.nanmean(short.metres, axis=(0, 1)) * (1, 1, 0) + (1.2, 0.4, 0.3)
    take = beside(short, [f"Iiwa:{a}{b}" for a in "qxzj" for b in "vwky"], robot_arm(len(short.points), base))
    labelling = label(take)
    assert [set(match.labels) for match in labelling.matches] == [set(short.labels)]
    assert sorted(map(len, labelling.props.values())) == [4, 4, 4, 4]


def test_a_second_performer_may_be_raw_partial_and_still(short):
    upper = without(short, LEG_LABELS)
    posture = np.nanmedian(upper.metres[:5], axis=0) + np.array([1.8, 0, 0])
    swaying = posture + np.random.default_rng(0).normal(0, 0.0005, upper.points.shape)
    first, second = label(beside(short, nameless(len(posture)), swaying)).matches
    assert len(first.labels) == len(short.labels)
    assert len(second.labels) >= len(posture) - 1


def test_a_raw_sword_is_one_prop_and_no_part_of_the_hand(truth, body, short):
    grip = rest_joint(truth, body, "middle_01_r") - (0, 0, 0.03)
    along = [
        (0, 0.12, 0),
        (0.1, -0.09, 0),
        (-0.1, -0.09, 0),
        (0, -0.1, 0.03),
        *((0.02, -y, 0) for y in (0.3, 0.45, 0.6, 0.8, 1)),
    ]
    sword = carried(truth, "hand_r", grip + along)
    labelling = label(beside(short, nameless(9), sword))
    assert [set(match.labels) for match in labelling.matches] == [set(short.labels)]
    assert list(map(len, labelling.props.values())) == [9]


def test_an_unknown_point_has_the_say_that_it_has_earned(truth, body, short):
    vertices = body.rest_vertices(truth.shape)
    anchors = body.skin_at(SITES["LTHI"].position + np.array([(0, 0, 0.06), (0, 0, -0.04)]))
    markers = anchors.blend(vertices) + anchors.blend(body.surface.normals(vertices)) * [[0.0085], [0.1]]
    hip, knee = (rest_joint(truth, body, joint) for joint in ("thigh_r", "calf_r"))
    on_skin, on_wand = carried(truth, "thigh_l", markers).swapaxes(0, 1)
    inside = carried(truth, "thigh_r", [0.7 * hip + 0.3 * knee])[:, 0]
    take = beside(short, ["Qa", "Xb", "Zc"], np.stack([on_skin, on_wand, inside], axis=1))
    labelling = label(take)
    assert site_under(labelling, on_skin).lift_sigma < 0.015
    assert site_under(labelling, on_wand).lift_sigma == FREE_SIGMA
    assert site_under(labelling, on_wand).lift == pytest.approx(0.09, abs=0.025)
    assert site_under(labelling, inside) is None


def test_a_body_that_is_fitted_without_a_point_tells_how_it_rides(truth, body, short):
    hip, knee = (rest_joint(truth, body, joint) for joint in ("thigh_r", "calf_r"))
    inside = carried(truth, "thigh_r", [0.7 * hip + 0.3 * knee])[:, 0]
    wandering = inside + np.random.default_rng(0).normal(0, 0.1, inside.shape)
    sites = [SITES[name] for name in short.labels]
    cpu = torch.device("cpu")
    reference = ReferenceBody(sites, short.metres, load_labeler(cpu).patches, Options(), cpu)
    assert reference.attachment_of(inside).height < -DEEPEST
    assert reference.attachment_of(inside).drift < MOST_DRIFT < reference.attachment_of(wandering).drift


def test_markers_that_straddle_the_back_are_on_the_belly_too(body):
    back = body.skin_at([(x, 0.2, z) for x in (-0.03, 0.03) for z in (1.05, 1.12)]).blend(body.template)
    moves = across_trunk(back, np.array([0.06, -0.05, 0.06, -0.05]))
    assert list(moves) == [1, 3]
    assert all(place[1] < back[number, 1] - 0.15 for number, place in moves.items())
    assert not across_trunk(back, np.array([0.01, -0.05, 0.01, -0.05]))


def test_a_marker_on_a_long_wand_is_no_ghost(truth, body, short):
    skin = body.skin_at([SITES["LKNE"].position]).blend(body.rest_vertices(truth.shape))[0]
    wand = carried(truth, "calf_l", [skin + np.array([0.15, 0, -0.15])])
    raw = replace(short, labels=tuple(nameless(len(short.labels))))
    labelling = label(beside(raw, ["*99"], wand))
    assert site_under(labelling, wand[:, 0]).lift_sigma == FREE_SIGMA
    assert len(labelling.matches[0].labels) == len(short.labels) + 1


@pytest.mark.parametrize("count, labelled", [(12, True), (100, False)])
def test_a_face_turns_the_head_at_most(truth, body, short, count, labelled):
    vertices = body.rest_vertices(truth.shape)
    from_top = vertices[:, 2].max() - vertices[:, 2]
    skin = vertices[
        (from_top > 0.07) & (from_top < 0.22) & (vertices[:, 1] < rest_joint(truth, body, "head")[1] - 0.05)
    ]
    chosen = [skin[:, 1].argmin()]
    while len(chosen) < count:
        chosen.append(np.linalg.norm(skin[:, None] - skin[chosen], axis=2).min(axis=1).argmax())
    face = carried(truth, "head", skin[chosen])
    names = [f"{word}_{number}" for number in range(count // 3) for word in ("Brow", "Cheek", "Lip")]
    labelling = label(beside(short, names if labelled else nameless(count), face))

    (match,) = labelling.matches
    kept = [site for label, site in match.sites.items() if label not in short.labels]
    assert set(short.labels) <= set(match.sites)
    assert len(kept) <= 3
    assert all(site.lift_sigma >= FREE_SIGMA and site.position[2] > SITES["C7"].position[2] for site in kept)
    assert not labelling.props
    assert len(labelling.unexplained) < 0.05 * count  # the verdict counts those against the solve


def test_a_face_alone_is_no_performer():
    path = SHARED / "formats" / "sample29_Facial-Sing.c3d"
    if not path.exists():
        pytest.skip("needs the real takes in ../shared")
    with pytest.raises(FleshoutError, match="No performer"):
        label(read_recording(path).between(1, 30))


@pytest.mark.parametrize("relabel", [True, False])
def test_muted_points_make_no_prop_and_join_none(short, relabel):
    take = with_prop(short)

    def props(*muted):
        return label(take, Options(mute=muted, relabel=relabel)).props

    assert props("Sword4") == {"Sword": ("Sword1", "Sword2", "Sword3")}
    assert props("Sword1", "Sword2", "Sword3") == {}


def test_a_take_with_muted_points_is_labelled_as_one_that_never_had_them(truth, body, short):
    half_labelled = replace(short, labels=(*short.labels[:-4], *nameless(4)))
    strays = carried(truth, "pelvis", rest_joint(truth, body, "pelvis") + 0.08 * np.eye(3))
    names = [f"Q{number}" for number in range(3)]
    muted = label(beside(half_labelled, names, strays), Options(mute=tuple(names)))
    clean = label(half_labelled)
    assert muted.matches[0].sites == clean.matches[0].sites
    assert muted.props == clean.props == {}
