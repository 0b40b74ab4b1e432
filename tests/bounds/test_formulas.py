import json

import pytest
import sympy

from csi_theory.bounds import symbolic as s


def formulas(csi, flags):
    result = csi(*flags.split(), "--json")
    assert result.status == 0
    return {row["statement"]: row["formula"] for row in json.loads(result.out)["statements"]}


def test_the_derived_statements_are_those_the_paper_prints():
    margin = sympy.Rational(1, 2) - s.m * s.alpha - s.xi
    printed = (s.L + sympy.log(2 * s.T / s.delta)) / (2 * margin**2 * s.alpha**2)
    assert sympy.simplify(s.samples_later_round - printed) == 0
    assert sympy.simplify(s.error - s.deviation / s.gamma) == 0
    assert sympy.simplify(s.error.subs(s.n, s.samples) - s.alpha) == 0


def test_given_values_are_filled_in_and_the_rest_stay_symbols(csi):
    assert formulas(csi, "bounds --symbolic")["Prop. B.1"] == "rho = epsilon*m + xi"
    assert formulas(csi, "bounds --symbolic --m 2 --eps 5%")["Prop. B.1"] == "rho = xi + 1/10"
    assert formulas(csi, "bounds --latex --m 2")["Prop. B.1"] == r"\rho = 2 \epsilon + \xi"
    every = "--m 2 --eps .05 --xi 0 --alpha .05 --delta .05 --hypotheses 1e6 --rounds 8"
    filled = formulas(csi, f"bounds --symbolic {every}")
    assert "~ 21880." in filled["Eq. (1), B.5 (pointwise)"]
    assert "~ 24479." in filled["Prop. B.6, round 2 onwards (pointwise)"]
    assert filled["Direct composition"].startswith("D <= 64/5")
    assert formulas(csi, "plan --size 9 --symbolic --xi 1%")[
        "Noise of round t, kept below 1/2"
    ].endswith("+ 1/100")


@pytest.mark.parametrize("flags", ["--m 5 --eps 0.1", "--eps 0.6", "--m 3 --eps .15 --xi .05"])
def test_no_formula_for_n_is_printed_without_a_margin(csi, flags):
    found = formulas(csi, f"bounds --symbolic {flags}")
    assert found["Eq. (1), B.5 (pointwise)"].startswith("infeasible")
    assert not any(formula.startswith(("n ", "n_")) for formula in found.values())


@pytest.mark.parametrize(
    "flags",
    [
        "--m 3 --rounds 10000 --eps 0.05 --xi 0.01",
        "--m 1 --xi 0.01 --rounds 3",
        "--m 2 --eps 0.249999999999 --xi 0 --alpha 0.05 --delta 0.05 --hypotheses 1e6",
        f"--m 2 --eps 0.24{'9' * 110} --xi 0",
        "--m 2 --eps 0 --xi 0 --alpha 0.25 --delta 1e-400 --hypotheses 2^(10^9) --n 9",
        "--m 4,2,2 --xi 0,0.01,0.01",
        "--m 1e6 --eps 1e-9 --xi 0 --log-h 0",
    ],
)
def test_extremes_print_in_both_forms(csi, flags):
    plain, latex = (csi("bounds", form, *flags.split()).out for form in ("--symbolic", "--latex"))
    assert max(map(len, plain.splitlines())) <= 80 and "Direct composition" in plain
    assert not {"nan", "zoo", "oo"} & set(plain.split())
    assert latex.count("{") == latex.count("}") and latex.endswith("\\end{align*}\n")
