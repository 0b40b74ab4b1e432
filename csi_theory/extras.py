"""Imports that are put off until they are needed, and may lack an extra."""

import importlib.machinery
import importlib.util
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from csi_theory.errors import InputError

EXTRAS = {
    "neural": ("torch", "safetensors"),
    "pretrained": ("transformers", "peft", "huggingface_hub"),
    "served": ("openai",),
    "parquet": ("pyarrow",),
    "tensorboard": ("tensorboard",),
    "slurm": ("submitit",),
}


@contextmanager
def importing(package: str) -> Iterator[None]:
    """Around imports from one of our packages: say which extra is missing, if one is."""
    _import_ours(package)
    try:
        yield
    except ModuleNotFoundError as error:
        for extra, modules in EXTRAS.items():
            if (error.name or "").partition(".")[0] in modules:
                raise InputError(
                    f"this needs the '{extra}' extra: run pip install {' '.join(modules)}"
                    f" (in a checkout, pip install '.[{extra}]')"
                ) from None
        raise


def _import_ours(package: str) -> None:
    """Import the package that lies beside this one: a user's `neural.py` must not shadow it."""
    if package == __name__.partition(".")[0]:
        return
    spec = importlib.machinery.PathFinder.find_spec(package, [str(Path(__file__).parents[1])])
    if spec is None or spec.loader is None:
        raise InputError(f"the package {package} is missing; install csi again")
    if getattr(sys.modules.get(package), "__file__", None) != spec.origin:
        sys.modules[package] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(sys.modules[package])
