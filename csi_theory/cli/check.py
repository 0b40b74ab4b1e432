"""`csi check`."""

from typing import Any

import click

from csi_theory.checks.properties import CHECKS
from csi_theory.checks.scope import TRIALS
from csi_theory.cli import options
from csi_theory.cli.options import Whole, option
from csi_theory.result import Result


@click.command()
@click.argument("target")
@option("--sizes A..B", "The sizes to test.  [default: 2..64]")
@option(
    "--trials N",
    f"How many problems to try at each measured size, or from each file.  [default: {TRIALS}]",
    type=Whole(1),
    default=TRIALS,
)
@option("--seed N", "The seed of the trials.  [default: 0]", type=Whole(-(2**63)), default=0)
@option("--labelled FILE", "Test the rule on these rows.", multiple=True)
@option("--unlabelled FILE", "Test it on these problems.", multiple=True)
@options.file_format
@option(
    "--only CHECK",
    f"Run only this check, and measure nothing: {', '.join(CHECKS)}.",
    multiple=True,
)
@option("--parts N", "How many parts a built-in rule cuts.  [default: 2]", type=Whole(2, 64))
@option("--cut CUT", "Where a built-in rule cuts: middle, random or unbalanced.  [default: middle]")
@option("--merge", "For run-length, test the rule that merges across the cut.")
@options.as_json
@options.prints_result
def check(target: str, **flags: Any) -> Result:
    """Test a rule's properties, and measure how often it accepts and errs.

    TARGET is addition, addition:Carry, run-length, multiplication, FILE.py or FILE.py:RuleName.
    The exit status is 1 if a check fails, and otherwise 0.
    """
    from csi_theory.checks.check import check

    return check(target, **flags)
