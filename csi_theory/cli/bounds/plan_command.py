"""`csi plan`."""

from typing import Literal

import click

from csi_theory.bounds import read
from csi_theory.cli.bounds.options import read_question, shared_options
from csi_theory.cli.bounds.summary import as_json as dump
from csi_theory.errors import InputError


@click.command()
@click.option("--size", metavar="K", help="Primitives to reach, from 2 to 1e8.  [default: 256]")
@shared_options(
    m="Parts a round in the schedule shown for comparison.  [default: 2]",
    rounds="The most rounds that the plan may take.  [default: no limit]",
    n="Accepted examples you can afford a round: say whether the plan fits.",
)
@click.option("--fixed-m", is_flag=True, help="Keep the plan to --m parts too, as --rule does.")
@click.option(
    "--bound",
    type=click.Choice(["fast", "paper"]),
    default="fast",
    show_default=True,
    help="Price rounds by our fast-rate bound or by the paper's equation (1).",
)
def plan(
    size: str | None,
    fixed_m: bool,
    bound: Literal["fast", "paper"],
    show_all: bool,
    symbolic: bool,
    latex: bool,
    as_json: bool,
    **flags: str | None,
) -> None:
    """Find the cheapest schedule of rounds to K primitives."""
    primitives = 256 if size is None else read.count(size, "--size", read.MAX_SIZE, least=2)
    question = read_question(flags)
    if size is not None:
        question.sources["size"] = "given"
    setting = question.setting
    if max(map(len, (setting.m, setting.xi, setting.log_h))) > 1:
        raise InputError("a plan chooses its rounds: give --m, --xi and the class size once each")
    if setting.m[0] < 2:
        flag = "--m" if question.estimate is None else "--rule"
        raise InputError(f"{flag} must give at least 2 parts, or the size never grows")
    from csi_theory.cli.bounds import plan_report

    # A rule's xi was measured at its own number of parts, and says nothing of any other.
    fixed = fixed_m or question.estimate is not None
    answers = plan_report.summarise(question, primitives, fixed, bound)
    if symbolic or latex:
        from csi_theory.cli.bounds import formulas, typeset

        statements = formulas.of_plan(question, answers)
        click.echo(typeset.render(question, answers, statements, latex=latex, as_json=as_json))
    else:
        click.echo(dump(answers) if as_json else plan_report.report(question, answers, show_all))
