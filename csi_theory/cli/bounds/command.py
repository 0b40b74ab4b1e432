"""`csi bounds`."""

import click

from csi_theory.cli.bounds import summary
from csi_theory.cli.bounds.options import read_question, shared_options
from csi_theory.cli.bounds.report import report


@click.command()
@shared_options(
    m="Parts in a composition.  [default: 2]",
    rounds="Rounds of retraining.  [default: 8, or the length of a list]",
    n="Accepted examples a round: also show the error that they buy.",
)
def bounds(symbolic: bool, latex: bool, as_json: bool, **flags: str | None) -> None:
    """Evaluate the paper's bounds, with our sharper ones beside them.

    Numbers are read exactly: 0.05, 5% and 1/20 are the same. --m, --xi, --hypotheses and --log-h
    also take one value for each round, as in --m 4,2,2.
    """
    question = read_question(flags)
    if symbolic or latex:
        from csi_theory.cli.bounds import formulas

        statements = formulas.of_bounds(question)
        click.echo(formulas.render(question, statements, latex=latex, as_json=as_json))
    else:
        answers = summary.summarise(question)
        click.echo(summary.as_json(answers) if as_json else report(question, answers))
