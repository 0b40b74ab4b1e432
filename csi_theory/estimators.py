"""Self-improvement of any scikit-learn estimator, in one call."""

import shutil
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from csi_theory.core.contract import Rule, Task, require_rule, require_task
from csi_theory.core.sizes import Size
from csi_theory.errors import InputError
from csi_theory.learners.protocol import Machine
from csi_theory.learners.sklearn import EstimatorFactory, EstimatorLearner
from csi_theory.numerals import read_whole
from csi_theory.paths import to_path
from csi_theory.runs.run import run
from csi_theory.runs.spec import RunSpec
from csi_theory.store.results import Results, Row

__all__ = ["Improved", "improve_estimator"]

METRICS, HEATMAP = "metrics.csv", "heatmap.png"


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

    Args:
        task: samples and solves problems. Every size is scored after every round.
        rule: makes a problem's label from its parts' labels.
        estimator: a scikit-learn classifier, regressor or pipeline.
        features: turns a problem into the estimator's input.
        seed_sizes: those with true labels, as "4..8" or range(4, 9).
        step: new sizes a round, or "double".
        rounds: after the seed's.
        examples: for each size.
        seed: decides every problem and cut, and an unset `random_state`.
        strategy: "filtered", "unfiltered", "direct", "agreement" or "oracle".
        out: a folder for metrics.csv and heatmap.png.

    Returns:
        The fitted learner, and its scores by round and size.

    Raises:
        InputError: an argument cannot be used, or `out` already holds one of those files.
        RunError: a round accepts no label.

    >>> from sklearn.tree import DecisionTreeClassifier
    >>> from csi_theory.tasks import LongerRun, RunLength
    >>> improved = improve_estimator(
    ...     RunLength(), LongerRun(), DecisionTreeClassifier(), lambda x: [len(x), int(x)],
    ...     seed_sizes="1..2", step=1, rounds=1,
    ... )
    >>> improved.learner.predict(["77"])
    [('7', 2)]
    """
    require_task(task)
    require_rule(rule)
    learner = EstimatorLearner(estimator, features, read_whole(seed, "seed"))
    settings: dict[str, Any] = {"seed_sizes": seed_sizes, "step": step, "rounds": rounds}
    settings |= {"seed": seed, "strategy": strategy, "test.problems": 1000}
    settings |= {"data.seed_examples": examples, "data.examples": examples}
    spec = RunSpec.of(task, rule, learner=EstimatorFactory(learner), **settings)
    folder = None if out is None else _claim(to_path(out))
    with tempfile.TemporaryDirectory() as name:
        run(spec, Path(name), Machine())
        for file in (METRICS, HEATMAP) if folder else ():
            shutil.copy(Path(name, file), str(folder))
        return Improved(learner, Results.read(Path(name)).metrics)


def _claim(folder: Path) -> Path:
    if folder.is_file():
        raise InputError(f"{folder} is a file; out needs a folder")
    for name in (METRICS, HEATMAP):
        if (folder / name).exists():
            raise InputError(f"{folder / name} exists; delete it or choose another out")
    folder.mkdir(parents=True, exist_ok=True)
    return folder
