"""Copies of a scene that differ in ways that should hardly matter. A score that holds on only one of them is luck."""

from dataclasses import replace
from fractions import Fraction
from functools import partial

import av
import cv2
import numpy as np
from kept import kept

from support.hard_scenes import write_video
from support.scene_making.motion import wander
from support.scene_scores import XYXY, areas

DROPPED_SHARE = 0.02
SHAKE = 0.008  # The usual shift, as a share of the picture's width.
SHAKE_SECONDS = 0.15


def pictures_of(scene):
    """Each picture, in RGB."""
    if scene.footage.is_dir():
        yield from (cv2.imread(str(path), cv2.IMREAD_COLOR_RGB) for path in sorted(scene.footage.iterdir()))
    else:
        with av.open(scene.footage) as container:
            yield from (frame.to_ndarray(format="rgb24") for frame in container.decode(video=0))


def _extent(scene):
    """The number of frames, and the picture's width and height."""
    with av.open(scene.footage) as container:
        stream = container.streams.video[0]
        return sum(1 for packet in container.demux(stream) if packet.size), (stream.width, stream.height)


def _rendered(scene, name, pictures, change, fps):
    """The scene as a new video, with `change` applied to each table of boxes."""
    rate = Fraction(fps).limit_denominator(1001)
    footage = kept(f"{name}.mp4", [scene.footage, __file__], lambda path: write_video(path, pictures, rate, crf=18))
    tables = {field: getattr(scene, field) for field in ("true", "bare", "tracked", "ignored")}
    changed = {field: change(table) for field, table in tables.items() if table is not None}
    return replace(scene, footage=footage, fps=fps, **changed)


def dropped(scene, seed):
    """Without a few of the detections. The truth stays whole."""
    rng = np.random.default_rng(seed)
    bare, tracked = (boxes[rng.random(len(boxes)) >= DROPPED_SHARE] for boxes in (scene.bare, scene.tracked))
    return replace(scene, bare=bare, tracked=tracked)


def shaken(scene):
    frames, size = _extent(scene)
    shifts = (wander(np.random.default_rng(0), (frames, 2), scene.fps * SHAKE_SECONDS) * SHAKE * size[0]).round()
    pictures = (
        cv2.warpAffine(picture, np.c_[np.eye(2), shift], size, borderMode=cv2.BORDER_REPLICATE)
        for picture, shift in zip(pictures_of(scene), shifts, strict=True)
    )

    def shifted(boxes):
        corners = (boxes[XYXY].to_numpy() + np.tile(shifts[boxes["frame"]], 2)).clip(0, np.tile(size, 2))
        return boxes.assign(**dict(zip(XYXY, corners.T, strict=True)))[areas(corners) > 0]

    return _rendered(scene, "shake", pictures, shifted, scene.fps)


def backwards(scene):
    last = _extent(scene)[0] - 1

    def pictures():
        # Raw pictures of a long video would not fit in memory.
        packed = [cv2.imencode(".jpg", picture, [cv2.IMWRITE_JPEG_QUALITY, 97])[1] for picture in pictures_of(scene)]
        yield from (cv2.imdecode(picture, cv2.IMREAD_UNCHANGED) for picture in reversed(packed))

    def turned(boxes):
        return boxes.assign(frame=last - boxes["frame"]).sort_values("frame", kind="stable")

    return _rendered(scene, "reversed", pictures(), turned, scene.fps)


def retimed(scene, step, speed):
    """Every `step`th picture, played at `speed` times the true speed."""
    pictures = (picture for frame, picture in enumerate(pictures_of(scene)) if frame % step == 0)

    def thinned(boxes):
        return boxes.assign(frame=boxes["frame"] // step)[boxes["frame"] % step == 0]

    return _rendered(scene, f"every-{step}-at-{speed}", pictures, thinned, scene.fps / step * speed)


OF_VIDEOS = {
    "shake": {"shake": shaken},
    "reversed": {"reversed": backwards},
    "rates": {
        "half the rate": partial(retimed, step=2, speed=1),
        "twice the speed": partial(retimed, step=1, speed=2),
        "half the speed": partial(retimed, step=1, speed=0.5),
    },
}
PERTURBATIONS = ("dropped", "odd", *OF_VIDEOS)


def perturbed(scene, names, runs):
    """Yield each run's name and scene. Photos get only the perturbations that leave the footage alone."""
    for name in names:
        if name == "dropped":
            yield from ((f"dropped {seed}", dropped(scene, seed)) for seed in range(runs))
        elif name == "odd":
            yield "odd frames", replace(scene, odd_frames=True)
        elif scene.footage.is_file():
            yield from ((run, change(scene)) for run, change in OF_VIDEOS[name].items())
