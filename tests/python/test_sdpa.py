import random

import pytest
import torch
import torch.nn.functional as F
from torch.nn.attention.bias import causal_lower_right, causal_upper_left

from reference import assert_close, assert_same_gradients, exact, normal
from vkattn.torch import scaled_dot_product_attention

PYTORCH = F.scaled_dot_product_attention


def compare(query, key, value, attn_mask=None, **options):
    """With PyTorch's own function in float64, gradients included."""
    inputs = [x for x in (query, key, value, attn_mask) if x is not None]
    copies = [exact(x) if x.is_floating_point() else x.cpu() for x in inputs]
    out, wanted = scaled_dot_product_attention(*inputs, **options), PYTORCH(*copies, **options)
    assert (out.dtype, out.device) == (query.dtype, query.device)
    assert_close(out, wanted)
    if trained := [x for x in inputs if x.requires_grad]:
        assert_same_gradients(out, trained, wanted, [x for x in copies if x.requires_grad])


def qkv(device="cpu", **options):
    return [normal(2, 2, tokens, 32, device=device, **options) for tokens in (70, 90, 90)]


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float32])
def test_types(device, dtype):
    compare(*qkv(device, dtype=dtype, grad=True), scale=0.1)


def test_causal_is_top_left(device):
    query, key, value = qkv(device, grad=True)
    compare(query, key, value, is_causal=True)
    compare(key, query, normal(*query.shape, device=device), is_causal=True)


@pytest.mark.parametrize(
    ("q", "k", "v", "mask", "gqa"),
    [
        ((), (), (), (70, 90), False),
        ((3,), (3,), (3,), (3, 1, 90), False),
        ((2, 4), (2, 2), (2, 2), (4, 70, 90), True),
        ((1, 6), (1, 2), (1, 3), None, True),
        ((2, 4), (1, 1), (1, 4), (2, 1, 70, 1), False),
        ((1, 1), (2, 3), (3,), None, False),
        ((2, 4), (), (), (1, 90), False),
        ((2, 3, 2), (2, 1, 2), (3, 1), (3, 1, 70, 90), False),
        ((2, 2, 4), (2, 2, 2), (2, 2, 2), (70, 90), True),
    ],
)
def test_dimensions_and_broadcasting(device, q, k, v, mask, gqa):
    shapes = ((*q, 70, 32), (*k, 90, 32), (*v, 90, 32))
    tensors = [normal(*shape, device=device, grad=True) for shape in shapes]
    compare(*tensors, mask and normal(*mask, device=device) < 1, enable_gqa=gqa)


@pytest.mark.parametrize("shape", [(2, 2, 70, 90), (2, 1, 1, 90), (70, 90)])
def test_additive_mask_and_its_gradient(device, shape):
    compare(*qkv(device, grad=True), normal(*shape, device=device, grad=True))


def test_only_some_inputs_need_gradients(device):
    for index in range(3):
        tensors = qkv(device)
        tensors[index].requires_grad_()
        compare(*tensors)


