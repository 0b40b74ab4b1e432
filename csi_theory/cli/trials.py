"""`csi trials`."""

from typing import Any

import click

from csi_theory.cli.options import as_json, option, prints_result
from csi_theory.extras import importing
from csi_theory.result import Result


@click.command(context_settings={"show_default": True})
@option("--out DIR", "A new or empty folder, or one that this command wrote.", required=True)
@option("--trials N", "Runs of ERM for each rate.", default="1000")
@option("--seed N", "The random seed.", default="0")
@as_json
@prints_result
def trials(**flags: Any) -> Result:
    """Test the bounds against simulated runs of empirical risk minimisation (ERM)."""
    with importing("simulations"), importing("paper_figs"):
        import simulations

        return simulations.trials(**flags)
