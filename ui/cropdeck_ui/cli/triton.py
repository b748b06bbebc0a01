"""`cropdeck triton`: the export's crop as a model for Triton's DALI backend."""

from pathlib import Path

import click

from cropdeck.plan.goals import DEFAULTS, checked_goal
from cropdeck.plan.settings import ExportSettings
from cropdeck.project import open_for_reading, queries
from cropdeck.training.triton import TritonSettings, version_note, write_triton_model
from cropdeck_ui.cli.flags import PATH, given_flags, goal_flag, setting_flags
from cropdeck_ui.cli.shared import report, show


@click.argument("source", required=False, type=PATH)
@click.option(
    "--out", required=True, type=PATH, metavar="DIR", help="The model's folder: new, empty or an earlier model."
)
@goal_flag
@setting_flags(TritonSettings)
def run(source: Path | None, out: Path, goal: str | None, **flags: str | bool | None) -> None:
    """Write config.pbtxt and 1/model.dali, which cut the export's crop from an encoded image.

    SOURCE is a project, or a source that has one. Its crop settings are used where no flag is given.
    """
    goal = checked_goal(goal)
    given, saved = given_flags(TritonSettings, flags), ExportSettings().updated(DEFAULTS[goal] if goal else {})
    if source is not None:
        with open_for_reading(source) as opened:
            report(opened.notices)
            saved = queries.saved_settings(opened.store, goal)
    settings = TritonSettings.following(saved, given)
    write_triton_model(out.expanduser(), settings)
    wrote = f"Wrote a Triton model for the {settings.device.upper()} to {out}."
    show([wrote, version_note(), f"Inputs: {settings.client_call()}"])
