"""Clean up's plan and questions on made-up boxes, whose vectors stand for appearance."""

import numpy as np
import pandas as pd
import pytest

from cropdeck._util import threads
from cropdeck._util.arrays import parts
from cropdeck._util.progress import Stage
from cropdeck._util.vectors import unit
from cropdeck.boxes.table import NO_TRACK, XYXY
from cropdeck.repair.decisions import Decisions
from cropdeck.repair.embeddings import Embeddings, nearest
from cropdeck.repair.gallery import Gallery
from cropdeck.repair.plan import FIXES, Plan
from cropdeck.repair.questions import ask_returns, ask_within
from cropdeck.repair.rules import Rules
from cropdeck.repair.scene import Batch, on_one_clock
from cropdeck.repair.scorer import shipped_scorer
from support.tracks import walk

NONE = Decisions()


def scene(tables, random, *, contrast=1.0, described=1.0):
    """Each table has a `thing` column. A thing's vectors are its own look, plus noise."""
    boxes = pd.concat(tables, ignore_index=True)
    boxes[XYXY] += random.normal(0, 0.7, (len(boxes), 4))
    boxes["identity"] = np.where(boxes["track"] == NO_TRACK, 0, 1 + boxes["track"] * 2 + boxes["video"])
    looks = 1 + contrast * random.normal(size=(boxes["thing"].max() + 1, 40))
    vectors = looks[boxes["thing"]] + random.normal(0, 0.4, (len(boxes), 40))
    ids = np.flatnonzero(random.random(len(boxes)) < described)
    return boxes, Embeddings(ids, vectors[ids])


def batch_of(boxes, shift=0j):
    pictures = boxes[["video", "frame"]].drop_duplicates().sort_values(["video", "frame"])
    facts = {"sequence": 0, "zoom": 1 + 0j, "shift": shift, "width": 1000, "height": 1000, "stride": 1}
    pictures = pictures.assign(time_s=pictures["frame"] / 10, labelled=True, **facts)
    return Batch(boxes[~boxes["rejected"]], boxes[boxes["rejected"]], on_one_clock(pictures))


def cleaned(boxes, embeddings, decisions=NONE, fixes=FIXES, shift=0j):
    tracks = boxes.loc[boxes["track"] != NO_TRACK, ["video", "track", "identity"]].drop_duplicates()
    plan = Plan(tracks, embeddings, decisions, fixes, shipped_scorer())
    plan.mend(batch_of(boxes, shift), Stage("Mending"))
    plan.finish()
    after = boxes[~boxes["rejected"]].drop(plan.rejected)
    after.loc[plan.boxes.index, ["track", "class_id"]] = plan.boxes[["track", "class_id"]]
    after["identity"] = plan.boxes["group"].reindex(after.index, fill_value=-1) + 1
    for added in plan.added:
        added = added.assign(identity=after["identity"][added.index].to_numpy(), rejected=False, thing=-1)
        after = pd.concat([after, added.set_axis(len(boxes) + np.arange(len(added)))])
    return after, plan


def questions(boxes, embeddings, decisions=NONE):
    gallery, scorer = Gallery.of(boxes, embeddings), shipped_scorer()
    returns = ask_returns(gallery, boxes["identity"][gallery.tracks["box"]].to_numpy(), decisions, scorer)
    table = pd.concat([ask_within(batch_of(boxes), embeddings, decisions, scorer)[0], returns])
    return table.sort_values("chance", ascending=False)


