"""A rule certifies models that csi did not train, and labels other trainers' problems."""

import csv
import json
import re
from collections import Counter
from pathlib import Path
from random import Random

import numpy as np
import pytest

from csi_theory import InputError, Rule, Task, certify, compose, improve
from csi_theory.tasks import Addition, Blocks, Carry, Sum, exact_adder

SOURCE = """
import re
from csi_theory import Rule, Task

class ChainSum(Task):
    def sample(self, size, rng):
        return "".join(rng.choice("+-") + str(rng.randint(1, 9)) for _ in range(size))
    def size(self, x): return len(x) // 2
    def solve(self, x): return sum(map(int, re.findall(r"[+-]\\d", x))) if len(x) < 17 else None

class Halves(Rule):
    def split(self, x, rng): return x[: len(x) // 4 * 2], x[len(x) // 4 * 2 :]
    def combine(self, parts, labels): return labels[0] + labels[1]
"""
exec(SOURCE, CELLS := {"__name__": "__main__"})
TASK, RULE = CELLS["ChainSum"](), CELLS["Halves"]()


def truth(x):
    return sum(map(int, re.findall(r"[+-]\d", x)))


def problems(count, size=20):
    rng = Random(0)
    return [TASK.sample(size, rng) for _ in range(count)]


@pytest.fixture
def folder(tmp_path, monkeypatch):
    (tmp_path / "chain.py").write_text(SOURCE)
    monkeypatch.chdir(tmp_path)
    return tmp_path


def test_every_row_of_a_file_is_judged_and_the_wrong_ones_get_their_labels(csi, folder):
    rows = [{"q": x, "a": truth(x)} for x in problems(200)]
    rows += [rows[0] | {"a": "I think so"}, rows[0] | {"a": None}, rows[1] | {"a": 1000}]
    rows += [rows[2] | {"a": f"{rows[2]['a']}.0"}]
    (folder / "p.jsonl").write_text("\n".join(map(json.dumps, rows)))
    result = csi("certify", "chain.py", "--predictions=p.jsonl", "--columns=q,a", "--json")
    found = json.loads(result.out)
    counts = [found["all"][key] for key in ("problems", "unanswered", "proved", "refuted")]
    assert (result.status, counts) == (0, [204, 1, 201 / 204, 3 / 204])
    listed = [(row["line"], int(row["composed"])) for row in found["contradictions"]]
    assert listed == [(201, rows[0]["a"]), (202, rows[0]["a"]), (203, rows[1]["a"])]


def test_without_a_solver_the_user_is_asked_for_leaves_and_for_tests(csi, folder):
    source = re.sub(r"    def (sample|solve).*?\n(?=    def|\n)", "", SOURCE, flags=re.S)
    (folder / "chain.py").write_text(
        source.replace("labels[0] + labels[1]", "str(sum(map(int, labels)))")
    )
    rows = [f"{x},{truth(x) + (i % 5 == 0)}\n" for i, x in enumerate(problems(300))]
    (folder / "p.csv").write_text("problem,prediction\n" + "".join(rows))
    command = ["certify", "chain.py", "--predictions=p.csv"]
    assert "--out DIR" in csi(*command).out and not [*folder.glob("leaves*")]
    assert csi(*command, "--out=c").status == 1
    with (folder / "c/leaves.csv").open() as file:
        asked = [row["problem"] for row in csv.DictReader(file)]
    assert len(asked) == 18 + 100 and {len(x.lstrip("'")) for x in asked[:18]} == {2}
    (folder / "c/leaves.csv").write_text(
        "problem,label\n" + "".join(f"{x},{truth(x)}\n" for x in asked)
    )
    result = csi(*command, "--out=c")
    assert (result.status, "240 are right and 60 are wrong" in result.out) == (0, True)
    assert len((folder / "c/refuted.csv").read_text().splitlines()) == 61
    assert (folder / "c/certificate.png").read_bytes().startswith(b"\x89PNG")