def relaid(tensor, draw):
    """The same values with axes in a random order, and with gaps."""
    order = draw.sample(range(4), 4)
    shape = [tensor.size(axis) * draw.choice([1, 1, 2]) for axis in order]
    wide = tensor.new_full(shape, float("nan")).permute([order.index(axis) for axis in range(4)])
    view = wide[tuple(slice(None, None, wide.size(n) // tensor.size(n)) for n in range(4))]
    return view.copy_(tensor)


def test_any_strides_give_the_same_bits(device):
    draw = random.Random(1)
    tensors = [*qkv(device), normal(2, 2, 70, 90, device=device)]
    wanted = scaled_dot_product_attention(*tensors)
    for _ in range(12):
        found = scaled_dot_product_attention(*(relaid(tensor, draw) for tensor in tensors))
        assert torch.equal(found, wanted)


def test_the_output_is_laid_out_like_the_query(device):
    fused = normal(2, 90, 3, 2, 32, device=device)
    out = scaled_dot_product_attention(*fused.permute(2, 0, 3, 1, 4))
    assert out.transpose(1, 2).is_contiguous()
    assert scaled_dot_product_attention(*qkv(device)).is_contiguous()


def test_a_broadcast_output_gradient(device):
    inputs = qkv(device, grad=True)
    scaled_dot_product_attention(*inputs).sum().backward()
    copies = [exact(x) for x in inputs]
    PYTORCH(*copies).sum().backward()
    for tensor, copy in zip(inputs, copies, strict=True):
        assert_close(tensor.grad, copy.grad, 4)


def test_empty_tensors(device):
    full = {"batch": 2, "heads": 2, "queries": 70, "keys": 90, "size": 32, "v_size": 32}
    for axis in full:
        batch, heads, queries, keys, size, v_size = (full | {axis: 0}).values()
        shapes = ((queries, size), (keys, size), (keys, v_size))
        tensors = [normal(batch, heads, *shape, device=device, grad=True) for shape in shapes]
        out = scaled_dot_product_attention(*tensors, scale=1)
        q, k, v = copies = [exact(x) for x in tensors]
        wanted = (q @ k.mT).softmax(-1) @ v
        assert_close(out, wanted)
        assert_same_gradients(out, tensors, wanted, copies)


def test_a_row_that_sees_nothing_is_zero(device):
    mask = torch.ones(70, 90, dtype=torch.bool, device=device)
    mask[5] = False
    compare(*qkv(device, grad=True), mask)
    assert not scaled_dot_product_attention(*qkv(device), mask)[:, :, 5].any()


def test_causal_bias_objects(device):
    tensors = qkv(device)
    for bias, diagonal in ((causal_upper_left(70, 90), 0), (causal_lower_right(70, 90), 20)):
        mask = torch.ones(70, 90, dtype=torch.bool).tril(diagonal)
        wanted = PYTORCH(*map(exact, tensors), mask)
        assert_close(scaled_dot_product_attention(*tensors, bias), wanted)


def test_a_causal_bias_means_what_it_does_to_pytorch():
    tensors = qkv()
    top_left = scaled_dot_product_attention(*tensors, is_causal=True)
    assert torch.equal(scaled_dot_product_attention(*tensors, causal_lower_right(5, 5)), top_left)
    both = scaled_dot_product_attention(*tensors, causal_lower_right(70, 90), is_causal=True)
    assert torch.equal(both, top_left)
    with pytest.raises(ValueError, match=r"attn_mask has shape \(60, 90\)"):
        scaled_dot_product_attention(*tensors, causal_lower_right(60, 90))


def test_autocast(device):
    query, key, value = qkv(device, dtype=torch.float32, grad=True)
    with torch.autocast(device.type, torch.float16):
        out = scaled_dot_product_attention(query, key.half(), value)
    assert torch.equal(out, scaled_dot_product_attention(query.half(), key.half(), value.half()))
    out.sum().backward()
    assert query.grad.dtype == torch.float32


def test_dropout_follows_the_seed(device):
    tensors = qkv(device)

    def two_calls(seed):
        torch.manual_seed(seed)
        return [scaled_dot_product_attention(*tensors, dropout_p=0.5) for _ in range(2)]

    (first, second), again, other = two_calls(1), two_calls(1), two_calls(2)
    assert torch.equal(first, again[0])
    assert torch.equal(second, again[1])
    assert not torch.equal(first, second)
    assert not torch.equal(first, other[0])


@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        ({"query": [1.0]}, TypeError, "query is a list"),
        ({"query": normal(70, 32).double()}, TypeError, "query has dtype torch.float64"),
        ({"value": normal(90, 32).float()}, TypeError, "value has dtype torch.float32"),
        ({"key": normal(90, 32).to("meta")}, ValueError, "key is on meta; it must be on query's"),
        ({"key": normal(32)}, ValueError, r"key has shape \(32,\)"),
        ({"key": normal(90, 16)}, ValueError, "key has head size 16"),
        ({"value": normal(91, 32)}, ValueError, "value has length 91"),
        ({"value": normal(90, 1025)}, ValueError, "value has head size 1025"),
        ({"query": normal(2, 4, 70, 32)}, ValueError, "key has size 2 .* enable_gqa=True"),
        ({"query": normal(3, 70, 32), "enable_gqa": True}, ValueError, "key has head count 2"),
        ({"query": normal(3, 2, 70, 32)}, ValueError, "key has size 2 on axis -4"),
        ({"attn_mask": normal(70, 91)}, ValueError, r"attn_mask has shape \(70, 91\)"),
        ({"attn_mask": normal(70, 90).long()}, TypeError, "attn_mask has dtype torch.int64"),
        ({"attn_mask": normal(70, 90).to("meta")}, ValueError, "attn_mask is on meta"),
        ({"dropout_p": -0.1}, ValueError, "dropout_p is -0.1"),
        ({"scale": float("inf")}, ValueError, "scale is inf"),
    ],
)
def test_bad_arguments_are_named(change, error, message):
    arguments = dict(zip(("query", "key", "value"), qkv(), strict=True)) | change
    with pytest.raises(error, match=message):
        scaled_dot_product_attention(**arguments)
