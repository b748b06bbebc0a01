"""Layouts that are known by the names of their columns, and of the JSON keys round them."""

import numpy as np

from cropdeck.labels.table.sheet import Layout, Sheet, four_numbers

FIFTYONE = Layout(
    "FiftyOne", {"frame": "frame_number", "track": "index", "class": "label"}, box_form="ltwhn", first_frame=1
)
# Its `time` is how long inference took.
ROBOFLOW = Layout("Roboflow's results", {"time": "-"}, box_form="cxcywh")
SCALABEL = {"class": "category", "rejected": "attributes.crowd", "time": "-"}

# The first whose names are all present holds.
LAYOUTS = {
    "detection_categories bbox": Layout("MegaDetector", box_form="ltwhn", first_frame=0, is_exact=True),
    "frame_offset x y width height": ROBOFLOW._replace(first_frame=0, is_exact=True),
    "frame_offsets x y width height": ROBOFLOW._replace(first_frame=0, is_exact=True),
    "predictions x y width height class confidence": ROBOFLOW,
    "detection_id x y width height": ROBOFLOW,
    "annotations label coordinates.x coordinates.width": Layout("Create ML", box_form="cxcywh"),
    "box2d.x1 index videoName": Layout("BDD100K", {**SCALABEL, "frame": "frameIndex index"}, first_frame=0),
    "box2d.x1 category": Layout("BDD100K", SCALABEL),
    "bounding_box.top_left.x label objects": FIFTYONE,
    "bounding_box _cls": FIFTYONE,
}


def find_layout(sheet: Sheet) -> Layout | None:
    present = sheet.keys.union(sheet.names)
    found = next((layout for names, layout in LAYOUTS.items() if present.issuperset(names.split())), None)
    return found or (FIFTYONE if _has_fiftyone_boxes(sheet) else None)


def _has_fiftyone_boxes(sheet: Sheet) -> bool:
    """Anyone may call a column `bounding_box`, so its numbers must be fractions that fit as top left and size."""
    if not {"bounding_box", "label"} <= set(sheet.names):
        return False
    boxes = np.array([part.values for part in four_numbers(sheet.columns[sheet.names.index("bounding_box")])]).T
    corner, size = np.hsplit(boxes[np.isfinite(boxes).all(axis=1)], 2)
    if not len(corner) or (corner + size <= 1.05).all(axis=1).mean() < 0.9:
        return False
    return "index" in sheet.names or "classes" in sheet.keys or bool((size > corner).all(axis=1).mean() < 0.9)
