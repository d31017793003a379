"""Rotary embedding in plain PyTorch, with flash-attn's names and signatures.

Tables of cosines and sines are (positions, rotary size / 2), and turn a tensor's leading columns.
`seqlen_offsets` is the position of each sequence's first token: one for all, or one for each.
"""

from typing import Any

import torch
from torch import Tensor

from vkattn.torch import core


def _pairs(count: int, interleaved: bool) -> tuple[slice, slice]:
    """The columns that hold the first of each pair, and the second."""
    if interleaved:
        return slice(0, 2 * count, 2), slice(1, 2 * count, 2)
    return slice(0, count), slice(count, 2 * count)


def _turn(x: Tensor, cos: Tensor, sin: Tensor, interleaved: bool, out: Tensor) -> Tensor:
    """The tables have a row for each of x's tokens, which all heads share."""
    if 2 * cos.size(-1) > x.size(-1):
        raise ValueError(f"cos has width {cos.size(-1)}; it must be at most {x.size(-1) // 2}")
    first, second = _pairs(cos.size(-1), interleaved)
    cos, sin = cos.unsqueeze(-2), sin.unsqueeze(-2)
    real, imaginary = x[..., first], x[..., second]
    out[..., first], out[..., second] = real * cos - imaginary * sin, real * sin + imaginary * cos
    return out


def _positions(x: Tensor, seqlen_offsets: Any, cu_seqlens: Tensor | None, rows: int) -> Tensor:
    tokens = torch.arange(x.size(-3), device=x.device)
    if not isinstance(seqlen_offsets, Tensor):
        most = rows - (x.size(-3) if cu_seqlens is None else 0)
        if most < 0:
            raise ValueError(
                f"cos has {rows} rows; it must have one for each of {x.size(-3)} tokens"
            )
        seqlen_offsets = core.check_integer("seqlen_offsets", seqlen_offsets, 0, most)
    firsts = torch.as_tensor(seqlen_offsets, device=x.device)
    on_host = type(x) is Tensor and x.is_cpu and not torch.compiler.is_compiling()
    if cu_seqlens is None:
        positions = tokens + firsts[..., None]
    else:
        if on_host and (cu_seqlens[0] != 0 or (cu_seqlens.diff() < 0).any()):
            raise ValueError("cu_seqlens must rise from 0: it holds offsets, and not lengths")
        sequence = torch.searchsorted(cu_seqlens[1:-1].long().contiguous(), tokens, right=True)
        positions = tokens + (firsts - cu_seqlens[:-1])[sequence]
    if on_host and ((positions < 0) | (positions >= rows)).any():
        raise ValueError(f"seqlen_offsets puts a token outside the {rows} rows of cos")
    return positions


