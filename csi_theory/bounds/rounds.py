"""Many rounds: Proposition B.6 against composing without retraining."""

import math
from collections.abc import Callable, Sequence
from decimal import ROUND_CEILING, Decimal
from fractions import Fraction
from itertools import pairwise
from typing import NamedTuple

from csi_theory.bounds import read
from csi_theory.bounds.paper import error, margin, noise_bound, samples
from csi_theory.bounds.precise import rounded
from csi_theory.bounds.read import LogH, LogSize
from csi_theory.bounds.sharper import error_fast
from csi_theory.errors import InputError
from csi_theory.numerals import Number, read_each

Samples = Callable[[Fraction, Fraction, Fraction, LogSize], int | None]
Error = Callable[[Fraction, int, Fraction, LogSize], Decimal | None]
MILLION = read.hypotheses(10**6)


class Stretch(NamedTuple):
    """Rounds `first` to `last`, which are alike and so are worked out once."""

    first: int
    last: int
    m: int
    xi: Fraction
    log_h: LogSize
    noise: Fraction


class Setting:
    """The numbers of a run of many rounds. `m`, `xi` and `log_h` may list one value a round.

    A round composes `m` parts by a rule that errs with chance `xi`, and learns in a class of log
    size `log_h`. The seed's error is `eps`, and every round aims at error `alpha`. The whole run
    may fail with chance `delta`. `rounds` defaults to the length of the lists, or else to 8.

    >>> Setting(m=[4, 2, 2], eps=0.01).rounds
    3
    """

    def __init__(
        self,
        *,
        m: Number | Sequence[Number] = 2,
        eps: Number = "0.05",
        xi: Number | Sequence[Number] = 0,
        alpha: Number = "0.05",
        delta: Number = "0.05",
        log_h: LogH | Sequence[LogH] = MILLION,
        rounds: Number | None = None,
    ) -> None:
        self.m = read_each(read.parts, m, "m", whole=True)
        self.eps = read.rate(eps, "eps")
        self.xi = read_each(read.rate, xi, "xi", whole=False)
        self.alpha = read.target(alpha)
        self.delta = read.risk(delta)
        self.log_h = read_each(read.log_size, log_h, "log_h", whole=False)
        lengths = {"m": len(self.m), "xi": len(self.xi), "log_h": len(self.log_h)}
        self.listed = max(lengths.values())
        default = self.listed if self.listed > 1 else 8
        self.rounds = read.count(default if rounds is None else rounds, "rounds", read.MAX_ROUNDS)
        for name, length in lengths.items():
            if not 1 <= length <= read.MAX_LISTED:
                raise InputError(f"{name} must list from 1 to {read.MAX_LISTED} values")
            if length not in (1, self.rounds):
                raise InputError(f"{name} lists {length} values, but rounds is {self.rounds}")

        distinct = range(1, min(self.rounds, self.listed + 1) + 1)  # later rounds repeat the last
        firsts = [t for t in distinct if t == 1 or self.constants(t) != self.constants(t - 1)]
        self.stretches = [
            Stretch(first, following - 1, *self.constants(first))
            for first, following in pairwise([*firsts, self.rounds + 1])
        ]

    def at(self, t: int) -> tuple[int, Fraction, LogSize]:
        """m, xi and log_h of round t. After the last round they stay as they are."""
        return self.m[:t][-1], self.xi[:t][-1], self.log_h[:t][-1]

    def constants(self, t: int) -> tuple[int, Fraction, LogSize, Fraction]:
        """`at(t)` and the noise: round 1 composes the seed's error, and later ones alpha."""
        m, xi, log_h = self.at(t)
        return m, xi, log_h, noise_bound(m, self.eps if t == 1 else self.alpha, xi)


def samples_by_round(setting: Setting, bound: Samples = samples) -> list[int | None]:
    """Proposition B.6: the examples of each round; None from an infeasible one on."""
    counts: list[int | None] = []
    for stretch in setting.stretches:
        n = bound(stretch.noise, setting.alpha, setting.delta / setting.rounds, stretch.log_h)
        if n is None:
            break
        counts += [n] * (stretch.last - len(counts))
    return counts + [None] * (setting.rounds - len(counts))


