"""Settings as the command line takes them."""

import re
import shlex
import subprocess
import sys
from collections.abc import Iterable, Mapping

from cropdeck._util.options import Plain

_PLAIN_WORD = re.compile(r"[\w./:=+-]+")
_SPECIAL_IN_QUOTES = re.compile(r'["$`\\!%]')


def as_flags(settings: Mapping[str, Plain]) -> list[str]:
    """One argument for each setting, not quoted for a shell. An empty value lifts one that the project has saved."""
    flags = []
    for name, value in settings.items():
        flag = name.replace("_", "-")
        if isinstance(value, bool):
            flags.append(f"--{flag}" if value else f"--no-{flag}")
        else:
            flags.append(f"--{flag}={'' if value is None else value}")
    return flags


def command_line(words: Iterable[str]) -> str:
    """Quoted for sh, cmd and PowerShell alike. A word for which they have no common form gets this system's."""
    return " ".join(map(_quoted, words))


def _quoted(word: str) -> str:
    if _PLAIN_WORD.fullmatch(word):
        return word
    if not _SPECIAL_IN_QUOTES.search(word):
        return f'"{word}"'
    return subprocess.list2cmdline([word]) if sys.platform == "win32" else shlex.quote(word)
