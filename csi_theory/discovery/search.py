"""Candidates: for each field of the label a term or one `if`, and a filter of two comparisons."""

import operator
from collections.abc import Iterator, Sequence
from itertools import combinations, groupby
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from csi_theory.discovery.expressions import tidy
from csi_theory.discovery.grammar import (
    Clause,
    Mask,
    Term,
    enumerate_terms,
    enumerate_tests,
    evaluate,
)
from csi_theory.discovery.rows import CutRow
from csi_theory.discovery.splitters import Splitter

NODE_COST = 0.004  # the share of rows that one more node must win
BEAM = 40
MODEL_NOISE = 0.05  # the share of rows that a seed model may spoil without hiding the rule
Tests = tuple[str, ...]  # the comparisons of a filter


class Candidate(NamedTuple):
    splitter: Splitter
    tests: Tests
    combine: str

    @property
    def accept(self) -> str:
        return tidy(" and ".join([*self.splitter.demands, *self.tests]) or "True")

    @property
    def source(self) -> str:
        """An expression for the label of the whole, or for None if the filter rejects it."""
        return f"({self.combine}) if {self.accept} else None"


class Comparisons:
    """All comparisons as one matrix, so that a product scores them at once."""

    def __init__(self, clauses: list[Clause]) -> None:
        self.clauses = clauses
        self.truth = np.array([clause.mask for clause in clauses], np.float32)
        self.cost = np.array([clause.nodes for clause in clauses], np.float32) * NODE_COST


def search(splitter: Splitter, rows: Sequence[CutRow]) -> list[Candidate]:
    """The most promising first."""
    label = splitter.seed.label
    terms = enumerate_terms(splitter, rows)
    tests = Comparisons(enumerate_tests(splitter, terms, rows))
    beam: list[tuple[int, list[str], Mask]] = [(0, [], np.ones(len(rows), bool))]
    for i in range(len(label.columns)):
        target = [row.whole[i] if label.record else row.whole for row in rows]
        options = _with_branches(_closest(terms, target, rows), tests)
        beam = [
            (nodes + option.nodes, [*fields, option.source], right & option.mask)
            for nodes, fields, right in beam
            for option in options
        ]
        beam = sorted(beam, key=lambda entry: NODE_COST * entry[0] - entry[2].mean())[:BEAM]
    noise = MODEL_NOISE if splitter.seed.model else 0
    scored = [
        (score - NODE_COST * nodes, Candidate(splitter, chosen, tidy(label.assemble(fields))))
        for nodes, fields, right in beam
        for score, chosen in _filters(right, tests, noise)
    ]
    scored.sort(key=lambda pair: -pair[0])
    return list(dict.fromkeys(candidate for _, candidate in scored))


def _closest(terms: Sequence[Term], target: list[Any], rows: Sequence[CutRow]) -> list[Clause]:
    """The terms that hit `target` most often, and the best of the small ones."""
    kind = type(target[0])
    casts: dict[type, tuple[Any, str]] = {kind: (None, "{}")}
    if kind in (str, bool):
        casts[int] = kind, kind.__name__ + "({})"
    best: dict[Any, tuple[int, int, str]] = {}
    for term in terms:
        if term.kind in casts:
            cast, template = casts[term.kind]
            values = map(cast, term.values) if cast else term.values
            hits = tuple(map(operator.eq, values, target))
            source = template.format(term.source)
            best.setdefault(source if term.nodes == 1 else hits, (sum(hits), term.nodes, source))
    ranked = sorted(best.values(), key=lambda entry: entry[1] - entry[0])
    chosen = ranked[:BEAM] + [entry for entry in ranked[BEAM:] if entry[1] <= 3][:BEAM]
    return [
        Clause(nodes, source, np.array(list(map(operator.eq, evaluate(source, rows), target))))
        for _, nodes, source in chosen
    ]


def _with_branches(plain: list[Clause], tests: Comparisons) -> list[Clause]:
    """Join each pair by its best test, and keep what is right more often than all smaller."""
    found = list(plain)
    if not plain:
        return found
    wins = np.array([p.mask for p in plain], np.float32) @ tests.truth.T / len(plain[0].mask)
    for (i, p), (j, q) in combinations(enumerate(plain), 2):
        test = tests.clauses[np.argmax(wins[i] - wins[j] - tests.cost)]
        source = f"({p.source} if {test.source} else {q.source})"
        mask = np.where(test.mask, p.mask, q.mask)
        found.append(Clause(p.nodes + q.nodes + test.nodes, source, mask))
    found.sort(key=lambda clause: (clause.nodes, -clause.mask.sum()))
    kept: list[Clause] = []
    for _, group in groupby(found, lambda clause: clause.nodes):
        bar = max((clause.mask.sum() for clause in kept), default=0)
        kept += [clause for clause in list(group)[:3] if clause.mask.sum() > bar]
    return kept


def _filters(right: Mask, tests: Comparisons, noise: float) -> Iterator[tuple[float, Tests]]:
    """The best filters of none, one and two comparisons. A wrong row costs many right ones."""

    def gains(penalty: float) -> NDArray[np.float32]:
        return (np.where(right, 1, -penalty) / len(right)).astype(np.float32)

    def sources(*indices: int) -> Tests:
        return tuple(tests.clauses[i].source for i in sorted({*indices} - {0}))

    gain = gains(1 / (2 * noise + 1 / len(right)))
    alone = tests.truth @ gain - tests.cost
    # A comparison may be good only beside another, so some are picked by a milder penalty.
    mild = tests.truth @ gains(right.mean() / (1.001 - right.mean())) - tests.cost
    first = np.concatenate([np.argsort(-score, kind="stable")[:6] for score in (alone, mild)])
    yield from ((float(alone[i]), sources(i)) for i in (0, *first[:2]))
    pairs = (tests.truth[first] * gain) @ tests.truth.T - tests.cost - tests.cost[first, None]
    for i in np.argsort(-pairs.max(axis=1), kind="stable")[:2]:
        yield float(pairs[i].max()), sources(first[i], int(pairs[i].argmax()))
