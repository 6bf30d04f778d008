"""Notice several performers in one skeleton. BVH has room for one root, and FBX's importer joins those it finds."""

from collections.abc import Sequence

import numpy as np

from ...solver.arrays import Array
from ...solver.errors import listed
from ...solver.retarget.bone_map import NEEDED
from ...solver.retarget.character import lineage_of
from ...solver.retarget.names import named_maps, rigify_map


def performers_warning(subject: str, bones: Sequence[str], parents: Array) -> list[str]:
    """Warn if two branches of the skeleton each have a whole person's bones. `parents` is (B,), with −1 for a root."""
    if rigify_map(bones):  # its layers of bones are all one person
        return []
    lineage = lineage_of(parents)
    is_large = lineage.sum(axis=1) >= len(NEEDED)
    for parent in np.unique(parents[is_large]):
        branches = [np.array(bones)[row].tolist() for row in lineage[is_large & (parents == parent)]]
        hips = [maps[0]["pelvis"] for branch in branches if (maps := named_maps(branch))] if len(branches) > 1 else []
        if len(hips) > 1:
            cause = f"{subject} holds {len(hips)} performers ({listed(hips)}), of whom one is followed"
            return [f"{cause}; give a bone map to choose which."]
    return []
