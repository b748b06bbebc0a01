"""The flags that commands share. Most are made from a `Settings` class, so a new setting needs no change here."""

from collections import defaultdict
from collections.abc import Callable, Container, Mapping
from pathlib import Path
from typing import Any

import click

from cropdeck._util.options import Settings, as_typed

METAVARS = {"integer": "N", "number": "X", "flag": None}
PATH = click.Path(path_type=Path)


class GroupedOption(click.Option):
    """An option that --help lists under the heading `group`."""

    def __init__(self, *arguments: Any, group: str, **keywords: Any) -> None:
        super().__init__(*arguments, **keywords)
        self.group = group


class GroupedCommand(click.Command):
    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        groups = defaultdict(list)
        for parameter in self.get_params(ctx):
            if isinstance(parameter, click.Option) and (row := parameter.get_help_record(ctx)):
                groups[getattr(parameter, "group", "Options")].append(row)
        for title, rows in groups.items():
            with formatter.section(title):
                formatter.write_dl(rows, col_max=20)


labels_flag = click.option(
    "--labels",
    cls=GroupedOption,
    group="Labels",
    type=PATH,
    help="A folder, file or zip of labels. They pair with videos by name.",
)
goal_flag = click.option(
    "--goal",
    metavar="NAME",
    help="Start from the settings for classifier, re-identification, detector or clips. It is not saved.",
)
project_flag = click.option(
    "--project", type=PATH, metavar="FILE", help="The project file, if it is not the one beside or in SOURCE."
)


def setting_flags(
    settings: type[Settings], *, never_saved: Container[str] = ()
) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Add a flag for each setting. One that was not given is None.

    Values stay text: the setting checks them, with the same message as in the page and in Python. A switch also gets
    a --no- form, to override a project, unless it is `never_saved` in one.
    """

    def decorate(run: Callable[..., None]) -> Callable[..., None]:
        for name, default in reversed(settings().plain().items()):
            option, flag = settings.options()[name], name.replace("_", "-")
            shown = "on" if default is True else as_typed(default)
            run = click.option(
                f"--{flag}/--no-{flag}" if option.kind == "flag" and name not in never_saved else f"--{flag}",
                cls=GroupedOption,
                group=option.group,
                is_flag=option.kind == "flag" or None,
                default=None,
                metavar="|".join(option.choices) or METAVARS.get(option.kind, name.upper()),
                help=option.help + ("" if default is None or default is False else f" Default: {shown}."),
            )(run)
        return run

    return decorate


def given_flags(settings: type[Settings], flags: Mapping[str, object]) -> dict[str, Any]:
    """Those of a command's flags that belong to `settings` and were given. A bad value is refused at once."""
    given = {name: flags[name] for name in settings.options() if flags.get(name) is not None}
    settings().updated(given)
    return given
