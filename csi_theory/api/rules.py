"""A rule without a run: it certifies any model, and labels any trainer's problems."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from types import SimpleNamespace
from typing import Any

from csi_theory.certificate import any_model
from csi_theory.certificate.issuing import Request
from csi_theory.certificate.result import Certificate
from csi_theory.config.schedule import write_range
from csi_theory.config.schema import flatten
from csi_theory.core.composing import ask_foreign
from csi_theory.core.contract import Rule, Task, require_rule, require_task
from csi_theory.core.recursion import ComposedModel, Leaves
from csi_theory.core.sizes import Size, dimensions
from csi_theory.datasets.readers import read_format
from csi_theory.errors import InputError
from csi_theory.learners.protocol import Machine
from csi_theory.numerals import read_range, read_whole
from csi_theory.paths import PathLike, Paths, to_path, to_paths
from csi_theory.targets.load import only_target
from csi_theory.targets.objects import find_targets

BATCH = 10_000  # problems whose trees of parts are in memory at one time


def certify(
    task: Task | PathLike | None,
    rule: Rule | None = None,
    model: Any = None,
    *,
    predictions: PathLike | None = None,
    sizes: str | int | range | None = None,
    problems: int = 1000,
    unlabelled: Paths = None,
    seed_sizes: str | int | range | None = None,
    labels: Paths = None,
    columns: str | Sequence[str] | None = None,
    encoding: str | None = None,
    delta: float = 0.05,
    seed: int = 0,
    assume_exact: bool = False,
    out: PathLike | None = None,
    device: str | None = None,
    threads: int = 1,
    trust_remote_code: bool = False,
    **settings: Any,
) -> Certificate:
    """Bound any model's accuracy with a rule and the true labels of small problems.

    Args:
        task: a `Task`, None for the text of data files, or a TARGET such as "reverse.py".
        rule: an exact `Rule`; left out with a TARGET.
        model: a function from a list of problems to their answers, a dict from problems to
            answers, or whatever `improve` takes as its teacher, such as "openai:MODEL".
        predictions: in place of `model`, a data file with the columns problem and prediction.
        sizes: those to certify, as "9..12" or range(9, 13). A sampler needs them.
        problems: how many a live model is asked for each size.
        unlabelled: files to draw its problems from, in place of the task's sampler.
        seed_sizes: the leaves are no larger than these. With `solve`, the default is that of
            `improve`; without, any labelled problem is a leaf.
        labels: data files with true labels.
        columns: the problem and label columns, as in "question,answer"; or a list of such texts.
        encoding: that of the files, if it is not UTF-8.
        delta: the chance that a bound fails.
        seed: decides the problems.
        assume_exact: you have proved the rule, so it needs no 100 tests, and rows that contradict
            it are wrong.
        out: a folder for leaves.csv, in which you give the labels that are lacking, and for the
            model's replies.
        device: any torch device, for a Hugging Face model.
        threads: of the CPU.
        trust_remote_code: let a Hugging Face model run the code that comes with it.
        **settings: config keys, as in `teaching={"max_tokens": 64}`.

    Returns:
        The certificate. Its `withheld` says why, if the evidence for the rule falls short.

    Raises:
        InputError: an argument or a file cannot be used.

    >>> answers = {f"{n}+{n}": 2 * n for n in range(10**11, 10**11 + 200)}
    >>> round(certify("addition:Carry", model=answers).certified, 3)
    0.985
    """
    if (model is None) == (predictions is None):
        raise InputError("give either --model or --predictions; a run has its own run.certify()")
    if unlabelled and (predictions or isinstance(model, Mapping)):
        raise InputError("predictions come with their problems; leave out --unlabelled")
    target, settings = only_target(find_targets(task, rule)), flatten(settings)
    if seed_sizes is not None:
        settings["seed_sizes"] = write_range(read_range(seed_sizes, "--seed-sizes"))
    wanted = None if sizes is None else read_range(sizes, "--sizes")
    format, folder = read_format(columns, encoding), to_path(out) if out else None
    if folder and (folder.is_file() or folder.suffix.lower() == ".csv"):
        raise InputError(f"--out needs a folder, which receives leaves.csv, and not {folder}")
    request = Request(problems, delta, seed, assume_exact, to_paths(labels), format, folder)
    request = request.checked()
    if predictions is not None:
        return any_model.certify_file(target, settings, to_path(predictions), wanted, request)
    if isinstance(model, Mapping) and not hasattr(model, "predict"):
        return any_model.certify_dict(target, settings, model, wanted, request)
    machine = Machine(device, threads, trust_remote_code=trust_remote_code)
    files = to_paths(unlabelled)
    return any_model.certify_model(target, settings, model, files, wanted, request, machine)


def compose(
    rule: Rule,
    predict: Callable[[Sequence[Any]], Sequence[Any]],
    problems: Iterable[Any],
    *,
    task: Task | None = None,
    leaf_size: Size,
    seed: int = 0,
) -> list[Any]:
    """Label problems of any size by composing a predictor's labels for their small parts.

    Args:
        rule: it is applied again to each part that is larger than `leaf_size`.
        predict: from a list of problems to a label, or None, for each. It is asked in batches,
            and once for each distinct part.
        problems: those to label.
        task: its `size` measures a problem. Without one, that is `len`.
        leaf_size: `predict` is asked about nothing larger.
        seed: decides a rule's random cuts.

    Returns:
        A label for each problem, or None where the rule rejects it or a part gets no label.

    Raises:
        InputError: an argument cannot be used, or `predict` gives too few or too many labels.

    >>> from csi_theory.tasks import Addition, Carry, Sum, exact_adder
    >>> compose(Carry(), exact_adder, [Sum("999999", "000001")], task=Addition(), leaf_size=2)
    [1000000]
    """
    task = task or Task()
    require_task(task, ())
    require_rule(rule)
    if isinstance(problems, str):
        raise InputError(f"compose takes a list of problems, as in [{problems!r:.40}]")
    problems = list(problems)
    limits = [read_whole(each, "leaf_size", 1) for each in dimensions(leaf_size)]
    sides = len(dimensions(task.size(problems[0]))) if problems else 1
    largest = tuple(limits * sides if len(limits) == 1 else limits)
    leaves = Leaves(task.size, [(1,) * len(largest), largest])

    def predict_small(parts: Sequence[Any]) -> list[Any]:
        """An atom that is too large gets no label."""
        small = [x for x in parts if leaves.can_ask(x)]
        answers = iter(ask_foreign(SimpleNamespace(predict=predict), small))
        return [next(answers) if leaves.can_ask(x) else None for x in parts]

    model = ComposedModel(SimpleNamespace(predict=predict_small), [rule], leaves, seed)
    batches = (problems[first : first + BATCH] for first in range(0, len(problems), BATCH))
    return [label for batch in batches for label in model.predict(batch)]
