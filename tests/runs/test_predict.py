import json
from random import Random

import pytest

from csi_theory import open_run
from csi_theory.runs.predict import predict


def test_short_and_unequal_addends(csi, adder):
    result = csi("predict", adder, "7+12345", "0+0", "1+2", "4321+5678")
    assert result == (0, "12352\n0\n3\n9999\n", "")


@pytest.mark.parametrize(
    "typed",
    [
        b"1234+56789",
        b"  1234 + 56789 = \r\n\r\n",
        b"\xef\xbb\xbf1,234+56,789=\r\n",
        "1\u202f234 + 56\xa0789\n".encode(),
        b"1_234\t+\t56'789=?\r",
        "1234+56789\r\n".encode("utf-16"),
        b"```text\n1234+56789\n```\n",
    ],
)
def test_problems_as_people_type_them(csi, adder, typed):
    assert csi("predict", adder, stdin=typed) == (0, "58023\n", "")


def test_lines_with_answers_are_scored_and_the_answer_is_not_copied(csi, adder):
    result = csi("predict", adder, stdin="12+34=46\n1+1\n500+600 = 1,100\n12+34=47\n")
    assert result == (0, "46\n2\n1100\n46\n", "correct: 2/3 (66.7%)\n")


def test_beyond_its_sizes_the_model_is_warned_of_and_wrong_alone_as_in_a_batch(csi, adder):
    rng = Random(0)
    pairs = [(rng.randrange(10**29, 10**30), rng.randrange(10**30)) for _ in range(30)]
    problems = [f"{a}+{b}" for a, b in pairs]
    batch = csi("predict", adder, "1+2", *problems)
    assert "argument 2 and 29 more: beyond the trained sizes, which end at 8" in batch.err
    answers = batch.out.split()[1:]
    assert not any(answer == str(a + b) for answer, (a, b) in zip(answers, pairs, strict=True))
    assert [csi("predict", adder, problem).out.strip() for problem in problems[:5]] == answers[:5]


@pytest.mark.parametrize(
    "line",
    [
        "12+",
        "1+2+3",
        "-1+2",
        "1.5+2",
        "1.234+2",
        "1,23+4",
        "2²+1",
        "3*4",
        "1+2=x",
        "=",
        "9" * 5000 + "+1",
    ],
    ids=lambda line: line[:10],
)
def test_an_unreadable_problem_gets_its_line_number(csi, adder, line):
    result = csi("predict", adder, stdin=f"1+2\n\n{line}\n")
    assert (result.status, result.out, result.err.count("\n")) == (2, "", 1)
    assert "line 3: " in result.err


def test_a_folder_that_is_no_run(csi, tmp_path):
    result = csi("predict", tmp_path, "1+2")
    assert (result.status, "not a run directory" in result.err) == (2, True)


@pytest.mark.parametrize(
    ("name", "typed"),
    [
        ("sums.csv", "id;problem;label\n1;12+34;46\n"),
        ("sums.csv", "```csv\nproblem,label\n12+34,46\n```\n"),
        ("sums.jsonl", '{"label": 46, "problem": "12+34"}'),
        ("sums.txt", "12+34=46"),
    ],
)
def test_a_data_file(csi, adder, tmp_path, name, typed):
    (tmp_path / name).write_text(typed)
    result = csi("predict", adder, "--file", tmp_path / name)
    assert result == (0, "46\n", "correct: 1/1 (100.0%)\n")


def test_every_labelled_row_is_scored_in_python_as_in_json(csi, adder, tmp_path):
    file = tmp_path / "sums.csv"
    file.write_text("problem,label\n12+34,46\n12+34,46\n1+1,3\n1+2,NaN\n")
    result = predict(open_run(adder), file=file)
    assert (result.correct, result.total, str(result)) == (2, 3, "46\n46\n2\n3")
    assert result.rows()[2:] == [
        {"problem": "1+1", "prediction": "2", "label": "3", "correct": False},
        {"problem": "1+2", "prediction": "3", "label": None, "correct": None},
    ]
    printed = csi("predict", adder, "--file", file, "--json")
    assert json.loads(printed.out) == result.to_dict()
    assert "line 5: no label" in printed.err


def test_typed_text_is_normalised_and_a_table_is_not_answered_line_by_line(csi, folder):
    csi(*folder.command("--rounds=0"))
    assert csi("predict", folder.out, "e\u03010").out == "0\xe9\n"
    assert csi("predict", folder.out, stdin="e\u03010=0e\u0301").err.endswith("1/1 (100.0%)\n")
    table = csi("predict", folder.out, stdin="012,210\n")
    assert (table.status, table.out, "','" in table.err) == (2, "", True)


@pytest.mark.parametrize(
    ("flags", "typed", "cause"),
    [
        (["sums.csv"], "", "--file"),
        (["--columns=1,2"], "1+1,2\n", "--file"),
        ([], "question,answer\n1+1,2\n", "header"),
        ([], "1+1\n" * 3, "more rows than the limit"),
    ],
)
def test_a_mistake_is_not_passed_over(csi, adder, monkeypatch, flags, typed, cause):
    monkeypatch.setattr("csi_theory.datasets.formats.MOST_ROWS", 2)
    result = csi("predict", adder, *flags, stdin=typed)
    assert (result.status, result.err.count("\n")) == (2, 1)
    assert cause in result.err
