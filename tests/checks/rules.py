"""Tasks with sound rules that invite false alarms, and with subtly broken ones."""

import random

import numpy as np

from csi_theory import Rule, Task
from csi_theory.tasks import (
    Addition,
    Blocks,
    LongerRun,
    Multiplication,
    RunLength,
    Schoolbook,
    exact_adder,
)


class Reverse(Task):
    def sample(self, size, rng):
        return "".join(rng.choices("abcdefghij", k=size))

    def solve(self, x):
        return x[::-1]


class Parity(Task):
    def sample(self, size, rng):
        return "".join(rng.choices("01", k=size))

    def solve(self, x):
        return x.count("1") % 2


class HasRareSymbol(Reverse):
    """Labels are False and True, and nearly all True on long strings."""

    def solve(self, x):
        return "a" in x


class Sort(Task):
    def sample(self, size, rng):
        return [rng.randrange(100) for _ in range(size)]

    def solve(self, x):
        return tuple(sorted(x))


class DistinctSort(Sort):
    def sample(self, size, rng):
        while len(set(x := [rng.randrange(10**6) for _ in range(size)])) < size:
            pass
        return x


class ArraySum(Task):
    def sample(self, size, rng):
        return np.array([rng.randrange(10) for _ in range(size)])

    def solve(self, x):
        return int(x.sum())

    def write_problem(self, x):
        return " ".join(map(str, x))

    def read_problem(self, text):
        return np.array([int(word) for word in text.split()])


