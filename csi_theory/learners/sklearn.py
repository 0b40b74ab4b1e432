"""A scikit-learn estimator as a learner."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import clone, is_classifier, is_regressor
from sklearn.frozen import FrozenEstimator
from sklearn.multioutput import MultiOutputRegressor
from sklearn.utils import get_tags

from csi_theory.config.keys import Config
from csi_theory.core.contract import Example, Formatter, Progress
from csi_theory.core.values import fingerprint
from csi_theory.errors import InputError
from csi_theory.learners.protocol import LearnerFactory, Trainable
from csi_theory.store.storage import Files


class EstimatorLearner(Trainable):
    """Refits a clone of `estimator` on all rounds so far; `estimator_` is the fitted one.

    A classifier learns the index of a label in `classes_`. A regressor learns a number, or a tuple
    of numbers, and its output is rounded where the labels are integers.
    """

    def __init__(self, estimator: Any, features: Callable[[Any], Any], seed: int = 0) -> None:
        # A meta-estimator may have no `predict` until it is fitted.
        if isinstance(estimator, type) or not all(
            hasattr(estimator, method) for method in ("get_params", "fit")
        ):
            raise InputError(f"expected a scikit-learn estimator, not {estimator!r}")
        if not _is_predictor(estimator):
            raise InputError(f"{type(estimator).__name__} is neither a classifier nor a regressor")
        predictors = list(filter(_is_predictor, [estimator, *estimator.get_params().values()]))
        if any(isinstance(each, FrozenEstimator) for each in predictors):
            raise InputError("a frozen estimator cannot be refitted, so it cannot self-improve")
        # A pipeline or a search does not pass this tag on, so its members are asked too.
        self._multi_output = not all(get_tags(e).target_tags.single_output for e in predictors)
        if self._multi_output and is_classifier(estimator):
            raise InputError(
                "a classifier takes each whole label as one class, also a tuple;"
                " use one with a single output"
            )
        unseeded = [
            name
            for name, value in estimator.get_params().items()
            if name.split("__")[-1] == "random_state" and value is None
        ]
        self.estimator = clone(estimator).set_params(**dict.fromkeys(unseeded, seed % 2**32))
        self.features, self._classifies = features, is_classifier(estimator)
        self._shape: tuple[int, ...] | None = None

    def fit(self, rounds: Sequence[Sequence[Example]]) -> Iterator[Progress]:
        problems, labels = zip(*(example for kept in rounds for example in kept), strict=True)
        estimator, self._first_label = clone(self.estimator), labels[0]
        if self._classifies:
            # Keyed by content, since a label need be neither hashable nor ordered.
            classes = {fingerprint(label): label for label in labels}
            index = {key: i for i, key in enumerate(classes)}
            self.classes_ = list(classes.values())
            targets = np.array([index[fingerprint(label)] for label in labels])
        else:
            targets = _numbers(labels)
            columns = np.array(labels, dtype=object).reshape(len(labels), -1).T
            self._whole = [all(isinstance(n, Integral) for n in column) for column in columns]
            if self._multi_output:
                targets = targets.reshape(len(labels), -1)
            elif targets.ndim == 2:
                estimator = MultiOutputRegressor(estimator)
        self.estimator_ = estimator.fit(self._matrix(problems), targets)
        yield Progress(1, 1)

    def predict(self, problems: Sequence[Any]) -> list[Any]:
        if not len(problems):
            return []
        outputs = np.asarray(self.estimator_.predict(self._matrix(problems)))
        if self._classifies:
            return [self.classes_[i] for i in outputs.ravel()]
        return [self._label(row) for row in outputs.reshape(len(problems), -1)]

    def save(self) -> Files:
        return {}  # its runs are not kept

    def _label(self, row: Any) -> Any:
        if not np.isfinite(row).all():
            return None
        if isinstance(self._first_label, bool):
            return bool(row[0] >= 0.5)
        pairs = zip(row.tolist(), self._whole, strict=True)
        numbers = [round(number) if whole else number for number, whole in pairs]
        if isinstance(self._first_label, tuple | list):
            return tuple(numbers) if isinstance(self._first_label, tuple) else numbers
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


def _is_predictor(value: Any) -> bool:
    tagged = hasattr(value, "__sklearn_tags__") and not isinstance(value, type)
    return tagged and bool(is_classifier(value) or is_regressor(value))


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


@dataclass
class EstimatorFactory(LearnerFactory):
    learner: EstimatorLearner
    name: str = "scikit-learn"

    def new(
        self, config: Config, formatter: Formatter, seed_examples: Sequence[Example]
    ) -> Trainable:
        return self.learner

    def load(self, config: Config, formatter: Formatter, files: Files) -> Trainable:
        raise InputError("a scikit-learn estimator is not stored, so it cannot be loaded")
