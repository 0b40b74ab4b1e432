import doctest
from fractions import Fraction

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from csi_theory import numerals
from csi_theory.errors import InputError
from csi_theory.numerals import read_range, read_real, read_whole, split_list

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=100)


def test_the_examples_in_docstrings():
    failed, attempted = doctest.testmod(numerals)
    assert attempted and not failed


@seeded
@given(st.integers(-(10**30), 10**30), st.sampled_from(",_'’ \u00a0\u202f"))
def test_a_grouped_number_is_read_rightly_unless_its_one_separator_could_be_decimal(n, separator):
    text = f"{n:,}".replace(",", separator)
    for reader, unclear in [(lambda *args: read_whole(*args, None), "."), (read_real, ",")]:
        if text.count(unclear) == 1:
            with pytest.raises(InputError, match=r"^x: .* is ambiguous"):
                reader(text, "x")
        else:
            assert reader(text, "x") == n


@seeded
@given(st.text("0129.,_ '^*()/%eE+-２²", max_size=9))
def test_any_text_is_read_or_refused_by_name(text):
    for reader in (read_whole, read_real):
        try:
            reader(text, "--flag")
        except InputError as error:
            assert str(error).startswith("--flag")


@pytest.mark.parametrize(
    ("text", "value"),
    [("1,234.5", "1234.5"), ("1.500", "1.5"), ("0.000_1", "0.0001"), ("−５ %", "-0.05")],
)
def test_real_numbers(text, value):
    assert read_real(text, "x") == Fraction(value)


@pytest.mark.parametrize("text", ["10.000", "+1.500", "１０.０００", "2^1.000", "10.000^2"])
def test_a_point_before_three_digits_is_ambiguous_in_a_whole_number(text):
    with pytest.raises(InputError, match="ambiguous"):
        read_whole(text, "x")


@pytest.mark.parametrize("text", ["1,500", "-1,000", "1,500%", "2,500e-3"])
def test_a_comma_before_three_digits_is_ambiguous_in_a_real_number(text):
    with pytest.raises(InputError, match="ambiguous"):
        read_real(text, "x")


@pytest.mark.parametrize("value", ["4 2 2", "1.234,5", "1.234.567.8", "1,234 567", "2²", True, ""])
def test_what_is_no_number_is_refused(value):
    for reader in (read_whole, read_real):
        with pytest.raises(InputError, match="not a finite number"):
            reader(value, "x")


def test_lists():
    assert split_list("60,80,120", "x", whole=True) == ["60", "80", "120"]
    assert split_list("1,000,000", "x", whole=False) == ["1,000,000"]
    for text in ("2,500", "1,234.5", "1,000,2,000", "0,01,0,02", "2^1,500,2^20", "2,5e6"):
        with pytest.raises(InputError, match=r"^x: "):
            [read_whole(item, "x") for item in split_list(text, "x", whole=True)]


def test_ranges():
    for value in ("4..8", " 4 - 8", "4–8", "4...8", "４..８", range(4, 9)):
        assert read_range(value, "x") == range(4, 9)
    assert read_range(5, "x") == read_range("5", "x") == range(5, 6)
    assert read_range("2..1,000", "x")[-1] == 1000
    for value in ("8..4", "0..4", "-4", "2..2001", "2..4..6", "big", "", range(2, 9, 2), range(0)):
        with pytest.raises(InputError, match=r"^x must be a rising range"):
            read_range(value, "x")


@pytest.mark.parametrize(
    "command",
    [
        "bounds --n 10.000",
        "bounds --hypotheses 1.000",
        "bounds --log-h 1,500",
        "plan --size 2.000",
        "simulate --out o --examples 2.000",
        "simulate --out o --penalty 1,500",
        "trials --out o --trials 1.000",
    ],
)
def test_commands_name_the_ambiguity(csi, command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    result = csi(*command.split())
    assert (result.status, result.out) == (2, "")
    assert f"{command.split()[-2]}: '{command.split()[-1]}' is ambiguous" in result.err
