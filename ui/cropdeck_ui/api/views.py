"""What the page shows of a project: its state and counts, frames, crops, thumbnails and the timeline."""

import json
import struct
from typing import Annotated, Any, Literal

import pydantic
from starlette.responses import Response

from cropdeck import CropdeckError
from cropdeck._util.options import Plain
from cropdeck._util.pixels import stretch_of
from cropdeck.crop import Windows, plan_windows
from cropdeck.export.previews import MAX_CROPS, FrameCrops
from cropdeck.plan.settings import ExportSettings
from cropdeck.project import queries
from cropdeck_ui.state.workspace import OpenProject

WINDOW_FIELDS = ("x", "y", "w", "h", "pos_x", "pos_y", "out_w", "out_h")

# Any number that NumPy can hold. Whether the project has such a frame or track is for the library to say.
Index = Annotated[int, pydantic.Field(gt=-(2**63), lt=2**63)]
Coordinate = Annotated[float, pydantic.Field(ge=-1e9, le=1e9)]
Corners = tuple[Coordinate, Coordinate, Coordinate, Coordinate]


class Packet:
    """One reply with JSON and images: the JSON's length (4 bytes, little-endian), the JSON, then the images."""

    def __init__(self) -> None:
        self._images: list[bytes] = []
        self._size = 0

    def attach(self, image: bytes | None) -> tuple[int, int] | None:
        """Add an image, and return the offset and length by which the JSON refers to it."""
        if image is None:
            return None
        self._images.append(image)
        self._size += len(image)
        return self._size - len(image), len(image)

    def response(self, content: dict[str, Any]) -> Response:
        text = json.dumps(content, allow_nan=False).encode()
        body = b"".join([struct.pack("<I", len(text)), text, *self._images])
        return Response(body, media_type="application/octet-stream")


class Spot(pydantic.BaseModel):
    """A thumbnail is asked for by its corners, not by a box's id, so a cached one is never out of date."""

    video: Index
    frame: Index
    xyxy: Corners


def project_state(opened: OpenProject, state: queries.State | None = None) -> dict[str, Any]:
    """The project as it is now, or as a command left it."""
    state = state or queries.state(opened.project)
    try:
        cropper = opened.previews.cropper(state.settings)
        cropping = {"description": cropper.description, "reason": cropper.reason, "works": True}
    except CropdeckError as error:
        cropping = {"description": "Cannot crop", "reason": str(error), "works": False}
    return {
        "project": opened.key,
        "path": str(opened.project.path),
        "revision": state.revision,
        "undo": state.undo,
        "redo": state.redo,
        "goal": state.goal,
        "settings": state.settings.plain(),
        "classNames": state.class_names,
        "attributes": [one._asdict() for one in state.attributes.values()],
        "attributeFilter": dict(state.settings.attributes or ()),
        "videos": [
            {
                "name": v.name,
                "width": v.width,
                "height": v.height,
                "frames": v.frame_count,
                "fps": v.fps,
                "isImages": v.is_images,
                "removed": v.removed,
            }
            for v in state.videos
        ],
        "regions": [
            {"id": key, "xyxy": one.corners, "videos": one.videos, "cameraVideos": len(one.camera)}
            | {"wholeCamera": one.whole_camera}
            for key, one in state.regions.items()
        ],
        "cropper": cropping,
    }


def box_counts(opened: OpenProject) -> dict[str, Any]:
    return queries.box_counts(opened.project)


def frame_view(
    opened: OpenProject,
    *,
    video: Index,
    frame: Index,
    picture_width: Annotated[Index, pydantic.Field(ge=0)],
    only_tracks: list[Index] | None = None,
) -> Response:
    """A frame's boxes, their crops or those of `only_tracks`, and its picture unless `picture_width` is 0."""
    revision, settings, boxes, hidden, ignored = queries.frame_boxes(opened.project, video, frame)
    packet = Packet()
    view = {"revision": revision, "video": video, "frame": frame, "boxes": boxes, "problem": None}
    view |= {"hidden": hidden, "ignored": ignored}
    cropped = [box for box in boxes if only_tracks is None or box["track"] in only_tracks]
    try:
        footage = opened.previews.video(video, as_stored=settings.as_stored)
        view["stretch"] = stretch_of(footage.pixel_aspect).tolist()
        picture = opened.previews.frame(video, frame, as_stored=settings.as_stored)
        view["seconds"] = float(footage.times_s[frame])
        view["width"], view["height"] = footage.frame_sizes([frame])[0].tolist()
        view["image"] = footage.image_names[frame] if footage.image_names else None
        view["picture"] = packet.attach(picture.jpeg(max_width=picture_width)) if picture_width else None
        corners = [box["xyxy"] for box in cropped]
        windows = plan_windows(corners, footage.frame_sizes([frame]), settings, footage.pixel_aspect)
        if settings.clip_length and cropped:
            windows = _as_in_clips(opened, cropped, windows, settings)
        crops = opened.previews.cut(video, frame, windows, settings)
    except CropdeckError as error:
        view["problem"] = str(error)
    else:
        for row, box in enumerate(cropped):
            box.update(_crop_fields(crops, row, packet))
    return packet.response(view)


