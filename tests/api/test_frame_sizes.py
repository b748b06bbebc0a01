"""Previews and review tiles are cut by each frame's own size."""

import json
import struct

import numpy as np
import pytest
import simplejpeg
from PIL import Image

import cropdeck
from cropdeck.plan.settings import ExportSettings
from cropdeck_ui.api.views import Spot, tiles_view
from cropdeck_ui.security.places import Places
from cropdeck_ui.state.workspace import Workspace

BOX = (200, 300, 260, 360)  # Outside the first image, and inside the second.
COLOUR = (200, 40, 60)


@pytest.fixture
def opened(tmp_path):
    (folder := tmp_path / "photos").mkdir()
    Image.new("RGB", (100, 80)).save(folder / "0.png")
    Image.new("RGB", (300, 400), COLOUR).save(folder / "1.png")
    with cropdeck.open(folder) as project:
        yield Workspace(project, Places(())).current


def test_previews(opened):
    first, second = (opened.previews.crops(0, frame, BOX, ExportSettings(size="native", pad=0)) for frame in (0, 1))
    assert first.files == [None]
    assert simplejpeg.decode_jpeg(second.files[0]) == pytest.approx(np.full((60, 60, 3), COLOUR), abs=3)


def test_tiles_and_a_video_that_cannot_be_opened(opened):
    def tile(video, frame):
        body = tiles_view(opened, spots=[Spot(video=video, frame=frame, xyxy=BOX)], side=32).body
        end = 4 + struct.unpack_from("<I", body)[0]
        (found,) = json.loads(body[4:end])["tiles"]
        return found.get("problem") or simplejpeg.decode_jpeg(body[end:])

    assert "outside the picture" in tile(0, 0)
    assert tile(0, 1) == pytest.approx(np.full((32, 32, 3), COLOUR), abs=3)
    assert "no video 5" in tile(5, 0)
