"""Two gloo processes that meet on 127.0.0.1, against one.

Importing torch costs more than these runs do, so most processes are forked from one that has it,
and get the variables that torchrun would set. One test uses torchrun itself.
"""

import json
import multiprocessing
import os
import signal
import socket
import string
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path

import pytest

from csi_theory import open_run
from csi_theory.store.directory import RunDirectory

ROOT = Path(__file__).parents[2]
LOOPBACK = {"GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo"}
MINUTE = 60
# Five rows are uneven shares, and the seed's single row leaves a share empty.
SETTINGS = {
    **{"strategy": "oracle", "seed_sizes": "3..4", "step": 1, "rounds": 1},
    **{"data.seed_examples": 20, "data.examples": 30, "test.problems": 7},
    **{"train.groups": 1, "train.seed_batch": 1, "train.batch": 5, "train.patience": 4},
    **{"train.seed_steps": 6, "train.steps": 8, "train.hard_share": 0.5},
}
SMALL = {"preset": "smoke", "model.width": 16, "train.warmup": 1}
SMALL |= {"train.seed_rate": 0.02, "train.rate": 0.02}  # so that tokens differ in their losses
GROUPS = {"train.groups": 3, "train.seed_batch": 3, "train.batch": 9}
# Labels of one size differ in length, so a row's weight in the loss depends on the whole batch.
TASK = """
from csi_theory import Rule, Task

class Consonants(Task):
    def sample(self, size, rng):
        return "".join(rng.choices("abcde", k=size))

    def solve(self, x):
        return "f" + x.replace("a", "").replace("e", "")

class Halves(Rule):
    def split(self, x, rng):
        return [x[:2], x[2:]]

    def combine(self, parts, labels):
        return labels[0] + labels[1][1:]
"""
# It runs before the command. Each process notes the rows that it trains on and answers.
WATCHED = """
import importlib.util, os, signal, time
from csi_theory.runs import recorder, run
from neural.learner import Transformer

learners = [Transformer]
if importlib.util.find_spec("peft"):
    from neural.pretrained.learner import FineTuned
    learners.append(FineTuned)

def noting(method):
    def noted(self, rows, *more):
        print(method.__name__, len(rows), file=notes, flush=True)
        return method(self, rows, *more)
    noted.__name__ = method.__name__
    return noted

for cls in learners:
    cls.training_loss, cls._answers = noting(cls.training_loss), noting(cls._answers)
run._draw = lambda out: None
recorder.CHECKPOINT_SECONDS = 0
os.fsync = lambda descriptor: None

def at_step(rank, step, act):
    update, steps = Transformer._update, iter(range(1, 1000))
    def _update(self, *arguments):
        if os.environ.get("RANK", "0") == str(rank) and next(steps) == step:
            act()
        return update(self, *arguments)
    Transformer._update = _update

def kill():
    os.kill(os.getpid(), signal.SIGKILL)
"""
PROCESS = """
import os, sys
os.environ.update(variables)
for descriptor, name in ((1, "out"), (2, "err")):
    os.dup2(os.open(f"{log}.{name}", os.O_WRONLY | os.O_CREAT), descriptor)
notes = open(f"{log}.notes", "w")
exec(script)
sys.argv = ["csi", *arguments]
from csi_theory.cli.main import main
main()
"""


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return str(server.getsockname()[1])


def command(target, out, settings):
    keys = [f"--set={key}={value}" for key, value in (SETTINGS | settings).items()]
    return ["run", str(target), "--device=cpu", f"--out={out}", *keys]


class Ended:
    def __init__(self, statuses, logs):
        self.statuses = statuses
        self.out, self.err, self.notes = (
            [log.with_suffix(suffix).read_text() for log in logs]
            for suffix in (".out", ".err", ".notes")
        )

    def rows(self, method):
        """By process."""
        lines = ([line.split() for line in notes.splitlines()] for notes in self.notes)
        return [sum(int(rows) for name, rows in own if name == method) for own in lines]


