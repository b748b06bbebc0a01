"""For a table whose layout is not known: a guess at its columns' roles, and the message that offers it."""

import re
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from cropdeck._util.arrays import Floats
from cropdeck.errors import CropdeckError
from cropdeck.labels.matching.names import PICTURE_SUFFIX, VIDEO_SUFFIX
from cropdeck.labels.parsing.rows import is_whole
from cropdeck.labels.table.columns import BOX_NAMES, EXAMPLE, PLACES, meaning
from cropdeck.labels.table.sheet import Sheet, as_text, four_numbers, numbers

ROWS_STUDIED = 500
MAX_CELLS_SHOWN, MAX_CELL_LENGTH = 24, 40
# A time in whole numbers rises as frame numbers do.
NOT_A_COUNT = re.compile(r"time|date|stamp|nanos|(?<![a-z])(?:(?:milli|micro)?sec(?:ond)?s?|[mnu]s|pts)(?![a-z])", re.I)


class ColumnsError(CropdeckError):
    """The labels are rows and columns, but which column is which must be said."""


def unknown_layout(sheet: Sheet, problem: str, *, has_frames: bool) -> ColumnsError:
    """`has_frames` says that the files' names give the frames."""
    roles = guess_roles(sheet, has_frames=has_frames)
    has_box = any(role in BOX_NAMES or role == "box" for role in roles.values())
    start = columns_option(sheet.names, roles)
    start = f'--columns "{start}"' if re.search(r"[^\w,=.-]", start) else f"--columns {start}"
    return ColumnsError(
        f"{problem} Its first row is: {first_row(sheet)}. Say which column is which, by names or by positions from 1. "
        + (f"A guess to start from: {start}" if has_box else f"The form is: {EXAMPLE}")
    )


def first_row(sheet: Sheet) -> str:
    """For a message, with the columns' names if they have any."""
    pairs = [pair for pair in zip(sheet.names, first_rows(sheet, 1)[0], strict=True) if pair[0] not in PLACES]
    cells = [cell if is_headerless(sheet.names) else f"{name[:MAX_CELL_LENGTH]}={cell}" for name, cell in pairs]
    return " | ".join(cells[:MAX_CELLS_SHOWN]) + " | ..." * (len(cells) > MAX_CELLS_SHOWN)


def first_rows(sheet: Sheet, count: int) -> list[list[str]]:
    columns = [as_text(cells[:count]).to_pylist() for cells in sheet.columns]
    return [[(cell or "").strip()[:MAX_CELL_LENGTH] for cell in row] for row in zip(*columns, strict=True)]


def is_headerless(names: Sequence[str]) -> bool:
    return all(name in PLACES or name == f"column {at}" for at, name in enumerate(names, start=1))


def columns_option(names: Sequence[str], roles: Mapping[int, str]) -> str:
    """The value of --columns that gives these columns these roles, and the other columns none."""
    if is_headerless(names):
        given = [at for at in roles if names[at] not in PLACES]
        return ",".join(roles.get(at, "-") for at in range(max(given, default=0) + 1))
    pairs = {
        role: names[at]
        if re.fullmatch(r"[^\W\d][\w. ]*\w|[^\W\d]", names[at]) and names.count(names[at]) == 1
        else f"#{at + 1}"
        for at, role in sorted(roles.items())
    }
    for at, name in enumerate(names):
        if at not in roles and name not in PLACES and (found := meaning(name)):
            pairs.setdefault(found[0], "-")
    return ",".join(f"{role}={name}" for role, name in pairs.items())


