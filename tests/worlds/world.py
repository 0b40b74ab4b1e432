"""Small worlds whose truth is found by enumeration. Nothing here asks csi what is true.

A problem is one to four of six words, and its label is those words in capitals. Each world has a
pattern, such as "cat ? dog". Unless its rule is "exact", the pattern is an idiom whose first word
gets a mark, so a cut through it gives a wrong label: the "filtered" rule rejects that cut, and the
"wrong" rule does not.
"""

import json
from bisect import bisect
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache
from itertools import accumulate, product
from math import prod
from random import Random
from typing import ClassVar
from zlib import crc32

from csi_theory import Rule, Task

WORDS = ("ant", "bee", "cat", "dog", "elk", "fox")
LARGEST = 4
SPOILT = 0.08  # the share of problems whose labels are noisy or blank

# A value that is listed twice is drawn twice as often.
CHOICES = {
    "distribution": ("uniform", "skewed", "few", "frequent"),
    "source": ("sampler", "files", "teacher"),
    "labels": ("clean", "clean", "clean", "noisy", "blank"),
    "rule": ("exact", "filtered", "wrong"),
    "model": ("perfect", "memoriser", "memoriser", "wrong", "wrong", "silent", "mute"),
    "seed_size": (1, 2, 3),
    "span": (2, 3, 4),
    "solver": (True, False),
    "test_file": ("none", "same", "hard"),
    "rows": (60, 600),
    "seed": range(10**6),
}


def size(x):
    return x.count(" ") + 1


