import ast
import doctest
import importlib
import os
import re
import runpy
import subprocess
import sys
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

from csi_theory.tasks import BUILT_IN

ROOT = Path(__file__).parents[1]
PACKAGES = {"csi_theory", "neural", "paper_figs", "simulations"}


# Each part imports only those before it. A `__main__` is an entry point, like `cli`.
LAYERS = [
    *("errors", "version", "text", "tables", "log", "result", "numerals", "paths", "extras"),
    *("core", "config", "tasks", "targets", "store", "learners", "datasets", "neural", "checks"),
    *("bounds", "testing", "paper_figs", "certificate", "runs", "discovery", "simulations"),
    *("estimators", "api", "sweeps", "csi_theory", "cli"),
]
SOURCES = sorted(file for package in PACKAGES for file in (ROOT / package).rglob("*.py"))


def module_of(file):
    return ".".join(file.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__")


def layer(module):
    package, *inner = module.split(".")
    if inner[-1:] == ["__main__"]:
        return len(LAYERS)
    return LAYERS.index(inner[0] if package == "csi_theory" and inner else package)


def imports(file):
    """Those inside functions too."""
    modules = {*map(module_of, SOURCES)}
    for node in ast.walk(ast.parse(file.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert not node.level
            names = [f"{node.module}.{alias.name}" for alias in node.names]
            yield from (name if name in modules else node.module for name in names)


def python(*arguments, cwd=ROOT):
    environment = os.environ | {"PYTHONPATH": str(ROOT)}
    command = [sys.executable, *arguments]
    return subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True)


def test_imports_run_one_way_and_only_neural_imports_torch():
    graph = {module_of(file): set(imports(file)) for file in SOURCES}
    ours = {name: {i for i in found if i in graph} for name, found in graph.items()}
    assert [(name, i) for name in ours for i in ours[name] if layer(i) > layer(name)] == []
    TopologicalSorter(ours).prepare()  # no cycle within a layer either
    assert {name.split(".")[0] for name, found in graph.items() if "torch" in found} == {"neural"}
    by_name = {name for name, found in graph.items() if {"importlib", "importlib.util"} & found}
    assert by_name <= {
        "csi_theory.checks.processes",
        "csi_theory",
        "csi_theory.cli.main",
        "csi_theory.extras",
        "csi_theory.learners.registry",
        "csi_theory.store.provenance",
        "csi_theory.targets.source",
    }


def test_no_task_is_named_outside_its_own_file_and_its_codec():
    naming = {
        module_of(file)
        for file in SOURCES
        if file.relative_to(ROOT).parts[0] != "paper_figs"  # which is about the paper's tasks
        for node in ast.walk(ast.parse(file.read_text(encoding="utf-8")))
        if isinstance(node, ast.Constant) and node.value in tuple(BUILT_IN)
    }
    assert all(name.startswith(("csi_theory.tasks.", "neural.codecs")) for name in naming)


def test_without_the_neural_extra_run_says_how_to_get_it(tmp_path):
    script = "import sys; sys.modules['torch'] = None; from csi_theory.cli.main import main; main()"
    result = python("-c", script, "run", "addition", "--out", tmp_path / "run")
    assert (result.returncode, result.stderr.count("\n")) == (2, 1)
    assert "'neural' extra: run pip install" in result.stderr
    assert not (tmp_path / "run").exists()


def test_a_users_modules_do_not_shadow_ours(tmp_path):
    for name in ("neural", "simulations", "paper_figs"):
        (tmp_path / f"{name}.py").write_text("raise SystemExit('shadowed')")
    assert "simulate" in python("-m", "csi_theory", "--help", cwd=tmp_path).stdout
    result = python("-m", "csi_theory", "run", "addition", cwd=tmp_path)
    assert "--out DIR is needed" in result.stderr  # said once the preset has been read


@pytest.mark.parametrize(
    "module", [module_of(file) for file in SOURCES if ">>> " in file.read_text(encoding="utf-8")]
)
def test_docstring_examples(module):
    failed, attempted = doctest.testmod(importlib.import_module(module))
    assert attempted and not failed


def test_the_api_page_lists_exactly_the_public_names_and_its_example_runs():
    page = ROOT / "docs" / "api.md"
    sections = re.split(r"^## `(.+)`$", page.read_text(encoding="utf-8"), flags=re.M)[1:]
    listed = {
        module: {*re.findall(r"`(\w+)`", text)}
        for module, text in zip(sections[::2], sections[1::2], strict=True)
    }
    declaring = [
        ".".join(file.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__")
        for package in PACKAGES
        for file in (ROOT / package).rglob("*.py")
        if "\n__all__ = " in file.read_text(encoding="utf-8")
    ]
    assert listed == {name: {*importlib.import_module(name).__all__} for name in declaring}
    failed, attempted = doctest.testfile(str(page), module_relative=False, encoding="utf-8")
    assert attempted and not failed


def test_the_reference_page_has_the_flags_and_keys_of_the_code():
    script = runpy.run_path(str(ROOT / "benchmarks" / "reference_page.py"))
    page = script["PAGE"].read_text(encoding="utf-8")
    assert script["updated"](page) == page, "run python benchmarks/reference_page.py"
    assert "| |" not in page, "a key has no meaning"
    for stale in (page.replace(" --dry-run ", " "), page.replace("| `refresh` |", "| `gone` |")):
        assert script["updated"](stale) != stale


@pytest.mark.parametrize(
    "page", sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]), ids=lambda page: page.name
)
def test_links_in_the_docs_lead_somewhere(page):
    prose = re.sub(r"```.*?```", "", page.read_text(encoding="utf-8"), flags=re.S)
    for name, anchor in re.findall(r"]\(([^)#]*)#?([^)]*)\)", prose):
        file = page.parent / name if name else page
        assert file.exists(), name
        if anchor:
            headings = re.findall(r"^#+ (.+)$", file.read_text(encoding="utf-8"), flags=re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]
