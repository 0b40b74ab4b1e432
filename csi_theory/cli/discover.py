"""`csi discover`."""

import json
import tokenize
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from random import Random

import click

from csi_theory.cli import options
from csi_theory.cli.options import UserPath, Whole, option
from csi_theory.config.keys import Config
from csi_theory.config.schedule import read_range
from csi_theory.core.contract import Example, Task, require_task
from csi_theory.core.sizes import dimensions, span
from csi_theory.datasets.items import is_words, read_items
from csi_theory.datasets.readers import FileFormat, read_format
from csi_theory.errors import InputError
from csi_theory.learners.protocol import Machine
from csi_theory.store.storage import write_file
from csi_theory.targets.blame import blaming
from csi_theory.targets.load import UserFile, Words, load_file, parse_target
from csi_theory.tasks import BUILT_IN

SIZES, LARGEST_SEED = "3..10", 64


@click.command()
@click.argument("target", metavar="[TASK]", required=False)
@option("--seed-sizes A..B", f"The sizes to use.  [default: {SIZES}, or all of FILE]")
@option("--labelled FILE", "Read the examples from a file.")
@options.file_format
@option("--seed-model RUN", "Use RUN to label missing parts.")
@option("--learner NAME", "Train this model instead.  [default: transformer]")
@option("--out RULE.py", "Write the task and the rule here.", type=UserPath())
@option("--force", "Replace RULE.py if it exists.")
@option("--seed N", "The random seed.  [default: 0]", type=Whole(0, 2**32 - 1), default=0)
@options.as_json
def discover(
    target: str | None,
    seed_sizes: str | None,
    labelled: Path | None,
    columns: Sequence[str],
    encoding: str | None,
    seed_model: Path | None,
    learner: str | None,
    out: Path | None,
    force: bool,
    seed: int,
    as_json: bool,
) -> int:
    """Find a rule from small labelled examples.

    TASK is addition, run-length, multiplication or FILE.py. With --labelled it may be left out.
    The exit status is 0 if a rule is found, and 1 if not.
    """
    from csi_theory.discovery import discovery, models, report
    from csi_theory.discovery.seed import Seed
    from csi_theory.discovery.writing import write_target
    from csi_theory.learners.registry import make_factory

    if not (target or labelled):
        raise InputError("give a TASK, or examples with --labelled FILE")
    if not labelled and (columns or encoding or seed_model or learner):
        raise InputError("--columns, --encoding, --seed-model and --learner need --labelled")
    if seed_model and learner:
        raise InputError("give --seed-model or --learner, not both")
    sizes = _read_sizes(seed_sizes or SIZES) if seed_sizes or not labelled else None
    file, loaded = _load(target)
    if out:
        _check_out(out, force, file, loaded)
    factory = make_factory(learner, Machine()) if learner else None

    with blaming(file, factory.file if factory else None):
        if labelled:
            format = read_format(columns, encoding)
            task, examples, words = _read(labelled, format, loaded.task, sizes)
            model = models.BorrowedModel(seed_model, task) if seed_model else None
            known = Seed(task, examples, model=model)
        elif sizes and loaded.task is not None:
            require_task(loaded.task)
            known = Seed.sampled(loaded.task, sizes, Random(seed))
        else:
            raise InputError(f"{file} has no Task with sample and solve")
        result = discovery.discover(known, Random(seed))
        if result.needs_model:
            click.echo(f"note: {result.reason}; training a seed model to label the rest", err=True)
            factory = factory or make_factory(Config.learner, Machine())
            known.model = models.train(factory, task, examples, words, seed)
            result = discovery.discover(known, Random(seed))
        source = None
        if result.found:
            theirs = _source(file) if file else ""
            source = write_target(result.found.candidate, theirs, loaded.rules.keys())

    reach = span(known.sizes)
    answers = report.describe(result) | {"source": source, "out": None, "replaced": False}
    answers |= {"seed_sizes": [reach[0], reach[-1]], "seed_model": known.model is not None}
    if out and source:
        _check_out(out, force, file, loaded)  # it may have appeared meanwhile
        answers |= {"out": str(out), "replaced": out.exists()}
        write_file(out, source.encode())
    click.echo(json.dumps(answers, indent=2) if as_json else report.as_text(answers))
    return 0 if result.found else 1


def _read_sizes(text: str) -> range:
    with suppress(InputError):
        sizes = read_range(text)
        if sizes[-1] <= LARGEST_SEED:
            return sizes
    raise InputError(f"--seed-sizes must rise to at most {LARGEST_SEED}, as in 3..10, not {text!r}")


def _load(target: str | None) -> tuple[Path | None, UserFile]:
    if not target:
        return None, UserFile(None, {}, {})
    file, name, rule = parse_target(target)
    if rule:
        raise InputError(f"discover takes a task and finds its own rule; leave out :{rule}")
    return file, load_file(file) if file else UserFile(BUILT_IN[name].task(Config()), {}, {})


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
        if out.resolve() in {file.resolve(), *(home / name for name in loaded.beside)}:
            raise InputError(f"{out} is part of the task; choose another --out")
        if loaded.beside and out.resolve().parent != home:
            raise InputError(f"{file} reads {min(loaded.beside)}, so --out must be in its folder")
    if out.exists() and not force:
        raise InputError(f"{out} exists; choose another --out, or replace it with --force")


def _read(
    file: Path, format: FileFormat, task: Task | None, sizes: range | None
) -> tuple[Task, list[Example], bool]:
    """The task, the examples of these sizes, and whether a token is a word, as in `csi run`."""
    rows = options.read_data(file, format, labelled=True)
    words = is_words(rows, task)
    task = task or (Words() if words else Task())
    items = read_items(file, rows, task).values()
    chosen = [i for i in items if not sizes or max(dimensions(i.size)) in sizes]
    return task, [(i.problem, i.label) for i in chosen if i.label is not None], words
