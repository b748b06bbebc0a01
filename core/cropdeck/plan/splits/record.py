"""Read which side of the split each box of an earlier dataset was on.

An export with a split leaves a record of that, which outlives a cancelled replacement and also has the boxes of the
rounds before. A dataset without one is read from its manifest and its card.
"""

import csv
import json
import re
from collections import defaultdict
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from cropdeck._util.access import check_allowed
from cropdeck._util.atomic import written_whole
from cropdeck._util.paths import EXPORT_MARKER
from cropdeck.boxes.attributes import PREFIX, attribute_columns
from cropdeck.boxes.table import XYXY
from cropdeck.errors import CropdeckError
from cropdeck.labels.parsing.dataset_notes import read_yaml
from cropdeck.plan.sample_names import CARD, CLIP_FRAMES, DATA_YAML, MANIFEST
from cropdeck.plan.splits.settings import SPLITS

SPLIT_RECORD = f"{EXPORT_MARKER}.splits"
# `latest` is False for a box that only an older round had. IDS has the ids that the box had in its round, or -1.
IDS = ("video_id", "box")
RECORD_COLUMNS = ["video", "fingerprint", "image", "class_name", "split", "frame", *XYXY, "latest", *IDS]
# A table's `attrs` may have these settings, and as FOLLOWED the digest of another folder's split that it kept.
RECORD_SETTINGS = ("layout", "split", "split_by", "split_seconds", "seed", "mix_sides", "label_by")
FOLLOWED = "followed"
# A detector's dataset also has its classes' names, by their ids as text.
CLASS_LIST = "class_list"

_NUMBERS = {"frame": "int64", **dict.fromkeys(XYXY, "float64")}
_CARD_SOURCE = re.compile(r"^\| (.+) \| \d+x\d+ \| \d+ \| \d+ \| (\S+) \|$", re.MULTILINE)
_CARD_SETTING = re.compile(rf"^\| ({'|'.join(RECORD_SETTINGS)}) \| (\S+) \|$", re.MULTILINE)


def has_split(folder: Path) -> bool:
    """Whether `split_like` can follow this folder. It reads one row at most."""
    with suppress(OSError, UnicodeError, csv.Error):
        if (folder / SPLIT_RECORD).is_file():
            return True
        with (folder / MANIFEST).open(encoding="utf-8-sig", newline="") as file:
            return next(csv.DictReader(file), {}).get("split") in SPLITS
    return False


def recorded_settings(folder: Path) -> dict[str, Any]:
    """The `attrs` that `read_earlier` would give, without reading the boxes. The card has those that a record lacks."""
    from pyarrow import parquet  # slow to import

    for name in (SPLIT_RECORD, CARD):
        check_allowed(folder / name)
    recorded = {}
    with suppress(OSError, ValueError, KeyError, pa.ArrowException):  # `read_earlier` reports a damaged record.
        recorded = json.loads((parquet.read_schema(folder / SPLIT_RECORD).metadata or {})[b"PANDAS_ATTRS"])
    return dict(_CARD_SETTING.findall(_card(folder))) | recorded


def read_earlier(folder: Path) -> pd.DataFrame:
    """A table of RECORD_COLUMNS, and of the attributes."""
    for name in ("", SPLIT_RECORD, MANIFEST, CLIP_FRAMES, CARD):
        check_allowed(folder / name)
    hint = "Give the folder of a dataset that Cropdeck exported with a split."
    if not folder.is_dir():
        raise CropdeckError(f"Cannot split like {folder}: there is no such folder. {hint}")
    path = folder / (SPLIT_RECORD if (folder / SPLIT_RECORD).is_file() else MANIFEST)
    if not path.is_file():
        raise CropdeckError(f"Cannot split like {folder}: it has no {MANIFEST}. {hint}")
    try:
        table = pd.read_parquet(path) if path.name == SPLIT_RECORD else _from_manifest(folder)
        table = table.assign(**{name: -1 for name in IDS if name not in table})
        table = table[[*RECORD_COLUMNS, *attribute_columns(table).values()]]
    except (OSError, ValueError, KeyError, pa.ArrowException) as problem:
        hint = f"Delete it, and {MANIFEST} is read instead." if path.name == SPLIT_RECORD else hint
        raise CropdeckError(f"Cannot split like {folder}: {path.name} cannot be read ({problem}). {hint}") from None
    if (table["split"] == "").all():
        raise CropdeckError(f"Cannot split like {folder}: that dataset has no split. {hint}")
    if len(bad := np.flatnonzero(~table["split"].isin(SPLITS))):
        raise CropdeckError(
            f"Cannot split like {folder}: {path.name} has the split {table['split'].iloc[bad[0]]!r} on line "
            f"{table.index[bad[0]] + 2}. Make it one of {', '.join(SPLITS)}."
        )
    table.attrs = dict(recorded_settings(folder).items())
    if CLASS_LIST not in table.attrs and (folder / DATA_YAML).is_file():
        try:
            names = read_yaml(folder / DATA_YAML).class_names
        except (OSError, ValueError) as problem:
            raise CropdeckError(
                f"Cannot keep the class ids of {folder / DATA_YAML}: {problem}. Correct it, or make a new split."
            ) from None
        table.attrs[CLASS_LIST] = {str(one): name for one, name in names.items()}
    return table.reset_index(drop=True)


def write_record(folder: Path, table: pd.DataFrame) -> None:
    with written_whole(folder / SPLIT_RECORD) as file:
        table.to_parquet(file, index=False)


def _from_manifest(folder: Path) -> pd.DataFrame:
    table = _read_csv(folder / MANIFEST, ["video", "class_name", "split"])
    if "last_frame" in table and (folder / CLIP_FRAMES).is_file():
        clip = "key" if "key" in table else "path"
        frames = _read_csv(folder / CLIP_FRAMES, []).set_index(clip)
        table = table.drop(columns=[*_NUMBERS, "image"]).join(frames, on=clip, how="inner")
        table = table.drop_duplicates(["video", *_NUMBERS])
    fingerprints = {re.sub(r"\\(.)", r"\1", name): found for name, found in _CARD_SOURCE.findall(_card(folder))}
    # The apostrophe keeps a spreadsheet from running the cell.
    for name in ("video", "image", "class_name", *attribute_columns(table).values()):
        table[name] = table[name].str.replace(r"^'(\s*[=+\-@])", r"\1", regex=True)
    return table.assign(fingerprint=table["video"].map(defaultdict(str, fingerprints)), latest=True)


def _card(folder: Path) -> str:
    return (folder / CARD).read_text("utf-8", "replace") if (folder / CARD).is_file() else ""


def _read_csv(path: Path, texts: list[str]) -> pd.DataFrame:
    types = dict.fromkeys([*texts, "image", "path", "key", "last_frame"], "str") | _NUMBERS
    types |= {name: "str" for name in pd.read_csv(path, nrows=0).columns if name.startswith(PREFIX)}
    table = pd.read_csv(path, usecols=types.__contains__, dtype=types, keep_default_na=False, encoding="utf-8-sig")
    if missing := [name for name in [*texts, "image", *_NUMBERS] if name not in table]:
        raise ValueError(f"it has no column {missing[0]}")
    return table
