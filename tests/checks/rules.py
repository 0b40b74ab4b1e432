"""Tasks with sound rules that invite false alarms, and with subtly broken ones."""

import random
from itertools import accumulate

import numpy as np

from csi_theory import Rule, Task
from csi_theory.tasks import (
    Addition,
    Blocks,
    Carry,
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


class InTurn(Rule):
    def compose(self, x, rng):
        cut = rng.randrange(1, len(x))
        (left,) = yield [x[:cut]]
        (right,) = yield [x[cut:]]
        return self.put_together(x, left, right)

    def put_together(self, x, left, right):
        return right + left


class KnownWhenShort(Reverse):
    def solve(self, x):
        return x[::-1] if len(x) <= 4 else None


class BestPrefix(Parity):
    """The total, which only the rule needs, and the largest prefix sum."""

    def solve(self, x):
        sums = list(accumulate((1 if c == "1" else -1 for c in x), initial=0))
        return sums[-1], max(sums)

    def correct(self, prediction, truth):
        return prediction[1] == truth[1]


class KeepsTotal(InTwo):
    def combine(self, parts, labels):
        (left, left_best), (right, right_best) = labels
        return left + right, max(left_best, left + right_best)


class Tenths(Parity):
    def solve(self, x):
        return sum(0.1 for c in x if c == "1") + 0.0

    def correct(self, prediction, truth):
        return abs(prediction - truth) <= 0.05


class Add(InTwo):
    def combine(self, parts, labels):
        return sum(labels)


SOUND = [
    (Reverse(), InTurn()),
    (KnownWhenShort(), AnyCut()),
    (Addition(), Carry(3, "random")),
    (Reverse(), Halves()),
    (Reverse(), AnyCut()),
    (Reverse(), NothingAtTwo()),
    (Parity(), Xor()),
    (HasRareSymbol(), Either()),
    (BestPrefix(), KeepsTotal()),
    (Tenths(), Add()),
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


class FilterSolves(Halves):
    def accept(self, parts, labels):
        return list(labels) == [Reverse().solve(part) for part in parts]


class SolvesWhenLong(InTurn):
    solver = Reverse().solve

    def put_together(self, x, left, right):
        return self.solver(x) if len(x) > 6 else right + left


class CheatsInTurn(InTurn):
    def put_together(self, x, left, right):
        return x[::-1]


class KeepsOrderInTurn(InTurn):
    def put_together(self, x, left, right):
        return left + right


class TrustsLabelsInTurn(InTurn):
    def put_together(self, x, left, right):
        return x[x.index(right[0])] + right[1:] + left


class ListReverse(Reverse):
    def solve(self, x):
        return list(x[::-1])


class ExtendsALabel(InTurn):
    def put_together(self, x, left, right):
        right += left
        return right


class AsksForTheWhole(Rule):
    def compose(self, x, rng):
        (label,) = yield [x]
        return label


class KeepsOrderWhenLong(InTurn):
    """Wrong only where `KnownWhenShort` has no label to say so."""

    def put_together(self, x, left, right):
        return left + right if len(x) > 4 else right + left


class KeepsOrderInPairs(Halves):
    def combine(self, parts, labels):
        return "".join(labels) if len(parts[1]) == 1 else super().combine(parts, labels)


class FloatPositions(Reverse):
    def positions(self, problem, answer_length):
        return [i / 2 for i in range(len(problem) + answer_length)]


class FloatSize(Reverse):
    def size(self, x):
        return len(x) / 1


class WritesANumber(Parity):
    def write_label(self, label):
        return label


class OrderedAtStart(Reverse):
    def __init__(self):
        self.letters = list(set("abcdefghij"))

    def sample(self, size, rng):
        return "".join(rng.choices(self.letters, k=size))


class LosesTotal(KeepsTotal):
    def combine(self, parts, labels):
        return 0, super().combine(parts, labels)[1]


class Drifts(InTwo):
    def combine(self, parts, labels):
        return sum(labels) + 0.04


def local_task():
    """As in a notebook, no other process can import its class."""

    class Local(Reverse):
        def sample(self, size, rng):
            return "".join(rng.choices(list(set("abcdefghij")), k=size))

    return Local()


# Each with the check that must fail, and the size and problem that it must shrink to.
BROKEN = [
    (RunLength(), TieGoesRight(), "exact", 2, "'01'"),
    (RunLength(), FirstCutOnly(3), "exact", 3, "'011'"),
    (Addition(), LostLeadingZero(), "exact", 3, "Sum(a='000', b='100')"),
    (Addition(), OffByOneFilter(), "exact", 2, "Sum(a='01', b='09')"),
    (Addition(), ThroughFloats(), "exact", 16, "Sum(a='2000000000000000', b='7010000000000001')"),
    (Multiplication(), SkipsZeroDigits(exact_adder), "exact", 3, "Product(a='001', b='100')"),
    (Reverse(), WrongWhenLong(), "exact", 61, repr("a" * 61)),
    (Reverse(), WrongOnLongRuns(), "exact", 10, repr("c" * 10)),
    (Reverse(), KeepsOrderInTurn(), "exact", 2, "'ab'"),
    (BestPrefix(), LosesTotal(), "exact", 2, "'00'"),
    (Tenths(), Drifts(), "exact", 2, "'00'"),
    (Reverse(), Cheats(), "honest", 2, "'aa'"),
    (Parity(), CheatsOnParity(), "honest", 2, "'00'"),
    (Reverse(), CheatsBehindAFilter(), "honest", 2, "'aa'"),
    (Addition(), SolvesItsParts(), "honest", 2, "Sum(a='00', b='00')"),
    (Reverse(), CheatsInTurn(), "honest", 2, "'aa'"),
    (Reverse(), FilterSolves(), "no-solve", 2, "'aa'"),
    (Reverse(), SolvesWhenLong(), "no-solve", 7, "'aaaaaaa'"),
    (Reverse(), EmptyPart(), "smaller", 2, "'aa'"),
    (Reverse(), LazySplit(), "smaller", 2, "'aa'"),
    (Reverse(), AsksForTheWhole(), "smaller", 2, "'aa'"),
    (Reverse(), JoinsBackwards(), "join", 2, "'ab'"),
    (Reverse(), GlobalRandomCut(), "deterministic", 3, "'aaa'"),
    (GlobalRandomTask(), Halves(), "deterministic", 2, "'"),
    (Reverse(), PopsLabels(), "unchanged", 2, "'aa'"),
    (SortsInPlace(), Merge(), "unchanged", 2, "[1, 0]"),
    (ListReverse(), ExtendsALabel(), "unchanged", 2, "'aa'"),
    (Addition(), RemembersItsCut(2, "random"), "batched", 3, "Sum(a='000', b='100')"),
    (FloatPositions(), Halves(), "types", 2, "'aa'"),
    (FloatSize(), Halves(), "types", 2, "'aa'"),
    (WritesANumber(), Xor(), "types", 2, "'00'"),
    (BooleanParity(), IntegerXor(), "label-text", 2, "'00'"),
    (RunTogether(), Merge(), "label-text", 2, "[0, 10]"),
    (ReadsProblemsAsNumbers(), Xor(), "problem-text", 2, "'00'"),
    (Reverse(), RejectsAll(), "accepts", 2, "'aa'"),
    (Reverse(), ForgetsToReturn(), "accepts", 2, "'aa'"),
    (Sort(), TrustsLabels(), "wrong-labels", 2, "[0, 0]"),
    (Reverse(), TrustsLabelsInTurn(), "wrong-labels", 2, "'aa'"),
    (KnownWhenShort(), KeepsOrderWhenLong(), "cuts", 5, "'aaaab'"),
    (Reverse(), KeepsOrderInPairs(), "bracketings", 3, "'aab'"),
]
