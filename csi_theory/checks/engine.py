"""All our use of Hypothesis: it draws problems digit by digit, searches, and shrinks failures."""

import tempfile
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import lru_cache
from random import Random

import hypothesis
from hypothesis import HealthCheck, Phase, configuration, errors, given, settings
from hypothesis import strategies as st
from hypothesis.database import InMemoryExampleDatabase, choices_to_bytes

from csi_theory.checks.tape import Draws, Tape
from csi_theory.errors import InputError

MOST_DIGITS = 1000  # of one example, well inside Hypothesis's buffer; then a seed gives the rest
SEEDS = 2**32


class Enough(BaseException):
    """Ends a search at once. Hypothesis would take an `Exception` for one more failure."""


def drawn(draw: st.DrawFn) -> Tape:
    """A `Random` whose numbers Hypothesis draws."""
    left, rest = MOST_DIGITS, None

    def below(n: int) -> int:
        nonlocal left, rest
        if (left := left - len(bases := _bases(n))) < 0:
            rest = rest or Random(draw(integers(SEEDS)))
            return rest.randrange(n)
        value = 0
        for base in bases:
            value = value * base + draw(integers(base))
        return value % n

    return Tape(below)


def spelled(draws: Draws) -> list[int]:
    """What Hypothesis must draw for `drawn` to give `draws`, as far as it draws digits."""
    digits: list[int] = []
    for n, value in draws:
        if len(digits) + (width := len(_bases(n))) > MOST_DIGITS:
            break
        digits += [value] if width == 1 else map(int, str(value).zfill(width))
    return digits


@lru_cache(maxsize=256)
def _bases(n: int) -> Sequence[int]:
    """A large number is drawn in decimal digits, since each of those can shrink on its own."""
    if n < 100 or n.bit_count() == 1:
        return (n,)
    if n > 10**MOST_DIGITS:
        return (10,) * (MOST_DIGITS + 1)
    top = str(n - 1)
    return int(top[0]) + 1, *[10] * (len(top) - 1)


@lru_cache(maxsize=256)
def integers(n: int) -> st.SearchStrategy[int]:
    return st.integers(0, n - 1)


def may_shrink() -> bool:
    return Phase.shrink in settings().phases


def search(
    fails: Callable[[st.DrawFn], bool],
    examples: int,
    seed: int,
    shrink: bool,
    start: Sequence[int] = (),
) -> None:
    """Look for draws on which `fails` is true, trying `start` first. The last is the simplest."""

    @settings(
        max_examples=examples,
        phases=[Phase.reuse, Phase.generate, *[Phase.shrink] * shrink],
        database=_Start(start) if start else None,
        derandomize=False,
        deadline=None,
        report_multiple_bugs=False,
        suppress_health_check=list(HealthCheck),
    )
    @hypothesis.seed(seed)
    @given(_verdicts(fails))
    def test(failed: bool) -> None:
        if failed:
            raise _Found

    # A rule that is not deterministic is flaky to Hypothesis; our own check names that fault.
    with _no_files(), warnings.catch_warnings(), suppress(_Found, Enough, errors.Flaky):
        warnings.simplefilter("ignore", errors.HypothesisWarning)
        try:
            test()
        except errors.Unsatisfiable:
            raise InputError("the strategy gave no problem") from None


class _Found(Exception):
    pass


@st.composite
def _verdicts(draw: st.DrawFn, fails: Callable[[st.DrawFn], bool]) -> bool:
    return fails(draw)


class _Start(InMemoryExampleDatabase):
    """Hands Hypothesis a failure that it did not find itself."""

    def __init__(self, choices: Sequence[int]) -> None:
        super().__init__()
        # With a spare draw at the end, it does not take the example for one that is shrunk.
        self._examples = [choices_to_bytes([*choices, 0])]

    def fetch(self, key: bytes) -> Iterable[bytes]:
        examples, self._examples = self._examples, []
        return examples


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
