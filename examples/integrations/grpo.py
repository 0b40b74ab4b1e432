"""Reward TRL's GRPOTrainer with composed labels: python grpo.py FOLDER [SEED]

Before training, the model labels sums of eight numbers by adding two numbers at a time. A
completion is rewarded if it gives that label. True sums serve only the audit that is printed.
"""

import re
import sys
from random import Random

from datasets import Dataset
from transformers import pipeline
from trl import GRPOConfig, GRPOTrainer

from csi_theory import Rule, compose

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
TERMS, PROBLEMS, STEPS = 8, 32, 4


class Halves(Rule):
    """The rule does no arithmetic: it asks for the sums of the halves, and then for their sum."""

    def compose(self, x, rng):
        left, right = yield [x[: len(x) // 2], x[len(x) // 2 :]]
        (total,) = yield [(left, right)]
        return total


def prompt(x):
    return f"3 + 4 = 7\n12 + 6 = 18\n{' + '.join(map(str, x))} ="


def read(completion):
    number = re.match(r" *(\d+)(\n|$)", completion)
    return number and int(number[1])


def predictor(model):
    generate = pipeline("text-generation", model, dtype="float32")
    generate.tokenizer.padding_side = "left"
    options = {"max_new_tokens": 4, "do_sample": False, "return_full_text": False, "batch_size": 16}

    def predict(problems):
        replies = generate([prompt(x) for x in problems], **options)
        return [read(reply["generated_text"]) for (reply,) in replies]

    return predict


def train(model, problems, labels, out, seed):
    """Returns the problem, the answer and the reward of each completion."""
    rewarded = []

    def reward(completions, problem, label, **columns):
        answers = [read(completion) for completion in completions]
        rewards = [float(a == b) for a, b in zip(answers, label, strict=True)]
        rewarded.extend(zip(map(tuple, problem), answers, rewards, strict=True))
        return rewards

    rows = [
        {"prompt": prompt(x), "problem": x, "label": label}
        for x, label in zip(problems, labels, strict=True)
        if label is not None
    ]
    config = GRPOConfig(
        out,
        seed=seed,
        max_steps=STEPS,
        per_device_train_batch_size=32,
        num_generations=4,
        max_completion_length=4,
        bf16=False,
        gradient_checkpointing=False,
        save_strategy="no",
    )
    GRPOTrainer(model, reward, config, Dataset.from_list(rows)).train()
    return rewarded


def with_right_leaves(predict, problems):
    """The problems that still get a label when every wrong answer to a leaf is withdrawn."""

    def if_right(leaves):
        return [y if y == sum(x) else None for x, y in zip(leaves, predict(leaves), strict=True)]

    labels = compose(Halves(), if_right, problems, leaf_size=2)
    return {x for x, label in zip(problems, labels, strict=True) if label is not None}


def main(out, seed="0"):
    rng, predict = Random(int(seed)), predictor(MODEL)
    problems = [tuple(rng.choices(range(5), k=TERMS)) for _ in range(PROBLEMS)]
    labels = compose(Halves(), predict, problems, leaf_size=2)
    rewarded = train(MODEL, problems, labels, out, int(seed))

    for name, answers in (("composed", labels), ("direct", predict(problems))):
        right = sum(answer == sum(x) for x, answer in zip(problems, answers, strict=True))
        print(f"{right} of the {len(problems)} {name} labels are right.")
    sound = with_right_leaves(predict, problems)
    for name, is_sound in (("right leaves", True), ("a wrong leaf", False)):
        rows = [row for row in rewarded if (row[0] in sound) == is_sound]
        true = sum(reward == (answer == sum(x)) for x, answer, reward in rows)
        paid = sum(reward for _, _, reward in rows)
        print(f"With {name}, {true} of {len(rows)} rewards equal the true ones; {paid:.0f} are 1.")


if __name__ == "__main__":
    main(*sys.argv[1:])
