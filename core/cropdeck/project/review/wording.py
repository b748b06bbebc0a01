"""Proposals as questions in words."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from cropdeck._util.wording import counted
from cropdeck.boxes.table import NO_BOX, NO_TRACK, class_label
from cropdeck.project.catalog import Catalog
from cropdeck.project.classes import class_names_of
from cropdeck.project.review.pairs import goes_on
from cropdeck.project.review.questions import pairs_of, ranked, search, standing
from cropdeck.project.storage.store import Store

LISTED = ["box", "reason", "other_box", "text", "fix", "crops", "probability", "score", "video", "frame", "track"]
# For each reason, the question and the fix.
_WORDS = {
    "same_object": ("{name} and {other}{elsewhere} may be one object", "{join}"),
    "id_switch": ("{name} may be another object from frame {frame}", "Split the track at frame {frame}"),
    "doubled": ("{name} doubles {other} on {frames}", "Reject {boxes} of {name}"),
    "jump": ("{name} leaves its path on {frames}", "Reject {boxes} off the path"),
    "short_track": ("{name} is seen on only {frames}", "Reject {boxes} of {name}"),
    "rare_class": ("{name} may be no real object", "Reject {boxes} of {name}"),
    "edge": ("{name} is cut by the frame's edge on {frames}", "Reject {boxes} of {name}"),
    "class_flicker": ("{track} is labelled {label} on {frames}", "Relabel {boxes} as {value}"),
    "gap": ("{name} is missing on {frames}", "Fill in {boxes}"),
    "odd_label": ("{new.text}", "{new.fix}"),
}


def list_questions(store: Store, catalog: Catalog) -> pd.DataFrame:
    """`project.suspects`. Its `attrs["notices"]` say what could not be analysed."""
    found = search(store, catalog, analyse=True)
    with store.reading():
        table = in_words(store, catalog, ranked(store, standing(store, found)))
    absent = {"other_box": NO_BOX, "track": NO_TRACK}
    table = table.assign(
        **{name: table[name].astype("Int64").mask(table[name] == none) for name, none in absent.items()}
    )
    table.attrs["notices"] = [str(notice) for notice in found.notices]
    return table


def in_words(store: Store, catalog: Catalog, table: pd.DataFrame) -> pd.DataFrame:
    """The LISTED columns of some ranked proposals."""
    pairs, videos = pairs_of(table), [entry.name for entry in catalog.entries()]
    with store.reading() as columns:
        video, frame, track, classes = (columns[name][pairs] for name in ("video", "frame", "track", "class_id"))
        is_near, names = goes_on(columns, catalog, pairs), class_names_of(store)
    facts = [one.tolist() for one in (table["reason"], table["crops"], table["value"], table["new"], is_near)]
    words = [
        _words(*row, names, videos)
        for row in zip(*facts, *(one.tolist() for one in (video, frame, track, classes)), strict=True)
    ]
    return table.assign(
        reason=table["reason"].astype(str),
        text=pd.array([text for text, _ in words], dtype="string"),
        fix=pd.array([fix for _, fix in words], dtype="string"),
        probability=table["chance"],
        video=video[:, 0].astype(np.int64),
        frame=frame[:, 0],
        track=track[:, 0],
    )[LISTED]


def _words(*row: Any) -> tuple[str, str]:
    reason, crops, class_id, new, is_near, video, frame, track, classes, names, videos = row
    numbers = ["" if one == NO_TRACK else f" #{one}" for one in track]
    facts: Mapping[str, object] = {
        "name": (label := class_label(classes[0], names)) + numbers[0],
        "other": class_label(classes[1], names) + numbers[1],
        "label": label,
        "value": (value := class_label(class_id, names)),
        "track": value + numbers[0],
        "elsewhere": "" if video[0] == video[1] else f" of {videos[video[1]]}",
        "join": "Join them into one track" if is_near else "Give them one identity",
        "frame": max(frame),
        "frames": counted(crops, "frame"),
        "boxes": counted(crops, "box"),
        "new": new,
    }
    text, fix = _WORDS[reason]
    return text.format_map(facts), fix.format_map(facts)
