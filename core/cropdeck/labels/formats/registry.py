"""The formats that Cropdeck reads and writes. A file that no reader takes is tried as a table."""

from collections.abc import Callable
from typing import NamedTuple

from cropdeck.labels.formats import coco, cvat, darknet, label_studio, mot, yolo
from cropdeck.labels.formats.writing import Writer, for_each_video, write_table

# Each takes a LabelFile and the Videos, and gives a LabelSet for each video, or None for a file of another format.
READERS = (cvat.find, darknet.find, label_studio.find, coco.find, mot.find)
READABLE = (
    "YOLO text files (one a frame, such as clip_1.txt), MOT text, CVAT XML, COCO, Darknet or Label Studio JSON, "
    "Pascal VOC, LabelMe, KITTI, a table of boxes in CSV or JSON, or a folder or zip of these"
)


class Output(NamedTuple):
    """`fits_one_file` takes the number of videos. `drops` names the columns that the format has no place for."""

    write: Writer
    fits_one_file: Callable[[int], bool]
    drops: tuple[str, ...] = ()


WRITERS = {
    "csv": Output(write_table, lambda _: True),
    "yolo": Output(for_each_video(yolo.write), lambda _: False, ("track", "confidence", "attribute")),
    "mot": Output(for_each_video(mot.write), lambda videos: videos == 1, ("confidence", "attribute")),
    "coco": Output(coco.write, lambda _: True),
    "cvat": Output(for_each_video(cvat.write), lambda videos: videos == 1),
}
