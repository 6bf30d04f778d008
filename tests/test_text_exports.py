"""The tables that Motive, QTM, Nexus and people's scripts write, and those tables saved again."""

import csv
import re
import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from support import ROOT, SHARED
from text_exports import (
    EXPORTS,
    as_text,
    marker_asset,
    motive,
    motive_rows,
    nexus,
    plain,
    posed_asset,
    qtm,
    saved,
)

from fleshout.solver.capture.formats.frame_times import frames_at_times, timed_rate
from fleshout.solver.capture.layout_lookup import is_example
from fleshout.solver.capture.recordings import read_recording
from fleshout.solver.capture.take import EventDetails, Notes, Take
from fleshout.solver.errors import FleshoutError
from fleshout.solver.options import Options

POINTS = np.random.default_rng(0).normal(500, 600, (6, 3, 3)).round(3).astype(np.float32)
POINTS[0, 2] = POINTS[2, 0] = np.nan
TAKE = Take("", ("Zoë:R.Knee", "Box_x", "L heel"), POINTS, 120, "mm", 5, notes=Notes(((0.05, "Hop"),)))


@pytest.fixture
def read(tmp_path):
    return lambda rows, **options: read_recording(saved(rows, tmp_path / "walk.csv"), Options(**options))


def assert_same(found, expected=TAKE):
    assert (found.labels, found.rate) == (expected.labels, expected.rate)
    np.testing.assert_allclose(found.points, expected.points, atol=1e-3)


def padded(rows):
    width = max(map(len, rows)) + 2
    return [[*row, *[""] * (width - len(row))] for row in rows]


def with_numbers(rows, spell):
    return [[spell(cell) if re.fullmatch(r"-?\d+\.\d+", str(cell)) else cell for cell in row] for row in rows]


RESAVED = {
    "as exported": lambda rows: as_text(rows).encode(),
    "as Unicode text": lambda rows: as_text(padded(rows), "\t", "\r\n").encode("utf-16"),
    "with a mark and no last line end": lambda rows: as_text(padded(rows), ",", "\r\n").rstrip().encode("utf-8-sig"),
    "quoted": lambda rows: as_text(padded(rows), quoting=csv.QUOTE_ALL).encode(),
    "in Germany": lambda rows: as_text(padded(with_numbers(rows, lambda cell: cell.replace(".", ","))), ";").encode(),
    "with quoted decimal commas": lambda rows: as_text(
        with_numbers(rows, lambda cell: cell.replace(".", ","))
    ).encode(),
    "in one column": lambda rows: as_text([[line] for line in as_text(rows).splitlines()]).encode(),
    "rounded": lambda rows: as_text(with_numbers(rows, lambda cell: f"{round(float(cell), 3):.10g}")).encode(),
    "with a title and empty rows": lambda rows: as_text(
        padded([["Gait lab, Tuesday"], *(each for row in rows for each in ([], row))]), line_end="\r"
    ).encode(),
}


@pytest.mark.parametrize("how", RESAVED)
@pytest.mark.parametrize("export", EXPORTS)
def test_an_export_is_read_however_it_was_saved_and_named(tmp_path, export, how):
    for suffix in (".CSV", ".tsv", ".txt", ".trc"):
        path = tmp_path / f"walk{suffix}"
        path.write_bytes(RESAVED[how](EXPORTS[export](TAKE)))
        take = read_recording(path)
        assert_same(take)
        assert (take.first_frame, take.units) == (5, "" if export == "plain" else "mm")
        assert take.events == ([] if export in ("motive", "plain") else [(pytest.approx(7), "Hop")])


