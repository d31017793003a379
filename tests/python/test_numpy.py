import ml_dtypes
import numpy as np
import pytest
import torch

import reference
import vkattn
from reference import assert_close, assert_lse_close

TYPES = {np.float16: torch.float16, ml_dtypes.bfloat16: torch.bfloat16, np.float32: torch.float32}


def normal(*shape, dtype=np.float16):
    return torch.randn(shape).numpy().astype(dtype)


def exact(array):
    return torch.from_numpy(np.array(array, np.float64)).requires_grad_()


def qkv(dtype=np.float16):
    return [
        normal(2, heads, tokens, 32, dtype=dtype) for heads, tokens in ((4, 70), (2, 90), (2, 90))
    ]


@pytest.mark.parametrize("dtype", TYPES)
def test_forward_and_backward(dtype, calls):
    arrays, d_out, d_lse = qkv(dtype), normal(2, 4, 70, 32, dtype=dtype), normal(2, 4, 70)
    forward = vkattn.attention_forward(*arrays)
    found = vkattn.attention_backward(forward, d_out, d_lse=d_lse)

    inputs = [exact(array) for array in arrays]
    out, lse = reference.attention(*inputs)
    wanted = torch.autograd.grad((out, lse), inputs, (exact(d_out), exact(d_lse)))
    assert forward.out.dtype == found.q.dtype == dtype
    assert_close(exact(forward.out), out, 2, TYPES[dtype])
    assert_lse_close(torch.from_numpy(forward.lse), lse, TYPES[dtype])
    for gradient, wanted_gradient in zip((found.q, found.k, found.v), wanted, strict=True):
        assert_close(exact(gradient), wanted_gradient, 4, TYPES[dtype])
    assert (found.bias, found.sinks) == (None, None)
    assert [call.pass_name for call in calls] == ["forward", "backward"]
    assert calls[0].device == vkattn.current_device().name


@pytest.mark.parametrize("bias_shape", [(4, 70, 90), (2, 1, 1, 90), (70, 1)])
def test_every_variant_at_once(bias_shape):
    arrays, d_out = qkv(), normal(2, 4, 70, 32)
    # Only a heavy sink lets a bias that is the same for all keys have a gradient.
    bias, sinks = normal(*bias_shape, dtype=np.float32), 4 + normal(4, dtype=np.float64)
    plain = {"scale": 0.2, "window": (60, 9), "position_offset": 3, "softcap": 9.0, "dropout": 0.25}
    more = {
        "mask": normal(2, 1, 70, 90) < 1,
        "alibi_slopes": np.linspace(0, 0.125, 8, dtype=np.float32).reshape(2, 4),
        "q_lengths": [70, 66],
        "k_lengths": np.array([81, 90], np.uint8),
    }
    seed = {"dropout_seed": 2**64 - 1, "dropout_offset": 5}
    forward = vkattn.attention_forward(*arrays, bias=bias, sinks=sinks, **plain, **more, **seed)
    found = vkattn.attention_backward(forward, d_out, bias_grad=True)

    inputs = [exact(array) for array in (*arrays, bias, sinks)]
    keep = torch.from_numpy(vkattn.dropout_keep_mask((2, 4, 70, 90), 0.25, **seed))
    more = {name: torch.tensor(value) for name, value in more.items()}
    more["k_lengths"] = more["k_lengths"].long()
    out, _ = reference.attention(
        *inputs[:3], bias=inputs[3], sinks=inputs[4], keep=keep, **plain, **more
    )
    assert_close(torch.from_numpy(forward.out), out)
    wanted = torch.autograd.grad(out, inputs, exact(d_out))
    for gradient, wanted_gradient in zip(vars(found).values(), wanted, strict=True):
        assert_close(exact(gradient), wanted_gradient, 4, torch.float16)


def test_packed_sequences():
    q, k, v = normal(1, 2, 150, 32), normal(1, 2, 200, 32), normal(1, 2, 200, 32)
    offsets = {"q_offsets": [0, 0, 80, 150], "k_offsets": [0, 30, 130, 200]}
    found = vkattn.attention(q, k, v, causal=True, out_dtype=np.float32, **offsets)
    wanted, _ = reference.packed_attention(*map(exact, (q, k, v)), **offsets, causal=True)
    assert found.dtype == np.float32
    assert_close(exact(found), wanted, 2, torch.float16)


def unaligned(array):
    moved = np.empty(array.nbytes + 1, np.uint8)[1:].view(array.dtype).reshape(array.shape)
    moved[:] = array
    return moved


@pytest.mark.parametrize(
    "relaid",
    [
        np.asfortranarray,
        unaligned,
        lambda x: x[::-1, :, ::-1].copy()[::-1, :, ::-1],
        lambda x: x.swapaxes(1, 2).copy().swapaxes(1, 2),
        lambda x: x.repeat(2, 3)[..., ::2],
        lambda x: x.astype(">f2"),
    ],
    ids=["fortran", "unaligned", "negative", "tokens-first", "every-other", "big-endian"],
)
def test_any_layout_gives_the_same_bits(relaid):
    arrays = qkv()
    assert np.array_equal(vkattn.attention(*map(relaid, arrays)), vkattn.attention(*arrays))


