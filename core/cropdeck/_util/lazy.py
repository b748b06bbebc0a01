"""Import a package's names on first use, so that `--help` and export workers do not wait for pandas and PyAV."""

import pkgutil
from collections.abc import Callable, Mapping


def lazy_getattr(package: str, places: Mapping[str, str]) -> Callable[[str], object]:
    """A `__getattr__` for a package. `places` says where each name is defined, as "module:name"."""

    def load(name: str) -> object:
        if name not in places:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        return pkgutil.resolve_name(places[name])

    return load
