"""Our transformer beside Hugging Face's Llama: python benchmarks/throughput.py [--device cuda]

Both get the same tokens, batch, threads and precision, and take turns, so that a busy machine
slows them alike. The Llama has our width, depth, heads and parameter count. Without the package
transformers, ours is measured alone.
"""

import argparse
import statistics
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from importlib.util import find_spec
from random import Random

import torch
from timing import spread

from csi_theory.runs.build import build
from csi_theory.runs.spec import RunSpec
from csi_theory.store.provenance import processor
from neural.hardware import Hardware, choose_hardware
from neural.learner import Transformer

Job = Callable[[], object]


class Ours:
    """Our learner on `digits`-digit addition."""

    def __init__(self, preset: str, digits: int, batch: int, hardware: Hardware) -> None:
        settings = {"preset": preset, "train.seed_batch": batch, "train.seed_steps": 10**6}
        experiment, rng = build(RunSpec("addition", settings=settings)), Random(0)
        task, text = experiment.dataset.task, experiment.dataset.formatter
        self.problems = [task.sample(digits, rng) for _ in range(1000)]
        self.examples = [(x, task.solve(x)) for x in self.problems]
        self.learner = Transformer.new(experiment.config, text, self.examples, hardware)
        self._steps, self.batch = iter(self.learner.fit([self.examples])), batch

    def step(self) -> None:
        next(self._steps)

    def loss(self) -> float:
        group = self.learner.encode_rounds([self.examples])[0][0]
        return self.learner.forward(group.tokens[: self.batch].long(), group.layout).loss.item()

    def labels(self) -> None:
        """From problems to labels, so that encoding and reading count against us."""
        self.learner.predict(self.problems)


class Llama:
    """To match one of ours."""

    def __init__(self, ours: Ours) -> None:
        from transformers import LlamaConfig, LlamaForCausalLM

        codec, model = ours.learner.codec, ours.learner.config.model
        self.hardware, self.batch = ours.learner.hardware, ours.batch
        texts = [codec.prompt(x) + codec.answer(x, label) for x, label in ours.examples]
        self.tokens = torch.from_numpy(codec.encode(texts)).long().to(self.hardware.device)
        self.prompt_length = len(codec.prompt(ours.problems[0]))
        # Llama has no learned positions; they are look-ups, so its MLP is not charged for them.
        inner = sum(p.numel() for p in ours.learner.model.blocks.parameters() if p.dim() == 2)
        hidden = round((inner / model.layers - 4 * model.width**2) / (3 * model.width))
        shape = LlamaConfig(
            vocab_size=len(codec.alphabet),
            hidden_size=model.width,
            intermediate_size=hidden,
            num_hidden_layers=model.layers,
            num_attention_heads=model.heads,
            bos_token_id=None,
            eos_token_id=None,
        )
        self.model = LlamaForCausalLM(shape).to(self.hardware.device)
        self._adamw = torch.optim.AdamW(self.model.parameters(), fused=True)

    def step(self, pieces: int) -> None:
        rows = torch.randint(len(self.tokens), (self.batch,), device=self.tokens.device)
        for tokens in self.tokens[rows].chunk(pieces):
            labels = tokens.clone()
            labels[:, : self.prompt_length] = -100
            with self.hardware.autocast():
                loss = self.model(input_ids=tokens, labels=labels, use_cache=False).loss
            (loss / pieces).backward()
        torch.nn.utils.clip_grad_norm_(self.model.parameters(), 1.0)
        self._adamw.step()
        self._adamw.zero_grad()

    def labels(self, rows: int) -> None:
        length = self.tokens.shape[1] - self.prompt_length
        for prompts in self.tokens[:, : self.prompt_length].split(rows):
            with self.hardware.autocast():
                mask = torch.ones_like(prompts)
                self.model.generate(prompts, attention_mask=mask, max_new_tokens=length)


