"""Damage files at random, and see that each is read or refused in plain words.

python tests/fuzzing.py SECONDS [FILE...] does so under a memory cap, with further files to start from.
"""

import sys
import tempfile
import time
import warnings
from itertools import count, pairwise, takewhile
from pathlib import Path

import numpy as np
from text_exports import EXPORTS, motive_rows, posed_asset, saved

from fleshout.solver.capture.formats.motive_header import read_motive_header
from fleshout.solver.capture.formats.motive_skeletons import read_skeletons
from fleshout.solver.capture.layout import read_layout
from fleshout.solver.capture.recordings import read_recording, write_recording
from fleshout.solver.capture.registry import is_clip
from fleshout.solver.capture.take import Notes, Take
from fleshout.solver.errors import FleshoutError
from fleshout.solver.options import Options
from fleshout.solver.performer import read_performer
from fleshout.solver.retarget.bone_map import read_bone_map
from fleshout.solver.solution import read_solution

READERS = {"layout": read_layout, "performer": read_performer, "bone": read_bone_map, "solve": read_solution}
TOKENS = [
    b"\0\0",
    b"\xff\xff",
    b"\xff\x7f",
    b"\t",
    b"\n",
    b'"',
    b"-",
    b",",
    b"[]",
    b"{}",
    b"null",
    b"NaN",
    b"1e999",
    b"9" * 12,
]


def random_take(rng):
    frames, count = rng.integers(1, 40), rng.choice([1, 7, 255, 256, 600], p=[0.2, 0.5, 0.1, 0.1, 0.1])
    points = rng.normal(0, 10.0 ** rng.integers(4), (frames, count, 3)).astype(np.float32)
    points[1:][rng.random((frames - 1, count)) < 0.2] = np.nan
    labels = tuple(f"{rng.choice(['L', 'Zoë:膝 ', 'a,b;', 'x' * 40])}{number}" for number in range(count))
    events = tuple((float(seconds), "Toe Off é") for seconds in np.sort(rng.integers(0, 900, rng.integers(3))) / 4)
    timecode = {"USED": [1], "TIMECODES": [1, 2, 3, 4], "STANDARD": ["PAL"]} if rng.random() < 0.5 else {}
    rate, units, first = rng.choice([12, 29.97, 120, 1000]), rng.choice(["mm", "m", "in"]), rng.choice([1, 300, 70_000])
    return Take("", labels, points, float(rate), str(units), int(first), notes=Notes(events, timecode))


def posed_rows(kind):
    """Motive's export of a leg's bones, or of as many rigid bodies."""
    turns, places = np.tile(np.eye(3), (5, 1, 1)), np.arange(15.0).reshape(5, 3)
    names = ["Root", "Ann:Ann", "Ann:LThigh", "Ann:LShin"]
    return motive_rows([posed_asset(kind, name, turns, places, parent) for parent, name in pairwise(names)], 120)


def damaged(content, rng):
    content = bytearray(content)
    for _ in range(rng.integers(1, 6)):
        at, token = rng.integers(min(len(content) + 1, rng.choice([24, 700, 3000, 1 << 30]))), rng.choice(len(TOKENS))
        match rng.integers(8):
            case 0:
                del content[at : at + rng.choice([1, 9, 1 << 30])]
            case 1:
                content[at:at] = TOKENS[token]
            case 2 | 3 if (colon := content.find(b":", at)) > 0 and (comma := content.find(b",", colon)) > 0:
                content[colon + 1 : comma] = TOKENS[token]
            case 4 | 5:
                content[at : at + len(TOKENS[token])] = TOKENS[token]
            case _:
                content[at : at + 1] = rng.bytes(1)
    return content


def fuzz(folder, seeds, more=()):
    """How many files were read, and how many refused. Anything else raises, with the seed."""
    originals, outcomes = [*Path(__file__).with_name("data").glob("*.[jn]*"), *more], [0, 0]
    for number in range(8):
        originals.append(folder / f"take {number}.{'c3d' if number % 2 else 'trc'}")
        write_recording(random_take(np.random.default_rng(number)), originals[-1])
    for number, (name, rows_of) in enumerate(EXPORTS.items(), 8):
        take = random_take(np.random.default_rng(number))
        originals.append(saved(rows_of(take.select(take.labels[:9])), folder / f"{name}.csv", ",\t;"[number % 3]))
    originals += [saved(posed_rows(kind), folder / f"{kind}.csv") for kind in ("Bone", "Rigid Body")]
    originals.sort()
    for seed in seeds:
        rng = np.random.default_rng(seed)
        original = originals[rng.integers(len(originals))]
        path = folder / f"damaged{original.suffix}"
        path.write_bytes(damaged(original.read_bytes(), rng))
        try:
            with warnings.catch_warnings(action="error"):
                if reader := READERS.get(original.name.partition("-")[0]):
                    reader(path)
                elif is_clip(path):
                    skeletons = read_skeletons(path, read_motive_header(path))
                    assert np.isfinite(skeletons.rotations).all()
                    assert np.isfinite(skeletons.offsets).all()
                else:
                    take = read_recording(path, Options(partial=bool(seed % 2)))
                    assert len(set(take.labels)) == take.points.shape[1]
                    assert take.seen.any()
            outcomes[0] += 1
        except FleshoutError:
            outcomes[1] += 1
        except Exception as error:
            error.add_note(f"seed {seed}, {original.name}")
            raise
    return outcomes


if __name__ == "__main__":
    import resource

    resource.setrlimit(resource.RLIMIT_AS, (1 << 30, 1 << 30))
    end, seeds = time.monotonic() + float(sys.argv[1]), count(time.time_ns() % 10**9)
    with tempfile.TemporaryDirectory() as name:
        files = [Path(each) for each in sys.argv[2:]]
        print(
            "{} read, {} refused".format(*fuzz(Path(name), takewhile(lambda _: time.monotonic() < end, seeds), files))
        )
