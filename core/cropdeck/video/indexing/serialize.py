"""The saved form of an index: arrays and JSON values, by name."""

import io
import json
import zipfile
import zlib
from collections.abc import Mapping
from typing import Any

import numpy as np

# Raise this whenever a scan would give another result, so that saved indexes are rebuilt.
VERSION = 4


def pack(values: Mapping[str, Any]) -> bytes:
    arrays: dict[str, Any] = {name: value for name, value in values.items() if isinstance(value, np.ndarray)}
    facts = json.dumps({name: values[name] for name in values if name not in arrays} | {"version": VERSION})
    saved = io.BytesIO()
    # As np.savez_compressed, whose level takes several times as long for much the same size.
    with zipfile.ZipFile(saved, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, array in (arrays | {"facts": np.frombuffer(facts.encode(), np.uint8)}).items():
            with archive.open(f"{name}.npy", "w") as file:
                np.save(file, array)
    return saved.getvalue()


def unpack(saved: bytes) -> dict[str, Any] | None:
    """None if `saved` is damaged or from another version."""
    try:
        with np.lib.npyio.NpzFile(io.BytesIO(saved), allow_pickle=False) as archive:
            values: dict[str, Any] = dict(archive)
        values |= json.loads(values.pop("facts").tobytes())
        return values if values.pop("version") == VERSION else None
    except (zipfile.BadZipFile, zlib.error, EOFError, KeyError, NotImplementedError, TypeError, ValueError):
        return None
