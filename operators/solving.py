"""Solve the current take's empties into a body."""

from collections.abc import Generator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import bpy

from ..scene.blender import roles
from ..scene.blender.animation import Curves
from ..scene.blender.timing import Timing
from ..scene.body.action import own_action
from ..scene.body.contacts import keyed_contacts, were_edited
from ..scene.body.figure import solved_performer
from ..scene.settings import solve_options, take_settings
from ..scene.take import reports
from ..scene.take.bake import bake_all, can_patch
from ..scene.take.marker_empties import put_markers, read_markers
from ..scene.take.sets import set_triangles
from ..solver.capture.recognition import anonymous
from ..solver.capture.take import Stage, Take
from ..solver.capture.take_arrays import read_take, write_take
from ..solver.data.motion_arrays import read_props
from ..solver.data.props import Prop
from ..solver.errors import FleshoutError
from ..solver.labeling.corrections import same_points, spliced
from ..solver.performer import write_performer
from ..solver.reports.report import Report, merged, performer_line
from ..solver.runtime.worker import Job
from ..solver.solution import read_solutions
from ..solver.surroundings import Surroundings, write_surroundings
from . import preferences
from .running import JobOperator, Work


class TakeOperator(JobOperator):
    @classmethod
    def poll(cls, context: bpy.types.Context) -> bool:
        root = roles.current_take(context)
        if root is None or root.library:
            cls.poll_message_set("The take is linked from another file" if root else "Import a C3D take first")
            return False
        if not reports.has_markers(root):
            cls.poll_message_set("This take has no markers; import it again to change how it is solved")
            return False
        return super().poll(context)


def job_inputs(root: bpy.types.Object, path: Path, whole: bool = False) -> tuple[dict[str, Path], dict[str, Any]]:
    """Save the take's empties for the worker. Returns that source, and the take's options."""
    take = read_markers(bpy.context.scene, root, None if whole else solve_options.span(root))
    write_take(take, Stage(), path)
    return {"arrays": path}, solve_options.options(root, take.labels) | preferences.solver_options()


def find_again(identity: int, name: str) -> bpy.types.Object:
    """A take by its session_uid, which outlives undo and renaming."""
    for root in roles.takes_in(bpy.context.scene):
        if root.session_uid == identity:
            return root
    raise FleshoutError(f"{name} left the scene while it was being solved; bring it back and solve again.")


def announce(operator: bpy.types.Operator, everyone: Sequence[Report]) -> None:
    for report in everyone:
        name = report["subject"] if len(everyone) > 1 else report["take"]
        operator.report({"INFO"}, f"{name}: {performer_line(report)}, error {report['mean_error_mm']:.1f} mm")
    for warning in merged(*everyone)["warnings"]:
        operator.report({"WARNING"}, warning)


def show_labels(root: bpy.types.Object, labelled: Take, sent: Path) -> bool:
    """Give the empties the labels that the worker found for the take in `sent`, unless they were edited meanwhile."""
    before, now = read_take(sent)[0], read_markers(bpy.context.scene, root)
    if unchanged := same_points(now.between(before.first_frame, before.last_frame), before):
        put_markers(root, labelled, now)
        reports.show_doubts(root, spliced(now, labelled))
    return unchanged


def _surroundings(root: bpy.types.Object) -> Surroundings:
    recording, chosen, rig = roles.recording_of(root), take_settings.of(root), roles.own(root, roles.RIG)
    scenery = take_settings.of(recording).scenery if chosen.contacts else None
    triangles = set_triangles(bpy.context, scenery, recording) if scenery else None
    if not (rig and (action := own_action(rig)) and (chosen.keep_contacts or were_edited(Curves(action)))):
        return Surroundings(triangles)
    chosen.keep_contacts, timing = True, Timing.of(root)
    first, last = timing.samples_within(*action.frame_range[:])
    return Surroundings(triangles, keyed_contacts(Curves(action), timing.frames(first, last - first + 1)), first)


def _is_raw(take: Take) -> bool:
    return take.select(tuple(anonymous(take))).seen.sum() > take.seen.sum() / 2


def _over_whole_take(
    props: Sequence[Prop], root: bpy.types.Object, labelled: Take, folder: Path
) -> Generator[Job, Any, tuple[Prop, ...]]:
    """Follow a range's props through the whole take, since their rotations count from their first frame."""
    whole = folder / "whole.npz"
    out = folder / "props.npz"
    write_take(spliced(read_markers(bpy.context.scene, root), labelled), Stage(), whole)
    labels = {prop.name: prop.labels for prop in props}
    yield Job("follow_props", root.name, {"source": {"arrays": whole}, "labels": labels, "out": out})
    return read_props(out)


class FLESHOUT_OT_solve(TakeOperator):
    """Fit a body to the take's markers as they now stand, labelling them first if they need it"""

    bl_idname = "fleshout.solve"
    bl_label = "Solve"

    def work(self, folder: Path) -> Work:
        root = roles.current_take(bpy.context)
        identity, name, out = root.session_uid, root.name, folder / "solve.npz"
        source, options = job_inputs(root, folder / "take.npz")
        write_surroundings(_surroundings(root), folder / "around.npz")
        span, labelled = solve_options.span(root), None
        # A raw take is labelled whole, or each range would get its own names and number its performers anew.
        whole = span and options["relabel"] and _is_raw(read_take(source["arrays"])[0])
        if patch := can_patch(root):
            write_performer(solved_performer(root), folder / "performer.json")
            options |= {"performer": folder / "performer.json", "height": None, "mass": None, "sex": None}
        if span and whole:
            source, labelled = job_inputs(root, folder / "take.npz", whole=True)[0], folder / "labelled.npz"
            frames = Timing.of(root).samples_within(*span)
            yield Job("label", name, {"source": source, "options": options, "out": labelled})
            source, options = {"arrays": labelled}, options | {"frames": frames, "relabel": False}
        yield Job("solve", name, {"source": source, "options": options, "out": out, "around": folder / "around.npz"})
        solutions = read_solutions(out)
        labelled_take = read_take(labelled)[0] if labelled else solutions[0].take
        if span and solutions[0].props:
            props = yield from _over_whole_take(solutions[0].props, find_again(identity, name), labelled_take, folder)
            solutions = [replace(solution, props=props) for solution in solutions]
        root = find_again(identity, name)
        show_labels(root, labelled_take, folder / "take.npz")
        roles.select_only(bpy.context, bake_all(bpy.context, root, solutions, patch))
        announce(self, [reports.last_report(root), *(solution.report for solution in solutions[1:])])


class FLESHOUT_OT_show_worst_frame(bpy.types.Operator):
    """Jump to the frame where the body misses this marker most"""

    bl_idname = "fleshout.show_worst_frame"
    bl_label = "Show Worst Frame"
    bl_options = {"INTERNAL"}

    index: bpy.props.IntProperty(name="Marker", description="The marker's place in the take's list")

    def execute(self, context: bpy.types.Context) -> set[Any]:
        chosen = take_settings.of(roles.current_take(context))
        context.scene.frame_set(round(chosen.markers[self.index].worst_frame))
        chosen.active_marker = self.index
        return {"FINISHED"}
