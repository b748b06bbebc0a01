"""Bring the contents of a file of format 1 or 2 up to date. No other module knows how those formats stored things.

What they did not store is worked out from the boxes and the undo history.
"""

import json
import sqlite3
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from cropdeck._util.arrays import Ints
from cropdeck._util.notices import info, warning
from cropdeck._util.paths import printable
from cropdeck.boxes.table import NO_IDENTITY, NO_TRACK
from cropdeck.project.storage.decisions import PAIRS, Decided, pair_key
from cropdeck.project.storage.records import PAGE_SIZE, RECORD, Ids, Records, packed
from cropdeck.video.indexing.index import pack, unpack

EVERYTHING = Decided.KEEPING | Decided.CLASS | Decided.TRACK
# How format 1 began the label of each step in which a person decided something.
DECISIONS = {
    ("Draw a box", "Paste a box"): EVERYTHING,
    ("Move a box", "Reject ", "Restore "): Decided.KEEPING,
    ("Relabel ",): Decided.CLASS,
    ("Merge track ", "Split track ", "Swap tracks ", "Put a box "): Decided.TRACK,
}


class Change(NamedTuple):
    row: int
    step: int
    label: str
    undone: bool
    ids: Ids
    sides: dict[str, tuple[Ints, Ints]]


def add_identities_and_decisions(connection: sqlite3.Connection) -> None:
    """Format 1 had neither. They are added to its boxes, and to every step of its history."""
    if not len(boxes := _read_boxes(connection)):
        return
    changes = _read_history(connection)
    _note_splits(connection, boxes, changes)
    _number_tracks(boxes, changes)
    _mark_boxes(boxes, changes)
    _write_boxes(connection, boxes)
    for change in changes:
        names = list(change.sides)
        sides = [np.rec.fromarrays(side, dtype=packed(names)) for side in zip(*change.sides.values(), strict=True)]
        connection.execute(
            "UPDATE history_boxes SET fields = ?, values_before = ?, values_after = ? WHERE rowid = ?",
            (",".join(names), *(side.tobytes() for side in sides), change.row),
        )


def mark_automatic_joins(connection: sqlite3.Connection) -> None:
    """Format 2 did not note which joins were Clean up's, so after one, any identity of several tracks may be."""
    query = "SELECT fields, box_ids FROM history_boxes JOIN history USING (step) WHERE label = 'Clean up'"
    if not (changes := connection.execute(query).fetchall()):
        return
    boxes = _read_boxes(connection)
    tracks = pd.DataFrame({name: boxes[name][boxes["present"]] for name in ("identity", "video", "track")})
    identities = tracks[tracks["identity"] != NO_IDENTITY].drop_duplicates()["identity"]
    is_joined = np.isin(boxes["identity"], identities[identities.duplicated()])
    # Undo and redo can bring back a join that is not there now.
    for fields, ids in changes:
        if "identity" in fields.split(","):
            is_joined[np.frombuffer(ids, "<i8")] = True
    boxes["unconfirmed"] = is_joined & boxes["present"]
    _write_boxes(connection, boxes)


def convert_documents(connection: sqlite3.Connection) -> None:
    """Give the documents today's shapes, also in the history. A file of format 2 may still hold those of format 1."""
    for name, revision, text in connection.execute("SELECT name, revision, json FROM documents").fetchall():
        if not (value := json.loads(text)):
            continue
        if name == "videos":
            value = list(map(_video_entry, value))
        elif name.startswith("labels/"):
            value = _label_import(value)
        elif name == "last_export":  # Each goal now has its own note.
            connection.execute("DELETE FROM documents WHERE name = ?", (name,))
            name = f"last_export/{value.get('purpose', ['classifier'])[0]}"
        connection.execute("INSERT OR REPLACE INTO documents VALUES (?, ?, ?)", (name, revision, json.dumps(value)))
    for side in ("documents_before", "documents_after"):
        for step, text in connection.execute(f"SELECT step, {side} FROM history").fetchall():
            patches = json.loads(text)
            patches |= {name: _label_patch(patch) for name, patch in patches.items() if name.startswith("labels/")}
            connection.execute(f"UPDATE history SET {side} = ? WHERE step = ?", (json.dumps(patches), step))


