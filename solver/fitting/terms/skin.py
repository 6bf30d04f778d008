"""Each marker's centre stands its radius, its base and its site's lift above the skin."""

from dataclasses import dataclass

import numpy as np

from ...arrays import Array
from ..joint_equations import Estimate, JointEquations
from ..kinematics import Bones

OUTLIER_SLACKS = 3.0  # beyond this many slacks a marker is more likely on clothing or a mount than the body is larger


@dataclass(frozen=True)
class SkinDistance:
    standoffs: Array  # (N,) metres
    slacks: Array  # (N,) metres
    common_slack: float  # metres by which all standoffs may be off together, as when the markers' size is a guess

    def add(self, equations: JointEquations, estimate: Estimate, bones: Bones) -> None:
        offsets, jacobian, normals = estimate.offsets_from(estimate.anchors)
        excess = ((offsets * normals).sum(axis=1) - self.standoffs) / self.slacks
        scales = 1 / np.hypot(1, excess.clip(0) / OUTLIER_SLACKS)
        rows = np.einsum("na,nag->ng", normals * (scales / self.slacks)[:, None], jacobian)
        common = self.common_slack * scales / self.slacks
        whitening = np.linalg.inv(np.linalg.cholesky(np.eye(len(rows)) + np.outer(common, common)))
        equations.add_rows(whitening @ rows, whitening @ (excess * scales))
