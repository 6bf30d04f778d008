"""The motion infiller, after LEMO: a network that says where hidden limbs are, how surely, and which soles are down.

It reads B windows of T frames of the P probes, in leg lengths, with the floor at zero. The trunk's probes are always
known. A hidden probe starts on a straight line across its gap. The network adds a weighted sum of the plain guesses of
gap_guesses.py, such as that the probe stays where it was last seen, and an offset of its own.

The scales here bring the network's inputs and outputs to about one. The stored weights were trained with them.
"""

from dataclasses import dataclass
from functools import cache

import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from .body_frames import BodyFrames
from .gap_guesses import GUESSES, LIMB_PROBES, GapGuesses, guess_gaps
from .layers import GatedBlock, loaded
from .probes import SOLES, TRUNK_PROBES

INFILLER_RATE = 20.0  # Hz
WIDTH = 176  # channels
GATES = 112  # in each block
DILATIONS = (1, 2, 4, 8, 16, 1, 3, 9, 2, 1)  # frames; they add up to over two seconds on either side
DROPOUT = 0.05

# Of a trunk probe, its position, velocity and acceleration. Then the heading's turning, the hips' height, and a one.
TRUNK_FEATURES = 9 * TRUNK_PROBES + 3
# Of a limb probe, its position in two frames, its velocity, its height, its guesses, and its place in its gap.
LIMB_FEATURES = 10 + 3 * GUESSES + 4
# Its offset in two frames, the log of its expected error, and each guess's weight along the floor and upwards.
LIMB_OUTPUTS = (3, 3, 1, GUESSES, GUESSES)

POSITION_SCALE = 3
TRUNK_POSITION_SCALE = 8
VELOCITY_SCALE = 10
ACCELERATION_SCALE = 50
YAW_RATE_SCALE = 6
HEIGHT_SCALE = 4
SOFT_LIMIT = 2  # after scaling; beyond it an input grows only as its logarithm, so that a wild pose is not so strange
OFFSET_SCALE = 0.1
GUESS_WEIGHT_SCALE = 0.3
LOG_ERROR_BIAS = -3
VELOCITY_LOSS_WEIGHT = 1.5  # against the error in position; it is what keeps a filled foot from skating


@dataclass(frozen=True)
class InfillerPrediction:
    points: Tensor  # (B, T, P, 3); the known ones are as they were given
    expected_errors: Tensor  # (B, T, P) the expected distance from the truth
    contact_log_odds: Tensor  # (B, T, 4) that each of SOLES is down


