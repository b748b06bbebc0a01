"""Which tracks are one object, through every kind of edit."""

import pytest

import cropdeck
from cropdeck import CropdeckError
from cropdeck.project.saved.decisions import decisions_of
from support.tracks import add_boxes, walk


@pytest.fixture
def passes(blank):
    """Tracks 1, 2 and 3 follow one another, and track 4 is there during the first two."""
    early = [walk(range(start, start + 10), track=track) for track, start in [(1, 0), (2, 20), (3, 40)]]
    add_boxes(blank, *early, walk(range(5, 25), track=4, start=(400, 200)), walk([70, 71]))
    return blank


def identities(project):
    return dict(project.boxes[["track", "identity"]].dropna().drop_duplicates().to_numpy().tolist())


def test_numbers_stay_put(passes):
    assert identities(passes) == {1: 1, 2: 2, 3: 3, 4: 4}
    assert passes.boxes["identity"].isna().equals(passes.boxes["track"].isna())
    assert passes.edit.same_object([(0, 3), (0, 2)]) == 2
    passes.edit.link()
    passes.edit.paste(passes.edit.draw(55, (1, 1, 9, 9), track=3), 58)
    passes.edit.fill_gaps(10)
    assert identities(passes) == {1: 1, 2: 2, 3: 2, 4: 4, 5: 5}
    passes.edit.separate(3)
    passes.close()
    with cropdeck.open(passes.path) as again:
        assert identities(again) == {1: 1, 2: 2, 3: 6, 4: 4, 5: 5}
        assert (again.undo(), identities(again)[3]) == ("Separate track 3", 2)


def test_one_object_is_never_twice_on_a_frame(passes):
    passes.edit.same_object([(0, 2), (0, 3)])
    with pytest.raises(CropdeckError, match=r"Tracks 2 and 4 are both on frame 20 of walkers\.mp4"):
        passes.edit.same_object([(0, 3), (0, 4)])
    passes.edit.draw(25, (1, 1, 9, 9), track=3)
    assert [notice.code for notice in passes.edit.notices] == ["separated"]
    assert identities(passes) == {1: 1, 2: 2, 3: 5, 4: 4}


@pytest.mark.parametrize(
    "tracks", [[], [(0, 1), (0, 1)], [1, 2], 1, [(0, 1), (0, 9)], [(0, 1), (5, 2)], [(0, 1), "ab"]]
)
def test_tracks_that_are_badly_named_are_refused(passes, tracks):
    with pytest.raises(CropdeckError):
        passes.edit.same_object(tracks)


def test_a_parted_piece_takes_along_what_an_answer_joined_to_it(passes):
    add_boxes(passes, walk(range(80, 90), track=5, start=(600, 400)))
    passes.edit.same_object([(0, 1), (0, 2)])
    boxes = passes.boxes
    passes.edit.accept(boxes.query("track == 2").index[-1], "same_object", boxes.query("track == 5").index[0])
    assert passes.edit.split(2, 25) == 6
    assert identities(passes) == {1: 1, 2: 1, 6: 5, 5: 5, 3: 3, 4: 4}
    passes.edit.merge(6, 2)
    assert identities(passes) == {1: 1, 2: 1, 5: 1, 3: 3, 4: 4}
    passes.edit.swap(2, 4, 22)
    assert identities(passes)[5] == identities(passes)[4] == 4


@pytest.mark.parametrize(("frame", "longer", "shorter"), [(22, 5, 2), (28, 2, 5)])
def test_the_longer_part_of_a_split_track_stays_with_its_other_passes(passes, frame, longer, shorter):
    passes.edit.same_object([(0, 1), (0, 2), (0, 3)])
    passes.edit.split(2, frame)
    assert identities(passes) == {1: 1, longer: 1, 3: 1, 4: 4, shorter: 5}


def test_an_answer_outlasts_its_box_for_as_long_as_the_track_is_left(passes):
    passes.edit.same_object([(0, 1), (0, 3)])
    box, other, third = (passes.boxes.query(f"track == {track}").index for track in (1, 2, 3))
    passes.edit.dismiss(box[0], "same_object", other[0])
    passes.edit.reject(box[0])
    assert decisions_of(passes.store).different.tolist() == [[box[1], other[0]]]
    passes.edit.reject(box)
    passes.edit.accept(third[0], "same_object", other[0])
    assert passes.boxes["identity"][[third[0], other[0]]].nunique() == 1


def test_several_tracks_are_separated_in_one_step(passes):
    passes.edit.same_object([(0, 1), (0, 2), (0, 3)])
    passes.edit.separate([(0, 1), (0, 2), (0, 3)])
    assert identities(passes) == {1: 5, 2: 6, 3: 1, 4: 4}
    assert passes.undo() == "Separate 3 tracks"
