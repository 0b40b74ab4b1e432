"""`--symbolic` and `--latex`: each statement in the paper's form, and then its value."""

import re
from collections.abc import Callable
from decimal import Decimal
from fractions import Fraction
from itertools import groupby
from typing import Any

from csi_theory.bounds.rounds import direct_bound
from csi_theory.cli.bounds.options import Question
from csi_theory.cli.bounds.text import down, up
from csi_theory.cli.bounds.typeset import Statement

Answers = dict[str, Any]
Value = Fraction | Decimal | int | None
SYMBOLS = {"log_h": "L", "rounds": "T", "acceptance": "a", "size": "K", "eps": "epsilon"}
POINTWISE = "If the noise is at most $rho$ at every input"


def of_bounds(question: Question, answers: Answers) -> list[Statement]:
    return [
        _setting(question, answers["inputs"]),
        *_paper(question, answers),
        *_ours(question, answers),
    ]


def _setting(question: Question, inputs: dict[str, str]) -> Statement:
    inputs = dict(inputs)
    n, values = inputs.pop("n", None), []
    for name, value in inputs.items():
        items = [re.sub(r"ln\((.+)\^(.+)\)", r"\2*ln(\1)", item) for item in value.split(", ")]
        values.append(f"${SYMBOLS.get(name, name)} = {'$, $'.join(items)}$")
    words = (
        "A rule composes $m$ parts, errs with chance $xi$ on true labels, and accepts a share $a$"
        " of proposals. The seed errs on a part with chance $epsilon$. Each of $T$ rounds minimises"
        " the empirical risk on $n$ i.i.d. accepted examples, over a class of log size $L$ that"
        " holds the target. $R$ is the error on accepted inputs, $alpha$ is its target, and a"
        f" guarantee fails with chance at most $delta$. The values are for {'; '.join(values)}."
    )
    if any(", " in value for value in inputs.values()):
        words += " A list has a value for each round; results for one round take the first."
    if question.estimate:
        words += " The results are estimates, since $m$, $xi$ and $a$ were measured on a rule."
    if n:
        words += f" Lemma B.2 and Theorem B.4 are worked out at $n = {n}$."
    return Statement("Setting", words, [])


def _paper(question: Question, answers: Answers) -> list[Statement]:
    given, needs = answers["given_n"], answers["one_round"]
    direct = direct_bound(question.setting)
    later = {row["margin"] for row in answers["by_round"][1:]}
    onward = later.pop() if len(later) == 1 else None
    no_margin = "" if needs["paper"] else _infeasible("gamma > 0")
    return [
        Statement(
            "Proposition B.1",
            "The chance that a pseudo-label is wrong is at most $rho$, which leaves the margin"
            " $gamma$:",
            [
                "rho = m*epsilon + xi" + _value(answers["noise_bound"]),
                "gamma = 1/2 - rho" + _value(answers["margin"], down),
            ],
        ),
        Statement(
            "Lemma B.2",
            "With probability $1 - delta$, every empirical risk is within $nu$ of its mean, where",
            ["nu = sqrt((L + ln(2/delta))/(2*n))" + _value(given and given["deviation"])],
        ),
        Statement(
            "Lemma B.3",
            f"{POINTWISE}, a hypothesis with error $R$ has an excess risk on pseudo-labels of",
            ["E >= 2*gamma*R"],
        ),
        Statement(
            "Theorem B.4",
            f"{POINTWISE}, then with probability $1 - delta$ the error after one round is",
            ["R <= nu/gamma" + _value(given and given["error"]["paper"])],
            no_margin,
        ),
        Statement(
            "Equation (1) and B.5",
            "The error is therefore at most $alpha$ with",
            ["n = ceiling((L + ln(2/delta))/(2*gamma**2*alpha**2))" + _value(needs["paper"])],
            no_margin,
        ),
        Statement(
            "Proposition B.6",
            "If each round's error acts as noise at every input, it stays at most $alpha$ with"
            " $n_t$ examples in round $t$. The first margin comes from the seed, and the later"
            " ones from $alpha$:",
            [
                "gamma_1 = 1/2 - m_1*epsilon - xi_1" + _value(answers["margin"], down),
                "gamma_t = 1/2 - m_t*alpha - xi_t" + _value(onward, down),
                "n_t = ceiling((L_t + ln(2*T/delta))/(2*gamma_t**2*alpha**2))",
            ],
            _by_round(answers),
        ),
        Statement(
            "Direct composition",
            "Without retraining, the error after $t$ levels is at most $D_t$, where"
            " $D_0 = epsilon$ and",
            ["D_t = m_t*D_{t-1} + xi_t"],
            f"With $xi = 0$ this ends at $K*epsilon$ for $K$ primitives. Here $D_T{_value(direct)}$"
            + (", which is vacuous." if direct >= 1 else "."),
        ),
    ]


