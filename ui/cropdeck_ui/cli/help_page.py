"""How --help is laid out. Typer's own tables cut long flags short at 80 columns, and show Python's types."""

import inspect
import shutil
import textwrap
from collections import defaultdict
from typing import Any

from typer.core import TyperCommand

WIDEST = 100
FLAG_COLUMN = 24


class PlainHelpCommand(TyperCommand):
    """Its arguments are Any because Click's classes live in another package from one version of Typer to the next."""

    def collect_usage_pieces(self, ctx: Any) -> list[str]:
        needed = [one for one in self._in_order(ctx) if one.required or _is_argument(one)]
        return [*map(_spelling, needed), "[OPTIONS]"]

    def format_help(self, ctx: Any, formatter: Any) -> None:
        width = max(min(shutil.get_terminal_size().columns - 1, WIDEST), 2 * FLAG_COLUMN)
        lines = [" ".join(["Usage:", ctx.command_path, *self.collect_usage_pieces(ctx)]), ""]
        for line in inspect.cleandoc(self.help or "").splitlines():
            lines += textwrap.wrap(line, width) or [""]
        groups: dict[str, list[str]] = defaultdict(list)
        for one in self._in_order(ctx):
            title = "Arguments" if _is_argument(one) else getattr(one, "rich_help_panel", None) or "Options"
            groups[title] += _entry(_spelling(one), getattr(one, "help", ""), width)
        for title, entries in groups.items():
            lines += ["", f"{title}:", *entries]
        formatter.write("\n".join(lines))

    def _in_order(self, ctx: Any) -> list[Any]:
        return sorted(self.get_params(ctx), key=lambda one: not _is_argument(one))


def _is_argument(parameter: Any) -> bool:
    return bool(parameter.param_type_name == "argument")


def _spelling(parameter: Any) -> str:
    if _is_argument(parameter):
        return str(parameter.metavar)
    flags = ", ".join(sorted([*parameter.opts, *parameter.secondary_opts], key=len))
    return flags if parameter.is_flag else f"{flags} {parameter.metavar}"


def _entry(spelling: str, text: str, width: int) -> list[str]:
    """The text starts beside a short flag, and under a long one."""
    head, indent = f"  {spelling}", " " * FLAG_COLUMN
    lines = textwrap.wrap(text, width, initial_indent=indent, subsequent_indent=indent, break_on_hyphens=False)
    if lines and len(head) + 2 <= FLAG_COLUMN:
        return [head + lines[0][len(head) :], *lines[1:]]
    return [head, *lines]
