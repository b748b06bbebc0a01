import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cropdeck.boxes.table import NO_TRACK, box_table
from cropdeck.errors import CropdeckError
from cropdeck.plan.splits.assign import assign_splits
from cropdeck.plan.splits.settings import SPLITS, SplitSettings
from cropdeck.video import open_images


def table(frames, *, video=0, **columns):
    return box_table(frame=np.array(frames), xyxy=np.zeros((len(frames), 4)), **columns).assign(video=video)


def tracks_of(lengths, classes):
    track = np.repeat(np.arange(len(lengths)), lengths)
    return table(np.arange(len(track)), track=track, class_id=np.repeat(classes, lengths))


@pytest.fixture(scope="session")
def divide(video):
    def divide(boxes, split="80/10/10", *, source=video, **more):
        videos = dict.fromkeys(boxes["video"].unique().tolist(), source)
        return assign_splits(boxes, videos, {0: "person", 1: "fox"}, SplitSettings(split=split, **more))

    return divide


def shares(sides):
    return sides.value_counts(normalize=True).reindex(SPLITS, fill_value=0).tolist()


@pytest.mark.parametrize(
    ("given", "shown"),
    [
        ("80/10/10", "80/10/10"),
        ("80/20", "80/20"),
        (" 70%, 20%, 10% ", "70/20/10"),
        ("0.7/0.15/0.15", "70/15/15"),
        ((0.875, 0.125), "87.5/12.5"),
        ("90/0/10", "90/0/10"),
        ("33/33/33", "33/33/33"),
        ("", None),
    ],
)
def test_ways_to_write_a_split(given, shown):
    chosen = SplitSettings(split=given)
    assert chosen.plain()["split"] == shown
    assert SplitSettings().updated(chosen.plain()) == chosen


@pytest.mark.parametrize("given", ["80/10", "80", 0.8, "110/-10", "25/25/25/25", "a/b", "nan/100", "inf/0", (None, 1)])
def test_a_bad_split_says_what_is_allowed(given):
    with pytest.raises(CropdeckError, match="such as 80/10/10"):
        SplitSettings(split=given)


def test_there_is_no_split_unless_asked(divide):
    sides, warnings = divide(table(range(3)), None)
    assert (sides.tolist(), warnings) == (["", "", ""], [])


