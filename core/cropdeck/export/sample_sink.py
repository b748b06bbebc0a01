"""The sink that turns a task's crops into samples, stores them, and logs each for the ledger."""

import threading
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from cropdeck.crop import Image
from cropdeck.export.folder import explained_write_errors, new_file, work_file
from cropdeck.export.ledger import RECORD
from cropdeck.export.sample_bytes import encode_sample
from cropdeck.export.settings import ExportSettings
from cropdeck.export.task import Integers


@dataclass(kw_only=True, eq=False)
class SampleSink:
    """`samples` are the plan's, and `paths` their files; with no paths they go to a spool.

    `slots` says where each of the task's rows belongs: its sample's position in `samples`, times the length of a
    sample, plus its position within that sample.
    """

    out: Path
    log_number: int
    samples: Integers
    paths: list[str] | None
    slots: Integers
    fps: float
    settings: ExportSettings

    def begin(self) -> None:
        self._files, self._lock = ExitStack(), threading.Lock()
        self._partial: dict[int, dict[int, Image]] = {}
        with explained_write_errors(self.out):
            self._log = self._files.enter_context(new_file(work_file(self.out, f"{self.log_number}.log")))
            if self.paths is None:
                self._spool = self._files.enter_context(new_file(work_file(self.out, f"{self.log_number}.spool")))

    def prepare(self, rows: list[int], crops: list[Image]) -> None:
        for slot, crop in zip(self.slots[rows].tolist(), crops, strict=True):
            if whole := self._complete(slot, crop):
                self._store(whole[0], encode_sample(whole[1], self.fps, self.settings))

    def take(self, prepared: None) -> None:
        """The log says where each sample is, so their order does not matter."""

    def finish(self) -> None:
        """A clip that lacks a frame is never stored, and so is missing from the log."""

    def close(self) -> None:
        self._partial.clear()
        with suppress(OSError):  # Each sample was flushed, so this can only repeat a failure that has been raised.
            self._files.close()

    def _complete(self, slot: int, crop: Image) -> tuple[int, list[Image]] | None:
        """The sample's position and pictures, if this was the last that it lacked."""
        length = self.settings.clip_length or 1
        position, within = divmod(slot, length)
        with self._lock:
            pictures = self._partial.setdefault(position, {})
            # A view would keep its whole batch alive for as long as the clip waits.
            pictures[within] = crop if length == 1 or crop.base is None else crop.copy()
            if len(pictures) < length:
                return None
            del self._partial[position]
        return position, [pictures[within] for within in range(length)]

    def _store(self, position: int, data: bytes) -> None:
        if self.paths is not None:
            path = self.out / self.paths[position]
            with explained_write_errors(path), new_file(path) as file:
                file.write(data)
        with self._lock, explained_write_errors(self.out):
            offset = 0
            if self.paths is None:
                offset = self._spool.tell()
                self._spool.write(data)
                self._spool.flush()
            self._log.write(np.array((self.samples[position], offset, len(data)), RECORD).tobytes())
            self._log.flush()
