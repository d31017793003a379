"""Checks of the lengths, offsets and tables that lie on the host, where a mistake can be named.

On a device the kernels clamp them instead, since reading them back would stall it.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vkattn._checks import OVER_SCORES
from vkattn._options import UNBOUNDED, Options

Integers = NDArray[np.int64]


def _expect(holds: NDArray[np.bool_], name: str, values: Integers, rule: str, *on: Any) -> None:
    """Names the first element that breaks the rule. `on` may hold a value for each element."""
    if not holds.all():
        at = np.unravel_index(np.argmin(holds), holds.shape)
        rule = rule.format(*(np.broadcast_to(each, holds.shape)[at] for each in on))
        raise ValueError(f"{name}[{', '.join(map(str, at))}] is {values[at]}; it must {rule}")


def _within(name: str, values: Integers, most: Any, meaning: str) -> None:
    _expect((values >= 0) & (values <= most), name, values, "be from 0 to {}, " + meaning, most)


def _check_packed(side: str, indices: Mapping[str, Integers], tokens: int, bound: int) -> None:
    name = f"{side}_offsets"
    offsets, lengths = indices[name], indices.get(f"{side}_lengths")
    advice = "offsets are where the sequences start, and then where the last one ends"
    rising = np.diff(offsets, prepend=offsets[0]) >= 0
    _expect(rising, name, offsets, f"not be below the one before: {advice}")
    _within(name, offsets, tokens, "the number of tokens")
    if lengths is None:
        lengths = np.diff(offsets)
        # Lengths in rising order. Two offsets may well add up so, by trimming both ends alike.
        adds_up = offsets[0] > 0 and offsets[-1] < tokens and offsets.sum() == tokens
        if adds_up and (len(offsets) > 2 or not lengths.any()):
            raise ValueError(f"{name} holds lengths, which add up to the {tokens} tokens: {advice}")
    else:
        _within(f"{side}_lengths", lengths, np.diff(offsets), "the tokens of that sequence")
    if (longest := lengths.max(initial=0)) > bound:
        raise ValueError(f"max_{side}_len is {bound}; it must be at least the longest, {longest}")


def _check_pages(table: Integers, pool: Sequence[int], firsts: Integers, ends: Integers) -> None:
    """The pages that hold each sequence's slots, from first to end, must be in the pool."""
    pages, _, page_size, _ = pool
    slots = np.arange(table.shape[1]) * page_size
    used = (
        (slots < ends[:, None]) & (slots + page_size > firsts[:, None]) & (firsts < ends)[:, None]
    )
    inside = (table >= 0) & (table < pages)
    _expect(inside | ~used, "page_table", table, "be from 0 to {}, the last page", pages - 1)


def _check_appends_apart(
    indices: Mapping[str, Integers], tokens: int, lengths: Integers, new: int
) -> None:
    slots = lengths[:, None] + np.arange(new)
    if "page_table" in indices:
        name, entries = "page_table", np.take_along_axis(indices["page_table"], slots // tokens, 1)
    else:
        name, entries = "cache_index", indices["cache_index"][:, None]
    places = entries * tokens + slots % tokens
    if len(np.unique(places)) < places.size:
        raise ValueError(f"{name} sends two new tokens to the same slot; each must have its own")


def _check_cache(
    indices: Mapping[str, Integers], shapes: Mapping[str, Sequence[int]], options: Options
) -> None:
    entries, _, tokens, _ = shapes["k"]
    table = indices.get("page_table")
    slots = tokens if table is None else tokens * table.shape[1]
    new = shapes["k_new"][2] if "k_new" in shapes else 0
    batch = len(indices["q_offsets"]) - 1 if "q_offsets" in indices else shapes["q"][0]
    lengths = indices.get("k_lengths", np.full(batch, slots))
    meaning = f"to leave room for {new} more in {slots} slots" if new else "the number of keys"
    _within("k_lengths", lengths, slots - new, meaning)
    ends = lengths + new
    starts = indices.get("k_starts", np.zeros_like(ends))
    _within("k_starts", starts, ends, "the end of that sequence")

    if (index := indices.get("cache_index")) is not None:
        fits = ((index >= 0) & (index < entries)) | (ends == 0)
        _expect(fits, "cache_index", index, "be from 0 to {}, the last entry", entries - 1)
    if table is not None:
        # A server may give up the pages that its window or its mask hides.
        hides = options["window"][0] != UNBOUNDED or any(name in shapes for name in OVER_SCORES)
        _check_pages(table, shapes["k"], lengths if hides else np.minimum(starts, lengths), ends)
    if new and (table is not None or index is not None):
        _check_appends_apart(indices, tokens, lengths, new)
    if "rotary_cos" in shapes:
        turned = max(new, 1 if options["rotary_same_position"] else shapes["q"][2])
        rows = shapes["rotary_cos"][0]
        _within("k_lengths", lengths, rows - turned, f"since rotary_cos has {rows} rows")


def check(
    indices: Mapping[str, Any], shapes: Mapping[str, Sequence[int]], options: Options
) -> None:
    """`indices` has a call's operands of that kind, and `shapes` the checked shapes of all."""
    if not indices:
        return
    indices = {name: np.asarray(values, np.int64) for name, values in indices.items()}
    if "q_offsets" in indices:
        _check_packed("q", indices, shapes["q"][2], options["max_q_len"])
    elif "q_lengths" in indices:
        _within("q_lengths", indices["q_lengths"], shapes["q"][2], "the number of queries")
    if "k_offsets" in indices:
        _check_packed("k", indices, shapes["k"][2], options["max_k_len"])
    else:
        _check_cache(indices, shapes, options)
