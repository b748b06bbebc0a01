"""The library's messages name flags and keywords. The page names its own fields."""

import re
from collections.abc import Mapping

from cropdeck import CropdeckError
from cropdeck._util.options import Settings
from cropdeck._util.paths import printable
from cropdeck.analysis.detect.settings import DetectSettings
from cropdeck.plan.labels import VIDEO_LABEL
from cropdeck.plan.settings import ExportSettings
from cropdeck.project import OpenOptions

_LABELS = {
    name: option.label
    for kind in (DetectSettings, ExportSettings, OpenOptions)
    for name, option in kind.options().items()
}
_LABELS |= {"project": "Project file", "labels": "Labels", "replace_labels": "Replace", "out": "Write to"}
_LABELS[VIDEO_LABEL] = "video's label"
# Only whole words outside quotes and paths, which are the user's text. A keyword with no underscore is plain English.
_NAME = re.compile(r"(?<![^\s(])(?:--([a-z-]+)|([a-z]+(?:_[a-z]+)+))(?=[,.;:)]*(?:\s|$))")


def for_page(message: str) -> str:
    """`--vid-stride 3` becomes `“Stride” 3`. A flag that no field stands for, such as `--folder`, stays."""

    def field(match: re.Match[str]) -> str:
        label = _LABELS.get((match[1] or match[2]).replace("-", "_"))
        return f"“{label}”" if label else match[0]

    return printable(_NAME.sub(field, message))


def check_fields(kind: type[Settings], values: Mapping[str, object]) -> None:
    """Refuse a value that its field does not take, by the field's label."""
    for name, value in values.items():
        if (option := kind.options().get(name)) is None:
            raise CropdeckError(f"There is no field {name!r}. Reload the page.")
        try:
            option.check(value)
        except ValueError as allowed:
            raise CropdeckError(f"“{option.label}” cannot be {value!r}: use {allowed}.") from None
