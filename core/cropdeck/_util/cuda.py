"""What Cropdeck asks of the NVIDIA driver itself: which GPUs there are, a context, and copies to them."""

import ctypes
import threading
import weakref
from collections import defaultdict
from contextlib import suppress
from functools import cache
from itertools import accumulate
from typing import Any

from cropdeck.errors import CropdeckError

_BLOCKING_SYNC = 4  # A thread that waits for the GPU sleeps, and leaves its core to the encoders.
_MAX_SPARE_BYTES = 200e6


def gpu_names() -> list[str]:
    """The visible GPUs: one at least, or an error that says why not. This takes no GPU memory."""
    count, name, names = ctypes.c_int(), ctypes.create_string_buffer(256), []
    _call("cuDeviceGetCount", ctypes.byref(count))
    for ordinal in range(max(count.value, 1)):
        _call("cuDeviceGetName", name, len(name), _device(ordinal))
        names.append(name.value.decode())
    return names


def free_bytes(ordinal: int) -> int:
    """A GPU's free memory. Where the driver does not tell, as for a partition, half of its memory."""
    import pynvml  # Workers load this module first, and never ask.

    total, bus = ctypes.c_size_t(), ctypes.create_string_buffer(32)
    _call("cuDeviceTotalMem_v2", ctypes.byref(total), _device(ordinal))
    _call("cuDeviceGetPCIBusId", bus, len(bus), _device(ordinal))
    with suppress(pynvml.NVMLError):
        pynvml.nvmlInit()
        try:
            gpu = pynvml.nvmlDeviceGetHandleByPciBusId(bus.value)
            return min(int(pynvml.nvmlDeviceGetMemoryInfo(gpu).free), total.value)
        finally:
            pynvml.nvmlShutdown()
    return total.value // 2


def use_context() -> None:
    """Give this thread the first GPU's primary context, in which DALI and FFmpeg can read each other's memory."""
    _call("cuCtxSetCurrent", _primary_context())


def make_context_early() -> None:
    """Making the context is slow, and can go on while Python imports. A failure shows when the GPU is first used."""

    def make() -> None:
        with suppress(CropdeckError):
            _primary_context()

    threading.Thread(target=make, daemon=True).start()


class Upload:
    """The addresses of some arrays' copies, which last for as long as this object."""

    def __init__(self, addresses: list[int], owner: object) -> None:
        self.addresses, self._owner = addresses, owner


class Uploader:
    """Copies arrays to the first GPU, or in a rehearsal leaves them on the host.

    It uses its blocks of memory again, since freeing one makes the whole GPU wait.
    """

    def __init__(self, *, on_gpu: bool) -> None:
        self._on_gpu = on_gpu
        self._spare: defaultdict[int, list[int]] = defaultdict(list)  # Addresses, by their blocks' size.
        # Each upload refers to this object, so by its end every block is spare.
        weakref.finalize(self, _free, self._spare).atexit = False

    def upload(self, *arrays: Any) -> Upload:
        """For one thread at a time. Later work on CUDA's stream 0 waits for the copies."""
        arrays = tuple(array if array.flags.c_contiguous else array.copy() for array in arrays)
        if not self._on_gpu:
            return Upload([array.ctypes.data for array in arrays], arrays)
        use_context()
        *offsets, end = accumulate((array.nbytes for array in arrays), initial=0)
        spare = self._spare[size := 1 << end.bit_length()]
        start = spare.pop() if spare else self._allocate(size)
        upload = Upload([start + offset for offset in offsets], self)
        weakref.finalize(upload, spare.append, start)
        for address, array in zip(upload.addresses, arrays, strict=True):
            source = ctypes.c_void_p(array.ctypes.data)
            _call("cuMemcpyHtoD_v2", ctypes.c_uint64(address), source, ctypes.c_size_t(array.nbytes))
        return upload

    def _allocate(self, size: int) -> int:
        if sum(other * len(spare) for other, spare in self._spare.items()) > _MAX_SPARE_BYTES:
            _free(self._spare)
        _call("cuMemAlloc_v2", ctypes.byref(address := ctypes.c_uint64()), ctypes.c_size_t(size))
        return address.value


def _free(blocks: dict[int, list[int]]) -> None:
    with suppress(CropdeckError):  # A GPU that has failed is reported by the work that needs it.
        for addresses in blocks.values():
            while addresses:
                use_context()
                _call("cuMemFree_v2", ctypes.c_uint64(addresses.pop()))


@cache
def _primary_context() -> ctypes.c_void_p:
    context = ctypes.c_void_p()
    _driver().cuDevicePrimaryCtxSetFlags_v2(_device(0), _BLOCKING_SYNC)  # Only speed depends on it.
    _call("cuDevicePrimaryCtxRetain", ctypes.byref(context), _device(0))
    return context


def _device(ordinal: int) -> ctypes.c_int:
    device = ctypes.c_int()
    _call("cuDeviceGet", ctypes.byref(device), ordinal)
    return device


@cache
def _driver() -> ctypes.CDLL:
    try:
        return ctypes.CDLL("libcuda.so.1")
    except OSError:
        raise CropdeckError("No NVIDIA driver was found.") from None


def _call(function: str, *arguments: object) -> None:
    driver = _driver()
    if status := driver.cuInit(0) or getattr(driver, function)(*arguments):
        meaning = ctypes.c_char_p()
        driver.cuGetErrorString(status, ctypes.byref(meaning))
        raise CropdeckError(f"The NVIDIA driver offers no GPU: {(meaning.value or b'error %d' % status).decode()}.")