def total_samples(setting: Setting, bound: Samples = samples) -> int | None:
    """The examples of all rounds, if all are feasible."""
    counts = samples_by_round(setting, bound)
    return None if counts[-1] is None else sum(filter(None, counts))


def errors_by_round(setting: Setting, n: Number, bound: Error = error) -> list[Fraction | None]:
    """Proposition B.6 inverted: the error after each round of n examples, rounded up.

    Each round composes the error that the one before reached, so `setting.alpha` plays no part.
    """
    count, delta = read.count(n, "n"), setting.delta / setting.rounds
    errors: list[Fraction | None] = []
    incoming = setting.eps
    for stretch in setting.stretches:
        while len(errors) < stretch.last:
            value = bound(stretch.m * incoming + stretch.xi, count, delta, stretch.log_h)
            if value is None:
                return errors + [None] * (setting.rounds - len(errors))
            reached = rounded(value, 6, ROUND_CEILING)
            errors.append(reached)
            if reached == incoming:  # the rest of the stretch would repeat this round
                errors += [reached] * (stretch.last - len(errors))
            incoming = reached
    return errors


def direct_bound(setting: Setting, rounds: int | None = None) -> Fraction:
    """The error of composing the seed's answers with no retraining.

    It is the paper's K eps, plus xi for every aggregation on the way.
    """
    rounds = read.count(setting.rounds if rounds is None else rounds, "rounds", setting.rounds)
    bound = setting.eps
    for stretch in setting.stretches:
        if stretch.first <= rounds:
            levels = min(stretch.last, rounds) - stretch.first + 1
            leaves = stretch.m**levels
            nodes = levels if stretch.m == 1 else (leaves - 1) // (stretch.m - 1)
            bound = leaves * bound + nodes * stretch.xi
    return bound


def crossover_round(setting: Setting, n: Number | None = None) -> int | None:
    """The round of `setting` from which retraining certifies less error than `direct_bound`.

    With `n` examples a round, its error is that of the fast-rate bound, and must stay the smaller
    up to the last round. Without `n` it is alpha, and the round may lie past `setting.rounds`.
    None if there is no such round, or an infeasible one comes first.
    """
    if n is not None:
        return _crossover(setting, errors_by_round(setting, n, error_fast))
    bound, t = setting.eps, 0
    while bound <= setting.alpha or t == 0:
        t += 1
        m, xi, _, noise = setting.constants(t)
        if margin(noise) <= 0:
            return None
        if t > max(len(setting.m), len(setting.xi)) and (m == 1 or bound == xi == 0):
            return t + (setting.alpha - bound) // xi if xi else None  # it grows by xi a round
        bound = m * bound + xi
    return t


def least_samples(setting: Setting, bound: Error = error_fast) -> int | None:
    """The fewest examples a round with which `setting` ends below `direct_bound`, and below 1.

    Past a million, the result may be a millionth too high. None if 1e100 are not enough.
    """
    target = min(direct_bound(setting), Fraction(1))

    def is_enough(n: int) -> bool:
        reached = errors_by_round(setting, n, bound)[-1]
        return reached is not None and reached < target

    low, high = 0, read.MAX_SCALE
    while high - low > max(1, high // 10**6):
        middle = max(low + 1, math.isqrt(low * high))
        low, high = (low, middle) if is_enough(middle) else (middle, high)
    return high if is_enough(high) else None


def _crossover(setting: Setting, errors: Sequence[Fraction | None]) -> int | None:
    composed, last_loss = setting.eps, 0
    for t, reached in enumerate(errors, 1):
        m, xi, _ = setting.at(t)
        composed = min(m * composed + xi, Fraction(1))
        if reached is None or reached >= composed:
            last_loss = t
    return last_loss + 1 if last_loss < setting.rounds else None
