"""`csi discover`."""

from typing import Any

import click

from csi_theory.cli import options
from csi_theory.cli.options import Whole, option
from csi_theory.result import Result


@click.command()
@click.argument("task", metavar="[TASK]", required=False)
@option("--seed-sizes A..B", "The sizes to use.  [default: 3..10, or all of FILE]")
@option("--labelled FILE", "Read the examples from a file.", multiple=True)
@options.file_format
@option("--seed-model RUN", "Use RUN to label missing parts.")
@option("--learner NAME", "Train this model instead.  [default: transformer]")
@option("--out RULE.py", "Write the task and the rule here.")
@option("--force", "Replace RULE.py if it exists.")
@option("--seed N", "The random seed.  [default: 0]", type=Whole(0, 2**32 - 1), default=0)
@options.remote_code
@options.trust_code
@options.as_json
@options.prints_result
def discover(**flags: Any) -> Result:
    """Find a rule from small labelled examples.

    TASK is addition, run-length, multiplication or FILE.py. With --labelled it may be left out.
    The exit status is 0 if a rule is found, and 1 if not.
    """
    from csi_theory.discovery.discover import discover

    return discover(**flags)