def test_a_function_is_certified_by_size_and_a_dict_as_it_stands():
    def model(xs):
        return [f"{truth(x) + (len(x) > 20)}" for x in xs]

    by_size = {row["size"]: row for row in certify(TASK, RULE, model, sizes="9..12").rows()}
    assert by_size["10"]["certified"] > 0.99 and by_size["11"]["upper"] < 0.01
    found = certify(TASK, RULE, {x: truth(x) for x in problems(100)})
    assert (found.withheld, found.refuted, found.certified > 0.95) == (None, [], True)


def test_without_a_sampler_text_is_read_as_the_kind_of_label_that_solve_gives(tmp_path):
    class Digits(Task):
        def solve(self, x):
            return [int(digit) for digit in x]

    class Joined(Rule):
        def split(self, x, rng):
            return x[: len(x) // 2], x[len(x) // 2 :]

        def combine(self, parts, labels):
            return labels[0] + labels[1]

    (tmp_path / "known.csv").write_text('problem,label\n10,"[1,0]"\n')
    answers = {str(n): f"[{','.join(str(n))}]" for n in range(10**7, 10**7 + 200)}
    found = certify(Digits(), Joined(), answers, seed_sizes="1..2", labels=tmp_path / "known.csv")
    assert (found.withheld, found.to_dict()["all"]["proved"]) == (None, 1)


def test_numpy_numbers_are_compared_with_text_labels_as_python_numbers_are():
    class Text(type(TASK)):
        def solve(self, x):
            return str(truth(x))

    class Added(type(RULE)):
        def combine(self, parts, labels):
            return str(sum(map(int, labels)))

    found = certify(Text(), Added(), lambda xs: np.array([*map(truth, xs)]), sizes=9, problems=50)
    assert found.to_dict()["all"]["proved"] == 1


def test_nothing_is_claimed_of_what_a_foreign_model_was_trained_on():
    found = certify(TASK, RULE, {x: truth(x) for x in problems(100)})
    assert "seen" not in str(found) + found._repr_html_()


def test_a_notebook_shows_where_to_give_the_lacking_labels(tmp_path):
    found = certify(None, RULE, dict.fromkeys(problems(5), "0"), out=tmp_path)
    assert found.withheld and "leaves.csv" in found._repr_html_()


def test_the_cause_of_unanswered_problems_is_given(csi, folder, server):
    server.respond = lambda prompt: "I cannot say"
    result = csi("certify", "chain.py", "--model=openai:m", "--sizes=9", "--problems=5", "--json")
    assert json.loads(result.out)["all"]["unanswered"] == 5
    assert "5 unreadable" in result.err


def test_a_wrong_rule_certifies_no_model():
    class Minus(type(RULE)):
        def combine(self, parts, labels):
            return labels[0] - labels[1]

    found = certify(TASK, Minus(), dict.fromkeys(problems(50), 0), assume_exact=True)
    assert ("contradicts" in found.withheld, found.certified, found.upper) == (True, 0, 1)


def test_a_served_model_is_asked_each_problem_once_over_two_commands(csi, folder, server):
    server.respond = lambda prompt: str(truth(prompt))
    (folder / "long.txt").write_text("\n".join(problems(40) * 2))
    command = ["certify", "chain.py", "--model=openai:m", "--unlabelled=long.txt", "--json"]
    for _ in range(2):
        found = json.loads(csi(*command, "--out=kept").out)["all"]
        assert (found["problems"], found["proved"], len(server.prompts)) == (80, 1, 40)
    server.respond = lambda prompt: "1000"  # retrained, under the same name
    assert json.loads(csi(*command).out)["all"]["proved"] == 0


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ([], "--predictions"),
        (["--model=openai:m"], "--sizes"),
        (["--model=openai:m", "--predictions=p.csv"], "either"),
        (["--predictions=p.csv"], "prediction"),
        (["--predictions=p.csv", "--columns=problem,label", "--sizes=9"], "no problem"),
        (["--predictions=p.csv", "--out=leaves.csv"], "folder"),
    ],
)
def test_a_mistake_is_one_line(csi, folder, words, cause):
    (folder / "p.csv").write_text("problem,label\n+1+2,3\n")
    result = csi("certify", "chain.py", *words)
    assert (result.status, result.err.count("\n"), cause in result.err) == (2, 1, True)


