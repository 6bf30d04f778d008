"""A long stage shows that it goes on."""

import os
import sys
import time

from fleshout.cli import progress_display
from fleshout.cli.console import Console
from fleshout.cli.progress_display import ProgressDisplay


def test_a_log_gets_each_quarter_and_each_second_and_fewer_lines_later(monkeypatch, capsys):
    display = ProgressDisplay()

    def show(seconds, stage, done):
        with monkeypatch.context() as patch:
            patch.setattr(time, "monotonic", lambda: seconds)
            display.show(stage, done)

    for moment in [(0, "A", 0), (0.2, "A", 0.1), (0.4, "A", 0.3), (1.5, "A", 0.3), (2, "A", 0.4), (2.1, "B", 0)]:
        show(*moment)
    assert capsys.readouterr().err.splitlines() == ["A", "A 30%", "A 30%, 2 s", "B"]
    for seconds in range(3, 3600):
        show(seconds, "B", 0)
    assert 300 < len(capsys.readouterr().err.splitlines()) < 500


def test_the_clock_runs_while_the_command_is_busy_and_stops_with_its_stage(monkeypatch, capsys):
    monkeypatch.setattr(progress_display, "TICK", 0.001)
    monkeypatch.setattr(progress_display, "LOG_INTERVAL", 0)
    display = ProgressDisplay()
    with display.ticking():
        display.show("Saving", 0)
        printed = ""
        deadline = time.monotonic() + 10
        while printed.count("Saving") < 3 and time.monotonic() < deadline:
            time.sleep(0.005)
            printed += capsys.readouterr().err
        assert printed.count("Saving") >= 3
        display.clear()
        capsys.readouterr()
        time.sleep(0.02)
    assert capsys.readouterr().err == ""


def test_progress_shows_while_blenders_errors_are_hidden(monkeypatch, capfd):
    monkeypatch.setattr(sys, "stderr", sys.__stderr__)
    console = Console(None)
    with console.errors_hidden():
        os.write(2, b"From Blender\n")
        print("From an add-on", file=sys.stderr)
        console.progress("Writing a.glb")
    console.progress("Saving")
    assert capfd.readouterr().err.splitlines() == ["Writing a.glb", "Saving"]
