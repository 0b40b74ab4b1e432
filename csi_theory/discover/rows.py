"""Seed problems cut into two parts of seed sizes, with the three labels."""

import zlib
from collections.abc import Callable, Sequence
from random import Random
from typing import Any, NamedTuple

from csi_theory.discover.cuts import Cut
from csi_theory.discover.expressions import attempt

SEARCHED, CHECKED, FEWEST = 1000, 3000, 100  # rows
MOST_WHOLES, MOST_CUTS = 20_000, 10  # of a large file, and of each whole


class Row(NamedTuple):
    x: Any
    y: Any
    L: Any
    R: Any
    whole: Any  # the label of the whole
    natural: bool  # whether the whole is one of the examples


class Rows(NamedTuple):
    searched: list[Row]
    checked: list[Row]  # of other wholes, with true labels
    valid: float  # the share of cuts whose parts keep the task's order
    guessed: bool  # whether the checked rows needed the model for their parts


class Unusable(Exception):
    """This cut can show nothing; the message says why."""


class Scarce(Unusable):
    """Too few parts have labels; a seed model would help."""


class Foreign(Unusable):
    """The parts are no problems of the task."""


Site = tuple[Any, int, bool]  # a whole, where to cut it, and whether it is natural


def gather(cut: Cut, rng: Random) -> Rows:
    seed = cut.seed
    natural = _sites(cut, seed.problem.values, True, rng)
    places = {(cut.length(z) - k, k) for z, k, _ in natural}
    if min(len({place[side] for place in places}) for side in (0, 1)) < 2:
        found = "no seed problem has two parts of seed sizes"
        if places:
            found = "the parts hardly vary in length, so a rule could hold for those lengths alone"
        raise Unusable(f"the seed sizes are too narrow to tell: {found}")
    valid = [site for site in natural if all(attempt(cut.valid, p) for p in cut.split(*site[:2]))]
    sites = valid
    if seed.solve or seed.model:
        wholes = [_harden(cut, z, rng) for z, _, _ in rng.choices(natural, k=CHECKED)]
        hard = _sites(cut, wholes, False, rng)[: CHECKED * 3 // 4]
        sites = valid[: CHECKED * 3 // 4] + hard
        rng.shuffle(sites)

    def divide(sites: list[Site], searched: bool) -> list[Site]:
        return [s for s in sites if (zlib.crc32(ascii(s[0]).encode()) % 4 == 0) == searched]

    searched = _label(cut, divide(sites, True), seed.guesses if seed.model else seed.truths)
    unseen = divide(sites if seed.solve else valid, False)
    checked = _label(cut, unseen, seed.truths)
    if guessed := bool(seed.model and len(checked) < 3 * FEWEST):
        checked = _label(cut, unseen[:CHECKED], seed.guesses)
    if min(len(searched), len(checked) / 3) < FEWEST:
        found = f"only {len(searched) + len(checked)} cuts have labels for both parts"
        if seed.solve or seed.model:
            raise Unusable(f"the seed sizes are too narrow to tell: {found}")
        raise Scarce(found)
    return Rows(searched[:SEARCHED], checked[:CHECKED], len(valid) / len(natural), guessed)


def _sites(cut: Cut, wholes: Sequence[Any], natural: bool, rng: Random) -> list[Site]:
    lengths = {cut.length(z) for z in cut.seed.problem.values} - {0}
    distinct = list({repr(z): z for z in wholes if attempt(cut.valid, z)}.values())
    sites = []
    for z in rng.sample(distinct, min(len(distinct), MOST_WHOLES)):
        n = cut.length(z)
        ks = [n - left for left in lengths if left < n and n - left + bool(cut.carry) in lengths]
        sites += [(z, k, natural) for k in rng.sample(ks, min(len(ks), MOST_CUTS))]
    rng.shuffle(sites)
    return sites


def _harden(cut: Cut, z: Any, rng: Random) -> Any:
    """A problem with ties, runs or order, where a nearly right rule fails most."""
    fields = list(z) if cut.seed.problem.record else [z]
    first, kind = fields[cut.chosen[0]], rng.randrange(4)
    few = rng.choices(first, k=rng.randint(2, 3))
    for i in cut.chosen:
        symbols = list(fields[i])
        if kind == 0:
            symbols = rng.choices(few, k=len(symbols))
        elif kind == 1:
            symbols = attempt(sorted, symbols) or symbols
            symbols = rng.choice([symbols, symbols[::-1]])
        elif kind == 2:
            symbols = [s for s in symbols for _ in range(rng.randint(1, 4))][: len(symbols)]
        else:  # the fields begin alike, or the only one repeats itself
            shared = rng.randint(1, len(symbols))
            start = 0 if i != cut.chosen[0] else len(symbols) - shared
            symbols[start : start + len(first[:shared])] = first[:shared]
        fields[i] = "".join(symbols) if isinstance(first, str) else type(fields[i])(symbols)
    return tuple(fields) if cut.seed.problem.record else fields[0]


def _label(cut: Cut, sites: list[Site], ask: Callable[[list[Any]], list[Any]]) -> list[Row]:
    seed = cut.seed

    def labels(problems: list[Any]) -> list[Any]:
        sizes = {i: seed.size(z) for i, z in enumerate(problems) if z and attempt(cut.valid, z)}
        fit = [i for i, size in sizes.items() if size in seed.sizes]
        found = dict(zip(fit, ask([problems[i] for i in fit]), strict=True))
        for i, size in sizes.items():
            unsolved = seed.solve and i in found and found[i] is None
            if sites[i][2] and (size is None or unsolved):
                raise Foreign(f"the task cannot read or solve the part {problems[i]!r:.60}")
        return [found.get(i) for i in range(len(problems))]

    parts = [cut.split(z, k) for z, k, _ in sites]
    xs = [x for x, _ in parts]
    lefts = labels(xs)
    ys = [attempt(cut.lead, x, L, y) for (x, y), L in zip(parts, lefts, strict=True)]
    columns = xs, ys, lefts, labels(ys), labels([z for z, _, _ in sites]), [s[2] for s in sites]
    rows = map(Row._make, zip(*columns, strict=True))
    return [row for row in rows if not any(value is None for value in row)]
