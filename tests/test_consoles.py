"""The command in a console and in a pipe, with names that are not ASCII."""

import os
import shutil
import subprocess
import sys

import pytest

from fleshout.solver.capture.recordings import read_recording

RUN = "from fleshout.cli import run; run()"

# As a Windows console does, this stream fails once descriptor 1 no longer leads where it did.
LIKE_A_CONSOLE = """
import io, os, sys
own = os.fstat(1)
class Console(io.FileIO):
    def write(self, data):
        if not os.path.samestat(os.fstat(1), own):
            raise OSError(6, "The handle is invalid")
        return super().write(data)
sys.stdout = io.TextIOWrapper(Console(1, "w", closefd=False), "utf-8", write_through=True)
"""


def fleshout(*arguments, before="", **options):
    command = [sys.executable, "-c", f"{before}\n{RUN}", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, **options)


def test_blenders_exporters_print_to_a_console(solve_file, tmp_path):
    outputs = [tmp_path / "a.fbx", tmp_path / "a.glb", tmp_path / "a.gltf"]
    named = [f"--output={path}" for path in outputs]
    done = fleshout("export", solve_file, "--frames", "1-3", *named, before=LIKE_A_CONSOLE)
    assert done.returncode == 0, done.stderr
    assert done.stdout.decode().splitlines() == [f"Wrote {path}" for path in outputs]


@pytest.mark.parametrize(("encoding", "shown"), [("cp1252", "José\\\\u0141ukasz"), ("utf-8", "José\\Łukasz")])
def test_a_pipe_takes_a_name_that_its_code_page_lacks(take_file, tmp_path, encoding, shown):
    (tmp_path / "José").mkdir()
    shutil.copy(take_file, tmp_path / "José" / "Łukasz.c3d")
    environment = os.environ | {"PYTHONIOENCODING": encoding}
    done = fleshout("convert", "José/Łukasz.c3d", "-o", "José/Łukasz 2.c3d", cwd=tmp_path, env=environment)
    assert done.returncode == 0, done.stderr
    assert done.stdout.decode(encoding).replace("/", "\\").strip() == f"Wrote {shown} 2.c3d"
    assert read_recording(tmp_path / "José" / "Łukasz 2.c3d").labels == read_recording(take_file).labels
