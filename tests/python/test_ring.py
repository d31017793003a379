"""Ring attention over real processes. The functions that are no tests run on every rank."""

import contextlib
import datetime
import functools
import os
import subprocess
import sys
import time
import weakref
from pathlib import Path
from unittest import mock

import pytest
import torch
import torch.distributed as dist
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves
from torch.utils.checkpoint import checkpoint

import reference
import vkattn
from ranks import Ranks
from reference import assert_close, assert_lse_close, exact
from vkattn.torch import core
from vkattn.torch.distributed import _ring, join_tokens, ring_attention, split_tokens

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(sys.platform != "linux", reason="ranks are forks"),
]


@pytest.fixture(scope="module")
def three(tmp_path_factory):
    with Ranks(3, tmp_path_factory.mktemp("ranks")) as ranks:
        yield ranks


@functools.cache
def group_of(members):
    return None if len(members) == dist.get_world_size() else dist.new_group(list(members))


def inputs(queries, keys, dtype=torch.float16):
    """q, k and v with grouped heads and tokens before heads, and the same on every rank."""
    torch.manual_seed(0)
    sizes = (queries, 4), (keys, 2), (keys, 2)
    return [torch.randn(2, *size, 16).to(dtype).transpose(1, 2) for size in sizes]


def compare(q_lengths, k_lengths, options, trained="qkv", members=(0, 1, 2), balanced=False):
    """Compares the ring with fp64 attention over the whole. Returns the rank's count of calls."""
    group = group_of(members)
    if dist.get_rank() not in members:
        return None
    rank, placing = dist.get_rank(group), {"group": group, "balanced": balanced}

    def shard(whole, lengths):
        return split_tokens(whole, **placing) if balanced else whole.split(lengths, 2)[rank]

    whole = inputs(sum(q_lengths), sum(k_lengths))
    whole = [x.requires_grad_(name in trained) for name, x in zip("qkv", whole, strict=True)]
    exacts = [exact(x) for x in whole]
    d_out, d_lse = torch.randn(whole[0].shape).half(), torch.randn(whole[0].shape[:3])
    wanted_out, wanted_lse = reference.attention(*exacts, **options)
    ((wanted_out * d_out).sum() + (wanted_lse * d_lse).sum()).backward()

    q, k, v = map(shard, whole, (q_lengths, k_lengths, k_lengths))
    with vkattn.trace() as calls:
        out, lse = ring_attention(q, k, v, return_lse=True, **options, **placing)
        torch.autograd.backward((out, lse), (shard(d_out, q_lengths), shard(d_lse, q_lengths)))
    joined_out, joined_lse = (join_tokens(x, **placing) for x in (out, lse))
    for x in whole:
        if x.requires_grad:
            x.grad = x.grad.contiguous()
            dist.all_reduce(x.grad, group=group)  # Each rank has filled only its own tokens.

    assert_close(joined_out, wanted_out, 2, torch.float16)
    assert_lse_close(joined_lse, wanted_lse)
    for x, wanted in zip(whole, exacts, strict=True):
        if x.requires_grad:
            assert_close(x.grad, wanted.grad, 4)
    passes = [call.pass_name for call in calls]
    assert passes.count("forward") == passes.count("backward")
    return passes.count("forward")


CAUSAL = {"causal": True}


@pytest.mark.parametrize(
    ("q_lengths", "k_lengths", "options", "calls"),
    [
        ((70, 33, 47), None, {}, [3, 3, 3]),
        ((70, 33, 47), None, CAUSAL, [1, 2, 3]),
        ((80, 0, 70), None, CAUSAL, [1, 0, 2]),
        ((0, 0, 90), None, {}, [0, 0, 1]),
        ((90, 0, 0), (0, 0, 90), {}, [1, 0, 0]),
        ((5, 6, 7), (0, 0, 0), {}, [0, 0, 0]),
        ((50, 50, 50), None, {**CAUSAL, "window": (40, 9)}, [1, 2, 2]),
        ((50, 50, 50), None, {"window": (20, 30), "scale": 0.2}, [2, 3, 2]),
        ((50, 50, 50), None, {"window": (20, None)}, [3, 3, 2]),
        ((10, 20, 30), (60, 50, 40), CAUSAL, [2, 3, 3]),
        ((60, 50, 40), (20, 30, 25), CAUSAL, [0, 2, 3]),
        ((10, 60, 30), (60, 50, 40), {**CAUSAL, "alignment": "top_left"}, [1, 2, 2]),
        ((40, 41, 42), None, {"softcap": 3.0}, [3, 3, 3]),
    ],
)
def test_three_ranks_match_one_whole_call(three, q_lengths, k_lengths, options, calls):
    assert three.run(compare, q_lengths, k_lengths or q_lengths, options) == calls


