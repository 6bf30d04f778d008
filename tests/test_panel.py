"""The tab in every state of the job: its large button, its height, and that it leaves nothing out."""

import json
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import bpy
import numpy as np
import pytest
from characters import cartoon, unplanted, unrigged
from sidebar import click_large_button, large_button, reachable_items, shown_items, sidebar

from fleshout import operators, panels
from fleshout.operators.background import TASKS
from fleshout.operators.export_notes import LAST_EXPORTS
from fleshout.operators.failed_solves import note_failure
from fleshout.operators.full_flesh import QUEUE
from fleshout.operators.refusals import REFUSAL
from fleshout.operators.running import JobOperator
from fleshout.scene.blender import roles
from fleshout.scene.blender.animation import Curves
from fleshout.scene.characters.character_names import name_after_file
from fleshout.scene.characters.keys import ACTIONS, shared_actions
from fleshout.scene.characters.outcomes import retarget_of
from fleshout.scene.flesh.freshness import note_source, source_of_flesh
from fleshout.scene.handles import open_fixes
from fleshout.scene.pins import pin_empties
from fleshout.scene.settings import delivery, edit_settings
from fleshout.scene.take import clip_takes, progress, reports
from fleshout.scene.take.bake import add_solved_take
from fleshout.scene.take.marker_empties import add_take
from fleshout.solver.data.props import ROD, Prop, PropShape

ops = bpy.ops.fleshout

SECTIONS = ["Fleshout", "Source", "Fix", "Character", "Flesh", "Deliver"]
MOST_ROWS = 22
SECTION_HEIGHT = 44  # pixels that a section's header and margins take in Blender's window, at a UI scale of one
ROOM = 790  # of the sidebar's 860 in the default layout at 1,080 pixels; the rest is for a title bar and a task bar

RELEASED_PANELS = """
main clip clip_bone_map labels clean_up props flesh another_body character misses pins contacts character_style
secondary_motion character_flesh bone_map face export review performer options markers batch layout_editor
"""
OUTSIDE_THE_TAB = {
    "import_c3d",  # another name for import_take
    "import_actions",  # the dialog that follows an import
    "get_models",  # in the preferences
    "check_solver",  # shown by the enabled add-on, while its solver cannot run
    "compact_keys",  # shown for a long take
}
NOT_SEEN = {
    "FleshoutTake.dmpl",  # it needs an SMPL model
    *(f"FleshoutEdits.{name}" for name in ("original", "done", "warnings", "fault")),  # results, and no settings
}


def short_take(solution, first=1, **changes):
    """Five frames of the bones alone, which a retarget is done with at once."""
    motion = replace(solution.between(first, first + 4), **changes)
    return add_solved_take(bpy.context, [motion], {"tissue": False})


def change_report(root, **entries):
    root[reports.REPORT] = json.dumps(reports.last_report(root) | entries)


def count_shown(operator):
    return sum(item.target == f"fleshout.{operator}" for item in shown_items())


def notes_of_export(path):
    ops.export(filepath=str(path))
    return [note.partition(";")[0] for note in LAST_EXPORTS.pop(bpy.context.scene.session_uid)]


class Tour:
    """Notes all that the tab has offered so far."""

    def __init__(self):
        self.offered = set()

    def look(self):
        """Return the large button's text."""
        self.offered |= {item.target for item in reachable_items()}
        assert max(map(count_shown, ("retarget", "export"))) <= 1
        return large_button().text


@pytest.fixture(scope="module")
def tour(add_on, solution, tmp_path_factory):
    """Do a whole job by the large button, and then open all that is left. It has the button's `texts` on the way."""
    bpy.ops.wm.read_homefile(use_empty=True, use_factory_startup=True)
    bpy.context.scene.render.fps = 30
    tour = Tour()
    tour.texts = list(_job(tour, solution, tmp_path_factory.mktemp("tour")))
    with pytest.MonkeyPatch.context() as patch:
        for _ in _rare_states(solution, patch):
            tour.look()
    return tour


