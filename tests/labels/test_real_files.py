"""Label files that real tools wrote. They belong to others, so they are kept outside the repository."""

import json
from pathlib import Path

import pytest

from cropdeck.boxes import NO_TRACK, XYXY
from cropdeck.errors import CropdeckError
from cropdeck.labels import LabelTarget, read_labels

REPO = Path(__file__).parents[2]
FORMATS = {"ultralytics_txt", "cvat_yolo", "cvat_ultralytics_pose"}
EXPECTED = {
    file.parent: json.loads(file.read_text()) for file in REPO.parent.glob("shared/label_files/*/expected.json")
}
CASES = sorted(case for case, expected in EXPECTED.items() if expected["format"] in FORMATS)


@pytest.mark.parametrize("case", CASES, ids=[case.name for case in CASES])
def test_real_case(case):
    expected = EXPECTED[case]
    arguments = case / expected["input"], LabelTarget(expected["width"], expected["height"])
    if not expected.get("usable", True):
        with pytest.raises(CropdeckError, match="no frame numbers"):
            read_labels(*arguments)
        return
    labels = read_labels(*arguments, vid_stride=expected.get("vid_stride", 1))
    boxes, first = labels.boxes, expected["first_box"]
    assert labels.report.warnings == []
    assert len(boxes) == expected["boxes"]
    assert len(set(boxes["track"]) - {NO_TRACK}) == (expected["tracks"] or 0)
    assert boxes["frame"].iloc[[0, -1]].tolist() == [expected["first_frame"], expected["last_frame"]]
    assert boxes.loc[0, XYXY].tolist() == pytest.approx([first[name] for name in XYXY], abs=0.01)
    assert boxes.loc[0, "class_id"] == first["class"]
    assert boxes.loc[0, "track"] == (first["track"] or NO_TRACK)
    assert boxes.loc[0, "confidence"] == pytest.approx(first["confidence"] or float("nan"), nan_ok=True)
