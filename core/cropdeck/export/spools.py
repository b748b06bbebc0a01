"""Reading the spools in which samples wait for their shards.

They are mapped into memory, since a read of each sample would hand the interpreter from thread to thread each time.
"""

import os
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from cropdeck._util.arrays import Ints
from cropdeck.export.folder import work_file

# The system maps this much around a byte that is touched, and it counts as the process's until it is unmapped.
_AROUND_BYTES = 1 << 16
_PORTION_BYTES, _MAPPED_BYTES = 1 << 27, 1 << 30


class Spools:
    """An export's spools as Arrow arrays of bytes. Several threads may read them."""

    def __init__(self, out: Path) -> None:
        self._out, self._lock = out, threading.Lock()
        self._mapped: dict[int | str, Any] = {}
        self._size = self._touched = 0

    def portions(self, samples: Ints, sizes: Ints) -> Iterator[Ints]:
        """Few enough samples at a time that little is mapped. `sizes` are their bytes."""
        starts = np.cumsum(touched := sizes + _AROUND_BYTES) - touched
        for places in np.split(np.arange(len(samples)), np.flatnonzero(np.diff(starts // _PORTION_BYTES)) + 1):
            if min(self._touched, self._size) > _MAPPED_BYTES:
                self.close()
            self._touched += int(touched[places].sum())
            yield samples[places]

    def mapped(self, names: list[int] | list[str]) -> list[Any]:
        with self._lock:
            for name in {*names} - self._mapped.keys():
                # Unlike Python's, Arrow's map needs no open file, and there may be thousands.
                with pa.memory_map(os.fsencode(work_file(self._out, f"{name}.spool"))) as file:
                    self._mapped[name] = byte_array(file.read_buffer())
                self._size += len(self._mapped[name]) + _AROUND_BYTES
            return [self._mapped[name] for name in names]

    def close(self) -> None:
        """Unmap each spool once no part of it is in use, or Windows could not delete it. Reading maps it again."""
        with self._lock:
            self._mapped, self._size, self._touched = {}, 0, 0


def byte_array(buffer: Any) -> Any:
    return pa.Array.from_buffers(pa.uint8(), buffer.size, [None, buffer])
