import json
import re
import shutil
import subprocess
import tomllib

import pytest
import sympy

from csi_theory.bounds import statements
from csi_theory.bounds import symbolic as s


def formulas(csi, flags):
    result = csi(*flags.split(), "--json")
    assert result.status == 0
    rows = json.loads(result.out)["statements"]
    return {row["statement"]: row["formula"] for row in rows if row["formula"]}


def test_the_derived_statements_are_those_the_paper_prints():
    margin = sympy.Rational(1, 2) - s.m * s.alpha - s.xi
    printed = (s.L + sympy.log(2 * s.T / s.delta)) / (2 * margin**2 * s.alpha**2)
    assert sympy.simplify(s.samples_later_round - printed) == 0
    assert sympy.simplify(s.error - s.deviation / s.gamma) == 0
    assert sympy.simplify(s.error.subs(s.n, s.samples) - s.alpha) == 0


def test_each_statement_is_in_the_papers_form_and_then_has_its_value(csi):
    plain = formulas(csi, "bounds --symbolic --m 2 --eps 5%")
    assert plain["Proposition B.1"] == "rho = m*epsilon + xi = 0.1; gamma = 1/2 - rho = 0.4"
    latex = formulas(csi, "bounds --latex --n 5000")
    assert latex["Theorem B.4"] == r"R \le \frac{\nu}{\gamma} \approx 0.1046"
    assert latex["Equation (1) and B.5"] == (
        r"n = \left\lceil \frac{L + \ln(2/\delta)}{2 \gamma^{2} \alpha^{2}} \right\rceil = 21{,}881"
    )
    assert latex["Independent errors (ours)"] == (
        r"\rho_{I} = 1 - \left(1 - \varepsilon\right)^{m} \left(1 - \xi\right) = 0.0975"
    )
    assert r"m_{t} \alpha_{t-1} + \xi" in formulas(csi, "plan --size 9 --latex")["Noise of a round"]


def test_each_stored_formula_is_the_same_in_latex_as_in_plain_text():
    def tokens(text):
        """Names, numbers and signs in order. LaTeX shows products, ratios and groups otherwise."""
        text = re.sub(r"\\(left|right|frac|rceil)|var", "", text).replace(r"\lceil", "ceiling")
        text = text.replace(r"\le", "<=").replace(r"\ge", ">=").replace("**", "^")
        return re.findall(r"[A-Za-z]+|\d+|[-+^<>=]", text)

    stored = tomllib.loads(statements.FILE.read_text(encoding="utf-8"))
    for statement in [*stored["bounds"], *stored["plan"]]:
        for formula in statement["formulas"]:
            assert tokens(formula["latex"]) == tokens(formula["plain"])


def evaluate(formula, known):
    """Work out the formula after the first relation, and add it to `known` under its name."""
    name, source, *value = re.split(" (?:[<>]?=|<|~) ", formula.replace("_{t-1}", "_before"))
    known[name] = sympy.parse_expr(source, dict(known))
    return float(known[name]), value and float(sympy.Rational(value[0].replace(",", "")))


def test_the_printed_formulas_give_the_printed_values(csi):
    flags = (
        "--m 3 --eps 0.01 --xi 0.02 --alpha 0.12 --delta 0.03 --log-h 7 --acceptance 0.6 --n 900"
    )
    words = " ".join(csi("bounds", "--symbolic", *flags.split()).out.split())
    known = {"m": 3, "epsilon": 0.01, "xi": 0.02, "alpha": 0.12, "delta": 0.03, "L": 7, "a": 0.6}
    known |= {"m_1": 3, "m_t": 3, "xi_1": 0.02, "xi_t": 0.02, "L_t": 7, "T": 8, "n": 900}
    known["h"] = lambda p: -p * sympy.log(p) - (1 - p) * sympy.log(1 - p)
    printed = formulas(csi, f"bounds --symbolic {flags}")
    lines = [line for formula in printed.values() for line in formula.split("; ")]
    evaluate(lines[0], known)
    for line in [*lines, re.search(r" (l = .*?)\.", words)[1]]:
        if line[:2] in ("b ", "u ", "l "):
            evaluate(line, known)
    known["R"], known["D_before"] = 1, 0
    checked, lower = 0, []
    for line in lines:
        if line.startswith("N "):
            evaluate(printed["Fast-rate bound (ours)"].split("; ")[0], known)
        found, shown = evaluate(line, known)
        lower += [found] * line.startswith("n >=")
        if shown:
            assert found == (shown if "ceiling" in line else pytest.approx(shown, rel=1e-3))
            checked += 1
    assert checked == 12 and f"n_t = {int(known['n_t']):,} in rounds 2 to 8" in words
    assert f"The larger is n = {sympy.ceiling(max(lower))}." in words


