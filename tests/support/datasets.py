"""Small exports of a numbered video, and a child process in which one meets a disaster."""

import errno
import itertools
import multiprocessing
import os
import sys
import threading

import numpy as np

from cropdeck.boxes.table import box_table
from cropdeck.engine import task
from cropdeck.errors import CropdeckError
from cropdeck.export.dataset import export_dataset
from cropdeck.plan.inputs import ExportInput
from cropdeck.plan.settings import ExportSettings
from cropdeck.video import open_video
from support import numbered

VIDEO = numbered.FIXTURES / "numbered/h264.mp4"
NAMES = {0: "tag one", 1: "other"}
EXACT = {"size": "native", "pad": 0, "device": "cpu"}


def tracked_tags(frames=range(numbered.FRAMES), track_frames=20):
    """Boxes around the tags, as tracks of two classes in turn. The tag jumps on frames 54, 69 and 108."""
    frames = np.array(frames)
    corners = [numbered.tag_box(frame) for frame in frames]
    track = frames // track_frames
    return box_table(frame=frames, xyxy=corners, track=track, class_id=track % 2, confidence=0.5).assign(video=0)


def export_tags(out, changes, **keywords):
    settings = ExportSettings(**EXACT).updated(changes)
    return export_dataset(
        ExportInput(tracked_tags(range(40), 8), {0: open_video(VIDEO)}, NAMES), out, settings, **keywords
    )


def contents(folder):
    """Every file's bytes, and None for every folder."""
    return {path.relative_to(folder): path.read_bytes() if path.is_file() else None for path in folder.rglob("*")}


def read_with_dali(reader, device_id=None):
    """One epoch of a reader, as tuples of arrays."""
    from nvidia.dali import pipeline_def

    pipeline = pipeline_def(lambda: tuple(reader()), batch_size=1, num_threads=1, device_id=device_id)()
    pipeline.build()
    count = pipeline.epoch_size("reader")
    return [tuple(np.array(output.as_cpu()[0]) for output in pipeline.run()) for _ in range(count)]


def export_in_child(out, changes, *, kill_at=None, full_at=None):
    """Returns how many changes it made to the folder, "killed", or its error.

    It is killed as it is about to make change number `kill_at`. From change `full_at` on, no file can be created.
    """
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["cropdeck.export.dataset", "cv2", "cropdeck.crop.dali", "PIL.ImageFont"])
    receiver, sender = context.Pipe(duplex=False)
    child = context.Process(target=_export, args=(out, changes, kill_at, full_at, sender))
    child.start()
    sender.close()
    try:
        return receiver.recv()
    finally:
        child.kill()
        child.join()


def _export(out, changes, kill_at, full_at, sender):
    count = itertools.count()
    task.CROPS_PER_TASK = 10

    def watch(event, arguments):
        creates = event == "open" and bool(arguments[2] & os.O_CREAT)
        if (creates or event in ("os.rename", "os.remove", "os.mkdir")) and str(arguments[0]).startswith(str(out)):
            number = next(count)
            if number == kill_at:
                sender.send("killed")
                threading.Event().wait()
            if creates and full_at is not None and number >= full_at:
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    sys.addaudithook(watch)
    try:
        export_tags(out, changes)
        sender.send(next(count))
    except CropdeckError as error:
        sender.send(str(error))
