"""Subtract in blocks, and reject a borrow between them.

Numbers are written units first, so 52 - 17 = 35 is `25-71=53`.
"""

from csi_theory import Rule, Task


def write(number, width):
    return str(number).zfill(width)[::-1]


class Subtract(Task):
    def sample(self, size, rng):
        smaller, larger = sorted(rng.randrange(10**size) for _ in range(2))
        return f"{write(larger, size)}-{write(smaller, size)}"

    def solve(self, x):
        a, b = (int(digits[::-1]) for digits in x.split("-"))
        return write(abs(a - b), self.size(x))

    def size(self, x):
        return len(x) // 2

    def positions(self, problem, answer_length):
        """Digits of one significance share a position."""
        width = self.size(problem)
        return [*range(width + 1), *range(width), *range(answer_length)]


class Blocks(Rule):
    def split(self, x, rng):
        a, b = x.split("-")
        # Any cut into sizes that the model knows, so that --strategy agreement works too.
        known = [cut for cut in self.trained if len(a) - cut in self.trained]
        cut = rng.choice(known or [len(a) // 2])
        return f"{a[:cut]}-{b[:cut]}", f"{a[cut:]}-{b[cut:]}"

    def accept(self, parts, labels):
        a, b = parts[0].split("-")
        return a[::-1] >= b[::-1]

    def combine(self, parts, labels):
        return labels[0] + labels[1]