def passes(things, lanes):
    """One pass after another across the picture, several at a time, each in the next lane."""
    return [
        walk(np.arange(40), start=(0, 10 + 100 * (n % lanes)), speed=(24, 0), track=n).assign(
            frame=np.arange(40) + 100 * (n // lanes), thing=thing
        )
        for n, thing in enumerate(things)
    ]


@pytest.mark.parametrize("seed", range(24))
def test_any_scene_stays_consistent_and_keeps_what_was_decided(seed):
    random, tables = np.random.default_rng(seed), []
    for thing in range(random.integers(1, 14)):
        frames = random.integers(60) + np.flatnonzero(random.random(random.choice([1, 3, 30, 80])) < 0.9)
        track = random.choice([NO_TRACK, thing])
        table = walk(frames, start=random.uniform(0, 150, 2), speed=random.normal(0, 2, 2), track=track)
        table = table.assign(class_id=random.random(len(table)) < 0.1, rejected=random.random(len(table)) < 0.03)
        tables.append(table.astype({"class_id": np.int64}).assign(video=random.integers(2), thing=thing))
    boxes, embeddings = scene(tables, random, described=random.choice([0, 0.2, 1]))
    tracked = boxes[(boxes["track"] != NO_TRACK) & ~boxes["rejected"]]
    chosen = random.permutation(tracked.index)
    different = tracked.groupby("thing").head(1).index[:2].to_numpy()
    different = different[: len(different) // 2 * 2].reshape(-1, 2)
    decisions = Decisions(kept=chosen[:3], classes=chosen[3:6], tracks=chosen[6:8], different=different)
    fixes = [fix for fix in FIXES if random.random() < 0.8]

    after, plan = cleaned(boxes, embeddings, decisions, fixes)
    assert not {fix for fix, count in plan.counts.items() if count} - set(fixes)
    assert not after[after["track"] != NO_TRACK].duplicated(["video", "identity", "frame"]).any()
    assert set(chosen[:8]) <= set(after.index)
    assert after["class_id"][decisions.classes].tolist() == boxes["class_id"][decisions.classes].tolist()
    assert all(after["identity"][pair].nunique() == 2 for pair in different)
    for thing in boxes["thing"][decisions.tracks]:
        assert after["track"][after["thing"] == thing].nunique() == 1
    asked = questions(after, embeddings, decisions)
    assert {*asked["box"], *asked["other_box"]} - {-1} <= set(after.index)
    assert asked["chance"].between(0, 1).all()


@pytest.mark.parametrize("seed", range(20))
def test_no_chain_of_joins_breaks_a_rule(seed):
    random, count = np.random.default_rng(seed), 30
    first = random.integers(0, 300, 2 * count)
    spans = np.column_stack([np.arange(2 * count) % count, first, first + random.integers(0, 9, 2 * count)])
    labelled = random.choice(count, 8, replace=False)
    labels = np.column_stack([labelled, np.zeros(8, int), random.integers(0, 2, 8)])
    apart = random.permutation(count)[:10].reshape(-1, 2)
    rules, (one, other) = Rules(spans, apart, apart[:0, 0], labels), random.integers(0, count, (2, 40))
    seen = [{frame for _, a, b in spans[spans[:, 0] == n] for frame in range(a, b + 1)} for n in range(count)]
    assert rules.together(one, other).tolist() == [bool(seen[a] & seen[b]) for a, b in zip(one, other, strict=True)]

    allowed = rules.allow(one, other)
    groups = rules.join(count, one[allowed], other[allowed], random.random(allowed.sum()))
    assert len(set(groups)) < count
    assert (groups[apart[:, 0]] != groups[apart[:, 1]]).all()
    assert pd.Series(labels[:, 2]).groupby(groups[labelled]).nunique().max() == 1
    for group in set(groups):
        members = [seen[n] for n in np.flatnonzero(groups == group)]
        assert len(set().union(*members)) == sum(map(len, members))


def test_the_search_among_many_tracks_finds_nearly_every_twin():
    random = np.random.default_rng(0)
    looks = random.normal(size=(3000, 48))
    pairs = nearest(unit(np.vstack([looks, looks]) + random.normal(0, 0.15, (6000, 48))), 3)
    assert (pairs[:, 1] - pairs[:, 0] == 3000).sum() > 0.97 * 3000


@pytest.mark.parametrize(("things", "contrast"), [(range(200), 1), (range(200), 0.1), ([0] * 30, 0)])
def test_things_that_pass_once_or_look_the_same_are_left_apart(things, contrast):
    boxes, embeddings = scene(passes(things, lanes=5), np.random.default_rng(0), contrast=contrast)
    after, plan = cleaned(boxes, embeddings)
    assert not any(plan.counts.values())
    assert len(questions(after, embeddings).query("chance > 0.5")) <= len(things) / 20


def test_things_that_return_are_found_among_many():
    random = np.random.default_rng(0)
    things = np.concatenate([random.permutation(40) for _ in range(5)])
    after, _ = cleaned(*scene(passes(things, lanes=5), random))
    assert after.groupby("identity")["thing"].nunique().tolist() == [1] * 40


def test_with_one_thing_at_a_time_in_view_a_return_is_found_or_asked_about():
    boxes, embeddings = scene(passes([0, 1, 2, 0], lanes=1), np.random.default_rng(0))
    (question,) = questions(boxes, embeddings).head(1).itertuples()
    assert (question.reason, sorted(boxes["track"][[question.box, question.other_box]])) == ("same_object", [0, 3])


def test_a_switch_with_no_sign_in_the_boxes_is_asked_about_where_it_is():
    tables = passes(range(10), lanes=5)
    tables[0] = walk(np.arange(90), speed=(3, 0), start=(9, 800), track=0).assign(thing=np.repeat([0, 10], [47, 43]))
    (question,) = questions(*scene(tables, np.random.default_rng(0))).head(1).itertuples()
    assert (question.reason, question.box, question.other_box) == ("id_switch", 46, 47)


def test_in_a_closed_scene_a_thing_that_changes_its_looks_is_still_one():
    tables = [walk(np.arange(200), start=(200 + 250 * n, 400), speed=(0.3, 0)).assign(thing=n) for n in range(3)]
    tables[0].loc[120:, ["thing", "y1", "y2"]] += [3, 9, 12]
    after, _ = cleaned(*scene([table.assign(track=NO_TRACK) for table in tables], np.random.default_rng(0)))
    assert after["identity"].value_counts().tolist() == [200] * 3


def test_what_a_person_labelled_differently_is_not_joined():
    boxes, embeddings = scene(passes(np.tile(np.arange(10), 3), lanes=5), np.random.default_rng(0))
    boxes.loc[(boxes["track"] == 1) & (boxes["frame"] >= 20), ["track", "identity"]] = 99
    assert cleaned(boxes, embeddings)[0]["identity"].nunique() == 10
    first = boxes.index.to_series().groupby(boxes["track"]).first()[[0, 10, 1, 99]].to_numpy()
    after, _ = cleaned(boxes, embeddings, Decisions(labels=np.column_stack([first, [0] * 4, [1, 2, 1, 2]])))
    assert [after["identity"][pair].nunique() for pair in first.reshape(2, 2)] == [2, 2]


def test_the_cameras_motion_is_taken_out_of_links_and_put_back_into_gaps():
    random = np.random.default_rng(0)
    shift = np.r_[0, random.normal(0, 60, 39)] + 0j
    tables = [walk(np.arange(40), start=(200 + 70 * n, 400), speed=(0, 3)).assign(thing=n) for n in range(5)]
    true, embeddings = scene(tables, random, contrast=0)
    true[["x1", "x2"]] += np.cumsum(shift.real)[true["frame"], None]
    missed = (true["thing"] == 2) & true["frame"].isin([20, 21])
    after, _ = cleaned(
        true[~missed].reset_index(drop=True), Embeddings(embeddings.ids[:0], np.zeros((0, 0))), shift=shift
    )
    assert after[after["thing"] >= 0].groupby("identity")["thing"].unique().map(len).tolist() == [1] * 5
    assert after.loc[after["thing"] < 0, XYXY].to_numpy() == pytest.approx(true.loc[missed, XYXY].to_numpy(), abs=4)


def test_a_brief_doubted_track_is_a_stray_unless_somebody_labelled_it():
    tables = [walk(np.arange(600), speed=(1, 0), start=(9, 9 + 200 * n)).assign(thing=n) for n in range(3)]
    tables += [walk(np.arange(300, 303), speed=(0, 0), start=(300 * n - 800, 800)).assign(thing=n) for n in (4, 5)]
    boxes, embeddings = scene(tables, random := np.random.default_rng(0))
    boxes["confidence"] = np.where(boxes["thing"] >= 4, 0.3, random.uniform(0.7, 1, len(boxes)))
    labelled = np.array([[boxes.index[boxes["thing"] == 5][0], 1, 1]])
    after, _ = cleaned(boxes, embeddings, Decisions(labels=labelled))
    assert sorted(set(after["thing"])) == [0, 1, 2, 5]


def test_neither_parts_nor_threads_change_the_result(monkeypatch):
    tables = passes([*range(12), *range(12)], lanes=6)
    with_gaps = [table[table["frame"] % 20 != 7] for table in tables]
    boxes, embeddings = scene([*with_gaps, tables[3][10:20].assign(track=NO_TRACK)], np.random.default_rng(0))

    def result(count):
        monkeypatch.setattr(threads, "THREADS", count)
        after, plan = cleaned(boxes.assign(track=NO_TRACK, identity=0), embeddings)
        assert all(plan.counts[fix] for fix in ("link", "doubles", "gaps"))
        return after, questions(boxes, embeddings)[["box", "reason", "chance"]]

    whole = result(1)
    monkeypatch.setattr(parts, "__defaults__", (300,))
    monkeypatch.setattr("cropdeck.tracks.overlap.ROWS_AT_ONCE", 100)
    alone, together = result(1), result(4)

    assert len(alone[1]) > 0
    pd.testing.assert_frame_equal(alone[0], whole[0])
    for one, other in zip(alone, together, strict=True):
        pd.testing.assert_frame_equal(one, other, check_exact=True)
