"""Builds the frame index: from the packets alone where they tell the order of the frames, else by decoding them all."""

from collections.abc import Iterator
from contextlib import closing, suppress
from dataclasses import replace
from itertools import islice

import av
import numpy as np
from av.video.frame import PictureType
from numpy.typing import NDArray

from cropdeck._util.arrays import Ints
from cropdeck._util.notices import Notice, info, warning
from cropdeck.errors import CropdeckError
from cropdeck.video.demuxer import Demuxer, VideoPacket, check_frame_size
from cropdeck.video.file import VideoFile
from cropdeck.video.frame import layout_of
from cropdeck.video.indexing.first_picture import find_correction, picture_notices
from cropdeck.video.indexing.index import NO_TIME, FrameIndex
from cropdeck.video.indexing.packets import CHECKED_FRAMES, Damage, Packets, list_packets

_ONE_FRAME_PER_PACKET = {"h264", "hevc", "vp9", "av1", "mpeg1video", "mpeg2video", "mpeg4"}
_STRICTLY_TRIED = 8
_MAX_CHECKED_END = 300
_MAX_REORDER = 32
_MPEG4_PLACEHOLDER_BYTES = 19  # A packet this small may be an N-VOP, which shows no frame.
_PROGRESSIVE_OR_UNKNOWN = (0, 1)  # AVFieldOrder
_OUT_OF_ORDER = "its first frames do not follow its packets' timestamps"


def scan(file: VideoFile) -> FrameIndex:
    content = file.fingerprint()
    _refuse_pictures(file)
    with closing(Demuxer(file, is_rough=True)) as source:
        packets, damage, sketch = list_packets(source)
        count = len(packets.sizes)
        if sketched := _sketched_order(source, packets, damage, sketch):
            (first, order), doubt = sketched, None
        else:
            first, head = _decode_order(source, count, limit=CHECKED_FRAMES)
            order, doubt = _predict_order(source, packets, head)
        layout = layout_of(first)
        check_frame_size(file, layout.width, layout.height)
        if count == 1 and source.container.format.name.endswith(("_pipe", "image2")):
            raise CropdeckError(f"{file} is a still picture, not a video. Choose a video file.")

        correction, notices = find_correction(source, first)
        notices += picture_notices(source, first)
        if doubt:
            order = _decode_order(source, count, limit=None)[1]
            why = f"Frames were numbered by decoding the whole video, because {doubt}."
            notices.append(info("decoded_in_full", why))
        if silent := int((packets.is_hidden == 0).sum()) - len(order):
            counts = f"It has {len(order):,} frames in {len(order) + silent:,} packets. Only frames count."
            notices.append(warning("empty_packets", counts))
        times_s, fps = _frame_times(source, packets, order)
        if damage.is_cut:
            # A cut can keep a frame and lose those shown just before it, which would give it a wrong number.
            whole = max(len(order) - source.decoder.reorder_depth, 1) if doubt else _count_before_last_gap(times_s)
            order, times_s = order[:whole], times_s[:whole]
            notices.append(warning("truncated", f"The file is truncated: only {whole:,} frames decode."))
        notices += _damage_warnings(source, packets, damage, order)
        if len(gaps := _gaps_in_steady_rate(times_s, is_start_sound=not first.is_corrupt)):
            late = (
                f"Gaps in time: {len(gaps):,}, the first before frame {gaps[0]}. If frames were lost there after the "
                "labels were made, later labels are on the wrong frames."
            )
            notices.append(warning("gaps", late))

        codec = source.decoder.codec.canonical_name
        is_open_ended = source.is_byte_stream and codec == "h264"  # Nothing says how long its last packet should be.
        index = FrameIndex(
            fingerprint=content,
            codec=codec,
            pixel_format=first.format.name,
            layout=layout,
            correction=correction,
            fps=fps,
            notices=(),
            can_skip=codec == "h264" and not doubt,
            is_interlaced=bool(first.interlaced_frame),
            is_strict=codec == "mjpeg" and _decodes_strictly(file),
            packet_positions=packets.positions,
            packet_sizes=packets.sizes,
            packet_checksums=packets.checksums if source.decoder.codec.intra_only else np.zeros(0, np.int64),
            packet_times=packets.times,
            spoiled_packets=damage.spoiled,
            frame_packets=order,
            times_s=times_s,
            seek_points=np.zeros(1, np.int64),
        )
    keyframes = np.flatnonzero(packets.is_key[order[1:]]) + 1
    are_entries = sketched and packets.is_entry[order[keyframes]].all()
    points = keyframes if are_entries else _exact_seek_points(file, index, keyframes)
    if len(keyframes) and not len(points):
        why = "It is decoded in sequence, because decoding cannot start exactly at its keyframes."
        notices.append(info("no_seeking", why))
    index = replace(index, seek_points=np.append(0, points))
    if is_open_ended:
        index = replace(index, spoiled_packets=np.union1d(index.spoiled_packets, _corrupt_at_end(file, index)))
    return replace(index, notices=tuple(notices))


