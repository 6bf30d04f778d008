"""Tell the clips that a batch wrote from a user's own, by the records beside them."""

from pathlib import Path

from .records import ACTIONS_SUFFIX, RECORDS, Record, read_record


def earlier_outputs(out: Path, only_beside_takes: bool) -> set[Path]:
    """Return the files, and the folders of actions, that batches wrote to a folder. Most folders have none.

    With `only_beside_takes`, return those alone whose takes lie there too, as after a batch into its own folder.
    """
    written = set()
    for path in (out / RECORDS).rglob("*.json"):
        take = path.relative_to(out / RECORDS).with_suffix("")
        outputs = {out / name for name in _output_names(take, read_record(path))}
        is_beside_take = (out / take).is_file() and out / take not in outputs
        if is_beside_take or not only_beside_takes:
            written |= outputs
    return written


def _output_names(take: Path, record: Record) -> list[str]:
    if not record.get("outputs"):
        return []
    plain = take.with_suffix("").as_posix()
    released_stems = [plain, f"{plain}_{take.suffix[1:].lower()}"]  # version 0.1.0 did not record which it was
    stems = [record["stem"]] if "stem" in record else released_stems
    return [stem + suffix for stem in stems for suffix in (*record["outputs"], ACTIONS_SUFFIX)]
