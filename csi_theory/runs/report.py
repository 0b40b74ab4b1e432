"""What a run says of each round, and of itself as JSON or as text."""

from collections.abc import Sequence
from statistics import fmean
from typing import Any

from csi_theory.config.keys import Config
from csi_theory.config.schedule import scored_fully
from csi_theory.core.sizes import FEWEST_IN_BIN, Size, write_size
from csi_theory.datasets.evaluation import ALL, TEST
from csi_theory.runs.diagnosis import diagnose
from csi_theory.store.directory import RunDirectory
from csi_theory.store.results import Results, Row, Tables, binned, share, total
from csi_theory.tasks import BUILT_IN

MOST_BINS = 8  # of the test file's sizes


def round_line(tables: Tables, new: Sequence[Size], planned: int, config: Config) -> str:
    """`planned` is the number of rounds, or 0 if that is not known in advance."""
    summary, names = tables["rounds"][0], set(map(write_size, new))
    number = summary["round"]
    scored = [row for row in tables["metrics"] if row["slice"] == ALL]
    so_far = {row["size"] for row in tables["sizes"] if row["round"] in range(number + 1)}
    trained = [row for row in scored if row["size"] in so_far]
    tested = [row for row in tables["metrics"] if row["slice"] == TEST]
    agreement = [row for row in tables.get("agreement", []) if row["size"] in names]
    proposed = total(tables.get("counts", []), "proposed")
    if number:
        groups = binned([row for row in scored if row["size"] in names])
        worst = min(map(share, groups.values()), default=None)
    else:
        worst = summary["seed_accuracy"]

    words = [
        f"round {number}/{planned}" if planned else f"round {number}",
        f"to {write_size(new[-1])}",
        f"kept {summary['examples']:,}/{proposed:,}" if proposed else "seed",
    ]
    if worst is not None:
        words.append(f"worst new {worst:.3f}")
    if total(agreement, "reached"):
        words.append(f"agreement {share(agreement, 'agreed', 'reached'):.3f} (an estimate)")
    elif worst is None:
        words.append("unscored")
    if tested:
        words.append(f"test {share(tested):.3f}")
    elif trained and worst is not None and scored_fully(config, number):
        words.append(f"mean so far {fmean(share([row]) for row in trained):.3f}")
    return "  ".join([*words, f"{summary['seconds']:.0f}s"])


def teacher_lines(config: Config, row: Row) -> list[tuple[str, str]]:
    """What the teacher did, from its row of the table `teacher`."""
    labelled = (
        "{name} gave the seed {labels:,} labels for {problems:,} problems; they are a model's, not"
        " true labels ({refused:,} replies refused, {cut_off:,} cut off, {unreadable:,} unreadable)"
    )
    consistency = "no label of the teacher's could be compared with its own composition"
    if row["checked"]:
        consistency = (
            "the teacher contradicts its own composition on {contradicted:,} of {checked:,}"
            f" problems ({row['contradicted'] / row['checked']:.1%}), whose labels are left out"
        )
    cost = "{requests:,}"
    if row["prompt_tokens"]:
        cost += ", with {prompt_tokens:,} prompt tokens and {reply_tokens:,} reply tokens"
    fit = "it gives back the teacher's label for {fit:.1%} of its training problems"
    lines = {"teacher": labelled, "consistency": consistency, "requests": cost, "seed model": fit}
    return [(name, text.format(name=config.teacher, **row)) for name, text in lines.items()]


def report_json(results: Results, directory: RunDirectory) -> dict[str, Any]:
    config, last = results.config, results.last_round
    scores = results.scores(last)
    accuracy = {write_size(size): value for size, value in results.accuracy(last).items()}
    tests = results.scores(last, TEST)
    sizes = {write_size(row["size"]): row for row in results.sizes}
    caveats = [BUILT_IN[config.target].caveat(config)] if config.target in BUILT_IN else []
    if config.strategy == "oracle":
        caveats.append("this is the oracle baseline, which trains on true labels at every size")
    if config.data.noise:
        caveats.append(f"{config.data.noise:.1%} of the seed labels were made wrong on purpose")
    teacher = None
    for row in results.teacher:
        rate = row["contradicted"] / row["checked"] if row["checked"] else None
        teacher = {"name": config.teacher, **row, "contradiction_rate": rate}
    return {
        "mean_accuracy": fmean(accuracy.values()) if accuracy else None,
        "accuracy": accuracy,
        "seen": {write_size(row["size"]): _seen([row]) for row in scores},
        "unseen_accuracy": {write_size(row["size"]): _unseen_accuracy([row]) for row in scores},
        "test_accuracy": share(tests) if tests else None,
        "unscored": [size for size in sizes if size not in accuracy],
        "agreement": {write_size(size): value for size, value in results.estimate(last).items()},
        "trained_whole": [size for size, row in sizes.items() if row["trained_whole"]],
        "unreached": directory.leftovers() or None,
        "caveat": "; ".join(filter(None, caveats)) or None,
        "teacher": teacher,
        "diagnosis": diagnose(results),
        "heatmap": str(directory.path / "heatmap.png"),
    }


