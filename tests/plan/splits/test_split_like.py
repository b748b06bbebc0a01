"""A later dataset is split like an earlier one."""

import os
import shutil
import threading

import numpy as np
import pandas as pd
import pytest

from cropdeck import CropdeckError
from cropdeck.boxes.table import XYXY
from cropdeck.export.dataset import export_dataset
from cropdeck.export.metadata.sides import write_sides
from cropdeck.plan.frames import plan_export
from cropdeck.plan.inputs import ExportInput
from cropdeck.plan.settings import ExportSettings
from cropdeck.plan.splits.record import SPLIT_RECORD, has_split
from cropdeck.video import open_video
from support.datasets import contents
from support.sources import small_video
from support.tracks import walk

NAMES = {0: "person", 1: "car"}


@pytest.fixture(scope="module")
def videos(tmp_path_factory):
    folder = tmp_path_factory.mktemp("footage")
    return [open_video(small_video(folder / f"{name}.avi", 24 + n, (640, 480))) for n, name in enumerate("abc")]


def crowd(videos, tracks=8, frames=range(4)):
    """`sample` names a box in every round."""
    walks = [
        walk(frames, start=(70 * track, 100), track=track, class_id=track % 2).assign(video=video)
        for video in videos
        for track in range(tracks)
    ]
    boxes = pd.concat(walks, ignore_index=True)
    return boxes.assign(
        attr_hat=pd.Categorical(["=yes"] * len(boxes)),
        identity=boxes["video"] * 100 + boxes["track"] + 1,
        sample=boxes["video"] * 10_000 + boxes["track"] * 100 + boxes["frame"],
    )


def export(boxes, videos, out, cancel=None, progress=None, **given):
    settings = ExportSettings(size=16, workers=1, device="cpu", **given)
    return export_dataset(
        ExportInput(boxes, dict(enumerate(videos)), NAMES), out, settings, cancel=cancel, progress=progress
    )


def sides(out):
    rows = pd.read_csv(out / "manifest.csv")
    return rows.set_index(["video", "frame", "x1"])["split"].sort_index()


