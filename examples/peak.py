"""The highest point of a walk: `++-+--` peaks at 2.

The peaks of two halves do not give the peak of the whole; the rule also needs to know where the
first half ends. So a label is the pair (end, peak), and the answer is the peak alone.
"""

from itertools import accumulate

from csi_theory import Rule, Task


class Peak(Task):
    def sample(self, size, rng):
        return "".join(rng.choices("+-", k=size))

    def solve(self, x):
        heights = list(accumulate((1 if step == "+" else -1 for step in x), initial=0))
        return heights[-1], max(heights)

    def read_label(self, text):
        end, peak = text.strip("()").split(",")  # any other text raises ValueError
        return int(end), int(peak)

    def write_answer(self, label):
        return str(label[1])


class Halves(Rule):
    def split(self, x, rng):
        return x[: len(x) // 2], x[len(x) // 2 :]

    def combine(self, parts, labels):
        (left_end, left_peak), (right_end, right_peak) = labels
        return left_end + right_end, max(left_peak, left_end + right_peak)
