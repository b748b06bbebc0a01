"""Give a table's columns their roles: as the user says, as its known layout has them, or by their names."""

from collections import defaultdict
from collections.abc import Mapping

import numpy as np
import pyarrow.compute as pc

from cropdeck._util.wording import some_of
from cropdeck.labels.table.columns import Roles, match_roles, plain, prefixed
from cropdeck.labels.table.frames import settle_name_columns
from cropdeck.labels.table.geometry import Shape, find_shape
from cropdeck.labels.table.sheet import Layout, Sheet, numbers, words
from cropdeck.labels.table.tools import find_layout


def find_roles(sheet: Sheet, mapping: Mapping[str, str]) -> tuple[Roles, Shape | None]:
    """The roles, and the columns that make the box, if some do."""
    sheet.layout = sheet.layout or find_layout(sheet)
    roles = match_roles(sheet.names, mapping, sheet.source)
    if sheet.layout:
        _follow(sheet, roles, sheet.layout)
    shape = find_shape(roles) or _by_prefix(sheet, roles)
    settle_name_columns(sheet, roles)
    return roles, shape


def apply_markers(sheet: Sheet, roles: Roles, layout: Layout) -> None:
    """Leave out the rows that mark regions, and empty the cells that stand for unknown."""
    if layout.not_objects and (column := roles.find(layout.not_objects[0])) is not None:
        codes, distinct = words(sheet.columns[column])
        regions = np.array([*(plain(word) == plain(layout.not_objects[1]) for word in distinct), False])[codes]
        if regions.any():
            sheet.report.note("skipped", f"Left out regions to ignore, which are no objects: {sheet.some(regions)}.")
            sheet.kept &= ~regions
    for role, marker in layout.unknown.items():
        if (column := roles.find(role)) is not None:
            cells = sheet.columns[column]
            sheet.columns[column] = pc.if_else(np.isclose(numbers(cells).values, marker), None, cells)


def _follow(sheet: Sheet, roles: Roles, layout: Layout) -> None:
    given = {column for role in roles.named for column in roles.candidates[role]}
    for role, names in layout.roles.items():
        if role not in roles.named:
            columns = [sheet.names.index(name) for name in names.split() if name in sheet.names]
            if columns or names == "-":
                roles.candidates[role] = [column for column in columns if column not in given]


def _by_prefix(sheet: Sheet, roles: Roles) -> Shape | None:
    """`car_bbox` is the box where there is no other, and then `car_id` is its track."""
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
