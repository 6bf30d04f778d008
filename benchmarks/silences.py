"""How long a command's progress stands still, and how much memory it takes. For Linux.

python benchmarks/silences.py solve long.c3d --character pudge -o long.blend

A silence is a time without any line. A stall is a time in which only the clock moves, and not the stage or its share.
It is counted in the processor's seconds too, which depend little on what else the machine does.
"""

import os
import re
import subprocess
import sys
import threading
import time
from contextlib import suppress
from itertools import groupby, pairwise
from pathlib import Path
from typing import NamedTuple

POLL_SECONDS = 0.1
CLOCK = re.compile(r", \d+ s$")
SHARE = re.compile(r" \d+%$")


class Moment(NamedTuple):
    line: str  # without its clock
    seconds: float
    cpu_seconds: float


class Family:
    """A process and its descendants."""

    def __init__(self, pid: int) -> None:
        self.peak_megabytes = 0.0  # of all of them together
        self._pid = pid
        self._cpu_seconds: dict[int, float] = {}

    def moment(self, line: str = "") -> Moment:
        pids = [self._pid]
        pages = 0
        for pid in pids:
            with suppress(OSError):  # it has just ended
                fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
                self._cpu_seconds[pid] = (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")
                pages += int(fields[21])
                pids += map(int, Path(f"/proc/{pid}/task/{pid}/children").read_text().split())
        self.peak_megabytes = max(self.peak_megabytes, pages * os.sysconf("SC_PAGE_SIZE") / 1e6)
        return Moment(CLOCK.sub("", line.strip()), time.monotonic(), sum(list(self._cpu_seconds.values())))

    def watch(self) -> None:
        while Path(f"/proc/{self._pid}").exists():
            self.moment()
            time.sleep(POLL_SECONDS)


def watched(words: list[str]) -> tuple[list[Moment], float]:
    """Run a command. Return a moment for its start, each line and its end, and its processes' peak megabytes."""
    command = [str(Path(sys.executable).with_name("fleshout")), *words]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as process:
        assert process.stderr
        family = Family(process.pid)
        threading.Thread(target=family.watch, daemon=True).start()
        moments = [family.moment("(start)"), *map(family.moment, process.stderr), family.moment("(end)")]
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(moments[-2].line)
    return moments, max(family.peak_megabytes, usage.ru_maxrss * 1024 / 1e6)  # polling can miss a brief peak


def changes_among(moments: list[Moment]) -> list[Moment]:
    """Return the moments at which the stage or its share moves."""
    return [next(same) for _, same in groupby(moments, lambda moment: moment.line)]


def main() -> None:
    moments, megabytes = watched(sys.argv[1:])
    changes = changes_among(moments)
    print("| Stage | CPU, s | Longest stall, CPU s | Longest stall, s |\n|---|---|---|---|")
    for stage, stalls in groupby(pairwise(changes), lambda stall: SHARE.sub("", stall[0].line)):
        cpu, wall = zip(*((end.cpu_seconds - start.cpu_seconds, end.seconds - start.seconds) for start, end in stalls))
        print(f"| {stage} | {sum(cpu):.1f} | {max(cpu):.1f} | {max(wall):.1f} |")
    silence, line = max((end.seconds - start.seconds, start.line) for start, end in pairwise(moments))
    print(f"\nThe longest silence is {silence:.1f} s, after {line}.")
    print(f"In all it takes {moments[-1].cpu_seconds:.1f} CPU seconds and {megabytes:.0f} MB.")


if __name__ == "__main__":
    main()
