"""Dotted keys into frozen dataclasses, with each value held to its annotation."""

import dataclasses
import difflib
from collections.abc import Mapping
from types import UnionType
from typing import Annotated, Any, Literal, NamedTuple, TypeVar, Union, get_args, get_origin

from csi_theory.errors import InputError
from csi_theory.numerals import read_real, read_whole, split_list

T = TypeVar("T")


class Between(NamedTuple):
    low: float
    high: float


def flatten(table: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """
    >>> flatten({"seed": 1, "train": {"steps": 5}})
    {'seed': 1, 'train.steps': 5}
    """
    flat: dict[str, Any] = {}
    for key, value in table.items():
        if isinstance(value, Mapping):
            flat |= flatten(value, f"{prefix}{key}.")
        else:
            flat[f"{prefix}{key}"] = value
    return flat


def nest(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Undo `flatten`."""
    table: dict[str, Any] = {}
    for key, value in settings.items():
        *sections, name = key.split(".")
        level = table
        for section in sections:
            level = level.setdefault(section, {})
        level[name] = value
    return table


def settings_of(config: Any) -> dict[str, Any]:
    """Every value of a config, by dotted key."""
    return flatten(dataclasses.asdict(config))


def build(cls: type[T], settings: Mapping[str, Any]) -> T:
    """An instance with these settings, and defaults for the rest. Values may be typed text."""
    known = settings_of(cls())
    for key in settings:
        if key not in known:
            same_name = [k for k in known if k.split(".")[-1] == key.split(".")[-1]]
            close = same_name or difflib.get_close_matches(key, known, n=1)
            hint = f"; did you mean {close[0]}?" if close else ""
            raise InputError(f"unknown config key {key!r}{hint}")
    return _build(cls, settings, "")


def _build(cls: type[T], settings: Mapping[str, Any], prefix: str) -> T:
    values = {}
    for field in dataclasses.fields(cls):  # type: ignore[arg-type]
        key = prefix + field.name
        if isinstance(field.type, type) and dataclasses.is_dataclass(field.type):
            values[field.name] = _build(field.type, settings, key + ".")
        elif key in settings:
            try:
                values[field.name] = _convert(settings[key], field.type, key)
            except (ValueError, OverflowError) as error:
                if "ambiguous" in str(error):
                    raise
                shown = repr(settings[key])[:60]
                like = f', as in "{field.default}"' if field.type is str and field.default else ""
                raise InputError(
                    f"{key} must be {_describe(field.type)}{like}, not {shown}"
                ) from None
    return cls(**values)


def _convert(value: Any, kind: Any, key: str) -> Any:
    origin, arguments = get_origin(kind), get_args(kind)
    if origin in (Union, UnionType):
        numeric, words = arguments
        return _convert(value, words if value in get_args(words) else numeric, key)
    if origin is Annotated:
        number = read_whole(value, key) if arguments[0] is int else float(read_real(value, key))
        if arguments[1].low <= number <= arguments[1].high:
            return number
    elif origin is tuple:
        if isinstance(value, str):
            pieces = split_list(value.strip("[] "), key, whole=True)
            value = [item for piece in pieces for item in piece.split()]
        if isinstance(value, list | tuple):
            return tuple(_convert(item, arguments[0], key) for item in value)
    elif origin is Literal:
        if value in arguments:
            return value
    elif kind is bool:
        if str(value).lower() in ("true", "false"):
            return str(value).lower() == "true"
    elif isinstance(value, str):
        return value
    raise ValueError


def _describe(kind: Any) -> str:
    origin, arguments = get_origin(kind), get_args(kind)
    if origin in (Union, UnionType):
        return " or ".join(map(_describe, arguments))
    if origin is Annotated:
        noun = "a whole number" if arguments[0] is int else "a number"
        return f"{noun} from {arguments[1].low:,} to {arguments[1].high:,}"
    if origin is tuple:
        return f"a list, each item {_describe(arguments[0])}"
    if origin is Literal:
        return " or ".join(map(repr, arguments))
    return "true or false" if kind is bool else "text in quotes"
