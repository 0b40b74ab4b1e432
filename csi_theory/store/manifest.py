"""A run's config.json: its settings, which of them the user chose, and what the run found."""

import json
from collections.abc import Collection, Mapping
from dataclasses import asdict, dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from csi_theory.config.keys import Config, settings_in_use
from csi_theory.config.schema import build, flatten, nest
from csi_theory.config.settings import without_unused
from csi_theory.errors import InputError
from csi_theory.store import migrate
from csi_theory.store.migrate import FORMAT
from csi_theory.tasks import config_class


@dataclass(frozen=True)
class RunRecord:
    """What a run found, as opposed to what was asked of it."""

    # What tells it from a run with the same settings: task, data, learner, seed_model and helper.
    hashes: Mapping[str, str] = field(default_factory=dict)
    learner: Mapping[str, Any] = field(default_factory=dict)  # such as the base model's commit
    last_round: int | None = None  # of a run whose problems ran out
    first_format: int = FORMAT


class Manifest(NamedTuple):
    config: Config
    given: Collection[str] = ()  # the keys that the user chose, where the preset set the others
    record: RunRecord = RunRecord()

    @classmethod
    def read(cls, file: Path) -> "Manifest":
        return _parse(file, file.read_bytes())

    @classmethod
    def of(cls, stored: dict[str, Any]) -> "Manifest":
        """From the JSON of any format so far."""
        stored = migrate.manifest(stored)
        settings = flatten(stored["config"])
        config = without_unused(build(config_class(settings["target"]), settings))
        files = [
            name.rpartition(":")[0] for name in (config.target, config.learner, config.teacher)
        ]
        if any(file.endswith(".py") and Path(file).name != file for file in files):
            raise ValueError("it names a file that is not the run's own copy")
        return cls(config, [*stored["given"]], RunRecord(**stored["record"]))

    def json(self) -> bytes:
        stored = {
            "format": FORMAT,
            "config": nest(settings_in_use(self.config)),
            "given": sorted(self.given),
            "record": asdict(self.record),
        }
        return (json.dumps(stored, indent=2) + "\n").encode()


@lru_cache(maxsize=1000)  # a run reads its config again for each round that it opens
def _parse(file: Path, data: bytes) -> Manifest:
    try:
        stored = json.loads(data)
        if stored["format"] <= FORMAT:
            return Manifest.of(stored)
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise InputError(f"{file} is damaged, or is not a run's config ({error})") from None
    raise InputError(f"{file} has format {stored['format']}; upgrade csi, which reads {FORMAT}")