@pytest.mark.parametrize("export", EXPORTS)
def test_an_export_that_is_cut_anywhere_in_its_frames_gives_no_wrong_number(tmp_path, export):
    text = as_text(EXPORTS[export](TAKE)).partition("\nModel Outputs")[0]
    path = tmp_path / "cut.csv"
    start = text.index("\n7,", text.index("heel")) + 2
    for length in range(start, len(text) - 15, 3):
        path.write_text(text[:length], "utf-8")
        is_in_last_cell = text[length:].partition("\n")[0].count(",") == 0
        if not (is_in_last_cell and export in ("nexus", "plain")):  # these do not say how many frames they have
            points = read_recording(path, Options(partial=True)).points
            np.testing.assert_allclose(points, POINTS[: len(points)])
        if not is_in_last_cell and text[length - 1] != "\n":
            with pytest.raises(FleshoutError, match=r"is cut off after \d.*--partial"):
                read_recording(path)


@pytest.mark.parametrize("export", EXPORTS)
def test_rows_that_are_left_out_are_gaps_and_thinned_rows_have_their_own_rate(read, export):
    rows = EXPORTS[export](TAKE)
    first = next(index for index, row in enumerate(rows) if row[:1] == [5] and len(row) > 9)
    gappy = POINTS.copy()
    gappy[1] = np.nan
    assert_same(read(rows[: first + 1] + rows[first + 2 :]), replace(TAKE, points=gappy))
    thinned = rows[:first] + rows[first : first + 6 : 2]
    assert_same(read(thinned, partial=True), replace(TAKE, points=POINTS[::2], rate=60))


@pytest.mark.parametrize("export", ["qtm", "nexus"])
def test_another_rate_keeps_events_on_their_frames(read, export):
    assert read(EXPORTS[export](TAKE), rate=30).events == [(pytest.approx(7), "Hop")]


