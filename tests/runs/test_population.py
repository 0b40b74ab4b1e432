"""Scores speak for problems as the user's sampler or file gives them, repeats included."""

import json
from itertools import product
from random import Random

import pytest

from csi_theory import Rule, Task, improve, predict

pytestmark = pytest.mark.usefixtures("no_pictures")
WORDS = [a + b for a in "bcdfg" for b in "aeiouy12"]


class Bits(Task):
    def sample(self, size, rng):
        return "".join(rng.choices("01", [9, 1], k=size))

    def solve(self, x):
        return x[::-1]


class Halves(Rule):
    def split(self, x, rng):
        return x[: len(x) // 2], x[len(x) // 2 :]

    def combine(self, parts, labels):
        return labels[1] + labels[0]


class WordByWord(Rule):
    def split(self, x, rng):
        words = x.split()
        return " ".join(words[: len(words) // 2]), " ".join(words[len(words) // 2 :])

    def combine(self, parts, labels):
        return " ".join(labels)


class Memory:
    def fit(self, rounds):
        self.known = {x: y for examples in rounds for x, y in examples}

    def predict(self, problems):
        return [self.known.get(x) for x in problems]

    def save(self, folder):
        (folder / "known.json").write_text(json.dumps(self.known))

    def load(self, folder):
        self.known = json.loads((folder / "known.json").read_text())


class Lexicon(Memory):
    def predict(self, problems):
        return [" ".join(self.known.get(word, "?") for word in x.split()) for x in problems]


def on_files(folder, learner, labelled, unlabelled, test=(), **options):
    for name, rows in {"labelled": labelled, "unlabelled": unlabelled, "test": test}.items():
        if rows:
            options[name] = folder / f"{name}.csv"
            lines = [f"{x},{x.upper() * (name != 'unlabelled')}\n" for x in rows]
            options[name].write_text("problem,label\n" + "".join(lines))
    return improve(None, WordByWord(), learner=learner, out=folder / "run", **options)


def sentences(count, words=WORDS, seed=0, sizes=(2, 8)):
    rng = Random(seed)
    return [" ".join(rng.choices(words, k=rng.randint(*sizes))) for _ in range(count)]


def test_a_memoriser_scores_what_it_has_seen_of_the_draws_and_nothing_on_the_rest(tmp_path):
    few = {"data.seed_examples": 30, "data.examples": 30, "test.problems": 2000}
    run = improve(Bits(), Halves(), learner=Memory, out=tmp_path, rounds=0, config=few)
    known = {x for x, _ in run.examples() if len(x) == 8}
    truth = sum(0.9 ** x.count("0") * 0.1 ** x.count("1") for x in known)
    (row,) = (row for row in run.scores() if row["size"] == 8)
    assert row["total"] == 2000 and row["low"] < truth < row["high"]
    assert (row["unseen_correct"], row["unseen_total"]) == (0, 2000 - row["correct"])
    assert run.to_dict()["unseen_accuracy"]["8"] == 0 and "were trained on, and 0.0000" in str(run)
    certificate = run.certify(sizes=8)
    assert certificate.certified < truth < certificate.upper
    assert certificate.to_dict()["all"]["unseen_upper"] < 0.05


def test_a_repeated_row_counts_each_time_in_the_score_the_certificate_and_predict(tmp_path):
    unlabelled, test = sentences(1200) + ["xx xx"] * 800, sentences(300, seed=1) + ["xx xx"] * 200
    run = on_files(tmp_path, Lexicon, WORDS, unlabelled, test)
    scored = predict(run, file=tmp_path / "test.csv")
    assert run.to_dict()["test_accuracy"] == scored.correct / scored.total == 0.6
    (tmp_path / "leaf.csv").write_text("problem,label\nxx,XX\n")
    found = run.certify(labels=tmp_path / "leaf.csv").to_dict()
    for row in (found["all"], found["test"]):
        assert 0.5 < row["certified"] < 0.6 < row["upper"] < 0.7


def test_no_atom_and_no_frequent_problem_or_part_is_kept_from_training(tmp_path):
    pairs = [" ".join(pair) for pair in product(WORDS[:6], repeat=2)]
    twice, rare = sentences(100, seed=1, sizes=(5, 5)), sentences(200, seed=2, sizes=(6, 6))
    unlabelled = sentences(500, WORDS[:6], sizes=(4, 4)) + twice
    run = on_files(tmp_path, Memory, WORDS + pairs + twice + rare, unlabelled, rounds=0)
    trained = {x for x, _ in run.examples()}
    assert trained >= {*WORDS, *pairs, *twice}
    assert 0.8 < len(trained & {*rare}) / len(rare) < 0.97


def test_a_progress_line_means_only_the_sizes_trained_so_far(tmp_path):
    improve(Bits(), Halves(), learner=Memory, out=tmp_path, preset="smoke", seed_sizes="2..3")
    assert "mean so far 1.000" in (tmp_path / "log.txt").read_text().splitlines()[1]


def test_a_size_is_not_scored_on_only_the_problems_that_solve_knows(tmp_path, caplog):
    class GivesUp(Bits):
        def solve(self, x):
            return None if len(x) > 3 and "1" in x else x[::-1]

    run = improve(
        GivesUp(), Halves(), out=tmp_path, learner=Memory, seed_sizes="2..3", step=1, rounds=1
    )
    assert {row["size"] for row in run.scores()} == {2, 3}
    assert "size 4 has no accuracy" in caplog.text


def test_the_sampler_is_not_asked_for_sizes_far_past_the_run(tmp_path):
    class Short(Bits):
        def sample(self, size, rng):
            return "".join(rng.sample("abcd", size))

    run = improve(
        Short(), Halves(), out=tmp_path, learner=Memory, seed_sizes="1..3", step=1, rounds=1
    )
    assert run.round == 1


def test_labels_are_read_as_text_where_solve_gives_no_example():
    class Unknown(Bits):
        def solve(self, x):
            return None

    assert Unknown().read_label("01") == "01"
