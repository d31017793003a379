"""Ring attention's arguments, the ranks' agreement on them, and autograd."""

import itertools
from typing import Any, Literal

import torch
from torch import Tensor

from vkattn.torch import core
from vkattn.torch.distributed import _passes
from vkattn.torch.distributed._ring import Group, ring_for
from vkattn.torch.distributed._schedule import Band, make_schedule

# Rank 0's count tells the ranks whether they differentiate the same call.
_call_numbers = itertools.count(1)


class _RingAttention(torch.autograd.Function):
    """Each pass ends in an agreement, so that a rank which fails late fails the call for all."""

    @staticmethod
    def forward(
        ctx: Any, q: Tensor, k: Tensor, v: Tensor, call: _passes.Call, number: int
    ) -> tuple[Tensor, Tensor]:
        out, lse, residue, _ = _passes.forward(call, q, k, v)
        call.ring.agree("the end of ring_attention", {})
        ctx.call, ctx.number = call, number
        ctx.save_for_backward(q, k, v, out, lse, residue)
        ctx.set_materialize_grads(False)
        return out, lse

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, d_out: Tensor | None, d_lse: Tensor | None) -> tuple[Tensor | None, ...]:
        *inputs, out, lse, residue = ctx.saved_tensors
        wants_q, wants_k, wants_v = ctx.needs_input_grad[:3]
        wanted = ["q"] * wants_q + ["k", "v"] * (wants_k or wants_v)
        if d_out is None:
            d_out = torch.zeros_like(out)
        step = "ring_attention's backward pass"
        ctx.call.ring.agree(step, {"the forward call": f"number {ctx.number}"})
        result = core.Result(out, lse, residue)
        gradients = _passes.backward(ctx.call, inputs, result, d_out, d_lse, wanted)
        ctx.call.ring.agree(f"the end of {step}", {})
        return *gradients, None, None  # Autograd rounds each to its input's type.


def _checked(tensors: dict[str, Tensor], variants: core.Variants) -> core.Variants:
    """Makes one call's checks without its work, and gives each option one spelling."""
    core.check_tensors(tensors)
    core.forward(*[x.detach().to("meta") for x in tensors.values()], **variants)
    sides = core.check_pair("window", variants["window"], "(left, right)")
    left, right = (None if side is None else int(side) for side in sides)
    return {
        "scale": None if variants["scale"] is None else float(variants["scale"]),
        "causal": bool(variants["causal"]),
        "alignment": variants["alignment"],
        "window": (left, right),
        "softcap": float(variants["softcap"]),
    }


def _describe(tensors: dict[str, Tensor]) -> dict[str, object]:
    """What must be the same on every rank."""
    same: dict[str, object] = {"the device": tensors["q"].device.type}
    for name, tensor in tensors.items():
        batch, heads, _, size = tensor.shape
        same[f"{name}'s shape"] = f"({batch}, {heads}, tokens, {size})"
        same[f"{name}'s dtype"] = tensor.dtype
        same[f"{name}.requires_grad"] = tensor.requires_grad and torch.is_grad_enabled()
    return same


def _whole_band(variants: core.Variants, queries: int, keys: int) -> Band:
    shift = 0 if variants["alignment"] == "top_left" else keys - queries
    left, right = variants["window"]
    if variants["causal"]:
        right = 0
    return Band(None if left is None else shift - left, None if right is None else shift + right)


@torch.compiler.disable  # type: ignore[untyped-decorator]
def ring_attention(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    *,
    scale: float | None = None,
    causal: bool = False,
    alignment: Literal["bottom_right", "top_left"] = "bottom_right",
    window: tuple[int | None, int | None] = (None, None),
    softcap: float = 0.0,
    balanced: bool = False,
    group: Group = None,
    return_lse: bool = False,
) -> Any:
    """This rank's shard of `vkattn.torch.attention` over the tokens of all ranks, with autograd.

    q, k and v are (batch, heads, this rank's tokens, head size). Shards are consecutive and in rank
    order, and may be unequal or empty. Positions count within the whole sequence. Every rank of the
    group must make the call, and its backward pass too.

    Args:
        balanced: Rank r of n holds tokens r, r + n, r + 2n and so on, as `split_tokens` deals them
            with this option. Under `causal`, every rank then has the same work at every step.
        group: A process group. None is the default one.

    Raises:
        ValueError: On every rank, if the ranks disagree on a shape or an option.
        VkattnError: If another rank has died, within the group's timeout.
    """
    variants: core.Variants = {
        "scale": scale,
        "causal": causal,
        "alignment": alignment,
        "window": window,
        "softcap": softcap,
    }
    ring = ring_for(group, q)
    tensors = {"q": core.autocast(q), "k": core.autocast(k), "v": core.autocast(v)}
    with ring.sharing_refusals():
        variants = _checked(tensors, variants)
    same = {**_describe(tensors), **variants, "balanced": bool(balanced)}
    own = q.size(2), k.size(2), next(_call_numbers)
    q_lengths, k_lengths, numbers = zip(*ring.agree("ring_attention", same, own), strict=True)

    band = _whole_band(variants, sum(q_lengths), sum(k_lengths))
    schedule = make_schedule(ring.rank, q_lengths, k_lengths, band, bool(balanced))
    call = _passes.Call(ring, schedule, variants["scale"], variants["softcap"])
    out, lse = _RingAttention.apply(*tensors.values(), call, numbers[0])
    return (out, lse) if return_lse else out