def _ours(question: Question, answers: Answers) -> list[Statement]:
    needs, lower, whole = answers["one_round"], answers["lower_bound"], answers["all_inputs"]
    return [
        Statement(
            "Independent errors (ours)",
            "If the parts and the rule err independently, the noise is at most",
            [
                "rho_I = 1 - (1 - epsilon)**m*(1 - xi)"
                + _value(answers["independent"]["noise_bound"])
            ],
        ),
        Statement(
            "Fast-rate bound (ours)",
            f"{POINTWISE}, the error is below $alpha$ with",
            ["n = ceiling((L + ln(1/delta))/-ln(1 - alpha*b))" + _value(needs["fast"])],
            "Here $b = (sqrt(1 - rho) - sqrt(rho))**2$."
            + ("" if needs["fast"] else " " + _infeasible("gamma > 0")),
        ),
        Statement(
            "Average-noise bound (ours)",
            "If the noise is at most $rho$ only on average, the error is below $alpha$ with",
            [
                "n = ceiling((L + ln(1/delta))/-ln(1 - (sqrt(alpha - rho) - sqrt(rho))**2))"
                + _value(needs["average"])
            ],
            "" if needs["average"] else _infeasible("alpha > 2*rho"),
        ),
        Statement(
            "Lower bound (ours)",
            "Let labels be flipped with chance $rho < 0.5$, and let $delta <= 0.5$ and"
            " $L >= ln(2)$. On some class, by Le Cam's inequality and by Fano's, any learner needs",
            [
                "n >= ln(4*delta)/(2*ln(1 - alpha*b))",
                "n >= ((1 - delta)*L - h(delta))/(h(rho + u*(1 - 2*rho)) - h(rho))",
            ],
            "The second needs $alpha < 0.25$; $h$ is the binary entropy, and"
            " $2*u = 1 - sqrt(1 - 4*alpha)$. "
            + (f"The larger is $n{_value(lower, down)}$." if lower else "Neither applies here."),
        ),
        Statement(
            "All inputs (ours)",
            "With $R <= alpha$, the error on all inputs is at most $F$, even if every rejected"
            " input is wrong:",
            ["F = a*alpha + 1 - a" + _value(whole["error"])],
        ),
        Statement(
            "Proposals (ours)",
            "If $a < 1$, then except with a further chance $delta$, the $n$ examples of the"
            " fast-rate bound come from",
            [
                "N = ceiling((n + l + sqrt(l**2 + 2*n*l))/a)"
                + _value(whole["proposals"]["fast"] if question.acceptance < 1 else None)
            ],
            "proposals, where $l = ln(1/delta)$.",
        ),
    ]


def of_plan(question: Question, answers: Answers) -> list[Statement]:
    fast, total = answers["bound"] == "fast", answers["total_samples"]
    columns = {"m": up, "noise": up, "alpha": up, "delta": down, "samples": up}
    rows = [
        [str(t), *(_figure(step[key], side) for key, side in columns.items())]
        for t, step in enumerate(answers["rounds"], 1)
    ]
    unused = {"rounds", "n"} | (set() if answers["fixed_m"] else {"m"})
    return [
        _setting(question, {k: v for k, v in answers["inputs"].items() if k not in unused}),
        Statement(
            "Noise of a round",
            "Round $t$ composes $m_t$ parts and reaches error $alpha_t$, from"
            " $alpha_0 = epsilon$ to $alpha_T = alpha$. The parts multiply to at least $K$"
            " primitives. If each round's error acts as noise at every input, that noise is",
            ["rho_t = m_t*alpha_{t-1} + xi < 1/2"],
        ),
        Statement(
            "Examples of a round",
            f"By {'our fast-rate bound' if fast else 'equation (1)'}, round $t$ needs",
            [
                f"n_t = ceiling(w_t*(L + ln({1 if fast else 2}/delta_t)))",
                "w_t = 1/-ln(1 - alpha_t*(sqrt(1 - rho_t) - sqrt(rho_t))**2)"
                if fast
                else "w_t = 1/(2*(1/2 - rho_t)**2*alpha_t**2)",
            ],
        ),
        Statement(
            "Chance of failure",
            "With $W$ for the sum of the weights $w_t$, the total is least at",
            ["delta_t = delta*w_t/W"],
        ),
        Statement(
            "Schedule",
            f"The cheapest schedule found needs ${_figure(total)}$ examples in all:"
            if total
            else "No schedule is feasible here.",
            [],
            table=[["t", "m_t", "rho_t", "alpha_t", "delta_t", "n_t"], *rows] if rows else [],
        ),
    ]


def _by_round(answers: Answers) -> str:
    clauses = []
    for n, alike in groupby(answers["by_round"], key=lambda row: row["paper"]):
        rows = list(alike)
        first, last = rows[0]["first"], rows[-1]["last"]
        if n is None:
            clauses.append(f"round {first} is infeasible, as it needs $gamma_{first} > 0$")
        else:
            rounds = f"round {first}" if first == last else f"rounds {first} to {last}"
            clauses.append(f"$n_t{_value(n)}$ in {rounds}")
    total = answers["all_rounds"]["paper"]
    return f"Here {'; '.join(clauses)}" + (f", or ${_figure(total)}$ in all." if total else ".")


def _infeasible(condition: str) -> str:
    return f"The bound is infeasible here, as it needs ${condition}$."


def _figure(x: Fraction | Decimal | int, safe_side: Callable[[Any], str] = up) -> str:
    return f"{x:,}" if isinstance(x, int) and x < 10**15 else safe_side(x)


def _value(x: Value, safe_side: Callable[[Any], str] = up) -> str:
    """The end of a formula: its value, marked if it is rounded, or nothing if there is none."""
    if x is None:
        return ""
    figure = _figure(x, safe_side)
    is_exact = "^" not in figure and Fraction(figure.replace(",", "")) == x
    return f" {'=' if is_exact else '~'} {figure}"
