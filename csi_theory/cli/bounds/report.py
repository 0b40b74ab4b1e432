"""The answers of `csi bounds` in words and tables."""

from fractions import Fraction
from typing import Any

from csi_theory.bounds.inverses import eps_limit, largest_m
from csi_theory.bounds.precise import HALF
from csi_theory.bounds.rounds import Setting, Stretch
from csi_theory.cli.bounds import text
from csi_theory.cli.bounds.options import Question
from csi_theory.cli.bounds.text import at_most, count, down, error, paragraph, table, up

Answers = dict[str, Any]


def report(question: Question, answers: Answers) -> str:
    sections = [
        question.echo(answers["inputs"]),
        _one_round(question.setting, answers),
        _given_n(question, answers["given_n"]),
        _all_rounds(question.setting, answers),
        _all_inputs(question, answers),
        assumptions(answers["assumptions"]),
    ]
    return "\n\n".join("\n".join(lines) for lines in sections if lines)


def assumptions(named: dict[str, str]) -> list[str]:
    return ["Assumptions", *table(list(named.items()), "<<")]


def remedy(setting: Setting, stretch: Stretch) -> list[str]:
    """Why `stretch` has no margin, and each single change that would give it one."""
    name, rate = ("eps", setting.eps) if stretch.first == 1 else ("alpha", setting.alpha)
    limit, most = eps_limit(stretch.m, stretch.xi), largest_m(rate, stretch.xi)
    spare = HALF - stretch.m * rate
    changes = [f"{name} must be below {down(limit)}"] if limit else []
    changes += [f"m must be at most {at_most(most)}"] if most else []
    changes += [f"xi must be below {down(spare)}"] if spare > 0 else []
    mend = ", or ".join(changes) or f"both {name} and xi must fall"
    return paragraph(
        f"Round {stretch.first} is infeasible: its noise bound m {name} + xi ="
        f" {up(stretch.noise)} is not below 1/2. To mend it, {mend}. This bound then certifies"
        " nothing; that does not mean that learning fails.",
        "  ",
    )


def _one_round(setting: Setting, answers: Answers) -> list[str]:
    needs, independent, noise = answers["one_round"], answers["independent"], answers["noise_bound"]
    limit, lower = answers["eps_limit"], answers["lower_bound"]
    rows = [
        ("One round", "", "statement", "assumes"),
        ("pseudo-label noise", error(noise), "Prop. B.1: m eps + xi", ""),
        ("", error(independent["noise_bound"]), "ours, C1", "independent"),
        ("margin", down(answers["margin"]), "Lemma B.3: 1/2 - noise", ""),
        ("examples needed", count(needs["paper"]), "eq. (1), B.5", "pointwise"),
        ("", count(needs["fast"]), "ours, C2", "pointwise"),
        ("", count(independent["fast"]), "ours, C1 and C2", "independent"),
        ("", count(needs["average"]), "ours, C3", "average"),
        (
            "lower bound",
            at_most(lower) if lower else "none",
            "ours, C4: any learner",
            "worst class",
        ),
        ("eps must be below", down(limit) if limit else "none works", "margin > 0", ""),
        ("largest m", _parts(answers["largest_m"]), "margin > 0", ""),
        ("", _parts(independent["largest_m"]), "ours, C1", "independent"),
    ]
    lines = _titled(rows, "<><<")
    if needs["paper"] is None:
        lines += remedy(setting, setting.stretches[0])
    elif needs["average"] is None:
        lines += paragraph(f"C3 needs alpha above twice the noise, {up(2 * noise)}.", "  ")
    return lines


def _given_n(question: Question, given: Answers | None) -> list[str]:
    if given is None:
        return []
    one, last = given["error"], given["last_round_error"]
    limits = [down(x) if x else "none works" for x in given["eps_limit"].values()]
    rows = [
        (f"With n = {count(question.n)}", "paper", "ours", "statement"),
        ("deviation", error(given["deviation"]), "", "Lemma B.2"),
        ("error, one round", error(one["paper"]), error(one["fast"]), "Thm. B.4; C2 (pointwise)"),
        ("", "", error(one["average"]), "C3 (average)"),
        ("error, last round", error(last["paper"]), error(last["fast"]), "Prop. B.6; C2"),
        ("largest eps for alpha", *limits, "eq. (1); C2"),
        ("largest m for alpha", *map(_parts, given["largest_m"].values()), "eq. (1); C2"),
    ]
    lines = _titled(rows, "<>><")
    if one["paper"] is not None and any(x is None or x >= 1 for x in last.values()):
        lines += paragraph(
            "A vacuous error is true but empty, and too large an error leaves the next round no"
            " margin. A larger n or a smaller class lowers it.",
            "  ",
        )
    return lines


def _all_rounds(setting: Setting, answers: Answers) -> list[str]:
    rows: list[tuple[str, ...]] = [
        ("", "", "error of", "error of", "examples", "examples"),
        ("round", "K", "direct", "roundwise", "Prop. B.6", "ours, C2"),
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
    notes += [_crossover(answers["crossover_round"], answers["by_round"][-1]["direct_raw"])]
    lines = ["All rounds: direct composition of K primitives against retraining (pointwise)"]
    lines += table(rows, "<>>>>>") + paragraph(" ".join(notes), "  ")
    stuck = next((s for s in setting.stretches if s.noise >= HALF), None)
    return lines + (remedy(setting, stuck) if stuck and stuck.first > 1 else [])


def _crossover(round_: int | None, direct: Fraction) -> str:
    if round_ is not None:
        return f"Crossover: retraining has the lower bound on error from round {count(round_)}."
    reason = "makes no error" if direct == 0 else "is never beaten in a feasible round"
    return f"No crossover: direct composition {reason}."


def _all_inputs(question: Question, answers: Answers) -> list[str]:
    found = answers["all_inputs"]
    if found["error"] is None:
        return []
    target, draws = found["accepted_target"], found["proposals"]
    rows = [
        ("All inputs (ours, C5)", "", ""),
        ("error", error(found["error"]), "if every rejected input is wrong"),
        (
            "alpha to ask for",
            down(target) if target else text.INFEASIBLE,
            "for error alpha on all inputs"
            if target
            else f"needs acceptance above {up(1 - question.setting.alpha)}",
        ),
        ("proposals, one round", count(draws["paper"]), "for the examples of eq. (1)"),
        ("", count(draws["fast"]), "for those of C2"),
    ]
    risk = ["  The proposals fall short with a further chance of at most delta."]
    return _titled(rows, "<><") + (risk if question.acceptance < 1 else [])


def _titled(rows: list[Any], align: str) -> list[str]:
    """A table whose first cell is the section's title, set out in the margin."""
    (title, *heads), *body = rows
    if not any(heads):
        return [title, *table(body, align)]
    head, *lines = table([("", *heads), *body], align)
    fits = not head[: len(title) + 2].strip()
    return [title + head[len(title) :], *lines] if fits else [title, head, *lines]


def _parts(m: int | None) -> str:
    return "no limit" if m is None else "none works" if m == 0 else at_most(m)
