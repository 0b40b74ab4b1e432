"""Formats 1 to 3 as format 4. No other code knows of them, and reading changes no file."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from csi_theory.config.keys import Config
from csi_theory.config.schema import flatten, nest, settings_of
from csi_theory.store.storage import Files, Tables
from csi_theory.tasks import BUILT_IN, config_class
from csi_theory.text import normalise

FORMAT = 4
RETIRED_FILES = ("origin.txt",)  # of a round or a checkpoint
HASHES = {
    "source_hash": "task",
    "beside_hash": "task",
    "data_hash": "data",
    "learner_hash": "learner",
    "seed_model_hash": "seed_model",
    "adder_hash": "helper",
}
# Each with the values that mean what every run now does.
RETIRED_KEYS = {
    "test.rare_sizes": (False, True),
    "data.times_table": (False, True),
    "pretrained.cpu_bf16": (False, True),
    "pretrained.merge_adapter": (False, True),
    "train.ema_decay": (0, "0.0"),
}


def manifest(stored: dict[str, Any]) -> dict[str, Any]:
    """The JSON of a config.json. A key that was not yet there has its default."""
    if stored["format"] == FORMAT:
        return stored
    old = flatten(stored["config"])
    old["data.words"] = old.get("model.codec") == "words"
    hashes: dict[str, str] = {}
    for key, name in HASHES.items():
        if old.get(key):
            hashes[name] = hashes.get(name, "") + old[key]
    learner = {}
    if old.get("learner", "").startswith("hf:"):
        learner["revision"] = old["pretrained.revision"]
        learner["merge_adapter"] = old.get("pretrained.merge_adapter", False)
    known = settings_of(config_class(old["target"])())
    return {
        "format": FORMAT,
        "config": nest({key: old[key] for key in old if key in known}),
        "given": [key for key in stored.get("given", []) if key in known],
        "record": {"hashes": hashes, "learner": learner, "first_format": stored["format"]},
    }


def settings(given: Mapping[str, Any], cls: type[Config]) -> dict[str, Any]:
    """A TOML file from --dry-run used to list the keys of all tasks, and keys that are now gone."""
    idle: dict[str, tuple[Any, ...]] = dict(RETIRED_KEYS)
    own = settings_of(cls())
    for spec in BUILT_IN.values():
        usual = settings_of(spec.config())
        idle |= {key: (usual[key],) for key in usual if key not in own}
    return {key: value for key, value in given.items() if value not in idle.get(key, ())}


def tables(merged: Tables) -> Tables:
    """Tests used to be unseen, except at the sizes that were trained whole."""
    whole = {row["size"] for row in merged["sizes"] if row["trained_whole"]}
    for row in (*merged["metrics"], *merged["curve"], *merged["inference"]):
        if row["unseen_total"] is None:
            row["unseen_correct"] = 0 if row["size"] in whole else row["correct"]
            row["unseen_total"] = 0 if row["size"] in whole else row["total"]
    return merged


def optimiser_names(muon_stacks: int, adam_groups: Sequence[int]) -> dict[str, str]:
    """Today's name for each old one. The transformer's checkpoints used to number these tensors.

    `adam_groups` holds the number of parameters in each of AdamW's groups.
    """
    names = [f"{i}.momentum" for i in range(muon_stacks)]
    first = 0
    for count in adam_groups:
        for kind in ("exp_avg", "exp_avg_sq", "step"):
            names += [f"{first + i}.{kind}" for i in range(count)]
        first += count
    return {f"optimiser.{number}": f"optimiser.{name}" for number, name in enumerate(names)}


def pretrained_notes(
    notes: Mapping[str, Any], causal: bool, chat: bool, stated_start: int | None, pad: int
) -> dict[str, Any]:
    """The notes of a Hugging Face model's weights, which used to lack `chat` and `start`.

    An encoder-decoder then had no chat template, and began from padding for want of a start token.
    """
    start = pad if stated_start is None and not causal else stated_start
    return {"chat": chat and causal, "start": start, **notes}


def had_other_tests(first_format: int) -> bool:
    """Earlier formats scored each problem once, and only if it was reserved from training."""
    return first_format < 4


def changed_data(kept: Files, new: Files, first_format: int) -> list[str]:
    """The names of the data files that differ from a run's copies.

    A copy used to lack the repeats, and the problems that a labelled or test file holds too.
    """
    names = [name for name in {**kept, **new} if kept.get(name) != new.get(name)]
    if first_format == FORMAT:
        return names
    changed = []
    for name in names:
        before, after = _labels(kept.get(name, b"")), _labels(new.get(name, b""))
        elsewhere = {text for other in new.keys() - {name} for text in _labels(new[other])}
        is_part = before and before.items() <= after.items()
        if not is_part or after.keys() - before.keys() - elsewhere:
            changed.append(name)
    return changed


def _labels(copy: bytes) -> dict[str, str]:
    rows = map(json.loads, copy.splitlines())
    return {normalise(row["problem"]): normalise(row.get("label", "")) for row in rows}
