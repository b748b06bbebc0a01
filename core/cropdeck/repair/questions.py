"""The proposals that are worth a person's look, as rows of one table."""

from typing import Any

import numpy as np
import pandas as pd

from cropdeck._util.arrays import NO_ROW, Floats, Ints, Mask
from cropdeck.boxes.groups import changes, group_numbers
from cropdeck.boxes.table import NO_BOX, NO_TRACK, XYXY
from cropdeck.repair.calibration import Calibration
from cropdeck.repair.cues import CueReader
from cropdeck.repair.decisions import Decisions
from cropdeck.repair.embeddings import Embeddings
from cropdeck.repair.gallery import Gallery
from cropdeck.repair.mending import Mending
from cropdeck.repair.parameters import PARAMETERS
from cropdeck.repair.proposals.flicker import propose_classes
from cropdeck.repair.proposals.gaps import propose_fills
from cropdeck.repair.proposals.joins import propose_joins
from cropdeck.repair.proposals.missed import Sightings, propose_missed
from cropdeck.repair.proposals.rejects import JUMPED, WHOLE
from cropdeck.repair.proposals.returns import propose_returns
from cropdeck.repair.proposals.switches import propose_switches
from cropdeck.repair.proposals.table import ID_SWITCH, MISSED, PAIR_REASONS, REJECTING, SAME_OBJECT, proposals
from cropdeck.repair.scene import Batch, Scene
from cropdeck.repair.scorer import Scorer
from cropdeck.repair.tracklets import Tracklets


def ask_within(
    batch: Batch,
    embeddings: Embeddings,
    decisions: Decisions,
    scorer: Scorer,
    known: Calibration | None = None,
    sightings: Sightings | None = None,
) -> tuple[pd.DataFrame, Calibration]:
    """The proposals within some videos, and how those were measured, which a later look at a part of them can reuse."""
    scene = Scene.of(batch.boxes, batch.pictures)
    identity, loose = batch.boxes["identity"].loc[pd.Index(scene.ids)].to_numpy(np.int64), -1 - np.arange(len(scene))
    is_loose = scene.given == NO_TRACK
    objects = Mending(scene, np.where(is_loose, loose, identity), embeddings, decisions, scorer, known)
    tracks = objects.regrouped(np.where(is_loose, loose, scene.given))
    reader = tracks.reader()
    found = [_joins(objects), _switches(tracks, reader), _rejects(tracks), _gaps(tracks, reader, batch)]
    table = pd.concat([*found, _flicker(tracks), _edges(tracks)], ignore_index=True)
    if sightings:
        table = pd.concat([table, _missed(tracks, batch, sightings, table)], ignore_index=True)
    is_long_shot = (table["chance"] < 0.5) & table["reason"].isin([*PAIR_REASONS, "short_track"])
    return table[~is_long_shot | (table["chance"] * table["crops"] >= PARAMETERS.least_stake)], objects.calibration


def ask_returns(gallery: Gallery, identities: Ints, decisions: Decisions, scorer: Scorer) -> pd.DataFrame:
    """Proposals that an object returns.

    `identities` is by track of the gallery. The longest stands for its identity.
    """
    identity, lengths = group_numbers(identities), gallery.tracks["boxes"].to_numpy()
    (_, _, first, second), chance = propose_returns(gallery, identity, gallery.rules(decisions), scorer)
    order, box = np.argsort(lengths, kind="stable"), np.zeros(len(identity), np.int64)
    box[identity[order]] = gallery.tracks["box"].to_numpy()[order]  # The last assignment wins.
    sizes, asked = np.bincount(identity, lengths).astype(np.int64), chance >= PARAMETERS.worth_asking
    first, second = first[asked], second[asked]
    smaller = np.where(sizes[first] < sizes[second], first, second)
    return proposals(SAME_OBJECT, box[first], chance[asked], sizes[smaller], box[second], smaller=box[smaller])


def _joins(objects: Mending) -> pd.DataFrame:
    scene, tracklets, reach = objects.scene, objects.tracklets, objects.scene.steps(PARAMETERS.longest_pause_s)
    before, after, chance = propose_joins(
        objects.reader(), objects.rules(), objects.scorer, reach, among=scene.given != NO_TRACK
    )
    asked = chance >= PARAMETERS.worth_asking
    before, after = before[asked], after[asked]
    sizes = tracklets.length[tracklets.owner[[before, after]]]
    smaller = scene.ids[np.where(sizes[0] < sizes[1], before, after)]
    return proposals(
        SAME_OBJECT, scene.ids[before], chance[asked], sizes.min(axis=0), scene.ids[after], smaller=smaller
    )


