"""Accuracy by round and size, from the tables of one run or of several seeds."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import accumulate
from statistics import fmean

from csi_theory.config.schedule import scored_fully
from csi_theory.core.sizes import Size, dimensions
from csi_theory.store.results import SOLVED, Results, Row


@cache
def column(size: Size) -> int:
    """Where a size is reported: a shape n×m counts as n + m."""
    return sum(dimensions(size))


def scores(rows: Iterable[Row], slice_: str = "all") -> dict[tuple[int, int], float]:
    """One slice's accuracy by round and column, averaged over a column's shapes."""
    cells = defaultdict(list)
    for row in rows:
        if row["slice"] == slice_ and row["total"]:
            cells[row["round"], column(row["size"])].append(row["correct"] / row["total"])
    return {cell: fmean(values) for cell, values in sorted(cells.items())}


def final_by_size(run: Results, slice_: str = "all") -> dict[int, float]:
    last = scores(run.scores(run.last_round, slice_), slice_)
    return {size: accuracy for (_, size), accuracy in last.items()}


def agreement_scores(run: Results) -> list[Row]:
    """The agreement, which estimates accuracy where there is no true label, as rows of scores."""
    return [
        row | {"slice": "all", "correct": row["agreed"], "total": row["reached"]}
        for row in run.agreement
        if row["reached"]
    ]


@dataclass(frozen=True)
class Grid:
    """What a heatmap shows. A cell holds the accuracy of each run that scored it."""

    cells: dict[tuple[int, int], list[float]]
    columns: list[int]
    last_round: int
    trained_in: dict[int, int]  # by column, the round after which all of its sizes were trained
    whole: set[int]  # columns with a size whose test problems were trained on
    shapes: bool
    every: int = 1  # rounds between full scorings
    estimated: frozenset[int] = frozenset()  # columns that show agreement, for want of true labels

    @classmethod
    def of(cls, runs: Sequence[Results]) -> "Grid":
        """The runs must share a schedule."""
        cells, estimated = defaultdict(list), set[int]()
        for run in runs:
            accuracies = scores(run.metrics)
            agreement = scores(agreement_scores(run))
            estimated |= {size for _, size in agreement.keys() - accuracies.keys()}
            for cell, accuracy in (agreement | accuracies).items():
                cells[cell].append(accuracy)
        sizes, first_rounds = runs[0].sizes, defaultdict(list)
        for row in sizes:
            first_rounds[column(row["size"])].append(row["round"])
        return cls(
            cells=dict(cells),
            columns=sorted({*first_rounds, *(size for _, size in cells)}),
            last_round=max((number for number, _ in cells), default=0),
            trained_in={size: max(at) for size, at in first_rounds.items() if None not in at},
            whole={column(row["size"]) for row in sizes if row["trained_whole"]},
            shapes=any(isinstance(row["size"], tuple) for row in sizes),
            every=runs[0].config.test.every,
            estimated=frozenset(estimated),
        )

    def accuracies(self, number: int) -> dict[int, float]:
        """The mean over runs after round `number`, at each column that was scored."""
        return {c: fmean(self.cells[number, c]) for c in self.columns if (number, c) in self.cells}

    def trained_to(self, number: int) -> int:
        return max((size for size, at in self.trained_in.items() if at <= number), default=0)

    def solved_to(self, number: int, threshold: float = SOLVED) -> int:
        """The largest size with no unsolved one between it and the smallest seed size, or 0."""
        reached, smallest = 0, min(self.trained_in, default=0)
        latest: dict[int, float] = {}
        for since in range(number - number % self.every, number + 1):  # from the last full scoring
            latest |= self.accuracies(since)
        for size, accuracy in sorted(latest.items()):
            if size >= smallest:
                if accuracy <= threshold:
                    break
                reached = size
        return reached

    def largest_solved(self, number: int, threshold: float = SOLVED) -> int:
        """As the authors count: smaller sizes may be unsolved, and the threshold passes."""
        accuracies = self.accuracies(number)
        return max((size for size in accuracies if accuracies[size] >= threshold), default=0)


def frontier(run: Results) -> list[tuple[int, float, int]]:
    """(round, training FLOPs so far, largest size solved) at each full scoring."""
    grid = Grid.of([run])
    spent = accumulate(row["flops"] for row in run.rounds)
    return [
        (number, flops, grid.solved_to(number))
        for number, flops in enumerate(spent)
        if scored_fully(run.config, number)
    ]
