"""A round of T5-small in one process and in two: python benchmarks/distributed.py [STEPS [BATCH]]

It downloads T5-small, and needs two idle cores. Each process has one thread. Both runs borrow one
seed model, then label, train (80 steps of 64 examples, by default) and score.
"""

import json
import os
import socket
import sys
import tempfile
from pathlib import Path

from timing import Cost, python

RUN = "-m csi_theory run examples/words.py --config examples/words.toml --device cpu"
RUN += " --learner hf:google-t5/t5-small --set train.patience=0"


def torchrun(count: int, out: Path, *flags: str) -> list[Cost]:
    """Each process's cost. Torchrun starts this file, which measures the command as its child."""
    with socket.create_server(("127.0.0.1", 0)) as server:
        meeting = ["--master-addr=127.0.0.1", f"--master-port={server.getsockname()[1]}"]
    python(
        "-m", "torch.distributed.run", *meeting, f"--nproc-per-node={count}", __file__, out, *flags
    )
    return [Cost(*json.loads(Path(f"{out}.{rank}").read_text())) for rank in range(count)]


def measure_one_process(out: str, *flags: str) -> None:
    cost = python(*RUN.split(), f"--out={out}", *flags)
    Path(f"{out}.{os.environ['RANK']}").write_text(json.dumps(cost))


def compare(steps: str = "80", batch: str = "64") -> None:
    os.environ["OMP_NUM_THREADS"] = "1"
    os.environ["GLOO_SOCKET_IFNAME"] = "lo0" if sys.platform == "darwin" else "lo"
    seconds, commands, memory = {}, {}, {}
    with tempfile.TemporaryDirectory() as folder:
        seed = Path(folder, "seed")
        python(*RUN.split(), "--rounds=0", f"--out={seed}")
        flags = [f"--seed-model={seed}", "--rounds=1"]
        flags += [f"--set=train.steps={steps}", f"--set=train.batch={batch}"]
        for count in (1, 2):
            out = Path(folder, str(count))
            costs = torchrun(count, out, *flags)
            tables = json.loads((out / "round-01" / "tables.json").read_text())
            (summary,) = tables["rounds"]
            seconds[count], commands[count] = summary["seconds"], costs[0].wall
            memory[count] = max(cost.megabytes for cost in costs)
            print(
                f"{count} process(es): the round takes {seconds[count]:.1f} s"
                f" ({summary['cpu_seconds']:.1f} CPU s in the first), and its last loss is"
                f" {tables['training'][-1]['loss']:.4f}; the command takes {commands[count]:.1f} s"
            )
            for rank, cost in enumerate(costs):
                print(
                    f"  process {rank}: {cost.cpu:.1f} CPU s, {cost.megabytes:,.0f} MB", flush=True
                )
    print(
        f"two processes: the round is {seconds[1] / seconds[2]:.2f} times as fast and the command"
        f" {commands[1] / commands[2]:.2f}; each has at most {memory[2] / memory[1]:.2f} times the"
        " memory"
    )


if __name__ == "__main__":
    (measure_one_process if "LOCAL_RANK" in os.environ else compare)(*sys.argv[1:])