def _switches(mending: Mending, reader: CueReader) -> pd.DataFrame:
    scene, tracks = mending.scene, mending.tracklets
    # An answer about one place in a track also settles the stretch around it.
    ends = scene.rows_of(mending.decisions.same)
    ends = ends[(ends != NO_ROW).all(axis=1) & (tracks.owner[ends[:, 0]] == tracks.owner[ends[:, 1]])]
    places, owner = np.sort(tracks.place[ends], axis=1), tracks.owner[ends[:, 0]]
    answered, margin = np.zeros(len(scene) + 1), scene.steps(PARAMETERS.context_s)
    np.add.at(answered, np.maximum(places[:, 0] - margin, tracks.first[owner]), 1)
    np.add.at(answered, np.minimum(places[:, 1] + margin, tracks.last[owner]) + 1, -1)
    settled = np.cumsum(answered)[tracks.place] > 0
    before, after, chance = propose_switches(reader, mending.looks, mending.scorer, settled)
    asked = (chance >= PARAMETERS.worth_asking) & (scene.step[before] < scene.step[after])
    before, after = before[asked], after[asked]
    crops = 1 + np.minimum(tracks.beyond(before, -1), tracks.beyond(after, 1))
    return proposals(ID_SWITCH, scene.ids[before], chance[asked], crops, scene.ids[after])