@pytest.mark.parametrize("options", [CAUSAL, {"window": (31, 17)}, {}])
@pytest.mark.parametrize("q_lengths", [(51, 51, 50), (24, 23, 23)])
def test_balanced(three, q_lengths, options):
    assert three.run(compare, q_lengths, (51, 51, 50), options, "qkv", (0, 1, 2), True) == [3] * 3


@pytest.mark.parametrize(("balanced", "calls"), [(False, [1, None, 2]), (True, [2, None, 2])])
def test_two_ranks_as_a_group_of_their_own(three, balanced, calls):
    assert three.run(compare, (66, 65), (66, 65), CAUSAL, "qkv", (0, 2), balanced) == calls


def test_one_rank(three):
    assert three.run(compare, (70,), (70,), CAUSAL, "qkv", (1,)) == [None, 1, None]


@pytest.mark.parametrize("trained", ["q", "v"])
def test_some_gradients(three, trained):
    assert three.run(compare, (30, 30, 30), (30, 30, 30), {}, trained) == [3, 3, 3]


def huge_scores():
    """Every score is 2^26, so the LSE alone cannot tell that the shards' weights differ."""
    q = torch.full((2, 4, 4, 16), 2048.0).half()
    k = torch.full((2, 2, 70, 16), 2048.0).half()
    v = inputs(1, 70)[2].requires_grad_()
    out = ring_attention(q, *[x.split((60, 9, 1), 2)[dist.get_rank()] for x in (k, v)], scale=1)
    [d_v] = torch.autograd.grad(out.sum(), v)
    assert_close(out, v.double().mean(2, keepdim=True).repeat_interleave(2, 1).expand(out.shape))
    assert_close(d_v[d_v != 0], torch.tensor(2 * 12 / 70).expand(int(d_v.count_nonzero())), 4)
    return int(d_v.count_nonzero()) // (2 * 2 * 16)


def test_huge_scores(three):
    assert three.run(huge_scores) == [60, 9, 1]


def as_a_model_calls_it():
    """With a checkpoint, under autocast, and from the whole sequence to a loss on all of it."""
    whole = [x.requires_grad_() for x in inputs(100, 100, torch.float32)]
    exacts = [exact(x.half()) for x in whole]
    wanted, _ = reference.attention(*exacts)
    with torch.autocast("cpu", torch.float16):
        shards = [split_tokens(x) for x in whole]
        out = join_tokens(checkpoint(ring_attention, *shards, use_reentrant=False))
    d_out = torch.randn(out.shape).half()
    out.backward(d_out)
    wanted.backward(d_out.double())
    assert out.dtype == torch.float16
    assert_close(out, wanted)
    for x, its in zip(whole, exacts, strict=True):
        assert_close(split_tokens(x.grad), split_tokens(its.grad), 4, torch.float16)


def test_as_a_model_calls_it(three):
    three.run(as_a_model_calls_it)


def split_and_join(dim, balanced):
    whole = torch.arange(2 * 7).view(2, 7)
    shard = split_tokens(whole, dim=dim, balanced=balanced)
    assert torch.equal(join_tokens(shard, dim=dim, balanced=balanced), whole)
    return shard.tolist()


