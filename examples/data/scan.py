"""Write SCAN's length split from its grammar: python examples/data/scan.py FOLDER

The commands of at most 22 actions are labelled. Of the longer ones, half are written without their
answers and half are the test. The grammar is that of Lake and Baroni (2018).
"""

import csv
import random
import sys
from itertools import product
from pathlib import Path

LONGEST_LABELLED = 22


def commands():
    """Each command, with its actions."""
    verbs = {verb: [f"I_{verb.upper()}"] for verb in ("walk", "look", "run", "jump")}
    phrases = dict(verbs)
    for (verb, action), side in product({**verbs, "turn": []}.items(), ("left", "right")):
        turn = [f"I_TURN_{side.upper()}"]
        phrases[f"{verb} {side}"] = turn + action
        phrases[f"{verb} opposite {side}"] = turn * 2 + action
        phrases[f"{verb} around {side}"] = (turn + action) * 4
    repeats = {"": 1, " twice": 2, " thrice": 3}
    clauses = {p + word: a * n for p, a in phrases.items() for word, n in repeats.items()}
    found = dict(clauses)
    for (first, a), (second, b) in product(clauses.items(), repeat=2):
        found[f"{first} and {second}"] = a + b
        found[f"{first} after {second}"] = b + a
    return {command: " ".join(actions) for command, actions in found.items()}


def write(folder):
    rows = list(commands().items())
    random.Random(0).shuffle(rows)
    short = [row for row in rows if len(row[1].split()) <= LONGEST_LABELLED]
    long = [row for row in rows if len(row[1].split()) > LONGEST_LABELLED]
    folder.mkdir(parents=True, exist_ok=True)
    for name, chosen in (("short.csv", short), ("test.csv", long[1::2])):
        with (folder / name).open("w", newline="", encoding="utf-8") as file:
            csv.writer(file).writerows([("problem", "label"), *chosen])
    (folder / "long.txt").write_text("".join(f"{x}\n" for x, _ in long[::2]), encoding="utf-8")


if __name__ == "__main__":
    write(Path(sys.argv[1] if len(sys.argv) > 1 else "scan"))
