"""Rotary embedding, with the arguments in the order of flash-attn's kernel."""

from torch import Tensor

from vkattn.flash_attn.layers.rotary import apply_rotary_emb


def apply_rotary(
    x: Tensor,
    cos: Tensor,
    sin: Tensor,
    seqlen_offsets: int | Tensor = 0,
    cu_seqlens: Tensor | None = None,
    max_seqlen: int | None = None,
    interleaved: bool = False,
    inplace: bool = False,
    conjugate: bool = False,
) -> Tensor:
    """`conjugate` rotates the other way, which is how callers write their backward pass."""
    sin = -sin if conjugate else sin
    return apply_rotary_emb(
        x, cos, sin, interleaved, inplace, seqlen_offsets, cu_seqlens, max_seqlen
    )
