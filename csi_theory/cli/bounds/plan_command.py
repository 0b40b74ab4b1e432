"""`csi plan`."""

from typing import Any

import click

from csi_theory import bounds
from csi_theory.cli.bounds.command import shared_options
from csi_theory.cli.options import prints_result
from csi_theory.result import Result


@click.command()
@click.option("--size", metavar="K", help="The primitives to reach, up to 1e8.  [default: 256]")
@shared_options(
    m="The parts in each round of the schedule shown for comparison.  [default: 2]",
    rounds="The most rounds that the plan may take.  [default: no limit]",
    n="Also say whether N accepted examples in each round are enough.",
)
@click.option("--fixed-m", is_flag=True, help="Use --m parts in every round of the plan too.")
@click.option(
    "--bound",
    type=click.Choice(["fast", "paper"]),
    default="fast",
    help="Count examples by our fast-rate bound or by the paper's.  [default: fast]",
)
@prints_result
def plan(**flags: Any) -> Result:
    """Find the schedule of rounds that reaches problems of K primitives with the fewest examples.

    A primitive is a problem of the seed's size.
    """
    return bounds.plan(**flags)
