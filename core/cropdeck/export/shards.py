"""WebDataset shards, each with the index that DALI's reader takes.

Samples are cut in the order of the video, which is no order to train in. So they wait in spools, and are assigned to
the shards in a seeded shuffle once they are all there.
"""

import math
import tarfile
from collections.abc import Callable, Generator, Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from cropdeck._util.arrays import Ints
from cropdeck._util.atomic import file_sum, new_file, remove_files, sum_of, written_whole
from cropdeck._util.progress import Stage, in_threads
from cropdeck.engine.capacity import usable_cores
from cropdeck.export.folder import work_file
from cropdeck.export.metadata.manifest import clip_frame_rows, manifest_rows
from cropdeck.export.resume import Ledger
from cropdeck.export.spools import byte_array
from cropdeck.plan.plan import Plan
from cropdeck.plan.sample_names import shard_name

_MAX_THREADS, _BYTES_AT_ONCE = 8, 1 << 21
_JSON_SPOOL, _AFTER_ENTRY = "json", pa.array([" ", " ", "\n"])
_BLOCK = tarfile.BLOCKSIZE
_BLANK_HEADER = np.frombuffer(tarfile.TarInfo().tobuf(tarfile.USTAR_FORMAT), np.uint8)
_NAME, _SIZE, _CHECKSUM = slice(0, 100), slice(124, 135), slice(148, 154)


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


class Packer:
    """Writes the shards of these samples. Their JSON is spooled beforehand, since making it holds the interpreter."""

    def __init__(self, out: Path, plan: Plan, samples: Ints) -> None:
        self._out, self._plan, self._samples, self._shards = out, plan, samples, assign_shards(plan, samples)
        self._labels = plan.samples["folder"].cat.codes.to_numpy()

    def describe(self, portions: Iterable[Ints]) -> Generator[pd.DataFrame]:
        """Spool each portion's JSON and yield its manifest rows, where `path` is a shard and `key` a name in it."""
        plan, shard_of, keys, sizes = self._plan, np.empty(len(self._labels), object), [], [0]
        for name, samples in self._shards.items():
            shard_of[samples] = f"{name}.tar"
        with new_file(work_file(self._out, f"{_JSON_SPOOL}.spool")) as spool:
            for some in portions:
                rows = manifest_rows(plan, some)
                key = rows["path"].str.removesuffix(f".{plan.settings.suffix}").to_numpy()
                rows = rows.assign(path=shard_of[some])
                rows.insert(list(rows.columns).index("video_label") + 1, "key", key)
                facts = _json_lines(rows)
                if plan.length > 1:
                    frames = _json_lines(clip_frame_rows(plan, some))
                    clips = (",".join(frames[at : at + plan.length]) for at in range(0, len(frames), plan.length))
                    facts = [f'{row[:-1]},"frames":[{clip}]}}' for row, clip in zip(facts, clips, strict=True)]
                spool.write("".join(facts).encode("ascii"))
                keys.append(pa.array(key))
                sizes += map(len, facts)
                yield rows
        self._keys, self._json_offsets = pa.concat_arrays(keys), np.cumsum(sizes)

    def pack(self, ledger: Ledger) -> dict[str, str]:
        """Write the shards, and return each file's checksum and size. A cancel takes effect between two."""

        def write(name: str) -> dict[str, str]:
            samples, index = self._shards[name], list[bytes]()
            contents = {
                f"{name}.tar": lambda: self._tar(samples, ledger, index),
                f"{name}.idx": lambda: [b"v1.2 %d\n" % len(samples), *index],
            }
            return {path: _store(self._out / path, chunks) for path, chunks in contents.items()}

        stage, threads = Stage("Packing", len(self._shards), "shard"), min(usable_cores() + 1, _MAX_THREADS)
        sums = dict(item for files in in_threads(write, list(self._shards), stage, threads) for item in files.items())
        # A sample that is lost only now may leave an earlier run with a shard more.
        remove_files(self._out, {*shard_files(self._plan)} - sums.keys())
        return sums

    def _tar(self, samples: Ints, ledger: Ledger, index: list[bytes]) -> Iterator[bytes]:
        """A shard's bytes, which Arrow copies while other threads run. `index` is filled with its index's lines."""
        index.clear()
        at, rows = 0, np.searchsorted(self._samples, samples)
        sizes = ledger.sizes[samples] + self._json_offsets[rows + 1] - self._json_offsets[rows]
        for some in ledger.spools.portions(samples, sizes):
            pieces, lines = self._members(some, ledger, at)
            table = pa.table([pa.chunked_array(pieces)], ["bytes"])
            for start in range(0, len(table), _BYTES_AT_ONCE):
                yield table.slice(start, _BYTES_AT_ONCE).combine_chunks()[0].chunk(0).to_numpy().data
            index.append(lines)
            at += len(table)
        yield bytes(2 * _BLOCK)

    def _members(self, some: Ints, ledger: Ledger, at: int) -> tuple[list[Any], bytes]:
        """The pieces of the tar that holds these samples from byte `at` on, and their lines of the index."""
        rows, (spool,) = np.searchsorted(self._samples, some), ledger.spools.mapped([_JSON_SPOOL])
        facts = pa.LargeStringArray.from_buffers(len(self._keys), pa.py_buffer(self._json_offsets), spool.buffers()[1])
        texts = [pa.repeat("", len(some)), _texts(self._labels[some]), facts.take(rows).cast(pa.string())]
        # From here on there is a row for each member: a sample's own bytes, its label, and its JSON.
        sample, member = np.divmod(np.arange(3 * len(some)), 3)
        kinds = pa.array([self._plan.settings.suffix, "cls", "json"]).take(member)
        names = _joined(self._keys.take(rows[sample]), ".", kinds)
        text = pa.concat_arrays(texts).take(member * len(some) + sample)
        sizes = np.where(member, pc.binary_length(text), ledger.sizes[some[sample]])
        padding = -sizes % _BLOCK
        starts = np.cumsum(_BLOCK + sizes + padding) - sizes - padding
        entries = pc.binary_join_element_wise(kinds, _texts(at + starts), _texts(sizes), names, " ")
        lines = _bytes_of(_joined(entries, _AFTER_ENTRY.take(member))).to_pybytes()
        rest = byte_array(_bytes_of(_joined(_headers(names, sizes), text, pc.binary_repeat("\0", padding))))
        return _with_inserted(rest, ledger.spooled(some), starts[::3], sizes[::3]), lines


