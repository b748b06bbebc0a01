"""A WebDataset shard: an uncompressed tar of videos, each with members of the same name that describe it."""

import json
import re
import tarfile
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from typing import BinaryIO

from cropdeck._util.options import Plain
from cropdeck._util.paths import safe_name
from cropdeck._util.text import decode
from cropdeck._util.wording import counted
from cropdeck.errors import CropdeckError
from cropdeck.labels.limits import GIB, MAX_FILE_BYTES, MAX_SIDE_FILE_BYTES, MAX_UNPACKED_FILES
from cropdeck.labels.parsing.dataset_notes import FILE_NAMES
from cropdeck.labels.parsing.files import is_system_file
from cropdeck.sources.source_video import Found, SourceVideo, flattened, is_video_name
from cropdeck.sources.unread import UnreadFiles, kind_by_name
from cropdeck.video import Member

COMPRESSED = (".tar.gz", ".tgz", ".tar.bz2", ".tar.xz", ".tar.zst")
LABEL_KEYS = ("label", "class", "cls")
TABLE_SUFFIXES = (".csv", ".tsv", ".xml", ".jsonl", ".parquet")
_ROW_OF_NUMBERS = re.compile(r"^[ \t]*([-+0-9.eE]+[ \t,;]+){4,}[-+0-9.eE]+[ \t,;]*$", re.MULTILINE)


def is_shard_name(name: str) -> bool:
    return name.lower().endswith((".tar", *COMPRESSED))


def find_in_shard(path: Path, prefix: str, found: Found) -> None:
    """The videos stay in the tar. Only the small members beside them are read."""
    members = _members(path, found)
    videos = [member for member in members if is_video_name(member.name)]
    stems = {_stem(video.name) for video in videos}
    # WebDataset's key ends at a name's first dot, but a member named exactly like one video is that video's alone.
    companions: dict[str, list[Member]] = defaultdict(list)
    for member in members:
        if not is_video_name(member.name):
            companions[_stem(member.name) if _stem(member.name) in stems else _key(member.name)].append(member)
    class_files = tuple(member for member in members if member.name.lower() in FILE_NAMES)
    with path.open("rb") as file:
        for video in videos:
            keys = dict.fromkeys([_key(video.name), _stem(video.name)])
            label, metadata, boxes = _describe(path, file, [one for key in keys for one in companions[key]], found)
            found.videos.append(
                SourceVideo(
                    path=path,
                    name=prefix + video.name,
                    member=video,
                    label=label,
                    metadata=metadata,
                    label_members=(boxes, *class_files) if boxes else (),
                )
            )
    unread = UnreadFiles()
    for member in members:
        if kind := kind_by_name(member.name):
            unread[kind].append(member.name)
    unread.report(path, found)
    if not videos:
        found.warnings.append(f"{path} holds no videos among its {counted(len(members), 'file')}.")


@contextmanager
def unpacked_labels(video: SourceVideo) -> Iterator[Path]:
    """A temporary copy of the video's label member, with the shard's class names beside it."""
    with tempfile.TemporaryDirectory() as root, video.path.open("rb") as file:
        # Readers look for class names up to two folders higher, where other programs' files must not lie.
        folder = Path(root, "shard", "members")
        folder.mkdir(parents=True)
        boxes, *class_files = video.label_members
        for member in class_files:
            (folder / member.name.lower()).write_bytes(_content(file, member))
        name = PurePosixPath(boxes.name)
        copy = folder / (safe_name(name.stem) + name.suffix)
        copy.write_bytes(_content(file, boxes))
        yield copy


