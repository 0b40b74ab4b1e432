"""The names that `--learner` takes. A learner's module is imported only when it is asked for."""

import re
from importlib import import_module
from typing import Any

from csi_theory.errors import InputError
from csi_theory.extras import importing
from csi_theory.learners.protocol import LearnerFactory, Machine

# By the pattern of its name: what makes a factory, given the machine and the pattern's groups.
FACTORIES = {
    r"transformer": "neural.factory:TransformerFactory",
    r"hf:(.*)": "neural.pretrained.factory:PretrainedFactory",
    r"(.*\.py):([^:]*)": "csi_theory.learners.custom:factory_in_file",
}


def load_maker(maker: str) -> Any:
    module, _, member = maker.partition(":")
    with importing(module.partition(".")[0]):
        return getattr(import_module(module), member)


def make_factory(name: str, machine: Machine) -> LearnerFactory:
    for pattern, maker in FACTORIES.items():
        if match := re.fullmatch(pattern, name):
            factory: LearnerFactory = load_maker(maker)(machine, *match.groups())
            return factory
    raise InputError(f"unknown learner {name!r}; use transformer, hf:NAME or FILE.py:CLASS")