class InTwo(Rule):
    def split(self, x, rng):
        return x[: len(x) // 2], x[len(x) // 2 :]


class Halves(InTwo):
    def combine(self, parts, labels):
        return labels[1] + labels[0]


class AnyCut(Halves):
    def split(self, x, rng):
        least = self.trained[0]
        cut = rng.randint(least, len(x) - least)
        return x[:cut], x[cut:]


class NothingAtTwo(Halves):
    def accept(self, parts, labels):
        return len(parts[1]) > 1 and parts[0][-1] < parts[1][0]


class Xor(InTwo):
    def combine(self, parts, labels):
        return labels[0] ^ labels[1]


class Either(InTwo):
    def combine(self, parts, labels):
        return labels[0] or labels[1]


class Total(InTwo):
    def combine(self, parts, labels):
        return sum(labels)

    def join(self, parts):
        return np.concatenate(parts)


class Merge(InTwo):
    def combine(self, parts, labels):
        return tuple(sorted(labels[0] + labels[1]))


class VerifiedMerge(Merge):
    """Its filter lets no wrong label through, and is all that keeps `combine` from raising."""

    def accept(self, parts, labels):
        return all(sorted(p) == sorted(label) for p, label in zip(parts, labels, strict=True))

    def combine(self, parts, labels):
        assert self.accept(parts, labels)
        return super().combine(parts, labels)


class DropCarry(Blocks):
    exact = False

    def accept(self, parts, labels):
        return True


SOUND = [
    (Reverse(), Halves()),
    (Reverse(), AnyCut()),
    (Reverse(), NothingAtTwo()),
    (Parity(), Xor()),
    (HasRareSymbol(), Either()),
    (Sort(), VerifiedMerge()),
    (DistinctSort(), Merge()),
    (ArraySum(), Total()),
    (Addition(), DropCarry()),
    (Addition(), Blocks(3, "random")),
    (RunLength(), LongerRun(4, "unbalanced")),
    (Multiplication(), Schoolbook(exact_adder, 3, "random")),
]


class TieGoesRight(LongerRun):
    def combine(self, parts, labels):
        return max(reversed(labels), key=lambda run: run[1])


class FirstCutOnly(LongerRun):
    def accept(self, parts, labels):
        return parts[0][-1] != parts[1][0]


class LostLeadingZero(Blocks):
    def combine(self, parts, labels):
        return int("".join(map(str, labels)))


class OffByOneFilter(Blocks):
    def accept(self, parts, labels):
        return labels[1] <= 10 ** len(parts[1].a)


class ThroughFloats(Blocks):
    def combine(self, parts, labels):
        return int(labels[0] * 10.0 ** len(parts[1].a) + labels[1])


class SkipsZeroDigits(Schoolbook):
    def split(self, x, rng):
        parts = super().split(x, rng)
        if len(parts) > 2 and parts[1].b == "0":
            parts.shifts = [0, 1, *range(1, len(parts) - 1)]
        return parts


class WrongWhenLong(Halves):
    def combine(self, parts, labels):
        return super().combine(parts, labels)[:60]


class WrongOnLongRuns(Halves):
    """Uniform strings of up to 64 symbols hold such a run about once in 10^8."""

    def combine(self, parts, labels):
        return super().combine(parts, labels).replace("c" * 10, "c")


class Cheats(Halves):
    def combine(self, parts, labels):
        return (parts[0] + parts[1])[::-1]


class CheatsOnParity(Xor):
    def combine(self, parts, labels):
        return "".join(parts).count("1") % 2


class CheatsBehindAFilter(Cheats):
    def accept(self, parts, labels):
        return all(label == part[::-1] for part, label in zip(parts, labels, strict=True))


class SolvesItsParts(Blocks):
    def combine(self, parts, labels):
        return super().combine(parts, [int(x.a) + int(x.b) for x in parts])


class EmptyPart(Halves):
    def split(self, x, rng):
        cut = rng.randrange(len(x))
        return x[:cut], x[cut:]


class LazySplit(Halves):
    def split(self, x, rng):
        yield from super().split(x, rng)


class JoinsBackwards(Halves):
    def join(self, parts):
        return parts[1] + parts[0]


class GlobalRandomCut(Halves):
    def split(self, x, rng):
        cut = random.randrange(1, len(x))
        return x[:cut], x[cut:]


class GlobalRandomTask(Reverse):
    def sample(self, size, rng):
        return super().sample(size, random)


class PopsLabels(Halves):
    def combine(self, parts, labels):
        return labels.pop() + labels.pop()


class SortsInPlace(Sort):
    def solve(self, x):
        x.sort()
        return tuple(x)


class RemembersItsCut(Blocks):
    def split(self, x, rng):
        parts = super().split(x, rng)
        self.width = len(parts[1].a)
        return parts

    def combine(self, parts, labels):
        return labels[0] * 10**self.width + labels[1]


class BooleanParity(Parity):
    def solve(self, x):
        return bool(super().solve(x))


class IntegerXor(InTwo):
    """Equal to the true label, but written 1 where the task reads only True."""

    def combine(self, parts, labels):
        return sum(labels) % 2


class RunTogether(Sort):
    def write_label(self, label):
        return "".join(map(str, label))

    def read_label(self, text):
        return tuple(map(int, text))


class ReadsProblemsAsNumbers(Parity):
    def read_problem(self, text):
        return str(int(text))


class RejectsAll(Halves):
    def accept(self, parts, labels):
        return False


class ForgetsToReturn(Halves):
    def combine(self, parts, labels):
        super().combine(parts, labels)


class TrustsLabels(Merge):
    def combine(self, parts, labels):
        rest = parts[0] + parts[1]
        for value in labels[0]:
            rest.remove(value)
        return super().combine(parts, labels)


BROKEN = [
    (RunLength(), TieGoesRight(), "exact"),
    (RunLength(), FirstCutOnly(3), "exact"),
    (Addition(), LostLeadingZero(), "exact"),
    (Addition(), OffByOneFilter(), "exact"),
    (Addition(), ThroughFloats(), "exact"),
    (Multiplication(), SkipsZeroDigits(exact_adder), "exact"),
    (Reverse(), WrongWhenLong(), "exact"),
    (Reverse(), WrongOnLongRuns(), "exact"),
    (Reverse(), Cheats(), "honest"),
    (Parity(), CheatsOnParity(), "honest"),
    (Reverse(), CheatsBehindAFilter(), "honest"),
    (Addition(), SolvesItsParts(), "honest"),
    (Reverse(), EmptyPart(), "smaller"),
    (Reverse(), LazySplit(), "smaller"),
    (Reverse(), JoinsBackwards(), "join"),
    (Reverse(), GlobalRandomCut(), "deterministic"),
    (GlobalRandomTask(), Halves(), "deterministic"),
    (Reverse(), PopsLabels(), "unchanged"),
    (SortsInPlace(), Merge(), "unchanged"),
    (Addition(), RemembersItsCut(2, "random"), "batched"),
    (BooleanParity(), IntegerXor(), "label-text"),
    (RunTogether(), Merge(), "label-text"),
    (ReadsProblemsAsNumbers(), Xor(), "problem-text"),
    (Reverse(), RejectsAll(), "accepts"),
    (Reverse(), ForgetsToReturn(), "accepts"),
    (Sort(), TrustsLabels(), "wrong-labels"),
]
