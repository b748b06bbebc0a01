"""An identity that only Clean up vouches for is no label, in an export or in a file that is read back."""

import pandas as pd
import pytest

import cropdeck
from cropdeck.project.saved.unconfirmed import unconfirmed_identities
from support.passing import join_unasked, passing

FEW = {"size": 16, "max_per_track": 2, "workers": 1}
GROUPS = [[0, 4, 8], [1, 5]]


@pytest.fixture
def project(tmp_path):
    with passing(tmp_path, [0, 1, 2, 3] * 3) as opened:
        join_unasked(opened, *GROUPS)
        yield opened


def joined(boxes):
    tracks = boxes.groupby("identity")["track"].unique()
    return sorted(sorted(group) for group in tracks if len(group) > 1)


def test_every_use_as_a_label_is_refused_before_anything_is_written(project, tmp_path):
    first, second = unconfirmed_identities(project.store).tolist()
    by_identity = [
        {"label_by": "identity"} | more for more in ({}, {"layout": "yolo"}, {"clip_length": 2}, {"drop_blank": True})
    ]
    for settings in [*by_identity, {"layout": "market1501"}]:
        with pytest.raises(cropdeck.CropdeckError, match=rf"2 identities are unconfirmed.*confirm_identity\({first}\)"):
            project.export(tmp_path / "out", **settings)
        assert not list(tmp_path.glob("*out*"))
    project.edit.confirm_identity(first)
    with pytest.raises(cropdeck.CropdeckError, match=rf"1 identity is unconfirmed \({second}\)"):
        project.crops(label_by="identity", **FEW)
    project.edit.separate(5)
    assert len(project.export(tmp_path / "out", label_by="identity", **FEW).crops_by_class) == 10
    project.undo()
    assert unconfirmed_identities(project.store).tolist() == [second]


def test_only_identities_that_are_exported_are_asked_for(project, tmp_path):
    project.edit.relabel(project.boxes.query("track in (2, 3)").index, 7)
    report = project.export(tmp_path / "out", label_by="identity", classes=[7], **FEW)
    assert len(report.crops_by_class) == 2


def test_a_track_that_was_rejected_meanwhile_is_asked_about_once_restored(project):
    first, second = unconfirmed_identities(project.store).tolist()
    project.edit.reject(boxes := project.boxes.query("track == 8").index)
    project.edit.confirm_identity(first)
    assert unconfirmed_identities(project.store).tolist() == [second]
    project.edit.restore(boxes)
    assert unconfirmed_identities(project.store).tolist() == [first, second]


def test_they_hold_a_split_together_and_only_confirmed_joins_are_written(project, tmp_path):
    project.edit.same_object([(0, 4), (0, 8)])
    project.export(tmp_path / "out", split="34/33/33", **FEW)
    manifest = pd.read_csv(tmp_path / "out/manifest.csv")
    assert [manifest["split"][manifest["track"].isin(tracks)].nunique() for tracks in GROUPS] == [1, 1]
    assert not [name for name in manifest if "confirmed" in name]
    (warning,) = project.export_labels(tmp_path / "boxes.csv", to="csv")
    assert "2 unconfirmed identities" in warning
    for number, labels in enumerate(["boxes.csv", "out/manifest.csv"]):
        with cropdeck.open(
            tmp_path / "passing.mp4", tmp_path / labels, project=tmp_path / f"{number}.cropdeck"
        ) as read:
            assert joined(read.boxes) == [[4, 8]]

    for identity in unconfirmed_identities(project.store).tolist():
        project.edit.confirm_identity(identity)
    assert project.export_labels(tmp_path / "boxes.csv", to="csv") == []
    assert joined(pd.read_csv(tmp_path / "boxes.csv")) == GROUPS
