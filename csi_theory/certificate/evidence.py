"""The evidence that a rule is exact: composed labels beside whatever true ones there are."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import chain
from typing import Any

from csi_theory.certificate.prover import Prover, WithFallback
from csi_theory.core.composing import compose_all, draw_cut, is_atom
from csi_theory.core.contract import Example, Task, defines
from csi_theory.core.members import as_in_training, smallest
from csi_theory.core.recursion import Resolution
from csi_theory.core.sizes import dimensions
from csi_theory.core.streams import stream
from csi_theory.datasets.labels import agrees
from csi_theory.datasets.split import can_split

FEWEST_TESTS = 100
MOST_PROBLEMS = 500  # whose parts are tried
MOST_PARTS = 5000


@dataclass
class Evidence:
    task: Task
    tested: set[str] = field(default_factory=set)  # composed problems that have true labels
    contradictions: dict[str, str] = field(default_factory=dict)  # by problem, in words
    largest: int = 0  # the size of the largest that was tested

    def add(self, x: Any, composed: Any, truth: Any) -> None:
        if composed is None or truth is None:
            return
        text = self.task.write_problem(x)
        self.tested.add(text)
        self.largest = max(self.largest, *dimensions(self.task.size(x)))
        if not agrees(self.task, composed, truth):
            words = f"{text!r:.80} is composed as {composed!r:.80}, but is labelled {truth!r:.80}"
            self.contradictions.setdefault(text, words)

    def test(self, prover: Prover, examples: Iterable[Example]) -> None:
        """Cut each problem once, and give its parts their true labels."""
        task, rng = self.task, stream(prover.seed, "evidence")
        known = [(x, label) for x, label in examples if label is not None and can_split(task, x)]
        problems = [x for x, _ in known]
        cuts = []
        for x in problems:
            rule = as_in_training(task, prover.rules[0], max(dimensions(task.size(x))))
            cuts.append(draw_cut(rule, x, rng))
        parts = WithFallback(prover.leaf_label, prover)
        compositions = compose_all(prover.rules[0], problems, cuts, parts)
        for composition, (x, truth) in zip(compositions, known, strict=True):
            if not is_atom(x, composition.parts):
                self.add(x, composition.label, truth)


def random_parts(prover: Prover, problems: Sequence[Any]) -> list[Resolution]:
    """Distinct parts of the user's problems, in random order, and then the problems themselves."""
    rng = stream(prover.seed, "parts")
    trees = prover.trees(rng.sample(problems, min(len(problems), MOST_PROBLEMS)))
    parts = [node for tree in trees for node in tree.nodes if node.problem is not tree.problem]
    rng.shuffle(parts)
    distinct: dict[str, Resolution] = {}
    for node in chain(parts, trees):
        distinct.setdefault(prover.task.write_problem(node.problem), node)
    return list(distinct.values())[:MOST_PARTS]


def seed_examples(prover: Prover) -> list[Example]:
    """More true labels, where the task can draw and solve problems of the leaves' sizes."""
    task, rng = prover.task, stream(prover.seed, "seed examples")
    if not (defines(task, "sample") and defines(task, "solve")):
        return []
    sizes = [size for size in sorted(prover.leaf_sizes) if max(dimensions(size)) >= smallest(task)]
    problems = [task.sample(size, rng) for size in sizes for _ in range(2 * FEWEST_TESTS)]
    return [(x, prover.leaf_label(x)) for x in problems]


def could_test(node: Resolution) -> bool:
    """Whether the rule makes this part of others, unless it is known to reject it."""
    cuts = [cut for cut in (node, *node.rejected) if cut.parts]
    for cut in cuts:
        is_open = cut.label is not None or any(part.label is None for part in cut.parts)
        if is_open and not is_atom(node.problem, [part.problem for part in cut.parts]):
            return True
    return False
