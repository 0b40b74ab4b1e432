"""`csi simulate`: run Figure 5's experiment, print its table and draw it."""

from dataclasses import asdict
from typing import Any

import click

from csi_theory.cli.options import as_json, option, prints_result
from csi_theory.extras import importing
from csi_theory.result import Result

with importing("simulations"):
    import simulations
    from simulations.settings import RidgeSettings

DEFAULTS = {
    name: ", ".join(map(str, value)) if isinstance(value, tuple) else str(value)
    for name, value in asdict(RidgeSettings()).items()
}


@click.command(context_settings={"show_default": True, "default_map": DEFAULTS})
@option("--out DIR", "Where to write simulation.* and figure5.*.", default="out/figure5")
@option("--examples N,...", "The examples in a round, for each curve of panel a.")
@option("--at-eps EPS", "The seed's noise in panel a.")
@option("--eps EPS,...", "The seed's noise, for each curve of panel b.")
@option("--at-examples N", "The examples in a round in panel b.")
@option("--seed-size K", "The length of the seed's strings.")
@option("--step N", "How many bits each round adds.")
@option("--rounds T", "How many rounds follow the seed.")
@option("--parts M", "How many parts each string is cut into.")
@option("--cut random|fixed", "Cut at random, or evenly.")
@option("--penalty LAMBDA", "The ridge penalty.")
@option("--repeats N", "How often each curve is repeated.")
@option("--tests N", "How many strings score each round.")
@option("--seed N", "The random seed.")
@as_json
@prints_result
def simulate(**flags: Any) -> Result:
    """Simulate Figure 5, where ridge regression improves on a noisy seed."""
    with importing("paper_figs"):
        return simulations.simulate(**flags)