@pytest.fixture(scope="module")
def launch(tmp_path_factory):
    context = multiprocessing.get_context("forkserver")
    modules = ["csi_theory.api.training", "neural.committee", "neural.pretrained.learner"]
    modules += [f"transformers.models.{name}.modeling_{name}" for name in ("gpt2", "t5")]
    context.set_forkserver_preload([*modules, "neural.distributed", "torch._dynamo"])

    def start(count, arguments, script=""):
        folder, processes = tmp_path_factory.mktemp("logs"), []
        shared = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": free_port(), **LOOPBACK}
        shared |= {"WORLD_SIZE": str(count), "XDG_DATA_HOME": os.environ["XDG_DATA_HOME"]}
        logs = [folder / str(rank) for rank in range(count)]
        with ExitStack() as stack:
            for rank, log in enumerate(logs):
                names = {"log": log, "arguments": arguments, "script": WATCHED + script}
                names["variables"] = shared | {"RANK": str(rank), "LOCAL_RANK": str(rank)}
                processes.append(context.Process(target=exec, args=[PROCESS, names]))
                processes[-1].start()
                stack.callback(processes[-1].kill)
            deadline = time.monotonic() + MINUTE
            for process in processes:
                process.join(deadline - time.monotonic())
            return Ended([process.exitcode for process in processes], logs)

    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TORCH_CPP_LOG_LEVEL", "ERROR")  # `main` sets it before torch is imported
        patch.setenv("PYTHONPATH", str(ROOT))
        yield start


@pytest.fixture(scope="module")
def task(tmp_path_factory):
    file = tmp_path_factory.mktemp("task") / "consonants.py"
    file.write_text(TASK)
    return file


@pytest.fixture(scope="module")
def alone(launch, task, tmp_path_factory):
    out = tmp_path_factory.mktemp("alone")
    assert launch(1, command(task, out, SMALL)).statuses == [0]
    return out


