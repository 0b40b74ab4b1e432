"""Hashes of what short runs store, for each task, strategy, source of data and kind of learner.

Run it before and after a change that should not alter results, on one machine, and compare.
Arguments select the lines that contain one of them, as in `python benchmarks/hashes.py cups hf:`.
It uses the command line alone, so PYTHONPATH can point it at the checkout of a release.
hashes.txt holds the output of the last release.
"""

import gzip
import hashlib
import json
import runpy
import shutil
import string
import sys
import tempfile
from contextlib import chdir, redirect_stdout
from functools import cache
from pathlib import Path
from random import Random

from csi_theory.cli.main import csi

EXAMPLES = Path(__file__).resolve().parents[1] / "examples"
SHORT = "--preset=smoke --device=cpu --set=test.problems=5 --set=test.slice_problems=0"
SHORT += " --set=train.steps=10 --set=data.examples=50"
FILES = "--labelled={0}/labelled.jsonl --unlabelled={0}/unlabelled.jsonl --test={0}/test.jsonl"
PRETRAINED = "--strategy=unfiltered --seed-sizes=3..4 --step=1 --rounds=1"
PRETRAINED += " --set=data.seed_examples=40 --set=train.seed_steps=60 --set=train.seed_rate=0.01"

# The first run of each target lends its seed model to the others.
SHARING_A_SEED = {
    "addition": [
        "--strategy=filtered",
        "--strategy=unfiltered",
        "--strategy=direct",
        "--strategy=agreement --step=3 --rounds=1",
        "--set=propose=join",
        "--set=propose=join --strategy=unfiltered",
    ],
    "run-length": [
        "--strategy=filtered",
        "--strategy=unfiltered",
        "--strategy=direct",
        "--strategy=agreement",
        "--set=propose=join",
        "--set=rule.merge=true --set=rule.cut=unbalanced",
    ],
    "multiplication": [
        "--adder=exact",
        "--adder={addition}",
        "--adder={addition} --strategy=unfiltered",
        "--adder=exact --strategy=direct",
    ],
    "reverse.py": ["--strategy=filtered", "--strategy=unfiltered", "--strategy=direct"],
    "cups.py": ["--strategy=filtered", "--strategy=direct"],
}
# A semicolon separates commands that run one after the other in the same directory.
ON_THEIR_OWN = [
    f"reverse.py {FILES.format('reverse')}",
    f"reverse.py {FILES.format('reverse')} --strategy=direct",
    f"cups.py {FILES.format('cups')}",
    "reverse.py --set=voters=3 --rounds=1",
    "reverse.py --learner=learner.py:Pointer",
    "reverse.py --rounds=1; reverse.py --rounds=2",
    f"reverse.py --learner=hf:llama {PRETRAINED}",
    f"reverse.py --learner=hf:t5 {PRETRAINED}",
]


def write_files(name, task_class, sizes):
    """Write an example's problems to data files, with no problem in two of them."""
    task, rng, seen = runpy.run_path(f"{name}.py")[task_class](), Random(0), set()
    Path(name).mkdir()
    for role, (smallest, largest, count) in sizes.items():
        drawn = [task.sample(rng.randint(smallest, largest), rng) for _ in range(count)]
        problems = [x for x in dict.fromkeys(drawn) if x not in seen]
        seen.update(problems)
        rows = [{"problem": x, "label": task.solve(x)} for x in problems]
        if role == "unlabelled":
            rows = [{"problem": x} for x in problems]
        Path(name, f"{role}.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))


@cache
def write_models():
    """Write a tiny causal model and a tiny encoder-decoder, with random weights."""
    import torch
    import transformers as hf
    from tokenizers import Tokenizer, decoders, models

    tokens = ["<pad>", "</s>", "<unk>", *string.ascii_lowercase, " ", "="]
    letters = Tokenizer(models.BPE({t: i for i, t in enumerate(tokens)}, [], unk_token="<unk>"))
    letters.decoder = decoders.Fuse()
    tokeniser = hf.PreTrainedTokenizerFast(
        tokenizer_object=letters, pad_token="<pad>", eos_token="</s>", unk_token="<unk>"
    )
    shared = {"vocab_size": len(tokens), "eos_token_id": 1, "bos_token_id": 1}
    llama = {"hidden_size": 32, "intermediate_size": 32, "num_attention_heads": 2}
    llama |= {"num_hidden_layers": 1, "initializer_range": 0.2}
    t5 = {"d_model": 32, "d_kv": 16, "d_ff": 32, "num_layers": 1, "num_heads": 2}
    torch.manual_seed(0)
    built = {
        "llama": hf.LlamaForCausalLM(hf.LlamaConfig(**shared, **llama)),
        "t5": hf.T5ForConditionalGeneration(hf.T5Config(**shared, **t5, decoder_start_token_id=0)),
    }
    for name, model in built.items():
        model.save_pretrained(name)
        tokeniser.save_pretrained(name)


def first_run(target):
    return run(f"{target} {SHARING_A_SEED[target][0]}")


@cache
def run(line):
    """Run the commands of one line, after the runs that they borrow from; return the directory."""
    out = Path(tempfile.mkdtemp(dir="."))
    if "hf:" in line:
        write_models()
    for command in line.split("; "):
        target, _, flags = command.partition(" ")
        if flags in SHARING_A_SEED.get(target, [])[1:]:
            flags += f" --seed-model={first_run(target)}"
        if "{addition}" in flags:
            flags = flags.format(addition=first_run("addition"))
        with redirect_stdout(sys.stderr):
            words = f"run {target} {SHORT} {flags} --out={out}".split()
            csi.main(words, standalone_mode=False)
    return out


def hashes(out):
    last = max(out.glob("round-*"))
    model = [file for file in sorted(last.rglob("*")) if file.suffix in (".safetensors", ".pt")]
    examples = sorted(out.glob("round-*/examples.json.gz"))
    assert model and len(examples) > 1, f"{out} holds no model that was trained on its own labels"
    contents = [
        b"".join(file.read_bytes() for file in model),
        b"".join(gzip.decompress(file.read_bytes()) for file in examples),
        (out / "counts.csv").read_bytes(),
        (out / "metrics.csv").read_bytes(),
    ]
    return [hashlib.sha256(data).hexdigest()[:12] for data in contents]


def main(wanted):
    lines = [f"{target} {flags}" for target, runs in SHARING_A_SEED.items() for flags in runs]
    for name in ("reverse.py", "cups.py", "learner.py"):
        shutil.copy(EXAMPLES / name, name)
    apart = {"labelled": (3, 6, 1500), "unlabelled": (7, 10, 300), "test": (5, 10, 60)}
    overlapping = {"labelled": (1, 5, 1500), "unlabelled": (4, 9, 300), "test": (4, 9, 60)}
    write_files("reverse", "Reverse", apart)
    write_files("cups", "Cups", overlapping)
    print("weights      examples     counts       metrics      run")
    for line in lines + ON_THEIR_OWN:
        if not wanted or any(word in line for word in wanted):
            print(*hashes(run(line)), line, flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        main(sys.argv[1:])
