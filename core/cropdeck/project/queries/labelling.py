"""What Review needs to label the rest: which boxes wait for a label, and what is suggested for each."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from cropdeck._util.arrays import Floats, Ints, Mask
from cropdeck.analysis.suggest import UNLABELLED
from cropdeck.boxes.table import NO_TRACK
from cropdeck.errors import CropdeckError
from cropdeck.project.appearance.suggestions import track_features, track_guesses
from cropdeck.project.project import Project
from cropdeck.project.queries.commands import Outcome
from cropdeck.project.queries.overview import revision, state
from cropdeck.project.saved.attributes import attributes_of
from cropdeck.project.saved.filtering import visible_ids
from cropdeck.project.saved.opinions import codes_of, decline, is_declined, saved_phrases, values_of
from cropdeck.project.saved.settings import saved_settings

MIN_SURE_SCORE = 0.7
# Labelling has to end on long footage too, so this many tracks are enough. It takes about three minutes.
ENOUGH_TRACKS = 80
# With fewer tracks, this share of them is enough.
ENOUGH_SHARE = 0.8


@dataclass(frozen=True, eq=False)
class Suggestions:
    """A suggested label for each track. The arrays but `rows` are by track, with a last row for boxes in no track.

    Attributes:
        rows: By box id, its track's row.
        codes: The suggested value, or UNLABELLED for a track that resembles no labelled one.
        groups: For those tracks, a number that look-alikes share.
        ranks: The order to show: by code, surest first, then by group, with the `declined` last.
    """

    attribute: str | None
    names: dict[int, str]
    rows: Ints
    codes: Ints
    scores: Floats
    groups: Ints
    ranks: Floats
    declined: Mask

    def value_of(self, box: int) -> int | str | None:
        """As the edits take it: a class's id, or an attribute's value."""
        row = self.rows[box]
        if (code := int(self.codes[row])) == UNLABELLED or self.declined[row]:
            return None
        return code if self.attribute is None else self.names[code]

    def describe(self, box: int) -> dict[str, Any]:
        row = self.rows[box]
        if (value := self.value_of(box)) is None:
            return {"value": None, "group": int(self.groups[row]), "declined": bool(self.declined[row])}
        score = float(self.scores[row])
        return {"value": value, "code": int(self.codes[row]), "score": score, "unsure": score < MIN_SURE_SCORE}

    def with_declines(self, project: Project) -> "Suggestions":
        """The same suggestions in the same order, but for those that are declined by now."""
        return replace(self, declined=is_declined(project.store, self.attribute, self.rows, self.codes))


def make_suggestions(project: Project, attribute: str | None, id_count: int) -> Suggestions:
    known = track_features(project.store, project.catalog)
    phrases = saved_phrases(project.store, attribute)
    guesses, own_codes = track_guesses(project.store, project.catalog, known, attribute, phrases)
    with project.store.reading():
        names = values_of(project.store, attribute)
    codes, scores = np.where(guesses.is_familiar, guesses.values, UNLABELLED), np.nan_to_num(guesses.scores)
    groups, is_waiting = np.full(len(codes), -1), np.bincount(known.rows, own_codes == UNLABELLED, len(codes)) > 0
    if (is_grouped := (codes == UNLABELLED) & is_waiting).any():
        groups[is_grouped] = known.features.groups[is_grouped]
    sizes, rows = np.bincount(groups + 1)[groups + 1] * (groups >= 0), known.rows_by_id(id_count)
    declined = is_declined(project.store, attribute, rows, codes)
    order = np.lexsort((known.features.identities, -scores, groups, -sizes, codes, codes == UNLABELLED, declined))
    codes, groups, ranks = np.append(codes, UNLABELLED), np.append(groups, -1), np.append(np.argsort(order), np.nan)
    return Suggestions(attribute, names, rows, codes, scores, groups, ranks, np.append(declined, False))


def lacks_label(project: Project, attribute: str | None, ids: Ints) -> Mask:
    """Which of these boxes are kept, in a track, and without a value."""
    with project.store.reading() as columns:
        is_tracked = columns["present"][ids] & ~columns["rejected"][ids] & (columns["track"][ids] != NO_TRACK)
        return np.asarray(is_tracked & (codes_of(project.store, attribute, ids) == UNLABELLED))


def tracks_to_label(project: Project) -> int:
    """How many more tracks need a label before the goal's dataset is worth a spot check."""
    store = project.store
    if project.goal not in ("classifier", "clips"):
        return 0
    with store.reading() as columns:
        label_by, ids = saved_settings(store).label_by, visible_ids(store)
        names = [name for name in (None, *attributes_of(store)) if label_by in (None, name)]
        codes, tracks = [codes_of(store, name, ids) for name in names], columns["track"][ids]
        # As `track_or_box_keys`, but unsorted, which is three times as fast.
        tracks = np.where(tracks == NO_TRACK, -1 - ids, columns["video"][ids].astype(np.int64) << 32 | tracks)
    tracks, distinct = pd.factorize(tracks)
    count, missing = len(distinct), []
    for of_boxes in codes:
        labels, has = np.full(count, UNLABELLED), of_boxes != UNLABELLED
        labels[tracks[has]] = of_boxes[has]
        counts = np.unique(labels[labels != UNLABELLED], return_counts=True)[1]
        counts *= len(counts) > 1  # A model can learn nothing from one label.
        missing.append(int(min(np.ceil(ENOUGH_SHARE * count), ENOUGH_TRACKS) - counts.sum()))
    return max(min(missing, default=0), 0)


def decline_suggestions(project: Project, suggestions: Suggestions | None, ids: Ints) -> Outcome:
    """Never suggest the same again for the tracks of these boxes."""
    with project.store.reading():
        before, values = revision(project), []
        if suggestions:
            ids = ids[lacks_label(project, suggestions.attribute, ids)]
            boxes = ids[np.unique(suggestions.rows[ids], return_index=True)[1]].tolist()
            values = [(box, value) for box in boxes if (value := suggestions.value_of(box)) is not None]
        if not (suggestions and values):
            raise CropdeckError("None of these has a suggestion to decline.")
        decline(project.store, suggestions.attribute, values)
        return Outcome(None, [], before, state(project))
