"""Certify a stored run: test the certificate's assumptions, draw problems, and bound each size."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from csi_theory.config.keys import Config
from csi_theory.config.schema import build
from csi_theory.core.composing import Memo
from csi_theory.core.contract import Example, Rule, Task, require_rule
from csi_theory.core.sizes import FEWEST_IN_BIN, Size, bins, dimensions, write_bin
from csi_theory.datasets.protocol import Dataset
from csi_theory.datasets.readers import FileFormat
from csi_theory.datasets.truth import TEST, Population
from csi_theory.errors import InputError
from csi_theory.runs.certificate import Finding, Prover, order_leaves, summarise
from csi_theory.runs.leaves import leaf_files, read_leaves, write_leaves
from csi_theory.runs.open import Run
from csi_theory.targets.blame import blaming
from csi_theory.targets.load import Target, load_target

MOST_COMPARED = 20_000  # seed examples, to test the rule on
MOST_BINS = 20
FIRST_LEAVES = 100
SHOWN = 3  # refuted answers


def certify(
    run: Run,
    rule: str | None = None,
    sizes: range | None = None,
    problems: int = 1000,
    delta: float = 0.05,
    seed: int = 0,
    labels: Sequence[Path] = (),
    progress: Callable[[Size], None] = lambda size: None,
    format: FileFormat | None = None,  # of the files in `labels`
) -> dict[str, Any]:
    """The JSON of `csi certify`. `rule` names another exact rule, and `labels` label leaves."""
    target, dataset = _target(run, rule), run.experiment.dataset
    with blaming(target.file), run.experiment.blaming():
        task, truth = dataset.task, dataset.truth
        rules = _rules(run, target)
        population = truth.population(sizes, problems, seed)
        if not population.problems:
            raise InputError("the run has no held-out problem of these sizes")
        listed = read_leaves(run.path, labels, format or FileFormat(), task)
        given = {text: label for text, label in listed.items() if label is not None}
        examples = run.examples(0)
        teacher = {}
        if run.config.teacher:
            teacher = {task.write_problem(x): label for x, label in examples}
        prover = Prover(truth, dataset.schedule.seed, rules, Memo(run.model), given, teacher, seed)

        samples = _samples(task, population, problems)
        findings = _examine(prover, samples, progress)
        known = [x for x, _ in examples[:: len(examples) // MOST_COMPARED + 1]]
        known += map(task.read_problem, given)
        compared = prover.test_assumptions(known, [*_test_rows(dataset)], findings.values())
        trained = {task.identity(x) for x, _ in run.examples()}
        seen = {text for text, each in findings.items() if task.identity(each.problem) in trained}
        refutations = _refutations(task, findings.values())

        wanted = dict.fromkeys([*order_leaves(findings.values()), *prover.unguessed])
        new = [text for text in wanted if text not in listed]
        if new:
            write_leaves(run.path, new, {x: task.write_label(y) for x, y in teacher.items()})

    # The leaves that were listed earlier come first, since no file is rewritten.
    queue = [text for text in listed if text in wanted] + new
    first = set(queue[:FIRST_LEAVES])
    hoped = {text: each._replace(missing=each.missing - first) for text, each in findings.items()}
    outlook = _bounds(samples, hoped, seen, delta)["all"]
    report = _bounds(samples, findings, seen, delta)
    report["all"]["covered"] = population.covered
    return report | {
        "covered": population.covered,
        "delta": delta,
        "compared": compared,
        "suspects": truth.suspects,
        "contradictions": refutations,
        "unlabelled_leaves": len(wanted),
        "leaf_files": list(map(str, leaf_files(run.path))) if wanted else [],
        "first_leaves": {"leaves": len(first), **{k: outlook[k] for k in ("reached", "certified")}},
    }


class Sample(NamedTuple):
    """The problems of one row of the report, each with its text."""

    section: str
    sizes: str
    problems: Sequence[tuple[str, Any]]


def _samples(task: Task, population: Population, count: int) -> list[Sample]:
    def sample(section: str, sizes: Sequence[Size], problems: Sequence[Any]) -> Sample:
        return Sample(section, write_bin(sizes), [(task.write_problem(x), x) for x in problems])

    def pool(sizes: Sequence[Size]) -> list[Any]:
        """All sizes shrink alike, and so keep their weights, until the commonest has `count`."""
        problems = [x for size, x in sized if size in sizes]
        return problems[: len(problems) * count // max(counts[size] for size in sizes)]

    sized = [(task.size(x), x) for x in population.problems]
    counts = Counter(size for size, _ in sized)
    sizes = sorted(counts, key=dimensions)
    fewest = min(count, max(FEWEST_IN_BIN, len(sized) // MOST_BINS))
    headline = pool(sizes)
    samples = [sample("sizes", [size], pool([size])) for size in sizes]
    samples += [sample("bins", group, pool(group)) for group in bins(counts, fewest)]
    samples.append(sample("all", sizes, headline))
    if population.unlabelled:
        samples.append(sample("file", sizes, population.unlabelled[: len(headline)]))
    return samples


def _examine(
    prover: Prover, samples: Sequence[Sample], progress: Callable[[Size], None]
) -> dict[str, Finding]:
    """Each distinct problem once, by its text."""
    by_size: dict[Size, dict[str, Any]] = defaultdict(dict)
    for sample in samples:
        for text, x in sample.problems:
            by_size[prover.truth.task.size(x)][text] = x
    findings: dict[str, Finding] = {}
    for size, problems in by_size.items():
        progress(size)
        findings |= zip(problems, prover.examine(list(problems.values())), strict=True)
    return findings


def _bounds(
    samples: Sequence[Sample], findings: Mapping[str, Finding], seen: set[str], delta: float
) -> dict[str, Any]:
    """The rows of a section share `delta`, so that their bounds hold at once."""
    shares = Counter(sample.section for sample in samples)
    rows: dict[str, list[dict[str, Any]]] = defaultdict(list)
    for section, sizes, problems in samples:
        row = summarise([findings[text] for text, _ in problems], delta / shares[section])
        row["seen"] = sum(text in seen for text, _ in problems)
        rows[section].append({"size": sizes, **row})
    # A fixed tenth, or a test file, may be unlike the unlabelled file; the headline holds for both.
    both = rows["all"] + rows["file"]
    headline = rows["all"][0] | {
        "certified": min(row["certified"] for row in both),
        "upper": max(row["upper"] for row in both),
    }
    return {**rows, "all": headline, "file": rows["file"][0] if rows["file"] else None}


def _test_rows(dataset: Dataset) -> Iterator[Example]:
    for size in dataset.schedule.tested:
        if count := dataset.truth.slices(size).get(TEST):
            yield from dataset.truth.tests(size, TEST, count)


def _refutations(task: Task, findings: Iterable[Finding]) -> list[dict[str, Any]]:
    """Where there are too few, also answers that differ from a composition of guesses."""
    differing = [each for each in findings if each.composed is not None and not each.agrees]
    return [
        {
            "problem": task.write_problem(each.problem),
            "answer": None if each.answer is None else task.write_answer(each.answer),
            "composed": task.write_answer(each.composed),
            "refuted": each.reached,
        }
        for each in sorted(differing, key=lambda each: not each.reached)[:SHOWN]
    ]


def _target(run: Run, rule: str | None) -> Target:
    own = run.experiment.target
    if rule is None:
        return own
    if rule.lower() in map(str.lower, own.spec.variants):
        rule = f"{own.spec.name}:{rule}"
    other = load_target(rule)
    if other.file is None and not isinstance(run.experiment.dataset.task, type(other.pair()[0])):
        raise InputError(f"the rule of {rule} does not suit a run of {run.config.target}")
    return other


def _rules(run: Run, target: Target) -> list[Rule]:
    """The rule, and for a built-in one the same with random cuts, to try where it rejects."""
    config = run.config if target is run.experiment.target else build(Config, target.settings)
    rules = target.rules(config, target.exact_helper())
    require_rule(rules[0])
    if not rules[0].exact:
        raise InputError(
            f"{type(rules[0]).__name__} sets exact = False, so it certifies nothing;"
            " name an exact rule with --rule"
        )
    return rules
