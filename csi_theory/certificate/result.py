"""A certificate as text, as JSON and as a picture."""

from collections.abc import Sequence
from decimal import ROUND_CEILING, ROUND_FLOOR, Context, Decimal
from pathlib import Path
from typing import TYPE_CHECKING, Any

from csi_theory.extras import importing
from csi_theory.log import logger
from csi_theory.result import Result
from csi_theory.store.storage import Row, write_file
from csi_theory.tables import aligned, csv_bytes

if TYPE_CHECKING:
    from matplotlib.figure import Figure

SHOWN = 10  # refuted answers
NO_CLAIM = {"proved": 0.0, "refuted": 0.0, "certified": 0.0, "upper": 1.0}
NO_CLAIM |= {"unseen_certified": 0.0, "unseen_upper": 1.0}
ABOUT_SEEN = ("seen", "unseen_certified", "unseen_upper")
SEEN_LEGEND = "seen:      the problem was among the training examples\n"
LEGEND = """\
reached:   the rule composes its label from the true labels of small parts, the leaves
proved:    that label confirms the model's answer
certified: a lower bound on the accuracy, and upper an upper one; those of the sizes hold at once"""


class Certificate(Result):
    """Bounds on a model's accuracy, which hold if the rule is exact and the leaves are true.

    Attributes:
        certified: the lower bound, over all sizes; 0 if the certificate is withheld.
        upper: the upper bound; 1 if it is withheld.
        withheld: why there is no certificate, or None.
        refuted: a dict for each wrong answer, with the right label under `composed`.
        to_label: the problems whose true labels it asks for, the most useful first.
    """

    def __init__(self, report: dict[str, Any], to_label: Sequence[str], knows_seen: bool) -> None:
        if report["withheld"]:
            for row in (*report["sizes"], *report["bins"], report["all"], report["test"] or {}):
                row.update(NO_CLAIM)
            report["contradictions"] = []
        self._report, self._knows_seen = report, knows_seen
        self.certified: float = report["all"]["certified"]
        self.upper: float = report["all"]["upper"]
        self.withheld: str | None = report["withheld"]
        self.refuted: list[Row] = [row for row in report["contradictions"] if row["refuted"]]
        self.to_label = list(to_label)

    @property
    def exit_status(self) -> int:
        return 1 if self.withheld else 0

    def to_dict(self) -> dict[str, Any]:
        return self._report

    def rows(self) -> list[Row]:
        """By size, with sparse sizes in bins; then all sizes, and the test file."""
        report = self._report
        rows = list(report["bins"])
        if len(rows) > 1 or report["test"]:
            rows.append({key: report["all"][key] for key in rows[0]} | {"size": "all"})
        if report["test"]:
            rows.append({key: report["test"][key] for key in rows[0]} | {"size": "test"})
        hidden = () if self._knows_seen else ABOUT_SEEN
        return [{key: row[key] for key in row if key not in hidden} for row in rows]

    def plot(self) -> "Figure":
        """The band between the bounds, by size."""
        with importing("paper_figs"):
            from paper_figs.certificate import certificate_figure
        return certificate_figure(
            [row | {"proved": not self.withheld} for row in self._report["bins"]]
        )

    def write(self, folder: Path) -> None:
        """Write certificate.png, and the wrong answers with their right labels as refuted.csv."""
        with importing("paper_figs"):
            from paper_figs.style import styled, write_picture
        folder.mkdir(parents=True, exist_ok=True)
        columns = ("line", "problem", "answer", "composed")
        write_file(folder / "refuted.csv", csv_bytes(self.refuted, columns))
        with styled():
            write_picture(self.plot(), folder / "certificate.png")
        logger.info(f"wrote certificate.png and refuted.csv to {folder}")

    def __str__(self) -> str:
        blocks = [self._verdict()]
        if not self.withheld:
            legend = SEEN_LEGEND + LEGEND if self._knows_seen else LEGEND
            blocks += [self._table(), legend, self._mistakes()]
        return "\n\n".join(filter(None, [*blocks, self._request()]))

    def headline(self) -> str:
        return f"{self._verdict()}\n\n{self._request()}".strip()

    def _verdict(self) -> str:
        report = self._report
        if self.withheld:
            remedy = "If you have proved the rule exact, add --assume-exact."
            lines = [f"No certificate: {self.withheld}."]
            return "\n".join(lines if report["assume_exact"] else [*lines, remedy])
        total = report["all"]
        confidence = Context(12, ROUND_FLOOR).subtract(1, Decimal(repr(report["delta"])))
        sizes = f"sizes {total['size']}" if len(report["sizes"]) > 1 else f"size {total['size']}"
        lines = [
            f"If the rule is exact and the leaves' labels are true, the accuracy at {sizes} is"
            f" {_between(total)}, each with {confidence} confidence.",
            *self._about_sample(total),
        ]
        if report["covered"] < 1:
            lines.append(f"These sizes hold {_down(report['covered']):.1%} of your problems.")
        if test := report["test"]:
            lines.append(f"On the test file, it is {_between(test)}.")
            lines += self._about_sample(test)
        reach = f", up to size {report['largest_compared']}" if report["compared"] else ""
        lines.append(
            f"The rule agrees with the true labels of {report['compared']:,} problems{reach}."
        )
        if report["assume_exact"]:
            lines[-1] += " That it is exact is your assumption."
        if report["suspects"]:
            lines.append(f"Rows that contradict it were taken for wrong: {report['suspects']:,}.")
        return "\n".join(lines)

    def _about_sample(self, row: Row) -> list[str]:
        asked, count = self._report["asked"], row["problems"]
        lines = []
        if asked is None:
            proved, refuted = (round(row[key] * count) for key in ("proved", "refuted"))
            lines.append(f"Of the {count:,} rows, {proved:,} are right and {refuted:,} are wrong.")
        elif row["fewer_than_asked"]:
            lines.append(
                f"It used {count:,} problems in all, since the file has fewer than the {asked:,} a"
                " size that were asked for."
            )
        if row["unreadable"]:
            lines.append(f"Answers that cannot be read count as wrong: {row['unreadable']:,}.")
        if row["unanswered"]:
            lines.append(
                f"The model left {row['unanswered']:,} of {count:,} problems unanswered, and those"
                " count as wrong."
            )
        if row["seen"]:
            unseen = (
                f"; on the others it is {_between(row, 'unseen_')}" if row["seen"] < count else ""
            )
            lines.append(f"It was trained on {row['seen'] / count:.1%} of these problems{unseen}.")
        return lines

    def _table(self) -> str:
        counts = ["problems", "seen"] if self._knows_seen else ["problems"]
        cells = [["size", *counts, "reached", "proved", "certified", "upper"]]
        if has_seen := any(row.get("seen") for row in self.rows()):
            cells[0].append("on the unseen")
        for row in self.rows():
            shares = [_down(row[key]) for key in ("reached", "proved", "certified")]
            shares.append(_up(row["upper"]))
            cells.append([row["size"], *(f"{row[key]:,}" for key in counts), *map(str, shares)])
            if has_seen:
                unseen = f"{_down(row['unseen_certified'])} to {_up(row['unseen_upper'])}"
                cells[-1].append(unseen if row["seen"] < row["problems"] else "none")
        return "\n".join(aligned(cells, ">" * len(cells[0])))

    def _mistakes(self) -> str:
        rows = self._report["contradictions"]
        lines = ["The model's answer differs from the composed label on:"] if rows else []
        for row in rows[:SHOWN]:
            where = f"  (line {row['line']})" if row["line"] else ""
            guessed = "" if row["refuted"] else "  (from guessed labels)"
            lines.append(f"  problem   {row['problem']!r}{where}")
            lines.append(f"  answer    {row['answer']!r}")
            lines.append(f"  composed  {row['composed']!r}{guessed}")
        if len(rows) > SHOWN:
            lines.append(f"and {len(rows) - SHOWN:,} more; --json lists them all.")
        return "\n".join(lines)

    def _request(self) -> str:
        report = self._report
        if not self.to_label:
            return ""
        lines = []
        if report["unlabelled_leaves"]:
            lines.append(f"Leaves without a true label: {report['unlabelled_leaves']:,}.")
        if report["unlabelled_tests"]:
            lines.append(
                f"Labels that are needed to test the rule: {report['unlabelled_tests']:,}."
            )
        if not report["leaf_files"]:
            return " ".join([*lines, "Add --out DIR to get them as a file to fill in."])
        files = ", ".join(report["leaf_files"])
        lines.append(f"Fill in the labels in {files} from the top, and repeat this command.")
        first = report["first_leaves"]
        if first["leaves"] and first["reached"] > report["all"]["reached"]:
            lines[-1] += (
                f"\nIf they turn out as guessed, the first {first['leaves']} leaves will reach"
                f" {_down(first['reached'])} of the problems."
            )
        return " ".join(lines)


def _between(row: Row, prefix: str = "") -> str:
    return f"at least {_down(row[f'{prefix}certified'])} and at most {_up(row[f'{prefix}upper'])}"


def _down(value: float) -> Decimal:
    return Decimal(repr(value)).quantize(Decimal("0.001"), ROUND_FLOOR)


def _up(value: float) -> Decimal:
    return Decimal(repr(value)).quantize(Decimal("0.001"), ROUND_CEILING)
