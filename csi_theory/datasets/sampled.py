"""A dataset from a task's sampler and solver."""

import math
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cached_property, partial
from itertools import chain, cycle, islice
from random import Random
from typing import Any

from csi_theory.config.keys import Config
from csi_theory.config.schedule import Schedule, quota
from csi_theory.core.contract import Example, Formatter, Task, defines, formatter_of, require_task
from csi_theory.core.members import require_example, require_unchanged, try_rule
from csi_theory.core.proposals import Problems, Rounds, SamplerSource, require_proposer
from csi_theory.core.sizes import Size, dimensions, require_size, span, write_size
from csi_theory.core.streams import stream
from csi_theory.datasets.dataset import TRIALS, Dataset
from csi_theory.datasets.evaluation import ALL, Evaluation, Sample, all_solved, solved
from csi_theory.errors import InputError
from csi_theory.learners.protocol import LearnerFactory
from csi_theory.log import logger

MOST_PROBLEMS = 20_000_000  # training and test problems together: all are held in memory
MOST_SYMBOLS = 1_000_000_000  # the same, each counted by its size
TYPICAL = 1000  # examples of a size that one stands for in a cost estimate


class SampledDataset(Dataset):
    @cached_property
    def formatter(self) -> Formatter:
        rng = Random(0)
        for _ in range(1000):
            x = self.task.sample(self.schedule.seed[0], rng)
            require_size(self.task.size(x))
            label = self.task.solve(x) if defines(self.task, "solve") else ""
            if label is not None:
                return formatter_of(self.task, (x, label))
        return formatter_of(self.task, ("", ""))

    @cached_property
    def schedule(self) -> Schedule:
        return Schedule.of(self.config, self.task)

    @cached_property
    def source(self) -> SamplerSource:
        config = self.config
        return SamplerSource(
            problems=Problems.of(self.task),
            schedule=self.schedule.rounds,
            quota=partial(quota, config),
            seed=config.seed,
            propose=config.propose,
            refresh=config.refresh,
        )

    @cached_property
    def evaluation(self) -> Evaluation:
        return SampledEvaluation(self.task, self.config)

    def _true_seed_examples(self) -> list[Example]:
        config = self.config
        return draw_examples(self.task, self.schedule.seed, config.data.seed_examples, config.seed)

    def _candidates(self) -> list[Any]:
        """The largest come first, so that their parts are labelled too and can check them."""
        count, drawn = self.config.data.seed_examples, []
        for size in reversed(self.schedule.seed):
            drawn += draw_problems(self.task, size, count, self.config.seed)
            require_sampled_size(self.task, drawn[-1], size)
        return drawn

    def some_problems(self, count: int) -> list[Any]:
        largest = span(self.schedule.seed)[-1]
        sizes = [*self.schedule.seed, *chain(*self.task.stages([largest + 1]))]
        rng = Random(0)
        return [self.task.sample(size, rng) for size in islice(cycle(sizes), count)]

    def typical_rounds(self) -> Rounds:
        config, schedule = self.config, self.schedule
        rounds = [self._typical(schedule.seed, lambda size: config.data.seed_examples)]
        for number in range(1, config.rounds + 1):
            examples = self._typical(self.source.sizes(number), partial(quota, config))
            rounds.append(examples or rounds[0])
        return rounds

    def _typical(self, sizes: Sequence[Size], count: Callable[[Size], int]) -> list[Example]:
        examples = []
        for size in sizes:
            few = math.ceil(count(size) / TYPICAL)
            with suppress(InputError):  # no label is known at this size
                examples += draw_examples(self.task, [size], few, self.config.seed)
        return examples

    def check_settings(self) -> None:
        config, spec = self.config, self.target.spec
        try:
            require_task(self.task, ("sample",) if config.teacher else ("sample", "solve"))
        except InputError as error:
            remedy = "or else give an --unlabelled file, with either --labelled or --teacher"
            raise InputError(f"{error}, {remedy}") from None
        if 0 < config.start <= span(self.schedule.seed)[-1]:
            raise InputError(
                f"start {config.start} must lie beyond the seed sizes {config.seed_sizes}"
            )
        largest = self.schedule.largest
        if largest > spec.largest:
            raise InputError(f"sizes would reach {largest}; the limit is {spec.largest}")
        spec.check(config, largest)
        require_proposer(config.propose, self.apply_strategy(self.rule))
        self._check_memory()

    def _check_memory(self) -> None:
        config, schedule = self.config, self.schedule
        counts = [(size, config.data.seed_examples) for size in schedule.seed]
        counts += [(size, quota(config, size)) for sizes in schedule.rounds for size in sizes]
        for size in schedule.tested:
            in_slices = len(self.task.slices(size)) * config.test.slice_problems
            counts.append((size, config.test.problems + in_slices))
        problems = sum(count for _, count in counts)
        symbols = sum(count * sum(dimensions(size)) for size, count in counts)
        limits = (problems, MOST_PROBLEMS, "problems"), (symbols, MOST_SYMBOLS, "symbols")
        for amount, most, what in limits:
            if amount > most:
                raise InputError(
                    f"this run would have about {amount:,} {what} in memory; the limit is {most:,}"
                )

    def _check_with_true_labels(self, learner: LearnerFactory) -> None:
        config, task, schedule = self.config, self.task, self.schedule
        rng = Random(0)
        examples = self._check_seed(rng)
        self._check_slices()
        large = [task.sample(size, rng) for size in schedule.tested[-3:] for _ in range(TRIALS)]
        learner.check_examples(config, self.formatter, examples + [(x, None) for x in large])
        if config.strategy == "agreement":
            for number, sizes in enumerate(schedule.rounds):
                problems = [task.sample(size, rng) for size in sizes for _ in range(3)]
                self._require_several_cuts(span(schedule.trained(number)), problems)
        if config.strategy == "direct" or not schedule.rounds:
            return
        trained = span(schedule.seed)
        rule = self.rule.within(trained)
        problems = [task.sample(min(schedule.rounds[0]), rng) for _ in range(TRIALS)]
        parts = [
            part for x in problems for part in try_rule(rule, x, rng, task.solve, self.formatter)
        ]
        least = span(map(task.size, parts))[0] if parts else trained[0]
        if least < trained[0] and not learner.pads(config):
            logger.warning(f"round 1 has parts of size {least}, below the seed sizes")

    def _check_seed(self, rng: Random) -> list[Example]:
        task = self.task
        examples = []
        for size in self.schedule.seed:
            for _ in range(TRIALS):
                x = task.sample(size, rng)
                require_sampled_size(task, x, size)
                label = require_unchanged("solve", partial(task.solve, x), x)
                if label is not None:
                    require_example(self.formatter, x, label)
                    examples.append((x, label))
        if not examples:
            raise InputError(
                "the task gave None as a label at every seed size; is a return missing?"
            )
        return examples

    def _check_slices(self) -> None:
        for size in self.schedule.tested:
            for name in self.evaluation.slices(size):
                valid = isinstance(name, str) and re.fullmatch(r"\w[^\x00-\x1f]*", name)
                if name == ALL or not valid:
                    raise InputError(
                        f"a slice cannot be called {name!r}; begin with a letter or digit, and"
                        f" leave {ALL!r} to the full distribution"
                    )


