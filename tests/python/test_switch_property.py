"""The switch against PyTorch's own function, on drawn calls and on PyTorch's own samples."""

import contextlib
import math
import random

import pytest
import torch
import torch.nn.functional as F
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.attention.bias import causal_lower_right, causal_upper_left
from torch.utils.checkpoint import checkpoint

import vkattn
from reference import UNIT
from switch import HEAD_SIZE, under_the_switch

pytestmark = pytest.mark.filterwarnings(
    "ignore:There is a performance drop", "ignore:Lower right causal bias"
)


def laid_out(draw, shape, dtype):
    """Normal values, with the axes in any order, and with gaps or repeats."""
    order = list(range(len(shape)))
    if draw.random() < 0.6:
        moved = len(order) if draw.random() < 0.2 else len(order) - 1
        order[:moved] = draw.sample(order[:moved], moved)
    steps = [draw.choice([1] * 6 + [0, 2]) for _ in shape[:-1]] + [1]
    sizes = [max(size * step, min(size, 1)) for size, step in zip(shape, steps, strict=True)]
    whole = torch.randn([sizes[axis] for axis in order]).to(dtype)
    whole = whole.permute([order.index(axis) for axis in range(len(shape))])
    return whole[tuple(slice(None, None, step or 1) for step in steps)].expand(shape)


def broadcasting(draw, shape, least_axes, chance):
    shape = [1 if draw.random() < chance else size for size in shape]
    return shape[draw.randint(0, len(shape) - least_axes) :] if draw.random() < chance else shape


def draw_mask(draw, scores, dtype):
    kind = draw.choice(["none", "causal", "object", "bool", "added", "hiding"])
    if kind in ("none", "causal"):
        return {"is_causal": kind == "causal"}
    if kind == "object":
        return {"attn_mask": draw.choice([causal_lower_right, causal_upper_left])(*scores[-2:])}
    values = laid_out(draw, broadcasting(draw, scores, 2, 0.4), dtype)
    if kind == "hiding":
        hidden, fill = values > 0.5, draw.choice([-math.inf, -1e30])
        if fill > -math.inf:  # PyTorch's gradients are wrong for a row that holds nothing else.
            hidden[..., :1] = False
        values = values.masked_fill(hidden, fill)
    return {"attn_mask": values < 0.5 if kind == "bool" else values}


def draw_call(draw):
    """Each type and kind of mask costs a pipeline for each pass, so only fp32 has masks."""
    dtype = draw.choice([torch.float32] * 8 + [torch.float16, torch.bfloat16, torch.float64])
    leading = [draw.randint(1, 3) for _ in range(draw.choice([0, 1, 2, 2, 2, 3]))]
    queries = draw.choice([0, *range(17, 33)])
    keys = draw.choice([0, 1, 1, *range(20, 40)])
    kv_leading = broadcasting(draw, leading, 0, 0.15)
    keywords = {"scale": draw.choice([None, None, 0.1, 1.0])}
    if kv_leading and draw.random() < 0.2:
        leading[-1] *= 2
        keywords["enable_gqa"] = True
    tensors = [laid_out(draw, [*leading, queries, HEAD_SIZE], dtype)]
    tensors += [laid_out(draw, [*kv_leading, keys, HEAD_SIZE], dtype) for _ in "kv"]
    if dtype in (torch.float32, torch.float64):
        keywords |= draw_mask(draw, [*leading, queries, keys], dtype)
    mask = keywords.get("attn_mask")
    if type(mask) is torch.Tensor and mask.is_floating_point() and mask.numel() and mask.min() > -9:
        tensors.append(keywords.pop("attn_mask"))  # To be differentiated too.
    return tensors, keywords


def under(context):
    def transform(attend, tensors):
        with context():
            return attend(*tensors), ()

    return transform


def backward(attend, tensors, create_graph=False):
    leaves = [each.detach().requires_grad_() for each in tensors]
    out = attend(*leaves)
    d_out = torch.linspace(-9, 9, out.numel()).sin().view(out.shape).to(out.dtype)
    found = torch.autograd.grad(out, leaves, d_out, create_graph=create_graph, allow_unused=True)
    if create_graph:
        penalty = sum(each.square().sum() for each in found)
        found = torch.autograd.grad(penalty, leaves, allow_unused=True)
    return out, found


def with_plain_kernel(attend, tensors):
    with sdpa_kernel(SDPBackend.MATH):
        return backward(attend, tensors)


