"""The leftmost longest run of a string over ten symbols."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import pairwise
from random import Random

from csi_theory.config.keys import DataOptions
from csi_theory.core.contract import Rule, Task
from csi_theory.errors import InputError
from csi_theory.numerals import ascii_digits
from csi_theory.tasks import boundary_runs
from csi_theory.tasks.cuts import CutConfig, CutOptions, Cutting, cut_defaults, pieces
from csi_theory.tasks.digits import MOST_DIGITS, random_digits
from csi_theory.tasks.spec import Predict, SliceOptions, Spec

MOST_RUN = 100  # the run-length codec has a token for each length up to this
PLANTED_SHARE = 0.5

SymbolRun = tuple[str, int]  # symbol, length
_REPEATS = re.compile(r"((.)\2+)")


class RunLength(Task[str, SymbolRun]):
    """A problem is a string of digits, its label (symbol, length), written `1|3`.

    `more_slices` adds test sets with a short run across the middle.
    """

    more_slices = False

    def __init__(self, more_slices: bool = False) -> None:
        self.more_slices = more_slices

    def sample(self, size: int, rng: Random) -> str:
        return random_digits(size, rng)

    def solve(self, x: str) -> SymbolRun:
        if not x:
            raise ValueError("the empty string has no run")
        run = max((run for run, _ in _REPEATS.findall(x)), key=len, default=x[0])
        return run[0], len(run)

    def slices(self, size: int) -> Mapping[str, Callable[[Random], str]]:
        """The slices of the paper's Figure 7, around the middle cut."""
        if size < 2:
            return {}
        slices = {
            "no-boundary": partial(boundary_runs.no_boundary, size),
            "critical-boundary": partial(boundary_runs.critical_boundary, size),
        }
        for excess in boundary_runs.excesses(size):
            slices[f"excess-{excess}"] = partial(boundary_runs.excess_run, size, excess)
        for length in boundary_runs.CENTRAL_LENGTHS:
            if self.more_slices and length <= size:
                slices[f"run-{length}"] = partial(boundary_runs.central_run, size, length)
        if self.more_slices and size >= 4:
            slices["two-and-two"] = partial(boundary_runs.two_and_two, size)
        return slices

    def write_label(self, label: SymbolRun) -> str:
        return f"{label[0]}|{label[1]}"

    def read_problem(self, text: str) -> str:
        x = ascii_digits("".join(text.split()))
        if not (x.isascii() and x.isdigit()):
            raise ValueError(f"expected a string of digits, as in 00111, not {text[:40]!r}")
        if len(x) > MOST_DIGITS:
            raise ValueError(f"the string has {len(x):,} symbols; the limit is {MOST_DIGITS:,}")
        return x

    def read_label(self, text: str) -> SymbolRun:
        match = re.fullmatch(r"\s*([0-9])\s*\|\s*([1-9][0-9]{0,5})\s*", text)
        if not match:
            raise ValueError(f"expected symbol|length, as in 1|3, not {text[:40]!r}")
        return match[1], int(match[2])


class LongerRun(Cutting):
    """The longest of the parts' runs, leftmost on a tie; rejected if a cut may fall inside a run.

    >>> LongerRun().combine(("00111", "2220"), [("1", 3), ("2", 3)])
    ('1', 3)
    """

    def split(self, x: str, rng: Random) -> tuple[str, ...]:
        if not x:
            raise ValueError("the empty string has no parts")
        return tuple(pieces(x, self.widths(len(x), rng)))

    def accept(self, parts: Sequence[str], labels: Sequence[SymbolRun]) -> bool:
        return all(left[-1] != right[0] for left, right in pairwise(parts))

    def combine(self, parts: Sequence[str], labels: Sequence[SymbolRun]) -> SymbolRun:
        return max(labels, key=lambda run: run[1])

    def join(self, parts: Sequence[str]) -> str:
        return "".join(parts)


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

    def accept(self, parts: Sequence[str], labels: Sequence[SymbolRun]) -> bool:
        if len(parts) <= 2:
            return _APART.accept(parts, labels)
        left, right, left_less, right_less = (length for _, length in labels)
        return labels[0][0] == labels[1][0] and (left_less, right_less) == (left - 1, right - 1)

    def combine(self, parts: Sequence[str], labels: Sequence[SymbolRun]) -> SymbolRun:
        if len(parts) <= 2:
            return _APART.combine(parts, labels)
        (symbol, before), (_, after) = labels[:2]
        return symbol, before + after


@dataclass(frozen=True)
class RuleOptions(CutOptions):
    merge: bool = False  # label a run across the cut too


@dataclass(frozen=True)
class StringOptions(DataOptions):
    long_runs: bool = False  # half of the training strings hold a run of any length


@dataclass(frozen=True)
class RunLengthConfig(CutConfig):
    rule: RuleOptions = field(default_factory=RuleOptions)
    data: StringOptions = field(default_factory=StringOptions)
    test: SliceOptions = field(default_factory=SliceOptions)


def _rule(config: RunLengthConfig, helper: Predict) -> Rule:
    rule = config.rule
    return MergedRun(rule.cut) if rule.merge else LongerRun(rule.parts, rule.cut)


def _check(config: RunLengthConfig, largest: int) -> None:
    if config.rule.merge and (config.rule.parts != 2 or config.propose == "join"):
        raise InputError("rule.merge needs rule.parts = 2 and propose = 'cut'")
    if config.data.long_runs and config.model.codec == "run-length" and largest > MOST_RUN:
        raise InputError(f"runs would reach length {largest}; the limit is {MOST_RUN}")


SPEC = Spec(
    "run-length",
    task=lambda config: (LongRuns if config.data.long_runs else RunLength)(config.test.more_slices),
    rule=_rule,
    config=RunLengthConfig,
    defaults=cut_defaults,
    variants={
        "LongerRun": {"rule.merge": False},
        "MergedRun": {"rule.merge": True, "data.long_runs": True},
    },
    unit="string length",
    check=_check,
)
