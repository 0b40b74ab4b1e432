"""Weigh a model's answers against a rule, and issue or withhold the certificate."""

from collections import defaultdict
from collections.abc import Container, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from csi_theory.certificate.bounds import Finding, bound_sample, summarise
from csi_theory.certificate.evidence import (
    FEWEST_TESTS,
    Evidence,
    could_test,
    random_parts,
    seed_examples,
)
from csi_theory.certificate.leaves import leaf_files, read_leaves, write_leaves
from csi_theory.certificate.prover import Composed, Prover, WithFallback
from csi_theory.certificate.result import Certificate
from csi_theory.core.contract import Predictor, Rule, Task, defines, require_rule
from csi_theory.core.recursion import Resolution
from csi_theory.core.sizes import Size
from csi_theory.datasets.contradictions import check_rows
from csi_theory.datasets.evaluation import ALL, TEST, Sample
from csi_theory.datasets.items import Items, merge_items
from csi_theory.datasets.labels import is_right, is_unreadable
from csi_theory.datasets.readers import FileFormat
from csi_theory.errors import InputError
from csi_theory.numerals import read_real, read_whole
from csi_theory.store.storage import Row

FIRST_LEAVES = 100
GUESSES_SHOWN = 3


class Answered(NamedTuple):
    """A sample of the user's problems, with the model's answers."""

    drawn: Sample
    answers: Sequence[Any]
    lines: Sequence[int] = ()  # in a file of predictions


class Request(NamedTuple):
    """The options of `csi certify` that every kind of model has."""

    problems: int | None  # for each size; None for all the rows of a file
    delta: float
    seed: int
    assume_exact: bool
    labels: Sequence[Path]
    format: FileFormat
    out: Path | None  # the folder of leaves.csv

    def checked(self) -> "Request":
        delta = float(read_real(self.delta, "--delta"))
        if not 0 < delta <= 0.5:
            raise InputError(f"--delta must be above 0 and at most 0.5, not {self.delta}")
        count = None if self.problems is None else read_whole(self.problems, "--problems", 1, 10**5)
        return self._replace(problems=count, delta=delta, seed=read_whole(self.seed, "--seed"))


@dataclass
class Basis:
    """What a certificate may rest on."""

    task: Task
    rules: Sequence[Rule]
    leaf_sizes: Iterable[Size]
    labelled: Items = field(default_factory=dict)
    tests: Items = field(default_factory=dict)  # they test the rule, and are never leaves
    teacher: Mapping[str, Any] = field(default_factory=dict)  # its labels, which are only guesses
    guesser: Predictor | None = None
    seen: Container[str] | None = None  # the identities of the training problems, if known
    solved: Sequence[Any] = ()  # small problems whose labels the user has had from `solve`

    def __post_init__(self) -> None:
        require_rule(self.rules[0])
        if not self.rules[0].exact:
            raise InputError(
                f"{type(self.rules[0]).__name__} sets exact = False, so it certifies nothing;"
                " name an exact rule"
            )


def issue(basis: Basis, samples: Mapping[str, Answered], request: Request) -> Certificate:
    """`samples` has `ALL`, and may have `TEST`."""
    task, evidence = basis.task, Evidence(basis.task)
    listed, filled, given = read_leaves(request.out, request.labels, request.format, task)
    given = merge_items([basis.labelled, given], task)
    if request.assume_exact and filled.keys() & given.keys():  # a suspect's label was asked for
        corrected = filled.keys() & check_rows(task, basis.rules[0], filled | given).suspects.keys()
        given = {text: item for text, item in given.items() if text not in corrected}
    items = merge_items([given, filled], task)
    rows = check_rows(task, basis.rules[0], items)
    suspects = rows.suspects if request.assume_exact else {}
    labels = {text: item.label for text, item in items.items() if text not in suspects}
    prover = Prover(task, basis.rules, {*basis.leaf_sizes}, labels, _guesser(basis), request.seed)

    if not suspects:
        for item, composition in rows.wrong:
            evidence.add(item.problem, composition.label, item.label)
    findings = {name: _examine(prover, basis, samples[name], evidence) for name in samples}
    parts = random_parts(prover, [x for sample in samples.values() for x in sample.drawn.problems])
    known = [items[text] for text in labels] + [*basis.tests.values()]
    evidence.test(prover, [(item.problem, item.label) for item in known])
    evidence.test(prover, [(node.problem, prover.true_label(node.problem)) for node in parts])
    evidence.test(prover, [(x, prover.leaf_label(x)) for x in basis.solved])
    if len(evidence.tested) < FEWEST_TESTS:
        evidence.test(prover, seed_examples(prover))

    every = [each for sample in findings.values() for each in sample]
    worth = _by_worth(each.composed.missing for each in every)
    # Those that were listed earlier come first, since no file is rewritten.
    leaves = [*dict.fromkeys([*(text for text in listed if text in worth), *worth])]
    first = {*leaves[:FIRST_LEAVES]}
    lacking = 0 if request.assume_exact else FEWEST_TESTS - len(evidence.tested)
    testable = _to_test(prover, parts, basis.tests, first)
    to_test = sorted(testable, key=lambda text: text not in listed)[: max(lacking, 0)]
    wanted = [*dict.fromkeys([*leaves[:FIRST_LEAVES], *to_test, *leaves[FIRST_LEAVES:]])]
    new = [text for text in wanted if text not in listed]
    if request.out and new:
        teacher = {text: task.write_label(label) for text, label in basis.teacher.items()}
        write_leaves(request.out, new, teacher)

    bounds = {name: bound_sample(findings[name], request.delta) for name in samples}
    for name, (drawn, _, _) in samples.items():
        bounds[name]["all"] |= {"covered": drawn.covered, "fewer_than_asked": drawn.is_short}
    report = bounds[ALL] | {
        "test": bounds[TEST]["all"] if TEST in bounds else None,
        "withheld": _why_withheld(evidence, bool(to_test)),
        "assume_exact": request.assume_exact,
        "covered": samples[ALL].drawn.covered,
        "delta": request.delta,
        "asked": request.problems,
        "compared": len(evidence.tested),
        "largest_compared": evidence.largest,
        "suspects": len(rows.suspects),
        "contradictions": _refuted(task, every),
        "unlabelled_leaves": len(leaves),
        "unlabelled_tests": len(to_test),
        "leaf_files": [str(file) for file in leaf_files(request.out)] if wanted else [],
        "first_leaves": _outlook(findings[ALL], first, request.delta),
    }
    return Certificate(report, wanted, knows_seen=basis.seen is not None)