def _job(tour, solution, folder):
    scene = bpy.context.scene
    yield tour.look()
    cut = solution.between(41, 45)
    walk = add_take(scene, cut.take, cut.stage)
    walk.name = "walk"
    walk.fleshout.tissue = False
    reports.show_report(walk, cut.report)
    yield tour.look()
    note_failure(walk, "No one body fits the markers.")
    yield tour.look()
    walk.fleshout.use_height = True
    yield tour.look()
    walk.fleshout.use_height = False
    walk.fleshout.smoothing = 2
    click_large_button()
    reason = {"kind": "fit", "cause": "the markers are far off", "advice": "check the labels"}
    change_report(walk, verdict="doubtful", reasons=[reason])
    yield tour.look()
    ops.accept_solve()
    yield tour.look()
    ops.choose_character()
    yield tour.look()
    pudge, _ = cartoon()
    unplanted(pudge)
    ops.choose_character(character="Pudge")
    yield tour.look()
    tour.body_notes = notes_of_export(folder / "body.bvh")
    click_large_button()
    yield tour.look()

    for first, name in ((81, "run"), (141, "turn")):
        short_take(solution, first).name = name
    yield tour.look()
    pudge.fleshout_character.arm_spacing = 5
    yield tour.look()
    pudge.fleshout_character.arm_spacing = 0
    earlier = shared_actions(walk, pudge)[-1]
    Curves(earlier).key("location", "Mine", np.array([1]), np.array([pudge.location]))
    click_large_button()
    tour.kept = "location" in Curves(earlier).paths()
    settings = delivery.of(scene)
    settings.preset = "godot"
    yield tour.look()

    edits = edit_settings.of(roles.current_take(bpy.context))
    ops.edit_take(mirror=True, trim_start=1, trim_end=4)
    yield tour.look()
    tour.stale_notes = notes_of_export(folder / "stale.bvh")
    edits.shown = False
    yield tour.look()
    tour.hidden_notes = notes_of_export(folder / "hidden.bvh")
    click_large_button()
    click_large_button()
    change_report(roles.current_take(bpy.context), warnings=["One marker is off.", "So is another."])
    tour.usual = sidebar()

    shared_actions(walk, pudge)[-1][progress.AWAITS_FLESH] = True
    yield tour.look()
    click_large_button()
    settings.use_max_shape_keys = True
    click_large_button(filepath=str(folder / "set.gltf"))
    tour.export_notes = [item.text for item in sidebar()["Deliver"].items() if item.target == "fleshout.show_notes"]
    tour.clips = sorted(clip["name"] for clip in json.loads((folder / "set.gltf").read_text())["animations"])
    note_source(pudge, earlier, source_of_flesh(scene, pudge, earlier))
    pudge.fleshout_character.flesh_preset = "soft"
    yield tour.look()
    settings.all_takes = False
    yield tour.look()
    settings.all_takes = True
    pudge.fleshout_character.property_unset("flesh_preset")

    ops.show_take(take="walk", alone=True)
    tour.visible = [take.name for take in roles.takes_in(scene) if take.visible_get()]
    tour.playing = pudge.animation_data.action == shared_actions(walk, pudge)[-1]
    walk.fleshout.flesh_preset = "soft"
    yield tour.look()
    walk.fleshout.property_unset("flesh_preset")
    walk.fleshout.smoothing = 1
    yield tour.look()
    ops.swap_labels(marker="LWRA", other="LWRB")
    yield tour.look()
    ops.show_take(take="run")
    yield tour.look()
    click_large_button()
    yield tour.look()
    ops.add_handles()
    scene.frame_set(3)
    yield tour.look()
    open_fixes.live_handles(open_fixes.open_rows(scene)[0])["hand_r"].location.z = 0.1
    click_large_button()
    yield tour.look()
    note_failure(walk, "No one body fits the markers.")
    yield tour.look()
    ops.set_contact(part="heel_l", frame_start=1, frame_end=3)
    yield tour.look()


