"""Plain guesses at where a hidden probe is, which the infiller weighs against each other.

Arrays are of B windows of T frames of the L limb probes, in leg lengths. The baseline bridges each gap by a straight
line in the heading's frame. Every other guess is given as its departure from the baseline, along that frame's axes:

    staying     from either end of the gap, the probe stays where it is in the world, as a planted foot does
    coasting    from either end, it keeps its velocity against the trunk for a while
    carried     it goes straight in the frame of the chest or the pelvis, as the limbs of someone who tumbles do
    spline      it follows a cubic in the world, as a limb in free flight does
    following   it departs from its straight line as the elbow or the knee above it does
"""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import pad

from .body_frames import BodyFrames
from .probes import PROBES, TRUNK_PROBES

LIMB_PROBES = len(PROBES) - TRUNK_PROBES
GUESSES = 7
COASTING_FRAMES = 4.0  # over which a probe's last velocity dies away
NEARNESS_FRAMES = 8  # over which the nearness of a gap's end dies away
LONGEST_DEPARTURE = 1.5  # legs; a guess that is further from the baseline than this would tear the limb off


class GapGuesses(NamedTuple):
    baseline: Tensor  # (B, T, L, 3) in the heading's frame
    carried: Tensor  # (B, T, L, 3) that guess itself, in the carriers' frames
    departures: Tensor  # (B, T, L, GUESSES, 3)
    timing: Tensor  # (B, T, L, 4) whether it is hidden, how near its gap's start and end are, and the start's share


class _GapEnd(NamedTuple):
    """For each of (B, T, L) samples, the nearest known one in one direction of time."""

    frames: Tensor
    outer_frames: Tensor  # the next one away from the gap if that is known too, and else the same
    exists: Tensor  # (B, T, L, 1) ones and zeros, as the next
    distances: Tensor  # frames

    def values(self, tracks: Tensor) -> Tensor:
        return _at(tracks, self.frames)

    def velocities(self, tracks: Tensor) -> Tensor:
        """Return the change of the tracks in one frame at this end, in the direction that leads into the gap."""
        return _at(tracks, self.frames) - _at(tracks, self.outer_frames)


def guess_gaps(limbs: Tensor, known: Tensor, frames: BodyFrames, mean_pose: Tensor) -> GapGuesses:
    """Guess the world's (B, T, L, 3) limb probes where they are not (B, T, L) known.

    A probe that is never known is at its (2, L, 3) `mean_pose`, which is in the heading's frame and in its carrier's.
    """
    ends = _gap_ends(known)
    closeness = [end.exists / (end.distances + 1e-4) for end in ends]
    total_closeness = closeness[0] + closeness[1] + 1e-9
    shares = [each / total_closeness for each in closeness]

    def straight(tracks: Tensor) -> Tensor:
        return shares[0] * ends[0].values(tracks) + shares[1] * ends[1].values(tracks)

    baseline = mean_pose[0] + straight(frames.heading.to_local(limbs) - mean_pose[0])
    on_carriers = frames.to_carriers(limbs)
    carried = mean_pose[1] + straight(on_carriers - mean_pose[1])

    def departure(world_points: Tensor) -> Tensor:
        return frames.heading.to_local(world_points) - baseline

    is_hidden = (~known[..., None]).float()
    departures = []
    nearness = []
    for end, share in zip(ends, shares):
        coasted_frames = COASTING_FRAMES * (1 - (-end.distances / COASTING_FRAMES).exp())
        departures.append(end.exists * departure(end.values(limbs)))
        departures.append(frames.carried_vectors(end.velocities(on_carriers) * share * coasted_frames))
        nearness.append(end.exists * (-end.distances / NEARNESS_FRAMES).exp())
    departures.append(departure(frames.from_carriers(carried)))
    departures.append(ends[0].exists * ends[1].exists * departure(_hermite(limbs, *ends)))
    leaders = _of_leaders(baseline - mean_pose[0])
    departures.append((leaders - straight(leaders)) * (shares[0] + shares[1]))

    stacked = torch.stack(departures, dim=3)
    lengths = stacked.square().sum(dim=4, keepdim=True).sqrt()
    shortening = LONGEST_DEPARTURE / lengths.clamp(min=LONGEST_DEPARTURE)
    timing = torch.cat([torch.ones_like(is_hidden), *nearness, shares[0] - shares[1]], dim=3)
    return GapGuesses(baseline, carried, stacked * (shortening * is_hidden[..., None]), timing * is_hidden)


def _gap_ends(known: Tensor) -> tuple[_GapEnd, _GapEnd]:
    frame_count = known.shape[1]
    times = torch.arange(frame_count, device=known.device)[:, None]
    before = torch.where(known, times, -1).cummax(dim=1).values
    after = torch.where(known, times, frame_count).flip(1).cummin(dim=1).values.flip(1)

    def end_at(nearest: Tensor, outwards: int) -> _GapEnd:
        inside = nearest.clamp(0, frame_count - 1)
        outer = (inside + outwards).clamp(0, frame_count - 1)
        outer = torch.where(known.gather(1, outer), outer, inside)
        return _GapEnd(
            inside, outer, (nearest == inside)[..., None].float(), (nearest - times)[..., None].abs().float()
        )

    return end_at(before, outwards=-1), end_at(after, outwards=1)


def _hermite(tracks: Tensor, start: _GapEnd, end: _GapEnd) -> Tensor:
    """Return the cubic that has the tracks' positions p and inward velocities v at both ends of a gap of n frames.

    p(t) = p₀ + (3t² − 2t³)(p₁ − p₀) + n t (1 − t) ((1 − t) v₀ + t v₁)
    """
    length = (start.distances + end.distances).clamp(min=1)
    t = start.distances / length
    eased = start.values(tracks).lerp(end.values(tracks), t * t * (3 - 2 * t))
    return eased + length * t * (1 - t) * start.velocities(tracks).lerp(end.velocities(tracks), t)


def _of_leaders(tracks: Tensor) -> Tensor:
    """Return for each wrist its elbow's track, for each part of a foot its knee's, and zeros for the other probes."""
    first_elbow = PROBES.index("elbow_l") - TRUNK_PROBES
    first_knee = PROBES.index("knee_l") - TRUNK_PROBES
    wrists = pad(tracks[:, :, first_elbow : first_elbow + 2], (0, 0, first_elbow + 2, 2))
    feet = tracks[:, :, first_knee : first_knee + 2].repeat(1, 1, 3, 1)
    return torch.cat([wrists, feet], dim=2)


def _at(tracks: Tensor, frames: Tensor) -> Tensor:
    """Return each probe's (B, T, L, 3) values at its own (B, T, L) frames."""
    return tracks.gather(1, frames[..., None].expand(-1, -1, -1, 3))
