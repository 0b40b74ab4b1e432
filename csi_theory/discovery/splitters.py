"""The ways to cut a problem in two."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

from csi_theory.core.composing import Oracle, Steps, compose_all
from csi_theory.core.contract import Rule
from csi_theory.discovery.expressions import attempt, function
from csi_theory.discovery.seed import Seed

# Orders between two fields that a task may demand, as subtraction does.
ORDERS = [
    f"{view.format('{0}[0]')} {relation} {view.format('{0}[1]')}"
    for view in ("int({})", "int({}[::-1])", "{}")
    for relation in (">=", "<=")
]


class Splitter:
    """Cuts the chosen fields k symbols from their ends. Both parts keep the other fields.

    `carry` is an expression for one symbol that is put before the right part.
    """

    def __init__(self, seed: Seed, chosen: Sequence[int], name: str, carry: str = "") -> None:
        self.seed, self.chosen, self.name, self.carry = seed, chosen, name, carry
        form = seed.problem
        self.left = self._each("{z}[:-k]", "z")
        self.right = self._each("{z}[-k:]", "z")
        self.split = function("z, k", f"({self.left}, {self.right})")
        self.join = function("x, y", self._each("{x} + {y}", "x"))
        self.uncut = function("z", f"repr({self._each('None', 'z')})")
        self.with_carry = function("x, L, y", f"{carry} + y" if carry else "y")
        self.part_lengths = [f"len({form.fields(part)[chosen[0]]})" for part in "xy"]
        lengths = [f"len({form.fields('z')[i]})" for i in chosen]
        self.whole_length = f"min({', '.join(lengths)})" if len(lengths) > 1 else lengths[0]
        self.length = function("z", self.whole_length)
        # A part that breaks an order which every example keeps is no problem of the task.
        order = next(filter(self._always, ORDERS), "") if len(form.columns) == 2 else ""
        self.demands = [order.format(part) for part in "xy" if order]
        self.valid = function("z", order.format("z") or "True")

    def compose(self, z: Any, k: int, combine: Callable[..., Any]) -> Steps:
        """As `Rule.compose`, for a given place to cut. `combine` takes x, y, L and R."""
        x, y = self.split(z, k)
        if not attempt(self.valid, x):
            return None
        (left,) = yield [x]
        y = attempt(self.with_carry, x, left, y)
        if y is None or not attempt(self.valid, y):
            return None
        (right,) = yield [y]
        return attempt(combine, x, y, left, right)

    def apply(
        self, z: Any, k: int, combine: Callable[..., Any], answer: Callable[[Any], Any]
    ) -> Any:
        """The label that `compose` gives when `answer` labels the parts, or None."""
        cut = partial(self.compose, z, k, combine)
        return compose_all(Rule(), [z], [cut], Oracle(answer))[0].label

    def without_carry(self, y: Any) -> Any:
        return y[1:] if self.carry else y

    def _each(self, template: str, uncut_from: str) -> str:
        """A problem whose chosen fields follow `template`, and whose others are copied."""
        form = self.seed.problem
        fields = form.fields(uncut_from)
        for i in self.chosen:
            fields[i] = template.format(**{name: form.fields(name)[i] for name in "xyz"})
        return form.assemble(fields)

    def _always(self, order: str) -> bool:
        holds = function("z", order.format("z"))
        return all(attempt(holds, z) for z in self.seed.problem.values)


def splitters(seed: Seed) -> Iterator[Splitter]:
    """The plainest first."""
    columns, record = seed.problem.columns, seed.problem.record
    growing = [i for i, column in enumerate(columns) if _varies_in_length(column)]
    if len(growing) > 1:
        yield Splitter(seed, growing, "cut the fields at the same place")
    for i in growing:
        yield Splitter(seed, [i], f"cut field {i} alone" if record else "cut in two")
    if not growing or record:
        return
    yield Splitter(seed, [0], "cut into parts that share a symbol", "x[-1:]")
    # A state that is written in the problem's own symbols can start the right part.
    starts = {repr(z[:1]) for z in columns[0]}
    for carry in ("L[-1:]", "str(L)" if isinstance(columns[0][0], str) else "[L]"):
        state = function("L", carry)
        if all(repr(attempt(state, label)) in starts for label in seed.label.values):
            yield Splitter(seed, [0], "cut, and start the right part from the left label", carry)
            break


def _varies_in_length(column: Sequence[Any]) -> bool:
    return isinstance(column[0], str | list | tuple) and len({*map(len, column)}) > 1
