"""Build solver/assets/added_directions.npz: the shape directions that come after those of body.npz.

    python training/build_added_directions.py

The first are of growth. The adults' directions alone miss a child of four by up to 2 cm of skin and 6 cm at the knees,
and give it an old face, so these are the principal components of what they miss.

The last are hollows. Markers go where bone can be felt, and there the skin is drawn in between bulges of flesh. The
suited mesh is smooth across those places, so without hollows it could only reach such markers by losing weight.
"""

import numpy as np
from build_body import SHAPE_COUNT, dressed, tailor
from population import Population
from rig import extend_rig, narrow_hips

from fleshout.solver.arrays import Array
from fleshout.solver.body.model import ADDED_COUNT, ASSETS, BodyModel, load_first_body

SEED = 1
YEARS = np.linspace(3, 16, 100)  # of the children that are drawn of each sex
SKIN_STEP = 2.0**-16  # metres to which the skin is rounded, so that the file compresses

# Each hollow has one or more dents. A dent is a place on the template's left half, its standard deviations along X, Y
# and Z, and how far it moves that place backwards, all in metres. The depths are about those by which the markers of
# eight adults lay too deep in a body of their measured height and mass.
Dent = tuple[tuple[float, ...], tuple[float, ...], float]
HOLLOWS: dict[str, list[Dent]] = {
    "the end of the breastbone": [((0, -0.152, 1.21), (0.1, 0.07, 0.09), 0.02)],
    "the pelvis's spines": [
        ((0.115, -0.108, 0.948), (0.06, 0.05, 0.05), 0.008),
        ((0.045, 0.086, 0.99), (0.06, 0.05, 0.05), -0.008),
    ],
}
GROWTH_COUNT = ADDED_COUNT - len(HOLLOWS)


class Models:
    """Turns Anny's bodies into rows of our own vertices, joints and tails, and those into shapes."""

    def __init__(self) -> None:
        self.population = Population()
        self._dress = tailor(self.population)
        self._rig = extend_rig(self.population.topology)

    def rows(self, nude: Array) -> Array:
        """(N, 3 (V + 2J)) for Anny's (N, V + 2K, 3) bodies."""
        rows = []
        for body in dressed(self.population, self._dress, nude):
            vertices, ends = np.split(body, [self.population.count])
            ends = narrow_hips(self.population.topology, ends)
            rows.append(np.r_[vertices, self._rig.heads_from_anny @ ends, self._rig.tails_from_anny @ ends].ravel())
        return np.array(rows, float)


def row_of_template(body: BodyModel) -> Array:
    return np.r_[body.template, body.joints, body.tails].ravel().astype(float)


def rows_of_directions(body: BodyModel) -> Array:
    stacked = np.concatenate([body.shape_directions, body.joint_directions, body.tail_directions], axis=1)
    return stacked.reshape(len(stacked), -1).astype(float)


def nearest_coefficients(directions: Array, offsets: Array) -> Array:
    """(N, S) the least-squares coefficients of (S, D) directions for (N, D) offsets from the template."""
    return np.linalg.solve(directions @ directions.T, directions @ offsets.T).T


def hollow_rows(body: BodyModel) -> Array:
    """(H, D) the directions of HOLLOWS, which move only the trunk's skin."""
    folded = np.c_[np.abs(body.template[:, 0]), body.template[:, 1:]]
    on_trunk = body.share_of("pelvis", "spine", "thigh", "clavicle")
    rows = np.zeros((len(HOLLOWS), len(folded) + 2 * len(body.joints), 3))
    for row, dents in zip(rows, HOLLOWS.values()):
        for place, sigmas, depth in dents:
            squares = (((folded - place) / sigmas) ** 2).sum(axis=1)
            row[: len(folded), 1] += depth * np.exp(-squares / 2) * on_trunk
    return rows.reshape(len(HOLLOWS), -1)


def main() -> None:
    rng, models, adult = np.random.default_rng(SEED), Models(), load_first_body()
    children = [models.rows(models.population.draw_children(rng, YEARS, female)) for female in (False, True)]
    offsets = np.concatenate(children) - row_of_template(adult)
    of_skin = rows_of_directions(adult)[:SHAPE_COUNT]
    missed = offsets - nearest_coefficients(of_skin, offsets) @ of_skin

    # They are not centred, so that an adult's coefficients are zero. Children's have a root mean square of one.
    _, by_child = np.linalg.eigh(missed @ missed.T)
    directions = by_child[:, : -GROWTH_COUNT - 1 : -1].T @ missed / np.sqrt(len(missed))
    left_over = missed - nearest_coefficients(directions, missed) @ directions
    before, after = (np.linalg.norm(errors.reshape(-1, 3), axis=1).mean() * 1000 for errors in (missed, left_over))
    print(f"Children are missed by {before:.2f} mm without the growth directions, and {after:.2f} mm with them")

    counts = np.cumsum([len(adult.template), len(adult.joints)])
    skin, joints, tails = np.split(np.r_[directions, hollow_rows(adult)].reshape(ADDED_COUNT, -1, 3), counts, axis=1)
    np.savez_compressed(
        ASSETS / "added_directions.npz",
        shape_directions=((skin / SKIN_STEP).round() * SKIN_STEP).swapaxes(1, 2).astype(np.float16, order="C"),
        joint_directions=joints.astype(np.float32),
        tail_directions=tails.astype(np.float32),
    )


if __name__ == "__main__":
    main()
