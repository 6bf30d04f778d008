"""Write files without losing any: each output is a hidden draft until it is whole, and none replaces an input."""

import errno
import filecmp
import os
import secrets
import stat
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from ..errors import FleshoutError
from . import sweeper

SCRATCH_PREFIX = "fleshout-"
DRAFT_PREFIX = ".fleshout-"
TEXTURES = "textures"  # the folder that Blender writes beside a USD file
TEMP_VARIABLES = ("TMPDIR", "TEMP", "TMP")  # where Python and Blender look for the temporary folder
OUT_OF_SPACE = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
INHERITED_MODE = 0o777  # a folder with this takes its permissions from the umask, or on Windows from its parent
PRIVATE_MODE = 0o700

Input = Path | str | None  # None, or a name that no file has, protects nothing


@dataclass(eq=False)
class _Draft:
    file: Path
    output: Path  # what it is to become, as the user spelled it
    inputs: list[Input]  # what it must not replace


class _Rename(NamedTuple):
    source: Path
    target: Path


_open_drafts: list[_Draft] = []


@contextmanager
def scratch(beside: Path | None = None) -> Iterator[Path]:
    """Make a temporary folder, in the system's place for them or hidden beside a file.

    The system's is private. One beside a file inherits its parent's permissions, because on Windows a file that is
    renamed out of a private folder stays private.
    """
    token = secrets.token_hex(4)
    if beside:
        folder = beside.parent.resolve() / f"{DRAFT_PREFIX}{token}"
        folder.mkdir(mode=INHERITED_MODE)
    else:
        folder = Path(tempfile.gettempdir()).resolve() / f"{SCRATCH_PREFIX}{token}"
        folder.mkdir(mode=PRIVATE_MODE)
    try:
        sweeper.watch(folder)
        yield folder
    finally:
        sweeper.remove(folder)


def is_temporary(path: Path) -> bool:
    """Say whether a file lies in one of this process's scratch folders, or is one of its drafts."""
    return sweeper.watches(path.parent)


def storage_fault(error: OSError) -> str:
    """Return the message for a failed write that `writing` did not name, which is likely to a temporary file."""
    place = error.filename or tempfile.gettempdir()
    return f"{place} cannot be written ({error.strerror or error}); free some space there, or set TMPDIR elsewhere."


@contextmanager
def writing(path: Path | str) -> Iterator[None]:
    """Turn the system's refusal to write into a message that names the file."""
    try:
        yield
    except OSError as error:
        if error.errno in OUT_OF_SPACE:
            advice = "free some space, or choose another place"
        elif isinstance(error, PermissionError):
            advice = "close it in other programs, or choose another place"
        else:
            advice = "choose another place"
        raise FleshoutError(f"{path} cannot be written ({error.strerror or error}); {advice}.") from error


def located(path: Path) -> Path:
    """Return where a file would be written. Links and `..` in its folder are followed, even through missing folders."""
    return Path(os.path.realpath(path.parent)) / path.name


def check_spared(outputs: Iterable[Path], inputs: Iterable[Input]) -> None:
    """Refuse an output that is the same file as an input, however either is spelled or linked."""
    output_by_identity = {_identity(located(path)): path for path in outputs}
    output_by_identity.pop(None, None)  # an output that does not exist yet can be no input
    if not output_by_identity:
        return
    for source in filter(None, inputs):
        output = output_by_identity.get(_identity(Path(os.path.realpath(source))))
        if output:
            raise FleshoutError(f"{output} is an input, and would be overwritten; give the output another name.")


def spare(inputs: Iterable[Input]) -> None:
    """Refuse to go on if an open draft would replace one of these inputs, which came to light after it was made."""
    inputs = list(inputs)
    check_spared([draft.output for draft in _open_drafts], inputs)
    for draft in _open_drafts:
        draft.inputs += inputs


def _identity(path: Path) -> tuple[int, int] | Path | None:
    """Return what all names of one file share, or None if there is no such file."""
    with suppress(OSError, ValueError):
        status = path.stat()
        return (status.st_dev, status.st_ino) if status.st_ino else path  # some network drives number no file
    return None


@contextmanager
def replacing(path: Path, inputs: Iterable[Input] = ()) -> Iterator[Path]:
    """Yield a draft to write, which becomes `path` only if the block succeeds."""
    with replacing_all([path], inputs) as drafts, writing(path):
        yield drafts[path]


@contextmanager
def replacing_all(paths: Sequence[Path], inputs: Iterable[Input] = ()) -> Iterator[dict[Path, Path]]:
    """Yield a draft for each path, with its suffix in lower case. No path is replaced until all drafts are on disk."""
    inputs = list(inputs)
    check_spared(paths, inputs)
    with ExitStack() as stack:
        drafts = [stack.enter_context(_drafted(path, inputs)) for path in paths]
        try:
            yield {draft.output: draft.file for draft in drafts}
        except FleshoutError as error:  # the user knows nothing of drafts
            for draft in drafts:
                error.args = (str(error).replace(str(draft.file), str(draft.output)),)
            raise
        renames = [rename for draft in drafts for rename in _checked_renames(draft)]
        for source, target in renames:
            with writing(target):
                source.replace(located(target))


@contextmanager
def _drafted(path: Path, inputs: Sequence[Input]) -> Iterator[_Draft]:
    """Open a draft in a hidden folder beside the path. On the same drive, the rename that ends it is atomic."""
    with ExitStack() as stack:
        with writing(path):
            place = located(path)
            if place.is_dir() or path.name == "..":
                raise FleshoutError(f"{path} is a folder; name a file to write.")
            place.parent.mkdir(parents=True, exist_ok=True)
            folder = stack.enter_context(scratch(beside=place))
        name = path.with_suffix(path.suffix.lower()).name
        draft = _Draft(folder / name, path, list(inputs))
        _open_drafts.append(draft)
        stack.callback(_open_drafts.remove, draft)
        yield draft


def _checked_renames(draft: _Draft) -> list[_Rename]:
    """Return the renames that put a draft and its textures in place, once all that could stop them is ruled out."""
    with writing(draft.output):
        textures = list(_texture_renames(draft))
        check_spared([texture.target for texture in textures], draft.inputs)
        renames = [*textures, _Rename(draft.file, draft.output)]
        for source, target in renames:
            _flush(source)
            _check_replaceable(located(target))
    return renames


def _flush(path: Path) -> None:
    """Force a file onto the disk. A network drive may tell of a failed write only then."""
    path.chmod(path.stat().st_mode | stat.S_IWUSR)  # a texture is copied with its source's read-only flag
    with path.open("r+b") as file:
        os.fsync(file.fileno())


def _check_replaceable(path: Path) -> None:
    """Make the path's folder, and raise OSError if a file that is there cannot be replaced."""
    path.parent.mkdir(exist_ok=True)
    with suppress(FileNotFoundError):
        path.replace(path)  # Windows refuses this for a file that another program has open


def _texture_renames(draft: _Draft) -> Iterator[_Rename]:
    """Yield the renames of a draft's new and changed textures.

    All USD files in a folder share its textures, so only a file that is exported again may change one.
    """
    for texture in sorted((draft.file.parent / TEXTURES).glob("*")):
        target = draft.output.parent / TEXTURES / texture.name
        if located(target).exists():
            if filecmp.cmp(texture, located(target), shallow=False):
                continue
            if not located(draft.output).exists():
                advice = "export it to another folder, or as .usdz"
                raise FleshoutError(f"{draft.output} would overwrite {target} with another picture; {advice}.")
        yield _Rename(texture, target)
