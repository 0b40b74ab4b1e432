"""Settings by dotted key: from a file, over a preset, and beside those of a stored run."""

import json
import tomllib
from collections.abc import Collection, Mapping
from dataclasses import asdict
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from csi_theory.config.keys import HASHES, Config
from csi_theory.config.schedule import read_range, write_range
from csi_theory.config.schema import build, flatten, settings_of
from csi_theory.errors import InputError
from csi_theory.text import decode

FORMAT = 3
FIXED = "fixed."  # a preset's keys that apply only without early stopping
NEVER_INHERITED = ("target", "preset", "learner", "strategy", "seed", *HASHES)

Settings = dict[str, Any]


class StoredConfig(NamedTuple):
    """A config.json."""

    config: Config
    given: Collection[str]  # the keys that the user set, where the preset set the others
    id: str = ""  # each of the run's rounds carries it; empty if the run began before format 3

    @classmethod
    def read(cls, file: Path) -> "StoredConfig":
        return cls._parse(file, file.read_bytes())

    @classmethod
    @lru_cache(maxsize=1000)  # a run reads its config again for each round that it opens
    def _parse(cls, file: Path, data: bytes) -> "StoredConfig":
        try:
            stored = json.loads(data)
            if stored["format"] <= FORMAT:
                config = build(Config, flatten(stored["config"]))
                return cls(config, [*stored.get("given", [])], str(stored.get("id", "")))
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise InputError(f"{file} is damaged, or is not a run's config ({error})") from None
        raise InputError(f"{file} has format {stored['format']}; upgrade csi, which reads {FORMAT}")

    def json(self) -> bytes:
        stored = {"format": FORMAT, "config": asdict(self.config), "given": sorted(self.given)}
        if self.id:
            stored["id"] = self.id
        return (json.dumps(stored, indent=2) + "\n").encode()

    def inherited(self, config: Config, given: Collection[str]) -> Settings:
        """The stored settings that only a change of preset has altered in `config`."""
        ours, theirs = settings_of(config), settings_of(self.config)
        if any(ours[key] != theirs[key] for key in ("target", "preset", "learner", "strategy")):
            return {}
        chosen = {*given, *self.given, *NEVER_INHERITED}
        if not self.config.beside_hash:  # format 1 did not keep what a task reads from its folder
            chosen -= {"beside_hash"}
        return {k: v for k, v in theirs.items() if k not in chosen and v != ours[k]}


def read_toml(file: Path) -> dict[str, Any]:
    try:
        # Numbers stay as they were typed, since 2.000 may be meant as two thousand.
        return tomllib.loads(decode(file.read_bytes()), parse_float=str)
    except OSError as error:
        raise InputError(f"{file}: {error.strerror}") from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"{file} is not valid TOML: {error}") from None


def read_settings(file: Path) -> tuple[Settings, Collection[str]]:
    """The settings of a TOML file or a run's config.json, and which of them a user chose."""
    if file.suffix.lower() != ".json":
        settings = flatten(read_toml(file))
        return settings, list(settings)
    stored = StoredConfig.read(file)
    return {k: v for k, v in settings_of(stored.config).items() if k not in HASHES}, stored.given


def build_config(preset: Mapping[str, Any], settings: Mapping[str, Any]) -> Config:
    """`settings` over `preset`, without those parts of it that make sense only beside others."""
    asked = build(Config, settings)
    fixed = {key.removeprefix(FIXED): preset[key] for key in preset if key.startswith(FIXED)}
    preset = {key: preset[key] for key in preset if not key.startswith(FIXED)}
    seed_sizes = read_range(asked.seed_sizes if "seed_sizes" in settings else preset["seed_sizes"])
    if seed_sizes != read_range(preset["seed_sizes"]):
        preset["start"] = 0
    if asked.strategy in ("direct", "agreement", "oracle") or asked.rule.carry:
        preset["propose"] = "cut"
    if "train.steps" in settings or "train.seed_steps" in settings:
        preset["train.patience"] = 0  # steps that are asked for are taken
    patience = (
        asked.train.patience if "train.patience" in settings else preset.get("train.patience")
    )
    if not patience:
        preset |= fixed
    return build(Config, {**preset, **settings, "seed_sizes": write_range(seed_sizes)})
