"""Fixtures that film boxes which a test has placed, and open the video."""

from contextlib import ExitStack

import numpy as np
import pytest

import cropdeck
from support.hard_scenes import write_video
from support.scene_making.staging import ground, jittered, pictures


@pytest.fixture(params=[31, 32])
def rng(request):
    return np.random.default_rng(request.param)


@pytest.fixture
def open_with(tmp_path):
    """Opens a project that is closed after the test."""
    with ExitStack() as stack:
        yield lambda *given: stack.enter_context(cropdeck.open(*given, project=tmp_path / "staged.cropdeck"))


@pytest.fixture
def stage(rng, tmp_path, open_with):
    """Films the true boxes, and opens the video with `labels`, which are those boxes unless given."""

    def staged(true, cast, labels=None, *, fps=20, behind=None):
        frames = pictures(true, cast, behind or ground(rng))
        video = write_video(tmp_path / "staged.mp4", frames, fps)
        return open_with(video, jittered(rng, true if labels is None else labels))

    return staged
