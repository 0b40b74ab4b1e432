"""A `Random` that takes whole numbers from any source and notes them, so a trial can be rerun."""

from collections.abc import Callable, Sequence
from random import Random
from typing import Any, Self

Below = Callable[[int], int]  # gives a whole number below its argument
Draws = Sequence[tuple[int, int]]  # each bound, with the number that was drawn below it

FLOATS = 2**53
MOST_SKEWED_DRAWS = 2000  # then uniform, or a sampler that wants distinct values might never end


class RecordingRandom(Random):
    """With a `Random` as its source, it gives exactly what that would give.

    `st.randoms()` will not do: it notes no trial that Hypothesis did not draw, and it does not end
    on a sampler that retries.
    """

    def __new__(cls, source: Random | Below) -> Self:
        return super().__new__(cls)

    def __init__(self, source: Random | Below) -> None:
        self.gauss_next = None  # all that `Random.__init__` does, but for seeding, which is slow
        self._source = source
        self.draws: list[tuple[int, int]] = []

    def _take(self, n: int, plain: Callable[[Random, int], int]) -> int:
        value = plain(self._source, n) if isinstance(self._source, Random) else self._source(n)
        self.draws.append((n, value))
        return value

    def random(self) -> float:
        return self._take(FLOATS, lambda source, n: int(source.random() * n)) / FLOATS

    def getrandbits(self, k: int, /) -> int:
        return self._take(1 << k, lambda source, n: source.getrandbits(k))

    def _randbelow(self, n: int) -> int:  # behind randrange, choice, sample and shuffle
        return self._take(n, Random.randrange)

    def choices(
        self, population: Any, weights: Any = None, *, cum_weights: Any = None, k: int = 1
    ) -> list[Any]:
        n = len(population)
        if weights is not None or cum_weights is not None or not n:
            return super().choices(population, weights, cum_weights=cum_weights, k=k)
        if isinstance(self._source, Random):
            places = self._source.choices(range(n), k=k)
        else:
            places = [self._source(n) for _ in range(k)]
        self.draws += [(n, place) for place in places]
        return [population[place] for place in places]


def skewed(source: Random) -> RecordingRandom:
    """Repeats itself, which gives the ties, runs, zeros and nines that uniform draws seldom do."""
    monotony = source.choice([0.3, 0.7, 0.95])
    digits = source.choice(["09", "0001", "9998", "45", str(source.randrange(100))])
    earlier: dict[int, list[int]] = {}

    def below(n: int) -> int:
        seen = earlier.setdefault(n, [])
        if len(rng.draws) < MOST_SKEWED_DRAWS and source.random() < monotony:
            if n >= 100 and n != FLOATS and n.bit_length() <= 10_000:
                return int("".join(source.choices(digits, k=len(str(n - 1))))) % n
            if seen:
                return seen[-1 if len(seen) < 2 else -1 - source.getrandbits(1)]
        seen.append(source.randrange(n))
        return seen[-1]

    rng = RecordingRandom(below)
    return rng


def replayed(draws: Draws) -> RecordingRandom:
    """Gives `draws` again, and other numbers if more are wanted."""
    values, spare = (value for _, value in draws), Random(0)

    def below(n: int) -> int:
        value = next(values, None)
        return spare.randrange(n) if value is None else value % n

    return RecordingRandom(below)
