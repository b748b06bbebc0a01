"""A project's boxes and documents, changed one transaction at a time, with undo.

The file is the only truth. A change is written there, and memory then catches up exactly as it does with another
process's change. After a rollback memory is loaded again, so it never keeps an edit that the file lacks.
"""

import json
import sqlite3
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import Any, TypeVar, cast

import numpy as np

from cropdeck.errors import CropdeckError
from cropdeck.project.storage import history
from cropdeck.project.storage.database import ProjectFile, StorageError
from cropdeck.project.storage.decisions import drop_outdated_pairs, mark_decisions
from cropdeck.project.storage.history import Documents, Replayed, StepKind
from cropdeck.project.storage.identity_rules import settle_identities
from cropdeck.project.storage.records import PAGE_SIZE, BoxColumns
from cropdeck.project.storage.step import Step, differs

T = TypeVar("T")

# A reader that is further behind than this loads the whole file again.
MAX_REVISIONS_KEPT = 1000
_PAGES_AT_ONCE = 32  # These stay in the processor's cache while each field is copied out.


class EditConflictError(CropdeckError):
    """An edit would replace a change that its author has not seen."""


@dataclass
class Transaction:
    """One undo step in the making. `label` may be set until the block ends; without one it is the last step's."""

    label: str | None
    first_revision: int
    undoable: bool = True
    kind: StepKind = "edit"
    step_label: str = ""
    entry: int | None = None
    before: Documents = field(default_factory=dict)
    after: Documents = field(default_factory=dict)