def with_correction(file: VideoFile, index: FrameIndex) -> FrameIndex:
    """Complete an index that was saved before pictures were corrected. It costs one picture, and no second scan."""
    with closing(Demuxer(file, threads=1)) as source:
        first, _ = _decode_order(source, len(index.packet_sizes), limit=1)
        correction, notices = find_correction(source, first)
    kept = (notice for notice in index.notices if notice.code not in ("pixel_shape", "low_contrast"))
    return replace(index, correction=correction, notices=(*notices, *kept))


def _refuse_pictures(file: VideoFile) -> None:
    """FFmpeg would give one page of these, or one tile."""
    name = file.name.lower()
    if name.endswith((".heic", ".heif", ".hif")):
        raise CropdeckError(f"{file} is a HEIC image, which is not read. Convert it to JPEG, and open its folder.")
    if name.endswith((".tif", ".tiff", ".webp", ".avif")):
        from cropdeck.video.image_file import ImageError, read_header  # Pillow is slow to import.

        with file.open() as content, suppress(ImageError):
            if read_header(content).has_pages:
                raise CropdeckError(
                    f"{file} has several pages or frames, which are not read from an image. Save each as an image of "
                    "its own, and open their folder."
                )


def _decode_order(source: Demuxer, packet_count: int, *, limit: int | None) -> tuple[av.VideoFrame, Ints]:
    """The first picture, and the ordinal of each picture's packet as the decoder shows them."""
    packets = source.tracked_packets("Numbering frames")
    pictures = (picture for picture in source.decode(enumerate(islice(packets, packet_count))) if picture is not None)
    first = next(pictures, None)
    if first is None:
        raise CropdeckError(
            f"{source.file} has no frame that decodes: it is damaged, truncated or not a video. Check that it plays."
        )
    rest = islice(pictures, None if limit is None else limit - 1)
    return first, np.array([first.pts or 0, *(picture.pts or 0 for picture in rest)], np.int64)


def _sketched_order(
    source: Demuxer, packets: Packets, damage: Damage, sketch: list[VideoPacket]
) -> tuple[av.VideoFrame, Ints] | None:
    """The first picture and the order of all, checked by the first frames' headers. None if anything is unusual.

    The picture has its tags, but not its pixels. Those count only in thermal video, and where a first frame is late.
    """
    is_damaged = damage.is_cut or len(damage.spoiled) or packets.is_corrupt.any()
    if not sketch or is_damaged or not packets.is_entry[0] or packets.is_hidden[: len(sketch)].any():
        return None
    source.decoder.options |= {"ec": "0"}  # Concealing what a sketch lacks would cost as much as decoding it.
    source.decoder.thread_count = 1
    pictures = source.decode(enumerate(sketch))
    if (first := next(pictures, None)) and first.format.components[0].bits <= 12:
        rest = islice(pictures, CHECKED_FRAMES - 1)
        head = np.array([first.pts, *(picture.pts if picture else -1 for picture in rest)], np.int64)
        order, doubt = _predict_order(source, packets, head)
        late = _gaps_in_steady_rate(_frame_times(source, packets, order)[0], is_start_sound=False)
        if not (doubt or source.error_count or 1 in late) and len(order) == (packets.is_hidden == 0).sum():
            return first, order
    source.error_count = 0
    return None


