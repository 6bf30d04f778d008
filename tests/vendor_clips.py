"""Write a known motion of our own as the clip that a library or a suit would make of it."""

from dataclasses import dataclass
from functools import cache
from itertools import pairwise

import bpy
import numpy as np
from mathutils import Matrix
from scipy.spatial.transform import Rotation
from vendor_skeletons import FINGERS, VENDORS

from fleshout.scene.blender.animation import Curves
from fleshout.scene.blender.datablocks import leaving_nothing
from fleshout.scene.blender.timing import set_frame_rate
from fleshout.scene.body.rig import editing
from fleshout.scene.clips.hidden_scene import working_in
from fleshout.solver.body.model import load_body
from fleshout.solver.data.motion import Motion
from fleshout.solver.export.bvh import Y_UP
from fleshout.solver.geometry.filters import smoothstep
from fleshout.solver.geometry.rotations import (
    quaternions_from_matrices,
    quaternions_from_rotvecs,
    rotated,
    swing,
    without_sign_jumps,
)
from fleshout.solver.geometry.vectors import dot, length, unit
from fleshout.solver.performer import Performer

BODY = load_body()
SHAPE = BODY.shape_means[1]
HEADS = dict(zip(BODY.joint_names, BODY.rest_joints(SHAPE).astype(float)))
NEXT_JOINTS = {
    **{"pelvis": "spine_01", "spine_01": "spine_02", "spine_02": "spine_03", "spine_03": "neck_01", "neck_01": "head"},
    **{
        f"{joint}_{side}": f"{following}_{side}"
        for chain in (("clavicle", "upperarm", "lowerarm", "hand", "middle_01"), ("thigh", "calf", "foot", "ball"))
        for joint, following in pairwise(chain)
        for side in "lr"
    },
}
TAILS = dict(zip(BODY.joint_names, BODY.rest_tails(SHAPE))) | {key: HEADS[end] for key, end in NEXT_JOINTS.items()}
SIDES = ({"Side": "Left", "side": "left", "S": "L", "s": "l"}, {"Side": "Right", "side": "right", "S": "R", "s": "r"})
X, Y, Z = np.eye(3)
HEADING = 0.5  # radians from −Y, so that no axis is the way ahead
START = (0.4, 0.9)
STRIDE_SECONDS = 1.1


@cache
def known_motion(rate, seconds=5.0):
    """A man walks for 2.2 s, squats, and reaches up with his left arm, while his head turns and his fists close.

    That repeats every 5 s. The lower of his feet stays where it is.
    """
    time = np.arange(round(seconds * rate) + 1) / rate
    moment = time % 5
    walking = smoothstep(moment, 0, 0.3) * (1 - smoothstep(moment, 1.9, 2.3))
    squat = smoothstep(moment, 2.4, 3.0) * (1 - smoothstep(moment, 3.2, 3.8))
    reach = smoothstep(moment, 3.6, 4.2) * (1 - smoothstep(moment, 4.5, 5.0))
    degrees = {"head.twist": 35 * reach - 15 * squat, "head.flex": -15 * squat, "neck_01.flex": -8 * reach}
    for number in "123":
        degrees |= {f"spine_0{number}.flex": 5 * squat, f"spine_0{number}.twist": 5 * reach}
    for side, lag in zip("lr", (0, np.pi)):
        phase = 2 * np.pi * time / STRIDE_SECONDS + lag
        swinging = np.maximum(np.cos(phase + 0.35), 0) ** 2
        raised = reach * (side == "l")
        hip = 3 + walking * (6 + 20 * np.sin(phase) + 14 * swinging)
        knee = 6 + walking * (4 + 52 * swinging)
        degrees |= {
            f"hip_{side}.flex": hip + 92 * squat,
            f"hip_{side}.abduct": -4 + 8 * squat,
            f"knee_{side}.flex": knee + 94 * squat,
            f"ankle_{side}.flex": (knee - hip) * (1 - 0.6 * swinging * walking) + 27 * squat,
            f"clavicle_{side}.raise": 15 * raised,
            f"shoulder_{side}.raise": -35 + 30 * squat + 85 * raised,
            f"shoulder_{side}.forward": -12 - 18 * walking * np.sin(phase) + 55 * squat,
            f"shoulder_{side}.twist": -50 * raised,
            f"elbow_{side}.flex": -22 + 45 * squat + 10 * raised,
            f"forearm_{side}.twist": 35 * squat - 30 * raised,
            f"wrist_{side}.flex": 25 * squat - 20 * raised,
        }
    angles = np.zeros((len(time), len(BODY.angle_names)))
    for name, values in degrees.items():
        angles[:, BODY.angle_index(name)] = np.radians(values)
    rotations = BODY.local_rotations(angles)
    pelvis = Rotation.from_euler("ZX", np.c_[np.full(len(time), HEADING), np.radians(25) * squat])
    rotations[:, 0] = quaternions_from_matrices(pelvis.as_matrix())
    for side in "lr":
        hinge = BODY.hinges[BODY.joint_index(f"hand_{side}")]
        for finger in FINGERS[1:]:
            curl = 0.8 * squat * (finger != "index") - 0.25 * reach  # the index finger points
            for number in "123":
                joint = BODY.joint_index(f"{finger}_0{number}_{side}")
                rotations[:, joint] = quaternions_from_rotvecs(np.outer(curl, hinge))
    return Motion(
        name="known",
        performer=Performer(SHAPE, "male", {}),
        rate=rate,
        rotations=rotations,
        translations=_planted_path(rotations),
        tissue=np.zeros((len(time), 59)),
    )


