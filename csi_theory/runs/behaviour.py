"""A user's task and rule are known by what they do, so an edited comment or a move is no change.

Each round keeps some *probes*: a question to the task or the rule, with its outcome.
"""

import json
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from random import Random
from typing import Any

from csi_theory.core.composing import Oracle, compose_all, seeded_cut
from csi_theory.core.contract import Example, Predictor, Rule, defines
from csi_theory.core.sizes import Size, covered, dimensions, part_sizes, read_size, span, write_size
from csi_theory.datasets.dataset import Dataset
from csi_theory.datasets.labels import matches, same_label
from csi_theory.errors import InputError
from csi_theory.store import storage
from csi_theory.store.storage import Row
from csi_theory.tasks import BUILT_IN

PROBLEMS = 100
DRAWS = 50
STORED_LABELS = 1000
# The kinds of probe, with the members that each tries. The last two bear on the scores alone.
MEMBERS = {
    "label": "the task's solve",
    "compose": "the rule",
    "score": "the task's solve or correct",
    "sample": "the task's sample, which must depend on rng alone and not on a set's order,",
}
OF_LABELS = ("label", "compose")


def first_probes(dataset: Dataset) -> list[Row]:
    """Those that need no model."""
    seed_sizes, solve = dataset.schedule.seed, dataset.evaluation.solve

    def seed_label(x: Any) -> Any:
        return solve(x) if covered(dataset.task.size(x), seed_sizes) else None

    return take_probes(dataset, dataset.some_problems(PROBLEMS), seed_sizes, Oracle(seed_label))


def digest(dataset: Dataset) -> str:
    """Equal for the runs of one task and rule, whatever their seeds. Empty for a built-in one."""
    probes = first_probes(dataset)
    return storage.digest(json.dumps(probes).encode()) if probes else ""


def take_probes(
    dataset: Dataset, problems: Sequence[Any], sizes: Iterable[Size], model: Predictor
) -> list[Row]:
    """Of these problems, with the `model`'s answers to them and their parts."""
    if dataset.config.target in BUILT_IN:
        return []
    task = dataset.task
    probes: list[Row] = []
    if not dataset.data.unlabelled:
        probes += [{"kind": "sample", "input": write_size(size)} for size in sizes]
    for x, answer in zip(problems, model.predict(problems), strict=True):
        kind = "label" if covered(task.size(x), dataset.schedule.seed) else "score"
        probes.append({"kind": kind, "input": task.write_problem(x), "answer": _text(task, answer)})
    with suppress(Exception):  # a run need not split these problems, so its rule may fail on them
        cuts = [seeded_cut(_rule_for(dataset, x), x, 0) for x in problems]
        for x, parts, labels, _ in compose_all(dataset.rule, problems, cuts, model):
            pairs = zip(parts, labels, strict=True)
            answers = {task.write_problem(part): _text(task, label) for part, label in pairs}
            probes.append({"kind": "compose", "input": task.write_problem(x), "answers": answers})
    probes = [probe | {"outcome": _outcome(dataset, probe)} for probe in probes]
    erratic = {probe["kind"] for probe in probes if _outcome(dataset, probe) != probe["outcome"]}
    return [probe for probe in probes if probe["kind"] not in erratic]


def require_same(dataset: Dataset, probes: Iterable[Row], refusal: str) -> None:
    for probe in probes:
        if (now := _outcome(dataset, probe)) != probe["outcome"]:
            raise InputError(
                f"{refusal}: {MEMBERS[probe['kind']]} gave {probe['outcome']:.80} for"
                f" {probe['input']!r:.60}, and now gives {now:.80}"
            )


def require_seed_labels(dataset: Dataset, examples: Sequence[Example], refusal: str) -> None:
    """Where `solve` labelled the seed, it must give those labels again."""
    config, task = dataset.config, dataset.task
    if config.teacher or config.data.noise or dataset.data.labelled:
        return
    for x, label in examples[:: len(examples) // STORED_LABELS + 1]:
        now = task.solve(x)
        is_erratic = now is not None and not same_label(task, now, task.solve(x))
        if not is_erratic and (now is None or not same_label(task, now, label)):
            raise InputError(
                f"{refusal}: the task's solve gave {label!r:.80} for {x!r:.60}, and now gives"
                f" {now!r:.80}"
            )


def _outcome(dataset: Dataset, probe: Row) -> str:
    ask: Callable[[Dataset, Row], Any] = {"sample": _sample, "compose": _compose}.get(
        probe["kind"], _solve
    )
    try:
        return json.dumps(ask(dataset, probe), ensure_ascii=False)
    except Exception as error:
        return type(error).__name__


def _sample(dataset: Dataset, probe: Row) -> str:
    task, size, rng = dataset.task, read_size(probe["input"]), Random(0)
    drawn = [draw(size, rng) for draw in (task.sample, task.sample_test) for _ in range(DRAWS)]
    texts = [task.write_problem(x) for x in drawn]
    return f"{texts[0]:.40}, … ({storage.digest(json.dumps(texts).encode()):.8})"


def _solve(dataset: Dataset, probe: Row) -> list[Any]:
    task = dataset.task
    x = task.read_problem(probe["input"])
    label = task.solve(x) if defines(task, "solve") else None
    outcome: list[Any] = [_text(task, label), f"size {write_size(task.size(x))}"]
    if label is not None and probe["answer"] is not None:
        is_right = matches(task, task.read_label(probe["answer"]), label)
        outcome += [task.write_answer(label), "right" if is_right else "wrong"]
    return outcome


def _compose(dataset: Dataset, probe: Row) -> list[Any]:
    task = dataset.task

    def answer(part: Any) -> Any:
        text = probe["answers"].get(task.write_problem(part))
        return None if text is None else task.read_label(text)

    x = task.read_problem(probe["input"])
    cut = seeded_cut(_rule_for(dataset, x), x, 0)
    ((_, parts, _, label),) = compose_all(dataset.rule, [x], [cut], Oracle(answer))
    return [_text(task, label), [task.write_problem(part) for part in parts]]


def _rule_for(dataset: Dataset, x: Any) -> Rule:
    least = span(dataset.schedule.seed)[0]
    return dataset.rule.within(part_sizes(max(dimensions(dataset.task.size(x))), least))


def _text(task: Any, label: Any) -> str | None:
    return None if label is None else str(task.write_label(label))
