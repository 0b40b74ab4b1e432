"""How a config becomes a task and a rule. Each built-in task's file ends with its `Spec`."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from csi_theory.config.keys import MOST_SIZE, Config, TestOptions
from csi_theory.config.schema import settings_of
from csi_theory.core.contract import Rule, Task

Predict = Callable[[Sequence[Any]], Sequence[Any]]
LEARNED, EXACT = "learned", "exact"


@dataclass(frozen=True)
class SliceOptions(TestOptions):
    more_slices: bool = False  # score the slices beyond the paper's


class Helper(NamedTuple):
    """The model of another task, which a rule calls to combine labels.

    The config key `name` is LEARNED, or EXACT where that task's solver stands in as an ablation.
    """

    name: str
    spec: "Spec"
    largest: Callable[[int], int]  # the size that it is asked about, given the run's largest
    settings: Callable[[Any], Mapping[str, Any]]  # of the run that trains it, beyond the preset's

    def is_learned(self, config: Config) -> bool:
        return bool(getattr(config, self.name) == LEARNED)


@dataclass(frozen=True)
class Spec:
    """Its functions take an instance of `config`."""

    name: str
    task: Callable[[Any], Task]
    rule: Callable[[Any, Predict], Rule]  # given the helper's `predict`
    config: type[Config] = Config
    defaults: Callable[[Any], Mapping[str, Any]] = lambda asked: {}  # in place of the preset's
    variants: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)  # of NAME:RULE
    unit: str = "size"
    largest: int = MOST_SIZE
    check: Callable[[Any, int], None] = lambda config, largest: None  # raises InputError
    helper: Helper | None = None
    caveat: Callable[[Any], str] = lambda config: ""  # on its scores

    @property
    def keys(self) -> set[str]:
        """Those of its config that other tasks may lack."""
        return settings_of(self.config()).keys() - settings_of(Config()).keys()
