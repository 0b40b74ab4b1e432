"""The leftmost longest run of a string over ten symbols."""

import re
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from itertools import pairwise
from random import Random

from csi_theory.core.contract import Task
from csi_theory.numerals import ascii_digits
from csi_theory.tasks import boundary_runs
from csi_theory.tasks.cuts import Cutting, pieces
from csi_theory.tasks.digits import MOST_DIGITS, random_digits

Run = tuple[str, int]  # symbol, length
_REPEATS = re.compile(r"((.)\2+)")


class RunLength(Task):
    """A problem is a string of digits, its label (symbol, length), written `1|3`."""

    def sample(self, size: int, rng: Random) -> str:
        return random_digits(size, rng)

    def solve(self, x: str) -> Run:
        if not x:
            raise ValueError("the empty string has no run")
        run = max((run for run, _ in _REPEATS.findall(x)), key=len, default=x[0])
        return run[0], len(run)

    def slices(self, size: int) -> Mapping[str, Callable[[Random], str]]:
        """The slices of the paper's Figure 7, around the middle cut."""
        if size < 2:
            return {}
        return {
            "no-boundary": partial(boundary_runs.no_boundary, size),
            "critical-boundary": partial(boundary_runs.critical_boundary, size),
        } | {
            f"excess-{excess}": partial(boundary_runs.excess_run, size, excess)
            for excess in boundary_runs.excesses(size)
        }

    def write_label(self, label: Run) -> str:
        return f"{label[0]}|{label[1]}"

    def read_problem(self, text: str) -> str:
        x = ascii_digits("".join(text.split()))
        if not (x.isascii() and x.isdigit()):
            raise ValueError(f"expected a string of digits, as in 00111, not {text[:40]!r}")
        if len(x) > MOST_DIGITS:
            raise ValueError(f"the string has {len(x):,} symbols; the limit is {MOST_DIGITS:,}")
        return x

    def read_label(self, text: str) -> Run:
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

    def accept(self, parts: Sequence[str], labels: Sequence[Run]) -> bool:
        return all(left[-1] != right[0] for left, right in pairwise(parts))

    def combine(self, parts: Sequence[str], labels: Sequence[Run]) -> Run:
        return max(labels, key=lambda run: run[1])

    def join(self, parts: Sequence[str]) -> str:
        return "".join(parts)
