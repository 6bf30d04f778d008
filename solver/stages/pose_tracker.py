"""The state of tracking, and the Gauss-Newton step that improves it."""

import numpy as np
import torch
from torch import Tensor

from ..arrays import Array
from ..geometry.filters import resampled
from ..optim.normal_equations import FrameTerm, descend
from ..optim.pcg import refine
from ..optim.skin_points import SkinPoints
from ..optim.terms.markers import MarkerTerm
from ..optim.terms.smoothness import SmoothnessTerm
from ..optim.terms.toes import ToeFloorTerm
from .contact_targets import ContactTargets
from .initialisation import PoseInitialiser
from .key_frames import solve_key_frames
from .tissue_fitting import TissueFit

PRECONDITIONER_RATE = 6.0  # Hz; the frames within one such period are alike enough to share a preconditioner
# Hz at least; the frames within one such period share their markers' Hessian. Its errors alternate within the period,
# and the usual smoothing evens them out.
HESSIAN_RATE = 24.0


class PoseTracker:
    """Hold the poses of every `stride`th frame of a take, and minimise

    cost = markers + priors + contacts + smoothness

    The priors start as the pose prior, the joint limits and the toes' floor, and gap filling adds its own.
    """

    def __init__(
        self,
        points: SkinPoints,
        flesh: TissueFit,
        observed: Tensor,
        sigmas: Tensor,
        rate: float,
        smoothing: float,
        key_stride: int,
    ) -> None:
        """Start from key frames that are solved from scratch.

        The (F, N, 3) `observed` markers and their (N,) `sigmas`, in metres, are read anew by each `step`, so the
        clean-up may change them in place.
        """
        self.points = points
        self.flesh = flesh
        self.observed = observed
        self.sigmas = sigmas
        self.rate = rate
        self._smoothing = smoothing
        initialiser = PoseInitialiser(points, observed)
        toes = ToeFloorTerm(points.skeleton, flesh.shape)
        self.priors: list[FrameTerm] = [initialiser.pose_prior, initialiser.joint_limits, toes]
        self.poses = solve_key_frames(initialiser, key_stride)
        self.stride = key_stride

    def step(
        self,
        stride: int,
        contacts: ContactTargets | None = None,
        *,
        with_tissue: bool = False,
        with_smoothing: bool = True,
    ) -> None:
        """Resample the poses to every `stride`th frame, and take one Gauss-Newton step of all of them together.

        Bones and flesh alternate: the tissue is estimated from the poses so far, and held still during the step.
        """
        skeleton = self.points.skeleton
        tissue = self._estimate_tissue() if with_tissue and not self.flesh.firm else None
        frames = torch.arange(0, len(self.observed), stride, device=skeleton.device)
        if stride != self.stride:
            self.poses = self.poses.between(frames.double() / self.stride, cubic=True)
            self.stride = stride

        pose_rate = self.rate / stride
        smoothing = self._smoothing if with_smoothing else 0
        frames_per_hessian = max(1, int(pose_rate / HESSIAN_RATE)) if smoothing >= 1 else 1
        hessians_per_preconditioner = max(1, round(pose_rate / frames_per_hessian / PRECONDITIONER_RATE))
        frames_per_preconditioner = frames_per_hessian * hessians_per_preconditioner

        observed = self.observed if stride == 1 else _without_blank_frames(self.observed, frames)
        markers = MarkerTerm(
            self.points, observed, tissue=tissue, sigmas=self.sigmas, frames_per_hessian=frames_per_hessian
        )
        terms = [markers, *self.priors]
        if contacts:
            terms.append(contacts.term(self.poses, stride))
        smoothness = SmoothnessTerm(skeleton, pose_rate, smoothing)
        refine(terms, smoothness, self.points, self.poses, frames, frames_per_preconditioner)

    def step_independently(self, indices: Array) -> None:
        """Take one Gauss-Newton step of each of the poses at `indices`, with no smoothness between them.

        It only brings filled limbs near their targets, so every marker has the usual sigma.
        """
        chosen = self.points.skeleton.index(indices)
        terms = [MarkerTerm(self.points, self.observed), *self.priors]
        stepped, _ = descend(terms, self.points, self.poses[chosen], chosen * self.stride)
        self.poses.values[chosen] = stepped.values

    def _estimate_tissue(self) -> Tensor:
        """Return (F, T) tissue coefficients for every frame of the take."""
        coarse = self.flesh.coefficients(self.poses, self.observed[:: self.stride], self.rate / self.stride)
        positions = np.arange(len(self.observed)) / self.stride
        return self.points.skeleton.tensor(resampled(coarse, positions))


def _without_blank_frames(observed: Tensor, frames: Tensor) -> Tensor:
    """Give each of the (K,) frames that has no marker at all the mean of its neighbours.

    A camera system may drop frames at regular intervals, so that every frame of a stride would be blank.
    """
    own = observed.index_select(0, frames)
    is_blank = own.isnan().flatten(1).all(dim=1)
    if observed.is_cpu and not is_blank.any():  # asking a GPU would take longer than the work
        return observed
    before = observed.index_select(0, (frames - 1).clamp(min=0))
    after = observed.index_select(0, (frames + 1).clamp(max=len(observed) - 1))
    means = (before.fmin(after) + before.fmax(after)) / 2  # which is the one neighbour, if the other is unseen
    return observed.index_copy(0, frames, torch.where(is_blank[:, None, None], means, own))