def test_tables_beyond_the_limits_are_refused_before_they_are_parsed(tmp_path, monkeypatch):
    for module in ("limits", "formats.frame_rows"):
        monkeypatch.setattr(f"fleshout.solver.capture.{module}.MOST_SAMPLES", 1_000_000)
    wide = Take("", tuple(f"M{number}" for number in range(500)), np.ones((1, 500, 3)), 100, "mm")
    path = saved(plain(wide) + [[2, "0.01", "no number"]] * 3000, tmp_path / "long.csv")
    tracemalloc.start()
    with pytest.raises(FleshoutError, match="at least 1,000,500 samples, and the limit is 1,000,000"):
        read_recording(path)
    assert tracemalloc.get_traced_memory()[1] < 3e6
    tracemalloc.stop()
    rows = qtm(TAKE, headings=False)
    rows[1][1] = 10**9
    with pytest.raises(FleshoutError, match="1,000,000,000 points, and the limit is 10,000"):
        read_recording(saved(rows, path))
    with pytest.raises(FleshoutError, match="2,000,000,001 frames, and the limit is 1,000,000"):
        read_recording(saved([["frame", *"xyz"], *([frame, 1, 2, 3] for frame in (0, 1, 2 * 10**9))], path))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "is not laid out as a Motive CSV"),
        ("Frame,Time,Hip,Knee,Ankle\n1,0.0,10,20,30\n2,0.1,11,21,31\n", "is not laid out as"),
        ("Frame,Time,A_x,A_y,B_x,B_y,C_x,C_y\n1,0,1,2,3,4,5,6\n", "X and Y but no Z"),
        ("who,DLC,DLC,DLC,DLC,DLC,DLC\npart,A,A,A,B,B,B\ncoords,x,y,p,x,y,p\n0,1,2,1,4,5,1\n", "X and Y but no Z"),
        ("0,0.0" + ",1.5" * 30 + "\n", "no header to say what its columns are"),
        ("time,acc_x,acc_y,acc_z,Fx,Fy,Fz\n0,1,2,3,4,5,6\n", "is not laid out as"),
        ("righthanded\ncomment,Exported\ninfo,framecount,2\nframe,0,0.0,0,1,1,2,3,7,Marker-7\n", "layout of Arena"),
        ("Format Version,1.23,Take Name,a\n0,0.0,1,2,3\n", "lacks the rows that name Motive's columns"),
        ("NO_OF_FRAMES\t1\nNO_OF_BODIES\t1\nDATA_INCLUDED\t6D\nBODY_NAMES\tBox\n1\t2\t3\n", r"rigid bodies \(6D\)"),
        ("NO_OF_SAMPLES\t1\nTOT_NO_OF_CHANNELS\t1\nDATA_INCLUDED\tANALOG\n0.5\n", "holds analog channels"),
        ("NO_OF_SAMPLES\t1\nDATA_INCLUDED\tForce\nFORCE_PLATE_TYPE\tAMTI\n1\t2\t3\n", "holds forces"),
        ("NO_OF_FRAMES\t1\nREFERENCE\tGLOBAL\nFrame\tTime\tHips\tX\tY\tZ\tQX\n", "holds a skeleton"),
        ("NO_OF_FRAMES\t1\nDATA_INCLUDED\t2D\n1\t2\n", "holds 2D data"),
        ("Devices\n1000\n,,Plate\nFrame,Sub Frame,Fx\n,,N\n1,0,5\n\nJoints\n100\n", "Devices, Joints but no Traj"),
        ("A_x (mm),A_y (mm),A_z (mm),B_x (m),B_y (m),B_z (m)\n1,2,3,4,5,6\n", r"several units \(m, mm\)"),
        ("t,A_x,A_y,A_z\n0,1,5,2,5,3,5\n", "7 values in line 2, for 4 columns"),
        ("t,A_x,A_y,A_z,B_x,B_y,B_z\n0,1,2,4,5,6\n1,1,2,3,4,5,6\n", "6 values in line 2, for 7 columns"),
        ("t,A_x,A_y,A_z\n0.2,1,2,3\n0.1,1,2,3\n", "the time 0.1 after 0.2"),
        ("A_x,A_y,A_z\n1,2,3\n#REF!,2,3\n", "#REF! in line 3"),
        ("A_x;A_y;A_z\n1.002,5;2;3\n", "1.002,5 in line 2, which groups its thousands"),
        ("Frame,Time,Speed\n1,0.0,10\n", "is not laid out as"),
        ("Trajectories\n100\n,,A,,B\nFrame,Sub Frame,X,Y,X,Y,Z\n1,0,1,2,4,5,6\n", "lacks a position's X, Y or Z"),
        (",,Marker,Marker\n,,A,A\n,,Position,Position\nFrame,Time,X,Y\n", "lacks an X, Y or Z of A"),
        ("A_x,A_y,A_z\n1,2,3\n", "no frame rate; give it with --rate"),
        ("time,A_x,A_y,A_z\n0,1,2,3\n10,1,2,3\n20,1,2,3\n", "no frame rate"),
    ],
)
def test_a_table_of_something_else_is_refused_with_its_cause(tmp_path, text, cause):
    (tmp_path / "other.csv").write_text(text, "utf-8")
    with pytest.raises(FleshoutError, match=rf"other\.csv .*{cause}"):
        read_recording(tmp_path / "other.csv")


@pytest.mark.parametrize("version", ["1.2", "1.23", "1.25"])
def test_motives_versions_give_only_what_the_cameras_saw(read, version):
    rows = motive(TAKE, version)
    assert_same(read(rows))
    assert_same(read([[*row[:2], "TimeCode" if row[0] == "Frame" else "", *row[2:]] for row in rows[2:]]))


def test_motives_export_rate_counts_and_not_the_cameras(read):
    rows = motive(TAKE)
    rows[0][rows[0].index("Capture Frame Rate") + 1] = 240
    assert_same(read(rows))
    for row in rows[-6:]:
        row[0] *= 2
    assert_same(read(rows))


