"""Seed problems cut into two parts of seed sizes, with the three labels."""

import re
import zlib
from collections import Counter
from collections.abc import Sequence
from functools import partial
from operator import itemgetter
from random import Random
from statistics import fmean
from typing import Any, NamedTuple

from csi_theory.core.composing import Oracle, Steps, compose_all
from csi_theory.core.contract import Predictor, Rule
from csi_theory.discovery.expressions import attempt
from csi_theory.discovery.splitters import Splitter

SEARCHED, CHECKED, FEWEST = 1000, 3000, 100  # rows
MOST_WHOLES, MOST_CUTS = 20_000, 10  # of a large file, and of each whole
NARROW = "the seed sizes are too narrow to tell"
PROSE = (
    "the problems read as prose, so no rule of the grammar can fit: it cuts at a position, and the"
    " pieces of a sentence are no problems. Write a rule that parses them"
)
LEAST_LIKENESS = 0.2  # of parts to problems, since a rule must accept that share


class Site(NamedTuple):
    whole: Any
    k: int  # the length of the right part
    natural: bool  # whether the whole is one of the examples, and not a hardened one


class CutRow(NamedTuple):
    x: Any
    y: Any
    L: Any
    R: Any
    whole: Any  # the label of the whole
    natural: bool


class CutRows(NamedTuple):
    searched: list[CutRow]
    checked: list[CutRow]  # of other wholes, with true labels
    valid: float  # the share of cuts whose parts keep the task's order
    guessed: bool  # whether the checked rows needed the model for their parts


class UnusableSplit(Exception):
    """This way of cutting can show nothing; the message says why."""


class TooFewLabels(UnusableSplit):
    """Too few parts have labels; a seed model would help."""


class InvalidParts(UnusableSplit):
    """The parts are no problems of the task."""


def gather(splitter: Splitter, rng: Random) -> CutRows:
    seed = splitter.seed
    natural = _sites(splitter, seed.problem.values, True, rng)
    if not natural:
        raise UnusableSplit(f"{NARROW}: no seed problem has two parts of seed sizes")
    lefts = {splitter.length(z) - k for z, k, _ in natural}
    if len(lefts) < 2 or len({site.k for site in natural}) < 2:
        why = "the parts hardly vary in length, so a rule could hold for those lengths alone"
        raise UnusableSplit(f"{NARROW}: {why}")
    valid = [s for s in natural if all(attempt(splitter.valid, p) for p in splitter.split(*s[:2]))]
    sites = valid
    if seed.solve or seed.model:
        wholes = [_harden(splitter, site.whole, rng) for site in rng.choices(natural, k=CHECKED)]
        each = CHECKED * 3 // 4
        sites = valid[:each] + _sites(splitter, wholes, False, rng)[:each]
        rng.shuffle(sites)

    searched = _label(splitter, [site for site in sites if _is_searched(site)], seed)
    unseen = [site for site in (sites if seed.solve else valid) if not _is_searched(site)]
    checked = _label(splitter, unseen, Oracle(seed.truth))
    guessed = seed.model is not None and len(checked) < 3 * FEWEST
    if guessed:
        checked = _label(splitter, unseen[:CHECKED], seed)
    if len(searched) < FEWEST or len(checked) < 3 * FEWEST:
        why = f"only {len(searched) + len(checked)} cuts have labels for both parts"
        if seed.solve or seed.model:
            raise UnusableSplit(f"{NARROW}: {why}")
        raise UnusableSplit(PROSE) if _is_prose(splitter, natural) else TooFewLabels(why)
    return CutRows(searched[:SEARCHED], checked[:CHECKED], len(valid) / len(natural), guessed)


def _is_prose(splitter: Splitter, sites: Sequence[Site]) -> bool:
    """Whether the problems are sentences, whose parts seldom begin and end as problems do.

    In a list of words, the symbols at a cut are as common at the ends as the ends' own are.
    """
    seed = splitter.seed
    if fmean(bool(re.search(r"[^\W\d]{2} \w", text)) for text in seed.known) < 0.5:
        return False
    field = itemgetter(splitter.chosen[0]) if seed.problem.record else lambda z: z
    likeness = 1.0
    for end in (0, -1):
        ends = [repr(field(site.whole)[end]) for site in sites]
        at_cuts = [repr(field(site.whole)[end - site.k]) for site in sites]
        counts = Counter(repr(field(z)[end]) for z in seed.problem.values if field(z))
        own = sum(counts[symbol] - 1 for symbol in ends)  # how often other problems share an end
        likeness *= min(1, (sum(counts[symbol] for symbol in at_cuts) + FEWEST) / (own + FEWEST))
    return likeness < LEAST_LIKENESS


def _is_searched(site: Site) -> bool:
    """The search sees a quarter of the wholes, and the audit sees the rest."""
    return zlib.crc32(ascii(site.whole).encode()) % 4 == 0


def _sites(splitter: Splitter, wholes: Sequence[Any], natural: bool, rng: Random) -> list[Site]:
    lengths = {splitter.length(z) for z in splitter.seed.problem.values} - {0}
    carried = 1 if splitter.carry else 0
    distinct = list({repr(z): z for z in wholes if attempt(splitter.valid, z)}.values())
    sites = []
    for z in rng.sample(distinct, min(len(distinct), MOST_WHOLES)):
        n = splitter.length(z)
        ks = [n - left for left in lengths if left < n and n - left + carried in lengths]
        sites += [Site(z, k, natural) for k in rng.sample(ks, min(len(ks), MOST_CUTS))]
    rng.shuffle(sites)
    return sites


def _harden(splitter: Splitter, z: Any, rng: Random) -> Any:
    """A problem with ties, runs or order, where a nearly right rule fails most."""
    record = splitter.seed.problem.record
    fields = list(z) if record else [z]
    first = fields[splitter.chosen[0]]
    kind = rng.choice(["few symbols", "sorted", "runs", "repeated start"])
    few = rng.choices(first, k=rng.randint(2, 3))
    for i in splitter.chosen:
        symbols = list(fields[i])
        if kind == "few symbols":
            symbols = rng.choices(few, k=len(symbols))
        elif kind == "sorted":
            symbols = attempt(sorted, symbols) or symbols
            symbols = rng.choice([symbols, symbols[::-1]])
        elif kind == "runs":
            symbols = [s for s in symbols for _ in range(rng.randint(1, 4))][: len(symbols)]
        else:  # the fields begin alike, or the only one repeats itself
            shared = rng.randint(1, len(symbols))
            start = 0 if i != splitter.chosen[0] else len(symbols) - shared
            symbols[start : start + len(first[:shared])] = first[:shared]
        fields[i] = "".join(symbols) if isinstance(first, str) else type(fields[i])(symbols)
    return tuple(fields) if record else fields[0]


def _label(splitter: Splitter, sites: list[Site], labeller: Predictor) -> list[CutRow]:
    """The rows for which `labeller` gives all three labels."""

    def row(site: Site) -> Steps:
        labelled = yield from splitter.compose(site.whole, site.k, lambda *labelled: labelled)
        if labelled is None:
            return None
        (whole,) = yield [site.whole]
        return CutRow._make([*labelled, whole, site.natural])

    results = compose_all(Rule(), sites, [partial(row, site) for site in sites], labeller)
    for site, result in zip(sites, results, strict=True):
        if site.natural and result.unreadable and splitter.seed.is_invalid(result.parts[-1]):
            raise InvalidParts(f"the task cannot read or solve the part {result.parts[-1]!r:.60}")
    return [result.label for result in results if result.label]
