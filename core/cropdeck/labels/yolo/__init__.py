"""YOLO text, one file a frame, as Ultralytics, YOLOv5, YOLOv7 and CVAT write it."""

from cropdeck.labels.yolo.reader import read

__all__ = ["read"]
