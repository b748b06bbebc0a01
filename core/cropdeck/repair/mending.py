"""Make one scene's tracks: propose, apply what is sure, and propose again from the longer tracklets."""

import copy
import dataclasses
from collections.abc import Collection
from typing import Literal, Self

import numpy as np
import pandas as pd

from cropdeck._util.arrays import NO_ROW, Floats, Ints
from cropdeck._util.progress import Stage
from cropdeck.boxes.groups import components, pair_keys
from cropdeck.boxes.table import NO_BOX, NO_TRACK
from cropdeck.repair.calibration import Calibration, Looks
from cropdeck.repair.cues import NO_CUTS, CueReader, Cuts, Junctions
from cropdeck.repair.decisions import Decisions
from cropdeck.repair.embeddings import Embeddings
from cropdeck.repair.parameters import PARAMETERS
from cropdeck.repair.proposals.joins import candidates, propose_joins
from cropdeck.repair.proposals.rejects import Stretches, propose_rejects
from cropdeck.repair.proposals.switches import propose_switches
from cropdeck.repair.rules import Rules, best_of_both
from cropdeck.repair.scene import Scene
from cropdeck.repair.scorer import Scorer, probability
from cropdeck.repair.tracklets import Tracklets

LINKED_AT_ONCE = 150_000


