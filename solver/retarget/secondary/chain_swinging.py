"""Let a character's chains swing under any motion of its bones."""

import numpy as np

from ...arrays import Array
from ...geometry.cycles import Cycle
from ...geometry.rotations import rotated, swing
from ..seams import cycle_with, repeated, seamless
from .bending import BentChain, bent_chain
from .chain_finding import FoundChains
from .hulls import Hulls
from .linkage import Linkage
from .small_steps import PlayedLinks, displacements_of
from .treadmill import belt_velocity

RUN_UP_SECONDS = 2.5  # of a cycle, in which its chains forget how they started
SEAM_SECONDS = 0.4  # over which a swing that does not quite repeat fades into itself


def swing_chains(
    found: FoundChains, skinning: Array, rate: float, up: Array, floor: float, stride: Array | None = None
) -> list[BentChain]:
    """Return how each swinging chain bends in F samples. All that goes in and comes out is in the scene's space.

    `skinning` holds each bone's (F, B, 3, 4) matrix from the scene at rest to the scene in that sample, at `rate`
    samples a second. The floor lies at the height `floor` along the (3,) vector `up`.
    With a (4, 4) `stride`, the motion is a cycle, and the swing loops.
    """
    cycle = cycle_with(skinning, stride, round(RUN_UP_SECONDS * rate), round(SEAM_SECONDS * rate))
    if cycle is None or stride is None:
        return _swung(found, skinning, rate, up, floor, None)

    padded = repeated(skinning, stride, cycle)
    seconds = np.arange(-cycle.before, cycle.count + cycle.after) / rate
    travels = np.outer(seconds, -belt_velocity(found.body, skinning, rate, up, floor))[:, None]
    padded[..., 3] += travels
    climb = abs(float(cycle.travel @ up)) * len(padded) / (cycle.count - 1)  # so that no round of a climb is below it
    bent_chains = _swung(found, padded, rate, up, floor - climb, cycle)
    for bent in bent_chains:
        bent.skinning[..., 3] -= travels
    return [BentChain(cycle.cut(bent.bends), cycle.cut(bent.skinning)) for bent in bent_chains]


def _swung(
    found: FoundChains, skinning: Array, rate: float, up: Array, floor: float, cycle: Cycle | None
) -> list[BentChain]:
    """Return the bends in every sample. If those are a padded `cycle`, each of its rounds gets the same."""
    body = found.body
    binding = body.binding
    chains = found.swinging
    hulls = Hulls.of(body, found.chains, chains)
    link_bones = np.concatenate([chain.bones for chain in chains])
    used, indices = np.unique(np.r_[link_bones, hulls.bones], return_inverse=True)

    # The simulation's world has the puppet's size, with Z up and the floor at zero.
    scene_from_rest = _affine(binding.size * binding.axes.T, binding.origin)
    own_up = binding.axes @ up + (1e-9, 0, 0)  # nudged, as exactly opposite directions have no shortest arc
    upright = swing(own_up, np.array([0, 0, 1.0])) @ binding.axes
    scene_from_world = _affine(binding.size * upright.T, floor * up)
    in_world = _between(np.linalg.inv(scene_from_world), skinning[:, used], scene_from_rest)
    played = PlayedLinks(
        tails=np.concatenate([chain.tails for chain in chains]),
        starts=np.concatenate([chain.starts for chain in chains]),
        skinning=in_world,
        link_bones=indices[: len(link_bones)],
        hull_bones=indices[len(link_bones) :],
        rate=rate,
    )
    depth = max(chain.lineage.sum(axis=0).max() for chain in chains)
    displacements = displacements_of(Linkage.of(body, chains), hulls, played, depth)
    if cycle:
        turns = in_world[:, played.link_bones, :, :3]
        in_bones = seamless(rotated(turns.swapaxes(2, 3), displacements), cycle)
        displacements = rotated(turns, cycle.padded(in_bones))

    results = []
    ends = np.cumsum([len(chain.bones) for chain in chains])
    for chain, end in zip(chains, ends):
        links = slice(end - len(chain.bones), end)
        bent = bent_chain(body, chain, in_world[:, played.link_bones[links]], displacements[:, links], rate)
        bends = binding.axes.T @ bent.bends @ binding.axes
        results.append(BentChain(bends, _between(scene_from_world, bent.skinning, np.linalg.inv(scene_from_rest))))
    return results


def _affine(linear: Array, translation: Array) -> Array:
    return np.r_[np.c_[linear, translation], [(0, 0, 0, 1)]]


def _between(after: Array, matrices: Array, before: Array) -> Array:
    """Return after · matrices · before, for (..., 3, 4) matrices and two (4, 4) affine ones."""
    product = after[:3, :3] @ (matrices.reshape(-1, 4) @ before).reshape(matrices.shape)
    product[..., 3] += after[:3, 3]
    return product
