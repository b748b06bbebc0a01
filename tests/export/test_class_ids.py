"""A detector's classes keep their ids from round to round."""

import json

import pandas as pd
import pytest
import yaml

from cropdeck.plan.frames import plan_export
from cropdeck.plan.inputs import ExportInput
from cropdeck.plan.settings import ExportSettings
from cropdeck.plan.splits.record import SPLIT_RECORD
from cropdeck.project.output.snapshot import take_snapshot
from support.tracks import add_boxes, walk

FRAMES = {"layout": "yolo", "split_seconds": 0.1}
PLACES = {"person": 0, "bicycle": 1, "car": 2, "auto": 2, "bus": 3}


@pytest.fixture
def round_of(export, out, tags):
    """Exports some classes, each at its own place in the picture, and gives the id of each that has boxes."""

    def round_of(names, **settings):
        corners = {one: [[20 * PLACES[name], 0, 20 * PLACES[name] + 15, 15]] * 9 for one, name in names.items()}
        boxes = pd.concat([tags(range(9), class_id=one, xyxy=corners[one]) for one in names], ignore_index=True)
        export(boxes, names=names, **FRAMES | settings)
        if (out / "data.yaml").exists():
            listed = yaml.safe_load((out / "data.yaml").read_text())["names"]
            used = {int(line.split()[0]) for path in out.glob("labels/*/*") for line in path.read_text().splitlines()}
        else:
            content = json.loads((out / "train/_annotations.coco.json").read_text())
            listed = {one["id"]: one["name"] for one in content["categories"]}
            used = {one["category_id"] for one in content["annotations"]}
        assert [one - (not (out / "data.yaml").exists()) for one in listed] == list(range(len(listed)))
        return {listed[one]: one for one in used}

    return round_of


def test_a_second_round_adds_a_class_and_moves_none(round_of):
    assert round_of({0: "person", 2: "car"}) == {"person": 0, "car": 2}
    names = {0: "person", 1: "bicycle", 2: "car"}
    assert round_of(names) == {"person": 0, "car": 2, "bicycle": 3}
    assert round_of(names, new_split=True) == {"person": 0, "bicycle": 1, "car": 2}


@pytest.mark.parametrize(("layout", "first"), [("yolo", 0), ("coco", 1)])
def test_labels_that_number_differently_follow_the_earlier_dataset(round_of, layout, first):
    def ids(*names, **settings):
        found = round_of(dict(enumerate(names)), layout=layout, **settings)
        return [found[name] - first for name in names]

    assert ids("car", "person") == [0, 1]
    assert ids("bicycle", "person") == [2, 1]
    assert ids("bicycle", "person", resume=True) == [2, 1]
    assert ids("bus", "car", "person") == [3, 0, 1]
    assert ids("bus", "auto", "person") == [3, 0, 1]


def test_ids_from_1_stay_in_coco_when_a_class_0_comes(round_of):
    assert round_of({1: "car", 2: "bus"}, layout="coco") == {"car": 1, "bus": 2}
    assert round_of({0: "person", 1: "car", 2: "bus"}, layout="coco") == {"car": 1, "bus": 2, "person": 3}


def test_a_dataset_without_a_record_keeps_the_ids_of_its_data_yaml(round_of, out):
    round_of({0: "car", 1: "bus"})
    (out / SPLIT_RECORD).unlink()
    assert round_of({2: "car", 5: "bus"}) == {"car": 0, "bus": 1}


def test_ids_that_are_far_apart_are_numbered_in_order(tags, video):
    boxes = tags(range(10), class_id=[7, 40_000] * 5)
    plan = plan_export(ExportInput(boxes, {0: video}, {7: "ant", 40_000: "bee"}), ExportSettings(**FRAMES))
    assert plan.classes.listed() == {0: "ant", 1: "bee"}
    assert any("too far apart" in note for note in plan.notes)


@pytest.mark.parametrize(("layout", "first"), [("yolo", 0), ("coco", 1)])
def test_neither_a_filter_nor_a_merge_moves_a_class(blank, layout, first):
    def ids(**settings):
        inputs, saved = take_snapshot(blank.store, blank.catalog)
        plan = plan_export(inputs, saved.updated(FRAMES | settings | {"layout": layout}))
        return {plan.classes.listed()[one]: one - first for one in plan.boxes["number"]}

    for at, name in enumerate(["person", "car", "van"]):
        add_boxes(blank, walk(range(12), track=at, start=(100 * at, 50), class_id=blank.edit.add_class(name)))
    assert ids() == {"person": 0, "car": 1, "van": 2}
    assert ids(classes="van") == {"van": 2}
    blank.edit.merge_classes("person", "car")
    blank.edit.merge_classes("van", "car")
    assert ids() == {"car": 1}
    blank.edit.relabel_track(0, blank.edit.add_class("bus"))
    assert ids() == {"car": 1, "bus": 3}
