"""The parameters of Figure 5's experiment. The paper gives none, so the defaults are ours."""

from dataclasses import dataclass

from csi_theory.errors import InputError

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
        if max(len(self.examples), len(self.eps)) > MOST_CURVES:
            raise InputError(f"--examples and --eps each take at most {MOST_CURVES} values")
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