def _predict_order(source: Demuxer, packets: Packets, head: Ints) -> tuple[Ints, str | None]:
    """The packets in the order shown, going by timestamps, and any reason not to believe it."""
    codec = source.decoder.codec
    order = np.flatnonzero(packets.is_hidden == 0)
    if not (codec.intra_only or codec.canonical_name in _ONE_FRAME_PER_PACKET):
        return order, f"a {codec.canonical_name} packet need not hold one frame"
    if codec.canonical_name == "mpeg4" and (packets.sizes <= _MPEG4_PLACEHOLDER_BYTES).any():
        return order, "it has packed or empty frames"
    is_interlaced = source.decoder.field_order not in _PROGRESSIVE_OR_UNKNOWN
    if codec.canonical_name == "h264" and (is_interlaced or source.is_byte_stream):
        durations = packets.durations[packets.durations > 0]
        if len(durations) and durations.min() < 0.6 * durations.max():
            return order, "some of its packets may hold a single field"

    pts = packets.pts[order]
    if (pts == NO_TIME).any() or source.container.format.name == "avi":  # AVI stores none; FFmpeg guesses them.
        if source.decoder.has_b_frames:
            return order, "its frames are stored out of order without timestamps"
    elif not codec.intra_only:
        ranks = np.argsort(pts, kind="stable")
        jumps_back = packets.is_key[order[1:]].astype(bool) & (pts[1:] <= np.maximum.accumulate(pts)[:-1])
        strays = np.abs(ranks - np.arange(len(ranks))) > _MAX_REORDER
        if jumps_back.any() or strays.any() or (np.diff(pts[ranks]) == 0).any():
            return order, "its timestamps repeat or jump back"
        order = order[ranks]

    if source.error_count and packets.is_key[0] and not source.is_byte_stream:
        # Damage explains frames missing from the start, and the container still knows their places.
        return order, None if np.array_equal(order[np.isin(order, head)], head) else _OUT_OF_ORDER
    # A stream that starts between keyframes shows nothing until the first one.
    order = order[np.argmax(order == head[0]) :]
    return order, None if np.array_equal(order[:CHECKED_FRAMES], head) else _OUT_OF_ORDER


def _frame_times(source: Demuxer, packets: Packets, order: Ints) -> tuple[NDArray[np.float64], float]:
    """Rising times from 0, and the mean rate. A missing or backward step counts as one frame at the nominal rate."""
    nominal_fps = float(source.stream.guessed_rate or source.stream.average_rate or 25)
    stamps = packets.dts[np.sort(order)] if source.container.format.name == "avi" else packets.times[order]
    steps = np.diff(np.where(stamps == NO_TIME, np.nan, stamps)) * float(source.stream.time_base or 0)
    times_s = np.append(0.0, np.cumsum(np.where(steps > 0, steps, 1 / nominal_fps)))
    is_nominal = abs(times_s[-1] * nominal_fps - (len(order) - 1)) < 0.5
    return times_s, nominal_fps if is_nominal else float((len(order) - 1) / times_s[-1])


