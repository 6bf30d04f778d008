"""Read an actor as arrays: plain bones, skin and shape keys, whatever drives them in the scene."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import bpy
import numpy as np

from ...solver.arrays import Array
from ...solver.export.clips import Clip, Figure, composed, orthonormalised, transferred
from ...solver.runtime.progress_shares import Advance, advancing, in_shares, share_of, unwatched
from ..blender.bulk import mesh_vertices
from ..blender.motion_sampling import Sampled, Samples, sample_motion
from ..blender.playback import play
from ..blender.shape_keys import find_shape_key
from ..body.rig import JOINT
from ..characters.character_names import name_in_file
from ..characters.character_settings import bone_map_of
from ..characters.members import carrying_bone
from ..flesh.driven_keys import flesh_keys_of, muted
from ..flesh.stored_basis import basis_checksum, played_stamps
from ..settings import edit_settings
from ..take.reports import is_of_clip
from .cast import Actor, in_metres, matrix_in_metres, performing
from .figure_placement import floor_under, humanoid_bones, rest_placement
from .other_faces import with_face_of
from .skin_reading import editable_copy, evaluated_mesh, have_same_topology, read_skin

CHECKED_FRAMES = 8  # of a clip, in which its skin is compared with the scene's; each evaluates the whole meshes
# The shares of the reading of a clip at which its parts end. The check of the skin comes last.
SAMPLED_AT = 0.7
PLACED_AT = 0.8
SAME_REST = 1e-5  # two skeletons whose rest matrices differ by less can share clips as they are
VISIBLE_QUANTILE = 0.99  # of a mesh's vertices; the few that are further off mostly lie deep in a fold


class SkinErrors(NamedTuple):
    """The metres by which a file's skin is off the scene's, by their cause."""

    of_skinning: float = 0  # what plain skinning cannot hold, at the worst vertex
    of_own_keys: float = 0  # the take's own flesh keys, where those are left out


class ActorReader:
    """Read an actor's `figure` at rest, and then its clips. It adds to the file, so use it in `leaving_nothing`."""

    def __init__(
        self,
        context: bpy.types.Context,
        actor: Actor,
        with_own_keys: bool,
        for_root: bool = False,
        advance: Advance = unwatched,
    ) -> None:
        """`with_own_keys` keeps the flesh keys of the take that the actor plays. Other takes' are always left out.

        A figure `for_root` motion knows its humanoid's joints, and rests on the floor facing -Y.
        """
        self._context = context
        self._actor = actor
        joints = humanoid_bones(context, actor) if for_root else {}
        floor = floor_under(context.scene, actor) if for_root else 0.0
        self._world_from_rig = rest_placement(context.scene, actor, joints, floor)

        bones = _exported_bones(actor)
        names = [bone.name for bone in bones]
        self.meshes: list[bpy.types.Mesh] = []  # a Blender mesh for each of the figure's skins
        skins = []
        with performing([actor]):
            kept_numbers = {0, *(stamp.number for stamp in played_stamps(actor.rig) if with_own_keys)}
        self._left_out: list[Any] = []  # shape keys
        for obj, advance_mesh in in_shares(actor.meshes, advance):
            left_out = [key.block for key in flesh_keys_of(obj) if key.number not in kept_numbers]
            self._left_out += left_out
            with muted(left_out):
                skin, mesh = read_skin(context, obj, actor.rig, names, self._world_from_rig, advance_mesh)
            skins.append(skin)
            self.meshes.append(mesh)

        rest = self._rest_matrices(actor.rig, names)
        scales_along_bones = np.linalg.norm(rest[:, :3, 1], axis=1)
        self.figure = Figure(
            name=name_in_file(actor.rig),
            bones=names,
            parents=[names.index(bone.parent.name) if bone.parent else -1 for bone in bones],
            rest=_without_scale(rest),
            lengths=scales_along_bones * [bone.length for bone in bones],
            hips=names.index(joints["pelvis"]) if joints.get("pelvis") in names else _pelvis_index(actor.rig, bones),
            skins=skins,
            clips=[],
            joints={joint: name for joint, name in joints.items() if name in names},
        )

    @property
    def height(self) -> float:
        """Metres from the figure's lowest bone to its highest, at rest."""
        return float(np.ptp(self.figure.rest[:, 2, 3]))

    def add_clip(self, actor: Actor, frames: Array, advance: Advance = unwatched) -> SkinErrors:
        """Add what an actor plays at (F,) scene frames to the figure. It is the same character, or any take's body.

        Return how far the clip's skin is from the scene's, which is not measured for another rig's clip.
        """
        is_own_rig = actor.rig == self._actor.rig
        names = self.figure.bones
        face_names: dict[str, str | None] = {}
        if not is_own_rig:
            names = _matching_bones(self._actor.rig, actor.rig, names)
            self.figure, face_names = with_face_of(self._context, self.figure, actor, names, self._world_from_rig)
        figure = self.figure
        scaled_rest = self._rest_matrices(actor.rig, names)
        rest = _without_scale(scaled_rest)
        with performing([actor]):
            samples = self._record(actor, names, frames, face_names, share_of(advance, 0, SAMPLED_AT))
            world_from_rig = in_metres(self._context.scene, samples.world_from_objects[:, 0])
            poses = samples.rig_from_bones  # changed in place, since a long clip's are large
            without_scales = np.linalg.inv(scaled_rest) @ rest
            for bone in advancing(range(len(names)), share_of(advance, SAMPLED_AT, PLACED_AT)):
                poses[:, bone] = world_from_rig @ poses[:, bone] @ without_scales[bone]
            clip = Clip(actor.clip_name, poses, samples.values, repeats=actor.loops, is_authored=_is_authored(actor))
            if is_own_rig:
                figure.clips.append(clip)
                return self._skin_errors(clip, frames, share_of(advance, PLACED_AT, 1))
        has_same_rest = np.allclose(rest, figure.rest, atol=SAME_REST)
        figure.clips.append(clip if has_same_rest else transferred(clip, rest, figure))
        return SkinErrors()

    def _rest_matrices(self, rig: Any, names: Sequence[str]) -> Array:
        """Return the (B, 4, 4) matrices from the named bones' spaces to the world's, which include the rig's scale."""
        return self._world_from_rig @ np.array([rig.data.bones[name].matrix_local for name in names])

    def _record(
        self, actor: Actor, names: Sequence[str], frames: Array, face_names: Mapping[str, str | None], advance: Advance
    ) -> Samples:
        """Return what the rig, its named bones and the figure's shape keys play.

        `face_names` gives what the actor calls those of the figure's face keys that it names otherwise, or lacks.
        """
        rig = actor.rig
        key_holders = [_copy_without_geometry(self._context, obj) for obj in actor.meshes]
        has_other_basis = basis_checksum(rig) != basis_checksum(self._actor.rig)  # the same names, for other shapes
        keys = []
        for index, skin in enumerate(self.figure.skins):  # another take's body may lack a mesh or a key
            holder = key_holders[index] if index < len(key_holders) else None
            foreign = {key.block.name for key in flesh_keys_of(holder)} if holder and has_other_basis else set()
            own_names = [None if name in foreign else face_names.get(name, name) for name in skin.keys]
            keys += [find_shape_key(holder, name) if holder and name else None for name in own_names]

        wanted = Sampled([rig], names, [(key, "value") if key else None for key in keys], key_holders)
        samples = sample_motion(self._context.scene, wanted, frames, advance)
        bpy.data.batch_remove(key_holders)
        return samples

    def _skin_errors(self, clip: Clip, frames: Array, advance: Advance) -> SkinErrors:
        with muted(self._left_out):
            distances = self._distances(clip, frames, share_of(advance, 0, 0.5))
        of_skinning = max((each.max() for each in distances), default=0)
        if not self._left_out:
            return SkinErrors(of_skinning)
        distances = self._distances(clip, frames, share_of(advance, 0.5, 1))
        lost = max((np.quantile(each, VISIBLE_QUANTILE) for each in distances), default=0)
        return SkinErrors(of_skinning, max(float(lost - of_skinning), 0))

    def _distances(self, clip: Clip, frames: Array, advance: Advance) -> list[Array]:
        """Return the metres between the scene's vertices and the clip's, for each mesh in each of a few frames."""
        scene = self._context.scene
        figure = self.figure
        objects = self._actor.meshes
        checked = np.unique(np.linspace(0, len(frames) - 1, CHECKED_FRAMES).astype(int))
        # A file holds a translation, rotation and scale for each bone, so the poses lose their shear here too.
        poses = figure.world(composed(*figure.local(clip.poses[checked])))
        as_written = replace(clip, poses=poses, values=clip.values[checked])

        distances = []
        for index in play(scene, frames[checked], [self._actor.rig, *objects]):
            advance(index / len(checked))
            for obj, rest_mesh, skinned in zip(objects, self.meshes, figure.posed(as_written, index)):
                shown_mesh = evaluated_mesh(self._context, obj)
                if have_same_topology(shown_mesh, rest_mesh):
                    shown = mesh_vertices(shown_mesh, matrix_in_metres(scene, obj))
                    distances.append(np.linalg.norm(shown - skinned, axis=1))
        return distances


