"""The keywords of the public calls, for editors and type checkers. A test keeps them equal to the settings."""

import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Literal, TypedDict


class OpenKeywords(TypedDict, total=False):
    vid_stride: int | None
    frame_offset: int | None
    columns: Mapping[str, str] | str | None
    box_form: str | None
    label_size: tuple[int, int] | str | None
    label_view: Literal["opencv", "player"] | None
    encoding: str | None
    whole_frames: bool | None
    list_units: Literal["seconds", "frames"] | None
    where: str | Mapping[str, object] | Iterable[str] | None
    min_duration: float | None
    max_duration: float | None
    min_fps: float | None
    max_fps: float | None
    min_width: float | None
    max_width: float | None
    min_height: float | None
    max_height: float | None
    merge_labels: bool | None


class DetectKeywords(TypedDict, total=False):
    confidence: float | None
    classes: str | int | Iterable[str | int] | None
    every_nth: int | None
    first_frame: int | None
    last_frame: int | None
    image_size: int | None
    as_stored: bool
    batch_size: int | None
    device: Literal["auto", "gpu", "cpu"]
    workers: int | None
    ray: str | None


class FilterKeywords(TypedDict, total=False):
    classes: str | int | Iterable[str | int] | None
    min_confidence: float | None
    min_size: float | None
    max_size: float | None
    attributes: str | Mapping[str, str | Iterable[str | None] | None] | None


class _CropKeywords(TypedDict, total=False):
    size: int | tuple[int, int] | str
    pad: float
    fit: Literal["expand", "letterbox", "stretch", "window"]


class _TensorKeywords(TypedDict, total=False):
    mean: float | Sequence[float] | str | None
    std: float | Sequence[float] | str | None
    channels_first: bool


class ExportKeywords(FilterKeywords, _CropKeywords, total=False):
    subject: Literal["longest", "largest", "central"] | None
    min_track_length: int | None
    origins: str | Sequence[str] | None
    max_overlap: float | None
    drop_doubtful: bool
    min_per_object: int | None
    every_nth: int | None
    max_per_track: int | None
    drop_blank: bool
    drop_blurred: bool
    blur_threshold: float
    drop_duplicates: bool
    duplicate_threshold: float
    best_per_track: int | None
    max_per_class: int | None
    split: Sequence[float] | str | None
    split_by: Literal["track", "video"]
    group_look_alikes: bool
    split_seconds: float | None
    mix_sides: bool
    seed: int
    split_like: str | os.PathLike[str] | None
    new_split: bool
    clip_length: int | None
    clip_stride: int | None
    clip_step: int
    clip_gap: int
    clip_smoothing: int
    clip_format: Literal["mp4", "npy"]
    layout: Literal["classes", "tracks", "webdataset", "yolo", "coco", "market1501"]
    label_by: str | None
    only_checked: bool
    format: Literal["jpg", "png"]
    quality: int
    as_stored: bool
    shard_size: int
    max_gb: float
    resume: bool
    overwrite: bool
    device: Literal["auto", "gpu", "cpu"]
    decoder: Literal["auto", "gpu", "cpu"]
    resizer: Literal["auto", "dali", "simd"]
    workers: int | None
    ray: str | None


class CropsKeywords(ExportKeywords, _TensorKeywords, total=False):
    batch_size: int
    subset: Literal["train", "val", "test"] | None
    drop_last: bool
    shuffle: bool
    shuffle_seed: int
    shuffle_buffer: int
    shard_id: int
    num_shards: int


class TritonKeywords(_CropKeywords, _TensorKeywords, total=False):
    device: Literal["gpu", "cpu"]
