"""Build solver/assets/body.npz from Anny and ANSUR II.

python training/build_body.py ../shared/anthropometry/ansur2.tsv
"""

import argparse
from dataclasses import fields, replace
from pathlib import Path

import numpy as np
from anthropometry import Gaussian, match_survey
from population import Population
from rig import articulation, extend_rig, joint_play, narrow_hips, skin_weights
from scipy.linalg import block_diag
from sklearn.decomposition import PCA
from suit import Filter, panels, smoother, toe_cap

from fleshout.solver.arrays import Array
from fleshout.solver.body.model import ASSETS, MATERIALS, SEXES, BodyModel
from fleshout.solver.shape.measurements import Tape

SEED = 1
BODIES_PER_GROUP = 900
SHAPE_COUNT = 64
GROUPS = {"male": (False, False), "female": (True, False), "flat-chested female": (True, True)}


def tailor(population: Population) -> Filter:
    """The filter that puts a body in the suit."""
    topology = population.topology
    vertices, heads, _ = population.split(population.average)

    def share(*prefixes: str) -> Array:
        return topology.weights[:, [name.startswith(prefixes) for name in topology.names]].sum(axis=1)

    def near(centre: Array, reach: float) -> Array:
        folded = np.c_[np.abs(vertices[:, 0]), vertices[:, 1:]]
        return np.exp(-((np.linalg.norm(folded - [abs(centre[0]), *centre[1:]], axis=1) / reach) ** 2))

    middle = vertices[np.abs(vertices[:, 0]) < 0.004]
    crotch = middle[middle[:, 2].argmin()]
    radii = 0.014 * share("pelvis", "spine", "thigh", "clavicle") + 0.008 * share("upperarm", "calf")
    radii += 0.02 * near(vertices[population.moved_by("breast-point-incr").argmax()], 0.05)
    radii += 0.02 * near(vertices[population.moved_by("stomach-navel-out").argmax()], 0.04)
    radii += 0.012 * near(crotch + np.array([0, 0.09, 0.07]), 0.06)
    smooth = smoother(vertices, topology.quads, radii)
    left, right = (
        toe_cap(
            vertices, topology.quads, share(f"foot_{s}", f"ball_{s}") > 0.5, heads[topology.names.index(f"ball_{s}")]
        )
        for s in "lr"
    )
    return lambda values: left @ (right @ smooth(values))


