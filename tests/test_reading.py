import json
import subprocess
import sys
from dataclasses import replace

import ezc3d
import numpy as np
import pytest
from support import changed

from fleshout.solver.capture.formats.c3d import read_c3d
from fleshout.solver.capture.formats.c3d_writing import write_c3d
from fleshout.solver.capture.layout import built_in_layouts
from fleshout.solver.capture.preparation import prepare
from fleshout.solver.capture.recognition import recognise, without_subject
from fleshout.solver.capture.registry import READ_SUFFIXES, WRITE_SUFFIXES
from fleshout.solver.capture.take import METRES_PER_UNIT, UP_AXES, Stage
from fleshout.solver.errors import FleshoutError
from fleshout.solver.options import Options

XYZ_FORMAT = """
import numpy as np

from ..take import Take
from . import TakeFormat


def read_xyz(path, options=None):
    return Take(path.name, ("Tip",), np.loadtxt(path)[:, None], 25.0, "mm")


FORMAT = TakeFormat("XYZ", ".xyz", read_xyz)
"""
WITH_FURTHER_FORMATS = """
import json
import sys
from pathlib import Path

from fleshout.solver.capture import formats

formats.__path__.append(sys.argv[1])

from fleshout.cli import main
from fleshout.solver.capture.recordings import read_recording
from fleshout.solver.capture.registry import READ_SUFFIXES, WRITE_SUFFIXES

take = read_recording(Path(sys.argv[2]))
found = {"labels": take.labels, "points": take.points.tolist(), "read": READ_SUFFIXES, "write": WRITE_SUFFIXES}
print(json.dumps(found))
main(["info", "--help"])
"""


def test_c3d_keeps_points_gaps_and_numbering(truth, tmp_path):
    take = replace(truth.take, first_frame=120, rate=59.94)
    write_c3d(take, tmp_path / "Täke one.C3D")
    back = read_c3d(tmp_path / "Täke one.C3D")
    assert (back.labels, back.units, back.first_frame) == (take.labels, "mm", 120)
    assert back.rate == pytest.approx(59.94)
    assert not take.seen.all()
    np.testing.assert_array_equal(back.points, take.points)


def test_a_new_marker_format_takes_one_file(tmp_path):
    (tmp_path / "xyz.py").write_text(XYZ_FORMAT, "utf-8")
    (tmp_path / "wand.xyz").write_text("1 2 3\n4 5 6\n", "utf-8")
    # The registry is built on import, so only a fresh process can find a further module.
    command = [sys.executable, "-c", WITH_FURTHER_FORMATS, tmp_path, tmp_path / "wand.xyz"]
    process = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path)
    assert process.returncode == 0, process.stderr

    first_line, _, help_text = process.stdout.partition("\n")
    found = json.loads(first_line)
    assert found["labels"] == ["Tip"]
    assert found["points"] == [[[1, 2, 3]], [[4, 5, 6]]]
    assert found["read"] == [*READ_SUFFIXES, ".xyz"]
    assert found["write"] == list(WRITE_SUFFIXES)
    assert "TRC or XYZ file" in " ".join(help_text.split())


def test_a_point_at_the_origin_is_a_gap(take_file, tmp_path):
    c3d = ezc3d.c3d(str(take_file))
    c3d["data"]["points"][:3, 4, 10:20] = 0
    c3d.write(str(tmp_path / "zeros.c3d"))
    assert not read_c3d(tmp_path / "zeros.c3d").seen[10:20, 4].any()


@pytest.mark.parametrize(
    ("content", "cause"), [(None, "cannot be read"), (b"", "not a C3D"), (b"text" * 200, "not a C3D")]
)
def test_a_bad_file_is_named_with_its_cause(tmp_path, content, cause):
    if content is not None:
        (tmp_path / "bad.c3d").write_bytes(content)
    with pytest.raises(FleshoutError, match=rf"bad\.c3d.*{cause}"):
        read_c3d(tmp_path / "bad.c3d")


@pytest.mark.parametrize("labelled", [True, False])
@pytest.mark.parametrize(("up", "units"), list(zip(UP_AXES, ["mm", "m", "cm"] * 2)))
def test_units_up_and_floor_come_from_the_points(truth, up, units, labelled):
    points = Stage(up, -0.73).to_file(truth.take.metres) / METRES_PER_UNIT[units]
    labels = truth.take.labels if labelled else tuple(f"*{n}" for n in range(len(truth.take.labels)))
    found = prepare(replace(truth.take, points=points, units="", labels=labels), Options())
    assert (found.take.units, found.stage.up) == (units, up)
    assert found.stage.floor == pytest.approx(-0.73, abs=0.025)


