"""Tell the clips that a batch wrote from a user's own, by the records beside them."""

from collections.abc import Iterable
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


def written_names(out: Path, take: Path, record: Record, stem: str, suffixes: Iterable[str]) -> list[str]:
    """Return a record's "written" once it has these outputs. Those under an earlier stem stay while they exist.

    `take` is the take's path within the batch's folder.
    """
    earlier = [name for name in _output_names(take, record) if (out / name).exists()]
    return sorted({*earlier, *(stem + suffix for suffix in (*suffixes, ACTIONS_SUFFIX))})


def _output_names(take: Path, record: Record) -> list[str]:
    """Version 0.1.0 did not record what it wrote, which had one of two stems."""
    if "written" in record:
        return record["written"]
    plain = take.with_suffix("").as_posix()
    stems = (plain, f"{plain}_{take.suffix[1:].lower()}")
    return [stem + suffix for stem in stems for suffix in record.get("outputs", ())]
