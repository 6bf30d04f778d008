"""Shape priors whose bodies measure like the 6,068 adults of the ANSUR II survey."""

import csv
from pathlib import Path

import numpy as np

from fleshout.solver.arrays import Array
from fleshout.solver.shape.measurements import Tape

Gaussian = tuple[Array, Array]  # mean (S,) and covariance (S, S)

# How closely the tape on the mesh repeats the survey's, as a share of the measurement.
TOLERANCES = {"stature": 0.001, "weightkg": 0.002, "lateralmalleolusheight": 0.06, "chestbreadth": 0.05}
DEFAULT_TOLERANCE = 0.02
# These rest on bony landmarks or flexed muscles that the mesh lacks. They set spread, correlation and the
# difference between the sexes, but not the overall mean.
RELATIVE = (
    "acromialheight",
    "acromionradialelength",
    "bicepscircumferenceflexed",
    "cervicaleheight",
    "chestbreadth",
    "chestcircumference",
    "forearmcircumferenceflexed",
    "handbreadth",
    "neckcircumference",
    "palmlength",
)
CIVILIAN_SPREAD = 1.25  # soldiers vary less than performers do


def read_survey(path: Path, sex: str) -> dict[str, Array]:
    """Each measurement of one sex, in metres; mass as the cube root of kilograms, which is nearly linear in shape."""
    with path.open(encoding="utf-8", newline="") as file:
        rows = [row for row in csv.DictReader(file, delimiter="\t") if row["sex"].lower() == sex]
    survey = {name: np.array([float(row[name]) for row in rows]) / 1000 for name in rows[0] if name != "sex"}
    return survey | {"weightkg": np.cbrt(survey["weightkg"] * 100)}


def match_survey(
    tape: Tape, starts: dict[str, Gaussian], survey_path: Path, rng: np.random.Generator
) -> dict[str, Gaussian]:
    """Move each sex's Gaussian so that its bodies measure like the survey's.

    The tape is linearised by regression over the current Gaussian. Conditioning on each surveyed person and
    pooling the results then has a closed form.
    """
    surveys = {sex: read_survey(survey_path, sex) for sex in starts}
    matched = dict(starts)
    names = list(tape.measure(starts["male"][0]))
    relative = np.isin(names, RELATIVE)
    tolerances = np.array([TOLERANCES.get(name, DEFAULT_TOLERANCE) for name in names])
    targets = {sex: np.array([survey[name] for name in names]).T for sex, survey in surveys.items()}
    for round_number in range(4):
        shapes = {sex: rng.multivariate_normal(mean, spread / 4, 300) for sex, (mean, spread) in matched.items()}
        taken = {sex: np.array([list(tape.measure(s).values()) for s in drawn]) for sex, drawn in shapes.items()}
        bias = np.mean([taken[sex].mean(axis=0) / targets[sex].mean(axis=0) for sex in starts], axis=0)
        for sex, (mean, spread) in starts.items():
            wanted = targets[sex] * np.where(relative, bias, 1)
            design = np.c_[shapes[sex], np.ones(len(shapes[sex]))]
            slopes, intercept = np.split(np.linalg.lstsq(design, taken[sex], rcond=None)[0], [-1])
            # The relative measurements wait until the others have set the size from which their bias is taken.
            noise = np.where(relative & (round_number < 2), 10, tolerances * wanted.mean(axis=0)) ** 2
            gain = spread @ slopes @ np.linalg.inv(slopes.T @ spread @ slopes + np.diag(noise))
            matched[sex] = (
                mean + gain @ (wanted.mean(axis=0) - intercept[0] - mean @ slopes),
                spread - gain @ slopes.T @ spread + gain @ np.cov(wanted.T) @ gain.T,
            )
    for index, name in enumerate(names):
        cells = [f"{tape.measure(matched[s][0])[name]:.3f} for {targets[s][:, index].mean():.3f}" for s in starts]
        print(f"{name:32}", *cells, sep="   ")
    return {sex: (mean, spread * CIVILIAN_SPREAD**2) for sex, (mean, spread) in matched.items()}
