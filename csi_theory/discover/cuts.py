"""The ways to cut a problem in two."""

from collections.abc import Iterator, Sequence

from csi_theory.discover.expressions import attempt, function
from csi_theory.discover.seed import Seed

# Orders between two fields that a task may demand, as subtraction does.
ORDERS = [
    f"{view.format('{0}[0]')} {relation} {view.format('{0}[1]')}"
    for view in ("int({})", "int({}[::-1])", "{}")
    for relation in (">=", "<=")
]


class Cut:
    """Cuts the chosen fields k symbols from their ends. Both parts keep the other fields.

    `carry` is an expression for one symbol that is put before the right part.
    """

    def __init__(self, seed: Seed, chosen: Sequence[int], name: str, carry: str = "") -> None:
        self.seed, self.chosen, self.name, self.carry = seed, chosen, name, carry
        form = seed.problem
        self.left, self.right = self._each("{z}[:-k]", "z"), self._each("{z}[-k:]", "z")
        self.split = function("z, k", f"({self.left}, {self.right})")
        self.join = function("x, y", self._each("{x} + {y}", "x"))
        self.kept = function("z", f"repr({self._each('None', 'z')})")
        self.lead = function("x, L, y", f"{carry} + y" if carry else "y")
        self.lengths = [f"len({form.fields(part)[chosen[0]]})" for part in "xy"]
        lengths = [f"len({form.fields('z')[i]})" for i in chosen]
        self.extent = f"min({', '.join(lengths)})" if len(lengths) > 1 else lengths[0]
        self.length = function("z", self.extent)
        # A part that breaks an order which every example keeps is no problem of the task.
        order = next(filter(self._always, ORDERS if len(form.columns) == 2 else []), "")
        self.demands = [order.format(part) for part in "xy" if order]
        self.valid = function("z", order.format("z") or "True")

    def _each(self, template: str, kept: str) -> str:
        form = self.seed.problem
        return form.assemble(
            [
                template.format(**{v: form.fields(v)[i] for v in "xyz"}) if i in self.chosen else f
                for i, f in enumerate(form.fields(kept))
            ]
        )

    def _always(self, order: str) -> bool:
        holds = function("z", order.format("z"))
        return all(attempt(holds, z) for z in self.seed.problem.values)


def cuts(seed: Seed) -> Iterator[Cut]:
    """The plainest first."""
    columns = seed.problem.columns
    growing = [
        i
        for i, column in enumerate(columns)
        if isinstance(column[0], str | list | tuple) and len({len(field) for field in column}) > 1
    ]
    if len(growing) > 1:
        yield Cut(seed, growing, "cut the fields at the same place")
    for i in growing:
        yield Cut(seed, [i], f"cut field {i} alone" if seed.problem.record else "cut in two")
    if not growing or seed.problem.record:
        return
    text = isinstance(columns[0][0], str)
    yield Cut(seed, [0], "cut into parts that share a symbol", "x[-1:]")
    # A state that is written in the problem's own symbols can start the right part.
    starts = {repr(z[:1]) for z in columns[0]}
    for carry in ("L[-1:]", "str(L)" if text else "[L]"):
        state = function("L", carry)
        if all(repr(attempt(state, label)) in starts for label in seed.label.values):
            yield Cut(seed, [0], "cut, and start the right part from the left label", carry)
            break
