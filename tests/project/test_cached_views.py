"""What the page asks for after each edit is kept while boxes only move, and is never stale."""

import pytest

import cropdeck
from cropdeck.project import queries
from support.edits import assert_views_are_fresh


def test_a_move_keeps_the_cache_and_shows_in_the_lanes(sample):
    with cropdeck.open(sample / "walkers.mp4", sample / "labels") as project:
        counts, box = queries.box_counts(project), project.boxes.query("frame == 7").iloc[2]
        assert not len(queries.lanes(project, 0)["editFrames"])
        project.edit.move(box.name, (10, 10, 50, 90))
        lanes = queries.lanes(project, 0)
        lane = lanes["tracks"].tolist().index(box["track"])
        assert lanes["editFrames"].tolist() == [7]
        assert lanes["editStarts"].tolist() == [0] * (lane + 1) + [1] * (len(lanes["tracks"]) - lane)
        assert queries.box_counts(project) is counts


@pytest.mark.parametrize("limit", [{"min_size": 20}, {"max_size": 300}])
def test_a_move_can_take_a_box_out_of_a_filter_by_size(sample, limit):
    with cropdeck.open(sample / "walkers.mp4", sample / "labels") as project:
        project.filter(**limit)
        project.edit.move(0, (10, 10, 50, 90))
        visible = queries.box_counts(project)["visible"]
        project.edit.move(0, (10, 10, 15, 15) if "min_size" in limit else (10, 10, 500, 500))
        assert queries.box_counts(project)["visible"] == visible - 1
        assert_views_are_fresh(project)


def test_another_process_and_a_rollback_renew_the_cache(sample):
    with cropdeck.open(sample / "walkers.mp4", sample / "labels") as project, cropdeck.open(project.path) as other:
        total = queries.box_counts(project)["boxes"]
        other.edit.reject(0)
        assert queries.box_counts(project)["boxes"] == total - 1

        def reject_and_fail():
            with project.store.transaction():
                project.edit.reject(1)
                assert queries.box_counts(project)["boxes"] == total - 2
                raise KeyboardInterrupt

        with pytest.raises(KeyboardInterrupt):
            reject_and_fail()
        assert queries.box_counts(project)["boxes"] == total - 1