def draw_bodies(population: Population, dress: Filter, rng: np.random.Generator) -> dict[str, Array]:
    """Each group's dressed bodies."""
    groups = {}
    for name, (female, flat_chested) in GROUPS.items():
        batches = [population.draw(rng, 100, female, flat_chested) for _ in range(BODIES_PER_GROUP // 100)]
        groups[name] = dressed(population, dress, np.concatenate(batches))
    return groups


def dressed(population: Population, dress: Filter, nude: Array) -> Array:
    """(N, V + 2J, 3) bodies in the suit and with relaxed hands, the soles on Z = 0 and the pelvis over the origin."""
    bodies = nude.astype(np.float32)
    for body in bodies:
        body[:] = population.relax_hands(body)
        vertices, heads, _ = population.split(body)
        vertices[:] = dress(vertices)
        body -= [0, heads[population.topology.names.index("pelvis"), 1], vertices[:, 2].min()]
    return bodies


def quad_materials(body: BodyModel) -> Array:
    """(Q,) the suit ends at collar, cuffs and ankles; the eyes are the two smallest loose pieces."""
    at = dict(zip(body.joint_names, body.joints))
    collar = 0.8 * at["neck_01"] + 0.2 * at["head"] + (0, -0.015, 0)
    ankles = [0.93 * at[f"foot_{side}"] + 0.07 * at[f"calf_{side}"] for side in "lr"]
    pieces = panels(body.template, body.quads, np.array([collar, at["hand_l"], at["hand_r"], *ankles]))
    heights = body.template[body.quads, 2].mean(axis=1)
    materials = {
        "Eyes": np.isin(pieces, np.argsort(np.bincount(pieces))[:2]),
        "Suit": pieces == pieces[np.abs(heights - at["calf_l"][2]).argmin()],
        "Shoes": heights < at["calf_l"][2],
    }
    return np.select(list(materials.values()), list(map(MATERIALS.index, materials)), MATERIALS.index("Skin"))


def pooled(first: Gaussian, second: Gaussian) -> Gaussian:
    half_gap = (first[0] - second[0]) / 2
    return (first[0] + second[0]) / 2, (first[1] + second[1]) / 2 + np.outer(half_gap, half_gap)


def build(survey: Path) -> BodyModel:
    rng, population = np.random.default_rng(SEED), Population()
    dress, topology = tailor(population), population.topology
    groups = {name: bodies.reshape(len(bodies), -1) for name, bodies in draw_bodies(population, dress, rng).items()}
    pca = PCA(SHAPE_COUNT, whiten=True, random_state=SEED).fit(np.concatenate(list(groups.values())))
    directions = (pca.components_ * np.sqrt(pca.explained_variance_)[:, None]).reshape(SHAPE_COUNT, -1, 3)
    mean = pca.mean_.reshape(-1, 3).astype(float)
    shapes = {name: pca.transform(bodies).astype(float) for name, bodies in groups.items()}
    left_over = (pca.inverse_transform(shapes["male"]) - groups["male"]).reshape(-1, 3)
    print(f"{SHAPE_COUNT} directions leave {np.linalg.norm(left_over, axis=1).mean() * 1000:.2f} mm")

    rig, count = extend_rig(topology), population.count
    mean[count:] = narrow_hips(topology, mean[count:])
    joints, tails = rig.heads_from_anny @ mean[count:], rig.tails_from_anny @ mean[count:]
    body = BodyModel(
        template=mean[:count],
        shape_directions=directions[:, :count],
        quads=topology.quads.astype(np.int32),
        uvs=topology.uvs,
        quad_materials=np.zeros(len(topology.quads)),
        weights=skin_weights(rig, topology, dress(topology.weights), mean[:count], joints),
        joint_names=np.array(rig.names),
        parents=np.array(rig.parents),
        joints=joints,
        joint_directions=rig.heads_from_anny @ directions[:, count:],
        tails=tails,
        tail_directions=rig.tails_from_anny @ directions[:, count:],
        shape_means=np.empty(0),
        shape_covariances=np.empty(0),
        **articulation(rig.names, joints, tails),
    )
    starts = {name: (drawn.mean(axis=0), np.cov(drawn.T)) for name, drawn in shapes.items()}
    priors = match_survey(Tape(body), {sex: starts[sex] for sex in ("male", "female")}, survey, rng)
    # Markers do not see the chest, so a neutral body that may be a man's must not grow breasts with its hips.
    flattened = priors["female"][0] + starts["flat-chested female"][0] - starts["female"][0]
    priors["neutral"] = pooled(priors["male"], (flattened, priors["female"][1]))
    centre = priors["neutral"][0]
    play = joint_play(topology)
    return replace(
        body,
        template=body.rest_vertices(centre),
        shape_directions=np.concatenate([body.shape_directions, np.zeros((len(play), count, 3))]),
        joints=body.rest_joints(centre),
        joint_directions=np.concatenate([body.joint_directions, rig.heads_from_anny @ play]),
        tails=body.rest_tails(centre),
        tail_directions=np.concatenate([body.tail_directions, rig.tails_from_anny @ play]),
        quad_materials=quad_materials(body),
        shape_means=np.array([np.pad(priors[sex][0] - centre, (0, len(play))) for sex in SEXES]),
        shape_covariances=np.array([block_diag(priors[sex][1], np.eye(len(play))) for sex in SEXES]),
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("survey", type=Path, help="ANSUR II as a tab-separated table")
    body = build(parser.parse_args().survey)
    arrays = {field.name: getattr(body, field.name) for field in fields(body)}
    arrays = {name: a.astype(np.float32) if a.dtype.kind == "f" else a for name, a in arrays.items()}
    arrays["shape_directions"] = arrays["shape_directions"].swapaxes(1, 2).astype(np.float16, order="C")
    np.savez_compressed(ASSETS / "body.npz", **arrays)


if __name__ == "__main__":
    main()
