"""Children, heavy people and the body that holds them."""

import json
from pathlib import Path

import numpy as np
import pytest
from support import Simulated

from fleshout.solver.body.age_groups import is_child, likeliest_shape, usual_mass
from fleshout.solver.body.model import BODY_NAME, load_first_body
from fleshout.solver.body.reshaping import reshaped
from fleshout.solver.body.shape_mixture import ShapeMixture
from fleshout.solver.options import Options
from fleshout.solver.performer import read_performer
from fleshout.solver.pipeline import calibrate_performer
from fleshout.solver.shape.measurements import measurements
from fleshout.solver.simulation.sample import random_shape
from fleshout.solver.tissue.natural_modes import load_exemplars

DATA = Path(__file__).with_name("data")


def mean_of(body, group, sex="neutral"):
    mixture = body.shape_mixtures[sex]
    return mixture.means[mixture.names.index(group)]


def test_a_performer_of_the_first_body_keeps_exactly_its_shape(body):
    stored = np.array(json.loads((DATA / "performer-1.json").read_text("utf-8"))["shape"])
    performer = read_performer(DATA / "performer-1.json")
    first = load_first_body()
    np.testing.assert_allclose(body.rest_vertices(performer.shape), first.rest_vertices(stored), atol=1e-6)
    np.testing.assert_allclose(body.rest_joints(performer.shape), first.rest_joints(stored), atol=1e-9)
    assert performer.as_json()["body"] == BODY_NAME


def test_a_saved_child_opens_as_it_was():
    child = read_performer(DATA / "performer-1-body-2.json")
    assert (child.height, child.mass) == (pytest.approx(1.2, abs=0.001), pytest.approx(22, abs=0.05))
    assert is_child(child.body, child.sex, child.shape)


@pytest.mark.parametrize(
    ("group", "sex", "height", "mass"),
    [("child of 3 to 6", "female", 1.08, 18), ("old adult", "male", 1.71, 73.5), ("heavy adult", "female", 1.61, 97.4)],
)
def test_groups_have_the_means_of_nhanes(body, group, sex, height, mass):
    mean = mean_of(body, group, sex)
    assert (body.height(mean), body.mass(mean)) == (pytest.approx(height, abs=0.01), pytest.approx(mass, rel=0.02))


def test_a_child_is_no_small_adult(body):
    """At four, a child's head is half as far round as the child is tall, and an adult's is a third."""
    child = likeliest_shape(body, "neutral", 1.03)
    measured = measurements(body, child)
    assert measured["head_girth"] == pytest.approx(0.5, abs=0.02)
    assert measured["inseam"] / 1.03 < 0.44
    assert 14 < body.mass(child) < 19


def test_usual_mass_grows_with_height_from_children_to_adults(body):
    heights = np.linspace(1, 2.1, 56)
    masses = np.array([usual_mass(body, "neutral", height) for height in heights])
    assert (np.diff(masses) > 0).all()
    assert np.interp([1.1, 1.75], heights, masses / heights**2) == pytest.approx([16.3, 25], abs=1.5)


def test_the_evidence_is_that_of_a_measured_gaussian():
    rng = np.random.default_rng(0)
    roots = rng.normal(size=(2, 3, 3))
    covariances = roots @ roots.swapaxes(1, 2)
    mixture = ShapeMixture(("a", "b"), np.zeros(2, bool), np.full(2, 0.5), rng.normal(size=(2, 3)), covariances)
    measured, shape = rng.normal(size=(2, 3))
    found = mixture.log_evidences(shape, np.eye(3), shape - measured)

    predicted = covariances + np.eye(3)
    deviations = measured - mixture.means
    squares = np.einsum("ga,gab,gb->g", deviations, np.linalg.inv(predicted), deviations)
    assert np.diff(found) == pytest.approx(np.diff(-(squares + np.linalg.slogdet(predicted)[1]) / 2))


def test_people_of_any_age_are_likely_and_a_stick_figure_is_not(body):
    mixture = body.shape_mixtures["neutral"]
    adult = mean_of(body, "slim adult")
    teenager = (adult + mean_of(body, "child of 12 to 15")) / 2
    assert max(map(mixture.squared_distance, [*mixture.means, teenager])) < 5
    wasted = adult + 5 * (adult - mean_of(body, "stout adult"))
    assert mixture.squared_distance(wasted) > 30


def test_sliders_grow_a_child_up_and_leave_an_adult_one(body):
    child = mean_of(body, "child of 6 to 9")
    same = reshaped(child, "neutral", body.height(child), body.mass(child), 0)
    np.testing.assert_allclose(body.rest_vertices(same), body.rest_vertices(child), atol=1e-4)
    adult = random_shape(body, "male", np.random.default_rng(0))
    for shape, height, mass, becomes_child in (
        (child, 1.8, 80, False),
        (adult, 1.4, 45, False),
        (adult, 1.1, 17, True),
    ):
        other = reshaped(shape, "neutral", height, mass, 0)
        assert (body.height(other), body.mass(other)) == pytest.approx((height, mass), rel=0.002)
        assert is_child(body, "neutral", other) == becomes_child


def test_the_height_slider_alone_leaves_a_believable_mass(body):
    adult = mean_of(body, "adult")
    shrunk = reshaped(adult, "neutral", 1.0, body.mass(adult), 0)
    assert body.mass(shrunk) == pytest.approx(24, rel=0.01)
    grown = reshaped(mean_of(body, "child of 6 to 9"), "neutral", 2.0, 25, 0)
    assert body.mass(grown) == pytest.approx(62, rel=0.01)


def test_a_childs_flesh_swings_faster_than_a_heavy_adults(body):
    groups = ("child of 3 to 6", "adult", "very heavy adult")
    slowest = [load_exemplars().modes_of(body, mean_of(body, group)).frequencies.min() for group in groups]
    assert slowest[0] > slowest[1] > slowest[2] > 0


def test_markers_show_a_child_and_what_is_known_of_it_is_kept(body):
    shape = reshaped(mean_of(body, "child of 3 to 6", "female"), "female", 1.05, 16, 0)
    take = Simulated.person("plug-in-gait", rate=15, shape=shape).take
    found, _ = calibrate_performer([take], Options(relabel=False))
    assert is_child(body, found.sex, found.shape)
    assert (found.height, found.mass) == (pytest.approx(1.05, abs=0.02), pytest.approx(16, rel=0.1))

    told, _ = calibrate_performer([take], Options(relabel=False, height=1.06, mass=15, sex="female"))
    assert (told.height, told.mass) == (pytest.approx(1.06, abs=0.003), pytest.approx(15, abs=0.2))
    assert (told.sex, is_child(body, told.sex, told.shape)) == ("female", True)
