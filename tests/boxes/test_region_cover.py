"""How much of a box the ignored regions cover, against a count of pixels."""

import numpy as np
import pandas as pd
from hypothesis import given
from hypothesis import strategies as st

from cropdeck.boxes.regions import Layout, Regions
from cropdeck.boxes.table import XYXY

SIDE = 24


def rectangles(low, high):
    span = st.lists(st.integers(low, high), min_size=2, max_size=2, unique=True).map(sorted)
    return st.tuples(span, span).map(lambda spans: (spans[0][0], spans[1][0], spans[0][1], spans[1][1]))


def pixels(*corners):
    mask = np.zeros((SIDE, SIDE), bool)
    for x1, y1, x2, y2 in np.clip(corners, 0, SIDE).reshape(-1, 4).astype(int):
        mask[y1:y2, x1:x2] = True
    return mask


layouts = st.dictionaries(st.integers(0, 2), st.lists(rectangles(0, SIDE), min_size=1, max_size=5))
placed = st.lists(st.tuples(st.integers(0, 4), rectangles(-8, SIDE + 8)), max_size=12)


def table(boxes, scale=1):
    corners = np.reshape([corners for _, corners in boxes], (-1, 4)) * float(scale)
    return pd.DataFrame(corners, columns=XYXY).assign(video=np.array([video for video, _ in boxes], np.int32))


def regions(by_video, scale=1):
    scaled = {video: tuple(map(tuple, np.multiply(its, scale).tolist())) for video, its in by_video.items()}
    return Regions({video: Layout(its, (SIDE * scale, SIDE * scale)) for video, its in scaled.items()})


@given(layouts, placed)
def test_the_cover_is_the_share_of_a_boxs_pixels_in_any_region_of_its_video(by_video, boxes):
    counts = [((pixels(box) & pixels(*by_video.get(video, ()))).sum(), pixels(box).sum()) for video, box in boxes]
    assert np.allclose(regions(by_video).cover(table(boxes)), [grey / max(seen, 1) for grey, seen in counts])
    assert regions(by_video).hold(table(boxes)).tolist() == [2 * grey > seen for grey, seen in counts]


@given(layouts, placed, st.floats(0.1, 300))
def test_neither_the_scale_nor_the_order_nor_a_repeat_changes_what_is_ignored(by_video, boxes, scale):
    again = regions({video: its[::-1] + its for video, its in by_video.items()}, scale)
    assert again.hold(table(boxes, scale)).tolist() == regions(by_video).hold(table(boxes)).tolist()
