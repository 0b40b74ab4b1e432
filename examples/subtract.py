"""Subtract in blocks, and reject a borrow between them.

Numbers are written units first, so 52 - 17 = 35 is `25-71=53`. A result wraps around below zero.
"""

from csi_theory import Rule, Task


class Subtract(Task):
    def sample(self, size, rng):
        return "-".join("".join(rng.choices("0123456789", k=size)) for _ in range(2))

    def solve(self, x):
        a, b = (int(digits[::-1]) for digits in x.split("-"))
        return str((a - b) % 10 ** self.size(x)).zfill(self.size(x))[::-1]

    def size(self, x):
        return len(x) // 2

    def positions(self, problem, answer_length):
        """Digits of one significance share a position."""
        width = self.size(problem)
        return [*range(width + 1), *range(width), *range(answer_length)]


class Blocks(Rule):
    def split(self, x, rng):
        a, b = x.split("-")
        cut = rng.choice([len(a) // 2, (len(a) + 1) // 2, len(a) // 2 - (len(a) > 3)])
        return f"{a[:cut]}-{b[:cut]}", f"{a[cut:]}-{b[cut:]}"

    def accept(self, parts, labels):
        a, b = parts[0].split("-")
        return a[::-1] >= b[::-1]

    def combine(self, parts, labels):
        return labels[0] + labels[1]
