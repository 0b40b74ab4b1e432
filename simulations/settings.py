"""The parameters of Figure 5's experiment. The paper gives none, so the defaults are ours."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

from csi_theory.errors import InputError
from csi_theory.numerals import Number, read_each, read_real, read_whole, require

MOST_SIZE = 1001
MOST_EXAMPLES = 10**6
MOST_CURVES = 6  # in a panel, each with its own colour
MOST_BITS = 10**8  # held in memory at once


@dataclass(frozen=True)
class RidgeSettings:
    examples: tuple[int, ...] = (120, 250, 500, 1000)
    at_eps: float = 0.2
    eps: tuple[float, ...] = (0.1, 0.2, 0.3, 0.4)
    at_examples: int = 500
    seed_size: int = 49
    step: int = 2
    rounds: int = 8
    parts: int = 2
    cut: str = "random"
    penalty: float = 1.0
    repeats: int = 50
    tests: int = 2000
    seed: int = 0

    def __post_init__(self) -> None:
        first, last = self.sizes[1], self.sizes[-1]
        if not all(1 <= len(values) <= MOST_CURVES for values in (self.examples, self.eps)):
            raise InputError(f"--examples and --eps need a value, and take at most {MOST_CURVES}")
        require(self.cut in ("random", "fixed"), self.cut, "--cut", "random or fixed")
        if last > MOST_SIZE:
            raise InputError(
                f"--seed-size, --step and --rounds reach size {last:,}; the limit is {MOST_SIZE:,}"
            )
        if not self.parts <= first <= self.parts * self.seed_size:
            raise InputError(
                f"size {first} cannot be cut into {self.parts} parts of 1 to {self.seed_size} bits;"
                " change --parts, --step or --seed-size"
            )
        training_bits = max(*self.examples, self.at_examples) * sum(self.sizes)
        if training_bits + self.tests * last > MOST_BITS:
            raise InputError(
                f"one repeat would hold over {MOST_BITS:,} bits;"
                " lower --examples, --at-examples, --tests or the sizes"
            )

    @property
    def sizes(self) -> range:
        """The seed's size, then each round's."""
        return range(self.seed_size, self.seed_size + self.step * self.rounds + 1, self.step)

    @property
    def curves(self) -> list[tuple[str, float, int]]:
        """The panel, seed noise and examples a round of each curve."""
        by_examples = [("a", self.at_eps, examples) for examples in self.examples]
        return by_examples + [("b", eps, self.at_examples) for eps in self.eps]


def read_settings(given: Mapping[str, Any]) -> RidgeSettings:
    """From numbers, or from text as people type it."""
    count = partial(read_whole, least=1, most=MOST_EXAMPLES)
    size = partial(read_whole, least=1, most=MOST_SIZE)
    readers: dict[str, Any] = {
        "examples": partial(read_each, count, whole=True),
        "eps": partial(read_each, _read_eps, whole=False),
        "at_eps": _read_eps,
        "parts": partial(read_whole, least=2, most=64),
        "cut": lambda value, flag: value,
        "penalty": _read_penalty,
        "repeats": partial(read_whole, least=2, most=10**4),
        "seed": partial(read_whole, most=2**63 - 1),
        **dict.fromkeys(["at_examples", "tests"], count),
        **dict.fromkeys(["seed_size", "step", "rounds"], size),
    }
    values: dict[str, Any] = {}
    for key, value in given.items():
        if key not in readers:
            raise InputError(f"there is no setting {key}; use {', '.join(readers)}")
        value = readers[key](value, "--" + key.replace("_", "-"))
        values[key] = tuple(sorted(set(value))) if isinstance(value, list) else value
    return RidgeSettings(**values)


def _read_eps(value: Number, flag: str) -> float:
    eps = read_real(value, flag)
    require(0 <= eps < 0.5, value, flag, "at least 0 and below 0.5")
    return float(eps)


def _read_penalty(value: Number, flag: str) -> float:
    penalty = read_real(value, flag)
    require(1e-7 < penalty <= 10**9, value, flag, "above 1e-7 and at most 1e9")
    return float(penalty)
