"""Which tokens each rank holds, which of them see each other, and how far each shard travels."""

import functools
import itertools
from collections.abc import Sequence
from typing import NamedTuple


class Band(NamedTuple):
    """Query i sees key j if `low <= j - i <= high`. None is no bound."""

    low: int | None
    high: int | None


class Schedule(NamedTuple):
    """One rank's part in a call. Each field has an entry for every rank's shard of keys."""

    lengths: Sequence[int]
    hops: Sequence[int]
    """Steps round the ring to the last rank that sees any of the shard."""
    bands: Sequence[Band | None]
    """What this rank's queries see of the shard, in the two shards' own indices. None: nothing."""


def deal(total: int, ranks: int) -> list[int]:
    """Lengths that differ by at most one, the longer first."""
    return [len(range(rank, total, ranks)) for rank in range(ranks)]


def positions(name: str, lengths: Sequence[int], balanced: bool) -> list[range]:
    """The place in the whole sequence of each rank's tokens."""
    total, ranks = sum(lengths), len(lengths)
    if not balanced:
        ends = itertools.accumulate(lengths)
        return [range(end - length, end) for end, length in zip(ends, lengths, strict=True)]
    if list(lengths) != deal(total, ranks):
        raise ValueError(
            f"the ranks' shards of {name} have {list(lengths)} tokens; with balanced=True they "
            f"must have {deal(total, ranks)}, as split_tokens gives them"
        )
    return [range(rank, total, ranks) for rank in range(ranks)]


def narrow(band: Band, queries: range, keys: range) -> Band | None:
    """A band over the whole sequence as one over two shards, less the bounds that hide nothing."""
    # Key j lies `gap + (j - i) * step` after query i, since both shards have the same step.
    gap, step = keys.start - queries.start, keys.step
    least, most = 1 - len(queries), len(keys) - 1
    low = least if band.low is None else max(least, -((gap - band.low) // step))
    high = most if band.high is None else min(most, (band.high - gap) // step)
    if not queries or not keys or low > high:
        return None
    return Band(None if low == least else low, None if high == most else high)


@functools.lru_cache(maxsize=64)
def make_schedule(
    rank: int, q_lengths: tuple[int, ...], k_lengths: tuple[int, ...], band: Band, balanced: bool
) -> Schedule:
    queries, keys = positions("q", q_lengths, balanced), positions("k", k_lengths, balanced)
    ranks = len(keys)

    def hops(owner: int) -> int:
        seen = (n for n in range(ranks) if narrow(band, queries[(owner + n) % ranks], keys[owner]))
        return max(seen, default=0)

    bands = [narrow(band, queries[rank], shard) for shard in keys]
    return Schedule(k_lengths, [hops(owner) for owner in range(ranks)], bands)
