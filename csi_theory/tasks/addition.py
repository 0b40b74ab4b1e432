"""Addition of two decimal numbers, composed from blocks of digits."""

from collections.abc import Callable, Generator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from random import Random
from typing import Any, NamedTuple

from csi_theory.config.keys import DataOptions
from csi_theory.config.learners import Model
from csi_theory.core.contract import Rule, Task
from csi_theory.errors import InputError
from csi_theory.tasks.cuts import CutConfig, CutOptions, Cutting, cut_defaults, pieces
from csi_theory.tasks.digits import random_digits, random_number, read_operands, read_result
from csi_theory.tasks.spec import Predict, SliceOptions, Spec

RUN_DIGITS = "0123456789" + "0099"  # people write zeros and nines most


class Sum(NamedTuple):
    """Two addends of one width. They are strings because a block may begin with zeros."""

    a: str
    b: str

    @classmethod
    def of(cls, a: int | str, b: int | str) -> "Sum":
        """Pad the shorter addend on the left."""
        width = max(len(str(a)), len(str(b)))
        return cls(str(a).zfill(width), str(b).zfill(width))


class Addition(Task[Sum, int]):
    """A problem is a `Sum`, its size the addends' width, its label an integer.

    `more_slices` adds test sets of sums that chance seldom draws.
    """

    more_slices = False

    def __init__(self, more_slices: bool = False) -> None:
        self.more_slices = more_slices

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
        slices = {
            "carry": partial(self._sample_by_carry, size, True),
            "no-carry": partial(self._sample_by_carry, size, False),
        }
        if self.more_slices:
            slices["repeated-digits"] = partial(repeated_digits, size)
            slices["carry-chain"] = partial(carry_chain, size)
        return slices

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


def repeated_digits(size: int, rng: Random) -> Sum:
    """Each addend repeats one digit, as in 99…9 + 99…9, but for its last two."""
    a, b = (rng.choice("123456789") * size + random_digits(2, rng) for _ in range(2))
    return Sum(a[-size:], b[-size:])