def rotate_half(x: Tensor, interleaved: bool = False) -> Tensor:
    """Turns every pair of columns by a right angle."""
    first, second = _pairs(x.size(-1) // 2, interleaved)
    out = torch.empty_like(x)
    out[..., first], out[..., second] = -x[..., second], x[..., first]
    return out


def apply_rotary_emb_torch(
    x: Tensor, cos: Tensor, sin: Tensor, interleaved: bool = False
) -> Tensor:
    """For tables that are (seqlen, pairs) or (batch, seqlen, pairs). Types promote as usual."""
    return _turn(x, cos, sin, interleaved, x.to(torch.result_type(x, cos), copy=True))


def apply_rotary_emb(
    x: Tensor,
    cos: Tensor,
    sin: Tensor,
    interleaved: bool = False,
    inplace: bool = False,
    seqlen_offsets: int | Tensor = 0,
    cu_seqlens: Tensor | None = None,
    max_seqlen: int | None = None,
) -> Tensor:
    """x is (batch, seqlen, nheads, headdim), or with `cu_seqlens` (total, nheads, headdim)."""
    positions = _positions(x, seqlen_offsets, cu_seqlens, cos.size(0))
    out = x if inplace else x.clone()
    return _turn(x, cos[positions].float(), sin[positions].float(), interleaved, out)


apply_rotary_emb_func = apply_rotary_emb


def apply_rotary_emb_qkv_(
    qkv: Tensor,
    cos: Tensor,
    sin: Tensor,
    cos_k: Tensor | None = None,
    sin_k: Tensor | None = None,
    interleaved: bool = False,
    seqlen_offsets: int | Tensor = 0,
    num_heads_q: int | None = None,
) -> Tensor:
    """Turns q and k in place, k by its own tables if it has any.

    qkv is (batch, seqlen, 3, nheads, headdim), or has the heads of all three on one axis, of which
    the first `num_heads_q` are q's.
    """
    q_at: int | slice = 0
    k_at: int | slice = 1
    if qkv.dim() == 4:
        heads = core.check_integer("num_heads_q", num_heads_q, 1, qkv.size(2) - 2)
        kv_heads, odd = divmod(qkv.size(2) - heads, 2)
        if odd:
            raise ValueError(f"num_heads_q is {heads}; it must leave as many heads to k as to v")
        q_at, k_at = slice(heads), slice(heads, heads + kv_heads)
    elif qkv.dim() != 5 or qkv.size(2) != 3:
        raise ValueError(f"qkv has shape {tuple(qkv.shape)}; it must hold q, k and v on axis 2")
    k_tables = cos if cos_k is None else cos_k, sin if sin_k is None else sin_k
    apply_rotary_emb(qkv[:, :, q_at], cos, sin, interleaved, True, seqlen_offsets)
    apply_rotary_emb(qkv[:, :, k_at], *k_tables, interleaved, True, seqlen_offsets)
    return qkv


def apply_rotary_emb_kv_(
    kv: Tensor,
    cos: Tensor,
    sin: Tensor,
    interleaved: bool = False,
    seqlen_offsets: int | Tensor = 0,
) -> Tensor:
    """Turns k in place. kv is (batch, seqlen, 2, nheads, headdim)."""
    if kv.dim() != 5 or kv.size(2) != 2:
        raise ValueError(f"kv has shape {tuple(kv.shape)}; it must hold k and v on axis 2")
    apply_rotary_emb(kv[:, :, 0], cos, sin, interleaved, True, seqlen_offsets)
    return kv


# flash-attn's autograd functions, which some programs apply themselves.
class ApplyRotaryEmb:
    apply = staticmethod(apply_rotary_emb)


class ApplyRotaryEmbQKV_:
    apply = staticmethod(apply_rotary_emb_qkv_)


class ApplyRotaryEmbKV_:
    apply = staticmethod(apply_rotary_emb_kv_)


class RotaryEmbedding(torch.nn.Module):
    """Keeps the tables, and turns q and k in place. With `scale_base` it is xPos.

    Models subclass it to scale the positions, so its private names are flash-attn's too.
    """

    inv_freq: Tensor
    scale: Tensor | None

    def __init__(
        self,
        dim: int,
        base: float = 10000.0,
        interleaved: bool = False,
        scale_base: float | None = None,
        device: Any = None,
    ) -> None:
        super().__init__()
        self.dim, self.base = dim, float(base)
        self.interleaved, self.scale_base = interleaved, scale_base
        self.register_buffer("inv_freq", self._compute_inv_freq(device), persistent=False)
        decay = None if scale_base is None else (self._shares(device) + 0.4) / 1.4
        self.register_buffer("scale", decay, persistent=False)
        self._seq_len_cached = 0
        self._cos_cached: Any = None
        self._sin_cached: Any = None
        self._cos_k_cached: Any = None
        self._sin_k_cached: Any = None

    def _shares(self, device: Any) -> Tensor:
        """How far along the head each pair is, from 0 to 1."""
        return torch.arange(0, self.dim, 2, device=device, dtype=torch.float32) / self.dim

    def _compute_inv_freq(self, device: Any = None) -> Tensor:
        return torch.pow(self.base, self._shares(device)).reciprocal()

    def _update_cos_sin_cache(self, seqlen: int, device: Any = None, dtype: Any = None) -> None:
        kept = self._cos_cached
        suits = kept is not None and (kept.device, kept.dtype) == (device, dtype)
        if suits and seqlen <= self._seq_len_cached and not (self.training and kept.is_inference()):
            return
        self._seq_len_cached = seqlen
        # Casting the module to 16 bits rounds its buffers, too coarsely for the angles.
        exact = self.inv_freq.dtype == torch.float32
        positions = torch.arange(seqlen, device=device, dtype=torch.float32)[:, None]
        angles = positions * (self.inv_freq if exact else self._compute_inv_freq(device))
        tables = torch.stack([angles.cos(), angles.sin()])
        if self.scale is not None and self.scale_base is not None:
            gain = self.scale ** ((positions - seqlen // 2) / self.scale_base)
            self._cos_k_cached, self._sin_k_cached = (tables / gain).to(dtype)
            tables = tables * gain
        self._cos_cached, self._sin_cached = tables.to(dtype)

    def forward(
        self,
        qkv: Tensor,
        kv: Tensor | None = None,
        seqlen_offset: int | Tensor = 0,
        max_seqlen: int | None = None,
        num_heads_q: int | None = None,
    ) -> Tensor | tuple[Tensor, Tensor]:
        """With `kv`, the first argument is q alone. A tensor of offsets needs `max_seqlen`."""
        if max_seqlen is None and not isinstance(seqlen_offset, Tensor):
            max_seqlen = qkv.size(1) + core.check_integer("seqlen_offset", seqlen_offset)
        if max_seqlen is not None:
            rows = core.check_integer("max_seqlen", max_seqlen)
            self._update_cos_sin_cache(rows, qkv.device, qkv.dtype)
        elif self._cos_cached is None:
            raise ValueError("seqlen_offset is a tensor, so the first call needs max_seqlen")
        q_tables = self._cos_cached, self._sin_cached
        k_tables = q_tables if self.scale is None else (self._cos_k_cached, self._sin_k_cached)
        if kv is None:
            return apply_rotary_emb_qkv_(
                qkv, *q_tables, *k_tables, self.interleaved, seqlen_offset, num_heads_q
            )
        q = apply_rotary_emb(qkv, *q_tables, self.interleaved, True, seqlen_offset)
        return q, apply_rotary_emb_kv_(kv, *k_tables, self.interleaved, seqlen_offset)
