"""Every layout and every way of saving gives the same two boxes."""

import io
import json

import numpy as np
import pandas as pd
import pytest

from cropdeck.boxes.table import XYXY
from cropdeck.errors import CropdeckError
from cropdeck.labels import LabelTarget

BOXES = np.array([[0, 100, 50, 300.5, 150], [2, 500, 250, 600, 450]])
PLAIN = "frame,x1,y1,x2,y2\n0,100,50,300.5,150\n2,500,250,600,450\n"
FRAME = pd.read_csv(io.StringIO(PLAIN))
A, B = (dict(zip(XYXY, row[1:].tolist(), strict=True)) for row in BOXES)
LIST_A, LIST_B = BOXES[:, 1:].tolist()


def assert_boxes(labels):
    np.testing.assert_allclose(labels.boxes[["frame", *XYXY]], BOXES)


TEXTS = {
    "plain": PLAIN,
    "top left": "frame,left,top,width,height\n0,100,50,200.5,100\n2,500,250,100,200",
    "centre": "Frame No.,Center X (px),Center Y (px),W,H\n0,200.25,100,200.5,100\n2,550,350,100,200",
    "centre fractions": "frame,xcenter,ycenter,width,height\n0,.20025,.2,.2005,.2\n2,.55,.7,.1,.4",
    "Open Images order": "frame,XMin,XMax,YMin,YMax\n0,.1,.3005,.1,.3\n2,.5,.6,.5,.9",
    "corners from 0": "frame,x0,y0,x1,y1\n0,100,50,300.5,150\n2,500,250,600,450",
    "picture's size too": "frame,width,height,bbox_left,bbox_top,bbox_width,bbox_height\n"
    "0,1000,500,100,50,200.5,100\n2,1000,500,500,250,100,200",
    "four points": "frame,x1,y1,x2,y2,x3,y3,x4,y4\n0,200,50,300.5,99,200,150,100,99\n2,500,250,600,250,600,450,500,450",
    "Ultralytics CSV": f'frame,box\n0,"{A}"\n2,"{B}"',
    "list in a cell": f'frame,xyxy\n0,"{LIST_A}"\n2,tensor([500. 250. 600. 450.])',
    "BOM and CRLF": "\ufeff" + PLAIN.replace("\n", "\r\n"),
    "UTF-16 with tabs": PLAIN.replace(",", "\t").encode("utf-16"),
    "tabs and spaced names": "frame\tx1\ty1\tx2\ty2\tClass Id\n0\t100\t50\t300.5\t150\t1\n2\t500\t250\t600\t450\t1",
    "decimal commas": PLAIN.replace(",", ";").replace(".", ","),
    "sep line": "sep=|\n" + PLAIN.replace(",", "|"),
    "aligned": "# " + PLAIN.replace(",", "   "),
    "titles": "Boxes, by frame\n\n# Exported: today\n" + PLAIN.upper(),
    "empty rows": PLAIN.replace("\n", "\n\n,,,,\n  \n"),
    "index": FRAME.to_csv(),
    "quoted": FRAME.to_csv(index=False, quoting=1),
    "spaced and quoted": FRAME.to_csv(index=False, quoting=1).replace(",", ", "),
    "trailing separators": PLAIN.replace("0\n", "0,,\n"),
    "text over two lines": 'frame,note,x1,y1,x2,y2\n0,"a\n\nb,c",100,50,300.5,150\n2,5" nail,500,250,600,450',
    "JSON": FRAME.to_json(orient="records", indent=1),
    "JSON Lines": FRAME.to_json(orient="records", lines=True),
    "JSON columns": FRAME.to_json(),
    "JSON split": FRAME.to_json(orient="split"),
    "JSON index": FRAME.to_json(orient="index"),
    "JSON with a schema": FRAME.to_json(orient="table"),
    "JSON of lists": json.dumps(FRAME.to_dict("list")),
    "JSON numbers as text": FRAME.astype(str).to_json(orient="records"),
    "JSON list partly as text": json.dumps([{"frame": 0, "xyxy": [*map(str, LIST_A)]}, {"frame": 2, "xyxy": LIST_B}]),
    "summaries": json.dumps([[{"box": A}], [], [{"box": B}]]),
    "summaries a line": "\n".join(map(json.dumps, [[{"box": A}], [], [{"box": B}]])),
    "summaries appended": "".join(json.dumps(one, indent=2) for one in [[{"box": A}], [], [{"box": B}]]),
    "keyed by frame": json.dumps({"0": [A], "1": [], "2": [B]}),
    "grouped": json.dumps({"video": "clip", "frames": [{"frame": 0, "objects": [A]}, {"frame": 2, "objects": [B]}]}),
    "a record a line in a list": '{"rows": [\n' + FRAME.to_json(orient="records")[1:].replace("},", "},\n") + "}",
    "parallel lists": json.dumps([{"frame": 0, "xyxy": [LIST_A]}, {"frame": 2, "xyxy": [LIST_B]}]),
    "Parquet": FRAME.to_parquet(),
    "Parquet of objects": pd.DataFrame({"frame": [0, 2], "box": [A, B]}).to_parquet(),
    "DataFrame": FRAME,
    "DataFrame by frame": FRAME.set_index("frame"),
    "DataFrames joined": pd.concat([pd.DataFrame([A]), pd.DataFrame([B])], keys=[0, 2]).rename_axis(["frame", None]),
    "DataFrame of arrays": pd.DataFrame({"frame": [0, 2], "xyxy": list(BOXES[:, 1:])}),
}


