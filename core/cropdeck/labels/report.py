"""What an import tells the user."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import islice

MOST_SKIPS_LISTED = 20
MOST_NAMES_LISTED = 5


@dataclass
class ImportReport:
    """How the labels were understood (`lines()`), and what deserves a look (`warnings`). The two do not overlap."""

    facts: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    def lines(self) -> list[str]:
        """The counts, the format, and how columns and frame numbers were read."""
        return list(self.facts)

    def copy(self) -> "ImportReport":
        return ImportReport(list(self.facts), list(self.warnings))

    def list_skipped(self, messages: Iterable[str], total: int, noun: str) -> None:
        """Warn of each skipped row or file. `messages` may be lazy: only the first few are taken."""
        self.warnings.extend(islice(messages, MOST_SKIPS_LISTED))
        if total > MOST_SKIPS_LISTED:
            self.warnings.append(f"Also skipped: {counted(total - MOST_SKIPS_LISTED, f'more {noun}')}.")


def counted(count: int, noun: str) -> str:
    """`1 box`, `1,200 boxes`."""
    ending = "" if count == 1 else "es" if noun.endswith(("x", "s")) else "s"
    return f"{count:,} {noun}{ending}"


def some_of(names: Sequence[object]) -> str:
    """The first few names, and how many more there are."""
    listed = ", ".join(map(str, names[:MOST_NAMES_LISTED]))
    return listed if len(names) <= MOST_NAMES_LISTED else f"{listed} and {len(names) - MOST_NAMES_LISTED:,} more"
