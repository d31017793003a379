"""vkattn.torch's variants, and its ops under PyTorch's own machinery."""

import pytest
import torch
import torch.nn.functional as F
from torch.nn.attention.bias import causal_lower_right
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils.checkpoint import checkpoint

import reference
import vkattn
from reference import assert_close, assert_lse_close, assert_same_gradients, exact, normal
from vkattn.torch import attention, attention_with_cache, merge, patch_sdpa


def qkv(device, grad=True, tokens=70):
    shapes = ((4, tokens), (2, 90), (2, 90))
    return [normal(2, *shape, 32, device=device, grad=grad) for shape in shapes]


def test_every_variant_at_once(device):
    trained = {"dtype": torch.float32, "device": device, "grad": True}
    inputs = [*qkv(device), normal(4, 70, 90, **trained), normal(4, **trained)]
    variants = {
        "scale": 0.2,
        "window": (60, 9),
        "alignment": "top_left",
        "position_offset": 3,
        "softcap": 9.0,
        "dropout": 0.25,
        "mask": normal(2, 1, 70, 90, device=device) < 1,
        "alibi_slopes": torch.tensor([0, 2**-6, 2**-5, 2**-4], device=device).half(),
        "q_lengths": torch.tensor([70, 66], device=device),
        "k_lengths": torch.tensor([81, 0, 90, 0], device=device, dtype=torch.int32)[::2],
    }
    seed = {"dropout_seed": 2**63 + 1, "dropout_offset": 5}
    *tensors, bias, sinks = inputs
    out, lse = attention(*tensors, bias=bias, sinks=sinks, return_lse=True, **variants, **seed)

    *tensors, bias, sinks = copies = [exact(x) for x in inputs]
    keep = torch.from_numpy(vkattn.dropout_keep_mask((2, 4, 70, 90), 0.25, **seed))
    wanted, wanted_lse = reference.attention(
        *tensors, bias=bias, sinks=sinks, keep=keep, **variants
    )
    assert_close(out, wanted)
    assert_lse_close(lse, wanted_lse)
    assert_same_gradients(out, inputs, wanted, copies)


def test_packed_sequences(device):
    inputs = [normal(1, 2, tokens, 32, device=device, grad=True) for tokens in (150, 200, 200)]
    offsets = {"q_offsets": [0, 0, 80, 150], "k_offsets": [0, 30, 130, 200]}
    on_device = {name: torch.tensor(value, device=device) for name, value in offsets.items()}
    out = attention(*inputs, causal=True, **on_device)
    copies = [exact(x) for x in inputs]
    wanted, _ = reference.packed_attention(*copies, **offsets, causal=True)
    assert_close(out, wanted)
    assert_same_gradients(out, inputs, wanted, copies)


def test_gradients_of_the_lse_alone(device):
    q, k, v = qkv(device)
    _, lse = attention(q, k, v, return_lse=True)
    copies = [exact(q), exact(k)]
    _, wanted = reference.attention(*copies, v.detach())
    assert_same_gradients(lse, [q, k], wanted, copies, torch.float16)


def test_a_huge_finite_bias_keeps_its_gradients(device):
    q, k, v = qkv(device)
    bias = torch.full((90,), torch.finfo(torch.float32).min, device=device)
    out = attention(q, k, v, bias=bias)
    copy = exact(v)
    wanted = copy.mean(2, keepdim=True).repeat_interleave(2, 1).expand(out.shape)
    assert_close(out, wanted)
    assert_same_gradients(out, [v], wanted, [copy])


def test_training_through_a_merge(device):
    q, k, v = inputs = qkv(device)
    halves = [slice(0, 40), slice(40, 90)]
    parts = [attention(q, k[:, :, at], v[:, :, at], return_lse=True) for at in halves]
    out, lse = merge(*zip(*parts, strict=True))
    copies = [exact(x) for x in inputs]
    wanted, wanted_lse = reference.attention(*copies)
    assert_close(out, wanted)
    assert_lse_close(lse, wanted_lse)
    assert_same_gradients(out, inputs, wanted, copies)


@pytest.mark.parametrize("reentrant", [False, True])
def test_checkpointing_drops_the_same_weights(device, reentrant, calls):
    inputs = qkv(device)

    def gradients(run):
        torch.manual_seed(3)
        run(
            lambda *tensors: attention(*tensors, dropout=0.5), *inputs
        ).float().square().sum().backward()
        found = [x.grad for x in inputs]
        for x in inputs:
            x.grad = None
        return found

    plain = gradients(lambda function, *tensors: function(*tensors))
    saved = gradients(lambda *arguments: checkpoint(*arguments, use_reentrant=reentrant))
    assert all(map(torch.equal, plain, saved))
    assert [call.pass_name for call in calls[2:]] == ["forward", "forward", "backward"]


