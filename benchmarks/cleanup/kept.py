"""Footage that is kept between runs, so that Cropdeck's cache of its embeddings stays valid."""

import hashlib
import tempfile
from pathlib import Path

from platformdirs import user_cache_path

from support import hard_scenes, scene_making

CACHE = user_cache_path("cropdeck-benchmark")


def kept(name, sources, write):
    """The path `name` in the cache. `write(path)` makes it, unless it was made from these very files before."""
    digest = hashlib.sha256(b"".join(Path(source).read_bytes() for source in sources)).hexdigest()[:12]
    if not (path := CACHE / digest / name).exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=path.parent) as scratch:
            write(unfinished := Path(scratch, name))
            unfinished.rename(path)
    return path


def made_scene(kind, seed):
    """The folder of a generated scene."""
    sources = [hard_scenes.__file__, *sorted(Path(scene_making.__file__).parent.glob("*.py"))]
    return kept(f"{kind}-{seed}", sources, lambda folder: hard_scenes.write_scene(kind, seed, folder))
