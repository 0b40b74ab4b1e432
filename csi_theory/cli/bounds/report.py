"""The quantities of `csi bounds` as text, and the passages that `csi plan` shares."""

from csi_theory.bounds import Setting, eps_limit, largest_m
from csi_theory.bounds.precise import HALF
from csi_theory.bounds.rounds import Stretch
from csi_theory.cli.bounds.options import BoundsQuery, flag
from csi_theory.cli.bounds.quantities import Quantities
from csi_theory.cli.bounds.text import GLUE, down, exact, join, paragraph, rounds, show, table, up

NO_LIMIT = "no limit"
PROPOSALS = "The proposals fall short with a further chance of at most delta."


def report(query: BoundsQuery, quantities: Quantities, show_all: bool) -> str:
    results = _all_results(query, quantities) if show_all else _main_results(query, quantities)
    comparison = paragraph(_comparison(query.setting, quantities), "  ")
    return join(_headline(query, quantities), join(results, comparison), gap="\n\n")


def remedy(setting: Setting, stretch: Stretch) -> str:
    """Why `stretch` has no margin, and each single change that would give it one."""
    name, rate = ("eps", setting.eps) if stretch.first == 1 else ("alpha", setting.alpha)
    changes = []
    if limit := eps_limit(stretch.m, stretch.xi):
        changes.append(f"{name} must be below {down(limit)}")
    if most := largest_m(rate, stretch.xi):
        changes.append(f"m must be at most {show(most, down)}")
    if stretch.m * rate < HALF:
        changes.append(f"xi must be below {down(HALF - stretch.m * rate)}")
    advice = ", or ".join(changes) or f"both {name} and xi must fall"
    return (
        f"Round {stretch.first} is infeasible: its noise bound m {name} + xi ="
        f" {up(stretch.noise)} is not below 1/2. For a guarantee, {advice}. Learning may still"
        " work without one."
    )


def footer(
    query: BoundsQuery, inputs: dict[str, str], assumed: dict[str, str], show_all: bool
) -> str:
    """The inputs and the assumptions, of which the first screen names only the chief one."""
    if show_all:
        rows = [(flag(name), x, query.sources.get(name, "default")) for name, x in inputs.items()]
        listed = [paragraph(f"{name}: {words}", "  ") for name, words in assumed.items()]
        return join("\nInputs", table(rows, "<<<"), caveat(query), "\nAssumptions", *listed)
    groups: dict[str, list[str]] = {"given": [], "measured": [], "default": []}
    for name, value in inputs.items():
        typed = f"{flag(name)}{GLUE}{value}"
        if value.startswith("ln("):
            typed = f"--hypotheses{GLUE}" + value.replace("ln(", "").replace(")", "")
        if value != NO_LIMIT:
            groups[query.sources.get(name, "default")].append(typed)
    sentences = [f"{kind.title()}: {' '.join(flags)}." for kind, flags in groups.items() if flags]
    if query.estimate:
        sentences.append("With measured inputs, each result is an estimate, not a guarantee.")
    return join(
        "\n" + paragraph(" ".join(sentences)),
        "This assumes that the noise bound holds at every input, not only on average.",
        "Add --all for the details, or --latex for the formulas.",
    )


def caveat(query: BoundsQuery) -> str:
    if query.estimate is None:
        return ""
    words = (
        "Every result is an estimate, not a guarantee. m is the most parts that {name} gave;"
        " xi and the acceptance are the cautious ends of {confidence:.0%} intervals from"
        " {trials:,} trials on true labels at each of sizes {sizes}. Other sizes, and a filter"
        " that reads a model's mistakes, may differ."
    )
    return paragraph(words.format(**query.estimate), "  ")


def _headline(query: BoundsQuery, quantities: Quantities) -> str:
    setting = query.setting
    sentences = []
    if quantities["one_round.fast"].value:
        sentences.append(
            f"One round needs at most {quantities['one_round.fast']} accepted examples to reach"
            f" error {exact(setting.alpha)} with probability {down(1 - setting.delta)}. The paper's"
            f" bound asks for {quantities['one_round.paper']}."
        )
    infeasible = [stretch for stretch in setting.stretches if stretch.noise >= HALF]
    if infeasible:
        sentences.append(remedy(setting, infeasible[0]))
    elif query.n:
        error = quantities["given_n.error.fast"]
        sentences.append(f"With n = {show(query.n)}, the error is at most {error}.")
    return paragraph(" ".join(sentences))


def _main_results(query: BoundsQuery, quantities: Quantities) -> str:
    pairs = [
        ("noise_bound", "independent.noise_bound"),
        ("one_round.paper", "one_round.fast"),
        ("all_rounds.paper", "all_rounds.fast"),
    ]
    if query.n:
        pairs.append(("given_n.error.paper", "given_n.error.fast"))
    rows = [("", "paper", "ours", "")]
    for left, right in pairs:
        paper, ours = quantities[left], quantities[right]
        rows.append((paper.label, str(paper), str(ours), ours.note))
    rows.insert(2, ("margin, 1/2 - noise", str(quantities["margin"]), "", ""))
    if query.acceptance < 1:
        error = quantities["all_inputs.error"]
        rows.append((error.label, "", str(error), error.note))
    last = quantities["by_round"].value[-1]
    rows.append(("error, retraining", show(last["roundwise"]), show(last["roundwise"]), ""))
    rows.append(("error, direct", show(last["direct_raw"]), "", ""))
    return table(rows, "<>><")


def _all_results(query: BoundsQuery, quantities: Quantities) -> str:
    rows = [(row.label, str(row), row.note) for row in quantities.values() if row.label]
    notes = [
        "The average-noise bound needs an alpha above twice the noise; the other two need"
        " pointwise noise. A vacuous error is true but says nothing; a larger n or a smaller class"
        " lowers it."
    ]
    if query.acceptance < 1:
        notes.append(PROPOSALS)
    if quantities["direct_bound"].value == 1:
        notes.append(f"The direct bound has log10 = {quantities['direct_bound_log10'].value:.3f}.")
    by_round = [["round", "primitives", "direct", "retraining", "paper", "fast-rate"]]
    for row in quantities["by_round"].value:
        span = f"{row['first']}-{row['last']}" if row["first"] < row["last"] else str(row["last"])
        cells = [show(row[key]) for key in ("direct_raw", "roundwise", "paper", "fast")]
        by_round.append([span, row["primitives"], *cells])
    return join(
        table(rows, "<><"),
        paragraph(" ".join(notes), "  "),
        "\nThe error after each round, and the examples that one such round needs",
        table(by_round, "<>>>>>"),
    )


def _comparison(setting: Setting, quantities: Quantities) -> str:
    last = quantities["by_round"].value[-1]
    sentences = [
        f"After {rounds(setting.rounds)}, a problem consists of {last['primitives']} primitives,"
        " or problems of the seed's size. Direct composition joins the seed's answers to them"
        " with no retraining."
    ]
    if last["direct_raw"] >= 1:
        sentences.append(f"Its bound of {up(last['direct_raw'])} is vacuous: no error exceeds 1.")
    if crossover := quantities["crossover_round"].value:
        sentences.append(f"Retraining has the better bound from round {show(crossover)}.")
    elif last["roundwise"]:
        sentences.append("No crossover: retraining has the better bound in no round.")
    return " ".join(sentences)
