"""Track a ball under five cups through a series of swaps.

A problem is the ball's first cup, then a letter for each swap: `a` swaps cups 0 and 1, `b` swaps
0 and 2, and so on. The label is the ball's cup after each swap.
"""

from itertools import accumulate, combinations

from csi_theory import Rule, Task

CUPS = "01234"
SWAPS = dict(zip("abcdefghij", combinations(CUPS, 2), strict=True))


def move(cup, swap):
    one, other = SWAPS[swap]
    return {one: other, other: one}.get(cup, cup)


class Cups(Task):
    def sample(self, size, rng):
        return rng.choice(CUPS) + "".join(rng.choices(list(SWAPS), k=size))

    def solve(self, x):
        return "".join(accumulate(x[1:], move, initial=x[0]))[1:]

    def size(self, x):
        return len(x) - 1

    def positions(self, problem, answer_length):
        """Each cup of the answer shares a position with the swap that leads to it."""
        return [*range(len(problem)), *range(1, answer_length + 1)]


class Chain(Rule):
    """The cup at the end of the first half is where the second half starts."""

    def compose(self, x, rng):
        middle = 1 + (len(x) - 1) // 2
        (first,) = yield [x[:middle]]
        if len(first) != middle - 1 or first[-1] not in CUPS:
            return None
        (rest,) = yield [first[-1] + x[middle:]]
        return first + rest
