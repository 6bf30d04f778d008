"""Give a mesh its flesh for one performance or for many, from end to end.

Both qualities are the same volume. They differ in how they find its equilibrium in each pose: the full flesh solves for
it, and the quick flesh interpolates it from the range of motion. Both swing about that equilibrium in the same way.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from ..arrays import Array
from ..contact.ground import SetSurface
from ..errors import FleshoutError
from ..geometry.cycles import Cycle
from ..geometry.filters import smoothstep
from ..geometry.rotations import swing
from ..retarget.bone_map import BoneMap
from ..retarget.puppet import bind
from ..retarget.seams import cycle_with, repeated, seamless
from ..retarget.tissue_transfer import flesh_modes
from ..runtime.progress_callback import Progress
from ..runtime.recent_results import keeps_recent_results
from .exchange import FleshAnimation, FleshBasis, FleshRequest, FleshResult, FleshSubject, Performance
from .following import Diverged
from .learning import learn_basis
from .measured import MeasuredTissue
from .obstacles import Obstacles
from .prepared import Flesh
from .resting import interpolated, solved
from .skinned_mesh import SkinnedMesh
from .softness import FIRM
from .swinging import swung
from .vibration import Vibration

PADDING = 10  # samples before and after a cycle; an equilibrium soon forgets how it was reached


def simulate_flesh(request: FleshRequest, bone_map: BoneMap, progress: Progress) -> FleshResult:
    return next(simulate_each(request, [], bone_map, progress))


def simulate_each(
    request: FleshRequest, further: Sequence[Performance], bone_map: BoneMap, progress: Progress
) -> Iterator[FleshResult]:
    """Yield the flesh of the request's performance, and then of each further one. Only the first has shared keys."""
    progress("Building the flesh", 0)
    mesh, volume = _volume_of(request.subject, bone_map)
    if volume:
        simulator, first = _prepared(*volume, request, bone_map, progress)
    else:
        simulator, first = None, _without_flesh(mesh, request)
    yield first
    for done, performance in enumerate(further, 1):
        progress(f"Simulating the flesh of {len(further) + 1} actions", done / (len(further) + 1))
        asked = replace(request, performance=performance, basis=request.basis or first.basis, with_tissue_keys=False)
        yield simulator.result(asked, _silent) if simulator else replace(_without_flesh(mesh, asked), full=first.full)


def _silent(stage: str, done: float) -> None:
    """Take the progress within one of many actions, which is not worth showing."""


@keeps_recent_results(1)
def _volume_of(subject: FleshSubject, bone_map: BoneMap) -> tuple[SkinnedMesh, tuple[Flesh, Vibration] | None]:
    """Return the mesh, with its flesh unless no part is soft. The next job on the same figure finds them made."""
    mesh = SkinnedMesh(subject.character, bind(subject.character, subject.response, bone_map), subject.correctives)
    flesh = Flesh.of(mesh, subject.softness)
    return mesh, (flesh, Vibration.of(flesh)) if flesh else None


@keeps_recent_results(3)  # a basis is smaller than its volume, and takes longer to make
def _basis_of(subject: FleshSubject, bone_map: BoneMap, *, progress: Progress) -> FleshBasis:
    """Return the keys of a figure that has flesh. They are learned once, though it comes into several scenes."""
    _, volume = _volume_of(subject, bone_map)
    assert volume
    return learn_basis(*volume, partial(progress, "Learning the flesh's keys"))


def _prepared(
    flesh: Flesh, vibration: Vibration, request: FleshRequest, bone_map: BoneMap, progress: Progress
) -> tuple["_Simulator | None", FleshResult]:
    """Return the flesh's simulator, or None if its keys cannot be learned, and its answer to the request."""
    mesh = flesh.mesh
    try:
        basis = request.basis or _basis_of(request.subject, bone_map, progress=progress)
    except Diverged:  # the quick flesh needs the basis too
        advice = "look for skin that is weighted to a far bone, and simulate it again"
        warning = f"The flesh of {mesh.character.name} diverged in ordinary poses, so it has no volume; {advice}."
        return None, replace(_without_flesh(mesh, request), full=False, warnings=np.array([warning]))
    simulator = _Simulator(flesh, vibration, basis, MeasuredTissue(flesh, basis))
    return simulator, simulator.result(request, progress)