def test_wrongly_declared_units_are_overruled_and_options_overrule_all(truth):
    assert prepare(truth.take.in_units("m"), Options()).take.units == "mm"
    told = prepare(truth.take, Options(units="cm", up="-X", floor=0.5))
    assert (told.take.units, told.stage) == ("cm", Stage("-X", 0.5))


@pytest.mark.parametrize("name", built_in_layouts())
@pytest.mark.parametrize(
    "spell", [str, str.lower, "Ann Lee:{}".format, "actor_1_{}".format, lambda label: f"{label[0]}-{label[1:]} "]
)
def test_layouts_are_recognised_however_labels_are_spelled(name, spell):
    sites = built_in_layouts()[name].sites
    match = recognise(tuple(spell(site.label) for site in sites))[0]
    assert match.layout.name == name
    assert tuple(match.sites.values()) == sites


def test_a_marker_relabelled_without_the_prefix_stays_the_subjects(truth):
    labels = tuple(label if label == "RTHI" else f"Ann:{label}" for label in truth.take.labels)
    assert tuple(recognise(labels)[0].sites) == labels


def test_a_subject_can_be_chosen(truth):
    take = truth.take
    labels = tuple(f"{name}:{label}" for name in ("Ann", "Bo") for label in take.labels)
    pair = replace(take, labels=labels, points=np.concatenate([take.points, take.points], axis=1))
    chosen = prepare(pair, Options(subject="bo", mute=("lkne",)))
    assert (chosen.match.subject, chosen.other_subjects, chosen.muted) == ("Bo", ("Ann",), ("Ann:LKNE", "Bo:LKNE"))
    with pytest.raises(FleshoutError, match="no subject Cy; it has Ann, Bo"):
        prepare(pair, Options(subject="Cy"))


def test_computed_and_unknown_points_are_told_apart(truth, tmp_path):
    extra = ("LKneeAngles", "CentreOfMass", "PELO", "PELA", "PELL", "PELP", "Sword")
    points = np.concatenate([truth.take.points, truth.take.points[::-1, : len(extra)] + 50], axis=1)
    write_c3d(replace(truth.take, labels=truth.take.labels + extra, points=points), tmp_path / "gait.c3d")
    take = read_c3d(tmp_path / "gait.c3d")
    assert take.computed == extra[:-1]
    assert prepare(take, Options()).unknown == ("Sword",)


def test_an_empty_range_is_explained(truth):
    with pytest.raises(FleshoutError, match="within 1 to 300"):
        prepare(truth.take, Options(frames=(900, 950)))
    with pytest.raises(FleshoutError, match="no marker in those frames"):
        prepare(changed(truth.take, slice(0, 20), truth.take.labels), Options(frames=(1, 10)))


@pytest.mark.parametrize(
    ("name", "layout", "markers", "units", "up"),
    [
        ("cmu_05_03", "cmu", 41, "mm", "+Z"),
        ("pig_walk", "plug-in-gait", 35, "mm", "+Z"),
        ("vicon53_squat", "vicon-53", 53, "mm", "+Y"),
        ("optitrack_walk", "optitrack-41", 41, "m", "+Z"),
        ("qualisys_walk", "qualisys-ior", 55, "mm", "+Z"),
        ("rehazenter_walk", "cast", 52, "mm", "+Z"),
        ("unscored/helen_hayes_jump", "helen-hayes", 29, "mm", "+Z"),
        ("unscored/pig_z_down_12hz", "plug-in-gait", 43, "mm", "-Z"),
    ],
)
def test_real_takes(takes, name, layout, markers, units, up):
    found = prepare(read_c3d(takes / f"{name}.c3d"), Options())
    assert (found.match.layout.name, len(found.match.sites), found.match.mirrored) == (layout, markers, False)
    assert (found.take.units, found.stage.up) == (units, up)


def test_the_extra_points_of_cmu_are_computed(takes):
    assert len(read_c3d(takes / "cmu_05_03.c3d").computed) == 289


@pytest.mark.parametrize(
    ("prefix", "subject"),
    [
        ("Ann (1):", "Ann (1)"),
        ("Ann Jr.:", "Ann Jr."),
        ("Ann [b]_", "Ann [b]"),
        ("Ann (1)", "Ann (1)"),
        ("Ann - ", "Ann"),
        ("Stage:Ann_", "Stage:Ann"),
        ("*", ""),
    ],
)
def test_a_subjects_name_keeps_its_last_character(truth, prefix, subject):
    (match,) = recognise(tuple(prefix + label for label in truth.take.labels))
    assert match.subject == subject
    if subject and ":" not in subject:
        assert without_subject(f"{prefix}LKNE", subject) == "LKNE"
