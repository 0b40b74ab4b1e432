"""Where a run executes. None of this is config: a run may move between devices."""

import ctypes
import os
import platform
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import torch

from csi_theory.core.streams import stream
from csi_theory.errors import InputError
from csi_theory.learners import processes

M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3  # from malloc.h


@dataclass(frozen=True)
class Hardware:
    device: torch.device
    bf16: bool = False
    compile: bool = False
    threads: int = 1

    @contextmanager
    def using_threads(self) -> Iterator[None]:
        """The count is the whole process's, so the caller gets its own back."""
        callers = torch.get_num_threads()
        if callers == self.threads:  # as for voters, whose turns overlap
            yield
            return
        torch.set_num_threads(self.threads)
        try:
            yield
        finally:
            torch.set_num_threads(callers)

    def autocast(self) -> torch.autocast:
        kind = self.device.type if self.bf16 else "cpu"
        return torch.autocast(kind, torch.bfloat16, enabled=self.bf16)

    @contextmanager
    def drawing_weights(self, seed: int) -> Iterator[None]:
        """Weights are drawn on the CPU, so every device starts alike. On `meta` there are none."""
        where = torch.device("meta" if self.device.type == "meta" else "cpu")
        with torch.random.fork_rng(devices=[]), where:
            torch.default_generator.manual_seed(stream(seed, "weights").getrandbits(63))
            yield

    @property
    def tokens_at_once(self) -> int:
        """For inference: a CPU is fastest when the work stays in its cache."""
        return 2**13 if self.device.type == "cpu" else 2**16

    def __str__(self) -> str:
        if self.device.type == "cuda":
            detail = torch.cuda.get_device_name(self.device)
        else:
            detail = "1 thread" if self.threads == 1 else f"{self.threads} threads"
        return f"{self.device} ({detail}, {'bf16' if self.bf16 else 'float32'})"


META = Hardware(torch.device("meta"))  # shapes without weights, for estimates


def count_gpus() -> int:
    """Without opening a CUDA context, which would hold memory on a card."""
    return torch.cuda.device_count()


def _tune_memory() -> None:
    # Left alone, glibc returns each step's tensors to the kernel, which must clear them again.
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(M_TRIM_THRESHOLD, 2**31 - 1)
        libc.mallopt(M_MMAP_THRESHOLD, 2**25)
    # In bf16, oneDNN and torch each keep kernels for 1,024 shapes, which takes a gigabyte.
    os.environ.setdefault("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "64")
    os.environ.setdefault("LRU_CACHE_CAPACITY", "64")


def release_freed_memory() -> None:
    """Return what glibc has kept for reuse, before a large allocation that cannot reuse it."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)


def _own_device(name: str) -> str:
    """Each of several processes takes the GPU of its rank on its machine."""
    rank = processes.current.local_rank
    if name not in ("cpu", "cuda"):
        raise InputError(
            f"with several processes, --device is cpu or cuda, not {name!r};"
            " CUDA_VISIBLE_DEVICES chooses the GPUs"
        )
    if name == "cuda" and 0 < count_gpus() <= rank:
        raise InputError(f"each process needs a GPU of its own, and a machine has {count_gpus()}")
    return f"cuda:{rank}" if name == "cuda" else name


def choose_hardware(name: str | None = None, threads: int = 1, compile: bool = False) -> Hardware:
    """The named device or an error, never another one. Unnamed, CUDA where there is one."""
    _tune_memory()
    name = name or ("cuda" if torch.cuda.is_available() else "cpu")
    if processes.current.count > 1:
        name = _own_device(name)
    try:
        device = torch.device(name)
        torch.ones(1, device=device).item()  # needs a kernel, which torch may lack for this card
    except (RuntimeError, AssertionError, ImportError) as error:
        reason = str(error).splitlines()[0].split(". ")[0][:120]
        raise InputError(
            f"device {name!r} cannot be used here: {reason}; try --device cpu"
        ) from None
    if device.type != "cuda":
        return Hardware(device, compile=compile, threads=threads)
    if processes.current.count > 1:
        torch.cuda.set_device(device)  # NCCL works on the current device
    # cuDNN's attention is compiled for each length, and decoding has a new one at every token.
    torch.backends.cuda.enable_cudnn_sdp(False)
    with torch.cuda.device(device):
        bf16 = torch.cuda.is_bf16_supported(including_emulation=False)
    return Hardware(device, bf16, compile, threads)
