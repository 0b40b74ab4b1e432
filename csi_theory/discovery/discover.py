"""`discover`: find a rule from small labelled examples."""

import tokenize
from collections.abc import Sequence
from pathlib import Path
from random import Random
from typing import Any

from csi_theory.core.contract import Example, Task, require_task
from csi_theory.core.sizes import dimensions
from csi_theory.datasets.data_files import FileData
from csi_theory.datasets.items import is_words
from csi_theory.datasets.readers import FileFormat, read_format, read_rows
from csi_theory.discovery import models
from csi_theory.discovery.find import find_rule
from csi_theory.discovery.report import Discovery
from csi_theory.discovery.seed import Seed
from csi_theory.discovery.writing import make_pair, write_target
from csi_theory.errors import InputError
from csi_theory.learners.protocol import Machine
from csi_theory.log import logger
from csi_theory.numerals import read_range
from csi_theory.paths import Paths, to_path, to_paths
from csi_theory.store.storage import write_file
from csi_theory.targets.load import UserFile, Words, load_file, load_targets, parse_target

SIZES, LARGEST_SEED = "3..10", 64


def discover(
    task: Task | str | Path | None = None,
    *,
    seed_sizes: str | range | None = None,
    labelled: Paths = None,
    columns: str | Sequence[str] | None = None,
    encoding: str | None = None,
    seed_model: str | Path | None = None,
    learner: Any = None,
    out: str | Path | None = None,
    force: bool = False,
    seed: int = 0,
    trust_code: bool = False,
    trust_remote_code: bool = False,
) -> Discovery:
    """Find a composition rule, using no true label above the seed sizes.

    Args:
        task: a task, the name of a built-in one, or its file. With `labelled` it may be left out.
        seed_sizes: as "3..10", the default; of a file, all sizes are used by default.
        labelled, columns, encoding: one file of examples or several, and how to read them.
        seed_model: a run whose seed model labels the parts that the file lacks.
        learner: the model to train for that instead, as in `improve`.
        out, force: a Python file for the task and the rule, and whether to replace it.
        seed: the random seed.
        trust_code, trust_remote_code: as in `open_run`, for those two models.

    Returns:
        The result. `improve` takes its `task` and `rule`, and `source` is the rule as code.

    Raises:
        InputError: if an argument or a file cannot be used.
    """
    if not (task or labelled):
        raise InputError("give a TASK, or examples with --labelled FILE")
    if not labelled and (columns or encoding or seed_model or learner):
        raise InputError("--columns, --encoding, --seed-model and --learner need --labelled")
    if seed_model and learner:
        raise InputError("give --seed-model or --learner, not both")
    sizes = read_range(seed_sizes or SIZES, "--seed-sizes")
    if sizes[-1] > LARGEST_SEED:
        raise InputError(f"--seed-sizes must rise to at most {LARGEST_SEED}")
    if out and isinstance(task, Task):
        raise InputError("out needs the task's file; for a task object, use the result's source")
    file, loaded = _load(task)
    out = to_path(out) if out else None
    if out:
        _check_out(out, force, file, loaded)
    machine = Machine(trust_code=trust_code, trust_remote_code=trust_remote_code)
    factory = None if learner is None else models.factory_for(learner, machine)

    if labelled:
        format = read_format(columns, encoding)
        task, examples, words = _read(labelled, format, loaded.task, sizes if seed_sizes else None)
        model = models.BorrowedModel(to_path(seed_model), task, machine) if seed_model else None
        known = Seed(task, examples, model=model)
    elif loaded.task is not None:
        require_task(loaded.task)
        known = Seed.sampled(loaded.task, sizes, Random(seed))
    else:
        raise InputError(f"{file} has no Task with sample and solve")
    finding = find_rule(known, Random(seed))
    if finding.needs_model:
        logger.info(f"note: {finding.reason}; training a seed model to label the rest")
        known.model = models.train(factory, known.task, examples, words, seed)
        finding = find_rule(known, Random(seed))

    result = Discovery(finding, known)
    if finding.found:
        candidate = finding.found.candidate
        result.task, result.rule = make_pair(candidate)
        result.source = write_target(candidate, _source(file) if file else "", loaded.rules.keys())
        if out:
            _check_out(out, force, file, loaded)  # it may have appeared meanwhile
            result.out, result.replaced = str(out), out.exists()
            write_file(out, result.source.encode())
    return result


def _load(task: Task | str | Path | None) -> tuple[Path | None, UserFile]:
    if not isinstance(task, str | Path):
        require_task(task or Task(), ())
        return None, UserFile(task, {}, {})
    file, name, rule = parse_target(str(task))
    if rule:
        raise InputError(f"discover takes a task and finds its own rule; leave out :{rule}")
    return file, load_file(file) if file else UserFile(load_targets(name)[0].pair()[0], {}, {})


def _source(file: Path) -> str:
    with tokenize.open(file) as opened:  # in the encoding that the file declares
        return opened.read()


def _check_out(out: Path, force: bool, file: Path | None, loaded: UserFile) -> None:
    if out.suffix != ".py" or out.is_dir():
        raise InputError(f"--out must name a Python file, as in rule.py, not {out}")
    if not out.parent.is_dir():
        raise InputError(f"{out.parent}: no such folder")
    if file:
        home = file.resolve().parent
        if out.resolve() in {file.resolve(), *(home / name for name in loaded.needed_files)}:
            raise InputError(f"{out} is part of the task; choose another --out")
        if loaded.needed_files and out.resolve().parent != home:
            raise InputError(
                f"{file} reads {min(loaded.needed_files)}, so --out must be in its folder"
            )
    if out.exists() and not force:
        raise InputError(f"{out} exists; choose another --out, or replace it with --force")


def _read(
    files: Paths, format: FileFormat, task: Task | None, sizes: range | None
) -> tuple[Task, list[Example], bool]:
    """The task, the examples of these sizes, and whether a token is a word, as in `csi run`."""
    rows = {path: read_rows(path, format, labelled=True) for path in to_paths(files)}
    words = is_words([row for own in rows.values() for row in own], task)
    task = task or (Words() if words else Task())
    items = FileData.of({"labelled": rows, "unlabelled": {}, "test": {}}, task).labelled.values()
    chosen = [i for i in items if not sizes or max(dimensions(i.size)) in sizes]
    return task, [(i.problem, i.label) for i in chosen], words
