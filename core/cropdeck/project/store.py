"""A project's boxes and documents, changed one transaction at a time, with undo.

The file is the only truth. A change is written there, and memory then catches up exactly as it does with another
process's change, so memory never holds an edit that the file lacks.
"""

import json
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from cropdeck.errors import CropdeckError
from cropdeck.project.file import ProjectFile
from cropdeck.project.records import PAGE_SIZE, RECORD, BoxColumns, Ids, Records, to_records

LAST_DONE = "FROM history WHERE undone = 0 ORDER BY step DESC LIMIT 1"
FIRST_UNDONE = "FROM history WHERE undone = 1 ORDER BY step LIMIT 1"


class EditConflictError(CropdeckError):
    """An edit would replace a change that its author has not seen."""


@dataclass
class Step:
    """What one action changes. Reads inside the action still see the project as it was before.

    `by_hand` marks the boxes that it changes as touched: the user's work, which an import must not replace unasked.
    """

    label: str
    columns: BoxColumns
    documents: dict[str, Any] = field(default_factory=dict)
    ids: Ids = field(default_factory=lambda: np.zeros(0, np.int64))
    records: Records = field(default_factory=lambda: np.zeros(0, RECORD))
    added: int = 0
    by_hand: bool = False

    def put(self, boxes: pd.DataFrame) -> None:
        """Replace the boxes that the table's index names."""
        self._include(boxes.index.to_numpy(np.int64), to_records(boxes))

    def assign(self, ids: Ids, **fields: Any) -> None:
        """Set some fields of these boxes."""
        records = self.columns.records(ids)
        for name, values in fields.items():
            records[name] = values
        self._include(ids, records)

    def add(self, boxes: pd.DataFrame) -> Ids:
        """Append new boxes, and return their ids."""
        ids = len(self.columns) + self.added + np.arange(len(boxes))
        self.added += len(boxes)
        self._include(ids, to_records(boxes))
        return ids

    def _include(self, ids: Ids, records: Records) -> None:
        self.ids = np.concatenate([self.ids, ids])
        self.records = np.concatenate([self.records, records])


@dataclass(frozen=True)
class Replayed:
    """An action that was undone or redone, and the boxes it touched."""

    label: str
    ids: Ids


