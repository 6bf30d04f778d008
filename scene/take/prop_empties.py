"""Rigid props as animated empties."""

from collections.abc import Mapping, Sequence

import bpy
import numpy as np

from ...solver.geometry.rotations import quaternions_from_matrices, without_sign_jumps
from ...solver.labeling.prop_detection import rigid_motion
from ..blender import roles
from ..blender.animation import Curves
from ..blender.timing import Timing
from .marker_empties import read_markers


def put_props(
    scene: bpy.types.Scene, root: bpy.types.Object, props: Mapping[str, Sequence[str]], complete: bool
) -> None:
    """Key each on its markers, over the whole take. If the list is `complete`, others go, unless they are in use."""
    root = roles.recording_of(root)
    known = {obj.get(roles.LABEL): obj for obj in root.children if obj.get(roles.ROLE) == roles.PROP}
    for name, prop in known.items():
        if complete and name not in props and not roles.in_use(prop):
            bpy.data.objects.remove(prop)
    if not props:
        return
    take = read_markers(scene, root)
    for name, labels in props.items():
        points = take.select(tuple(labels)).points
        rows, rotations, centres = rigid_motion(points)
        if not len(rows):
            continue
        prop = known.get(name) or roles.add_object(name, None, roles.PROP, root)
        if name not in known:
            prop[roles.LABEL], prop.empty_display_type, prop.rotation_mode = name, "CUBE", "QUATERNION"
            prop.empty_display_size = float(np.nanmean(np.linalg.norm(points[rows] - centres[:, None], axis=2))) / 2
            Curves(bpy.data.actions.new(f"{root.name} {name}")).play_on(prop)
        if curves := Curves.playing_on(prop):
            frames = Timing.of(root).frames(take.first_frame, len(points))[rows]
            turns = without_sign_jumps(quaternions_from_matrices(rotations @ rotations[0].T))
            curves.key("location", "Position", frames, centres)
            curves.key("rotation_quaternion", "Rotation", frames, turns)
