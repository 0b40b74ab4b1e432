"""Write a found rule as a Python file that `csi check` and `csi run` take."""

import ast
import copy
import re
from collections.abc import Set
from textwrap import indent
from typing import Any

from csi_theory import tasks
from csi_theory.core.contract import Rule, Task
from csi_theory.discovery.expressions import names, tidy
from csi_theory.discovery.forms import Form
from csi_theory.discovery.search import Candidate
from csi_theory.discovery.seed import Seed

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


def make_pair(rule: Candidate) -> tuple[Task, Rule]:
    """The objects of `write_target`, around the task object that the search was given."""
    task = rule.splitter.seed.task
    # As classes of __main__ they are pickled by value, like a notebook's.
    scope: dict[str, Any] = {"__name__": "__main__", "Rule": Rule, "Given": type(task)}
    exec("\n".join([f"import {', '.join(MODULES)}", *_classes(rule, "Given")]), scope)
    if "Adapted" in scope:
        task = copy.copy(task)
        task.__class__ = scope["Adapted"]
    scope["task"] = task
    return task, scope["Discovered"]()


def _classes(rule: Candidate, task_class: str) -> list[str]:
    """`Discovered`, after a subclass `Adapted` of the task if the rule needs one."""
    seed = rule.splitter.seed
    swap = len(rule.splitter.chosen) == 1 and _commutes(seed)
    methods = [_compose(rule)] if rule.splitter.carry else _split_and_combine(rule, swap)
    overrides = []
    if seed.has_scratchpad and seed.solve:
        overrides.append(ANSWERS)
    if swap and isinstance(min(seed.sizes), tuple):
        overrides.append(STAGES)
    classes = {f"class Adapted({task_class}):": overrides, "class Discovered(Rule):": methods}
    return [_block(head, "\n\n".join(body)) for head, body in classes.items() if body]


def write_target(rule: Candidate, task_source: str = "", old_rules: Set[str] = frozenset()) -> str:
    """A user's task is copied, less its `old_rules`, so that the file stands alone."""
    name = type(rule.splitter.seed.task).__name__
    blocks = _classes(rule, name)
    if "task" in names(blocks[-1]):
        blocks.insert(-1, f"task = {'Adapted' if len(blocks) > 1 else name}()")
    used = names("\n".join(blocks))
    standard = "\n".join(f"import {module}" for module in MODULES if module in used)
    theirs, body = _copy(task_source, old_rules)
    ours = [] if "Rule" in re.findall(r"\w+", theirs) else ["from csi_theory import Rule"]
    if not task_source and getattr(tasks, name, None) is type(rule.splitter.seed.task):
        ours.append(f"from csi_theory.tasks import {name}")
    imports = [theirs, standard] if "__future__" in theirs else [standard, theirs]
    head = "\n\n".join(filter(None, [HEADER, *imports, "\n".join(ours)]))
    return "\n\n\n".join(filter(None, [head, body, *blocks])) + "\n"


def _copy(source: str, old_rules: Set[str]) -> tuple[str, str]:
    """The leading imports and the rest, without the docstring, the rules and what uses them."""
    module, lines, gone = ast.parse(source), source.split("\n"), set(old_rules)
    imports, rest, start = "", "", 0
    for i, node in enumerate(module.body):
        text = "\n".join(lines[start : node.end_lineno]) + "\n"
        start = node.end_lineno or 0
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


def _method(name: str, rule: Candidate, *lines: str) -> str:
    """`split` or `compose`, which begins by reading the problem into z."""
    form = rule.splitter.seed.problem
    if not form.steps:
        return _block(f"def {name}(self, z, rng):", *lines)
    reading = f"z = {tidy(form.reading('problem'))}"
    return _block(f"def {name}(self, problem, rng):", reading, *lines)


def _middle(rule: Candidate) -> str:
    length = rule.splitter.whole_length
    if rule.splitter.carry:
        length = f"({length} - 1)"
    if any("% 2" in test for test in rule.tests):
        return f"k = min({length} // 2 + rng.randrange(2), {length} - 1)  # odd or even"
    return f"k = {length} // 2"


def _split_and_combine(rule: Candidate, swap: bool) -> list[str]:
    splitter, seed = rule.splitter, rule.splitter.seed
    # A file's problems may be of any length, and one that cannot be cut is its own only part.
    atoms = not seed.solve or min(map(splitter.length, seed.problem.values)) < 2
    lines = []
    if swap:
        order = "key=len, reverse=True" if splitter.chosen[0] == 0 else "key=len"
        lines.append(f"z = sorted(z, {order})  # the order does not matter, so cut the longer")
    lines.append(_middle(rule))
    if atoms:
        lines.append(_block("if k == 0:", f"return ({'problem' if seed.problem.steps else 'z'},)"))
    if seed.problem.steps:
        lines.append(f"parts = {tidy(splitter.left)}, {tidy(splitter.right)}")
        lines.append(f"return [{tidy(seed.problem.writing('part'))} for part in parts]")
    else:
        lines.append(f"return {splitter.left}, {splitter.right}")

    def on_parts(name: str, source: str, result: str, fallback: bool | None) -> str:
        used = names(source)
        body = []
        if used & {"x", "y"}:
            body.append(f"x, y = {_read_each(seed.problem, 'part')}")
        if used & {"L", "R"}:
            body.append(f"L, R = {_read_each(seed.label, 'label')}")
        body.append(f"return {result}")
        if atoms or (used & {"L", "R"} and _may_raise(seed.label, result)):
            body = [_block(TOLERANT, *body), f"return {fallback}"]
        return _block(f"def {name}(self, parts, labels):", *body)

    methods = [_method("split", rule, *lines)]
    if rule.accept != "True":
        methods.append(on_parts("accept", rule.accept, rule.accept, False))
    return [*methods, on_parts("combine", rule.combine, _written_label(rule), None)]


def _read_each(form: Form, noun: str) -> str:
    return f"({tidy(form.reading(noun))} for {noun} in {noun}s)" if form.steps else f"{noun}s"


def _written_label(rule: Candidate) -> str:
    return tidy(rule.splitter.seed.label.writing(f"({rule.combine})"))


def _may_raise(label: Form, result: str) -> bool:
    """A label that is a plain string or number raises only if it is indexed or converted."""
    plain = not label.steps and isinstance(label.values[0], str | int)
    return not plain or re.search(r"\bint\(|[LR]\[", result) is not None


def _compose(rule: Candidate) -> str:
    splitter, seed = rule.splitter, rule.splitter.seed

    def ask(part: str, side: str) -> str:
        question = f"yield [{tidy(seed.problem.writing(part))}]"
        if not seed.label.steps:
            return f"({side},) = {question}"
        return f"(label,) = {question}\n{side} = {tidy(seed.label.reading('label'))}"

    answer = f"return {_written_label(rule)}"
    if rule.accept != "True":
        answer = _block(f"if {rule.accept}:", answer)
    right = f"y = {splitter.carry} + {splitter.right}"
    body = _block(TOLERANT, f"x = {splitter.left}", ask("x", "L"), right, ask("y", "R"), answer)
    too_short = _block("if k == 0:", "return None")
    return _method("compose", rule, _middle(rule), too_short, body, "return None")
