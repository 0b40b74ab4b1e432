"""Whether two configs describe the same run, for resuming, borrowing, sweeps and figures alike."""

from collections.abc import Collection
from typing import Any

from csi_theory.config.keys import HASHES, Config
from csi_theory.config.schema import settings_of

BORROWED = ("seed_model_hash", "adder_hash")  # the marks of the models that a run has borrowed
SHOWN = 3

Differences = dict[str, tuple[Any, Any]]  # by key, the old value and the new


def comparable(config: Config, ignoring: Collection[str] = ()) -> tuple[tuple[str, Any], ...]:
    """The settings that count, in a form by which many runs can be grouped."""
    return tuple((key, value) for key, value in settings_of(config).items() if key not in ignoring)


def compare(old: Config, new: Config, ignoring: Collection[str] = ()) -> Differences:
    pairs = zip(comparable(old, ignoring), comparable(new, ignoring), strict=True)
    return {key: (before, after) for (key, before), (_, after) in pairs if before != after}


def compare_to_resume(stored: Config, new: Config, ignoring: Collection[str] = ()) -> Differences:
    """A stored run can be resumed with more rounds, but with no other change."""
    if new.rounds >= stored.rounds:
        ignoring = [*ignoring, "rounds"]
    return compare(stored, new, ignoring)


def describe(differences: Differences) -> str:
    phrases = [
        f"the {HASHES[key]} differs" if key in HASHES else f"{key} is {old!r}, not {new!r}"
        for key, (old, new) in differences.items()
    ]
    if len(phrases) > SHOWN:
        phrases[SHOWN:] = [f"and {len(phrases) - SHOWN} more"]
    return "; ".join(phrases)
