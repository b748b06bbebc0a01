"""Detectors that need no model. Workers can import them."""

import os
import signal
import sys
import time
from pathlib import Path

import numpy as np

from support.numbered import FRAMES, read_tag, tag_box


def shown_index(frame):
    for index in range(FRAMES):
        x1, y1, x2, y2 = tag_box(index)
        if read_tag(frame[y1:y2, x1:x2]) == index and (index or frame[y1:y2, x1:x2].max() < 60):
            return index
    raise AssertionError("The frame shows no tag.")


class TagFinder:
    """Finds the tag of a numbered video from its pixels. The class and the confidence follow from the frame."""

    names = ("even", "odd", "unseen")

    def __init__(self, cache_key=None, on_frame=None):
        self.cache_key, self.on_frame, self.seen = cache_key, on_frame, []

    def __call__(self, frames):
        indexes = list(map(shown_index, frames))
        self.seen += indexes
        for index in indexes if self.on_frame else ():
            self.on_frame(index)
        return [np.array([[*tag_box(index), index / 1000 + 0.5, index % 2]]) for index in indexes]


def log_slowly(log, index):
    assert sys.stdin.read() == ""  # It would wait for ever, if a worker's tasks came that way.
    with Path(log).open("a") as file:
        file.write(f"{index}\n")
    time.sleep(0.1)


def die_once(marker, index):
    if index == 70 and not Path(marker).exists():
        Path(marker).touch()
        os.kill(os.getpid(), signal.SIGKILL)
