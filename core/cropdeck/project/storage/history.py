"""The undo history in the project file: for each step, the fields that changed, before and after.

Who made each step is known only to this process, which asks a tab before it undoes another's step.
"""

import json
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from cropdeck.project.storage.records import FIELDS, RECORD, Ids, Records, packed
from cropdeck.project.storage.step import Step

Documents = dict[str, Any]
# What code needs to know of a step, whose label is only for people. An import brings in or renumbers boxes.
StepKind = Literal["edit", "import", "clean_up"]

_LAST_DONE = "FROM history WHERE undone = 0 ORDER BY step DESC LIMIT 1"
_FIRST_UNDONE = "FROM history WHERE undone = 1 ORDER BY step LIMIT 1"

# Step numbers change and are used again, so a step's mark is a hash of its label and the start of what it writes.
_STEPS = """
SELECT undone, label, substr(documents_after, 1, 256), (
    SELECT hex(substr(box_ids, 1, 64)) || hex(substr(values_after, 1, 64))
    FROM history_boxes WHERE step = history.step ORDER BY rowid LIMIT 1
) FROM history
"""

# A step belongs to whoever did, undid or redid it last. With None it is anyone's.
Authors = dict[str, str | None]

_acting: ContextVar[tuple[Authors, str] | None] = ContextVar("acting", default=None)


@dataclass(frozen=True)
class Replayed:
    """An action that was undone or redone, and the boxes that it touched: where they are, or were until it."""

    label: str
    ids: Ids
    videos: Ids
    frames: Ids


def begin_entry(connection: sqlite3.Connection, *, keep_redo: bool) -> int:
    """Add a step after the last one that is done, and return its number."""
    (entry,) = connection.execute(f"SELECT coalesce((SELECT step {_LAST_DONE}), 0) + 1").fetchone()
    for table in ("history", "history_boxes"):
        if keep_redo:  # Shift the later steps up, through negative numbers so that no two collide.
            connection.execute(f"UPDATE {table} SET step = -step - 1 WHERE step >= ?", (entry,))
            connection.execute(f"UPDATE {table} SET step = -step WHERE step < 0")
        else:
            connection.execute(f"DELETE FROM {table} WHERE step >= ?", (entry,))
    connection.execute("INSERT INTO history VALUES (?, 0, '', '{}', '{}', 'edit')", (entry,))
    return int(entry)


def entry_to_continue(connection: sqlite3.Connection) -> tuple[int, str] | None:
    """The last step and its label, if more can be added to it. Its documents would be lost, so it must have none."""
    row = connection.execute(f"SELECT step, label, documents_after {_LAST_DONE}").fetchone()
    return (row[0], row[1]) if row and row[2] == "{}" else None


def finish_entry(
    connection: sqlite3.Connection, entry: int, label: str, kind: StepKind, before: Documents, after: Documents
) -> None:
    """Give a step its label, kind and documents. Steps that can still be redone no longer change those documents."""
    _set_documents(connection, entry, _patches(after, before), _patches(before, after))
    connection.execute("UPDATE history SET label = ?, kind = ? WHERE step = ?", (label, kind, entry))
    _claim(connection, entry)
    query = "SELECT step, documents_before, documents_after FROM history WHERE step > ?"
    for step, *texts in connection.execute(query, (entry,)).fetchall():
        sides = [{name: patch for name, patch in json.loads(text).items() if name not in after} for text in texts]
        _set_documents(connection, step, *sides)
    connection.execute(
        "DELETE FROM history WHERE step > ? AND documents_after = '{}' "
        "AND NOT EXISTS (SELECT 1 FROM history_boxes WHERE step = history.step)",
        (entry,),
    )


def add_boxes(connection: sqlite3.Connection, entry: int, ids: Ids, before: Records, after: Records) -> None:
    changed = (before.view(np.uint8) ^ after.view(np.uint8)).reshape(len(ids), -1).max(axis=0).view(RECORD)
    names = [name for name in FIELDS if any(changed[name].tobytes())]
    sides = [records[names].astype(packed(names)).tobytes() for records in (before, after)]
    row = entry, ",".join(names), ids.astype("<i8").tobytes(), *sides
    connection.execute("INSERT INTO history_boxes VALUES (?, ?, ?, ?, ?)", row)


