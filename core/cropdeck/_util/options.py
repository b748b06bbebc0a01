"""One definition of a setting, from which the command line, the page and the Python API are all made."""

import dataclasses
import difflib
import inspect
import math
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from types import NoneType, UnionType
from typing import Any, ClassVar, Literal, Self, TypedDict, TypeVar, Union, Unpack, get_args, get_origin

from cropdeck.errors import CropdeckError

T = TypeVar("T")
Plain = str | int | float | bool | None
Kind = Literal["integer", "number", "flag", "choice", "text"]

_KINDS: dict[type, Kind] = {int: "integer", float: "number", bool: "flag", str: "text"}


@dataclass(frozen=True, kw_only=True)
class Option:
    """How a setting is named, explained and checked. `kind` is its type as people type it."""

    label: str
    help: str
    group: str
    kind: Kind
    choices: tuple[str, ...] = ()
    minimum: float = -math.inf
    maximum: float = math.inf
    optional: bool = False
    parse: Callable[[Any], Any] | None = None
    show: Callable[[Any], Plain] | None = None

    def check(self, value: object) -> object:
        """The value in its proper type, or a ValueError that says what is allowed."""
        if self.optional and (value is None or (isinstance(value, str) and not value.strip())):
            return None
        if self.parse:
            return self.parse(value)
        if self.kind == "choice":
            if (choice := str(value).strip().lower()) not in self.choices:
                raise ValueError(f"one of {', '.join(self.choices)}")
            return choice
        if self.kind == "flag":
            if value not in (True, False):
                raise ValueError("True or False")
            return bool(value)
        return str(value) if self.kind == "text" else self._check_number(value)

    def _check_number(self, value: Any) -> float:
        whole = self.kind == "integer"
        try:
            number = float(value)
        except (TypeError, ValueError, OverflowError):
            number = math.nan
        if math.isfinite(number) and self.minimum <= number <= self.maximum and (number.is_integer() or not whole):
            return int(number) if whole else number
        allowed = "a whole number" if whole else "a number"
        if math.isfinite(self.maximum):
            raise ValueError(f"{allowed} from {self.minimum:.15g} to {self.maximum:.15g}")
        raise ValueError(f"{allowed} of {self.minimum:.15g} or more" if math.isfinite(self.minimum) else allowed)


class _Details(TypedDict, total=False):
    """`parse` takes a text or the value itself, and raises ValueError with what is allowed. `show` gives the text."""

    minimum: float
    maximum: float
    parse: Callable[[Any], Any]
    show: Callable[[Any], Plain]
    group: str


def _option(annotation: Any, given: dict[str, Any]) -> Option:
    types = get_args(annotation) if get_origin(annotation) in (Union, UnionType) else (annotation,)
    optional = NoneType in types
    if "parse" in given:
        return Option(kind="text", optional=optional, **given)
    if get_origin(types[0]) is Literal:
        return Option(kind="choice", choices=get_args(types[0]), optional=optional, **given)
    return Option(kind=_KINDS[types[0]], optional=optional, **given)


def as_typed(value: Plain) -> str:
    """A value as a field or --help shows it: 500, not 500.0."""
    text = "" if value is None else str(value)
    return text.removesuffix(".0") if isinstance(value, float) else text


def setting(default: T, label: str, help: str, **details: Unpack[_Details]) -> T:
    """Declare a field of a `Settings` dataclass. Its kind, its choices and whether it is optional follow its type."""
    return dataclasses.field(default=default, metadata={"label": label, "help": help, **details})


@dataclass(frozen=True, kw_only=True)
class Settings:
    """A frozen dataclass of `setting` fields, each checked and brought to its proper type on construction.

    A subclass names the heading of its own fields, as in `class EngineSettings(Settings, group="Speed")`.
    """

    _options: ClassVar[dict[str, Option]] = {}

    def __init_subclass__(cls, group: str = "") -> None:
        cls._options = {name: one for base in reversed(cls.__bases__) for name, one in vars(base)["_options"].items()}
        for name, annotation in inspect.get_annotations(cls).items():
            cls._options[name] = _option(annotation, {"group": group, **vars(cls)[name].metadata})

    def __post_init__(self) -> None:
        for name, option in self.options().items():
            value = getattr(self, name)
            try:
                object.__setattr__(self, name, option.check(value))
            except ValueError as allowed:
                raise CropdeckError(f"{name} cannot be {value!r}: use {allowed}.") from None

    @classmethod
    def options(cls) -> dict[str, Option]:
        """Each setting's definition, by name."""
        return cls._options

    @classmethod
    def restored(cls, saved: Mapping[str, object]) -> Self:
        """Saved settings, without the names and values that only another version knows."""
        known = {}
        for name, option in cls.options().items():
            with suppress(KeyError, ValueError):
                known[name] = option.check(saved[name])
        return cls(**known)

    def updated(self, changes: Mapping[str, object]) -> Self:
        """A copy with some settings changed."""
        known = self.options()
        for name in changes.keys() - known.keys():
            close = difflib.get_close_matches(name, known, n=1)
            hint = f"Did you mean {close[0]}?" if close else f"The settings are {', '.join(known)}."
            raise CropdeckError(f"There is no setting called {name}. {hint}")
        return dataclasses.replace(self, **changes)

    def plain(self) -> dict[str, Plain]:
        """The settings as people type them: fit for JSON, and for `updated`."""
        return {
            name: option.show(getattr(self, name)) if option.show else getattr(self, name)
            for name, option in self.options().items()
        }
