"""Performers, layouts and solves. The files in data/ were saved by earlier releases, and must open for good."""

import json
from pathlib import Path

import numpy as np
import pytest

from fleshout.solver.body.model import ASSETS
from fleshout.solver.capture.layout import find_layout, read_layout
from fleshout.solver.errors import FleshoutError
from fleshout.solver.files import replacing
from fleshout.solver.performer import read_performer
from fleshout.solver.solution import read_solution, write_solution
from fleshout.solver.tissue.offsets import flesh_offsets

DATA = Path(__file__).with_name("data")


def test_a_solve_opens_without_pickle(solution, tmp_path):
    write_solution(solution, tmp_path / "solve.npz")
    with np.load(tmp_path / "solve.npz", allow_pickle=False) as stored:
        arrays = dict(stored)
    assert {len(arrays[key]) for key in ("poses", "tissue", "contacts", "joints", "errors")} == {len(solution.markers)}
    back = read_solution(tmp_path / "solve.npz")
    np.testing.assert_array_equal(back.vertices([7]), solution.vertices([7]))
    assert back.report == solution.report


def test_version_1_solve_gives_the_body_that_it_was_saved_with(body):
    solution = read_solution(DATA / "solve-1.npz")
    points, weights, anchors = solution.performer.rest_markers(list(solution.labels))
    points = points + flesh_offsets(solution.performer.shape, solution.rotations, solution.tissue, anchors)
    skinned = body.skin(solution.performer.shape, solution.rotations, solution.translations, points, weights)
    np.testing.assert_allclose(skinned, solution.markers, atol=1e-4)
    assert solution.performer.mass == pytest.approx(solution.report["mass_kg"], abs=0.1)


def test_version_1_performer_and_layout():
    performer = read_performer(DATA / "performer-1.json")
    assert performer.placements == read_solution(DATA / "solve-1.npz").performer.placements
    assert [site.aliases for site in read_layout(DATA / "layout-1.json").sites] == [("Neck",), ()]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_layout_as_notepad_saves_it(tmp_path, encoding):
    text = (ASSETS / "layouts" / "cmu.json").read_text("utf-8")
    (tmp_path / "mine.json").write_text(f"\n{text}\n\n", encoding, newline="\r\n")
    assert find_layout(str(tmp_path / "mine.json")).sites == find_layout("CMU").sites


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"version": 2}, "newer Fleshout"),
        ({"format": "other"}, "not a Fleshout layout"),
        ({"markers": [{"label": "C7", "position": [0, None, 1]}]}, "of C7 is not a number"),
        ({"markers": [{"label": "C7"}]}, "lacks the entry 'position'"),
        ({"markers": [{"label": "C7", "position": [0, 60, 1450]}]}, "C7 is not three numbers in metres"),
        ({"markers": [{"label": "C7", "position": [0, 0, 1], "slak": 0.1}]}, "unknown entry slak"),
        ({"markers": [{"label": name, "position": [0, 0, 1]} for name in ("C7", "c_7")]}, "C7 stands twice"),
    ],
)
def test_a_bad_layout_is_explained(tmp_path, change, cause):
    (tmp_path / "mine.json").write_text(json.dumps(json.loads((DATA / "layout-1.json").read_text()) | change))
    with pytest.raises(FleshoutError, match=rf"mine\.json.*{cause}"):
        read_layout(tmp_path / "mine.json")


def test_a_comment_in_a_layout_is_pointed_at(tmp_path):
    (tmp_path / "mine.json").write_text((DATA / "layout-1.json").read_text().replace("{\n", "{\n// ours\n"))
    with pytest.raises(FleshoutError, match="line 2, which has // ours"):
        read_layout(tmp_path / "mine.json")


@pytest.mark.parametrize("reader", [read_performer, read_solution])
@pytest.mark.parametrize("content", [b"", b"[1]", b"PK\x03\x04 cut off", b"\xff\xfe\x00"])
def test_a_damaged_file_is_named(tmp_path, reader, content):
    (tmp_path / "broken").write_bytes(content)
    with pytest.raises(FleshoutError, match="broken"):
        reader(tmp_path / "broken")


def test_a_failed_write_keeps_the_old_file(tmp_path):
    (tmp_path / "kept").write_text("old")
    with pytest.raises(ZeroDivisionError), replacing(tmp_path / "kept") as draft:
        draft.write_text("new")
        draft.write_text(str(1 / 0))
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]
