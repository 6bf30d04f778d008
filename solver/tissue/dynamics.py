"""Swing a body's tissue by the natural modes of its volume of flesh, which the motion of its bones drives."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from ..arrays import Array
from ..body.model import BodyModel, load_body
from ..geometry.vectors import dot
from ..runtime.threads import by_blocks, in_threads
from .modes import tissue_of
from .natural_modes import NaturalModes, load_exemplars

GRAVITY = np.array([0, 0, -9.81], np.float32)
DAMPING_RATIO = 0.2  # of every mode; markers on hips and thighs favour 0.2 to 0.3, and a belly should still ring
HARDEST_JOLT = 80.0  # m/s²; more is a glitch in the motion
SETTLING_SECONDS = 4.0  # after the motion, in which the swing dies away before the transform wraps it round
MODES_AT_ONCE = 8  # in a thread; all of a long take's would not fit the cache


@dataclass(frozen=True)
class Dynamics:
    """The flesh of one shape. `stiffness` and `damping` are factors on the usual."""

    shape: Array
    stiffness: float = 1.0
    damping: float = 1.0
    body: BodyModel = field(default_factory=load_body)

    @cached_property
    def softness(self) -> Array:
        return tissue_of(self.body).softness(self.shape)

    @cached_property
    def modes(self) -> NaturalModes:
        """At the usual stiffness."""
        return load_exemplars().modes_of(self.body, self.shape)

    def carriers(self) -> tuple[Array, Array]:
        """Each region's (R, 3) centre at rest, and its (R, J) skin weights."""
        body, averaging = self.body, tissue_of(self.body).averaging
        return averaging @ body.rest_vertices(self.shape), averaging @ body.weights

    def swing(self, centres: Array, turns: Array, rate: float) -> Array:
        """Return (F, T) coefficients, before any limit, of the carriers' (F, R, 3) places and (F, R, 3, 3) turns."""
        axes = tissue_of(self.body).axes
        coupling = self.modes.coupling

        def forces_in(rows: slice) -> Array:
            felt = axes @ _felt(centres[rows], turns[rows], rate)
            return felt.reshape(-1, felt.shape[-1]).T @ coupling.T

        forces = by_blocks(forces_in, len(centres), margin=2).T
        frequencies = self.modes.frequencies * np.sqrt(self.stiffness)

        def amplitudes_of(modes: slice) -> Array:
            own_forces = np.ascontiguousarray(forces[modes])
            return oscillated(own_forces, frequencies[modes], self.damping, rate).astype(np.float32)

        groups = [slice(first, first + MODES_AT_ONCE) for first in range(0, len(frequencies), MODES_AT_ONCE)]
        return np.concatenate(in_threads(amplitudes_of, groups)).T @ self.modes.projection.T

    def simulate(self, world: Array, positions: Array, rate: float) -> Array:
        """(F, T) coefficients from the joints' (F, J, 3, 3) world rotations and (F, J, 3) positions, with Z up."""
        (centres, weights), model = self.carriers(), tissue_of(self.body)
        levers = (centres[:, None] - self.body.rest_joints(self.shape)) * weights[..., None]
        carried = np.einsum("fjab,rjb->fra", world, levers, optimize=True) + weights @ positions
        turns = np.einsum("rj,fjab->frab", weights, world, optimize=True)
        return model.limited(self.swing(carried, turns, rate), self.softness)


def oscillated(forces: Array, frequencies: Array, damping: float, rate: float) -> Array:
    """Return the (M, F) amplitudes of modes with (M,) natural frequencies ω, in radians a second, under (M, F) forces.

    Each obeys z″ + 2 ζ ω z′ + ω² z = force, which is solved by its spectrum. It starts at rest under its first force.
    `damping` is a factor on ζ.
    """
    count = forces.shape[1]
    length = _quick_length(int(count + SETTLING_SECONDS * rate))
    spectrum = np.fft.rfft(forces - forces[:, :1], length)
    free = frequencies[:, None].astype(np.float32)
    driven = (2 * np.pi * np.fft.rfftfreq(length, 1 / rate)).astype(np.float32)
    spectrum /= free**2 - driven**2 + np.complex64(2j * DAMPING_RATIO * damping) * free * driven
    return np.fft.irfft(spectrum, length)[:, :count] + forces[:, :1] / free**2


def _felt(centres: Array, turns: Array, rate: float) -> Array:
    """Return Rᵀ (g − a) − g as (R, 3, F): what each carrier feels beyond the weight that its shape shows."""
    accelerations = np.zeros(centres.shape)
    if len(centres) > 2:
        accelerations = np.pad(np.diff(centres.astype(float), 2, axis=0), ((1, 1), (0, 0), (0, 0)), "edge") * rate**2
    accelerations /= np.sqrt(1 + dot(accelerations, accelerations) / HARDEST_JOLT**2)[..., None]
    pulls = (GRAVITY - accelerations).astype(np.float32)
    felt = sum(turns[:, :, axis] * pulls[:, :, axis, None] for axis in range(3)) - GRAVITY
    return np.ascontiguousarray(felt.transpose(1, 2, 0), np.float32)


def _quick_length(least: int) -> int:
    """An even length above `least` that a Fourier transform is quick for."""
    return min(odd << max(1, (least // odd).bit_length()) for odd in (1, 3, 5, 9, 15))
