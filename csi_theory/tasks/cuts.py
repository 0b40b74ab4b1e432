"""Where the built-in rules cut: in the middle, at random, or as unevenly as is safe."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import accumulate, pairwise
from random import Random
from typing import Annotated, Any, Literal

from csi_theory.config.keys import Config
from csi_theory.config.schema import Between
from csi_theory.core.contract import Rule
from csi_theory.errors import InputError

CUTS = ("middle", "random", "unbalanced")


@dataclass(frozen=True)
class CutOptions:
    parts: Annotated[int, Between(2, 64)] = 2
    cut: Literal["middle", "random", "unbalanced"] = "middle"


@dataclass(frozen=True)
class CutConfig(Config):
    rule: CutOptions = field(default_factory=CutOptions)


def cut_defaults(asked: CutConfig) -> dict[str, Any]:
    return {"rule.cut": "random"} if asked.strategy == "agreement" else {}


class Cutting(Rule):
    """A rule that cuts a sequence into `parts` non-empty pieces, or into fewer if it is short."""

    def __init__(self, parts: int = 2, cut: str = "middle") -> None:
        if cut not in CUTS:
            raise InputError(f"cut must be one of {', '.join(CUTS)}, not {cut!r}")
        if parts < 1:
            raise InputError(f"parts must be at least 1, not {parts}")
        self.parts, self.cut = parts, cut

    def widths(self, length: int, rng: Random) -> Sequence[int]:
        parts = min(self.parts, length)
        if self.cut == "middle":
            return [(length + i) // parts for i in range(parts)]
        # Stay within the trained sizes, unless the length leaves no such cut.
        trained = self.trained or range(1, length + 1)
        least, most = min(trained[0], length // parts), max(trained[-1], -(-length // parts))
        widths = []
        for others in reversed(range(parts)):
            low, high = max(least, length - others * most), min(most, length - others * least)
            widths.append(rng.randint(low, high) if self.cut == "random" else high)
            length -= widths[-1]
        rng.shuffle(widths)
        return widths


def pieces(text: str, widths: Sequence[int]) -> list[str]:
    return [text[start:end] for start, end in pairwise(accumulate(widths, initial=0))]
