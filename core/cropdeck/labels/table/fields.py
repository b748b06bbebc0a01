"""Read a box's class, track, identity, attributes, confidence and rejection. A box with a bad cell is kept."""

import numpy as np
import pandas as pd

from cropdeck._util.arrays import Floats, Ints, Mask
from cropdeck._util.wording import some_of
from cropdeck.boxes.attributes import PREFIX
from cropdeck.boxes.table import NO_CLASS, NO_IDENTITY, NO_TRACK
from cropdeck.labels.attributes import Found, attribute_table
from cropdeck.labels.limits import MAX_CLASS_ID, MAX_TRACK_ID
from cropdeck.labels.parsing.rows import is_whole
from cropdeck.labels.table.columns import IDENTITY, Roles, plain
from cropdeck.labels.table.sheet import Sheet, is_mostly_text, numbers, words

YES = {"1", "1.0", "true", "yes", "y"}
MAX_IDENTITY = 10**9


def read_classes(sheet: Sheet, roles: Roles, decimal_mark: str) -> tuple[Ints, dict[int, str]]:
    """Each row's class, and the classes' names. Names without a number get the next free ones, in sorted order."""
    for role in ("class_id", "class"):
        for column in list(roles.candidates.get(role, ())):
            fitting = "class_name" if is_mostly_text(sheet.columns[column]) else "class_id"
            if fitting != role:
                roles.move(column, role, fitting)
    class_id = np.full(len(sheet.kept), NO_CLASS, np.int64)
    if (id_column := roles.take("class_id")) is not None:
        class_id = _ids(sheet, id_column, MAX_CLASS_ID, decimal_mark)
    if (name_column := roles.take("class_name")) is None:
        return class_id, dict(sheet.class_names) if id_column is not None else {}

    codes, distinct = words(sheet.columns[name_column])
    named = sheet.kept & (codes >= 0)
    both = named & (class_id != NO_CLASS)
    pairs = pd.Series(class_id[both] * len(distinct) + codes[both]).value_counts(sort=False)
    names: dict[int, str] = {}
    id_of_code = np.full(len(distinct), NO_CLASS, np.int64)
    clashes = []
    for pair in pairs.sort_values(ascending=False, kind="stable").index.tolist():
        number, code = divmod(pair, len(distinct))
        if names.setdefault(number, distinct[code]) != distinct[code]:
            clashes.append(f"{number} is {names[number]!r} and also {distinct[code]!r}")
        if id_of_code[code] == NO_CLASS:
            id_of_code[code] = number
    if clashes:
        sheet.report.warn("classes", f"Class {some_of(clashes)}. The numbers were kept, each with its commonest name.")

    unnumbered = named & ~both
    new = sorted(
        (c for c in np.unique(codes[unnumbered]).tolist() if id_of_code[c] == NO_CLASS), key=distinct.__getitem__
    )
    for number, code in enumerate(new, start=int(class_id.max()) + 1):
        names[number], id_of_code[code] = distinct[code], number
    class_id[unnumbered] = id_of_code[codes[unnumbered]]
    _warn_of_lookalikes(sheet, names)
    return class_id, dict(sorted(names.items()))


def read_tracks(sheet: Sheet, roles: Roles, picture: Ints, decimal_mark: str) -> Ints:
    """Each row's track. `picture` has one value for each frame of each video."""
    untracked = np.full(len(sheet.kept), NO_TRACK, np.int64)
    if (column := roles.find("track")) is None:
        return untracked
    name, cells = sheet.names[column], sheet.columns[column]
    is_text = is_mostly_text(cells)
    track = words(cells).codes if is_text else _ids(sheet, column, MAX_TRACK_ID, decimal_mark)
    tracked = sheet.kept & (track != NO_TRACK)
    doubled = np.zeros_like(tracked)
    doubled[tracked] = pd.DataFrame({"picture": picture[tracked], "track": track[tracked]}).duplicated()
    if plain(name) == "id" and "track" not in roles.named:
        counts_rows = len(np.unique(picture[tracked])) > 1 and pd.Series(track[tracked]).is_unique
        if counts_rows or sheet.share(doubled) > 0.1:
            why = "no value comes twice" if counts_rows else "its values repeat within frames"
            sheet.report.note(
                "tracks", f"{name} was not read as a track, because {why}. If it is one, give --columns track={name}."
            )
            return untracked
    roles.take("track")
    if is_text:
        sheet.report.note("tracks", f"Tracks: the names in {name} were numbered from 0, in order of appearance.")
    if doubled.any():
        sheet.report.warn(
            "repeats",
            f"A track occurs twice in one frame ({sheet.some(doubled)}). All were kept. "
            "Check that the table holds one run over one video, or name its video column with --columns video=NAME.",
        )
    return track


