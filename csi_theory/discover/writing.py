"""Write a found rule as a Python file that `csi check` and `csi run` take."""

import ast
import re
from collections.abc import Set
from textwrap import indent

from csi_theory import tasks
from csi_theory.discover.expressions import names, tidy
from csi_theory.discover.forms import Form
from csi_theory.discover.search import Candidate
from csi_theory.discover.seed import Seed

HEADER = '''"""Found by `csi discover`. x and y are the two parts, and L and R their labels.

A rule found on small problems can fail on large ones, so read it before you train with it.
"""'''
MODULES = ("contextlib", "heapq", "math")
ANSWERS = '''def solve(self, x):
    """The answer alone: the rule does not compose the scratchpad."""
    return self.read_label(self.write_answer(super().solve(x)))'''
STAGES = '''def stages(self, sizes):
    """n×n comes after the other shapes of n, which are its parts."""
    shapes = [shape for stage in super().stages(sizes) for shape in stage]
    order = {shape: (max(shape), min(shape) == max(shape)) for shape in shapes}
    return [[s for s in shapes if order[s] == turn] for turn in sorted({*order.values()})]'''
TOLERANT = "with contextlib.suppress(ArithmeticError, LookupError, TypeError, ValueError):"


def write_target(rule: Candidate, task_source: str = "", old_rules: Set[str] = frozenset()) -> str:
    """A user's task is copied, less its `old_rules`, so that the file stands alone."""
    seed = rule.cut.seed
    swap = len(rule.cut.chosen) == 1 and _commutes(seed)
    methods = [_compose(rule)] if rule.cut.carry else _split_and_combine(rule, swap)
    blocks = [_block("class Discovered(Rule):", "\n\n".join(methods))]
    name = type(seed.task).__name__
    overrides = [ANSWERS] * (seed.has_scratchpad and seed.solve is not None)
    overrides += [STAGES] * (swap and isinstance(min(seed.sizes), tuple))
    if "task" in names(blocks[0]):
        blocks.insert(0, f"task = {'Adapted' if overrides else name}()")
    if overrides:
        blocks.insert(0, _block(f"class Adapted({name}):", "\n\n".join(overrides)))
    used = names("\n".join(blocks))
    standard = [f"import {module}" for module in MODULES if module in used]
    theirs, body = _copy(task_source, old_rules)
    ours = [] if "Rule" in re.findall(r"\w+", theirs) else ["from csi_theory import Rule"]
    if not task_source and name in tasks.__all__:
        ours.append(f"from csi_theory.tasks import {name}")
    imports = ["\n".join(standard), theirs, "\n".join(ours)]
    if "__future__" in theirs:
        imports.insert(0, imports.pop(1))
    head = "\n\n".join(filter(None, [HEADER, *imports]))
    return "\n\n\n".join(filter(None, [head, body, *blocks])) + "\n"


def _copy(source: str, old_rules: Set[str]) -> tuple[str, str]:
    """The leading imports and the rest, without the docstring, the rules and what uses them."""
    module, lines, gone = ast.parse(source), source.split("\n"), set(old_rules)
    imports, rest, start = "", "", 0
    for i, node in enumerate(module.body):
        text, start = "\n".join(lines[start : node.end_lineno]) + "\n", node.end_lineno or 0
        if isinstance(node, ast.ClassDef):
            if node.name in gone or any(names(ast.unparse(base)) & gone for base in node.bases):
                gone.add(node.name)
                continue
        elif not isinstance(node, ast.FunctionDef) and names(ast.unparse(node)) & gone:
            continue
        if isinstance(node, ast.Import | ast.ImportFrom) and not rest:
            imports += text
        elif i or ast.get_docstring(module) is None:
            rest += text
    return imports.strip(), rest.strip()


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
    # A file's problems may be of any length, and one that cannot be cut is its own only part.
    if atoms := not cut.seed.solve or min(map(cut.length, problem.values)) < 2:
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
        if atoms or _may_raise(label, source, result):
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
