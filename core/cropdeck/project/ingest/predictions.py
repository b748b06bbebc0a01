"""Read a model's predictions for the crops of an export, and keep them beside the labels."""

import io
import os
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd

from cropdeck._util.access import check_allowed
from cropdeck._util.arrays import Floats, Ints, Mask
from cropdeck._util.names import composed
from cropdeck._util.notices import Notice, info
from cropdeck._util.paths import printable
from cropdeck._util.text import read_text
from cropdeck._util.wording import counted, some_of
from cropdeck.analysis.hub import first_line
from cropdeck.errors import CropdeckError
from cropdeck.plan.sample_names import class_folders
from cropdeck.project.saved.attributes import UNSET, attribute_named
from cropdeck.project.saved.classes import all_classes
from cropdeck.project.saved.opinions import codes_by_value, codes_of, has_predictions, save_predictions
from cropdeck.project.storage.store import Store

GivenPredictions = pd.DataFrame | str | os.PathLike[str] | None
# Raises for the first row that is marked, with its cell in the named column, and the given problem.
Refuse = Callable[[Mask, str, str], None]

# A crop's name ends in its frame and its box's id, whichever folder it is in by now.
_CROP_NAME = r"_(?P<frame>\d{6,15})_(?P<box>\d{1,15})(?:\.\w+)?$"


def add_predictions(store: Store, given: GivenPredictions, attribute: str | None) -> list[Notice]:
    """Save the predictions, or with None remove them, as one undo step. If a row is refused, nothing has changed."""
    what = attribute or "class"
    if given is None:
        with store.step(f"Remove the predictions of the {what}") as step:
            if has_predictions(store, attribute):
                save_predictions(store, step, attribute, none := np.zeros(0, np.int64), none, np.zeros(0))
        return []
    table, place = (given, "The table") if isinstance(given, pd.DataFrame) else _read(given)
    if not ({"value", "score"} <= set(table) and {"box", "path"} & set(table) and table.columns.is_unique):
        raise CropdeckError(
            f"{place} needs one column each of value, score, and box or path. It has {some_of(list(table)) or 'none'}."
        )
    if table.empty:
        raise CropdeckError(f"{place} has no predictions. Give it a row for each crop.")

    def refuse(is_bad: Mask, column: str, problem: str) -> None:
        if len(rows := np.flatnonzero(is_bad)):
            where = f"Row {table.index[rows[0]]} of the table" if table is given else f"{place}:{table.index[rows[0]]}"
            others = f" The same goes for {counted(len(rows) - 1, 'other row')}." * (len(rows) > 1)
            cell = str(table[column].iloc[rows[0]])[-200:]
            raise CropdeckError(printable(f"{where} has the {column} {cell!r}, {problem}{others} Nothing was changed."))

    scores = _numbers(table["score"])
    refuse(~((scores >= 0) & (scores <= 1)), "score", "which is not from 0 to 1. Give a probability.")
    ids = _box_ids(store, table, refuse)
    with store.step(f"Add predictions of the {what}") as step:
        codes, replaces = _codes(store, attribute, table, refuse), has_predictions(store, attribute)
        # A table may have a row for every value of a crop, and the highest score is then its prediction.
        rows = np.argsort(-scores, kind="stable")
        rows = rows[np.unique(ids[rows], return_index=True)[1]]
        save_predictions(store, step, attribute, ids[rows], codes[rows], scores[rows])
        labels = codes_of(store, attribute, ids[rows])
    differing, waiting = int(((labels != UNSET) & (labels != codes[rows])).sum()), int((labels == UNSET).sum())
    text = f"Took predictions for {counted(len(rows), 'box')}{', in place of the earlier ones' * replaces}."
    return [info("predictions", f"{text} Differing from the label: {differing:,}. Without a label: {waiting:,}.")]


def _read(given: object) -> tuple[pd.DataFrame, str]:
    """The table, indexed by line number, and its name."""
    if not isinstance(given, str | os.PathLike):
        raise CropdeckError(f"Give the predictions as a DataFrame or a CSV file, not as {type(given).__name__}.")
    check_allowed(path := Path(given).expanduser())
    if not path.is_file():
        raise CropdeckError(f"{path} is not a file. Choose a CSV file of predictions.")
    try:
        cells = pd.read_csv(
            io.StringIO(read_text(path)), header=None, dtype=str, na_filter=False, skip_blank_lines=False
        )
    except (ValueError, OSError) as error:
        raise CropdeckError(f"{path} does not read as a CSV file ({first_line(error)}). Correct it.") from error
    table = cells.iloc[1:].set_axis(cells.iloc[0].str.strip(), axis=1).set_axis(cells.index[1:] + 1)
    return table[(table != "").any(axis=1)], str(path)


def _numbers(cells: "pd.Series[str]") -> Floats:
    return pd.to_numeric(cells, errors="coerce").to_numpy(np.float64, na_value=np.nan)


def _box_ids(store: Store, table: pd.DataFrame, refuse: Refuse) -> Ints:
    """Each row's box, by its id or its crop's name. One that was rejected or replaced since the export still counts."""
    with store.reading() as columns:
        frames = columns["frame"].copy()
    if "box" in table:
        given = _numbers(table["box"])
        refuse(~np.isin(given, np.arange(len(frames))), "box", "which is no box of this project. Use the manifest's.")
        return given.astype(np.int64)
    named = table["path"].astype(str).str.extract(_CROP_NAME)
    ids = np.nan_to_num(_numbers(named["box"]), nan=len(frames)).astype(np.int64)
    is_known = np.append(frames, -1).take(ids, mode="clip") == _numbers(named["frame"])
    refuse(~is_known, "path", "which names no crop of this project. Give the manifest's column box in its place.")
    return ids


def _codes(store: Store, attribute: str | None, table: pd.DataFrame, refuse: Refuse) -> Ints:
    """Each row's value, by its name or its folder's.

    A number is no id here, since trainers have their own numbering.
    """
    names = all_classes(store) if attribute is None else dict(enumerate(attribute_named(store, attribute).values))
    names = {code: names[code] for code in codes_by_value(store, attribute).values()}
    spellings = [*(class_folders(names, names, spaces=spaces) for spaces in (False, True)), names]
    known = {composed(name): code for spelling in spellings for code, name in spelling.items()}
    cells, distinct = pd.factorize(table["value"].astype(str), use_na_sentinel=False)
    codes = np.array([known.get(composed(str(cell)), UNSET) for cell in distinct], np.int64)[cells]
    cure = f"Use one of {some_of(list(names.values()))}, or add it first." if names else "Add it first."
    refuse(codes == UNSET, "value", f"which is no {'class' if attribute is None else f'value of {attribute}'}. {cure}")
    return codes
