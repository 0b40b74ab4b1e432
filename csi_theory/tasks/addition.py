"""Addition of two decimal numbers, composed from blocks of digits."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from random import Random
from typing import NamedTuple

from csi_theory.core.contract import Task
from csi_theory.errors import InputError
from csi_theory.tasks.cuts import Cutting, pieces
from csi_theory.tasks.digits import random_digits, random_number, read_operands, read_result


class Sum(NamedTuple):
    """Two addends of one width. They are strings because a block may begin with zeros."""

    a: str
    b: str

    @classmethod
    def of(cls, a: int | str, b: int | str) -> "Sum":
        """Pad the shorter addend on the left."""
        width = max(len(str(a)), len(str(b)))
        return cls(str(a).zfill(width), str(b).zfill(width))


class Addition(Task):
    """A problem is a `Sum`, its size the addends' width, its label an integer."""

    def sample(self, size: int, rng: Random) -> Sum:
        return Sum(random_digits(size, rng), random_digits(size, rng))

    def sample_test(self, size: int, rng: Random) -> Sum:
        return Sum(random_number(size, rng), random_number(size, rng))

    def solve(self, x: Sum) -> int:
        return int(x.a) + int(x.b)

    def size(self, x: Sum) -> int:
        return len(x.a)

    def slices(self, size: int) -> Mapping[str, Callable[[Random], Sum]]:
        """With and without a carry across the middle cut."""
        if size < 2:
            return {}
        return {
            "carry": partial(self._sample_by_carry, size, True),
            "no-carry": partial(self._sample_by_carry, size, False),
        }

    def _sample_by_carry(self, size: int, carry: bool, rng: Random) -> Sum:
        middle = size // 2
        while True:
            x = self.sample_test(size, rng)
            if (int(x.a[middle:]) + int(x.b[middle:]) >= 10 ** (size - middle)) == carry:
                return x

    def write_problem(self, x: Sum) -> str:
        return f"{x.a}+{x.b}"

    def read_problem(self, text: str) -> Sum:
        return Sum.of(*read_operands(text, "+＋", "12+345"))

    def read_label(self, text: str) -> int:
        return read_result(text)


class Blocks(Cutting):
    """Add block by block, leading block first, and reject a carry between blocks.

    Without the filter, such a carry is dropped. `widths` fixes the blocks' widths.

    >>> rule = Blocks()
    >>> parts = rule.split(Sum("1133", "2244"), Random(0))
    >>> rule.combine(parts, [33, 77])
    3377
    """

    def __init__(
        self, parts: int = 2, cut: str = "middle", widths: Sequence[int] | None = None
    ) -> None:
        super().__init__(parts, cut)
        if widths is not None and min(widths, default=0) < 1:
            raise InputError(f"every block needs a width of at least 1, not {list(widths)}")
        self.fixed_widths = widths

    def split(self, x: Sum, rng: Random) -> tuple[Sum, ...]:
        widths = self.fixed_widths or self.widths(len(x.a), rng)
        if sum(widths) != len(x.a):
            raise InputError(f"widths {list(widths)} do not add up to {len(x.a)} digits")
        return tuple(map(Sum, pieces(x.a, widths), pieces(x.b, widths)))

    def accept(self, parts: Sequence[Sum], labels: Sequence[int]) -> bool:
        """Judges by the predicted sums: the true ones are not to be had."""
        lower_blocks = zip(parts[1:], labels[1:], strict=True)
        return _are_sums(labels) and all(total < 10 ** len(x.a) for x, total in lower_blocks)

    def combine(self, parts: Sequence[Sum], labels: Sequence[int]) -> int | None:
        if not _are_sums(labels):
            return None
        digits = str(labels[0])  # the leading block keeps its overflow
        for x, total in zip(parts[1:], labels[1:], strict=True):
            digits += str(total).zfill(len(x.a))[-len(x.a) :]
        return int(digits)

    def join(self, parts: Sequence[Sum]) -> Sum:
        return Sum("".join(x.a for x in parts), "".join(x.b for x in parts))


def _are_sums(labels: Sequence[object]) -> bool:
    return all(isinstance(label, int) and label >= 0 for label in labels)
