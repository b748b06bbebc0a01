"""Seeded scenes that are hard to track, with their true boxes, detections and a tracker's ids.

The kind chooses what happens. The seed also varies the frame rate, sizes, speeds, density, light and the detector.
"""

import json
import zlib
from datetime import datetime, timedelta
from pathlib import Path

import av
import cv2
import numpy as np
from PIL import ExifTags, Image

from support.scene_making import looks, motion, worlds
from support.scene_making.detector import detections, tracked
from support.scene_making.worlds import HEIGHT, SIZE, WIDTH
from support.scene_scores import XYXY, Truth, areas, sparse_stride

__all__ = ["KINDS", "detections", "tracked", "write_photos", "write_scene", "write_video"]

KINDS = (
    *("crowd", "twins", "parked", "pan", "shake", "drive", "cuts"),
    *("fast_small", "nested", "arena", "returns", "traffic", "teams", "bursts"),
)
MOST_BOXES = 4000
FIRST_PHOTO = datetime(2024, 5, 6, 7, 8, 9)


def write_video(path, pictures, fps, *, crf=22):
    """Encode RGB arrays. One thread keeps the file the same from run to run."""
    with av.open(path, "w") as container:
        stream = container.add_stream("libx264", rate=fps, options={"preset": "ultrafast", "crf": str(crf), "g": "30"})
        stream.codec_context.thread_count = 1
        for number, picture in enumerate(pictures):
            if not number:
                stream.height, stream.width = picture.shape[:2]
            planes = cv2.cvtColor(picture, cv2.COLOR_RGB2YUV_I420)
            container.mux(stream.encode(av.VideoFrame.from_ndarray(planes, format="yuv420p")))
        container.mux(stream.encode())
    return path


def write_photos(folder, pictures, seconds):
    """JPEG files whose EXIF says when each was taken."""
    folder.mkdir(parents=True, exist_ok=True)
    for number, (picture, second) in enumerate(zip(pictures, seconds, strict=False)):
        exif, taken = Image.Exif(), f"{FIRST_PHOTO + timedelta(seconds=int(second)):%Y:%m:%d %H:%M:%S}"
        exif[ExifTags.Base.DateTime] = exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.DateTimeOriginal] = taken
        Image.fromarray(picture).save(folder / f"IMG_{number:04}.jpg", quality=85, exif=exif)
    return folder


def _in_view(world):
    """The bodies as the camera sees them, from far to near on each frame, with their boxes."""
    bodies = world.bodies.sort_values(["frame", "near"], kind="stable", ignore_index=True)
    moves, centre = world.camera[bodies["frame"]], np.array(SIZE) / 2
    bodies[["x", "y"]] = middle = (bodies[["x", "y"]].to_numpy() - centre) * moves[:, :1] + centre + moves[:, 1:]
    bodies[["width", "height"]] = sides = bodies[["width", "height"]].to_numpy() * moves[:, :1]
    cos, sin = np.cos(bodies[["angle"]].to_numpy()), np.sin(bodies[["angle"]].to_numpy())
    half = np.hypot(sides * cos, sides[:, ::-1] * sin) / 2
    whole = np.c_[middle - half, middle + half]
    bodies[XYXY] = inside = whole.clip(0, np.tile(SIZE, 2)).round(2)
    bodies["class_name"] = np.array([look.class_name for look in world.cast])[bodies["track"]]
    bodies["labelled"] = (bodies["class_name"] != worlds.SCENERY) & (areas(inside) > 0.3 * areas(whole))
    bodies = bodies[(inside[:, 2:] - inside[:, :2]).min(1) >= 2]
    last = bodies["frame"][bodies["labelled"].cumsum() <= MOST_BOXES].max()
    return bodies[bodies["frame"] <= last].reset_index(drop=True)


def _paint(picture, body, look, light):
    """Draw one body, and return where: the window and the mask within it."""
    left, top, right, bottom = int(body.x1), int(body.y1), int(np.ceil(body.x2)), int(np.ceil(body.y2))
    cos, sin, half = np.cos(body.angle), np.sin(body.angle), (looks.SIDE - 1) / 2
    across, down = body.width / looks.SIDE * (-1 if body.flip else 1), body.height / looks.SIDE
    a, b, c, d = cos * across, -sin * down, sin * across, cos * down
    warp = np.array([[a, b, body.x - 0.5 - left - (a + b) * half], [c, d, body.y - 0.5 - top - (c + d) * half]])
    sprite = cv2.warpAffine(look.sprite(body.view, body.step), warp, (right - left, bottom - top))
    window, cover = np.s_[top:bottom, left:right], sprite[..., 3:] * np.float32(1 / 255)
    picture[window] = np.minimum(picture[window] * (1 - cover) + sprite[..., :3] * light, 255)
    return window, sprite[..., 3] > 127


