"""WebDataset shards, each with the index that DALI's reader takes.

Samples are cut in the order of the video, which is no order to train in. So they wait in spools, and are assigned to
the shards in a seeded shuffle once they are all there.
"""

import hashlib
import math
import tarfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from cropdeck._util.arrays import Ints
from cropdeck._util.atomic import remove_files, text_written_whole, written_whole
from cropdeck._util.progress import Stage, in_threads
from cropdeck.export.folder import work_file
from cropdeck.export.metadata.manifest import clip_frame_rows, in_portions, manifest_rows
from cropdeck.export.resume import Ledger
from cropdeck.plan.plan import Plan
from cropdeck.plan.sample_names import shard_name

# Each mostly waits for the disk, and takes the interpreter back after every write.
_THREADS, _BYTES_AT_ONCE = 3, 1 << 20
_BLOCK = tarfile.BLOCKSIZE
_BLANK_HEADER = tarfile.TarInfo().tobuf(tarfile.USTAR_FORMAT)
_BLANK_SUM = sum(_BLANK_HEADER[100:124] + _BLANK_HEADER[135:148] + b" " * 8 + _BLANK_HEADER[156:])


def assign_shards(plan: Plan, samples: Ints) -> dict[str, Ints]:
    """Each shard's samples, by its name. A split's shards differ in length by one at most."""
    shards: dict[str, Ints] = {}
    splits = plan.samples["split"].iloc[samples]
    for split in splits.unique():
        of_split = samples[(splits == split).to_numpy()]
        # Unlike a Generator's methods, the raw stream is the same in every NumPy.
        shuffled = of_split[np.argsort(np.random.PCG64(plan.settings.seed).random_raw(len(of_split)), kind="stable")]
        parts = np.array_split(shuffled, math.ceil(len(shuffled) / plan.settings.shard_size))
        shards |= {shard_name(split, number): part for number, part in enumerate(parts)}
    return shards


def shard_files(plan: Plan) -> list[str]:
    """Every shard file that the export may write. If samples are lost, it may write fewer."""
    return [
        f"{name}.{suffix}" for name in assign_shards(plan, np.arange(len(plan.samples))) for suffix in ("tar", "idx")
    ]


def pack(out: Path, plan: Plan, ledger: Ledger) -> None:
    """Write the shards that are not there yet. A cancel takes effect between two."""
    made, packed = ledger.made(), work_file(out, "packed")
    # If a resume made a sample that the first run could not, the shuffle changes, and so does every shard.
    digest = hashlib.sha256(made.data).hexdigest().encode()
    if not packed.is_file() or packed.read_bytes() != digest:
        remove_files(out, shard_files(plan))
        with written_whole(packed) as file:
            file.write(digest)
    shards = assign_shards(plan, made)

    def write(name: str) -> None:
        if not ((out / f"{name}.tar").is_file() and (out / f"{name}.idx").is_file()):
            _write_shard(out, name, plan, shards[name], ledger)

    in_threads(write, list(shards), Stage("Packing", len(shards), "shard"), _THREADS)


def with_shards(rows: pd.DataFrame, shards: list[str]) -> pd.DataFrame:
    """Manifest rows in which `path` is the sample's shard, and `key` its name there."""
    keys = rows["path"].str.rpartition(".")[0].array
    rows = rows.assign(path=[f"{name}.tar" for name in shards])
    rows.insert(list(rows.columns).index("video_label") + 1, "key", keys)
    return rows


def _write_shard(out: Path, name: str, plan: Plan, samples: Ints, ledger: Ledger) -> None:
    index, at = [f"v1.2 {len(samples)}"], 0
    with written_whole(out / f"{name}.tar", buffer_bytes=_BYTES_AT_ONCE) as tar:
        for members in _members(name, plan, samples, ledger):
            entries = []
            for member, data in members.items():
                entries.append(f"{member.rpartition('.')[2]} {at + _BLOCK} {len(data)} {member}")
                at += tar.write(b"".join([_header(member, len(data)), data, bytes(-len(data) % _BLOCK)]))
            index.append(" ".join(entries))
        tar.write(bytes(2 * _BLOCK))
    with text_written_whole(out / f"{name}.idx") as file:
        file.writelines(f"{line}\n" for line in index)


def _members(name: str, plan: Plan, samples: Ints, ledger: Ledger) -> Iterator[dict[str, bytes]]:
    """Each sample's files, by name."""
    labels, suffix = plan.samples["folder"].cat.codes.to_numpy(), plan.settings.suffix
    for some in in_portions(plan, samples):
        rows = with_shards(manifest_rows(plan, some), [name] * len(some))
        facts = _json_lines(rows)
        if plan.length > 1:
            frames = _json_lines(clip_frame_rows(plan, some))
            clips = (",".join(frames[start : start + plan.length]) for start in range(0, len(frames), plan.length))
            facts = [f'{row[:-1]},"frames":[{clip}]}}' for row, clip in zip(facts, clips, strict=True)]
        for sample, data, key, row in zip(some.tolist(), ledger.read(some), rows["key"].tolist(), facts, strict=True):
            yield {
                f"{key}.{suffix}": data,
                f"{key}.cls": b"%d" % labels[sample],
                f"{key}.json": row.encode(),
            }


def _json_lines(rows: pd.DataFrame) -> list[str]:
    return rows.to_json(orient="records", lines=True).splitlines()


def _header(name: str, size: int) -> bytes:
    """What TarInfo would make of a plain file, several times faster."""
    name_field, size_field = name.encode("ascii"), b"%011o" % size
    checksum = b"%06o\0 " % (_BLANK_SUM + sum(name_field) + sum(size_field))
    blank = _BLANK_HEADER
    return b"".join([name_field.ljust(100, b"\0"), blank[100:124], size_field, blank[135:148], checksum, blank[156:]])
