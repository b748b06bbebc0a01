"""What Clean up would change: every proposal that is sure, one batch of videos at a time, and then the returns."""

import dataclasses
from collections.abc import Collection

import numpy as np
import pandas as pd

from cropdeck._util.arrays import Ints, Mask
from cropdeck._util.progress import Stage
from cropdeck.boxes.geometry import iou
from cropdeck.boxes.groups import changes, components, group_numbers
from cropdeck.boxes.table import NO_BOX, NO_TRACK, XYXY
from cropdeck.repair.decisions import Decisions
from cropdeck.repair.embeddings import Embeddings
from cropdeck.repair.gallery import Gallery
from cropdeck.repair.mending import Mending
from cropdeck.repair.parameters import PARAMETERS
from cropdeck.repair.proposals.flicker import propose_classes
from cropdeck.repair.proposals.gaps import propose_fills
from cropdeck.repair.proposals.returns import propose_returns
from cropdeck.repair.rules import best_of_both
from cropdeck.repair.scene import Batch, Scene
from cropdeck.repair.scorer import Scorer
from cropdeck.repair.tracklets import Tracklets

FIXES = ("link", "doubles", "strays", "split", "join", "identities", "classes", "gaps")
MAX_EXAMPLES = 6
# Kinds of label that are no person's. Two tracklets that differ in one are not joined.
_IDENTITY_ELSEWHERE, _GIVEN_TRACK = -1, -2


