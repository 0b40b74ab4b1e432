"""`csi bounds`, and the flags that `csi plan` shares."""

from collections.abc import Callable
from typing import Any

import click

from csi_theory.bounds import evaluate
from csi_theory.cli.options import F, as_json, option, prints_result, together
from csi_theory.result import Result


def shared_options(m: str, rounds: str, n: str) -> Callable[[F], F]:
    """The arguments are the help of the flags whose meaning depends on the command."""
    return together(
        option("--m M", m),
        option("--eps RATE", "The seed's error on one part, after filtering.  [default: 0.05]"),
        option("--xi RATE", "The rule's error on true labels, after filtering.  [default: 0]"),
        option("--alpha RATE", "The error to reach.  [default: 0.05]"),
        option("--delta RATE", "The chance that the guarantee fails.  [default: 0.05]"),
        option("--hypotheses SIZE", "The size of the class, such as 2^1000.  [default: 1e6]"),
        option("--log-h L", "The natural log of that size, in place of --hypotheses."),
        option("--rounds T", rounds),
        option("--n N", n),
        option("--acceptance RATE", "The share of proposals that the rule accepts.  [default: 1]"),
        option("--rule TARGET", "Measure m, xi and the acceptance on a task or FILE.py[:Rule]."),
        option("--all", "Print every result and assumption."),
        option("--symbolic", "Print each formula, and then its value."),
        option("--latex", "Print the formulas and values as LaTeX."),
        as_json,
    )


@click.command()
@shared_options(
    m="The number of parts in a composition.  [default: 2]",
    rounds="The number of rounds.  [default: 8, or the length of a list]",
    n="Judge retraining by the error that N accepted examples in each round give.",
)
@option("--run DIR", "Compare Proposition B.1 with a run's measured noise.")
@prints_result
def bounds(**flags: Any) -> Result:
    """Work out how many examples self-improvement needs, by the paper's bounds and by ours.

    Numbers are read exactly: 0.05, 5% and 1/20 are the same. --m, --xi, --hypotheses and --log-h
    also take one value for each round, as in --m 4,2,2.
    """
    return evaluate(**flags)
