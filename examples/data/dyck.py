"""Write Dyck problems in the wording of BIG-Bench Hard: python examples/data/dyck.py FOLDER [SEED]

A problem is a balanced sequence without its last one to three brackets. The rule asks about pieces
of problems, so training also gets a random piece of each. Those of at most 13 brackets are
labelled, as ../dyck.py describes. The test file holds only the answers.
"""

import csv
import random
import string
import sys
from pathlib import Path

INSTRUCTION = (
    "Complete the rest of the sequence, making sure that the parentheses are closed properly."
)
PAIRS = {"(": ")", "[": "]", "{": "}", "<": ">"}
COUNTS = string.digits + string.ascii_letters
LONGEST_LABELLED, LONGEST = 13, 100
TRAINING, TEST = 15_000, 500


def balanced(rng):
    """Expand S into (S), SS or nothing, with chances of 1/2, 1/4 and 1/4. Empty if too long."""
    written, pending = "", ["S"]
    while pending and len(written) <= LONGEST:
        symbol = pending.pop()
        if symbol != "S":
            written += symbol
            continue
        opening = rng.choice(list(PAIRS))
        nested = [PAIRS[opening], "S", opening]
        pending += rng.choice([nested, nested, ["S", "S"], []])
    return written if len(written) <= LONGEST else ""


def problem(rng):
    sequence = ""
    while len(sequence) < 4:
        sequence = balanced(rng)
    closing = len(sequence) - len(sequence.rstrip(")]}>"))
    return sequence[: -rng.randint(1, min(closing, 3))]


def piece(x, rng):
    start, end = sorted(rng.sample(range(len(x) + 1), 2))
    return x[start:end]


def label(x):
    marks, waiting = "", 0
    for bracket in reversed(x):
        if bracket in PAIRS and not waiting:
            marks += PAIRS[bracket]
        else:
            waiting += -1 if bracket in PAIRS else 1
            marks += COUNTS[waiting]
    return marks


def answer(x):
    return " ".join(mark for mark in label(x) if mark not in COUNTS)


def worded(x):
    return f"{INSTRUCTION} Input: {' '.join(x)}"


def write(folder, seed=0):
    rng = random.Random(seed)
    test = dict.fromkeys(problem(rng) for _ in range(TEST))
    whole = [problem(rng) for _ in range(TRAINING)]
    pieces = [piece(x, rng) for x in whole]
    training = [x for x in dict.fromkeys(whole + pieces) if x not in test]
    tables = {
        "short.csv": [(worded(x), label(x)) for x in training if len(x) <= LONGEST_LABELLED],
        "test.csv": [(worded(x), answer(x)) for x in test],
    }
    folder.mkdir(parents=True, exist_ok=True)
    for name, rows in tables.items():
        with (folder / name).open("w", newline="", encoding="utf-8") as file:
            csv.writer(file).writerows([("problem", "label"), *rows])
    long = [worded(x) + "\n" for x in training if len(x) > LONGEST_LABELLED]
    (folder / "long.txt").write_text("".join(long), encoding="utf-8")


if __name__ == "__main__":
    write(Path(sys.argv[1] if len(sys.argv) > 1 else "dyck"), *map(int, sys.argv[2:]))
