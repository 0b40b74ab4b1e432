"""A `Random` that records its draws, so that any failing trial can be replayed and shrunk.

Hypothesis shrinks in the same way, but only failures that it drew itself; a rare fault that shows
in the uniform trials, which the measured rates need, would stay unshrunk.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from random import Random
from typing import Self

Draws = Sequence[int | float]

MOST_SKEWED_DRAWS = 2000  # then uniform, or a sampler that wants distinct values might never end
MOST_EXTRA_DRAWS = 200
MOST_SHRINKS = 4000


class Overrun(BaseException):
    """A replay needs far more draws than it has. Users' `except Exception` must not catch it."""


class Tape(Random):
    """Every method of `Random` draws through `random` and `getrandbits`."""

    def __new__(cls, draw: Callable[[int | None], int | float]) -> Self:
        return super().__new__(cls)

    def __init__(self, draw: Callable[[int | None], int | float]) -> None:
        """`draw(bits)` gives an integer of so many bits, and `draw(None)` a float."""
        super().__init__(0)
        self._draw = draw
        self.draws: list[int | float] = []

    def random(self) -> float:
        self.draws.append(value := self._draw(None))
        return value

    def getrandbits(self, k: int, /) -> int:
        self.draws.append(value := self._draw(k))
        return int(value)


def uniform(source: Random) -> Tape:
    return Tape(lambda bits: source.random() if bits is None else source.getrandbits(bits))


def skewed(source: Random) -> Tape:
    """Repeats itself, which gives the ties, runs, zeros and nines that uniform draws seldom do."""
    monotony = source.choice([0.3, 0.7, 0.95])
    digits = source.choice(["09", "0001", "9998", "45", str(source.randrange(100))])
    earlier: dict[int | None, list[int | float]] = {}

    def draw(bits: int | None) -> int | float:
        seen = earlier.setdefault(bits, [])
        if len(tape.draws) < MOST_SKEWED_DRAWS and source.random() < monotony:
            if bits is not None and 7 <= bits <= 10_000:
                return int("".join(source.choices(digits, k=len(str(2**bits)) - 1)))
            if seen:
                return source.choice(seen[-2:])
        seen.append(source.random() if bits is None else source.getrandbits(bits))
        return seen[-1]

    tape = Tape(draw)
    return tape


def replayed(draws: Draws) -> Tape:
    """Gives `draws` again, and zero wherever they no longer fit."""
    values = iter([*draws, *[0] * MOST_EXTRA_DRAWS])

    def draw(bits: int | None) -> int | float:
        value = next(values, None)
        if value is None:
            raise Overrun
        if bits is None:
            return value if isinstance(value, float) else 0.0
        return value & ((1 << bits) - 1) if isinstance(value, int) else 0

    return Tape(draw)


def shrink(size: int, draws: Draws, smallest: int, fails: Callable[[int, Tape], bool]) -> None:
    """Try ever simpler trials; the last for which `fails` is true is the simplest found."""
    tries = 0

    def improve(candidates: Iterator[tuple[int, Draws]]) -> bool:
        nonlocal size, draws, tries
        for n, simpler in candidates:
            if (tries := tries + 1) > MOST_SHRINKS:
                break
            with suppress(Overrun):
                if fails(n, rng := replayed(simpler)):
                    size, draws = n, rng.draws  # as they were used: cut to length and to width
                    return True
        return False

    before = None
    while before != (size, draws):
        before = size, draws
        while improve(_smaller(size, draws, smallest)):
            pass
        for i in range(len(draws)):
            while i < len(draws) and improve(_lowered(size, draws, i)):
                pass


def _smaller(size: int, draws: Draws, smallest: int) -> Iterator[tuple[int, Draws]]:
    yield from ((n, draws) for n in range(smallest, size))
    if size > smallest:
        yield size - 1, [d // 10 if isinstance(d, int) and d > 99 else d for d in draws]
        for width in (1, 2):
            yield from ((size - 1, [*draws[:i], *draws[i + width :]]) for i in range(len(draws)))


def _lowered(size: int, draws: Draws, i: int) -> Iterator[tuple[int, Draws]]:
    return ((size, [*draws[:i], value, *draws[i + 1 :]]) for value in _below(draws[i]))


def _below(value: int | float) -> Iterator[int | float]:
    if isinstance(value, float):
        yield from (k / 32 for k in range(32) if k / 32 < value)
        return
    yield from range(min(value, 10))
    places = [10**k for k in reversed(range(value.bit_length() * 3 // 10 + 1))]
    yield from (value % place for place in places if value % place < value)
    yield from (value - value % place for place in places if place <= value and value % place)
    for place in places:
        yield from (value - less * place for less in range(value // place % 10, 0, -1))
