"""Round trips, and files of any content."""

import io
import json
import unicodedata

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cropdeck._util.spreadsheet import write_csv
from cropdeck.boxes.table import DISPLAY_COLUMNS, XYXY, box_table, for_display
from cropdeck.errors import CropdeckError
from cropdeck.labels import LabelImage, LabelTarget

eighths = st.integers(24, 3000).map(lambda value: value / 8)
names = st.text("ab =+-@,;\"'\né猫", min_size=1, max_size=6).filter(
    lambda name: name == unicodedata.normalize("NFC", name).strip() and not name.startswith("'")
)
rows = st.tuples(st.integers(0, 99), st.integers(-1, 5), st.integers(0, 1), eighths, eighths, eighths, eighths)


@st.composite
def box_tables(draw):
    frame, track, class_id, x, y, w, h = np.array(draw(st.lists(rows, min_size=1, max_size=6, unique=True))).T
    xyxy = np.column_stack([x, y, x + w, y + h])
    return box_table(frame=frame, xyxy=xyxy, track=track, class_id=class_id, confidence=h / 400)


@settings(max_examples=60)
@given(box_tables(), names, names)
def test_own_csv_reads_back(read, boxes, first, second):
    class_names, text = {0: first, 1: second}, io.StringIO()
    write_csv(for_display(boxes, class_names)[DISPLAY_COLUMNS], text)
    labels = read(text.getvalue())
    pd.testing.assert_frame_equal(labels.boxes, boxes)
    assert labels.class_names == {number: class_names[number] for number in boxes["class_id"]}


WRITERS = [
    lambda table: table,
    lambda table: table.to_csv().encode("utf-16"),
    lambda table: table.to_csv(sep=";", decimal=",", index=False, float_format="%.9f"),
    lambda table: table.to_csv(sep="\t", quoting=1, lineterminator="\r\n"),
    lambda table: table.to_json(orient="records"),
    lambda table: table.to_json(orient="records", lines=True),
    lambda table: table.to_parquet(),
]


@settings(max_examples=100)
@given(box_tables(), st.sampled_from(WRITERS), st.integers(0, 2), st.booleans(), st.randoms())
def test_any_form_reads_back(read, boxes, write, form, as_fractions, random):
    x1, y1, x2, y2 = (boxes[XYXY].to_numpy() / ([1000, 500] * 2 if as_fractions else 1)).T
    size = {"width": x2 - x1, "height": y2 - y1}
    forms = [
        {"xmin": x1, "ymin": y1, "xmax": x2, "ymax": y2},
        {"left": x1, "top": y1} | size,
        {"cx": (x1 + x2) / 2, "cy": (y1 + y2) / 2} | size,
    ]
    table = boxes[["frame", "track", "class_id", "confidence"]].assign(**forms[form])
    table = table[random.sample(list(table), table.shape[1])]
    pd.testing.assert_frame_equal(read(write(table)).boxes, boxes, atol=1e-5)


KEYS = "frame x1 y1 x2 y2 x y w h bbox box id class name video image time score objects 0 1 columns data".split()  # noqa: SIM905
CELLS = [
    "",
    "0",
    "1",
    "7",
    "50",
    "0.5",
    "-3",
    "1,5",
    "1e999",
    "nan",
    '"',
    "a.jpg",
    "clip_2.jpg",
    "clip",
    "[1 2 3 4]",
    "{'x1': 1}",
]
scalars = st.sampled_from([None, True, 10**30, 1e308, 0, 5, 0.5, 60, "\ud800", *CELLS])
values = st.recursive(
    scalars, lambda inner: st.lists(inner, max_size=4) | st.dictionaries(st.sampled_from(KEYS), inner), max_leaves=12
)
records = st.dictionaries(st.sampled_from(KEYS), values, max_size=3).map(
    lambda odd: {"frame": 0, "x1": 1, "y1": 2, "x2": 30, "y2": 40} | odd
)
SAMPLE = pd.DataFrame({"frame": [0, 1], "x1": 1.5, "y1": 2, "x2": 30, "y2": 40, "name": "car"})
NPY = io.BytesIO()
np.save(NPY, SAMPLE[XYXY].to_numpy())


@st.composite
def odd_tables(draw):
    header = [*draw(st.lists(st.sampled_from(KEYS), max_size=4, unique=True)), *XYXY]
    cells = st.lists(st.sampled_from(CELLS), min_size=len(header) - 4, max_size=len(header) - 4)
    boxes = st.just(["1", "2", "30", "40"]) | st.lists(st.sampled_from(CELLS), min_size=3, max_size=5)
    body = [first + second for first, second in draw(st.lists(st.tuples(cells, boxes), max_size=4))]
    return "\n".join(map(draw(st.sampled_from(",;\t ")).join, [header, *body]))


@st.composite
def damaged(draw):
    whole = [SAMPLE.to_csv().encode(), SAMPLE.to_json(orient="records").encode(), SAMPLE.to_parquet(), NPY.getvalue()]
    data = draw(st.sampled_from(whole))
    at, patch = draw(st.integers(0, len(data))), draw(st.binary(max_size=4))
    return data[:at] + patch + data[at + len(patch) :] * draw(st.booleans())


@pytest.mark.slow
@settings(max_examples=400)
@given(
    st.binary() | damaged() | odd_tables() | (values | st.lists(records, max_size=3)).map(json.dumps),
    st.sampled_from([{}, {"box_form": "xyxy"}, {"columns": "frame=1"}]),
    st.sampled_from([(), (LabelImage("a.jpg", 50, 50),)]),
)
def test_any_bytes_give_boxes_or_a_message(read_for, content, options, images):
    try:
        paired = read_for(content, [LabelTarget(100, 100, "clip", 60, 10, images=images)], **options)
    except CropdeckError:
        return
    if paired is not None:
        boxes = paired.by_target[0].boxes
        assert len(boxes)
        assert np.isfinite(boxes[XYXY].to_numpy()).all()
        assert ((boxes["x2"] > boxes["x1"]) & (boxes["y2"] > boxes["y1"]) & (boxes["frame"] >= 0)).all()
