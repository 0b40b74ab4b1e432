"""Settings by dotted key: from a TOML file, and over a preset."""

import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from csi_theory.config.keys import Config, settings_in_use
from csi_theory.config.schedule import write_range
from csi_theory.config.schema import build
from csi_theory.errors import InputError
from csi_theory.numerals import read_range
from csi_theory.text import decode

FIXED = "fixed."  # a preset's keys that apply only without early stopping
HELPER = "helper."  # those for the run that trains a rule's helper model

Settings = dict[str, Any]


def read_toml(file: Path) -> dict[str, Any]:
    try:
        # Numbers stay as they were typed, since 2.000 may be meant as two thousand.
        return tomllib.loads(decode(file.read_bytes()), parse_float=str)
    except OSError as error:
        raise InputError(f"{file}: {error.strerror}") from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"{file} is not valid TOML: {error}") from None


def under(prefix: str, settings: Mapping[str, Any]) -> Settings:
    """The settings whose keys begin with `prefix`, without it."""
    return {key.removeprefix(prefix): settings[key] for key in settings if key.startswith(prefix)}


def build_config(
    preset: Mapping[str, Any], settings: Mapping[str, Any], cls: type[Config] = Config
) -> Config:
    """`settings` over `preset`, without those parts of it that make sense only beside others."""
    asked = build(cls, settings)
    fixed = under(FIXED, preset)
    preset = {key: preset[key] for key in preset if not key.startswith((FIXED, HELPER))}
    seed_sizes = read_range(settings.get("seed_sizes", preset["seed_sizes"]), "seed_sizes")
    if write_range(seed_sizes) != preset["seed_sizes"]:
        preset["start"] = 0
    if asked.strategy in ("direct", "agreement", "oracle"):
        preset["propose"] = "cut"
    if asked.model.codec in ("words", "characters") and "model.codec" in settings:
        preset["data.words"] = asked.model.codec == "words"
    layered = build(cls, {**preset, **settings})
    if layered.data.words and layered.model.codec == "characters":
        preset["model.codec"] = "words"
    if "train.steps" in settings or "train.seed_steps" in settings:
        preset["train.patience"] = 0  # steps that are asked for are taken
    if not build(cls, {**preset, **settings}).train.patience:
        preset |= fixed
    return build(cls, {**preset, **settings, "seed_sizes": write_range(seed_sizes)})


def without_unused(config: Config) -> Config:
    """With the defaults in place of the settings that have no effect, as it is read back."""
    return build(type(config), settings_in_use(config))
