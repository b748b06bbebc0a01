"""Where each video's boxes came from: how its labels were read, and which detectors ran on it."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

from cropdeck._util.notices import Notice
from cropdeck.labels import Numbering
from cropdeck.project.storage.step import Step
from cropdeck.project.storage.store import Store

# Labels that the user gave, labels that the source keeps with the video, or whole frames in place of labels.
Kind = Literal["given", "own", "frames"]


@dataclass(frozen=True, kw_only=True)
class LabelImport:
    """How a video's labels were read.

    Attributes:
        signature: A quick check that the label files are unchanged.
        digest: A hash of the boxes, which is the sure check.
        named_digest: The same with class names for ids, which may shift when other videos' labels are read too.
        place: The labels' path.
        frame_range: If set, boxes on other frames were not taken.
        possible_stride: If the labels look strided, the largest stride that fits the video.
        min_confidence: The detector's own threshold.
        empty_frames: The label frames whose file is empty.
    """

    name: str
    signature: str
    digest: str
    numbering: Numbering
    notices: list[Notice]
    named_digest: str = ""
    kind: Kind = "given"
    place: str = ""
    frame_range: list[int] | None = None
    possible_stride: int | None = None
    has_stride: bool = False
    label_size: str | None = None
    label_view: str | None = None
    min_confidence: float | None = None
    empty_frames: Sequence[int] = ()

    @property
    def lacks_stride(self) -> bool:
        """Whether nothing may be exported until a person gives the stride."""
        return bool(self.possible_stride) and not self.has_stride

    def to_json(self) -> dict[str, Any]:
        lists = {"notices": [notice.plain() for notice in self.notices], "empty_frames": list(self.empty_frames)}
        return vars(self) | lists | {"numbering": dataclasses.asdict(self.numbering)}


def label_import(store: Store, video_id: int) -> LabelImport | None:
    """The record of the video's labels, if it has any."""
    with store.reading():
        saved: dict[str, Any] | None = store.document(f"labels/{video_id}")
    if not saved:
        return None
    numbering = Numbering(**_known(saved["numbering"], Numbering))
    notices = [Notice(one["level"], one["code"], one["text"]) for one in saved["notices"]]
    return LabelImport(**_known({**saved, "numbering": numbering, "notices": notices}, LabelImport))


def _known(saved: dict[str, Any], kind: type[Any]) -> dict[str, Any]:
    return {field.name: saved[field.name] for field in dataclasses.fields(kind) if field.name in saved}


def detectors_of(store: Store, video: int) -> list[str]:
    """The runs of a detector that the video's boxes came from, in words."""
    return list(store.document(f"detectors/{video}", []))


def set_detectors(step: Step, video: int, runs: list[str]) -> None:
    step.documents[f"detectors/{video}"] = list(dict.fromkeys(runs)) or None