@cache
def halves(x):
    words = x.split()
    return " ".join(words[: len(words) // 2]), " ".join(words[len(words) // 2 :])


@cache
def parts_of(x):
    """`x` and all that halving leads to."""
    return {x} if size(x) == 1 else {x}.union(*map(parts_of, halves(x)))


@cache
def places_of(span, x):
    words, places = x.split(), {}
    for place, pair in enumerate(zip(words, words[span - 1 :], strict=False)):
        places.setdefault(pair, []).append(place)
    return places


@cache
def every(n):
    return [" ".join(words) for words in product(WORDS, repeat=n)]


@dataclass(frozen=True)
class World:
    distribution: str = "uniform"
    source: str = "sampler"
    labels: str = "clean"
    rule: str = "exact"
    model: str = "perfect"
    seed_size: int = 2  # the largest
    span: int = 2  # of the pattern, in words
    solver: bool = False  # whether the task solves every size; a sampler's solves the seed sizes
    test_file: str = "none"  # "hard" rows all hold the pattern; a sampler has no test file
    rows: int = 600  # for each size, in a file and among a sampler's examples
    seed: int = 0

    @classmethod
    def draw(cls, rng):
        return cls(**{name: rng.choice(values) for name, values in CHOICES.items()})

    @cached_property
    def chances(self):
        """By size, each problem's chance. Single words are equally likely, as in a glossary."""
        rng, chances = Random(self.seed), {}
        for n in range(1, LARGEST + 1):
            weights = dict.fromkeys(every(n), 1.0)
            if n > 1 and self.distribution == "skewed":
                weights = {x: prod(20 if w == "ant" else 1 for w in x.split()) for x in weights}
            elif n > 1 and self.distribution == "few":
                weights = dict.fromkeys(rng.sample(every(n), 8), 1.0)
            elif n > 1 and self.distribution == "frequent":
                weights[rng.choice(every(n))] = 1.5 * len(weights)
            total = sum(weights.values())
            chances[n] = {x: weight / total for x, weight in weights.items()}
        return chances

    @cached_property
    def _cumulative(self):
        return {n: (list(c), list(accumulate(c.values()))) for n, c in self.chances.items()}

    def sample(self, n, rng):
        problems, weights = self._cumulative[n]
        return problems[bisect(weights, rng.random() * weights[-1])]

    @property
    def small(self):
        return range(1, self.seed_size + 1)

    @property
    def large(self):
        return range(self.seed_size + 1, LARGEST + 1)

    @cached_property
    def pattern(self):
        """Its first and last word, from a problem that does occur."""
        rng = Random(self.seed + 1)
        start = rng.randrange(LARGEST - self.span + 1)
        words = self.sample(LARGEST, rng).split()
        return words[start], words[start + self.span - 1]

    def places(self, x):
        """Where the pattern begins in `x`."""
        return places_of(self.span, x).get(self.pattern, [])

    @cached_property
    def truth(self):
        labels = {}
        for n in range(1, LARGEST + 1):
            for x in every(n):
                words = x.upper().split()
                for place in self.places(x) if self.rule != "exact" else ():
                    words[place] += "!"
                labels[x] = " ".join(words)
        return labels

    def given(self, x):
        """The label that the world's source gives, which may be wrong or missing."""
        is_spoilt = crc32(f"{self.seed} {x}".encode()) % 1000 < 1000 * SPOILT
        if self.labels == "clean" or not is_spoilt:
            return self.truth[x]
        return None if self.labels == "blank" else "OWL" + self.truth[x][3:]

    def solve(self, x):
        if self.source == "sampler" and size(x) <= self.seed_size:
            return self.given(x)
        return self.truth.get(x) if self.solver else None

    def accepts(self, left, right):
        if self.rule != "filtered":
            return True
        return len(self.places(f"{left} {right}")) == len(self.places(left) + self.places(right))

    def compose(self, x, leaf, fallback=lambda x: None):
        """The rule's label for `x`. Halving stops where `leaf` gives a label."""
        if size(x) == 1:
            return leaf(x)
        left, right = halves(x)
        labels = [leaf(part) or self.compose(part, leaf, fallback) for part in (left, right)]
        if None in labels or not self.accepts(left, right):
            return fallback(x)
        return " ".join(labels)

    def compose_down_to(self, x, leaf_size, answer, falls_back=False):
        """The rule's label for `x`, from the answers to its parts of at most `leaf_size` words."""
        if size(x) <= leaf_size:
            return answer(x)
        labels = [self.compose_down_to(part, leaf_size, answer, falls_back) for part in halves(x)]
        if None in labels or not self.accepts(*halves(x)):
            return answer(x) if falls_back else None
        return " ".join(labels)

    def contradicts(self, x, label_of):
        """Whether the label of `x` differs from the one that its parts' labels make."""
        composed = self.compose(x, label_of)
        return None not in (composed, label_of(x)) and composed != label_of(x)

    def answer(self, x, memory):
        """The model's answer, if it was trained on the examples in `memory`."""
        if self.model == "memoriser":
            return memory.get(x, x)
        if self.model == "mute" or (self.model == "silent" and self.places(x)):
            return None
        if self.model == "wrong" and self.places(x):
            # It misses an idiom just as the wrong rule does, so the two agree with each other.
            return x if self.rule == "exact" else x.upper()
        return self.truth[x]

    def population(self, weights):
        """The chance of each problem, where sizes have these weights."""
        total = sum(weights.values())
        return {x: p * weights[n] / total for n in weights for x, p in self.chances[n].items()}

    def draw_rows(self, weights, count, purpose):
        rng = Random(f"{self.seed} {purpose}")
        return [self.sample(n, rng) for n in rng.choices([*weights], [*weights.values()], k=count)]

    @property
    def size_weights(self):
        """Those of a file of large problems, in which the largest are the commonest."""
        return {n: n - self.seed_size for n in self.large}

    @cached_property
    def labelled_rows(self):
        rng = Random(f"{self.seed} labelled")
        return [*WORDS, *(self.sample(n, rng) for n in self.small[1:] for _ in range(self.rows))]

    @cached_property
    def unlabelled_rows(self):
        return self.draw_rows(self.size_weights, 3 * self.rows, "unlabelled")

    @cached_property
    def test_rows(self):
        if self.source == "sampler" or self.test_file == "none":
            return []
        rows = self.draw_rows(self.size_weights, 3000, "test")
        if self.test_file == "hard":
            rows = [x for x in rows if self.places(x)]
        return rows[: self.rows // 6]


FITS = []  # for each call of `fit`, all the examples that the model has then been given


class Words(Task):
    world: ClassVar[World]

    def size(self, x):
        return size(x)


class SolvedWords(Words):
    def solve(self, x):
        return self.world.solve(x)


class SampledWords(SolvedWords):
    def sample(self, size, rng):
        return self.world.sample(size, rng)


class Halves(Rule):
    world: ClassVar[World]

    def split(self, x, rng):
        return halves(x) if size(x) > 1 else [x]

    def accept(self, parts, labels):
        return len(parts) == 1 or self.world.accepts(*parts)

    def combine(self, parts, labels):
        return " ".join(labels)


class Model:
    world: ClassVar[World]

    def __init__(self):
        self.memory = {}

    def fit(self, rounds):
        self.memory = {x: label for examples in rounds for x, label in examples}
        FITS.append(self.memory)

    def predict(self, problems):
        return [self.world.answer(x, self.memory) for x in problems]

    def save(self, folder):
        (folder / "memory.json").write_text(json.dumps(self.memory))

    def load(self, folder):
        self.memory = json.loads((folder / "memory.json").read_text())


class Teacher:
    world: ClassVar[World]

    def predict(self, problems):
        return [self.world.given(x) for x in problems]


@lru_cache(1)
def shared(world):
    """An equal world that has its tables already, since csi loads a user's file several times."""
    return world


def user_file(world):
    """The Python file that the world's user would give to csi."""
    task = "SolvedWords" if world.solver else "Words"
    if world.source == "sampler":
        task = "SampledWords"
    bases = {"Translation": task, "Halves": "Halves", "Model": "Model", "Teacher": "Teacher"}
    lines = ["from tests.worlds import world as base", f"WORLD = base.shared(base.{world!r})"]
    lines += [f"class {name}(base.{cls}):\n    world = WORLD" for name, cls in bases.items()]
    return "\n".join(lines) + "\n"
