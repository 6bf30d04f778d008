"""The motion infiller, after LEMO: a network that says where hidden limbs are, how surely, and which soles are down.

It reads B windows of T frames of the P probes, in leg lengths, with the floor at zero. The trunk's probes are always
known. A hidden probe starts on a straight line across its gap, in the body's own frame. The network adds a weighted
sum of plain guesses, such as that the probe stays where it was last seen, and an offset of its own.

The scales here bring the network's inputs and outputs to about one. The stored weights were trained with them.
"""

from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import avg_pool1d, normalize, pad

from .layers import Block, loaded
from .probes import PROBES, SOLES, TRUNK_PROBES

INFILLER_RATE = 20.0  # Hz
WINDOW = 80  # frames that it is trained on at once
WIDTH = 160  # channels
DILATIONS = (1, 2, 4, 8, 16, 1, 3, 9, 1)  # frames; they add up to over two seconds on either side
DROPOUT = 0.1

LIMB_PROBES = len(PROBES) - TRUNK_PROBES
GUESSES = 4  # staying and coasting, from either end of a gap
TRUNK_FEATURES = 6  # of a probe: its position and its velocity
LIMB_FEATURES = TRUNK_FEATURES + 3 * GUESSES + 3  # and its guesses, whether it is hidden, and how near each end is
BODY_FEATURES = 2  # the rate of turning, and a constant one
LIMB_OUTPUTS = 3 + 1 + GUESSES  # of a probe: its offset, the log of its expected error, and the guesses' weights

POSITION_SCALE = 3
VELOCITY_SCALE = 5
YAW_RATE_SCALE = 3
LARGEST_INPUT = 6  # after scaling, so that a wild pose stays within what the network has seen
OFFSET_SCALE = 0.15
GUESS_WEIGHT_SCALE = 0.5
LOG_ERROR_BIAS = -3

HEADING_FRAMES = 5  # over which the heading is averaged
COASTING_FRAMES = 4.0  # over which a probe's last velocity dies away
NEARNESS_FRAMES = 8  # over which the nearness of a gap's end dies away
VELOCITY_LOSS_WEIGHT = 1.5  # against the error in position; it is what keeps a filled foot from skating


@dataclass(frozen=True)
class InfillerPrediction:
    points: Tensor  # (B, T, P, 3); the known ones are as they were given
    expected_errors: Tensor  # (B, T, P) the expected distance from the truth
    contact_log_odds: Tensor  # (B, T, 4) that each of SOLES is down


