"""The dataset card: what is in an export, what it was made from, and the command that makes it again.

It holds no time and nothing of the machine's speed or the export's folder, so the same export has the same card. It is
published with the dataset, so it names files without their folders.
"""

import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from cropdeck._util.arrays import Ints
from cropdeck._util.atomic import text_written_whole
from cropdeck._util.flags import as_flags, command_line
from cropdeck._util.notices import Notice
from cropdeck._util.wording import counted, some_of
from cropdeck.export.estimate import count_samples
from cropdeck.export.look_alikes import LookAlikes, pair_lines
from cropdeck.export.metadata.sides import UNCHANGED, change_notices
from cropdeck.export.resume import Recipe
from cropdeck.plan.plan import Plan
from cropdeck.plan.sample_names import CARD, CONTACT_SHEET, MANIFEST
from cropdeck.plan.splits.earlier import CONFLICT
from cropdeck.plan.splits.settings import SPLITS

_MAX_ROWS = 100
_LAYOUTS = {
    "classes": "a folder for each class",
    "tracks": "a folder for each track",
    "webdataset": "WebDataset shards",
    "yolo": "YOLO's folders, with a label file for each",
    "coco": "a folder for each side, with its labels as COCO JSON",
    "market1501": "Market-1501's folders",
}
_MARKUP = re.compile(r"[\\`*_\[\]<>|&~!$]")


def write_card(
    out: Path,
    plan: Plan,
    made: Ints,
    recipe: Recipe,
    fingerprints: Mapping[int, str],
    source: Sequence[str],
    look_alikes: LookAlikes | None,
    spot_check: Notice | None,
) -> None:
    """`source` is the command's arguments that open the project; without any, the card has the flags alone."""
    settings, counts = plan.settings, count_samples(plan.boxes_of(made), plan.label_names)
    splits = [split for split in ("", *SPLITS) if split in set(counts["split"])]
    by_class = counts.pivot_table("samples", ["class_id", "class_name"], "split", "sum", 0)[splits].reset_index()
    by_video = plan.samples["video"].iloc[made].value_counts()
    sources = (
        (
            plan.details[key].name,
            f"{one.width}x{one.height}",
            one.frame_count,
            by_video.get(key, 0),
            fingerprints[key],
        )
        for key, one in sorted(plan.videos.items())
    )
    samples, defaults = f"{settings.unit.title()}s", type(settings)().plain()
    given = {name: value for name, value in recipe.settings.items() if name != "new_split"}
    changed = [(name, value) for name, value in given.items() if value != defaults[name]]
    parts = [
        "# Dataset card",
        f"{counted(len(made), settings.unit)} as .{settings.suffix}, in {_LAYOUTS[settings.layout]}. "
        f"`{MANIFEST}` says where each came from.",
        *map(_cell, plan.notes),
        f"![Samples]({CONTACT_SHEET})",
        _table(
            ["Id", _cell(settings.label_by or "Class"), *(split or samples for split in splits)],
            by_class.itertuples(index=False),
        ),
        "## Quality",
        _cell(spot_check.text) if spot_check else "This dataset has no spot check.",
        *(["## Dropped", _table(["Rule", "Count"], plan.dropped.items())] if plan.dropped else []),
        *_changes(plan),
        *(_look_alikes(plan, look_alikes) if look_alikes else []),
        "## Sources",
        _table(["Video", "Size", "Frames", samples, "Fingerprint"], sources),
        *_detectors(plan),
        f"The boxes have the digest `{recipe.boxes}`, which any edit changes.",
        "## Settings",
        _table(["Not at its default", "Value"], changed) if changed else "All are at their defaults.",
        "## Versions",
        _table(["Package", "Version"], recipe.versions.items()),
        "## Make it again",
        "The command gives every setting, so that those saved in the project do not matter. It reads the boxes as they "
        "are then. "
        + ("Add the folders of the files that it names." if source else "Put the boxes' project in place of SOURCE.")
        + " To be sure of the same split, give this dataset's folder as `--split-like`." * settings.is_split,
        _command([*map(_without_folder, source or ["SOURCE"]), *as_flags(given)]),
    ]
    with text_written_whole(out / CARD) as file:
        file.write("\n\n".join(parts) + "\n")


def _detectors(plan: Plan) -> list[str]:
    videos: dict[str, list[str]] = {}
    for _, details in sorted(plan.details.items()):
        for run in details.detectors:
            videos.setdefault(run, []).append(details.name)
    rows = [(run, some_of(names)) for run, names in videos.items()]
    return [_table(["Detector", "Videos"], rows)] if rows else []


def _changes(plan: Plan) -> list[str]:
    conflicts = "\n".join(f"- {_cell(text)}" for text in plan.warnings if text.startswith(CONFLICT))
    notices = change_notices(plan)
    if not conflicts and all(notice.code == UNCHANGED for notice in notices):
        return []
    return ["## Changes", *map(_cell, notices), conflicts or "There is no conflict in the split."]


def _look_alikes(plan: Plan, found: LookAlikes) -> list[str]:
    pairs = "\n".join(f"- {_cell(line)}" for line in pair_lines(plan, found))
    return ["## Look-alikes", _cell(found.notice.text), *filter(None, [pairs])]


def _without_folder(argument: str) -> str:
    flag, equals, value = argument.partition("=") if argument.startswith("--") else ("", "", argument)
    if not Path(value).is_absolute():
        return argument
    name = Path(value).name
    return flag + equals + (f"./{name}" if name.startswith("-") else name)


def _command(arguments: list[str]) -> str:
    """On one line, since each shell has its own way to continue one."""
    text = command_line(["cropdeck", "export", *arguments, "--out", "dataset-again"])
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}sh\n{text}\n{fence}"


def _table(heads: list[str], rows: Iterable[Iterable[object]]) -> str:
    lines = [f"| {' | '.join(map(_cell, row))} |" for row in rows]
    more = [f"\nAnd {len(lines) - _MAX_ROWS:,} more: see `{MANIFEST}`."] if len(lines) > _MAX_ROWS else []
    return "\n".join([f"| {' | '.join(heads)} |", "|---" * len(heads) + "|", *lines[:_MAX_ROWS], *more])


def _cell(value: object) -> str:
    """Names stay text, whatever markup they hold. An underscore within a word is no markup."""
    text = "".join(one if one.isprintable() or one in "\u200c\u200d\u3000" else " " for one in str(value))
    return re.sub(r"(?<=[^\W_])\\_(?=[^\W_])", "_", _MARKUP.sub(r"\\\g<0>", text))
