"""The evaluator of rules: it runs a rule on a batch, with one `predict` for each wave of questions.

A rule has `split` and `combine`, or the generator `compose`. Here both become the same `Steps`.
"""

from collections.abc import Callable, Generator, Hashable, Mapping, Sequence, Set
from copy import deepcopy
from functools import partial
from itertools import islice
from random import Random
from typing import Any, NamedTuple

from csi_theory.core.contract import Parts, Predictor, Rule, asks_in_turn
from csi_theory.core.values import fingerprint, plain_number, same
from csi_theory.errors import InputError

MOST_WAVES = 2500

Steps = Generator[Parts, Sequence[Any], Any]  # yields parts, is sent their labels, returns a label
Cut = Callable[[], Steps]  # one way to compose one problem; each call starts it afresh


class Composition(NamedTuple):
    problem: Any
    parts: Parts  # all that was asked
    part_labels: Sequence[Any]
    label: Any  # None if it is rejected

    @property
    def unreadable(self) -> bool:
        return any(label is None for label in self.part_labels)


class _Accepted(NamedTuple):
    """Left for `combine_all`, which takes the whole batch at once."""

    parts: Parts
    labels: Sequence[Any]


def start(rule: Rule, x: Any, rng: Random) -> Steps:
    """The steps of either form of rule. They draw from `rng` as they go."""
    steps = rule.compose(x, rng) if asks_in_turn(rule) else Rule.compose(rule, x, rng)
    if not isinstance(steps, Generator):
        raise InputError("compose must be a generator, as in: labels = yield [left, right]")
    return steps


def draw_cut(rule: Rule, x: Any, rng: Random) -> Cut:
    """Every draw from `rng` is made now, so the order in which cuts are run changes nothing."""
    if asks_in_turn(rule):
        return seeded_cut(rule, x, rng.getrandbits(64))
    return cut_into(rule, rule.split(x, rng))


def seeded_cut(rule: Rule, x: Any, seed: int) -> Cut:
    return lambda: start(rule, x, Random(seed))


def cut_into(rule: Rule, parts: Parts) -> Cut:
    return partial(_ask_at_once, rule, parts)


def _ask_at_once(rule: Rule, parts: Parts) -> Steps:
    labels = yield parts
    return _Accepted(parts, labels) if rule.accept(parts, labels) else None


def first_question(cut: Cut) -> Hashable:
    """What tells two cuts of one problem apart."""
    return fingerprint(list(next(cut(), ())))


def is_atom(x: Any, parts: Parts) -> bool:
    """Whether `x` is its own only part."""
    return len(parts) == 1 and same(parts[0], x)


def compose_all(
    rule: Rule, problems: Sequence[Any], cuts: Sequence[Cut], model: Predictor
) -> list[Composition]:
    """Advance all cuts together. As a rule, a part with no label rejects its problem."""
    steps = [cut() for cut in cuts]
    parts: list[Any] = [[] for _ in cuts]
    labels: list[list[Any]] = [[] for _ in cuts]
    results: dict[int, Any] = {}
    replies: dict[int, Any] = dict.fromkeys(range(len(cuts)))
    takes_none = takes_missing_labels(rule)
    for _ in range(MOST_WAVES + 1):
        questions = {}
        for i, reply in replies.items():
            try:
                questions[i] = require_parts(rule, steps[i].send(reply))
            except StopIteration as stop:
                results[i] = stop.value
        if not questions:
            break
        wave = [part for asked in questions.values() for part in asked]
        answers = iter(ask(model, wave))
        replies = {}
        for i, asked in questions.items():
            reply = list(islice(answers, len(asked)))
            parts[i] += asked
            labels[i] += reply
            if takes_none or all(label is not None for label in reply):
                replies[i] = reply
    else:
        raise endless(problems[min(questions)])

    accepted = {i: result for i, result in results.items() if isinstance(result, _Accepted)}
    if accepted:
        splits = [each.parts for each in accepted.values()]
        combined = rule.combine_all(splits, [each.labels for each in accepted.values()])
        for i, split, label in zip(accepted, splits, combined, strict=True):
            parts[i] = split  # the rule's own object, which may hold more than the parts
            results[i] = label
    return [Composition(x, parts[i], labels[i], results.get(i)) for i, x in enumerate(problems)]


def takes_missing_labels(rule: Rule) -> bool:
    return getattr(rule, "takes_missing_labels", False)


def compose_one(rule: Rule, x: Any, rng: Random, answer: Callable[[Any], Any]) -> Composition:
    return compose_all(rule, [x], [draw_cut(rule, x, rng)], Oracle(answer))[0]


def require_parts(rule: Rule, parts: Any) -> Parts:
    if isinstance(parts, str):  # `split` may return a string, whose characters are the parts
        valid = not asks_in_turn(rule)
    else:
        valid = hasattr(parts, "__getitem__") and hasattr(parts, "__len__") and len(parts) > 0
    if not valid:
        verb = "compose must yield" if asks_in_turn(rule) else "split must return"
        raise InputError(f"{verb} a tuple or list of parts, not {parts!r:.60}")
    return parts  # type: ignore[no-any-return]


def ask(model: Predictor, problems: Sequence[Any]) -> Sequence[Any]:
    answer = model.predict(problems) if problems else []
    remedy = "it must return a list with a label, or None, for each"
    if isinstance(answer, Mapping | Set):
        raise InputError(f"predict gave a {type(answer).__name__} for the problems; {remedy}")
    is_list = hasattr(answer, "__iter__") and not isinstance(answer, str)
    labels = list(answer) if is_list else []
    if len(labels) != len(problems):
        count = f"{len(labels):,} labels for {len(problems):,} problems"
        raise InputError(f"predict gave {count}; {remedy}")
    return labels


def ask_foreign(model: Predictor, problems: Sequence[Any]) -> list[Any]:
    """`ask` for a user's model, which may edit a problem in place, or give numpy's numbers."""
    return [plain_number(label) for label in ask(model, [deepcopy(x) for x in problems])]


def answering(steps: Steps, answer: Callable[[Parts], Steps]) -> Steps:
    """`steps`, with each question put to the generator `answer`, which may return None."""
    labels = None
    for _ in range(MOST_WAVES + 1):
        try:
            parts = steps.send(labels)  # type: ignore[arg-type]
        except StopIteration as stop:
            return stop.value
        labels = yield from answer(parts)
        if labels is None:
            return None
    raise endless(parts)


def endless(subject: Any) -> InputError:
    return InputError(
        f"the rule was still asking after {MOST_WAVES:,} waves of questions about"
        f" {subject!r:.60}; compose must come to a return"
    )


class Memo:
    """Asks `model` once for each distinct problem."""

    def __init__(self, model: Predictor) -> None:
        self._model = model
        self._labels: dict[Hashable, Any] = {}

    def predict(self, problems: Sequence[Any]) -> list[Any]:
        keys = [fingerprint(x) for x in problems]
        new = {key: x for key, x in zip(keys, problems, strict=True) if key not in self._labels}
        labels = ask(self._model, list(new.values()))
        self._labels.update(zip(new, labels, strict=True))
        return [self._labels[key] for key in keys]


class Oracle(NamedTuple):
    """A function of one problem, as a predictor."""

    answer: Callable[[Any], Any]

    def predict(self, problems: Sequence[Any]) -> list[Any]:
        return [self.answer(x) for x in problems]
