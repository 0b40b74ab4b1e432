"""Dyck languages (BIG-Bench Hard): close the brackets that a sequence leaves open.

A label reads the problem from right to left, with one character for each bracket. An opening
bracket that nothing closes gets its closing bracket, and these make the answer. Any other gets the
number of closing brackets that still wait for a partner. So `<[]{` has the label `}10>` and the
answer `} >`. data/dyck.py writes the files.
"""

import string

from csi_theory import Rule, Task

CLOSING = ")]}>"
COUNTS = string.digits + string.ascii_letters  # one character for each count


class Dyck(Task):
    def read_problem(self, text):
        """Keep the brackets alone, without the instruction and the spaces."""
        return "".join(text.rpartition("Input:")[2].split())

    def write_answer(self, label):
        return " ".join(mark for mark in label if mark in CLOSING)


class Halves(Rule):
    """The brackets that wait at the start of the right half close what the left half left open."""

    def split(self, x, rng):
        middle = len(x) // 2
        return x[:middle], x[middle:]

    def combine(self, parts, labels):
        if [len(label) for label in labels] != [len(part) for part in parts]:
            return None
        left, whole = labels
        waiting = COUNTS.index(whole[-1]) if whole[-1] in COUNTS else 0
        for mark in left:
            if mark in COUNTS[: len(COUNTS) - waiting]:
                whole += COUNTS[COUNTS.index(mark) + waiting]
            elif mark in CLOSING and waiting:
                waiting -= 1
                whole += COUNTS[waiting]
            else:
                whole += mark
        return whole
