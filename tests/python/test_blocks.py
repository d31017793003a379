"""Block masks, the function that chooses one, and the ComfyUI node's option."""

import numpy as np
import pytest
import torch

import reference
import vkattn
from reference import assert_close, assert_same_gradients, exact, normal
from test_comfyui import NODE, Model, joined, unexpected
from vkattn.comfyui._attention import LEAST_SPARSE_TOKENS
from vkattn.torch import attention, top_blocks


def spelt_out(blocks, size, queries, keys):
    rows = blocks.repeat_interleave(size[0], -2)[..., :queries, :]
    return rows.repeat_interleave(size[1], -1)[..., :keys]


def qkv(device="cpu", grad=False):
    shapes = (4, 150), (2, 200), (2, 200)
    return [normal(1, *shape, 32, device=device, grad=grad) for shape in shapes]


def test_both_passes_give_what_the_mask_spelt_out_gives(real_device):
    tensors = qkv(real_device, grad=True)
    blocks = torch.rand(4, 2, 4) < 0.5
    blocks[0, 1] = False
    out = attention(*tensors, block_mask=blocks.to(real_device), block_size=(128, 64))
    copies = [exact(x) for x in tensors]
    wanted, _ = reference.attention(*copies, mask=spelt_out(blocks, (128, 64), 150, 200))
    assert_close(out, wanted)
    assert not out[0, 0, 128:].any()
    assert_same_gradients(out, tensors, wanted, copies)


@pytest.mark.parametrize("shape", [(4,), (2, 1), (1, 4, 1, 4)])
def test_arrays_and_tensors_broadcast_alike(shape):
    tensors = qkv()
    blocks = (torch.arange(int(np.prod(shape))) % 3 != 1).view(shape)
    mask = spelt_out(blocks.expand(1, 4, 2, 4), (128, 64), 150, 200)
    out = attention(*tensors, block_mask=blocks, block_size=(128, 64))
    assert_close(out, reference.attention(*tensors, mask=mask)[0])
    arrays = [x.numpy() for x in tensors]
    found = vkattn.attention(*arrays, block_mask=blocks.numpy(), block_size=(128, 64))
    assert np.array_equal(found, out.numpy())


@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        ({"block_size": (64, 96)}, ValueError, "both must be multiples of 64"),
        ({"block_size": (0, 64)}, ValueError, r"block_size\[0\] is 0"),
        ({"block_size": 64}, TypeError, r"it must be \(queries, keys\)"),
        ({"block_size": (128, 64)}, ValueError, r"see block_size\) \(1, 4, 2, 4\)"),
        ({"block_mask": torch.ones(3, 4)}, TypeError, "block_mask has dtype .*; it must be bool$"),
    ],
)
def test_mistakes_are_named(change, error, message):
    with pytest.raises(error, match=message):
        attention(*qkv(), **{"block_mask": torch.ones(3, 4, dtype=torch.bool), **change})


def chosen_by_definition(q, k, tenths, size, causal):
    shift = k.size(2) - q.size(2)
    q_blocks, k_blocks = q.double().split(size[0], 2), k.double().split(size[1], 2)
    mask = torch.zeros(*q.shape[:2], len(q_blocks), len(k_blocks), dtype=torch.bool)
    for b, h, row in np.ndindex(*mask.shape[:3]):
        positions = row * size[0] + shift + np.arange(q_blocks[row].size(2))
        diagonal = set(positions[positions >= 0] // size[1])
        reached = range(max(diagonal, default=-1) + 1 if causal else len(k_blocks))
        query = q_blocks[row][b, h].mean(0)
        scores = [float(query @ keys[b, h * k.size(1) // q.size(1)].mean(0)) for keys in k_blocks]
        order = sorted(reached, key=lambda column: (column not in diagonal, -scores[column]))
        mask[b, h, row, order[: max(-(-tenths * len(reached) // 10), len(diagonal))]] = True
    return mask


@pytest.mark.parametrize("causal", [False, True])
@pytest.mark.parametrize("tenths", [0, 1, 4, 10])
@pytest.mark.parametrize(
    ("queries", "keys", "size"),
    [(1900, 1900, (64, 64)), (300, 1000, (128, 64)), (500, 90, (64, 128))],
)
def test_top_blocks_follows_its_definition(queries, keys, size, tenths, causal):
    q, k = normal(1, 4, queries, 8), normal(1, 2, keys, 8)
    found = top_blocks(q, k, tenths / 10, block_size=size, causal=causal)
    assert torch.equal(found, chosen_by_definition(q, k, tenths, size, causal))


def test_top_blocks_names_a_bad_share():
    with pytest.raises(ValueError, match=r"keep is 10\.0; it must be from 0 to 1"):
        top_blocks(*qkv()[:2], 10)


def test_the_node_is_sparse_only_on_request_and_only_in_long_self_attention():
    node = NODE["NODE_CLASS_MAPPINGS"]["VkattnAttention"]
    assert node.INPUT_TYPES()["optional"]["lossy_keep_blocks"][1]["default"] == 1
    (model,) = node().patch(Model(), lossy_keep_blocks=0.03)
    override = model.model_options["transformer_options"]["optimized_attention_override"]

    q, k, v = (normal(1, 1, LEAST_SPARSE_TOKENS, 32) for _ in range(3))
    found = override(unexpected, joined(q), joined(k), joined(v), 1)
    mask = spelt_out(top_blocks(q, k, 0.03), (64, 64), 128, LEAST_SPARSE_TOKENS)
    assert_close(found[:, :128], joined(reference.attention(q[:, :, :128], k, v, mask=mask)[0]))

    few = q[:, :, :90]
    found = override(unexpected, joined(few), joined(k), joined(v), 1)
    assert_close(found, joined(reference.attention(few, k, v)[0]))
