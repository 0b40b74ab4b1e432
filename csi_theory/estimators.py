"""Self-improvement of any scikit-learn estimator, in one call."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from numbers import Integral, Real
from pathlib import Path
from typing import Any, Literal

import numpy as np
from scipy import sparse
from sklearn.base import clone, is_classifier, is_regressor
from sklearn.multioutput import MultiOutputRegressor

from csi_theory import plugins
from csi_theory.checks.search import require_contract
from csi_theory.core.contract import Example, Progress, Rule, Task
from csi_theory.core.loop import Round, self_improve
from csi_theory.core.proposals import Problems
from csi_theory.core.sizes import Size, read_size, write_size
from csi_theory.core.strategies import STRATEGIES
from csi_theory.errors import InputError
from csi_theory.runs import evaluation, storage
from csi_theory.runs.config import Config
from csi_theory.runs.results import Results, Row, write_table
from csi_theory.runs.schedule import Schedule
from csi_theory.runs.schema import build

__all__ = ["Improved", "improve_estimator"]

METRICS, HEATMAP = "metrics.csv", "heatmap.png"


class EstimatorLearner:
    """Refits a clone of `estimator` on all rounds so far; `estimator_` is the fitted one.

    A classifier learns the index of a label in `classes_`. A regressor learns a number, or a tuple
    of numbers, and its output is rounded where the labels are integers.
    """

    def __init__(self, estimator: Any, features: Callable[[Any], Any], seed: int = 0) -> None:
        if isinstance(estimator, type) or not all(
            hasattr(estimator, method) for method in ("get_params", "fit", "predict")
        ):
            raise InputError(f"expected a scikit-learn estimator, not {estimator!r}")
        if not (is_classifier(estimator) or is_regressor(estimator)):
            raise InputError(f"{type(estimator).__name__} is neither a classifier nor a regressor")
        unseeded = [
            name
            for name, value in estimator.get_params().items()
            if name.split("__")[-1] == "random_state" and value is None
        ]
        self.estimator = clone(estimator).set_params(**dict.fromkeys(unseeded, seed % 2**32))
        self.features = features
        self._shape: tuple[int, ...] | None = None

    def fit(self, rounds: Sequence[Sequence[Example]]) -> Iterator[Progress]:
        problems, labels = zip(*(example for kept in rounds for example in kept), strict=True)
        estimator, self._specimen = clone(self.estimator), labels[0]
        if is_classifier(estimator):
            # Keyed by repr, since a label need be neither hashable nor ordered.
            classes = {repr(label): label for label in labels}
            index = {key: i for i, key in enumerate(classes)}
            self.classes_ = list(classes.values())
            targets = np.array([index[repr(label)] for label in labels])
        else:
            targets = _numbers(labels)
            columns = np.array(labels, dtype=object).reshape(len(labels), -1).T
            self._whole = [all(isinstance(n, Integral) for n in column) for column in columns]
            if targets.ndim == 2:
                estimator = MultiOutputRegressor(estimator)
        self.estimator_ = estimator.fit(self._matrix(problems), targets)
        yield Progress(1, 1)

    def predict(self, problems: Sequence[Any]) -> list[Any]:
        if not len(problems):
            return []
        outputs = np.asarray(self.estimator_.predict(self._matrix(problems)))
        if is_classifier(self.estimator):
            return [self.classes_[i] for i in outputs.ravel()]
        return [self._label(row) for row in outputs.reshape(len(problems), -1)]

    def _label(self, row: Any) -> Any:
        if not np.isfinite(row).all():
            return None
        if isinstance(self._specimen, bool):
            return bool(row[0] >= 0.5)
        pairs = zip(row.tolist(), self._whole, strict=True)
        numbers = [round(number) if whole else number for number, whole in pairs]
        if isinstance(self._specimen, tuple | list):
            return tuple(numbers) if isinstance(self._specimen, tuple) else numbers
        return numbers[0]

    def _matrix(self, problems: Sequence[Any]) -> Any:
        rows = [self.features(x) for x in problems]
        if isinstance(rows[0], str | dict):
            return rows  # for a pipeline that begins with a vectoriser
        if sparse.issparse(rows[0]):
            return sparse.vstack(rows, format="csr")
        rows = [np.atleast_1d(row) for row in rows]
        self._shape = self._shape or rows[0].shape
        for x, row in zip(problems, rows, strict=True):
            if row.shape != self._shape:
                raise InputError(
                    f"features gave {row.size} values for {x!r} and {np.prod(self._shape)} for"
                    " another problem; it must give equally many at every size"
                )
        return np.stack(rows)


def _numbers(labels: Sequence[Any]) -> Any:
    def width(label: Any) -> int:
        items = label if isinstance(label, tuple | list) else [label]
        return len(items) if all(isinstance(item, Real) for item in items) else 0

    first = width(labels[0])
    for label in labels:
        if not first or width(label) != first:
            raise InputError(
                f"a regressor needs numbers, or equally long tuples of them, as labels, not"
                f" {label!r}; use a classifier"
            )
    return np.array(labels, dtype=float)


@dataclass(frozen=True)
class Improved:
    """The learner after the last round, and the rows of metrics.csv."""

    learner: EstimatorLearner
    metrics: list[Row]

    def accuracy(self, round: int = -1) -> dict[Size, float]:
        """By size, after a round: 0 is the seed, and -1 the last."""
        number = range(self.metrics[-1]["round"] + 1)[round]
        return {r["size"]: r["correct"] / r["total"] for r in self.metrics if r["round"] == number}


def improve_estimator(
    task: Task,
    rule: Rule,
    estimator: Any,
    features: Callable[[Any], Any],
    *,
    seed_sizes: Sequence[int] | str,
    step: int | Literal["double"],
    rounds: int,
    examples: int = 1000,
    seed: int = 0,
    strategy: str = "filtered",
    out: str | Path | None = None,
) -> Improved:
    """Fit a clone of `estimator` to true labels at `seed_sizes`, then self-improve it.

    Each round adds `step` sizes, with `examples` examples of each. Every size is scored after every
    round, on held-out problems. The folder `out` gets metrics.csv and heatmap.png.
    """
    require_contract(task, rule)
    settings = {
        "target": type(task).__name__,
        "preset": "scikit-learn",  # for the title of the heatmap
        "seed_sizes": _as_text(seed_sizes),
        "step": step,
        "rounds": rounds,
        "seed": seed,
        "strategy": strategy,
        "data.examples": examples,
    }
    config = build(Config, settings)
    schedule = Schedule.of(config, task)
    learner = EstimatorLearner(estimator, features, config.seed)
    folder = None if out is None else _claim(Path(out).expanduser())
    tests, metrics = evaluation.Tests(task, config.seed), list[Row]()

    def score(number: int) -> None:
        rows = tests.score(learner, schedule.tested, config.test.problems)
        metrics.extend({"round": number, **row, "size": read_size(row["size"])} for row in rows)

    quota = config.data.examples
    seed_data = evaluation.seed_examples(task, schedule.seed, quota, config.seed)
    list(learner.fit([seed_data]))
    score(0)
    worst = evaluation.worst_accuracy(row for row in metrics if row["size"] in schedule.seed)
    if warning := evaluation.weak_seed_warning(worst):
        warnings.warn(warning, stacklevel=2)

    for event in self_improve(
        learner,
        STRATEGIES[config.strategy](rule),
        Problems.of(task),
        [seed_data],
        schedule.rounds,
        quota=quota,
        seed=config.seed,
    ):
        if isinstance(event, Round):
            score(event.number)

    if folder:
        _write(folder, config, schedule, tests, metrics)
    return Improved(learner, metrics)


def _as_text(sizes: Sequence[int] | str) -> str:
    if isinstance(sizes, str | int):
        return str(sizes)
    if not len(sizes) or list(sizes) != list(range(sizes[0], sizes[-1] + 1)):
        raise InputError(f"seed_sizes must be consecutive, as in range(4, 9), not {sizes!r}")
    return f"{sizes[0]}..{sizes[-1]}"


def _claim(folder: Path) -> Path:
    if folder.is_file():
        raise InputError(f"{folder} is a file; out needs a folder")
    for name in (METRICS, HEATMAP):
        if (folder / name).exists():
            raise InputError(f"{folder / name} exists; delete it or choose another out")
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def _write(
    folder: Path, config: Config, schedule: Schedule, tests: evaluation.Tests, metrics: list[Row]
) -> None:
    written = [row | {"size": write_size(row["size"])} for row in metrics]
    storage.write_file(folder / METRICS, write_table("metrics", written))
    first = {size: number for number in range(config.rounds + 1) for size in schedule.new(number)}
    sizes = [
        {"size": size, "round": number, "trained_whole": tests.holdout.trained_whole(size)}
        for size, number in first.items()
    ]
    results = Results(config, metrics, curve=[], counts=[], rounds=[], sizes=sizes)
    plugins.load("draw_run")(results, folder / HEATMAP)
