"""`--symbolic` and `--latex`: the statements of statements.toml, with their values filled in."""

import re
import tomllib
from collections.abc import Iterator, Sequence
from fractions import Fraction
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple

from csi_theory.cli.bounds import latex, text
from csi_theory.cli.bounds.options import BoundsQuery
from csi_theory.cli.bounds.quantities import Quantities
from csi_theory.cli.bounds.report import caveat
from csi_theory.cli.bounds.text import Rounding, Value, down, join, paragraph, up

TEMPLATES = tomllib.loads(Path(__file__).with_name("statements.toml").read_text(encoding="utf-8"))
SYMBOLS = {"log_h": "L", "rounds": "T", "acceptance": "a", "size": "K", "eps": "epsilon"}


class Statement(NamedTuple):
    title: str
    words: str
    formulas: Sequence[str] = ()
    after: str = ""
    table: Sequence[Sequence[str]] = ()


def of_bounds(query: BoundsQuery, quantities: Quantities) -> list[Statement]:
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
    return [_setting(query, query.inputs()), *_statements("bounds", values)]


def of_plan(query: BoundsQuery, answers: dict[str, Any]) -> list[Statement]:
    unused = ("rounds", "n") if answers["fixed_m"] else ("rounds", "n", "m")
    inputs = {name: value for name, value in answers["inputs"].items() if name not in unused}
    schedule = Statement("Schedule", "No schedule is feasible here.")
    if total := answers["total_samples"]:
        columns = {"m": up, "noise": up, "alpha": up, "delta": down, "samples": up}
        table = [["t", "m_t", "rho_t", "alpha_t", "delta_t", "n_t"]]
        for t, step in enumerate(answers["rounds"], 1):
            table.append([str(t), *(_figure(step[key], side) for key, side in columns.items())])
        words = f"The cheapest schedule found needs ${_figure(total)}$ examples in all:"
        schedule = Statement("Schedule", words, table=table)
    values = TEMPLATES["plan_bound"][answers["bound"]]
    return [_setting(query, inputs), *_statements("plan", values), schedule]


def render(
    query: BoundsQuery,
    answers: dict[str, Any],
    statements: list[Statement],
    tex: bool,
    as_json: bool,
) -> str:
    if as_json:
        shared = {key: answers[key] for key in ("inputs", "estimate", "assumptions")}
        return text.as_json(shared | {"statements": [_as_data(s, tex) for s in statements]})
    if not tex:
        return join(caveat(query), *map(_as_text, statements), gap="\n\n")
    comment = join(*("%" + line for line in caveat(query).splitlines()))  # it holds a user's text
    body = join(comment, *map(_as_latex, statements), gap="\n\n")
    return join(r"\begin{sloppypar}", body, r"\end{sloppypar}")


def _statements(command: str, values: dict[str, str]) -> Iterator[Statement]:
    def fill(template: str) -> str:
        template = re.sub(r" = \[([\w.]+)\]", lambda key: values.get(key[1], ""), template)
        return re.sub(r"\[(\w+)\]", lambda key: values[key[1]], template)

    for title, entry in TEMPLATES[command].items():
        after = fill(entry.get("after", ""))
        if "needs" in entry and not values[entry["needs"][0]]:
            after += f" The bound is infeasible here, as it needs ${entry['needs'][1]}$."
        yield Statement(title, fill(entry["words"]), [*map(fill, entry["formulas"])], after.strip())


def _setting(query: BoundsQuery, inputs: dict[str, str]) -> Statement:
    values = []
    for name, value in inputs.items():
        items = [re.sub(r"ln\((.+)\^(.+)\)", r"\2*ln(\1)", item) for item in value.split(", ")]
        if name != "n":
            values.append(f"${SYMBOLS.get(name, name)} = {'$, $'.join(items)}$")
    words = f"{TEMPLATES['setting']} The values are for {'; '.join(values)}."
    if query.setting.listed > 1:
        words += " A list has a value for each round; results for one round take the first."
    if query.estimate:
        words += " The results are estimates, since $m$, $xi$ and $a$ were measured on a rule."
    if "n" in inputs:
        words += f" Lemma B.2 and Theorem B.4 are worked out at $n = {query.n}$."
    return Statement("Setting", words)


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


def _as_data(statement: Statement, tex: bool) -> dict[str, Any]:
    math, separator = (latex.relation, r", \quad ") if tex else (str, "; ")
    words = join(statement.words, statement.after, gap=" ")
    return {
        "statement": statement.title,
        "formula": separator.join(map(math, statement.formulas)),
        "words": latex.sentence(words) if tex else words.replace("$", ""),
        "table": [[*map(math, row)] for row in statement.table],
    }


def _as_text(statement: Statement) -> str:
    def plain(words: str) -> str:
        return paragraph(re.sub(r"\$(.+?)\$", lambda m: m[1].replace(" ", text.GLUE), words))

    title, words, formulas, after, table = statement
    lines = [plain(f"{title}. {words}"), *(paragraph(formula, "    ") for formula in formulas)]
    if table:
        lines.append(text.table(table, ">" * len(table[0])))
    return join(*lines, plain(after))


def _as_latex(statement: Statement) -> str:
    title, words, formulas, after, table = statement
    lines = [rf"\paragraph{{{title}.}}", latex.sentence(words)]
    lines += [rf"\[ {latex.relation(formula)} \]" for formula in formulas]
    if table:
        head, *rows = (" & ".join(map(latex.relation, row)) + r" \\" for row in table)
        lines += [r"\[ \begin{array}{%s}" % ("r" * len(table[0])), head, r"\hline", *rows]
        lines.append(r"\end{array} \]")
    return join(*lines, latex.sentence(after))
