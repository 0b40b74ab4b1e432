"""An `Experiment` is all that training needs. Nothing in it knows a name, a path or a flag."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from random import Random

from csi_theory.config.keys import Config
from csi_theory.config.schedule import Schedule, quota
from csi_theory.core.contract import Example, Rule, Task, Text, text_of
from csi_theory.core.listed import ListSource
from csi_theory.core.proposals import Problems, SamplerSource, Source
from csi_theory.core.sizes import Size, covered, dimensions, require_size
from csi_theory.core.strategies import STRATEGIES
from csi_theory.learners.protocol import LearnerFactory
from csi_theory.runs.observers import Agreement, Audit, Observer, Scores
from csi_theory.runs.resolve import Setup
from csi_theory.runs.truth import Files, Solver, Truth
from csi_theory.tasks.spec import Predict


@dataclass(frozen=True)
class Experiment:
    config: Config
    problems: Source
    truth: Truth
    text: Text
    rule: Rule  # with the strategy applied
    schedule: Schedule
    learner: LearnerFactory
    observers: Sequence[Observer]


def assemble(setup: Setup, helper: Predict, observers: Sequence[Observer] = ()) -> Experiment:
    """`helper` answers for the model that the rule calls, if it calls one."""
    config, task, text = setup.config, setup.task, text_for(setup)
    truth: Truth
    if setup.data:
        truth = files = Files(task, config, setup.data)
        schedule = Schedule(sorted(files.labelled.by_size, key=dimensions), [], files.sizes)
        overlap = any(covered(size, schedule.seed) for size in files.unlabelled.by_size)
        listed = [x for x, _ in files.unlabelled.training]
        problems: Source = ListSource(listed, text.size, config.rounds, config.seed, overlap)
    else:
        schedule = Schedule.of(config, task)
        truth = Solver(task, config, schedule.seed)
        problems = SamplerSource(
            *(Problems.of(task), schedule.rounds, partial(quota, config)),
            *(config.seed, config.propose, config.refresh),
        )
    own_rule = setup.target.spec.rule(config, helper)
    rule = STRATEGIES[config.strategy](own_rule)
    watching = [
        Scores(config, truth, schedule),
        Agreement(config, truth, schedule, [own_rule]),
        Audit(truth, rule),
        *observers,
    ]
    return Experiment(config, problems, truth, text, rule, schedule, setup.learner, watching)


def text_for(setup: Setup) -> Text:
    if setup.files:
        return text_of(setup.task)
    return text_of(setup.task, _specimen(setup.task, Schedule.of(setup.config, setup.task).seed[0]))


def _specimen(task: Task, size: Size) -> Example:
    rng = Random(0)
    for x in (task.sample(size, rng) for _ in range(1000)):
        require_size(task.size(x))
        if (label := task.solve(x)) is not None:
            return x, label
    return "", ""
