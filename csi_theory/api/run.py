"""A run, as `improve` and `open_run` return it."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from csi_theory.certificate.issuing import Request
from csi_theory.certificate.result import Certificate
from csi_theory.core.contract import Rule
from csi_theory.core.intervals import interval
from csi_theory.datasets.evaluation import ALL
from csi_theory.datasets.readers import read_format
from csi_theory.errors import InputError
from csi_theory.extras import importing
from csi_theory.numerals import read_range
from csi_theory.paths import PathLike, Paths, to_path, to_paths
from csi_theory.result import Result
from csi_theory.runs.certify import certify_run
from csi_theory.runs.export import Exported, export
from csi_theory.runs.open import StoredRun
from csi_theory.runs.report import report_json, report_text
from csi_theory.store.storage import Row

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Run(StoredRun, Result):
    """A stored run at one of its rounds. It prints as `csi run` does."""

    def scores(self, slice: str = ALL) -> list[Row]:
        """The score of each round so far at each size, as rows for `pandas.DataFrame`.

        Args:
            slice: "all", "test" for the test file, or one of the task's slices.

        Returns:
            Dicts with `round`, `size`, `correct`, `total`, `accuracy`, its exact 95% interval `low`
            to `high`, and the counts on unseen problems, `unseen_correct` and `unseen_total`.

        Raises:
            InputError: the run has scored no such slice.
        """
        names = dict.fromkeys(row["slice"] for row in self.results.metrics)
        if slice not in (ALL, *names):
            raise InputError(f"the run has scored no slice {slice!r}; it has {', '.join(names)}")
        rows = []
        for row in self.results.metrics:
            if row["slice"] == slice:
                low, high = interval(row["correct"], row["total"])
                score = {"accuracy": row["correct"] / row["total"], "low": low, "high": high}
                rows.append(row | score)
        return rows

    def plot(self, kind: Literal["heatmap", "training"] = "heatmap") -> "Figure":
        """Draw the accuracy by round and size, or the loss by step.

        Args:
            kind: "heatmap" or "training".

        Returns:
            A matplotlib figure.

        Raises:
            InputError: there is no such picture. A learner of your own reports no loss.
        """
        with importing("paper_figs"):
            from paper_figs.one_run import run_figures
        figures = run_figures(self.results)
        if kind not in figures:
            raise InputError(f"the run has no picture {kind!r}; it has {', '.join(figures)}")
        return figures[kind]

    def certify(
        self,
        rule: Rule | str | None = None,
        *,
        sizes: str | int | range | None = None,
        problems: int = 1000,
        delta: float = 0.05,
        seed: int = 0,
        labels: Paths = None,
        columns: str | Sequence[str] | None = None,
        encoding: str | None = None,
        assume_exact: bool = False,
        out: PathLike | None = None,
    ) -> Certificate:
        """Bound the model's accuracy, with no true label above the seed sizes.

        Args:
            rule: another exact rule, or a target such as "addition:Carry".
            sizes: as "9..12" or range(9, 13); by default all of the run's.
            problems: how many to draw for each size.
            delta: the chance that a bound fails.
            seed: decides the problems.
            labels: data files with more true labels.
            columns: the problem and label columns of those files.
            encoding: that of those files, if it is not UTF-8.
            assume_exact: you have proved the rule, so it needs no 100 tests, and rows that
                contradict it are wrong.
            out: the folder of leaves.csv; by default the run's.

        Returns:
            The certificate. Its `withheld` says why, if the evidence for the rule falls short.

        Raises:
            InputError: an argument cannot be used, or the task has changed since it was trained on.
        """
        folder: Path = to_path(out) if out else self.path
        format = read_format(columns, encoding)
        request = Request(problems, delta, seed, assume_exact, to_paths(labels), format, folder)
        wanted = None if sizes is None else read_range(sizes, "--sizes")
        return certify_run(self, rule, wanted, request.checked())

    def export(self, out: PathLike | None = None, *, parquet: bool = False) -> Exported:
        """Write the examples as JSON Lines, and a Hugging Face learner as a plain model folder.

        Args:
            out: the folder to write to; by default `export` in the run's.
            parquet: write the examples as Parquet, whose columns keep their types.

        Returns:
            The paths that were written.

        Raises:
            InputError: one of them exists.
        """
        return export(self, to_path(out) if out else self.path / "export", parquet)

    def rows(self) -> list[Row]:
        return [row for row in self.scores() if row["round"] == self.round]

    def to_dict(self) -> dict[str, Any]:
        return report_json(self.results, self.directory)

    def __str__(self) -> str:
        return report_text(self.to_dict(), self.results)
