"""PyTorch's transforms, tracers and compilers, over the switch and over direct calls."""

import contextlib
import functools
import io

import pytest
import torch
import torch.nn.functional as F
from torch import func
from torch.autograd import forward_ad
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.attention.bias import causal_lower_right
from torch.nn.functional import scaled_dot_product_attention as EARLIER
from torch.utils.checkpoint import CheckpointPolicy, checkpoint
from torch.utils.checkpoint import create_selective_checkpoint_contexts as selectively

import vkattn
from switch import qkv, same_under_the_switch, under_the_switch
from vkattn.torch import attention, attention_with_cache, merge, patch_sdpa

pytestmark = pytest.mark.filterwarnings(
    "ignore:There is a performance drop", "ignore:`torch.jit.* is deprecated"
)


def switched(q, k, v):
    return F.scaled_dot_product_attention(q, k, v)


class Model(torch.nn.Module):
    def __init__(self, attend=switched):
        super().__init__()
        self.attend = attend

    def forward(self, q, k, v):
        return self.attend(q, k, v) * 2


def with_gradients(function, tensors):
    out = function(*tensors)
    return out, torch.autograd.grad(out.square().sum(), tensors)


def dual(attend, q, k, v):
    with forward_ad.dual_level():
        return forward_ad.unpack_dual(attend(q, forward_ad.make_dual(k, v), v)).tangent


def gradient(attend):
    return func.grad(lambda *tensors: attend(*tensors).square().sum())


DERIVATIVES = {
    "jvp": lambda attend, *tensors: func.jvp(attend, tensors, tensors),
    "forward_ad": dual,
    "jvp-of-vmap": lambda attend, *tensors: func.jvp(
        func.vmap(attend), *[tuple(x[None] for x in tensors)] * 2
    ),
    "grad": lambda attend, *tensors: gradient(attend)(*tensors),
    "vmap-of-grad": lambda attend, *tensors: func.vmap(gradient(attend))(
        *(x[None] for x in tensors)
    ),
    "jvp-of-grad": lambda attend, *tensors: func.jvp(gradient(attend), tensors, tensors),
    "jacrev": lambda attend, q, k, v: func.jacrev(lambda q: attend(q, k, v).sum((1, 2)))(q),
}


@pytest.mark.parametrize("name", DERIVATIVES)
def test_the_switch_leaves_other_derivatives_to_pytorch(name):
    tensors = qkv()
    with sdpa_kernel(SDPBackend.MATH):  # The only kernel of PyTorch's that has them all.
        same_under_the_switch(lambda: DERIVATIVES[name](switched, *tensors), "torch.func|tangent")


def merged(q, k, v):
    return merge([k, v], [q[..., 0, :1].expand(k.shape[:3])] * 2)[0]


@pytest.mark.parametrize("name", DERIVATIVES)
@pytest.mark.parametrize("attend", [attention, attention_with_cache, merged])
def test_a_direct_call_refuses_them(name, attend):
    if name == "jvp-of-vmap" and attend is merged:
        attend = attention  # vmap has no rule for lists of tensors.
    with pytest.raises(vkattn.VkattnError, match=r"torch\.func|forward-mode"):
        DERIVATIVES[name](attend, *qkv())


def test_vmap():
    tensors = qkv((3, 1, 2))
    found = same_under_the_switch(lambda: func.vmap(switched)(*tensors), "torch.func")
    torch.testing.assert_close(func.vmap(attention)(*tensors), found)
    tensors = qkv((3, 1, 2), grad=True)
    found, wanted = (with_gradients(func.vmap(each), tensors) for each in (attention, switched))
    torch.testing.assert_close(found, wanted)


def test_a_tangent_of_the_output_gradient():
    def program(attend=switched):
        out = attend(*tensors)
        with forward_ad.dual_level():
            found = torch.autograd.grad(out, tensors, forward_ad.make_dual(d_out, -d_out))
            return [forward_ad.unpack_dual(each).tangent for each in found]

    tensors, d_out = qkv((), grad=True), qkv(())[0]
    same_under_the_switch(program, "tangent")
    with pytest.raises(vkattn.VkattnError, match="forward-mode"):
        program(vkattn.torch.scaled_dot_product_attention)


