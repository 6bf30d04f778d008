"""Build solver/assets/shape_mixture.npz: a Gaussian of shapes for each group of people and each sex.

    python training/build_shape_mixture.py

A group's bodies vary in two ways. A few directions of size take them over the heights, masses and waists that NHANES
found in that group. At any one size they differ as ANSUR II's adults do, in proportion to how large they are.
"""

from dataclasses import dataclass

import numpy as np
from build_added_directions import HOLLOWS, Models, nearest_coefficients, row_of_template, rows_of_directions
from civilians import GROUPS, Group, read_group

from fleshout.solver.arrays import Array
from fleshout.solver.body.model import ASSETS, SEXES, BodyModel, load_body
from fleshout.solver.shape.measurements import Tape

SEED = 1
CHILDREN_PER_GROUP = 40
SIZE = ("stature", "weightkg", "waistcircumference")  # the tape's names for what NHANES measures
WAIST_FACTOR = 0.975  # the tape's reading over ANSUR II's, on the mean man and woman of that survey
SIZE_DIRECTIONS = 6  # that are kept of each group's
NEWTON_STEPS = 4
DIFFERENCE = 0.05  # of a direction, over which the slopes of the size are taken
ADULT_YEARS = 30  # at which Anny is as old as ANSUR II's soldiers
HOLLOW_SIGMA = 0.7  # of a hollow's depth: clothes may bridge it, or a marker be pressed deeper into fat


class Builder:
    def __init__(self) -> None:
        self.body = load_body()
        self._tape = Tape(self.body)
        self._models = Models()
        self._rng = np.random.default_rng(SEED)
        self.adults = {sex: self._adults(sex) for sex in ("male", "female")}

    def component(self, group: Group, sex: str) -> tuple[Array, Array]:
        """Return the group's (S,) mean, and the (SIZE_DIRECTIONS, S) directions in which its size varies."""
        years, sizes = read_group(group, sex)
        sizes = sizes * (1, 1, WAIST_FACTOR)
        if group.is_child:
            shapes = self._children(years, sex)
            mean = shapes.mean(axis=0)
            # Anny's children are all slim. They put on fat as men do, since a woman's would give them breasts.
            fat = self.adults["male"].by_size[1:] * (sizes[:, 0].mean() / self.body.height(0 * mean))
            directions = np.r_[_principal((shapes - mean) / np.sqrt(len(shapes))), fat]
        else:
            mean = self.adults[sex].mean + (self._ageing(years.mean(), sex) if group.is_old else 0)
            mean[-len(HOLLOWS) :] = 1  # children have too little flesh for them
            directions = self.adults[sex].by_size
        mean, directions = self._matched(mean, directions, sizes)
        return mean, _principal(directions)

    def _matched(self, mean: Array, directions: Array, sizes: Array) -> tuple[Array, Array]:
        """Move a Gaussian of covariance DᵀD, for (N, S) directions D, until it has the mean and spread of the sizes."""
        for _ in range(NEWTON_STEPS):
            slopes = self._slopes(mean, directions)
            gain = np.linalg.pinv(slopes) @ directions
            mean = mean + (sizes.mean(axis=0) - self._size(mean)) @ gain
        return mean, np.r_[directions - slopes @ gain, np.linalg.cholesky(np.cov(sizes.T)).T @ gain]

    def _adults(self, sex: str) -> "Adults":
        mean = self.body.shape_means[SEXES.index(sex)].astype(float)
        covariance = self.body.shape_covariances[SEXES.index(sex)].astype(float)
        directions = np.linalg.cholesky(covariance).T
        by_size = np.linalg.qr(self._slopes(mean, directions))[0].T @ directions
        individual = covariance - by_size.T @ by_size
        individual[-len(HOLLOWS) :, -len(HOLLOWS) :] = HOLLOW_SIGMA**2 * np.eye(len(HOLLOWS))
        return Adults(mean, by_size, individual)

    def _children(self, years: Array, sex: str) -> Array:
        """Return the (N, S) shapes of Anny's children, of ages that are spread like these whole years."""
        drawn = np.quantile(years + self._rng.random(len(years)), np.linspace(0, 1, CHILDREN_PER_GROUP))
        rows = self._models.rows(self._models.population.draw_children(self._rng, drawn, sex == "female"))
        return _shapes_of(self.body, rows - row_of_template(self.body))

    def _ageing(self, years: float, sex: str) -> Array:
        """Return the (S,) change of shape up to that age. The head stays, as no marker shows whether a face is old."""
        young, old = self._models.rows(self._models.population.average_at(np.r_[ADULT_YEARS, years], sex == "female"))
        change = (old - young).reshape(-1, 3)
        on_head = self.body.share_of("head", "neck")[:, None]
        skin = change[: len(on_head)]
        skin += on_head * ((on_head * skin).sum(axis=0) / on_head.sum() - skin)
        return _shapes_of(self.body, change.reshape(1, -1), with_growth=False)[0]

    def _size(self, shape: Array) -> Array:
        measured = self._tape.measure(shape)
        return np.array([measured[name] for name in SIZE])

    def _slopes(self, shape: Array, directions: Array) -> Array:
        """Return the (N, 3) derivatives of the size along (N, S) directions."""
        return (np.array([self._size(shape + DIFFERENCE * way) for way in directions]) - self._size(shape)) / DIFFERENCE


