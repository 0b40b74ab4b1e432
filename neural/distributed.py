"""One run in the processes that torchrun starts.

The first process runs the command as it would alone. Only it draws problems, calls the user's code,
asks the teacher and touches the run's folder. The others hold replicas of its models, and do their
share of each call that it broadcasts, so no two processes can disagree about what comes next.
"""

import logging
import os
import signal
import sys
import time
import traceback
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import nullcontext, suppress
from dataclasses import replace
from datetime import timedelta
from functools import partial
from itertools import count
from threading import Lock, Thread
from typing import Any, NoReturn, TypeVar
from weakref import WeakKeyDictionary

import torch
import torch.distributed as dist
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel

from csi_theory.errors import RunError
from csi_theory.extras import importing
from csi_theory.learners import processes
from neural.batches import Batch
from neural.codecs.base import Layout
from neural.hardware import Hardware, choose_hardware
from neural.trainer import Trainer

T = TypeVar("T")
Outcome = tuple[str, int]  # what to print on standard error, and the exit status

TO_MEET = timedelta(seconds=45)  # torchrun starts the processes together, once all nodes are there
FOREVER = timedelta(days=3650)  # the others may wait for days while the first asks a teacher
GRACE_SECONDS = 2  # for news of the failure that broke a collective to arrive


class Loss(nn.Module):
    """DDP wants a module that holds the trained weights and is called for the loss."""

    def __init__(self, weights: Iterable[Tensor]) -> None:
        super().__init__()
        self.weights = nn.ParameterList(weights)

    def forward(self, loss: Callable[[], Tensor]) -> Tensor:
        return loss()


class Distributed(processes.Processes):
    def __init__(self) -> None:
        self.rank, self.count = dist.get_rank(), dist.get_world_size()
        self.local_rank = int(os.environ["LOCAL_RANK"])
        self._calls = dist.new_group(timeout=FOREVER)
        self._gradients: Any = None  # its backend depends on the device
        self._new_numbers = count()
        self._numbers: WeakKeyDictionary[Trainer, int] = WeakKeyDictionary()  # in the first process
        self._replicas: dict[int, Trainer] = {}  # in the others
        self._parallel: WeakKeyDictionary[Trainer, DistributedDataParallel] = WeakKeyDictionary()

    def everywhere(self, function: Callable[[], T]) -> T:
        self._tell("_call", function)
        return function()

    def each(self, method: Any, *arguments: Any) -> Any:
        self._tell("_call_replica", self._number(method.__self__), method.__name__, arguments)
        return method(*arguments)

    def divide(self, method: Any, items: Sequence[Any], *more: Any) -> list[Any]:
        self._tell("_divide_replica", self._number(method.__self__), method.__name__, items, more)
        results: list[Any] = [None] * len(items)
        for rank, share in enumerate(self._do_share(method, items, more)):
            results[rank :: self.count] = share
        return results

    def backward(self, learner: Trainer, batch: Batch) -> Tensor:
        if learner not in self._parallel:
            self._parallel[learner] = DistributedDataParallel(
                Loss(learner.weights.values()),
                process_group=self._gradients,
                find_unused_parameters=True,  # such as an expert that no token was routed to
                gradient_as_bucket_view=True,
            )
        parallel, total = self._parallel[learner], torch.zeros((), device=learner.hardware.device)
        # A process without rows must still take part, so it trains on one that has no weight.
        shares = list(self._shares(batch, learner.padding)) or [(batch[0][0][:1], batch[0][1], 0)]
        for number, (tokens, layout, weight) in enumerate(shares, start=1):
            with nullcontext() if number == len(shares) else parallel.no_sync():
                loss = weight * parallel(partial(learner.training_loss, tokens, layout))
                (self.count * loss).backward()  # DDP takes the mean of the processes' gradients
            total += loss.detach()
        dist.all_reduce(total, group=self._gradients)
        return total

    def _shares(self, batch: Batch, padding: int) -> Iterator[tuple[Tensor, Layout, float]]:
        """This process's rows of each group, and their weight in the whole batch's loss."""
        dealt = 0  # the rows go round like cards, so that small groups reach every process
        for tokens, layout in batch:
            own = slice((self.rank - dealt) % self.count, None, self.count)
            dealt += len(tokens)
            targets = tokens[:, layout.prompt_length :] != padding
            if len(tokens[own]):
                yield tokens[own], layout, int(targets[own].sum()) / int(targets.sum()) / len(batch)

    def _number(self, learner: Trainer) -> int:
        """The learner's name in the other processes, which get their replicas at its first use."""
        if learner not in self._numbers:
            number = self._numbers[learner] = next(self._new_numbers)
            in_use = set(self._numbers.values())
            self._tell("_replicate", number, in_use, learner.replica(), learner.hardware)
            self._connect(learner.hardware)
        return self._numbers[learner]

    def _connect(self, hardware: Hardware) -> None:
        dist.barrier(self._calls)  # loading a model may take longer than NCCL would wait
        if self._gradients is None:
            backend = "nccl" if hardware.device.type == "cuda" else "gloo"
            self._gradients = dist.new_group(backend=backend)

    def close(self) -> None:
        self._tell("_disconnect")
        self._disconnect()

    def _disconnect(self) -> None:
        """NCCL may hang unless the processes leave together."""
        self._parallel.clear()
        if self._gradients is not None:
            dist.destroy_process_group(self._gradients)
        dist.barrier(self._calls)

    def _do_share(self, method: Any, items: Sequence[Any], more: Sequence[Any]) -> Any:
        """The first process gets every share's results."""
        own = items[self.rank :: self.count]
        shares = [None] * self.count if self.rank == 0 else None
        dist.gather_object(method(own, *more) if own else [], shares, dst=0, group=self._calls)
        return shares

    def _tell(self, name: str, *arguments: Any) -> None:
        """Have the other processes call a method of this class."""
        dist.broadcast_object_list([(name, arguments)], src=0, group=self._calls)

    def serve(self) -> NoReturn:
        with importing("neural"):
            while True:
                message: list[Any] = [None]
                dist.broadcast_object_list(message, src=0, group=self._calls)
                getattr(self, message[0][0])(*message[0][1])

    def _call(self, function: Callable[[], object]) -> None:
        function()

    def _call_replica(self, number: int, name: str, arguments: Sequence[Any]) -> None:
        getattr(self._replicas[number], name)(*arguments)

    def _divide_replica(self, number: int, name: str, items: Sequence[Any], more: Any) -> None:
        self._do_share(getattr(self._replicas[number], name), items, more)

    def _replicate(
        self, number: int, in_use: set[int], make: Callable[[Hardware], Trainer], first: Hardware
    ) -> None:
        self._replicas = {n: replica for n, replica in self._replicas.items() if n in in_use}
        hardware = replace(first, device=choose_hardware(first.device.type).device)
        torch.set_num_threads(hardware.threads)
        self._replicas[number] = make(hardware)
        self._connect(hardware)