def convert_indexes(connection: sqlite3.Connection) -> None:
    """Add the fields that the saved frame indexes lack, so that no video is scanned again."""
    for fingerprint, saved in connection.execute("SELECT fingerprint, saved FROM frame_indexes").fetchall():
        index = unpack(saved)
        if not index or "packet_sizes" not in index:  # It is unreadable, or a folder's.
            continue
        if "warnings" in index:
            index["notices"] = list(map(_video_notice, index.pop("warnings")))
            index["packet_checksums"] = np.zeros(0, np.int64)
        index.setdefault("correction", None)  # Opening the video works it out.
        connection.execute("UPDATE frame_indexes SET saved = ? WHERE fingerprint = ?", (pack(index), fingerprint))


def _video_entry(saved: dict[str, Any]) -> dict[str, Any]:
    # An early project of one video has only its path, size and rate.
    name = Path(saved["path"]).name
    entry = {"name": name, "source_name": name, "duration_s": saved["frame_count"] / saved["fps"], **saved}
    entry["name"], entry["label"] = printable(entry["name"]), entry.get("label") and printable(entry["label"])
    # Pixels that are not square are now corrected, and no longer worth a notice.
    entry["notices"] = [notice for notice in entry.get("notices", ()) if notice["code"] != "pixel_shape"]
    entry["notices"] += map(_video_notice, entry.pop("warnings", ()))
    # Any other reason to leave a video out is found again at every opening.
    entry.setdefault("dropped_from_list", entry.pop("left_out", None) == "Its line is no longer in the file list.")
    return entry


def _video_notice(text: str) -> dict[str, str]:
    """Format 1 saved a video's warnings as sentences, without a level or a code."""
    if text.startswith("Frames were numbered by decoding"):
        return info("decoded_in_full", text).plain()
    if text.startswith("It is decoded in sequence"):
        return info("no_seeking", text).plain()
    return warning("raw_stream" if text.startswith("It is a raw stream") else "damaged", text).plain()


def _label_import(saved: dict[str, Any]) -> dict[str, Any]:
    """Format 1 saved the report on a video's labels as sentences. The one about the stride is now made when asked."""
    if "report" not in saved:
        return saved
    notices = [info("other", line) for line in saved.pop("report") if not line.startswith("With stride ")]
    notices += [warning("other", line) for line in saved.pop("warnings", ())]
    return {"notices": [notice.plain() for notice in notices], **saved}


def _label_patch(patch: dict[str, Any]) -> dict[str, Any]:
    if "value" in patch:
        return {"value": patch["value"] and _label_import(patch["value"])}
    return {"set": _label_import(patch["set"]), "drop": [key for key in patch["drop"] if key != "notices"]}


def _read_boxes(connection: sqlite3.Connection) -> Records:
    """Call it once the pages have today's fields."""
    pages = connection.execute("SELECT records FROM box_pages ORDER BY page")
    return np.frombuffer(bytearray().join(blob for (blob,) in pages), RECORD)


def _write_boxes(connection: sqlite3.Connection, boxes: Records) -> None:
    for page, start in enumerate(range(0, len(boxes), PAGE_SIZE)):
        blob = boxes[start : start + PAGE_SIZE].tobytes()
        connection.execute("UPDATE box_pages SET records = ? WHERE page = ?", (blob, page))


def _read_history(connection: sqlite3.Connection) -> list[Change]:
    query = (
        "SELECT history_boxes.rowid, step, label, undone, box_ids, fields, values_before, values_after "
        "FROM history_boxes JOIN history USING (step) ORDER BY step, history_boxes.rowid"
    )
    changes = []
    for row, step, label, undone, ids, fields, *blobs in connection.execute(query):
        before, after = (np.frombuffer(blob, packed(fields.split(","))) for blob in blobs)
        sides = {name: (before[name], after[name]) for name in fields.split(",")}
        changes.append(Change(row, step, label, undone, np.frombuffer(ids, "<i8"), sides))
    return changes