class BodyFrame(NamedTuple):
    """The frame that travels and turns with the body. Its origin is on the floor under the hips, and +X is its left."""

    origins: Tensor  # (B, T, 1, 3)
    headings: Tensor  # (B, T, 1) unit complex numbers

    @staticmethod
    def of(points: Tensor) -> "BodyFrame":
        """Return the frame of (B, T, P, 3) probes."""
        hip_l, hip_r, shoulder_l, shoulder_r = points[:, :, :4].unbind(2)
        leftwards = (hip_l - hip_r + shoulder_l - shoulder_r)[..., :2]
        leftwards = avg_pool1d(leftwards.mT, HEADING_FRAMES, stride=1, padding=HEADING_FRAMES // 2).mT
        leftwards = normalize(leftwards + 1e-6, dim=2).contiguous()
        between_hips = points[:, :, :2, :2].mean(dim=2, keepdim=True)
        return BodyFrame(pad(between_hips, (0, 1)), torch.view_as_complex(leftwards)[..., None])

    def to_local(self, points: Tensor) -> Tensor:
        return _rotated_about_z(points - self.origins, self.headings.conj())

    def to_world(self, points: Tensor) -> Tensor:
        return _rotated_about_z(points, self.headings) + self.origins

    def velocities(self, local_points: Tensor) -> Tensor:
        """Return the (B, T, P, 3) velocities over the floor of points in this frame, along this frame's axes."""
        return _rotated_about_z(_differences(self.to_world(local_points)), self.headings.conj())

    def scaled_yaw_rates(self) -> Tensor:
        """Return the (B, T, 1) radians of turning in a frame, times YAW_RATE_SCALE."""
        changes = YAW_RATE_SCALE * _differences(torch.view_as_real(self.headings))
        tangents = torch.view_as_real(self.headings * 1j)
        return (changes * tangents).sum(dim=3)


class _GapGuesses(NamedTuple):
    baseline: Tensor  # (B, T, P, 3) from the mean pose, in the body's frame, with each gap on a straight line
    departures: Tensor  # (B, T, P, GUESSES, 3) of each guess from the baseline
    timing: Tensor  # (B, T, P, 3) whether the probe is hidden, and how near its gap's start and end are


class Infiller(nn.Module):
    """A temporal convolutional network. Its attributes' names are the keys of the stored weights."""

    usual: Tensor  # (P, 3) the mean pose, in the body's frame

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("usual", torch.zeros(len(PROBES), 3))
        self.read = nn.Linear(TRUNK_PROBES * TRUNK_FEATURES + LIMB_PROBES * LIMB_FEATURES + BODY_FEATURES, WIDTH)
        self.blocks = nn.Sequential(*(Block(WIDTH, dilation, DROPOUT) for dilation in DILATIONS), nn.LayerNorm(WIDTH))
        self.write = nn.Linear(WIDTH, len(SOLES) + LIMB_PROBES * LIMB_OUTPUTS)
        nn.init.zeros_(self.write.weight)

    def forward(self, points: Tensor, known: Tensor) -> InfillerPrediction:
        """Fill (B, T, P, 3) points, of which only the (B, T, P) known ones are read."""
        with torch.no_grad():
            frame = BodyFrame.of(points)
            guesses = _guess_gaps(points, known, frame, self.usual)
            features = self._features(guesses, frame)
        outputs = self.write(self.blocks(self.read(features)))

        contact_log_odds = outputs[..., : len(SOLES)]
        limb_outputs = outputs[..., len(SOLES) :].unflatten(2, (LIMB_PROBES, LIMB_OUTPUTS))
        probe_outputs = pad(limb_outputs, (0, 0, TRUNK_PROBES, 0))  # zeros for the trunk
        offsets = OFFSET_SCALE * probe_outputs[..., :3]
        expected_errors = (probe_outputs[..., 3] + LOG_ERROR_BIAS).exp()
        guess_weights = GUESS_WEIGHT_SCALE * probe_outputs[..., 4:, None]

        departures = offsets + (guess_weights * guesses.departures).sum(dim=3)
        filled = frame.to_world(guesses.baseline + self.usual + departures)
        return InfillerPrediction(torch.where(known[..., None], points, filled), expected_errors, contact_log_odds)

    def _features(self, guesses: _GapGuesses, frame: BodyFrame) -> Tensor:
        """Return the network's (B, T, channels) inputs."""
        positions = POSITION_SCALE * guesses.baseline
        velocities = VELOCITY_SCALE * frame.velocities(guesses.baseline + self.usual)
        departures = POSITION_SCALE * guesses.departures.flatten(3)
        by_probe = torch.cat([positions, velocities, departures, guesses.timing], dim=3)
        trunk = by_probe[:, :, :TRUNK_PROBES, :TRUNK_FEATURES].flatten(2)
        limbs = by_probe[:, :, TRUNK_PROBES:].flatten(2)
        yaw_rates = frame.scaled_yaw_rates()
        features = torch.cat([trunk, limbs, yaw_rates, torch.ones_like(yaw_rates)], dim=2)
        return features.clamp(-LARGEST_INPUT, LARGEST_INPUT)


class _GapEnd(NamedTuple):
    """For each of (B, T, P) samples, the nearest known one in one direction of time."""

    frames: Tensor
    exists: Tensor
    distances: Tensor  # frames
    outwards: int  # the step in time that leads away from the gap


def _gap_ends(known: Tensor) -> tuple[_GapEnd, _GapEnd]:
    frame_count = known.shape[1]
    frames = torch.arange(frame_count, device=known.device)[:, None]
    before = torch.where(known, frames, -1).cummax(dim=1).values
    after = torch.where(known, frames, frame_count).flip(1).cummin(dim=1).values.flip(1)
    start = _GapEnd(before, before >= 0, (frames - before).float(), outwards=-1)
    end = _GapEnd(after, after < frame_count, (after - frames).float(), outwards=1)
    return start, end


def _guess_gaps(points: Tensor, known: Tensor, frame: BodyFrame, mean_pose: Tensor) -> _GapGuesses:
    """Bridge each gap by a straight line in the body's frame, and guess how a probe might depart from that line.

    From either end of the gap, it may stay where it is in the world, as a planted foot does, or coast on.
    """
    local = frame.to_local(points)
    deviations = local - mean_pose
    mean_pose = local - deviations  # the same, with the rounding that the deviations have
    ends = _gap_ends(known)
    closeness = [end.exists / (end.distances + 1e-3) for end in ends]
    total_closeness = closeness[0] + closeness[1] + 1e-9
    shares = [(each / total_closeness)[..., None] for each in closeness]
    baseline = shares[0] * _at(deviations, ends[0].frames) + shares[1] * _at(deviations, ends[1].frames)

    departures = []
    timing = [~known[..., None]]
    for end, share in zip(ends, shares):
        applies = (end.exists & ~known)[..., None]
        distances = end.distances[..., None]

        staying = frame.to_local(_at(points, end.frames)) - mean_pose - baseline
        staying = staying / (1 + staying.square().sum(dim=3, keepdim=True)).sqrt()  # within one leg length

        outer_frames = end.frames + end.outwards
        velocities = _at(deviations, end.frames) - _at(deviations, outer_frames)
        velocities = torch.where(_at(known[..., None], outer_frames), velocities, 0)
        coasting = velocities * share * COASTING_FRAMES * (1 - (-distances / COASTING_FRAMES).exp())

        departures.append(torch.where(applies, staying, 0))
        departures.append(torch.where(applies, coasting, 0))
        timing.append(torch.where(applies, (-distances / NEARNESS_FRAMES).exp(), 0))
    return _GapGuesses(baseline, torch.stack(departures, dim=3), torch.cat(timing, dim=3))


def _at(values: Tensor, frames: Tensor) -> Tensor:
    """Return each probe's (B, T, P, C) values at its own (B, T, P) frames, which are clamped to the window."""
    indices = frames.clamp(0, values.shape[1] - 1)
    return values.gather(1, indices[..., None].expand(-1, -1, -1, values.shape[3]))


def _rotated_about_z(vectors: Tensor, headings: Tensor) -> Tensor:
    x, y, z = vectors.unbind(-1)
    return torch.stack([x * headings.real - y * headings.imag, x * headings.imag + y * headings.real, z], dim=-1)


def _differences(values: Tensor) -> Tensor:
    """Return the change of (B, T, ...) values since the frame before. The first frame repeats the second's."""
    differences = values.diff(dim=1)
    return torch.cat([differences[:, :1], differences], dim=1)


def filling_loss(prediction: InfillerPrediction, truth: Tensor, scored: Tensor) -> Tensor:
    """Return the mean error of the (B, T, P) scored probes, in position and in velocity, by the Charbonnier loss."""
    errors = (prediction.points - truth) * scored[..., None]
    velocity_errors = errors.diff(dim=1)
    total = _charbonnier(errors) + VELOCITY_LOSS_WEIGHT * _charbonnier(velocity_errors)
    return total / scored.sum().clamp(min=1)


def _charbonnier(errors: Tensor) -> Tensor:
    """Return the summed lengths of (B, T, P, 3) errors, rounded off at zero so that they have a gradient there."""
    return (errors.square().sum(dim=3) + 1e-5).sqrt().sum()


@cache
def load_infiller(device: torch.device) -> Infiller:
    return loaded(Infiller(), "infiller", device)
