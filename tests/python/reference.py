"""Attention in float64, written from its definition, and the accuracy rule for normal inputs."""

import itertools
import math

import torch

import vkattn.torch

UNIT = {torch.float16: 2**-11, torch.bfloat16: 2**-8, torch.float32: 2**-18}


def normal(*shape, dtype=torch.float16, device="cpu", grad=False):
    return torch.randn(shape).to(device, dtype).requires_grad_(grad)


def exact(tensor):
    """A float64 copy on the CPU that collects gradients of its own."""
    return tensor.detach().cpu().double().requires_grad_(tensor.requires_grad)


def attention(
    q,
    k,
    v,
    *,
    scale=None,
    causal=False,
    alignment="bottom_right",
    window=(None, None),
    position_offset=0,
    softcap=0.0,
    mask=None,
    bias=None,
    alibi_slopes=None,
    sinks=None,
    keep=None,
    dropout=0.0,
    q_lengths=None,
    k_lengths=None,
):
    """Returns the output and the LSE."""
    q, k, v = (x.cpu().double() for x in (q, k, v))
    batch, heads, queries, size = q.shape
    k, v = (x.repeat_interleave(heads // x.size(1), 1) for x in (k, v))
    keys = k.size(2)

    def lengths(given, full):
        return (torch.full((batch,), full) if given is None else given.cpu()).view(-1, 1, 1, 1)

    q_lengths, k_lengths = lengths(q_lengths, queries), lengths(k_lengths, keys)
    i, j = torch.arange(queries)[:, None], torch.arange(keys)
    position = i + position_offset + (k_lengths - q_lengths if alignment == "bottom_right" else 0)

    scores = q @ k.mT * (size**-0.5 if scale is None else scale)
    if softcap:
        scores = softcap * torch.tanh(scores / softcap)
    if alibi_slopes is not None:
        scores = scores - alibi_slopes.cpu().double()[..., None, None] * (position - j).abs()
    if bias is not None:
        scores = scores + bias.cpu().double()
    seen = (i < q_lengths) & (j < k_lengths)
    if causal:
        seen = seen & (j <= position)
    if window[0] is not None:
        seen = seen & (j >= position - window[0])
    if window[1] is not None:
        seen = seen & (j <= position + window[1])
    if mask is not None:
        seen = seen & mask.cpu()

    terms = scores.exp() * seen
    total = terms.sum(-1, keepdim=True)
    if sinks is not None:
        total = total + sinks.cpu().double().exp()[:, None, None] * (i < q_lengths)
    safe_total = torch.where(total > 0, total, 1)
    weights = terms / safe_total
    if keep is not None:
        weights = weights * keep / (1 - dropout)
    return weights @ v, torch.where(total > 0, safe_total.log(), -math.inf).squeeze(-1)


def packed_attention(q, k, v, q_offsets, k_offsets, **variants):
    """For (1, heads, tokens, size) tensors whose sequences cover every token."""
    spans = zip(itertools.pairwise(q_offsets), itertools.pairwise(k_offsets), strict=True)
    parts = [
        attention(q[:, :, a:b], k[:, :, c:d], v[:, :, c:d], **variants) for (a, b), (c, d) in spans
    ]
    return tuple(torch.cat(results, 2) for results in zip(*parts, strict=True))


def assert_close(found, wanted, units=2, dtype=None):
    """The relative L2 error is at most `units` of the type's rounding unit."""
    assert found.shape == wanted.shape
    bound = units * UNIT[dtype or found.dtype]
    found, wanted = found.detach().cpu().double(), wanted.detach().cpu().double()
    assert (found - wanted).norm() <= bound * wanted.norm()


def attends_rightly(x):
    assert_close(vkattn.torch.attention(x, x.flip(2), -x), attention(x, x.flip(2), -x)[0])


def assert_lse_close(found, wanted, dtype=torch.float16):
    assert found.dtype == torch.float32
    torch.testing.assert_close(
        found.detach().cpu().double(), wanted.detach(), atol=UNIT[dtype], rtol=1e-5
    )


def assert_same_gradients(out, inputs, wanted_out, wanted_inputs, dtype=None):
    d_out = torch.randn(out.shape).to(out)
    found = torch.autograd.grad(out, inputs, d_out)
    wanted = torch.autograd.grad(wanted_out, wanted_inputs, d_out.to(wanted_out))
    for tensor, gradient, wanted_gradient in zip(inputs, found, wanted, strict=True):
        assert gradient.dtype == tensor.dtype
        assert_close(gradient, wanted_gradient, 4, dtype or out.dtype)
