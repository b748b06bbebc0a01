"""What an import tells the user."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from itertools import islice

from cropdeck._util.notices import Notice, info, warning
from cropdeck._util.wording import counted

MAX_SKIPS_LISTED = 20


@dataclass
class ImportReport:
    """How the labels were understood (`facts`), and what deserves a look (`warnings`)."""

    notices: list[Notice] = field(default_factory=list)

    @property
    def facts(self) -> list[str]:
        return [notice.text for notice in self.notices if notice.level == "info"]

    @property
    def warnings(self) -> list[str]:
        return [notice.text for notice in self.notices if notice.level == "warning"]

    def copy(self) -> "ImportReport":
        return ImportReport(self.notices.copy())

    def note(self, code: str, text: str) -> None:
        self.notices.append(info(code, text))

    def warn(self, code: str, text: str) -> None:
        self.notices.append(warning(code, text))

    def reword(self, change: Callable[[str], str]) -> None:
        self.notices = [Notice(notice.level, notice.code, change(notice.text)) for notice in self.notices]

    def list_skipped(self, messages: Iterable[str], total: int, noun: str) -> None:
        """Warn of each skipped row or file. `messages` may be lazy: only the first few are taken."""
        self.notices += [warning("skipped", message) for message in islice(messages, MAX_SKIPS_LISTED)]
        if total > MAX_SKIPS_LISTED:
            self.warn("skipped", f"Also skipped: {counted(total - MAX_SKIPS_LISTED, f'more {noun}')}.")
