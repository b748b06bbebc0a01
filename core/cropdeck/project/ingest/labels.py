"""Put labels that were read into a project, and give their classes the project's ids."""

import dataclasses
import hashlib
import re
from collections.abc import Container, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from cropdeck._util.arrays import NO_ROW
from cropdeck._util.names import composed
from cropdeck._util.notices import Notice, info, warning
from cropdeck._util.paths import printable
from cropdeck._util.wording import counted, some_of
from cropdeck.boxes.attributes import attribute_columns
from cropdeck.boxes.table import NO_CLASS, NO_IDENTITY, NO_TRACK, XYXY, ClassNames, class_label, corners_of, row_hashes
from cropdeck.errors import CropdeckError
from cropdeck.labels import Labels
from cropdeck.labels.class_ids import ClassMap, unnamed_classes
from cropdeck.project.catalog import Catalog
from cropdeck.project.entry import VideoEntry
from cropdeck.project.ingest.merge import BoxMerger
from cropdeck.project.ingest.stride import check_mergeable
from cropdeck.project.saved.attributes import import_attributes
from cropdeck.project.saved.checked import forget_marks
from cropdeck.project.saved.classes import MERGED, class_names_of, set_class_names
from cropdeck.project.storage.label_imports import Kind, LabelImport, detectors_of, label_import, set_detectors
from cropdeck.project.storage.records import Ids
from cropdeck.project.storage.step import Step
from cropdeck.project.storage.store import Store
from cropdeck.tracks.overlap import match_boxes

MAX_KEPT_IDENTITY = 2**30  # The field has 32 bits, and new identities count on from the highest.
ORIGINS = "class_origins"


class DifferentLabelsError(CropdeckError):
    """New labels would replace boxes that the user has worked on. The message's last line has the cures."""


@dataclass(frozen=True)
class Incoming:
    """One video's labels, ready to be saved."""

    boxes: pd.DataFrame
    class_names: dict[int, str]
    record: LabelImport


def prepare(labels: Labels, entry: VideoEntry, *, name: str, signature: str, kind: Kind, **facts: Any) -> Incoming:
    """The slow part of an import, which needs no lock. `facts` are more fields of the record."""
    boxes, report = labels.boxes, labels.report.copy()
    report.reword(printable)
    if kind != "frames" and (span := entry.frame_range):
        boxes = boxes[boxes["frame"].between(*span, inclusive="left")]
        report.note("frame_range", f"Took the {counted(len(boxes), 'box')} on frames {span[0]} to {span[1] - 1}.")
    else:  # What is said of the stride and offset would go stale, so it is worked out when it is asked for.
        report.notices = [notice for notice in report.notices if notice.code != "stride"]
    hashed = boxes.assign(name=signature) if kind == "frames" else boxes
    hashes = {str(name): pd.util.hash_array(column.values) for name, column in hashed.items()}
    if kind != "frames" and not entry.frame_range:
        del hashes["frame"]  # A new stride or offset moves the same boxes, unless a range chooses among them by frame.
    class_ids, rows = np.unique(boxes["class_id"].to_numpy(), return_inverse=True)
    names = np.array([repr(labels.class_names.get(one, one)) for one in class_ids.tolist()], object)
    named = pd.util.hash_array(names, categorize=False)
    record = LabelImport(
        name=printable(name),
        signature=signature,
        digest=_digest(hashes, without={"identity", *attribute_columns(boxes).values()}),
        named_digest=_digest(hashes | {"class_id": pd.util.hash_array(named[rows])}),
        numbering=labels.numbering,
        notices=report.notices,
        kind=kind,
        min_confidence=labels.min_confidence,
        empty_frames=labels.empty_frames,
        frame_range=list(entry.frame_range) if entry.frame_range else None,
        **facts,
    )
    return Incoming(boxes, {key: printable(text) for key, text in labels.class_names.items()}, record)


