"""Sort a string of letters: sort each half, and merge them."""

from heapq import merge

from csi_theory import Rule, Task


class Sort(Task):
    def sample(self, size, rng):
        return "".join(rng.choices("abcdefghij", k=size))

    def solve(self, x):
        return "".join(sorted(x))


class Merge(Rule):
    def split(self, x, rng):
        return x[: len(x) // 2], x[len(x) // 2 :]

    def accept(self, parts, labels):
        """A label of the wrong length is surely wrong."""
        return all(len(part) == len(label) for part, label in zip(parts, labels, strict=True))

    def combine(self, parts, labels):
        return "".join(merge(*labels))

    def join(self, parts):
        return "".join(parts)
