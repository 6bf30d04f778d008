"""Tell the clips that a batch wrote from a user's own, by the records beside them."""

from pathlib import Path, PurePosixPath

from .records import ACTIONS_SUFFIX, RECORDS, read_record


def earlier_outputs(out: Path) -> set[Path]:
    """Return the files, and the folders of actions, that batches wrote to a folder. Most folders have none."""
    written = set()
    for path in (out / RECORDS).rglob("*.json"):
        record = read_record(path)
        name = PurePosixPath(path.relative_to(out / RECORDS).with_suffix("").as_posix())
        plain = name.with_suffix("")
        # Version 0.1.0 did not record the stem, which was one of two.
        stems = [record["stem"]] if "stem" in record else [plain, f"{plain}_{name.suffix[1:].lower()}"]
        if suffixes := record.get("outputs"):
            written |= {out / f"{stem}{suffix}" for stem in stems for suffix in (*suffixes, ACTIONS_SUFFIX)}
    return written
