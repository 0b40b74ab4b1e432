"""The GPU tests, the benchmark, then the runs, all within a time limit. `make gpu` calls this.

It installs nothing. It stops before the limit, and the same command resumes. Each call leaves
results.tar.gz, with the logs and every run's tables but no weights.
"""

import argparse
import math
import os
import re
import shlex
import signal
import subprocess
import sys
import tarfile
import time
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
RUNS = "reproduce --preset paper --only 2 --jobs 4"  # the three tasks, and an adder
NEEDED = ("click", "filelock", "matplotlib", "rich", "safetensors", "scipy", "torch")
MARGIN_SECONDS = 15  # to stop the runs and to write the archive
STEP_SHARE = 1 / 6  # of a call: the most that each step before the runs may take
ARCHIVED = (".csv", ".json", ".log", ".md", ".txt")
ARCHIVE, SWEEP = "results.tar.gz", "sweep"
FAILED_RUN = re.compile(r"\[\d+/\d+\] (failed|stalled) ")  # in a sweep's progress
STOPPED = "stopped before the time limit; the same command resumes"
TRY_DEVICE = """
import sys, neural.hardware
try:
    print("device:", neural.hardware.choose_hardware(sys.argv[1]))
except ValueError as error:
    print("error:", error, file=sys.stderr)
    sys.exit(2)
"""


class Loan:
    """The time that is left, and the folder that remembers which steps are done."""

    def __init__(self, out: Path, minutes: float) -> None:
        self.out, self.seconds = out, 60 * minutes - MARGIN_SECONDS
        self.deadline = time.monotonic() + self.seconds
        paths = os.pathsep.join(filter(None, [str(ROOT), os.getenv("PYTHONPATH")]))
        compiled = {"TORCHINDUCTOR_CACHE_DIR": str(out / "compiled")}  # for the next call too
        self.environment = compiled | os.environ | {"PYTHONPATH": paths}

    def once(self, name: str, *arguments: object) -> str:
        """How the step ended, in this call or an earlier one. None may hold up a second call."""
        logs = {
            "done": self.out / f"{name}.txt",
            "failed": self.out / f"{name}-failed.txt",
            "too slow": self.out / f"{name}-too-slow.txt",
        }
        verdict = next((verdict for verdict, log in logs.items() if log.exists()), None)
        if verdict is None:
            print(f"{name}: running", flush=True)
            log, limit = self.out / f"{name}-unfinished.txt", STEP_SHARE * self.seconds
            with log.open("w") as output:
                try:
                    status = self.python(*arguments, output=output.fileno(), limit=limit)
                    verdict = "failed" if status else "done"
                except subprocess.TimeoutExpired:
                    verdict = "too slow"
            log = log.replace(logs[verdict])
            if verdict != "too slow":  # that log ends in the traceback of our own interrupt
                print(log.read_text(errors="replace")[-3000:])
        advice = "" if verdict == "done" else f"; delete {logs[verdict]} to try again"
        print(f"{name}: {verdict}{advice}", flush=True)
        return verdict

    def python(self, *arguments: object, output: int | None = None, limit: float = math.inf) -> int:
        """Its exit status. Raises TimeoutExpired once the time is up and all of it has stopped."""
        command = [sys.executable, *map(str, arguments)]
        left = min(self.deadline - time.monotonic(), limit)
        if left <= 0:
            raise subprocess.TimeoutExpired(command, 0)
        process = subprocess.Popen(
            command,
            env=self.environment,
            stdout=output,
            stderr=output,
            process_group=0,
            # In a shell's background, Ctrl-C is inherited as ignored.
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        )
        try:
            return process.wait(left)
        finally:
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGINT)
                with suppress(subprocess.TimeoutExpired):
                    process.wait(MARGIN_SECONDS / 2)
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
                process.wait()

    def archive(self) -> Path:
        patterns = ["*.txt", *(f"{SWEEP}/{p}" for p in ("*", "logs/*/*", "runs/*/*", "runs/*/*/*"))]
        files = sorted(f for p in patterns for f in self.out.glob(p) if f.suffix in ARCHIVED)
        partial = self.out / f"{ARCHIVE}.partial"
        with tarfile.open(partial, "w:gz") as archive:
            for file in (file for file in files if not file.name.startswith(".")):
                archive.add(file, Path("results", file.relative_to(self.out)), recursive=False)
        return partial.replace(self.out / ARCHIVE)


def train(loan: Loan, sweep: list[object]) -> int:
    """The exit status. Running out of time is no failure, and hides none."""
    log = loan.out / "runs.txt"
    with subprocess.Popen(["tee", "-i", log], stdin=subprocess.PIPE) as tee:
        assert tee.stdin
        with suppress(subprocess.TimeoutExpired):
            return loan.python(*sweep, output=tee.stdin.fileno())
    print(STOPPED)
    return int(bool(FAILED_RUN.search(log.read_text(errors="replace"))))


def work(loan: Loan, device: str, runs: list[str], compile: bool) -> int:
    on_gpu, where = device.startswith("cuda"), ["--device", device]
    sweep = ["-m", "csi_theory", *runs, "--out", loan.out / SWEEP, *where]
    # A slip in the command, or a device that is not there, shows before any time is spent.
    if status := loan.python(*sweep, "--status") or loan.python("-c", TRY_DEVICE, device):
        return status
    verdicts = []
    if find_spec("pytest"):
        tests = [ROOT / "tests/neural/test_devices.py", "-k", "(cuda or gpu) and not compiled"]
        verdicts.append(loan.once("tests", "-m", "pytest", "-q", "-p", "no:cacheprovider", *tests))
    else:
        print("tests: skipped, since pytest is not installed")
    measure = ["--preset=paper", *where, f"--repeats={7 if on_gpu else 1}"]
    verdicts.append(loan.once("benchmark", ROOT / "benchmarks/throughput.py", *measure))
    if compile:
        verdicts.append(loan.once("compiling", ROOT / "benchmarks/compiling.py", *where))
        sweep.append("--compile")
    print(f"runs: {'compiled' if compile else 'not compiled'}", flush=True)
    return train(loan, sweep) or int("failed" in verdicts)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=Path("out/gpu"))
    parser.add_argument("--minutes", type=float, default=30, help="the time limit; default: 30")
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--runs", default=RUNS, help=f"the words after csi; default: {RUNS}")
    parser.add_argument("--compile", choices=["yes", "no"], default="no", help="default: no")
    options = parser.parse_args()
    if not MARGIN_SECONDS < 60 * options.minutes < 10**8:
        parser.exit(2, f"error: the time limit must be above {MARGIN_SECONDS / 60} minutes\n")
    if missing := [name for name in NEEDED if not find_spec(name)]:
        parser.exit(2, f"error: {sys.executable} lacks {', '.join(missing)}\n")
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that it too leaves an archive

    out = options.out.expanduser().absolute()
    out.mkdir(parents=True, exist_ok=True)
    loan, status = Loan(out, options.minutes), 0
    try:
        status = work(loan, options.device, shlex.split(options.runs), options.compile == "yes")
    except subprocess.TimeoutExpired:
        print(STOPPED)
    except KeyboardInterrupt:
        status = 130
    print(f"archive: {loan.archive()}")
    return status


if __name__ == "__main__":
    sys.exit(main())
