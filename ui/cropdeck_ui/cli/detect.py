"""`--model`: run a detector in the videos that have no boxes."""

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

import click

from cropdeck._util.wording import some_of
from cropdeck.analysis.detect.settings import GROUP, DetectSettings
from cropdeck.errors import CropdeckError
from cropdeck_ui.cli.flags import GroupedOption, given_flags, setting_flags
from cropdeck_ui.cli.shared import report

if TYPE_CHECKING:
    from cropdeck.project import Project

GET_BOXES = "Give labels with --labels, or a detector with --model, such as --model best.pt."


def model_flags(run: Callable[..., None]) -> Callable[..., None]:
    return click.option(
        "--model",
        cls=GroupedOption,
        group=GROUP,
        metavar="MODEL",
        help="Detect in the videos that have no boxes, with a YOLO .onnx or .pt file, or a transformers detector's "
        "folder or hub name, which is downloaded.",
    )(setting_flags(DetectSettings)(run))


def given_detector(flags: Mapping[str, object]) -> dict[str, Any]:
    """The keywords of `Project.detect`, or none without --model."""
    given = given_flags(DetectSettings, flags)
    if flags["model"] is not None:
        return given | {"model": flags["model"]}
    if given:
        raise CropdeckError(f"--{next(iter(given)).replace('_', '-')} is for a detector. Name one with --model.")
    return {}


def detect_in_bare_videos(project: "Project", detector: Mapping[str, Any]) -> None:
    from cropdeck.project import queries

    bare, others = queries.videos_by_boxes(project)
    if others:
        names = some_of(list(others.values()))
        report([f"The model was not run on what has boxes already: {names}. Detect… in the app adds to those."])
    if bare:
        report(project.detect(video=list(bare), **detector))