def _members(path: Path, found: Found) -> list[Member]:
    if path.name.lower().endswith(COMPRESSED):
        raise CropdeckError(f"{path} is compressed, so its videos cannot be read in place. Decompress it to a .tar.")
    members: dict[str, Member] = {}
    size = path.stat().st_size
    try:
        with tarfile.open(path, "r:") as archive:
            for number, info in enumerate(archive):
                if number == MAX_UNPACKED_FILES:
                    raise CropdeckError(f"{path} holds over {MAX_UNPACKED_FILES:,} files. Divide it into shards.")
                name = PurePosixPath(info.name)
                if info.isdir() or any(map(is_system_file, name.parts)):
                    continue
                if info.size > MAX_FILE_BYTES and not is_video_name(info.name):
                    found.warnings.append(
                        f"Skipped {name} in {path}: it is no video, and is over {MAX_FILE_BYTES // GIB} GiB."
                    )
                elif info.isreg() and not info.issparse() and info.offset_data + info.size <= size:
                    members[str(name)] = Member(str(name), info.offset_data, info.size)
                else:
                    found.warnings.append(f"Skipped {name} in {path}: it is a link, sparse or cut short.")
            # tarfile takes a missing or damaged header for the end, which in a whole tar is a block of zeros.
            with path.open("rb") as file:
                file.seek(archive.offset)
                if file.read(tarfile.BLOCKSIZE) != bytes(tarfile.BLOCKSIZE):
                    raise tarfile.ReadError
    # tarfile asks for as much memory as a damaged header says that a name takes.
    except (tarfile.TarError, MemoryError, OverflowError, ValueError, RecursionError):
        if not members:
            raise CropdeckError(f"{path} is not an uncompressed tar, or is damaged. Copy it again.") from None
        found.warnings.append(f"{path} is damaged or cut short after {counted(len(members), 'file')}. Copy it again.")
    return list(members.values())


def _describe(
    path: Path, file: BinaryIO, companions: list[Member], found: Found
) -> tuple[str | None, dict[str, Plain], Member | None]:
    """A video's label, its metadata, and the member that holds its boxes."""
    metadata: dict[str, Plain] = {}
    label, with_boxes = None, []
    for member in companions:
        suffix = PurePosixPath(member.name).suffix.lower()
        if suffix in TABLE_SUFFIXES:
            with_boxes.append(member)
        elif suffix == ".cls":
            label = _text(path, file, member)
        elif suffix == ".txt":
            text = _text(path, file, member)
            if _ROW_OF_NUMBERS.search(text):
                with_boxes.append(member)
            else:
                metadata["caption"] = text
        elif suffix == ".json":
            try:
                content = json.loads(_text(path, file, member))
                fields = content if isinstance(content, dict) else {"json": content}
                metadata |= flattened({key: value for key, value in fields.items() if not _holds_boxes(value)})
                with_boxes += [member] * any(map(_holds_boxes, fields.values()))
            except (ValueError, RecursionError) as problem:
                found.warnings.append(f"Skipped {member.name} in {path}: it is not valid JSON ({problem}).")
    for other in with_boxes[1:]:
        found.warnings.append(f"Skipped {other.name} in {path}: the video's boxes come from {with_boxes[0].name}.")
    label = label or next((str(metadata[key]) for key in LABEL_KEYS if metadata.get(key) not in (None, "")), None)
    if len(label or "") + sum(len(key) + len(str(value)) for key, value in metadata.items()) > MAX_SIDE_FILE_BYTES:
        found.warnings.append(
            f"Skipped the label and metadata of {_key(companions[0].name)} in {path}: "
            f"they are over the limit of {MAX_SIDE_FILE_BYTES // 2**20} MiB."
        )
        label, metadata = None, {}
    return label, metadata, with_boxes[0] if with_boxes else None


def _holds_boxes(value: object) -> bool:
    """Whether it is a list of records that each may be a box, unlike a list of tags, chapters or subtitles."""
    return isinstance(value, list) and any(isinstance(row, dict) and _count_numbers(row) >= 4 for row in value)


def _count_numbers(value: object) -> int:
    if isinstance(value, dict | list):
        return sum(map(_count_numbers, value.values() if isinstance(value, dict) else value))
    return type(value) in (int, float)


def _content(file: BinaryIO, member: Member) -> bytes:
    file.seek(member.offset)
    return file.read(member.size)


def _text(path: Path, file: BinaryIO, member: Member) -> str:
    return decode(_content(file, member), f"{member.name} in {path}").strip()


def _stem(name: str) -> str:
    return name.removesuffix(PurePosixPath(name).suffix)


def _key(name: str) -> str:
    folder, slash, file = name.rpartition("/")
    return folder + slash + file.partition(".")[0]
