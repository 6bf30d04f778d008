"""The bones and objects that make up a clip's skeleton, and what moves them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import bpy
import numpy as np

from ...solver.arrays import Array
from ...solver.clips.skeleton_clip import ClipRig
from ...solver.retarget.bone_map import NEEDED
from ..blender.bulk import pose_matrices
from ..blender.roles import with_ancestors
from ..characters.character_reading import read_character
from ..characters.members import Members, has_faces, rig_of
from ..secondary.bone_marks import artists_bones, source_of
from .kinematic_trees import bare_character, tails_of

LIMB_BONES = 3  # in a row, as from a thigh to a foot


@dataclass(frozen=True, eq=False)
class ClipSkeleton:
    """B joints with parents first: some objects, and then an armature's bones.

    A file without a skin may come as objects alone. FBX's importer makes the armature object of a root that is not
    marked as a bone, and that object is a joint too if it is all that joins the limbs.
    """

    rig: Any  # None if there is no armature
    objects: list[Any]
    object_names: list[str]  # as the file has them

    @property
    def main(self) -> Any:
        return self.rig or self.objects[0]

    @cached_property
    def bones(self) -> list[str]:
        return [bone.name for bone in artists_bones(self.rig)] if self.rig else []

    @property
    def names(self) -> list[str]:
        return [f"{name} object" if name in self.bones else name for name in self.object_names] + self.bones

    @cached_property
    def parents(self) -> Array:
        """The (B,) index of each joint's parent, or −1."""
        of_object = {obj: index for index, obj in enumerate(self.objects)}
        of_bone = {name: index for index, name in enumerate(self.bones, len(self.objects))}
        parents = [of_object.get(obj.parent, -1) for obj in self.objects]
        for name in self.bones:
            parent = self.rig.data.bones[name].parent
            parents.append(of_bone[source_of(parent).name] if parent else of_object.get(self.rig, -1))
        return np.array(parents)

    @cached_property
    def carriers(self) -> list[Any]:
        """The skeleton's objects and their ancestors, with parents first."""
        return list(dict.fromkeys([*reversed(with_ancestors(self.main)), *self.objects]))

    @cached_property
    def movers(self) -> list[Any]:
        """The carriers, and every object that moves them through constraints or drivers."""
        found = dict.fromkeys(self.carriers)
        waiting = list(found)
        while waiting:
            further = [obj for obj in dict.fromkeys(_followed_by(waiting.pop())) if obj not in found]
            found |= dict.fromkeys(further)
            waiting += further
        return list(found)

    @cached_property
    def _pose_rows(self) -> list[int]:
        return [self.rig.pose.bones.find(name) for name in self.bones]

    def posed(self) -> Array:
        """Return the (B, 4, 4) matrices from each joint's space to the world's, as Blender has just evaluated them."""
        return self._in_world(pose_matrices(self.rig)[self._pose_rows] if self.rig else [])

    def at_rest(self) -> Array:
        """Return the same with the bones at rest, and the objects where they now are."""
        return self._in_world([self.rig.data.bones[name].matrix_local for name in self.bones])

    def _in_world(self, rig_from_bone: Any) -> Array:
        of_objects = np.reshape([obj.matrix_world for obj in self.objects], (-1, 4, 4))
        return np.concatenate([of_objects, np.array(self.main.matrix_world) @ np.reshape(rig_from_bone, (-1, 4, 4))])

    def read(self, context: bpy.types.Context, name: str, metres: float) -> ClipRig:
        """Return the skeleton at rest, with any meshes that it moves. `metres` is the length of the scene's unit."""
        heads = metres * self.at_rest()[:, :3, 3]
        tails = tails_of(heads, self.parents)
        added = len(self.objects)
        for index, bone in enumerate(self.bones, added):
            tails[index] = metres * (self.rig.matrix_world @ self.rig.data.bones[bone].tail_local)
        if not self.rig:
            return ClipRig(bare_character(name, self.names, self.parents, heads, tails), tails, has_skin=False)

        shown = [obj for obj in context.scene.objects if has_faces(obj) and not obj.hide_render]
        skin, parts = read_character(context, Members(self.rig, [obj for obj in shown if rig_of(obj) == self.rig]))
        skin = replace(skin, vertices=metres * skin.vertices, carriers=skin.carriers + added)
        character = replace(skin, name=name, bones=np.array(self.names), parents=self.parents, heads=heads)
        axes = np.array(self.rig.matrix_world.to_3x3().normalized())
        return ClipRig(character, tails, has_skin=bool(parts), axes=axes)


def skeleton_of_rig(rig: Any, name: str) -> ClipSkeleton:
    """Return an armature's skeleton. `name` is the object's."""
    limbs = [bone for bone in rig.data.bones if not bone.parent and _longest_chain(bone) >= LIMB_BONES]
    joins_the_limbs = len(limbs) >= 3 and not constraints_of(rig)  # a spine and two legs, and no controls
    return ClipSkeleton(rig, [rig], [name]) if joins_the_limbs else ClipSkeleton(rig, [], [])


def skeletons_among(names: dict[Any, str]) -> list[ClipSkeleton]:
    """Return the skeleton of each armature, and each tree of other objects that could be one. `names` are by object."""
    rigs = [obj for obj in names if obj.type == "ARMATURE" and obj.data.bones]
    skeletons = [skeleton_of_rig(rig, names[rig]) for rig in rigs]
    trees: dict[Any, list[Any]] = {}
    for obj in sorted(names, key=lambda obj: len(with_ancestors(obj))):
        lineage = with_ancestors(obj)
        if all(each.type in ("EMPTY", "MESH") and each in names for each in lineage):
            trees.setdefault(lineage[-1], []).append(obj)
    for tree in trees.values():
        if len(tree) >= len(NEEDED) and len(with_ancestors(tree[-1])) > LIMB_BONES:
            skeletons.append(ClipSkeleton(None, tree, [names[obj] for obj in tree]))
    return skeletons


def constraints_of(obj: Any) -> list[Any]:
    """Return the constraints on the object and on its bones."""
    owners: Sequence[Any] = [obj, *obj.pose.bones] if obj.pose else [obj]
    return [constraint for owner in owners for constraint in owner.constraints if constraint.enabled]


def drivers_of(obj: Any) -> list[Any]:
    """Return the F-curves of the drivers on the object and on its armature."""
    owners = [obj, obj.data] if obj.pose else [obj]
    return [curve for owner in owners if owner.animation_data for curve in owner.animation_data.drivers]


def _followed_by(obj: Any) -> Iterator[Any]:
    """Yield the objects whose motion this one takes on directly."""
    targets = [obj.parent]
    for constraint in constraints_of(obj):
        targets += [getattr(constraint, "target", None), getattr(constraint, "pole_target", None)]
        targets += [each.target for each in getattr(constraint, "targets", ())]
    for curve in drivers_of(obj):
        targets += [target.id for variable in curve.driver.variables for target in variable.targets]
    return (target for target in targets if isinstance(target, bpy.types.Object))


def _longest_chain(bone: Any) -> int:
    count = 0
    generation = [bone]
    while generation:
        count += 1
        generation = [child for parent in generation for child in parent.children]
    return count
