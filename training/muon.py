"""The optimiser of the networks' matrices."""

import torch
from torch import Tensor, nn

MOMENTUM, DECAY = 0.93, 0.02


class Muon:
    """Momentum whose singular values are evened out by Newton-Schulz steps (Jordan et al. 2024).

    torch's own takes those steps in bfloat16 and one matrix at a time, which is slow on most CPUs.
    """

    def __init__(self, matrices: list[Tensor]) -> None:
        self.groups = [[m for m in matrices if m.shape == shape] for shape in sorted({m.shape for m in matrices})]
        self.momenta = [torch.zeros(len(group), *group[0].shape) for group in self.groups]

    @torch.no_grad()
    def step(self, rate: float, decay: float = DECAY) -> None:
        for group, momentum in zip(self.groups, self.momenta):
            gradients = torch.stack([matrix.grad for matrix in group])  # type: ignore[misc]
            update = gradients.lerp(momentum.lerp_(gradients, 1 - MOMENTUM), MOMENTUM)
            rows, columns = update.shape[1:]
            wide = update.mT if rows > columns else update
            wide = wide / (wide.norm(dim=(1, 2), keepdim=True) + 1e-9)
            for _ in range(4):
                gram = wide @ wide.mT
                wide = torch.baddbmm(
                    wide, torch.baddbmm(gram, gram, gram, beta=-4.775, alpha=2.0315), wide, beta=3.4445
                )
            for matrix, change in zip(group, wide.mT * (rows / columns) ** 0.5 if rows > columns else wide):
                matrix.mul_(1 - rate * decay).sub_(change, alpha=rate)


class Optimiser:
    """Muon for the matrices of a network's `inner` layers, and Adam for the rest."""

    def __init__(self, network: nn.Module, inner: nn.Module, adam_rate: float, matrix_rate: float) -> None:
        matrices: list[Tensor] = [p for p in inner.parameters() if p.ndim == 2]
        others = [p for p in network.parameters() if not any(p is matrix for matrix in matrices)]
        self._network, self._rates = network, (adam_rate, matrix_rate)
        self._muon, self._adam = Muon(matrices), torch.optim.Adam(others, fused=True)

    def step(self, loss: Tensor, factor: float) -> None:
        """`factor` is on the rates."""
        self._network.zero_grad()
        loss.backward()
        self._adam.param_groups[0]["lr"] = self._rates[0] * factor
        self._adam.step()
        self._muon.step(self._rates[1] * factor)
