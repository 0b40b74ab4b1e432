import csv
from collections import Counter

import pytest
from scipy import sparse
from sklearn.calibration import CalibratedClassifierCV
from sklearn.cluster import KMeans
from sklearn.ensemble import ExtraTreesRegressor, StackingClassifier
from sklearn.feature_extraction import DictVectorizer
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import BayesianRidge, LogisticRegression, MultiTaskLasso, Ridge
from sklearn.multioutput import MultiOutputClassifier, MultiOutputRegressor, RegressorChain
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.semi_supervised import SelfTrainingClassifier
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from csi_theory import Task
from csi_theory.errors import InputError
from csi_theory.estimators import improve_estimator
from csi_theory.learners.sklearn import EstimatorLearner
from csi_theory.tasks import Multiplication, Schoolbook, exact_adder
from tests.checks.rules import InTwo, Parity, Xor


class DigitSum(Task):
    def sample(self, size, rng):
        return "".join(rng.choices("012", k=size))

    def solve(self, x):
        return sum(map(int, x))


class Add(InTwo):
    def combine(self, parts, labels):
        return labels[0] + labels[1]


class Tally(DigitSum):
    """A string label, which `Add` concatenates."""

    def solve(self, x):
        return "|" * x.count("1")


class Counts(DigitSum):
    def solve(self, x):
        return x.count("1"), x.count("2")


class AddEach(InTwo):
    def combine(self, parts, labels):
        return tuple(map(sum, zip(*labels, strict=True)))


def counts(x):
    return x.count("1"), x.count("2")


def improve(task=None, rule=None, estimator=None, features=counts, **options):
    options = {"seed_sizes": range(4, 7), "step": 3, "rounds": 1, "examples": 400} | options
    estimator = DecisionTreeRegressor() if estimator is None else estimator
    return improve_estimator(task or DigitSum(), rule or Add(), estimator, features, **options)


def test_composing_teaches_a_tree_what_direct_labelling_cannot():
    """A tree cannot predict a sum that it has not seen, so its own labels never grow."""
    options = {"seed_sizes": "4..8", "step": "double", "rounds": 2, "examples": 1000}
    filtered, direct = improve(**options), improve(strategy="direct", **options)
    assert filtered.accuracy(0) == direct.accuracy(0)
    assert filtered.accuracy(0)[32] < 0.05
    assert filtered.accuracy()[32] > 0.9
    assert direct.accuracy()[32] < 0.05


@pytest.mark.parametrize(
    ("task", "rule", "estimator", "features"),
    [
        (DigitSum(), Add(), DecisionTreeClassifier(), counts),
        (Tally(), Add(), DecisionTreeClassifier(), lambda x: x.count("1")),
        (Counts(), AddEach(), DecisionTreeClassifier(), counts),
        (Counts(), AddEach(), BayesianRidge(), counts),
        (DigitSum(), Add(), make_pipeline(DictVectorizer(), Ridge()), Counter),
    ],
)
def test_labels_come_back_as_the_task_gives_them(task, rule, estimator, features):
    result = improve(task, rule, estimator, features, seed_sizes=[3, 4], step=2)
    assert min(result.accuracy().values()) > 0.9
    assert repr(result.learner.predict(["012112"])) == repr([task.solve("012112")])


FITTED = DecisionTreeClassifier().fit([[0, 0], [1, 0]], [1, -1])


@pytest.mark.parametrize(
    ("estimator", "solve"),
    [
        (StackingClassifier([("tree", DecisionTreeClassifier())], cv=2), lambda x: -min(x[0], 1)),
        (SelfTrainingClassifier(DecisionTreeClassifier()), lambda x: -min(x[0], 1)),
        (CalibratedClassifierCV(DecisionTreeClassifier(), cv=2), lambda x: -min(x[0], 1)),
        (make_pipeline(FrozenEstimator(StandardScaler().fit([[0, 0], [2, 2]])), Ridge()), sum),
        (MultiOutputRegressor(Ridge()), tuple),
        (MultiOutputRegressor(Ridge()), sum),
        (RegressorChain(Ridge()), tuple),
        (MultiTaskLasso(0.001), tuple),
        (make_pipeline(StandardScaler(), MultiTaskLasso(0.001)), tuple),
    ],
    ids=lambda value: type(value).__name__,
)
@pytest.mark.filterwarnings("ignore:y contains no unlabeled")
def test_meta_estimators_train(estimator, solve):
    problems = [(a, b) for a in range(4) for b in range(4)]
    learner = EstimatorLearner(estimator, list)
    list(learner.fit([[(x, solve(x)) for x in problems * 4]]))
    assert learner.predict(problems) == list(map(solve, problems))


