"""Read and write the product's own versioned files, and explain what is wrong with a file that cannot be read."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ..errors import FleshoutError

# What code raises when the content that it parses is not of the expected form.
MALFORMED = (ValueError, TypeError, AttributeError, OverflowError, IndexError, RecursionError)
QUOTED_LENGTH = 40  # characters of a bad line that a message shows


def check_format(path: Path, stored: Any, kind: str, version: int) -> None:
    """Refuse a mapping that is no `kind` file, or one from a later release."""
    if str(stored.get("format", "")) != f"fleshout-{kind}":
        raise FleshoutError(f"{path} is not a Fleshout {kind} file; choose one that Fleshout saved as a {kind}.")
    if int(stored["version"]) > version:
        raise FleshoutError(f"{path} was saved by a newer Fleshout; update Fleshout to open it.")


@contextmanager
def reading(path: Path, kind: str, *faults: type[Exception]) -> Iterator[None]:
    """Turn what goes wrong while a `kind` file is parsed into a message that names it.

    `faults` are further errors by which the block's parser says that the file is malformed.
    """
    malformed: tuple[type[Exception], ...] = (*faults, *MALFORMED)
    try:
        yield
    except OSError as error:
        raise FleshoutError(f"{path} cannot be read ({error.strerror or error}); check the path.") from error
    except json.JSONDecodeError as error:
        line = error.doc.split("\n")[error.lineno - 1].strip()[:QUOTED_LENGTH] or "nothing"
        cause = f"at line {error.lineno}, which has {line}"
        raise FleshoutError(
            f"{path} is not plain JSON {cause}; mend it there (JSON allows no comments or last commas)."
        ) from error
    except KeyError as error:
        raise FleshoutError(f"{path} lacks the entry {error}; add it, or save the {kind} again.") from error
    except malformed as error:
        raise FleshoutError(f"{path} is not a valid {kind} file ({error}); mend it or choose another.") from error


def read_json(path: Path, kind: str, version: int) -> dict[str, Any]:
    """Return a `kind` file's entries, if it is of this version or an earlier one. Call it within `reading`."""
    stored = json.loads(path.read_bytes())
    check_format(path, stored, kind, version)
    return stored


def json_text(kind: str, version: int, content: dict[str, Any]) -> str:
    """Return a `kind` file's JSON, laid out for editing by hand: one line for each entry, and for each record."""
    entries = {"format": f"fleshout-{kind}", "version": version, **content}
    lines = [f'  "{name}": {_entry_text(value)}' for name, value in entries.items()]
    return "{\n" + ",\n".join(lines) + "\n}\n"


def _entry_text(value: Any) -> str:
    is_list_of_records = isinstance(value, list) and value and isinstance(value[0], dict)
    if is_list_of_records:
        lines = [f"    {json.dumps(record, ensure_ascii=False)}" for record in value]
        return "[\n" + ",\n".join(lines) + "\n  ]"
    if isinstance(value, dict):
        return json.dumps(value, ensure_ascii=False, indent=2).replace("\n", "\n  ")
    return json.dumps(value, ensure_ascii=False)
