"""A user's own class as a learner: `fit`, `predict`, `save` and `load`."""

import inspect
import json
import shutil
import sys
import tempfile
import warnings
import weakref
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from csi_theory.config.keys import Config
from csi_theory.core.composing import ask
from csi_theory.core.contract import Example, Formatter, Progress, fitting
from csi_theory.errors import InputError
from csi_theory.learners.protocol import LearnerFactory, Machine, Trainable, Work
from csi_theory.store.storage import Files
from csi_theory.targets.blame import blaming
from csi_theory.targets.source import execute, make, watching

METHODS = {"fit": "rounds", "predict": "problems", "save": "folder", "load": "folder"}
FOLDER, NOTES = "model", "learner.json"
PROBES = 4


class Custom(Trainable):
    no_answer = "the model gave no label"

    def __init__(self, model: Any, formatter: Formatter) -> None:
        self.model, self.formatter = model, formatter
        self._probes: list[str] = []  # problems whose answers a loaded model must give again

    def fit(self, rounds: Sequence[Sequence[Example]]) -> Iterator[Progress]:
        self.work = Work()
        self._probes = [self.formatter.write_problem(x) for x, _ in rounds[-1][-PROBES:]]
        for progress in fitting(self.model, [list(examples) for examples in rounds]):
            self.work = Work(steps=progress.step)
            yield progress

    def predict(self, problems: Sequence[Any]) -> Sequence[Any]:
        return ask(self.model, problems)

    def save(self) -> Files:
        notes = {"module": type(self.model).__module__, "answers": self._answers()}
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name, FOLDER)
            folder.mkdir()
            self.model.save(folder)
            paths = sorted(path for path in folder.rglob("*") if path.is_file())
            files = {path.relative_to(name).as_posix(): path.read_bytes() for path in paths}
        return files | {NOTES: json.dumps(notes).encode()}

    def restore(self, files: Files) -> None:
        notes, cls = json.loads(files[NOTES]), type(self.model)
        # A pickle names the module of its classes, and a copy of a file is another module.
        if cls.__module__ in sys.modules:
            sys.modules.setdefault(notes["module"], sys.modules[cls.__module__])
        root = Path(tempfile.mkdtemp())  # it outlives `load`, which may read it lazily
        weakref.finalize(self, shutil.rmtree, root, ignore_errors=True)
        (root / FOLDER).mkdir()
        for name, data in files.items():
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).write_bytes(data)
        loaded = self.model.load(root / FOLDER)
        if hasattr(loaded, "predict"):  # as from a class method
            self.model = loaded
        self._probes = list(notes["answers"])
        for problem, answer in self._answers().items():
            before = notes["answers"][problem]
            if answer != before:
                warnings.warn(
                    f"{cls.__name__} answered {problem!r:.60} with {before!r:.60} when it was"
                    f" saved, and with {answer!r:.60} once loaded; do save and load keep all that"
                    " predict needs?",
                    stacklevel=1,
                )
                break

    def _answers(self) -> dict[str, str | None]:
        labels = self.predict([self.formatter.read_problem(problem) for problem in self._probes])
        written = (None if label is None else self.formatter.write_label(label) for label in labels)
        return dict(zip(self._probes, written, strict=True))


@dataclass
class CustomFactory(LearnerFactory):
    make: Callable[[], Any]
    file: Path | None = None
    source: Mapping[str, bytes] = field(default_factory=dict)
    _checked: list[Any] = field(default_factory=list)  # a model may be slow to make

    def new(self, config: Config, formatter: Formatter, seed_examples: Sequence[Example]) -> Custom:
        return Custom(self._checked.pop() if self._checked else self.make(), formatter)

    def load(self, config: Config, formatter: Formatter, files: Files) -> Custom:
        learner = self.new(config, formatter, ())
        learner.restore(files)
        return learner

    def resolve(self, config: Config) -> Config:
        if config.voters > 1:
            raise InputError("voters applies only to the transformer; wrap your models in a Vote")
        return config

    def check_examples(
        self, config: Config, formatter: Formatter, examples: Sequence[Example]
    ) -> list[str]:
        if not _takes(self.make):
            raise InputError("the learner's class needs arguments; give an instance of it")
        model = self.make()
        self._checked = [model]
        lacking = [
            f"{method}(self, {argument})"
            for method, argument in METHODS.items()
            if not _takes(getattr(model, method, None), argument)
        ]
        if lacking:
            noun = "methods" if len(lacking) > 1 else "method"
            raise InputError(
                f"the learner {type(model).__name__} needs the plain {noun} {', '.join(lacking)}"
            )
        return []


def factory_in_file(machine: Machine, path: str, name: str) -> CustomFactory:
    file = Path(path).expanduser()
    with blaming(file), watching(file) as beside:
        members = vars(execute(file))
    classes = {key: value for key, value in members.items() if isinstance(value, type)}
    if name not in classes:
        found = ", ".join(key for key, value in classes.items() if hasattr(value, "predict"))
        raise InputError(f"{file} has no class {name!r}; found {found or 'none with predict'}")
    source = {file.name: file.read_bytes(), **beside}
    return CustomFactory(lambda: make(classes[name], file), file, source)


def factory_of(learner: Any) -> CustomFactory:
    """Of a user's instance, or of a class that is made without arguments."""
    return CustomFactory(learner if isinstance(learner, type) else lambda: learner)


def _takes(function: Any, *arguments: object) -> bool:
    try:
        inspect.signature(function).bind(*arguments)
    except TypeError:
        return False
    except ValueError:  # compiled code may have no signature
        return True
    return not inspect.iscoroutinefunction(function)
