"""Run-length test strings, by what happens at the middle cut (after `size // 2` symbols)."""

import re
from random import Random

from csi_theory.tasks.digits import random_digits

SYMBOLS = "0123456789"
CENTRAL_LENGTHS = range(2, 9)


def no_boundary(size: int, rng: Random) -> str:
    """Uniform among strings whose symbols at the cut differ."""
    while True:
        x = random_digits(size, rng)
        if x[size // 2 - 1] != x[size // 2]:
            return x


def critical_boundary(size: int, rng: Random) -> str:
    """A run of 3 or 4 across the cut, longer than any other; where one fits, each half also
    holds a separate run that is one shorter."""
    length = min(rng.randint(3, 4), size)
    symbol, before, after = _place(size, length, rng)
    left = _side(before, symbol, length, rng)[::-1]
    return left + symbol * length + _side(after, symbol, length, rng)


def two_and_two(size: int, rng: Random) -> str:
    """The authors' critical strings: a run of 4 that the cut halves, and every other is shorter."""
    symbol = rng.choice(SYMBOLS)
    too_long = re.compile(rf"^{symbol}|(.)\1{{3}}")
    while True:
        left, right = (random_digits(size, rng)[: half - 2] for half in (size // 2, -(-size // 2)))
        if not too_long.search(left) and not too_long.search(right):
            return left[::-1] + symbol * 4 + right


def excesses(size: int) -> range:
    """By how much a run can exceed the longer half, up to 10."""
    return range(0 if size > 2 else 1, min(size // 2, 10) + 1)


def excess_run(size: int, excess: int, rng: Random) -> str:
    """A run across the cut that is exactly `excess` longer than the longer half."""
    return central_run(size, (size + 1) // 2 + excess, rng)


def central_run(size: int, length: int, rng: Random) -> str:
    """A run of exactly `length` across the cut, among uniform symbols."""
    while True:
        symbol, before, after = _place(size, length, rng)
        rest = random_digits(size, rng)
        left, right = rest[:before], rest[size - after :]
        if not left.endswith(symbol) and not right.startswith(symbol):
            return left + symbol * length + right


def _place(size: int, length: int, rng: Random) -> tuple[str, int, int]:
    """A symbol for a run that crosses the cut, and the room left before and after it."""
    middle = size // 2
    before = rng.randint(max(0, middle - length + 1), min(middle - 1, size - length))
    return rng.choice(SYMBOLS), before, size - length - before


def _side(room: int, symbol: str, length: int, rng: Random) -> str:
    """What lies beside a run, read away from it: runs below `length`, and one just below."""
    too_long = re.compile(rf"^{symbol}|(.)\1{{{length - 1}}}")
    while True:
        side = random_digits(room, rng)[:room]
        if room >= length - 1:
            start = rng.randint(0, room - length + 1)
            side = side[:start] + side[start] * (length - 1) + side[start + length - 1 :]
        if not too_long.search(side):
            return side
