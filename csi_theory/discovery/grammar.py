"""The terms and comparisons that rules are made of, smallest first."""

import operator
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import combinations, product
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from csi_theory.discovery.expressions import MALFORMED, attempt, function, names
from csi_theory.discovery.rows import CutRow
from csi_theory.discovery.splitters import Splitter

MOST_NODES, MOST_TERMS = 5, 200_000
PROBED = 40  # terms that agree on this many rows count as one
RELATIONS = {
    "==": operator.eq,
    "!=": operator.ne,
    ">=": operator.ge,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
}
Mask = NDArray[np.bool_]


class Term(NamedTuple):
    kind: type
    nodes: int
    source: str
    values: Sequence[Any]  # on the probed rows


class Operator(NamedTuple):
    gives: type
    takes: tuple[type, ...]
    template: str
    commutes: bool = False


class Clause(NamedTuple):
    """Code, and the rows on which it is true or right."""

    nodes: int
    source: str
    mask: Mask


def evaluate(source: str, rows: Sequence[CutRow]) -> list[Any]:
    """The value on each row, or None where it raises."""
    term = function("x, y, L, R, *_", source)
    return attempt(lambda: [term(*row) for row in rows]) or [attempt(term, *row) for row in rows]


def is_numeric(column: Sequence[Any]) -> bool:
    return all(re.fullmatch(r"-?[0-9]{1,200}", str(value)) for value in column)


def _edges(splitter: Splitter) -> Iterator[tuple[str, list[Any]]]:
    """The symbols next to the cut, each with all that it can be."""
    form = splitter.seed.problem
    for i in splitter.chosen:
        symbols = {s for field in form.columns[i] for s in field if type(s) in (int, str)}
        for edge in (f"{form.fields('x')[i]}[-1]", f"{form.fields('y')[i]}[0]"):
            yield edge, sorted(symbols, key=str)


def _leaves(splitter: Splitter, columns: Sequence[Sequence[Any]]) -> Iterator[str]:
    """Those that a row cannot evaluate are dropped later."""
    label = splitter.seed.label
    for column, *pair in zip(columns, label.fields("L"), label.fields("R"), strict=True):
        yield from pair
        if isinstance(column[0], str) and is_numeric(column):
            yield from (f"int({field})" for field in pair)
        if isinstance(column[0], str | list):
            yield from (f"len({field})" for field in pair)
        if isinstance(column[0], list):
            yield from (f"{pair[0]}[-1]", f"{pair[1]}[0]")
        counts = Counter(map(repr, column))
        least = 0 if len(counts) <= 4 else len(column) / 8
        yield from (constant for constant, n in counts.most_common(4) if n > least)
    yield from ("0", "1", *splitter.part_lengths)
    for edge, symbols in _edges(splitter):
        yield from (edge, f"int({edge})") if is_numeric(symbols) else (edge,)


def _operators(splitter: Splitter, columns: Sequence[Sequence[Any]]) -> Iterator[Operator]:
    for template in ("({} + {})", "max({}, {})", "min({}, {})", "({} * {})", "math.gcd({}, {})"):
        yield Operator(int, (int, int), template, commutes=True)
    yield Operator(int, (int, int), "({} - {})")
    yield Operator(int, (int, int), "({} ^ {})", commutes=True)
    radix = len(next(_edges(splitter))[1])
    for base, length in product(dict.fromkeys([10, min(radix, 36), -1]), splitter.part_lengths):
        yield Operator(int, (int,), f"({{}} * ({base}) ** {length})")
    for modulus in sorted({max(map(int, c)) + 1 for c in columns if is_numeric(c)}):
        if 1 < modulus <= 1000:  # the labels' range suggests it
            yield Operator(int, (int,), f"({{}} % {modulus})")
    for kind, gather in ((str, "''.join({})"), (list, "list({})")):
        fields = [field for column in columns for field in column if isinstance(field, kind)]
        if not fields:
            continue
        yield Operator(kind, (kind, kind), "({} + {})")
        for template in ("heapq.merge({}, {})", "heapq.merge({}, {}, reverse=True)"):
            yield Operator(kind, (kind, kind), gather.format(template))
        yield Operator(kind, (kind,), gather.format("dict.fromkeys({})"))
        yield from (Operator(kind, (kind,), "{}" + end) for end in ("[1:]", "[:-1]"))
        longest = max(map(len, fields))
        if longest <= fmean(map(len, fields)) + 0.5:  # the labels have about one length
            yield Operator(kind, (kind,), f"{{}}[:{longest}]")
            yield Operator(kind, (kind,), f"{{}}[-{longest}:]")
        if kind is str:
            yield from (Operator(str, (str, str), f + "({}, {})", True) for f in ("max", "min"))
            yield from (Operator(str, (str,), f"{{}}.zfill({n})") for n in splitter.part_lengths)
        else:
            for each in ("v + {1}", "max(v, {1})", "min(v, {1})"):
                yield Operator(list, (list, int), f"[{each} for v in {{0}}]")
            yield Operator(list, (list, list), "[v + w for v, w in zip({}, {})]", True)