def crop_view(opened: OpenProject, *, video: Index, frame: Index, xyxy: Corners) -> Response:
    """The window and crop that a box would have at these corners."""
    packet = Packet()
    crops = opened.previews.crops(video, frame, xyxy, queries.saved_settings(opened.project.store))
    return packet.response(_crop_fields(crops, 0, packet))


def lanes_view(opened: OpenProject, *, video: Index) -> Response:
    """The timeline's data, as arrays that the page zooms by itself."""
    packet, lanes = Packet(), queries.lanes(opened.project, video)
    return packet.response({name: packet.attach(array.astype("<f8").tobytes()) for name, array in lanes.items()})


def frame_times(opened: OpenProject, *, video: Index) -> Response:
    packet, times = Packet(), queries.frame_times(opened.project, video)
    return packet.response({"times": packet.attach(times.astype("<f8").tobytes())})


def tiles_view(
    opened: OpenProject,
    *,
    spots: list[Spot],
    side: Annotated[int, pydantic.Field(ge=16, le=1024)],
    crop: dict[Literal["size", "pad", "fit"], Plain] | None = None,
) -> Response:
    """The tiles of one or more of the spots. Each has an image or a problem; the page asks again for the rest.

    `crop` has settings to use in place of the saved ones.
    """
    places, packet = [(spot.video, spot.frame, spot.xyxy) for spot in spots], Packet()
    settings = queries.saved_settings(opened.project.store).updated(dict((crop or {}).items()))
    made = opened.previews.tiles(places, side, settings)
    images = {row: tile for row, tile in made.items() if isinstance(tile, bytes)}
    subjects = queries.subject_in_crop(opened.project, [places[row] for row in images], settings)
    tiles: list[dict[str, Any]] = [
        {"row": row, "image": packet.attach(image), "subject": subject}
        for (row, image), subject in zip(images.items(), subjects, strict=True)
    ]
    tiles += [{"row": row, "problem": problem} for row, problem in made.items() if row not in images]
    return packet.response({"tiles": tiles})


def film_strip(
    opened: OpenProject, *, video: Index, track: Index, slots: Annotated[int, pydantic.Field(ge=1, le=200)]
) -> dict[str, Any]:
    return {"boxes": queries.film_strip(opened.project, video, track, slots)}


def steps(opened: OpenProject) -> dict[str, Any]:
    """Which steps of the way through have been taken."""
    return {
        "cleaned": queries.is_cleaned(opened.project),
        "toLabel": queries.tracks_to_label(opened.project),
        "toCheck": queries.frames_to_check(opened.project),
        "checked": queries.has_spot_check(opened.project),
    }


def identities(opened: OpenProject) -> dict[str, Any]:
    return {"passes": queries.shared_identities(opened.project)}


def _as_in_clips(opened: OpenProject, boxes: list[dict[str, Any]], own: Windows, settings: ExportSettings) -> Windows:
    """Give each box of a frame its clip's window in place of its own, and mark whether it is in a `clip`."""
    tracks = [box["track"] for box in boxes[:MAX_CROPS] if box["track"] is not None]
    clips = queries.clip_windows(opened.project, boxes[0]["video"], boxes[0]["frame"], tracks, settings)
    columns = {name: column.copy() for name, column in vars(own).items()}
    for row, box in enumerate(boxes):
        box["clip"] = box["track"] in clips
        if box["clip"]:
            for name, column in columns.items():
                column[row] = getattr(clips[box["track"]], name)[0]
    return Windows(**columns)


def _crop_fields(crops: FrameCrops, row: int, packet: Packet) -> dict[str, Any]:
    window = {name: getattr(crops.windows, name)[row].item() for name in WINDOW_FIELDS}
    return {"window": None if crops.windows.empty[row] else window, "crop": packet.attach(crops.files[row])}
