"""JSON as people paste and append it: with comments, code fences, last commas, or several values in one file."""

import json
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

from cropdeck.errors import CropdeckError

GAP = re.compile(r"(?:[\s,]|(?://|```|#)[^\n]*+)*+")
# A frame's results may be JSON within a string.
WRAPPED = r'" *+(?:\[(?:\\n|\s)*+(?:\{|\]")|\{(?:\\n|\s)*+\\")'
START = re.compile(rf'{GAP.pattern}(?:\{{{GAP.pattern}["}}]|\[{GAP.pattern}(?:[\[\]{{]|null|{WRAPPED})|{WRAPPED})')
EXTRA = r",(?=\s*[}\]])|^[ \t]*(?://|```|#).*"
STRING_OR_EXTRA = re.compile(rf'("(?:[^"\\\n]|\\.)*+"?)|{EXTRA}', re.MULTILINE)
DECODER = json.JSONDecoder(strict=False)

# A value and the line on which it starts.
Item = tuple[int, Any]


def is_json(text: str) -> bool:
    return bool(START.match(text))


def parse_json(source: object, text: str) -> Any:
    """The file's one value."""
    with suppress(ValueError, RecursionError):
        return json.loads(text)
    try:
        return DECODER.decode(_mended(text))
    except (ValueError, RecursionError) as problem:
        raise _not_json(source, problem, 1) from None


def parse_items(source: str, text: str, skip: Callable[[str], None]) -> list[Item]:
    """The items of the file's one list, or else its values. In JSON Lines, a bad line is None and goes to `skip`."""
    text = _mended(text)
    if not _is_json_lines(text):
        return _items(source, text)
    items: list[Item] = []
    for line, content in enumerate(text.split("\n"), start=1):
        try:
            items.extend((line, value) for value in _values(content))
        except ValueError as problem:
            skip(f"{source}:{line}: skipped, because it is not JSON ({_why(problem)}).")
            items.append((line, None))
    return items


def _mended(text: str) -> str:
    """The lines keep their numbers."""
    # One pattern for both would take several times as long.
    has_extras = any(mark in text for mark in ("//", "```", "#")) or re.search(r",\s*+[}\]]", text)
    return STRING_OR_EXTRA.sub(r"\1", text) if has_extras else text


def _after_gap(text: str, at: int) -> int:
    gap = GAP.match(text, at)
    return gap.end() if gap else at


def _values(text: str) -> Iterator[Any]:
    at = 0
    while (at := _after_gap(text, at)) < len(text):
        value, at = DECODER.raw_decode(text, at)
        yield value


def _is_json_lines(text: str) -> bool:
    """Whether one of the first two lines is a whole value, and the text is not one value over many lines."""
    start = _after_gap(text, 0)
    first, *rest = text[start : start + 2**22].split("\n", 2)
    if not rest or first.rstrip().endswith(("[", "{", ":")):
        return False
    is_followed = _after_gap(text, start + len(first)) < len(text)
    return is_followed and (_is_value(first) or (first.startswith("{") and _is_value(rest[0])))


def _is_value(line: str) -> bool:
    try:
        return isinstance(DECODER.decode(line.rstrip(", ")), dict | list)
    except ValueError:
        return False


def _items(source: str, text: str) -> list[Item]:
    items: list[Item] = []
    at = _after_gap(text, 0)
    line, counted_to = 1, 0
    is_open = text.startswith("[", at)
    at += is_open
    while (at := _after_gap(text, at)) < len(text):
        line, counted_to = line + text.count("\n", counted_to, at), at
        if is_open and text[at] == "]":
            is_open, at = False, _after_gap(text, at + 1)
            if at < len(text):  # more lists follow, so this was only the first value
                items = [(1, [item for _, item in items])]
            continue
        try:
            value, at = DECODER.raw_decode(text, at)
        except ValueError as problem:
            raise _not_json(source, problem, line) from None
        items.append((line, value))
    if is_open:
        raise CropdeckError(f"{source}:{line} ends without the list's closing ]. Add it, or write the file again.")
    return items


def _not_json(source: object, problem: Exception, line: int) -> CropdeckError:
    place = f"{source}:{getattr(problem, 'lineno', line)}"
    return CropdeckError(f"{place} is not valid JSON, or is cut short ({_why(problem)}). Write the file again.")


def _why(problem: Exception) -> str:
    return problem.msg.lower() if isinstance(problem, json.JSONDecodeError) else "a value is too large"
