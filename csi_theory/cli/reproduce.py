"""`csi reproduce`."""

from typing import Any

import click

import csi_theory
from csi_theory.cli.options import option, prints_result
from csi_theory.cli.run import keywords
from csi_theory.cli.sweep import sweep_options
from csi_theory.config.presets import PAPER_PRESETS
from csi_theory.result import Result


@click.command()
@option("--seeds 0,1,2", "The random seeds, as a list or a range.  [default: 0]", multiple=True)
@option("--only 3,4", "Make only these figures, and train only their runs.", multiple=True)
@option(
    "--preset NAME",
    "laptop (default); unaided, the authors' format at a CPU's size; paper, their scale, for GPUs;"
    " or smoke, which only shows that the code runs.",
    type=click.Choice(PAPER_PRESETS),
)
@sweep_options
@prints_result
def reproduce(**flags: Any) -> Result:
    """Train the paper's runs, then draw its figures and judge its claims.

    To resume after an interruption, repeat the command.
    """
    return csi_theory.reproduce(**keywords({}, flags))
