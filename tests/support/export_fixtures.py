"""Fixtures for the tests that export: those of the plan, the engine and the export itself."""

import numpy as np
import pytest

from cropdeck.boxes.table import box_table
from cropdeck.export.dataset import export_dataset
from cropdeck.plan.inputs import ExportInput
from cropdeck.plan.settings import ExportSettings
from cropdeck.video import open_video
from support import numbered


@pytest.fixture(scope="session")
def video():
    return open_video(numbered.FIXTURES / "numbered/h264.mp4")


@pytest.fixture
def tags():
    """Makes a table of boxes around the tags of some frames."""

    def tags(frames=range(numbered.FRAMES), **columns):
        columns = {"xyxy": [numbered.tag_box(frame) for frame in frames], "class_id": 0, **columns}
        return box_table(frame=np.array(frames), **columns).assign(video=0)

    return tags


@pytest.fixture
def out(tmp_path):
    return tmp_path / "dataset"


@pytest.fixture
def export(video, out):
    """Exports exact PNG crops into `out`, unless told otherwise."""

    def export(boxes, *, videos=None, names=None, progress=None, cancel=None, details=None, warnings=(), **changes):
        settings = ExportSettings(size="native", pad=0, format="png", device="cpu").updated(changes)
        videos, names = videos or {0: video}, names or {0: "tag"}
        return export_dataset(
            ExportInput(boxes, videos, names, details or {}, warnings), out, settings, progress=progress, cancel=cancel
        )

    return export
