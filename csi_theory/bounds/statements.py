"""`--symbolic` and `--latex`: the statements of statements.toml, with their values filled in."""

import re
import tomllib
from collections.abc import Mapping, Sequence
from fractions import Fraction
from itertools import groupby
from pathlib import Path
from typing import Any

from csi_theory.bounds.quantities import Quantities
from csi_theory.bounds.query import ESTIMATE, Query
from csi_theory.bounds.text import GLUE, Report, Rounding, Value, down, join, paragraph, table, up

Statement = dict[str, Any]  # with the keys of statements.toml, and perhaps a table

FILE = Path(__file__).with_name("statements.toml")
SYMBOLS = {"log_h": "L", "rounds": "T", "acceptance": "a", "size": "K", "eps": "epsilon"}
TO_LATEX = [  # for symbols, numbers and relations; a displayed formula is stored as LaTeX
    (r"(?<![a-z])(alpha|gamma|delta|nu|xi|rho|ln)", r"\\\1"),
    (r"epsilon", r"\\varepsilon"),
    (r"<=", r"\\le"),
    (r">=", r"\\ge"),
    (r"~", r"\\approx"),
    (r"\*", " "),
    (r"(?<=\d),(?=\d)", "{,}"),
    (r"([_^])([\d.]+)", r"\1{\2}"),
    (r"(?<=\d)e\+?(-?\d+)", r" \\times 10^{\1}"),
    (r"\d{20}(?=\d)", r"\g<0>\\allowbreak "),
]


def of_bounds(query: Query, quantities: Quantities, shared: dict[str, Any], tex: bool) -> Report:
    values = {key: _equals(q.value, q.rounding) for key, q in quantities.items() if q.label}
    rows = quantities["by_round"].value
    margins = {row["margin"] for row in rows[1:]}
    lower = values["lower_bound"]
    values |= {
        "later_margin": _equals(margins.pop(), down) if len(margins) == 1 else "",
        "each_round": _each_round(rows, quantities["all_rounds.paper"].value),
        "direct": _equals(rows[-1]["direct_raw"]),
        "vacuous": ", which is vacuous" if rows[-1]["direct_raw"] >= 1 else "",
        "larger": f"The larger is $n{lower}$" if lower else "Neither applies here",
        "proposals": values["all_inputs.proposals.fast"] if query.acceptance < 1 else "",
    }
    statements = [_setting(query, query.inputs()), *_stored("bounds")]
    return _report(query, shared, statements, values, tex)


def of_plan(query: Query, answers: dict[str, Any], tex: bool) -> Report:
    unused = ("rounds", "n") if answers["fixed_m"] else ("rounds", "n", "m")
    inputs = {name: value for name, value in answers["inputs"].items() if name not in unused}
    schedule: Statement = {"title": "Schedule", "words": "No schedule is feasible here."}
    if total := answers["total_samples"]:
        columns = {"m": up, "noise": up, "alpha": up, "delta": down, "samples": up}
        rows = [["t", "m_t", "rho_t", "alpha_t", "delta_t", "n_t"]]
        for t, step in enumerate(answers["rounds"], 1):
            rows.append([str(t), *(_figure(step[key], side) for key, side in columns.items())])
        words = f"The cheapest schedule found needs ${_figure(total)}$ examples in all:"
        schedule |= {"words": words, "table": rows}
    stored = [each for each in _stored("plan") if each.get("bound") in (None, answers["bound"])]
    shared = {key: answers[key] for key in ("inputs", "estimate", "assumptions")}
    return _report(query, shared, [_setting(query, inputs), *stored, schedule], {}, tex)


def _stored(key: str) -> Any:
    return tomllib.loads(FILE.read_text(encoding="utf-8"))[key]