def _planted_path(rotations):
    """The pelvis's (F, 3) places that keep the lower foot still, with the lowest skin on the floor."""
    origin = np.zeros((len(rotations), 3))
    rest = BODY.rest_vertices(SHAPE)
    soles = np.flatnonzero(rest[:, 2] < 0.01)[::4]
    skin = BODY.skin(SHAPE, rotations, origin, rest[soles], BODY.weights[soles])
    heights = skin[..., 2] - skin[..., 2].min(axis=1, keepdims=True)
    bearing = np.exp(-(heights[1:] + heights[:-1]) / 0.004)[..., None]
    steps = -(np.diff(skin[..., :2], axis=0) * bearing).sum(axis=1) / bearing.sum(axis=1)
    return np.c_[START + np.r_[[[0, 0]], steps.cumsum(axis=0)], -skin[..., 2].min(axis=1)]


def _turn(along, across, new_along, new_across):
    """The rotation that takes one direction to another, and a second as near as it can."""

    def axes(first, second):
        third = unit(np.cross(first, second))
        return np.c_[unit(first), np.cross(third, unit(first)), third]

    return axes(new_along, new_across) @ axes(along, across).T


def _direction(joint):
    return unit(TAILS[joint] - HEADS[joint])


def rest_turns(pose):
    """Each joint's rotation from the body's rest pose into a vendor's."""
    turns = {joint: np.eye(3) for joint in (*HEADS, "floor", "origin")}
    if pose == "A":
        return turns
    for side, outwards in zip("lr", (X, -X)):
        upper, lower, hand = (f"{part}_{side}" for part in ("upperarm", "lowerarm", "hand"))
        arm = -Z if pose == "arms down" else outwards
        hinge = np.cross(_direction(upper), _direction(lower))
        for joint in (upper, lower):
            turns[joint] = _turn(_direction(joint), hinge, arm, np.cross(arm, -Y))
        turns[hand] = _turn(_direction(hand), HEADS[f"index_01_{side}"] - HEADS[f"pinky_01_{side}"], arm, -Y)
        for finger in FINGERS:
            for joint in (f"{finger}_0{number}_{side}" for number in "123"):
                straightening = np.eye(3) if finger == "thumb" else swing(turns[hand] @ _direction(joint), arm)
                turns[joint] = straightening @ turns[hand]
        spread = swing(-Z, unit(0.364 * outwards - Z)) if pose == "spread" else np.eye(3)
        for joint in (f"thigh_{side}", f"calf_{side}"):
            turns[joint] = spread @ swing(_direction(joint), -Z)
        turns[f"foot_{side}"] = turns[f"ball_{side}"] = spread
    if pose.endswith("X"):  # each bone along the X of its own axes, as in a rig that MotionBuilder exports
        for joint in HEADS:
            along = turns[joint] @ _direction(joint)
            is_arm = abs(along[0]) > 0.7
            is_reversed = pose == "mirrored X" and joint.endswith("_r")  # as Maya mirrors a joint's behaviour
            turns[joint] = _turn(along, Z if is_arm else X, -X if is_reversed else X, -Y) @ turns[joint]
    return turns


