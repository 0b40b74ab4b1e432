"""The bit-sum task: a string of + and -, labelled by its sum and scored by that sum's sign."""

from collections.abc import Sequence
from random import Random

from csi_theory.core.contract import Rule, Task

_SIGNS = b"+-" * 128  # turns a random byte into a random sign


class BitSum(Task):
    def sample(self, size: int, rng: Random) -> str:
        return rng.randbytes(size).translate(_SIGNS).decode()

    def solve(self, x: str) -> float:
        return float(x.count("+") - x.count("-"))

    def correct(self, prediction: float, truth: float) -> bool:
        return (prediction >= 0) == (truth >= 0)


class AddSums(Rule):
    """Cut a string into `parts` pieces, at random or evenly, and add their sums."""

    def __init__(self, parts: int = 2, cut: str = "random") -> None:
        self.parts, self.cut = parts, cut

    def lengths(self, size: int, parts: int, longest: int) -> range:
        """The equally likely lengths of the first of `parts` pieces, none above `longest`."""
        if self.cut == "fixed":
            return range(size // parts, size // parts + 1)
        return range(max(1, size - (parts - 1) * longest), min(longest, size - parts + 1) + 1)

    def split(self, x: str, rng: Random) -> list[str]:
        longest = self.trained[-1] if self.trained else len(x)
        pieces = []
        for parts in range(self.parts, 1, -1):
            length = rng.choice(self.lengths(len(x), parts, longest))
            pieces.append(x[:length])
            x = x[length:]
        return [*pieces, x]

    def combine(self, parts: Sequence[str], labels: Sequence[float]) -> float:
        return sum(labels)

    def join(self, parts: Sequence[str]) -> str:
        return "".join(parts)
