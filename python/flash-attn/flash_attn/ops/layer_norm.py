"""flash-attn's older names for dropout, a residual sum and a layer norm in one call."""

from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from flash_attn.ops.triton.layer_norm import layer_norm_fn


def layer_norm(x: Tensor, weight: Tensor, bias: Tensor | None, epsilon: float) -> Any:
    return layer_norm_fn(x, weight, bias, eps=epsilon)


def dropout_add_norm(
    x0: Tensor,
    residual: Tensor | None,
    weight: Tensor,
    bias: Tensor | None,
    dropout_p: float,
    epsilon: float,
    rowscale: Tensor | None = None,
    layerscale: Tensor | None = None,
    prenorm: bool = False,
    residual_in_fp32: bool = False,
    return_dropout_mask: bool = False,
    *,
    is_rms_norm: bool,
) -> Any:
    """Normalises dropout(x0 * rowscale * layerscale) + residual.

    With `prenorm` the sum follows the result, and with `return_dropout_mask` a mask of bytes.
    """
    *results, kept, _ = layer_norm_fn(
        x0 if layerscale is None else (x0 * layerscale).to(x0.dtype),
        weight,
        bias,
        residual,
        eps=epsilon,
        dropout_p=dropout_p,
        rowscale=rowscale,
        prenorm=prenorm,
        residual_in_fp32=residual_in_fp32,
        is_rms_norm=is_rms_norm,
        return_dropout_mask=True,
    )
    if return_dropout_mask:
        results.append((torch.ones_like(x0) if kept is None else kept).to(torch.uint8))
    return results[0] if len(results) == 1 else tuple(results)


dropout_add_layer_norm = partial(dropout_add_norm, is_rms_norm=False)


class DropoutAddNorm(nn.Module):
    """What the layer norm's module and the RMS norm's share. Only the first has a bias."""

    is_rms_norm: bool
    bias: Tensor | None

    def __init__(
        self,
        hidden_size: int,
        prenorm: bool = False,
        p: float = 0.0,
        eps: float = 1e-5,
        residual_in_fp32: bool = False,
        device: torch.device | str | None = None,
        dtype: torch.dtype | None = None,
    ) -> None:
        super().__init__()
        self.prenorm, self.p, self.eps, self.residual_in_fp32 = prenorm, p, eps, residual_in_fp32
        self.weight = nn.Parameter(torch.empty(hidden_size, device=device, dtype=dtype))
        bias = None if self.is_rms_norm else nn.Parameter(torch.empty_like(self.weight))
        self.register_parameter("bias", bias)
        self.reset_parameters()

    def reset_parameters(self) -> None:
        nn.init.ones_(self.weight)
        if self.bias is not None:
            nn.init.zeros_(self.bias)

    def forward(self, x0: Tensor, residual: Tensor | None = None) -> Any:
        return layer_norm_fn(
            x0,
            self.weight,
            self.bias,
            residual,
            eps=self.eps,
            dropout_p=self.p if self.training else 0.0,
            prenorm=self.prenorm,
            residual_in_fp32=self.residual_in_fp32,
            is_rms_norm=self.is_rms_norm,
        )


class DropoutAddLayerNorm(DropoutAddNorm):
    is_rms_norm = False
