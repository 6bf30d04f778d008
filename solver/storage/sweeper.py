"""Remove a process's temporary folders however it ends, even by `kill -9` or a crash.

This file also runs as a small process of its own. That process is told of each folder through a pipe. The pipe closes
when its owner ends, and the process then removes the folders that were never released.
"""

import json
import shutil
import subprocess
import sys
import time
from contextlib import suppress
from functools import cache
from pathlib import Path

# A dying worker may still be writing into a folder, and Windows deletes no open file, so a sweep is repeated.
ATTEMPTS = 20
PAUSE_SECONDS = 0.25

_watched: set[Path] = set()


def watch(folder: Path) -> None:
    """Have the folder removed if this process ends before `remove` is called for it."""
    _watched.add(folder)
    _tell(folder, watched=True)


def watches(folder: Path) -> bool:
    return folder in _watched


def remove(folder: Path) -> None:
    """Remove the folder now. One that is still in use stays watched."""
    shutil.rmtree(folder, ignore_errors=True)
    if not folder.exists():
        _watched.discard(folder)
        _tell(folder, watched=False)


def remove_all() -> None:
    """Remove every watched folder, for a process that is about to end abruptly."""
    for folder in list(_watched):
        shutil.rmtree(folder, ignore_errors=True)


def _tell(folder: Path, watched: bool) -> None:
    """Send the sweeping process one line of JSON, with the folder and whether it is to be removed at the end."""
    with suppress(OSError):  # without a sweeper, only a killed run leaves its folders
        pipe = _sweeper().stdin
        assert pipe
        pipe.write(json.dumps([str(folder), watched]).encode() + b"\n")


@cache
def _sweeper() -> subprocess.Popen[bytes]:
    """Start the process in a session of its own, which neither Ctrl+C nor a closed terminal reaches."""
    return subprocess.Popen(
        [sys.executable, "-I", "-S", __file__],
        bufsize=0,
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        cwd=Path(sys.executable).anchor,  # Windows could not delete or eject a folder that it sat in
        start_new_session=True,
        creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
    )


def _sweep_after_owner() -> None:
    """Read messages until the owner ends and its pipe closes, and then remove the folders that are still watched."""
    is_watched = {}
    for line in sys.stdin:
        name, watched = json.loads(line)
        is_watched[name] = watched
    remaining = [Path(name) for name, watched in is_watched.items() if watched]
    for _ in range(ATTEMPTS):
        if not any(map(Path.exists, remaining)):
            return
        for folder in remaining:
            shutil.rmtree(folder, ignore_errors=True)
        time.sleep(PAUSE_SECONDS)


if __name__ == "__main__":
    _sweep_after_owner()