def test_split_and_join(three):
    assert [x[0] for x in three.run(split_and_join, 1, False)] == [[0, 1, 2], [3, 4], [5, 6]]
    assert [x[0] for x in three.run(split_and_join, -1, True)] == [[0, 3, 6], [1, 4], [2, 5]]
    assert [len(x) for x in three.run(split_and_join, 0, True)] == [1, 1, 0]


# ---- Overlap and memory ----


def order_of_events():
    events = []

    def noting(owner, name, event):
        original = getattr(owner, name)

        def noted(*arguments, **keywords):
            if not getattr(arguments[0], "is_meta", False):  # That call only checks.
                events.append(event)
            return original(*arguments, **keywords)

        return mock.patch.object(owner, name, noted)

    with (
        noting(dist, "batch_isend_irecv", "send"),
        noting(core, "forward", "forward"),
        noting(core, "backward", "backward"),
        noting(_ring.Transfer, "finish", "wait"),
    ):
        q, k, v = inputs(20, 20)
        ring_attention(q.requires_grad_(), k, v).sum().backward()
    return " ".join(events)


def test_the_next_shard_travels_while_this_one_is_computed(three):
    each = "send {0} wait send {0} wait {0} wait"
    assert set(three.run(order_of_events)) == {
        f"{each.format('forward')} {each.format('backward')}"
    }


class PeakMemory(TorchDispatchMode):
    """The most bytes that the tensors made inside it held at once."""

    def __init__(self):
        super().__init__()
        self.sizes, self.peak = weakref.WeakKeyDictionary(), 0

    def __torch_dispatch__(self, function, types, arguments=(), keywords=None):
        results = function(*arguments, **keywords or {})
        for tensor in tree_leaves(results):
            if isinstance(tensor, torch.Tensor):
                self.sizes[tensor.untyped_storage()] = tensor.untyped_storage().nbytes()
        self.peak = max(self.peak, sum(self.sizes.values()))
        return results


def peak_memory(members):
    group = group_of(members)
    if dist.get_rank() not in members:
        return 0
    q, k, v = (x.requires_grad_() for x in inputs(256, 256))
    with PeakMemory() as memory:
        ring_attention(q, k, v, group=group).sum().backward()
    return memory.peak


def test_memory_follows_the_shard(tmp_path):
    with Ranks(6, tmp_path) as ranks:
        four, six = (max(ranks.run(peak_memory, tuple(range(size)))) for size in (4, 6))
    one_shard = sum(x.nbytes for x in inputs(256, 256)[1:])
    assert four > 4 * one_shard
    assert six - four < one_shard


# ---- Failures ----


def call_differently(change):
    q, k, v = inputs(8, 8)
    arguments = {"q": q, "k": k, "v": v}
    if dist.get_rank() == 1:
        arguments |= {
            name: value(arguments[name]) if callable(value) else value
            for name, value in CHANGES[change].items()
        }
    ring_attention(**arguments)


CHANGES = {
    "causal is False on rank 0, but True on rank 1": {"causal": True},
    "window is (None, None) on rank 0, but (4, None) on rank 1": {"window": (4, None)},
    "scale is None on rank 0, but 0.5 on rank 1": {"scale": 0.5},
    "softcap is 0.0 on rank 0, but 9.0 on rank 1": {"softcap": 9},
    "alignment is bottom_right on rank 0, but top_left": {"alignment": "top_left"},
    "balanced is False on rank 0, but True on rank 1": {"balanced": True},
    "q's shape is (2, 4, tokens, 16) on rank 0, but (2, 2, tokens, 16)": {"q": lambda q: q[:, :2]},
    "v's dtype is torch.float16 on rank 0, but torch.float32": {"v": torch.Tensor.float},
    "k.requires_grad is False on rank 0, but True": {"k": torch.Tensor.requires_grad_},
    "v has length 7; it must be k's, 8": {"v": lambda v: v[:, :, 1:]},
    "q is a NoneType; it must be a torch.Tensor": {"q": None},
}


def assert_all_refuse(ranks, message, function, *arguments):
    for outcome in ranks.outcomes(function, *arguments):
        assert isinstance(outcome, (ValueError, TypeError))
        assert message in str(outcome)
    ranks.run(split_and_join, 1, False)  # The group is still in step.


