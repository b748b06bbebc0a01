"""Where a video's bytes are: in a file of their own, or in a span of an uncompressed archive."""

import hashlib
import io
import sys
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any, BinaryIO, NamedTuple

from cropdeck._util.paths import printable
from cropdeck.errors import CropdeckError

_FINGERPRINT_BLOCKS, _BLOCK_BYTES = 8, 1 << 16


class Member(NamedTuple):
    """A file inside an uncompressed tar. `offset` is that of its first byte, as in `TarInfo.offset_data`."""

    name: str
    offset: int
    size: int


@dataclass(frozen=True)
class VideoFile:
    path: Path
    member: Member | None = None

    def __str__(self) -> str:
        return printable(f"{self.member.name} in {self.path}" if self.member else str(self.path))

    @property
    def name(self) -> str:
        return PurePosixPath(self.member.name).name if self.member else self.path.name

    def open(self) -> BinaryIO:
        path = self.path
        try:
            if path.is_dir():
                raise CropdeckError(f"{path} is a folder, not a video. Choose a video file.")
            if not path.exists():
                raise CropdeckError(f"{path} does not exist. Check the path.")
            if not path.is_file():
                raise CropdeckError(f"{path} is a pipe or a device, not a video file. Record it to a file first.")
            size = path.stat().st_size
            if self.member:
                size = min(self.member.size, size - self.member.offset)  # The archive may be truncated.
            if size <= 0:
                raise CropdeckError(f"{self} is empty. Copy or download it again.")
            return io.BufferedReader(_Span(path, self.member._replace(size=size))) if self.member else path.open("rb")
        except OSError as error:
            raise CropdeckError(
                f"{path} cannot be read ({error.strerror}). Check the path and its permissions."
            ) from error

    def changed_error(self) -> CropdeckError:
        return CropdeckError(f"{self} has changed since it was opened. Open it again.")

    def stamp(self) -> tuple[int, int, int] | None:
        """The file's size and times, which any write changes. None if it has gone, which an open handle survives."""
        with suppress(OSError):
            stat = self.path.stat()
            return stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns
        return None

    def starts_with(self, fingerprint: str) -> bool:
        """Whether the file has this fingerprint, or had it before it grew."""
        return self.fingerprint(max_bytes=int(fingerprint.partition("-")[0])) == fingerprint

    def fingerprint(self, *, max_bytes: int = sys.maxsize) -> str:
        """The size and a hash of a few blocks. It survives copying, renaming, packing and unpacking."""
        with self.open() as file:
            size = min(file.seek(0, io.SEEK_END), max_bytes)
            digest = hashlib.blake2b(digest_size=16)
            try:
                for block in range(_FINGERPRINT_BLOCKS):
                    file.seek(max(size - _BLOCK_BYTES, 0) * block // (_FINGERPRINT_BLOCKS - 1))
                    digest.update(file.read(min(_BLOCK_BYTES, size)))
            except OSError as error:
                raise CropdeckError(f"{self} cannot be read ({error.strerror}). Check its disk.") from error
        return f"{size}-{digest.hexdigest()}"


class _Span(io.RawIOBase):
    """A member as a file of its own. No read reaches its neighbours."""

    def __init__(self, archive: Path, member: Member) -> None:
        self.name = PurePosixPath(member.name).name  # FFmpeg knows some raw streams only by their suffix.
        self._member = member
        self._position = 0
        self._archive = archive.open("rb", buffering=0)

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET, /) -> int:
        self._position = max((0, self._position, self._member.size)[whence] + offset, 0)
        return self._position

    def readinto(self, buffer: Any, /) -> int:
        if self._position >= self._member.size:
            return 0
        self._archive.seek(self._member.offset + self._position)
        count = self._archive.readinto(memoryview(buffer)[: self._member.size - self._position])
        self._position += count
        return count

    def close(self) -> None:
        super().close()
        if hasattr(self, "_archive"):  # A span that failed to open is closed too.
            self._archive.close()