class Store:
    """Hold `reading()`, `step()` or `transaction()` while using `columns` or `document`.

    `revision` grows with every change, even when an older copy replaces the file, so it can key a cache.
    `memo` holds slow results by name for as long as the project is open. Unlike the values of `cached` they outlast
    edits, so whoever keeps one there must check that it still holds.
    """

    def __init__(self, file: ProjectFile) -> None:
        self.file = file
        self.columns = BoxColumns()
        self.revision = -1
        self.memo: dict[str, Any] = {}
        self._documents: Documents = {}
        self._cache: dict[Hashable, Any] = {}
        # The file's revision that memory holds, with the random token that tells it from a copy's of the same number.
        self._loaded: tuple[int, int] | None = None
        self._highest_revision = -1
        self._is_stale = False
        self._is_reading = False
        self._transaction: Transaction | None = None

    def document(self, name: str, default: Any = None) -> Any:
        """A JSON value kept with the project. Do not change it in place."""
        value = self._documents.get(name)
        return default if value is None else value

    def cached(self, key: Hashable, compute: Callable[[], T]) -> T:
        """A value that is kept for as long as boxes only move, which is the commonest edit. Do not change it in place.

        So it must not depend on corners, on origins, or on what a person has touched or decided.
        """
        with self.reading():
            cache = self._cache  # A change during `compute` replaces the dict, and so discards the stale value.
        if key not in cache:
            cache[key] = compute()
        return cast("T", cache[key])

    @contextmanager
    def reading(self) -> Iterator[BoxColumns]:
        """The boxes as they are in the file now. No other thread changes them until the block ends."""
        with self.file.lock:
            if not (nested := self._is_reading) or self._is_stale:
                self._catch_up()
            self._is_reading = True
            try:
                yield self.columns
            finally:
                self._is_reading = nested

    @contextmanager
    def transaction(self, label: str | None = None) -> Iterator[Transaction]:
        """Make the block's steps one transaction and one undo step. Each step sees what the earlier ones wrote.

        An exception leaves no trace, in the file or in memory. A step that is not `undoable` stays out of the undo
        step. A nested transaction is part of the outer one.
        """
        with self.reading():
            outer, loaded, revision = self._transaction, self._loaded, self.revision
            try:
                with self.file.transaction(write=True) as connection:
                    self._catch_up()
                    loaded, revision = self._loaded, self.revision
                    self._transaction = current = outer or Transaction(label, self.revision + 1)
                    earlier = vars(current).copy()
                    try:
                        yield current
                    except BaseException:
                        vars(current).update(earlier)
                        raise
                    if not outer and current.entry is not None:
                        name = current.label or current.step_label
                        history.finish_entry(
                            connection, current.entry, name, current.kind, current.before, current.after
                        )
            except BaseException:
                if self._loaded != loaded:
                    self._loaded, self.revision, self._is_stale = loaded, revision, True
                    with suppress(StorageError):  # A full disk may stop this too, and the next read tries again.
                        self._catch_up()
                raise
            finally:
                self._transaction = outer

    @contextmanager
    def step(
        self,
        label: str,
        *,
        kind: StepKind = "edit",
        seen: int | None = None,
        undoable: bool = True,
        keep_redo: bool = False,
    ) -> Iterator[Step]:
        """One change, and outside a `transaction` one undo step. With `seen`, refuse to change a box written since.

        `keep_redo` is for a change of documents on which no undone step depends.
        """
        with self.transaction() as transaction:
            step = Step(label, self.columns, self.document)
            yield step
            step.check_limits()
            if step.by_hand:
                step.check_tracks()
                step.mark_relabelled()
            if step.is_decision:
                mark_decisions(step)
            settle_identities(step)
            drop_outdated_pairs(step)
            self._write(transaction, step, seen, undoable=undoable and transaction.undoable, keep_redo=keep_redo)
            if step.changed and kind != "edit":
                transaction.kind = kind

    def undo(self, *, seen: int | None = None) -> Replayed | None:
        """Take back the last action, if there is one."""
        return self._replay(seen, undo=True)

    def redo(self, *, seen: int | None = None) -> Replayed | None:
        """Repeat the action that was undone last, if there is one."""
        return self._replay(seen, undo=False)

    def undo_and_redo_labels(self) -> tuple[str | None, str | None]:
        """What `undo` and `redo` would do now."""
        with self.file.transaction(write=False) as connection:
            return history.next_labels(connection)

    def _replay(self, seen: int | None, *, undo: bool) -> Replayed | None:
        with self.transaction() as transaction:
            step = Step("Replay", self.columns, self.document)
            with self.file.transaction(write=False) as connection, self.file.parsing():
                replayed = history.replay_into(connection, step, undo=undo)
            self._write(transaction, step, seen, undoable=False, keep_redo=False)
            return replayed

    def _write(
        self, transaction: Transaction, step: Step, seen: int | None, *, undoable: bool, keep_redo: bool
    ) -> None:
        revision = self._highest_revision + 1
        documents = {name: value for name, value in step.documents.items() if value != self.document(name)}

        def begin(connection: sqlite3.Connection) -> None:
            """Open the undo step at the first real change, so that a step without any leaves no trace."""
            step.changed = True
            if undoable and transaction.entry is None:
                transaction.entry = history.begin_entry(connection, keep_redo=keep_redo)

        with self.file.transaction(write=False) as connection:
            for name, value in documents.items():
                begin(connection)
                row = name, revision, json.dumps(value)
                connection.execute("INSERT OR REPLACE INTO documents VALUES (?, ?, ?)", row)
            for block in step.blocks():
                if not len(rows := np.flatnonzero(differs(block.before, block.after))):
                    continue
                written = block.before["revision"][rows]
                if seen is not None and ((written > seen) & (written < transaction.first_revision)).any():
                    raise EditConflictError(
                        "Not saved: another tab or a notebook has just changed this box. "
                        "Check it, then repeat the edit."
                    )
                begin(connection)
                if step.by_hand:
                    was_edited = block.before["touched"][rows] & ~block.before["automatic"][rows]
                    block.after["automatic"][rows] = step.is_automatic & ~was_edited
                    block.after["touched"][rows] = True
                if undoable and transaction.entry is not None:
                    before, after = block.before.take(rows), block.after.take(rows)  # Indexing goes field by field.
                    history.add_boxes(connection, transaction.entry, block.ids[rows], before, after)
                block.after["revision"][rows] = revision
                connection.executemany(
                    "INSERT OR REPLACE INTO box_pages VALUES (?, ?, ?)",
                    (
                        (int(block.ids[start]) // PAGE_SIZE, revision, block.after[start : start + PAGE_SIZE].tobytes())
                        for start in np.unique(rows // PAGE_SIZE * PAGE_SIZE).tolist()
                    ),
                )
            if not step.changed:
                return
            connection.execute("UPDATE project SET revision = ?", (revision,))
            connection.execute("INSERT INTO revisions VALUES (?, random())", (revision,))
            connection.execute("DELETE FROM revisions WHERE revision < ?", (revision - MAX_REVISIONS_KEPT,))
        if undoable:
            transaction.step_label = step.label
            transaction.before = {name: self.document(name) for name in documents} | transaction.before
            transaction.after = transaction.after | documents
        self._catch_up()

    def _catch_up(self) -> None:
        """Load what is new in the file, or all of it if it does not continue what memory holds."""
        with self.file.transaction(write=False) as connection, self.file.parsing():
            query = "SELECT revision, token FROM project CROSS JOIN revisions USING (revision)"
            saved, token = connection.execute(query).fetchone()
            if (is_same := (saved, token) == self._loaded) and not self._is_stale:
                return
            query = "SELECT revision FROM revisions WHERE revision = ? AND token = ?"
            known = self._loaded and connection.execute(query, self._loaded).fetchone()
            if replaced := self._loaded is not None and not known:
                self.file.check_integrity()
            revision = self.revision if is_same else max(saved, self._highest_revision + 1)
            since = known[0] if known and not self._is_stale else -1
            self._is_stale = True  # If loading fails half way, the next try starts afresh.
            self._load(connection, since, revision, all_new=replaced or revision != saved)
            self._loaded, self.revision, self._is_stale = (saved, token), revision, False
            self._highest_revision = max(self._highest_revision, revision)

    def _load(self, connection: sqlite3.Connection, since: int, revision: int, *, all_new: bool) -> None:
        """With `all_new`, the loaded boxes count as written at `revision`, whatever the file says."""
        only_moved = since >= 0
        if since < 0:
            self._documents = {}
            self.columns.clear()
        for name, text in connection.execute("SELECT name, json FROM documents WHERE revision > ?", (since,)):
            self._documents[name], only_moved = json.loads(text), False
        self.columns.reserve(connection.execute("SELECT coalesce(max(page) + 1, 0) FROM box_pages").fetchone()[0])
        changed = connection.execute("SELECT page, records FROM box_pages WHERE revision > ?", (since,))
        while pages := changed.fetchmany(_PAGES_AT_ONCE):
            only_moved &= self.columns.load_pages(pages, revision if all_new else None)
        if not only_moved:
            self._cache = {}
        # SQLite does not notice damage inside a value, but every record names a transaction that took place.
        written = self.columns["revision"]
        if since < 0 and len(written) and not 0 < written.min() <= written.max() <= revision:
            raise ValueError("a box has no revision")