def report_text(report: dict[str, Any], results: Results) -> str:
    last = results.last_round
    tests = results.scores(last, TEST)
    lines = _test_lines(tests) if tests else _size_lines(report, results.scores(last))
    if agreement := report["agreement"]:
        mean = f"{fmean(agreement.values()):.4f} over {_sizes(list(agreement))}"
        lines.append(("agreement", f"{mean}; an estimate, where csi certify gives a bound"))
    if whole := report["trained_whole"]:
        lines.append(("all seen", f"{', '.join(whole)}, where every test problem was trained on"))
    for row in results.teacher:
        lines += teacher_lines(results.config, row)
    lines += [(key, report[key]) for key in ("caveat", "unreached") if report[key]]
    lines += [("diagnosis", cause) for cause in report["diagnosis"]]
    lines.append(("heatmap", report["heatmap"]))
    return "\n".join(f"{name:14} {text}" for name, text in lines)


def _test_lines(rows: Sequence[Row]) -> list[tuple[str, str]]:
    count = total(rows, "total")
    lines = [("test accuracy", f"{share(rows):.4f} on {count:,} problems{_if_seen(rows)}")]
    groups = binned(rows, max(FEWEST_IN_BIN, count // MOST_BINS))
    if len(groups) > 1:
        for sizes, group in groups.items():
            score = f"{share(group):.4f} on {total(group, 'total'):,}{_if_seen(group)}"
            lines.append((f"  size {sizes}", score))
    return lines


def _size_lines(report: dict[str, Any], rows: Sequence[Row]) -> list[tuple[str, str]]:
    lines = []
    if groups := binned(rows):
        scores = {sizes: share(group) for sizes, group in groups.items()}
        largest, worst = list(scores)[-1], min(scores, key=lambda sizes: scores[sizes])
        count = total(groups[largest], "total")
        mean = f"{report['mean_accuracy']:.4f} over {_sizes(list(report['accuracy']))}"
        at_largest = f"{scores[largest]:.4f} at {largest} ({count:,} tests)"
        lines.append(("mean accuracy", mean + _if_seen(rows)))
        lines.append(("largest size", at_largest + _if_seen(groups[largest])))
        lines.append(("worst size", f"{scores[worst]:.4f} at {worst}{_if_seen(groups[worst])}"))
    if unscored := report["unscored"]:
        lines.append(("unscored", f"{_sizes(unscored)}, for which there is no true label"))
    return lines


def _seen(rows: Sequence[Row]) -> float:
    return 1 - share(rows, "unseen_total", "total")


def _unseen_accuracy(rows: Sequence[Row]) -> float | None:
    return share(rows, "unseen_correct", "unseen_total") if total(rows, "unseen_total") else None


def _if_seen(rows: Sequence[Row]) -> str:
    """What stands beside a score, if the model was trained on any of its problems."""
    if not _seen(rows):
        return ""
    unseen = _unseen_accuracy(rows)
    if unseen is None:
        return "; all were trained on"
    count = total(rows, "unseen_total")
    return f"; {_seen(rows):.1%} were trained on, and {unseen:.4f} on the {count:,} unseen"


def _sizes(sizes: Sequence[str]) -> str:
    if len(sizes) == 1:
        return f"size {sizes[0]}"
    if len(sizes) == 2:
        return f"sizes {sizes[0]} and {sizes[1]}"
    return f"{len(sizes)} sizes from {sizes[0]} to {sizes[-1]}"
