"""Schoolbook multiplication: partial products from the model, sums from an adder."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from random import Random
from typing import Literal, NamedTuple, Self

from csi_theory.config.keys import Config, DataOptions
from csi_theory.core.contract import Task
from csi_theory.core.sizes import Size
from csi_theory.tasks import addition
from csi_theory.tasks.addition import Sum
from csi_theory.tasks.cuts import CutConfig, Cutting, cut_defaults, pieces
from csi_theory.tasks.digits import random_digits, random_number, read_operands, read_result
from csi_theory.tasks.spec import Helper, Spec

Adder = Callable[[Sequence[Sum]], Sequence[int | None]]


class Product(NamedTuple):
    a: str
    b: str

    def longer_first(self) -> "Product":
        return self if len(self.a) >= len(self.b) else Product(self.b, self.a)


class Trace(NamedTuple):
    """A label with its scratchpad: a partial product for each digit of the shorter factor, units
    first, and the running sum after each but the first."""

    partials: tuple[int, ...]
    sums: tuple[int, ...] = ()

    @property
    def product(self) -> int:
        return (self.sums or self.partials)[-1]


class Multiplication(Task[Product, Trace]):
    """A problem is a `Product`, its size a shape (n, m), its label a `Trace`."""

    def sample(self, size: tuple[int, int], rng: Random) -> Product:
        return Product(random_digits(size[0], rng), random_digits(size[1], rng))

    def sample_test(self, size: tuple[int, int], rng: Random) -> Product:
        """The longer factor is drawn first, so that one stream gives n×m and m×n the same pairs."""
        long, short = random_number(max(size), rng), random_number(min(size), rng)
        return Product(long, short) if size[0] >= size[1] else Product(short, long)

    def solve(self, x: Product) -> Trace:
        long, short = x.longer_first()
        partials = tuple(int(long) * int(digit) for digit in reversed(short))
        return Trace(partials, tuple(int(long) * int(short[-k:]) for k in range(2, len(short) + 1)))

    def size(self, x: Product) -> tuple[int, int]:
        return len(x.a), len(x.b)

    def correct(self, prediction: Trace, truth: Trace) -> bool:
        return prediction.product == truth.product

    def stages(self, sizes: Sequence[int]) -> list[list[Size]]:
        """n×1 comes a round before the other shapes of n, whose parts are n×1."""
        stages = [_shapes(n, shorter) for n in sizes for shorter in ([1], range(2, n + 1))]
        return [stage for stage in stages if stage]

    def identity(self, x: Product) -> str:
        """A problem counts as seen if it was trained on with its factors swapped."""
        return "*".join(sorted(x))

    def write_problem(self, x: Product) -> str:
        return f"{x.a}*{x.b}"

    def write_label(self, label: Trace) -> str:
        return ">".join(";".join(map(str, numbers)) for numbers in label if numbers)

    def write_answer(self, label: Trace) -> str:
        return str(label.product)

    def read_problem(self, text: str) -> Product:
        return Product(*read_operands(text, "*xX×·＊", "123*45"))

    def read_label(self, text: str) -> Trace:
        if ">" not in text:
            return Trace((read_result(text),))
        partials, sums = (tuple(map(read_result, side.split(";"))) for side in text.split(">", 1))
        return Trace(partials, sums)


def _shapes(n: int, shorter: Iterable[int]) -> list[Size]:
    return list(dict.fromkeys(shape for m in shorter for shape in ((n, m), (m, n))))


class Terms(tuple[Product, ...]):
    """Products to be shifted and summed. 12×33 and 1212×3 differ only in their `shifts`."""

    whole: Product
    shifts: Sequence[int]

    def __new__(cls, terms: Iterable[Product], shifts: Sequence[int], whole: Product) -> Self:
        parts = super().__new__(cls, terms)
        parts.shifts, parts.whole = shifts, whole
        return parts

    def __getnewargs__(self) -> tuple[tuple[Product, ...], Sequence[int], Product]:
        return tuple(self), self.shifts, self.whole


class Schoolbook(Cutting):
    """The longer factor times each digit of the shorter, shifted and summed by `adder`.

    An n×1 product would be its own only part, so there the long factor is cut into blocks;
    `parts` and `cut` say how.
    """

    def __init__(self, adder: Adder, parts: int = 2, cut: str = "middle") -> None:
        super().__init__(parts, cut)
        self.adder = adder

    def split(self, x: Product, rng: Random) -> Terms:
        long, short = whole = x.longer_first()
        if len(short) > 1:
            return Terms((Product(long, d) for d in reversed(short)), range(len(short)), whole)
        blocks = pieces(long, self.widths(len(long), rng))[::-1]
        shifts = [sum(map(len, blocks[:i])) for i in range(len(blocks))]
        return Terms((Product(block, short) for block in blocks), shifts, whole)

    def combine(self, parts: Terms, labels: Sequence[Trace]) -> Trace | None:
        return self.combine_all([parts], [labels])[0]

    def combine_all(
        self, splits: Sequence[Terms], labels: Sequence[Sequence[Trace]]
    ) -> list[Trace | None]:
        """One call of the adder for each row of the scratchpad, across the whole batch."""
        totals = {i: [row[0].product] for i, row in enumerate(labels)}
        for j in range(1, max(map(len, splits), default=0)):
            live = [i for i in totals if j < len(splits[i])]
            shifted = [f"{labels[i][j].product}{'0' * splits[i].shifts[j]}" for i in live]
            sums = [Sum.of(totals[i][-1], term) for i, term in zip(live, shifted, strict=True)]
            for i, total in zip(live, self.adder(sums), strict=True):
                if total is None:
                    del totals[i]
                else:
                    totals[i].append(total)
        return [
            _trace(parts.whole, labels[i], totals[i]) if i in totals else None
            for i, parts in enumerate(splits)
        ]


def _trace(x: Product, labels: Sequence[Trace], totals: Sequence[int]) -> Trace | None:
    """The label, or None if a number has more digits than its place in the scratchpad."""
    if len(x.b) == 1:
        trace = Trace((totals[-1],))
    else:
        trace = Trace(tuple(label.product for label in labels), tuple(totals[1:]))
    partials_fit = all(len(str(partial)) <= len(x.a) + 1 for partial in trace.partials)
    sums_fit = all(len(str(total)) <= len(x.a) + k for k, total in enumerate(trace.sums, start=2))
    return trace if partials_fit and sums_fit else None


def exact_adder(sums: Sequence[Sum]) -> list[int]:
    """Python's own sums: for checking the rule, and for the ablation `--adder exact`.

    Args:
        sums: the problems, as `Schoolbook` gives them.

    Returns:
        The total of each.

    Raises:
        ValueError: an addend is not a whole number.
    """
    return [int(x.a) + int(x.b) for x in sums]


@dataclass(frozen=True)
class ProductOptions(DataOptions):
    shifted_sums: bool = False  # half of the adder's training sums are like those of the rule


@dataclass(frozen=True)
class MultiplicationConfig(CutConfig):
    adder: Literal["learned", "exact"] = "learned"  # what does the rule's sums; or name a run
    data: ProductOptions = field(default_factory=ProductOptions)


def _caveat(config: Config) -> str:
    if config.model.codec in ("answers", "product"):
        return ""
    return "tests of shapes nx1 and 1xn can occur as rows of the scratchpads that are trained on"


def _adder_settings(config: MultiplicationConfig) -> dict[str, object]:
    if not config.data.shifted_sums:
        return {}
    # The rule's sums have at least 2 digits, and three rounds reach the 12 digits of 6×6.
    return {"seed_sizes": "2..7", "rounds": 3, "data.shifted_sums": True, "propose": "cut"}


SPEC = Spec(
    "multiplication",
    task=lambda config: Multiplication(),
    rule=lambda config, adder: Schoolbook(adder, config.rule.parts, config.rule.cut),
    config=MultiplicationConfig,
    defaults=cut_defaults,
    variants={"Schoolbook": {}},
    largest=20,
    helper=Helper("adder", addition.SPEC, lambda digits: 2 * digits, _adder_settings),
    caveat=_caveat,
)
