"""Certify a model that csi did not train: a file or dict of its predictions, or the live model."""

from collections.abc import Mapping, Sequence
from copy import copy
from dataclasses import replace
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from csi_theory.certificate.issuing import Answered, Basis, Request, issue
from csi_theory.certificate.leaves import read_leaves
from csi_theory.certificate.prover import Prover
from csi_theory.certificate.result import Certificate
from csi_theory.config.keys import Config
from csi_theory.config.schedule import Schedule
from csi_theory.core.composing import Memo
from csi_theory.core.contract import Task, defines
from csi_theory.core.sizes import Size, dimensions
from csi_theory.core.values import plain_number
from csi_theory.datasets import split
from csi_theory.datasets.evaluation import ALL, Sample
from csi_theory.datasets.files import sample_rows
from csi_theory.datasets.items import is_words, merge_items, read_item, read_items
from csi_theory.datasets.readers import TextRow, read_rows
from csi_theory.datasets.sampled import sample_problems
from csi_theory.errors import InputError
from csi_theory.learners.protocol import Machine
from csi_theory.learners.teachers import open_teacher
from csi_theory.log import logger
from csi_theory.store.directory import REPLIES
from csi_theory.targets.load import Target
from csi_theory.text import normalise


def certify_file(
    target: Target, settings: Mapping[str, Any], file: Path, sizes: range | None, request: Request
) -> Certificate:
    rows = read_rows(file, request.format, label_column="prediction")
    config, task = _configure(target, settings, rows)
    items = [read_item(file, row, task) for row in rows]
    chosen = [i for i, item in enumerate(items) if _is_among(item.size, sizes)]
    drawn = Sample([items[i].problem for i in chosen], len(chosen) / len(items))
    answered = Answered(drawn, [rows[i].label for i in chosen], [rows[i].line for i in chosen])
    basis = _basis(target, settings, config, drawn)
    return _issue(basis, answered, request._replace(problems=None))


def certify_dict(
    target: Target,
    settings: Mapping[str, Any],
    predictions: Mapping[Any, Any],
    sizes: range | None,
    request: Request,
) -> Certificate:
    texts = [TextRow(0, x, None) for x in predictions if isinstance(x, str)]
    config, task = _configure(target, settings, texts)
    pairs = [(_as_problem(task, x), answer) for x, answer in predictions.items()]
    chosen = [(x, answer) for x, answer in pairs if _is_among(task.size(x), sizes)]
    drawn = Sample([x for x, _ in chosen], len(chosen) / max(len(pairs), 1))
    answered = Answered(drawn, [plain_number(answer) for _, answer in chosen])
    basis = _basis(target, settings, config, drawn)
    return _issue(basis, answered, request._replace(problems=None))


def certify_model(
    target: Target,
    settings: Mapping[str, Any],
    model: Any,
    files: Sequence[Path],
    sizes: range | None,
    request: Request,
    machine: Machine,
) -> Certificate:
    """On problems from the unlabelled `files`, or else from the task's sampler."""
    assert request.problems
    rows = {file: read_rows(file, request.format) for file in files}
    config, task = _configure(target, settings, list(chain(*rows.values())))
    if files:
        items = merge_items((read_items(f, rows[f], task, labelled=False) for f in files), task)
        drawn = sample_rows(split.all_rows(items), sizes, request.problems, request.seed)
    elif sizes and defines(task, "sample"):
        drawn = sample_problems(
            task, list(chain(*task.stages(sizes))), request.problems, request.seed
        )
    else:
        raise InputError(
            "give problems with --unlabelled FILE, or --sizes A..B for the task's sample"
        )
    # Both may refuse, so they come before the model is paid.
    basis = _basis(target, settings, config, drawn)
    read_leaves(request.out, request.labels, request.format, basis.task)
    # Replies outlive this call only in a folder that the user names: a served model can be
    # retrained, and still go by its name.
    with TemporaryDirectory() as temporary:
        cache = (request.out or Path(temporary)) / REPLIES
        teacher = open_teacher(model, basis.task, config.teaching, machine, cache)
        answers = Memo(teacher).predict(drawn.problems)
    if any(answer is None for answer in answers):
        logger.warning(f"some problems got no answer: {teacher.describe_failures()}")
    return _issue(basis, Answered(drawn, answers), request)


def _configure(
    target: Target, settings: Mapping[str, Any], rows: Sequence[TextRow]
) -> tuple[Config, Task]:
    """As in a run, the text decides whether a size counts words or characters."""
    task = target.spec.task(target.config(settings))
    problems = [row._replace(label=None) for row in rows]
    config = target.config(settings, {"data.words": is_words(problems, task)})
    return config, target.spec.task(config)


def _as_problem(task: Task, x: Any) -> Any:
    """A problem that is not a string may be given as its text."""
    if not isinstance(x, str):
        return x
    if defines(task, "sample") and isinstance(task._type_example[0], str):
        return x
    try:
        return task.read_problem(normalise(x))
    except ValueError as error:
        raise InputError(f"the problem {x[:40]!r} cannot be read: {error}") from None


def _is_among(size: Size, sizes: range | None) -> bool:
    return not sizes or max(dimensions(size)) in sizes


def _issue(basis: Basis, answered: Answered, request: Request) -> Certificate:
    certificate = issue(basis, {ALL: answered}, request)
    if request.out:
        certificate.write(request.out)
    return certificate


def _basis(target: Target, settings: Mapping[str, Any], config: Config, drawn: Sample) -> Basis:
    task = target.spec.task(config)
    if not drawn.problems:
        raise InputError("there is no problem of these sizes")
    leaf_sizes = Schedule.of(replace(config, rounds=0), task).seed
    if "seed_sizes" not in settings and not defines(task, "solve"):
        # Any label that the user gives is a leaf, and the smallest parts are asked for.
        leaf_sizes = list({task.size(x) for x in drawn.problems})
        leaf_sizes.append(1 if isinstance(leaf_sizes[0], int) else (1,) * len(leaf_sizes[0]))
    basis = Basis(task, target.rules(config, target.exact_helper()), leaf_sizes)
    if defines(task, "solve") and not defines(task, "sample"):
        basis.task = _reading_like_solve(basis, drawn.problems)
    return basis


def _reading_like_solve(basis: Basis, problems: Sequence[Any]) -> Task:
    """With no sampler, it takes a solved problem to tell the label 12 from the text '12'."""
    prover, task = Prover(basis.task, basis.rules, {*basis.leaf_sizes}, {}), copy(basis.task)
    for x in problems:
        (label,) = prover.predict([x])
        if label is not None:
            vars(task).update(_type_example=(x, label))
            break
    return task