@pytest.mark.parametrize("message", CHANGES)
def test_every_rank_is_told_of_a_difference(three, message):
    assert_all_refuse(three, message, call_differently, message)


def shards_not_dealt():
    ring_attention(*inputs(*[4 + dist.get_rank()] * 2), balanced=True)


def other_backward_passes():
    q, k, v = inputs(8, 8)
    outputs = [ring_attention(q.requires_grad_(), k, v) for _ in range(2)]
    outputs[dist.get_rank() % 2].sum().backward()


def other_functions():
    q, k, v = inputs(8, 8)
    return join_tokens(q) if dist.get_rank() == 2 else ring_attention(q, k, v)


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (shards_not_dealt, "have [4, 5, 6] tokens; with balanced=True they must have [5, 5, 5]"),
        (other_backward_passes, "the forward call is number"),
        (other_functions, "the step is ring_attention on rank 0, but join_tokens on rank 2"),
    ],
)
def test_ranks_out_of_step(three, function, message):
    assert_all_refuse(three, message, function)


TIMEOUT = 2
impatient_groups = {}


def make_impatient_groups():
    q, k, v = (x.requires_grad_() for x in inputs(20, 20))
    ring_attention(q, k, v).sum().backward()  # Compiles, which may outlast the timeout.
    for how, members in (("fails", (0, 1, 2)), ("dies", (0, 1, 2)), ("dies", (0, 2))):
        dist.barrier()
        timeout = datetime.timedelta(seconds=TIMEOUT)
        impatient_groups[how, members] = dist.new_group(list(members), timeout=timeout)


def lose_the_second_rank(members, how, where):
    """Returns the error, and the seconds until it came."""
    q, k, v = (x.requires_grad_() for x in inputs(20, 20))
    # A rank that fails closes no connection, like one whose machine has lost its power.
    ends = {"dies": lambda *_, **__: os._exit(1), "fails": mock.Mock(side_effect=KeyError)}
    doomed = dist.get_rank() == members[1]
    start = time.monotonic()
    with mock.patch.object(core, where, ends[how]) if doomed else contextlib.nullcontext():
        try:
            ring_attention(q, k, v, group=impatient_groups[how, members]).sum().backward()
        except vkattn.VkattnError as error:
            return str(error), time.monotonic() - start
    return None


def test_a_lost_rank_is_an_error_for_the_others(three):
    """The last to use these ranks, since it ends two of them."""
    three.run(make_impatient_groups)
    for members, how, where in (
        ((0, 1, 2), "fails", "merge"),
        ((0, 1, 2), "dies", "backward"),
        ((0, 2), "dies", "merge"),
    ):
        outcomes = three.outcomes(lose_the_second_rank, members, how, where)
        assert isinstance(outcomes[members[1]], EOFError if how == "dies" else KeyError)
        for survivor in (members[0], *members[2:]):
            message, seconds = outcomes[survivor]
            assert f"rank {survivor} lost touch with" in message
            assert seconds < 2 * TIMEOUT


# ---- As users start it ----


def test_the_example_under_torchrun(tmp_path):
    example = Path(__file__).parents[2] / "examples" / "ring.py"
    # PyTorch's TCP store listens on every address, so launcher and ranks meet through files.
    meeting = "--rdzv-backend=c10d", "--rdzv-conf=store_type=file", f"--rdzv-endpoint={tmp_path}/a"
    launcher = sys.executable, "-m", "torch.distributed.run", "--local-addr=127.0.0.1", *meeting
    result = subprocess.run(
        [
            *launcher,
            "--nproc-per-node=2",
            example,
            "--tokens=201",
            f"--init-method=file://{tmp_path}/b",
        ],
        env=os.environ | {"GLOO_SOCKET_IFNAME": "lo", "TORCH_DISABLE_SHARE_RDZV_TCP_STORE": "1"},
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, result.stdout + result.stderr
    assert "rank 0: 5 calls" in result.stdout
    assert result.stdout.count("differs from one whole call") == 4
