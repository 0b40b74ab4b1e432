"""Reverse a string: reverse each half, and swap them."""

from csi_theory import Rule, Task


class Reverse(Task):
    def sample(self, size, rng):
        return "".join(rng.choices("abcdefghij", k=size))

    def solve(self, x):
        return x[::-1]


class Halves(Rule):
    def split(self, x, rng):
        return x[: len(x) // 2], x[len(x) // 2 :]

    def combine(self, parts, labels):
        return labels[1] + labels[0]
