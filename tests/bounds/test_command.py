import json
import math
import subprocess
import sys
from fractions import Fraction
from pathlib import Path

import pytest

from csi_theory.bounds import evaluate, plan

ROOT = Path(__file__).parents[2]


def refuse(constant):
    raise AssertionError(f"{constant} is not JSON")


@pytest.fixture
def ask(csi):
    """The JSON and the text for one set of flags. Both must be well formed."""

    def call(flags=""):
        data, words, brief = (
            csi("bounds", *flags.split(), *f) for f in (["--json"], ["--all"], [])
        )
        assert {(result.status, result.err) for result in (data, words, brief)} == {(0, "")}
        assert max(map(len, (words.out + brief.out).splitlines())) <= 80
        return json.loads(data.out, parse_constant=refuse), " ".join(words.out.split())

    return call


def test_the_default_case_and_the_fixed_keys(ask):
    data, words = ask("--m 2 --eps 0.05")
    expected = {
        "noise_bound": 0.1,
        "margin": 0.4,
        "direct_bound": 1.0,
        "crossover_round": 1,
        "one_round": {"paper": 21881, "fast": 833, "average": None},
        "all_rounds": {"paper": 195840, "fast": 7488},
    }
    assert {key: data[key] for key in expected} == expected
    for phrase in (
        "Default: --xi 0 --alpha 0.05",
        "21,881 the paper",
        "833 fast-rate",
        "819 fast",
        "24,480",
    ):
        assert phrase in words
    assert "at EVERY input" in words


def test_the_first_answer_leads_with_the_result(csi):
    headline, results, footer = (" ".join(x.split()) for x in csi("bounds").out.split("\n\n"))
    assert headline.startswith("One round needs at most 833 ") and headline.endswith("21,881.")
    for row in ("noise 0.1 0.1", "21,881 833", "195,840 7,488", "(vacuous: 12.8)"):
        assert row in results
    assert "256 primitives, or problems of the seed's size" in results
    assert "direct" not in results + csi("bounds", "--all").out + csi("plan").out.lower()
    assert "--hypotheses 1000000" in footer and "at every input" in footer


@pytest.mark.parametrize(
    "flags",
    [
        "",
        "--eps 0.6",
        "--rounds 10^4",
        "--m 4,2,2",
        "--alpha 0.25 --n 50",
        "--n 9 --acceptance 0.5",
    ],
)
def test_the_first_answer_fits_one_screen(csi, flags):
    assert len(csi("bounds", *flags.split()).out.splitlines()) <= 24


def test_no_heavy_library_is_loaded():
    command = [sys.executable, "-X", "importtime", "-W", "error", "-m", "csi_theory.bounds"]
    done = subprocess.run(command, capture_output=True, text=True, cwd=ROOT, check=True)
    loaded = {line.split("|")[-1].strip().split(".")[0] for line in done.stderr.splitlines()}
    assert "21,881" in done.stdout and "click" in loaded
    assert not loaded & {"numpy", "sympy", "torch", "rich", "scipy", "mpmath"}


@pytest.mark.parametrize(
    ("flags", "margin", "mend"),
    [
        ("--m 5 --eps 0.1", 0, "eps must be below 0.1, or m must be at most 4"),
        ("--m 3 --eps 0.15 --xi 0.05", 0, "xi must be below 0.05"),
        ("--eps 0.6", -0.7, "eps must be below 0.25"),
        ("--eps 1 --xi 1", -2.5, "both eps and xi must fall"),
    ],
)
def test_no_margin_is_an_answer_with_a_remedy_and_no_sample_size(ask, flags, margin, mend):
    data, words = ask(flags)
    assert data["margin"] == margin
    assert data["crossover_round"] is data["lower_bound"] is None
    assert set(data["one_round"].values()) == set(data["all_rounds"].values()) == {None}
    assert {row["paper"] for row in data["by_round"]} == {None}
    assert "Round 1 is infeasible" in words and mend in words


def test_noise_past_one_is_shown_raw_and_clamped(ask):
    data, words = ask("--eps 0.6")
    assert data["noise_bound"] == 1.2
    assert "noise 1 (vacuous: 1.2)" in words


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        (
            "--eps 0.249999999999",
            {"paper": 875219500603910520348020222, "fast": 42028107078795662743857755},
        ),
        ("--eps 0", {"paper": 14004, "fast": 328, "average": 328}),
        ("--hypotheses 2^(10^9)", {"paper": 866433980312, "fast": 34309618640}),
        ("--hypotheses 2**1000000000", {"paper": 866433980312}),
        ("--log-h 0", {"paper": 4612, "fast": 149}),
        ("--hypotheses 1", {"paper": 4612, "fast": 149}),
        ("--delta 1e-300", {"paper": 881606}),
        ("--delta 1e-400", {"paper": 1169429}),
        ("--alpha 0.25 --rounds 1", {"paper": 876, "average": 3320}),
        ("--alpha 0.01", {"paper": 547013, "fast": 4195}),
        ("--eps 0 --alpha 0.5 --delta 0.25 --log-h 0", {"fast": 2}),
    ],
)
def test_sample_sizes_at_the_extremes(ask, flags, expected):
    data, words = ask(flags)
    for name, n in expected.items():
        assert data["one_round"][name] == n
        assert str(n) in words.replace(",", "")


