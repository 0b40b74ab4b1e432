import ast
import doctest
import importlib
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PACKAGES = {"csi_theory", "neural", "paper_figs", "simulations"}
EXAMPLES = sorted((ROOT / "examples").glob("*.py"))


def imports(package):
    found = set()
    for file in (ROOT / package).rglob("*.py"):
        for node in ast.walk(ast.parse(file.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import):
                found |= {alias.name.partition(".")[0] for alias in node.names}
            elif isinstance(node, ast.ImportFrom) and not node.level:
                found.add(node.module.partition(".")[0])
    return found


def python(*arguments, cwd=ROOT):
    environment = os.environ | {"PYTHONPATH": str(ROOT)}
    command = [sys.executable, *arguments]
    return subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True)


@pytest.mark.parametrize("package", sorted(PACKAGES))
def test_packages_import_only_the_core_and_only_neural_imports_torch(package):
    assert imports(package) & PACKAGES == {package, "csi_theory"}
    assert ("torch" in imports(package)) == (package == "neural")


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


@pytest.mark.parametrize("file", EXAMPLES, ids=lambda file: file.name)
def test_examples_are_short_and_pass_their_checks(csi, file):
    assert len(file.read_text(encoding="utf-8").splitlines()) < 50
    assert csi("check", file).status == 0


@pytest.mark.parametrize(
    "module",
    [
        "runs.schema",
        "tables",
        "runs.schedule",
        "tasks.addition",
        "tasks.digits",
        "tasks.long_runs",
        "tasks.run_length",
    ],
)
def test_docstring_examples(module):
    failed, attempted = doctest.testmod(importlib.import_module(f"csi_theory.{module}"))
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


@pytest.mark.parametrize(
    "page", [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))], ids=lambda page: page.name
)
def test_links_in_the_docs_lead_somewhere(page):
    for name, anchor in re.findall(r"]\(([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        file = page.parent / name if name else page
        assert file.exists(), name
        if anchor:
            headings = re.findall(r"^#+ (.+)$", file.read_text(encoding="utf-8"), flags=re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]
