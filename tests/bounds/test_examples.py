import doctest
import importlib
import pkgutil
from pathlib import Path

import csi_theory.bounds


def test_the_examples_in_the_manual():
    page = Path(__file__).parents[2] / "docs" / "theory.md"
    result = doctest.testfile(str(page), module_relative=False, encoding="utf-8")
    assert result.attempted > 0 and result.failed == 0


def test_the_examples_in_docstrings():
    names = [m.name for m in pkgutil.iter_modules(csi_theory.bounds.__path__, "csi_theory.bounds.")]
    modules = [importlib.import_module(name) for name in names if not name.endswith("__main__")]
    results = [doctest.testmod(module) for module in [csi_theory.bounds, *modules]]
    assert sum(r.attempted for r in results) > 0 and sum(r.failed for r in results) == 0