def _rejects(mending: Mending) -> pd.DataFrame:
    scene, (stretches, chance) = mending.scene, mending.propose_rejects()
    _, rows, stretch, kind, partners = stretches
    count, starts, is_double = np.bincount(stretch), np.flatnonzero(changes(stretch)), stretches.is_double
    # A box without a track has no length to be judged by.
    asked = (chance >= PARAMETERS.worth_asking) & (is_double | (scene.given[rows[starts]] != NO_TRACK))
    asked |= kind == JUMPED  # These are rare, and plain to see.
    # Confident boxes that last are an object, however still it stands.
    is_brief = count <= scene.steps(PARAMETERS.longest_gap_s)
    asked &= is_double | is_brief | (np.bincount(stretch, scene.confidence[rows]) < PARAMETERS.confident * count)
    # A track that is mostly a double is asked about once, as a whole.
    owner = mending.tracklets.owner[rows[starts]]
    asked &= (kind == WHOLE) | ~np.isin(owner, owner[asked & (kind == WHOLE) & is_double])
    middle = np.abs(np.arange(len(rows)) - (starts + count // 2)[stretch]) + len(rows) * (partners[rows] == NO_ROW)
    shown = rows[np.lexsort((middle, stretch))[starts[asked]]]
    reason = np.select([is_double, kind == JUMPED, is_brief], ["doubled", "jump", "short_track"], "rare_class")
    others = np.where(is_double[asked], scene.ids[partners[shown]], NO_BOX)
    boxes = _split(scene.ids[rows[asked[stretch]]], stretch[asked[stretch]])
    return proposals(reason[asked], scene.ids[shown], chance[asked], count[asked], others, boxes=boxes)


def _gaps(mending: Mending, reader: CueReader, batch: Batch) -> pd.DataFrame:
    scene, (gaps, chance) = mending.scene, propose_fills(reader, batch.pictures, mending.scorer, batch.left_out)
    # A wrong box does more harm than a missing one, so only a fill that is likelier right than wrong is offered.
    asked = (chance > 0.5) & ~np.isin(scene.ids[gaps.before], mending.decisions.gaps)
    new, rows = gaps.boxes[asked[gaps.boxes["gap"]]], gaps.before[asked]
    episode, gap = _episodes(mending.tracklets, rows), np.cumsum(changes(new["gap"])) - 1
    crops, starts = np.bincount(episode[gap]), changes(episode)
    return proposals(
        "gap",
        scene.ids[rows[starts]],
        np.bincount(episode[gap], chance[asked][gap]) / np.maximum(crops, 1),
        crops,
        boxes=_split(scene.ids[rows], episode),
        new=_split(
            np.column_stack([scene.ids[rows[gap]], new[["frame", *XYXY]], np.full(len(new), NO_BOX)]), episode[gap]
        ),
    )


def _missed(mending: Mending, batch: Batch, sightings: Sightings, asked: pd.DataFrame) -> pd.DataFrame:
    """Proposals of missed objects: one for a track's weak detections, and one for each path. `asked` has the others."""
    scene, tracks, trust = mending.scene, mending.tracklets, np.ones(len(mending.scene))
    rejects, gaps = asked[asked["reason"].isin(REJECTING)], asked["boxes"][asked["reason"] == "gap"]
    doubted = scene.rows_of(np.concatenate([scene.ids[:0], *rejects["boxes"]]))
    np.minimum.at(trust, doubted, 1 - rejects["chance"].to_numpy().repeat(rejects["crops"]))
    trust[np.isin(scene.ids, mending.decisions.ends)] = 0
    settled = np.flatnonzero(np.isin(scene.ids, np.concatenate([mending.decisions.gaps, *gaps])))
    new = propose_missed(tracks, batch, sightings, settled, trust)
    new = new.take(np.lexsort((new["frame"], tracks.place[new["row"]], new["is_followed"])))
    rows, is_followed = new["row"].to_numpy(np.int64), new["is_followed"].to_numpy(np.bool_)
    starts = changes(_episodes(tracks, rows), np.where(is_followed, rows, NO_ROW))
    question, is_end = np.cumsum(starts) - 1, changes(rows)
    crops = np.bincount(question)
    return proposals(
        MISSED,
        scene.ids[rows[starts]],
        np.bincount(question, new["chance"]) / np.maximum(crops, 1),
        crops,
        boxes=_split(scene.ids[rows[is_end]], question[is_end]),
        new=_split(np.column_stack([scene.ids[rows], new[["frame", *XYXY, "hidden"]]]), question),
    )


def _flicker(mending: Mending) -> pd.DataFrame:
    decided = np.isin(mending.scene.ids, mending.decisions.classes)
    rows, classes, chance = propose_classes(mending.tracklets, decided)
    asked = chance >= PARAMETERS.worth_asking
    return _by_episode("class_flicker", mending.tracklets, rows[asked], chance[asked], classes[asked])


def _edges(mending: Mending) -> pd.DataFrame:
    """Proposals to reject boxes that the picture's edge cuts.

    That is a matter of taste, so the probability is a token.
    """
    tracks, scene = mending.tracklets, mending.scene
    rows = tracks.order[scene.margin[tracks.order] < 0.01]
    episode = _episodes(tracks, rows)
    # A track that is at the edge when it starts or ends merely enters or leaves the picture.
    is_passing = np.minimum(tracks.beyond(rows, -1), tracks.beyond(rows, 1)) < scene.steps(PARAMETERS.context_s / 3, 3)
    is_wanted = np.isin(scene.ids[rows], np.r_[mending.decisions.kept, mending.decisions.edges])
    rows = rows[(np.bincount(episode, is_passing | is_wanted) == 0)[episode]]
    return _by_episode("edge", tracks, rows, np.full(len(rows), PARAMETERS.worth_asking / 10), np.full(len(rows), -1))


def _by_episode(reason: str, tracks: Tracklets, rows: Ints, chance: Floats, values: Ints) -> pd.DataFrame:
    episode, ids = _episodes(tracks, rows), tracks.scene.ids[rows]
    count, starts = np.bincount(episode), changes(episode)
    mean = np.bincount(episode, chance) / np.maximum(count, 1)
    return proposals(reason, ids[starts], mean, count, boxes=_split(ids, episode), value=values[starts])


def _episodes(tracks: Tracklets, rows: Ints) -> Ints:
    """For rows in track order, a number shared by those of one track that no long pause divides."""
    is_new: Mask = np.diff(tracks.scene.step[rows], prepend=0) > tracks.scene.steps(PARAMETERS.longest_pause_s / 2)
    return np.cumsum(changes(tracks.owner[rows]) | is_new) - 1


def _split(values: Any, groups: Ints) -> list[Any]:
    """The values of each group, whose rows are together."""
    return np.split(values, np.flatnonzero(changes(groups)))[1:]
