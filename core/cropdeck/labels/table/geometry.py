"""Which columns hold the box, in which form and units, and the corners that follow."""

from functools import partial
from typing import NamedTuple

import numpy as np

from cropdeck._util.arrays import Floats, Ints, Mask
from cropdeck._util.wording import counted
from cropdeck.boxes.forms import FORMS, FORMS_EXPLAINED
from cropdeck.errors import CropdeckError
from cropdeck.labels.limits import MAX_COORDINATE
from cropdeck.labels.parsing.rows import is_whole
from cropdeck.labels.table.columns import BOX_NAMES, Roles, meaning, plain
from cropdeck.labels.table.sheet import Sheet, four_numbers, numbers, words

PACKED_FORMS = {"xyxy": "xyxy", "ltrb": "xyxy", "ltwh": "ltwh", "tlwh": "ltwh", "cxcywh": "cxcywh", "xywh": "xywh"}
MAX_FRACTION = 2.0


class Shape(NamedTuple):
    """The roles that make a box, x and y in turn. The form is None or `xywh` where the names leave it open."""

    roles: list[str]
    form: str | None


SHAPES = [
    Shape(roles.split(), form)
    for roles, form in (
        ("x1 y1 x2 y2 x3 y3 x4 y4", "points"),
        ("x0 y0 x1 y1 x2 y2 x3 y3", "points"),
        ("x1 y1 x2 y2", "xyxy"),
        ("x0 y0 x1 y1", "xyxy"),
        ("x y x2 y2", "xyxy"),
        ("cx cy w h", "cxcywh"),
        ("x1 y1 w h", "ltwh"),
        ("x0 y0 w h", "ltwh"),
        ("box", None),
        ("x y w h", "xywh"),
    )
]


def find_shape(roles: Roles) -> Shape | None:
    """The first complete set of box columns that uses all those the user named."""
    named = {role for role in roles.named & {*BOX_NAMES, "box"} if roles.find(role) is not None}
    complete = (shape for shape in SHAPES if all(roles.find(role) is not None for role in shape.roles))
    return next((shape for shape in complete if named <= set(shape.roles)), None)


def read_values(sheet: Sheet, roles: Roles, shape: Shape, decimal_mark: str) -> Floats:
    """The box's numbers as written, one row a box. Skips the rows that lack one."""
    columns = [column for role in shape.roles if (column := roles.take(role)) is not None]
    if len(columns) == 1:
        parts, columns, expected = four_numbers(sheet.columns[columns[0]]), columns * 4, "four numbers"
    else:
        parts, expected = [numbers(sheet.columns[column], decimal_mark) for column in columns], "a number"
    boxless = np.logical_and.reduce([np.isnan(part.values) & ~part.bad for part in parts])
    if boxless.any():
        filled = np.logical_or.reduce([words(cells.filter(boxless)).codes >= 0 for cells in sheet.columns])
        noted = boxless.copy()
        noted[boxless] = filled
        if noted.any():
            sheet.report.note("skipped", f"Without a box: {sheet.some(noted)}.")
        sheet.kept &= ~boxless
    for column, part in zip(columns, parts, strict=True):
        _refuse_other_header(sheet, column, part.bad)

    def fault(row: int) -> str:
        column = next(column for column, part in zip(columns, parts, strict=True) if np.isnan(part.values[row]))
        return f"{sheet.cell(column, row)}, not {expected}. Correct the row"

    values = np.array([part.values for part in parts]).T
    sheet.skip(np.isnan(values).any(axis=1), fault)
    sheet.skip((np.abs(values) > MAX_COORDINATE).any(axis=1), "its box lies far outside any picture. Correct it")
    sheet.skip((values == 0).all(axis=1), "its box is all zeros")
    values[~sheet.kept] = np.nan
    return values


