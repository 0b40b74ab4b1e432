"""`csi check`."""

import json
import shlex
import sys
from contextlib import redirect_stdout
from functools import partial

import click

from csi_theory.checks.properties import CHECKS
from csi_theory.checks.search import Outcome
from csi_theory.checks.trial import TRIALS, Scope
from csi_theory.cli.options import read_sizes
from csi_theory.numerals import read_whole
from csi_theory.targets.load import load_targets
from csi_theory.tasks.cuts import CUTS


@click.command()
@click.argument("target")
@click.option("--sizes", metavar="A..B", help="Sizes to walk.  [default: 2..64]")
@click.option("--trials", metavar="N", help=f"Problems a measured size.  [default: {TRIALS}]")
@click.option("--seed", type=int, default=0, show_default=True, help="Seed of the trials.")
@click.option(
    "--only",
    type=click.Choice(list(CHECKS)),
    metavar="CHECK",
    multiple=True,
    help=f"Run this check and measure nothing: {', '.join(CHECKS)}.",
)
@click.option("--parts", type=click.IntRange(2, 64), help="Parts of a built-in rule.  [default: 2]")
@click.option("--cut", type=click.Choice(CUTS), help="Cut of a built-in rule.  [default: middle]")
@click.option("--merge", is_flag=True, help="Run-length: the rule that merges across the cut.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
def check(
    target: str,
    sizes: str | None,
    trials: str | None,
    seed: int,
    only: tuple[str, ...],
    parts: int | None,
    cut: str | None,
    merge: bool,
    as_json: bool,
) -> int:
    """Property-test and measure rules. Exit 0 if they hold, 1 if not.

    TARGET is addition, run-length, multiplication, FILE.py or FILE.py:RuleName.
    """
    from csi_theory.checks import report
    from csi_theory.checks.measure import CONFIDENCE

    walk = None if sizes is None else read_sizes(sizes)
    count = TRIALS if trials is None else read_whole(trials, "--trials")
    flags = {"rule.parts": parts, "rule.cut": cut, "rule.merge": merge, "data.long_runs": merge}
    settings = {key: value for key, value in flags.items() if value}
    targets, reports = load_targets(target), []
    loaded = targets[0]
    with redirect_stdout(sys.stderr):  # what a user's code prints is no result
        for each in targets:
            task, rule = each.pair(settings)
            cuts = "rule.cut" in each.spec.keys
            recut = each.pair(settings | {"rule.cut": "random"})[1] if cuts else None
            scope = Scope.of(task, walk, count, seed)
            reports.append(report.examine(task, rule, scope, only, recut))

    def replay(rule: str, outcome: Outcome) -> str:
        first, last = outcome.replay_sizes[0], outcome.replay_sizes[-1]
        flags = {
            "--only": outcome.check if outcome.check in CHECKS else None,
            "--sizes": first if first == last else f"{first}..{last}",
            "--seed": seed,
            "--trials": None if count == TRIALS else count,
            "--parts": parts,
            "--cut": cut,
        }
        words = [str(w) for flag in flags.items() if flag[1] is not None for w in flag]
        words += ["--merge"] * merge
        name = f"{loaded.file}:{rule}" if loaded.file else target
        return shlex.join(["csi", "check", f"./{name}" if name[0] == "-" else name, *words])

    holds = all(found.holds for found in reports)
    if as_json:
        document = {
            "target": target,
            "holds": holds,
            "sizes": [scope.sizes[0], scope.sizes[-1]],
            "trials": count,
            "seed": seed,
            "confidence": CONFIDENCE,
            "rules": [report.as_json(found, partial(replay, found.rule)) for found in reports],
        }
        click.echo(json.dumps(document, indent=2, allow_nan=False))
    else:
        click.echo("\n\n\n".join(report.as_text(r, partial(replay, r.rule)) for r in reports))
    return 0 if holds else 1
