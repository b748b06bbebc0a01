"""How the numbers in label files, and in their names, map to a video's frames."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from numbers import Integral
from typing import Literal, NamedTuple

import numpy as np
import numpy.typing as npt

from cropdeck._util.wording import counted
from cropdeck.errors import CropdeckError
from cropdeck.labels.limits import MAX_FRAME
from cropdeck.labels.report import ImportReport

MIN_FRAMES_DOUBTED = 5  # Fewer labelled frames would fit any stride.
MIN_FRAMES_MATCHED = 20  # Fewer may end where a strided run would by chance.

# A video's own name may end in digits (cam_2_17), so the split is at the last underscore.
FRAME_NAME = re.compile(r"(?:(?P<stem>.*)_|(?P<word>frame|img)-?)?(?P<digits>[0-9]{1,9})", re.IGNORECASE)
# Other tools than YOLO may also call frame 17 of clip clip-0017, clip17 or clip_frame_17.
LOOSE_FRAME_NAME = re.compile(
    r"(?P<stem>.*?)[ _.-]*(?:(?<![a-z])(?P<word>frame|img)[ _-]*)?(?<![0-9])(?P<digits>[0-9]{1,9})", re.IGNORECASE
)
DEEPSTREAM_STEM = re.compile("[0-9]{2}_[0-9]{3}")  # the application's and the stream's numbers
ROBOFLOW_NAME = re.compile(r"\.rf\.[0-9A-Za-z]{16,}")
NAMES_NO_VIDEO = ("", "frame", "img")


@dataclass(frozen=True, kw_only=True)
class Numbering:
    """A map from label frames (0, 1, 2, ...) to video frames. Every field is fit for JSON.

    With a stride of 3, the `ultralytics` scheme gives 2, 5, 8, because that loader keeps the last frame of each
    three. `sequence` gives 0, 3, 6. So does `exact`, but its files hold true frame numbers, so a stride is suspect.
    """

    scheme: Literal["ultralytics", "sequence", "exact"] = "ultralytics"
    vid_stride: int = 1
    frame_offset: int = 0

    def __post_init__(self) -> None:
        for name, lowest in (("vid_stride", 1), ("frame_offset", -MAX_FRAME)):
            value = getattr(self, name)
            if not isinstance(value, Integral) or not lowest <= int(value) <= MAX_FRAME:
                raise CropdeckError(f"{name} cannot be {value!r}: use a whole number from {lowest:,} to {MAX_FRAME:,}.")
            object.__setattr__(self, name, int(value))

    def frames(self, label_frames: npt.ArrayLike) -> npt.NDArray[np.int64]:
        """The video frame of each label frame. Some may lie before or after the video."""
        skipped_first = self.vid_stride - 1 if self.scheme == "ultralytics" else 0
        return np.asarray(label_frames, np.int64) * self.vid_stride + (skipped_first + self.frame_offset)

    def explain(self) -> list[str]:
        """A line on what the stride and offset do, if they do anything."""
        if (self.vid_stride, self.frame_offset) == (1, 0):
            return []
        first = ", ".join(map(str, self.frames(np.arange(3))))
        return [f"With stride {self.vid_stride} and offset {self.frame_offset}, frames 0, 1, 2 become {first}."]

    def doubts(self, label_frames: npt.ArrayLike, frame_count: int | None, *, is_settled: bool = False) -> list[str]:
        """Signs that this stride and offset do not suit the video. With `is_settled`, an early end is no such sign."""
        frames = self.frames(label_frames)
        found = []
        if self.scheme == "exact" and self.vid_stride > 1:
            found.append(
                f"These labels hold true frame numbers, which a stride of {self.vid_stride} has multiplied. "
                "Set the stride to 1 (--vid-stride 1) unless they were made on a thinned-out copy of the video."
            )
        if early := int((frames < 0).sum()):
            found.append(
                f"The labels put {counted(early, 'box')} before the first frame (from frame {frames.min()}). "
                "Check the offset (--frame-offset)."
            )
        if frame_count is None or not len(frames):
            return found
        if late := int((frames >= frame_count).sum()):
            found.append(
                f"The labels put {counted(late, 'box')} past the end of the video: they reach frame {frames.max()}, "
                f"and its last is {frame_count - 1}. Check the stride (--vid-stride), the offset (--frame-offset) "
                "and that the video is whole."
            )
        elif not is_settled and (stride := self._likely_stride(int(np.max(label_frames)) + 1, frame_count)):
            found.append(
                f"The labels look strided: they end at frame {frames.max()} of {frame_count}. "
                f"If the detector ran with vid_stride={stride}, set the stride to {stride} (--vid-stride {stride})."
            )
        return found

    def largest_stride(self, labelled: int, frame_count: int) -> int:
        """The largest stride with which `labelled` label frames all lie in the video."""
        room = frame_count - self.frame_offset
        return room // labelled if self.scheme == "ultralytics" else (room - 1) // max(labelled - 1, 1)

    def needs_stride(self, labelled: int, frame_count: int) -> bool:
        """Whether labels that leave room for a stride must not be trusted without one.

        Ultralytics always counts the frames that it processed. Other tools mostly write the video's own numbers, so
        their labels must end just where a strided run would.
        """
        if self.scheme != "sequence":
            return self.scheme == "ultralytics" and labelled >= MIN_FRAMES_DOUBTED
        stride = self.largest_stride(labelled, frame_count)
        return labelled >= MIN_FRAMES_MATCHED and frame_count - self.frame_offset < (labelled + 1) * stride

    def _likely_stride(self, labelled: int, frame_count: int) -> int | None:
        """A larger stride that would stretch `labelled` frames over the whole video."""
        if labelled < MIN_FRAMES_DOUBTED or self.scheme == "exact":
            return None
        stride, room = self.largest_stride(labelled, frame_count), frame_count - self.frame_offset
        return stride if stride > self.vid_stride and labelled * stride >= 0.8 * room else None


def first_number(what: str, lowest: int, report: ImportReport, *, usual: int, is_sure: bool) -> int:
    """The number of a video's first frame: 0 if the labels have it, and otherwise the `usual` one of their kind."""
    first = min(usual, lowest)
    report.note("frames", f"Frame numbers: {what}, counted from {first}.")
    if lowest and not is_sure:
        report.warn(
            "frames",
            f"Frames were counted from {first}, but {what} may count from {1 - first}: its lowest value is {lowest}. "
            f"If the boxes come one frame {'early' if first else 'late'}, use --frame-offset {1 if first else -1}.",
        )
    elif first != usual and is_sure:
        report.warn(
            "frames",
            f"This format counts from 1, but {what} has a frame 0, so frames were counted from 0. "
            "If the boxes come one frame late, use --frame-offset -1.",
        )
    return first