def import_labels(
    store: Store, catalog: Catalog, incoming: Mapping[int, Incoming], *, replace: bool, merge: bool
) -> tuple[dict[int, LabelImport], list[Notice]]:
    """In a transaction, take in the labels that differ from the project's, and return their records.

    Where given labels would drop edits, that needs `replace`. A source's own labels never drop edits. With `merge`,
    labels of either kind join the boxes that are there.
    """
    records = {video_id: one.record for video_id, one in sorted(incoming.items())}
    known = {video_id: record for video_id in records if (record := label_import(store, video_id))}
    forced = {video_id for video_id in records if replace and records[video_id].kind == "given"}
    edited = store.columns.videos_with(touched=True) if known else set()
    with store.step("Note the label files", undoable=False) as step:
        for video_id in known.keys() - forced:
            if _is_same(known[video_id], record := records[video_id], is_edited=video_id in edited and not merge):
                del records[video_id]  # It is only noted, so that the next opening need not read the files.
                noted = {"signature": record.signature, "place": record.place, "frame_range": record.frame_range}
                noted |= {"label_size": record.label_size, "label_view": record.label_view}
                noted |= {"empty_frames": list(record.empty_frames)}
                step.update_document(f"labels/{video_id}", noted)
    notices = _name_classes(store, [one for video_id, one in incoming.items() if video_id not in records])
    # A detector's run is work too, which only `replace` drops.
    detected = {video_id for video_id in records if detectors_of(store, video_id)}
    merged = _to_merge(store, {one: records[one] for one in (records if merge else detected - forced)})
    if kept := sorted((edited & records.keys() & known.keys()) - forced - merged):
        _refuse_given(store, catalog, {video_id: records.pop(video_id) for video_id in kept})
        names = some_of([catalog.entry(video_id).name for video_id in kept])
        text = f"The source's own labels for {names} have changed. They were not taken, since you edited the boxes."
        notices.append(warning("labels_not_taken", text))
    if not records:
        return {}, notices
    for video_id in sorted(merged):
        check_mergeable(catalog.entry(video_id).name, known.get(video_id), records[video_id])
    with store.step("Import labels", kind="import") as step:
        notices += _start_filter(step, records.values())
        earlier = store.columns.in_videos((records.keys() & known.keys() | detected) - merged)
        if len(earlier):
            by_hand = int(store.columns["touched"][earlier].sum())
            of_them = f", {by_hand:,} of them edited" if by_hand else ""
            text = f"Replaced {counted(len(earlier), 'box')}{of_them}. Undo brings them back."
            notices.append(info("boxes_replaced", text))
        step.assign(earlier, present=False)
        if unchecked := forget_marks(step, records.keys() - merged):
            text = f"Unchecked {counted(unchecked, 'frame')}, since the labels are new. Undo takes that back."
            notices.append(warning("unchecked", text))
        notices += _free_track_ids(
            step, {one: incoming[one].boxes for one in records.keys() - known.keys() - merged - detected}
        )
        classes = ClassMerger(store, earlier, _class_ids(incoming[video_id] for video_id in records))
        for video_id in sorted(merged):
            classes.recognise(store, video_id, incoming[video_id])
        tables = {}
        # Named classes choose their ids first, and labels before whole frames.
        for video_id in sorted(records, key=lambda one: (records[one].kind == "frames", not incoming[one].class_names)):
            boxes, record = incoming[video_id].boxes, records[video_id]
            class_ids, facts, warnings = classes.merge(boxes["class_id"].to_numpy(), incoming[video_id].class_names)
            tables[video_id], said = import_attributes(step, boxes.assign(video=video_id, class_id=class_ids))
            record.notices.extend(said)
            record.notices.extend(info("class_ids", text) for text in facts if record.kind != "frames")
            record.notices.extend(warning("class_ids", text) for text in warnings)
        merger, tables = BoxMerger(store, step), _with_identities(step, tables)
        for video_id, record in records.items():
            if video_id in merged:
                is_renumbered = video_id in known and known[video_id].numbering != record.numbering
                merger.merge(video_id, tables[video_id], record.numbering if is_renumbered else None)
                if (old := known.get(video_id)) and old.empty_frames:
                    record = dataclasses.replace(record, empty_frames=_empty_frames_of_both(old, record))
            else:
                step.add(tables[video_id])
                set_detectors(step, video_id, [])
            step.documents[f"labels/{video_id}"] = record.to_json()
            step.label = f"{'Merge' if merged else 'Import'} {record.name}"
        if merged:
            notices += merger.finish(records[min(merged)].name)
        classes.save(step)
    if step.separated:
        tracks = some_of([f"track {track}" for track in step.separated])
        text = f"Separated {tracks} from the other tracks of the same identity in the labels, as they share a frame."
        notices.append(warning("separated", text))
    return records, notices


def stand_in_videos(store: Store, video_ids: Iterable[int]) -> set[int]:
    """The videos whose only boxes are unedited whole frames, which real boxes may replace."""
    edited = store.columns.videos_with(touched=True)
    return {one for one in video_ids if (known := label_import(store, one)) and known.kind == "frames"} - edited


