"""A spot check's samples as the page shows them."""

from typing import Any

import numpy as np
import pandas as pd

from cropdeck._util.options import Plain
from cropdeck.boxes.table import NO_CLASS, NO_TRACK, corners_of
from cropdeck.export.spot_check import content_settings
from cropdeck.project.output.spot_check import SpotCheck
from cropdeck.project.project import Project
from cropdeck.project.queries.boxes import in_output
from cropdeck.project.saved.settings import saved_settings
from cropdeck.project.saved.spot_checks import saved_spot_checks, with_present_names

PICTURES_OF_CLIP = 5


def has_saved_settings(project: Project, check: SpotCheck) -> bool:
    """Whether the check was drawn with the settings that an export would have now."""
    drawn_with = with_present_names(project.store, check.population.settings, check.slots)
    return content_settings(saved_settings(project.store), project.class_names) == drawn_with


def has_spot_check(project: Project) -> bool:
    """Whether one was finished with the settings that an export would have now."""
    with project.store.reading():
        checked = [result["population"]["settings"] for result in saved_spot_checks(project.store)]
        return bool(checked) and content_settings(saved_settings(project.store), project.class_names) in checked


def spot_check_crop(check: SpotCheck) -> dict[str, Plain] | None:
    """For clips and frames, whose tiles have their windows as corners, the crop settings that cut exactly those."""
    if check.unit == "crop":
        return None
    if check.unit == "frame":
        return {"size": "native", "pad": 0}
    return {"pad": 0, "fit": "letterbox" if check.settings.fit == "expand" else check.settings.fit}


def spot_check_samples(check: SpotCheck) -> list[dict[str, Any]]:
    """Each sample's `number`, `label` and `tiles`. Those of clips and frames have `outlines`, in output pixels."""
    length = check.settings.clip_length or 1
    shown = np.unique(np.linspace(0, length - 1, PICTURES_OF_CLIP).round().astype(int))
    samples = []
    for number in range(check.count):
        boxes = check.boxes[check.boxes["sample"] == number]
        tiles = [_tile(check, row, boxes) for row in (number * length + shown).tolist()]
        label = "" if check.unit == "frame" else boxes["label"].iloc[0]
        samples.append({"number": number, "label": label, "tiles": tiles})
    return samples


def _tile(check: SpotCheck, row: int, boxes: pd.DataFrame) -> dict[str, Any]:
    crop, window = check.crops.iloc[[row]], check.windows[[row]]
    tile = {"video": crop["video"].item(), "frame": crop["frame"].item(), "track": None, "classId": NO_CLASS}
    if check.unit != "frame":
        track = crop["track"].item()
        tile |= {"id": crop.index.item(), "classId": crop["class_id"].item()}
        tile |= {"track": None if track == NO_TRACK else track, "xyxy": corners_of(crop)[0].tolist()}
    if check.unit != "crop":
        corners = in_output(corners_of(boxes if check.unit == "frame" else crop), window).round(1)
        tile["xyxy"] = np.concatenate([window.x, window.y, window.x + window.w, window.y + window.h]).tolist()
        tile["size"] = [window.out_w.item(), window.out_h.item()]
        tile["grey"] = check.grey[tile["video"]].tolist()
        tile["outlines"] = [
            {"label": label, "xyxy": xyxy} for label, xyxy in zip(boxes["label"], corners.tolist(), strict=True)
        ]
    return tile
