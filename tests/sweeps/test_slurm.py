"""Against a real, private, one-node Slurm on loopback. Debian: slurmctld slurmd slurm-client."""

import os
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

import pytest

pytest.importorskip("submitit")

CONFIG = """
ClusterName=csi-test
SlurmctldHost={host}(127.0.0.1)
SlurmctldPort={ports[0]}
SlurmdPort={ports[1]}
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
AuthInfo=socket={home}/munge.socket,cred_expire=5
SlurmUser=root
StateSaveLocation={home}/state
SlurmdSpoolDir={home}/spool
SlurmctldPidFile={home}/slurmctld.pid
SlurmdPidFile={home}/slurmd.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
MailProg=/bin/true
SlurmdParameters=config_overrides
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=sched_interval=1,batch_sched_delay=0
PreemptType=preempt/partition_prio
PreemptMode=REQUEUE
KillWait=1
MessageTimeout=3
ReturnToService=2
NodeName={host} NodeAddr=127.0.0.1 CPUs=1
PartitionName=low Nodes={host} PriorityTier=1 Default=YES
PartitionName=urgent Nodes={host} PriorityTier=2
"""


def ask(*command):
    return subprocess.run(command, capture_output=True, text=True, timeout=60).stdout.split()


def stop(daemon):
    daemon.terminate()
    try:
        daemon.wait(10)
    except subprocess.TimeoutExpired:
        daemon.kill()
        daemon.wait()


def until(condition, seconds):
    deadline = time.monotonic() + seconds
    while not (met := condition()) and time.monotonic() < deadline:
        time.sleep(0.2)
    return met


@pytest.fixture(scope="module", autouse=True)
def cluster():
    if not all(map(shutil.which, ("munged", "slurmctld", "slurmd", "sbatch"))):
        pytest.skip("Slurm is not installed")
    if os.geteuid():
        pytest.skip("slurmd needs root")
    host = socket.gethostname().partition(".")[0]
    try:  # the daemons listen on the address of the host's name
        address = socket.gethostbyname(socket.gethostname())
    except OSError:
        address = None
    if address != "127.0.0.1":
        pytest.skip("the host's name is not 127.0.0.1, so Slurm would not stay on loopback")

    with ExitStack() as stack:
        home = Path(stack.enter_context(tempfile.TemporaryDirectory()))  # short, for the socket
        with socket.create_server((address, 0)) as a, socket.create_server((address, 0)) as b:
            ports = a.getsockname()[1], b.getsockname()[1]
        for name in ("state", "spool"):
            (home / name).mkdir()
        (home / "munge.key").touch(0o600)
        (home / "munge.key").write_bytes(os.urandom(128))
        (home / "slurm.conf").write_text(CONFIG.format(host=host, ports=ports, home=home))
        stack.enter_context(pytest.MonkeyPatch.context()).setenv("SLURM_CONF", f"{home}/slurm.conf")
        log = stack.enter_context((home / "log").open("w"))

        def start(*command):
            # `timeout` ends the daemon even if pytest is killed.
            daemon = subprocess.Popen(["timeout", "600", *command], stdout=log, stderr=log)
            stack.callback(stop, daemon)

        files = [f"--{name}-file={home}/munge.{name}" for name in ("key", "pid", "seed")]
        start("munged", "--foreground", "--force", f"--socket={home}/munge.socket", *files)
        assert until((home / "munge.socket").exists, 20), (home / "log").read_text()
        start("slurmctld", "-D")
        start("slurmd", "-D")
        ready = until(lambda: "idle" in ask("sinfo", "--noheader", "--format=%T"), 60)
        assert ready, (home / "log").read_text()
        yield home
        ask("scancel", "--user=root")
        until(lambda: not ask("squeue", "--noheader"), 30)


def test_a_run_resumes_after_preemption_and_after_its_time_limit(project, monkeypatch):
    (project.path / "hold").touch()
    with monkeypatch.context() as outer:  # as within another job, or from a shell's profile
        outer.setenv("SBATCH_TIMELIMIT", "3")
        outer.setenv("SLURM_NTASKS", "2")
        outer.setenv("SQUEUE_STATES", "COMPLETED")
        sweep = project.launch("--partition", "low", "--minutes", "10", "--sbatch", "comment=hello")
    project.wait(lambda: len(project.parked()) == 1)  # in the middle of round 2
    job, comment, limit = ask("squeue", "--noheader", "--format=%i %k %l")
    assert (comment, limit) == ("hello", "10:00")

    ask("sbatch", "--partition=urgent", "--output=/dev/null", "--wrap=true")
    project.wait(lambda: len(project.parked()) == 2)
    assert len(project.alive()) == 1
    ask("scancel", "--signal=USR2", job)  # what Slurm sends just before the limit
    project.wait(lambda: not project.alive())
    (project.path / "hold").unlink()

    assert sweep.wait(120) == 0, project.output()
    assert project.attempts()["reverse/base"] == [0, 2, 2]
    assert "reverse/base" in (project.out / "results.csv").read_text()


def test_a_cancelled_job_is_a_failure_and_a_killed_sweep_leaves_no_job(project):
    (project.path / "hold-at-once").touch()
    project.write("seed = [0, 1, 2]")
    sweep = project.launch("--partition", "low")
    project.wait(project.parked)
    ask("scancel", *ask("squeue", "--noheader", "--states=RUNNING", "--format=%i"))
    project.wait(lambda: "blocked" in project.output())
    assert "Slurm ended it unfinished" in project.output()
    assert len(ask("squeue", "--noheader", "--format=%i")) == 2
    sweep.kill()
    project.wait(lambda: not ask("squeue", "--noheader") and not project.alive(), 30)
    assert not (project.out / "logs/slurm/orders").exists()


def test_a_controller_that_does_not_answer_is_waited_for(csi, project, cluster, monkeypatch):
    controller, said = int((cluster / "slurmctld.pid").read_text()), []

    def say(line):
        said.append(line)
        if "squeue fails" in line:
            os.kill(controller, signal.SIGCONT)

    monkeypatch.setattr("csi_theory.log.logger.warning", say)
    monkeypatch.setattr("csi_theory.sweeps.slurm.RETRY_SECONDS", 0)
    monkeypatch.setattr("csi_theory.sweeps.slurm.PAUSE_SECONDS", 0.5)
    project.write("rounds = [0]")
    os.kill(controller, signal.SIGSTOP)
    try:
        result = csi("sweep", project.file, "--out", project.out, "--partition", "low")
    finally:
        os.kill(controller, signal.SIGCONT)
    assert result.status == 0 and project.attempts() == {"reverse/rounds=0": [0]}
    assert any("takes no job now" in line and "timed out" in line for line in said)


def test_an_unknown_partition_is_refused_in_one_line(csi, project):
    result = csi("sweep", project.file, "--out", project.out, "--partition", "absent")
    assert result.status == 2 and "partition" in result.err.splitlines()[-1]