def test_second_derivatives():
    def penalty(attend=switched):
        out = attend(q, k, k)
        first = torch.autograd.grad(out.square().sum(), (q, k), create_graph=True)
        return torch.autograd.grad(sum(each.square().sum() for each in first), (q, k))

    q, k, _ = qkv((), grad=True)
    same_under_the_switch(penalty, "differentiated again")
    with pytest.raises(vkattn.VkattnError, match="no second derivative"):
        penalty(vkattn.torch.scaled_dot_product_attention)


def test_batched_gradients():
    tensors, d_outs = qkv(grad=True), qkv((3, 1, 2))[0]
    same_under_the_switch(
        lambda: torch.autograd.grad(switched(*tensors), tensors, d_outs, is_grads_batched=True)
    )


@pytest.mark.parametrize("leading", [(), (1, 2)], ids=["plain-kernel", "fused-kernel"])
def test_what_pytorch_lets_change_before_backward(leading):
    leaves = qkv(leading, grad=True)
    with torch.inference_mode():
        kept = torch.randn(20, 24) < 1

    def program():
        q, k, v = (x * 1 for x in leaves)
        mask = kept.clone()
        outs = [F.scaled_dot_product_attention(q, k, v, each) for each in (mask, kept)]
        mask.fill_(True)
        if not leading:
            for changed in (*outs, q, k):
                changed.mul_(2)
        return torch.autograd.grad(sum(outs).square().sum(), leaves)

    same_under_the_switch(program)


def saved_and_loaded(program):
    file = io.BytesIO()
    torch.export.save(program, file)
    file.seek(0)
    return torch.export.load(file)


TRACERS = {
    "fx": lambda model, _: torch.fx.symbolic_trace(model),
    "script": lambda *_: torch.jit.script(switched),
    "trace": lambda model, tensors: torch.jit.trace(model, tensors, check_trace=False),
    "export": lambda model, tensors: torch.export.export(model, tensors).module(),
}


@pytest.mark.parametrize("name", TRACERS)
def test_backward_through_a_graph_traced_without_gradients(name):
    if name in ("script", "trace") and not hasattr(torch.jit, name):
        pytest.skip("this PyTorch has no TorchScript")
    examples, tensors = tuple(qkv()), qkv(grad=True)
    same_under_the_switch(lambda: with_gradients(TRACERS[name](Model(), examples), tensors))


def test_an_exported_program_needs_no_vkattn():
    program, _, messages = under_the_switch(lambda: torch.export.export(Model(), tuple(qkv())))
    assert not messages
    decomposed, _, [message] = under_the_switch(program.run_decompositions)
    assert "exported" in message
    assert "ops.vkattn" not in program.graph_module.code + decomposed.graph_module.code


def test_backward_through_an_exported_direct_call():
    model, tensors = Model(attention), qkv(grad=True)
    exported = saved_and_loaded(torch.export.export(model, tuple(qkv()))).module()
    found, wanted = with_gradients(exported, tensors), with_gradients(model, tensors)
    torch.testing.assert_close(found, wanted, rtol=0, atol=0)


@pytest.mark.parametrize("mode", [torch.enable_grad, torch.inference_mode])
@pytest.mark.parametrize("backend", ["aot_eager", pytest.param("inductor", marks=pytest.mark.slow)])
def test_compiled_code_follows_the_switch(backend, mode, calls):
    def function(q, k, v):
        return EARLIER(q.transpose(1, 2), k, v).transpose(1, 2).view(-1)

    counts = []
    with mode():
        q, k, v = qkv()
        q = q.transpose(1, 2).contiguous()
        for _ in range(2):  # The second time, inductor finds its graphs on disk.
            torch.compiler.reset()
            compiled = torch.compile(function, backend=backend, fullgraph=True)
            wanted = compiled(q, k, v)
            for repeats in (False, True):
                with torch._dynamo.config.patch(error_on_recompile=repeats):
                    with patch_sdpa():
                        torch.testing.assert_close(compiled(q, k, v), wanted)
                    counts.append(len(calls))
                    assert torch.equal(compiled(q, k, v), wanted)
    assert [*counts, len(calls)] == [1, 2, 3, 4, 4]


