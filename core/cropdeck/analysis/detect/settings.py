"""The settings of a detector's run."""

from dataclasses import dataclass
from typing import Literal

from cropdeck._util.options import Option, Settings, setting
from cropdeck.boxes.forms import parse_classes
from cropdeck.crop.settings import as_stored_option
from cropdeck.errors import CropdeckError

GROUP = "Detector"


def _whole(label: str, help: str, minimum: int, maximum: float = float("inf")) -> Option:
    return Option(label=label, help=help, group=GROUP, kind="integer", minimum=minimum, maximum=maximum, optional=True)


@dataclass(frozen=True, kw_only=True)
class DetectSettings(Settings):
    confidence: float | None = setting(
        None,
        Option(
            label="Confidence",
            help="Keep boxes at least this confident. If empty, 0.25 for YOLO and 0.5 for transformers.",
            group=GROUP,
            kind="number",
            minimum=0,
            maximum=1,
            optional=True,
        ),
    )
    classes: tuple[str, ...] | None = setting(
        None,
        Option(
            label="Classes",
            help="Only these of the model's classes, by name or id, such as person,car.",
            group=GROUP,
            kind="text",
            optional=True,
            parse=parse_classes,
            show=lambda classes: classes and ",".join(classes),
        ),
    )
    every_nth: int | None = setting(None, _whole("Every Nth frame", "Detect on one frame in N.", 1, 10**9))
    first_frame: int | None = setting(None, _whole("First frame", "Start at this frame, counted from 0.", 0))
    last_frame: int | None = setting(None, _whole("Last frame", "Stop after this frame.", 0))
    image_size: int | None = setting(
        None, _whole("Image size", "The longer side that a YOLO model sees. If empty, the model's own.", 32, 8192)
    )
    as_stored: bool = setting(False, as_stored_option(GROUP))
    batch_size: int | None = setting(
        None, _whole("Batch size", "How many frames the model takes at once. Fewer need less memory.", 1, 1024)
    )
    device: Literal["auto", "gpu", "cpu"] = setting(
        "auto",
        Option(
            label="Device",
            help="Where the model runs. auto takes a GPU if there is one; gpu fails rather than fall back.",
            group=GROUP,
            kind="choice",
            choices=("auto", "gpu", "cpu"),
        ),
    )
    workers: int | None = setting(
        None, _whole("Workers", "How many processes run the model. If empty, one, or several on a GPU.", 1, 4096)
    )
    ray: str | None = setting(
        None,
        Option(
            label="Ray address",
            help="Run on this Ray cluster, such as auto or host:6379. Its nodes must see the videos and the model.",
            group=GROUP,
            kind="text",
            optional=True,
        ),
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.last_frame is not None and self.last_frame < (self.first_frame or 0):
            raise CropdeckError(f"The last frame, {self.last_frame}, is before the first, {self.first_frame}.")

    def frames(self, available: range) -> range:
        """Those of a video's frames to detect on."""
        stop = available.stop if self.last_frame is None else min(available.stop, self.last_frame + 1)
        return range(max(available.start, self.first_frame or 0), stop, self.every_nth or 1)