def _is_authored(actor: Actor) -> bool:
    if actor.named:
        return not actor.named.was_looped
    return is_of_clip(actor.take) and not edit_settings.of(actor.take).loop


def _exported_bones(actor: Actor) -> list[Any]:
    """Return the bones that deform or carry a mesh, the pelvis, and the ancestors of those. Parents come first."""
    bones = actor.rig.data.bones
    wanted_names = {carrying_bone(obj, actor.rig) for obj in actor.meshes} | {bone_map_of(actor.rig).get("pelvis")}
    kept: set[Any] = set()
    for bone in bones:
        if bone.use_deform or bone.name in wanted_names:
            kept.update((bone, *bone.parent_recursive))
    return [bone for bone in bones if bone in kept] if kept else list(bones)


def _pelvis_index(rig: Any, bones: Sequence[Any]) -> int:
    """Find it by a character's bone map, or by a body's joint names. Failing that, take the first bone."""
    mapped_name = bone_map_of(rig).get("pelvis")
    for index, bone in enumerate(bones):
        is_pelvis = bone.name == mapped_name if mapped_name else bone.get(JOINT) == "pelvis"
        if is_pelvis:
            return index
    return 0


def _without_scale(matrices: Array) -> Array:
    """Return (B, 4, 4) bone matrices with only their rotation and translation."""
    return composed(matrices[:, :3, 3], orthonormalised(matrices[:, :3, :3]))


def _copy_without_geometry(context: bpy.types.Context, obj: Any) -> Any:
    """Return a copy without vertices. Its shape keys take the same values, and evaluate in a fraction of the time."""
    copy = editable_copy(context, obj)
    copy.modifiers.clear()
    copy.data.clear_geometry()
    return copy


def _matching_bones(rig: Any, other_rig: Any, names: Sequence[str]) -> list[str]:
    """Return what another take's rig calls the named bones. A bone that it lacks follows its nearest ancestor."""
    other_bones = other_rig.data.bones
    other_names = {_joint_name(bone): bone.name for bone in reversed(other_bones)}  # of duplicates, the first counts
    matching = []
    for name in names:
        bone = rig.data.bones[name]
        while bone and _joint_name(bone) not in other_names:
            bone = bone.parent
        matching.append(other_names[_joint_name(bone)] if bone else other_bones[0].name)
    return matching


def _joint_name(bone: Any) -> str:
    return bone.get(JOINT, bone.name)
