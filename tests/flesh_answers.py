"""Ask for the volumetric flesh as the add-on does, and answer in place of the worker with known numbers."""

from dataclasses import replace

import bpy
import numpy as np
from characters import retarget_without_volume
from support import evaluated_vertices

from fleshout.operators.running import WORKER
from fleshout.scene.blender import roles
from fleshout.scene.flesh import fleshing
from fleshout.scene.flesh.driven_keys import flesh_keys_of, muted
from fleshout.scene.flesh.shots import read_shot
from fleshout.solver.flesh.exchange import FleshAnimation, FleshBasis, FleshRequest, FleshResult
from fleshout.solver.storage.records import read_record, write_record


def retarget_bones(take, name):
    """Retarget without the volumetric flesh, and return the rig."""
    roles.select_only(bpy.context, take)
    retarget_without_volume(character=name)
    return take.fleshout.character


def asked(rig, folder, full=True):
    shot = read_shot(bpy.context, rig)
    job = fleshing.ask(shot, full, folder)
    return shot, job, read_record(FleshRequest, job.arguments["request"])


def answered(rig, folder, seed=0, own=0.01, tissue_keys=False, room=1):
    """Apply an answer whose every number is known, in which the trunk moves. Return it with its basis and warnings."""
    shot, job, request = asked(rig, folder)
    rng = np.random.default_rng(seed)
    character = request.subject.character
    trunk = (character.vertices[:, 2] < 1) & (character.vertices[:, 2] > 0.4)

    def keys(count, size=0.01):
        return (size * np.sin(character.vertices @ rng.normal(0, 4, (count, 3, 3))) * trunk[:, None]).astype(np.float32)

    basis = request.basis or FleshBasis(keys(3), keys(2), np.array(["belly", "thigh_l"]), np.eye(4, 3))
    values = [rng.uniform(0.5, 1, (len(shot.frames), count)) for count in (3, 2, 2, 2)]
    tissue = request.performance.tissue
    animation = FleshAnimation(*values, keys(2, own), None if tissue is None else room * tissue)
    result = FleshResult(animation, True, trunk * 0.5, np.array([], str), None if request.basis else basis)
    if tissue_keys and request.with_tissue_keys:
        result = replace(result, tissue_keys=keys(59, 1))
    if job.arguments["patches"]:
        WORKER.run(replace(job, arguments=job.arguments | {"out": None}), lambda *_: None)
    write_record(result, job.arguments["out"])
    warnings = fleshing.apply(shot, job)
    return replace(result, basis=basis, warnings=warnings)


def values_of(scene, skin, channel, frame=5):
    scene.frame_set(frame)
    return [key.block.value for key in flesh_keys_of(skin) if key.channel == channel]


def added_by_flesh(scene, skin, frame=5):
    with muted(key.block for key in flesh_keys_of(skin)):
        without = evaluated_vertices(scene, frame, skin)
    return evaluated_vertices(scene, frame, skin) - without
