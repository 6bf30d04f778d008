"""Each marker stays near its layout's site, measured along the skin."""

from dataclasses import dataclass

import numpy as np

from ...arrays import Array
from ...body.surface import Anchors
from ..joint_equations import Estimate, JointEquations
from ..kinematics import Bones

OUTLIER_SLACKS = 2.5
ACROSS_SKIN = 0.3  # the share of the pull that acts along the normal, which keeps a marker on its side of a limb


@dataclass(frozen=True)
class NearSites:
    anchors: Anchors
    standoffs: Array  # (N,) metres
    slacks: Array  # (N,) metres

    def add(self, equations: JointEquations, estimate: Estimate, bones: Bones) -> None:
        offsets, jacobian, normals = estimate.offsets_from(self.anchors)
        metric = (np.eye(3) - (1 - ACROSS_SKIN) * normals[:, :, None] * normals[:, None]) / self.slacks[:, None, None]
        misses = np.einsum("nab,nb->na", metric, offsets - normals * self.standoffs[:, None])
        scales = 1 / np.hypot(1, np.linalg.norm(misses, axis=1, keepdims=True) / OUTLIER_SLACKS)
        rows = (metric * scales[..., None]) @ jacobian
        equations.add_rows(rows.reshape(-1, estimate.size), (misses * scales).ravel())