def jvp(attend, tensors):
    tensors = tuple(each.contiguous() for each in tensors)
    out, tangent = torch.func.jvp(attend, tensors, tensors)
    return out, [tangent]


def vjp(attend, tensors):
    out, pull_back = torch.func.vjp(attend, *tensors)
    return out, pull_back(out.sign())


SERVED = {
    "plain": under(contextlib.nullcontext),
    "inference": under(torch.inference_mode),
    "backward": backward,
    "plain-kernel": with_plain_kernel,
    "checkpoint": lambda attend, tensors: backward(
        lambda *leaves: checkpoint(attend, *leaves, use_reentrant=False), tensors
    ),
}
TRANSFORMS = SERVED | {
    "twice": lambda attend, tensors: backward(attend, tensors, create_graph=True),
    "jvp": jvp,
    "vjp": vjp,
    "vmap": lambda attend, tensors: (torch.vmap(attend)(*(x[None] for x in tensors)), ()),
}


def assert_agrees(found, wanted):
    (out, derivatives), (wanted_out, wanted_derivatives) = found, wanted
    assert (out.stride(), out.requires_grad) == (wanted_out.stride(), wanted_out.requires_grad)
    tolerance = 8 * UNIT.get(out.dtype, 0)  # Both sides round.
    for mine, theirs in zip((out, *derivatives), (wanted_out, *wanted_derivatives), strict=True):
        largest = float(theirs.detach().abs().max()) if theirs is not None and theirs.numel() else 0
        torch.testing.assert_close(mine, theirs, rtol=0, atol=tolerance * max(largest, 1))


def compare_a_drawn_call(seed, monkeypatch):
    """Returns who computed it."""
    draw = random.Random(seed)
    torch.manual_seed(seed)
    tensors, keywords = draw_call(draw)
    name = draw.choice(list(TRANSFORMS))

    def program():
        def attend(*tensors):
            return F.scaled_dot_product_attention(*tensors, **keywords)

        return TRANSFORMS[name](attend, tensors)

    try:
        wanted = program()
    except (RuntimeError, IndexError):
        return "nobody"
    monkeypatch.setattr(vkattn._errors, "_warned", set())
    found, calls, messages = under_the_switch(program)
    assert_agrees(found, wanted)
    if not all(each.numel() for each in tensors):
        return "nobody"
    if name in SERVED and tensors[0].dtype != torch.float64:
        assert calls
        assert not messages
        return "vkattn"
    assert len(messages) == 1
    return "PyTorch"


def test_drawn_calls(monkeypatch):
    outcomes = []
    for seed in range(400):
        try:
            outcomes.append(compare_a_drawn_call(seed, monkeypatch))
        except Exception as error:
            raise AssertionError(f"with seed {seed}") from error
    assert outcomes.count("vkattn") > 150
    assert outcomes.count("PyTorch") > 50


def test_pytorchs_samples():
    from torch.testing._internal.common_methods_invocations import op_db

    [info] = [each for each in op_db if each.name == "nn.functional.scaled_dot_product_attention"]
    samples = list(info.sample_inputs("cpu", torch.float32))
    assert len(samples) > 20
    for sample in samples:
        tensors, dropout = [sample.input, *sample.args], sample.kwargs.get("dropout_p", 0)

        def switched(*tensors, sample=sample):
            torch.manual_seed(1)
            return F.scaled_dot_product_attention(*tensors, **sample.kwargs)

        def exactly(q, k, v, sample=sample, dropout=dropout):
            # Attention to the identity gives the weights, of which vkattn drops its own choice.
            identity = torch.eye(k.size(-2)).expand(*k.shape[:-1], -1)
            weights = F.scaled_dot_product_attention(
                q, k, identity, **sample.kwargs | {"dropout_p": 0}
            )
            torch.manual_seed(1)
            seed_and_offset = torch.randint(2**62, (2,)).tolist()
            keep = vkattn.dropout_keep_mask((1, *weights.shape)[-4:], dropout, *seed_and_offset)
            return weights * torch.from_numpy(keep).view(weights.shape) / (1 - dropout) @ v

        found, calls, messages = under_the_switch(lambda t=tensors: backward(switched, t))
        assert ([call.pass_name for call in calls], messages) == (["forward", "backward"], [])
        wanted = backward(exactly if dropout else switched, tensors)
        # The samples lie from -9 to 9, so a score's rounding is up to a hundred times the usual.
        torch.testing.assert_close(found, wanted, rtol=1e-3, atol=1e-3)
        assert found[0].stride() == switched(*tensors).stride()
