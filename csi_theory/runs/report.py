"""What `csi run` says of a finished run, as JSON or as text."""

from collections.abc import Sequence
from pathlib import Path
from statistics import fmean
from typing import Any

from csi_theory.core.sizes import FEWEST_IN_BIN, write_size
from csi_theory.datasets.truth import ALL, TEST
from csi_theory.runs.experiment import Experiment
from csi_theory.runs.summary import binned, diagnose, teacher_lines
from csi_theory.store.directory import RunDirectory
from csi_theory.store.results import Results, Row

MOST_BINS = 8  # of the test file's sizes


def report_json(experiment: Experiment, results: Results, out: Path) -> dict[str, Any]:
    last = results.config.rounds
    accuracy = {write_size(size): value for size, value in results.accuracy(last).items()}
    agreement = {write_size(size): value for size, value in results.estimate(last).items()}
    tests = _final(results, TEST)
    correct = sum(row["correct"] for row in tests)
    total = sum(row["total"] for row in tests)
    sizes = [write_size(row["size"]) for row in results.sizes]
    return {
        "mean_accuracy": fmean(accuracy.values()) if accuracy else None,
        "accuracy": accuracy,
        "test_accuracy": correct / total if total else None,
        "unscored": [size for size in sizes if size not in accuracy],
        "agreement": agreement,
        "trained_whole": [write_size(row["size"]) for row in results.sizes if row["trained_whole"]],
        "unreached": RunDirectory(out).leftovers() or None,
        "caveat": "; ".join(_caveats(experiment)) or None,
        "teacher": _teacher(results),
        "diagnosis": diagnose(results),
        "heatmap": str(out / "heatmap.png"),
    }


def report_text(report: dict[str, Any], results: Results) -> str:
    if report["test_accuracy"] is not None:
        lines = _test_lines(report, _final(results, TEST))
    else:
        lines = _size_lines(report, _final(results, ALL))
    if agreement := report["agreement"]:
        mean = f"{fmean(agreement.values()):.4f} over {_sizes(list(agreement))}"
        lines.append(("agreement", f"{mean}; an estimate, where csi certify gives a bound"))
    if whole := report["trained_whole"]:
        lines.append(("not held out", f"{', '.join(whole)} (too few problems to hold any out)"))
    for row in results.teacher:
        lines += teacher_lines(results.config, row)
    lines += [(key, report[key]) for key in ("caveat", "unreached") if report[key]]
    lines += [("diagnosis", cause) for cause in report["diagnosis"]]
    lines.append(("heatmap", report["heatmap"]))
    return "\n".join(f"{name:14} {text}" for name, text in lines)


def _test_lines(report: dict[str, Any], rows: Sequence[Row]) -> list[tuple[str, str]]:
    total = sum(row["total"] for row in rows)
    lines = [("test accuracy", f"{report['test_accuracy']:.4f} on {total:,} problems")]
    scores = binned(rows, max(FEWEST_IN_BIN, total // MOST_BINS))
    if len(scores) > 1:
        for sizes, (accuracy, count) in scores.items():
            lines.append((f"  size {sizes}", f"{accuracy:.4f} on {count:,}"))
    return lines


def _size_lines(report: dict[str, Any], rows: Sequence[Row]) -> list[tuple[str, str]]:
    lines = []
    if scores := binned(rows):
        largest = list(scores)[-1]
        worst = min(scores, key=lambda sizes: scores[sizes][0])
        accuracy, count = scores[largest]
        mean = f"{report['mean_accuracy']:.4f} over {_sizes(list(report['accuracy']))}"
        lines.append(("mean accuracy", mean))
        lines.append(("largest size", f"{accuracy:.4f} at {largest} ({count:,} tests)"))
        lines.append(("worst size", f"{scores[worst][0]:.4f} at {worst}"))
    if unscored := report["unscored"]:
        lines.append(("unscored", f"{_sizes(unscored)}, for which there is no true label"))
    return lines


def _teacher(results: Results) -> Row | None:
    for row in results.teacher:
        rate = row["contradicted"] / row["checked"] if row["checked"] else None
        return {"name": results.config.teacher, **row, "contradiction_rate": rate}
    return None


def _caveats(experiment: Experiment) -> list[str]:
    config = experiment.config
    caveats = [experiment.target.spec.caveat(config)]
    if config.strategy == "oracle":
        caveats.append("this is the oracle baseline, which trains on true labels at every size")
    if config.data.noise:
        caveats.append(f"{config.data.noise:.1%} of the seed labels were made wrong on purpose")
    return [caveat for caveat in caveats if caveat]


def _final(results: Results, name: str) -> list[Row]:
    last = results.config.rounds
    return [row for row in results.metrics if row["round"] == last and row["slice"] == name]


def _sizes(sizes: Sequence[str]) -> str:
    if len(sizes) == 1:
        return f"size {sizes[0]}"
    if len(sizes) == 2:
        return f"sizes {sizes[0]} and {sizes[1]}"
    return f"{len(sizes)} sizes from {sizes[0]} to {sizes[-1]}"
