"""Attention as modules with no weights. Tensors are (batch, tokens, [2 or 3,] heads, size)."""

from typing import Any

import torch
from torch import Tensor, nn

from vkattn.flash_attn import flash_attn_kvpacked_func, flash_attn_varlen_kvpacked_func
from vkattn.torch import attention


class _Attention(nn.Module):
    def __init__(
        self,
        causal: bool = False,
        softmax_scale: float | None = None,
        attention_dropout: float = 0.0,
    ) -> None:
        super().__init__()
        self.causal, self.softmax_scale = causal, softmax_scale
        self.drop = nn.Dropout(attention_dropout)

    def _dropout(self) -> float:
        return self.drop.p if self.training else 0.0

    def _is_causal(self, for_this_call: bool | None) -> bool:
        return self.causal if for_this_call is None else for_this_call

    def _attend_masked(self, q: Tensor, kv: Tensor, causal: bool, mask: Tensor | None) -> Tensor:
        tensors = (each.transpose(1, 2) for each in (q, *kv.unbind(2)))
        out: Tensor = attention(
            *tensors, scale=self.softmax_scale, causal=causal, mask=mask, dropout=self._dropout()
        )
        return out.transpose(1, 2)


class SelfAttention(_Attention):
    def forward(
        self, qkv: Tensor, causal: bool | None = None, key_padding_mask: Tensor | None = None
    ) -> Tensor:
        """`key_padding_mask` is (batch, keys), and true for the keys to use."""
        mask = None if key_padding_mask is None else key_padding_mask[:, None, None]
        return self._attend_masked(qkv[:, :, 0], qkv[:, :, 1:], self._is_causal(causal), mask)


class CrossAttention(_Attention):
    def forward(
        self,
        q: Tensor,
        kv: Tensor,
        causal: bool | None = None,
        key_padding_mask: Tensor | None = None,
    ) -> Tensor:
        if key_padding_mask is None:
            return self._attend_masked(q, kv, self._is_causal(causal), None)
        mask = key_padding_mask[:, None, None]
        if self._is_causal(causal):
            # The last query lines up with the last key in use, which differs by sequence.
            from_end = torch.arange(-q.size(1), 0, device=q.device)[:, None]
            last_seen = mask.sum(-1, keepdim=True) + from_end
            mask = mask & (torch.arange(kv.size(1), device=q.device) <= last_seen)
        return self._attend_masked(q, kv, False, mask)


class _FlashAttention(_Attention):
    alibi_slopes: Tensor | None

    def __init__(
        self,
        causal: bool = False,
        softmax_scale: float | None = None,
        attention_dropout: float = 0.0,
        alibi_slopes: Tensor | None = None,
        window_size: tuple[int, int] = (-1, -1),
        deterministic: bool = False,
    ) -> None:
        super().__init__(causal, softmax_scale, attention_dropout)
        self.window_size, self.deterministic = window_size, deterministic
        self.register_buffer("alibi_slopes", alibi_slopes, persistent=False)

    def _attend(
        self, q: Tensor, kv: Tensor, causal: bool | None, sequences: tuple[Any, Any, Any, Any]
    ) -> Any:
        """`sequences` are the offsets of packed queries and keys, and their longest lengths."""
        options = (self._dropout(), self.softmax_scale, self._is_causal(causal), self.window_size)
        if sequences[0] is None:
            return flash_attn_kvpacked_func(q, kv, *options, alibi_slopes=self.alibi_slopes)
        arguments = (q, kv, *sequences, *options)
        return flash_attn_varlen_kvpacked_func(*arguments, alibi_slopes=self.alibi_slopes)


class FlashSelfAttention(_FlashAttention):
    # flash-attn orders the window and the slopes differently in its two classes.
    def __init__(
        self,
        causal: bool = False,
        softmax_scale: float | None = None,
        attention_dropout: float = 0.0,
        window_size: tuple[int, int] = (-1, -1),
        alibi_slopes: Tensor | None = None,
        deterministic: bool = False,
    ) -> None:
        super().__init__(
            causal, softmax_scale, attention_dropout, alibi_slopes, window_size, deterministic
        )

    def forward(
        self,
        qkv: Tensor,
        causal: bool | None = None,
        cu_seqlens: Tensor | None = None,
        max_seqlen: int | None = None,
    ) -> Any:
        """With `cu_seqlens`, the sequences are packed and there is no batch axis."""
        q, kv = qkv.select(-3, 0), qkv.narrow(-3, 1, 2)
        return self._attend(q, kv, causal, (cu_seqlens, cu_seqlens, max_seqlen, max_seqlen))


class FlashCrossAttention(_FlashAttention):
    def forward(
        self,
        q: Tensor,
        kv: Tensor,
        causal: bool | None = None,
        cu_seqlens: Tensor | None = None,
        max_seqlen: int | None = None,
        cu_seqlens_k: Tensor | None = None,
        max_seqlen_k: int | None = None,
    ) -> Any:
        return self._attend(q, kv, causal, (cu_seqlens, cu_seqlens_k, max_seqlen, max_seqlen_k))
