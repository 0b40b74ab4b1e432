"""Products as the paper's authors write them, with no hint of position."""

import re

from csi_theory.tasks import Multiplication, Product, Trace
from neural.codecs.arithmetic import DIGITS, units_first
from neural.codecs.base import END, START, Codec, Layout


class ProductCodec(Codec):
    """`12*345=`, then `04140`: the product alone, padded to the digits of both factors."""

    alphabet = DIGITS + "*=+()" + START + END
    task = Multiplication

    def prompt(self, x: Product) -> str:
        return f"{START}{x.a}*{x.b}="

    def shape(self, x: Product, prompt: str) -> tuple[int, int]:
        return len(x.a), len(x.b)

    def answer(self, x: Product, label: Trace) -> str:
        return str(label.product).zfill(len(x.a) + len(x.b)) + END

    def read(self, x: Product, answer: str) -> Trace | None:
        numbers = re.findall("[0-9]+", answer)
        if not numbers:
            return None
        label = self._label(numbers)
        return label if self.answer(x, label) == answer else None

    def _label(self, numbers: list[str]) -> Trace:
        return Trace((int(numbers[-1]),))

    def layout(self, shape: tuple[int, int]) -> Layout:
        zeros, rows = Product("0" * shape[0], "0" * shape[1]), min(shape)
        prompt = self.prompt(zeros)
        answer = self.answer(zeros, Trace((0,) * rows, (0,) * (rows - 1)))
        length = len(prompt + answer)
        return Layout(len(prompt), len(answer), [(i,) for i in range(length)], [0] * length)


class ScratchpadCodec(ProductCodec):
    """Every number is reversed. 123×456 is `321*654=`, then `8370+05160(88860)+002940=880650`.

    Each digit of the shorter factor gives a shifted partial product. The running sums stand in
    brackets, and the last is the product.
    """

    def prompt(self, x: Product) -> str:
        return f"{START}{x.a[::-1]}*{x.b[::-1]}="

    def answer(self, x: Product, label: Trace) -> str:
        width = max(len(x.a), len(x.b)) + 1
        rows = ["0" * j + units_first(partial, width) for j, partial in enumerate(label.partials)]
        for j, total in enumerate(label.sums[:-1], start=1):
            rows[j] += f"({units_first(total, width + j)})"
        return "+".join(rows) + "=" + units_first(label.product, len(x.a) + len(x.b)) + END

    def _label(self, numbers: list[str]) -> Trace:
        first, *rest = numbers
        if len(rest) < 2:  # a single row, which is the product
            return Trace((int(first[::-1]),))
        shifted = [first, *rest[:-1:2]]
        partials = tuple(int(row[j:][::-1] or 0) for j, row in enumerate(shifted))
        return Trace(partials, tuple(int(total[::-1]) for total in rest[1::2]))