def tiny_model(folder, causal):
    pytest.importorskip("peft")
    import torch
    import transformers as hf
    from tokenizers import Tokenizer, decoders, models

    tokens = ["<pad>", "</s>", "<unk>", *string.ascii_lowercase, " ", "="]
    backend = Tokenizer(models.BPE({t: i for i, t in enumerate(tokens)}, [], unk_token="<unk>"))
    backend.decoder = decoders.Fuse()
    hf.PreTrainedTokenizerFast(tokenizer_object=backend, eos_token="</s>").save_pretrained(folder)
    shared = {"vocab_size": len(tokens), "eos_token_id": 1, "bos_token_id": 1}
    shared |= {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
    torch.manual_seed(0)
    if causal:
        model = hf.GPT2LMHeadModel(hf.GPT2Config(**shared))
    else:
        model = hf.T5ForConditionalGeneration(
            hf.T5Config(**shared, d_ff=16, d_kv=8, num_decoder_layers=1)
        )
    model.save_pretrained(folder)
    return f"hf:{folder}"


def assert_same_run(one, two):
    one, two = RunDirectory(one), RunDirectory(two)
    assert one.rounds() == two.rounds() == 2
    for number in range(2):
        assert one.written_examples(number) == two.written_examples(number)
        ours, theirs = one.tables(number), two.tables(number)
        assert len(ours["training"]) > 1
        for our_row, their_row in zip(ours["training"], theirs["training"], strict=True):
            assert their_row == our_row | {"loss": pytest.approx(our_row["loss"], rel=1e-4)}
        for name in ("metrics", "mistakes", "counts"):
            assert ours[name] == theirs[name]
        for key in ("steps", "examples_seen", "tokens", "flops"):
            assert ours["rounds"][0][key] == theirs["rounds"][0][key]


@pytest.mark.parametrize("kind", ["voters", "causal with LoRA", "encoder-decoder in full"])
def test_two_processes_share_the_work_and_make_the_run_of_one(launch, task, tmp_path, kind):
    if kind == "voters":
        settings = SMALL | GROUPS | {"voters": 2}
    else:
        settings = {"learner": tiny_model(tmp_path / "base", "causal" in kind), "train.rate": 0.01}
        settings |= {"pretrained.lora_rank": 2 if "LoRA" in kind else 0}
    one, two = (launch(n, command(task, tmp_path / str(n), settings)) for n in (1, 2))
    assert (one.statuses, two.statuses) == ([0], [0, 0]), two.err
    assert_same_run(tmp_path / "1", tmp_path / "2")
    assert two.out[0] and two.out[1] == two.err[1] == ""
    assert sum(two.rows("_answers")) == sum(one.rows("_answers"))
    for method in ("training_loss", "_answers"):
        assert max(two.rows(method)) < 0.7 * sum(one.rows(method))


def test_labels_are_those_of_one_process(launch, adder, tmp_path):
    """A model that answers well shows whether the answers come back in their order."""
    for count in (1, 2):
        arguments = ["run", "addition", "--preset=smoke", "--device=cpu", "--rounds=1"]
        arguments += [f"--seed-model={adder}", "--set=train.steps=1", f"--out={tmp_path}/{count}"]
        assert launch(count, arguments).statuses == [0] * count
    one, two = (RunDirectory(tmp_path / name) for name in "12")
    assert len(one.written_examples(1)) > 100
    assert one.written_examples(1) == two.written_examples(1)
    assert one.tables(0)["metrics"] == two.tables(0)["metrics"]


@pytest.mark.parametrize(
    ("script", "cause", "resumed_by"),
    [
        ("at_step(1, 9, kill)", "process 1 was killed", 1),
        ("at_step(1, 9, lambda: 1 / 0)", "ZeroDivisionError", 2),
        ("at_step(0, 9, lambda: 1 / 0)", "ZeroDivisionError", 1),
    ],
)
def test_a_failure_ends_all_with_one_cause(
    launch, task, alone, tmp_path, script, cause, resumed_by
):
    arguments = command(task, tmp_path, SMALL)
    ended = launch(2, arguments, script)
    assert all(ended.statuses)
    assert ended.err[0].count(cause) == 1 and "gloo" not in ended.err[0] and not ended.err[1]
    resumed = launch(resumed_by, arguments)
    assert "resumes from its checkpoint" in resumed.err[0]
    assert_same_run(alone, tmp_path)


def test_a_kill_is_noticed_while_the_other_process_is_busy(launch, task, tmp_path):
    busy = "\nTransformer._update = lambda *_: time.sleep(999)"
    busy += "\nTransformer._update.__name__ = '_update'"
    for rank in (0, 1):
        ended = launch(2, command(task, tmp_path, SMALL), f"{busy}\nat_step({rank}, 1, kill)")
        assert (ended.statuses[rank], ended.statuses[1 - rank]) == (-signal.SIGKILL, 1)


def test_the_teacher_is_asked_once(launch, task, tmp_path):
    teacher = tmp_path / "teacher.py"
    teacher.write_text(
        "class Teacher:\n"
        "    def predict(self, problems):\n"
        "        print(*(f'asked {x}' for x in problems), sep='\\n')\n"
        "        return ['f' + x.replace('a', '').replace('e', '') for x in problems]\n"
    )
    settings = SMALL | {"teacher": f"{teacher}:Teacher", "rounds": 0}
    ended = launch(2, command(task, tmp_path / "run", settings))
    assert ended.statuses == [0, 0], ended.err
    asked = [line for line in ended.err[0].splitlines() if line.startswith("asked")]
    assert len(asked) == len(set(asked)) > 10
    assert ended.err[1] == ended.out[1] == ""


def test_what_cannot_be_divided_is_refused_in_one_line(launch, task, tmp_path):
    (tmp_path / "own.py").write_text("class Own: pass")
    run = ["run", str(task), f"--out={tmp_path / 'run'}"]
    for arguments, cause in (
        ([*run, f"--learner={tmp_path / 'own.py'}:Own"], "own.py:Own"),
        ([*run, "--device=cuda:0"], "cuda:0"),
        (["check", str(task)], "csi run"),
    ):
        ended = launch(2, arguments)
        assert ended.statuses == [2, 1]
        (line,) = "".join(ended.err + ended.out).splitlines()
        assert cause in line
    assert not (tmp_path / "run").exists()


def test_torchrun_resumes_on_two_nodes_what_one_process_began(launch, task, alone, tmp_path):
    arguments = command(task, tmp_path, SMALL)
    assert launch(1, arguments, "at_step(0, 3, kill)").statuses == [-signal.SIGKILL]
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nnodes=2", "--nproc-per-node=1"]
    torchrun += ["--master-addr=127.0.0.1", f"--master-port={free_port()}"]
    with ExitStack() as stack:
        nodes = []
        for rank in (0, 1):
            words = [*torchrun, f"--node-rank={rank}", "-m", "csi_theory", *arguments, "--json"]
            options = {"cwd": ROOT, "env": os.environ | LOOPBACK, "stdout": subprocess.PIPE}
            nodes.append(stack.enter_context(subprocess.Popen(words, **options)))
            stack.callback(nodes[-1].terminate)
        first, second = (node.communicate(timeout=5 * MINUTE)[0] for node in nodes)
    assert [node.returncode for node in nodes] == [0, 0]
    assert json.loads(first) and not second
    assert_same_run(alone, tmp_path)
    assert open_run(tmp_path).predict(["abc"]) == open_run(alone).predict(["abc"])


def test_a_single_process_imports_nothing_for_several(launch, task, tmp_path):
    script = "sys.modules['neural.distributed'] = None"
    assert launch(1, command(task, tmp_path, SMALL | {"rounds": 0}), script).statuses == [0]
