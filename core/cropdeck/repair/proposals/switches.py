"""Proposals that a track passes from one object to another."""

import numpy as np
import pandas as pd

from cropdeck._util.arrays import NO_ROW, Floats, Ints, Mask, parts
from cropdeck._util.threads import side_by_side
from cropdeck.repair.calibration import Looks
from cropdeck.repair.cues import CueReader, Junctions
from cropdeck.repair.parameters import PARAMETERS
from cropdeck.repair.proposals.joins import HOPELESS
from cropdeck.repair.scorer import Scorer, probability
from cropdeck.repair.tracklets import Tracklets


def propose_switches(reader: CueReader, looks: Looks, scorer: Scorer, settled: Mask) -> tuple[Ints, Ints, Floats]:
    """The rows before and after the likeliest place in each stretch, and its probability.

    No switch is proposed before a row that is `settled`.
    """
    tracklets, scene = reader.tracklets, reader.tracklets.scene
    before, after = tracklets.links
    move = np.abs(scene.centre[after] - scene.centre[before]) / scene.scale[before]
    # Between two embeddings, only a pause or a leap can show one link to be worse than the next.
    is_tried = np.isin(after, looks.rows) | (scene.step[after] - scene.step[before] > 1)
    is_tried |= (move > 3 * np.exp(reader.calibration.misses[0, 0])) | (scene.sequence[before] != scene.sequence[after])
    before, after = before[is_tried & ~settled[after]], after[is_tried & ~settled[after]]
    odds = np.concatenate(
        side_by_side(lambda part: _log_odds(reader, scorer, before[part], after[part]), parts(len(before)))
    )
    peaks, odds = _peaks(tracklets, before, after, odds)
    return before[peaks], after[peaks], probability(odds)


def _log_odds(reader: CueReader, scorer: Scorer, before: Ints, after: Ints) -> Floats:
    """The log odds of a switch at each link. It is likely where each side fits a track that is passing by better."""
    tracklets, scene = reader.tracklets, reader.tracklets.scene
    cues = reader.read(before, after)
    alone = scorer.log_odds("join_alone", cues | {"same_id": 0}, None)
    rivals, likeness = np.full((2, len(before)), HOPELESS), np.zeros((2, len(before)))
    reach = 2 + 3 * np.exp(np.maximum(cues["usual_move"], cues["move"]))
    for side, own in enumerate((after, before)):
        near = np.flatnonzero((scene.neighbour[own] != NO_ROW) & (scene.spacing[own] < reach))
        passing = scene.neighbour[own[near]]
        theirs = reader.read(passing, after[near]) if side else reader.read(before[near], passing)
        rivals[side, near] = scorer.log_odds("join_alone", theirs | {"same_id": 0, "other_id": 0}, None).clip(HOPELESS)
        likeness[side, near] = np.maximum(theirs["far_evidence"] - cues["far_evidence"][near] + 1, 0)
    cues |= {
        "alone": alone,
        "best_rival": rivals.max(axis=0),
        "other_rival": rivals.min(axis=0),
        "best_rival_likeness": likeness.max(axis=0),
        "other_rival_likeness": likeness.min(axis=0),
    }
    odds = scorer.log_odds("switch", cues, Junctions(tracklets, before, after))
    # An id that goes on after a cut or a long pause claims that an object has returned. The fit saw few false claims,
    # so looks that plainly deny one raise it to a question, though never to a certainty.
    is_return = cues["new_shot"] | (np.exp(cues["seconds"]) > PARAMETERS.longest_gap_s)
    return np.where(is_return, np.maximum(odds, np.minimum(-3 - 3 * cues["far_evidence"], 1.6)), odds)


def _peaks(tracklets: Tracklets, before: Ints, after: Ints, odds: Floats) -> tuple[Ints, Floats]:
    """The links that score highest within the context on either side, in their own tracklet, and their log odds.

    A cut or a long pause within that context takes the peak's place, since that is where the object would change.
    """
    scene, span = tracklets.scene, tracklets.scene.steps(PARAMETERS.context_s / 2)
    places = tracklets.place[after] + span * tracklets.owner[after]

    def highest_around(values: Floats) -> Floats:
        line = np.full(places.max(initial=0) + 1, np.nan)
        line[places] = values
        return np.asarray(pd.Series(line).rolling(2 * span + 1, 1, center=True).max().to_numpy()[places])

    odds = np.where(scene.is_break(before, after), highest_around(odds) + 1e-6, odds)
    peaks = np.flatnonzero(odds == highest_around(odds))
    return peaks, odds[peaks]
