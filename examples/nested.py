"""Evaluate nested max and min: solve a subtree, and put its value in its place.

Operators follow their operands, so max(3, min(7, 5)) is `375<>`. The size counts the operators,
and the label lists each one's value, here `55`.
"""

from csi_theory import Rule, Task

OPERATORS = {">": max, "<": min}


def operators(x):
    return sum(symbol in OPERATORS for symbol in x)


class Nested(Task):
    def sample(self, size, rng):
        if not size:
            return rng.choice("0123456789")
        left = rng.randrange(size)
        return self.sample(left, rng) + self.sample(size - 1 - left, rng) + rng.choice("<>")

    def solve(self, x):
        stack, values = [], ""
        for symbol in x:
            if symbol in OPERATORS:
                values += (symbol := OPERATORS[symbol](stack.pop(), stack.pop()))
            stack.append(symbol)
        return values

    def size(self, x):
        return operators(x)


class Substitute(Rule):
    def compose(self, x, rng):
        starts, subtrees = [], []
        for i, symbol in enumerate(x):
            starts[-2:] = starts[-2:-1] if symbol in OPERATORS else [*starts[-2:], i]
            subtrees += [(starts[-1], i + 1)] * (symbol in OPERATORS)
        start, end = min(subtrees[:-1], key=lambda s: abs(2 * (s[1] - s[0]) - len(x)))
        (inner,) = yield [x[start:end]]
        if len(inner) != operators(x[start:end]) or not inner.isdigit():
            return None
        (outer,) = yield [x[:start] + inner[-1] + x[end:]]
        before = operators(x[:start])
        return outer[:before] + inner + outer[before:]