def _name_classes(store: Store, unchanged: Iterable[Incoming]) -> list[Notice]:
    """Labels that came with bare class numbers may have gained their names since. A person's own names stay."""
    own, unnamed = class_names_of(store), unnamed_classes(store.document(ORIGINS, {}))
    given = {class_id: composed(name) for one in unchanged for class_id, name in one.class_names.items()}
    is_bare = {one for one in given if unnamed.get(one) == one and one not in own}
    if not (names := {one: given[one] for one in sorted(is_bare) if given[one] not in own.values()}):
        return []
    with store.step("Name the classes") as step:
        set_class_names(step, own | names)
    return [info("classes_named", f"Took the class names that the labels now have: {some_of([*names.values()])}.")]


def _start_filter(step: Step, records: Iterable[LabelImport]) -> list[Notice]:
    """Hide what the detector itself calls noise, unless the project has a lowest confidence of its own."""
    lowest = min((record.min_confidence for record in records if record.min_confidence), default=None)
    if lowest is None or step.document("filter", {}).get("min_confidence") is not None:
        return []
    step.update_document("filter", {"min_confidence": lowest})
    text = f"The filter hides boxes below the detector's typical confidence, {lowest:g} (--min-confidence)."
    return [info("filter", text)]


def _free_track_ids(step: Step, first_labels: Mapping[int, pd.DataFrame]) -> list[Notice]:
    """Renumber the tracks that were drawn before a video had labels, where the labels use the same ids."""
    drawn = step.columns.table(step.columns.in_videos(first_labels), ["video", "track"])
    count = 0
    for _, boxes in drawn[drawn["track"] != NO_TRACK].groupby("video"):
        theirs = first_labels[int(boxes["video"].iloc[0])]["track"].to_numpy()
        clashing = boxes["track"][boxes["track"].isin(theirs)]
        numbers, tracks = pd.factorize(clashing)
        step.assign(clashing.index.to_numpy(), track=max(boxes["track"].max(), theirs.max(initial=0)) + 1 + numbers)
        count += len(tracks)
    text = f"The labels use the ids of {counted(count, 'track')} that you drew, so yours got new ones."
    return [info("tracks_renumbered", text)] if count else []


def _empty_frames_of_both(old: LabelImport, new: LabelImport) -> list[int]:
    """In the numbering of the new labels, which may have no label frame for some of the old ones' frames."""
    frames, rest = np.divmod(old.numbering.frames(old.empty_frames) - new.numbering.frames(0), new.numbering.vid_stride)
    return sorted({*frames[rest == 0].tolist(), *new.empty_frames})


def _digest(hashes: Mapping[str, Any], without: Container[str] = ()) -> str:
    return hashlib.sha256(row_hashes([hashes[name] for name in hashes if name not in without]).tobytes()).hexdigest()


def _is_same(known: LabelImport, record: LabelImport, *, is_edited: bool) -> bool:
    """Whether the labels need no import. If the video was edited, new class names alone do not count as a change."""
    return known.named_digest == record.named_digest or (is_edited and known.digest == record.digest)


def _with_identities(step: Step, tables: dict[int, pd.DataFrame]) -> dict[int, pd.DataFrame]:
    """Keep the labels' identity numbers if the project has no tracks yet, and otherwise ask for new ones."""
    given = {video_id: boxes["identity"].to_numpy() for video_id, boxes in tables.items() if "identity" in boxes}
    numbers = np.unique(np.concatenate([[NO_IDENTITY], *given.values()]))
    if numbers[-1] < MAX_KEPT_IDENTITY and not (step.after("present") & (step.after("track") != NO_TRACK)).any():
        return tables
    return tables | {one: tables[one].assign(identity=-np.searchsorted(numbers, given[one])) for one in given}


def _to_merge(store: Store, records: Mapping[int, LabelImport]) -> set[int]:
    """The videos with boxes to merge with."""
    if not (videos := {video_id for video_id, record in records.items() if record.kind != "frames"}):
        return videos
    with_boxes = store.columns.videos_with()
    return (videos & with_boxes) - stand_in_videos(store, videos)


def _refuse_given(store: Store, catalog: Catalog, edited: Mapping[int, LabelImport]) -> None:
    if given := [video_id for video_id, record in edited.items() if record.kind == "given"]:
        names = some_of([catalog.entry(video_id).name for video_id in given])
        raise DifferentLabelsError(
            f"{edited[given[0]].name} holds other boxes for {names} than the ones that were edited in "
            f"{store.file.path}.\nMerge them, which keeps your edits (--merge-labels, or merge_labels=True in Python), "
            "leave the labels out, or choose to replace the edited boxes (replace_labels=True in Python). "
            "On the command line, --project NEW.cropdeck starts afresh."
        )