@settings(max_examples=60)
@given(
    seed=st.integers(0, 2**32 - 1),
    size=st.integers(0, 400),
    split=st.sampled_from(["80/10/10", "80/20", "50/0/50", "10/30/60", "100/0"]),
    split_by=st.sampled_from(["track", "video"]),
)
def test_no_group_spans_two_splits_whatever_the_row_order(divide, video, seed, size, split, split_by):
    random = np.random.default_rng(seed)
    frame, key, track, class_id = random.integers((0, 0, -4, -1), (900, 5, 6, 4), (size, 4)).T
    boxes = table(frame, video=key, track=track.clip(NO_TRACK), class_id=class_id)
    options = {"split_by": split_by, "split_seconds": 2, "seed": seed}
    sides, warnings = divide(boxes, split, **options)

    block = np.where(boxes["track"] == NO_TRACK, frame // round(2 * video.fps), -1)
    groups = [boxes["video"]] if split_by == "video" else [boxes["video"], boxes["track"], block]
    assert (sides.groupby(groups).nunique() == 1).all()
    asked = [side for side, share in zip(SPLITS, SplitSettings(split=split).split, strict=True) if share]
    assert set(sides) <= set(asked)
    for side in asked:
        lacks_a_class = set(boxes["class_id"][sides == side]) != set(class_id)
        assert any(f"{side} split" in warning for warning in warnings) == lacks_a_class
    shuffled, same_warnings = divide(boxes.iloc[random.permutation(size)], split, **options)
    assert shuffled.sort_index().equals(sides)
    assert same_warnings == warnings


@settings(max_examples=25)
@given(seed=st.integers(0, 1000), split=st.sampled_from([(0.8, 0.1, 0.1), (0.8, 0.2, 0), (0.5, 0.2, 0.3)]))
def test_each_class_is_near_the_shares_asked(divide, seed, split):
    classes = np.repeat([0, 1, 2], [300, 60, 30])
    boxes = tracks_of(np.random.default_rng(seed).geometric(1 / 30, len(classes)), classes)
    sides, warnings = divide(boxes, split, seed=seed)
    assert warnings == []
    for _, of_class in sides.groupby(boxes["class_id"]):
        assert shares(of_class) == pytest.approx(split, abs=0.02)


def test_rounding_does_not_add_up_over_many_classes(divide):
    sides, _ = divide(tracks_of([2] * 14 * 100, np.repeat(np.arange(100), 14)))
    assert shares(sides) == pytest.approx([0.8, 0.1, 0.1], abs=0.005)


def test_videos_of_mixed_classes_are_balanced(divide):
    counts = np.random.default_rng(0).geometric(1 / np.array([200, 50, 10]), (40, 3))
    key, class_id = (np.repeat(index.ravel(), counts.ravel()) for index in np.indices(counts.shape))
    sides, _ = divide(table(key * 0, video=key, class_id=class_id), split_by="video")
    for _, of_class in sides.groupby(class_id):
        assert shares(of_class) == pytest.approx([0.8, 0.1, 0.1], abs=0.015)


def test_short_tracks_are_shared_between_val_and_test(divide):
    sides, _ = divide(tracks_of([98, 65, 11, 7, 1], [0] * 5))
    assert (sides[: 98 + 65] == "train").all()
    assert sides.value_counts().min() >= 7


def test_the_seed_changes_the_split_and_track_ids_are_per_video(divide):
    boxes = table([0] * 50, video=np.arange(50), track=1)
    first, second = (divide(boxes, seed=seed)[0] for seed in (0, 1))
    assert shares(first) == shares(second) == [0.8, 0.1, 0.1]
    assert not first.equals(second)


@pytest.mark.parametrize(("foxes", "lacking"), [(1, ["val", "test"]), (2, ["test"]), (3, [])])
def test_a_rare_class_goes_to_train_then_val_then_test(divide, foxes, lacking):
    _, warnings = divide(tracks_of([5] * (100 + foxes), [0] * 100 + [1] * foxes))
    said = ", and the ".join(f"{side} split has no fox" for side in lacking)
    assert [warning.split(":")[0] for warning in warnings] == [f"The {said}"] * bool(lacking)


def test_one_video_cannot_be_split_by_video(divide):
    sides, warnings = divide(table(range(9)), "80/20", split_by="video")
    assert set(sides) == {"train"}
    assert warnings[0].startswith("The val split is empty: there are too few videos")
    assert warnings[1].startswith("The split is 100/0, not 80/20")


@pytest.mark.parametrize(("footage_s", "block_s"), [(200, 10), (50, 5), (10, 1)])
def test_blocks_of_time_shorten_for_short_footage_and_say_so(divide, video, footage_s, block_s):
    frames = np.arange(round(footage_s * video.fps))
    sides, warnings = divide(table(frames))
    assert (sides.groupby(frames // round(block_s * video.fps)).nunique() == 1).all()
    assert shares(sides) == [0.8, 0.1, 0.1]
    assert [f"blocks of {block_s} s" in warning for warning in warnings] == [True] * (block_s < 10)


@pytest.mark.parametrize(("sizes", "run"), [(7, 1), (1, 5)], ids=["photos", "frames"])
def test_photos_go_one_by_one_and_images_of_one_size_in_runs(divide, tmp_path, sizes, run):
    for number in range(100):
        cv2.imwrite(str(tmp_path / f"{number}.png"), np.zeros((8, 8 + number % sizes, 3), np.uint8))
    frames = np.repeat(np.arange(100), 2)
    sides, warnings = divide(table(frames), source=open_images(tmp_path))
    assert (shares(sides), warnings) == ([0.8, 0.1, 0.1], [])
    changes = frames[sides.ne(sides.shift(fill_value=sides[0])).to_numpy(bool)]
    assert np.gcd.reduce(changes) == run


@settings(max_examples=40)
@given(
    seed=st.integers(0, 2**32 - 1),
    objects=st.integers(1, 40),
    split_by=st.sampled_from(["track", "video"]),
    seconds=st.sampled_from([None, 0, 1]),
)
def test_no_identity_is_on_two_sides_without_a_warning(divide, seed, objects, split_by, seconds):
    random = np.random.default_rng(seed)
    videos, tracks = random.integers(0, 5, 60), random.integers(NO_TRACK, 3, 60)
    boxes = table(random.integers(0, 120, 60), video=videos, track=tracks, class_id=random.integers(0, 2, 60))
    boxes["identity"] = random.integers(1, objects + 1, (5, 3))[videos, tracks] * (tracks != NO_TRACK)
    sides, warnings = divide(boxes, split_by=split_by, split_seconds=seconds, seed=seed)
    divided = int((sides.groupby(boxes["identity"]).nunique().drop(0, errors="ignore") > 1).sum())
    assert [f"has {divided} object" in text for text in warnings if "more than one side" in text] == [True][:divided]
    assert sides.groupby(videos).nunique().max() == 1 if split_by == "video" else not divided


def test_videos_that_share_an_object_stay_together_while_each_side_can_have_some(divide):
    boxes = table(range(4), video=range(4), track=1)
    for seed in range(5):
        sides, _ = divide(boxes.assign(identity=[1, 2, 3, 1]), split_by="video", seed=seed)
        assert (sides[0], sides.nunique()) == (sides[3], 3)
    sides, warnings = divide(boxes.assign(identity=7), split_by="video")
    assert sides.nunique() == 3
    assert "1 object on more than one side (identity 7)" in warnings[0]


def test_look_alikes_share_a_side_and_a_chain_of_them_leaves_every_side_some(video):
    boxes, settings = tracks_of([10] * 20, [0] * 20), SplitSettings(split="50/30/20")

    def sides(pairs):
        return assign_splits(boxes, {0: video}, {}, settings, alike=np.array(pairs))[0].to_numpy()[::10]

    paired = sides([(one, one + 10) for one in range(1, 11)])
    assert paired[:10].tolist() == paired[10:].tolist()
    chained = sides([(one, one + 1) for one in range(1, 20)])
    assert len(set(chained[:6])) == 1
    assert set(chained) == set(SPLITS)
