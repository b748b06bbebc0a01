"""Decoding on an NVIDIA GPU: the streams that it is trusted with, and how it starts."""

from av.codec.hwaccel import HWAccel

from cropdeck._util.cuda import use_context
from cropdeck.video.correction import HLG, PQ
from cropdeck.video.indexing.index import FrameIndex

# Each is tested on a GPU. Their standards fix every decoded value; NVDEC gets frames of MPEG-4 part 2 wrong.
_TRUSTED = {
    ("h264", "yuv420p"),
    ("h264", "yuvj420p"),
    ("hevc", "yuv420p"),
    ("hevc", "yuv420p10le"),
    ("vp9", "yuv420p"),
}
_MIN_SIDE = 144
_MAX_SIDE = {"h264": 4096, "hevc": 8192, "vp9": 8192}


def why_not_nvdec(index: FrameIndex) -> str | None:
    """What rules NVDEC out for a stream, in words that follow "NVDEC is not used for"."""
    width, height = index.layout.width, index.layout.height
    if (index.codec, index.pixel_format) not in _TRUSTED:
        return f"{index.codec} in {index.pixel_format}"
    if width % 2 or height % 2 or min(width, height) < _MIN_SIDE or max(width, height) > _MAX_SIDE[index.codec]:
        return f"frames of {width}x{height}"
    if index.is_interlaced or (index.correction and index.correction.is_interlaced):
        return "interlaced video"
    if index.correction and index.correction.transfer in (PQ, HLG):
        return "HDR video"
    if len(index.spoiled_packets):
        return "a damaged video"
    return None


def accelerator() -> HWAccel:
    """Leaves pictures on the GPU. FFmpeg refuses a primary context that DALI began, unless it is current."""
    use_context()
    options: dict[str, object] = {"primary_ctx": "0", "current_ctx": "1"}
    return HWAccel("cuda", allow_software_fallback=False, options=options, is_hw_owned=True)