def _rare_states(solution, patch):
    """Set up each state that shows something of its own. What the worker would find is filled in by hand."""
    scene = bpy.context.scene
    root = roles.current_take(bpy.context)
    pudge = root.fleshout.character
    retarget = retarget_of(root, pudge)
    retarget.contacts.add().is_found = True
    retarget.shown = "ALL"
    moment = root.fleshout.moments.add()
    moment.kind, moment.retarget = "miss", retarget.name
    root.fleshout.doubts.add().name = "LWRA"
    root.fleshout.layout = "file"
    root.fleshout.scenery = bpy.data.collections.new("Set")
    pudge.fleshout_character.chains.add().name = "Tail"
    with edit_settings.unheard():
        edit_settings.of(root).loop = True
        edit_settings.add_join(root, bpy.data.objects["turn"])
    ops.add_pin(part="hand_l")
    (pin,) = pin_empties.pins_of(retarget)
    yield
    pin_empties.of(pin).held_to = "PART"
    settings = delivery.of(scene)
    settings.keep_place = settings.use_size = True
    yield
    pin_empties.of(pin).held_to = "OBJECT"
    pin_empties.of(pin).target = roles.own(root, roles.RIG)
    settings.format = "c3d"
    yield
    settings.format = "bvh"
    patch.setattr(QUEUE, "progress", lambda rig: ("Flesh waits", 0))
    patch.setattr(JobOperator, "running", SimpleNamespace(part=""))
    patch.setattr(TASKS["review"], "_errand", True)
    yield
    patch.undo()

    still = np.tile([1.0, 0, 0, 0], (5, 1))
    rod = PropShape(ROD, np.zeros(3), np.eye(3), np.array([0.01, 0.01, 0.3]))
    staff = Prop(name="Staff", labels=(), frames=np.arange(1, 6), rotations=still, positions=still[:, :3], radius=0.2)
    root = short_take(solution, props=(replace(staff, shape=rod),))
    root.fleshout.character = unrigged()
    ops.edit_layout(source="cmu")
    yield
    ops.close_layout()

    roles.select_only(bpy.context, root)
    found = {"scale": {"person": "Person1", "is_given": False}, "cameras": []}
    change_report(root, layout="video", in_view=[1, 5], cameras=[], synchronisation=found)
    yield
    root.fleshout.video.footage = "kept"
    root.fleshout.video.corrections.add().line = "mute 1 wrist_l 2-"
    yield
    root.fleshout.video.property_unset("footage")
    clip = {"action": "Walk", "loops": False, "rest_pose": "T-pose", "bone_map": {}, "calibration_frames": 0}
    change_report(root, layout="clip", labels=[], **clip)
    root.fleshout.clip.file = "moves.glb"
    root.fleshout.clip.joints.add().name = "pelvis"
    yield
    root[clip_takes.FROM_ARMATURE] = "Hero"
    yield
    patch.setattr(REFUSAL, "origins", [Path("odd.bvh")])
    yield
    patch.undo()

    action = pudge.animation_data.action
    bpy.data.batch_remove([obj for obj in scene.objects if roles.take_of(obj)])
    del pudge[ACTIONS]
    roles.select_only(bpy.context, pudge)
    yield
    note_source(pudge, action, source_of_flesh(scene, pudge, action))
    yield


def test_the_large_button_follows_the_job(tour):
    assert tour.texts == [
        "Import Animation…",
        "Solve",
        "See Why It Failed",
        "Solve",
        "See Why It Is Doubtful",
        "Choose a Character",
        "Export the Body as FBX…",
        "Retarget to Pudge",
        "Export FBX…",
        "Retarget 2 Takes to Pudge",
        "Retarget 3 Takes to Pudge",
        "Export 3 Takes as glTF…",
        "Retarget to Pudge",
        "Show the Edits",
        "Finish the Flesh",
        "Update Flesh",
        "Export glTF…",
        "Solve with the New Settings",
        "Solve with the New Settings",
        "Solve with the New Labels",
        "Solve walk",
        "Retarget walk",
        "Bake the Fix",
        "Retarget 2 Takes to Pudge",
        "Look at walk",
        "Solve with the New Settings",
    ]


