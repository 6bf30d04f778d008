"""Reading and writing the product's own versioned files."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ..errors import FleshoutError


def check_format(path: Path, stored: Any, kind: str, version: int) -> None:
    """Refuse a mapping that is no `kind` file, or one from a later release."""
    if str(stored.get("format", "")) != f"fleshout-{kind}":
        raise FleshoutError(f"{path} is not a Fleshout {kind} file; choose one that Fleshout saved as a {kind}.")
    if int(stored["version"]) > version:
        raise FleshoutError(f"{path} was saved by a newer Fleshout; update Fleshout to open it.")


@contextmanager
def reading(path: Path, kind: str, *faults: type[Exception]) -> Iterator[None]:
    """Turn what goes wrong while a `kind` file is parsed into a message that names it."""
    faults += (ValueError, TypeError, AttributeError, OverflowError, IndexError, RecursionError)
    try:
        yield
    except OSError as error:
        raise FleshoutError(f"{path} cannot be read ({error.strerror or error}); check the path.") from error
    except json.JSONDecodeError as error:
        line = error.doc.split("\n")[error.lineno - 1].strip()[:40] or "nothing"
        cause = f"at line {error.lineno}, which has {line}"
        raise FleshoutError(
            f"{path} is not plain JSON {cause}; mend it there (JSON allows no comments or last commas)."
        ) from error
    except KeyError as error:
        raise FleshoutError(f"{path} lacks the entry {error}; add it, or save the {kind} again.") from error
    except faults as error:
        raise FleshoutError(f"{path} is not a valid {kind} file ({error}); mend it or choose another.") from error


def read_json(path: Path, kind: str, version: int) -> dict[str, Any]:
    stored = json.loads(path.read_bytes())
    check_format(path, stored, kind, version)
    return stored


def json_text(kind: str, version: int, content: dict[str, Any]) -> str:
    """A JSON document with one line for each entry and for each item of a list of records."""
    lines = []
    for name, value in {"format": f"fleshout-{kind}", "version": version, **content}.items():
        text = json.dumps(value, ensure_ascii=False)
        if isinstance(value, list) and value and isinstance(value[0], dict):
            text = "[\n" + ",\n".join(f"    {json.dumps(item, ensure_ascii=False)}" for item in value) + "\n  ]"
        elif isinstance(value, dict):
            text = json.dumps(value, ensure_ascii=False, indent=2).replace("\n", "\n  ")
        lines.append(f'  "{name}": {text}')
    return "{\n" + ",\n".join(lines) + "\n}\n"
