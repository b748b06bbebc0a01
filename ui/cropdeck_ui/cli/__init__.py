"""The `cropdeck` command. Each command is a module with a `run` function, imported only when it is asked for."""

import difflib
import importlib
import io
import os
import sys
from collections.abc import Sequence
from pathlib import Path

import typer

from cropdeck.errors import CropdeckError
from cropdeck_ui.cli.help_page import PlainHelpCommand
from cropdeck_ui.cli.shared import COMMANDS, INTERRUPTED, tell


def main(arguments: Sequence[str] | None = None) -> None:
    """Run one command and exit. A failure that the user can put right is one message, without a traceback."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a console may lack the letters of a file's name
    try:
        try:
            _dispatch(list(sys.argv[1:] if arguments is None else arguments))
        finally:
            sys.stdout.flush()
    except BrokenPipeError:
        _drop_unwritten_output()
        sys.exit(1)
    except KeyboardInterrupt:
        sys.exit(INTERRUPTED)
    except CropdeckError as error:
        tell([f"Error: {error}"])
        sys.exit(1)
    except OSError as error:
        place = f"{error.filename}: " if error.filename else ""
        tell([f"Error: {place}{error.strerror or error}."])
        _drop_unwritten_output()
        sys.exit(1)


def _dispatch(arguments: list[str]) -> None:
    """The app has no command word, so a first argument that is not a command is its SOURCE."""
    word = arguments[0] if arguments else ""
    if word in COMMANDS:
        module, name, arguments = word, f"cropdeck {word}", arguments[1:]
    else:
        module, name = "app", "cropdeck"
        meant = difflib.get_close_matches(word, COMMANDS, n=1, cutoff=0.75)
        if meant and word.isalpha() and not Path(word).exists():
            raise CropdeckError(f"There is no command or file called {word}. Did you mean `cropdeck {meant[0]}`?")
    command = typer.Typer(add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
    run = importlib.import_module(f"{__name__}.{module}").run
    command.command(cls=PlainHelpCommand, context_settings={"help_option_names": ["-h", "--help"]})(run)
    command(arguments, prog_name=name)


def _drop_unwritten_output() -> None:
    """Python flushes once more as it exits, and would complain again of a closed pipe or a full disk."""
    try:
        sys.stdout.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
