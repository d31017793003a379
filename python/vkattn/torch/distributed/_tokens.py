"""Splits a sequence into the ranks' shards, and joins them again."""

import torch
from torch import Tensor

from vkattn.torch import core
from vkattn.torch.distributed._ring import Group, place_in, ring_for
from vkattn.torch.distributed._schedule import deal, positions


def _token_axis(name: str, tensor: object, dim: int) -> int:
    if not isinstance(tensor, Tensor):
        raise TypeError(f"{name} is a {type(tensor).__name__}; it must be a torch.Tensor")
    return core.check_integer("dim", dim, -tensor.dim(), tensor.dim() - 1) % tensor.dim()


def _index(axis: int, tokens: range) -> tuple[slice, ...]:
    return *[slice(None)] * axis, slice(tokens.start, tokens.stop, tokens.step)


def split_tokens(
    whole: Tensor, *, dim: int = 2, balanced: bool = False, group: Group = None
) -> Tensor:
    """This rank's shard of a tensor that every rank has, as a view. Nothing is sent.

    Shards are consecutive, or with `balanced` rank r of n gets tokens r, r + n, r + 2n and so on.
    """
    axis = _token_axis("whole", whole, dim)
    rank, size = place_in(group)
    return whole[_index(axis, positions("whole", deal(whole.size(axis), size), balanced)[rank])]


@torch.compiler.disable  # type: ignore[untyped-decorator]
def join_tokens(
    shard: Tensor, *, dim: int = 2, balanced: bool = False, group: Group = None
) -> Tensor:
    """The whole sequence in its order, on every rank. Every rank must call it.

    In backward, each shard gets its part of its own rank's gradient. That is right where all ranks
    compute the same loss from the result.
    """
    ring = ring_for(group, shard)
    with ring.sharing_refusals():
        axis = _token_axis("shard", shard, dim)
    shape: list[object] = list(shard.shape)
    shape[axis] = ...
    same = {
        "the shape": str(tuple(shape)).replace("Ellipsis", "tokens"),
        "the dtype": shard.dtype,
        "the device": shard.device.type,
        "balanced": bool(balanced),
    }
    lengths = ring.agree("join_tokens", same, shard.size(axis))
    places = positions("shard", lengths, balanced)

    whole = shard.new_empty(*shard.shape[:axis], sum(lengths), *shard.shape[axis + 1 :])
    all_the_way = [ring.size - 1] * ring.size
    for owner, [part] in ring.circulate([shard.detach()], lengths, all_the_way, axis):
        whole[_index(axis, places[owner])] = shard if owner == ring.rank else part
    return whole