def test_compose_asks_for_all_leaves_in_one_batch_and_each_once():
    batches = []

    def predict(parts):
        batches.append(parts)
        return [truth(x) for x in parts]

    large = problems(50, 200)
    assert compose(RULE, predict, large, task=TASK, leaf_size=3) == [truth(x) for x in large]
    (asked,) = batches
    assert len(asked) == len(set(asked)) and max(map(TASK.size, asked)) == 3


def test_compose_gives_none_for_a_rejection_a_missing_label_or_an_atom_that_is_too_large():
    sums = [Sum("1199", "2211"), Sum("1122", "2211")]
    assert compose(Blocks(), exact_adder, sums, task=Addition(), leaf_size=2) == [None, 3333]
    assert compose(Carry(), exact_adder, sums, task=Addition(), leaf_size=2) == [3410, 3333]
    assert compose(RULE, lambda xs: [None] * len(xs), ["+1+2"], task=TASK, leaf_size=1) == [None]

    class Whole(Rule):
        def split(self, x, rng):
            return [x]

        def combine(self, parts, labels):
            return labels[0]

    assert compose(Whole(), list, ["ab", "abc"], task=Task(), leaf_size=2) == ["ab", None]
    with pytest.raises(InputError, match="leaf_size"):
        compose(Whole(), list, ["ab"], leaf_size=0)


def test_replies_are_reused_only_while_the_checkpoint_that_a_class_reads_is_the_same(tmp_path):
    checkpoint, bill = tmp_path / "checkpoint", tmp_path / "bill"

    class Lazy:
        def predict(self, problems):
            with bill.open("a") as stream:
                stream.write("x" * len(problems))
            step = int(checkpoint.read_text())
            return [x[::step] for x in problems]

    def certified():
        task = Path(__file__).parents[2] / "examples" / "reverse.py"
        return certify(task, model=Lazy, sizes="12..12", problems=100, out=tmp_path).certified

    checkpoint.write_text("-1")
    assert certified() == certified() > 0.9
    assert bill.stat().st_size == 100
    checkpoint.write_text("1")
    assert certified() == 0


class Digits(Task):
    def sample(self, size, rng):
        return rng.choices(range(10), k=size)

    def solve(self, x):
        return x[::-1]