def test_a_compiled_causal_bias():
    tensors, bias = qkv(), causal_lower_right(20, 24)
    compiled = torch.compile(lambda: EARLIER(*tensors, bias), backend="aot_eager")
    torch.testing.assert_close(same_under_the_switch(compiled), EARLIER(*tensors, bias))


def test_a_size_that_the_compiler_does_not_know():
    def function(q, k, v):
        kept = (k[0, 0, :, 0] > 0).nonzero()[:, 0]
        return switched(q, k[:, :, kept], v[:, :, kept])

    compiled, tensors = torch.compile(function, backend="aot_eager", fullgraph=True), qkv()
    with torch._dynamo.config.patch(capture_dynamic_output_shape_ops=True):
        same_under_the_switch(lambda: compiled(*tensors), "only once the graph runs")


@pytest.mark.parametrize("reentrant", [False, True])
@pytest.mark.parametrize("switched_in", ["forward", "backward", "the-checkpoint"])
def test_a_checkpoint_computes_again_as_it_did_first(switched_in, reentrant, calls):
    def during(phase):
        return patch_sdpa() if phase == switched_in else contextlib.nullcontext()

    def attend(*tensors):
        with during("the-checkpoint"):
            return F.scaled_dot_product_attention(*tensors, dropout_p=0.5, is_causal=True)

    patch_sdpa().remove()
    q, k, v = qkv(grad=True)
    with during("forward"):
        out = checkpoint(attend, q, k, v, use_reentrant=reentrant)
    with during("backward"):
        out.sum().backward()
    torch.testing.assert_close((v.grad * v).sum(), out.sum(), rtol=1e-4, atol=1e-4)
    assert len(calls) == (0 if switched_in == "backward" else 3)


def keeping(kept):
    def policy(_, op, *__, **___):
        saves = op.namespace == kept
        return CheckpointPolicy.MUST_SAVE if saves else CheckpointPolicy.MUST_RECOMPUTE

    return functools.partial(selectively, policy)


RECOMPUTATIONS = {
    "reentrant": {"use_reentrant": True},
    "all": {"use_reentrant": False},
    "only-the-seed": {"use_reentrant": False, "context_fn": keeping("vkattn")},
    "only-attention": {"use_reentrant": False, "context_fn": keeping("aten")},
    "state-not-kept": {"use_reentrant": False, "preserve_rng_state": False},
    "no-checkpoint": None,
}


@pytest.mark.parametrize(
    ("name", "backend", "memory_budget"),
    [
        *((name, None, 1) for name in RECOMPUTATIONS),
        *((name, "aot_eager", budget) for name in RECOMPUTATIONS for budget in (0, 1)),
        pytest.param("all", "inductor", 1, marks=pytest.mark.slow),
        pytest.param("no-checkpoint", "inductor", 0, marks=pytest.mark.slow),
    ],
)
def test_dropout_drops_the_same_weights_in_both_passes(name, backend, memory_budget, calls):
    def attend(q, k, v):
        direct = attention(q, k, v, dropout=0.5, causal=True)
        return direct + F.scaled_dot_product_attention(q, k, v, dropout_p=0.5, is_causal=True)

    def function(*tensors):
        if RECOMPUTATIONS[name] is None:
            return attend(*tensors)
        return checkpoint(attend, *tensors, **RECOMPUTATIONS[name])

    torch.compiler.reset()
    run = torch.compile(function, backend=backend, fullgraph=True) if backend else function
    q, k, v = qkv(grad=True)
    with patch_sdpa(), torch._functorch.config.patch(activation_memory_budget=memory_budget):
        out = run(q, k, v)
        d_out = torch.randn_like(out)
        out.backward(d_out)
    # The output is linear in V, so this holds only if both passes had the same weights.
    torch.testing.assert_close((v.grad * v).sum(), (d_out * out).sum(), rtol=1e-4, atol=1e-4)
    # A shift of all keys changes nothing. This holds only if backward had forward's output.
    assert k.grad.sum(2).abs().max() < 1e-4
    assert [call.pass_name for call in calls].count("backward") == 2