@pytest.mark.parametrize("order", ["Quaternion", "XYZ", "ZXY"])
def test_a_rigid_body_has_its_markers_or_else_those_expected_or_else_points_of_its_pose(read, order):
    turns = Rotation.random(6, random_state=1).as_matrix()
    place, other = POINTS[:, 0], POINTS[:, 1]
    assets = [posed_asset("Rigid Body", name, turns, place, order=order) for name in ("Cup", "Rigid Body 1", "Bat")]
    assets += [marker_asset(name, other + 1, "Rigid Body Marker") for name in ("Cup:Marker1", "Rigid Body 1_1")]
    assets += [marker_asset(name, other) for name in ("Cup:Marker 001", "Unlabeled:108")]
    take = read(motive_rows(assets, 120, order=order))
    labels = ("Cup:Marker 001", "Unlabeled 108", "Rigid Body 1:Marker1", "Bat:Pivot", "Bat:AlongX", "Bat:AlongZ")
    points = [other, other, other + 1, place, place + 80 * turns[..., 0], place + 120 * turns[..., 2]]
    assert_same(take, replace(TAKE, labels=labels, points=np.stack(points, axis=1)))


@pytest.mark.parametrize("gap", ["0.000", "NULL", "", "-9999"])
@pytest.mark.parametrize("types", [False, True])
@pytest.mark.parametrize("leading", [(), ("Frame", "Time"), ("Frame", "Time", "SMPTE")])
@pytest.mark.parametrize("headings", [False, True])
def test_qtms_choices_of_columns(read, headings, leading, types, gap):
    for hidden in ([], [0], [2]):
        take = replace(TAKE, points=POINTS.copy())
        take.points[:, hidden] = np.nan
        assert_same(read(padded(qtm(take, headings, leading, types, gap))), take)


def test_qtms_unidentified_and_virtual_trajectories_and_an_external_beat(read):
    for headings in (False, True):
        rows = qtm(replace(TAKE, labels=("Made", "Seen", "")), headings)
        rows[2][1] = "EXT"
        rows[7][1] = "Virtual"
        take = read(rows)
        assert_same(take, replace(TAKE, labels=("Made", "Seen", "*2")))
        assert take.computed == ("Made",)


@pytest.mark.parametrize("leading", [(), ("Frame", "Time")])
@pytest.mark.parametrize("extra", [-3, -1, 3])
def test_qtms_labels_are_not_put_on_another_count_of_columns(read, leading, extra):
    rows = qtm(TAKE, headings=False, leading=leading)
    rows[-6:] = [(row + row[-3:])[: len(row) + extra] for row in rows[-6:]]
    with pytest.raises(FleshoutError, match="for 3 markers, so its labels cannot be placed"):
        read(padded(rows) if extra == -1 else rows)


def test_nexus_velocities_are_left_out_and_events_keep_their_context(read):
    rows = nexus(TAKE)
    rows[3][1] = "Left"
    names = rows.index(["Trajectories"]) + 2
    rows[names] += ["", ""][: 11 - len(rows[names])]
    rows[names][11:] = ["Box_x", "", "", "Box_x", "", "", "Trajectory Count"]
    rows[names + 1] += ["X'", "Y'", "Z'", *"XYZ", "Count"]
    rows[names + 2] += ["mm/s"] * 3 + ["mm/s²"] * 3
    for row in rows[names + 3 : names + 9]:
        row += [7] * 7
    rows.insert(names + 2, ["", "", "-"])
    rows.insert(names + 1, ["", "", "Checked"])
    take = read(rows)
    assert_same(take)
    assert take.units == "mm"
    assert take.notes == Notes(((0.05, "Left Hop"),), event_details=(EventDetails("Left", "Ann", "It lands"),))


@pytest.mark.parametrize(
    ("heading", "units"),
    [
        ("{name}.{AXIS}", ""),
        ("{name} {AXIS} (mm)", "mm"),
        ("{AXIS}_{name}", ""),
        ("{name}{axis}", ""),
        ("{name}({axis}) [cm]", "cm"),
        ("{name}_pos_{axis}_m", "m"),
        ("{name}.position.{axis}", ""),
    ],
)
def test_a_plain_tables_ways_to_name_a_column(read, heading, units):
    take = read(plain(TAKE, heading, leading=["time"]))
    assert_same(take)
    assert take.units == units


