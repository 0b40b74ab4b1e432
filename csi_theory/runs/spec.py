"""All that a user asks of a run. Python, the command line and the workers of a sweep pass this."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from csi_theory.config.keys import settings_in_use
from csi_theory.config.schedule import write_range
from csi_theory.config.schema import flatten
from csi_theory.config.settings import Settings, read_toml
from csi_theory.core.contract import Rule, Task
from csi_theory.datasets.data_files import ROLES
from csi_theory.datasets.readers import FileFormat, read_format
from csi_theory.errors import InputError
from csi_theory.numerals import read_range
from csi_theory.paths import PathLike, Paths, to_path, to_paths
from csi_theory.store.manifest import Manifest

MODELS = ("learner", "teacher")  # the settings that may be Python objects


@dataclass(frozen=True)
class RunSpec:
    task: Task | PathLike | None  # or a TARGET, which names the rule too
    rule: Rule | None = None
    settings: Mapping[str, Any] = field(default_factory=dict)  # by dotted key
    repeated: Collection[str] = ()  # those that only repeat another run's preset
    files: Mapping[str, Sequence[Path]] = field(default_factory=lambda: dict.fromkeys(ROLES, ()))
    format: FileFormat = FileFormat()  # noqa: RUF009
    seed_model: Path | None = None  # the run that it is borrowed from
    replies: Path | None = None  # a teacher's cache, if it is not the run's own

    @classmethod
    def of(
        cls,
        task: Task | PathLike | None,
        rule: Rule | None = None,
        *,
        labelled: Paths = None,
        unlabelled: Paths = None,
        test: Paths | Mapping[str, Any] = None,
        columns: str | Sequence[str] | None = None,
        encoding: str | None = None,
        config: PathLike | Mapping[str, Any] | None = None,
        seed_model: PathLike | None = None,
        **keywords: Any,
    ) -> "RunSpec":
        """From the arguments of `improve`. A keyword that is None is left out."""
        if isinstance(test, Mapping):
            keywords["test"], test = test, None
        chosen = {key: value for key, value in keywords.items() if value is not None}
        models = {key: chosen.pop(key) for key in MODELS if key in chosen}
        chosen = flatten(chosen) | models
        if isinstance(config, str | Path):
            in_file, repeated = _read_settings(to_path(config), chosen)
        else:
            in_file, repeated = flatten(config or {}), set()
        settings = in_file | chosen
        if "seed_sizes" in settings:
            settings["seed_sizes"] = write_range(_read_sizes(settings["seed_sizes"]))
        files = dict(zip(ROLES, map(to_paths, (labelled, unlabelled, test)), strict=True))
        origin = to_path(seed_model) if seed_model else None
        format = read_format(columns, encoding)
        return cls(task, rule, settings, repeated - chosen.keys(), files, format, origin)


def _read_sizes(sizes: Any) -> range:
    if isinstance(sizes, list | tuple) and sizes and all(type(size) is int for size in sizes):
        consecutive = range(sizes[0], sizes[-1] + 1)
        sizes = consecutive if [*consecutive] == [*sizes] else sizes
    return read_range(sizes, "seed_sizes")


def _read_settings(file: Path, chosen: Settings) -> tuple[Settings, set[str]]:
    """Those of a TOML file or of a run's config.json, and the keys that no user chose."""
    if file.suffix.lower() != ".json":
        return flatten(read_toml(file)), set()
    config, given, record = Manifest.read(file)
    if chosen.get("preset", config.preset) != config.preset:
        raise InputError(
            f"{file} sets every key, so its preset, {config.preset}, cannot be changed"
        )
    settings = settings_in_use(config)
    if "revision" in record.learner:
        settings["pretrained.revision"] = record.learner["revision"]
    return settings, settings.keys() - given
