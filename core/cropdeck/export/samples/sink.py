"""The sink that turns a task's crops into samples, stores them, and logs each for the ledger.

Every worker imports this module, so it must not import pandas.
"""

import threading
import zlib
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from cropdeck._util.arrays import Ints
from cropdeck._util.atomic import explained_export_errors, new_file, write_files
from cropdeck.crop import Image
from cropdeck.engine.task import Sink
from cropdeck.export.samples.encode import Encoder

RECORD = np.dtype([("sample", "<i8"), ("offset", "<i8"), ("size", "<i8"), ("checksum", "<i8")])


@dataclass(kw_only=True, eq=False)
class SampleSink(Sink[None]):
    """Stores samples. `samples` are the plan's, and `paths` their files; with no paths they go to `spool`.

    `slots` says where each of the task's rows belongs: its sample's position in `samples`, times the length of a
    sample, plus its position within that sample.
    """

    out: Path
    log: Path
    spool: Path
    samples: Ints
    paths: list[str] | None
    slots: Ints
    fps: float
    encoder: Encoder

    @property
    def takes_planes(self) -> bool:
        return self.encoder.takes_planes

    def begin(self) -> None:
        self._files, self._lock = ExitStack(), threading.Lock()
        self._partial: dict[int, dict[int, Image]] = {}
        with explained_export_errors(self.out):
            self._log = self._files.enter_context(new_file(self.log))
            if self.paths is None:
                self._spool = self._files.enter_context(new_file(self.spool))

    def prepare(self, rows: list[int], crops: list[Image]) -> None:
        completed = filter(None, map(self._complete, self.slots[rows].tolist(), crops))
        encoded = {position: self.encoder.encode(pictures, self.fps) for position, pictures in completed}
        records = np.zeros(len(encoded), RECORD)
        records["sample"], records["size"] = self.samples[list(encoded)], list(map(len, encoded.values()))
        records["checksum"] = list(map(zlib.crc32, encoded.values()))
        if self.paths is not None:
            with explained_export_errors(self.out):
                write_files(self.out, ((self.paths[position], data) for position, data in encoded.items()))
        with self._lock, explained_export_errors(self.out):
            if self.paths is None:
                records["offset"] = self._spool.tell() + np.cumsum(records["size"]) - records["size"]
            self._log.write(records.tobytes())
            self._log.flush()
            if self.paths is None:  # After the log, so that a batch that is cut short counts as far as it got.
                self._spool.writelines(encoded.values())
                self._spool.flush()

    def finish(self) -> None:
        """A clip that lacks a frame is never stored, and so is missing from the log."""

    def close(self) -> None:
        self._partial.clear()
        with suppress(OSError):  # Each batch was flushed, so this can only repeat a failure that has been raised.
            self._files.close()

    def _complete(self, slot: int, crop: Image) -> tuple[int, list[Image]] | None:
        """The sample's position and pictures, if this was the last that it lacked."""
        length = self.encoder.clip_length or 1
        if length == 1:
            return slot, [crop]
        position, within = divmod(slot, length)
        with self._lock:
            pictures = self._partial.setdefault(position, {})
            # A view would keep its whole batch alive for as long as the clip waits.
            pictures[within] = crop if crop.base is None else crop.copy()
            if len(pictures) < length:
                return None
            del self._partial[position]
        return position, [pictures[within] for within in range(length)]
