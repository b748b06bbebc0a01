"""When a folder's photos were taken, by their EXIF."""

from datetime import UTC, datetime
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image

from cropdeck._util.arrays import Floats, Ints, evenly
from cropdeck._util.progress import tracked
from cropdeck.analysis.steps import MAX_GAP_S, Clock
from cropdeck.boxes.groups import changes, places_in_runs
from cropdeck.video import Video

_PROBED = 50
_FORMATS = ("JPEG", "PNG", "TIFF", "WEBP", "AVIF")
_TAGS = ExifTags.Base


def exif_times(folder: Video) -> Floats:
    """Seconds since 1970 for each photo, or NaN. A folder of frames is known by a few of them, and not read through."""
    probed = evenly(np.arange(folder.frame_count), _PROBED)
    if all(np.isnan(_taken(folder.path / folder.image_names[frame])) for frame in probed):
        return np.full(folder.frame_count, np.nan)
    return np.array([_taken(folder.path / name) for name in tracked(folder.image_names, "Reading times", "image")])


def photo_clock(taken: Floats, sizes: Ints, fps: float) -> Clock:
    """Times that ascend from 0 in the folder's order, even where the camera's clock goes back or a photo has none."""
    place, count = places_in_runs(np.cumsum(changes(taken)))
    # Photos with one time share what is left of its second. More than a camera can take have had their EXIF copied.
    room = np.floor(taken) + 1 - taken
    following = np.append(taken, np.nan)[np.arange(len(taken)) - place + count] - taken
    room = np.where(following > 0, np.minimum(room, following), room)
    taken = np.where(count > max(fps, 30), np.nan, taken - np.floor(np.nan_to_num(taken).max()) + room * place / count)
    gaps, is_timed = np.diff(taken), np.isfinite(taken)
    is_real = is_timed[:-1] | is_timed[1:]
    gaps = np.where(is_real, np.where(gaps > 0, gaps, np.fmax(-gaps, 2 * MAX_GAP_S)), 1 / fps)
    times_s = np.append(0, np.cumsum(gaps)) if is_real.any() else np.arange(len(taken)) / fps
    is_apart = (is_real & (gaps > MAX_GAP_S)) | np.diff(sizes, axis=0).any(axis=1)
    return Clock(times_s, is_real, is_apart, is_video=False)


def _taken(path: Path) -> float:
    try:
        if not path.is_file():  # A pipe would never open.
            return np.nan
        with Image.open(path, formats=_FORMATS) as image:
            # A PNG's own `getexif` would decode it.
            exif = Image.Image.getexif(image)
            tags = {**exif, **exif.get_ifd(ExifTags.IFD.Exif)}
        is_original = _TAGS.DateTimeOriginal in tags
        text = tags[_TAGS.DateTimeOriginal if is_original else _TAGS.DateTime]
        digits = str(tags.get(_TAGS.SubsecTimeOriginal if is_original else _TAGS.SubsecTime, "")).strip("\0 ")
        moment = datetime.strptime(text[:19], "%Y:%m:%d %H:%M:%S").replace(tzinfo=UTC)
        return moment.timestamp() + (float(f"0.{digits}") if digits.isdecimal() else 0)
    except Exception:  # Pillow's parsers raise many kinds for bad bytes.
        return np.nan
