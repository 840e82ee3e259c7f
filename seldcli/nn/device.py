"""Where networks run, and at what precision."""

from functools import cache

import torch

from seldcli.errors import SeldError
from seldcli.jobs.workers import recycle_memory


def choose_device(name: str | None = None) -> torch.device:
    """The named device, else CUDA or MPS where present."""
    if name is None:
        name = "cuda" if torch.cuda.is_available() else "mps" if torch.backends.mps.is_available() else "cpu"
    try:
        return torch.zeros(1, device=name).device
    except (RuntimeError, AssertionError, ImportError):
        raise SeldError(f"device {name} is not available") from None


def use_cores(cores: int) -> None:
    """Set this process up for running networks."""
    recycle_memory()
    torch.set_flush_denormal(True)  # decaying values would otherwise slow every operation that meets them
    torch.set_num_threads(cores)


@cache
def has_bfloat16(kind: str) -> bool:
    """Whether the hardware computes it; emulated, it is slower than float32."""
    if kind == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return kind == "cpu" and torch.cpu._is_avx512_bf16_supported()


def fast_precision(device: torch.device) -> torch.autocast:
    """A context for convolutions. Angles and recurrences are too delicate for it."""
    enabled = has_bfloat16(device.type)
    return torch.autocast(device.type if enabled else "cpu", torch.bfloat16, enabled)
