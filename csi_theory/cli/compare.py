"""`csi compare`."""

from typing import Any

import click

import csi_theory
from csi_theory.cli.options import option, prints_result
from csi_theory.cli.run import experiment_options, keywords
from csi_theory.cli.sweep import sweep_options
from csi_theory.result import Result


@click.command()
@experiment_options
@option("--seeds 0,1,2", "The random seeds, as a list or a range.  [default: 0..2]", multiple=True)
@option(
    "--methods NAME,...",
    "What to compare with filtered.  [default: seed, direct, unfiltered, leaves, inference, matched"
    " and oracle]",
    multiple=True,
)
@sweep_options
@prints_result
def compare(target: str, pairs: dict[str, Any], **flags: Any) -> Result:
    """Compare the method with every baseline, and write the table for a paper.

    TARGET and the flags that describe a run are those of `csi run`, except that --strategy adds
    one more method, such as agreement. --out receives table.md, table.tex, table.csv and
    compare.png. To resume an interrupted comparison, repeat its command. For example:

    \b
      csi compare addition --dry-run
      csi compare addition --seeds 0..2 --out out/main
    """
    return csi_theory.compare(target, **keywords(pairs, flags))
