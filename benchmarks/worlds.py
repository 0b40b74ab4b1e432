"""How often csi's numbers agree with a known truth: python benchmarks/worlds.py [WORLDS] [SEED]

It draws worlds as tests/worlds does, 1,000 by default, and uses every route in each. One world in
20 also compares two strategies over two seeds, and one in 50 runs all the checks. It exits with 1
if a number is further from the truth than chance explains, or is refused without cause.
"""

import logging
import os
import sys
import time
import traceback
from collections import Counter, defaultdict
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory

from timing import ROOT

sys.path.insert(0, str(ROOT))

from csi_theory.tables import aligned
from tests.worlds.ledger import Ledger
from tests.worlds.visit import Visit, hurried
from tests.worlds.world import World


def explore(visit, number):
    if number % 20:
        visit.train_and_judge()
    else:
        visit.train_and_judge(("filtered", "direct"), (0, 1))
    visit.certify_predictions()
    visit.certify_live_model()
    visit.judge_compose()
    if number % 50:
        visit.judge_check("--only=exact")
    else:
        visit.judge_check()


def print_table(title, heads, rows, alignment):
    print(f"\n{title}", *aligned([heads, *rows], alignment), sep="\n")


def report(ledger):
    judged, excused, refused, stated = defaultdict(Counter), defaultdict(Counter), Counter(), {}
    for (kind, outcome, allowed, cause), count in sorted(ledger.counts.items()):
        if outcome == "refused":
            refused[kind, cause] += count
        elif cause:
            excused[kind, cause][outcome] += count
        else:
            judged[kind][outcome] += count
            stated[kind] = f"{1 - allowed:.0%}" if allowed else "exact"

    def cells(counts):
        return (
            f"{counts.total():,}",
            f"{counts['held']:,}",
            f"{counts['held'] / counts.total():.1%}",
        )

    print_table(
        "Numbers given. A certificate's two bounds have 95% each, and so 90% together.",
        ["kind", "given", "held", "share", "stated"],
        [[kind, *cells(counts), stated[kind]] for kind, counts in judged.items()],
        "<>>>>",
    )
    print_table(
        "Numbers given although a stated condition fails. They are not counted above.",
        ["kind", "given", "held", "share", "condition"],
        [[kind, *cells(counts), cause] for (kind, cause), counts in excused.items()],
        "<>>><",
    )
    print_table(
        "Refusals. A certificate counts once the user has labelled all that it asks for.",
        ["kind", "refused", "cause"],
        [[kind, f"{count:,}", cause] for (kind, cause), count in refused.items()],
        "<><",
    )


def main(count=1000, seed=0):
    logging.disable()
    rng, ledger, faulty = Random(seed), Ledger(), 0
    with TemporaryDirectory() as home, hurried():
        os.environ["XDG_DATA_HOME"] = home
        for number in range(count):
            world = World.draw(rng)
            with TemporaryDirectory() as folder:
                try:
                    explore(Visit(world, Path(folder), ledger), number)
                except Exception:
                    ledger.fault("crash", traceback.format_exc(limit=-3))
            if ledger.faults:
                faulty += 1
                print(world, *dict.fromkeys(ledger.faults), sep="\n  ", flush=True)
                ledger.faults.clear()
    report(ledger)
    print(f"\nWorlds with a fault: {faulty} of {count:,}, with seed {seed}.")
    print(f"CPU seconds: {time.process_time():.0f}")
    return 1 if faulty else 0


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