def carry_chain(size: int, rng: Random) -> Sum:
    """A carry that passes through a run of columns that sum to 9, at least half of them all."""
    length = rng.randint(size // 2, size - 1)
    start = rng.randint(0, size - 1 - length)
    a, b = list(random_digits(size, rng)), list(random_digits(size, rng))
    b[start : start + length] = [str(9 - int(digit)) for digit in a[start : start + length]]
    a[start + length], b[start + length] = rng.choices("56789", k=2)
    return Sum("".join(a), "".join(b))


def long_runs(size: int, rng: Random) -> Sum:
    """One to three stretches of any length, each of which repeats a column or sums to nines."""
    a, b = list(random_digits(size, rng)), list(random_digits(size, rng))
    for _ in range(rng.randint(1, 3)):
        length = rng.randint(1, size)
        start = rng.randint(0, size - length)
        run = slice(start, start + length)
        if rng.random() < 1 / 3:
            b[run] = [str(9 - int(digit)) for digit in a[run]]
        else:
            a[run] = rng.choice(RUN_DIGITS) * length
            b[run] = rng.choice(RUN_DIGITS) * length
    return Sum("".join(a), "".join(b))


def shifted_sum(size: int, rng: Random) -> Sum:
    """As in long multiplication: either addend may be short or 0, and the second ends in zeros."""
    shift = rng.randrange(size)
    a = random_digits(rng.randint(0, size), rng)
    b = random_digits(rng.randint(0, size - shift), rng) + "0" * shift
    return Sum(a.zfill(size), b.zfill(size))


# Each sampler's smallest size. Runs in the seed's short sums delay its learning to add at all.
SMALLEST: Mapping[Callable[[int, Random], Sum], int] = {long_runs: 8, shifted_sum: 1}


class MixedAddition(Addition):
    """Half of the training sums come from `samplers`. Tests stay uniform."""

    def __init__(self, more_slices: bool, samplers: Sequence[Callable[[int, Random], Sum]]) -> None:
        super().__init__(more_slices)
        self.samplers = samplers

    def sample(self, size: int, rng: Random) -> Sum:
        samplers = [sampler for sampler in self.samplers if size >= SMALLEST[sampler]]
        if not samplers or rng.random() < 0.5:
            return super().sample(size, rng)
        return rng.choice(samplers)(size, rng)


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


class Carry(Cutting):
    """Add block by block, and pass a carry on by asking the model to add 1 to the next block's sum.

    It needs no filter, and only cuts and joins digits. `parts` and `cut` are as in `Blocks`.

    >>> steps = Carry().compose(Sum("1199", "2211"), Random(0))
    >>> next(steps), steps.send([33, 110])
    ([Sum(a='11', b='22'), Sum(a='99', b='11')], [Sum(a='33', b='01')])
    """

    def compose(self, x: Sum, rng: Random) -> Generator[list[Sum], Sequence[int], int | None]:
        widths = self.widths(len(x.a), rng)
        totals = yield list(map(Sum, pieces(x.a, widths), pieces(x.b, widths)))
        digits, carry = "", ""
        for width, total in reversed(list(zip(widths, totals, strict=True))):
            overflow, block = _cut_off(total, width)
            if carry:
                (raised,) = yield [Sum.of(block, "1")]
                further, block = _cut_off(raised, width)
                overflow += further
            if overflow not in ("", "1"):  # no true sums give this
                return None
            digits, carry = block + digits, overflow
        return int(carry + digits)


def _cut_off(total: int, width: int) -> tuple[str, str]:
    """The digits beyond `width`, and those within it."""
    digits = str(total).zfill(width) if _are_sums([total]) else "?" * (width + 1)
    return digits[:-width], digits[-width:]


def _are_sums(labels: Sequence[object]) -> bool:
    return all(isinstance(label, int) and label >= 0 for label in labels)


@dataclass(frozen=True)
class RuleOptions(CutOptions):
    carry: bool = False  # pass a carry on, in place of rejecting it


@dataclass(frozen=True)
class SumOptions(DataOptions):
    long_runs: bool = False  # from 8 digits up, half of the sums hold a long run or carry chain
    shifted_sums: bool = False  # half of the sums are like those of long multiplication


@dataclass(frozen=True)
class AdditionModel(Model):
    leading_zero: bool = False  # one more digit on each addend, so the last carry has a column


@dataclass(frozen=True)
class AdditionConfig(CutConfig):
    rule: RuleOptions = field(default_factory=RuleOptions)
    data: SumOptions = field(default_factory=SumOptions)
    test: SliceOptions = field(default_factory=SliceOptions)
    model: AdditionModel = field(default_factory=AdditionModel)


def _defaults(asked: AdditionConfig) -> dict[str, Any]:
    return cut_defaults(asked) | ({"propose": "cut"} if asked.rule.carry else {})


def _check(config: AdditionConfig, largest: int) -> None:
    if config.model.leading_zero and config.model.codec != "addition":
        raise InputError("model.leading_zero serves the addition codec alone")


def _task(config: AdditionConfig) -> Addition:
    wanted = {long_runs: config.data.long_runs, shifted_sum: config.data.shifted_sums}
    if samplers := [sampler for sampler, is_wanted in wanted.items() if is_wanted]:
        return MixedAddition(config.test.more_slices, samplers)
    return Addition(config.test.more_slices)


def _rule(config: AdditionConfig, helper: Predict) -> Rule:
    return (Carry if config.rule.carry else Blocks)(config.rule.parts, config.rule.cut)


SPEC = Spec(
    "addition",
    task=_task,
    rule=_rule,
    config=AdditionConfig,
    defaults=_defaults,
    check=_check,
    variants={"Blocks": {"rule.carry": False}, "Carry": {"rule.carry": True}},
    unit="digits",
)