def require_sampled_size(task: Task, x: Any, size: Size) -> None:
    if require_size(task.size(x)) != size:
        raise InputError(
            f"sample({write_size(size)}) gave {x!r}, whose size is {task.size(x)};"
            " define size(self, x) in the task"
        )


def draw_problems(task: Task, size: Size, count: int, seed: int) -> list[Any]:
    rng = stream(seed, "seed", size)
    return [task.sample(size, rng) for _ in range(count)]


def draw_examples(task: Task, sizes: Sequence[Size], count: int, seed: int) -> list[Example]:
    """`count` training problems of each size, less those whose labels are unknown."""
    examples = []
    for size in sizes:
        known = solved(draw_problems(task, size, count, seed), task)
        if not known:
            raise InputError(
                f"solve gave None as a label throughout the seed size {write_size(size)};"
                " is a return missing?"
            )
        examples += known
    return examples


class SampledEvaluation(Evaluation):
    """The tests are fresh draws. In a small space, training will have drawn some of them too."""

    seed_slice = ALL

    def __init__(self, task: Task, config: Config) -> None:
        self.task = task
        self._config = config
        self._drawn: dict[tuple[Size, str, str], list[Example]] = {}

    def tests(self, size: Size, name: str, count: int, purpose: str = "test") -> list[Example]:
        if (size, name, purpose) not in self._drawn:
            problems = self._draw(size, name, count, purpose)
            label = all_solved if purpose == "test" else solved
            self._drawn[size, name, purpose] = label(problems, self.task)
        return self._drawn[size, name, purpose]

    def slices(self, size: Size) -> dict[str, int]:
        count = self._config.test.slice_problems
        return dict.fromkeys(self.task.slices(size), count) if count else {}

    def unscored(self, size: Size, count: int) -> list[Any]:
        is_scored = self.tests(size, ALL, self._config.test.problems)
        return [] if is_scored else self._draw(size, ALL, count, "test")

    def samples(self, sizes: range | None, count: int, seed: int) -> dict[str, Sample]:
        stages = self.task.stages(sizes) if sizes else [Schedule.of(self._config, self.task).tested]
        return {ALL: sample_problems(self.task, list(chain(*stages)), count, seed)}

    def _draw(self, size: Size, name: str, count: int, purpose: str) -> list[Any]:
        draw = partial(self.task.sample_test, size) if name == ALL else self.task.slices(size)[name]
        rng = stream(self._config.seed, purpose, sorted(dimensions(size)), name)
        return [draw(rng) for _ in range(count)]


def sample_problems(task: Task, sizes: Sequence[Size], count: int, seed: int) -> Sample:
    problems = []
    for size in sizes:
        rng = stream(seed, "certify", size)
        problems += [task.sample_test(size, rng) for _ in range(count)]
        require_sampled_size(task, problems[-1], size)
    return Sample(problems)
