"""The one place where bytes become text: in the encoding that the user names, or else the one that chardet finds."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path

from cropdeck._util.notices import Notice, info
from cropdeck._util.wording import some_of
from cropdeck.errors import CropdeckError

_USUAL = ("ascii", "utf-8", "utf-8-sig")
# A few class names cannot tell these from Windows-1252, which is far more common: niño would become nińo.
_ONLY_BY_NAME = ("cp1250", "cp1257", "cp1258")


@dataclass
class Decoding:
    """The encoding that the user named, if any, and the files that were found to have an unusual one."""

    encoding: str | None = None
    unusual: dict[str, str] = field(default_factory=dict)

    def notices(self) -> list[Notice]:
        files = defaultdict(list)
        for place, encoding in self.unusual.items():
            files[encoding].append(place)
        hint = "If the text looks wrong, give the right one with --encoding."
        return [info("encoding", f"Encoding: {name} in {some_of(places)}. {hint}") for name, places in files.items()]


_current: ContextVar[Decoding | None] = ContextVar("decoding", default=None)


@contextmanager
def decoding(encoding: str | None = None) -> Iterator[Decoding]:
    """In the block, text is read as `encoding`. With None, an outer block's encoding holds, or else it is detected."""
    state = Decoding(encoding or (_current.get() or Decoding()).encoding)
    token = _current.set(state)
    try:
        yield state
    finally:
        _current.reset(token)


def read_text(path: Path) -> str:
    return decode(path.read_bytes(), str(path))


def decode(content: bytes, place: str, *, is_head: bool = False) -> str:
    """The text with `\\n` line ends and no byte-order marks. A head (a file's start) may end within a letter."""
    state = _current.get() or Decoding()
    encoding = state.encoding or _detect(content)
    if not (state.encoding or is_head or encoding.lower() in _USUAL):
        state.unusual[place] = encoding
    try:
        text = content.decode(encoding, "strict" if state.encoding and not is_head else "replace")
    except LookupError:
        raise CropdeckError(f"--encoding cannot be {encoding!r}. Use a name such as utf-8, cp1252 or gbk.") from None
    except UnicodeError as problem:
        line = content.count(b"\n", 0, getattr(problem, "start", 0)) + 1
        raise CropdeckError(
            f"{place}:{line} is not {encoding} text. Give another --encoding, or leave it out."
        ) from None
    # Windows' `copy a+b` leaves marks in the middle and Ctrl+Z at the end. Python's csv module may write \r\r\n there.
    text = text.replace("\ufeff", "").removesuffix("\x1a")
    return text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def _detect(content: bytes) -> str:
    if content.isascii() and b"\0" not in content:
        return "ascii"  # chardet would agree, but asking it about 100,000 small files takes longer than reading them.
    import chardet  # slow to import

    found = chardet.detect(
        content,
        max_bytes=len(content) + 1,
        prefer_superset=False,
        encoding_era=chardet.EncodingEra.MODERN_WEB,
        exclude_encodings=_ONLY_BY_NAME,
    )
    return found["encoding"] or "utf-8"  # None means control bytes, and only the rows that have them are lost.