@pytest.mark.parametrize("content", TEXTS.values(), ids=TEXTS)
def test_form(read, content):
    labels = read(content)
    assert_boxes(labels)
    assert labels.report.warnings == []


@pytest.mark.parametrize(
    ("content", "columns"),
    [
        ("img,a,b,c,d" + PLAIN[17:], "frame=img,x1=A,y1=b,x2=c,y2=d"),
        ("img,a,b,c,d" + PLAIN[17:], {"frame": 1, "left": "a", "top": "b", "right": "c", "bottom": "d"}),
        ("f" + PLAIN[5:], "frame=f"),
        (PLAIN[18:], "frame=1,x1=2,y1=3,x2=4,y2=5"),
        ("7 0 100 50 200.5 100\n7 2 500 250 100 200", "-,frame,left,top,w,h"),
        (json.dumps(BOXES.tolist()), "frame,x1,y1,x2,y2"),
        (BOXES, "frame,x1,y1,x2,y2"),
        (pd.DataFrame(BOXES), "frame,x1,y1,x2,y2"),
    ],
)
def test_mapping(read, content, columns):
    assert_boxes(read(content, columns=columns))


@pytest.mark.parametrize(
    ("form", "rows"),
    [
        ("xyxy", [LIST_A, LIST_B]),
        ("ltwh", [[100, 50, 200.5, 100], [500, 250, 100, 200]]),
        ("cxcywhn", [[0.20025, 0.2, 0.2005, 0.2], [0.55, 0.7, 0.1, 0.4]]),
        ("yxyxn", [[0.1, 0.1, 0.3, 0.3005], [0.5, 0.5, 0.9, 0.6]]),
        ("yxyx", [[0.1, 0.1, 0.3, 0.3005], [0.5, 0.5, 0.9, 0.6]]),
    ],
)
def test_array_has_one_box_a_frame(read, form, rows):
    array = np.array([rows[0], [np.nan] * 4, rows[1]])
    saved = io.BytesIO()
    np.save(saved, array)
    assert_boxes(read(array, box_form=form))
    labels = read(saved.getvalue(), LabelTarget(1000, 500, frame_count=9), box_form=form)
    assert_boxes(labels)
    assert "3 rows for 9 frames" in labels.report.warnings[0]


def test_pickles_are_not_loaded(read):
    saved = io.BytesIO()
    np.save(saved, np.array([[1, 2, 3, None]]))
    with pytest.raises(CropdeckError, match="pickled"):
        read(saved.getvalue(), box_form="xyxy")


def test_yolov5_columns(read):
    table = FRAME.set_axis(["frame", "xmin", "ymin", "xmax", "ymax"], axis=1)
    labels = read(table.assign(confidence=[0.5, 0.25], name=["car", "bus"], **{"class": [2, 5]}))
    assert_boxes(labels)
    assert labels.boxes[["class_id", "confidence"]].to_numpy().tolist() == [[2, 0.5], [5, 0.25]]
    assert labels.class_names == {2: "car", 5: "bus"}


def test_supervision_writes_empty_text_for_unknown(read):
    row = {"x_min": 1, "y_min": 2, "x_max": 30, "y_max": 40, "class_id": "", "confidence": "", "frame_number": 0}
    labels = read(json.dumps([row | {"tracker_id": ""}, row | {"tracker_id": 4, "frame_number": 1}]))
    assert labels.boxes[["track", "class_id"]].to_numpy().tolist() == [[-1, -1], [4, -1]]
    assert labels.report.warnings == []


@pytest.mark.parametrize("as_json", [False, True])
def test_supervision_sinks(read, as_json):
    table = FRAME.set_axis(["frame_number", "x_min", "y_min", "x_max", "y_max"], axis=1)
    table = table.assign(class_id=2, confidence=0.5, tracker_id=[4, 9], class_name="car")
    labels = read(table.to_json(orient="records", indent=4) if as_json else table.to_csv(index=False))
    assert_boxes(labels)
    assert labels.boxes[["track", "class_id", "confidence"]].to_numpy().tolist() == [[4, 2, 0.5], [9, 2, 0.5]]
    assert (labels.class_names, labels.report.warnings) == ({2: "car"}, [])


@pytest.mark.parametrize("content", ["Some notes.\n", "1,-1,10,20,40,40,0.9\n", '{"images": [], "annotations": []}'])
def test_other_files_are_not_tables(read_for, content):
    assert read_for(content, [LabelTarget(10, 10)], name="other.txt") is None
