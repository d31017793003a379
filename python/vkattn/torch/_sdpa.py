"""PyTorch's scaled_dot_product_attention, in the core's terms."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from vkattn.torch import core

NAMES = {
    "q": "query",
    "k": "key",
    "v": "value",
    "mask": "attn_mask",
    "bias": "attn_mask",
    "dropout": "dropout_p",
    "causal": "is_causal",
}
# Takes q, k, v and attn_mask with four axes, and the other variants. Returns the output.
Compute = Callable[[Tensor, Tensor, Tensor, Tensor | None, dict[str, Any]], Tensor]


def with_mask(variants: dict[str, Any], mask: Tensor | None) -> dict[str, Any]:
    if mask is None:
        return variants
    return {**variants, "mask" if mask.dtype == torch.bool else "bias": mask}


def compute_directly(
    q: Tensor, k: Tensor, v: Tensor, mask: Tensor | None, variants: dict[str, Any]
) -> Tensor:
    return core.forward(q, k, v, with_lse=False, names=NAMES, **with_mask(variants, mask)).out


def causal_bias_alignment(bias: Any, query: Tensor, key: Tensor) -> str:
    """What a mask from torch.nn.attention.bias stands for; it holds no values."""
    if bias.variant.name == "UPPER_LEFT" or bias.seq_len_q == bias.seq_len_kv:
        return "top_left"
    core.check_tensors({"query": query, "key": key})
    lengths = (*query.shape[-2:-1], *key.shape[-2:-1])
    core.check_shape("attn_mask", (bias.seq_len_q, bias.seq_len_kv), lengths, "(queries, keys)")
    return "bottom_right"


def _check_arguments(tensors: dict[str, Tensor]) -> None:
    core.check_tensors(tensors)
    query = tensors["query"]
    core.check_float_type("query", query.dtype)
    for name, tensor in tensors.items():
        if name == "attn_mask":
            if tensor.dtype not in (torch.bool, torch.float32, query.dtype):
                raise TypeError(
                    f"attn_mask has dtype {tensor.dtype}; it must be bool, float32 or query's, "
                    f"{query.dtype}"
                )
        elif tensor.dtype != query.dtype:
            raise TypeError(f"{name} has dtype {tensor.dtype}; it must be query's, {query.dtype}")
        elif tensor.dim() < 2:
            raise ValueError(
                f"{name} has shape {tuple(tensor.shape)}; it must be (..., tokens, head size)"
            )
    for name, other, axis, what in (
        ("key", "query", -1, "head size"),
        ("value", "key", -2, "length"),
    ):
        size, wanted = tensors[name].size(axis), tensors[other].size(axis)
        if size != wanted:
            raise ValueError(f"{name} has {what} {size}; it must be {other}'s, {wanted}")


def _leading_shape(query: Tensor, key: Tensor, value: Tensor, enable_gqa: bool) -> list[int]:
    """The output's batch and head axes. The tensors have the same number of axes."""
    leading = list(query.shape[:-2])
    for name, tensor in (("key", key), ("value", value)):
        for axis in range(len(leading)):
            size = tensor.size(axis)
            is_heads = axis == len(leading) - 1
            if size == leading[axis] or size == 1:
                continue
            if enable_gqa and is_heads:
                if size == 0 or leading[axis] % size != 0:
                    raise ValueError(
                        f"{name} has head count {size}; it must divide query's, {leading[axis]}"
                    )
            elif leading[axis] == 1:
                leading[axis] = size
            else:
                advice = ", or pass enable_gqa=True" if is_heads else ""
                raise ValueError(
                    f"{name} has size {size} on axis {axis - tensor.dim()}; it must be 1 or "
                    f"{leading[axis]}{advice}"
                )
    return leading


def _with_axes(tensor: Tensor, count: int) -> Tensor:
    return tensor if tensor.dim() == count else tensor[(None,) * (count - tensor.dim())]


def _flatten_batch(tensor: Tensor, batch: Sequence[int], heads: int) -> Tensor:
    """Broadcasts to (*batch, heads, ., .), and makes one axis of the batch's."""
    if list(tensor.shape[:-2]) != [*batch, heads]:
        tensor = tensor.expand(*batch, heads, -1, -1)
    return tensor if len(batch) == 1 else tensor.flatten(0, -4)