def _with_inserted(rest: Any, samples: Iterable[Any], starts: Ints, sizes: Ints) -> list[Any]:
    """The pieces of `rest`, with the samples' own bytes between them, so that those come to lie at `starts`."""
    cuts = np.r_[0, starts - np.cumsum(sizes) + sizes, len(rest)]
    pieces = [rest] * (2 * len(starts) + 1)
    pieces[::2], pieces[1::2] = map(rest.slice, cuts[:-1].tolist(), np.diff(cuts).tolist()), samples
    return pieces


def _store(path: Path, chunks: Callable[[], Iterable[bytes]]) -> str:
    """Write a file unless an earlier run left the same one, and return its sum."""
    if (found := file_sum(path)) and found == sum_of(chunks()):
        return found
    with written_whole(path) as file:
        return sum_of(chunk for chunk in chunks() if file.write(chunk))


def _headers(names: Any, sizes: Ints) -> Any:
    """What TarInfo would make of plain files."""
    headers = np.tile(_BLANK_HEADER, (len(sizes), 1))
    headers[:, _NAME] = np.frombuffer(_bytes_of(pc.ascii_rpad(names, _NAME.stop, "\0")), np.uint8).reshape(
        len(sizes), -1
    )
    headers[:, _SIZE] = _octal(sizes, _SIZE)
    # The checksum counts its own field as spaces, the zero byte that ends it too.
    headers[:, _CHECKSUM] = ord(" ")
    headers[:, _CHECKSUM] = _octal(headers.sum(axis=1, dtype=np.int32) + ord(" "), _CHECKSUM)
    offsets = np.arange(0, headers.size + 1, _BLOCK, dtype=np.int32)
    return pa.StringArray.from_buffers(len(sizes), pa.py_buffer(offsets), pa.py_buffer(headers))


def _octal(numbers: Ints, field: slice) -> Ints:
    shifts = 3 * np.arange(field.stop - field.start)[::-1]
    return np.asarray((numbers[:, None] >> shifts & 7) + ord("0"))


def _texts(numbers: object) -> Any:
    return pa.array(numbers).cast(pa.string())


def _joined(*parts: Any) -> Any:
    return pc.binary_join_element_wise(*parts, "")


def _bytes_of(texts: Any) -> Any:
    """The buffer in which texts that Arrow has just made lie end to end."""
    _, offsets, data = texts.buffers()
    return data[: np.frombuffer(offsets, np.int32)[len(texts)]]


def _json_lines(rows: pd.DataFrame) -> list[str]:
    return rows.to_json(orient="records", lines=True).splitlines()
