import csv
import io
import json
import sys

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from csi_theory.datasets import formats, readers
from csi_theory.datasets.readers import read_format, read_rows, require_plain_lines
from csi_theory.errors import InputError


def parquet(**columns):
    buffer = io.BytesIO()
    pq.write_table(pa.table(columns), buffer)
    return buffer.getvalue()


@pytest.fixture
def read(tmp_path):
    def call(name, data, columns=None, encoding=None, labelled=True, **options):
        (tmp_path / name).write_bytes(data.encode() if isinstance(data, str) else data)
        return read_rows(tmp_path / name, read_format(columns, encoding), labelled, **options)

    return call


def cells(rows):
    return [(row.problem, row.label) for row in rows]


@pytest.mark.parametrize(
    ("name", "data", "columns"),
    [
        ("a.csv", b'problem,label\n007,"7,0"\n', None),
        ("a.csv", b"\xef\xbb\xbfsep=;\r\nLabel;Problem;\r\n7,0;007;\r\n;;\r\n", None),
        ("a.csv", b'My data\n\nid, problem, label\n1, 007, "7,0"\nid, problem, label\n', None),
        ("a.csv", 'Question\nQ,A\n007,"7,0"\n', "q,a"),
        ("a.csv", 'q,a,problem,label\n007,"7,0",x,y\n', ["q", "a"]),
        ("a.csv", 'src,tgt\n007,"7,0"\n', ["q,a", "src,tgt"]),
        ("a.csv", '007,"7,0"\n', "1,2"),
        ("a.csv", '"7,0";x;007\n', "3,1"),
        ("a.csv", '0,1\n007,"7,0"\n', "0,1"),
        ("a.tsv", "007\t7,0\n", "1,2"),
        ("a.txt", "problem\tlabel\r\n007\t7,0\r\n".encode("utf-16"), None),
        ("a.txt", "IN: 007 OUT: 7,0\n\n", None),
        ("a.jsonl", '{"problem": "007", "label": "7,0", "more": [1]}\n\n', None),
        ("a.json", '[\n {\n  "question": "007",\n  "answer": "7,0"\n }\n]', None),
        ("a.csv", '```csv\nproblem,label\n007,"7,0"\n```\n', None),
        ("a.CSV", "problem|label\n007|7,0\n", None),
        ("a.csv", 'input,target\n007,"7,0"\n', "q,a"),
        ("a.tsv", '"problem"\t"label"\n"007"\t"7,0"\n', None),
        ("a.tsv", 'problem\tlabel\tnote\n007\t7,0\t"a,b"\n', None),
        ("a.json", '{"tags": ["x"], "examples": [{"input": "007", "target": "7,0"}]}', None),
        ("a.json", '[["007", "7,0"]]', "1,2"),
        ("a.json", '{"problem": {"0": "007"}, "label": {"0": "7,0"}}', None),
        ("a.json", '{"problem": ["007"], "label": ["7,0"]}', None),
        ("a.json", '{"q1": {"problem": "007", "label": "7,0"}}', None),
        ("a.parquet", parquet(id=[1], Input=["007"], Output=["7,0"]), None),
        ("a.parquet", parquet(q=["007"], a=["7,0"]), "q,a"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 12 else "",
)
def test_files_as_people_save_them(read, name, data, columns):
    assert cells(read(name, data, columns)) == [("007", "7,0")]


def test_lists_in_a_lone_json_line_are_one_row(read):
    assert cells(read("a.jsonl", '{"problem": [2, 1], "label": [1, 2]}')) == [("[2, 1]", "[1, 2]")]


def test_a_json_number_keeps_its_spelling(read):
    assert cells(read("a.jsonl", '{"problem": [1.50, 2], "label": 1e3}')) == [("[1.50, 2]", "1e3")]


@pytest.mark.parametrize(
    ("name", "data", "columns", "problems"),
    [
        ("a.txt", " 1,2 \n\nproblem\n", None, ["1,2", "problem"]),
        ("a.txt", "1,2\n3,4\n", "1,2", ["1,2", "3,4"]),
        ("a.txt", "a\tb\n", "1,2", ["a"]),
        ("a.csv", 'sep=,\n"a\nb",1\nc,2\n', "1,2", ["a\nb", "c"]),
        ("a.csv", "a\nb,c\nd\n", "1,2", ["a", "b,c", "d"]),
        ("a.txt", "id\tquestion\n0\tabc\n", None, ["abc"]),
        ("a.txt", "a\nquestion, please\n", None, ["a", "question, please"]),
        ("a.src", "```text\na\na\n```\n", None, ["a", "a"]),
        ("a.csv", "cat,1\nquestion,2\n", "1,2", ["cat", "question"]),
        ("a.csv", "1,2\n3,4\n", "1,2", ["1", "3"]),
        ("a.txt", "Exported 2026\nproblem\tlabel\nabc\t\n", None, ["abc"]),
        ("a.csv", "question,answer,problem\nx,y,abc\n", None, ["abc"]),
        ("a.json", '["007", 12]', None, ["007", "12"]),
    ],
)
def test_problems_without_labels(read, name, data, columns, problems):
    assert [row.problem for row in read(name, data, columns, labelled=False)] == problems


@pytest.mark.parametrize(
    ("name", "data", "line"),
    [
        *(
            ("a.csv", f"problem,label\nab,BB\ncd,{cell}\n", 3)
            for cell in ["", '""', " ", "NaN", "nan", "<NA>", "#N/A", "NA", "null", "NULL", "None"]
        ),
        *(
            ("a.jsonl", f'{{"problem":"ab","label":"BB"}}\n{{"problem":"cd"{rest}}}', 2)
            for rest in ["", ',"label":null', ',"label":NaN', ',"label":" "']
        ),
        ("a.parquet", parquet(problem=["ab", "cd"], label=["BB", None]), 2),
        ("a.parquet", parquet(problem=["ab", "cd"], label=[1.5, float("nan")]), 2),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 12 else "",
)
def test_unknown_is_never_a_label(read, name, data, line):
    with pytest.raises(InputError, match=f"line {line}: the label is missing"):
        read(name, data)
    assert [row.label is None for row in read(name, data, labelled=False)] == [False, True]


@pytest.mark.parametrize("labelled", [True, False])
def test_json_and_parquet_can_hold_any_label(read, labelled):
    table = {"problem": ["a", "b", "c"], "label": ["", "NaN", "null"]}
    for name, data in [("a.json", json.dumps(table)), ("a.parquet", parquet(**table))]:
        assert [row.label for row in read(name, data, labelled=labelled)] == table["label"]


@pytest.mark.parametrize("rows", [[("an", "NA"), ("nan", "nan")], [("obo", "nan"), ("bo", "an")]])
def test_a_word_that_the_task_can_spell_is_a_label(read, rows):
    assert cells(read("a.csv", "\n".join(map(",".join, [("problem", "label"), *rows])))) == rows


def test_two_spellings_are_one_text_unless_csi_wrote_the_file(read):
    data = "\ufeffproblem;label\n cafe\u0301\xa0noir;E\u0301 \n"
    assert cells(read("a.csv", data)) == [("caf\xe9 noir", "\xc9")]
    assert cells(read("a.csv", data, verbatim=True)) == [(" cafe\u0301\xa0noir", "E\u0301 ")]


def test_a_label_is_never_taken_for_a_prediction(read):
    options = {"labelled": False, "label_column": "prediction"}
    data = "question,label,prediction\na,1,None\nb,2,\n"
    for columns in (None, "question"):
        assert cells(read("a.csv", data, columns, **options)) == [("a", "None"), ("b", None)]
    for name, data in [("a.csv", "problem,label\na,1"), ("a.txt", "IN: a OUT: 1"), ("a.txt", "a")]:
        with pytest.raises(InputError, match=r"no column 'prediction'|no labels"):
            read(name, data, **options)


@pytest.mark.parametrize(
    ("body", "problems"),
    [
        ('"hi"\t1\n', ["hi"]),
        ('"go\t1\nup\t2\nstop"\t3\n', ["go\t1\nup\t2\nstop"]),
        ('"a\tb"\t1\n', ["a\tb"]),
        ('"two\nlines"\t1\n', ["two\nlines"]),
    ],
)
def test_quotes_in_a_tsv_are_refused_and_the_suffix_csv_settles_them(read, body, problems):
    with pytest.raises(InputError, match=r"line 2: its quotes .* suffix \.csv"):
        read("a.tsv", "problem\tlabel\n" + body)
    assert [row.problem for row in read("a.csv", "problem\tlabel\n" + body)] == problems


def test_quotes_that_cannot_enclose_a_cell_are_text(read):
    rows = read("a.tsv", 'problem\tlabel\nsay "hi"\t5"\n"hi" she said\t1\n')
    assert cells(rows) == [('say "hi"', '5"'), ('"hi" she said', "1")]


def test_a_pair_of_files_gets_advice_that_works(read):
    with pytest.raises(InputError, match=r"paste .*\.tsv` and --columns 1,2"):
        read("train.src", "a, b\nc, d\n", "1,2")
    assert cells(read("train.tsv", "a, b\tB A\n", "1,2")) == [("a, b", "B A")]


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        ("problem\nabc\n", "line 1 could be a header"),
        ("id,question\n0,abc\n", "line 1 could be a header"),
        ("ab\tba\n", "--columns 1,2"),
        ('{"problem": "ab"}\n', r"suffix \.json"),
        ("Here you are:\n```\nab\n```\n", "line 2 is a Markdown fence"),
    ],
)
def test_lines_that_may_not_be_problems_are_refused(read, data, cause):
    with pytest.raises(InputError, match=cause):
        read("a.txt", data, labelled=False)


def test_lines_with_a_separator_that_no_labelled_problem_has_are_refused():
    require_plain_lines("a.txt", ["1,2,3"], known=["1,2"])
    with pytest.raises(InputError, match="most lines hold ','"):
        require_plain_lines("a.txt", ["123,321"], known=["12"])


CELL = st.text('ab ",;é', min_size=1, max_size=5).map(str.strip).filter(bool)


@settings(max_examples=60, derandomize=True, deadline=None, database=None)
@given(
    st.lists(st.tuples(CELL, CELL), min_size=1, max_size=4),
    st.sampled_from(",;\t"),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "utf-32"]),
)
def test_what_a_csv_writer_wrote_is_read_back(tmp_path_factory, rows, delimiter, quoting, encoding):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter, quoting=quoting).writerows([("problem", "label"), *rows])
    file = tmp_path_factory.getbasetemp() / "written.csv"
    file.write_bytes(text.getvalue().encode(encoding))
    assert cells(read_rows(file, labelled=True)) == rows