@pytest.mark.parametrize("form", [{}, {"layout": "webdataset", "clip_length": 2, "clip_format": "npy"}])
@pytest.mark.parametrize("has_record", [True, False])
def test_renamed_footage_keeps_its_sides_and_the_card_tells_the_changes(videos, tmp_path, form, has_record):
    export(crowd([0]), videos[:1], first := tmp_path / "first", split="50/25/25", **form)
    if not has_record:  # As the first release wrote it.
        (first / SPLIT_RECORD).unlink()
        pd.read_csv(first / "manifest.csv").drop(columns="identity").to_csv(first / "manifest.csv", index=False)
    assert has_split(first)
    old = sides(first).loc["a.avi"]
    in_train, in_val = (int(old[old == side].index[0][1] // 70) for side in ("train", "val"))
    # Another video has taken the name, and the tracks have other ids.
    moved = [open_video(shutil.copy(videos[n].path, tmp_path / name)) for n, name in [(1, "a.avi"), (0, "z.avi")]]
    boxes = crowd([0, 1])
    boxes.loc[boxes["identity"] == 101 + in_val, "identity"] = 101 + in_train
    boxes.loc[(boxes["video"] == 1) & (boxes["track"] == 0), "class_id"] = 1
    boxes.loc[(boxes["video"] == 1) & (boxes["track"] == 1), "attr_hat"] = None

    report = export(
        boxes.assign(track=20 - boxes["track"]), moved, tmp_path / "second", split_like=first, seed=5, **form
    )

    new = sides(tmp_path / "second")
    assert new.loc["z.avi"].equals(old.mask(old.index.get_level_values("x1") // 70 == in_val, "train"))
    assert new.value_counts(normalize=True).to_dict() == pytest.approx({"train": 0.5, "val": 0.25, "test": 0.25})
    for text in ("\n".join(report.lines()), report.card.read_text()):
        assert "32 boxes kept, 32 added (" in text
        assert ", 8 relabelled (person to car: 4, hat =yes to none: 4)" in text
        assert f"Track {20 - in_val} of z.avi moved from val to train" in text


def test_a_cancelled_replacement_keeps_the_split(videos, tmp_path):
    export(crowd([0]), videos[:1], out := tmp_path / "out", split="50/50")
    (out / SPLIT_RECORD).unlink()
    old, cancel = sides(out), threading.Event()

    class OnceDeleted:
        def is_set(self):
            return not (out / "manifest.csv").exists()

    assert export(crowd([0, 1]), videos[:2], out, OnceDeleted(), split_like=out, seed=3).cancelled
    assert has_split(out)
    report = export(crowd([0, 1]), videos[:2], out, cancel, split_like=out, seed=3, resume=True)
    assert sides(out).loc[["a.avi"]].equals(old)
    assert "32 boxes kept, 32 added" in "".join(report.lines())
    assert export(crowd([0, 1]), videos[:2], out, split_like=out, seed=3, resume=True).reused == 64


@pytest.mark.parametrize(
    "form", [{}, {"layout": "webdataset"}, {"layout": "yolo", "split_seconds": 0.04}, {"split_by": "video"}], ids=str
)
def test_exporting_again_keeps_the_split_unless_another_is_asked_for(videos, tmp_path, form):
    def again(boxes, folder="out", **given):
        export(boxes, videos, tmp_path / folder, **{"split": "60/40", "seed": 4, **form, **given})
        return sides(tmp_path / folder)

    boxes = crowd(range(3), tracks=5)
    first = again(boxes)
    before = contents(tmp_path / "out")
    again(boxes)
    assert contents(tmp_path / "out") == before
    name, frame, _ = first[first == "val"].index[0]
    fewer = boxes[(boxes["video"] != "abc".index(name[0])) | (boxes["frame"] == (frame + 1) % 4)]
    fewer = fewer[fewer["identity"] % 4 > 0]
    fresh = again(fewer, "fresh")
    assert not fresh.equals(first[fresh.index])

    assert again(fewer).equals(first[fresh.index])
    if "layout" not in form:
        again(fewer, split=None)
    assert again(boxes).equals(first)
    assert again(fewer, new_split=True).equals(fresh)
    for number, other in enumerate([{"seed": 1}, {"seed": 1, "split": "50/50"}]):
        assert again(boxes, **other).equals(again(boxes, f"other{number}", **other))


def test_a_second_round_that_is_exported_again_keeps_its_new_objects_too(videos, tmp_path):
    export(crowd([0]), videos[:1], first := tmp_path / "first", split="50/50")
    boxes = crowd([0, 1])
    export(boxes, videos[:2], out := tmp_path / "out", split_like=first)
    before = sides(out)
    in_val = [x1 // 70 for _, x1 in before["b.avi"][lambda side: side == "val"].index]
    export(boxes[(boxes["video"] == 0) | ~boxes["track"].isin(in_val)], videos[:2], out, split_like=first)
    assert sides(out).equals(before[sides(out).index])


def test_other_footage_in_the_same_folder_starts_afresh_without_a_word(videos, tmp_path):
    export(crowd([0]), videos[:1], tmp_path, split="50/50")
    assert export(crowd([0]), videos[1:2], tmp_path, split="50/50").warnings == []
    assert set(pd.read_parquet(tmp_path / SPLIT_RECORD)["video"]) == {"b.avi"}


def test_boxes_that_moved_or_coincide_are_known_by_their_ids(videos, tmp_path):
    boxes = crowd([0]).assign(x1=10.0, x2=50.0)
    export(boxes, videos[:1], tmp_path, split="50/50")
    before = pd.read_csv(tmp_path / "manifest.csv")
    boxes.loc[boxes["track"] < 2, ["y1", "y2"]] += 200
    report = export(boxes, videos[:1], tmp_path, split="50/50")
    assert "32 boxes kept (8 with new corners)." in "".join(report.lines())
    assert pd.read_csv(tmp_path / "manifest.csv")["path"].equals(before["path"])


@pytest.mark.parametrize(("layout", "split"), [("classes", "50/50"), ("market1501", None)])
def test_labels_on_other_frames_keep_their_sides(videos, tmp_path, layout, split):
    def plan_sides(frames, **given):
        boxes = crowd([0, 1], frames=frames)
        boxes["identity"] %= 100
        settings = ExportSettings(layout=layout, **given)
        plan = plan_export(ExportInput(boxes, dict(enumerate(videos[:2])), NAMES), settings)
        write_sides(tmp_path, plan)
        return plan.crops.groupby("identity")["split"].unique().map(list).to_dict()

    first = plan_sides(range(0, 20, 3), split=split)
    assert plan_sides(range(1, 20, 3), split_like=tmp_path, seed=1) == first
    assert plan_sides(range(1, 20, 3), split=split, seed=1) != first


def test_a_bad_folder_is_refused(videos, tmp_path):
    def refused(why):
        with pytest.raises(CropdeckError, match=f"Cannot split like .*earlier: .*{why}"):
            export(crowd([0]), videos[:1], tmp_path / "out", split_like=earlier)
        assert not (tmp_path / "out").exists()

    earlier = tmp_path / "earlier"
    refused("no such folder")
    earlier.mkdir()
    refused("no manifest.csv")
    head = "video,class_name,image,frame,x1,y1,x2,y2,split\n"
    for text, why in [
        ("", "cannot be read"),
        ("a,b\n1,2\n", "no column video"),
        (f"{head}a.avi,,,0,1,2,3,4,\n", "has no split"),
        (f"{head}a.avi,,,0,1,2,3,4,val\na.avi,,,1,1,2,3,4,dev\n", "'dev' on line 3"),
    ]:
        (earlier / "manifest.csv").write_text(text)
        refused(why)
    (earlier / SPLIT_RECORD).write_text("damaged")
    refused("Delete it")


@pytest.mark.parametrize("seed", range(int(os.environ.get("CROPDECK_SERIES", "8"))))
def test_a_sample_changes_sides_only_towards_train_to_join_its_object(videos, tmp_path, seed):
    random, seen = np.random.default_rng(seed), {}
    form = [{}, {"split_by": "video"}, {"layout": "yolo", "split_seconds": 0.1}, {"layout": "tracks"}][seed % 4]
    for count in (2, 3, 3):
        boxes = crowd(range(count), frames=range(20))
        boxes[XYXY] += random.uniform(-2, 2, (len(boxes), 4))
        cut = boxes["frame"] >= random.integers(5, 25)
        boxes["track"] = random.permutation(8)[boxes["track"]] + 8 * cut
        boxes["identity"] = boxes["video"] * 100 + boxes["track"] + 1
        for _ in range(random.integers(3)):
            boxes["identity"] = boxes["identity"].replace(*random.choice(boxes["identity"].unique(), 2))
        boxes = boxes[boxes["identity"] % 7 != random.integers(7)]
        boxes.index = random.permutation(len(boxes))
        given = {"split_like": tmp_path} if seen else {"split": "60/40"}
        settings = ExportSettings(every_nth=int(random.integers(1, 4)), seed=count + len(seen), **given, **form)

        plan = plan_export(ExportInput(boxes, dict(enumerate(videos[:count])), NAMES), settings)

        now = plan.boxes_of(np.arange(len(plan.samples)))
        now = now.assign(name=boxes["sample"], split=now["split"].astype(str))
        trained = boxes[boxes["sample"].map(seen) == "train"]
        for name, identity, side in now[["name", "identity", "split"]].itertuples(index=False):
            if seen.setdefault(name, side) != side:
                assert side == "train"
                assert settings.layout != "yolo"
                assert identity in trained["identity"].to_numpy() or settings.split_by == "video"
                seen[name] = side
        if settings.layout == "yolo":
            assert now.groupby(["video", "frame"])["split"].nunique().max() == 1
        elif settings.split_by == "video":
            assert now.groupby("video")["split"].nunique().max() == 1
        else:
            assert now.groupby("identity")["split"].nunique().max() == 1
        write_sides(tmp_path, plan)


def test_rejecting_a_track_does_not_hand_its_side_to_its_double(videos, tmp_path):
    """The tracks lie on each other, and each has its one exported box on another frame."""
    boxes = pd.concat([walk(range(track, 8), start=(0, 0), track=track) for track in range(4)], ignore_index=True)
    boxes = boxes.assign(video=0, identity=boxes["track"] + 1, x1=10.0, y1=10.0, x2=50.0, y2=50.0)
    export(boxes[boxes["frame"] == boxes["track"]], videos[:1], tmp_path / "first", split="50/50")
    before = pd.read_csv(tmp_path / "first/manifest.csv").set_index("track")["split"]
    for rejected in range(1, 4):
        export(
            boxes[boxes["track"] != rejected],
            videos[:1],
            out := tmp_path / "out",
            split_like=tmp_path / "first",
            new_split=True,
        )
        rows = pd.read_csv(out / "manifest.csv")
        assert rows["split"].tolist() == before[rows["track"]].tolist()
        assert "Split conflict" not in (out / "dataset_card.md").read_text()