@dataclass(frozen=True, eq=False)
class _Simulator:
    """All that a mesh's performances share."""

    flesh: Flesh
    vibration: Vibration
    basis: FleshBasis
    measured: MeasuredTissue

    def result(self, request: FleshRequest, progress: Progress) -> FleshResult:
        performance = request.performance
        cycle = cycle_with(performance.skinning, performance.stride, PADDING, PADDING)
        if cycle:
            request = replace(request, performance=_padded(performance, cycle))
        flesh = self.flesh
        skinning, obstacles = _on_stage(flesh.mesh, request.performance)

        resting = None
        warnings = []
        if request.full:
            try:
                simulating = partial(progress, "Simulating the flesh")
                resting = solved(flesh, request, self.basis, skinning, obstacles, simulating)
            except Diverged:
                name = " in ".join(filter(None, (flesh.mesh.character.name, performance.name)))
                advice = "look for bones that jump or are scaled, and simulate it again"
                warnings.append(f"The full flesh of {name} diverged, so it has the quick flesh; {advice}.")
        is_full = resting is not None
        if resting is None:
            progress("Simulating the flesh", 0)
            resting = interpolated(flesh, self.basis, skinning)
            if performance.marker_vertices is not None:  # the range of motion knows nothing of the markers
                resting = replace(resting, volume=np.zeros_like(resting.volume))

        swinging = partial(progress, "Swinging the flesh")
        animation = swung(
            flesh, self.vibration, request, self.basis, self.measured, resting, skinning, obstacles, cycle, swinging
        )
        if cycle:
            animation = _looped(animation, cycle)
        tissue_keys = self.measured.keys() if request.with_tissue_keys else None
        learned = None if request.basis else self.basis
        return FleshResult(animation, is_full, flesh.softness, np.array(warnings, str), learned, tissue_keys)


def _padded(performance: Performance, cycle: Cycle) -> Performance:
    assert performance.stride is not None
    tissue = performance.tissue
    if tissue is not None:  # its own samples stay as they are keyed, which need not close
        tissue = cycle.padded(tissue)
        cycle.cut(tissue)[:] = performance.tissue
    return replace(performance, skinning=repeated(performance.skinning, performance.stride, cycle), tissue=tissue)


def _looped(animation: FleshAnimation, cycle: Cycle) -> FleshAnimation:
    """Return the cycle's own samples of a padded animation."""
    values = {name: seamless(getattr(animation, name), cycle) for name in ("volume", "jiggle", "comic", "own")}
    return replace(animation, **values, tissue=None if animation.tissue is None else cycle.cut(animation.tissue))


def _on_stage(mesh: SkinnedMesh, performance: Performance) -> tuple[Array, Obstacles]:
    """Return the (F, B, 3, 4) matrices from the mesh's own space to a stage in metres, with its floor at Z = 0."""
    if not np.isfinite(performance.skinning).all():
        raise FleshoutError(f"The bones of {mesh.character.name} have values that are no numbers; mend their keys.")
    binding = mesh.binding
    scene_from_rest = np.eye(4, dtype=np.float32)
    scene_from_rest[:3] = np.c_[binding.axes.T * binding.size, binding.origin]
    floor = binding.origin @ performance.up if performance.floor is None else performance.floor
    stage_from_scene = (swing(performance.up, np.array([0.0, 0, 1])) / binding.size).astype(np.float32)
    shift = np.array([0, 0, -floor / binding.size], np.float32)

    skinning = stage_from_scene @ performance.skinning.astype(np.float32, copy=False) @ scene_from_rest
    skinning[..., 3] += shift
    if performance.set_triangles is None:
        return skinning, Obstacles()
    set_surface = SetSurface(performance.set_triangles @ stage_from_scene.T + shift, mesh.hips(skinning))
    return skinning, Obstacles(set_surface=set_surface)


def _without_flesh(mesh: SkinnedMesh, request: FleshRequest) -> FleshResult:
    """Answer for a mesh that is all rigid, or painted so."""
    softness = np.zeros(len(mesh.vertices), np.float32)
    no_keys = np.zeros((0, len(softness), 3), np.float32)
    basis = request.basis or FleshBasis(no_keys, no_keys, np.zeros(0, str), np.zeros((0, 0), np.float32))
    counts = (len(basis.volume_keys), len(basis.jiggle_keys), len(basis.jiggle_keys), 0)
    volume, jiggle, comic, own = (np.zeros((len(request.performance.skinning), count), np.float32) for count in counts)
    animation = FleshAnimation(volume, jiggle, comic, own, no_keys, request.performance.tissue)
    tissue_keys = flesh_modes(mesh.character, mesh.binding) if request.with_tissue_keys else None
    if tissue_keys is not None and request.subject.softness is not None:
        tissue_keys *= smoothstep(np.nan_to_num(request.subject.softness, nan=1), 0, FIRM)[:, None]
    return FleshResult(
        animation, request.full, softness, np.zeros(0, str), None if request.basis else basis, tissue_keys
    )
