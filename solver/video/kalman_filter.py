"""A Kalman filter that predicts where a person's region will be in the picture."""

from typing import NamedTuple

import numpy as np

from ..arrays import Array
from .regions import Region

# Lengths are in sides of the region, so these hold for people near and far.
MEASUREMENT_SIGMA = 0.02  # the jitter of a detected region
ACCELERATION_SIGMA = 3.0  # per second²; more follows a jump better, and less keeps neighbours apart better
INITIAL_SPEED_SIGMA = 0.5  # per second
SIDE_WEIGHT = 0.25  # in a distance, as a region's side is less certain than its centre
SIDE_CHANGE_LIMITS = (0.7, 1.4)  # the factors within which a predicted side stays of the last one
COASTING_SECONDS = 0.8  # the furthest that a lost person is carried on, as a time at their last velocity
GATE = 6.0  # the Mahalanobis distance at which a region is too far from the prediction to be that person's


class RegionEstimate(NamedTuple):
    mean: Array  # (2, 3) pixels: the centre's x and y and the side, and below them their velocities
    covariance: Array  # (2, 2) of a value and its velocity, in sides of the region; the three values share it

    @property
    def centre(self) -> Array:
        return self.mean[0, :2]

    @property
    def side(self) -> float:
        return self.mean[0, 2]

    @property
    def innovation_variance(self) -> float:
        return self.covariance[0, 0] + MEASUREMENT_SIGMA**2

    def innovation(self, region: Region) -> Array:
        """Return the (3,) pixels by which a measured region's centre and side differ from the mean."""
        return _measurement(region) - self.mean[0]


class RegionFilter:
    """A constant-velocity Kalman filter with white-noise acceleration, for a region's centre and side.

    predict:  x ← F x,  P ← F P Fᵀ + σₐ² g gᵀ,  with F = [[1, Δt], [0, 1]] and g = (Δt² / 2, Δt)
    update:   s = P₀₀ + σₘ²,  k = P₀ / s,  x ← x + k (z − x₀),  P ← P − k P₀ᵀ

    x is a value and its velocity, P their covariance with the first column P₀, and z the measured value.
    Δt may be negative, to follow someone back in time.
    """

    def __init__(self, region: Region, time: float) -> None:
        mean = np.array([_measurement(region), [0, 0, 0]])
        self._estimate = RegionEstimate(mean, np.diag([MEASUREMENT_SIGMA**2, INITIAL_SPEED_SIGMA**2]))
        self._time = time

    def predict(self, time: float) -> RegionEstimate:
        """Return the estimate for a time in seconds, and leave the filter as it is.

        Unlike the textbook filter, it damps the velocity over a long step, and limits the change of the side.
        """
        last = self._estimate
        step = time - self._time
        transition = np.array([[1, step], [0, 1]])
        damping = 1 / (1 + abs(step) / COASTING_SECONDS)
        mean = transition @ (last.mean * [[1], [damping]])
        least, most = SIDE_CHANGE_LIMITS
        mean[0, 2] = mean[0, 2].clip(least * last.side, most * last.side)

        noise = ACCELERATION_SIGMA * np.array([step**2 / 2, step])
        return RegionEstimate(mean, transition @ last.covariance @ transition.T + np.outer(noise, noise))

    def mahalanobis_distance(self, region: Region, time: float) -> float:
        """Return how far a region is from the prediction in standard deviations, ‖z − x₀‖ / √s."""
        predicted = self.predict(time)
        residuals = predicted.innovation(region) * (1, 1, SIDE_WEIGHT) / predicted.side
        return float(np.linalg.norm(residuals) / np.sqrt(predicted.innovation_variance))

    def update(self, region: Region, time: float) -> None:
        predicted = self.predict(time)
        gain = predicted.covariance[0] / predicted.innovation_variance
        mean = predicted.mean + np.outer(gain, predicted.innovation(region))
        covariance = predicted.covariance - np.outer(gain, predicted.covariance[0])
        self._estimate = RegionEstimate(mean, covariance)
        self._time = time


def _measurement(region: Region) -> Array:
    return np.array([*region.centre, region.side])
