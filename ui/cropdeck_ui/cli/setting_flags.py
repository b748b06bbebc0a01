"""Make a command's flags from a `Settings` class, so that a new setting needs no change here."""

import inspect
from collections.abc import Callable, Mapping
from typing import Annotated, Any, TypeVar

import typer
from rich.markup import escape

from cropdeck.options import Option, Plain, Settings

Command = TypeVar("Command", bound=Callable[..., None])


def with_flags(*groups: type[Settings]) -> Callable[[Command], Command]:
    """Put a flag for each setting in place of the command's `**` parameter. A flag that was not given is None."""

    def decorate(command: Command) -> Command:
        signature = inspect.signature(command)
        own = [parameter for parameter in signature.parameters.values() if parameter.kind != parameter.VAR_KEYWORD]
        flags = [
            _flag(name, group.options()[name], default) for group in groups for name, default in group().plain().items()
        ]
        command.__dict__["__signature__"] = signature.replace(parameters=[*own, *flags])
        return command

    return decorate


def given_flags(settings: type[Settings], flags: Mapping[str, object]) -> dict[str, Any]:
    """Those of a command's flags that belong to `settings` and were given. A bad value is refused at once."""
    given = {name: flags[name] for name in settings.options() if flags[name] is not None}
    settings().updated(given)
    return given


def _flag(name: str, option: Option, default: Plain) -> inspect.Parameter:
    """Values stay text: the setting checks them, with the same message as in the page and in Python."""
    choices = f" One of {', '.join(option.choices)}." if option.choices else ""
    # Named in full, because newer Typer renames a flag after a metavar that matches it.
    flag = name.replace("_", "-")
    shown_default = "on" if default is True else default
    declaration = typer.Option(
        f"--{flag}/--no-{flag}" if option.kind == "flag" else f"--{flag}",
        help=escape(
            option.help + choices + ("" if default is None or default is False else f" Default: {shown_default}.")
        ),
        metavar={"integer": "N", "number": "NUMBER", "flag": None}.get(option.kind, name.upper()),
        rich_help_panel=option.group,
        show_default=False,
    )
    annotation = Annotated[bool | None, declaration] if option.kind == "flag" else Annotated[str | None, declaration]
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)
