"""Count objects with no true label. A label has running totals: `a flute 1, four stoves 1`."""

import re
from itertools import accumulate, pairwise

from csi_theory import Rule, Task

COUNTS = {"a": 1, "an": 1, "two": 2, "three": 3, "four": 4, "five": 5}
OPTIONS = "- fruit\n- vegetable\n- animal\n- musical instrument\n- appliance\n- furniture"


def parse(x):
    listed, kind = x.removeprefix("I have ").removesuffix("s do I have?").split(". How many ")
    return re.split(", and |, ", listed), kind


def question(items, kind):
    listed = f"{', '.join(items[:-1])}, and {items[-1]}" if len(items) > 1 else items[0]
    return f"I have {listed}. How many {kind}s do I have?"


class Counting(Task):
    def size(self, x):
        return len(parse(x)[0])

    def write_answer(self, label):
        return label.rpartition(" ")[2]

    def prompt(self, x):
        (item,), _ = parse(x)
        return f"What kind of thing is this: {item.partition(' ')[2]}?\nOPTIONS:\n{OPTIONS}"

    def read_reply(self, x, reply):
        (item,), kind = parse(x)
        named = reply.strip().lower()
        if not re.fullmatch(r"[a-z]+( [a-z]+)?", named):  # a kind, if not always one of the options
            return None
        return f"{item} {COUNTS[item.split()[0]] if kind in (named, 'object') else 0}"


class Halves(Rule):
    def split(self, x, rng):
        items, kind = parse(x)
        return question(items[: len(items) // 2], kind), question(items[len(items) // 2 :], kind)

    def combine(self, parts, labels):
        items = [item for part in parts for item in parse(part)[0]]
        totals = [[0, *map(int, re.findall(r"\d+", label))] for label in labels]
        added = [after - before for half in totals for before, after in pairwise(half)]
        steps = zip(items, added, accumulate(added), strict=False)
        sound = [f"{item} {total}" for item, n, total in steps if n in (0, COUNTS[item.split()[0]])]
        return ", ".join(sound) if len(sound) == len(items) == len(added) else None