def guess_roles(sheet: Sheet, *, has_frames: bool) -> dict[int, str]:
    """Names count first. The box is the four neighbours that look most like one, and the rest go by their content."""
    step = len(sheet.kept) // ROWS_STUDIED + 1
    columns = {at: cells[::step] for at, cells in enumerate(sheet.columns) if sheet.names[at] not in PLACES}
    roles: dict[int, str] = {}
    for at in columns:
        found = meaning(sheet.names[at])
        if found and found[0] not in (*BOX_NAMES, *roles.values()):
            roles[at] = found[0]
    read = {at: numbers(cells).values for at, cells in columns.items() if at not in roles}
    numeric = {at: values for at, values in read.items() if np.isfinite(values).mean() > 0.5}
    if "box" not in roles.values():
        packed = (at for at in read if np.isfinite(four_numbers(columns[at])[0].values).mean() > 0.5)
        sides = {at: values for at, values in numeric.items() if not _counts_up(values)}
        box = _box_by_last_words(sheet, numeric) or _box_among(sides) or _box_among(numeric)
        roles |= box or dict.fromkeys(list(packed)[:1], "box")
    for at in sorted(read.keys() - roles.keys()):
        if NOT_A_COUNT.search(sheet.names[at]):
            continue
        if at in numeric:
            fitting = _number_roles(numeric[at], has_frames=has_frames, has_names=len(numeric) < len(read))
        else:
            text = str(as_text(columns[at])[0].as_py())
            fitting = (
                []
                if re.fullmatch(r"[0-9][0-9:.,/ TZ+-]*s?", text)
                else [
                    "image" if PICTURE_SUFFIX.search(text) else "video" if VIDEO_SUFFIX.search(text) else "class_name"
                ]
            )
        taken = {"class_name" if role == "class" else role for role in roles.values()}
        taken |= {"frame"} if "image" in taken else set()
        if role := next((role for role in fitting if role not in taken), None):
            roles[at] = role
    return _without_contradictions(sheet, roles, has_frames=has_frames)


def _box_by_last_words(sheet: Sheet, numeric: Mapping[int, Floats]) -> dict[int, str]:
    """`normalized_box.left` and its like, in any order."""
    found = {at: meaning(re.split(r"[._ ]", sheet.names[at])[-1]) for at in numeric}
    columns = {role[0]: at for at, role in found.items() if role}
    forms = ("x1 y1 x2 y2", "x1 y1 w h", "cx cy w h", "x y w h")
    return next(
        ({columns[role]: role for role in form} for form in map(str.split, forms) if columns.keys() >= {*form}), {}
    )


def _without_contradictions(sheet: Sheet, roles: dict[int, str], *, has_frames: bool) -> dict[int, str]:
    """A track has one box a frame. If the guess gives it more, either column may be the wrong one."""
    frame, track = ([at for at in roles if roles[at] == role] for role in ("frame", "track"))
    if has_frames or not (frame and track) or {"video", "file", "image"} & {*roles.values()}:
        return roles
    places = pd.DataFrame({at: numbers(sheet.columns[at]).values for at in (frame[0], track[0])}).dropna()
    if places[places[track[0]] >= 0].duplicated().sum() <= 0.1 * len(places):
        return roles
    return {at: role for at, role in roles.items() if at not in places or meaning(sheet.names[at])}


def _counts_up(values: Floats) -> bool:
    """Whole numbers that rise from 0 or 1 are frames or ids, although they grow as large as pixels."""
    return bool(is_whole(values).all() and 0 <= values[0] <= 1 < values[-1] and (np.diff(values) >= 0).all())


def _number_roles(values: Floats, *, has_frames: bool, has_names: bool) -> list[str]:
    is_full, values = np.isfinite(values).mean() > 0.9, values[np.isfinite(values)]
    if not is_whole(values).all():
        return ["confidence"] if ((values >= 0) & (values <= 1)).all() else []
    if has_frames:
        return ["track"] if has_names else ["class_id", "track"]
    frame = ["frame"] if is_full and values.min() >= 0 else []
    return [*frame, "track"] if has_names or values.max() < 0 else [*frame, "track", "class_id"]


def _box_among(numeric: Mapping[int, Floats]) -> dict[int, str]:
    """Pixels are larger than the numbers round them. Fractions make boxes that stay within the frame."""
    best: tuple[float, int, str] | None = None
    for start in numeric:
        if any(start + at not in numeric for at in range(4)):
            continue
        values = np.column_stack([numeric[start + at] for at in range(4)])
        if not len(values := values[np.isfinite(values).all(axis=1)].clip(-1e9, 1e9)):
            continue
        first, second = values[:, :2], values[:, 2:]
        are_corners = (second > first).all(axis=1).mean() > 0.95
        if (score := float(np.median(values, axis=0).min())) > 1:
            form = "x1 y1 x2 y2" if are_corners else "x1 y1 w h"
        elif values.max() <= 2 and not is_whole(values).all(axis=0).any():
            inside = (np.abs(first - 0.5) + second / 2 <= 0.501).all(axis=1).mean()
            score, form = (1.0, "x1 y1 x2 y2") if are_corners and inside < 1 else (inside, "cx cy w h")
        else:
            continue
        if best is None or score >= best[0]:
            best = score, start, form
    return dict(enumerate(best[2].split(), start=best[1])) if best else {}
