"""Names that people give to classes, attributes, values and videos, in any script."""

import re
import unicodedata

# Controls, line breaks, halves of characters, and the marks that reverse the text after them. `str.isprintable` would
# also refuse the joiners of Persian and of emoji, the spaces of Japanese and French, and any emoji newer than Python.
NOT_IN_A_NAME = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufeff\ufffe\uffff]")


def composed(name: str) -> str:
    """The one spelling in which names are kept and compared. macOS writes an accent apart from its letter."""
    return unicodedata.normalize("NFC", name).strip()


def is_name(text: str) -> bool:
    """Whether this is one line with something to see in it."""
    return not NOT_IN_A_NAME.search(text) and any(unicodedata.category(one) not in ("Cf", "Zs") for one in text)


def on_one_line(text: str) -> str:
    """`composed`, with a space in place of whatever a name cannot hold."""
    return composed(re.sub(f" *(?:{NOT_IN_A_NAME.pattern} *)+", " ", text))
