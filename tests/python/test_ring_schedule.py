"""What ring attention decides without running: who sees what, and what carries the tensors."""

import itertools
import random
import re
from pathlib import Path

import pytest
import torch

import vkattn
from vkattn.torch.distributed._ring import carrier
from vkattn.torch.distributed._schedule import Band, deal, make_schedule, positions


def pairs(band, queries, keys):
    low, high = (-999 if band.low is None else band.low), (999 if band.high is None else band.high)
    return {(i, j) for i in range(queries) for j in range(keys) if low <= j - i <= high}


def test_shards_see_exactly_the_pairs_of_the_whole_and_travel_no_further():
    draw = random.Random(0)
    for _ in range(500):
        ranks, balanced = draw.randint(1, 8), draw.random() < 0.5
        q_lengths, k_lengths = (
            tuple(deal(draw.randint(0, 30), ranks) if balanced else draw.choices(range(6), k=ranks))
            for _ in "qk"
        )
        bounds = sorted(draw.choices(range(-20, 20), k=2))
        band = Band(*[draw.choice([bound, None]) for bound in bounds])
        queries, keys = positions("q", q_lengths, balanced), positions("k", k_lengths, balanced)
        found, hops = [], [0] * ranks
        for rank, owner in itertools.product(range(ranks), repeat=2):
            schedule = make_schedule(rank, q_lengths, k_lengths, band, balanced)
            if schedule.bands[owner]:
                seen = pairs(schedule.bands[owner], q_lengths[rank], k_lengths[owner])
                assert seen
                found += [(queries[rank][i], keys[owner][j]) for i, j in seen]
                hops[owner] = max(hops[owner], (rank - owner) % ranks)
        assert sorted(found) == sorted(pairs(band, sum(q_lengths), sum(k_lengths)))
        assert schedule.hops == hops


def test_balanced_causal_work_is_the_same_at_every_step():
    lengths = (40,) * 8
    schedules = [make_schedule(rank, lengths, lengths, Band(None, 0), True) for rank in range(8)]
    work = {len(pairs(band, 40, 40)) for schedule in schedules for band in schedule.bands}
    assert work == {40 * 39 // 2, 40 * 41 // 2}  # With the diagonal, or without.


@pytest.mark.parametrize(
    ("backends", "device", "wanted"),
    [
        ({"cpu": "gloo", "cuda": "gloo"}, "cuda:1", "cpu"),
        ({"cpu": "gloo", "cuda": "gloo"}, "xpu:0", "cpu"),
        ({"cuda": "nccl"}, "cuda:1", "cuda:1"),
        ({"cuda": "nccl"}, "cpu", "cuda"),
        ({"cpu": "gloo", "cuda": "nccl"}, "cuda:1", "cuda:1"),
        ({"cpu": "gloo", "cuda": "nccl"}, "cpu", "cpu"),
    ],
)
def test_only_gloo_goes_through_the_host(backends, device, wanted):
    assert carrier(backends, torch.device(device)) == torch.device(wanted)


def test_nothing_else_imports_torch_distributed():
    package = Path(vkattn.__file__).parent
    importing = re.compile(r"^\s*(import|from) .*\bdistributed\b", re.MULTILINE)
    folders = {file.parent for file in package.rglob("*.py") if importing.search(file.read_text())}
    assert folders == {package / "torch" / "distributed"}