class Plan:
    """Call `mend` or `keep` with each batch, and then `finish`.

    Attributes:
        boxes: After `finish`, the boxes that are in a track, with `video`, `frame`, `track`, `class_id`, corners, and a
            `group` that the tracks of one object share.
        rejected: The ids of the boxes to reject.
        added: Tables of new boxes, indexed by the id of the box before their gap.
        counts: Of boxes, except that split, join and identities count cuts and joins.
        examples: Rows of two box ids, or of one and NO_BOX.
    """

    def __init__(
        self, tracks: pd.DataFrame, embeddings: Embeddings, decisions: Decisions, fixes: Collection[str], scorer: Scorer
    ) -> None:
        """`tracks` has the `video`, `track` and `identity` of every track, hidden and rejected ones too."""
        self._tracks, self._embeddings, self._decisions = tracks, embeddings, decisions
        self._fixes, self._scorer = fixes, scorer
        self._shared = tracks["identity"][tracks["identity"].duplicated()].unique()
        self._tables: list[pd.DataFrame] = []
        self._next_group = int(tracks["identity"].to_numpy().max(initial=0)) + 1
        self.boxes, self.rejected = pd.DataFrame(), np.zeros(0, np.int64)
        self.added: list[pd.DataFrame] = []
        self.counts, self.examples = dict.fromkeys(FIXES, 0), {fix: np.zeros((0, 2), np.int64) for fix in FIXES}

    def keep(self, boxes: pd.DataFrame) -> None:
        """Leave these boxes as they are, except that they may be found to return."""
        boxes = boxes[boxes["track"] != NO_TRACK]
        self._tables.append(boxes[["video", "frame", "track", "class_id", *XYXY]].assign(group=boxes["identity"]))

    def mend(self, batch: Batch, stage: Stage) -> None:
        sequence = batch.pictures["sequence"]
        stills = batch.pictures[~sequence.duplicated(keep=False)].set_index(["video", "frame"]).index
        is_still = pd.MultiIndex.from_frame(batch.boxes[["video", "frame"]]).isin(stills) if len(stills) else False
        boxes = batch.boxes[(batch.boxes["track"] != NO_TRACK) | (~np.asarray(is_still) & ("link" in self._fixes))]
        if boxes.empty:
            return
        given = Scene.of(boxes, batch.pictures)
        identity = boxes["identity"].to_numpy(np.int64)[boxes.index.get_indexer(pd.Index(given.ids))]
        decided = np.r_[self._decisions.tracks, self._decisions.different.ravel(), self._decisions.same.ravel()]
        is_whole = np.isin(identity, self._shared) | np.isin(given.ids, decided) | ("split" not in self._fixes)
        is_whole = np.isin(given.given, given.given[is_whole]) & (given.given != NO_TRACK)
        scene = dataclasses.replace(
            given, given=_true_ids(given, boxes["track"].loc[pd.Index(given.ids)].to_numpy(), is_whole)
        )
        groups = np.where(scene.given == NO_TRACK, -1 - np.arange(len(scene)), 2 * scene.given + 1)
        groups = np.where(np.isin(identity, self._shared), 2 * identity, groups)
        # A track that came with two boxes on a frame cannot be cut into parts that follow each other.
        is_whole |= pd.Index(group_numbers(groups, scene.step)).duplicated()
        mending = Mending(scene, groups, self._embeddings, self._constraints(scene, identity), self._scorer)
        whole, known = scene.ids[is_whole], pd.DataFrame({"old": given.given, "identity": identity}, given.ids)
        del given, scene  # They are large, and mending makes its own as it rejects boxes.
        mending.run(self._fixes, whole, stage)
        for fix, pairs in mending.rejected.items():
            self._note(fix, *pairs.T)
            self.rejected = np.r_[self.rejected, pairs[:, 0]]
        self._finish_batch(batch, mending, *known.loc[pd.Index(mending.scene.ids)].to_numpy().T)

    def finish(self) -> None:
        """Give one identity to the tracks of an object that returns."""
        columns = ["video", "frame", "track", "class_id", *XYXY, "group"]
        self.boxes = pd.concat(self._tables) if self._tables else pd.DataFrame(columns=columns, dtype=np.int64)
        self._tables = []
        if "identities" not in self._fixes or self.boxes.empty:
            return
        gallery = Gallery.of(self.boxes, self._embeddings)
        rules = gallery.rules(self._decisions)
        identity = before = group_numbers(self.boxes["group"].loc[gallery.tracks["box"]].to_numpy())
        for _ in range(4 * PARAMETERS.rounds):
            (_, _, first, second), chance = propose_returns(gallery, identity, rules, self._scorer)
            sure = chance >= PARAMETERS.sure_return
            if not sure.any():
                break
            sure[sure] = best_of_both(first[sure], second[sure], chance[sure])
            identity = components(identity.max() + 1, first[sure], second[sure])[identity]
        order = np.argsort(identity, kind="stable")
        self._note_parts("identities", gallery.tracks["box"].to_numpy()[order], identity[order], before[order])
        self.boxes["group"] = identity[gallery.rows_of(self.boxes.index.to_numpy())]

    def _constraints(self, scene: Scene, identity: Ints) -> Decisions:
        """The decisions, with labels that forbid skipped joins and those of identities that other videos keep apart."""
        decisions, videos = self._decisions, np.unique(scene.video)
        ends = scene.rows_of(decisions.different)
        bound = np.isin(identity, self._tracks["identity"][~self._tracks["video"].isin(videos)])
        bound[ends.max(axis=1, initial=-1)[(ends >= 0).sum(axis=1) == 1]] = True
        labels = [decisions.labels]
        for kind, is_bound, values in (
            (_IDENTITY_ELSEWHERE, bound, identity),
            (_GIVEN_TRACK, "join" not in self._fixes, scene.given),
        ):
            rows = np.flatnonzero(is_bound & (scene.given != NO_TRACK))
            labels.append(np.column_stack([scene.ids[rows], np.full(len(rows), kind), values[rows]]))
        return decisions._replace(labels=np.vstack(labels))

    def _finish_batch(self, batch: Batch, mending: Mending, old: Ints, identity: Ints) -> None:
        """Divide each object's boxes into tracks, number those, and even them out. `old` numbers the given tracks."""
        scene, objects = mending.scene, mending.tracklets
        before, after = objects.links
        goes_on = ~scene.is_break(before, after)
        # What turns up far from where a track was heading is joined by appearance alone, and is another pass.
        late = np.flatnonzero(
            goes_on & (scene.step[after] - scene.step[before] > scene.steps(PARAMETERS.context_s / 2))
        )
        misses = objects.least_miss(before[late], after[late])
        goes_on[late] = misses <= PARAMETERS.farthest_miss
        goes_on &= (identity[before] != identity[after]) | (old[before] == NO_TRACK)
        rows = np.flatnonzero(old != NO_TRACK)
        parts = group_numbers(objects.owner[rows], old[rows])
        leaders = rows[np.unique(parts, return_index=True)[1]][parts]
        tracks = Tracklets(scene, components(len(scene), np.r_[before[goes_on], rows], np.r_[after[goes_on], leaders]))

        self._note("link", scene.ids[old == NO_TRACK])
        order = tracks.order[old[tracks.order] != NO_TRACK]
        self._note_parts("join", scene.ids[order], tracks.owner[order], old[order])
        order = rows[np.argsort(old[rows], kind="stable")]
        self._note_parts("split", scene.ids[order], old[order], tracks.owner[order])
        is_shared, order = np.isin(identity, self._shared), objects.order
        earlier = np.where(np.bincount(tracks.owner, is_shared)[tracks.owner] > 0, len(tracks), tracks.owner)
        self._note_parts("identities", scene.ids[order], objects.owner[order], earlier[order])

        classes = scene.class_id.copy()
        if "classes" in self._fixes:
            rows, majority, chance = propose_classes(tracks, np.isin(scene.ids, self._decisions.classes))
            sure = chance >= PARAMETERS.sure_against_given
            classes[rows[sure]] = majority[sure]
            self._note("classes", scene.ids[rows[sure]])
        # An identity that goes on in another video keeps its number, by which its parts find each other again.
        groups = self._next_group + np.arange(len(objects))
        for some in (is_shared, np.isin(identity, self._tracks["identity"][~self._tracks["video"].isin(scene.video)])):
            groups[objects.owner[some]] = identity[some]
        self._next_group += len(objects)
        table = pd.DataFrame(scene.corners, pd.Index(scene.ids), XYXY).assign(
            video=scene.video,
            frame=scene.frame,
            track=self._numbers(tracks, batch.boxes["track"].loc[pd.Index(scene.ids)].to_numpy())[tracks.owner],
            class_id=classes,
            group=groups[objects.owner],
        )
        self._tables.append(table)
        if "gaps" in self._fixes:
            gaps, chance = propose_fills(mending.reader(), batch.pictures, self._scorer, batch.left_out)
            sure = (chance >= PARAMETERS.sure_fill) & (tracks.owner[gaps.before] == tracks.owner[gaps.after])
            sure &= ~np.isin(scene.ids[gaps.before], self._decisions.gaps)
            # Between pictures that are too far apart to show a path, a fill is only ever a question.
            sure &= scene.period <= PARAMETERS.context_s
            new = gaps.table(table.assign(confidence=scene.confidence))[sure[gaps.boxes["gap"]]]
            self.added.append(new)
            self._note("gaps", scene.ids[gaps.before[sure]], scene.ids[gaps.after[sure]], len(new))

    def _numbers(self, tracks: Tracklets, old: Ints) -> Ints:
        """Each track's id. A given id stays with the track that has most of its boxes."""
        video = tracks.scene.video
        claims = pd.DataFrame({"video": video, "old": old, "heir": tracks.owner})[old != NO_TRACK]
        claims = claims.value_counts(sort=False).reset_index().sort_values("count", ascending=False, kind="stable")
        claims = claims.drop_duplicates(["video", "old"]).drop_duplicates("heir")
        numbers, firsts = np.full(len(tracks), NO_TRACK), tracks.order[tracks.first]
        numbers[claims["heir"]] = claims["old"]
        new = np.flatnonzero(numbers == NO_TRACK)
        videos = pd.Series(video[firsts[new := new[np.argsort(firsts[new])]]])
        highest = videos.map(self._tracks.groupby("video")["track"].max()).fillna(0).to_numpy(np.int64)
        numbers[new] = highest + 1 + videos.groupby(videos).cumcount().to_numpy()
        return numbers

    def _note_parts(self, fix: str, ids: Ints, wholes: Ints, parts: Ints) -> None:
        """Count the places where a whole, whose rows are together, goes on with a part that it has not had yet."""
        rows = np.flatnonzero(~pd.Index(wholes << 32 | parts).duplicated() & ~changes(wholes))
        self._note(fix, ids[rows - 1], ids[rows])

    def _note(self, fix: str, boxes: Ints, others: Ints | None = None, count: int | None = None) -> None:
        pairs = np.column_stack([boxes, np.full(len(boxes), NO_BOX) if others is None else others])
        pairs = np.vstack([self.examples[fix], pairs])
        self.examples[fix] = pairs[np.linspace(0, len(pairs) - 1, min(len(pairs), MAX_EXAMPLES)).astype(np.int64)]
        self.counts[fix] += len(boxes) if count is None else count