@pytest.mark.parametrize(
    ("text", "encoding"), [("café €", "cp1252"), ("żółw", "cp1250"), ("кот", "cp1251")]
)
def test_another_encoding_must_be_named(read, text, encoding):
    data = f"a\n{text}".encode(encoding)
    with pytest.raises(InputError, match=r"line 2 .* --encoding"):
        read("a.txt", data, labelled=False)
    assert read("a.txt", data, encoding=encoding, labelled=False)[1].problem == text


def test_the_encoding_of_one_file_does_not_garble_another(read):
    for data in ("кот".encode("utf-8-sig"), "кот".encode("utf-16")):
        assert read("a.txt", data, encoding="cp1251", labelled=False)[0].problem == "кот"
    assert read("a.txt", "cat", encoding="cp1251", labelled=False)[0].problem == "cat"
    with pytest.raises(InputError, match="as UTF-8 as well as cp1251"):
        read("a.txt", "кот", encoding="cp1251", labelled=False)


def test_an_unknown_encoding():
    for name in ("ansi", "base64"):
        with pytest.raises(InputError, match="unknown encoding"):
            read_format(None, name)


@pytest.mark.parametrize(
    ("name", "data", "columns", "cause"),
    [
        ("a.tsv", "ab\tba\n", None, "among 'ab', 'ba'; .* --columns 1,2 if there is no header"),
        ("a.tsv", "problem\na,b\n", None, "no column 'label' among 'problem'"),
        ("a.json", '{"problem": ["a", "b"], "label": ["a"]}', None, "line 2: the label is missing"),
        ("a.csv", "ab,ba\n", "1,3", "no column '3' among '1', '2'"),
        ("a.csv", "1,5;2,5\n", "1,2", "',' or ';' could separate"),
        ("a.csv", "0,1,2\n3,4,5\n", "1,2", "line 1 could be a header"),
        ("a.csv", "id,problem,label\n1,a,b\n", "1,2", "line 1 could be a header"),
        ("a.csv", "question,answer,final\na,b,c\n", "question,fnial", "no column 'fnial'"),
        ("a.csv", "ab,ba\nabc\n", "1,2", "line 2: the label is missing"),
        ("a.csv", "problem,label,label\na,b,c\n", None, "two columns are called 'label'"),
        ("a.jsonl", '{"problem": "a", "label": ""}', None, "every label is empty"),
        ("a.csv", "problem,label\n,a\n", None, "line 2: the problem is empty"),
        ("a.csv", "problem,label\na," + "b" * 131_073, None, "limit of 131,072 characters"),
        ("a.csv", b"\xef\xbb\xbf", None, "holds no problem"),
        ("a.xlsx", b"PK\3\4\0\0", None, "it is not text"),
        ("a.txt", "IN: a OUT: b\n" * 20 + "c\n", None, "line 21: expected IN:"),
        ("a.json", '[{"problem": "a", "label": null}]', None, "line 1: the label is missing"),
        ("a.json", '[\n{"problem": "a",}]', None, "line 2 is not valid JSON"),
        ("a.jsonl", '{"problem": "a", "label": "b"}\n\n{"pro\n', None, "line 3 is not valid JSON"),
        ("a.json", json.dumps({"train": [{}], "test": [{}]}), None, r"lists \(train, test\)"),
        ("a.json", "[" * 100_000, None, "nested too deeply"),
        ("a.parquet", parquet(problem=["a"])[:-9], None, "cannot be read as Parquet"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 12 else "",
)
def test_a_fault_is_named(read, name, data, columns, cause):
    with pytest.raises(InputError, match=cause):
        read(name, data, columns)


def test_reading_stops_at_a_limit(read, monkeypatch):
    monkeypatch.setattr(formats, "MOST_ROWS", 2)
    assert len(read("a.txt", "a\n\nb\n", labelled=False)) == 2
    # Each file has a fault too, which reading would meet if it went further.
    files = {
        "a.csv": "problem,label\na,1\nb,2\nc,3\nd,4,5\n",
        "a.txt": "a\n" * 30,
        "a.parquet": parquet(other=[1, 2, 3]),
    }
    for name, data in files.items():
        with pytest.raises(InputError, match="more rows than the limit of 2"):
            read(name, data)
    monkeypatch.setattr(readers, "MOST_BYTES", 3)
    with pytest.raises(InputError, match="larger than the limit"):
        read("a", "abcd")


def test_parquet_names_its_extra(read, monkeypatch):
    data = parquet(problem=["a"], label=["b"])
    monkeypatch.setitem(sys.modules, "pyarrow.parquet", None)
    with pytest.raises(InputError, match="'parquet' extra"):
        read("a.parquet", data)
