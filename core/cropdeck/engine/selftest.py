"""What decodes and crops on this machine, found by trying."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import av
import numpy as np

from cropdeck.crop import CropSettings, Image, make_cropper, plan_windows
from cropdeck.crop.select import usable_gpus
from cropdeck.engine.capacity import Machine, worker_places
from cropdeck.engine.runner import run_tasks
from cropdeck.engine.settings import EngineSettings
from cropdeck.engine.task import Sink, Task, Workload
from cropdeck.errors import CropdeckError
from cropdeck.video import Video, open_video

_SIDE, _LEVELS, _NOISE = 256, (60, 125, 190), 60


def self_test() -> Iterator[tuple[str, str]]:
    """A title and a sentence for each of decoding, cropping, NVDEC and the workers. Wrong pixels are an error."""
    with tempfile.TemporaryDirectory() as folder:
        with _trial_video(Path(folder) / "cpu.mp4", "mpeg4").reader() as reader:
            if abs(reader.read(len(_LEVELS) - 1).rgb().mean() - _LEVELS[-1]) > 10:
                raise CropdeckError("A trial video decoded wrongly. Run `pip install --force-reinstall av`.")
        yield (
            "Decoding",
            f"FFmpeg {av.ffmpeg_version_info} through PyAV, on the CPU. A trial video gave the right frame.",
        )
        cropper = make_cropper("auto")
        yield "Cropping", f"{cropper.description}. {cropper.reason}"
        yield "", "A trial crop had exactly the right pixels."  # No cropper is made without one.
        try:
            gpu_count = len(usable_gpus())
            failure = _nvdec_failure(_trial_video(Path(folder) / "gpu.mp4", "h264"))
            passed = "A trial video gave the same crops as the CPU decoder."
            yield "NVDEC", f"It failed a trial. {failure}" if failure else passed
        except CropdeckError as error:
            gpu_count, failure = 0, str(error)
            yield "NVDEC", f"Not used. {error}"
    machine = Machine.here(gpu_count)
    workload = Workload(crops=0, pixels=0, largest_frame_pixels=1920 * 1080, exact=False)
    count = len(worker_places(machine, workload, light=not gpu_count))
    on_gpus = "".join(f", {free / 1e9:.0f} GB on a GPU" for free in machine.gpu_free_bytes)
    memory = f"{machine.free_bytes / 1e9:.0f} GB free{on_gpus}"
    yield "Workers", f"{count} for a long 1080p export (cores: {machine.cores}; memory: {memory})."


def _trial_video(path: Path, codec: str) -> Video:
    """Ever lighter frames, with noise so that a shifted crop differs."""
    random = np.random.default_rng(0)
    with av.open(str(path), "w") as container:
        stream = container.add_stream(codec, rate=25, width=_SIDE, height=_SIDE)
        assert isinstance(stream, av.VideoStream)
        for level in _LEVELS:
            pixels = random.integers(level - _NOISE, level + _NOISE, (_SIDE, _SIDE, 3), np.uint8)
            container.mux(stream.encode(av.VideoFrame.from_ndarray(pixels, format="rgb24")))
        container.mux(stream.encode(None))
    return open_video(path)


class _Discard(Sink[None]):
    def prepare(self, rows: list[int], crops: list[Image]) -> None: ...

    def finish(self) -> None: ...


def _nvdec_failure(video: Video) -> str:
    frames = np.arange(video.frame_count)
    windows = plan_windows([(11, 7, 200, 155)] * len(frames), (_SIDE, _SIDE), CropSettings())
    task = Task(key=None, video=video, frames=frames, windows=windows, sink=_Discard())
    (result,) = run_tasks([task], Workload.of([(video, frames)], exact=False), EngineSettings(decoder="gpu"))
    return " ".join(result.notes) or result.problem or ""
