"""Dropout, a residual sum and a normalisation in one call, computed in fp32."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn


def _dropped(x: Tensor, probability: float) -> tuple[Tensor, Tensor | None]:
    """x after dropout, and a mask of what was kept."""
    if probability == 0:
        return x, None
    return torch.native_dropout(x, probability, True)


def _stored(value: Tensor, buffer: Tensor | None, dtype: torch.dtype) -> Tensor:
    return value.to(dtype) if buffer is None else buffer.copy_(value)


def layer_norm_fn(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    residual: Tensor | None = None,
    x1: Tensor | None = None,
    weight1: Tensor | None = None,
    bias1: Tensor | None = None,
    eps: float = 1e-6,
    dropout_p: float = 0.0,
    rowscale: Tensor | None = None,
    prenorm: bool = False,
    residual_in_fp32: bool = False,
    zero_centered_weight: bool = False,
    is_rms_norm: bool = False,
    return_dropout_mask: bool = False,
    out_dtype: torch.dtype | None = None,
    out: Tensor | None = None,
    residual_out: Tensor | None = None,
) -> Any:
    """Normalises dropout(x * rowscale) + dropout(x1) + residual.

    Returns the result under `weight` and `bias`. After it, in a tuple, come the result under
    `weight1` and `bias1` if they are given, the sum with `prenorm`, and the two masks with
    `return_dropout_mask`.
    """
    total = x.float() if rowscale is None else x.float() * rowscale.reshape(*x.shape[:-1], 1)
    total, kept = _dropped(total, dropout_p)
    kept1 = None
    if x1 is not None:
        parallel, kept1 = _dropped(x1.float(), dropout_p)
        total = total + parallel
    if residual is not None:
        total = total + residual

    normalise = F.rms_norm if is_rms_norm else F.layer_norm
    normalised: Tensor = normalise(total, x.shape[-1:], eps=eps)

    def affine(gain: Tensor, shift: Tensor | None) -> Tensor:
        scaled = normalised * (gain.float() + 1 if zero_centered_weight else gain)
        return scaled if shift is None else scaled + shift

    first = _stored(affine(weight, bias), out, out_dtype or x.dtype)
    results: list[Tensor | None] = [first]
    if weight1 is not None:
        results.append(affine(weight1, bias1).to(first.dtype))
    if prenorm or residual_out is not None:
        sum_dtype = torch.float32 if residual_in_fp32 else x.dtype
        summed = _stored(total, residual_out, sum_dtype if residual is None else residual.dtype)
        if prenorm:
            results.append(summed)
    if return_dropout_mask:
        results += [kept, kept1]
    return first if len(results) == 1 else tuple(results)


def rms_norm_fn(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    residual: Tensor | None = None,
    x1: Tensor | None = None,
    weight1: Tensor | None = None,
    bias1: Tensor | None = None,
    eps: float = 1e-6,
    dropout_p: float = 0.0,
    rowscale: Tensor | None = None,
    prenorm: bool = False,
    residual_in_fp32: bool = False,
    zero_centered_weight: bool = False,
    return_dropout_mask: bool = False,
    out_dtype: torch.dtype | None = None,
    out: Tensor | None = None,
    residual_out: Tensor | None = None,
) -> Any:
    """`layer_norm_fn` that does not subtract the mean."""
    tensors = (x, weight, bias, residual, x1, weight1, bias1)
    options = (eps, dropout_p, rowscale, prenorm, residual_in_fp32, zero_centered_weight)
    outputs = (return_dropout_mask, out_dtype, out, residual_out)
    is_rms_norm = True
    return layer_norm_fn(*tensors, *options, is_rms_norm, *outputs)


class RMSNorm(nn.Module):
    bias: None

    def __init__(
        self,
        hidden_size: int,
        eps: float = 1e-5,
        dropout_p: float = 0.0,
        zero_centered_weight: bool = False,
        device: torch.device | str | None = None,
        dtype: torch.dtype | None = None,
    ) -> None:
        super().__init__()
        self.eps, self.zero_centered_weight = eps, zero_centered_weight
        self.drop = nn.Dropout(dropout_p) if dropout_p else None
        self.weight = nn.Parameter(torch.empty(hidden_size, device=device, dtype=dtype))
        self.register_parameter("bias", None)
        self.reset_parameters()

    def reset_parameters(self) -> None:
        nn.init.constant_(self.weight, 0 if self.zero_centered_weight else 1)

    def forward(
        self,
        x: Tensor,
        residual: Tensor | None = None,
        prenorm: bool = False,
        residual_in_fp32: bool = False,
    ) -> Any:
        dropout_p = self.drop.p if self.drop and self.training else 0.0
        return rms_norm_fn(
            x,
            self.weight,
            None,
            residual,
            eps=self.eps,
            dropout_p=dropout_p,
            prenorm=prenorm,
            residual_in_fp32=residual_in_fp32,
            zero_centered_weight=self.zero_centered_weight,
        )