def test_sparse_features():
    rows = {(a, b): sparse.csr_array([[a, b]]) for a in range(9) for b in range(9)}
    result = improve(None, None, Ridge(), lambda x: rows[counts(x)], seed_sizes=[3, 4], step=1)
    assert result.accuracy()[5] == 1


def test_true_labels_above_the_seed_never_reach_the_estimator():
    class Poisoned(DigitSum):
        def solve(self, x):
            return super().solve(x) if len(x) <= 6 else -1

    honest, poisoned = improve(), improve(Poisoned())
    problems = ["222222222", "121212121", "000000000"]
    assert poisoned.learner.predict(problems) == honest.learner.predict(problems)
    assert poisoned.accuracy()[9] == 0 < honest.accuracy()[9]


def test_the_estimator_is_cloned_and_seeded():
    estimator = ExtraTreesRegressor(n_estimators=2)
    first, second = (improve(estimator=estimator, examples=40, seed=5, rounds=0) for _ in range(2))
    assert first.metrics == second.metrics
    assert first.learner.estimator_.random_state == 5
    assert estimator.random_state is None
    assert not hasattr(estimator, "estimators_")


def test_a_weak_seed_draws_a_warning(caplog):
    improve(Parity(), Xor(), LogisticRegression(), rounds=0)
    assert "too weak" in caplog.text


def test_out_gets_the_table_and_the_heatmap_and_is_not_overwritten(tmp_path):
    result = improve(out=tmp_path / "tree")
    with (tmp_path / "tree" / "metrics.csv").open() as file:
        rows = list(csv.DictReader(file))
    assert list(rows[0])[:5] == ["round", "size", "slice", "correct", "total"]
    assert rows == [{key: str(value) for key, value in row.items()} for row in result.metrics]
    assert len(rows) == 2 * 6
    assert (tmp_path / "tree" / "heatmap.png").read_bytes().startswith(b"\x89PNG")
    with pytest.raises(InputError, match=r"metrics\.csv exists"):
        improve(out=tmp_path / "tree")


def test_sizes_may_be_shapes():
    result = improve(
        Multiplication(),
        Schoolbook(exact_adder),
        DecisionTreeClassifier(),
        lambda x: [int(factor) for factor in x.longer_first()],
        seed_sizes="1",
        step=1,
        examples=2000,
    )
    assert result.accuracy()[1, 1] == 1
    assert set(result.accuracy()) == {(1, 1), (2, 1), (1, 2)}


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"estimator": Ridge}, "expected a scikit-learn estimator"),
        ({"estimator": KMeans()}, "neither a classifier nor a regressor"),
        ({"estimator": FrozenEstimator(FITTED)}, "frozen estimator cannot be refitted"),
        ({"estimator": CalibratedClassifierCV(FrozenEstimator(FITTED))}, "frozen estimator"),
        ({"estimator": MultiOutputClassifier(FITTED)}, "use one with a single output"),
        ({"task": Tally()}, "use a classifier"),
        ({"features": lambda x: list(map(int, x))}, "equally many at every size"),
        ({"seed_sizes": (4, 8)}, "rising range"),
        ({"step": 0}, "step must be"),
        ({"rounds": -1}, "rounds must be"),
        ({"examples": 0}, "examples must be"),
        ({"strategy": "filter"}, "strategy must be"),
    ],
)
def test_bad_arguments_are_refused(options, cause):
    with pytest.raises(InputError, match=cause):
        improve(**options)
