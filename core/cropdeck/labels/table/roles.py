"""Give a table's columns their roles: as the user says, as its tool has them, or by their names."""

import re
from collections import defaultdict
from collections.abc import Mapping

import numpy as np
import pyarrow.compute as pc

from cropdeck._util.wording import some_of
from cropdeck.labels.pairing import PICTURE_SUFFIX, VIDEO_SUFFIX
from cropdeck.labels.table.columns import Roles, match_roles, plain, prefixed
from cropdeck.labels.table.geometry import Shape, find_shape
from cropdeck.labels.table.sheet import Sheet, four_numbers, is_mostly_text, numbers, sample_cells, words
from cropdeck.labels.table.tools import FIFTYONE, NAMED_TOOLS, Tool


def find_roles(sheet: Sheet, mapping: Mapping[str, str]) -> tuple[Roles, Shape | None]:
    """The roles, and the columns that make the box, if some do."""
    sheet.tool = sheet.tool or _find_tool(sheet)
    roles = match_roles(sheet.names, mapping, sheet.source)
    if sheet.tool:
        _follow(sheet, roles, sheet.tool)
    shape = find_shape(roles) or _by_prefix(sheet, roles)
    _settle_name_columns(sheet, roles)
    return roles, shape


def apply_markers(sheet: Sheet, roles: Roles, tool: Tool) -> None:
    """Leave out the rows that mark regions, and empty the cells that stand for unknown."""
    if tool.not_objects and (column := roles.find(tool.not_objects[0])) is not None:
        codes, distinct = words(sheet.columns[column])
        regions = np.array([*(plain(word) == plain(tool.not_objects[1]) for word in distinct), False])[codes]
        if regions.any():
            sheet.report.note("skipped", f"Left out regions to ignore, which are no objects: {sheet.some(regions)}.")
            sheet.kept &= ~regions
    for role, marker in tool.unknown.items():
        if (column := roles.find(role)) is not None:
            cells = sheet.columns[column]
            sheet.columns[column] = pc.if_else(np.isclose(numbers(cells).values, marker), None, cells)


def _follow(sheet: Sheet, roles: Roles, tool: Tool) -> None:
    given = {column for role in roles.named for column in roles.candidates[role]}
    for role, names in tool.roles.items():
        if role not in roles.named:
            columns = [sheet.names.index(name) for name in names.split() if name in sheet.names]
            if columns or names == "-":
                roles.candidates[role] = [column for column in columns if column not in given]


def _by_prefix(sheet: Sheet, roles: Roles) -> Shape | None:
    """Take a column like `car_bbox` as the box, and then `car_id` as its track."""
    by_object: dict[str, dict[str, list[int]]] = defaultdict(dict)
    for column, name in enumerate(sheet.names):
        if (found := prefixed(name)) and found[0] not in roles.named:
            by_object[found[1]].setdefault(found[0], [column])
    shapes = {
        subject: shape
        for subject, columns in by_object.items()
        if (shape := find_shape(Roles(roles.candidates | columns, roles.named)))
    }
    if not shapes:
        return None
    subject = next(iter(shapes))
    roles.candidates |= by_object[subject]
    if "track" not in roles.candidates:
        roles.candidates["track"] = [at for at, name in enumerate(sheet.names) if plain(name) == f"{subject}id"]
    if len(shapes) > 1:
        first, *others = (sheet.names[min(by_object[one].values())[0]] for one in shapes)
        sheet.report.warn(
            "columns", f"The boxes are those of {first}. For those of {some_of(others)}, name them with --columns."
        )
    return shapes[subject]


def _settle_name_columns(sheet: Sheet, roles: Roles) -> None:
    """Decide from its cells whether a column like `file`, `frame` or `name` holds videos or images."""
    has_video = "video" in roles.candidates
    for role in ("frame", "image", "file", "class", "video", "time"):
        for column in list(roles.candidates.get(role, ())):
            texts = sample_cells(sheet.columns[column]).to_pylist()
            if not any(texts):
                if role != "frame":
                    roles.candidates[role].remove(column)
            elif role != "video" and _mostly(VIDEO_SUFFIX, texts):
                roles.move(column, role, "video")
            elif role not in ("image", "video") and _mostly(PICTURE_SUFFIX, texts):
                # Beside a video column, `path` is something made from it, like a manifest's crops.
                if role != "file" or not has_video:
                    roles.move(column, role, "image")
            elif role == "frame" and is_mostly_text(sheet.columns[column]) and _mostly(r"^[A-Za-z].*[0-9]$", texts):
                roles.move(column, role, "image")
    if (
        not has_video
        and roles.find("video") is None
        and roles.find("image") is None
        and (file := roles.find("file")) is not None
    ):
        roles.move(file, "file", "image" if roles.find("frame") is None else "video")


def _mostly(pattern: str | re.Pattern[str], texts: list[str]) -> bool:
    return sum(bool(re.search(pattern, text or "")) for text in texts) > len(texts) / 2


def _find_tool(sheet: Sheet) -> Tool | None:
    for tool, columns, record_path in NAMED_TOOLS:
        is_on_path = not record_path or any(path.endswith(f".{record_path}") for path in sheet.record_paths)
        if is_on_path and set(columns.split()) <= set(sheet.names):
            return tool
    return FIFTYONE if _has_fiftyone_boxes(sheet) else None


def _has_fiftyone_boxes(sheet: Sheet) -> bool:
    """Anyone may call a column `bounding_box`, so its numbers must be fractions that fit as top left and size."""
    if not {"bounding_box", "label"} <= set(sheet.names):
        return False
    boxes = np.array([part.values for part in four_numbers(sheet.columns[sheet.names.index("bounding_box")])]).T
    corner, size = np.hsplit(boxes[np.isfinite(boxes).all(axis=1)], 2)
    if not len(corner) or (corner + size <= 1.05).all(axis=1).mean() < 0.9:
        return False
    return "index" in sheet.names or bool(sheet.class_names) or bool((size > corner).all(axis=1).mean() < 0.9)