@dataclass
class BuiltClip:
    """A vendor's skeleton and its motion, in metres with Z up. Rotations are from its own rest pose."""

    names: list
    parents: list
    joints: list  # of the body, as which each bone turns
    heads: np.ndarray
    tails: np.ndarray
    rotations: np.ndarray  # (F, B, 3, 3)
    positions: np.ndarray  # (F, B, 3)


def bones_of(vendor):
    """Each bone's parent, joint and place in the body's rest pose, by its name."""
    bones = {}
    for chain in vendor.chains:
        for side in SIDES if "{" in chain else SIDES[:1]:
            parent, *words = chain.format(**side).split()

            def sided(joint, side=side):
                return f"{joint}_{side['s']}" if f"{joint}_l" in HEADS else joint

            for word in words:
                name, _, place = word.partition("=")
                place, _, share = place.partition(">")
                joint, _, other = map(sided, place.partition("@"))
                head = HEADS.get(other or joint, np.zeros(3))
                bones[name] = (parent, joint, head + float(share) * (TAILS[joint] - head) if share else head)
                parent = name
    return bones


def build(vendor, motion):
    bones = bones_of(vendor)
    names = list(bones)
    parents = [names.index(parent) if parent in bones else -1 for parent, _, _ in bones.values()]
    joints = [joint for _, joint, _ in bones.values()]
    places = np.array([place for _, _, place in bones.values()])
    world, _ = motion.world_poses()
    still = np.broadcast_to(np.eye(3), (motion.frame_count, 3, 3))
    turns = np.stack([world[:, BODY.joint_index(joint)] if joint in HEADS else still for joint in joints], axis=1)
    hips = motion.translations

    def in_pose(pose):
        return np.array([rest_turns(pose)[joint] for joint in joints])

    def placed(turns, hips):
        positions = np.zeros((*turns.shape[:2], 3))
        for bone, parent in enumerate(parents):
            if parent >= 0 and (joints[parent] in HEADS or joints[bone] not in HEADS):
                positions[:, bone] = positions[:, parent] + turns[:, parent] @ (places[bone] - places[parent])
            elif joints[bone] != "origin":
                positions[:, bone] = hips if joints[bone] in HEADS else hips * (1, 1, 0)
        return positions

    standing = HEADS["pelvis"][None]
    rest = turns[0] if vendor.rest == "first frame" else in_pose(vendor.rest)
    heads = placed(rest[None], hips[:1] if vendor.rest == "first frame" else standing)[0]
    if vendor.calibration:
        turns = np.r_[in_pose("T")[None], turns]
        hips = np.r_[standing, hips]
    reaches = [0.05 * Z if joint not in HEADS else TAILS[joint] - HEADS[joint] for joint in joints]
    tails = heads + rotated(rest, np.array(reaches))
    return BuiltClip(names, parents, joints, heads, tails, turns @ rest.swapaxes(1, 2), placed(turns, hips))


