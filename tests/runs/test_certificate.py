"""The certificate's bounds, against the exact accuracy of generated models on generated tasks."""

from itertools import accumulate, product
from random import Random
from statistics import fmean

import pytest
from hypothesis import HealthCheck, Phase, example, given, settings
from hypothesis import strategies as st
from scipy.stats import binom, binomtest, hypergeom

from csi_theory import Rule, Task, improve
from csi_theory.certificate.bounds import pooled_bound
from csi_theory.datasets.items import Item
from csi_theory.datasets.split import held_out_rows

DELTA, TRIALS, PROBLEMS = 0.1, 15, 30


def strings(size):
    return ["".join(x) for x in product("01", repeat=size)]


class Ones(Task):
    """There are only 256 problems of size 8."""

    def sample(self, size, rng):
        return "".join(rng.choices("01", k=size))

    def solve(self, x):
        return x.count("1")

    def join(self, left, right):
        return left + right

    def spoil(self, label):
        """A wrong label, which `correct` lets pass if it can."""
        return label + 1


class Tolerant(Ones):
    def solve(self, x):
        return float(x.count("1"))

    def correct(self, prediction, truth):
        return abs(prediction - truth) <= 0.5

    def spoil(self, label):
        return label + 0.4


class Peak(Ones):
    def solve(self, x):
        heights = list(accumulate((2 * int(bit) - 1 for bit in x), initial=0))
        return heights[-1], max(heights)

    def correct(self, prediction, truth):
        return prediction[1] == truth[1]

    def join(self, left, right):
        return left[0] + right[0], max(left[1], left[0] + right[1])

    def spoil(self, label):
        return 0, label[1]


class Halves(Rule):
    def __init__(self, task):
        self.put_together = task.join

    def split(self, x, rng):
        return x[: len(x) // 2], x[len(x) // 2 :]

    def combine(self, parts, labels):
        return self.put_together(*labels)


class InTurn(Halves):
    def compose(self, x, rng):
        (left,) = yield [x[: len(x) // 2]]
        (right,) = yield [x[len(x) // 2 :]]
        return self.put_together(left, right)


class Picky(Halves):
    def accept(self, parts, labels):
        return parts[0][-1] + parts[1][0] != "11"


class Model:
    def __init__(self, task, kind, rate):
        self.task, self.kind, self.rate = task, kind, rate

    def answer(self, x):
        task, unlucky = self.task, Random(x).random() < self.rate
        if self.kind == "self-consistent":
            if len(x) > 4:
                return task.join(self.answer(x[: len(x) // 2]), self.answer(x[len(x) // 2 :]))
            return task.spoil(task.solve(x)) if unlucky else task.solve(x)
        wrong = {
            "random": len(x) > 4 and unlucky,
            "constant": len(x) > 4,
            "right only if short": len(x) > 8,
        }
        return task.solve("1" * 99) if wrong[self.kind] else task.solve(x)

    def predict(self, problems):
        return [self.answer(x) for x in problems]

    def fit(self, rounds):
        pass

    def save(self, folder):
        pass

    def load(self, folder):
        pass


def train(folder, task, rule, model, skewed_file):
    """A run of the seed round alone, and all the problems that its certificate speaks for."""
    options = {"learner": model, "out": folder / "run", "rounds": 0, "test.problems": 5}
    if not skewed_file:
        options |= {"seed_sizes": "2..4", "data.seed_examples": 5}
        return improve(task, rule, **options), strings(8)
    rng = Random(0)
    problems = sorted({*strings(8), *(task.sample(n, rng) for n in [*range(9, 33)] * 6)})
    short = [x for n in (2, 3, 4) for x in strings(n)]
    rows = "".join(f'{x},"{task.write_label(task.solve(x))}"\n' for x in short)
    (folder / "short.csv").write_text("problem,label\n" + rows)
    (folder / "long.txt").write_text("\n".join(problems))
    options |= {"labelled": folder / "short.csv", "unlabelled": folder / "long.txt"}
    items = {x: Item(x, None, len(x), 0) for x in problems}
    return improve(task, rule, **options), [row.problem for row in held_out_rows(items, task)]


@pytest.mark.usefixtures("no_pictures")
@settings(
    max_examples=8,
    derandomize=True,
    database=None,
    deadline=None,
    phases=[Phase.explicit, Phase.generate],
    suppress_health_check=list(HealthCheck),
)
@given(
    task=st.sampled_from([Ones(), Tolerant(), Peak()]),
    form=st.sampled_from([Halves, InTurn, Picky]),
    kind=st.sampled_from(["random", "constant", "self-consistent"]),
    rate=st.floats(0.05, 1),
    skewed_file=st.booleans(),
)
@example(task=Peak(), form=Halves, kind="self-consistent", rate=1, skewed_file=False)
@example(task=Tolerant(), form=InTurn, kind="self-consistent", rate=0.7, skewed_file=False)
@example(task=Ones(), form=Picky, kind="random", rate=0.5, skewed_file=False)
@example(task=Ones(), form=Halves, kind="right only if short", rate=0, skewed_file=True)
def test_each_bound_is_on_the_wrong_side_in_at_most_delta_of_trials(
    tmp_path_factory, task, form, kind, rate, skewed_file
):
    model = Model(task, kind, rate)
    run, problems = train(tmp_path_factory.mktemp("run"), task, form(task), model, skewed_file)
    accuracy = fmean(task.correct(model.answer(x), task.solve(x)) for x in problems)
    sizes = None if skewed_file else range(8, 9)
    options = {"sizes": sizes, "problems": PROBLEMS, "delta": DELTA, "assume_exact": True}
    rows = [run.certify(seed=seed, **options).to_dict()["all"] for seed in range(TRIALS)]
    by_chance = binom.ppf(0.999, TRIALS, DELTA)
    assert sum(row["certified"] > accuracy for row in rows) <= by_chance
    assert sum(row["upper"] < accuracy for row in rows) <= by_chance
    if form is not Picky:  # and they say something
        assert fmean(row["upper"] - row["certified"] for row in rows) < 0.4


def test_the_bound_is_clopper_and_pearsons():
    assert pooled_bound(90, 100, 0.05) == pytest.approx(binomtest(90, 100).proportion_ci(0.9).low)


@pytest.mark.parametrize("delta", [0.05, 0.5])
@pytest.mark.parametrize("drawn", [1, 5, 20, 39])
def test_the_bound_holds_exactly_for_draws_without_replacement(delta, drawn):
    bounds = [pooled_bound(hits, drawn, delta) for hits in range(drawn + 1)]
    for right in range(41):
        too_high = [hits for hits, bound in enumerate(bounds) if bound > right / 40]
        assert hypergeom.pmf(too_high, 40, right, drawn).sum() <= delta + 1e-12