def _class_ids(incoming: Iterable[Incoming]) -> set[int]:
    read = [one for one in incoming if one.record.kind != "frames"]
    return {class_id for one in read for class_id in (*one.class_names, *one.boxes["class_id"].unique().tolist())}


def follow_merge(step: Step, class_id: int, into_id: int | None) -> None:
    """Record that a class was merged or deleted, so that later labels of that class go to the right place."""
    origins = {origin: into_id if old == class_id else old for origin, old in step.document(ORIGINS, {}).items()}
    if origins:
        step.documents[ORIGINS] = {origin: new for origin, new in origins.items() if new is not None}


class ClassMerger:
    """A ClassMap that starts from the project's classes, and is saved with them."""

    def __init__(self, store: Store, replaced: Ids, incoming_ids: Iterable[int]) -> None:
        staying = store.columns["present"].copy()
        staying[replaced] = False
        self._earlier_names = class_names_of(store)
        # With no box left there is nothing to clash with, so the new labels' ids and names hold.
        names, origins = (self._earlier_names, store.document(ORIGINS, {})) if staying.any() else ({}, {})
        in_use = pd.unique(store.columns["class_id"][staying]).tolist()
        taken = [*in_use, *store.document(MERGED, ())] if in_use else []
        self._classes = ClassMap(names, origins, taken, [*self._earlier_names, *incoming_ids])
        # What an export calls the classes that have no name, or that came in without one.
        bare = unnamed_classes(origins) | {one: one for one in in_use if one not in names and one != NO_CLASS}
        self._stand_ins = {class_label(number, {}): one for number, one in bare.items()}
        self._has_boxes = bool(in_use)

    def recognise(self, store: Store, video_id: int, incoming: Incoming) -> None:
        """A class without a name is the project's of that id, if most of its boxes that lie on old ones say so."""
        new = incoming.boxes[~incoming.boxes["class_id"].isin([NO_CLASS, *incoming.class_names])]
        if new.empty:
            return
        old = store.columns.table(store.columns.find(video=video_id), ["frame", "class_id", *XYXY])
        rows = match_boxes((new["frame"].to_numpy(), old["frame"].to_numpy()), (corners_of(new), corners_of(old)))
        theirs = new["class_id"].to_numpy()[rows != NO_ROW]
        agreement = pd.Series(theirs == old["class_id"].to_numpy()[rows[rows != NO_ROW]]).groupby(theirs).mean()
        for class_id in agreement.index[agreement > 0.5].tolist():
            self._classes.keep_unnamed(class_id)

    def merge(self, class_ids: Ids, names: ClassNames) -> tuple[Ids, list[str], list[str]]:
        """One video's class column in the project's ids, with facts and warnings about the ids that changed."""
        in_use, rows = np.unique(class_ids, return_inverse=True)
        ids, own_names = {NO_CLASS: NO_CLASS} | self._named(names, in_use.tolist()), self._classes.names
        facts, warnings = [], []
        for class_id in in_use.tolist():
            if class_id not in ids:
                ids[class_id] = self._classes.unnamed(class_id)
                if ids[class_id] != class_id:
                    warnings.append(
                        f"Class {class_id} has no name in these labels, and the project calls it "
                        f"{own_names.get(class_id, 'something else')}. It was kept apart as class {ids[class_id]}. "
                        "If they are the same, merge the two classes."
                    )
            elif class_id != NO_CLASS and (ids[class_id], class_label(ids[class_id], own_names)) != (
                class_id,
                composed(names[class_id]),
            ):
                facts.append(
                    f"Class {class_id} ({names[class_id]}) of these labels is the project's class {ids[class_id]} "
                    f"({class_label(ids[class_id], own_names)})."
                )
        return np.array([ids[class_id] for class_id in in_use.tolist()], np.int64)[rows], facts, warnings

    def _named(self, names: ClassNames, in_use: list[int]) -> dict[int, int]:
        """A model that was trained on an export has names such as class_3, for bare classes and for unused ids."""
        own = set(self._classes.names.values())
        made_up = {one for one, name in names.items() if re.fullmatch(r"class_\d+", name) and name not in own}
        known = {one: self._stand_ins[names[one]] for one in made_up if names[one] in self._stand_ins}
        unused = made_up.difference(in_use) if self._has_boxes else set()
        return known | self._classes.named({one: names[one] for one in names.keys() - known.keys() - unused})

    def save(self, step: Step) -> None:
        in_use = set(self._classes.names.values())
        kept = {class_id: name for class_id, name in self._earlier_names.items() if name not in in_use}
        set_class_names(step, kept | self._classes.names)
        step.documents[ORIGINS] = self._classes.origins
