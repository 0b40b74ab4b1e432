import pytest

from csi_theory import Task
from csi_theory.datasets.data_files import FileData, read_copies, read_files
from csi_theory.datasets.labels import Answer, is_right, matches, read_test_label
from csi_theory.datasets.readers import FileFormat
from csi_theory.errors import InputError
from csi_theory.tasks import Multiplication


class Pair(Task):
    """A total beside the answer."""

    def write_label(self, label):
        return "{}|{}".format(*label)

    def read_label(self, text):
        total, best = text.split("|")
        return int(total), int(best)

    def write_answer(self, label):
        return str(label[1])


class LastField(Task):
    def write_answer(self, label):
        return label.split("|")[-1]


class SecondField(Task):
    def write_answer(self, label):
        return label.split("|")[1]


class OwnScore(LastField):
    def correct(self, prediction, truth):
        return prediction.split("|")[1] == truth.split("|")[1]


@pytest.fixture
def read(tmp_path):
    def call(labelled, unlabelled, test=None, task=None):
        paths = {"labelled": [], "unlabelled": [], "test": []}
        names = ("l.csv", "u.txt", "t.csv")
        for role, name, text in zip(paths, names, (labelled, unlabelled, test), strict=True):
            if text is not None:
                paths[role].append(tmp_path / name)
                (tmp_path / name).write_text(text if name == "u.txt" else "problem,label\n" + text)
        return FileData.of(read_files(paths, FileFormat()), task or Task())

    return call


def reopened(data, task, folder):
    for name, content in data.copies(task).items():
        (folder / name).write_bytes(content)
    return FileData.of(read_copies(folder), task)


@pytest.mark.parametrize("task", [Pair(), LastField(), SecondField(), OwnScore()])
@pytest.mark.parametrize("cell", ["7", "3|7"])
def test_the_answer_is_scored_whether_the_label_is_whole_or_bare(task, cell):
    label = read_test_label(task, cell)
    predictions = [*map(task.read_label, ["3|7", "4|7", "7|3"]), None]
    assert [matches(task, y, label) for y in predictions] == [True, True, False, False]


def test_a_task_that_reads_its_answers_still_refuses_a_typo():
    task = Multiplication()
    with pytest.raises(ValueError, match="4x6"):
        read_test_label(task, "4x6", example=task.read_label("12"))


def test_answers_and_repeats_survive_in_the_kept_copy(read, tmp_path):
    data = reopened(read("a,1|2\n", "aa\n", "b,7\nb,7\nc,3|7\n", Pair()), Pair(), tmp_path)
    assert [(type(i.label), i.label) for i in data.test.values()] == [
        (Answer, "7"),
        (tuple, (3, 7)),
    ]
    assert [item.rows for item in data.test.values()] == [2, 1]


def test_a_bare_answer_is_no_label_to_train_on(read):
    with pytest.raises(InputError, match=r"l\.csv: line 2"):
        read("a,7\n", "aa\n", task=Pair())


def test_a_problem_with_two_labels_in_two_files_is_refused_with_both_lines(read):
    with pytest.raises(InputError, match=r"l\.csv: line 3 and .*t\.csv: line 2 give 'b' two"):
        read("a,1\nb,2\n", "aa\n", "b,3\n")
    assert read("a,1\nb,2\n", "aa\n", "b,2.0\n").test["b"].label == "2.0"


@pytest.mark.parametrize(
    ("answer", "label", "right"),
    [
        ("18", "18.0", True),
        ("18.0", "18", True),
        ("1.10", "1.1", False),
        ("18\n", "18", True),
        ("cafe\u0301", "caf\u00e9", True),
        ("7", "007", False),
        ("10", "100", False),
        ("18.5", "18", False),
        ("ba", " ba", False),
    ],
)
def test_an_answer_is_right_up_to_its_spelling(answer, label, right):
    assert matches(Task(), answer, label) == is_right(Task(), answer, label) == right


@pytest.mark.parametrize(
    ("answer", "right"), [("7", True), ("3|7", True), ((4, 7), True), ("seven", False), ("", False)]
)
def test_any_models_text_is_judged_without_an_error(answer, right):
    assert is_right(Pair(), answer, (3, 7)) == right


def test_data_without_a_labelled_file(read, tmp_path):
    data = reopened(read(None, "a, b\n"), Task(), tmp_path)
    assert (data.labelled, list(data.unlabelled)) == ({}, ["a, b"])


@pytest.mark.parametrize("unlabelled", ["id,text\n0,aa\n", "ab = ba\n", "ab\tba\n"])
def test_columns_among_the_problems_are_refused(read, unlabelled):
    with pytest.raises(InputError, match=r"u\.txt"):
        read("a,a\n", unlabelled)


def test_answers_in_the_unlabelled_file_are_ignored(read, caplog):
    assert read("a,a\n", "IN: ab OUT: ba\n").unlabelled["ab"].label is None
    assert "holds answers" in caplog.text


def test_a_separator_that_labelled_problems_have_is_text(read):
    assert list(read('"1,2",3\n', "1,2,3\n").unlabelled) == ["1,2,3"]