class FrameName(NamedTuple):
    stem: str
    digits: str


def frame_name(name: str, *, loosely: bool = False) -> FrameName | None:
    """Split a name without its suffix, such as `clip_17`. None if it does not end in a number."""
    parts = (LOOSE_FRAME_NAME if loosely else FRAME_NAME).fullmatch(name)
    return FrameName(parts["stem"] or parts["word"] or "", parts["digits"]) if parts else None


def names_no_video(stem: str) -> bool:
    return stem.lower() in NAMES_NO_VIDEO or bool(DEEPSTREAM_STEM.fullmatch(stem))


def is_webcam(stem: str) -> bool:
    return len(stem) == 1 and stem.isdigit()


def numbering_of(
    lowest: FrameName, example: str, report: ImportReport, *, from_zero: bool = False, is_exact: bool = False
) -> tuple[int, Numbering]:
    """The number that the first frame has in names like `example`, and how a stride applies to them."""
    stem, number = lowest.stem.lower(), int(lowest.digits)
    # CVAT's and DeepStream's names hold the video's own frame numbers.
    is_exact |= len(lowest.digits) == 6 and (stem == "frame" or bool(DEEPSTREAM_STEM.fullmatch(stem)))
    is_other_format = example.lower().endswith((".json", ".xml", ".csv", ".tsv", ".npy", ".parquet"))
    is_ultralytics = stem not in NAMES_NO_VIDEO and not lowest.digits.startswith("0") and not is_other_format
    is_sure = is_exact or from_zero or (is_ultralytics and not is_webcam(stem))
    first = first_number(
        f"the number in names like {example}", number, report, usual=int(not (is_exact or from_zero)), is_sure=is_sure
    )
    return first, Numbering(scheme="exact" if is_exact else "ultralytics" if is_ultralytics else "sequence")


def refuse_roboflow(source: object, names: Iterable[str]) -> None:
    for name in filter(ROBOFLOW_NAME.search, names):
        raise CropdeckError(
            f"{source} is a Roboflow export, and has no frame numbers: the number in {name} counts the pictures that "
            "Roboflow sampled, and those may be resized or augmented. Open the export's own folder of images, such as "
            "train/images, with these labels."
        )
