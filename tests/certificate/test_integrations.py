"""The examples on other people's software. Each test skips where that package is absent."""

import json
import runpy
from itertools import product
from pathlib import Path
from random import Random

import pytest

from csi_theory import compose

EXAMPLES = Path(__file__).parents[2] / "examples"


def script(name, package):
    pytest.importorskip(package)
    return runpy.run_path(str(EXAMPLES / "integrations" / name))


@pytest.mark.parametrize("name", ["leg_counting", "chain_sum"])
def test_a_certificate_proves_what_reasoning_gyms_verifier_accepts(name):
    example = script("legs_and_sums.py", "reasoning_gym")
    task, rule = example["TARGETS"][name]
    truths = [int(entry["answer"]) for entry in task.generate(example["LARGE"], 60, 7)]
    labels = [None if i % 6 == 0 else (y + (i % 6 == 1),) for i, y in enumerate(truths)]
    certificate, scores = example["evaluate"](task, rule, lambda problems: labels, 60, 7)
    found = certificate.to_dict()["all"]
    assert (found["proved"], found["refuted"], scores.count(1)) == (40 / 60, 20 / 60, 40)


@pytest.mark.parametrize("name", ["leg_counting", "chain_sum"])
def test_reasoning_gyms_problems_and_labels_survive_being_written(name):
    task, _ = script("legs_and_sums.py", "reasoning_gym")["TARGETS"][name]
    rng = Random(0)
    for x in [task.sample(3, rng) for _ in range(100)]:
        assert task.read_problem(task.write_problem(x)) == x
        assert task.read_label(task.write_label(task.solve(x))) == task.solve(x)


def test_no_part_of_a_chain_sum_begins_with_a_minus():
    task, rule = script("legs_and_sums.py", "reasoning_gym")["TARGETS"]["chain_sum"]

    def predict(parts):
        assert all(part[0] >= 0 for part in parts)
        return [task.solve(part) for part in parts]

    assert compose(rule, predict, [(1, -2, -3, 4)], leaf_size=1) == [(1, -1, -4, 0)]


def test_a_composed_label_is_true_wherever_the_leaves_are_right():
    example = script("grpo.py", "trl")

    def predict(parts):
        return [sum(x) + (x == (2, 2)) for x in parts]

    problems = list(product(range(3), repeat=4))
    labels = compose(example["Halves"](), predict, problems, leaf_size=2)
    right = {x for x, label in zip(problems, labels, strict=True) if label == sum(x)}
    assert example["with_right_leaves"](predict, problems) == right != set(problems)


def test_grpo_rewards_the_completions_that_give_the_label(tmp_path):
    example = script("grpo.py", "trl")
    import tokenizers
    import transformers as hf

    backend = tokenizers.Tokenizer(tokenizers.models.WordLevel({"?": 0, "1": 1, "2": 2}, "?"))
    hf.PreTrainedTokenizerFast(tokenizer_object=backend, eos_token="?").save_pretrained(tmp_path)
    config = hf.GPT2Config(vocab_size=3, n_layer=1, n_embd=8, n_head=1, eos_token_id=0)
    hf.set_seed(0)
    hf.GPT2LMHeadModel(config).save_pretrained(tmp_path)
    problems = [(n, 0) for n in range(9)]
    labels = [None, *[1, 2] * 4]
    rewarded = example["train"](str(tmp_path), problems, labels, str(tmp_path / "out"), 0)
    assert {x for x, _, _ in rewarded} == set(problems[1:])
    assert {reward for _, _, reward in rewarded} == {0, 1}
    assert all(reward == (answer == labels[x[0]]) for x, answer, reward in rewarded)


def test_the_notebook_is_stored_without_outputs():
    cells = json.loads((EXAMPLES / "quickstart.ipynb").read_text())["cells"]
    assert cells and not any(cell.get("outputs") for cell in cells)
