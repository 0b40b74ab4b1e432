"""For which tasks does `csi discover` find a right rule? python benchmarks/discover.py [NAME ...]

A task's solver raises above its seed sizes during the search. The written file is then loaded and
tried on true labels at eight times the largest seed size, on plain and on repetitive problems.
"""

import argparse
import hashlib
import time
from collections import Counter
from functools import reduce
from itertools import accumulate, groupby, pairwise
from random import Random

from csi_theory import Task
from csi_theory.core.composing import compose_one
from csi_theory.core.sizes import dimensions
from csi_theory.discovery.find import find_rule
from csi_theory.discovery.seed import Seed
from csi_theory.discovery.writing import write_target
from csi_theory.tasks import Addition, Multiplication, RunLength

DIGITS, LETTERS, BITS = "0123456789", "abcdefghij", "01"
TRIALS, REACH, LEAST_ACCEPTANCE = 1000, 8, 0.2


class Made(Task):
    def __init__(self, sample, solve, size=len):
        self.sample, self.solve, self.size = sample, solve, size


def strings(alphabet, solve):
    return Made(lambda n, rng: "".join(rng.choices(alphabet, k=n)), solve)


def lists(items, solve):
    return Made(lambda n, rng: rng.choices(items, k=n), solve)


def pairs(alphabet, mark, solve, arrange=list):
    def sample(n, rng):
        return mark.join(arrange("".join(rng.choices(alphabet, k=n)) for _ in range(2)))

    return Made(sample, lambda x: solve(*x.split(mark)), lambda x: len(x) // 2)


def sentences(solve):
    def sample(n, rng):
        return " ".join("".join(rng.choices(LETTERS, k=rng.randint(2, 5))) for _ in range(n))

    return Made(sample, lambda x: solve(x.split()), lambda x: len(x.split()))


def centred(x):
    return [int(digit) - 5 for digit in x]


def peak(steps):
    return max(accumulate(steps, initial=0))


def runs(x):
    return [(symbol, len(list(run))) for symbol, run in groupby(x)]


def ones(x):
    return [length for symbol, length in runs(x) if symbol == "1"]


def longest_rise(x):
    return 1 + max((n for rises, n in runs(a < b for a, b in pairwise(x)) if rises), default=0)


def best_segment(x):
    return max(peak(centred(x[start:])) for start in range(len(x)))


def first_repeat(x):
    return next((symbol for i, symbol in enumerate(x) if symbol in x[:i]), "_")


def larger_first(pair):
    return sorted(pair, reverse=True)


def cups(x):
    """The ball's cup after each swap; the letters a to d swap two neighbouring cups."""

    def swap(cup, letter):
        low = "abcd".index(letter)
        return {low: low + 1, low + 1: low}.get(cup, cup)

    return "".join(map(str, accumulate(x[1:], swap, initial=int(x[0]))))[1:]


SUITE = {
    "addition": Addition(),
    "run-length": RunLength(),
    "multiplication": Multiplication(),
    "reverse": strings(LETTERS, lambda x: x[::-1]),
    "copy": strings(LETTERS, lambda x: x),
    "sort": strings(LETTERS, lambda x: "".join(sorted(x))),
    "subtraction": pairs(
        DIGITS, "-", lambda a, b: str(abs(int(a) - int(b))).zfill(len(a)), larger_first
    ),
    "parity": strings(BITS, lambda x: x.count("1") % 2),
    "digit-sum": strings(DIGITS, lambda x: sum(map(int, x))),
    "max": strings(DIGITS, max),
    "min": strings(DIGITS, min),
    "count": strings(LETTERS, lambda x: x.count("a")),
    "mod-7": strings(DIGITS, lambda x: int(x) % 7),
    "xor": pairs(BITS, "^", lambda a, b: format(int(a, 2) ^ int(b, 2), f"0{len(a)}b")),
    "caesar": strings(LETTERS, lambda x: "".join(chr(ord(c) + 3) for c in x)),
    "squeeze-runs": strings("abcde", lambda x: "".join(symbol for symbol, _ in runs(x))),
    "is-sorted": strings(DIGITS, lambda x: int(sorted(x) == list(x))),
    "compare": pairs(DIGITS, "?", lambda a, b: "=" if a == b else "<>"[a > b]),
    "last-letters": sentences(lambda words: "".join(word[-1] for word in words)),
    "first-repeat": strings(LETTERS, first_repeat),
    "bracket-depth": strings("()", lambda x: peak(1 if c == "(" else -1 for c in x)),
    "max-prefix": strings(DIGITS, lambda x: peak(centred(x))),
    "sum-and-max-prefix": strings(DIGITS, lambda x: f"{sum(centred(x))}|{peak(centred(x))}"),
    "second-min": strings(DIGITS, lambda x: sorted(x)[:2][-1]),
    "blocks-of-ones": strings(BITS, lambda x: len(ones(x))),
    "longest-ones": strings(BITS, lambda x: max(ones(x), default=0)),
    "zero-after-one": strings(BITS, lambda x: int("10" in x)),
    "first-above-7": strings(DIGITS, lambda x: len(x) - len(x.lstrip("01234567"))),
    "last-is-max": strings(DIGITS, lambda x: int(x[-1] == max(x))),
    "longest-rise": strings(DIGITS, longest_rise),
    "max-segment": strings(DIGITS, best_segment),
}
CONTROLS = {
    "hash": strings(DIGITS, lambda x: hashlib.sha256(x.encode()).digest()[0] % 10),
    "median": strings(DIGITS, lambda x: sorted(x)[(len(x) - 1) // 2]),
    "run-length-6..10": RunLength(),
    "multiplication-1..2": Multiplication(),
}
FORESEEN = {  # the grammar was written with these in mind too
    "from-binary": strings(BITS, lambda x: int(x, 2)),
    "prefix-sums": lists(range(10), lambda x: list(accumulate(x))),
    "reverse-words": sentences(lambda words: " ".join(words[::-1])),
    "ascents": strings(DIGITS, lambda x: sum(a < b for a, b in pairwise(x))),
    "cups": Made(
        lambda n, rng: rng.choice("01234") + "".join(rng.choices("abcd", k=n)),
        cups,
        lambda x: len(x) - 1,
    ),
    "sum-mod-100": strings(DIGITS, lambda x: sum(map(int, x)) % 100),
}
UNSEEN = {  # written after the grammar, which was not changed for them
    "first-argmax": lists(range(10), lambda x: (max(x), x.index(max(x)))),
    "trailing-zeros": strings(BITS, lambda x: len(x) - len(x.rstrip("0"))),
    "digital-root": strings("123456789", lambda x: 1 + (int(x) - 1) % 9),
    "rotate": strings(LETTERS, lambda x: x[1:] + x[0]),
    "common-prefix": pairs(BITS, ",", lambda a, b: len(a) - (int(a, 2) ^ int(b, 2)).bit_length()),
    "interleave": pairs(LETTERS, "/", lambda a, b: "".join(map(str.__add__, a, b))),
    "increment": strings(DIGITS, lambda x: str(int(x) + 1).zfill(len(x))),
    "gray-code": strings(BITS, lambda x: format(int(x, 2) ^ int(x, 2) >> 1, f"0{len(x)}b")),
    "third": strings(DIGITS, lambda x: divmod(int(x), 3)),
    "cancel-pairs": strings(
        "abc", lambda x: reduce(lambda s, c: s[:-1] if s[-1:] == c else s + c, x, "")
    ),
    "robot": strings("NESW", lambda x: (x.count("E") - x.count("W"), x.count("N") - x.count("S"))),
    "distinct": strings(LETTERS, lambda x: len(set(x))),
}
GROUPS = {"suite": SUITE, "controls": CONTROLS, "foreseen": FORESEEN, "unseen": UNSEEN}
SIZES = {
    "addition": range(3, 8),
    "multiplication": range(1, 5),
    "run-length-6..10": range(6, 11),
    "multiplication-1..2": range(1, 3),
}


class Repetitive(Random):
    """Mostly repeats one of its last three draws, which makes ties and long runs."""

    def __init__(self, seed):
        super().__init__(seed)
        self.recent = []

    def getrandbits(self, k):
        return super().getrandbits(k)

    def random(self):
        fresh = super().random()
        repeat = self.recent and super().random() < 0.85
        self.recent = [
            *self.recent[-2:],
            self.recent[int(fresh * len(self.recent))] if repeat else fresh,
        ]
        return self.recent[-1]


def search(task, sizes, seed):
    def solve(x):
        if max(dimensions(task.size(x))) > sizes[-1]:
            raise SystemExit(f"solve was called above the seed sizes, on {x!r}")
        return task.solve(x)

    examples = Seed.sampled(task, sizes, Random(seed))
    examples.solve = solve
    return find_rule(examples, Random(seed))


def validate(task, source, size, rng):
    """The share accepted and the number wrong."""
    scope = {"Made": lambda: task}
    exec(source, scope)
    rule, task = scope["Discovered"](), scope.get("task", task)
    problems = [task.sample(task.stages([size])[-1][-1], rng) for _ in range(TRIALS)]
    composed = [(x, compose_one(rule, x, rng, task.solve).label) for x in problems]
    labelled = [(x, label) for x, label in composed if label is not None]
    return len(labelled) / TRIALS, sum(not task.correct(y, task.solve(x)) for x, y in labelled)


def measure(name, task, seed):
    sizes, began = SIZES.get(name, range(3, 11)), time.process_time()
    result = search(task, sizes, seed)
    line = f"{name:20} {seed:3} {time.process_time() - began:5.1f} s"
    if not result.found:
        print(f"{line}  none   {result.reason}", flush=True)
        return "none"
    rule, size = result.found.candidate, REACH * sizes[-1]
    source = write_target(rule)
    acceptance, wrong = validate(task, source, size, Random(seed))
    wrong += validate(task, source, size, Repetitive(seed))[1]
    verdict = "wrong" if wrong else "right" if acceptance >= LEAST_ACCEPTANCE else "rare"
    print(f"{line}  {verdict}  {acceptance:.2f}  {rule.splitter.name}: {rule.combine}", end="")
    print("" if rule.accept == "True" else f"  where {rule.accept}", flush=True)
    return verdict


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("names", nargs="*", help=f"tasks, or of {', '.join(GROUPS)}")
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    arguments = parser.parse_args()
    wanted = {*(arguments.names or GROUPS)}
    if unknown := wanted - {*GROUPS}.union(*GROUPS.values()):
        parser.error(f"unknown: {', '.join(sorted(unknown))}")
    for seed in arguments.seeds:
        for group, tasks in GROUPS.items():
            chosen = [name for name in tasks if wanted & {group, name}]
            if counts := Counter(measure(name, tasks[name], seed) for name in chosen):
                print(f"{group}, seed {seed}: {dict(counts)}\n")


if __name__ == "__main__":
    main()
