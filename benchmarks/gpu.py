"""The GPU tests, the benchmark, then the runs, all within a time limit. `make gpu` calls this.

It installs nothing. It stops before the limit, and the same command goes on. Each call leaves
results.tar.gz, with the logs and every run's tables but no weights.
"""

import argparse
import os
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
RUNS = "reproduce --preset paper --only 2 --jobs 3"  # one labels while another trains
NEEDED = ("click", "filelock", "matplotlib", "rich", "safetensors", "scipy", "torch")
MARGIN_SECONDS = 15  # to stop the runs and to write the archive
ARCHIVED = (".csv", ".json", ".log", ".md", ".txt")
ARCHIVE, SWEEP = "results.tar.gz", "sweep"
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
        self.out, self.deadline = out, time.monotonic() + 60 * minutes - MARGIN_SECONDS
        paths = os.pathsep.join(filter(None, [str(ROOT), os.getenv("PYTHONPATH")]))
        compiled = {"TORCHINDUCTOR_CACHE_DIR": str(out / "compiled")}  # for the next call too
        self.environment = compiled | os.environ | {"PYTHONPATH": paths}

    def once(self, name: str, *arguments: object) -> bool:
        """Whether the step passed, in this call or an earlier one. A failed one is not repeated."""
        passed, failed = self.out / f"{name}.txt", self.out / f"{name}-failed.txt"
        if not (passed.exists() or failed.exists()):
            print(f"{name}: running", flush=True)
            with (log := self.out / f"{name}-unfinished.txt").open("w") as output:
                status = self.python(*arguments, output=output.fileno())
            print(log.replace(failed if status else passed).read_text(errors="replace")[-3000:])
        verdict = "done" if passed.exists() else f"FAILED; delete {failed} to try again"
        print(f"{name}: {verdict}", flush=True)
        return passed.exists()

    def python(self, *arguments: object, output: int | None = None) -> int:
        """Its exit status. Raises TimeoutExpired once the time is up and all of it has stopped."""
        command = [sys.executable, *map(str, arguments)]
        if (left := self.deadline - time.monotonic()) <= 0:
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
        with tarfile.open(partial := self.out / f"{ARCHIVE}.partial", "w:gz") as archive:
            for file in (file for file in files if not file.name.startswith(".")):
                archive.add(file, Path("results", file.relative_to(self.out)), recursive=False)
        return partial.replace(self.out / ARCHIVE)


def work(loan: Loan, device: str, runs: list[str]) -> int:
    on_gpu, where = device.startswith("cuda"), ["--device", device]
    sweep = ["-m", "csi_theory", *runs, "--out", loan.out / SWEEP, *where]
    # A slip in the command, or a device that is not there, shows before any time is spent.
    if status := loan.python(*sweep, "--status") or loan.python("-c", TRY_DEVICE, device):
        return status
    tested = True
    if find_spec("pytest"):
        tests = [ROOT / "tests/neural/test_devices.py", "-k", "cuda or gpu"]
        tested = loan.once("tests", "-m", "pytest", "-q", "-p", "no:cacheprovider", *tests)
    else:
        print("tests: skipped, since pytest is not installed")
    measure = ["--preset=paper", *where, "--compile" if on_gpu else "--repeats=1"]
    measured = loan.once("benchmark", ROOT / "benchmarks/throughput.py", *measure)
    if on_gpu and tested and measured:
        sweep.append("--compile")
    elif on_gpu:
        print("the runs go without --compile, since a step before them failed", flush=True)
    return loan.python(*sweep) or int(not (tested and measured))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=Path("out/gpu"))
    parser.add_argument("--minutes", type=float, default=30, help="the time limit; default: 30")
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--runs", default=RUNS, help=f"the words after csi; default: {RUNS}")
    options = parser.parse_args()
    if not MARGIN_SECONDS < 60 * options.minutes < 10**8:
        parser.exit(2, f"error: the time limit must be above {MARGIN_SECONDS / 60} minutes\n")
    if missing := [name for name in NEEDED if not find_spec(name)]:
        parser.exit(2, f"error: {sys.executable} lacks {', '.join(missing)}\n")
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that it too leaves an archive

    (out := options.out.expanduser().absolute()).mkdir(parents=True, exist_ok=True)
    loan, status = Loan(out, options.minutes), 0
    try:
        status = work(loan, options.device, shlex.split(options.runs))
    except subprocess.TimeoutExpired:
        print("stopped before the time limit; the same command goes on")
    except KeyboardInterrupt:
        status = 130
    print(f"archive: {loan.archive()}")
    return status


if __name__ == "__main__":
    sys.exit(main())
