"""Passes tensors between the ranks of a group, over whichever back end the group has."""

import contextlib
import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import torch
import torch.distributed as dist
from torch import Tensor

from vkattn import VkattnError

Group = dist.ProcessGroup | None
Parcels = Mapping[int, Sequence[Tensor]]
"""Tensors by the rank that they go to or come from."""

_NOTE_SIZE = 4096


@contextlib.contextmanager
def _naming_lost_ranks(rank: int, peers: str) -> Iterator[None]:
    try:
        yield
    except torch.cuda.OutOfMemoryError:
        raise
    except RuntimeError as error:
        raise VkattnError(
            f"rank {rank} lost touch with {peers}. A rank has died, failed or not made this call, "
            f"and the group cannot be used again: {error}"
        ) from error


def _backends(group: Group) -> dict[str, str]:
    """The group's back end for each type of device. RCCL goes by the name of nccl."""
    entries = dist.get_backend_config(group).split(",")
    return {kind: name for kind, _, name in (entry.partition(":") for entry in entries)}


def carrier(backends: Mapping[str, str], device: torch.device) -> torch.device:
    """The device from which a group can send the tensors of `device`."""
    # Gloo also claims CUDA tensors, but sends them only in collectives.
    if backends.get(device.type, "gloo") != "gloo":
        return device
    return torch.device("cpu" if "cpu" in backends else next(iter(backends)))


def place_in(group: Group) -> tuple[int, int]:
    """This process's rank in the group, and the group's size."""
    rank = dist.get_rank(group)
    if rank < 0:
        raise ValueError("this process is not a member of group")
    return rank, dist.get_world_size(group)


class Transfer:
    """Tensors on their way. Every rank must start its transfers in the same order."""

    def __init__(self, ring: "Ring", sends: Parcels, receives: Parcels, channel: int) -> None:
        self._rank, self._receives = ring.rank, receives
        self._peers = " or ".join(f"rank {peer}" for peer in sorted({*sends, *receives}))
        self._operations = [
            dist.P2POp(action, tensor, ring.global_ranks[peer], ring.group, 2 * n + channel)
            for action, parcels in ((dist.isend, sends), (dist.irecv, receives))
            for peer, parcel in parcels.items()
            for n, tensor in enumerate(parcel)
            if tensor.numel()
        ]
        with _naming_lost_ranks(self._rank, self._peers):
            self._works = dist.batch_isend_irecv(self._operations) if self._operations else []

    def finish(self) -> Parcels:
        """What was received."""
        with _naming_lost_ranks(self._rank, self._peers):
            for work in self._works:
                work.wait()
        self._works, self._operations = [], []
        return self._receives


class Ring:
    """The ranks of a group in a circle, for one call on the tensors of one device."""

    SHARDS, GRADIENTS = 0, 1  # Channels, on each of which one transfer can be under way.

    def __init__(self, group: Group, device: torch.device) -> None:
        self.rank, self.size = place_in(group)
        self.next, self.previous = (self.rank + 1) % self.size, (self.rank - 1) % self.size
        self.group = dist.group.WORLD if group is None else group
        assert self.group is not None
        self.global_ranks = dist.get_process_group_ranks(self.group)
        backends = _backends(group)
        self._carrier = carrier(backends, device)
        # Ranks compare their devices in a note, so a note's route must not depend on the device.
        self._note_carrier = torch.device("cpu") if "cpu" in backends else self._carrier
        self._pinned = device.type == "cuda" and self._carrier.type == "cpu"

    def agree(self, step: str, same: Mapping[str, object], own: object = None) -> list[Any]:
        """Gives each rank's `own`. Raises on all ranks unless `step` and `same` are alike."""
        texts = {name: str(value) for name, value in {"the step": step, **same}.items()}
        notes = self._gather({"same": texts, "own": own})
        for rank, note in enumerate(notes):
            if "refusal" in note:
                raise ValueError(f"rank {rank} has a wrong argument: {note['refusal']}")
        for rank, note in enumerate(notes):
            first, other = notes[0]["same"], note["same"]
            differences = [
                f"{name} is {first[name]} on rank 0, but {other[name]} on rank {rank}"
                for name in first
                if first[name] != other.get(name, first[name])
            ]
            if differences:
                raise ValueError("the ranks disagree: " + "; ".join(differences))
        return [note["own"] for note in notes]

    @contextlib.contextmanager
    def sharing_refusals(self) -> Iterator[None]:
        """Around checks before `agree`: tells the other ranks of a failure, lest they wait."""
        try:
            yield
        except (TypeError, ValueError) as error:
            self._gather({"refusal": str(error)[: _NOTE_SIZE // 16]})  # JSON's escapes take room.
            raise

    def _gather(self, note: Mapping[str, object]) -> list[Any]:
        encoded = bytearray(json.dumps(note).encode().ljust(_NOTE_SIZE))
        mine = torch.frombuffer(encoded, dtype=torch.uint8).to(self._note_carrier)
        notes = mine.new_empty(self.size, _NOTE_SIZE)
        with _naming_lost_ranks(self.rank, "its group"):
            dist.all_gather(list(notes), mine, self.group)
        return [json.loads(row.tobytes()) for row in notes.cpu().numpy()]

    def buffers(self, like: Sequence[Tensor], length: int, axis: int = 2) -> list[Tensor]:
        """Room to receive tensors that differ from `like` in their number of tokens."""
        shapes = [(*x.shape[:axis], length, *x.shape[axis + 1 :]) for x in like]
        return [
            torch.empty(shape, dtype=x.dtype, device=self._carrier, pin_memory=self._pinned)
            for shape, x in zip(shapes, like, strict=True)
        ]

    def sendable(self, tensors: Sequence[Tensor]) -> list[Tensor]:
        return [
            x.contiguous()
            if x.device.type == self._carrier.type
            else self.buffers([x], len(x), axis=0)[0].copy_(x)
            for x in tensors
        ]

    def circulate(
        self, own: Sequence[Tensor], lengths: Sequence[int], hops: Sequence[int], axis: int = 2
    ) -> Iterator[tuple[int, Sequence[Tensor]]]:
        """Passes each rank's shard on `hops[rank]` times, and yields (owner, shard) at each step.

        The next shard travels while the caller works on this one. A shard that has stopped short
        of this rank is yielded as no tensors.
        """
        if self._note_carrier != self._carrier:
            # NCCL sets itself up in a group's first operation, which needs every rank.
            dist.all_reduce(torch.zeros(1, device=self._carrier), group=self.group)
        held = own
        for step in range(max(hops) + 1):
            owner, coming = (self.rank - step) % self.size, (self.previous - step) % self.size
            transfer = Transfer(
                self,
                {self.next: self.sendable(held)} if step < hops[owner] else {},
                {self.previous: self.buffers(own, lengths[coming], axis)}
                if step < hops[coming]
                else {},
                self.SHARDS,
            )
            yield owner, held
            held = transfer.finish().get(self.previous, ())


def ring_for(group: Group, tensor: object) -> Ring:
    """The tensor has not been checked yet: that takes a ring, to tell the others of a failure."""
    return Ring(group, tensor.device if isinstance(tensor, Tensor) else torch.device("cpu"))