def bvh_text(vendor, clip):
    axes = np.eye(3) if vendor.z_up else Y_UP
    scaled = axes / vendor.metres
    lines = ["HIERARCHY"]
    columns = []

    def add(bone):
        parent = clip.parents[bone]
        inverse = clip.rotations[:, parent].swapaxes(1, 2) if parent >= 0 else np.eye(3)
        offset = clip.heads[bone] - clip.heads[parent] if parent >= 0 else np.zeros(3)
        position = rotated(inverse, clip.positions[:, bone] - (clip.positions[:, parent] if parent >= 0 else 0))
        channels = [f"{axis}rotation" for axis in vendor.order]
        if vendor.all_positions or np.abs(position - offset).max() > 1e-5:
            channels = ["Xposition", "Yposition", "Zposition", *channels]
            columns.append(position @ scaled.T)
        local = Rotation.from_matrix(axes @ inverse @ clip.rotations[:, bone] @ axes.T)
        columns.append(local.as_euler(vendor.order, degrees=True))
        lines.extend([f"{'JOINT' if parent >= 0 else 'ROOT'} {clip.names[bone]}", "{"])
        lines.append("OFFSET {:.5f} {:.5f} {:.5f}".format(*scaled @ offset))
        lines.append(f"CHANNELS {len(channels)} {' '.join(channels)}")
        children = [child for child, its_parent in enumerate(clip.parents) if its_parent == bone]
        for child in children:
            add(child)
        if not children:
            end = scaled @ (clip.tails[bone] - clip.heads[bone]) * (not vendor.rest.endswith("X"))
            lines.extend(["End Site", "{", "OFFSET {:.5f} {:.5f} {:.5f}".format(*end), "}"])
        lines.append("}")

    add(0)
    lines += ["MOTION", f"Frames: {len(clip.positions)}", f"Frame Time: {1 / vendor.rate:.6f}"]
    rows = [" ".join(f"{value:.5f}" for value in row) for row in np.hstack(columns).tolist()]
    return "\n".join([*lines, *rows, ""])


def _matrices(rotations, positions):
    matrices = np.zeros((*positions.shape[:-1], 4, 4))
    matrices[..., :3, :3] = rotations
    matrices[..., :3, 3] = positions
    matrices[..., 3, 3] = 1
    return matrices


def _key(curves, prefix, matrices, first=1):
    frames = np.arange(first, first + len(matrices))
    curves.key(f"{prefix}location", "", frames, matrices[:, :3, 3])
    quaternions = without_sign_jumps(quaternions_from_matrices(matrices[:, :3, :3]))
    curves.key(f"{prefix}rotation_quaternion", "", frames, quaternions)


def _new_object(name, data=None):
    obj = bpy.data.objects.new(name, data)
    obj.rotation_mode = "QUATERNION"
    bpy.context.scene.collection.objects.link(obj)
    return obj


def _new_action(obj, name):
    curves = Curves(bpy.data.actions.new(name))
    curves.play_on(obj)
    return curves


def add_to_scene(vendor, clip, rest_on_zero=False):
    """Return an armature that plays the clip from frame 1, or the first of its empties."""
    scene = bpy.context.scene
    set_frame_rate(scene, vendor.rate)
    scene.frame_end = len(clip.positions)
    posed = _matrices(clip.rotations, clip.positions)
    start = 0 if rest_on_zero else 1
    if rest_on_zero:  # Blender exports the present pose as the rest pose of a skeleton without a mesh
        posed = np.r_[_matrices(np.eye(3), clip.heads)[None], posed]
        scene.frame_current = 0
    if vendor.empties:
        objects = [_new_object(name) for name in clip.names]
        for bone, (obj, parent) in enumerate(zip(objects, clip.parents)):
            obj.parent = objects[parent] if parent >= 0 else None
            obj.location = clip.heads[bone] - (clip.heads[parent] if parent >= 0 else 0)
            local = np.linalg.inv(posed[:, parent]) @ posed[:, bone] if parent >= 0 else posed[:, bone]
            _key(_new_action(obj, vendor.take), "", local, start)
        return objects[0]

    first = int(vendor.object_bone)
    name = clip.names[0] if first else "Armature"
    rig = _new_object(name, bpy.data.armatures.new(name))
    rig.location = origin = clip.heads[0] * first
    with editing(bpy.context, rig.data):
        for bone in range(first, len(clip.names)):
            edited = rig.data.edit_bones.new(clip.names[bone])
            edited.head = clip.heads[bone] - origin
            edited.tail = clip.tails[bone] - origin
            if clip.parents[bone] >= first:
                edited.parent = rig.data.edit_bones[clip.names[clip.parents[bone]]]
    curves = _new_action(rig, vendor.take)
    if first:
        _key(curves, "", posed[:, 0], start)
    skinning = posed @ _matrices(np.eye(3), -clip.heads)
    for bone in range(first, len(clip.names)):
        pose_bone = rig.pose.bones[clip.names[bone]]
        rest = np.array(Matrix.Translation(origin) @ pose_bone.bone.matrix_local)
        parent = skinning[:, clip.parents[bone]] if clip.parents[bone] >= 0 else np.eye(4)
        _key(curves, f"{pose_bone.path_from_id()}.", np.linalg.inv(parent @ rest) @ skinning[:, bone] @ rest, start)
    return rig