def _guesser(basis: Basis) -> Predictor | None:
    if basis.guesser is None:
        return None
    return WithFallback(lambda x: basis.teacher.get(basis.task.write_problem(x)), basis.guesser)


def _examine(prover: Prover, basis: Basis, sample: Answered, evidence: Evidence) -> list[Finding]:
    """A finding for each problem. One that is repeated is composed once."""
    task = basis.task
    texts = [task.write_problem(x) for x in sample.drawn.problems]
    distinct = dict(zip(texts, sample.drawn.problems, strict=True))
    composed = dict(zip(distinct, prover.compose([*distinct.values()]), strict=True))
    for text, x in distinct.items():
        if composed[text].from_parts:
            truth = basis.tests[text].label if text in basis.tests else prover.true_label(x)
            evidence.add(x, composed[text].label, truth)
    findings = []
    for i, (text, x, answer) in enumerate(
        zip(texts, sample.drawn.problems, sample.answers, strict=True)
    ):
        label = composed[text].label
        agrees = label is not None and is_right(task, answer, label)
        seen = task.identity(x) in (basis.seen or ())
        line = sample.lines[i] if sample.lines else None
        unreadable = label is not None and not agrees and is_unreadable(task, answer, label)
        size = task.size(x)
        findings.append(Finding(text, size, answer, composed[text], agrees, seen, line, unreadable))
    _require_readable(task, findings)
    return findings


def _require_readable(task: Task, findings: Sequence[Finding]) -> None:
    """If most answers cannot be read, their format is at fault, and not the model."""
    unreadable, count = [each for each in findings if each.unreadable], len(findings)
    if len(unreadable) > count / 2:
        first = unreadable[0]
        where = f"on line {first.line}" if first.line else f"to {first.problem[:40]!r}"
        raise InputError(
            f"{len(unreadable):,} of the {count:,} answers cannot be read, such as"
            f" {first.answer[:40]!r} {where}; write them like"
            f" {task.write_answer(first.composed.label)[:40]!r}, and leave a missing one blank"
        )


def _by_worth(missing: Iterable[frozenset[str]]) -> dict[str, float]:
    """Those that settle most first: a problem that lacks k labels gives each of its leaves 1/k."""
    worth: dict[str, float] = defaultdict(float)
    for leaves in missing:
        for leaf in sorted(leaves):
            worth[leaf] += 1 / len(leaves)
    return dict(sorted(worth.items(), key=lambda pair: -pair[1]))


def _to_test(
    prover: Prover, parts: Sequence[Resolution], tests: Items, first: set[str]
) -> list[str]:
    """Composed parts without a label. Those that need only the `first` leaves come first."""
    missing = prover.missing_leaves()
    nodes = [node for node in parts if could_test(node) and prover.true_label(node.problem) is None]
    nodes = [node for node in nodes if node.label is not None or missing(node)]  # else rejected
    nodes.sort(key=lambda node: not missing(node) <= first)
    texts = (prover.task.write_problem(node.problem) for node in nodes)
    return [text for text in texts if text not in tests]


def _why_withheld(evidence: Evidence, needs_tests: bool) -> str | None:
    tested = len(evidence.tested)
    if wrong := evidence.contradictions:
        example = next(iter(wrong.values()))
        return (
            f"the rule contradicts {len(wrong):,} of the {tested:,} true labels that it was tested"
            f" on, so it is not exact or a label is wrong. For example, {example}"
        )
    if needs_tests:
        return (
            f"the rule has been tested on {tested} composed problems with true labels, and a"
            f" certificate needs {FEWEST_TESTS}"
        )
    return None


def _outlook(findings: Sequence[Finding], first: set[str], delta: float) -> Row:
    """What the certificate would be if the `first` leaves turned out as guessed."""
    hoped = [
        each._replace(composed=Composed(each.composed.label, each.composed.missing - first))
        for each in findings
    ]
    row = summarise(hoped, delta)
    return {"leaves": len(first), "reached": row["reached"], "certified": row["certified"]}


def _refuted(task: Task, findings: Sequence[Finding]) -> list[Row]:
    """Where there are too few, also answers that differ from a composition of guesses."""
    differing = {
        (each.problem, each.line): each
        for each in findings
        if each.composed.label is not None and not each.agrees
    }
    refuted = [each for each in differing.values() if each.composed.is_true]
    doubted = [each for each in differing.values() if not each.composed.is_true]
    return [
        {
            "line": each.line,
            "problem": each.problem,
            "answer": _written(task, each.answer),
            "composed": task.write_answer(each.composed.label),
            "refuted": each.composed.is_true,
        }
        for each in refuted + doubted[: max(GUESSES_SHOWN - len(refuted), 0)]
    ]


def _written(task: Task, answer: Any) -> str | None:
    if isinstance(answer, int | float) and defines(task, "write_answer"):
        return str(answer)
    return answer if isinstance(answer, str | None) else task.write_answer(answer)
