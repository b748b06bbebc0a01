"""Who did each step of the undo history, as far as this process knows. The file does not say."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

# The numbers of steps change and are used again, so a step is known by its label and the start of what it writes.
_STEPS = """
SELECT undone, label, substr(documents_after, 1, 256), (
    SELECT hex(substr(box_ids, 1, 64)) || hex(substr(values_after, 1, 64))
    FROM history_boxes WHERE step = history.step ORDER BY rowid LIMIT 1
) FROM history
"""

# A step belongs to whoever did, undid or redid it last. With None it is anyone's.
Authors = dict[str, str | None]

_acting: ContextVar[tuple[Authors, str] | None] = ContextVar("acting", default=None)


def earlier_steps(connection: sqlite3.Connection) -> Authors:
    """The steps that are there now count as anyone's."""
    return dict.fromkeys(map(_mark, connection.execute(_STEPS)))


@contextmanager
def acting(authors: Authors, author: str) -> Iterator[None]:
    """The steps of the block, and of the jobs that it starts, are this author's."""
    token, before = _acting.set((authors, author)), authors.copy()
    try:
        yield
    except BaseException:
        authors.update(before)  # A full disk rolls back a step that was claimed already.
        raise
    finally:
        _acting.reset(token)


def claim(connection: sqlite3.Connection, step: int) -> None:
    """Note that a step has just been done, undone or redone."""
    if current := _acting.get():
        (authors, author), (undone, *content) = current, _row(connection, step)
        authors.pop(_mark((1 - undone, *content)), None)
        authors[_mark((undone, *content))] = author


def mark_if_anothers(connection: sqlite3.Connection, step: int) -> str | None:
    """A name for the step, unless the acting author may take it back unasked."""
    if not (current := _acting.get()):
        return None
    (authors, author), mark = current, _mark(_row(connection, step))
    return None if mark in authors and authors[mark] in (None, author) else mark


def _row(connection: sqlite3.Connection, step: int) -> tuple[int, str, str, str | None]:
    undone, label, documents, boxes = connection.execute(f"{_STEPS} WHERE step = ?", (step,)).fetchone()
    return undone, label, documents, boxes


def _mark(row: tuple[object, ...]) -> str:
    return str(hash(row))
