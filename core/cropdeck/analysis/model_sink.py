"""What the sinks of models share: they gather pictures into batches, wherever the engine left them."""

from abc import abstractmethod
from typing import Any

from cropdeck.engine.task import R, Sink


class ModelSink(Sink[R]):
    """`resized` may set `batch_size`, once it has loaded the model. `begin` must not load it.

    The main process calls `begin` and `finish` when it gives a task up.
    """

    keeps_pictures = False
    batch_size = 1

    @abstractmethod
    def run(self, rows: list[int], pictures: list[Any]) -> None:
        """Give a batch to the model. The pictures are arrays, or tensors on the GPU that it must not keep."""

    @abstractmethod
    def result(self) -> R: ...

    def begin(self) -> None:
        self._waiting: list[tuple[int, Any]] = []

    def prepare(self, rows: list[int], crops: Any) -> list[tuple[int, Any]]:
        if not isinstance(crops, list):
            import torch

            crops = torch.from_dlpack(crops)
        return list(zip(rows, crops, strict=True))

    def take(self, prepared: list[tuple[int, Any]]) -> None:
        self._waiting += prepared
        while len(self._waiting) >= self.batch_size:
            self._run_next()

    def finish(self) -> R:
        if self._waiting:
            self._run_next()
        return self.result()

    def _run_next(self) -> None:
        batch, self._waiting = self._waiting[: self.batch_size], self._waiting[self.batch_size :]
        self.run([row for row, _ in batch], [picture for _, picture in batch])