def enumerate_terms(splitter: Splitter, rows: Sequence[CutRow]) -> list[Term]:
    """Bottom-up, keeping the smallest term of each behaviour."""
    labels = [*splitter.seed.label.values, *(row.whole for row in rows if not splitter.seed.model)]
    columns = list(zip(*labels, strict=True)) if splitter.seed.label.record else [labels]
    rows = rows[:PROBED]
    bank: dict[tuple[type, int], list[Term]] = defaultdict(list)
    seen: set[tuple[Any, ...] | str] = set()

    def is_new(kind: type, values: tuple[Any, ...]) -> bool:
        before = len(seen)
        seen.add(repr(values) if kind is list else values)
        return len(seen) > before

    for source in _leaves(splitter, columns):
        values = tuple(evaluate(source, rows))
        for kind in (int, str, list):
            if all(isinstance(value, kind) for value in values) and is_new(kind, values):
                bank[kind, 1].append(Term(kind, 1, source, values))
    xs, ys = [row.x for row in rows], [row.y for row in rows]
    for nodes, op in product(range(2, MOST_NODES + 1), list(_operators(splitter, columns))):
        loop = "p, q in zip(P, Q)" if len(op.takes) == 2 else "p, x, y in zip(P, xs, ys)"
        body = f"tuple([{op.template.format('p', 'q')} for {loop}])"
        apply = function("P, Q=None", body, xs=xs, ys=ys)
        for shares in product(range(1, nodes), repeat=len(op.takes)):
            if sum(shares) != nodes - 1 or (op.commutes and shares[0] < shares[1]):
                continue
            for terms in product(*(bank[key] for key in zip(op.takes, shares, strict=True))):
                if len(seen) >= MOST_TERMS:
                    break
                try:
                    values = apply(*[term.values for term in terms])
                except MALFORMED:
                    continue
                if is_new(op.gives, values):
                    source = op.template.format(*[term.source for term in terms])
                    bank[op.gives, nodes].append(Term(op.gives, nodes, source, values))
    return sorted((term for terms in bank.values() for term in terms), key=lambda t: t.nodes)


def enumerate_tests(
    splitter: Splitter, terms: Sequence[Term], rows: Sequence[CutRow]
) -> list[Clause]:
    """`True`, then the smallest comparison of each behaviour."""
    tests = [Clause(0, "True", np.ones(len(rows), bool))]
    for kind in (str, int):
        small = _sides(splitter, terms, rows, kind)
        for (p, u, blind), (q, v, also_blind) in combinations(small, 2):
            nodes = p.nodes + q.nodes + 1
            if nodes <= 4 and not (blind and also_blind):
                tests += [
                    Clause(nodes, f"{p.source} {sign} {q.source}", relation(u, v))
                    for sign, relation in RELATIONS.items()
                ]
    sides = [(f"{length} % 2", 0) for length in splitter.part_lengths]
    sides += [
        (edge, s) for edge, symbols in _edges(splitter) if len(symbols) <= 30 for s in symbols
    ]
    for side, value in sides:
        equal = np.array([found == value for found in evaluate(side, rows)])
        tests.append(Clause(4, f"{side} == {value!r}", equal))
        tests.append(Clause(4, f"{side} != {value!r}", ~equal))
    distinct: dict[bytes, Clause] = {}
    for test in sorted(tests, key=lambda test: test.nodes):
        if test.mask.any():
            distinct.setdefault(test.mask.tobytes(), test)
    return list(distinct.values())


def _sides(
    splitter: Splitter, terms: Sequence[Term], rows: Sequence[CutRow], kind: type
) -> list[tuple[Term, NDArray[np.int_], bool]]:
    """Small terms, their values as ranks, and whether they read lengths alone.

    A comparison of lengths alone would hold at the seed sizes by accident.
    """
    terms = [t for t in terms if t.nodes <= 2 and t.kind is kind and "(-1)" not in t.source]
    small = [(term, evaluate(term.source, rows)) for term in terms]
    small = [(term, values) for term, values in small if None not in values]
    if kind is str:  # '9' < '10' fails only past the seed sizes, so numbers compare as numbers
        small = [(t, v) for t, v in small if not (names(t.source) & {*"LR"} and is_numeric(v))]
    rank = {v: i for i, v in enumerate(sorted({v for _, values in small for v in values}))}
    left, right = splitter.part_lengths
    sides = []
    for term, values in small:
        others = names(term.source.replace(left, "0").replace(right, "0")) & {*"xyLR"}
        sides.append((term, np.array([rank[value] for value in values]), not others))
    return sides