def _damage_warnings(source: Demuxer, packets: Packets, damage: Damage, order: Ints) -> Iterator[Notice]:
    def first_frame_from(ordinals: Ints) -> int:
        return int(np.argmax(np.append(order >= ordinals.min(), True)))

    moved = "later frames have moved up, and labels made before the damage are on the wrong frames"
    if len(suspect := np.union1d(damage.after_loss, np.flatnonzero(packets.is_corrupt))):
        where = f"near frame {first_frame_from(suspect)}"
        yield warning("damaged", f"It is damaged or joined {where}. If frames were lost there, {moved}.")
    elif len(damage.spoiled):
        where = f"near frame {first_frame_from(damage.spoiled)}"
        yield warning("damaged", f"It is damaged, first {where}. Some frames cannot be read.")
    if source.container.format.name == "avi":
        # An empty chunk repeats a frame. It is no packet, but it takes a timestamp.
        listed, held = source.stream.frames, int(packets.dts.max() + max(packets.durations[-1], 1))
        if listed > held + source.decoder.reorder_depth * int(packets.durations[-1]) and not damage.is_cut:
            short = f"Its header lists {listed:,} frames, but it holds {held:,}."
            yield warning("damaged", f"{short} Unless the last ones were lost, {moved}.")
    if source.is_raw:
        yield warning(
            "raw_stream",
            "It is a raw stream, with no record of how many frames it had. If it was damaged or cut after the labels "
            "were made, that may not show: check that the last boxes fit.",
        )


def _count_before_last_gap(times_s: NDArray[np.float64]) -> int:
    """The number of frames, less any that follow a gap in time near the end."""
    steps = np.diff(times_s[-8:])
    gaps = np.flatnonzero(steps > 1.5 * (np.median(steps) if len(steps) else 0))
    return len(times_s) - len(steps) + int(gaps[0]) if len(gaps) else len(times_s)


def _gaps_in_steady_rate(times_s: NDArray[np.float64], *, is_start_sound: bool) -> Ints:
    """The frames that come late in a video whose rate is otherwise steady. Demuxers skip damage without a word."""
    steps = np.diff(times_s)
    if not len(steps) or steps.max() <= 1.5 * steps.min():
        return np.zeros(0, np.int64)
    usual = np.median(steps)
    is_steady = np.isclose(steps, usual, rtol=0.1).sum() >= 0.9 * len(steps)
    late = np.flatnonzero((steps > 1.5 * usual) & is_steady) + 1
    return late[late > 1] if is_start_sound else late  # Many recorders are slow to start.


def _decodes_strictly(file: VideoFile) -> bool:
    """Some webcams end every JPEG a little early, and a strict decoder would refuse them all."""
    with closing(Demuxer(file, is_strict=True)) as source:
        sound = [p is not None for p in source.decode(enumerate(islice(source.packets(), _STRICTLY_TRIED)))]
    return 2 * sum(sound) > len(sound)


def _corrupt_at_end(file: VideoFile, index: FrameIndex) -> Ints:
    """Packets of the last keyframe group that decode badly. With threads, the last picture can outrun its flag."""
    start = int(index.seek_points[-1])
    if len(index.frame_packets) - start > _MAX_CHECKED_END:
        return np.zeros(0, np.int64)
    with closing(Demuxer(file, threads=1, is_rough=True)) as source:
        pictures = source.decode(source.packets_from(index, int(index.frame_packets[start]) if start else 0))
        return np.array([p.pts for p in pictures if p is not None and p.is_corrupt], np.int64)


def _exact_seek_points(file: VideoFile, index: FrameIndex, keyframes: Ints) -> Ints:
    """The keyframes at which decoding can start. Intra-refresh streams flag packets at which it cannot."""
    if not len(keyframes) or len(np.unique(index.frame_packets)) < len(index.frame_packets):
        return keyframes[:0]
    with closing(Demuxer(file, threads=1)) as source:

        def is_exact(number: int) -> bool:
            ordinal = int(index.frame_packets[number])
            pictures = source.decode(islice(source.packets_from(index, ordinal), 1))
            return any(p is not None and p.pts == ordinal and p.pict_type == PictureType.I for p in pictures)

        sample = [is_exact(number) for number in np.unique(keyframes[[0, len(keyframes) // 2, -1]])]
        if all(sample) or source.decoder.codec.intra_only:
            return keyframes
        return keyframes[[any(sample) and is_exact(number) for number in keyframes]]
