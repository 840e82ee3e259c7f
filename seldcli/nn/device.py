"""Where networks run, on how many threads, and at what precision."""

import os
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from functools import cache

import numpy as np
import torch

from seldcli.errors import SeldError

_is_exact = ContextVar("is_exact", default=False)


def choose_device(name: str | None = None) -> torch.device:
    """The named device, else CUDA or MPS where present. Under `torchrun`, CUDA is this process's own GPU."""
    if name is None:
        name = "cuda" if torch.cuda.is_available() else "mps" if torch.backends.mps.is_available() else "cpu"
    if name.startswith("cuda") and int(os.environ.get("WORLD_SIZE", 1)) > 1:
        name = f"cuda:{os.environ['LOCAL_RANK']}"
    try:
        return torch.zeros(1, device=name).device
    except (RuntimeError, AssertionError, ImportError):
        raise SeldError(f"device {name} is not available") from None


def _threads(cores: int) -> int:
    """A thread for each core, but no more than OMP_NUM_THREADS allows."""
    limit = os.environ.get("OMP_NUM_THREADS", "")
    return max(1, min(cores, int(limit))) if limit.isdecimal() else cores


def _flushes_denormals() -> bool:
    smallest_normal = sys.float_info.min
    return smallest_normal / 2 == 0


def _flush_denormals() -> None:
    """Values that decay towards zero would otherwise slow every operation that meets them."""
    for kind in (np.float32, np.float64):
        np.finfo(kind)  # NumPy before 2.4 measures each type once, and warns if its denormals are gone
    torch.set_flush_denormal(True)


def use_cores(cores: int) -> None:
    """Set this process up for running networks, for good. Only for a process that is seld's own."""
    _flush_denormals()
    torch.set_num_threads(_threads(cores))


@contextmanager
def on_cores(cores: int) -> Iterator[None]:
    """Run networks on this many cores, and leave the process as it was."""
    threads_before, flushed_before = torch.get_num_threads(), _flushes_denormals()
    torch.set_num_threads(_threads(cores))
    if _threads(cores) == 1:  # threads that start meanwhile would keep the mode for good
        _flush_denormals()
    try:
        yield
    finally:
        torch.set_flush_denormal(flushed_before)
        torch.set_num_threads(threads_before)


def seed_torch(seed: int, device: torch.device) -> None:
    """Seed the processor's generator and this device's. `torch.manual_seed` would seed every GPU's."""
    torch.default_generator.manual_seed(seed)
    if device.type == "cuda":
        torch.cuda.default_generators[device.index].manual_seed(seed)
    elif device.type == "mps":
        torch.mps.manual_seed(seed)


def private_randomness(device: torch.device) -> AbstractContextManager[None]:
    """A block after which the generators that `seed_torch` sets are as they were."""
    if device.type == "cpu":
        return torch.random.fork_rng(devices=[])
    return torch.random.fork_rng(devices=[device], device_type=device.type)


@cache
def _has_bfloat16(kind: str) -> bool:
    """Whether the hardware computes it; emulated, it is slower than float32."""
    if kind == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return kind == "cpu" and torch.cpu._is_avx512_bf16_supported()


def forced_bfloat16() -> bool | None:
    """What SELD_BFLOAT16 says, if it is set."""
    forced = os.environ.get("SELD_BFLOAT16", "")
    if forced not in ("", "0", "1"):
        raise SeldError(f"SELD_BFLOAT16 must be 0 or 1, not {forced!r}")
    return forced == "1" if forced else None


def uses_bfloat16(kind: str) -> bool:
    """As SELD_BFLOAT16 says, else where this kind of device has it."""
    forced = forced_bfloat16()
    return _has_bfloat16(kind) if forced is None else forced


@contextmanager
def full_precision() -> Iterator[None]:
    """A block in which `fast_precision` stays at float32."""
    token = _is_exact.set(True)
    try:
        yield
    finally:
        _is_exact.reset(token)


def fast_precision(device: torch.device) -> torch.autocast:
    """A context for convolutions. Angles and recurrences are too delicate for it."""
    enabled = not _is_exact.get() and uses_bfloat16(device.type)
    return torch.autocast(device.type if enabled else "cpu", torch.bfloat16, enabled)
