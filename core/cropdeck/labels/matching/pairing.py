"""Decide by name which set of labels belongs to which video. Where two answers fit equally, refuse."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from cropdeck.labels.matching.names import LAYOUT_FOLDERS, parts_of
from cropdeck.labels.matching.videos import VideoNames
from cropdeck.labels.parsing.archive import LABEL_SUFFIXES
from cropdeck.labels.types import LabelSet, LabelTarget

# How surely a set is a video's, from the surest.
BY_IMAGES, BY_NAME, BY_FOLDED_NAME, BY_PLACE = range(4)


@dataclass(frozen=True)
class Claim:
    labels: LabelSet
    priority: int


def calls(labels: LabelSet, target: LabelTarget) -> bool:
    """Whether the name in the labels is this video's."""
    return bool(VideoNames([target]).find("".join(parts_of(labels.video or "")[-1:]), [], ""))


def claim(
    source: Path, sets: Sequence[LabelSet], targets: Sequence[LabelTarget], origin: Callable[[Path], Path]
) -> tuple[dict[int, list[Claim]], list[LabelSet]]:
    """The sets that name each target, and those that name none. `origin` gives a path as the user knows it."""
    videos = VideoNames(targets)
    claims: dict[int, list[Claim]] = defaultdict(list)
    unclaimed, doubtful = [], []
    for labels in sets:
        if labels.owner is not None:
            claims[labels.owner].append(Claim(labels, BY_IMAGES))
            continue
        if labels.has_full_name and (position := videos.called(labels.video or "")) is not None:
            claims[position].append(Claim(labels, BY_NAME))
            continue
        trail, stated = _trail(source, origin(labels.place)), parts_of(labels.video or "")
        # The name in the labels comes first; then the file's name, and its folders from the inside out.
        tries = [(stated[-1], stated[:-1] or trail, True)] if stated else []
        if not labels.binding:
            tries += [(trail[depth], trail[:depth], False) for depth in reversed(range(len(trail)))]
        for name, folders, is_stated in tries:
            if match := videos.find(name, folders, describe(labels)):
                if match.rivals and labels.video != targets[match.position].name:
                    doubtful.append((labels, [match.position, *match.rivals]))
                by_name = BY_NAME if match.fit.same_case else BY_FOLDED_NAME
                claims[match.position].append(Claim(labels, by_name if is_stated else BY_PLACE))
                break
        else:
            unclaimed.append(labels)
    for labels, rivals in doubtful:
        if not all(position in claims for position in rivals):
            raise videos.ambiguous(describe(labels), rivals)
    return dict(claims), unclaimed


def _trail(source: Path, place: Path) -> list[str]:
    """The names from the source's own down to the labels', without those that every layout has."""
    top = source.absolute()
    while top.parent != top and (top.name.lower() in LAYOUT_FOLDERS or top.parent.name.lower() in ("gt", "det")):
        top = top.parent
    place = place.absolute()
    parts = place.relative_to(top.parent).parts if place.is_relative_to(top) else (place.name,)
    names = [part.rpartition(".")[0] if part.lower().endswith(LABEL_SUFFIXES) else part for part in parts]
    return [name for name in names if name.lower() not in LAYOUT_FOLDERS]


def describe(labels: LabelSet) -> str:
    return f"of {labels.video!r} in {labels.place}" if labels.binding else f"in {labels.place}"
