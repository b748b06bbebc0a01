"""The options that several commands take, and how they all speak."""

import re
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated

import typer

COMMANDS = {
    "export": "write the dataset without opening the app",
    "convert": "write labels or corrected boxes in another format",
    "triton": "write the same crop as a model for Triton's DALI backend",
    "doctor": "show what decodes and crops here, and why",
}
INTERRUPTED = 130
SOURCE_HELP = "A project file, or any number of videos, folders of videos or images, DALI file lists and tar shards."
# Names come from other people's files, and a terminal obeys these characters.
CONTROL_CHARACTER = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")

LabelsOption = Annotated[
    Path | None,
    typer.Option(
        metavar="PATH", help="A folder, file or zip of labels. They pair with videos by name.", rich_help_panel="Labels"
    ),
]
ProjectOption = Annotated[
    Path | None,
    typer.Option(metavar="FILE", help="The project file, if it is not the one beside or in SOURCE."),
]


def show(lines: Iterable[str]) -> None:
    """Print results, on standard output."""
    for line in lines:
        print(_printable(line), flush=True)


def tell(lines: Iterable[str]) -> None:
    """Print anything that is not a result, on standard error."""
    for line in lines:
        print(_printable(line), file=sys.stderr, flush=True)


def warn(warnings: Iterable[str]) -> None:
    tell(f"Warning: {warning}" for warning in warnings)


def _printable(line: str) -> str:
    return CONTROL_CHARACTER.sub(lambda found: repr(found[0])[1:-1], line)
