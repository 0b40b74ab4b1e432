"""All our use of Hypothesis: it draws problems digit by digit, searches, and shrinks failures."""

import tempfile
import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import lru_cache
from random import Random

import hypothesis
from hypothesis import HealthCheck, Phase, configuration, errors, given, settings
from hypothesis import strategies as st
from hypothesis.database import InMemoryExampleDatabase

from csi_theory.checks.draws import Draws, RecordingRandom
from csi_theory.errors import InputError

MOST_DIGITS = 1000  # of one example, well inside Hypothesis's buffer; then a seed gives the rest
MOST_SHRUNK = 400  # digits; the time that Hypothesis takes to shrink grows with their square


class StopSearch(BaseException):
    """Ends a search at once. Hypothesis would take an `Exception` for one more failure."""


def draw_below(draw: st.DrawFn, n: int) -> int:
    value = 0
    for base in _bases(n):
        value = value * base + draw(st.integers(0, base - 1))
    return value % n


@lru_cache(maxsize=256)
def _bases(n: int) -> Sequence[int]:
    """A large number is drawn in decimal digits, since each of those can shrink on its own.

    It also keeps the draws a function of the seed: from 100 up, Hypothesis mixes in the constants
    of whichever local modules happen to be loaded.
    """
    if n <= 100:
        return (n,)
    if n > 10**MOST_DIGITS:
        return (10,) * (MOST_DIGITS + 1)
    top = str(n - 1)
    return int(top[0]) + 1, *[10] * (len(top) - 1)


def drawn(draw: st.DrawFn) -> RecordingRandom:
    """A `Random` whose numbers Hypothesis draws."""
    digits, rest = 0, None

    def below(n: int) -> int:
        nonlocal digits, rest
        digits += len(_bases(n))
        if digits <= MOST_DIGITS:
            return draw_below(draw, n)
        rest = rest or Random(draw_below(draw, 10**6))
        return rest.randrange(n)

    return RecordingRandom(below)


def as_digits(draws: Draws) -> list[int] | None:
    """What Hypothesis must draw for `drawn` to give `draws`; None if that is too much to shrink."""
    if sum(len(_bases(n)) for n, _ in draws) > MOST_SHRUNK:
        return None
    digits: list[int] = []
    for n, value in draws:
        width = len(_bases(n))
        digits += [value] if width == 1 else map(int, str(value).zfill(width))
    return digits


def search(
    fails: Callable[[st.DrawFn], bool],
    examples: int,
    seed: int,
    shrink: bool = False,
    start: Sequence[int] = (),
) -> None:
    """Look for draws on which `fails` is true, trying `start` first. The last is the simplest."""
    if hypothesis.currently_in_test_context():
        # Hypothesis refuses a test inside another, such as a user's, unless it has its own thread.
        with ThreadPoolExecutor(1) as thread:
            return thread.submit(search, fails, examples, seed, shrink, start).result()

    def replay_start(draw: st.DrawFn) -> bool:
        # With a spare draw at the end, Hypothesis does not take the example for a shrunk one.
        for value in (*start, 0):
            draw(st.integers(value, value))
        return True

    def run(test_case: Callable[[st.DrawFn], bool], phases: Sequence[Phase]) -> None:
        @settings(
            max_examples=examples,
            phases=[Phase.reuse, Phase.generate, *phases],
            database=database,
            derandomize=False,
            deadline=None,
            report_multiple_bugs=False,
            suppress_health_check=list(HealthCheck),
        )
        @hypothesis.seed(seed)
        @given(st.composite(test_case)())
        def test(failed: bool) -> None:
            if failed:
                raise _Failure

        # A rule that is not deterministic is flaky to Hypothesis; our own check names that fault.
        with suppress(_Failure, StopSearch, errors.Flaky):
            test()

    database = InMemoryExampleDatabase()
    with _no_files(), warnings.catch_warnings():
        warnings.simplefilter("ignore", errors.HypothesisWarning)
        if start:  # a test that fails on these draws leaves them in the database
            run(replay_start, [])
        try:
            run(fails, [Phase.shrink] if shrink else [])
        except errors.Unsatisfiable:
            raise InputError("the strategy gave no problem") from None


class _Failure(Exception):
    pass


@contextmanager
def _no_files() -> Iterator[None]:
    """Even without a database, Hypothesis writes caches to .hypothesis in the working folder."""
    home = configuration.storage_directory(intent_to_write=False)
    with tempfile.TemporaryDirectory() as folder:
        configuration.set_hypothesis_home_dir(folder)
        try:
            yield
        finally:
            configuration.set_hypothesis_home_dir(getattr(home, "path", home))  # type: ignore[arg-type]
