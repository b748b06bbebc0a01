"""Which video each row is for, and which frame where an image's name says so."""

import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import PurePath
from typing import NamedTuple

import numpy as np
import pandas as pd

from cropdeck._util.arrays import Ints
from cropdeck._util.wording import counted, some_of
from cropdeck.boxes.groups import grouped
from cropdeck.errors import CropdeckError
from cropdeck.labels.formats.table.cells import is_mostly_text, sample, words
from cropdeck.labels.formats.table.columns import Roles
from cropdeck.labels.formats.table.sheet import Sheet
from cropdeck.labels.matching.names import PICTURE_SUFFIX, VIDEO_SUFFIX, folded, match_images, parts_of, refuse_roboflow
from cropdeck.labels.matching.videos import EXACT, Match, VideoNames, name_parts, video_name
from cropdeck.labels.types import LabelTarget

NUMBERED = re.compile(r"(.*?)[ _.-]*(?:(?:frame|img|image)[ _-]*)?([0-9]{1,9})")
UNKNOWN = -1


class Owners(NamedTuple):
    """For each row: its target, its image in a folder of images, and the number in its image's name; or UNKNOWN."""

    target: Ints
    image: Ints
    number: Ints


def settle_name_columns(sheet: Sheet, roles: Roles) -> None:
    """A column called `file`, `frame` or `name` may hold the names of videos or of images. Its cells tell."""
    has_video = "video" in roles.candidates
    for role in ("frame", "image", "file", "class", "video", "time"):
        for column in list(roles.candidates.get(role, ())):
            texts = sample(sheet.columns[column]).to_pylist()
            if not any(texts):
                if role != "frame":
                    roles.candidates[role].remove(column)
            elif role != "video" and _mostly(VIDEO_SUFFIX, texts):
                roles.move(column, role, "video")
            elif role not in ("image", "video") and _mostly(PICTURE_SUFFIX, texts):
                # Beside a video column, `path` is something made from it, like a manifest's crops.
                if role != "file" or not has_video:
                    roles.move(column, role, "image")
            elif role == "frame" and is_mostly_text(sheet.columns[column]) and _mostly(r"^[A-Za-z].*[0-9]$", texts):
                roles.move(column, role, "image")
    if (
        not has_video
        and roles.find("video") is None
        and roles.find("image") is None
        and (file := roles.find("file")) is not None
    ):
        roles.move(file, "file", "image" if roles.find("frame") is None else "video")


def find_owners(sheet: Sheet, roles: Roles, targets: Sequence[LabelTarget]) -> Owners:
    """Rows for other videos and images are left out, with a warning."""
    owners = Owners(*np.full((3, len(sheet.kept)), UNKNOWN, np.int64))
    videos = VideoNames(targets)
    if (video_column := roles.take("video")) is not None:
        _by_video(sheet, roles, video_column, videos, owners)
    if (image_column := roles.find("image")) is not None:
        _by_image(sheet, roles, image_column, videos, owners)
    if video_column is None and image_column not in roles.used:
        owners.target[:] = 0 if len(targets) == 1 else _by_file_name(sheet, videos)
    return owners


def _mostly(pattern: str | re.Pattern[str], texts: list[str]) -> bool:
    return sum(bool(re.search(pattern, text or "")) for text in texts) > len(texts) / 2


def _pair(texts: Sequence[str], videos: VideoNames, source: str) -> Ints:
    """The video that each text names. Where several name one video, the best fit and its other spellings win."""
    claims = defaultdict(list)
    for at, text in enumerate(texts):
        *folders, name = parts_of(text) or [""]
        exact = videos.called(text)
        if (
            match := videos.find(name, folders, f"of {text} in {source}", is_path=True)
            if exact is None
            else Match(exact, EXACT, [])
        ):
            path = folded("/".join([*folders, name]))
            claims[match.position].append((match.fit, at, {path, VIDEO_SUFFIX.sub("", path)}, path))
    keys = np.full(len(texts), UNKNOWN, np.int64)
    for key, claimants in claims.items():
        best, winner, winning_spellings, winning_path = max(claimants)
        for fit, at, spellings, path in claimants:
            if path in winning_spellings or winning_path in spellings:
                keys[at] = key
            elif fit == best:
                raise CropdeckError(
                    f"{source} names both {texts[at]} and {texts[winner]}, and either could be this file. "
                    "Open the folder that holds both, or keep the rows of one."
                )
    return keys


def _by_video(sheet: Sheet, roles: Roles, column: int, videos: VideoNames, owners: Owners) -> None:
    codes, distinct = words(sheet.columns[column])
    keys = _pair(distinct, videos, sheet.source)
    known = some_of([video_name(target) for target in videos.targets if name_parts(target)])
    if len(videos.targets) == 1 and len(distinct) == 1 and (not known or distinct[0].isdigit()):
        keys[:] = 0  # one side has no name to compare
    elif sheet.layout and len(videos.targets) == len(distinct) == 1 and keys[0] == UNKNOWN and (codes >= 0).all():
        keys[:] = 0
        sheet.report.warn(
            "pairing",
            f"The labels are for {distinct[0]!r}, and the video is {known!r}. They were used as it has no others: "
            "check that the boxes fit the picture.",
        )
    owners.target[:] = np.append(keys, UNKNOWN)[codes]
    unnamed = codes < 0
    if unnamed.any() and (image_column := roles.find("image")) is not None:
        unnamed &= words(sheet.columns[image_column]).codes < 0
    sheet.skip(unnamed, f"its {sheet.names[column]} is empty. Name the video")
    hint = f"not {known}. If all rows are for this video, give --columns video=-" if known else "so give --video"
    _leave_out_strangers(sheet, owners, codes, distinct, hint)