def _number_tracks(boxes: Records, changes: list[Change]) -> None:
    """Give an identity to each track that the boxes or the history have, the present tracks first."""
    videos = boxes["video"].copy()
    for change in changes:
        if "video" in change.sides:  # A box whose creation is undone is blank.
            videos[change.ids] = change.sides["video"][1]
    moves = [change for change in changes if "track" in change.sides]
    order = np.lexsort((boxes["track"], videos, ~boxes["present"]))
    parts = [(order, boxes["track"][order]), *((move.ids, side) for move in moves for side in move.sides["track"])]
    ids, tracks = (np.concatenate(column) for column in zip(*parts, strict=True))
    numbers, tracked = np.full(len(ids), NO_IDENTITY), tracks != NO_TRACK
    keys = pd.DataFrame({"video": videos[ids[tracked]], "track": tracks[tracked]})
    numbers[tracked] = keys.groupby(["video", "track"], sort=False).ngroup() + 1
    boxes["identity"][order], *sides = np.split(numbers, np.cumsum([len(part) for part, _ in parts])[:-1])
    for move, before, after in zip(moves, sides[::2], sides[1::2], strict=True):
        move.sides["identity"] = before, after


def _mark_boxes(boxes: Records, changes: list[Change]) -> None:
    """A touched box of which the history tells nothing counts as decided in every way."""
    unexplained = boxes["touched"].copy()
    for change in changes:
        if "touched" in change.sides and not change.undone:
            unexplained[change.ids] &= change.sides["touched"][0] == change.sides["touched"][1]
    boxes["decided"] = marks = (unexplained * EVERYTHING.value).astype(np.uint8)
    for change in changes:
        if bits := next((bits for starts, bits in DECISIONS.items() if change.label.startswith(starts)), None):
            change.sides["decided"] = marks[change.ids], marks[change.ids] | bits.value
            marks[change.ids] |= bits.value
            if not change.undone:
                boxes["decided"][change.ids] = marks[change.ids]


def _note_splits(connection: sqlite3.Connection, boxes: Records, changes: list[Change]) -> None:
    """Where a split or a swap parted a track that is still apart, its two ends are different objects."""
    latest = boxes["track"].copy()
    for change in changes:
        if change.undone and "track" in change.sides:
            latest[change.ids] = change.sides["track"][1]
    tracks = latest.copy()
    answers: dict[int, list[str]] = {}
    for change in reversed(changes):
        if "track" not in change.sides:
            continue
        tracks[change.ids] = old = change.sides["track"][0]
        if not change.label.startswith(("Split track ", "Swap tracks ")):
            continue
        for track in np.unique(old):
            first = min(change.ids[old == track], key=boxes["frame"].__getitem__)
            whole = np.flatnonzero((tracks == track) & (boxes["video"] == boxes["video"][first]) & boxes["present"])
            earlier = whole[(boxes["frame"][whole] < boxes["frame"][first]) & ~boxes["rejected"][whole]]
            if len(earlier):
                last = earlier[boxes["frame"][earlier].argmax()]
                now = latest if change.undone else boxes["track"]
                if now[last] != now[first]:
                    answers.setdefault(change.step, []).append(pair_key(last, first))
    for step, keys in answers.items():
        patches = {"set": {}, "drop": keys}, {"set": dict.fromkeys(keys, False), "drop": []}
        connection.execute(
            "UPDATE history SET documents_before = ?, documents_after = ? WHERE step = ?",
            (*(json.dumps({PAIRS: patch}) for patch in patches), step),
        )
    if done := sorted(answers.keys() & {change.step for change in changes if not change.undone}):
        text = json.dumps({key: False for step in done for key in answers[step]})
        connection.execute("INSERT INTO documents SELECT ?, revision, ? FROM project", (PAIRS, text))
