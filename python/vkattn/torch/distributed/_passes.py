"""One rank's forward and backward pass: a call of the library for each shard of keys that it sees.

Partial results stay in fp32, so that each result is rounded once, as in one whole call.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from vkattn.torch import core
from vkattn.torch.distributed._ring import Ring, Transfer
from vkattn.torch.distributed._schedule import Band, Schedule


class Call(NamedTuple):
    ring: Ring
    schedule: Schedule
    scale: float | None
    softcap: float

    def variants(self, band: Band) -> core.Variants:
        """The keywords for one shard. Its band becomes a window that ends at each position."""
        low, high = band
        position = high if high is not None else low or 0
        return {
            "scale": self.scale,
            "softcap": self.softcap,
            "alignment": "top_left",
            "position_offset": position,
            "causal": high is not None,
            "window": (None if low is None else position - low, None),
        }

    def shards(self, k: Tensor, v: Tensor) -> Iterator[tuple[Sequence[Tensor], Band | None]]:
        """At each step, the K and V that are here, and what this rank sees of them."""
        lengths, hops, bands = self.schedule
        for owner, shard in self.ring.circulate([k, v], lengths, hops):
            band = bands[owner]
            yield [x.to(k.device, non_blocking=k.is_cuda) if band else x for x in shard], band


def forward(call: Call, q: Tensor, k: Tensor, v: Tensor) -> core.Result:
    merged = None
    for shard, band in call.shards(k, v):
        if band:
            part = core.forward(q, *shard, **call.variants(band) | {"out_dtype": torch.float32})
            merged = part if merged is None else core.merge([merged, part])
    if merged is None:
        lse = q.new_full(q.shape[:3], -torch.inf, dtype=torch.float32)
        return core.Result(q.new_zeros(*q.shape[:3], v.size(3)), lse)
    return merged._replace(out=merged.out.to(q.dtype))


class _KeyGradients:
    """Sums dK and dV. A shard's sums follow it one step behind, and go home from its last stop."""

    def __init__(self, ring: Ring, schedule: Schedule, device: torch.device) -> None:
        self._ring, self._schedule, self._device = ring, schedule, device
        self._own: Sequence[Tensor] = ()
        self._transfer = Transfer(ring, {}, {}, ring.GRADIENTS)
        self._step = 0

    def add(self, sums: Sequence[Tensor]) -> None:
        """Takes this step's dK and dV, or no tensors if no shard is here, and passes them on."""
        ring, (lengths, hops, _), step = self._ring, self._schedule, self._step
        if step == 0:
            self._own = sums
        else:
            self._collect(sums)
            owner, coming = (ring.rank - step) % ring.size, (ring.previous - step) % ring.size
            sends, receives = {}, {}
            if sums:
                sends[ring.next if step < hops[owner] else owner] = ring.sendable(sums)
            if step < hops[coming]:
                receives[ring.previous] = ring.buffers(self._own, lengths[coming])
            if step == hops[ring.rank]:
                last_stop = (ring.rank + step) % ring.size
                receives[last_stop] = ring.buffers(self._own, lengths[ring.rank])
            self._transfer = Transfer(ring, sends, receives, ring.GRADIENTS)
        self._step += 1

    def _collect(self, sums: Sequence[Tensor]) -> None:
        """Adds what the last step's transfer brought to this step's sums, or to the rank's own."""
        ring = self._ring
        hops = self._schedule.hops[ring.rank]
        for peer, parcel in self._transfer.finish().items():
            came_home = self._step - 1 == hops and peer == (ring.rank + hops) % ring.size
            for total, part in zip(self._own if came_home else sums, parcel, strict=True):
                total += part.to(self._device)

    def finish(self) -> Sequence[Tensor]:
        self._collect(())
        return self._own


def backward(
    call: Call,
    inputs: Sequence[Tensor],
    result: core.Result,
    d_out: Tensor,
    d_lse: Tensor | None,
    wanted: Sequence[str],
) -> tuple[Tensor | None, Tensor | None, Tensor | None]:
    """dQ, dK and dV in fp32. Given the merged result, each shard's gradients are terms of them."""
    q, k, v = inputs
    d_q = torch.zeros_like(q, dtype=torch.float32) if "q" in wanted else None
    key_gradients = _KeyGradients(call.ring, call.schedule, q.device) if "k" in wanted else None
    for shard, band in call.shards(k, v):
        if band:
            terms = core.backward(
                q,
                shard[0],
                shard[1],
                result,
                d_out,
                d_lse=d_lse,
                wanted=wanted,
                dtype=torch.float32,
                **call.variants(band),
            )
            if d_q is not None:
                d_q += terms.q
            if key_gradients:
                key_gradients.add([terms.k, terms.v])
        elif key_gradients:
            key_gradients.add([q.new_zeros(x.shape, dtype=torch.float32) for x in shard])
    d_k, d_v = key_gradients.finish() if key_gradients else (None, None)
    return d_q, d_k, d_v
