"""The functions of flash-attn's compiled extension that xformers calls, on vkattn."""

import torch
from torch import Tensor

from vkattn.flash_attn import flash_attn_interface as interface


def _refuse_generator(generator: torch.Generator | None) -> None:
    if generator is not None:
        raise ValueError("generator must be None; dropout follows torch.manual_seed")


def _written_to(out: Tensor | None, found: tuple[Tensor, ...]) -> list[Tensor]:
    return [found[0] if out is None else out.copy_(found[0]), *found[1:]]


def _gradient_buffers(inputs: tuple[Tensor, ...], given: tuple[Tensor | None, ...]) -> list[Tensor]:
    return [
        torch.empty_like(tensor) if buffer is None else buffer
        for tensor, buffer in zip(inputs, given, strict=True)
    ]


def fwd(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    out: Tensor | None,
    alibi_slopes: Tensor | None,
    dropout_p: float,
    softmax_scale: float,
    causal: bool,
    window_size_left: int,
    window_size_right: int,
    softcap: float,
    return_softmax: bool,
    generator: torch.Generator | None,
) -> list[Tensor]:
    """Returns [out, softmax_lse, S_dmask, rng_state]."""
    _refuse_generator(generator)
    options = (dropout_p, softmax_scale, causal, window_size_left, window_size_right, softcap)
    found = interface._flash_attn_forward(q, k, v, *options, alibi_slopes, return_softmax)
    return _written_to(out, found)


def varlen_fwd(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    out: Tensor | None,
    cu_seqlens_q: Tensor,
    cu_seqlens_k: Tensor,
    seqused_k: Tensor | None,
    leftpad_k: Tensor | None,
    block_table: Tensor | None,
    alibi_slopes: Tensor | None,
    max_seqlen_q: int,
    max_seqlen_k: int,
    dropout_p: float,
    softmax_scale: float,
    zero_tensors: bool,
    causal: bool,
    window_size_left: int,
    window_size_right: int,
    softcap: float,
    return_softmax: bool,
    generator: torch.Generator | None,
) -> list[Tensor]:
    """As `fwd`, for packed sequences."""
    _refuse_generator(generator)
    sequences = (cu_seqlens_q, cu_seqlens_k, max_seqlen_q, max_seqlen_k)
    options = (dropout_p, softmax_scale, causal, window_size_left, window_size_right, softcap)
    cache = (block_table, leftpad_k, seqused_k)
    arguments = (q, k, v, *sequences, *options, alibi_slopes, return_softmax, *cache, zero_tensors)
    return _written_to(out, interface._flash_attn_varlen_forward(*arguments))


def bwd(
    dout: Tensor,
    q: Tensor,
    k: Tensor,
    v: Tensor,
    out: Tensor,
    softmax_lse: Tensor,
    dq: Tensor | None,
    dk: Tensor | None,
    dv: Tensor | None,
    alibi_slopes: Tensor | None,
    dropout_p: float,
    softmax_scale: float,
    causal: bool,
    window_size_left: int,
    window_size_right: int,
    softcap: float,
    deterministic: bool,
    generator: torch.Generator | None,
    rng_state: Tensor | None,
) -> list[Tensor]:
    """Returns [dq, dk, dv, softmax_d]."""
    _refuse_generator(generator)
    dq, dk, dv = _gradient_buffers((q, k, v), (dq, dk, dv))
    tensors = (dout, q, k, v, out, softmax_lse, dq, dk, dv)
    options = (dropout_p, softmax_scale, causal, window_size_left, window_size_right, softcap)
    softmax_d = interface._flash_attn_backward(
        *tensors, *options, alibi_slopes, deterministic, rng_state
    )
    return [dq, dk, dv, softmax_d]


def varlen_bwd(
    dout: Tensor,
    q: Tensor,
    k: Tensor,
    v: Tensor,
    out: Tensor,
    softmax_lse: Tensor,
    dq: Tensor | None,
    dk: Tensor | None,
    dv: Tensor | None,
    cu_seqlens_q: Tensor,
    cu_seqlens_k: Tensor,
    alibi_slopes: Tensor | None,
    max_seqlen_q: int,
    max_seqlen_k: int,
    dropout_p: float,
    softmax_scale: float,
    zero_tensors: bool,
    causal: bool,
    window_size_left: int,
    window_size_right: int,
    softcap: float,
    deterministic: bool,
    generator: torch.Generator | None,
    rng_state: Tensor | None,
) -> list[Tensor]:
    """As `bwd`, for packed sequences."""
    _refuse_generator(generator)
    dq, dk, dv = _gradient_buffers((q, k, v), (dq, dk, dv))
    tensors = (dout, q, k, v, out, softmax_lse, dq, dk, dv)
    sequences = (cu_seqlens_q, cu_seqlens_k, max_seqlen_q, max_seqlen_k)
    options = (dropout_p, softmax_scale, causal, window_size_left, window_size_right, softcap)
    arguments = (*tensors, *sequences, *options, alibi_slopes, deterministic, rng_state)
    return [dq, dk, dv, interface._flash_attn_varlen_backward(*arguments, zero_tensors)]