def _true_ids(scene: Scene, tracks: Ints, is_whole: Mask) -> Ints:
    """`scene.given`, with an id divided where the labels count their ids anew for each class, or for each photo."""
    rows = np.flatnonzero((scene.given != NO_TRACK) & ~is_whole)
    rows = rows[np.argsort(scene.given[rows], kind="stable")]
    one, other = rows[:-1], rows[1:]
    is_shared = (scene.given[one] == scene.given[other]) & (scene.step[one] == scene.step[other])
    one, other = one[is_shared], other[is_shared]
    differ = (scene.class_id[one] != scene.class_id[other]) & (iou(scene.corners[one], scene.corners[other]) < 0.5)
    by_class = np.isin(scene.video[rows], scene.video[one[differ]])
    lowest = pd.Series(tracks[rows]).groupby(scene.step[rows]).transform("min").to_numpy()
    is_still = (scene.room[0][rows] == 0) & (scene.room[1][rows] == 0)
    by_photo = is_still & (np.bincount(scene.video[rows], is_still & (lowest > 1)) == 0)[scene.video[rows]]
    parts = np.zeros((2, len(scene)), np.int64)
    parts[:, rows] = by_class * (scene.class_id[rows] + 2), by_photo * scene.step[rows]
    return np.where(scene.given == NO_TRACK, NO_TRACK, group_numbers(scene.given, *parts))
