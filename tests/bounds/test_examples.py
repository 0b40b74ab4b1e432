import doctest
import importlib
import inspect
import pkgutil
import re
from pathlib import Path

import pytest

import csi_theory.bounds
from csi_theory.bounds import planner


def test_the_examples_in_the_manual():
    page = Path(__file__).parents[2] / "docs" / "theory.md"
    result = doctest.testfile(str(page), module_relative=False, encoding="utf-8")
    assert result.attempted > 0 and result.failed == 0


def test_the_manual_shows_what_the_commands_print(csi):
    page = (Path(__file__).parents[2] / "docs" / "theory.md").read_text(encoding="utf-8")
    shown = re.findall(r"^\$ csi (.*?)\n(.*?)(?:\.\.\.\n)?```", page, flags=re.M | re.S)
    assert shown
    for command, output in shown:
        assert csi(*command.split()).out.startswith(output)


def test_the_examples_in_docstrings():
    names = [m.name for m in pkgutil.iter_modules(csi_theory.bounds.__path__, "csi_theory.bounds.")]
    modules = [importlib.import_module(name) for name in names if not name.endswith("__main__")]
    results = [doctest.testmod(module) for module in [csi_theory.bounds, *modules]]
    assert sum(r.attempted for r in results) > 0 and sum(r.failed for r in results) == 0


VALUES = Path(__file__).with_name("values.txt")


def test_a_value_of_each_formula():
    result = doctest.testfile(str(VALUES), module_relative=False, encoding="utf-8")
    assert result.attempted > 0 and result.failed == 0


@pytest.mark.parametrize("module", [csi_theory.bounds, planner], ids=lambda m: m.__name__)
def test_public_functions_describe_every_argument_and_have_an_example(module):
    for name in module.__all__:
        public = getattr(module, name)
        described = re.findall(r"\w+", public.__doc__ + module.__doc__)
        assert {*inspect.signature(public).parameters} <= {*described}
        examples = public.__doc__.partition(">>>")[2] + VALUES.read_text(encoding="utf-8")
        assert inspect.isclass(public) or f"{name}(" in examples