def _same_heads(key: Tensor, value: Tensor, heads: int) -> tuple[Tensor, Tensor, int]:
    """The library wants as many heads of values as of keys."""
    counts = key.size(-3), value.size(-3)
    if counts[0] == counts[1] or min(counts) == 1:
        return key, value, max(counts)
    key = key.repeat_interleave(heads // counts[0], -3)
    return key, value.repeat_interleave(heads // counts[1], -3), heads


def _is_in_library_form(given: dict[str, Tensor]) -> bool:
    """Whether this is the usual call, with nothing to broadcast or reshape."""
    for tensor in given.values():
        if (
            type(tensor) is not Tensor
            or tensor.is_nested
            or tensor.dim() != 4
            or tensor.numel() == 0
        ):
            return False
    query, key, value, *masks = given.values()
    return (
        query.dtype == key.dtype == value.dtype
        and query.shape[:2] == key.shape[:2] == value.shape[:2]
        and (not masks or masks[0].dtype in (torch.bool, query.dtype))
    )


def attend(given: dict[str, Tensor], variants: dict[str, Any], gqa: bool, run: Compute) -> Tensor:
    """Gives the query, key, value and any attn_mask four axes for `run`, and undoes that after."""
    if _is_in_library_form(given):
        return run(given["query"], given["key"], given["value"], given.get("attn_mask"), variants)
    _check_arguments(given)

    rank = max(given["query"].dim(), given["key"].dim(), given["value"].dim())
    axes = max(rank, 4)
    q, k, v = (_with_axes(given[name], axes) for name in ("query", "key", "value"))
    *batch, heads = _leading_shape(q, k, v, gqa)
    rows = (*batch, heads, q.size(-2))[axes - rank :]
    mask = given.get("attn_mask")
    if mask is not None:
        core.check_broadcast("attn_mask", mask.shape, (*rows, k.size(-2)))
        mask = _with_axes(mask, axes)
        shared_by_all = math.prod(mask.shape[:-3]) == 1
        mask = _flatten_batch(mask, mask.shape[:-3] if shared_by_all else batch, mask.size(-3))
    if heads == 0 or v.size(-1) == 0:  # The output is empty, but autograd must reach the inputs.
        return (q.sum() + k.sum() + v.sum()).to(q.dtype).expand(*rows, v.size(-1)).clone()
    if q.size(-1) == 0:  # Every score is 0.
        q, k = F.pad(q, (0, 1)), F.pad(k, (0, 1))

    k, v, kv_heads = _same_heads(k, v, heads)
    k, v = _flatten_batch(k, batch, kv_heads), _flatten_batch(v, batch, kv_heads)
    out = run(_flatten_batch(q, batch, heads), k, v, mask, variants)
    return out if rank == 4 else out.reshape(*rows, v.size(-1))


def scaled_dot_product_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attn_mask: Tensor | None = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    *,
    scale: float | None = None,
    enable_gqa: bool = False,
    compute_dtype: torch.dtype | None = None,
) -> Tensor:
    """`torch.nn.functional.scaled_dot_product_attention`, computed by vkattn.

    A mask may go together with `is_causal`: both apply. This function never falls back to PyTorch.
    `compute_dtype` is that of `vkattn.attention`.
    """
    variants: dict[str, Any] = {"scale": scale, "causal": is_causal, "dropout": dropout_p}
    variants["alignment"] = "top_left"
    if compute_dtype is not None:
        variants["compute_dtype"] = compute_dtype
    given = {"query": query, "key": key, "value": value}
    if type(attn_mask).__name__ == "CausalBias":
        alignment = causal_bias_alignment(attn_mask, query, key)
        if not (is_causal and query.size(-2) <= key.size(-2)):  # Else is_causal hides more.
            variants.update({"causal": True, "alignment": alignment})
    elif attn_mask is not None:
        given["attn_mask"] = attn_mask
    given = {name: core.autocast(tensor) for name, tensor in given.items()}
    return attend(given, variants, enable_gqa, compute_directly)


def unsupported_reason(
    query: Tensor, key: Tensor, value: Tensor, attn_mask: Tensor | None = None
) -> str | None:
    """Why vkattn cannot take a call that PyTorch's attention can, or None if it can."""
    mask = None if type(attn_mask).__name__ == "CausalBias" else attn_mask
    return core.refusal(query, key, value, names=NAMES, mask=mask)