@pytest.mark.parametrize("is_repeated", [False, True])
def test_a_plain_table_with_rows_of_names_axes_and_units_and_with_other_columns(read, is_repeated):
    names = ["", "Time", *(label if is_repeated or not axis else "" for label in TAKE.labels for axis in range(4))]
    header = [names, ["Frame", "", *["z", "x", "y", "confidence"] * 3], ["", "(ms)", *["m", "m", "m", ""] * 3]]
    values = np.concatenate([POINTS[..., [2, 0, 1]], np.ones((6, 3, 1))], axis=2).reshape(6, -1)
    take = read(header + [[frame, round(frame / 0.12, 2), *row] for frame, row in enumerate(values)])
    assert_same(take)
    assert take.units == "m"


def test_a_plain_tables_velocities_and_rotations_are_no_points(read):
    rows = plain(TAKE, leading=[])
    others = [f"{name}{axis}" for name in ("L heel_v", "L heel_vel_", "Hip_rot_", "Hip_") for axis in "xyz"] + ["Hip_w"]
    rows = [rows[0] + others, *(row + [7] * len(others) for row in rows[1:])]
    assert_same(read(rows, rate=120))


@pytest.mark.parametrize("rate", [30, 59.94, 80, 100, 120, 148.15, 240])
@pytest.mark.parametrize("decimals", [2, 3, 6])
def test_rounded_times_give_the_rate_and_the_frames_that_are_left_out(tmp_path, rate, decimals):
    frames = np.arange(3000)
    times = (1.7e9 + frames / rate).round(decimals)
    np.testing.assert_array_equal(frames_at_times(tmp_path, times), frames)
    assert timed_rate(frames, times) == pytest.approx(rate, abs=0.005)
    if rate * 10**-decimals < 0.4 or rate == 100:
        kept = np.delete(frames, [7, *range(40, 90)])
        np.testing.assert_array_equal(frames_at_times(tmp_path, times[kept]), kept)


def test_a_time_that_is_missing_costs_nothing(read):
    rows = plain(TAKE, leading=["time"])
    rows[1][0] = rows[4][0] = ""
    assert_same(read([rows[0], ["s"], *rows[1:]]))


def test_a_table_is_a_layouts_example_and_a_layout_is_none_whatever_its_suffix(tmp_path):
    layout = tmp_path / "layout.txt"
    layout.write_bytes((ROOT / "tests" / "data" / "layout-1.json").read_bytes())
    assert not is_example(str(layout))
    assert is_example(str(saved(qtm(TAKE), tmp_path / "static.txt")))


def test_times_that_jitter_skip_no_frames(tmp_path):
    times = np.arange(300) / 30 + np.random.default_rng(0).uniform(-0.006, 0.006, 300)
    np.testing.assert_array_equal(frames_at_times(tmp_path, times), np.arange(300))
    assert timed_rate(np.arange(300), times) == pytest.approx(30, abs=0.02)


@pytest.mark.skipif(not (SHARED / "field").is_dir(), reason="needs the exports in ../shared")
@pytest.mark.parametrize(
    ("name", "shape", "rate", "label", "first_sample"),
    [
        ("motive_export.csv", (32, 82), 120, "Subject:BackLeft", (362.615, 1212.287, -79.867)),
        ("qtm_dance.tsv", (300, 41), 100, "HeadL", (-263.730, 1601.226, 833.683)),
        ("box_lift_nexus.csv", (300, 51), 100, "boite:gauche_int", (32.572, -243.141, 676.575)),
    ],
)
def test_real_exports(name, shape, rate, label, first_sample):
    take = read_recording(SHARED / "field" / name)
    assert (take.seen.shape, take.rate, take.units) == (shape, rate, "mm")
    assert take.select((label,)).points[0, 0] == pytest.approx(first_sample, abs=1e-3)
