"""Give an export's figures the morph targets that the user chose, and say what comes of it."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from ...solver.export.choices import SKINNED_FORMATS, TARGETS_LINE, USD_FORMATS, Delivery
from ...solver.export.clips import Figure, KeyKind
from ...solver.export.morph_targets import range_warnings, with_distinct_keys, with_unit_keys
from ...solver.export.target_budget import with_fewer_keys
from ...solver.export.target_errors import target_errors
from ...solver.runtime.progress_callback import Progress, silent
from ...solver.runtime.progress_shares import Advance, begin_stage, in_shares, unwatched
from .bone_choice import flesh_number_words, with_chosen_bones
from .cast import Actor

BODY_RIG_NAME = "Performer"  # in files that are to fit one another, since an engine binds tracks by names


def keeps_own_keys(chosen: Delivery, path: Path) -> bool:
    """Say whether the file gets its take's own keys, as a USD does that is not meant to be combined with others."""
    return path.suffix.lower() in USD_FORMATS and not chosen.contents and not _is_limited(chosen)


def _is_limited(chosen: Delivery) -> bool:
    return chosen.max_shape_keys is not None or chosen.flesh_bones is not None


def with_targets(
    figures: Sequence[Figure], cast: Sequence[Actor], chosen: Delivery, path: Path, progress: Progress = silent
) -> tuple[list[Figure], list[str]]:
    """Return the cast's figures with the keys that the file is to have, and lines for the user."""
    if path.suffix.lower() not in SKINNED_FORMATS:
        return list(figures), []
    fitted = []
    lines = []
    advance = begin_stage(progress, "Fitting the flesh") if _is_limited(chosen) else unwatched
    for (full, advance_figure), actor in zip(in_shares(figures, advance), cast):
        figure, own_lines = _with_chosen_keys(full, actor, chosen, path, advance_figure)
        lines += [*own_lines, *_fit_warnings(figure, actor, chosen, path)]
        if (chosen.contents or chosen.preset) and len(cast) == 1 and not actor.is_character:
            figure = _without_takes_name(figure, actor.take.name)
        has_normals = chosen.morph_normals and chosen.contents != "clips"
        fitted.append(replace(figure, skins=[replace(skin, has_key_normals=has_normals) for skin in figure.skins]))
    return fitted, lines


def _with_chosen_keys(
    full: Figure, actor: Actor, chosen: Delivery, path: Path, advance: Advance
) -> tuple[Figure, list[str]]:
    """Return the figure with its flesh as bones, as a few targets or as all, and lines on what that costs."""
    signed = path.suffix.lower() == ".fbx"  # importers of the other formats may clamp a weight at zero
    lines = []
    figure = with_distinct_keys(full)
    if chosen.flesh_bones is not None:
        figure, line = with_chosen_bones(figure, actor, chosen, path, advance)
        full = figure  # a limit on the targets is then measured against the flesh as bones
        lines.append(line)
    if chosen.contents == "mesh":
        full = replace(full, clips=[])
    if chosen.max_shape_keys is not None:
        named = replace(figure, name=actor.rig.name)  # as the user knows it
        figure, warnings = with_fewer_keys(named, int(chosen.max_shape_keys), signed)
        figure = replace(figure, name=full.name)
        lines += warnings
    if not signed:
        figure = with_unit_keys(figure)
        lines += range_warnings(figure, path.name) if full.clips else []
    if chosen.contents or chosen.max_shape_keys is not None:
        lines.append(_summary(full, figure, actor, chosen, path))
    return figure, lines


def _summary(full: Figure, figure: Figure, actor: Actor, chosen: Delivery, path: Path) -> str:
    """Say how many targets there are, by which number two files can be matched, and what a limit costs."""
    count = len({name for skin in figure.skins for name in skin.keys})
    line = f"{TARGETS_LINE}{count} for {actor.rig.name} in {path.name}"
    own = {name for skin in figure.skins for name in skin.keys if not skin.traits_of(name).is_flesh}
    if own:
        line += f", {len(own)} of them its own"
    if chosen.max_shape_keys is not None and (errors := target_errors(full, figure)):
        line += f"; {errors.in_words(len(full.clips))}"
    return line + flesh_number_words(actor.rig) if count > len(own) else line


def _fit_warnings(figure: Figure, actor: Actor, chosen: Delivery, path: Path) -> list[str]:
    """Warn of what a separate mesh or clip has from its take, and so would not share with another take's file."""
    warnings = []
    has_face = any(skin.traits_of(name).kind == KeyKind.FACE for skin in figure.skins for name in skin.keys)
    if chosen.contents and has_face:
        remedy = "export the mesh and its clips with that one"
        warnings.append(f"The Face keys in {path.name} are made from their face clip; {remedy}.")
    if chosen.contents == "clips" and actor.props:
        remedy = "export the mesh from this take too, or leave the props out"
        warnings.append(f"The props in {path.name} play only on a mesh that has them; {remedy}.")
    return warnings


def _without_takes_name(figure: Figure, take_name: str) -> Figure:
    skins = [replace(skin, name=skin.name.replace(take_name, BODY_RIG_NAME, 1)) for skin in figure.skins]
    return replace(figure, name=BODY_RIG_NAME, skins=skins)
