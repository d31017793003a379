"""What the switch reaches, how it goes on and off, and when it falls back."""

import os
import threading
import warnings

import pytest
import torch
import torch.nn.functional as F
from torch.nn.attention.bias import causal_lower_right
from torch.nn.functional import scaled_dot_product_attention as PYTORCH

import vkattn
from reference import assert_close, normal
from switch import qkv, same_under_the_switch
from vkattn import _runtime
from vkattn.torch import patch_sdpa


def test_the_switch_is_on_only_inside_its_block(real_device, calls):
    layer = torch.nn.MultiheadAttention(16, 2, batch_first=True, device=real_device)
    x = normal(2, 20, 16, dtype=torch.float32, device=real_device)
    with patch_sdpa():
        with patch_sdpa():
            found, _ = layer(x, x, x, need_weights=False)
        F.scaled_dot_product_attention(*qkv(device=real_device))
    assert F.scaled_dot_product_attention is PYTORCH
    assert_close(found, layer(x, x, x, need_weights=False)[0])
    assert len(calls) == 2


def test_the_switch_leaves_a_later_wrapper_in_place(monkeypatch, calls):
    monkeypatch.setattr(F, "scaled_dot_product_attention", PYTORCH)
    patch = patch_sdpa()
    inner = F.scaled_dot_product_attention
    F.scaled_dot_product_attention = wrapper = lambda *arguments: inner(*arguments)
    patch.remove()
    assert F.scaled_dot_product_attention is wrapper
    wrapper(*qkv())
    assert not calls


@pytest.mark.parametrize(
    ("make", "reason"),
    [
        (lambda: normal(2, 5, 8).double(), "query has dtype torch.float64"),
        (lambda: normal(2, 5, 1032), "query has a head size above 1024"),
    ],
)
@pytest.mark.parametrize("compiled", [False, True])
def test_the_switch_falls_back_with_one_warning(make, reason, compiled, calls):
    x = make()

    def function(x):
        return F.scaled_dot_product_attention(x, x, x, is_causal=True)

    if compiled:
        function = torch.compile(function, backend="eager", fullgraph=True)
    with patch_sdpa(), warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", vkattn.VkattnWarning)
        outputs = [function(x) for _ in range(2)]
    [warning] = [each for each in caught if each.category is vkattn.VkattnWarning]
    assert reason in str(warning.message)
    assert compiled or warning.filename == __file__
    assert torch.equal(outputs[1], PYTORCH(x, x, x, is_causal=True))
    assert not calls


def test_a_name_imported_earlier_is_reached(calls):
    with patch_sdpa():
        PYTORCH(*qkv())
        with torch.inference_mode():
            PYTORCH(*qkv())
    PYTORCH(*qkv())
    assert len(calls) == 2


def test_switches_may_overlap(calls):
    tensors = qkv()
    for _ in range(1100):
        first, second = vkattn.torch.SdpaPatch(), vkattn.torch.SdpaPatch()
        first.remove()
        second.remove()
    assert F.scaled_dot_product_attention is PYTORCH
    first, second = patch_sdpa(), patch_sdpa()
    for patch in (first, first, second):
        patch.remove()
        F.scaled_dot_product_attention(*tensors)
    assert len(calls) == 2


def test_a_thread_may_step_outside(calls):
    with patch_sdpa(), vkattn.torch.unpatched():
        PYTORCH(*qkv(dtype=torch.float64))
        PYTORCH(*qkv())
        assert not calls
        other = threading.Thread(target=PYTORCH, args=qkv())
        other.start()
        other.join()
    assert len(calls) == 1


def test_an_earlier_wrapper_gets_only_what_vkattn_cannot_take(monkeypatch, calls):
    seen = []

    def wrapper(*arguments, **keywords):
        seen.append(keywords)
        return arguments[0]

    def attend(*tensors):
        return F.scaled_dot_product_attention(*tensors)

    tensors = qkv()
    monkeypatch.setattr(F, "scaled_dot_product_attention", wrapper)
    with patch_sdpa(), patch_sdpa():
        F.scaled_dot_product_attention(*qkv(), causal_lower_right(20, 24))
        with pytest.warns(vkattn.VkattnWarning, match="float64"):
            F.scaled_dot_product_attention(*qkv(dtype=torch.float64))
        with pytest.warns(vkattn.VkattnWarning, match="the argument slices"):
            F.scaled_dot_product_attention(*qkv(), slices=2)
        compiled = torch.compile(attend, backend="aot_eager", fullgraph=True)
        assert_close(compiled(*tensors), attend(*tensors))
    assert F.scaled_dot_product_attention is wrapper
    assert (len(calls), seen) == (3, [{}, {"slices": 2}])


@pytest.mark.parametrize("name", ["current", "earlier"])
@pytest.mark.parametrize(("dtype", "reason"), [(torch.float32, None), (torch.float64, "float64")])
def test_a_causal_bias(name, dtype, reason):
    tensors = qkv(dtype=dtype, grad=True)

    def program():
        function = F.scaled_dot_product_attention if name == "current" else PYTORCH
        out = function(*tensors, causal_lower_right(20, 24))
        return out, torch.autograd.grad(out.square().sum(), tensors)

    same_under_the_switch(program, reason)


