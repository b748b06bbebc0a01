"""Choose the frames that a detector has most to learn from: many mistakes, apart in time, and unlike each other."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from cropdeck._util.arrays import Floats, Ints
from cropdeck.boxes.groups import grouped, picture_keys, pictures_at
from cropdeck.project.appearance.footage import project_footage
from cropdeck.project.catalog import Catalog
from cropdeck.project.review.following import follow_ends
from cropdeck.project.review.mistakes import REJECTED, mistakes_in_words, mistakes_of
from cropdeck.project.review.questions import search, standing
from cropdeck.project.saved.checked import checked_frames, keys_of, marked_frames, real_frames
from cropdeck.project.saved.decisions import stand_ins
from cropdeck.project.saved.filtering import visible_ids
from cropdeck.project.storage.store import Store
from cropdeck.repair.embeddings import Embeddings

EMPTY_SHARE = 0.1  # Ultralytics advises up to a tenth of background images.
LEAST_PAUSE_S = 1 / 3
# The frames are chosen from this many times as many, which are apart in time.
_SHORTLIST = 3
# A frame whose mistakes look just like those of a chosen one loses this share of its score.
_REPEAT_LOSS = 0.5


def hard_frames(store: Store, catalog: Catalog, count: int) -> pd.DataFrame:
    """As `Project.hard_frames`. It starts no analysis, and goes by the embeddings that there are."""
    follow_ends(store, catalog)
    found = search(store, catalog)
    with store.reading() as columns:
        mistakes = mistakes_of(store, standing(store, found), catalog.on_real_frames(columns.find()))
        mistakes["key"], checked = picture_keys(mistakes), checked_frames(store)
        marked = np.intersect1d(marked_frames(store), checked)
        scores = mistakes.groupby("key")["chance"].sum()
        keys = np.union1d(real_frames(store, scores.index.to_numpy()), marked)
        keys = keys[pictures_at(keys)["video"].isin([n for n, one in catalog.present().items() if not one.left_out])]
        is_open, taken = ~np.isin(keys, checked), np.flatnonzero(np.isin(keys, marked))
        is_empty = np.isin(keys, mistakes["key"][mistakes["kind"] == REJECTED])
        is_empty &= ~np.isin(keys, keys_of(columns, visible_ids(store)))
    score = scores.reindex(keys, fill_value=0).to_numpy()
    chooser = _Chooser(
        store, found.embeddings, mistakes, keys, score, *_too_near(store, catalog, keys, count + len(taken))
    )
    # An empty frame seldom has more than one mistake, so it would never win a place by its score.
    empty = chooser.choose(np.flatnonzero(is_open & is_empty), int(count * EMPTY_SHARE + 0.5), taken)
    rows = np.append(empty, chooser.choose(np.flatnonzero(is_open), count - len(empty), np.append(taken, empty)))
    rows = rows[np.lexsort((rows, -score[rows]))]
    kinds = mistakes[mistakes["key"].isin(keys[rows])].groupby("key")["kind"]
    reasons = ["empty, " * bool(is_empty[row]) + mistakes_in_words(kinds.get_group(keys[row])) for row in rows]
    return pictures_at(keys[rows]).assign(score=score[rows], reason=pd.array(reasons, str))


def _too_near(store: Store, catalog: Catalog, keys: Ints, count: int) -> tuple[Ints, Ints]:
    """For each frame, the range of rows that are too near in time to be chosen too.

    The pause grows with the footage that has mistakes, so that one hard minute of a long video does not take every
    place. Photos are near each other only within a sequence.
    """
    entries, places = catalog.entries(), pictures_at(keys)
    videos, frames = places["video"].to_numpy(), places["frame"].to_numpy()
    least = np.array([one.fps * LEAST_PAUSE_S for one in entries])[videos]
    reach = np.ceil(np.maximum(least, len(keys) / ((_SHORTLIST + 1) * count))).astype(np.int64) - 1
    first, stop = np.searchsorted(keys, keys - np.minimum(reach, frames)), np.searchsorted(keys, keys + reach, "right")
    folders = {video: rows for video, rows in grouped(videos).items() if entries[video].is_images}
    for video, footage in project_footage(store, catalog, folders).items():
        rows = folders[video]
        sequence = footage.chain().follow(frames[rows])["sequence"]
        first[rows] = np.maximum(first[rows], rows[0] + np.searchsorted(sequence, sequence))
        stop[rows] = np.minimum(stop[rows], rows[0] + np.searchsorted(sequence, sequence, "right"))
    return first, stop


@dataclass(frozen=True, eq=False)
class _Chooser:
    """The arrays have a row for each frame. `first` and `stop` are from `_too_near`."""

    store: Store
    embeddings: Embeddings
    mistakes: pd.DataFrame
    keys: Ints
    score: Floats
    first: Ints
    stop: Ints

    def choose(self, among: Ints, count: int, taken: Ints) -> Ints:
        """Up to `count` rows, which are apart from each other and from those that are `taken`."""
        rows = self._apart(among, _SHORTLIST * count, taken)
        if len(rows) <= count:
            return rows
        looks, earlier = np.split(self._looks(np.append(rows, taken)), [len(rows)])
        likeness, chosen = (looks @ earlier.T).max(axis=1, initial=0), list[int]()
        for _ in range(count):
            worth = self.score[rows] * (1 - _REPEAT_LOSS * likeness)
            worth[chosen] = -1
            chosen.append(int(worth.argmax()))
            likeness = np.maximum(likeness, looks @ looks[chosen[-1]])
        return rows[chosen]

    def _apart(self, among: Ints, count: int, taken: Ints) -> Ints:
        is_near, rows = np.zeros(len(self.keys), np.bool_), list[int]()
        for row in taken.tolist():
            is_near[self.first[row] : self.stop[row]] = True
        for row in among[np.argsort(-self.score[among], kind="stable")].tolist():
            if len(rows) == count:
                break
            if not is_near[row]:
                rows.append(row)
                is_near[self.first[row] : self.stop[row]] = True
        return np.array(rows, np.int64)

    def _looks(self, rows: Ints) -> Floats:
        """A unit vector for each frame's mistakes, or zeros. A box without an embedding borrows one from its track."""
        at = pd.Index(self.keys[rows]).get_indexer(pd.Index(self.mistakes["key"]))
        mistakes, at = self.mistakes[at >= 0], at[at >= 0]
        ids = mistakes.index.to_numpy(np.int64, copy=True)
        lacks = self.embeddings.rows_of(ids) < 0
        with self.store.reading() as columns:
            ids[lacks] = stand_ins(columns, ids[lacks], self.embeddings.ids)
        has = ids >= 0
        vectors = self.embeddings.reduced(self.embeddings.rows_of(ids[has]))
        looks = np.zeros((len(rows), vectors.shape[1]))
        np.add.at(looks, at[has], vectors * mistakes["chance"].to_numpy()[has, None])
        return np.asarray(looks / np.linalg.norm(looks, axis=1, keepdims=True).clip(1e-9))
