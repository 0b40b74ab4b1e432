import pytest

from csi_theory import Task
from csi_theory.datasets.items import DataFiles, FileData
from csi_theory.datasets.labels import Answer, matches, read_test_label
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
        paths = {}
        for name, text in {"l.csv": labelled, "u.txt": unlabelled, "t.csv": test}.items():
            if text is not None:
                paths[name] = tmp_path / name
                paths[name].write_text(text if name == "u.txt" else "problem,label\n" + text)
        files = DataFiles.of(paths.get("l.csv"), paths["u.txt"], paths.get("t.csv"), None)
        return FileData.read(files, task or Task())

    return call


def reopened(data, task, folder):
    for name, content in data.files(task).items():
        (folder / name).write_bytes(content)
    return FileData.read(DataFiles.kept_in(folder), task)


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


def test_answers_and_empty_labels_survive_in_the_kept_copy(read, tmp_path):
    data = reopened(read("a,1|2\n", "aa\n", "b,7\nb,7\nc,3|7\n", Pair()), Pair(), tmp_path)
    assert [(type(i.label), i.label) for i in data.test.values()] == [
        (Answer, "7"),
        (tuple, (3, 7)),
    ]
    data = read("a,b\nab,\n", "aa\n")
    assert "the empty text, on line 3 (1 in all)" in data.remarks[0]
    assert reopened(data, Task(), tmp_path).labelled["ab"].label == ""


def test_a_bare_answer_is_no_label_to_train_on(read):
    with pytest.raises(InputError, match=r"l\.csv: line 2"):
        read("a,7\n", "aa\n", task=Pair())


def test_test_problems_are_left_out_of_training(read):
    data = read("a,1\nb,2\nc,3\n", "a\naa\nbb\n", "a,1\nb,2\naa,4\n")
    assert [list(items) for items in (data.labelled, data.unlabelled)] == [["c"], ["bb"]]
    assert list(data.test) == ["a", "b", "aa"]
    assert [remark[-3:] for remark in data.remarks] == [": 2", ": 1"]
    with pytest.raises(InputError, match="none is left"):
        read("a,1\n", "aa\n", "a,1\n")


def test_data_without_a_labelled_file(read, tmp_path):
    data = reopened(read(None, "a, b\n"), Task(), tmp_path)
    assert (data.labelled, list(data.unlabelled), data.remarks) == ({}, ["a, b"], [])


@pytest.mark.parametrize(
    ("unlabelled", "remark"),
    [
        ("id,text\n0,aa\n", "most hold ','"),
        ("ab = ba\n", "most hold '='"),
        ("ab\tba\n", "most hold '\\t'"),
        ("IN: ab OUT: ba\n", "holds answers"),
    ],
)
def test_columns_or_answers_among_the_problems_get_a_warning(read, unlabelled, remark):
    (found,) = read("a,a\n", unlabelled).remarks
    assert remark in found


def test_a_separator_that_labelled_problems_have_is_no_warning(read):
    assert read('"1,2",3\n', "1,2,3\n").remarks == []


def test_the_kept_copy_has_the_released_bytes(read):
    assert read("é, b\n", "é\nxy\n", "z,1\n").files(Task()) == {
        "labelled.jsonl": b'{"problem": "\\u00e9", "label": "b"}\n',
        "unlabelled.jsonl": b'{"problem": "xy"}\n',
        "test.jsonl": b'{"problem": "z", "label": "1"}\n',
    }
