"""Odd takes get a sensible result or a plain reason, and how a take is laid out changes nothing."""

from dataclasses import replace

import numpy as np
import pytest
from support import Simulated

from fleshout.solver.capture.layout_lookup import find_layout
from fleshout.solver.capture.recordings import read_recording
from fleshout.solver.capture.take import METRES_PER_UNIT
from fleshout.solver.errors import FleshoutError
from fleshout.solver.geometry.rotations import matrices_from_rotvecs
from fleshout.solver.options import Options
from fleshout.solver.pipeline import solve


@pytest.fixture(scope="module")
def short(truth):
    return truth.take.between(100, 190)


@pytest.fixture(scope="module")
def plain(short):
    return solve(short)


@pytest.mark.parametrize("seed", range(3))
def test_heading_place_units_and_marker_order_change_nothing(short, plain, seed):
    rng, units = np.random.default_rng(seed), ("m", "in", "cm")[seed]
    turn, shift = matrices_from_rotvecs(np.array([0, 0, rng.uniform(0, 6.28)])), rng.uniform(-9, 9, 3) * (1, 1, 0)
    take = short.select(tuple(rng.permutation(short.labels).tolist()))
    points = ((take.metres @ turn.T + shift) / METRES_PER_UNIT[units]).astype(np.float32)
    solved = solve(replace(take, points=points, units=units))
    apart = np.linalg.norm((solved.vertices([0, 50, 90]) - shift) @ turn - plain.vertices([0, 50, 90]), axis=2)
    assert apart.mean() < 0.001
    assert solved.performer.mass == pytest.approx(plain.performer.mass, rel=0.005)


@pytest.mark.parametrize(("rate", "seconds"), [(12, None), (1000, 2)])
def test_very_slow_and_very_fast_cameras(rate, seconds):
    truth = Simulated.person(rate=rate, seconds=seconds)
    solved = solve(truth.take)
    assert truth.vertex_errors(solved, slice(None, None, len(truth.take.points) // 9)).mean() < 0.015


@pytest.mark.parametrize("upper", [True, False])
def test_half_a_body_stands_upright_on_the_floor(short, upper):
    heights = {site.label: site.position[2] for site in find_layout("cmu").sites}
    solved = solve(
        short.select(
            tuple(
                n
                for n in short.labels
                if (heights[n] > 0.85 if upper else heights[n] < 1.03) and (upper or n[1:3] not in ("WR", "FI"))
            )
        )
    )
    vertices = solved.vertices([5])[0]
    assert solved.report["mean_error_mm"] < 3
    assert abs(vertices[:, 2].min()) < 0.04
    head = vertices[solved.performer.body.share_of("head") > 0.5]  # the hands are higher, in a jumping jack
    assert head[:, 2].max() == pytest.approx(solved.performer.height, rel=0.04)


def test_exchanged_sides_are_followed_with_a_warning(short):
    other = {"L": "R", "R": "L"}
    names = tuple(name if (name := other.get(n[0], n[0]) + n[1:]) in short.labels else n for n in short.labels)
    solved = solve(replace(short, labels=names))
    assert solved.report["mean_error_mm"] < 3
    assert "Left and right" in solved.report["warnings"][0]


@pytest.mark.parametrize("thing", ["three markers", "cube", "swarm", "labelled swarm"])
def test_what_is_no_human_is_refused(short, thing):
    rng, moments = np.random.default_rng(0), np.arange(91)[:, None, None] / 30
    swarm = 1000 + 500 * np.sin(rng.uniform(0, 6, (41, 3)) + moments * rng.uniform(0, 2, (41, 3)))
    cube = np.array(np.meshgrid(*[(0, 300, 600)] * 3)).reshape(3, -1).T + 200 * moments + 1
    points = {"three markers": short.points[:, :3], "cube": cube}.get(thing, swarm).astype(np.float32)
    labels = short.labels if thing in ("three markers", "labelled swarm") else tuple(f"*{n}" for n in range(41))
    with pytest.raises(FleshoutError, match=r"No (performer|one body|body)"):
        solve(replace(short, points=points, labels=labels[: points.shape[1]]))


def test_every_unscored_take_solves(takes):
    for path in sorted((takes / "unscored").glob("*.c3d")):
        take = read_recording(path)
        middle = (take.first_frame + take.last_frame) // 2
        report = solve(take, Options(frames=(middle, middle + round(2 * take.rate)))).report
        assert report["mean_error_mm"] < 10, path.name