@pytest.mark.parametrize("bound", ["fast", "paper"])
def test_the_plans_formulas_give_its_table(csi, bound):
    flags = f"plan --size 9 --symbolic --log-h 7 --xi 0.01 --bound {bound}"
    head, *rows = json.loads(csi(*flags.split(), "--json").out)["statements"][-1]["table"]
    printed, before = formulas(csi, flags), 0.05
    for row in rows:
        cells = {name: float(cell.replace(",", "")) for name, cell in zip(head, row, strict=True)}
        known = cells | {"L": 7, "xi": 0.01, "alpha_before": before}
        for line in [
            printed["Noise of a round"],
            *printed["Examples of a round"].split("; ")[::-1],
        ]:
            evaluate(line, known)
        assert float(known["n_t"]) == pytest.approx(cells["n_t"], rel=1e-3)
        before = cells["alpha_t"]


@pytest.mark.parametrize("flags", ["--m 5 --eps 0.1", "--eps 0.6", "--m 3 --eps .15 --xi .05"])
def test_no_sample_size_is_printed_without_a_margin(csi, flags):
    words = csi("bounds", "--symbolic", *flags.split()).out
    assert "infeasible here, as it needs gamma > 0" in " ".join(words.split())
    assert not re.search(r"ceiling.* [=~] |\bn(_t)? [=~] \d", words)


COMMANDS = [
    "bounds",
    "bounds --m 2 --eps 0.05 --n 5000 --acceptance 0.55 --alpha 0.22",
    "bounds --m 3 --rounds 10000 --eps 0.05 --xi 0.01",
    "bounds --m 1 --xi 0.01 --rounds 3",
    f"bounds --eps 0.24{'9' * 110} --delta 1/60",
    "bounds --eps 1e-9 --alpha 1e-8 --log-h 1e6 --acceptance 0.5",
    "bounds --eps 0 --alpha 0.25 --delta 1e-400 --hypotheses 2^(10^9) --n 9",
    "bounds --m 4,2,2 --xi 0,0.01,0.01",
    "bounds --m " + ",".join("23" * 30),
    "bounds --m 1e6 --eps 1e-9 --log-h 0",
    "plan",
    "plan --size 9 --bound paper --alpha 1e-30 --delta 1e-400 --fixed-m",
    "plan --eps 0.3",
]


@pytest.mark.parametrize("command", COMMANDS)
def test_plain_formulas_keep_to_80_columns(csi, command):
    result = csi(*command.split(), "--symbolic")
    assert result.status == 0 and max(map(len, result.out.splitlines())) <= 80
    assert "$" not in result.out and result.out.isascii()


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs LaTeX")
def test_latex_fits_a_plain_article(csi, tmp_path):
    results = [csi(*command.split(), "--latex") for command in COMMANDS]
    assert {result.status for result in results} == {0}
    body = "\\clearpage\n".join(result.out for result in results)
    assert not re.search(r"(?<![\\a-z])(alpha|gamma|delta|epsilon|nu|xi|rho)\b", body)
    (tmp_path / "page.tex").write_text(
        f"\\documentclass{{article}}\n\\begin{{document}}\n{body}\\end{{document}}\n"
    )
    command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "page.tex"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0 and "Overfull" not in done.stdout, done.stdout
