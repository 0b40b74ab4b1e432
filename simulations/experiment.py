"""Figure 5's experiment: ridge regression in Algorithm 1, from a noisy seed."""

from typing import Any

import numpy as np
from scipy.stats import sem, t
from threadpoolctl import threadpool_limits

from csi_theory.core.loop import Round, self_improve
from csi_theory.core.proposals import Problems
from csi_theory.core.streams import stream
from csi_theory.log import logger
from simulations.bitsum import AddSums, BitSum
from simulations.closed_forms import direct_accuracy, predicted_accuracies
from simulations.ridge import NoisySeed, RidgeLearner
from simulations.settings import RidgeSettings


def run_experiment(settings: RidgeSettings) -> list[dict[str, Any]]:
    """A row for each curve and round: the mean, its 95% interval, and the closed forms."""
    distinct = dict.fromkeys((eps, examples) for _, eps, examples in settings.curves)
    curves = {}
    with threadpool_limits(1):  # on matrices this small, threads only get in each other's way
        for number, (eps, examples) in enumerate(distinct, start=1):
            logger.info(f"curve {number} of {len(distinct)}: eps {eps:g}, {examples:,} examples")
            curves[eps, examples] = _curve(settings, eps, examples)
    return [{"panel": panel} | row for panel, eps, n in settings.curves for row in curves[eps, n]]


def one_repeat(settings: RidgeSettings, eps: float, examples: int, repeat: int) -> list[float]:
    """The seed's accuracy at its size, then the learner's at each round's new size."""
    task, learner = BitSum(), RidgeLearner(settings.penalty)
    rng = stream(settings.seed, "repeat", repeat)
    loop_seed, noise_seed, test_seed = (rng.getrandbits(63) for _ in range(3))
    seed_model = NoisySeed(eps, np.random.default_rng(noise_seed))
    test_rng = np.random.default_rng(test_seed)

    def accuracy(model: NoisySeed | RidgeLearner, size: int) -> float:
        bits = 2 * test_rng.integers(2, size=(settings.tests, size), dtype=np.int8) - 1
        return float(np.mean((model.sums(bits) >= 0) == (bits.sum(axis=1) >= 0)))

    x = task.sample(settings.seed_size, rng)
    events = self_improve(
        learner,
        AddSums(settings.parts, settings.cut),
        Problems(task.sample),
        [[(x, task.solve(x))]],  # never fitted: it tells the rule the seed's size
        [[size] for size in settings.sizes[1:]],
        quota=examples,
        seed=loop_seed,
        labeller=seed_model,
    )
    return [
        accuracy(seed_model, settings.seed_size),
        *(accuracy(learner, settings.sizes[e.number]) for e in events if isinstance(e, Round)),
    ]


def _curve(settings: RidgeSettings, eps: float, examples: int) -> list[dict[str, Any]]:
    scores = np.array([one_repeat(settings, eps, examples, r) for r in range(settings.repeats)])
    means = scores.mean(axis=0).tolist()
    margins = (t.ppf(0.975, settings.repeats - 1) * sem(scores)).tolist()
    direct = [direct_accuracy(size, eps) for size in settings.sizes]
    rule = AddSums(settings.parts, settings.cut)
    predicted = [direct[0], *predicted_accuracies(settings.sizes, eps, examples, rule)]
    rows = []
    for i, size in enumerate(settings.sizes):
        low, high = max(0.0, means[i] - margins[i]), min(1.0, means[i] + margins[i])
        found = {"mean": means[i], "low": low, "high": high}
        expected = {"direct": direct[i], "predicted": predicted[i]}
        accuracies = {key: x and round(x, 6) for key, x in (found | expected).items()}
        rows.append({"eps": eps, "examples": examples, "round": i, "size": size, **accuracies})
    return rows