def test_no_keys_and_no_queries():
    q, k, v = qkv()
    out, lse = vkattn.attention(q, k[:, :, :0], v[:, :, :0], return_lse=True)
    assert out.shape == q.shape
    assert not out.any()
    assert np.isneginf(lse).all()
    forward = vkattn.attention_forward(q[:, :, :0], k, v)
    gradients = vkattn.attention_backward(forward, forward.out)
    assert gradients.k.shape == k.shape
    assert not gradients.k.any()


def test_dropout_without_a_seed_is_random():
    arrays = qkv()
    first, second = (vkattn.attention(*arrays, dropout=0.5) for _ in range(2))
    assert not np.array_equal(first, second)


def test_merge():
    q, k, v = qkv()
    halves = [slice(0, 40), slice(40, 90)]
    parts = [vkattn.attention(q, k[:, :, at], v[:, :, at], return_lse=True) for at in halves]
    out, lse = vkattn.merge(*zip(*parts, strict=True))
    wanted_out, wanted_lse = reference.attention(*map(exact, (q, k, v)))
    assert_close(torch.from_numpy(out), wanted_out)
    assert_lse_close(torch.from_numpy(lse), wanted_lse)


@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        ({"q": np.zeros((2, 4, 70, 32))}, TypeError, "q has dtype float64"),
        ({"v": None}, TypeError, "v has dtype object"),
        ({"q": normal(4, 70, 32)}, ValueError, r"q has shape \(4, 70, 32\)"),
        ({"k": normal(2, 2, 90, 16)}, ValueError, "k has head size 16; it must be q's, 32"),
        ({"v": normal(2, 2, 91, 32)}, ValueError, "v has length 91; it must be k's, 90"),
        ({"v": normal(2, 2, 90, 1025)}, ValueError, "v has head size 1025"),
        ({"q": normal(2, 3, 70, 32)}, ValueError, "k has head count 2; it must divide q's, 3"),
        ({"q": normal(3, 4, 70, 32)}, ValueError, "k has batch size 2; it must be 3"),
        ({"mask": normal(70, 90)}, TypeError, "mask has dtype float16; it must be bool"),
        ({"bias": normal(90, 70)}, ValueError, r"bias has shape \(90, 70\); it must broadcast"),
        ({"sinks": normal(2)}, ValueError, r"sinks has shape \(2,\); it must be \(4,\)"),
        ({"alibi_slopes": normal(1, 4)}, ValueError, "alibi_slopes has shape"),
        ({"k_lengths": [1.0, 2.0]}, TypeError, "k_lengths has dtype float64"),
        ({"k_lengths": [1]}, ValueError, "k_lengths has shape"),
        ({"q_offsets": [0, 70]}, ValueError, "q has batch size 2; it must be 1 with q_offsets"),
        ({"max_q_len": 3}, ValueError, "q_offsets and max_q_len"),
        ({"window": (-1, 0)}, ValueError, r"window\[0\] is -1"),
        ({"window": (2**64, 0)}, ValueError, r"window\[0\] is 18446744073709551616"),
        ({"window": 5}, TypeError, "window is 5"),
        ({"position_offset": 1.5}, TypeError, "position_offset is 1.5"),
        ({"scale": float("nan")}, ValueError, "scale is nan"),
        ({"scale": "2"}, TypeError, "scale is '2'"),
        ({"dropout": 1.5}, ValueError, "dropout is 1.5"),
        ({"dropout_seed": -1}, ValueError, "dropout_seed is -1"),
        ({"softcap": 1e-40}, ValueError, r"softcap is .*\[softcap-range\]"),
        ({"alignment": "left"}, ValueError, "alignment is 'left'"),
        ({"out_dtype": np.int8}, TypeError, "out_dtype has dtype int8"),
        ({"causal": "false"}, TypeError, "causal is 'false'"),
        ({"scale": np.ones(4)}, TypeError, "scale is array"),
        ({"bias": np.ma.masked_less(normal(70, 90), 0)}, TypeError, "bias is a masked array"),
        ({"k_starts": [0, 0]}, TypeError, "unexpected keyword argument 'k_starts'"),
        ({"is_causal": True}, TypeError, "unexpected keyword argument 'is_causal'"),
    ],
)
def test_bad_arguments_are_named(change, error, message, calls):
    with pytest.raises(error, match=message):
        vkattn.attention(**dict(zip("qkv", qkv(), strict=True)) | change)
    assert not calls


def test_bad_backward_arguments_are_named():
    forward = vkattn.attention_forward(*qkv())
    with pytest.raises(ValueError, match="d_out has shape"):
        vkattn.attention_backward(forward, forward.out[:1])
    with pytest.raises(ValueError, match="bias_grad"):
        vkattn.attention_backward(forward, forward.out, bias_grad=True)
    with pytest.raises(TypeError, match="forward is a ndarray"):
        vkattn.attention_backward(forward.out, forward.out)
