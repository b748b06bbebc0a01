"""A project as a notebook shows it: a summary, a frame with its boxes, and the crops of some boxes."""

import colorsys
from collections.abc import Iterable
from contextlib import closing
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from cropdeck._util.arrays import evenly
from cropdeck._util.display import COLUMNS, Tile, as_html, in_rows, sheet, thumbnail
from cropdeck._util.pixels import stretch_of
from cropdeck._util.wording import counted
from cropdeck.boxes.table import NO_TRACK, class_label, corners_of
from cropdeck.crop import make_cropper, plan_windows
from cropdeck.crop.simd import scale_image
from cropdeck.engine.crop_pass import CropPass, KeptReader
from cropdeck.errors import CropdeckError
from cropdeck.project.catalog import Catalog
from cropdeck.project.saved.attributes import attributes_of
from cropdeck.project.saved.classes import class_names_of
from cropdeck.project.saved.settings import saved_settings
from cropdeck.project.storage.store import Store
from cropdeck.project.tables import copy_kept, videos_table

if TYPE_CHECKING:
    from PIL.Image import Image as Picture

MAX_CROPS_OF_TRACK, MAX_CROPS = 2 * COLUMNS, 10 * COLUMNS
MAX_FRAME_SIDE = 960
_GOLDEN_TURN = 0.382  # Tracks with near numbers get hues far apart.


def show_track(store: Store, catalog: Catalog, track: int, video: int) -> "Picture":
    with store.reading() as columns:
        ids = columns.find(rejected=False)
        boxes = columns.table(ids[(columns["video"][ids] == video) & (columns["track"][ids] == track)])
    if boxes.empty or track == NO_TRACK:
        raise CropdeckError(f"There is no track {track} in video {video}. Use an id from project.boxes.")
    boxes = boxes.sort_values("frame", kind="stable")
    return _crops(store, catalog, boxes.iloc[evenly(np.arange(len(boxes)), MAX_CROPS_OF_TRACK)])


def show_boxes(store: Store, catalog: Catalog, boxes: int | Iterable[int] | pd.DataFrame) -> "Picture":
    given = boxes.index if isinstance(boxes, pd.DataFrame) else boxes
    ids = pd.Index(list(given) if isinstance(given, Iterable) else [given])
    with store.reading() as columns:
        if ids.empty or not pd.api.types.is_integer_dtype(ids) or not ids.isin(columns.find()).all():
            raise CropdeckError("Give some rows of project.boxes, or their ids.")
        rows = evenly(np.arange(len(ids)), MAX_CROPS)
        table = columns.table(ids.to_numpy(np.int64)[rows])
    if isinstance(boxes, pd.DataFrame) and "label" in boxes:  # A spot check is judged by label and marked by id.
        return _crops(store, catalog, table, list(map("{}: {}".format, ids[rows], boxes["label"].iloc[rows])))
    return _crops(store, catalog, table)


def show_frame(store: Store, catalog: Catalog, frame: int, video: int) -> "Picture":
    from PIL import ImageDraw, ImageFont

    source = catalog.video(video).shown(as_stored=saved_settings(store).as_stored)
    if not 0 <= frame < source.frame_count:
        raise CropdeckError(f"{source.name} has no frame {frame}. Its frames are 0 to {source.frame_count - 1}.")
    with store.reading() as columns:
        ids, class_names = columns.find(rejected=False), class_names_of(store)
        boxes = columns.table(ids[(columns["video"][ids] == video) & (columns["frame"][ids] == frame)])
    with source.reader() as reader:
        rgb = reader.read(frame).rgb()
    width, height = (rgb.shape[1::-1] * stretch_of(source.pixel_aspect)).round().astype(int).tolist()
    picture = thumbnail(scale_image(rgb, width, height), min(MAX_FRAME_SIDE, max(width, height)))
    pen, font = ImageDraw.Draw(picture), ImageFont.load_default(13)
    corners = (corners_of(boxes) * np.tile(np.divide(picture.size, rgb.shape[1::-1]), 2)).tolist()
    for (left, top, right, bottom), track, class_id in zip(corners, boxes["track"], boxes["class_id"], strict=True):
        shares = (1, 1, 1) if track == NO_TRACK else colorsys.hls_to_rgb(track * _GOLDEN_TURN % 1, 0.65, 0.95)
        colour = tuple(round(255 * share) for share in shares)
        pen.rectangle([left, top, right, bottom], outline=colour, width=2)
        caption = _caption(class_label(class_id, class_names), track)
        pen.text((max(left, 0), max(top - 16, 0)), caption, colour, font, stroke_width=2, stroke_fill="black")
    return picture


def project_html(store: Store, catalog: Catalog) -> str:
    with store.reading():
        boxes, class_names, attributes = copy_kept(store), class_names_of(store), attributes_of(store)
    tracked, videos = boxes[boxes["track"] != NO_TRACK], videos_table(store, catalog)
    classes = pd.DataFrame(
        {
            "boxes": boxes["class_id"].value_counts(),
            "tracks": tracked.drop_duplicates(["video", "track", "class_id"])["class_id"].value_counts(),
            "identities": tracked.groupby("class_id")["identity"].nunique(),
        }
    )
    classes = classes.fillna(0).astype(int).rename(lambda class_id: class_label(class_id, class_names))
    heading = (
        f"{store.file.path or 'A project in memory'}: {counted(len(videos), 'video')}, {counted(len(boxes), 'box')}"
    )
    parts: list[str | pd.DataFrame | Picture] = [heading, videos.dropna(axis=1, how="all")]
    if len(boxes):
        parts.append(classes.rename_axis("class"))
        parts += [f"{name}: {', '.join(attribute.values)}" for name, attribute in attributes.items()]
        try:
            parts.append(show_frame(store, catalog, int(boxes["frame"].iloc[0]), int(boxes["video"].iloc[0])))
        except CropdeckError as problem:
            parts.append(str(problem))
    return as_html(*parts)


def _crops(store: Store, catalog: Catalog, boxes: pd.DataFrame, captions: list[str] | None = None) -> "Picture":
    """Cut with the page's crop settings, and laid out in the table's order."""
    settings = saved_settings(store)
    captions = captions or [_caption(f"frame {frame}", track) for frame, track in boxes[["frame", "track"]].values]
    cropper, blank = make_cropper(settings.device), thumbnail(np.zeros((1, 1, 3), np.uint8))
    tiles: list[Tile] = [(f"No crop: {caption}", blank) for caption in captions]
    with closing(KeptReader()) as readers:
        for video_id, group in boxes.reset_index(drop=True).sort_values("frame").groupby("video"):
            video, frames = catalog.video(int(str(video_id))), group["frame"].to_numpy(np.int64)
            video = video.shown(as_stored=settings.as_stored)
            windows = plan_windows(corners_of(group), video.frame_sizes(frames), settings, video.pixel_aspect)
            inside = np.flatnonzero(~windows.empty)
            for rows, crops in CropPass(video, frames[inside], windows[inside], readers).crops(cropper.crop):
                for place, crop in zip(group.index[inside[rows]], crops, strict=True):
                    tiles[place] = captions[place], thumbnail(crop)
    return sheet(in_rows(tiles))


def _caption(text: str, track: int) -> str:
    return text if track == NO_TRACK else f"#{track} {text}"
