"""What is hidden changes nothing in bf16, which lavapipe and RDNA3 scale into fp16."""

import pytest
import torch
import torch.nn.functional as F

import reference
from reference import assert_close, exact, normal
from vkattn.torch import patch_sdpa

HIDDEN_KEY, PADDED_QUERY = 20, 40


def results(tensors, d_out):
    """The output and the gradients. All tests have one mask, and so share their pipelines."""
    mask = torch.ones(48, 48, dtype=torch.bool, device=d_out.device)
    mask[:, HIDDEN_KEY] = mask[PADDED_QUERY] = False
    leaves = [x.clone().requires_grad_() for x in tensors]
    if d_out.dtype == torch.float64:
        out, _ = reference.attention(*leaves, mask=mask)
    else:
        with patch_sdpa():
            out = F.scaled_dot_product_attention(*leaves, mask)
    return out, *torch.autograd.grad(out, leaves, d_out)


def inputs(device):
    return [normal(1, 2, 48, 64, dtype=torch.bfloat16, device=device) for _ in range(4)]


@pytest.mark.parametrize("value", [1e12, -1e30, 3e38])
@pytest.mark.parametrize("name", ["q", "k", "v", "d_out"])
def test_a_hidden_value_of_any_size(real_device, name, value):
    named = dict(zip(("q", "k", "v", "d_out"), inputs(real_device), strict=True))
    *tensors, d_out = named.values()
    wanted = results([exact(x) for x in tensors], exact(d_out))
    row = named[name][:, :, HIDDEN_KEY if name in "kv" else PADDED_QUERY]
    row[0, 0, 7] = row[0, 1] = value
    for found, wanted_one in zip(results(tensors, d_out), wanted, strict=True):
        assert_close(found, wanted_one, 4)


@pytest.mark.parametrize("factor", [1e-31, 1e31])
def test_an_output_gradient_of_any_size(real_device, factor):
    *tensors, d_out = inputs(real_device)
    d_out = d_out * factor
    wanted = results([exact(x) for x in tensors], exact(d_out))
    for found, wanted_one in zip(results(tensors, d_out), wanted, strict=True):
        assert_close(found, wanted_one, 4)
