"""Codecs for addition and multiplication: units first, zero-padded, placed by significance."""

from collections.abc import Sequence
from typing import Any, cast

from csi_theory.config.learners import Model
from csi_theory.core.contract import Example, Formatter
from csi_theory.tasks import Addition, Multiplication, Product, Sum, Trace
from csi_theory.tasks.addition import AdditionModel
from csi_theory.tasks.cuts import pieces
from neural.codecs.base import Codec, Layout

DIGITS = "0123456789"


def units_first(number: int, width: int) -> str:
    return str(number).zfill(width)[::-1]


class AdditionCodec(Codec):
    """`120+345` is `021543=`, and 465 is `5640`. Digits of one significance share a position."""

    alphabet = DIGITS + "="
    task, pads = Addition, True

    def __init__(self, model: Model, formatter: Formatter, least_width: int) -> None:
        super().__init__(model, formatter)
        self.least_width = least_width  # shorter addends are padded to a width the model knows
        self.lead = "0" * cast(AdditionModel, model).leading_zero

    @classmethod
    def survey(cls, formatter: Formatter, examples: Sequence[Example]) -> dict[str, Any]:
        return {"least_width": min(len(x.a) for x, _ in examples)}

    def prompt(self, x: Sum) -> str:
        a, b = (self.lead + addend.zfill(self.least_width) for addend in x)
        return (b + a)[::-1] + "="

    def answer(self, x: Sum, label: int) -> str:
        return units_first(label, max(len(x.a), self.least_width) + 1)

    def read(self, x: Sum, answer: str) -> int | None:
        fits = len(answer.rstrip("0")) <= len(x.a) + 1  # padding leaves room for more
        return int(answer[::-1]) if answer.isdigit() and fits else None

    def layout(self, shape: int) -> Layout:
        n = shape // 2
        digits = n + 1 - len(self.lead)
        places = [*range(1, n + 1), *range(1, n + 1), *range(digits + 1)]
        segments = [0] * n + [1] * n + [2] * (digits + 1)
        return Layout(2 * n + 1, digits, [(p,) for p in places], segments)


class MultiplicationCodec(Codec):
    """The longer factor, the shorter, then for each digit of the shorter a partial product
    (after `*`) and, from the second on, the running sum (after `+`).

    A position is (place within the row, row).
    """

    alphabet = DIGITS + "*+"
    task = Multiplication

    def prompt(self, x: Product) -> str:
        long, short = x.longer_first()
        return long[::-1] + short[::-1] + "*"

    def shape(self, x: Product, prompt: str) -> tuple[int, int]:
        n = max(len(x.a), len(x.b))
        return n, len(prompt) - 1 - n

    def answer(self, x: Product, label: Trace) -> str:
        n = max(len(x.a), len(x.b))
        rows = [units_first(partial, n + 1) for partial in label.partials]
        for j, total in enumerate(label.sums, start=1):
            rows[j] += "+" + units_first(total, n + j + 1)
        return "*".join(rows)

    def read(self, x: Product, answer: str) -> Trace | None:
        n, m = sorted(map(len, x), reverse=True)
        widths = [n + 1]
        for j in range(1, m):
            widths += [1, n + 1, 1, n + j + 1]  # a sign, a partial product, a sign, a sum
        numbers = pieces(answer, widths)[::2]
        if not all(map(str.isdigit, numbers)):
            return None
        first, *rest = (int(number[::-1]) for number in numbers)
        return Trace((first, *rest[::2]), tuple(rest[1::2]))

    def layout(self, shape: tuple[int, int]) -> Layout:
        n, m = shape
        cells = [((i, 0), 0) for i in range(n)] + [((0, j), 1) for j in range(m)]
        for j in range(m):
            cells += [((i, j), 2) for i in range(-1, n + 1)]
            if j:  # a sum's digits lie under the digits of the partial product that they take in
                cells += [((i, j), 3) for i in range(-j - 1, n + 1)]
        positions, segments = zip(*cells, strict=True)
        return Layout(n + m + 1, len(cells) - (n + m + 1), positions, segments)
