"""Whether two runs have the same settings, for resuming, borrowing, sweeps and figures alike."""

from collections.abc import Collection, Mapping
from typing import Any

from csi_theory.config.keys import Config, settings_in_use

SHOWN = 3

Differences = dict[str, tuple[Any, Any]]  # by key, the old value and the new


def comparable(config: Config, ignoring: Collection[str] = ()) -> tuple[tuple[str, Any], ...]:
    """The settings that count, in a form by which many runs can be grouped."""
    return tuple(pair for pair in settings_in_use(config).items() if pair[0] not in ignoring)


def differences(old: Mapping[str, Any], new: Mapping[str, Any]) -> Differences:
    """Among the keys that both have."""
    return {key: (old[key], new[key]) for key in old if key in new and old[key] != new[key]}


def describe(found: Differences) -> str:
    phrases = [f"{key} is {old!r}, not {new!r}" for key, (old, new) in found.items()]
    if len(phrases) > SHOWN:
        phrases[SHOWN:] = [f"and {len(phrases) - SHOWN} more"]
    return "; ".join(phrases)
