"""SCAN (Lake and Baroni, 2018): `jump twice after walk` means `I_WALK I_JUMP I_JUMP`.

data/scan.py writes the files of its length split. The rule knows where a command divides and in
which order its parts are done; it knows nothing of any action.
"""

from csi_theory import Rule

REPEATS = {"twice": 2, "thrice": 3}


class Clauses(Rule):
    def split(self, x, rng):
        if " and " in x:
            return x.split(" and ")
        if " after " in x:
            return x.split(" after ")[::-1]
        phrase, _, last = x.rpartition(" ")
        return [phrase] * REPEATS[last] if last in REPEATS else [x]  # an atom is its own part

    def combine(self, parts, labels):
        return " ".join(labels)