class Mending:
    """A scene's boxes, grouped by object as far as that is known so far.

    `rejected` has, for "doubles" and "strays", rows of a rejected box's id and that of the box that it lay on.
    """

    def __init__(
        self,
        scene: Scene,
        groups: Ints,
        embeddings: Embeddings,
        decisions: Decisions,
        scorer: Scorer,
        calibration: Calibration | None = None,
    ) -> None:
        self.tracklets, self.looks = Tracklets(scene, groups), Looks.of(scene, embeddings)
        self.decisions, self.scorer = decisions, scorer
        self.rejected = {fix: np.zeros((0, 2), np.int64) for fix in ("doubles", "strays")}
        self.calibration = calibration or Calibration.measure(_with_nearest_links(self.tracklets), self.looks)
        self._cuts = NO_CUTS
        self._proposed: tuple[object, tuple[Ints, Ints, Floats]] | None = None

    @property
    def scene(self) -> Scene:
        return self.tracklets.scene

    def run(self, fixes: Collection[str], whole: Ints, stage: Stage) -> None:
        """Link, cut, join and reject.

        Tracklets with a box of `whole` are not cut. `stage` advances by the box count.
        """
        longest = self.scene.steps(PARAMETERS.longest_pause_s if "identities" in fixes else PARAMETERS.longest_gap_s)
        demands = np.linspace(PARAMETERS.first_join, PARAMETERS.sure_join, PARAMETERS.rounds).tolist()
        shares = iter(np.diff(np.linspace(0, len(self.scene), PARAMETERS.rounds + 12).astype(int)).tolist())

        def join(reach: int, needed: float, kind: Literal["link", "join"] = "join") -> int:
            stage.advance(next(shares, 0))
            return self._join(min(reach, longest), needed, kind)

        given, set_aside = pd.Series(self.scene.given, self.scene.ids), self._set_aside_given(whole)
        for reach, needed in ((1, demands[0]), (2, demands[0]), (4, demands[1])):
            join(reach, needed, "link")
        self._calibrate()
        join(8, demands[1])
        self._reject(fixes, only_doubles=True)
        for reach in (16, 32, longest):
            join(reach, demands[2])
        # The second pass has whole objects to compare, and finds the wrong joins of the first.
        for rounds in (demands[1::2], demands[::2]):
            self._calibrate()
            self._cut(whole)
            # A tracklet that held two objects taught the whitening to ignore how they differ.
            self._calibrate()
            for needed in (*rounds, PARAMETERS.sure_join):
                join(longest, needed)
            self._mend_cuts(longest)
            self._join_past_ragged_ends(whole, longest)
            # A double that goes may free a join, and a join may show a scrap to be a stray.
            for _ in range(PARAMETERS.rounds // 2):
                changed = self._reject(fixes) + join(longest, PARAMETERS.sure_join)
                if changed <= len(self.tracklets) // 50:
                    break
        self._restore_given(given, set_aside, longest)

    def regrouped(self, groups: Ints) -> Self:
        other = copy.copy(self)
        other.tracklets = Tracklets(self.scene, groups)
        return other

    def reader(self) -> CueReader:
        return CueReader(self.tracklets, self.looks, self.calibration, self._cuts)

    def rules(self) -> Rules:
        """What no join of the present tracklets may do."""
        scene, owner, (starts, ends) = self.scene, self.tracklets.owner, self.tracklets.runs
        spans = np.column_stack([owner[starts], scene.picture[starts], scene.picture[ends]])
        return Rules.of(spans, self.decisions, lambda ids: np.append(owner, -1)[scene.rows_of(ids)])

    def propose_rejects(self) -> tuple[Stretches, Floats]:
        decided, ids = self.decisions, self.scene.ids
        vouched_for = np.r_[
            decided.kept,
            decided.wanted,
            decided.classes,
            decided.tracks,
            decided.different.ravel(),
        ]
        placed, is_paired = np.isin(ids, decided.kept), np.isin(ids, decided.same)
        stretches, chance = propose_rejects(
            self.tracklets, self.calibration, self.scorer, placed, np.isin(ids, vouched_for), is_paired
        )
        # What the filter leaves of a track says nothing about its length.
        has_more = np.bincount(stretches.stretch, np.isin(ids[stretches.rows], decided.hidden[:, 0])) > 0
        return stretches, chance * (stretches.is_double | ~has_more)

    @property
    def _trusts_given(self) -> bool:
        """Tracks with no confidences or few breaks are likely a person's, and are cut only where a switch is sure."""
        facts = self.calibration.facts
        return not facts["has_confidence"] or facts["given_breaks"] < PARAMETERS.few_breaks

    def _set_aside_given(self, whole: Ints) -> Ints:
        """A tracker's switches are easier to avoid than to find, so its boxes are linked anew.

        Returns its links, as pairs of box ids.
        """
        scene, owner, links = self.scene, self.tracklets.owner, np.column_stack(self.tracklets.links)
        is_loosened = ~np.isin(owner, owner[np.isin(scene.ids, whole)]) & (not self._trusts_given)
        if len(links := links[is_loosened[links[:, 1]]]):
            loose = dataclasses.replace(scene, given=np.where(is_loosened, NO_TRACK, scene.given))
            self.tracklets = Tracklets(loose, self.tracklets.cut_before(links[:, 1]).owner)
        return scene.ids[links]

    def _restore_given(self, given: "pd.Series[int]", links: Ints, reach: int) -> None:
        """Make the tracker's `links` again wherever they still fit, unless they are surely wrong."""
        if not len(links):
            return
        scene = dataclasses.replace(self.scene, given=np.asarray(given.loc[pd.Index(self.scene.ids)], np.int64))
        self.tracklets, rows = Tracklets(scene, self.tracklets.owner), scene.rows_of(links)
        before, after = rows[(rows != NO_ROW).all(axis=1)].T
        # A tracker knows nothing of cuts.
        fits = self.rules().allow(*self.tracklets.owner[[before, after]])
        before, after = np.compress(fits & (scene.sequence[before] == scene.sequence[after]), [before, after], axis=1)
        cues = self.reader().read(before, after)
        chance = probability(self.scorer.log_odds("join_alone", cues, Junctions(self.tracklets, before, after)))
        # Beyond our own reach, the tracker went by appearance, and may know better.
        stands = (chance > 1 - PARAMETERS.sure_against_given) | (scene.step[after] - scene.step[before] > reach)
        self._apply(before[stands], after[stands], chance[stands])

    def _calibrate(self) -> None:
        self.calibration = Calibration.measure(self.tracklets, self.looks)

    def _propose(self, reach: int, kind: Literal["link", "join"] = "join") -> tuple[Ints, Ints, Floats]:
        """The proposed joins. They are kept, since a round that joined nothing leaves the next one the same."""
        made_from = self.tracklets, self.calibration, reach, kind
        if self._proposed is None or self._proposed[0] != made_from:
            reader, rules, step = self.reader(), self.rules(), self.scene.step
            # Single boxes have too many junctions to hold at once. Those across a window's edge wait a round.
            window = np.searchsorted(step[::LINKED_AT_ONCE], step, side="right") if reach == 1 else np.ones(1, np.int64)
            found = [
                propose_joins(reader, rules, self.scorer, reach, kind, window == number if window[-1] > 1 else None)
                for number in range(window[0], window[-1] + 1)
            ]
            before, after, chance = map(np.concatenate, zip(*found, strict=True))
            self._proposed = made_from, (before, after, chance)
        return self._proposed[1]

    def _join(self, reach: int, needed: float, kind: Literal["link", "join"] = "join") -> int:
        return self._join_the_sure(self._propose(reach, kind), reach, needed, kind)

    def _join_the_sure(
        self, proposed: tuple[Ints, Ints, Floats], reach: int, needed: float, kind: Literal["link", "join"] = "join"
    ) -> int:
        scene, tracklets, (before, after, chance) = self.scene, self.tracklets, proposed
        sure = (chance >= needed) & (scene.step[after] - scene.step[before] <= reach)
        before, after = before[sure], after[sure]
        # An end may well be the same object as several later starts. The near and the long ones go first.
        shorter = tracklets.length[tracklets.owner[[before, after]]].min(axis=0)
        merit = chance[sure] + 0.02 * np.log(shorter / (scene.step[after] - scene.step[before]))
        # A short tracklet may be a box that drifts from one object to another. It takes one join a round, so that the
        # tracklets on its two sides are compared with each other before it connects them.
        is_short = (tracklets.length < scene.steps(PARAMETERS.longest_gap_s)) & (kind == "join")
        ends, starts = (
            np.where(is_short[tracklets.owner[rows]], tracklets.owner[rows], len(tracklets) + 2 * rows + side)
            for side, rows in enumerate((before, after))
        )
        made = best_of_both(ends, starts, merit)
        return self._apply(before[made], after[made], merit[made])

    def _apply(self, before: Ints, after: Ints, merit: Floats) -> int:
        """Join where the rules allow it, and return how many tracklets fewer there are."""
        count, owner, rules = len(self.tracklets), self.tracklets.owner, self.rules()
        allowed = (before != NO_ROW) & (after != NO_ROW) & rules.allow(owner[before], owner[after])
        if allowed.any():
            groups = rules.join(count, owner[before[allowed]], owner[after[allowed]], merit[allowed])
            self.tracklets = Tracklets(self.scene, groups[owner])
        return count - len(self.tracklets)

    def _cut(self, whole: Ints) -> None:
        """Cut on trial wherever a switch is possible."""
        scene, owner = self.scene, self.tracklets.owner
        settled = np.isin(owner, owner[np.isin(scene.ids, whole)])
        before, after, chance = propose_switches(self.reader(), self.looks, self.scorer, settled)
        is_trusted = self._trusts_given & (scene.given[after] != NO_TRACK)
        is_cut = chance >= np.where(is_trusted, PARAMETERS.sure_against_given, PARAMETERS.trial_cut)
        self._cuts = Cuts(scene.ids[np.column_stack([before, after])[is_cut]], chance[is_cut])
        self.tracklets = self.tracklets.cut_before(after[is_cut])

    def _mend_cuts(self, reach: int) -> None:
        """Take back the trial cuts that nothing has borne out."""
        scene, (before, after) = self.scene, self.scene.rows_of(self._cuts.pairs).T
        ends, starts, chance = self._propose(reach)
        # The network for joins has seen the rivals too, so its opinion counts where it has one.
        found = pd.Index(pair_keys(ends, starts)).get_indexer(pd.Index(pair_keys(before, after)))
        is_switch = np.where(found >= 0, 1 - np.append(chance, 0)[found], self._cuts.chance)
        # A link that came with the labels has the benefit of the doubt, and one of our own does not.
        is_given = (scene.given[before] == scene.given[after]) & (scene.given[before] != NO_TRACK)
        mended = is_switch < np.where(is_given, PARAMETERS.sure_against_given, 1 - PARAMETERS.sure_join)
        self._apply(before[mended], after[mended], -is_switch[mended])

    def _join_past_ragged_ends(self, whole: Ints, reach: int) -> None:
        """The last few boxes before an end or a pause have often slipped to a neighbour, and hide or block a join.

        They are cut off for one round, and then put back wherever they still fit.
        """
        scene, tracklets = self.scene, self.tracklets
        if not (count := scene.steps(PARAMETERS.ragged_end_s, at_least=0)):
            return
        is_fixed = np.isin(scene.ids, whole) | (self._trusts_given & (scene.given != NO_TRACK))
        is_fixed, pauses = np.isin(tracklets.owner, tracklets.owner[is_fixed]), np.stack(tracklets.links)
        is_long = np.diff(scene.step[pauses], axis=0)[0] > scene.steps(PARAMETERS.context_s)
        pauses = pauses[:, is_long & ~is_fixed[pauses[0]]]
        tracklets = tracklets.cut_before(pauses[1])
        first, last = tracklets.order[tracklets.first], tracklets.order[tracklets.last]
        may_be_cut = (tracklets.length > 4 * count) & ~is_fixed[first]
        places = np.r_[
            tracklets.first[may_be_cut & (scene.room[0][first] > 0)] + count,
            tracklets.last[may_be_cut & (scene.room[1][last] > 0)] + 1 - count,
        ]
        before, after = tracklets.order[places - 1], tracklets.order[places]
        self.tracklets = tracklets.cut_before(after)
        is_body = self.tracklets.length[self.tracklets.owner] > count
        proposed = propose_joins(self.reader(), self.rules(), self.scorer, reach, among=is_body)
        self._join_the_sure(proposed, reach, PARAMETERS.sure_return)
        # Where the rules stop a chain of joins, one round makes only the best of them.
        for ends, starts in ((before, after), (before, after), pauses, pauses):
            self._apply(ends, starts, np.zeros(len(ends)))

    def _reject(self, fixes: Collection[str], *, only_doubles: bool = False) -> int:
        """Reject the doubles and strays that are sure, and return how many stretches that was."""
        scene, (stretches, chance) = self.scene, self.propose_rejects()
        (_, rows, stretch, _, partners), is_double = stretches, stretches.is_double
        count = np.bincount(stretch)
        first, last = rows[np.cumsum(count) - count], rows[np.cumsum(count) - 1]
        # Tracks that come with no confidence are likely a person's.
        is_trusted = (scene.given[first] != NO_TRACK) & np.isnan(scene.confidence[first])
        # A brief double costs little if it was real, since its gap is filled, and it may block a join if it stays.
        needed = np.where(
            is_double & (count <= scene.steps(PARAMETERS.context_s)), PARAMETERS.sure_fill, PARAMETERS.sure_reject
        )
        sure = chance >= np.where(is_trusted, PARAMETERS.first_join, needed)
        # A labelled double hands its values on, but those of a stray would be lost.
        is_labelled = np.bincount(stretch, np.isin(scene.ids[rows], self.decisions.labels[:, 0])) > 0
        # A false box that lasts looks just like a parked car, and one that travels like a passer-by: a person's call.
        is_brief = count <= scene.steps(PARAMETERS.longest_gap_s)
        is_brief &= (count < scene.steps(PARAMETERS.context_s / 2, 3)) | (
            np.abs(scene.centre[last] - scene.centre[first]) < scene.scale[first]
        )
        # Where a common class has one confidence throughout, nothing marks any of its boxes as false.
        of_class = pd.Series(scene.confidence).groupby(scene.class_id)
        is_even = (of_class.transform("min") == of_class.transform("max")).to_numpy()[first]
        is_brief &= ~is_even | (of_class.transform("size").to_numpy()[first] == count)
        # A jump at which a person saw one object is left to a question.
        is_brief &= np.bincount(stretch, np.isin(scene.ids[rows], self.decisions.same)) == 0
        is_stray, gone = ~is_double & ~is_labelled & is_brief & (not only_doubles), np.zeros(len(scene), np.bool_)
        for fix, chosen in (("doubles", is_double), ("strays", is_stray)):
            new = np.unique(rows[(sure & chosen & (fix in fixes))[stretch] & ~gone[rows]])
            others = np.where(partners[new] == NO_ROW, NO_BOX, scene.ids[partners[new]])
            self.rejected[fix] = np.vstack([self.rejected[fix], np.column_stack([scene.ids[new], others])])
            gone[new] = True
        if gone.any() and not gone.all():
            kept = np.flatnonzero(~gone)
            self.tracklets = Tracklets(scene.take(kept), self.tracklets.owner[kept])
            self._proposed = None  # It holds on to the old scene.
            self.looks = self.looks.take(kept, self.scene)
        return len(np.unique(stretch[gone[rows]]))


def _with_nearest_links(tracklets: Tracklets) -> Tracklets:
    """To measure a scene before it has tracks, each loose box is linked to its nearest on the next picture."""
    scene, owner = tracklets.scene, tracklets.owner
    if (scene.given != NO_TRACK).all():
        return tracklets
    before, after = candidates(tracklets, 1, 1)
    made = best_of_both(2 * before, 2 * after + 1, -np.abs(scene.centre[after] - scene.centre[before]))
    made &= (scene.given[before] == NO_TRACK) & (scene.given[after] == NO_TRACK)
    return Tracklets(scene, components(len(tracklets), owner[before[made]], owner[after[made]])[owner])
