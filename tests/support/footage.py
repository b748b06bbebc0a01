"""Videos that tests make for themselves with PyAV, and checks on frames of numbered videos."""

import random
from pathlib import Path

import av
import numpy as np

from support.numbered import FIXTURES, HEIGHT, WIDTH, draw, read_tag, tag_box


def numbered(name):
    return next(FIXTURES.glob(f"numbered*/{name}"))


def shown_number(pixels, expected):
    """The tag found where frame `expected` has its own."""
    x1, y1, x2, y2 = tag_box(expected)
    return read_tag(pixels[y1:y2, x1:x2])


def encode(path, codec, pixel_format, *, frames=10, size=(WIDTH, HEIGHT), options=None, picture=draw):
    with av.open(path, "w") as container:
        stream = container.add_stream(codec, rate=30, options=options)
        context = stream.codec_context
        (context.width, context.height), context.pix_fmt = size, pixel_format
        for number in range(frames):
            container.mux(stream.encode(av.VideoFrame.from_ndarray(picture(number), format="rgb24")))
        container.mux(stream.encode())
    return path


def remux(source, target, *, options=None, prepare=None):
    with av.open(source) as reading, av.open(target, "w", options=options) as writing:
        stream = writing.add_stream_from_template(reading.streams.video[0])
        if prepare:
            prepare(stream)
        for packet in reading.demux(video=0):
            if packet.size:
                packet.stream = stream
                writing.mux(packet)
    return target


def damage_packet(source, target, frame, seed=0):
    """Random bytes in the middle of one frame's packet, which only a decoder can notice."""
    with av.open(source) as container:
        packet = sorted((packet for packet in container.demux(video=0) if packet.size), key=lambda p: p.pts)[frame]
    content, start, length = bytearray(source.read_bytes()), packet.pos + packet.size // 2, min(packet.size // 4, 64)
    content[start : start + length] = random.Random(seed).choices(range(4, 256), k=length)
    target.write_bytes(content)
    return target


def write_field_coded(path, frames, *, fields_from):
    """A raw 32x32 H.264 stream whose frame n has the luma 16 + 3n. No encoder at hand codes fields, as camcorders do.

    Frames from `fields_from` on are two field pictures each. All macroblocks hold raw samples, and every tenth frame
    is a keyframe.
    """

    def golomb(*values):
        return "".join(f"{value + 1:b}".zfill(2 * (value + 1).bit_length() - 1) for value in values)

    def aligned(bits):
        return np.packbits(np.array(list(bits), np.uint8)).tobytes()

    def unit(kind, payload):
        return b"\0\0\0\1" + bytes([0x60 | kind]) + payload

    def picture(number, field):
        is_idr = number % 10 == 0 and field != "bottom"
        header = golomb(0, 7, 0) + f"{number % 10:04b}" + {None: "0", "top": "10", "bottom": "11"}[field]
        header += (golomb(number // 10) + "00" if is_idr else "0") + golomb(0)
        samples = bytes([16 + 3 * number] * 256 + [128] * 128)
        blocks = [aligned(header + golomb(25)), *[aligned(golomb(25))] * (1 if field else 3)]
        return unit(5 if is_idr else 1, b"".join(block + samples for block in blocks) + b"\x80")

    timing = f"00001{0x01010101:032b}{0x01010101 * 50:032b}10000"  # 25 a second, written with no zero bytes.
    stream = unit(7, bytes([77, 0, 30]) + aligned(golomb(0, 0, 2, 1) + "0" + golomb(1, 0) + "00101" + timing + "1"))
    stream += unit(8, aligned(golomb(0, 0) + "00" + golomb(0, 0, 0) + "000" + golomb(0, 0, 0) + "0001"))
    for number in range(frames):
        stream += b"".join(picture(number, field) for field in (("top", "bottom") if number >= fields_from else [None]))
    path.write_bytes(stream)
    return path


def notice_texts(video):
    return tuple(notice.text for notice in video.notices)


def long_sample(path, repeats=120):
    """The sample's packets again and again: long enough for NVDEC and workers."""
    with av.open(str(path), "w") as target:
        for repeat in range(repeats):
            with av.open(str(Path(__file__).parents[2] / "sample_data/walkers.mp4")) as source:
                video = source.streams.video[0]
                stream = target.streams.video[0] if repeat else target.add_stream_from_template(video)
                for packet in filter(lambda packet: packet.size, source.demux(video)):
                    shift = repeat * video.duration
                    packet.pts, packet.dts, packet.stream = packet.pts + shift, packet.dts + shift, stream
                    target.mux(packet)
    return path