class Lifeline:
    """Threads that wait for another process to end, whatever their own is doing or waiting for.

    The first process hears of each failure and prints one cause. When it ends, so do the others.
    """

    def __init__(self) -> None:
        self._group = dist.new_group(timeout=FOREVER)
        self._ending = Lock()  # whichever thread takes it decides how this process ends
        self._peers = [0] if dist.get_rank() else range(1, dist.get_world_size())
        self._threads = [Thread(target=self._watch, args=[n], daemon=True) for n in self._peers]
        for thread in self._threads:
            thread.start()
        if dist.is_torchelastic_launched():
            Thread(target=self._watch_launcher, args=[os.getppid()], daemon=True).start()

    def end(self, outcome: Outcome) -> None:
        """It returns only in the first process, and only if all went well."""
        if dist.get_rank() == 0:
            self._ending.acquire()
            if outcome[1]:
                _exit(outcome)
        for peer in self._peers:
            with suppress(RuntimeError):  # it has gone, which the thread that watches it notices
                dist.send_object_list([outcome], dst=peer, group=self._group)
        for thread in self._threads:
            thread.join()

    def _watch(self, peer: int) -> None:
        message: list[Any] = [None]
        try:
            dist.recv_object_list(message, src=peer, group=self._group)
        except RuntimeError:  # its connection has closed
            cause = f"error: process {peer} was killed; the same command resumes the run\n"
            message = [(cause if peer else "", 1)]
        if self._ending.acquire(blocking=False):
            _exit(message[0])

    def _watch_launcher(self, launcher: int) -> None:
        while os.getppid() == launcher:
            time.sleep(1)
        self.end(("error: torchrun was killed; the same command resumes the run\n", 1))


def _exit(outcome: Outcome) -> NoReturn:
    """At once, since another thread may be stuck in a collective. A run survives any such end."""
    message, status = outcome
    try:
        logging.shutdown()  # this takes the progress bar down
        print(message, end="", file=sys.stderr, flush=True)
    finally:
        os._exit(status)


def share(
    command: Callable[[], object], attempt: Callable[[Callable[[], object]], Outcome]
) -> None:
    """Run `command` in the first process while the others serve it. A failure ends them all.

    `attempt` calls a function, and gives the outcome of any failure that needs no traceback.
    """
    try:
        dist.init_process_group("gloo", timeout=TO_MEET)
    except (RuntimeError, ValueError) as error:
        raise RunError(f"the processes did not meet: {str(error).splitlines()[0]:.200}") from None
    processes.current = distributed = Distributed()
    lifeline = Lifeline()
    if distributed.rank:
        signal.signal(signal.SIGINT, signal.SIG_IGN)  # torchrun passes Ctrl-C to the first too
    try:
        outcome = attempt(distributed.serve if distributed.rank else command)
        if outcome[1] == 0:
            distributed.close()
    except BaseException:
        outcome = traceback.format_exc(), 1
        time.sleep(GRACE_SECONDS)
    lifeline.end(outcome)
    dist.destroy_process_group()
