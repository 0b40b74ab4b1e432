"""Certify a stored run, size by size, and keep the leaves that a person has yet to label."""

from collections.abc import Callable, Sequence
from itertools import count
from pathlib import Path
from typing import Any

from csi_theory.config.keys import Config
from csi_theory.config.schema import build
from csi_theory.core.composing import Memo
from csi_theory.core.contract import Rule, Task, require_rule
from csi_theory.core.sizes import Size, covered, dimensions
from csi_theory.datasets.items import Items, read_items
from csi_theory.datasets.readers import COLUMNS, read_rows
from csi_theory.errors import InputError
from csi_theory.runs.certificate import Tally, resolve_all
from csi_theory.runs.open import Run
from csi_theory.store import storage
from csi_theory.tables import csv_bytes
from csi_theory.targets.blame import blaming
from csi_theory.targets.load import Target, load_target

LEAVES = "leaves"


def certify(
    run: Run,
    rule: str | None = None,
    sizes: range | None = None,
    problems: int = 1000,
    seed: int = 0,
    labels: Sequence[Path] = (),
    progress: Callable[[Size], None] = lambda size: None,
) -> dict[Size, Tally]:
    """`rule` names another exact rule, and `labels` are files with true labels of leaves."""
    target, dataset = _target(run, rule), run.experiment.dataset
    with blaming(target.file), run.experiment.blaming():
        rules = _rules(run, target)
        truth, seed_sizes, task = dataset.truth, dataset.schedule.seed, dataset.task
        given = _read_leaves([*_leaf_files(run.path), *labels], task)

        def true_label(x: Any) -> Any:
            if (item := given.get(task.write_problem(x))) and item.label is not None:
                return item.label
            return truth.solve(x) if covered(task.size(x), seed_sizes) else None

        wanted = dataset.schedule.tested
        if sizes and not run.config.data_hash:
            wanted = [size for stage in task.stages(sizes) for size in stage]
        tallies, model = {}, Memo(run.model)
        for size in wanted:
            if sizes and max(dimensions(size)) not in sizes:
                continue
            if drawn := truth.held_out(size, problems, seed):
                progress(size)
                tallies[size] = Tally()
                for found in resolve_all(drawn, rules, truth, seed_sizes, model, seed):
                    tallies[size].add(found, true_label, task.correct)
    if not tallies:
        raise InputError("the run has no held-out problem of these sizes")
    return tallies


def _target(run: Run, rule: str | None) -> Target:
    own = run.experiment.target
    if rule is None:
        return own
    if rule.lower() in map(str.lower, own.spec.variants):
        rule = f"{own.spec.name}:{rule}"
    other = load_target(rule)
    if other.file is None and not isinstance(run.experiment.dataset.task, type(other.pair()[0])):
        raise InputError(f"the rule of {rule} does not suit a run of {run.config.target}")
    return other


def _rules(run: Run, target: Target) -> list[Rule]:
    """The rule, and for a built-in one the same with random cuts, to try where it rejects."""
    config = run.config if target is run.experiment.target else build(Config, target.settings)
    rules = target.rules(config, target.exact_helper())
    require_rule(rules[0])
    if not rules[0].exact:
        raise InputError(
            f"{type(rules[0]).__name__} sets exact = False, so it certifies nothing;"
            " name an exact rule with --rule"
        )
    return rules


def _leaf_files(folder: Path) -> list[Path]:
    return sorted(folder.glob(f"{LEAVES}*.csv"))


def _read_leaves(files: Sequence[Path], task: Task) -> Items:
    found: Items = {}
    for file in files:
        rows = read_rows(file)
        blank = read_items(file, (row for row in rows if row.label is None), task, labelled=False)
        labelled = read_items(file, (row for row in rows if row.label is not None), task)
        for text, item in labelled.items():
            earlier = found.get(text, item).label
            if earlier is not None and not task.correct(item.label, earlier):
                raise InputError(f"{file}: line {item.line}: an earlier file gives another label")
        found = blank | found | labelled
    return found


def ask_for_labels(run: Run, leaves: Sequence[Any]) -> tuple[int, list[Path]]:
    """How many leaves lack labels, and the files that list them. No file is ever rewritten."""
    with run.experiment.blaming():
        texts = dict.fromkeys(map(run.text.write_problem, leaves))
        listed = _read_leaves(_leaf_files(run.path), run.experiment.dataset.task)
    if new := [text for text in texts if text not in listed]:
        names = (run.path / f"{LEAVES}{f'-{n}' * (n > 1)}.csv" for n in count(1))
        # A leading space keeps a spreadsheet from taking the text for a formula.
        rows = ({"problem": " " * (text[0] in "=+-@") + text} for text in new)
        storage.write_file(next(n for n in names if not n.exists()), csv_bytes(rows, COLUMNS))
    return len(texts), _leaf_files(run.path)