def test_a_perfect_seed_is_never_overtaken(ask):
    data, words = ask("--eps 0")
    assert (data["direct_bound"], data["crossover_round"]) == (0, None)
    assert "retraining does not improve" in words


def test_ten_thousand_rounds_share_a_row(ask):
    data, words = ask("--rounds 10^4")
    assert data["all_rounds"]["paper"] == 333_940_000
    assert (data["direct_bound"], data["by_round"][-1]["paper"]) == (1, 33394)
    assert "10^3008.999" in words and "11-10000" in words and len(data["by_round"]) == 11
    assert "3^10000" in ask("--m 3 --rounds 10000")[1]


def test_a_loose_target_leaves_the_second_round_no_margin(ask):
    data, words = ask("--alpha 0.25 --rounds 2")
    assert [row["paper"] for row in data["by_round"]] == [910, None]
    assert data["all_rounds"] == {"paper": None, "fast": None}
    assert "Round 2 is infeasible" in words and "alpha must be below 0.25" in words
    assert "better bound" not in ask("--alpha 0.25 --eps 0.2 --rounds 2")[1]


def test_one_part(ask):
    assert ask("--m 1 --xi 0.01 --rounds 3")[0]["direct_bound"] == 0.08


@pytest.mark.parametrize(
    ("flag", "typed", "clean"),
    [
        *[("eps", x, "0.05") for x in ("5%", "5 %", "1/20", " .05\r\n", "5E-2", "\ufeff+0.05")],
        *[("hypotheses", x, "1e6") for x in ("1,000,000", "1_000_000", "1 000 000", "1000000.0")],
        *[("hypotheses", x, "2^1000") for x in ("2**1000", "2^1,000", "2^(1,000)", "2^1 000")],
        ("hypotheses", "2^100,2^200", "2^100, 2^200"),
        ("hypotheses", "1e6,500", "1000000, 500"),
        ("delta", "10^-3", "0.001"),
        ("n", "21,881", "21881"),
        ("m", "4, 2", "4,2"),
    ],
)
def test_a_number_as_people_type_it_is_echoed_as_read(csi, flag, typed, clean):
    result = csi("bounds", f"--{flag}", typed)
    assert result.status == 0
    assert result == csi("bounds", f"--{flag}", clean)


INVALID = {
    "eps": ["nan", "inf", "", "-0.1", "1.5", "0,05", "1e-999999999", "1/0", "2^-99999999", "10⁻²"],
    "xi": ["0,05", "0.1,", "2", "0." + "1" * 200],
    "alpha": ["0", "1", "1e-101", "nan"],
    "delta": ["0", "1", "1e-1001", "9^9^9^9"],
    "m": ["0", "2.5", "1e7", "100,200", ",".join("2" * 201)],
    "rounds": ["0", "2.5", "100001"],
    "n": ["0", "1.5", "1e101"],
    "hypotheses": ["0", "0^5", "2^-1", "2^0.5", "2.5", "2^10^101", "2^", "2^()"],
    "log-h": ["-1", "inf", "13,8", "1e101"],
    "acceptance": ["0", "1.1"],
}


@pytest.mark.parametrize(("flag", "value"), [(f, v) for f in INVALID for v in INVALID[f]])
def test_invalid_input_is_one_line_that_names_the_option(csi, flag, value):
    result = csi("bounds", f"--{flag}", value)
    assert (result.status, result.out, result.err.count("\n")) == (2, "", 1)
    assert f"--{flag}" in result.err


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--eps 0,05", "did you mean 0.05?"),
        ("--xi 0,05", "did you mean 0.05?"),
        ("--hypotheses 2^1,500", "is ambiguous"),
        ("--hypotheses 2**(1,500)", "is ambiguous"),
        ("--hypotheses 1,500^2", "is ambiguous"),
        ("--hypotheses 1,500e3", "is ambiguous"),
        ("--log-h 1/2,500", "is ambiguous"),
        ("--hypotheses 2^1,500,2^20", "is ambiguous"),
        ("--hypotheses 2,5e6", "is ambiguous"),
        ("--m 2,3 --rounds 3", "--m lists 2 values, but rounds is 3"),
        ("--m 2,3,4 --hypotheses 9,9", "--hypotheses lists 2 values"),
        ("--hypotheses 9 --log-h 2", "not both"),
        ("--rule addition --xi 0", "--rule measures --xi"),
    ],
)
def test_the_message_says_what_to_change(csi, flags, message):
    result = csi("bounds", *flags.split())
    assert result.status == 2 and message in result.err


