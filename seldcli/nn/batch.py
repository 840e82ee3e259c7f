"""What a network is trained on in one step."""

from typing import NamedTuple

import torch
from torch import Tensor


class Batch(NamedTuple):
    """Tracks fill in order, and the cells of idle ones are zero."""

    features: Tensor  # (batch, maps, frames * per_label, bins), not standardised
    active: Tensor  # (batch, frames, tracks, classes), 0 or 1
    vectors: Tensor  # (batch, frames, tracks, classes, 3)
    distance: Tensor  # as `active`, in metres

    def to(self, device: torch.device) -> "Batch":
        """CUDA copies from pinned memory while it computes, and this batch may change meanwhile."""
        if device.type == "cuda":
            return Batch(*(tensor.pin_memory().to(device, non_blocking=True) for tensor in self))
        return Batch(*(tensor.to(device) for tensor in self))
