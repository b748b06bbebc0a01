"""Which samples have been made, and where their bytes are.

Each task has a numbered log, with a record for each sample. A sample's bytes go to its own file or, for shards, to the
task's spool. A resume takes a sample only if its bytes match its record, so a kill or a power cut may come at any time.
"""

import zlib
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import numpy as np

from cropdeck._util.arrays import Ints
from cropdeck.export.folder import work_file, work_files
from cropdeck.export.metadata.manifest import in_portions
from cropdeck.export.samples.sink import RECORD
from cropdeck.plan.plan import Plan


class Ledger:
    """The size, checksum and place of each sample that has been made, read from the logs."""

    def __init__(self, out: Path, plan: Plan, *, resume: bool) -> None:
        """With `resume`, it takes in what earlier runs have left in `out`."""
        self._out, self._plan = out, plan
        self.sizes, self.checksums, self._offsets, self._logs = np.zeros((4, len(plan.samples)), np.int64)
        self.next_log = 0
        if resume:
            self.catch_up()
        for samples in in_portions(plan, self.made()):
            sound = list(map(self._is_sound, samples.tolist(), plan.paths(samples)))
            self.sizes[samples[np.logical_not(sound)]] = 0

    def made(self) -> Ints:
        return np.flatnonzero(self.sizes)

    def missing(self) -> Ints:
        return np.flatnonzero(self.sizes == 0)

    def catch_up(self) -> None:
        """Read the logs that were begun since the last call."""
        numbers = (path.suffixes[-2][1:] for path in work_files(self._out, "log") if len(path.suffixes) > 1)
        for number in sorted(int(text) for text in numbers if text.isdecimal() and int(text) >= self.next_log):
            data = work_file(self._out, f"{number}.log").read_bytes()
            records = np.frombuffer(data, RECORD, len(data) // RECORD.itemsize)
            sound = (records["sample"] >= 0) & (records["sample"] < len(self.sizes)) & (records["size"] > 0)
            if self._plan.settings.is_sharded:
                sound &= records["offset"] + records["size"] <= _size_of(work_file(self._out, f"{number}.spool"))
            samples = records["sample"][sound]
            self.sizes[samples], self._offsets[samples] = records["size"][sound], records["offset"][sound]
            self.checksums[samples] = records["checksum"][sound]
            self._logs[samples], self.next_log = number, number + 1

    def read(self, samples: Ints) -> Iterator[bytes]:
        """The bytes of each of these samples, which have been made."""
        if self._plan.settings.is_sharded:
            return map(self._spooled, samples.tolist())
        return ((self._out / path).read_bytes() for path in self._plan.paths(samples))

    def _is_sound(self, sample: int, path: str) -> bool:
        if self._plan.settings.is_sharded:
            return bool(zlib.crc32(self._spooled(sample)) == self.checksums[sample])
        with suppress(OSError):
            if _size_of(self._out / path) == self.sizes[sample]:
                return bool(zlib.crc32((self._out / path).read_bytes()) == self.checksums[sample])
        return False

    def _spooled(self, sample: int) -> bytes:
        with work_file(self._out, f"{self._logs[sample]}.spool").open("rb") as spool:
            spool.seek(self._offsets[sample])
            return spool.read(self.sizes[sample])


def _size_of(path: Path) -> int:
    try:
        return path.lstat().st_size
    except OSError:
        return 0
