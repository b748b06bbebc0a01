"""The project file's formats. A new project starts as format 1 and takes every upgrade, so there is one path.

A change to the tables or to the meaning of a document is a function in UPGRADES. A new field of a box needs none:
the file names the fields of its records, and `upgrade` adds those that it lacks, as zeros. The undo history names the
fields of each step, so it stays valid.
"""

import json
import sqlite3

import numpy as np

from cropdeck.project.storage.old_formats import (
    add_identities_and_decisions,
    convert_documents,
    convert_indexes,
    mark_automatic_joins,
)
from cropdeck.project.storage.records import RECORD

APPLICATION_ID = int.from_bytes(b"CRDK")
# Format 1 is released. Never change these two.
SCHEMA_V1 = f"""
PRAGMA application_id = {APPLICATION_ID};
PRAGMA user_version = 1;
CREATE TABLE project (revision INTEGER NOT NULL);
INSERT INTO project VALUES (0);
CREATE TABLE documents (name TEXT PRIMARY KEY, revision INTEGER NOT NULL, json TEXT NOT NULL);
CREATE INDEX documents_by_revision ON documents (revision);
CREATE TABLE box_pages (page INTEGER PRIMARY KEY, revision INTEGER NOT NULL, records BLOB NOT NULL);
CREATE INDEX box_pages_by_revision ON box_pages (revision);
CREATE TABLE frame_indexes (fingerprint TEXT PRIMARY KEY, saved BLOB NOT NULL);
CREATE TABLE history (
    step INTEGER PRIMARY KEY, undone INTEGER NOT NULL, label TEXT NOT NULL,
    documents_before TEXT NOT NULL, documents_after TEXT NOT NULL
);
CREATE INDEX history_by_undone ON history (undone, step);
CREATE TABLE history_boxes (
    step INTEGER NOT NULL, fields TEXT NOT NULL,
    box_ids BLOB NOT NULL, values_before BLOB NOT NULL, values_after BLOB NOT NULL
);
CREATE INDEX history_boxes_by_step ON history_boxes (step);
"""
RECORD_V1 = np.dtype(
    [
        ("video", "<i4"),
        *[(name, "<i8") for name in ("frame", "track", "class_id")],
        *[(name, "<f8") for name in ("confidence", "x1", "y1", "x2", "y2", "base_x1", "base_y1", "base_x2", "base_y2")],
        ("origin", "u1"),
        ("rejected", "?"),
        ("touched", "?"),
        ("dismissed", "u1"),
        ("present", "?"),
        ("label_frame", "<i8"),
        ("revision", "<u4"),
    ]
)


def _to_format_2(connection: sqlite3.Connection) -> None:
    """The file names its record's fields, revisions get tokens, and the history may hold part of a document."""
    connection.execute("ALTER TABLE project ADD COLUMN record TEXT")
    connection.execute("UPDATE project SET record = ?", (json.dumps(RECORD_V1.descr),))
    connection.execute("CREATE TABLE revisions (revision INTEGER PRIMARY KEY, token INTEGER NOT NULL)")
    connection.execute("INSERT INTO revisions SELECT revision, random() FROM project")
    for step, *sides in connection.execute("SELECT step, documents_before, documents_after FROM history").fetchall():
        wrapped = [json.dumps({name: {"value": value} for name, value in json.loads(side).items()}) for side in sides]
        connection.execute(
            "UPDATE history SET documents_before = ?, documents_after = ? WHERE step = ?", (*wrapped, step)
        )


def _to_format_3(connection: sqlite3.Connection) -> None:
    """Clean up's joins wait to be confirmed, undo steps have kinds, paths are kept, and documents have one shape each.

    An older release would also ignore the documents `cleaned` and `declined`, and the decision ALONE.
    """
    _add_fields(connection)
    mark_automatic_joins(connection)
    convert_documents(connection)
    convert_indexes(connection)
    connection.execute("CREATE TABLE followed_paths (track_end TEXT PRIMARY KEY, path BLOB NOT NULL)")
    connection.execute("ALTER TABLE history ADD COLUMN kind TEXT NOT NULL DEFAULT 'edit'")
    connection.execute("UPDATE history SET kind = 'clean_up' WHERE label = 'Clean up'")
    connection.execute(
        "UPDATE history SET kind = 'import' WHERE label LIKE 'Detect with %' OR documents_after LIKE '%\"labels/%'"
    )


# Formats 2 and 3 are released too. Once a format is, leave its function as it is, and add one for the next.
UPGRADES = [_to_format_2, _to_format_3]
FORMAT_VERSION = 1 + len(UPGRADES)


def version_of(connection: sqlite3.Connection) -> int:
    return int(connection.execute("PRAGMA user_version").fetchone()[0])


def is_newer(connection: sqlite3.Connection) -> bool:
    """Whether the file holds something that this Cropdeck would lose."""
    if (version := version_of(connection)) != FORMAT_VERSION:
        return version > FORMAT_VERSION
    return not set(_record_of(connection).descr) <= set(RECORD.descr)


def is_current(connection: sqlite3.Connection) -> bool:
    return version_of(connection) == FORMAT_VERSION and _record_of(connection) == RECORD


def upgrade(connection: sqlite3.Connection) -> None:
    """Bring an older file up to date, within the caller's transaction."""
    for function in UPGRADES[version_of(connection) - 1 :]:
        function(connection)
    connection.execute(f"PRAGMA user_version = {FORMAT_VERSION}")
    _add_fields(connection)


def _add_fields(connection: sqlite3.Connection) -> None:
    if (stored := _record_of(connection)) == RECORD:
        return
    for (page,) in connection.execute("SELECT page FROM box_pages").fetchall():
        (blob,) = connection.execute("SELECT records FROM box_pages WHERE page = ?", (page,)).fetchone()
        old = np.frombuffer(blob, stored)
        new = np.zeros(len(old), RECORD)
        new[list(stored.names or ())] = old
        connection.execute("UPDATE box_pages SET records = ? WHERE page = ?", (new.tobytes(), page))
    connection.execute("UPDATE project SET record = ?", (json.dumps(RECORD.descr),))
    if "identity" not in (stored.names or ()):
        add_identities_and_decisions(connection)


def _record_of(connection: sqlite3.Connection) -> np.dtype[np.void]:
    (fields,) = connection.execute("SELECT record FROM project").fetchone()
    return np.dtype([(name, kind) for name, kind in json.loads(fields)])
