"""What `simulate` and `trials` return."""

from dataclasses import asdict, dataclass
from textwrap import fill
from typing import Any, Literal

from matplotlib.figure import Figure

from csi_theory.bounds.assumptions import ASSUMPTIONS
from csi_theory.errors import InputError
from csi_theory.result import Result
from csi_theory.tables import aligned
from paper_figs import theory
from paper_figs.simulation import Simulation, figure5
from paper_figs.style import styled
from simulations.settings import RidgeSettings

ASSUMED = ("pointwise", "average")
NAMES = {"paper": "eq. (1)", "fast": "fast-rate", "average": "average-noise"}
ERRORS = ("direct_error", "direct_bound", "roundwise_error", "roundwise_bound")
HEADING = (
    "One round of ERM over {hypotheses:,} hypotheses: noise {noise}, delta {delta},"
    " {trials:,} trials, seed {seed}"
)
LEGEND = (
    "A trial fails if its error is above alpha. 'At most' is the upper end of the failure rate's"
    " exact 95% interval, and 'need' is the n at which that rate falls to delta. In the rows marked"
    " *, the labeller breaks the bound's assumption of pointwise noise."
)


@dataclass(repr=False)
class Simulated(Result):
    settings: RidgeSettings
    data: dict[str, Any]

    def to_dict(self) -> dict[str, Any]:
        return self.data

    def rows(self) -> list[dict[str, Any]]:
        return list(self.data["rows"])

    @styled()
    def plot(self) -> Figure:
        """Figure 5."""
        return figure5(Simulation(self.rows(), self.settings.repeats, self.settings.cut)).figure

    def __str__(self) -> str:
        settings, rows = self.settings, self.rows()
        last = settings.rounds
        shown = sorted({1, min(2, last), (last + 1) // 2, last})
        table = [["", "eps", "examples", "seed", *(f"round {t}" for t in shown), "±", "predicted"]]
        for start in range(0, len(rows), last + 1):
            end = rows[start + last]
            margin = max(end["high"] - end["mean"], end["mean"] - end["low"])
            means = [rows[start + t]["mean"] for t in shown]
            numbers = [end["direct"], *means, margin, end["predicted"]]
            names = [f"5{end['panel']}", f"{end['eps']:g}", f"{end['examples']:,}"]
            table.append(names + ["none" if x is None else f"{x:.3f}" for x in numbers])
        heading = (
            f"Accuracy of the sum's sign, from {settings.seed_size} to {settings.sizes[-1]} bits;"
            f" {settings.cut} cut; mean of {settings.repeats} repeats"
        )
        legend = (
            f"At round {last}'s size, seed is the exact accuracy of composing without retraining,\n"
            "± gives the mean's 95% interval, and predicted is an approximate formula."
        )
        return "\n".join([heading, "", *aligned(table, ">" * len(table[0])), "", legend])


@dataclass(repr=False)
class Trials(Result):
    settings: dict[str, Any]
    one_round: list[dict[str, Any]]
    many_rounds: list[dict[str, Any]]

    def to_dict(self) -> dict[str, Any]:
        return asdict(self) | {"assumptions": {name: ASSUMPTIONS[name] for name in ASSUMED}}

    def rows(self) -> list[dict[str, Any]]:
        return self.one_round

    def headline(self) -> str:
        return HEADING.format(**self.settings)

    @styled()
    def plot(self, picture: Literal["sample-sizes", "roundwise"] = "sample-sizes") -> Figure:
        """The examples that one round needs, or the error over many rounds."""
        if picture == "sample-sizes":
            return theory.sample_sizes(self.settings, self.one_round).figure
        if picture == "roundwise":
            return theory.roundwise(self.many_rounds).figure
        raise InputError(f"the pictures are sample-sizes and roundwise, not {picture!r}")

    def __str__(self) -> str:
        single = [["case", "alpha", "bound", "its n", "failed", "at most", "need", "n / need"]]
        for row in self.one_round:
            bound = NAMES[row["bound"]] + ("" if row["applies"] else " *")
            failed = [f"{row['failures'] / row['trials']:.3f}", f"{row['failure_high']:.3f}"]
            need = [f"{row['need']:,}", f"{row['looseness']:.1f}"] if row["need"] else ["none", ""]
            single.append(
                [row["case"], f"{row['alpha']:g}", bound, f"{row['n']:,}", *failed, *need]
            )
        chained = [
            [
                "eps",
                "round",
                "no retraining",
                "its bound",
                "retraining",
                "its bound",
                "failed so far",
            ]
        ]
        for row in self.many_rounds:
            errors = [f"{row[key]:.4f}" for key in ERRORS]
            share = f"{row['failures'] / row['trials']:.3f}"
            chained.append([f"{row['eps']:g}", str(row["round"]), *errors, share])
        blocks = [
            fill(self.headline(), 80),
            *aligned(single, "<><>>>>>"),
            fill(LEGEND, 80),
            "\nMean error over many rounds, with the examples of the fast-rate bound",
            *aligned(chained, ">>>>>>>"),
            "",
            *(fill(f"Assumption {name}: {ASSUMPTIONS[name]}", 80) for name in ASSUMED),
        ]
        return "\n".join(blocks)