def replay_into(connection: sqlite3.Connection, step: Step, *, undo: bool) -> Replayed | None:
    """Fill `step` with what undoes the last action, or redoes the next, and note that in the history."""
    side, which = ("before", _LAST_DONE) if undo else ("after", _FIRST_UNDONE)
    if (row := connection.execute(f"SELECT step, label, documents_{side} {which}").fetchone()) is None:
        return None
    entry, label, patches = row
    connection.execute("UPDATE history SET undone = ? WHERE step = ?", (undo, entry))
    _claim(connection, entry)
    step.documents = {name: _patched(step.document(name), patch) for name, patch in json.loads(patches).items()}
    touched = [np.zeros((3, 0), np.int64)]
    order = "DESC" if undo else "ASC"
    query = f"SELECT fields, box_ids, values_{side} FROM history_boxes WHERE step = ? ORDER BY rowid {order}"
    for fields, id_bytes, values in connection.execute(query, (entry,)):
        names = fields.split(",")
        records = np.frombuffer(values, packed(names))
        ids = np.frombuffer(id_bytes, "<i8")
        step.assign(ids, **{name: records[name] for name in names})
        videos, frames = (_place(name, step.columns[name][ids], records) for name in ("video", "frame"))
        touched.append(np.stack([ids, videos, frames]))
    return Replayed(label, *np.concatenate(touched, axis=1))


def next_labels(connection: sqlite3.Connection) -> tuple[str | None, str | None]:
    """What undo and redo would do now."""
    undo, redo = connection.execute(f"SELECT (SELECT label {_LAST_DONE}), (SELECT label {_FIRST_UNDONE})").fetchone()
    return undo, redo


def is_cleaned(connection: sqlite3.Connection) -> bool:
    """Whether a Clean up has been done and not undone, and no labels or detections have come in since."""
    query = "SELECT kind FROM history WHERE undone = 0 AND kind != 'edit' ORDER BY step DESC"
    return bool(connection.execute(query).fetchone() == ("clean_up",))


def next_if_anothers(connection: sqlite3.Connection, *, undo: bool) -> tuple[str, str] | None:
    """The mark and the label of the step that undo or redo would take, if it is someone else's."""
    row = connection.execute(f"SELECT step, label {_LAST_DONE if undo else _FIRST_UNDONE}").fetchone()
    if not row or not (current := _acting.get()):
        return None
    (authors, author), mark = current, _mark(_row(connection, row[0]))
    return None if mark in authors and authors[mark] in (None, author) else (mark, row[1])


def _set_documents(connection: sqlite3.Connection, step: int, before: Documents, after: Documents) -> None:
    row = json.dumps(before), json.dumps(after), step
    connection.execute("UPDATE history SET documents_before = ?, documents_after = ? WHERE step = ?", row)


def _patches(old: Documents, new: Documents) -> Documents:
    return {name: _patch(old[name], value) for name, value in new.items()}


def _patch(old: Any, new: Any) -> dict[str, Any]:
    """What turns `old` into `new`. Of a mapping, such as thousands of class names, only the keys that differ."""
    if not (isinstance(old, dict) and isinstance(new, dict)):
        return {"value": new}
    changed = {key: value for key, value in new.items() if key not in old or old[key] != value}
    return {"set": changed, "drop": [key for key in old if key not in new]}


def _patched(value: Any, patch: dict[str, Any]) -> Any:
    if "value" in patch:
        return patch["value"]
    dropped = set(patch["drop"])
    return {key: item for key, item in (value or {}).items() if key not in dropped} | patch["set"]


def _place(name: str, now: Ids, replayed: Records) -> Ids:
    """The video or frame of replayed boxes. A box whose creation is undone keeps the one that it had."""
    names = replayed.dtype.names or ()
    if name not in names:
        return now
    return np.where(replayed["present"] if "present" in names else True, replayed[name], now)


def earlier_steps(connection: sqlite3.Connection) -> Authors:
    """The authors to start from: the steps that are there now count as anyone's."""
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


def _claim(connection: sqlite3.Connection, step: int) -> None:
    """Make the acting author the owner of a step that has just been done, undone or redone."""
    if current := _acting.get():
        (authors, author), (undone, *content) = current, _row(connection, step)
        authors.pop(_mark((1 - undone, *content)), None)
        authors[_mark((undone, *content))] = author


def _row(connection: sqlite3.Connection, step: int) -> tuple[int, str, str, str | None]:
    undone, label, documents, boxes = connection.execute(f"{_STEPS} WHERE step = ?", (step,)).fetchone()
    return undone, label, documents, boxes


def _mark(row: tuple[object, ...]) -> str:
    return str(hash(row))
