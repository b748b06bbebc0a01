"""The settings of a detector's run."""

from dataclasses import dataclass
from typing import Literal

from cropdeck._util.options import Settings, setting
from cropdeck.boxes.forms import parse_classes
from cropdeck.crop.settings import AS_STORED_HELP
from cropdeck.errors import CropdeckError

GROUP = "Detector"


@dataclass(frozen=True, kw_only=True)
class DetectSettings(Settings, group=GROUP):
    confidence: float | None = setting(
        None,
        "Confidence",
        "Keep boxes at least this confident. If empty, 0.25 for YOLO and 0.5 for transformers.",
        minimum=0,
        maximum=1,
    )
    classes: tuple[str, ...] | None = setting(
        None,
        "Classes",
        "Only these of the model's classes, by name or id, such as person,car.",
        parse=parse_classes,
        show=lambda classes: classes and ",".join(classes),
    )
    every_nth: int | None = setting(
        None, "Every Nth frame", "Detect on one frame in N.", minimum=1, maximum=1_000_000_000
    )
    first_frame: int | None = setting(None, "First frame", "Start at this frame, counted from 0.", minimum=0)
    last_frame: int | None = setting(None, "Last frame", "Stop after this frame.", minimum=0)
    image_size: int | None = setting(
        None,
        "Image size",
        "The longer side that a YOLO model sees. If empty, the model's own.",
        minimum=32,
        maximum=8192,
    )
    as_stored: bool = setting(False, "As stored", AS_STORED_HELP)
    batch_size: int | None = setting(
        None, "Batch size", "How many frames the model takes at once. Fewer need less memory.", minimum=1, maximum=1024
    )
    device: Literal["auto", "gpu", "cpu"] = setting(
        "auto", "Device", "Where the model runs. auto takes a GPU if there is one; gpu fails rather than fall back."
    )
    workers: int | None = setting(
        None,
        "Workers",
        "How many processes run the model. If empty, one, or one for each GPU.",
        minimum=1,
        maximum=4096,
    )
    ray: str | None = setting(
        None,
        "Ray address",
        "Run on this Ray cluster, such as auto or host:6379. Its nodes must see the videos and the model.",
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.last_frame is not None and self.last_frame < (self.first_frame or 0):
            raise CropdeckError(f"The last frame, {self.last_frame}, is before the first, {self.first_frame}.")

    def frames(self, available: range) -> range:
        """Those of a video's frames to detect on."""
        stop = available.stop if self.last_frame is None else min(available.stop, self.last_frame + 1)
        return range(max(available.start, self.first_frame or 0), stop, self.every_nth or 1)
