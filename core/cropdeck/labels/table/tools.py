"""The tools whose tables Cropdeck knows. To add one, add an entry to NAMED_TOOLS or to ROW_FORMS."""

from collections.abc import Mapping
from typing import NamedTuple


class Tool(NamedTuple):
    """What a tool's documentation says, and its files do not."""

    name: str
    roles: Mapping[str, str] = {}  # for a role, its columns, the likelier first, or `-` for none
    box_form: str | None = None
    first_frame: int | None = None
    is_exact: bool = False  # The frame numbers are the video's own, whatever the stride.
    may_skip_frames: bool = False  # Only the frames that it took are counted, so times overrule frame numbers.
    has_row_a_frame: bool = False
    has_file_a_frame: bool = False
    not_objects: tuple[str, str] | None = None  # a role, and the value in it that marks a region to ignore
    unknown: Mapping[str, float] = {}  # for a role, the number that stands for an empty cell
    unstated_size: str = ""  # what the pixels refer to, if that is not the frame
    flag: str = ""  # the column in which 0 rejects the box


class NamedTool(NamedTuple):
    """A tool that is known by its `columns` and, in JSON, by the last keys of the `record_path` to its boxes."""

    tool: Tool
    columns: str
    record_path: str = ""


class RowForm(NamedTuple):
    """A tool's rows without a header. `cells` has a role or a key of CELLS for each cell.

    `rest` is a pattern for further cells. `file_name` is a pattern for the file's name, where the rows say too little.
    """

    tool: Tool
    cells: str
    rest: str = ""
    file_name: str = ""


# These four are recognised while they are loaded, in documents.py and viame.py.
LABELME = Tool("LabelMe", has_file_a_frame=True)
VOC = Tool("Pascal VOC", has_file_a_frame=True)
MEGADETECTOR = Tool("MegaDetector", box_form="ltwhn", first_frame=0, is_exact=True)
VIAME = Tool("VIAME", first_frame=0, is_exact=True, may_skip_frames=True)

FIFTYONE = Tool("FiftyOne", {"frame": "frame_number", "track": "index", "class": "label"}, "ltwhn", first_frame=1)
ROBOFLOW = Tool("Roboflow's results", {"time": "-"}, box_form="cxcywh")  # Its `time` is how long inference took.
BDD = Tool("BDD100K", {"class": "category", "rejected": "attributes.crowd", "time": "-"})
BDD_VIDEO = BDD._replace(roles={**BDD.roles, "frame": "frameIndex index"}, first_frame=0)

# The first that fits holds.
NAMED_TOOLS = (
    NamedTool(ROBOFLOW._replace(first_frame=0, is_exact=True), "frame_offset x y width height"),
    NamedTool(ROBOFLOW, "x y width height class confidence", record_path="predictions"),
    NamedTool(ROBOFLOW, "detection_id x y width height"),
    NamedTool(Tool("Create ML", box_form="cxcywh"), "label coordinates.x coordinates.width", record_path="annotations"),
    NamedTool(BDD_VIDEO, "box2d.x1 index videoName", record_path="labels"),
    NamedTool(BDD, "box2d.x1 category"),
    NamedTool(FIFTYONE, "bounding_box.top_left.x label", record_path="objects"),
    NamedTool(FIFTYONE, "bounding_box _cls"),
)

ANY_NUMBER = r"(?:[+-]?[0-9]*[.,]?[0-9]+\.?(?:[eE][+-]?[0-9]+)?|(?i:nan))"
WORD = r"(?:[^0-9 .,;+-][^ ]*|[0-9]+[^0-9 .,+eE-][^ ]*)"
WHOLE = r"-?[0-9]+(?:[.,]0*)?"
# The pattern for each word of a RowForm's cells. Any other word stands for a number.
CELLS = {
    "class_name": rf"{WORD}(?: {WORD})*",
    "image": r".+\.(?i:jpe?g|png|bmp|webp|tiff?)",
    "frame": WHOLE,
    "track": WHOLE,
    "rejected": "[01](?:[.,]0*)?",
    "considered": "[01](?:[.,]0*)?",
    "-": "(?:[^ ]*[0-9][^ ]*|(?i:nan))",
    "0": "0(?:[.,]0*)?",
    "-1": "-1(?:[.,]0*)?",
    "0-2": "[012](?:[.,]0*)?",
    "0-1": "[01](?:[.,]0*)?",
}

KITTI_BOX = "x1 y1 x2 y2 - - - - - - -"
KITTI = Tool("KITTI", first_frame=0, not_objects=("class_name", "DontCare"))
DEEPSTREAM = Tool(
    "DeepStream's KITTI",
    unknown={"confidence": -0.1, "track": 2.0**64},
    unstated_size="DeepStream's muxer (nvstreammux)",
)
VISDRONE = Tool("VisDrone", not_objects=("class_id", "0"), flag="considered")
ONE_OBJECT = Tool("one object's box a line", has_row_a_frame=True)

# Of two that fit equally many rows, the first holds.
ROW_FORMS = (
    RowForm(DEEPSTREAM, f"class_name track 0 0 0 {KITTI_BOX} confidence", rest=f"(?: {ANY_NUMBER})*"),
    RowForm(DEEPSTREAM, f"class_name 0 0 0 {KITTI_BOX} confidence"),
    RowForm(DEEPSTREAM, f"class_name track 0 0 0 {KITTI_BOX}"),
    RowForm(KITTI, f"class_name - - - {KITTI_BOX}"),
    RowForm(KITTI, f"class_name - - - {KITTI_BOX} confidence"),
    RowForm(KITTI, f"frame track class_name - - - {KITTI_BOX}"),
    RowForm(KITTI, f"frame track class_name - - - {KITTI_BOX} confidence"),
    RowForm(Tool("VATIC", first_frame=0), "track x1 y1 x2 y2 frame rejected 0-1 0-1 class_name", rest="(?: ;.*)?"),
    RowForm(Tool("RetinaNet's CSV"), "image x1 y1 x2 y2 class_name", file_name="_annotations"),
    RowForm(VISDRONE, "x1 y1 w h considered class_id 0-2 0-2"),
    RowForm(VISDRONE, "x1 y1 w h confidence class_id -1 -1"),
    RowForm(ONE_OBJECT, "x1 y1 w h", file_name="ground_?truth"),
    RowForm(ONE_OBJECT, "x1 y1 x2 y2 x3 y3 x4 y4", file_name="ground_?truth"),
    RowForm(ONE_OBJECT, "x y w h"),
)
