"""`cropdeck clean`: the Clean up button, headless."""

from pathlib import Path

import click

from cropdeck._util.progress_bar import progress_bar
from cropdeck._util.wording import counted
from cropdeck.errors import CropdeckError
from cropdeck.project import OpenOptions, open_for_reading, open_project, queries
from cropdeck_ui.cli.detect import GET_BOXES, detect_in_bare_videos, given_detector, model_flags
from cropdeck_ui.cli.flags import PATH, given_flags, labels_flag, project_flag, setting_flags
from cropdeck_ui.cli.shared import report, show


@click.argument("source", nargs=-1, required=True, type=PATH)
@project_flag
@click.option("--preview", is_flag=True, help="Only say what would be done. No project is made or changed.")
@click.option(
    "--skip", multiple=True, metavar="FIX,...", help=f"Fixes to leave out, of {', '.join(queries.FIX_WORDS)}."
)
@labels_flag
@setting_flags(OpenOptions)
@model_flags
def run(
    source: tuple[Path, ...],
    labels: Path | None,
    project: Path | None,
    preview: bool,
    skip: tuple[str, ...],
    **flags: str | bool | None,
) -> None:
    """Make every fix of the boxes and tracks that is sure, as one undo step of the project.

    SOURCE is a project file, or any number of videos, folders of videos or images, DALI file lists and tar shards.
    Its project is created or resumed. What is not sure waits in the app, under Questions.
    """
    skipped = " ".join(skip).replace(",", " ").split()
    fixes, detector = queries.chosen_fixes(skipped), given_detector(flags)
    # A preview cleans a copy in memory, so that it can count the questions that would be left.
    opener = open_for_reading if preview else open_project
    with opener(list(source), labels, project=project, **given_flags(OpenOptions, flags)) as opened:
        report(opened.notices)
        if detector:
            detect_in_bare_videos(opened, detector)
        if not queries.videos_by_boxes(opened)[1]:
            raise CropdeckError("There are no boxes to clean." + ("" if detector else f" {GET_BOXES}"))
        with progress_bar():
            counts = opened.edit.clean_up(skip=skipped)
        report(opened.edit.notices)
        show(queries.describe_fix(fix, counts[fix]) for fix in fixes if counts[fix])
        left = opened.suspects
        questions = counted(len(left), "question") if len(left) else "No questions"
        outlook = queries.outlook_in_words(*queries.list_questions(opened).outlook, len(left))
    show([f"{questions} would be left. This was a preview: nothing was changed." if preview else f"{questions} left."])
    show([outlook] if outlook else [])
