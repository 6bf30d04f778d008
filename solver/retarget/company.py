"""Bring the set, the props and the other performers' characters into one character's solve."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..arrays import Array
from ..body.smpl import as_bundled
from ..contact.patches import CONTACTS
from ..data.motion import Motion
from ..geometry.rotations import rotated
from ..geometry.vectors import unit
from .character import Character
from .messages import SET_WORDS, ContactList, Partner, Request
from .puppet import NO_BONE, Pose, Puppet, bind, body_puppet
from .puppet_space import PuppetSpace
from .secondary.chain_finding import find_chains
from .style import Style
from .touch.body_regions import regions_of
from .touch.contact_log import ContactLog
from .touch.handled_props import HandledProp
from .touch.moving_bodies import Casting, MovingBody
from .touch.set_faces import CharacterSet
from .whole_body import Company

MOST_SIZE_RATIO = 1.6  # between a character and the performer, up to which the character can use the real set
MOST_PARTNER_RATIO = 3.0  # between two characters, up to which they can touch as their performers do


def source_pose(motion: Motion) -> Pose:
    """Return the motion on the bundled body, which is what a character's puppet is compared with."""
    body = motion.performer.body
    shape, rotations, joints = as_bundled(body, motion.performer.shape, *motion.world_poses())
    hips = joints[:, [body.joint_index("thigh_l"), body.joint_index("thigh_r")]].mean(axis=1)
    grounded = None
    if motion.contacts is not None:
        heels = motion.contacts[:, [CONTACTS.index("heel_l"), CONTACTS.index("heel_r")]]
        toes = motion.contacts[:, [CONTACTS.index("toe_l"), CONTACTS.index("toe_r")]]
        grounded = heels | toes
    return Pose(body_puppet(shape), rotations, hips, grounded)


def cast(source: Pose, pose: Pose, character: Character, rate: float, swings: Array | None = None) -> Casting:
    """Return a performer's pose beside a character's. The character's (V,) vertices that `swing` are not its bulk."""
    body = source.puppet
    performer = MovingBody(regions_of(body, body, None, None), source)
    skin = regions_of(pose.puppet, body, character, swings)
    return Casting(performer, MovingBody(skin, pose), rate)


def company_of(
    casting: Casting, request: Request, partners: Sequence[Partner], placement: PuppetSpace, log: ContactLog
) -> tuple[Company, list[str]]:
    """Return what is around the character, and warnings. One that stays in place goes to no partner."""
    name = request.character.name
    warnings = []
    props = request.props
    handled = [HandledProp(props, index, casting, log) for index in range(len(props.names))] if props else []

    scenery = None
    if request.set_triangles is not None:
        ratio = _size_ratio(casting, request, placement)
        scenery = CharacterSet(request.set_triangles, casting, casting.scale / (ratio if _uses_real_set(ratio) else 1))

    castings = {}
    for partner in () if request.style.in_place else partners:
        if partner_casting := _cast_partner(partner, placement, casting.rate):
            castings[partner.name] = partner_casting
        else:
            other = partner.played.character.name
            warnings.append(f"{name} and {other} differ too much in size to touch; scale one of them.")
    return Company(scenery, handled, castings), warnings


def set_warnings(casting: Casting, request: Request, placement: PuppetSpace, contacts: ContactList) -> list[str]:
    """Return a warning if the character touches a set that was scaled to suit it."""
    ratio = _size_ratio(casting, request, placement)
    if _uses_real_set(ratio) or request.set_triangles is None or not np.isin(contacts.others, SET_WORDS).any():
        return []
    advice = "scale the character to the performer's size for it to use the real one"
    return [f"{request.character.name} touches a set {ratio:.2g} times the size of the real one; {advice}."]


def _size_ratio(casting: Casting, request: Request, placement: PuppetSpace) -> float:
    """Return the character's height in the scene over the performer's."""
    return casting.scale * placement.binding.size / request.take_scale


def _uses_real_set(size_ratio: float) -> bool:
    return 1 / MOST_SIZE_RATIO < size_ratio < MOST_SIZE_RATIO


def _cast_partner(partner: Partner, placement: PuppetSpace, rate: float) -> Casting | None:
    """Return the partner's character as it plays, in this puppet's space, or None if its size is too unlike."""
    played = partner.played
    binding = bind(played.character, played.response, partner.bone_map)
    scale = binding.size / placement.binding.size
    if not 1 / MOST_PARTNER_RATIO < scale < MOST_PARTNER_RATIO:
        return None
    puppet: Puppet = replace(
        binding.puppet, heads=scale * binding.puppet.heads, vertices=scale * binding.puppet.vertices
    )
    bones = binding.bones.copy()
    for joint in np.flatnonzero(bones == NO_BONE):
        bones[joint] = bones[puppet.parents[joint]]
    rotations = unit(played.skinning[:, bones, :, :3].astype(float))
    thighs = bones[[puppet["thigh_l"], puppet["thigh_r"]]]
    matrices = played.skinning[:, thighs]
    hips = (rotated(matrices[..., :3], played.character.heads[thighs]) + matrices[..., 3]).mean(axis=1)
    pose = Pose(puppet, placement.heading.T @ rotations @ binding.axes.T, placement.points_from_scene(hips))
    swings = find_chains(played.character, played.response, binding, Style(), None).swinging_skin()
    return cast(source_pose(partner.motion), pose, played.character, rate, swings)
