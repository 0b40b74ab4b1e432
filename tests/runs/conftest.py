import csv
from itertools import product
from random import Random

import pytest

RULE = """\
from csi_theory import Rule

class Halves(Rule):
    def split(self, x, rng):
        return x[: len(x) // 2], x[len(x) // 2 :]
    def combine(self, parts, labels):
        return labels[1] + labels[0]
"""
# It reverses strings up to the longest that it was taught, and copies longer ones.
LEARNER = """\
class Reverser:
    longest = 0
    def fit(self, rounds):
        self.longest = max(len(x) for examples in rounds for x, y in examples if y == x[::-1])
    def predict(self, problems):
        return [x[::-1] if len(x) <= self.longest else x for x in problems]
    def save(self, folder):
        (folder / "longest").write_text(str(self.longest))
    def load(self, folder):
        self.longest = int((folder / "longest").read_text())
"""


class Folder:
    """A user's files: a rule, a learner, and strings of digits to reverse."""

    def __init__(self, path):
        self.path, self.out = path, path / "run"
        path.mkdir()
        (path / "rule.py").write_text(RULE)
        (path / "mine.py").write_text(LEARNER)
        self.small = ["".join(x) for n in (2, 3, 4) for x in product("0127", repeat=n)]
        self.label("small.csv", self.small)
        self.unlabelled([6, 8, 12, 16])
        self.learner = ["--learner", f"{path / 'mine.py'}:Reverser"]

    def label(self, name, problems):
        with (self.path / name).open("w", newline="") as file:
            csv.writer(file).writerows([("problem", "label"), *((x, x[::-1]) for x in problems)])

    def strings(self, sizes, seed, count=100):
        rng = Random(seed)
        return sorted({"".join(rng.choices("0127", k=n)) for n in sizes for _ in range(count)})

    def unlabelled(self, sizes):
        self.large = self.strings(sizes, 0)
        (self.path / "large.txt").write_text("\n".join(self.large))

    def command(self, *flags, labelled="small.csv", unlabelled="large.txt"):
        files = ["--labelled", self.path / labelled, "--unlabelled", self.path / unlabelled]
        return "run", self.path / "rule.py", *files, *self.learner, "--out", self.out, *flags


@pytest.fixture
def folder(tmp_path, no_pictures):
    return Folder(tmp_path / "my files")
