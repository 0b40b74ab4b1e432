"""Algorithm 1 of the paper. It knows nothing of any task, learner or strategy."""

from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from typing import NamedTuple

from csi_theory.core.composing import Memo, ask
from csi_theory.core.contract import Example, Learner, Predictor, Progress, Rule, fitting
from csi_theory.core.proposals import Labelling, Problems, SamplerSource, Source
from csi_theory.core.sizes import Size
from csi_theory.errors import Stalled


class Round(NamedTuple):
    """A finished round: the learner has been trained on its examples."""

    number: int
    labelling: Labelling
    examples: list[Example]


def run_rounds(
    learner: Learner,
    rule: Rule,
    source: Source,
    examples: Sequence[Sequence[Example]],
    labellers: Iterable[Predictor] = (),
    before_fit: Callable[[int, Sequence[Example]], None] = lambda number, examples: None,
    relabel_seed: bool = False,
) -> Generator[Progress | Round, None, None]:
    """Label, train and repeat, until `source` has no more problems.

    Each of `labellers` answers in the learner's place for one round. `before_fit` is told each
    round's number and new examples. With `relabel_seed`, no round trains on the seed's labels.
    """
    rounds = list(examples)
    labellers = iter(labellers)
    while True:
        labeller = next(labellers, Memo(learner))
        labelling = source.label(rounds, rule, labeller)
        if not labelling:
            return
        kept = [(c.problem, c.label) for result in labelling.values() for c in result.accepted]
        if not kept:
            raise Stalled(_why_nothing(len(rounds), labelling))
        before_fit(len(rounds), kept)
        rounds.append(kept)
        seed, *later = source.current(rounds)
        if relabel_seed:
            seed = _relabelled(seed, labeller)
        yield from fitting(learner, [seed, *later])
        yield Round(len(rounds) - 1, labelling, kept)


def self_improve(
    learner: Learner,
    rule: Rule,
    problems: Problems,
    examples: Sequence[Sequence[Example]],
    schedule: Sequence[Sequence[Size]],
    *,
    quota: int | Callable[[Size], int],
    seed: int = 0,
    propose: str = "cut",
    labeller: Predictor | None = None,
    refresh: bool = False,
) -> Iterator[Progress | Round]:
    """The bare loop, with no scores and no run directory.

    Args:
        learner: a model that is already trained on `examples`.
        rule: makes a problem's label from the model's labels for its parts.
        problems: draws the unlabelled problems; see `Problems.of`.
        examples: (problem, label) pairs by round: `[seed_examples]` at the start, and more to
            resume at a later round.
        schedule: the new sizes of each round.
        quota: how many examples a size keeps, or a function of the size that says so.
        seed: decides every problem and cut.
        propose: "cut" a fresh problem, or "join" parts from earlier examples.
        labeller: stands in for the learner in the first round, for a seed that is only a predictor.
            It may be random, so it is asked for a part as often as the part occurs.
        refresh: draw and label afresh at all sizes so far in each round, and drop the older labels.

    Returns:
        A generator of the learner's `Progress`, and of each `Round` once it is trained.

    Raises:
        InputError: the rule cannot propose in that way, or it or `predict` returns the wrong type.
        RunError: a round accepts no label, or every problem that is drawn is reserved.

    >>> from csi_theory.tasks import LongerRun, RunLength
    >>> class Table(dict):
    ...     def predict(self, problems):
    ...         return [self.get(x) for x in problems]
    ...     def fit(self, rounds):
    ...         self.update(rounds[-1])
    >>> task = RunLength()
    >>> seed = [(x, task.solve(x)) for x in map("{:02}".format, range(100))]
    >>> (first,) = self_improve(Table(seed), LongerRun(), Problems.of(task), [seed], [[4]], quota=9)
    >>> len(first.examples), all(label == task.solve(x) for x, label in first.examples)
    (9, True)
    """
    per_size = quota if callable(quota) else lambda size: quota
    source = SamplerSource(problems, schedule, per_size, seed, propose, refresh)
    labellers = [] if labeller is None else [labeller]
    yield from run_rounds(learner, rule, source, examples, labellers)


def _relabelled(examples: Sequence[Example], model: Predictor) -> list[Example]:
    problems = [x for x, _ in examples]
    answered = zip(problems, ask(model, problems), strict=True)
    return [(x, label) for x, label in answered if label is not None]


def _why_nothing(number: int, labelling: Labelling) -> str:
    proposed = sum(result.proposed for result in labelling.values())
    unreadable = sum(result.unreadable for result in labelling.values())
    return (
        f"round {number} accepted none of {proposed:,} proposals: the rule rejected"
        f" {proposed - unreadable:,}, and {unreadable:,} had a part for which the model gave no"
        " label"
    )