@dataclass(frozen=True)
class Adults:
    """ANSUR II's Gaussian of one sex, split into what goes with size and what does not."""

    mean: Array  # (S,)
    by_size: Array  # (3, S) a standard deviation of height, of mass at one height, and of waist at both
    individual: Array  # (S, S) the covariance at one size


def _principal(directions: Array) -> Array:
    """Return the SIZE_DIRECTIONS directions that come nearest to the covariance DᵀD of at least as many."""
    _, spreads, axes = np.linalg.svd(directions)
    return spreads[:SIZE_DIRECTIONS, None] * axes[:SIZE_DIRECTIONS]


def _shapes_of(body: BodyModel, offsets: Array, with_growth: bool = True) -> Array:
    """Return the (N, S) shapes nearest to rows of offsets. Hollows, and what moves joints alone, stay at zero."""
    is_used = body.shape_directions.any(axis=(1, 2))
    is_used[-body.added_count :] = with_growth
    is_used[-len(HOLLOWS) :] = False
    shapes = np.zeros((len(offsets), len(is_used)))
    shapes[:, is_used] = nearest_coefficients(rows_of_directions(body)[is_used], offsets)
    return shapes


def main() -> None:
    builder = Builder()
    body = builder.body
    components = [[builder.component(group, sex) for group in GROUPS] for sex in builder.adults]
    means = np.array([[mean for mean, _ in of_sex] for of_sex in components])

    # What each of the adults' covariances at one size counts for in each component. A girl differs as a boy does.
    is_child = np.array([group.is_child for group in GROUPS])
    is_woman = np.array([np.zeros_like(is_child), ~is_child])
    masses = np.array([[body.mass(mean) for mean in of_sex] for of_sex in means])
    adult_masses = np.array([body.mass(adults.mean) for adults in builder.adults.values()])
    individual_weights = np.stack([~is_woman, is_woman], axis=2) * (masses[..., None] / adult_masses) ** (2 / 3)

    # Markers do not see the chest, so a neutral body that may be a man's must not grow breasts with its hips.
    neutral, male, female = body.shape_means
    flattening = 2 * neutral - male - female
    neutral_means = (means[0] + means[1] + np.outer(~is_child, flattening)) / 2

    for group, of_group, mass in zip(GROUPS, means.swapaxes(0, 1), masses.T):
        print(f"{group.name:24}", *(f"{body.height(mean):.2f} m {kg:5.1f} kg" for mean, kg in zip(of_group, mass)))
    np.savez_compressed(
        ASSETS / "shape_mixture.npz",
        names=[group.name for group in GROUPS],
        is_child=is_child,
        shares=[group.share for group in GROUPS],
        means=np.r_[neutral_means[None], means].astype(np.float32),
        size_directions=np.array([[ways for _, ways in of_sex] for of_sex in components], np.float16),
        individual=np.array([adults.individual for adults in builder.adults.values()], np.float32),
        individual_weights=individual_weights.astype(np.float32),
    )


if __name__ == "__main__":
    main()
