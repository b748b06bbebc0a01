"""`cropdeck [SOURCE]`: the app."""

from pathlib import Path
from typing import Annotated

import typer

from cropdeck_ui.cli.shared import COMMANDS, FrameOffsetOption, LabelsOption, ProjectOption, VidStrideOption, show
from cropdeck_ui.server.listener import LOOPBACK


def run(
    source: Annotated[
        Path | None,
        typer.Argument(metavar="SOURCE", help="A video or a project file. Without one, the sample opens."),
    ] = None,
    labels: LabelsOption = None,
    project: ProjectOption = None,
    vid_stride: VidStrideOption = None,
    frame_offset: FrameOffsetOption = None,
    folder: Annotated[
        list[Path] | None,
        typer.Option(metavar="DIR", help="One more folder where the page may browse, open and export. Repeatable."),
    ] = None,
    host: Annotated[
        str, typer.Option(metavar="ADDRESS", help="The address to listen on. Any but the default needs a login.")
    ] = LOOPBACK,
    port: Annotated[
        int | None, typer.Option(metavar="N", min=1, max=65535, help="The port to serve on. Default: a free one.")
    ] = None,
    no_browser: Annotated[bool, typer.Option("--no-browser", help="Do not open a browser.")] = False,
    version: Annotated[bool, typer.Option("--version", help="Show the version and exit.")] = False,
) -> None:
    if version:
        from importlib import metadata

        show([f"cropdeck {metadata.version('cropdeck')}"])
        return

    from cropdeck_ui.serve import serve

    serve(
        source,
        labels,
        project=project,
        vid_stride=vid_stride,
        frame_offset=frame_offset,
        host=host,
        port=port,
        folders=folder or [],
        open_browser=not no_browser,
    )


run.__doc__ = "\n".join(
    [
        "Open a video and its labels in the app: fix boxes, preview crops, export a dataset.\n",
        "Other commands, each with its own --help:\n\n\b",
        *(f"cropdeck {name:<9}{purpose}" for name, purpose in COMMANDS.items()),
    ]
)