def test_values_that_differ_by_round(ask):
    data, _ = ask("--m 4,2,3 --xi 0,0.01,0.02 --hypotheses 1e3,2^20,1e9")
    alone = [(4, 0, "1e3"), (2, 0.01, "2^20"), (3, 0.02, "1e9")]
    for row, (m, xi, size) in zip(data["by_round"], alone, strict=True):
        single, _ = ask(f"--m {m} --xi {xi} --hypotheses {size} --delta 1/60")
        assert row["paper"] == single["one_round"]["paper"]
    assert [row["direct_raw"] for row in data["by_round"]] == [0.2, 0.41, 1.25]


def test_what_n_examples_buy(ask):
    enough, short = ask("--n 833")[0]["given_n"], ask("--n 832")[0]["given_n"]
    assert enough["error"]["fast"] <= 0.05 < short["error"]["fast"]
    assert short["eps_limit"]["fast"] < 0.05 <= enough["eps_limit"]["fast"]
    assert (enough["largest_m"]["fast"], short["largest_m"]["fast"]) == (2, 1)
    assert "A vacuous error" in ask("--n 5")[1]


def test_with_n_the_verdict_uses_the_error_at_that_n(ask):
    flags = "--m 3 --eps 0.02 --rounds 6"
    assert ask(flags)[0]["crossover_round"] == 1
    data, words = ask(f"{flags} --n 100")
    assert data["crossover_round"] is None and "retraining does not improve" in words
    assert data["by_round"][0]["roundwise"] > data["given_n"]["error"]["fast"] > 0.06
    least = data["given_n"]["least_n"]["fast"]
    assert f"does better is {least:,}." in words
    assert ask(f"{flags} --n {least - 1}")[0]["crossover_round"] is None
    assert ask(f"{flags} --n {least}")[0]["crossover_round"] is not None


@pytest.mark.parametrize(("m", "eps", "rounds"), [(3, 0.02, 1), (3, 0.02, 6), (2, 0.001, 3)])
def test_the_least_n_and_the_crossover_agree_with_a_plain_loop(m, eps, rounds):
    def wins(n):
        error, won = eps, []
        for t in range(1, rounds + 1):
            noise = min(m * error, 0.4999)
            resolution = 1 - math.exp(-math.log(1e6 * rounds / 0.05) / n)
            error = resolution / (math.sqrt(1 - noise) - math.sqrt(noise)) ** 2
            won.append(error < min(1, m**t * eps))
        return won

    least = next(n for n in range(1, 10**5) if wins(n)[-1])
    data = evaluate(m=m, eps=eps, rounds=rounds, n=least).to_dict()
    assert data["given_n"]["least_n"]["fast"] == least
    assert data["crossover_round"] == wins(least).index(True) + 1


def test_no_n_beats_a_perfect_seed(ask):
    data, words = ask("--eps 0 --n 1000")
    assert data["given_n"]["least_n"]["fast"] is None and "No n up to" in words


def test_the_functions_give_what_the_commands_print(csi):
    for result, flags in [
        (evaluate(m=[4, 2], eps=0.01, n=900), "bounds --m 4,2 --eps 0.01 --n 900"),
        (evaluate(hypotheses=10**9, latex=True), "bounds --hypotheses 1e9 --latex"),
        (plan(16, all=True), "plan --size 16 --all"),
    ]:
        assert csi(*flags.split()).out == f"{result}\n"
        assert json.loads(csi(*flags.split(), "--json").out) == result.to_dict()
        assert result.rows() and "<table>" in result._repr_html_()
    with pytest.raises(TypeError, match="epsilon"):
        evaluate(epsilon=0.1)


def test_from_accepted_to_all_inputs(ask):
    data, words = ask("--acceptance 0.55")
    assert data["all_inputs"]["error"] == float(1 - Fraction("0.55") * Fraction("0.95"))
    assert data["all_inputs"]["proposals"]["fast"] > 833 / 0.55
    assert "needs acceptance above 0.95" in words


@pytest.mark.parametrize(
    "flags",
    [
        f"--eps 0.24{'9' * 110} --alpha 1e-100 --delta 1e-1000 --log-h 1e100 --n 1",
        "--m 1e6 --eps 1e-1000 --xi 1e-1000 --alpha 1e-7 --rounds 1e5 --n 1e100",
        f"--eps 0 --alpha 0.{'9' * 110} --delta 0.{'9' * 110} --log-h 0 --n 1",
        "--m 1 --eps 0 --xi 1e-1000 --acceptance 1e-100 --hypotheses 10^1e100",
        "--m 1 --eps 1 --xi 0 --n 7",
    ],
)
def test_the_limits_themselves_give_strict_json_in_80_columns(ask, flags):
    data, _ = ask(flags)
    assert 0 <= data["direct_bound"] <= 1
    assert all(n is None or n >= 1 for n in data["one_round"].values())
