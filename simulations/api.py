"""`simulate` and `trials`. They load numpy and matplotlib only when they are called."""

import json
from dataclasses import asdict
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any

from csi_theory.errors import InputError
from csi_theory.log import logger
from csi_theory.numerals import Number, read_whole
from csi_theory.tables import csv_bytes
from simulations.settings import read_settings

if TYPE_CHECKING:
    from simulations.results import Simulated, Trials


def simulate(out: str | Path | None = None, **settings: Any) -> "Simulated":
    """Simulate Figure 5, where ridge regression improves on a noisy seed.

    Args:
        out: a folder for the data and the figure; by default nothing is written.
        settings: the flags of `csi simulate`, such as eps=[0.1, 0.2] or repeats=10.

    Returns:
        The result, with a row for each curve and round.

    Raises:
        InputError: if a setting is unknown or outside its range.
    """
    chosen = read_settings(settings)
    from paper_figs.simulation import draw_simulation
    from simulations.experiment import run_experiment
    from simulations.results import Simulated

    folder = Path(out).expanduser() if out else None
    if folder:
        folder.mkdir(parents=True, exist_ok=True)
    if any(size % 2 == 0 for size in chosen.sizes):
        logger.warning("at even sizes a sum can be 0, and ridge gets about half of such ties wrong")
    rows = run_experiment(chosen)
    versions = {name: version(name) for name in ("numpy", "scipy", "scikit-learn")}
    record = json.dumps({"settings": asdict(chosen), "versions": versions}, indent=2) + "\n"
    if folder:
        (folder / "simulation.csv").write_bytes(csv_bytes(rows))
        (folder / "simulation.json").write_text(record, encoding="utf-8")
        logger.info(f"Figure 5: {draw_simulation(folder)}")
    return Simulated(chosen, json.loads(record) | {"rows": rows})


def trials(out: str | Path | None = None, *, trials: Number = 1000, seed: int = 0) -> "Trials":
    """Test the bounds against simulated runs of empirical risk minimisation (ERM).

    Args:
        out: a folder for the data and the pictures; by default nothing is written.
        trials: the runs of ERM for each rate.
        seed: the random seed.

    Returns:
        The result, with a row for each case, target error and bound.

    Raises:
        InputError: if `trials` is outside 1 to 20,000, or `out` holds other work.
    """
    from paper_figs.theory import TRIALS, read_trial
    from simulations.bound_trials import CASES, TrialSettings, many_rounds, one_round
    from simulations.results import Trials
    from simulations.trials_erm import HYPOTHESES, POINTS

    count = read_whole(trials, "--trials", 1, 20_000)
    chosen = TrialSettings(count, read_whole(seed, "--seed", 0, 2**32 - 1))
    kind = {"kind": "csi trials", "hypotheses": HYPOTHESES, "points": POINTS}
    record = json.dumps(kind | asdict(chosen), indent=2) + "\n"
    folder = Path(out).expanduser() if out else None
    if folder:
        _claim(folder, record.encode())
    single = []
    for case in CASES:
        logger.info(f"one round: {case}")
        single += [row for alpha in chosen.alphas for row in one_round(chosen, case, alpha)]
    logger.info("many rounds")
    chained = [row for eps in chosen.seed_errors for row in many_rounds(chosen, eps)]
    if folder:
        (folder / "one_round.csv").write_bytes(csv_bytes(single, floats=".6g"))
        (folder / "many_rounds.csv").write_bytes(csv_bytes(chained, floats=".6g"))
        for name in TRIALS:
            logger.info(f"picture: {read_trial(name, folder).save(folder / name)}")
    return Trials(json.loads(record), single, chained)


def _claim(out: Path, settings: bytes) -> None:
    """Take a folder that is empty or holds this same trial; anything else is somebody's work."""
    file = out / "settings.json"
    out.mkdir(parents=True, exist_ok=True)
    same_trial = file.is_file() and file.read_bytes() == settings
    if any(out.iterdir()) and not same_trial:
        raise InputError(f"--out: {out} holds other files or other settings; choose a new folder")
    file.write_bytes(settings)
