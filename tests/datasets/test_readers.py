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
from csi_theory.datasets.readers import FileFormat, RowReader, read_format, read_rows
from csi_theory.errors import InputError


def parquet(**columns):
    buffer = io.BytesIO()
    pq.write_table(pa.table(columns), buffer)
    return buffer.getvalue()


@pytest.fixture
def read(tmp_path):
    def call(name, data, columns=None, encoding=None, labelled=True):
        (tmp_path / name).write_bytes(data.encode() if isinstance(data, str) else data)
        return read_rows(tmp_path / name, read_format(columns, encoding), labelled)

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
        ("a.txt", '[\n {\n  "question": "007",\n  "answer": "7,0"\n }\n]', None),
        ("a.json", '{"tags": ["x"], "examples": [{"input": "007", "target": "7,0"}]}', None),
        ("a.json", '[["007", "7,0"]]', "1,2"),
        ("a.json", '{"problem": {"0": "007"}, "label": {"0": "7,0"}}', None),
        ("a.json", '{"problem": ["007"], "label": ["7,0"]}', None),
        ("a.json", '{"q1": {"problem": "007", "label": "7,0"}}', None),
        ("a.parquet", parquet(id=[1], Input=["007"], Output=["7,0"]), None),
        ("a", parquet(q=["007"], a=["7,0"]), "q,a"),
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
        ("a.txt", "id,question\n0,abc\n", None, ["abc"]),
        ("a.txt", "Exported 2026\nproblem\tlabel\nabc\t\n", None, ["abc"]),
        ("a.csv", "question,answer,problem\nx,y,abc\n", None, ["abc"]),
        ("a.json", '["007", 12]', None, ["007", "12"]),
    ],
)
def test_problems_without_labels(read, name, data, columns, problems):
    assert [row.problem for row in read(name, data, columns, labelled=False)] == problems


def test_other_columns_than_the_named_ones_get_a_remark(read):
    (remark,) = read("a.csv", "input,target\na,b\n", "q,a").remarks
    assert "no columns q,a, so input,target were read" in remark
    assert "line 1 was read as the header" in read("a.csv", "1,2\n3,4\n", "1,2").remarks[0]


@pytest.mark.parametrize(
    "data",
    ["problem,label\nab,\nc,d", '[{"problem": "ab", "label": ""}, {"problem": "c", "label": "d"}]'],
)
def test_an_empty_cell_is_a_label_only_in_a_labelled_file(read, data):
    assert cells(read("a", data)) == [("ab", ""), ("c", "d")]
    assert cells(read("a", data, labelled=False)) == [("ab", None), ("c", "d")]


@pytest.mark.parametrize(
    ("body", "problems", "reading"),
    [
        ('"go\t1\nup\t2\nstop"\t3\n', ['"go', "up", 'stop"'], "ordinary characters"),
        ('"hi"\t1\n', ['"hi"'], "ordinary characters"),
        ('"hi" she said\t1\n', ['"hi" she said'], "ordinary characters"),
        ('"""hi"""\t1\n"a,b"\t2\n', ['"hi"', "a,b"], "as Excel writes"),
        ('"two\nlines"\t1\n', ["two\nlines"], "as Excel writes"),
    ],
)
def test_quotes_in_a_tsv(read, body, problems, reading):
    rows = read("a.tsv", "problem\tlabel\n" + body)
    assert [row.problem for row in rows] == problems
    assert reading in rows.remarks[0]


def test_a_tsv_that_reads_the_same_either_way_gets_no_remark(read):
    rows = read("a.tsv", 'problem\tlabel\nsay "hi"\t5"\n')
    assert (cells(rows), rows.remarks) == ([('say "hi"', '5"')], ())


CELL = st.text('ab ",;é', min_size=1, max_size=5).map(str.strip).filter(bool)


@settings(max_examples=60, derandomize=True, deadline=None, database=None)
@given(
    st.lists(st.tuples(CELL, CELL), min_size=1, max_size=4),
    st.sampled_from(",;\t"),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
)
def test_what_a_csv_writer_wrote_is_read_back(rows, delimiter, quoting, encoding):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter, quoting=quoting).writerows([("problem", "label"), *rows])
    stream = io.BytesIO(text.getvalue().encode(encoding))
    assert cells(RowReader("a", FileFormat(), labelled=True).read(stream)) == rows


@pytest.mark.parametrize(
    ("text", "saved", "flag", "named"),
    [
        ("café", "utf-8", None, None),
        ("café", "utf-8-sig", None, None),
        ("café", "utf-16", None, "utf-16"),
        ("café €", "cp1252", None, "windows-1252, which gives text such as 'é €'"),
        ("кот", "cp1251", "cp1251", "cp1251"),
        ("café", "mac-roman", "mac-roman", "mac-roman"),
    ],
)
def test_any_encoding_but_utf8_is_named(read, text, saved, flag, named):
    rows = read("a.txt", text.encode(saved), encoding=flag, labelled=False)
    assert rows[0].problem == text
    assert [f"read as {named}" in remark for remark in rows.remarks] == ([True] if named else [])


def test_a_stray_byte_is_noticed_and_can_be_found(read):
    data = "é\né\n".encode() + b"\xe9\n"
    assert "text such as 'Ã©'" in read("a.txt", data, labelled=False).remarks[0]
    with pytest.raises(InputError, match="line 3 is not in the encoding utf-8"):
        read("a.txt", data, encoding="utf-8", labelled=False)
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
        ("a.csv", "1,5;2,5\n", "1,2", "both commas and semicolons"),
        ("a.csv", "ab,ba\nabc\n", "1,2", "line 2: the label is missing"),
        ("a.csv", "problem,label,label\na,b,c\n", None, "two columns are called 'label'"),
        ("a.csv", "problem,label\na,\nb,\n", None, "every label is empty"),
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
    for data in ("problem,label\na,1\nb,2\nc,3\nd,4,5\n", "a\n" * 30, parquet(other=[1, 2, 3])):
        with pytest.raises(InputError, match="more rows than the limit of 2"):
            read("a", data)
    monkeypatch.setattr(readers, "MOST_BYTES", 3)
    with pytest.raises(InputError, match="larger than the limit"):
        read("a", "abcd")


def test_parquet_names_its_extra(read, monkeypatch):
    data = parquet(problem=["a"], label=["b"])
    monkeypatch.setitem(sys.modules, "pyarrow.parquet", None)
    with pytest.raises(InputError, match="'parquet' extra"):
        read("a.parquet", data)
