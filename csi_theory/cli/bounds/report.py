"""The answers of `csi bounds` in words and tables."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from csi_theory.bounds.inverses import eps_limit, largest_m
from csi_theory.bounds.precise import HALF
from csi_theory.bounds.rounds import Setting, Stretch
from csi_theory.cli.bounds import text
from csi_theory.cli.bounds.options import Question
from csi_theory.cli.bounds.text import (
    at_most,
    count,
    down,
    error,
    exact,
    paragraph,
    rounds,
    table,
    up,
)

Answers = dict[str, Any]
FAST, AVERAGE = "fast-rate bound", "average-noise bound"


def report(question: Question, answers: Answers, show_all: bool) -> str:
    sections = [_headline(question, answers)]
    if show_all:
        sections += [
            question.echo(answers["inputs"]),
            _one_round(answers),
            _given_n(question, answers["given_n"]),
            _all_rounds(answers),
            _all_inputs(question, answers),
            assumptions(answers["assumptions"]),
        ]
    else:
        sections += [_three_results(question, answers), question.footer(answers["inputs"])]
    return "\n\n".join("\n".join(lines) for lines in sections if lines)


def assumptions(named: dict[str, str]) -> list[str]:
    return ["Assumptions", *table(list(named.items()), "<<")]


def remedy(setting: Setting, stretch: Stretch) -> str:
    """Why `stretch` has no margin, and each single change that would give it one."""
    name, rate = ("eps", setting.eps) if stretch.first == 1 else ("alpha", setting.alpha)
    limit, most = eps_limit(stretch.m, stretch.xi), largest_m(rate, stretch.xi)
    spare = HALF - stretch.m * rate
    changes = [f"{name} must be below {down(limit)}"] if limit else []
    changes += [f"m must be at most {at_most(most)}"] if most else []
    changes += [f"xi must be below {down(spare)}"] if spare > 0 else []
    mend = ", or ".join(changes) or f"both {name} and xi must fall"
    return (
        f"Round {stretch.first} is infeasible: its noise bound m {name} + xi ="
        f" {up(stretch.noise)} is not below 1/2. To mend it, {mend}. This bound certifies nothing"
        " here; learning may still work."
    )


def _headline(question: Question, answers: Answers) -> list[str]:
    setting, needs, given = question.setting, answers["one_round"], answers["given_n"]
    stuck = next((s for s in setting.stretches if s.noise >= HALF), None)
    sentences = []
    if needs["fast"]:
        sentences.append(
            f"One round needs at most {count(needs['fast'])} accepted examples to reach error"
            f" {exact(setting.alpha)} with probability {down(1 - setting.delta)}. The paper's"
            f" bound asks for {count(needs['paper'])}."
        )
    if stuck:
        sentences.append(remedy(setting, stuck))
    elif given:
        reached = error(given["error"]["fast"])
        sentences.append(f"With n = {count(question.n)}, the error is at most {reached}.")
    return paragraph(" ".join(sentences))


def _three_results(question: Question, answers: Answers) -> list[str]:
    setting, given, last = question.setting, answers["given_n"], answers["by_round"][-1]
    noises = (answers["noise_bound"], answers["independent"]["noise_bound"])

    def both(name: str, found: Answers, show: Callable[[Any], str]) -> tuple[str, ...]:
        return name, show(found["paper"]), show(found["fast"]), FAST

    rows: list[Sequence[str]] = [
        ("", "paper", "ours", ""),
        "Noise (Proposition B.1)",
        ("wrong pseudo-labels", *map(error, noises), "if errors are independent"),
        ("margin, 1/2 - noise", down(answers["margin"]), "", ""),
        "Sample size (Theorem B.4)",
        both("examples, one round", answers["one_round"], count),
    ]
    if given:
        rows.append(both("error with n", given["error"], partial(error, raw=False)))
    if question.acceptance < 1 and (everywhere := answers["all_inputs"]["error"]):
        rows.append(("error, all inputs", "", error(everywhere), "if all rejected are wrong"))
    rows += [
        "Roundwise against direct (Proposition B.6)",
        both(f"examples, {rounds(setting.rounds)}", answers["all_rounds"], count),
        ("error, roundwise", *[error(last["roundwise"])] * 2, "retraining each round"),
        ("error, direct", error(last["direct_raw"]), "", f"{last['primitives']} primitives"),
    ]
    return table(rows, "<>><") + paragraph(_crossover(answers) if last["roundwise"] else "", "  ")


def _one_round(answers: Answers) -> list[str]:
    needs, independent, noise = answers["one_round"], answers["independent"], answers["noise_bound"]
    limit, lower = answers["eps_limit"], answers["lower_bound"]
    rows = [
        "One round",
        ("", "", "by", "assumes"),
        ("pseudo-label noise", error(noise), "Proposition B.1", ""),
        ("", error(independent["noise_bound"]), "independent errors", "independent"),
        ("margin", down(answers["margin"]), "1/2 - noise", ""),
        ("examples needed", count(needs["paper"]), "the paper's equation (1)", "pointwise"),
        ("", count(needs["fast"]), FAST, "pointwise"),
        ("", count(independent["fast"]), FAST, "independent"),
        ("", count(needs["average"]), AVERAGE, "average"),
        ("any learner needs", at_most(lower) if lower else "none", "lower bound", "worst class"),
        ("eps must be below", down(limit) if limit else "none works", "margin > 0", ""),
        ("largest m", _parts(answers["largest_m"]), "margin > 0", ""),
        ("", _parts(independent["largest_m"]), "margin > 0", "independent"),
    ]
    lines = table(rows, "<><<")
    if needs["paper"] and needs["average"] is None:
        lines += paragraph(
            f"The {AVERAGE} needs alpha above twice the noise, {up(2 * noise)}.", "  "
        )
    return lines


def _given_n(question: Question, given: Answers | None) -> list[str]:
    if given is None:
        return []
    one, last = given["error"], given["last_round_error"]
    limits = [down(x) if x else "none works" for x in given["eps_limit"].values()]
    rows = [
        f"With n = {count(question.n)}",
        ("", "paper", "ours", ""),
        ("deviation (Lemma B.2)", error(given["deviation"]), "", ""),
        ("error, one round", error(one["paper"]), error(one["fast"]), FAST),
        ("", "", error(one["average"]), AVERAGE),
        ("error, last round", error(last["paper"]), error(last["fast"]), FAST),
        ("largest eps for alpha", *limits, FAST),
        ("largest m for alpha", *map(_parts, given["largest_m"].values()), FAST),
    ]
    lines = table(rows, "<>><")
    if one["paper"] is not None and any(x is None or x >= 1 for x in last.values()):
        lines += paragraph(
            "A vacuous error is true but empty, and too large an error leaves the next round no"
            " margin. A larger n or a smaller class lowers it.",
            "  ",
        )
    return lines


def _all_rounds(answers: Answers) -> list[str]:
    rows: list[Sequence[str]] = [
        "All rounds: direct composition of K primitives against retraining (pointwise)",
        ("", "", "error of", "error of", "examples", "examples"),
        ("round", "K", "direct", "roundwise", "Prop. B.6", "fast-rate"),
    ]
    for row in answers["by_round"]:
        merged = row["first"] < row["last"]
        rows.append(
            (
                f"{row['first']}-{row['last']}" if merged else str(row["last"]),
                row["primitives"],
                error(row["direct_raw"]),
                error(row["roundwise"]),
                count(row["paper"]),
                count(row["fast"]),
            )
        )
    rows.append(("in all", "", "", "", *map(count, answers["all_rounds"].values())))
    notes = []
    if any(row["first"] < row["last"] for row in answers["by_round"]):
        notes += ["A merged row gives the examples of each round, and K and direct at its last."]
    if answers["direct_bound"] == 1:
        notes += [
            f"The direct bound ends vacuous (log10 = {answers['direct_bound_log10']:.3f}): it needs"
            " K eps, plus xi for each aggregation, below 1."
        ]
    return table(rows, "<>>>>>") + paragraph(" ".join([*notes, _crossover(answers)]), "  ")


def _crossover(answers: Answers) -> str:
    if (first := answers["crossover_round"]) is not None:
        return f"Retraining has the better bound from round {count(first)}."
    if answers["by_round"][-1]["direct_raw"] == 0:
        return "No crossover: direct composition makes no error."
    return "No crossover: retraining is better in no feasible round."


def _all_inputs(question: Question, answers: Answers) -> list[str]:
    found = answers["all_inputs"]
    if found["error"] is None:
        return []
    target, draws = found["accepted_target"], found["proposals"]
    rows = [
        "All inputs, rejected ones too",
        ("error", error(found["error"]), "if every rejected input is wrong"),
        (
            "alpha to ask for",
            down(target) if target else text.INFEASIBLE,
            "for error alpha on all inputs"
            if target
            else f"needs acceptance above {up(1 - question.setting.alpha)}",
        ),
        ("proposals, one round", count(draws["paper"]), "for the examples of equation (1)"),
        ("", count(draws["fast"]), f"for those of the {FAST}"),
    ]
    risk = ["  The proposals fall short with a further chance of at most delta."]
    return table(rows, "<><") + (risk if question.acceptance < 1 else [])


def _parts(m: int | None) -> str:
    return "no limit" if m is None else "none works" if m == 0 else at_most(m)
