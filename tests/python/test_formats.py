"""Rounding on request, and quantised keys and values. The `gguf` package defines the formats."""

import gguf
import numpy as np
import pytest
import torch
import torch.nn.functional as F
from torch.utils.checkpoint import checkpoint

import reference
import vkattn
import vkattn.torch
from reference import assert_close, normal
from vkattn import _formats


def kind(name):
    return gguf.GGMLQuantizationType[name.upper()]


def random_blocks(name, *shape):
    """Any codes at all, with factors of either sign that give values of about 1."""
    generator = np.random.default_rng(len(name) + shape[2])
    columns, size = gguf.GGML_QUANT_SIZES[kind(name)]
    blocks = generator.integers(0, 256, (*shape[:3], shape[3] // columns, size), np.uint8)
    factors = blocks.view(np.float16)[..., : 2 if name.endswith("_1") else 1]
    factors[...] = generator.uniform(-2, 2, factors.shape)
    factors[..., 0] /= {"q8": 128, "iq": 128, "q5": 32, "q4": 16}[name[:2]]
    return blocks.reshape(*shape[:3], -1)


def decoded(name, array):
    return torch.from_numpy(gguf.dequantize(np.ascontiguousarray(array), kind(name)))


def usual_path():
    """That of a call in float16."""
    ones = np.ones((1, 1, 1, 32), np.float16)
    with vkattn.trace() as records:
        vkattn.attention(ones, ones, ones)
    return records[0].path


def test_block_sizes_are_ggufs():
    for name, size in _formats.BLOCK_BYTES.items():
        assert gguf.GGML_QUANT_SIZES[kind(name)] == (_formats.BLOCK_COLUMNS, size)


@pytest.mark.parametrize("names", [("q8_0", "q4_0"), ("q4_1", "q5_0"), ("q5_1", "iq4_nl")])
def test_formats_decode_as_gguf_does(names, calls):
    q = normal(1, 4, 2, 64)
    k, v = random_blocks(names[0], 1, 2, 70, 64), random_blocks(names[1], 1, 2, 90, 32)[:, :, :70]
    out = vkattn.attention(q.numpy(), k, v, k_format=names[0], v_format=names[1])
    wanted, _ = reference.attention(q, decoded(names[0], k), decoded(names[1], v))
    assert_close(torch.from_numpy(out), wanted)
    assert calls[0].path == usual_path()


@pytest.mark.parametrize("shared", [False, True], ids=["ordinary", "shared"])
def test_append_quantises_as_gguf_does(device, shared):
    names, table = {"k": "q8_0", "v": "q4_0"}, torch.tensor([[5, 0, 3, 7, 2]])
    q = normal(1, 4, 2, 64)
    rows = {"k": normal(1, 2, 80, 64, dtype=torch.bfloat16), "v": normal(1, 2, 80, 32)}
    wanted = {side: gguf.quantize(rows[side].float().numpy(), kind(names[side])) for side in "kv"}
    caches = {}
    for side in "kv":
        shape = (8, 2, 16, wanted[side].shape[3])
        empty = vkattn.torch.shared_empty if shared else torch.empty
        caches[side] = empty(shape, dtype=torch.uint8, device=device).fill_(255)
    out = vkattn.torch.attention_with_cache(
        q.to(device),
        *caches.values(),
        page_table=table.to(device),
        k_lengths=torch.tensor([0], device=device),
        **{f"{side}_new": rows[side].to(device) for side in "kv"},
        **{f"{side}_format": names[side] for side in "kv"},
    )
    for side in "kv":
        pages = caches[side].cpu()
        assert np.array_equal(torch.cat(list(pages[table[0]]), 1), wanted[side][0])
        assert pages[[1, 4, 6]].eq(255).all()
    assert_close(out, reference.attention(q, *(decoded(names[s], wanted[s]) for s in "kv"))[0])


def test_mistakes_with_formats_are_named():
    q, k = normal(1, 2, 2, 64), torch.zeros(1, 2, 16, 68, dtype=torch.uint8)
    both = {"k_format": "q8_0", "v_format": "q8_0"}
    gapped = torch.zeros(1, 2, 16, 72, dtype=torch.uint8)[..., :68]
    for tensors, variants, error, text in (
        ((q, k, k), {"k_format": "q8_0"}, TypeError, "unless v_format says"),
        ((q, q, k), both, TypeError, "with k_format it must be uint8"),
        ((q, k, k), {**both, "v_format": "q6_k"}, ValueError, "v_format is 'q6_k'"),
        ((q, k, k), {**both, "v_format": "q4_0"}, ValueError, "v has row size 68"),
        ((q[..., :48], k, k), both, ValueError, "k has head size 64; it must be q's, 48"),
        ((q, gapped, k), both, ValueError, "k has a stride of .* whole blocks of q8_0"),
        ((q, q, q), {"compute_dtype": torch.int8}, TypeError, "compute_dtype is torch.int8"),
    ):
        with pytest.raises(error, match=text):
            vkattn.torch.attention(*tensors, **variants)
    new = {"k_new": q, "v_new": q, "k_lengths": torch.tensor([0])}
    with pytest.raises(ValueError, match="v_format is 'q4_1'; an append"):
        vkattn.torch.attention_with_cache(
            q, k, k[..., :40].clone(), k_format="q8_0", v_format="q4_1", **new
        )


def test_quantised_keys_have_no_backward_pass():
    q = normal(1, 4, 2, 64, grad=True)
    k, v = random_blocks("q8_0", 1, 2, 70, 64), random_blocks("q4_0", 1, 2, 70, 32)
    out = vkattn.torch.attention(
        q, *map(torch.from_numpy, (k, v)), k_format="q8_0", v_format="q4_0"
    )
    with pytest.raises(ValueError, match=r"k_format is 'q8_0'; .* no backward pass"):
        out.sum().backward()


def test_float32_is_rounded_only_on_request(calls):
    q, k, v = (normal(1, 2, 70, 32, dtype=torch.float32) for _ in range(3))
    v *= 1e9
    wanted, _ = reference.attention(q, k, v)
    assert_close(vkattn.torch.attention(q, k, v), wanted)
    outputs = [
        vkattn.torch.attention(q, k, v, compute_dtype=torch.float16),
        vkattn.torch.scaled_dot_product_attention(q, k, v, compute_dtype=torch.float16),
        torch.from_numpy(vkattn.attention(q.numpy(), k, v, compute_dtype=np.float16)),
    ]
    for out in outputs:
        assert out.dtype == torch.float32
        assert_close(out, wanted, dtype=torch.float16)
    assert [call.path for call in calls[:4]] == ["portable"] + 3 * [usual_path()]


def test_the_switch_rounds_on_request(calls):
    q, k, v = (normal(1, 2, 70, 32, dtype=torch.float32) for _ in range(3))
    compiled = torch.compile(lambda: F.scaled_dot_product_attention(q, k, v), backend="aot_eager")
    with vkattn.torch.patch_sdpa(compute_dtype=torch.float16):
        assert_close(compiled(), reference.attention(q, k, v)[0], dtype=torch.float16)
        with vkattn.torch.patch_sdpa():
            compiled()
        out = checkpoint(
            F.scaled_dot_product_attention, q.requires_grad_(), k, v, use_reentrant=False
        )
    out.sum().backward()
    paths = [call.path for call in calls]
    assert paths == [usual_path(), "portable", *3 * [usual_path()]]
