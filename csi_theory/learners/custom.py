"""A user's own class as a learner: `fit`, `predict`, `save` and `load`."""

import copy
import json
import shutil
import sys
import tempfile
import weakref
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from csi_theory.config.keys import Config
from csi_theory.core.composing import ask_foreign
from csi_theory.core.contract import Example, Formatter, Progress, fitting
from csi_theory.errors import InputError
from csi_theory.learners.identity import identify_learner
from csi_theory.learners.protocol import LearnerFactory, Machine, Trainable, Work
from csi_theory.store.storage import Files, write_files
from csi_theory.targets.source import execute, make, needed_files, takes

METHODS = {"fit": "rounds", "predict": "problems", "save": "folder", "load": "folder"}
FOLDER, NOTES = "model", "learner.json"
PROBES = 32
_TRAINED: dict[int, dict[str, str]] = {}  # by id, what each instance was before a run trained it


class Custom(Trainable):
    no_answer = "the model gave no label"

    def __init__(self, model: Any, formatter: Formatter) -> None:
        self.model, self.formatter = model, formatter
        self._probes: list[str] = []  # problems whose answers a loaded model must give again

    def fit(self, rounds: Sequence[Sequence[Example]]) -> Iterator[Progress]:
        self.work = Work()
        newest = rounds[-1][:: len(rounds[-1]) // PROBES + 1]
        self._probes = [self.formatter.write_problem(x) for x, _ in newest]
        for progress in fitting(self.model, [copy.deepcopy([*each]) for each in rounds]):
            self.work = Work(steps=progress.step)
            yield progress

    def predict(self, problems: Sequence[Any]) -> Sequence[Any]:
        return ask_foreign(self.model, problems)

    def save(self) -> Files:
        answers = self._answers()
        is_random = answers != self._answers()
        notes = {"module": type(self.model).__module__, "answers": {} if is_random else answers}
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
        write_files(root, files)
        loaded = self.model.load(root / FOLDER)
        if hasattr(loaded, "predict"):  # as from a class method
            self.model = loaded
        self._require_answers(notes["answers"])

    def _require_answers(self, before: Mapping[str, str | None]) -> None:
        self._probes = list(before)
        try:
            after = self._answers()
        except AttributeError as error:
            if error.obj is not self.model:
                raise
            raise InputError(
                f"{type(self.model).__name__} has no {error.name} once loaded; save and load must"
                " keep all that predict needs, or else give the learner to open_run"
            ) from None
        changed = [problem for problem in before if after[problem] != before[problem]]
        # Another processor's rounding may change one answer, and a model may answer at random.
        if len(changed) > min(1, len(before) // 4) and after == self._answers():
            problem = changed[0]
            raise InputError(
                f"{type(self.model).__name__} answered {problem!r:.60} with"
                f" {before[problem]!r:.60} when it was saved, and with {after[problem]!r:.60} once"
                " loaded, so it is another model; save and load must keep all that predict needs"
            )

    def _answers(self) -> dict[str, str | None]:
        labels = self.predict([self.formatter.read_problem(problem) for problem in self._probes])
        written = (None if label is None else self.formatter.write_label(label) for label in labels)
        return dict(zip(self._probes, written, strict=True))


@dataclass
class CustomFactory(LearnerFactory):
    make: Callable[[], Any]
    name: str = ""
    source: Mapping[str, bytes] = field(default_factory=dict)
    copy: Callable[[Any], Any] = field(default=lambda model: model)
    _ready: list[Any] = field(default_factory=list)  # `check_examples` made it, to be trained

    def new(self, config: Config, formatter: Formatter, seed_examples: Sequence[Example]) -> Custom:
        if not self._ready:
            return Custom(self.copy(self.make()), formatter)
        model = self._ready.pop()
        with suppress(TypeError):  # a class with slots has no weak references
            weakref.finalize(model, _TRAINED.pop, id(model), None)
            _TRAINED[id(model)] = dict(self.found)
        return Custom(model, formatter)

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
    ) -> None:
        if not takes(self.make):
            raise InputError("the learner's class needs arguments; give an instance of it")
        self._ready = self._ready or [self.make()]
        (model,) = self._ready
        lacking = [
            f"{method}(self, {argument})"
            for method, argument in METHODS.items()
            if not takes(getattr(model, method, None), argument)
        ]
        if lacking:
            noun = "methods" if len(lacking) > 1 else "method"
            raise InputError(
                f"the learner {type(model).__name__} needs the plain {noun} {', '.join(lacking)}"
            )


def factory_in_file(machine: Machine, path: str, name: str) -> CustomFactory:
    file = Path(path).expanduser()
    members = vars(execute(file))
    classes = {key: value for key, value in members.items() if isinstance(value, type)}
    if name not in classes:
        found = ", ".join(key for key, value in classes.items() if hasattr(value, "predict"))
        raise InputError(f"{file} has no class {name!r}; found {found or 'none with predict'}")
    source = {file.name: file.read_bytes(), **needed_files(file, classes[name])}
    return CustomFactory(lambda: make(classes[name], file), f"{file.name}:{name}", source)


def factory_of(learner: Any) -> CustomFactory:
    """Of a class that is made without arguments, or of an instance.

    An instance is trained in place. Any further model is a copy of it, so that loading one round's
    model leaves the others alone.
    """
    if isinstance(learner, type):
        factory = CustomFactory(learner, f"python:{learner.__name__}")
    else:
        factory = CustomFactory(lambda: learner, f"python:{type(learner).__name__}", {}, _copy)
    factory.found = _TRAINED.get(id(learner)) or identify_learner(learner)
    return factory


def require_untrained(learner: Any) -> None:
    if id(learner) in _TRAINED:
        raise InputError(
            f"an earlier run trained this {type(learner).__name__}, and a new run would take the"
            " credit; give a new instance, or the class"
        )


def _copy(learner: Any) -> Any:
    """It shares only what cannot be copied, such as a connection."""
    shared = {}
    for value in getattr(learner, "__dict__", {}).values():
        try:
            copy.deepcopy(value)
        except Exception:
            shared[id(value)] = value
    return copy.deepcopy(learner, shared)
