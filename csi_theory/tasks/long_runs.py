"""Runs that are longer than any part: a sampler that proposes them, and a rule that merges them."""

from collections.abc import Sequence
from random import Random

from csi_theory.tasks.cuts import Cutting, pieces
from csi_theory.tasks.digits import random_digits
from csi_theory.tasks.run_length import LongerRun, Run, RunLength

PLANTED_SHARE = 0.5
_APART = LongerRun()  # for parts that share no run


class LongRuns(RunLength):
    """Half of the training strings hold a planted run, of any length. Tests stay uniform."""

    def sample(self, size: int, rng: Random) -> str:
        x = random_digits(size, rng)
        if rng.random() >= PLANTED_SHARE:
            return x
        length = rng.randint(1, size)
        start = rng.randint(0, size - length)
        return x[:start] + x[start] * length + x[start + length :]

    def sample_test(self, size: int, rng: Random) -> str:
        return random_digits(size, rng)


class MergedRun(Cutting):
    """`LongerRun` in two parts, which also labels a run across the cut.

    Where the symbols at the cut are equal, each part is asked again without that symbol. If both
    answers drop by one, both longest runs touch the cut, and their lengths add. The rule reads no
    more of the input than those two symbols.

    >>> rule = MergedRun()
    >>> parts = rule.split("0111112", Random(0))
    >>> parts, rule.combine(parts, [("1", 2), ("1", 3), ("0", 1), ("1", 2)])
    (('011', '1112', '01', '112'), ('1', 5))
    """

    def __init__(self, cut: str = "middle") -> None:
        super().__init__(2, cut)

    def split(self, x: str, rng: Random) -> tuple[str, ...]:
        halves = pieces(x, self.widths(len(x), rng))
        least = self.trained[0] if self.trained else 1
        if _APART.accept(halves, []) or min(map(len, halves)) <= least:
            return tuple(halves)
        left, right = halves
        return left, right, left[:-1], right[1:]

    def accept(self, parts: Sequence[str], labels: Sequence[Run]) -> bool:
        if len(parts) <= 2:
            return _APART.accept(parts, labels)
        left, right, left_less, right_less = (length for _, length in labels)
        return labels[0][0] == labels[1][0] and (left_less, right_less) == (left - 1, right - 1)

    def combine(self, parts: Sequence[str], labels: Sequence[Run]) -> Run:
        if len(parts) <= 2:
            return _APART.combine(parts, labels)
        (symbol, before), (_, after) = labels[:2]
        return symbol, before + after
