"""Slow, plain solutions that share no code with the tasks, and strategies for their inputs."""

from functools import cache
from itertools import groupby, zip_longest
from random import Random

from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st

from csi_theory.checks.engine import drawn

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=150)

rngs = st.randoms(use_true_random=False)  # Hypothesis draws each cut, so cuts shrink
cuts = st.sampled_from(["middle", "random", "unbalanced"])
part_counts = st.integers(1, 12) | st.just(2)
lengths = st.integers(1, 12) | st.integers(13, 400)
trained_sizes = st.none() | st.builds(
    lambda least, count: range(least, least + count), st.integers(1, 20), st.integers(1, 300)
)
# Few digits make long runs, carry chains and blocks of zeros.
alphabets = st.sampled_from(["0123456789", "09", "45", "0001", "01234", "9"])


@cache
def digits(length):
    return alphabets.flatmap(lambda alphabet: st.text(alphabet, min_size=length, max_size=length))


def for_samplers(test):
    """Gives `test` a size and a generator: drawn digit by digit up to 16, and seeded above."""
    test = given(size=st.integers(2, 16), rng=st.builds(lambda data: drawn(data.draw), st.data()))(
        test
    )
    for size in range(17, 402, 6):
        test = example(size=size, rng=Random(size))(test)
    return settings(seeded, max_examples=25, suppress_health_check=list(HealthCheck))(test)


def compose(rule, splits, labels):
    """The label of each split, or None where the rule rejects these labels of its parts."""
    kept = [i for i, parts in enumerate(splits) if rule.accept(parts, labels[i])]
    combined = rule.combine_all([splits[i] for i in kept], [labels[i] for i in kept])
    return list(map(dict(zip(kept, combined, strict=True)).get, range(len(splits))))


def prepared(rule, trained):
    return rule if trained is None else rule.within(trained)


def add_columns(a, b):
    """The sum, by hand."""
    total, carry = [], 0
    for left, right in zip_longest(a[::-1], b[::-1], fillvalue="0"):
        carry, digit = divmod(int(left) + int(right) + carry, 10)
        total.append(str(digit))
    return (str(carry) + "".join(reversed(total))).lstrip("0") or "0"


def carries(a, b):
    """Whether a block overflows: its leftmost column sum other than 9 exceeds 9."""
    sums = (int(left) + int(right) for left, right in zip(a, b, strict=True))
    return next((column for column in sums if column != 9), 9) > 9


def multiply_columns(a, b):
    """The product, by convolving the digits."""
    columns = [0] * (len(a) + len(b))
    for i, left in enumerate(map(int, reversed(a))):
        for j, right in enumerate(map(int, reversed(b))):
            columns[i + j] += left * right
    total, carry = [], 0
    for column in columns:
        carry, digit = divmod(column + carry, 10)
        total.append(str(digit))
    return "".join(reversed(total)).lstrip("0") or "0"


def runs(x):
    """(symbol, start, end) of each run."""
    found, start = [], 0
    for symbol, group in groupby(x):
        found.append((symbol, start, start := start + len(list(group))))
    return found


def longest_run(x):
    best = ("", 0)
    for symbol, start, end in runs(x):
        if end - start > best[1]:
            best = (symbol, end - start)
    return best