class Infiller(nn.Module):
    """A temporal convolutional network. Its attributes' names are the keys of the stored weights."""

    mean_trunk: Tensor  # (TRUNK_PROBES, 3) in the heading's frame
    mean_limbs: Tensor  # (2, LIMB_PROBES, 3) in the heading's frame and in the carriers'

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("mean_trunk", torch.zeros(TRUNK_PROBES, 3))
        self.register_buffer("mean_limbs", torch.zeros(2, LIMB_PROBES, 3))
        self.read = nn.Linear(TRUNK_FEATURES + LIMB_PROBES * LIMB_FEATURES, WIDTH)
        blocks = [GatedBlock(WIDTH, GATES, dilation, DROPOUT) for dilation in DILATIONS]
        self.blocks = nn.Sequential(*blocks, nn.LayerNorm(WIDTH))
        self.write = nn.Linear(WIDTH, len(SOLES) + LIMB_PROBES * sum(LIMB_OUTPUTS))
        nn.init.zeros_(self.write.weight)
        nn.init.zeros_(self.write.bias)

    def forward(self, points: Tensor, known: Tensor, in_bfloat16: bool = False) -> InfillerPrediction:
        """Fill (B, T, P, 3) points, of which only the trunk's and the (B, T, P) known ones are read.

        The layers may work `in_bfloat16`, which trains faster. The geometry around them needs more digits.
        """
        trunk, limbs = points.split([TRUNK_PROBES, LIMB_PROBES], dim=2)
        known_limbs = known[:, :, TRUNK_PROBES:]
        with torch.no_grad():
            frames = BodyFrames.of(points)
            guesses = guess_gaps(limbs, known_limbs, frames, self.mean_limbs)
            features = torch.cat([self._trunk_features(trunk, frames), self._limb_features(guesses, frames)], dim=2)
            features = SOFT_LIMIT * features.sign() * (features.abs() / SOFT_LIMIT).log1p()
        with torch.autocast(points.device.type, torch.bfloat16, enabled=in_bfloat16):
            outputs = self.write(self.blocks(self.read(features))).float()

        contact_log_odds = outputs[..., : len(SOLES)]
        limb_outputs = outputs[..., len(SOLES) :].unflatten(2, (LIMB_PROBES, -1))
        offsets, carried_offsets, log_errors, level_weights, upward_weights = limb_outputs.split(LIMB_OUTPUTS, dim=3)
        along_axes = zip((level_weights, level_weights, upward_weights), guesses.departures.unbind(4))
        guessed = torch.stack([(weights * departures).sum(dim=3) for weights, departures in along_axes], dim=3)
        own = offsets + frames.carried_vectors(carried_offsets)
        filled = frames.heading.to_world(guesses.baseline + GUESS_WEIGHT_SCALE * guessed + OFFSET_SCALE * own)
        return InfillerPrediction(
            points=torch.cat([trunk, torch.where(known_limbs[..., None], limbs, filled)], dim=2),
            expected_errors=pad(log_errors[..., 0] + LOG_ERROR_BIAS, (TRUNK_PROBES, 0)).exp(),
            contact_log_odds=contact_log_odds,
        )

    def _trunk_features(self, trunk: Tensor, frames: BodyFrames) -> Tensor:
        heading = frames.heading
        velocities = _rates(trunk)
        accelerations = _rates(velocities)
        yaw_rates = (_rates(heading.axes[:, :, 0]) * heading.axes[:, :, 1]).sum(dim=2, keepdim=True)
        features = [
            TRUNK_POSITION_SCALE * (heading.to_local(trunk) - self.mean_trunk),
            VELOCITY_SCALE * heading.along_axes(velocities),
            ACCELERATION_SCALE * heading.along_axes(accelerations),
            YAW_RATE_SCALE * yaw_rates,
            TRUNK_POSITION_SCALE * (heading.origins[..., 2] - 1),
            torch.ones_like(yaw_rates),
        ]
        return torch.cat([each.flatten(2) for each in features], dim=2)

    def _limb_features(self, guesses: GapGuesses, frames: BodyFrames) -> Tensor:
        in_world = frames.heading.to_world(guesses.baseline)
        features = [
            POSITION_SCALE * (guesses.baseline - self.mean_limbs[0]),
            POSITION_SCALE * (guesses.carried - self.mean_limbs[1]),
            VELOCITY_SCALE * frames.heading.along_axes(_rates(in_world)),
            (HEIGHT_SCALE * in_world[..., 2:]).tanh(),  # only a height near the floor says much
            POSITION_SCALE * guesses.departures,
            guesses.timing,
        ]
        return torch.cat([each.flatten(2) for each in features], dim=2)


def _rates(values: Tensor) -> Tensor:
    """Return the change of (B, T, ...) values in one frame, by central differences."""
    return torch.gradient(values, dim=1)[0]


def filling_loss(prediction: InfillerPrediction, truth: Tensor, scored: Tensor) -> Tensor:
    """Return the mean error of the (B, T, P) scored probes, in position and in velocity, by the Charbonnier loss.

    A probe counts by one over the root of its expected error (Seitzer et al. 2022). Otherwise what nothing could
    predict would drown out what can be learned.
    """
    weights = scored * prediction.expected_errors.detach().rsqrt()
    errors = (prediction.points - truth) * scored[..., None]
    velocity_weights = torch.maximum(weights[:, 1:], weights[:, :-1])
    position_loss = (weights * _charbonnier(errors)).sum()
    velocity_loss = (velocity_weights * _charbonnier(errors.diff(dim=1))).sum()
    return (position_loss + VELOCITY_LOSS_WEIGHT * velocity_loss) / weights.sum().clamp(min=1)


def _charbonnier(errors: Tensor) -> Tensor:
    """Return the lengths of (B, T, P, 3) errors, rounded off at zero so that they have a gradient there."""
    return (errors.square().sum(dim=3) + 1e-5).sqrt()


@cache
def load_infiller(device: torch.device) -> Infiller:
    return loaded(Infiller(), "infiller", device)
