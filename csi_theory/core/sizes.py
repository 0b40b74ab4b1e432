"""A size is a number, such as 23, or a shape, such as 6x5."""

from collections.abc import Iterable, Mapping, Sequence
from numbers import Integral
from typing import Any

from csi_theory.errors import InputError

Size = int | tuple[int, ...]
FEWEST_IN_BIN = 20


def dimensions(size: Size) -> tuple[int, ...]:
    return size if isinstance(size, tuple) else (size,)


def require_size(size: Any) -> Size:
    if type(size) is int:
        return size
    if not all(isinstance(n, Integral) for n in dimensions(size)) or size == ():
        raise InputError(f"size must return a whole number, or a tuple of them, not {size!r}")
    return tuple(map(int, size)) if isinstance(size, tuple) else int(size)


def write_size(size: Size) -> str:
    return "x".join(map(str, dimensions(size)))


def read_size(text: str) -> Size:
    numbers = tuple(map(int, text.split("x")))
    return numbers if len(numbers) > 1 else numbers[0]


def covered(size: Size, trained: Iterable[Size]) -> bool:
    """Whether some trained size is at least as large in every dimension."""
    return any(
        all(a <= b for a, b in zip(dimensions(size), dimensions(other), strict=True))
        for other in trained
    )


def span(sizes: Iterable[Size]) -> range:
    """From the least to the greatest number in `sizes`."""
    numbers = [n for size in sizes for n in dimensions(size)]
    return range(min(numbers), max(numbers) + 1)


def part_sizes(size: int, least: int) -> range:
    """Every size below `size`, from `least` up if two parts of that size fit."""
    return range(least if size >= 2 * least else 1, size)


def bins(counts: Mapping[Size, int], fewest: int = FEWEST_IN_BIN) -> list[list[Size]]:
    """Neighbouring sizes, grouped so that each group has at least `fewest` problems.

    >>> bins({1: 50, 2: 5, 4: 15, 7: 20, 9: 1})
    [[1], [2, 4], [7, 9]]
    """
    groups: list[list[Size]] = []
    pending: list[Size] = []
    for size in sorted(counts, key=dimensions):
        pending.append(size)
        if sum(counts[each] for each in pending) >= fewest:
            groups.append(pending)
            pending = []
    if not groups:
        return [pending] if pending else []
    groups[-1] += pending
    return groups


def write_bin(sizes: Sequence[Size]) -> str:
    first, last = write_size(sizes[0]), write_size(sizes[-1])
    return first if first == last else f"{first}..{last}"
