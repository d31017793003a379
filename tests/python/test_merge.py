"""Merges of parts whose LSEs are huge, or that saw no key."""

import math

import numpy as np
import pytest
import torch

import vkattn
import vkattn.torch
from reference import normal


def ten_and_ninety(module, bounds=(0, 10, 100)):
    """Every key has the same weight, and V is 1 for the first ten."""
    q, k = (normal(1, 2, tokens, 8, dtype=torch.float32) for tokens in (20, 100))
    v = (torch.arange(100) < 10).float()[:, None].repeat(1, 2, 1, 8)
    parts = []
    for at in map(slice, bounds, bounds[1:]):
        arguments = [q, k[:, :, at], v[:, :, at], torch.tensor([-1e30])]
        *tensors, bias = [x.numpy() for x in arguments] if module is vkattn else arguments
        parts.append(module.attention(*tensors, bias=bias, return_lse=True))
    return zip(*parts, strict=True)


def assert_all(found, wanted):
    np.testing.assert_allclose(np.asarray(found), wanted, rtol=1e-5)


@pytest.mark.parametrize("module", [vkattn, vkattn.torch])
def test_the_residue_travels_with_the_lse(module):
    outputs, lses = ten_and_ninety(module)
    assert_all(module.merge(outputs, lses)[0], 0.1)
    views = ([x[:, 1:, 3::2] for x in parts] for parts in (outputs, lses))
    assert_all(module.merge(*views)[0], 0.1)

    outputs, lses = ten_and_ninety(module, (0, 10, 40, 100))
    out, lse = module.merge(outputs[:2], lses[:2])
    assert_all(module.merge([out, outputs[2]], [lse, lses[2]])[0], 0.1)


@pytest.mark.parametrize("module", [vkattn, vkattn.torch])
def test_a_lost_residue_is_announced_and_a_stale_one_ignored(module):
    outputs, lses = ten_and_ninety(module)
    with pytest.warns(vkattn.VkattnWarning, match="lost the residue"):
        module.merge(outputs, [lse + 0 for lse in lses])
    for lse in lses:
        lse[...] = 1
    assert_all(module.merge(outputs, lses)[0], 0.5)


@pytest.mark.parametrize("compiled", [False, True])
def test_the_residue_reaches_the_gradients(device, compiled):
    def merged(q, k, v):
        bias = torch.full((1,), -1e30, device=q.device)
        halves = [slice(0, 10), slice(10, 100)]
        parts = [
            vkattn.torch.attention(q, k[:, :, at], v[:, :, at], bias=bias, return_lse=True)
            for at in halves
        ]
        return vkattn.torch.merge([part[0] for part in parts], [part[1] for part in parts])[0]

    options = {"dtype": torch.float32, "device": device}
    q, k, v = (normal(1, 2, n, 8, grad=n == 100, **options) for n in (20, 100, 100))
    run = torch.compile(merged, backend="aot_eager", fullgraph=True) if compiled else merged
    [d_v] = torch.autograd.grad(run(q, k, v).sum(), v)
    assert_all(d_v.cpu(), 20 / 100)


@pytest.mark.parametrize("junk", [math.nan, math.inf])
def test_a_part_that_saw_no_key_gets_no_gradient(device, junk):
    outputs, lses = (
        torch.randn(2, 1, 2, 20, 8, device=device),
        torch.randn(2, 1, 2, 20, device=device),
    )
    outputs[1], lses[1] = junk, -math.inf
    outputs[0, :, :, 0], lses[0, :, :, 0] = junk, -math.inf
    leaves = outputs.requires_grad_(), lses.requires_grad_()
    merged = vkattn.torch.merge(outputs.unbind(), lses.unbind())
    gradients = torch.autograd.grad(merged, leaves, [torch.ones_like(each) for each in merged])
    for gradient in gradients:
        wanted = torch.zeros_like(gradient)
        wanted[0, :, :, 1:] = 1
        torch.testing.assert_close(gradient, wanted)
