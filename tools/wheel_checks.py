"""Refuse wheels that would not work once Blender has installed them. Runs on a bare Python."""

import re
import zipfile
from collections.abc import Sequence
from email import message_from_bytes
from pathlib import Path

# Windows allows 260 characters by default, and Blender's folder for wheels takes about 108 of them. The rest is a
# margin for a longer user name. Blender deletes a whole wheel when one of its files cannot be written.
LONGEST_PATH = 140

# Blender asks for every dependency of a wheel to be in the zip, but has a numpy that all its add-ons share.
BLENDERS_OWN = {"numpy"}
# How a dependency's condition names each platform.
SYSTEM_NAMES = {"linux": ("Linux", "linux"), "windows": ("Windows", "win32"), "macos": ("Darwin", "darwin")}


class UnfitWheel(Exception):
    pass


def check_paths(wheels: Sequence[Path]) -> None:
    for wheel in wheels:
        with zipfile.ZipFile(wheel) as archive:
            longest = max(archive.namelist(), key=len)
        if len(longest) > LONGEST_PATH:
            raise UnfitWheel(
                f"{wheel.name} has a path of {len(longest)} characters, and over {LONGEST_PATH} would not install on "
                f"Windows; pin another version. The path is {longest}"
            )


def check_dependencies(wheels: Sequence[Path], system: str) -> None:
    """`system` is a key of SYSTEM_NAMES."""
    present = {_normalised(wheel.name.partition("-")[0]) for wheel in wheels}
    for wheel in wheels:
        missing = _dependencies(wheel, system) - present - BLENDERS_OWN
        if missing:
            raise UnfitWheel(f"{wheel.name} needs {', '.join(sorted(missing))}; pin that in wheels/requirements.txt.")


def _dependencies(wheel: Path, system: str) -> set[str]:
    """Return the names of those that it needs always or on that system, but not for an extra."""
    with zipfile.ZipFile(wheel) as archive:
        member = next(name for name in archive.namelist() if re.fullmatch(r"[^/]+\.dist-info/METADATA", name))
        requirements = message_from_bytes(archive.read(member)).get_all("Requires-Dist", [])
    names = set()
    for requirement in requirements:
        wanted, _, condition = requirement.replace("'", '"').partition(";")
        on_this_system = any(f'== "{name}"' in condition for name in SYSTEM_NAMES[system])
        if not condition or (on_this_system and "extra" not in condition):
            names.add(_normalised(re.split(r"[^\w.-]", wanted)[0]))
    return names


def _normalised(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name).lower()