def take_turns(
    jobs: list[Job], calls: int, repeats: int, device: torch.device
) -> list[list[float]]:
    """Seconds a call, for each job and repeat, after one turn to warm up and to compile."""
    seconds: list[list[float]] = [[] for _ in jobs]
    for _ in range(repeats + 1):
        for job, times in zip(jobs, seconds, strict=True):
            began = time.perf_counter()
            for _ in range(calls):
                job()
            if device.type != "cpu":
                torch.accelerator.synchronize(device)
            times.append((time.perf_counter() - began) / calls)
    return [times[1:] for times in seconds]


def report(measure: str, ours: list[float], rivals: list[list[float]]) -> None:
    """Against the best of `rivals`, if there is one."""
    if not rivals:
        print(f"{measure}\n  ours {spread(ours)}", flush=True)
        return
    theirs = max(rivals, key=statistics.median)
    ratios = [a / b for a, b in zip(ours, theirs, strict=True)]
    print(f"{measure}\n  ours {spread(ours)}, against {spread(theirs)}")
    print(f"  ratio {spread(ratios, 2)}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--repeats", type=int, default=7)
    parser.add_argument("--preset", choices=["laptop", "paper"], help="measure this model alone")
    parser.add_argument("--compile", action="store_true", help="the paper model compiled, too")
    options = parser.parse_args()
    hardware = choose_hardware(options.device, options.threads)
    torch.set_num_threads(options.threads)  # for the rivals too
    cuda, has_llama = hardware.device.type == "cuda", find_spec("transformers") is not None
    print(f"{hardware}, {processor()}; median (least to most) of {options.repeats} turns")
    precision = torch.bfloat16 if hardware.bf16 else torch.float32
    square = torch.randn(*[8192 if cuda else 1024] * 2, device=hardware.device, dtype=precision)

    def rates(jobs: list[Job], calls: int, amount: int) -> list[list[float]]:
        turns = take_turns(jobs, calls, options.repeats, hardware.device)
        return [[amount / seconds for seconds in times] for times in turns]

    def compare_training(name: str, ours: Ours, calls: int) -> None:
        jobs: list[Job] = [ours.step, lambda: square @ square]
        if has_llama:  # it takes the batch whole or in four pieces, whichever suits it better
            llama = Llama(ours)
            jobs += [partial(llama.step, pieces) for pieces in (1, 4)]
        steps, products, *rivals = rates(jobs, calls, 1)
        own, *llamas = ([ours.batch * rate for rate in each] for each in (steps, *rivals))
        report(f"training problems a second, {name}, batch {ours.batch}", own, llamas)
        flops = ours.learner.work.flops / ours.learner.work.steps
        achieved = [flops * rate / 1e9 for rate in steps]
        peak = [2 * len(square) ** 3 * rate / 1e9 for rate in products]
        kind = str(precision).removeprefix("torch.")
        report(f"  its GFLOP/s, against a large {kind} matrix product", achieved, [peak])

    if options.preset != "paper":
        laptop = Ours("laptop", 23, 64, hardware)
        compare_training("laptop model, 23 digits", laptop, 10)
        compare_training("laptop model, 200 digits", Ours("laptop", 200, 64, hardware), 1)
        jobs: list[Job] = [laptop.labels]
        if has_llama:  # it decodes at whichever batch size suits it best
            llama = Llama(laptop)
            jobs += [partial(llama.labels, rows) for rows in (250, 1000)]
        own, *llamas = rates(jobs, 1, len(laptop.problems))
        report("pseudo-labels a second, 23 digits, against generate with its cache", own, llamas)

    if options.preset != "laptop":
        ways = {"": hardware}
        if options.compile:
            ways[" compiled"] = replace(hardware, compile=True)
        for way, where in ways.items():
            paper = Ours("paper", 23, 256 if cuda else 32, where)
            compare_training(f"paper model{way}, 23 digits", paper, 10 if cuda else 1)


if __name__ == "__main__":
    main()