class Store:
    """Hold `reading()` or `step()` while using `columns` or `document`."""

    def __init__(self, file: ProjectFile) -> None:
        self.file = file
        self.columns = BoxColumns()
        self.revision = -1
        self.boxes_revision = -1
        self._documents: dict[str, Any] = {}

    def document(self, name: str, default: Any = None) -> Any:
        """A JSON value kept with the project. Do not change it in place."""
        value = self._documents.get(name)
        return default if value is None else value

    @contextmanager
    def reading(self) -> Iterator[BoxColumns]:
        """The boxes as they are in the file now. No thread changes them until the block ends."""
        with self.file.lock:
            with self.file.transaction(write=False) as connection:
                self._catch_up(connection)
            yield self.columns

    @contextmanager
    def step(self, label: str, *, seen: int | None = None, undoable: bool = True) -> Iterator[Step]:
        """One transaction and one undo step. With `seen`, refuse to change a box written after that revision."""
        with self._writing() as connection:
            step = Step(label, self.columns)
            yield step
            ids, before, after = self._net_change(step)
            documents = {name: value for name, value in step.documents.items() if value != self.document(name)}
            if not (len(ids) or documents):
                return
            self._check_seen(ids, seen)
            after["touched"] |= step.by_hand
            if undoable:
                old_documents = {name: self.document(name) for name in documents}
                blobs = ids.astype("<i8").tobytes(), before.tobytes(), after.tobytes()
                connection.execute("DELETE FROM history WHERE undone = 1")
                connection.execute(
                    "INSERT INTO history VALUES (NULL, 0, ?, ?, ?, ?, ?, ?)",
                    (step.label, json.dumps(old_documents), json.dumps(documents), *blobs),
                )
            self._write(connection, ids, after, documents)

    def undo(self, *, seen: int | None = None) -> Replayed | None:
        """Take back the last action, if there is one."""
        return self._replay(f"SELECT step, label, documents_before, box_ids, records_before {LAST_DONE}", seen)

    def redo(self, *, seen: int | None = None) -> Replayed | None:
        """Repeat the action that was undone last, if there is one."""
        return self._replay(f"SELECT step, label, documents_after, box_ids, records_after {FIRST_UNDONE}", seen)

    def undo_and_redo_labels(self) -> tuple[str | None, str | None]:
        """What `undo` and `redo` would do now."""
        with self.file.transaction(write=False) as connection:
            query = f"SELECT (SELECT label {LAST_DONE}), (SELECT label {FIRST_UNDONE})"
            undo_label, redo_label = connection.execute(query).fetchone()
        return undo_label, redo_label

    @contextmanager
    def _writing(self) -> Iterator[sqlite3.Connection]:
        with self.file.lock:
            with self.file.transaction(write=True) as connection:
                self._catch_up(connection)
                yield connection
            with self.file.transaction(write=False) as connection:
                self._catch_up(connection)

    def _replay(self, query: str, seen: int | None) -> Replayed | None:
        with self._writing() as connection:
            if (row := connection.execute(query).fetchone()) is None:
                return None
            step, label, documents, id_bytes, records = row
            ids = np.frombuffer(id_bytes, "<i8")
            self._check_seen(ids, seen)
            connection.execute("UPDATE history SET undone = NOT undone WHERE step = ?", (step,))
            self._write(connection, ids, np.frombuffer(records, RECORD), json.loads(documents))
        return Replayed(label, ids)

    def _net_change(self, step: Step) -> tuple[Ids, Records, Records]:
        """The sorted ids that really change, with their records before and after. A box's last mention wins."""
        ids, last = np.unique(step.ids[::-1], return_index=True)
        before, after = self.columns.records(ids), step.records[::-1][last]
        after["revision"] = before["revision"]
        as_bytes = f"V{RECORD.itemsize}"  # So that NaN equals NaN.
        differs = before.view(as_bytes) != after.view(as_bytes)
        return ids[differs], before[differs], after[differs]

    def _check_seen(self, ids: Ids, seen: int | None) -> None:
        if seen is not None and (self.columns["revision"][ids[ids < len(self.columns)]] > seen).any():
            raise EditConflictError(
                "Not saved: another tab or a notebook has just changed this box. Check it, then repeat the edit."
            )

    def _write(self, connection: sqlite3.Connection, ids: Ids, records: Records, documents: dict[str, Any]) -> None:
        revision = self.revision + 1
        connection.execute("UPDATE project SET revision = ?", (revision,))
        connection.executemany(
            "INSERT OR REPLACE INTO documents VALUES (?, ?, ?)",
            [(name, revision, json.dumps(value)) for name, value in documents.items()],
        )
        if not len(ids):
            return
        pages = np.unique(ids // PAGE_SIZE)
        page_ids = (pages[:, None] * PAGE_SIZE + np.arange(PAGE_SIZE)).ravel()
        page_ids = page_ids[page_ids < max(len(self.columns), ids[-1] + 1)]
        page_records = self.columns.records(page_ids)
        places = np.searchsorted(page_ids, ids)
        page_records[places] = records
        page_records["revision"][places] = revision
        connection.executemany(
            "INSERT OR REPLACE INTO box_pages VALUES (?, ?, ?)",
            (
                (page, revision, page_records[place * PAGE_SIZE : (place + 1) * PAGE_SIZE].tobytes())
                for place, page in enumerate(pages.tolist())
            ),
        )

    def _catch_up(self, connection: sqlite3.Connection) -> None:
        (revision,) = connection.execute("SELECT revision FROM project").fetchone()
        if revision == self.revision:
            return
        since = (self.revision,)
        for name, text in connection.execute("SELECT name, json FROM documents WHERE revision > ?", since):
            self._documents[name] = json.loads(text)
        for page, records in connection.execute("SELECT page, records FROM box_pages WHERE revision > ?", since):
            self.columns.load_page(page, np.frombuffer(records, RECORD))
            self.boxes_revision = revision
        self.revision = revision
