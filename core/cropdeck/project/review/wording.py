"""Proposals as questions in words."""

import string
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import numpy.typing as npt
import pandas as pd

from cropdeck._util.arrays import Ints
from cropdeck._util.wording import counted
from cropdeck.boxes.table import NO_BOX, NO_TRACK, class_label
from cropdeck.project.catalog import Catalog
from cropdeck.project.review.pairs import goes_on, pairs_of
from cropdeck.project.review.questions import ranked, search, standing
from cropdeck.project.review.stakes import dataset_of, outlook_of
from cropdeck.project.saved.classes import class_names_of
from cropdeck.project.storage.store import Store
from cropdeck.repair.proposals.table import ODD_LABEL, RECURRING

LISTED = ["box", "reason", "other_box", "text", "fix", "crops", "probability", "score", "video", "frame", "track"]
# For each reason, the question and the fix.
_WORDS = {
    "same_object": ("{name} and {other}{elsewhere} may be one object", "{join}"),
    "id_switch": ("{name} may be another object from frame {frame}", "Split the track at frame {frame}"),
    "doubled": ("{name} doubles {other} on {frames}", "Reject {boxes} of {name}"),
    "jump": ("{name} leaves its path on {frames}", "Reject {boxes} off the path"),
    "short_track": ("{name} is seen on only {frames}", "Reject {boxes} of {name}"),
    "rare_class": ("{name} may be no real object", "Reject {boxes} of {name}"),
    "recurring": ("{label} is seen {spot}", "Reject {boxes} at this spot"),
    "edge": ("{name} is cut by the frame's edge on {frames}", "Reject {boxes} of {name}"),
    "class_flicker": ("{track} is labelled {label} on {frames}", "Relabel {boxes} as {value}"),
    "gap": ("{name} is missing on {frames}", "Fill in {boxes}"),
    "missed": ("{name} may be in view without a box on {frames}", "Add {boxes} to {name}"),
    "odd_label": ("{odd_text}", "{odd_fix}"),
}


def suspects_table(store: Store, catalog: Catalog) -> pd.DataFrame:
    """`project.suspects`. Its `attrs` have the `Outlook`, and `notices` that say what could not be analysed."""
    found, dataset = search(store, catalog, analyse=True), dataset_of(store, catalog)
    with store.reading():
        table = in_words(store, catalog, ranked(store, catalog, dataset, standing(store, found)))
    absent = {"other_box": NO_BOX, "track": NO_TRACK}
    table = table.assign(
        **{name: table[name].astype("Int64").mask(table[name] == none) for name, none in absent.items()}
    )
    table.attrs["notices"] = [str(notice) for notice in found.notices]
    table.attrs |= outlook_of(dataset, table["score"].to_numpy())._asdict()
    return table


def outlook_in_words(next_ten: float, all_left: float, worth_answering: int, left: int) -> str:
    """What the next answers are worth, with `left` questions to go, and whether to stop."""
    if not left:
        return ""
    which = "The next ten answers" if left > 10 else f"The {left} answers left" if left > 1 else "One more answer"
    verdict = "" if worth_answering else "You can stop here. "
    # On long footage ten answers change little although much may be wrong, and the user should know that.
    some, whole = _share_in_words(next_ten), _share_in_words(all_left)
    rest = "" if whole == some else f", and all {left:,} {whole}"
    return f"{verdict}{which} would put right {some} of the dataset{rest}."


def _share_in_words(share: float) -> str:
    if share < 0.001:
        return "under 0.1%" if share else "none"
    return f"about {share:.0%}" if share >= 0.01 else f"about {np.floor(share * 1000) / 10:g}%"


def in_words(store: Store, catalog: Catalog, table: pd.DataFrame) -> pd.DataFrame:
    """The LISTED columns of some ranked proposals. They can be many, so whole columns are worded at once."""
    pairs, videos = pairs_of(table), [entry.name for entry in catalog.entries()]
    with store.reading() as columns:
        video, frame, track, classes = (columns[name][pairs] for name in ("video", "frame", "track", "class_id"))
        is_near, names = goes_on(columns, catalog, pairs), class_names_of(store)
    label, other_label, value = (
        _worded(ids, lambda one: class_label(one, names)) for ids in (*classes.T, table["value"].to_numpy())
    )
    number, other_number = ((" #" + _as_text(side)).where(side != NO_TRACK, "") for side in track.T)
    is_odd, crops = (table["reason"] == ODD_LABEL).to_numpy(np.bool_), table["crops"].to_numpy()
    odd = dict(enumerate(table["new"][is_odd], 1))
    is_spot = (table["reason"] == RECURRING).to_numpy(np.bool_)
    spots = ["", *(spot.text for spot in table["new"][is_spot])]
    facts = {
        "name": label + number,
        "other": other_label + other_number,
        "label": label,
        "value": value,
        "track": value + number,
        "elsewhere": _worded(video[:, 1], lambda one: f" of {videos[one]}").where(video[:, 0] != video[:, 1], ""),
        "join": _worded(is_near, lambda near: "Join them into one track" if near else "Give them one identity"),
        "frame": _as_text(frame.max(axis=1)),
        "frames": _worded(crops, lambda count: counted(count, "frame")),
        "boxes": _worded(crops, lambda count: counted(count, "box")),
        "spot": _worded(is_spot.cumsum() * is_spot, spots.__getitem__),
        "odd_text": _worded(is_odd.cumsum() * is_odd, lambda one: odd[one].text if one else ""),
        "odd_fix": _worded(is_odd.cumsum() * is_odd, lambda one: odd[one].fix if one else ""),
    }
    by_reason = [(_WORDS[str(reason)], np.asarray(rows)) for reason, rows in table.groupby("reason").indices.items()]
    text, fix = (
        pd.concat([label.iloc[:0], *(_filled(words[part], facts, rows) for words, rows in by_reason)])
        for part in range(2)
    )
    return table.assign(
        reason=table["reason"].astype(str),
        text=text.sort_index().array,
        fix=fix.sort_index().array,
        probability=table["chance"],
        video=video[:, 0].astype(np.int64),
        frame=frame[:, 0],
        track=track[:, 0],
    )[LISTED]


def _worded(values: npt.NDArray[Any], word: Callable[[Any], str]) -> pd.Series:
    """`word` of each value, worked out once for each distinct one."""
    at, distinct = pd.factorize(values)
    return pd.Series(pd.array([word(one) for one in distinct.tolist()], "string").take(at))


def _as_text(numbers: Ints) -> pd.Series:
    return pd.Series(numbers, dtype="int64[pyarrow]").astype("string")


def _filled(template: str, facts: Mapping[str, pd.Series], rows: npt.NDArray[Any]) -> pd.Series:
    """`template.format` for these rows of the facts."""
    text = pd.Series("", rows, "string")
    for literal, name, _, _ in string.Formatter().parse(template):
        text = text + literal + (facts[name].take(rows) if name else "")
    return text