def test_marker_takes_are_leafed_through_and_go_into_one_file(tour):
    assert (tour.visible, tour.playing, tour.kept) == (["walk"], True, True)
    assert [name.partition("-")[0] for name in tour.clips] == ["run", "turn", "walk"]
    assert tour.export_notes == ["1 export note"]


def test_an_export_says_what_it_lacks(tour):
    assert tour.body_notes == ["The file has the performer's body, and not Pudge"]
    assert tour.stale_notes == ["Pudge lacks the latest changes to turn"]
    assert tour.hidden_notes == ["The file lacks the hidden edits of turn"]


def test_the_usual_path_fits_the_window(tour):
    assert list(tour.usual) == SECTIONS
    assert sum(layout.rows for layout in tour.usual.values()) <= MOST_ROWS
    assert sum(SECTION_HEIGHT + layout.height for layout in tour.usual.values()) <= ROOM
    assert [item.text for item in tour.usual["Source"].items() if item.target == "fleshout.show_notes"] == [
        "2 warnings"
    ]
    assert not any(hasattr(cls, "bl_parent_id") for cls in panels.CLASSES)


def test_every_operator_and_setting_is_within_reach(tour):
    buttons = {cls.bl_idname for cls in operators.CLASSES if issubclass(cls, bpy.types.Operator)}
    assert buttons - tour.offered == {f"fleshout.{name}" for name in OUTSIDE_THE_TAB}
    groups = ("Take", "Clip", "Character", "Delivery", "Pin", "Prop", "Edits")
    structs = [bpy.types.PropertyGroup.bl_rna_get_subclass_py(f"Fleshout{group}").bl_rna for group in groups]
    settings = {
        f"{struct.identifier}.{each.identifier}"
        for struct in structs
        for each in struct.properties
        if each.is_runtime and not (each.is_readonly or each.is_hidden)
    }
    assert settings - tour.offered - {f"{struct.identifier}.name" for struct in structs} == NOT_SEEN


@pytest.mark.parametrize("parent", RELEASED_PANELS.split())
def test_a_script_can_still_put_its_panel_under_a_released_one(add_on, parent):
    members = {"bl_space_type": "VIEW_3D", "bl_region_type": "UI", "bl_label": "Mine", "draw": lambda self, context: 0}
    child = type("MY_PT_child", (bpy.types.Panel,), members | {"bl_parent_id": f"FLESHOUT_PT_{parent}"})
    bpy.utils.register_class(child)
    assert child.is_registered
    bpy.utils.unregister_class(child)


def test_a_character_goes_by_its_file_and_scripts_and_engines_by_its_old_name(scene, solution, tmp_path):
    rig, *meshes = cartoon()[0], *scene.objects[1:]
    rig.name = "Armature"
    bpy.data.libraries.write(str(tmp_path / "Big Bob.blend"), {rig, *meshes})
    bpy.data.batch_remove([rig, *meshes])
    root = short_take(solution)
    ops.add_character(filepath=str(tmp_path / "Big Bob.blend"))
    rig = root.fleshout.character
    unplanted(rig)
    assert (rig.name, large_button().text) == ("Armature", "Retarget to Big Bob")
    name_after_file(rig)  # as after a click
    ops.retarget(character="Armature")
    assert rig.animation_data.action.name == f"{root.name} on Big Bob"
    ops.export(filepath=str(tmp_path / "bob.gltf"))
    assert "Armature" in [node["name"] for node in json.loads((tmp_path / "bob.gltf").read_text())["nodes"]]
    assert rig.show_in_front and roles.own(root, roles.RIG).show_in_front
