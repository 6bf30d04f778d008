"""The optimiser of the networks' matrices."""

from pathlib import Path

import torch
from torch import Tensor, nn

MOMENTUM, DECAY = 0.93, 0.02


class Muon:
    """Momentum whose singular values are evened out by Newton-Schulz steps (Jordan et al. 2024).

    torch's own takes those steps in bfloat16 and one matrix at a time, which is slow on most CPUs.
    """

    def __init__(self, matrices: list[Tensor], dtype: torch.dtype) -> None:
        self.dtype = dtype  # of the Newton-Schulz steps
        self.groups = [[m for m in matrices if m.shape == shape] for shape in sorted({m.shape for m in matrices})]
        self.momenta = [group[0].new_zeros(len(group), *group[0].shape) for group in self.groups]

    @torch.no_grad()
    def step(self, rate: float, decay: float) -> None:
        for group, momentum in zip(self.groups, self.momenta):
            gradients = torch.stack([matrix.grad for matrix in group])  # type: ignore[misc]
            update = gradients.lerp(momentum.lerp_(gradients, 1 - MOMENTUM), MOMENTUM)
            rows, columns = update.shape[1:]
            wide = update.mT if rows > columns else update
            wide = (wide / (wide.norm(dim=(1, 2), keepdim=True) + 1e-9)).to(self.dtype)
            for _ in range(4):
                gram = wide @ wide.mT
                wide = torch.baddbmm(
                    wide, torch.baddbmm(gram, gram, gram, beta=-4.775, alpha=2.0315), wide, beta=3.4445
                )
            changes = wide.mT * (rows / columns) ** 0.5 if rows > columns else wide
            torch._foreach_mul_(group, 1 - rate * decay)
            torch._foreach_sub_(group, changes.float().contiguous().unbind(), alpha=rate)


class Optimiser:
    """Muon for the matrices of a network's `inner` layers, and AdamW for the rest."""

    def __init__(
        self,
        network: nn.Module,
        inner: nn.Module,
        rates: tuple[float, float],
        decays: tuple[float, float] = (0, DECAY),
        betas: tuple[float, float] = (0.9, 0.999),
        longest_gradient: float | None = None,
        in_bfloat16: bool = False,
    ) -> None:
        """`rates` and `decays` are Adam's and then Muon's."""
        matrices: list[Tensor] = [p for p in inner.parameters() if p.ndim == 2 and min(p.shape) > 1]
        others = [p for p in network.parameters() if not any(p is matrix for matrix in matrices)]
        self._network, self._rates, self._decay, self._longest = network, rates, decays[1], longest_gradient
        self._muon = Muon(matrices, torch.bfloat16 if in_bfloat16 else torch.float32)
        self._adam = torch.optim.AdamW(others, betas=betas, weight_decay=decays[0], fused=True)

    def step(self, loss: Tensor, factor: float) -> None:
        """`factor` is on the rates."""
        self._network.zero_grad()
        loss.backward()
        if self._longest:
            nn.utils.clip_grad_norm_(self._network.parameters(), self._longest)
        self._adam.param_groups[0]["lr"] = self._rates[0] * factor
        self._adam.step()
        self._muon.step(self._rates[1] * factor, self._decay)

    def save(self, checkpoint: Path, step: int) -> None:
        torch.save((self._network.state_dict(), self._muon.momenta, self._adam.state_dict(), step), checkpoint)

    def resume(self, checkpoint: Path) -> int:
        """Returns the steps that are done."""
        if not checkpoint.exists():
            return 0
        weights, self._muon.momenta, state, step = torch.load(checkpoint)
        self._network.load_state_dict(weights)
        self._adam.load_state_dict(state)
        return step
