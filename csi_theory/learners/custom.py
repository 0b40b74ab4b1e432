"""A user's own class as a learner: `fit`, `predict`, `save` and `load`."""

import inspect
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from csi_theory.config.keys import Config
from csi_theory.core.asking import ask
from csi_theory.core.contract import Example, Progress, Text, fitting
from csi_theory.errors import InputError
from csi_theory.learners.protocol import Kind, Trainable
from csi_theory.store.storage import Files
from csi_theory.targets.blame import blaming
from csi_theory.targets.source import execute, make, watching

METHODS = {"fit": "rounds", "predict": "problems", "save": "folder", "load": "folder"}
FOLDER = "model"


class Custom(Trainable):
    no_answer = "the model gave no label"

    def __init__(self, model: Any) -> None:
        self.model = model

    def fit(self, rounds: Sequence[Sequence[Example]]) -> Iterator[Progress]:
        return fitting(self.model, rounds)

    def predict(self, problems: Sequence[Any]) -> Sequence[Any]:
        return ask(self.model, problems)

    def save(self) -> Files:
        with tempfile.TemporaryDirectory() as name:
            (folder := Path(name, FOLDER)).mkdir()
            self.model.save(folder)
            files = sorted(path for path in folder.rglob("*") if path.is_file())
            return {path.relative_to(name).as_posix(): path.read_bytes() for path in files}

    def restore(self, files: Files) -> None:
        with tempfile.TemporaryDirectory() as name:
            Path(name, FOLDER).mkdir()
            for path, data in files.items():
                Path(name, path).parent.mkdir(parents=True, exist_ok=True)
                Path(name, path).write_bytes(data)
            loaded = self.model.load(Path(name, FOLDER))
        if isinstance(loaded, type(self.model)):  # `load` may be a class method
            self.model = loaded


@dataclass
class CustomKind(Kind):
    make: Callable[[], Any]
    file: Path | None = None
    source: Mapping[str, bytes] = field(default_factory=dict)

    @classmethod
    def in_file(cls, file: Path, name: str) -> "CustomKind":
        with blaming(file), watching(file) as beside:
            classes = {k: v for k, v in vars(execute(file)).items() if isinstance(v, type)}
        if name not in classes:
            found = ", ".join(key for key, value in classes.items() if hasattr(value, "predict"))
            raise InputError(f"{file} has no class {name!r}; found {found or 'none with predict'}")
        return cls(
            lambda: make(classes[name], file), file, {file.name: file.read_bytes(), **beside}
        )

    def new(self, config: Config, text: Text, seed_examples: Sequence[Example]) -> Trainable:
        return Custom(self.make())

    def load(self, config: Config, text: Text, files: Files) -> Trainable:
        (learner := Custom(self.make())).restore(files)
        return learner

    def resolve(self, config: Config) -> Config:
        if config.voters > 1:
            raise InputError("voters serves the transformer alone; wrap your models in a Vote")
        return config

    def vet(self, config: Config, text: Text, examples: Sequence[Example]) -> list[str]:
        model = self.make()
        for method, argument in METHODS.items():
            try:
                inspect.signature(getattr(model, method)).bind(argument)
            except (AttributeError, TypeError):
                raise InputError(
                    f"the learner {type(model).__name__} needs a method {method}(self, {argument})"
                ) from None
        return []
