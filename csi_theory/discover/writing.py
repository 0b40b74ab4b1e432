"""Write a found rule as a Python file that `csi check` and `csi run` take."""

import os
import re
from pathlib import Path
from textwrap import indent

from csi_theory.discover.expressions import names, tidy
from csi_theory.discover.forms import Form
from csi_theory.discover.search import Candidate
from csi_theory.discover.seed import Seed

HEADER = '''"""Found by `csi discover`. x and y are the two parts, and L and R their labels.

A rule found on small problems can fail on large ones, so read it before you train with it.
"""'''
IMPORTS = {
    "runpy": "import runpy",
    "sys": "import sys",
    "suppress": "from contextlib import suppress",
    "merge": "from heapq import merge",
    "groupby": "from itertools import groupby",
    "gcd": "from math import gcd",
    "Path": "from pathlib import Path",
}
ANSWERS = '''def solve(self, x):
    """The answer alone: the rule does not compose the working."""
    return self.read_label(self.write_answer(super().solve(x)))'''
STAGES = '''def stages(self, sizes):
    """n×n comes after the other shapes of n, which are its parts."""
    shapes = [shape for stage in super().stages(sizes) for shape in stage]
    order = lambda shape: (max(shape), min(shape) == max(shape))
    return [list(stage) for _, stage in groupby(sorted(shapes, key=order), order)]'''
TOLERANT = "with suppress(ArithmeticError, LookupError, TypeError, ValueError):  # a wrong label"


def write_target(rule: Candidate, task_file: Path | None, out: Path) -> str:
    """The text of the file `out`. The task is imported: from `task_file`, or as a built-in one."""
    seed = rule.cut.seed
    swap = len(rule.cut.chosen) == 1 and _commutes(seed)
    methods = [_compose(rule)] if rule.cut.carry else _split_and_combine(rule, swap)
    blocks = [_block("class Discovered(Rule):", "\n\n".join(methods))]
    imports, name = ["from csi_theory import Rule"], type(seed.task).__name__
    overrides = [ANSWERS] * (seed.has_working and seed.solve is not None)
    overrides += [STAGES] * (swap and isinstance(min(seed.sizes), tuple))
    made = "Adapted" if overrides else "Problems" if task_file else name
    if "task" in names(blocks[0]):
        blocks.insert(0, f"task = {made}()")
    if overrides:
        base = "Problems" if task_file else name
        blocks.insert(0, _block(f"class Adapted({base}):", "\n\n".join(overrides)))
    if task_file:
        blocks.insert(0, _loading(task_file, name, out))
    elif type(seed.task).__module__.startswith("csi_theory.tasks."):
        imports.append(f"from csi_theory.tasks import {name}")
    code = "\n\n\n".join(blocks)
    standard = "\n".join(line for used, line in IMPORTS.items() if used in names(code))
    head = "\n\n".join(filter(None, [HEADER, standard, "\n".join(imports)]))
    return f"{head}\n\n\n{code}\n"


def _loading(file: Path, name: str, out: Path) -> str:
    """By path, since the file's name may be no module's, or a standard module's."""
    path = Path(os.path.relpath(file.resolve(), out.resolve().parent))
    lines = [f"source = Path(__file__).parent / {path.as_posix()!r}"]
    if path.parent != Path():
        lines.append("sys.path.append(str(source.parent))")
    return "\n".join([*lines, f"Problems = runpy.run_path(str(source))[{name!r}]"])


def _commutes(seed: Seed) -> bool:
    pairs = list(zip(seed.problem.values, seed.label.values, strict=True))
    return len(seed.problem.columns) == 2 and all(seed.truth(z[::-1]) == y for z, y in pairs)


def _block(head: str, *lines: str) -> str:
    return head + "\n" + indent("\n".join(lines), "    ")


def _opening(rule: Candidate) -> list[str]:
    reading = rule.cut.seed.problem.reading("problem")
    return [] if reading == "problem" else [f"z = {tidy(reading)}"]


def _middle(rule: Candidate) -> str:
    extent = f"({rule.cut.extent} - 1)" if rule.cut.carry else rule.cut.extent
    if any("% 2" in test for test in rule.tests):
        return f"k = min({extent} // 2 + rng.randrange(2), {extent} - 1)  # odd or even"
    return f"k = {extent} // 2"


def _unpack(form: Form, targets: str, one: str, many: str) -> str:
    reading = tidy(form.reading(one))
    return (
        f"{targets} = {many}" if reading == one else f"{targets} = ({reading} for {one} in {many})"
    )


def _split_and_combine(rule: Candidate, swap: bool) -> list[str]:
    cut, problem, label = rule.cut, rule.cut.seed.problem, rule.cut.seed.label
    lines = _opening(rule)
    if swap:
        longer = "z = sorted(z, key=len" + (", reverse=True)" if cut.chosen[0] == 0 else ")")
        lines.append(f"{longer}  # the order does not matter, so cut the longer")
    lines.append(_middle(rule))
    if min(map(cut.length, problem.values)) < 2:
        lines.append(_block("if k == 0:", "return (problem,)"))
    if problem.steps:
        lines.append(f"parts = {tidy(cut.left)}, {tidy(cut.right)}")
        lines.append(f"return [{tidy(problem.writing('part'))} for part in parts]")
    else:
        lines.append(f"return {cut.left}, {cut.right}")
    methods = [_block(f"def split(self, {'problem' if problem.steps else 'z'}, rng):", *lines)]
    if not problem.steps:
        methods[0] = methods[0].replace("(problem,)", "(z,)")

    def method(name: str, source: str, result: str) -> str:
        lines = [_unpack(problem, "x, y", "part", "parts")] * bool(names(source) & {"x", "y"})
        lines += [_unpack(label, "L, R", "label", "labels")] * bool(names(source) & {"L", "R"})
        lines.append(f"return {result}")
        if _may_raise(label, source, result):
            lines = [
                _block(TOLERANT, *lines),
                "return " + str(None if name == "combine" else False),
            ]
        return _block(f"def {name}(self, parts, labels):", *lines)

    if rule.accept != "True":
        methods.append(method("accept", rule.accept, rule.accept))
    return [*methods, method("combine", rule.combine, tidy(label.writing(f"({rule.combine})")))]


def _may_raise(label: Form, source: str, result: str) -> bool:
    """A label that is a plain string or number raises only if it is indexed or converted."""
    plain = not label.steps and isinstance(label.values[0], str | int)
    risky = not plain or re.search(r"\bint\(|[LR]\[", result)
    return bool(risky and names(source) & {"L", "R"})


def _compose(rule: Candidate) -> str:
    cut, problem, label = rule.cut, rule.cut.seed.problem, rule.cut.seed.label
    answer = tidy(label.writing(f"({rule.combine})"))
    lines = [f"x = {cut.left}"]
    for part, side in ("xL", "yR"):
        reading = tidy(label.reading("label"))
        got = side if reading == "label" else "label"
        lines.append(f"({got},) = yield [{tidy(problem.writing(part))}]")
        lines += [f"{side} = {reading}"] * (got == "label")
        lines += [f"y = {cut.carry} + {cut.right}"] * (part == "x")
    lines.append(f"return {answer}")
    if rule.accept != "True":
        lines[-1] = _block(f"if {rule.accept}:", lines[-1])
    return _block(
        f"def compose(self, {'problem' if problem.steps else 'z'}, rng):",
        *_opening(rule),
        _middle(rule),
        _block("if k == 0:", "return None"),
        _block(TOLERANT, *lines),
        "return None",
    )