def write_clip(name, folder, seconds=5.0, vendor=None):
    """Write the known motion as that vendor would. Return the file, and what it holds."""
    vendor = vendor or VENDORS[name]
    clip = build(vendor, known_motion(vendor.rate, seconds))
    path = folder / f"{name}.{vendor.format}"
    if vendor.format == "bvh":
        path.write_text(bvh_text(vendor, clip))
        return path, clip
    with leaving_nothing(), working_in(bpy.data.scenes.new(vendor.take)):
        add_to_scene(vendor, clip, rest_on_zero=True)
        export_scene(path, primary_bone_axis="X" if vendor.object_bone else "Y")
    return path, clip


def export_scene(path, primary_bone_axis="Y", all_actions=False):
    """Export the scene with Blender's own exporter, as one animation or with every action."""
    if path.suffix == ".fbx":
        bpy.ops.export_scene.fbx(
            filepath=str(path),
            add_leaf_bones=False,
            primary_bone_axis=primary_bone_axis,
            secondary_bone_axis="X" if primary_bone_axis == "Y" else "Y",
            bake_anim_use_all_actions=all_actions,
            bake_anim_use_nla_strips=False,
            bake_anim_simplify_factor=0,
        )
    else:
        mode = "ACTIONS" if all_actions else "ACTIVE_ACTIONS"
        bpy.ops.export_scene.gltf(
            filepath=str(path), export_animation_mode=mode, use_active_scene=True, export_frame_range=not all_actions
        )


def errors_of(solved, truth):
    """How far a solve is from the known motion: mean degrees for each part, and millimetres."""
    (turns, joints), (true_turns, true_joints) = (motion.world_poses() for motion in (solved, truth))

    def rows(*parts):
        return [index for index, name in enumerate(BODY.joint_names) if name in parts or name[:-2] in parts]

    def turned(*parts):
        changes = turns[:, rows(*parts)] @ true_turns[:, rows(*parts)].swapaxes(2, 3)
        return np.degrees(Rotation.from_matrix(changes.reshape(-1, 3, 3)).magnitude()).mean()

    def pointed(*pairs):
        bones = [np.hstack([each[:, rows(end)] - each[:, rows(start)] for start, end in pairs]) for each in both]
        return np.degrees(np.arccos(dot(*map(unit, bones)).clip(-1, 1))).mean()

    both = (joints, true_joints)
    hips, true_hips = (each[:, rows("thigh")].mean(axis=1) for each in both)
    return {
        "limbs": pointed(("upperarm", "lowerarm"), ("lowerarm", "hand"), ("thigh", "calf"), ("calf", "foot")),
        "pelvis": turned("pelvis"),
        "chest": turned("spine_03"),
        "head": turned("head"),
        "hands": turned("hand"),
        "feet": turned("foot"),
        "fingers": pointed(*((f"{finger}_02", f"{finger}_03") for finger in FINGERS)),
        "path": 1000 * length(hips - true_hips).max(),
        "height": 1000 * abs(solved.performer.height - truth.performer.height),
    }


def joint_places(rig, action):
    """The (F, B, 3) heads of a clip as it was read."""
    return rotated(action.skinning[..., :3], rig.character.heads) + action.skinning[..., 3]
