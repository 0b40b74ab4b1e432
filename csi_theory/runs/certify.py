"""Certify a stored run: test the certificate's assumptions, draw problems, and bound each size."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import Any

from csi_theory.config.keys import Config
from csi_theory.config.schema import build
from csi_theory.core.composing import Memo, is_atom
from csi_theory.core.contract import Example, Rule, Task, defines, require_rule
from csi_theory.core.sizes import FEWEST_IN_BIN, Size, bins, dimensions, write_bin
from csi_theory.core.streams import stream
from csi_theory.datasets.contradictions import compose_each, same_label
from csi_theory.datasets.items import Answer, matches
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
) -> dict[str, Any]:
    """The JSON of `csi certify`. `rule` names another exact rule, and `labels` label leaves."""
    target, dataset = _target(run, rule), run.experiment.dataset
    with blaming(target.file), run.experiment.blaming():
        task, truth = dataset.task, dataset.truth
        rules = _rules(run, target)
        population = truth.population(sizes, problems, seed)
        if not population.problems:
            raise InputError("the run has no held-out problem of these sizes")
        listed = read_leaves(run.path, labels, task)
        given = {text: label for text, label in listed.items() if label is not None}
        examples = run.examples(0)
        teacher = {
            task.write_problem(x): y for x, y in examples if getattr(run.config, "teacher", "")
        }
        prover = Prover(truth, dataset.schedule.seed, rules, Memo(run.model), given, teacher, seed)

        samples = _samples(task, population, problems)
        findings = _examine(prover, samples, progress)
        known = [x for x, _ in examples[:: len(examples) // MOST_COMPARED + 1]]
        known += map(task.read_problem, given)
        compared = _test_assumptions(prover, known, _test_rows(run), findings.values())

        trained = {task.identity(x) for x, _ in run.examples()}
        report = _bounds(task, samples, findings, trained, delta)
        report["covered"] = report["all"]["covered"] = population.covered
        report |= {"delta": delta, "compared": compared, "suspects": truth.suspects}
        report["contradictions"] = _refutations(task, findings.values())

        # The leaves that are listed already come first, since no file is rewritten.
        wanted = dict.fromkeys([*order_leaves(findings.values()), *prover.unguessed])
        new = [text for text in wanted if text not in listed]
        if new:
            write_leaves(run.path, new, {x: task.write_label(y) for x, y in teacher.items()})
        first = {*[*(text for text in listed if text in wanted), *new][:FIRST_LEAVES]}
        hoped = {x: each._replace(missing=each.missing - first) for x, each in findings.items()}
        outlook = _bounds(task, samples, hoped, trained, delta)["all"]
    return report | {
        "unlabelled_leaves": len(wanted),
        "leaf_files": [str(file) for file in leaf_files(run.path) if wanted],
        "first_leaves": {"leaves": len(first), **{k: outlook[k] for k in ("reached", "certified")}},
    }


Samples = dict[str, dict[str, Sequence[Any]]]  # problems, by the report's section and then by sizes


def _samples(task: Task, population: Population, count: int) -> Samples:
    by_size: dict[Size, list[Any]] = {}
    for x in population.problems:
        by_size.setdefault(task.size(x), []).append(x)
    sizes = sorted(by_size, key=dimensions)

    def pool(group: Sequence[Size]) -> list[Any]:
        """All sizes shrink alike, and so keep their weights, until the commonest has `count`."""
        problems = [x for x in population.problems if task.size(x) in group]
        commonest = max(len(by_size[size]) for size in group)
        return problems[: len(problems) * count // commonest]

    fewest = min(count, max(FEWEST_IN_BIN, len(population.problems) // MOST_BINS))
    groups = bins({size: len(by_size[size]) for size in sizes}, fewest)
    headline = pool(sizes)
    return {
        "sizes": {write_bin([size]): by_size[size][:count] for size in sizes},
        "bins": {write_bin(group): pool(group) for group in groups},
        "all": {write_bin(sizes): headline},
        "file": {"file": population.unlabelled[: len(headline)]} if population.unlabelled else {},
    }


def _examine(
    prover: Prover, samples: Samples, progress: Callable[[Size], None]
) -> dict[str, Finding]:
    """Each distinct problem once, by its text."""
    task = prover.truth.task
    by_size: dict[Size, dict[str, Any]] = {}
    for section in samples.values():
        for x in chain.from_iterable(section.values()):
            by_size.setdefault(task.size(x), {})[task.write_problem(x)] = x
    findings: dict[str, Finding] = {}
    for size, problems in by_size.items():
        progress(size)
        findings |= zip(problems, prover.examine(list(problems.values())), strict=True)
    return findings


def _bounds(
    task: Task, samples: Samples, findings: dict[str, Finding], trained: set[str], delta: float
) -> dict[str, Any]:
    rows: dict[str, list[dict[str, Any]]] = {name: [] for name in samples}
    for name, section in samples.items():
        for sizes, problems in section.items():
            found = [findings[task.write_problem(x)] for x in problems]
            seen = sum(task.identity(x) in trained for x in problems)
            rows[name].append(
                {"size": sizes, **summarise(found, delta / len(section)), "seen": seen}
            )
    # A fixed tenth, or a test file, may be unlike the unlabelled file; the headline holds for it.
    both = rows["all"] + rows["file"]
    headline = rows["all"][0] | {
        "certified": min(row["certified"] for row in both),
        "upper": max(row["upper"] for row in both),
    }
    return {**rows, "all": headline, "file": rows["file"][0] if rows["file"] else None}


def _test_rows(run: Run) -> list[Example]:
    truth, sizes = run.experiment.dataset.truth, run.experiment.dataset.schedule.tested
    counts = {size: truth.slices(size).get(TEST) for size in sizes}
    return [
        row for size, count in counts.items() if count for row in truth.tests(size, TEST, count)
    ]


def _test_assumptions(
    prover: Prover, known: Sequence[Any], tests: Sequence[Example], findings: Iterable[Finding]
) -> int:
    """Compare composed labels with true ones wherever there are any, and say how often.

    Labels above the seed sizes are read here alone: they can withdraw a certificate, not raise it.
    """
    task, rng = prover.truth.task, stream(prover.seed, "assumptions")
    steps = compose_each(task, prover.rules[0], known, prover.true_label, rng)
    cases = [
        (step.problem, step.label, prover.true_label(step.problem))
        for step in steps
        if not is_atom(step.problem, step.parts)
    ]
    composed = prover.compose([x for x, _ in tests])
    cases += [(x, label, truth) for (x, truth), label in zip(tests, composed, strict=True)]
    for each in findings:
        with suppress(Exception):  # a solver need not cope with large problems
            if each.reached and prover.true_label(each.problem) is None:
                cases.append((each.problem, each.composed, prover.truth.solve(each.problem)))
    cases = [(x, label, truth) for x, label, truth in cases if not (label is None or truth is None)]
    wrong = [(x, label, truth) for x, label, truth in cases if not _confirms(task, label, truth)]
    if wrong:
        x, label, truth = wrong[0]
        raise InputError(
            f"nothing is certified: composed labels contradict {len(wrong):,} of {len(cases):,}"
            f" true ones ({len(wrong) / len(cases):.2%}), so the rule is not exact or a label is"
            f" wrong. For example, {task.write_problem(x)!r:.80} is composed as {label!r:.80},"
            f" but is labelled {truth!r:.80}"
        )
    return len(cases)


def _confirms(task: Task, label: Any, truth: Any) -> bool:
    """On the whole label, unless `truth` is only an answer."""
    if isinstance(truth, Answer):
        return matches(task, label, truth)
    is_its_answer = task.write_label(truth) == task.write_answer(label)
    return same_label(task, label, truth) or (defines(task, "write_answer") and is_its_answer)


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
