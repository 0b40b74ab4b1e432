"""`csi bounds`."""

from pathlib import Path
from typing import Any

import click

from csi_theory.bounds.assumptions import ASSUMPTIONS
from csi_theory.cli.bounds import formulas, report, text
from csi_theory.cli.bounds.options import flag, read_query, shared_options
from csi_theory.cli.bounds.quantities import nested, work_out
from csi_theory.cli.options import option
from csi_theory.errors import InputError


@click.command()
@shared_options(
    m="The number of parts in a composition.  [default: 2]",
    rounds="The number of rounds.  [default: 8, or the length of a list]",
    n="Also show the error that N accepted examples in each round give.",
)
@option("--run DIR", "Compare Proposition B.1 with a run's measured noise.")
def bounds(
    run: Path | None, show_all: bool, symbolic: bool, latex: bool, as_json: bool, **flags: Any
) -> None:
    """Work out how many examples self-improvement needs, by the paper's bounds and by ours.

    Numbers are read exactly: 0.05, 5% and 1/20 are the same. --m, --xi, --hypotheses and --log-h
    also take one value for each round, as in --m 4,2,2.
    """
    if run is not None:
        from csi_theory.cli.bounds import measured

        for name, value in (flags | {"symbolic": symbolic, "latex": latex}).items():
            if value not in (None, False):
                raise InputError(f"--run shows what the run measured, so it takes no {flag(name)}")
        rates = measured.read_rates(run)
        click.echo(text.as_json(rates) if as_json else measured.report(rates))
        return
    query = read_query(**flags)
    quantities = work_out(query)
    inputs = query.inputs()
    shared = {"inputs": inputs, "estimate": query.estimate, "assumptions": ASSUMPTIONS}
    if symbolic or latex:
        statements = formulas.of_bounds(query, quantities)
        click.echo(formulas.render(query, shared, statements, latex, as_json))
    elif as_json:
        click.echo(text.as_json(nested(quantities) | shared))
    else:
        click.echo(report.report(query, quantities, show_all))
        click.echo(report.footer(query, inputs, ASSUMPTIONS, show_all))