def _by_image(sheet: Sheet, roles: Roles, column: int, videos: VideoNames, owners: Owners) -> None:
    codes, distinct = words(sheet.columns[column])
    targets = videos.targets
    has_video_column = "video" in roles.used.values()
    # Equal names in different videos are different images.
    in_use = sheet.kept & (codes >= 0)
    slot, pairs = pd.factorize((owners.target[in_use] + 1) * len(distinct) + codes[in_use])
    found = Owners(pairs // max(1, len(distinct)) - 1, *np.full((2, len(pairs)), UNKNOWN, np.int64))
    texts = [distinct[pair % len(distinct)] for pair in pairs.tolist()]
    for known, chosen in grouped(found.target).items():
        _find_images(texts, chosen, targets, known, found)
    _find_numbers(sheet, texts, targets, videos, found)
    has_frames = roles.find("frame") is not None or (len(distinct) == 1 and roles.find("order") is not None)
    if not has_video_column and (found.target == UNKNOWN).all() and has_frames and not any(t.images for t in targets):
        return
    roles.take("image")
    if (found.target == UNKNOWN).all():
        refuse_roboflow(sheet.source, distinct)
    for of_rows, of_pairs in zip(owners, found, strict=True):
        of_rows[in_use] = of_pairs[slot]
    if not has_video_column:
        sheet.skip(codes < 0, f"its {sheet.names[column]} is empty. Name the image")
    of_folder = np.array([*(bool(target.images) for target in targets), False])[owners.target]
    owners.target[of_folder & (owners.image == UNKNOWN) & (codes >= 0)] = UNKNOWN
    hint = (
        "which is no image of this source, and no numbered frame of it like VIDEO_12.jpg. Open the folder of these "
        f"images; or, if the column holds frame numbers, give --columns frame={sheet.names[column]}"
    )
    _leave_out_strangers(sheet, owners, codes, distinct, hint)


def _find_images(texts: list[str], chosen: Ints, targets: Sequence[LabelTarget], known: int, found: Owners) -> None:
    """Look among the images of the `known` target, or of all of them."""
    among = range(len(targets)) if known == UNKNOWN else [known]
    if not any(targets[at].images for at in among):
        return
    spellings = defaultdict(list)  # a.jpg and ./a.jpg are one name, and no rivals
    for at in chosen.tolist():
        spellings["/".join(parts_of(texts[at]))].append(at)
    slots = list(spellings.values())
    for owner, frames in match_images(list(spellings), [targets[at] for at in among]).items():
        for position, frame in frames.items():
            found.target[slots[position]], found.image[slots[position]] = among[owner], frame


def _find_numbers(
    sheet: Sheet, texts: list[str], targets: Sequence[LabelTarget], videos: VideoNames, found: Owners
) -> None:
    """Frames saved from a video are called `clip_12.jpg`, `clip/000012.jpg` or `frame_12.jpg`."""
    of_video = defaultdict(list)
    bare = set()
    for at in np.flatnonzero(found.image == UNKNOWN).tolist():
        *folders, stem = parts_of(PICTURE_SUFFIX.sub("", texts[at])) or [""]
        # A bare number may be a key, as COCO's image_id is.
        if texts[at].isdigit() or not (parts := NUMBERED.fullmatch(stem)):
            continue
        found.number[at] = int(parts[2])
        if found.target[at] == UNKNOWN:
            prefix = re.sub(r"_(mp4|mov|avi|mkv)$", "", parts[1])
            of_video[prefix or "/".join(folders)].append(at)
            if not prefix:
                bare.add("/".join(folders))
    keys = _pair(list(of_video), videos, sheet.source)
    keys[np.array([*(bool(target.images) for target in targets), False])[keys]] = UNKNOWN
    if len(targets) == 1 and len(of_video) == 1 and not targets[0].images and (bare or not name_parts(targets[0])):
        keys[:] = 0
    for key, slots in zip(keys, of_video.values(), strict=True):
        found.target[slots] = key


def _leave_out_strangers(sheet: Sheet, owners: Owners, codes: Ints, distinct: list[str], hint: str) -> None:
    strangers = sheet.kept & (owners.target == UNKNOWN) & (codes >= 0)
    if not strangers.any():
        return
    names = some_of([distinct[code] for code in np.unique(codes[strangers]).tolist()])
    if sheet.share(strangers) == 1:
        raise CropdeckError(f"{sheet.source} has boxes for {names}, {hint}.")
    sheet.report.warn(
        "pairing", f"Left out the boxes for {names}, which the source does not hold ({sheet.some(strangers)})."
    )
    sheet.kept &= ~strangers


def _by_file_name(sheet: Sheet, videos: VideoNames) -> int:
    key = int(_pair([str(PurePath(sheet.source).with_suffix(""))], videos, sheet.source)[0])
    if key == UNKNOWN:
        raise CropdeckError(
            f"{sheet.source} does not say which of the {counted(len(videos.targets), 'video')} it is for. "
            "Add a video column, name it with --columns video=NAME, or call the file after its video."
        )
    return key