def _pictures(rng, world, bodies, visible):
    """Yield each frame, and note in `visible` the share of each body that nothing covers."""
    frames, rows = bodies["frame"].max() + 1, bodies.groupby("frame").indices
    shade = looks.mottle(rng, WIDTH + 1, HEIGHT + 1, (70,))[bodies["y2"].astype(int), bodies["x2"].astype(int)]
    tint = motion.wander(rng, (WIDTH + 1, 3), 300)[bodies["x2"].astype(int)]
    lights = np.exp(rng.uniform(0.03, 0.2) * (shade[:, None] + 0.15 * tint)).astype(np.float32)
    exposure = np.exp(motion.wander(rng, frames, world.fps * 4) * rng.uniform(0, 0.08))
    grain = (rng.normal(8, rng.uniform(0.5, 2.5), (HEIGHT + 16, WIDTH, 1)).clip(0).astype(np.uint8)).repeat(3, 2)
    blur, contrast, each = rng.uniform(0.35, 0.9), rng.uniform(0.65, 1), list(bodies.itertuples())
    worn = {track for track, look in enumerate(world.cast) if look.class_name in ("helmet", "vest", "overalls")}
    for frame in range(frames):
        behind, (zoom, *shift) = world.background(frame), world.camera[frame]
        corner = np.array(SIZE) / 2 + shift - zoom * np.array(behind.shape[1::-1]) / 2
        picture = cv2.warpAffine(behind, np.c_[np.eye(2) * zoom, corner], SIZE, borderMode=cv2.BORDER_REFLECT)
        drawn = [
            (row, *_paint(picture, each[row], world.cast[each[row].track], lights[row])) for row in rows.get(frame, ())
        ]
        covered = np.zeros((HEIGHT, WIDTH), bool)
        for row, window, mask in reversed(drawn):
            visible[row] = 1 - np.count_nonzero(mask & covered[window]) / max(np.count_nonzero(mask), 1)
            if each[row].track not in worn:
                covered[window] |= mask
        if world.seconds is not None and world.seconds[frame] // 3600 % 24 >= 13:  # At night the camera sees grey.
            picture = cv2.cvtColor(cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY), cv2.COLOR_GRAY2RGB)
        noise = grain[rng.integers(16) :][:HEIGHT]
        yield cv2.addWeighted(
            cv2.GaussianBlur(picture, (3, 3), blur), exposure[frame] * contrast, noise, 1, 100 * (1 - contrast) - 8
        )


def write_scene(kind, seed, folder):
    """Write video.mp4 or photos/, gt.csv, det.csv, tracked.csv and peers.json into `folder`, and return it."""
    if kind not in KINDS:
        raise ValueError(f"There is no kind of scene called {kind!r}. Choose from {', '.join(KINDS)}.")
    folder, rng = Path(folder), np.random.default_rng([zlib.crc32(kind.encode()), seed])
    folder.mkdir(parents=True, exist_ok=True)
    world = getattr(worlds, kind)(rng)
    bodies = _in_view(world)
    visible = np.ones(len(bodies))
    pictures = _pictures(rng, world, bodies, visible)
    if world.seconds is None:
        write_video(folder / "video.mp4", pictures, world.fps, crf=int(rng.integers(19, 28)))
    else:
        write_photos(folder / "photos", pictures, world.seconds)

    # Some data sets label an object while it is hidden, and others leave a hole.
    labelled = bodies["labelled"] & (visible >= rng.choice([0, 0, 0.15]))
    truth = bodies.assign(visible=visible, track=bodies["track"] + 1)[labelled]
    truth[["frame", "track", "class_name", *XYXY]].to_csv(folder / "gt.csv", index=False)
    detector, stride = int(rng.integers(2**31)), sparse_stride(world.fps)
    found = detections(truth, SIZE, detector, fps=world.fps, camera=world.camera)
    found.to_csv(folder / "det.csv", index=False)
    with_ids = tracked(found, detector, fps=world.fps)
    with_ids.to_csv(folder / "tracked.csv", index=False)
    sparse = tracked(found[found["frame"] % stride == 0], detector, fps=world.fps * stride)
    peers = {
        "fps": world.fps,
        "bare": {"IoU tracker": round(Truth(truth).score(with_ids, "track")["idf1"], 4)},
        "sparse": {"IoU tracker": round(Truth(truth[truth["frame"] % stride == 0]).score(sparse, "track")["idf1"], 4)},
    }
    (folder / "peers.json").write_text(json.dumps(peers, indent=1))
    return folder