class Doubling(torch.Tensor):
    @classmethod
    def __torch_function__(cls, func, types, args=(), kwargs=None):
        out = super().__torch_function__(func, types, args, kwargs)
        return out * 2 if func is F.scaled_dot_product_attention else out


class Halving(torch.overrides.TorchFunctionMode):
    def __torch_function__(self, func, types, args=(), kwargs=None):
        out = func(*args, **kwargs or {})
        return out / 2 if func is F.scaled_dot_product_attention else out


class Boxed(torch.Tensor):
    """Holds a tensor, and knows only PyTorch's own ops."""

    @staticmethod
    def __new__(cls, inner):
        box = cls._make_wrapper_subclass(cls, inner.shape, inner.stride(), dtype=inner.dtype)
        box.inner = inner
        return box

    @classmethod
    def __torch_dispatch__(cls, func, types, args=(), kwargs=None):
        assert func.namespace == "aten"
        unboxed = torch.utils._pytree.tree_map_only(
            cls, lambda box: box.inner, (args, kwargs or {})
        )
        return func(*unboxed[0], **unboxed[1])


def test_subclasses_and_modes_keep_their_say():
    q, k, v = qkv()
    out = same_under_the_switch(
        lambda: F.scaled_dot_product_attention(q.as_subclass(Doubling), k, v)
    )
    assert type(out) is Doubling
    with Halving():
        same_under_the_switch(lambda: F.scaled_dot_product_attention(q, k, v))
    same_under_the_switch(lambda: F.scaled_dot_product_attention(q, Boxed(k), v), "key is a Boxed")


@pytest.mark.filterwarnings("ignore:The PyTorch API of nested")
@pytest.mark.parametrize("layout", [torch.strided, torch.jagged])
def test_nested_tensors(layout):
    rows = [torch.randn(tokens, 2, 8) for tokens in (3, 5)]
    x = torch.nested.nested_tensor(rows, layout=layout)
    x = x.transpose(1, 2) if layout == torch.jagged else x
    same_under_the_switch(lambda: F.scaled_dot_product_attention(x, x, x).unbind(), "nested")


@pytest.mark.parametrize(
    "change",
    [
        {"key": torch.zeros(1, 2, 24, 16)},
        {"value": torch.zeros(1, 2, 24, 8).half()},
        {"attn_mask": torch.zeros(7, 7)},
        {"dropout_p": 2.0},
        {"scale": "1"},
    ],
    ids=lambda change: next(iter(change)),
)
def test_a_bad_call_gets_pytorchs_own_error(change):
    arguments = dict(zip(("query", "key", "value"), qkv(), strict=True)) | change
    with pytest.raises((RuntimeError, TypeError)) as own:
        PYTORCH(**arguments)
    with patch_sdpa(), pytest.raises(own.type) as switched:
        F.scaled_dot_product_attention(**arguments)
    assert str(switched.value).splitlines()[0] == str(own.value).splitlines()[0]


def test_an_argument_that_only_pytorch_takes():
    tensors = qkv()
    same_under_the_switch(lambda: F.scaled_dot_product_attention(*tensors, scale=1e39), "scale is")


def fail(*_, **__):
    raise vkattn.DeviceLostError("the GPU was reset")


def test_a_failing_device_costs_no_result(monkeypatch):
    tensors = qkv(grad=True)
    with patch_sdpa():
        out = F.scaled_dot_product_attention(*tensors, dropout_p=0.5, is_causal=True)
    wanted = torch.autograd.grad(out.square().sum(), tensors, retain_graph=True)
    monkeypatch.setattr(_runtime.Runtime, "run", fail)
    with pytest.warns(vkattn.VkattnWarning, match="backward pass .* the GPU was reset"):
        torch.testing.assert_close(torch.autograd.grad(out.square().sum(), tensors), wanted)
    same_under_the_switch(lambda: F.scaled_dot_product_attention(*tensors), "the GPU was reset")
    with pytest.raises(vkattn.DeviceLostError):
        vkattn.torch.scaled_dot_product_attention(*tensors)


def attend_in_worker(batch):
    vkattn.empty_cache()
    with pytest.warns(vkattn.VkattnWarning, match="forked"):
        return F.scaled_dot_product_attention(*batch[0])


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork.* may lead to deadlocks")
def test_a_forked_worker_falls_back(calls):
    tensors = qkv()
    loader = torch.utils.data.DataLoader(
        [tensors], collate_fn=attend_in_worker, num_workers=1, multiprocessing_context="fork"
    )
    with patch_sdpa():
        wanted = F.scaled_dot_product_attention(*tensors)
        [found] = loader
    assert_close(found, wanted)
    assert len(calls) == 1


def test_calls_are_counted(calls):
    tensors = qkv(grad=True)
    with patch_sdpa(), vkattn.count_calls() as counts:
        PYTORCH(*tensors).sum().backward()
        with pytest.warns(vkattn.VkattnWarning):
            PYTORCH(*qkv(dtype=torch.float64))
        PYTORCH(*qkv(dtype=torch.float64))
        first = counts.take()
        PYTORCH(*tensors)
    device = vkattn.current_device().name
    assert first.not_served == {"query has dtype torch.float64": 2}
    assert first.served == counts.served == {(device, calls[0].path): 1}
    assert str(first) == (
        f"1 call ran on vkattn (1 on {device}, portable), and 2 did not "
        "(2 because query has dtype torch.float64)"
    )
    assert not counts.not_served