def read_identities(sheet: Sheet, roles: Roles, videos: Ints, tracks: Ints, decimal_mark: str) -> dict[str, Ints]:
    """The `identity` column, if the table has one beside its tracks. Numbers from 1 stay, and names get numbers."""
    if (column := roles.find(IDENTITY)) is None or column in roles.used or (tracks == NO_TRACK).all():
        return {}
    roles.take(IDENTITY)
    given, bad = numbers(sheet.columns[column], decimal_mark)
    given[given == -1] = np.nan
    if bad.any():
        codes = words(sheet.columns[column]).codes
        given[:] = np.where(bad | ~np.isnan(given), codes + 1, np.nan)
    elif not (is_whole(given, 1, MAX_IDENTITY) | np.isnan(given)).all():
        given[:] = pd.Series(given).rank(method="dense").to_numpy()
    given[~sheet.kept | (tracks == NO_TRACK)] = np.nan
    first = pd.Series(given).groupby([videos, tracks]).transform("first").fillna(NO_IDENTITY).to_numpy(np.int64)
    if (differing := ~np.isnan(given) & (given != first)).any():
        sheet.report.warn("identities", f"A track changes its identity ({sheet.some(differing)}). It keeps its first.")
    return {IDENTITY: first}


def read_attributes(sheet: Sheet, roles: Roles) -> dict[str, pd.Categorical]:
    columns = {role: roles.take(role) for role in roles.candidates if role.startswith(PREFIX)}
    found = (
        Found(role.removeprefix(PREFIX), *words(sheet.columns[column]), declared=())
        for role, column in columns.items()
        if column is not None
    )
    return attribute_table(found, sheet.report)


def read_confidence(sheet: Sheet, roles: Roles, decimal_mark: str) -> Floats:
    if (column := roles.take("confidence")) is None:
        return np.full(len(sheet.kept), np.nan)
    values, bad = numbers(sheet.columns[column], decimal_mark)
    _warn_of_bad_cells(sheet, column, bad, "a number")
    values[values == -1] = np.nan
    if sheet.share(beyond := (values < 0) | (values > 1)):
        sheet.report.warn(
            "confidence", f"{sheet.names[column]} is not from 0 to 1 in {sheet.some(beyond)}. It was kept as it is."
        )
    return values


def read_rejected(sheet: Sheet, roles: Roles) -> Mask:
    rejected: Mask
    if sheet.tool and sheet.tool.flag in sheet.names:
        column = sheet.names.index(sheet.tool.flag)
        roles.used[column], rejected = "ignore flag", numbers(sheet.columns[column], ",").values == 0
    elif (found := roles.take("rejected")) is not None:
        column, (codes, distinct) = found, words(sheet.columns[found])
        rejected = np.array([*(word.lower() in YES for word in distinct), False])[codes]
    else:
        return np.zeros_like(sheet.kept)
    if sheet.share(rejected):
        sheet.report.note("rejected", f"Rejected, as {sheet.names[column]} says: {sheet.some(rejected)}.")
    return rejected


def _ids(sheet: Sheet, column: int, highest: int, decimal_mark: str) -> Ints:
    """Whole numbers, with -1 for unknown."""
    values, bad = numbers(sheet.columns[column], decimal_mark)
    whole = is_whole(values, 0, highest)
    bad |= ~whole & ~np.isnan(values) & (values != -1)
    _warn_of_bad_cells(sheet, column, bad, f"a whole number from 0 to {highest:,}")
    return np.where(whole, values, -1).astype(np.int64)


def _warn_of_bad_cells(sheet: Sheet, column: int, bad: Mask, expected: str) -> None:
    if sheet.share(bad):
        sheet.report.warn(
            "bad_cells",
            f"{sheet.cell(column, sheet.first(bad))}, not {expected} ({sheet.some(bad)}). It was left unknown.",
        )


def _warn_of_lookalikes(sheet: Sheet, names: dict[int, str]) -> None:
    first: dict[str, str] = {}
    alike = [
        f"{other!r} and {name!r}"
        for name in names.values()
        if (other := first.setdefault(plain(name) or name, name)) != name
    ]
    if alike:
        sheet.report.warn(
            "classes", f"{some_of(alike)} were read as different classes. If they are one, spell them alike."
        )
