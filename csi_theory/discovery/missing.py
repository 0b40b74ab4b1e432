"""Where the parts' labels do not settle the whole's, name a quantity that would."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from itertools import groupby
from operator import methodcaller
from typing import Any

from csi_theory.discovery.expressions import attempt
from csi_theory.discovery.rows import CutRow
from csi_theory.discovery.splitters import Splitter

EVIDENCE = 30  # the clashes that a quantity must be expected to show, if it did not help


def _quantities(symbols: Sequence[Any]) -> Iterator[tuple[str, Callable[[Any], Any]]]:
    if len(symbols) <= 4:
        for s in symbols:
            yield f"the count of {s!r}", methodcaller("count", s)
    yield "the total", lambda part: sum(map(int, part))
    yield "the smallest symbol", min
    yield "the largest symbol", max
    yield "the first symbol", lambda part: part[0]
    yield "the last symbol", lambda part: part[-1]
    yield "the first run", lambda part: list(next(groupby(part))[1])
    yield "the last run", lambda part: list(next(groupby(part[::-1]))[1])
    yield "the set of symbols", lambda part: sorted(set(part))


def diagnose(splitter: Splitter, rows: Sequence[CutRow]) -> tuple[bool, str | None]:
    """Whether the labels say too little, and what they lack if one quantity makes up for it."""

    def clashes(measure: Callable[[Any], Any], sides: str) -> tuple[int, int]:
        """Of the rows that look like an earlier one: those with another label, and all."""
        groups = defaultdict(list)
        for row in rows:
            seen = row.L, row.R, splitter.length(row.x), splitter.length(row.y)
            measured = [attempt(measure, getattr(row, side)) for side in sides]
            groups[repr((seen, splitter.uncut(row.x), measured))].append(row.whole)
        clash = [whole != first for first, *others in groups.values() for whole in others]
        return sum(clash), len(clash)

    wrong, alike = clashes(len, sides="")
    if not wrong or splitter.seed.problem.record:
        return wrong > 0, None
    symbols = list({repr(s): s for row in rows for s in row.x}.values())
    for sides, where in (("x", "the left part"), ("y", "the right part"), ("xy", "each part")):
        for name, measure in _quantities(sorted(symbols, key=repr)):
            left, tried = clashes(measure, sides)
            if not left and tried * wrong / alike >= EVIDENCE:
                return True, f"{name} in {where}"
    return True, None