def to_corners(
    sheet: Sheet, roles: Roles, shape: Shape, values: Floats, sizes: Ints, box_form: str | None, *, is_own: bool
) -> tuple[Floats, Ints | None]:
    """Corners in pixels, and the size of picture that they are of, if the table says. Skips the rows that make no box.

    `sizes` has each row's frame size.
    """
    is_fraction = _are_fractions(sheet, values, box_form, is_own=is_own)
    if is_fraction:
        values = values * np.tile(sizes[:, ::-1] if box_form in ("yxyx", "yxyxn") else sizes, values.shape[1] // 2)
    form = box_form.removesuffix("n") if box_form and shape.form != "points" else shape.form
    if form is None:
        form = _packed_form(sheet, sheet.names[roles.candidates["box"][0]], values)
    elif form == "xywh" and sheet.tool and sheet.tool.has_row_a_frame:
        form = _packed_form(sheet, "The file", values)
    if form == "xywh":
        form = _corner_or_centre(sheet, values, sizes, is_fraction=is_fraction)
    xyxy = _corners(values, form)
    described = FORMS.get(form, "the extent of four points")
    sheet.report.note("box_form", f"Boxes: {described}, in {'fractions of the frame' if is_fraction else 'pixels'}.")

    extent = (xyxy[:, 2:] - xyxy[:, :2]).min(axis=1)
    if ((extent < 0) & sheet.kept).sum() >= 3 and sheet.share(extent < 0) > 0.3:
        raise CropdeckError(
            f"Read as {described}, the boxes have a negative size in {sheet.some(extent < 0)}. "
            f"Give --box-form: {FORMS_EXPLAINED}."
        )
    sheet.skip(
        extent <= 0, f"its width or height, read as {described}, is not above 0. Correct the row, or give --box-form"
    )
    if is_own:
        return xyxy, None
    made_for = None if is_fraction else _stated_sizes(sheet, roles, xyxy)
    sizes = sizes if made_for is None else np.where(made_for > 0, made_for, sizes)
    _check_fit(sheet, roles, xyxy, sizes, is_fraction=is_fraction)
    return xyxy, made_for


def _refuse_other_header(sheet: Sheet, column: int, bad: Mask) -> None:
    """Refuse a repeated header with its columns in another order, since the rows below it would be misread."""
    own = meaning(sheet.names[column])
    for row in np.flatnonzero(bad)[:1000].tolist():
        other = meaning(str(sheet.columns[column][row].as_py()))
        if own and other and other[0] != own[0] and sum(bool(meaning(str(c[row].as_py()))) for c in sheet.columns) > 3:
            raise CropdeckError(f"{sheet.place(row)} starts a second table with other columns. Give each its own file.")


def _are_fractions(sheet: Sheet, values: Floats, box_form: str | None, *, is_own: bool) -> bool:
    largest = np.abs(values).max(axis=1)
    small = largest <= MAX_FRACTION
    if not (box_form or "").endswith("n"):
        if is_own:
            if sheet.share(small) == 1:
                sheet.report.warn("box_form", "Every box is tiny. If these are fractions, give --box-form xyxyn.")
            return False
        if sheet.share(small) <= 0.5:
            if (suspect := largest <= 1).any():
                suspect &= (values % 1 > 0).any(axis=1)
                sheet.skip(suspect, "its box is in fractions, and the others are in pixels. Use one unit throughout")
            return False
    sheet.skip(~small, "its box is not in fractions from 0 to 1, as the table is read. Use one unit throughout")
    return True


def _corners(values: Floats, form: str) -> Floats:
    first, second = values[:, :2], values[:, 2:]
    match form:
        case "points":
            points = values.reshape(len(values), -1, 2)
            return np.hstack([points.min(axis=1), points.max(axis=1)])
        case "ltwh":
            return np.hstack([first, first + second])
        case "cxcywh":
            return np.hstack([first - second / 2, first + second / 2])
        case "yxyx":
            return values[:, [1, 0, 3, 2]]
    return values


def _margins(xyxy: Floats, sizes: Ints) -> Floats:
    """Each box's least distance to the frame's edge: negative if it crosses one."""
    margins: Floats = np.minimum(xyxy[:, :2], sizes - xyxy[:, 2:]).min(axis=1)
    return margins


def _packed_form(sheet: Sheet, name: str, values: Floats) -> str:
    if named := next((form for word, form in PACKED_FORMS.items() if word in plain(name)), None):
        return named
    if sheet.share((values[:, 2] > values[:, 0]) & (values[:, 3] > values[:, 1])) < 0.9:
        return "xywh"
    sheet.report.warn(
        "box_form",
        f"{name} does not say what its four numbers are. They were read as two corners, because the last two exceed "
        f"the first two. If the boxes look wrong, give --box-form: {FORMS_EXPLAINED}.",
    )
    return "xyxy"


def _corner_or_centre(sheet: Sheet, values: Floats, sizes: Ints, *, is_fraction: bool) -> str:
    """Whether x and y are the top left or the centre.

    Detectors clip their boxes, so the right reading stays within the frame and often touches its edge.
    """
    other = {"ltwh": "cxcywh", "cxcywh": "ltwh"}
    margins = {form: _margins(_corners(values, form), sizes)[sheet.kept] for form in other}
    outside = {form: int((margin < -1).sum()) for form, margin in margins.items()}
    form = "cxcywh" if is_fraction else "ltwh"
    why = f"as is usual for {'fractions' if is_fraction else 'pixels'}"
    for reading, margin in margins.items():
        touching, against = int((np.abs(margin) <= 0.5).sum()), outside[other[reading]]
        if outside[reading] <= len(margin) / 1000 and against > 10 * outside[reading] and (touching or against >= 3):
            form, why = reading, f"because the other reading puts {counted(against, 'box')} over the frame's edge"
            if touching >= 3:
                sheet.report.note("box_form", f"x and y were read as {FORMS[form].removesuffix(' and size')}, {why}.")
                return form
    sheet.report.warn(
        "box_form",
        f"The table does not say whether x and y are a box's top left or its centre. They were read as "
        f"{FORMS[form].removesuffix(' and size')}, {why}. If they sit half a box off, give --box-form {other[form]}.",
    )
    return form


def _check_fit(sheet: Sheet, roles: Roles, xyxy: Floats, sizes: Ints, *, is_fraction: bool) -> None:
    warn = partial(sheet.report.warn, "box_form")
    outside = _margins(xyxy, sizes) < -0.05 * sizes[:, 0]
    if sheet.share(outside) > 0.3:
        warn(f"The boxes reach well outside the frame in {sheet.some(outside)}. Check --label-size and --box-form.")
    if (angle := roles.find("angle")) is not None and sheet.share(
        turned := abs(numbers(sheet.columns[angle]).values) > 0
    ):
        raise CropdeckError(
            f"{sheet.names[angle]} is not 0 in {sheet.some(turned)}, and nothing says its unit or what it turns about. "
            "Give turned boxes as corners x1 to y4. If it does not turn the boxes, give --columns angle=-."
        )
    if (
        not is_fraction
        and sheet.kept.sum() >= 50
        and sizes[sheet.kept].min() > 200
        and sheet.share(xyxy.max(axis=1) <= 101) == 1
    ):
        warn("No box reaches past 100 pixels. If the numbers are percentages, give --label-size 100x100.")


def _stated_sizes(sheet: Sheet, roles: Roles, xyxy: Floats) -> Ints | None:
    """The size of the picture that each box was made on, or 0, if the table has columns for it."""
    # Beside corners, `width` and `height` are the picture's, unless they are the box's.
    spare = {role: [at for at in roles.candidates.get(role, ()) if at not in roles.used] for role in "wh"}
    found = {
        role: roles.candidates.get(role) or spare[side] for role, side in (("frame_width", "w"), ("frame_height", "h"))
    }
    if not all(found.values()):
        return None
    stated = np.column_stack([numbers(sheet.columns[columns[0]]).values for columns in found.values()])
    is_size = is_whole(stated, 2, MAX_COORDINATE).all(axis=1, keepdims=True)
    if roles.find("frame_width") is None:
        is_own_size = np.abs(stated - (xyxy[:, 2:] - xyxy[:, :2])).max(axis=1) <= 2
        if sheet.share(is_own_size) > 0.5 or sheet.share((xyxy[:, 2:] - 1.05 * stated).max(axis=1) <= 0) < 0.9:
            return None
    roles.used |= {columns[0]: role for role, columns in found.items()}
    return np.where(is_size, stated, 0).astype(np.int64)
