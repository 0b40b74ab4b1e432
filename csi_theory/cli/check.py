"""`csi check`."""

import json
import shlex
from collections.abc import Sequence
from pathlib import Path

import click

from csi_theory.checks.properties import CHECKS
from csi_theory.checks.scope import MOST_TRIALS, TRIALS, Scope
from csi_theory.cli import options
from csi_theory.cli.options import Whole, option, read_sizes
from csi_theory.core.contract import defines
from csi_theory.datasets.items import is_words, read_items
from csi_theory.datasets.readers import read_format
from csi_theory.errors import InputError
from csi_theory.targets.blame import blaming
from csi_theory.targets.load import load_targets
from csi_theory.tasks.cuts import CUTS


@click.command()
@click.argument("target")
@option("--sizes A..B", "The sizes to test.  [default: 2..64]")
@option(
    "--trials N",
    f"How many problems to try at each measured size, or from each file.  [default: {TRIALS}]",
    type=Whole(1, MOST_TRIALS),
    default=TRIALS,
)
@option("--seed N", "The seed of the trials.  [default: 0]", type=Whole(-(2**63)), default=0)
@option("--labelled FILE", "Test the rule on these rows.")
@option("--unlabelled FILE", "Test it on these problems.")
@options.file_format
@option(
    "--only CHECK",
    f"Run only this check, and measure nothing: {', '.join(CHECKS)}.",
    type=click.Choice(list(CHECKS)),
    multiple=True,
)
@option("--parts N", "How many parts a built-in rule cuts.  [default: 2]", type=Whole(2, 64))
@click.option(
    "--cut", type=click.Choice(CUTS), help="Where a built-in rule cuts.  [default: middle]"
)
@option("--merge", "For run-length, test the rule that merges across the cut.")
@options.as_json
def check(
    target: str,
    sizes: str | None,
    trials: int,
    seed: int,
    labelled: Path | None,
    unlabelled: Path | None,
    columns: Sequence[str],
    encoding: str | None,
    only: tuple[str, ...],
    parts: int | None,
    cut: str | None,
    merge: bool,
    as_json: bool,
) -> int:
    """Test a rule's properties, and measure how often it accepts and errs.

    TARGET is addition, addition:Carry, run-length, multiplication, FILE.py or FILE.py:RuleName.
    The exit status is 0 if every rule holds, and 1 if one fails.
    """
    from csi_theory.checks import report
    from csi_theory.checks.measure import CONFIDENCE

    on_files = labelled or unlabelled
    if (columns or encoding) and not on_files:
        raise InputError("--columns and --encoding need --labelled or --unlabelled")
    if sizes and on_files:
        raise InputError("the sizes are those of the files; leave out --sizes")
    walk = None if sizes is None else read_sizes(sizes)
    flags = {"rule.parts": parts, "rule.cut": cut, "rule.merge": merge, "data.long_runs": merge}
    settings = {key: value for key, value in flags.items() if value}
    targets = load_targets(target)
    file = targets[0].file
    format = read_format(columns, encoding)
    rows = options.read_data(labelled, format, labelled=True) if labelled else []
    more = options.read_data(unlabelled, format) if unlabelled else []
    if file and on_files and is_words(rows or more):
        settings["model.codec"] = "words"
    reports = []
    with blaming(file):
        task = targets[0].pair(settings)[0]
        if on_files:
            known = read_items(labelled, rows, task) if labelled else {}
            unknown = read_items(unlabelled, more, task, labelled=False) if unlabelled else {}
            scope = Scope.of_files(known, unknown, trials, seed)
        elif defines(task, "sample"):
            scope = Scope.of(task, walk, trials, seed)
        else:
            raise InputError(
                f"{target} has no task with a method sample, so give its problems with"
                " --labelled or --unlabelled"
            )
        for each in targets:
            cuts = "rule.cut" in each.spec.keys
            recut = each.pair(settings | {"rule.cut": "random"})[1] if cuts else None
            reports.append(report.examine(task, each.pair(settings)[1], scope, only, recut))

    def replay(rule: str, check: str) -> str:
        flags = {
            "--only": check if check in CHECKS else None,
            "--sizes": walk and f"{walk[0]}..{walk[-1]}",
            "--seed": seed,
            "--trials": None if trials == TRIALS else trials,
            "--labelled": labelled,
            "--unlabelled": unlabelled,
            "--encoding": encoding,
            "--parts": parts,
            "--cut": cut,
        }
        name = f"{file}:{rule}" if file else target
        words = ["csi", "check", f"./{name}" if name.startswith("-") else name]
        for flag, value in flags.items():
            if value is not None:
                words += [flag, str(value)]
        for pair in columns:
            words += ["--columns", pair]
        return shlex.join([*words, "--merge"] if merge else words)

    holds = all(found.holds for found in reports)
    if as_json:
        document = {
            "target": target,
            "holds": holds,
            "sizes": [scope.sizes[0], scope.sizes[-1]],
            "trials": trials,
            "seed": seed,
            "confidence": CONFIDENCE,
            "rules": [report.as_json(found, replay) for found in reports],
        }
        click.echo(json.dumps(document, indent=2, allow_nan=False))
    else:
        failing_first = sorted(reports, key=lambda found: found.holds)
        click.echo("\n\n\n".join(report.as_text(found, replay) for found in failing_first))
    return 0 if holds else 1