class Swapped(Rule):
    def split(self, x, rng):
        return x[: len(x) // 2], x[len(x) // 2 :]

    def combine(self, parts, labels):
        return labels[1] + labels[0]


def reversing_in_place(xs):
    for x in xs:
        x.reverse()
    return xs


def test_a_model_that_edits_its_problems_is_judged_on_those_that_it_was_given():
    def spoiling(xs):  # its answer is right for what it leaves behind
        for x in xs:
            x[:] = [0] * len(x)
        return xs

    for model, proved in ((reversing_in_place, 1), (spoiling, 0)):
        found = certify(Digits(), Swapped(), model, sizes=12, problems=100)
        assert found.to_dict()["all"]["proved"] == proved


def test_a_learner_that_edits_its_problems_changes_no_example_and_no_test(tmp_path):
    class InPlace:
        def fit(self, rounds):
            reversing_in_place([x for x, _ in rounds[-1]])

        def predict(self, xs):
            return reversing_in_place(xs)

        def save(self, folder): ...

        def load(self, folder): ...

    sizes = {"data": {"seed_examples": 20, "examples": 20}, "test": {"problems": 20}}
    run = improve(Digits(), Swapped(), learner=InPlace, rounds=2, out=tmp_path / "run", **sizes)
    assert all(label == x[::-1] for x, label in run.examples())
    assert all(row["correct"] == row["total"] for row in run.scores())


def test_a_dict_from_predict_is_refused_and_numpys_numbers_are_composed():
    with pytest.raises(InputError, match="predict gave a dict"):
        compose(RULE, lambda xs: {x: truth(x) for x in xs}, problems(3), task=TASK, leaf_size=2)

    def in_numpy(xs):
        return np.array(exact_adder(xs))

    assert compose(Carry(), in_numpy, [Sum("1234", "1111")], task=Addition(), leaf_size=2) == [2345]


def test_a_file_that_two_pairs_of_columns_fit_is_refused(csi, folder):
    (folder / "p.csv").write_text("q,gold,output\n+1+2,3,4\n")
    flags = ["--predictions=p.csv", "--columns=q,gold", "--columns=q,output"]
    result = csi("certify", "chain.py", *flags)
    assert result.status == 2 and "q,gold and --columns q,output" in result.err


def test_unreadable_answers_are_counted_and_refused_if_they_are_most():
    answers = {x: truth(x) for x in problems(100)}
    spoilt = {x: f"It is {answer}" for x, answer in answers.items()}
    with pytest.raises(InputError, match="100 of the 100 answers cannot be read, such as 'It is"):
        certify(TASK, RULE, spoilt)
    found = certify(TASK, RULE, answers | dict([*spoilt.items()][:7]))
    assert "cannot be read count as wrong: 7." in found.headline()


def test_truth_values_are_read_as_spreadsheets_write_them():
    class Even(type(TASK)):
        def solve(self, x):
            return truth(x) % 2 == 0

    class Alike(type(RULE)):
        def combine(self, parts, labels):
            return labels[0] == labels[1]

    found = certify(Even(), Alike(), {x: str(Even().solve(x)).upper() for x in problems(100)})
    assert found.to_dict()["all"]["proved"] == 1


def test_a_missing_mark_in_leaves_csv_is_no_label(tmp_path):
    answers = {"12345678": "87654321"}
    wanted = certify(None, Swapped(), answers, assume_exact=True, out=tmp_path).to_label
    (tmp_path / "leaves.csv").write_text("problem,label\n" + "".join(f"{x},NA\n" for x in wanted))
    found = certify(None, Swapped(), answers, assume_exact=True, out=tmp_path)
    assert (found.refuted, found.to_label) == ([], wanted)


def test_no_model_is_paid_before_the_labels_are_read_and_no_large_problem_is_solved_twice(tmp_path):
    asked, solved = [], Counter()

    class Counted(type(TASK)):
        def solve(self, x):
            solved[x] += 1
            return truth(x)

    with pytest.raises(FileNotFoundError):
        certify(TASK, RULE, asked.extend, sizes=9, labels=tmp_path / "absent.csv")
    certify(Counted(), RULE, {x: truth(x) for x in problems(20)})
    assert not asked and {solved[x] for x in problems(20)} == {1}


def test_a_product_may_be_a_number_though_its_label_holds_a_scratchpad(tmp_path):
    class Model:
        def predict(self, xs):
            return [int(x.a) * int(x.b) for x in xs]

    found = certify("multiplication", model=Model, sizes=4, problems=3, out=tmp_path)
    assert found.to_dict()["all"]["proved"] == 1
    found = certify("multiplication", model={"12345*678": 8369910, "12345*679": 1})
    assert [row["answer"] for row in found.refuted] == ["1"]
    with pytest.raises(InputError, match="'12 times 3' cannot be read"):
        certify("multiplication", model={"12 times 3": 36})


def test_a_key_that_has_its_own_flag_is_refused_in_one_line(csi, folder):
    result = csi("certify", "chain.py", "--predictions=p.csv", "--set=seed_sizes=1..4")
    assert (result.status, "give --seed-sizes in place" in result.err) == (2, True)
