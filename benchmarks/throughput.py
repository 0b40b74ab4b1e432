"""Our transformer beside Hugging Face's Llama: python benchmarks/throughput.py [--device cuda]

Both get the same tokens, batch, threads and precision, and take turns, so that a busy machine
slows them alike. The Llama has our width, depth, heads and parameter count.
"""

import argparse
import statistics
import time
from collections.abc import Callable
from functools import partial
from random import Random

import torch
from timing import spread
from transformers import LlamaConfig, LlamaForCausalLM

from csi_theory.config.settings import resolve
from csi_theory.store.provenance import processor
from csi_theory.tasks import Addition
from neural.hardware import Hardware, choose_hardware
from neural.learner import Transformer

TASK = Addition()
Job = Callable[[], object]


class Pair:
    """Our learner on `digits`-digit addition, and a Llama to match."""

    def __init__(self, preset: str, digits: int, batch: int, hardware: Hardware) -> None:
        settings = {"train.seed_batch": batch, "train.seed_steps": 10**6}
        config = resolve("addition", {"preset": preset, **settings})
        rng = Random(0)
        self.problems = [TASK.sample(digits, rng) for _ in range(1000)]
        examples = [(x, TASK.solve(x)) for x in self.problems]
        self.ours = Transformer.new(config, TASK, examples, hardware)
        self._steps = iter(self.ours.fit([examples]))
        self.hardware, self.batch = hardware, batch

        codec, model = self.ours.codec, config.model
        texts = [codec.prompt(x) + codec.answer(x, label) for x, label in examples]
        self.tokens = torch.from_numpy(codec.encode(texts)).long().to(hardware.device)
        self.prompt_length = len(codec.prompt(self.problems[0]))
        # Llama has no learned positions; they are look-ups, so its MLP is not charged for them.
        inner = sum(p.numel() for p in self.ours.model.blocks.parameters() if p.dim() == 2)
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
        self.llama = LlamaForCausalLM(shape).to(hardware.device)
        self._adamw = torch.optim.AdamW(self.llama.parameters(), fused=True)

    def our_step(self) -> None:
        next(self._steps)

    def llama_step(self, pieces: int) -> None:
        for tokens in self.tokens[torch.randint(len(self.tokens), (self.batch,))].chunk(pieces):
            labels = tokens.clone()
            labels[:, : self.prompt_length] = -100
            with self.hardware.autocast():
                loss = self.llama(input_ids=tokens, labels=labels, use_cache=False).loss
            (loss / pieces).backward()
        torch.nn.utils.clip_grad_norm_(self.llama.parameters(), 1.0)
        self._adamw.step()
        self._adamw.zero_grad()

    def our_labels(self) -> None:
        """From problems to labels, so that encoding and reading count against us."""
        self.ours.predict(self.problems)

    def llama_labels(self, rows: int) -> None:
        length = self.tokens.shape[1] - self.prompt_length
        for prompts in self.tokens[:, : self.prompt_length].split(rows):
            with self.hardware.autocast():
                mask = torch.ones_like(prompts)
                self.llama.generate(prompts, attention_mask=mask, max_new_tokens=length)


def take_turns(jobs: list[Job], calls: int, repeats: int, cuda: bool) -> list[list[float]]:
    """Seconds a call, for each job and repeat, after one turn to warm up."""
    seconds: list[list[float]] = [[] for _ in jobs]
    for _ in range(repeats + 1):
        for job, times in zip(jobs, seconds, strict=True):
            began = time.perf_counter()
            for _ in range(calls):
                job()
            if cuda:
                torch.cuda.synchronize()
            times.append((time.perf_counter() - began) / calls)
    return [times[1:] for times in seconds]


def report(measure: str, ours: list[float], theirs: list[float], target: float) -> None:
    ratios = [a / b for a, b in zip(ours, theirs, strict=True)]
    verdict = "met" if statistics.median(ratios) >= target else "MISSED"
    print(f"{measure}\n  ours {spread(ours)}, against {spread(theirs)}")
    print(f"  ratio {spread(ratios, 2)}; target at least {target}: {verdict}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--repeats", type=int, default=7)
    options = parser.parse_args()
    hardware = choose_hardware(options.device, options.threads)
    cuda = hardware.device.type == "cuda"
    print(f"{hardware}, {processor()}; median (least to most) of {options.repeats} turns")
    square = torch.randn(*[8192 if cuda else 1024] * 2, device=hardware.device)

    def compare_training(name: str, pair: Pair, calls: int, target: float) -> None:
        # The Llama takes the batch whole or in four pieces, whichever suits it better.
        jobs = [
            pair.our_step,
            lambda: square @ square,
            *(partial(pair.llama_step, n) for n in (1, 4)),
        ]
        ours, product, *llamas = take_turns(jobs, calls, options.repeats, cuda)
        llama = min(llamas, key=statistics.median)
        rates = [[pair.batch / s for s in times] for times in (ours, llama)]
        report(f"training problems a second, {name}, batch {pair.batch}", *rates, target)
        flops = pair.ours.work.flops / pair.ours.work.steps
        achieved = [flops / s / 1e9 for s in ours]
        peak = [2 * len(square) ** 3 / s / 1e9 for s in product]
        report("  its GFLOP/s, against a large float32 matrix product", achieved, peak, 0.5)

    laptop = Pair("laptop", 23, 64, hardware)
    compare_training("laptop model, 23 digits", laptop, 10, 3)
    compare_training("laptop model, 200 digits", Pair("laptop", 200, 64, hardware), 1, 3)

    # Llama decodes at whichever batch size suits it best.
    jobs = [laptop.our_labels, *(partial(laptop.llama_labels, n) for n in (250, 1000))]
    ours, *llamas = take_turns(jobs, 1, options.repeats, cuda)
    rates = [[1000 / s for s in times] for times in (ours, min(llamas, key=statistics.median))]
    report("pseudo-labels a second, 23 digits, against generate with its cache", *rates, 3)

    paper = Pair("paper", 23, 256 if cuda else 32, hardware)
    compare_training("paper model, 23 digits", paper, 10 if cuda else 1, 1)


if __name__ == "__main__":
    main()