def _setting(query: Query, inputs: dict[str, str]) -> Statement:
    values = []
    for name, value in inputs.items():
        items = [re.sub(r"ln\((.+)\^(.+)\)", r"\2*ln(\1)", item) for item in value.split(", ")]
        if name != "n":
            values.append(f"${SYMBOLS.get(name, name)} = {'$, $'.join(items)}$")
    words = f"{_stored('setting')} The values are for {'; '.join(values)}."
    if query.setting.listed > 1:
        words += " A list has a value for each round; results for one round take the first."
    if query.estimate:
        words += " The results are estimates, since $m$, $xi$ and $a$ were measured on a rule."
    if "n" in inputs:
        words += f" Lemma B.2 and Theorem B.4 are worked out at $n = {query.n}$."
    return {"title": "Setting", "words": words}


def _each_round(rows: list[dict[str, Any]], total: int | None) -> str:
    clauses = []
    for n, group in groupby(rows, key=lambda row: row["paper"]):
        alike = list(group)
        first, last = alike[0]["first"], alike[-1]["last"]
        if n is None:
            clauses.append(f"round {first} is infeasible, as it needs $gamma_{first} > 0$")
        else:
            rounds = f"round {first}" if first == last else f"rounds {first} to {last}"
            clauses.append(f"$n_t{_equals(n)}$ in {rounds}")
    return "; ".join(clauses) + (f", or ${_figure(total)}$ in all" if total else "")


def _figure(x: Value, rounding: Rounding = up) -> str:
    return f"{x:,}" if isinstance(x, int) and x < 10**15 else rounding(x)


def _equals(x: Value | None, rounding: Rounding = up) -> str:
    """The end of a formula: its value, marked if it is rounded, or nothing if there is none."""
    if x is None:
        return ""
    figure = _figure(x, rounding)
    is_exact = "^" not in figure and Fraction(figure.replace(",", "")) == x
    return f" = {figure}" if is_exact else f" ~ {figure}"


def _report(
    query: Query,
    shared: dict[str, Any],
    statements: Sequence[Statement],
    values: Mapping[str, str],
    tex: bool,
) -> Report:
    def math(text: str) -> str:
        for pattern, replacement in TO_LATEX if tex else []:
            text = re.sub(pattern, replacement, text)
        return text

    def sentence(words: str) -> str:
        if tex:
            return re.sub(r"\$.+?\$", lambda m: math(m[0]), words).replace("i.i.d. ", r"i.i.d.\ ")
        return paragraph(re.sub(r"\$(.+?)\$", lambda m: m[1].replace(" ", GLUE), words))

    passages, rows = [], []
    for statement in statements:
        title, words = statement["title"], statement["words"]
        formulas = [
            each["latex" if tex else "plain"] + math(values.get(each.get("value"), ""))
            for each in statement.get("formulas", [])
        ]
        cells = [[*map(math, row)] for row in statement.get("table", [])]
        after = re.sub(r"( = )?\[(\w+)\]", lambda key: values[key[2]], statement.get("after", ""))
        if "needs" in statement and not values[statement["needs"][0]]:
            after = f"The bound is infeasible here, as it needs ${statement['needs'][1]}$."
        if tex:
            lines = [rf"\paragraph{{{title}.}}", sentence(words)]
            lines += [rf"\[ {formula} \]" for formula in [*formulas, _array(cells)] if formula]
        else:
            lines = [sentence(f"{title}. {words}"), *(paragraph(each, "    ") for each in formulas)]
            lines.append(table(cells, ">>>>>>") if cells else "")
        passages.append(join(*lines, sentence(after)))
        words = join(words, after, gap=" ")
        words = sentence(words) if tex else words.replace("$", "")
        formula = (r", \quad " if tex else "; ").join(formulas)
        rows.append({"statement": title, "formula": formula, "words": words, "table": cells})
    # This holds the name of the user's rule, so LaTeX gets it as a comment.
    note = paragraph(ESTIMATE.format(**query.estimate), "% " * tex) if query.estimate else ""
    text = join(note, *passages, gap="\n\n")
    if tex:
        text = join(r"\begin{sloppypar}", text, r"\end{sloppypar}")
    return Report(text, shared | {"statements": rows}, rows)


def _array(cells: Sequence[Sequence[str]]) -> str:
    if not cells:
        return ""
    head, *rows = (" & ".join(row) + r" \\" for row in cells)
    return join(r"\begin{array}{rrrrrr}", head, r"\hline", *rows, r"\end{array}")
