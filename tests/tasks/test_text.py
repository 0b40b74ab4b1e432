import pytest
from hypothesis import given
from hypothesis import strategies as st

from csi_theory import Task
from csi_theory.tasks import Addition, Multiplication, Product, RunLength, Sum
from csi_theory.tasks.digits import MOST_DIGITS, read_digits
from tests.tasks.oracles import for_samplers, seeded

TASKS = [Addition(), RunLength(), Multiplication()]


@pytest.mark.parametrize("task", TASKS, ids=lambda task: type(task).__name__)
@for_samplers
def test_problems_and_labels_survive_being_written_and_read(task, size, rng):
    size = rng.choice(rng.choice(task.stages([rng.choice([size - 1, size])])))
    for x in (task.sample(size, rng), task.sample_test(size, rng)):
        assert task.size(x) == size
        assert task.read_problem(task.write_problem(x)) == x
        assert task.read_label(task.write_label(task.solve(x))) == task.solve(x)


@pytest.mark.parametrize(
    "text",
    [
        *("1234567", " 1234567\r\n", "1,234,567", "1_234_567", "1 234 567", "1'234'567"),
        *("1\u00a0234\u00a0567", "1\u202f234\u202f567", "1.234.567", "12,34,567"),
        *("1 2 3 4 5 6 7", "１２３４５６７"),
    ],
)
def test_numbers_as_people_type_them(text):
    assert read_digits(text) == "1234567"
    assert Addition().read_problem(f"{text} + 89") == Sum("1234567", "0000089")
    assert Multiplication().read_problem(f"89 × {text}") == Product("89", "1234567")


@pytest.mark.parametrize(
    "text", ["", " ", "-5", "1.5", "1,5", "1,23", "0,123", "12 34", "1e3", "2²", "½", "1,234 567"]
)
def test_what_is_not_plainly_a_whole_number_is_refused(text):
    with pytest.raises(ValueError, match="not a whole number"):
        read_digits(text)


def test_one_point_before_three_digits_is_ambiguous():
    with pytest.raises(ValueError, match="ambiguous; write 1234"):
        read_digits("1.234")


@pytest.mark.parametrize("sign", "*xX×·")
def test_signs_of_multiplication(sign):
    assert Multiplication().read_problem(f"007{sign}12") == Product("007", "12")


@pytest.mark.parametrize("text", ["12", "12+", "+12", "1+2+3", "12-3", "12*3", "a+b"])
def test_a_sum_has_two_addends(text):
    with pytest.raises(ValueError, match=r"two numbers|not a whole number"):
        Addition().read_problem(text)


@pytest.mark.parametrize("text", ["00111", " 00111\n", "0 0 1 1 1", "００１１１"])
def test_strings_as_people_type_them(text):
    assert RunLength().read_problem(text) == "00111"


@pytest.mark.parametrize(
    ("task", "text"),
    [(RunLength(), text) for text in ["", "1", "1|", "12|3", "1|0", "1|-2", "a|3"]]
    + [(Addition(), text) for text in ["", "-3", "1+2"]]
    + [(Multiplication(), text) for text in ["", ">", "1;2>", "1;;2>3", "1>2>3"]],
)
def test_malformed_labels_are_refused(task, text):
    with pytest.raises(ValueError, match=r"expected|not a whole number"):
        task.read_label(text)


@pytest.mark.parametrize(("task", "rest"), list(zip(TASKS, ["+9", "", "*9"], strict=True)))
def test_the_longest_problem_is_solved_and_a_longer_one_refused(task, rest):
    label = task.solve(task.read_problem("9" * MOST_DIGITS + rest))
    assert task.read_label(task.write_label(label)) == label
    with pytest.raises(ValueError, match="the limit is 2,000"):
        task.read_problem("9" * (MOST_DIGITS + 1) + rest)


@seeded
@given(
    st.sampled_from(TASKS),
    st.text("0123456789+*|;>,. x-²", max_size=12) | st.text(st.characters(), max_size=6),
)
def test_any_text_is_read_stably_or_refused_with_a_value_error(task, text):
    for read, write in [
        (task.read_problem, task.write_problem),
        (task.read_label, task.write_label),
    ]:
        try:
            value = read(text)
        except ValueError:
            continue
        assert read(write(value)) == value


@pytest.mark.parametrize("label", ["12", "", " a ", 0, -12, False, ("1", 3), (), (0,)])
def test_plain_labels_need_no_code(label):
    class Constant(Task):
        def sample(self, size, rng):
            return "0" * size

        def solve(self, x):
            return label

    back = Constant().read_label(Constant().write_label(label))
    assert (back, type(back)) == (label, type(label))