class OpRecorder(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.seen = {}

    def __torch_dispatch__(self, op, types, args=(), kwargs=None):
        if op.namespace == "vkattn":
            self.seen.setdefault(op, args)
        return op(*args, **kwargs or {})


def test_opcheck(real_device):
    q, k, v = qkv(real_device)
    bias = normal(70, 90, device=real_device, grad=True)
    q = q.detach().transpose(1, 2).contiguous().requires_grad_().transpose(1, 2)
    lengths = torch.tensor([5, 60], dtype=torch.int32, device=real_device)
    with OpRecorder() as recorder:
        out, lse = attention(q, k, v, bias=bias, return_lse=True)
        merge([out, out * 2], [lse, lse + 1])[0].sum().backward()
        q, k, v = (x.detach().clone() for x in (q, k, v))
        attention_with_cache(q, k, v, k_lengths=lengths)
        new = normal(2, 2, 3, 32, device=real_device)
        attention_with_cache(q, k, v, k_lengths=lengths, k_new=new, v_new=new + 1)

    assert len(recorder.seen) == 5
    for op, arguments in recorder.seen.items():
        trains = op in (torch.ops.vkattn.attention.default, torch.ops.vkattn.merge.default)

        def leaf(x, trains=trains):
            return x.detach().requires_grad_(trains and x.requires_grad)

        torch.library.opcheck(op, torch.utils._pytree.tree_map_only(torch.Tensor, leaf, arguments))


@pytest.mark.parametrize("backend", ["aot_eager", pytest.param("inductor", marks=pytest.mark.slow)])
def test_compile_in_one_graph(real_device, backend, calls):
    def function(q, k, v):
        plain = F.scaled_dot_product_attention(q, k, v, is_causal=True, enable_gqa=True)
        return attention(plain, k, v, window=(40, 0), dropout=0.5, dropout_seed=1) * 2

    torch.compiler.reset()
    compiled = torch.compile(function, backend=backend, fullgraph=True, dynamic=True)
    with patch_sdpa(), torch._dynamo.config.patch(error_on_recompile=True):
        for tokens in (70, 77):
            inputs = qkv(real_device, tokens=tokens)
            outputs = [compiled(*inputs), function(*inputs)]
            assert torch.equal(*outputs)
            found, wanted = (torch.autograd.grad(out.sum(), inputs) for out in outputs)
            assert all(map(torch.equal, found, wanted))
    assert len(calls) == 16


def test_compiled_dropout_follows_the_seed(real_device):
    inputs = qkv(real_device, grad=False)
    compiled = torch.compile(attention, backend="aot_eager", fullgraph=True)
    torch.manual_seed(1)
    first, second = compiled(*inputs, dropout=0.5), compiled(*inputs, dropout=0.5)
    torch.manual_seed(1)
    assert torch.equal(compiled(*inputs, dropout=0.5), first)
    assert not torch.equal(first, second)


def test_meta_tensors_give_shapes_without_running(calls):
    out, lse = attention(*qkv("meta"), return_lse=True, out_dtype=torch.float32)
    assert (out.shape, out.dtype, lse.shape) == ((2, 4, 70, 32), torch.float32, (2, 4, 70))
    assert not calls


@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        ({"v": None}, TypeError, "v is a NoneType"),
        ({"k": normal(2, 2, 90, 32).to("meta")}, ValueError, "k is on meta"),
        ({"k_lengths": [1, 2]}, TypeError, "k_lengths is a list"),
        ({"bias": normal(70, 90).double()}, TypeError, "bias has dtype torch.float64"),
        ({"scale": torch.ones((), requires_grad=True)}, TypeError, "scale requires a gradient"),
        ({"bias": causal_lower_right(70, 90)}, TypeError, "bias is a CausalBias"),
        ({"is_causal": True}, TypeError, "unexpected keyword argument 'is_causal'"),
        ({"dropout_offset": 1}, ValueError, "dropout_offset needs dropout_seed"),
        ({"out_dtype": torch.int32}, TypeError, "out_dtype has dtype torch.int32"),
    ],
)
def test_bad_arguments_are_named(change, error, message):
    with pytest.raises(error, match=message):
        attention(**dict(zip("qkv", qkv("cpu"), strict=True)) | change)
