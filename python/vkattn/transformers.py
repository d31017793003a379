"""An attention implementation for Hugging Face's transformers, named "vkattn"."""

from typing import Any

import torch
from torch import Tensor
from transformers import AttentionInterface, AttentionMaskInterface
from transformers.masking_utils import sdpa_mask

from vkattn.torch import attention
from vkattn.torch.core import warn_once

__all__ = ["attention_forward", "register"]


def attention_forward(
    module: torch.nn.Module,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attention_mask: Tensor | None,
    dropout: float = 0.0,
    scaling: float | None = None,
    is_causal: bool | None = None,
    softcap: float | None = None,
    s_aux: Tensor | None = None,
    position_bias: Tensor | None = None,
    **kwargs: Any,
) -> tuple[Tensor, None]:
    """Takes (batch, heads, tokens, size), and returns (batch, tokens, heads, size).

    Padding, windows and packing all arrive in the mask. It is None only where plain causality,
    aligned to the top left, says the same.
    """
    if kwargs.get("head_mask") is not None:
        raise ValueError("head_mask needs attn_implementation='eager'; vkattn stores no weights")
    if kwargs.get("output_attentions"):
        warn_once("output_attentions needs attn_implementation='eager'; vkattn stores no weights")
    if attention_mask is not None or query.size(2) == 1:
        is_causal = False
    elif is_causal is None:
        is_causal = getattr(module, "is_causal", True)

    mask, bias = None, position_bias
    if attention_mask is not None:
        attention_mask = attention_mask[..., : key.size(2)]
        if attention_mask.dtype == torch.bool:
            mask = attention_mask
        else:
            bias = attention_mask if bias is None else bias + attention_mask
    if query.size(0) != key.size(0):  # Learned queries have a batch of 1.
        query = query.expand(key.size(0), -1, -1, -1)

    out = attention(
        query,
        key,
        value,
        scale=scaling,
        causal=bool(is_causal),
        alignment="top_left",
        softcap=softcap or 0.0,
        mask=mask,
        bias=bias,
        sinks=s_aux,
        dropout=dropout,
    )
    return out.transpose(1, 2).contiguous(), None


def register() -> None:
    """Lets models be loaded with `attn_implementation="vkattn"`."""
    AttentionInterface.register("vkattn", attention_forward)
    # Without a mask function of the same name, transformers would silently drop the padding.
    AttentionMaskInterface.register("vkattn", sdpa_mask)
