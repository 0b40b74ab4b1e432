"""`csi bounds`."""

from pathlib import Path

import click

from csi_theory.cli.bounds import summary
from csi_theory.cli.bounds.options import read_question, shared_options
from csi_theory.cli.bounds.report import report
from csi_theory.errors import InputError


@click.command()
@shared_options(
    m="Parts in a composition.  [default: 2]",
    rounds="Rounds of retraining.  [default: 8, or the length of a list]",
    n="Accepted examples a round: also show the error that they buy.",
)
@click.option("--run", metavar="DIR", help="Show Proposition B.1 on a run's measured rates.")
def bounds(
    run: str | None, show_all: bool, symbolic: bool, latex: bool, as_json: bool, **flags: str | None
) -> None:
    """Evaluate the paper's bounds, with our sharper ones beside them.

    Numbers are read exactly: 0.05, 5% and 1/20 are the same. --m, --xi, --hypotheses and --log-h
    also take one value for each round, as in --m 4,2,2.
    """
    if run is not None:
        given = flags | {"symbolic": symbolic or None, "latex": latex or None}
        if others := [name.replace("_", "-") for name in given if given[name] is not None]:
            raise InputError(f"--run shows what the run measured, so it takes no --{others[0]}")
        from csi_theory.cli.bounds import run_report

        answers = run_report.summarise(Path(run).expanduser())
        click.echo(summary.as_json(answers) if as_json else run_report.report(answers))
        return
    question = read_question(flags)
    answers = summary.summarise(question)
    if symbolic or latex:
        from csi_theory.cli.bounds import formulas, typeset

        statements = formulas.of_bounds(question, answers)
        click.echo(typeset.render(question, answers, statements, latex=latex, as_json=as_json))
    else:
        click.echo(summary.as_json(answers) if as_json else report(question, answers, show_all))
