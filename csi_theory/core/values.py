"""Problems and labels are any Python values. These compare and write them by content."""

import ast
import copy
from collections.abc import Hashable, Mapping, Set
from contextlib import suppress
from enum import Enum
from typing import Any


def fingerprint(value: Any) -> Hashable:
    """Equal for equal contents, also for lists, arrays, NaN and objects without `__eq__`."""
    if isinstance(value, str | int | None):
        return value
    if isinstance(value, float):
        return value if value == value else (float, "nan")
    if isinstance(value, tuple):
        return tuple([fingerprint(item) for item in value])
    if isinstance(value, list):
        return list, *[fingerprint(item) for item in value]
    if isinstance(value, Mapping):
        return dict, frozenset((key, fingerprint(item)) for key, item in value.items())
    if isinstance(value, Set):
        return frozenset(value)
    if hasattr(value, "tolist"):
        return fingerprint(value.tolist())
    if isinstance(value, Hashable) and (_compares(value) or not hasattr(value, "__dict__")):
        return copy.deepcopy(value)
    state = vars(value) if hasattr(value, "__dict__") else repr(value)
    return repr(type(value)), fingerprint(state)


def _compares(value: Any) -> bool:
    return isinstance(value, Enum) or any("__eq__" in vars(c) for c in type(value).__mro__[:-1])


def same(a: Any, b: Any) -> bool:
    """`==`, but with one verdict for arrays, and with NaN equal to itself."""
    with suppress(ValueError):
        if (a == b) is True:
            return True
    return fingerprint(a) == fingerprint(b)


def plain_number(value: Any) -> Any:
    """A number of numpy's or torch's as Python's, and anything else as it is."""
    return value.item() if getattr(value, "ndim", None) == 0 else value


def write_value(value: Any) -> str:
    """`str`, but with one spelling for a set, and plain numbers for numpy's.

    >>> write_value([{"b", "a"}, (1,)])
    "[{'a', 'b'}, (1,)]"
    """
    return value if isinstance(value, str) else str(_plain(value))


class _Sorted(list[Any]):
    def __repr__(self) -> str:
        return "{" + ", ".join(sorted(map(repr, self))) + "}" if self else "set()"


def _plain(value: Any) -> Any:
    if type(value) in (list, tuple):
        return type(value)(map(_plain, value))
    if type(value) is dict:
        return {_plain(key): _plain(item) for key, item in value.items()}
    if type(value) in (set, frozenset):
        return _Sorted(map(_plain, value))
    return value.tolist() if hasattr(value, "tolist") else value


def read_like(example: Any, text: str) -> Any:
    """Undo `write_value` for a value of the same type as `example`, or raise ValueError."""
    if isinstance(example, str):
        return text
    plain = example.tolist() if hasattr(example, "tolist") else example
    kinds: Any = {float: int | float, frozenset: set}.get(type(plain), type(plain))
    try:
        if isinstance(plain, float) and text.strip() in ("nan", "inf", "-inf"):
            return float(text)
        spelt = text.strip().capitalize() if isinstance(plain, bool) else text.strip()
        value = ast.literal_eval(spelt)
    except (ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
        value = None
    if (
        type(plain) is int
        and isinstance(value, float)
        and value.is_integer()
        and abs(value) < 2**53
    ):
        return int(value)  # as a spreadsheet or pandas writes a whole number
    if not isinstance(value, kinds):
        raise ValueError(f"{text[:60]!r} is not written like {write_value(example)[:60]}")
    if isinstance(plain, list) and plain is not example:
        import numpy as np

        return np.array(value)
    return frozenset(value) if isinstance(plain, frozenset) else value
