"""Self-improvement of any scikit-learn estimator, in one call."""

import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from csi_theory.config.keys import Config
from csi_theory.config.schedule import write_range
from csi_theory.config.schema import build
from csi_theory.config.settings import StoredConfig
from csi_theory.core.contract import Rule, Task, require_rule, require_task
from csi_theory.core.sizes import Size
from csi_theory.datasets.sampled import SampledDataset
from csi_theory.errors import InputError
from csi_theory.extras import importing
from csi_theory.learners.sklearn import EstimatorFactory, EstimatorLearner
from csi_theory.runs.experiment import Experiment
from csi_theory.runs.observers import Scores
from csi_theory.runs.recorder import Recorder
from csi_theory.runs.reporter import Reporter
from csi_theory.runs.run import train
from csi_theory.store import storage
from csi_theory.store.directory import RunDirectory
from csi_theory.store.results import Results, Row
from csi_theory.targets.load import Target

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
    settings = {
        "target": type(task).__name__,
        "preset": "scikit-learn",  # for the title of the heatmap
        "seed_sizes": write_range(seed_sizes),
        "step": step,
        "rounds": rounds,
        "seed": seed,
        "strategy": strategy,
        "data.seed_examples": examples,
        "data.examples": examples,
    }
    config = build(Config, settings)
    learner = EstimatorLearner(estimator, features, config.seed)
    dataset = SampledDataset(Target.of(config.target, task, rule), config)
    experiment = Experiment(dataset, EstimatorFactory(learner))
    folder = None if out is None else _claim(Path(out).expanduser())
    with tempfile.TemporaryDirectory() as name:
        directory = RunDirectory(Path(name))
        with directory.claim(StoredConfig(config, ())):
            train(experiment, [rule], Recorder(dataset, directory, [Scores(dataset)], Reporter()))
        results = Results.read(directory.path)
        if folder:
            storage.write_file(folder / METRICS, (directory.path / METRICS).read_bytes())
            with importing("paper_figs"):
                from paper_figs.one_run import draw_run
            draw_run(results, folder)
    return Improved(learner, results.metrics)


def _claim(folder: Path) -> Path:
    if folder.is_file():
        raise InputError(f"{folder} is a file; out needs a folder")
    for name in (METRICS, HEATMAP):
        if (folder / name).exists():
            raise InputError(f"{folder / name} exists; delete it or choose another out")
    folder.mkdir(parents=True, exist_ok=True)
    return folder
