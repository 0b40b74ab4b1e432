"""`evaluate`: how many examples self-improvement needs, by the paper's bounds and by ours."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from csi_theory.bounds import statements
from csi_theory.bounds.assumptions import ASSUMPTIONS
from csi_theory.bounds.inverses import eps_limit, largest_m
from csi_theory.bounds.precise import HALF
from csi_theory.bounds.quantities import Quantities, work_out
from csi_theory.bounds.query import Query, flag, footer, read_query
from csi_theory.bounds.rounds import Setting, Stretch
from csi_theory.bounds.text import Report, down, exact, join, paragraph, rounds, show, table, up
from csi_theory.config.schema import nest
from csi_theory.errors import InputError
from csi_theory.numerals import Number

PROPOSALS = "The proposals fall short with a further chance of at most delta."


def evaluate(
    *,
    run: str | Path | None = None,
    all: bool = False,
    symbolic: bool = False,
    latex: bool = False,
    **inputs: Number | Sequence[Any] | Path | None,
) -> Report:
    """Work out every bound for one setting, as `csi bounds` does.

    Args:
        run: a run's folder. Its measured noise is then set beside Proposition B.1.
        all: whether the text has every result and assumption.
        symbolic, latex: give each formula with its value instead, as text or as LaTeX.
        inputs: any of m, eps, xi, alpha, delta and rounds, as in `Setting`; hypotheses, the size
            of the class, or its logarithm log_h; n, the accepted examples of a round; the rule's
            acceptance; and rule, a target or a pair (task, rule) on which to measure m, xi and
            the acceptance.

    Returns:
        The results, with None for what is not certified.

    Raises:
        InputError: if a number is outside its range, or the run cannot be read.

    >>> evaluate(m=2, eps=0.05).to_dict()["one_round"]
    {'paper': 21881, 'fast': 833, 'average': None}
    """
    if run is not None:
        from csi_theory.bounds.measured import measured_noise

        for name, value in (inputs | {"symbolic": symbolic, "latex": latex}).items():
            if value is not None and value is not False:
                raise InputError(f"--run shows what the run measured, so it takes no {flag(name)}")
        return measured_noise(Path(run).expanduser())
    query = read_query(**inputs)
    quantities = work_out(query)
    shared = {"inputs": query.inputs(), "estimate": query.estimate, "assumptions": ASSUMPTIONS}
    if symbolic or latex:
        return statements.of_bounds(query, quantities, shared, latex)
    results = _all_results(query, quantities) if all else _main_results(query, quantities)
    body = join(results, paragraph(_verdict(query, quantities), "  "))
    text = join(_headline(query, quantities), body, footer(query, shared, all), gap="\n\n")
    rows = [
        {"quantity": each.label, "value": each.value, "note": each.note}
        for each in quantities.values()
        if each.label
    ]
    values = nest({key: each.value for key, each in quantities.items()})
    return Report(text, values | shared, rows)


def remedy(setting: Setting, stretch: Stretch) -> str:
    """Why `stretch` has no margin, and each single change that would give it one."""
    name, rate = ("eps", setting.eps) if stretch.first == 1 else ("alpha", setting.alpha)
    changes = []
    if limit := eps_limit(stretch.m, stretch.xi):
        changes.append(f"{name} must be below {down(limit)}")
    if most := largest_m(rate, stretch.xi):
        changes.append(f"m must be at most {show(most, down)}")
    if stretch.m * rate < HALF:
        changes.append(f"xi must be below {down(HALF - stretch.m * rate)}")
    advice = ", or ".join(changes) or f"both {name} and xi must fall"
    return (
        f"Round {stretch.first} is infeasible: its noise bound m {name} + xi ="
        f" {up(stretch.noise)} is not below 1/2. For a guarantee, {advice}. Learning may still"
        " work without one."
    )


def _headline(query: Query, quantities: Quantities) -> str:
    setting = query.setting
    sentences = []
    if quantities["one_round.fast"].value:
        sentences.append(
            f"One round needs at most {quantities['one_round.fast']} accepted examples to reach"
            f" error {exact(setting.alpha)} with probability {down(1 - setting.delta)}. The paper's"
            f" bound asks for {quantities['one_round.paper']}."
        )
    if infeasible := [stretch for stretch in setting.stretches if stretch.noise >= HALF]:
        sentences.append(remedy(setting, infeasible[0]))
    return paragraph(" ".join(sentences))


def _main_results(query: Query, quantities: Quantities) -> str:
    noise, margin = quantities["noise_bound"], quantities["margin"]
    rows = [
        ["", "paper", "ours"],
        *([each.label, str(each), str(each)] for each in (noise, margin)),
    ]
    keys = ["one_round", "all_rounds"]
    if query.n:
        keys += ["given_n.error", "given_n.last_round_error"]
    for key in keys:
        paper, ours = quantities[f"{key}.paper"], quantities[f"{key}.fast"]
        rows.append([paper.label, str(paper), str(ours)])
    if query.acceptance < 1:
        rows.append(["error, all inputs", "", str(quantities["all_inputs.error"])])
    return table(rows, "<>>")


def _all_results(query: Query, quantities: Quantities) -> str:
    rows = [(row.label, str(row), row.note) for row in quantities.values() if row.label]
    notes = (
        "The average-noise bound needs an alpha above twice the noise; the other two need"
        " pointwise noise. A vacuous error is true but says nothing; a larger n or a smaller class"
        f" lowers it. {PROPOSALS if query.acceptance < 1 else ''}"
    )
    by_round = [["round", "primitives", "no retraining", "retraining", "paper", "fast-rate"]]
    for row in quantities["by_round"].value:
        span = f"{row['first']}-{row['last']}" if row["first"] < row["last"] else str(row["last"])
        cells = [show(row[key]) for key in ("direct_raw", "roundwise", "paper", "fast")]
        by_round.append([span, row["primitives"], *cells])
    title = "\nThe error after each round, and the examples with which it would reach alpha"
    return join(table(rows, "<><"), paragraph(notes, "  "), title, table(by_round, "<>>>>>"))


def _verdict(query: Query, quantities: Quantities) -> str:
    last = quantities["by_round"].value[-1]
    examples = f"With n = {show(query.n)}" if query.n else "With the examples above"
    sentences = [
        f"After {rounds(query.setting.rounds)}, a problem consists of {last['primitives']}"
        " primitives, or problems of the seed's size. Composing the seed's answers to them without"
        f" retraining gives an error of at most {show(last['direct_raw'])}."
    ]
    crossover = quantities["crossover_round"].value
    if crossover and last["roundwise"]:
        sentences.append(f"{examples}, retraining has the better bound from round {crossover:,}.")
    else:
        sentences.append(f"{examples}, retraining does not improve on that.")
    if query.n:
        least = quantities["given_n.least_n.fast"].value
        ending = "No n up to 1e100 makes it better."
        sentences.append(
            f"The least n at which it does better is {show(least)}." if least else ending
        )
    return " ".join(sentences)
