"""`csi check`."""

import json
import shlex
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import click

from csi_theory.checks.properties import CHECKS
from csi_theory.checks.scope import MOST_TRIALS, TRIALS, Scope
from csi_theory.cli import options
from csi_theory.cli.options import UserPath, Whole, read_sizes
from csi_theory.core.contract import require_task
from csi_theory.datasets.items import is_words, read_items
from csi_theory.datasets.readers import read_columns, read_rows
from csi_theory.errors import InputError
from csi_theory.targets.blame import blaming
from csi_theory.targets.load import load_targets
from csi_theory.tasks.cuts import CUTS

if TYPE_CHECKING:
    from csi_theory.checks.search import Outcome


@click.command()
@click.argument("target")
@click.option("--sizes", metavar="A..B", help="Sizes to walk.  [default: 2..64]")
@click.option(
    "--trials",
    type=Whole(1, MOST_TRIALS),
    default=TRIALS,
    help=f"Problems a measured size, or a file.  [default: {TRIALS}]",
)
@click.option("--seed", type=Whole(-(2**63)), default=0, help="Seed of the trials.  [default: 0]")
@click.option("--labelled", type=UserPath(), metavar="FILE", help="Test the rule on these rows.")
@click.option("--unlabelled", type=UserPath(), metavar="FILE", help="And on these problems.")
@options.columns
@click.option(
    "--only",
    type=click.Choice(list(CHECKS)),
    metavar="CHECK",
    multiple=True,
    help=f"Run this check and measure nothing: {', '.join(CHECKS)}.",
)
@click.option("--parts", type=Whole(2, 64), help="Parts of a built-in rule.  [default: 2]")
@click.option("--cut", type=click.Choice(CUTS), help="Cut of a built-in rule.  [default: middle]")
@click.option("--merge", is_flag=True, help="Run-length: the rule that merges across the cut.")
@options.as_json
def check(
    target: str,
    sizes: str | None,
    trials: int,
    seed: int,
    labelled: Path | None,
    unlabelled: Path | None,
    columns: str | None,
    only: tuple[str, ...],
    parts: int | None,
    cut: str | None,
    merge: bool,
    as_json: bool,
) -> int:
    """Property-test and measure rules. Exit 0 if they hold, 1 if not.

    TARGET is addition, addition:Carry, run-length, multiplication, FILE.py or FILE.py:RuleName.
    """
    from csi_theory.checks import report
    from csi_theory.checks.measure import CONFIDENCE

    if not labelled and (unlabelled or columns):
        raise InputError("--unlabelled and --columns need --labelled")
    if labelled and sizes:
        raise InputError("the sizes are those of the files; leave out --sizes")
    walk = None if sizes is None else read_sizes(sizes)
    flags = {"rule.parts": parts, "rule.cut": cut, "rule.merge": merge, "data.long_runs": merge}
    settings = {key: value for key, value in flags.items() if value}
    targets, reports = load_targets(target), []
    file = targets[0].file
    rows = read_rows(labelled, read_columns(columns), labelled=True) if labelled else []
    more = read_rows(unlabelled, read_columns(columns)) if unlabelled else []
    if file and rows and is_words(rows):
        settings["model.codec"] = "words"
    with blaming(file):
        task = targets[0].pair(settings)[0]
        if labelled:
            known = read_items(labelled, rows, task)
            unknown = read_items(unlabelled, more, task, labelled=False) if unlabelled else {}
            scope = Scope.of_files(known, unknown, trials, seed)
        else:
            try:
                require_task(task)
            except InputError as error:
                raise InputError(f"{error}, or else give a --labelled file") from None
            scope = Scope.of(task, walk, trials, seed)
        for each in targets:
            cuts = "rule.cut" in each.spec.keys
            recut = each.pair(settings | {"rule.cut": "random"})[1] if cuts else None
            reports.append(report.examine(task, each.pair(settings)[1], scope, only, recut))

    def replay(rule: str, outcome: "Outcome") -> str:
        flags = {
            "--only": outcome.check if outcome.check in CHECKS else None,
            "--sizes": walk and f"{walk[0]}..{walk[-1]}",
            "--seed": seed,
            "--trials": None if trials == TRIALS else trials,
            "--labelled": labelled,
            "--unlabelled": unlabelled,
            "--columns": columns,
            "--parts": parts,
            "--cut": cut,
        }
        words = [str(w) for flag in flags.items() if flag[1] is not None for w in flag]
        words += ["--merge"] * merge
        name = f"{file}:{rule}" if file else target
        return shlex.join(["csi", "check", f"./{name}" if name[0] == "-" else name, *words])

    holds = all(found.holds for found in reports)
    if as_json:
        document = {
            "target": target,
            "holds": holds,
            "sizes": [scope.sizes[0], scope.sizes[-1]],
            "trials": trials,
            "seed": seed,
            "confidence": CONFIDENCE,
            "rules": [report.as_json(found, partial(replay, found.rule)) for found in reports],
        }
        click.echo(json.dumps(document, indent=2, allow_nan=False))
    else:
        click.echo("\n\n\n".join(report.as_text(r, partial(replay, r.rule)) for r in reports))
    return 0 if holds else 1
