"""flash-attn's older names for the RMS norm."""

from functools import partial
from typing import Any

import torch
from torch import Tensor

from flash_attn.ops.layer_norm import DropoutAddNorm, dropout_add_norm
from flash_attn.ops.triton import layer_norm


def rms_norm(x: Tensor, weight: Tensor, epsilon: float) -> Any:
    return layer_norm.rms_norm_fn(x, weight, None, eps=epsilon)


dropout_add_rms_norm = partial(dropout_add_norm, is_rms_norm=True)


class RMSNorm(layer_norm.RMSNorm):
    def __init__(
        self,
        hidden_size: int,
        eps: float = 1e-5,
        device: torch.device | str | None = None,
        dtype: torch.dtype | None = None,
    ) -> None:
        super().__init__(hidden_size, eps, device=device, dtype=dtype)


class DropoutAddRMSNorm(DropoutAddNorm):
    is_rms_norm = True
