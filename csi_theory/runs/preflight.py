"""Faults in a task, rule or learner that would spoil a run, found before any training.

`csi check` is the thorough test; this tries a few problems, at the run's own sizes.
"""

import re
from collections.abc import Sequence
from functools import partial
from random import Random
from typing import Any

from csi_theory.core.composing import compose_one, require_parts
from csi_theory.core.contract import Example, Rule, Task, Text, asks_in_turn
from csi_theory.core.members import require_example, require_text, require_unchanged
from csi_theory.core.sizes import require_size, span, write_size
from csi_theory.core.strategies import offers_several_cuts
from csi_theory.datasets.contradictions import check_rows
from csi_theory.datasets.items import Data
from csi_theory.errors import InputError
from csi_theory.runs.experiment import Experiment, assemble
from csi_theory.runs.resolve import Setup
from csi_theory.runs.truth import ALL

TRIALS = 20
MOST_ROWS = 20_000  # of a labelled file, to test the rule on


def preflight(setup: Setup) -> list[str]:
    """Raise on a fault; return lines to be shown."""
    with setup.blaming():
        helper = setup.target.exact_helper()
        experiment, rule = assemble(setup, helper), setup.target.spec.rule(setup.config, helper)
        if setup.data:
            return _try_files(setup, setup.data, experiment, rule)
        return _try_sampler(setup, experiment, rule)


def _try_files(setup: Setup, data: Data, experiment: Experiment, rule: Rule) -> list[str]:
    task, text, config = setup.task, experiment.text, setup.config
    examples = [(i.problem, i.label) for i in data.labelled.values()]
    problems = [i.problem for i in data.unlabelled.values()]
    for example in examples[:: len(examples) // TRIALS + 1]:
        require_example(text, *example)
    if config.strategy == "agreement":
        widest = span(experiment.schedule.tested)
        _check_cuts(setup, rule.within(widest), problems[:: len(problems) // 100 + 1])
    unseen = [*problems, *(i.problem for i in data.test.values())]
    remarks = setup.learner.check_examples(config, text, examples + [(x, None) for x in unseen])
    found = check_rows(task, rule, data.labelled, config.seed, MOST_ROWS)
    if found.wrong and rule.exact and config.strategy != "direct":
        raise InputError(
            f"{setup.files and setup.files.labelled}: {found.counterexample(task)}; mend the rule"
            f" or the row ({len(found.wrong):,} in all), or set exact = False in the rule"
        )
    return [str(found), *remarks]


def _try_sampler(setup: Setup, experiment: Experiment, rule: Rule) -> list[str]:
    task, text, config, schedule = setup.task, experiment.text, setup.config, experiment.schedule
    examples: list[Example] = []
    rng = Random(0)
    for size in schedule.seed:
        for x in (task.sample(size, rng) for _ in range(TRIALS)):
            if require_size(task.size(x)) != size:
                raise InputError(
                    f"sample({write_size(size)}) gave {x!r}, whose size is {task.size(x)};"
                    " define size(self, x) in the task"
                )
            if (label := require_unchanged("solve", partial(task.solve, x), x)) is not None:
                require_example(text, x, label)
                examples.append((x, label))
    if not examples:
        raise InputError("the task gave None as a label at every seed size; is a return missing?")
    for size in schedule.tested:
        for name in experiment.truth.slices(size):
            if name == ALL or not re.fullmatch(
                r"\w[^\x00-\x1f]*", name if type(name) is str else ""
            ):
                raise InputError(
                    f"a slice cannot be called {name!r}; begin with a letter or digit, and"
                    f" leave {ALL!r} to the full distribution"
                )
    large = [task.sample(size, rng) for size in schedule.tested[-3:] for _ in range(TRIALS)]
    remarks = setup.learner.check_examples(config, text, examples + [(x, None) for x in large])
    if config.strategy == "agreement":
        for number, sizes in enumerate(schedule.rounds):
            problems = [task.sample(size, rng) for size in sizes for _ in range(3)]
            _check_cuts(setup, rule.within(span(schedule.trained(number))), problems)
    if config.strategy == "direct" or not schedule.rounds:
        return remarks
    seen = span(schedule.seed)
    problems = [task.sample(min(schedule.rounds[0]), rng) for _ in range(TRIALS)]
    parts = [part for x in problems for part in _compose(task, text, rule.within(seen), x, rng)]
    least = span(map(task.size, parts))[0] if parts else seen[0]
    if least < seen[0] and not setup.learner.pads(config):
        remarks += [f"warning: round 1 has parts of size {least}, below the seed sizes"]
    return remarks


def _check_cuts(setup: Setup, rule: Rule, problems: Sequence[Any]) -> None:
    if offers_several_cuts(rule, problems, Random(0)):
        return
    remedy = "it must choose the cut with rng"
    if "rule.cut" in setup.target.spec.keys:
        remedy = (
            "widen seed_sizes" if setup.config.rule.cut == "random" else "set rule.cut = random"
        )
    raise InputError(
        f"agreement compares different cuts, but at size {write_size(setup.task.size(problems[0]))}"
        f" {type(rule).__name__} always cuts a problem the same way; {remedy}"
    )


def _compose(task: Task, text: Text, rule: Rule, x: Any, rng: Random) -> Sequence[Any]:
    """Label `x` once from true parts, and return the parts."""
    if asks_in_turn(rule):
        call = partial(compose_one, rule, x, rng, task.solve)
        _, parts, _, label = require_unchanged("compose", call, x)
    else:
        parts = require_parts(rule, require_unchanged("split", partial(rule.split, x, rng), x))
        labels, label = [task.solve(part) for part in parts], None
        if all(label is not None for label in labels) and require_unchanged(
            "accept", partial(rule.accept, parts, labels), parts, labels
        ):
            combine = partial(rule.combine_all, [parts], [labels])
            label = require_unchanged("combine", combine, parts, labels)[0]
    if label is not None:
        hint = "the rule must return the same type as solve"
        require_text("label", label, text.write_label, text.read_label, hint)
    return parts
