"""How a config becomes a task and a rule. Each built-in task's file ends with its `Spec`."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from csi_theory.config.keys import MOST_SIZE, Config
from csi_theory.core.contract import Rule, Task

Predict = Callable[[Sequence[Any]], Sequence[Any]]
CUT_KEYS = ("rule.parts", "rule.cut")


class Helper(NamedTuple):
    """The model of another task, which a rule calls to combine labels."""

    spec: "Spec"
    learned: Callable[[Config], bool]  # if not, that task's solver stands in, as an ablation
    largest: Callable[[int], int]  # the size that it is asked about, given the run's largest
    settings: Callable[[Config], Mapping[str, Any]]  # of the run that trains it


@dataclass(frozen=True)
class Spec:
    name: str
    task: Callable[[Config], Task]
    rule: Callable[[Config, Predict], Rule]  # given the helper's `predict`
    keys: Sequence[str] = ()  # the config keys that serve only the tasks that list them
    variants: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)  # of NAME:RULE
    unit: str = "size"
    largest: int = MOST_SIZE
    check: Callable[[Config, int], None] = lambda config, largest: None  # raises InputError
    helper: Helper | None = None
    caveat: Callable[[Config], str] = lambda config: ""  # on its scores
