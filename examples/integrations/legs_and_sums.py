"""Train and certify on problems of reasoning-gym: python legs_and_sums.py NAME FOLDER [SEED]

NAME is leg_counting or chain_sum. True labels exist up to three items. At twelve, the rule's
certificate stands beside the score from reasoning-gym's own verifier.
"""

import re
import sys
from itertools import accumulate

import reasoning_gym
from reasoning_gym.arithmetic.leg_counting import ANIMALS

from csi_theory import Rule, Task, certify, improve

SMALL, LARGE = 3, 12
SEED_SIZES = f"1..{SMALL}"


class Totals(Task):
    """A problem is a question's items, and a label is their running totals.

    A total is written units first, with `width` digits, and in ten's complement if it is negative.
    """

    smallest = 1

    def generate(self, size, count, seed):
        limits = {f"min_{self.items}": size, f"max_{self.items}": size}
        return reasoning_gym.create_dataset(self.name, size=count, seed=seed, **limits)

    def sample(self, size, rng):
        return self.parse(self.generate(size, 1, rng.getrandbits(48))[0]["question"])

    def solve(self, x):
        return tuple(accumulate(map(self.value, x))) if len(x) <= SMALL else None

    def write_label(self, label):
        totals = (f"{total % 10**self.width:0{self.width}}"[::-1] for total in label)
        return " ".join(";".join(totals))

    def read_label(self, text):
        half = 10**self.width // 2
        totals = [int(digits[::-1]) for digits in text.replace(" ", "").split(";")]
        return tuple((total + half) % (2 * half) - half for total in totals)

    def write_answer(self, label):
        return str(label[-1])


class LegCounting(Totals):
    """`2 cats, 1 bee` is written `2_cats 1_bee`, and has the label (8, 14)."""

    name, items, width = "leg_counting", "animals", 4

    def parse(self, question):
        return tuple(re.findall(r"\d+ [a-z ]+", question))

    def value(self, item):
        count, animal = item.split(" ", 1)
        return int(count) * ANIMALS[animal if count == "1" else animal.removesuffix("s")]

    def write_problem(self, x):
        return " ".join(item.replace(" ", "_") for item in x)

    def read_problem(self, text):
        return tuple(word.replace("_", " ") for word in text.split())

    def positions(self, problem, answer_length):
        """An animal shares its position with the first digit of its total."""
        starts = [i * (self.width + 1) for i in range(len(problem.split()))]
        return [*starts, *range(answer_length)]


class ChainSum(Totals):
    """`12 - 30` is written `+2 +1 +0 +0 +0 +0 ; -0 -3 -0 -0 -0 -0`, and has the label (12, -18)."""

    name, items, width = "chain_sum", "terms", 6

    def parse(self, question):
        return tuple(int(term) for term in re.findall(r"-?\d+", question.replace(" ", "")))

    def value(self, item):
        return item

    def write_problem(self, x):
        return " ; ".join(map(self.write_term, x))

    def write_term(self, term):
        sign = "-" if term < 0 else "+"
        return " ".join(sign + digit for digit in f"{abs(term):0{self.width}}"[::-1])

    def read_problem(self, text):
        terms = [term.split() for term in text.split(";")]
        return tuple(sum(int(digit) * 10**i for i, digit in enumerate(term)) for term in terms)


class Halves(Rule):
    def split(self, x, rng):
        return x[: len(x) // 2], x[len(x) // 2 :]

    def accept(self, parts, labels):
        return [len(part) for part in parts] == [len(label) for label in labels]

    def combine(self, parts, labels):
        left, right = labels
        return (*left, *(left[-1] + total for total in right))


class SignedHalves(Halves):
    """No generated sum begins with a minus, so a half that does is asked with its signs flipped."""

    def compose(self, x, rng):
        first, second = parts = self.split(x, rng)
        sign = -1 if second[0] < 0 else 1
        left, right = yield [first, tuple(sign * term for term in second)]
        labels = left, [sign * total for total in right]
        return self.combine(parts, labels) if self.accept(parts, labels) else None


TARGETS = {"leg_counting": (LegCounting(), Halves()), "chain_sum": (ChainSum(), SignedHalves())}
SEED_STEPS = {"leg_counting": 1500, "chain_sum": 800}


def evaluate(task, rule, predict, count, seed):
    """The certificate of `predict` on large problems, and the verifier's score for each."""
    dataset = task.generate(LARGE, count, seed)
    problems = [task.parse(entry["question"]) for entry in dataset]
    answers = [label and task.write_answer(label) for label in predict(problems)]
    predictions = dict(zip(problems, answers, strict=True))
    certificate = certify(task, rule, predictions, seed_sizes=SEED_SIZES)
    return certificate, list(map(dataset.score_answer, answers, dataset))


def main(name, out, seed="0"):
    task, rule = TARGETS[name]
    run = improve(
        task,
        rule,
        out=out,
        seed=int(seed),
        seed_sizes=SEED_SIZES,
        step=3,
        rounds=3,
        model={"codec": "words", "window": 8, "rotary_base": 100},
        train={"seed_steps": SEED_STEPS[name], "steps": 300},
    )
    certificate, scores = evaluate(task, rule, run.predict, 1000, int(seed))
    print(certificate.headline())
    print(f"reasoning-gym's verifier gives full marks to {scores.count(1) / len(scores):.3f}.")
    print(f"With its partial credit, the mean score is {sum(scores) / len(scores):.3f}.")


if __name__ == "__main__":
    main(*sys.argv[1:])
