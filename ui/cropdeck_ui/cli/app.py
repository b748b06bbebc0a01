"""`cropdeck [SOURCE]`: the app."""

from pathlib import Path

import click

from cropdeck.project import OpenOptions
from cropdeck_ui.app.listener import LOOPBACK
from cropdeck_ui.cli.detect import given_detector, model_flags
from cropdeck_ui.cli.flags import PATH, given_flags, labels_flag, project_flag, setting_flags
from cropdeck_ui.cli.shared import COMMANDS

HELP = """Open videos and their labels: fix boxes, preview crops, export a dataset.

SOURCE is a project file, or any number of videos, folders of videos or images, DALI file lists and tar shards.
Without one, the sample opens.

\b
Other commands, each with its own --help:
""" + "\n".join(f"  cropdeck {name:<9}{purpose}" for name, purpose in COMMANDS.items())


@click.argument("source", nargs=-1, type=PATH)
@project_flag
@click.option(
    "--folder",
    multiple=True,
    type=PATH,
    metavar="DIR",
    help="One more folder where the page may browse, open and export. Repeatable.",
)
@click.option(
    "--host",
    default=LOOPBACK,
    metavar="ADDRESS",
    help=f"Where to listen. Default: {LOOPBACK}, which only this machine can reach.",
)
@click.option("--port", type=click.IntRange(1, 65535), metavar="N", help="The port to serve on. Default: a free one.")
@click.option("--no-browser", is_flag=True, help="Do not open a browser.")
@click.version_option(package_name="cropdeck", message="cropdeck %(version)s")
@labels_flag
@setting_flags(OpenOptions)
@model_flags
def run(
    source: tuple[Path, ...],
    labels: Path | None,
    project: Path | None,
    folder: tuple[Path, ...],
    host: str,
    port: int | None,
    no_browser: bool,
    **flags: str | bool | None,
) -> None:
    from cropdeck_ui.cli.serve import serve

    serve(
        list(source),
        labels,
        project=project,
        options=given_flags(OpenOptions, flags),
        detector=given_detector(flags),
        host=host,
        port=port,
        folders=list(folder),
        open_browser=not no_browser,
    )


run.__doc__ = HELP
