"""The switch, which routes PyTorch's scaled_dot_product_attention to vkattn.

It is a kernel of aten::scaled_dot_product_attention in PyTorch's dispatcher. PyTorch's function
stays what it was, so every name for it is reached, and its parsing of arguments, autocast,
`__torch_function__` and tracers all work as ever.

The dispatcher must not be changed while another thread is in it. So the kernel is registered once,
and passes calls on while the switch is off.
"""

import contextlib
import functools
import threading
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor
from torch._dynamo.guards import GuardBuilder, install_guard
from torch._dynamo.source import AttrSource
from torch._dynamo.symbolic_convert import tls as dynamo_thread
from torch.nested._internal import ops as jagged_ops
from torch.nn.attention.bias import CausalBias

import vkattn
from vkattn.torch import _imitate, _sdpa, core

_FUNCTION = torch._C._nn.scaled_dot_product_attention
_OP = torch.ops.aten.scaled_dot_product_attention.default
_PARAMETERS = tuple(argument.name for argument in _OP._schema.arguments)
_POSITIONAL = _PARAMETERS[: _PARAMETERS.index("scale")]
_OWN_KERNEL = torch._C.DispatchKey.CompositeImplicitAutograd
# Where PyTorch's own kernel would be reached: with autograd, in inference mode, and under vmap.
_KEYS = (
    *(f"Autograd{kind}" for kind in ("CPU", "CUDA", "XPU", "MPS", "PrivateUse1", "NestedTensor")),
    "BackendSelect",
    "FuncTorchVmapMode",
)
_CACHE_TAG = "+vkattn"


class _Thread(threading.local):
    is_unpatched = False


_is_on = False
_thread = _Thread()
_patches: set["SdpaPatch"] = set()
_changing = threading.RLock()


def _routes() -> bool:
    return _is_on and not _thread.is_unpatched


def _tag_compilers_caches() -> None:
    """Graphs look the same with the switch on and off, and must not share a place on disk."""
    config: Any = getattr(torch.compiler, "config", None)
    if hasattr(config, "cache_key_tag"):
        own = config.cache_key_tag.removesuffix(_CACHE_TAG)
        config.cache_key_tag = own + _CACHE_TAG if _routes() else own


def _guard_compiled_code() -> None:
    """If torch.compile is tracing this call, has it compile again when the switch is flipped."""
    tracer = getattr(dynamo_thread, "current_tx", None)
    if tracer is not None and torch._guards.TracingContext.try_get():
        module = tracer.import_source(__name__)
        flags = (
            AttrSource(module, "_is_on"),
            AttrSource(AttrSource(module, "_thread"), "is_unpatched"),
        )
        install_guard(*(flag.make_guard(GuardBuilder.ID_MATCH) for flag in flags))
        _tag_compilers_caches()  # The setting belongs to a thread.


def _is_exporting() -> bool:
    return hasattr(torch.compiler, "is_exporting") and torch.compiler.is_exporting()


def _serve(*arguments: Any) -> Tensor | str:
    """vkattn's output, or the reason for having none."""
    if torch._C._functorch.peek_interpreter_stack() is not None:
        return "the call is under a transform of torch.func"
    if reason := _sdpa.unsupported_reason(*arguments[:4]):
        return reason
    try:
        return _imitate.attend(*arguments)
    except (TypeError, ValueError) as error:
        return str(error)
    except _imitate.FAILURES as error:
        return f"vkattn failed: {error}"


@torch.compiler.disable  # type: ignore[untyped-decorator]
def _kernel(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attn_mask: Tensor | None = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    *,
    scale: float | None = None,
    enable_gqa: bool = False,
) -> Any:
    _guard_compiled_code()
    arguments = query, key, value, attn_mask, dropout_p, is_causal
    with torch._C.DisableTorchFunction():  # It has had its turn.
        served: Tensor | str | None = None
        if _routes() and _is_exporting():
            # An exported program keeps PyTorch's op, which the switch serves when it runs.
            if torch._C._get_dispatch_mode(torch._C._TorchDispatchModeKey.PROXY):
                served = "an exported program is being decomposed"
        elif _routes() and not query.is_meta and all(each.numel() for each in arguments[:3]):
            served = _serve(*arguments, scale, enable_gqa)
        if isinstance(served, Tensor):
            return served
        out = _OP._op_dk(_OWN_KERNEL, *arguments, scale=scale, enable_gqa=enable_gqa)
    if served is not None:  # Only now: a call that PyTorch refuses too needs no warning.
        core.note_fallback(served)
    return out


def _attend_with_causal_bias(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attn_mask: CausalBias,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    scale: float | None = None,
    enable_gqa: bool = False,
) -> Any:
    tensors = query, key, value
    lengths = attn_mask.seq_len_q, attn_mask.seq_len_kv
    plain = all(type(each) is Tensor and each.dim() > 1 and each.numel() for each in tensors)
    if (
        plain
        and not is_causal
        and lengths == (query.size(-2), key.size(-2))
        and not _sdpa.unsupported_reason(*tensors)
    ):
        alignment = _sdpa.causal_bias_alignment(attn_mask, query, key)
        served = _serve(
            *map(core.autocast, tensors), None, dropout_p, True, scale, enable_gqa, alignment
        )
        if isinstance(served, Tensor):
            return served
    return CausalBias._dispatch(*tensors, attn_mask, dropout_p, is_causal, scale, enable_gqa)


def _reach_causal_bias() -> None:
    """A CausalBias calls one of PyTorch's kernels itself, or else spells out the whole mask."""
    theirs = vars(CausalBias)["__torch_function__"].__func__

    def torch_function(cls: Any, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func is not _FUNCTION:
            return theirs(cls, func, types, args, kwargs)
        serves = _routes() and not torch.compiler.is_compiling()
        return (_attend_with_causal_bias if serves else cls._dispatch)(*args, **kwargs or {})

    CausalBias.__torch_function__ = classmethod(torch_function)  # type: ignore[assignment]


def _announce_jagged_tensors() -> None:
    """They have an attention of their own, and never come to the dispatcher's."""
    theirs = vars(jagged_ops)["jagged_scaled_dot_product_attention"]

    @functools.wraps(theirs)
    def announced(*arguments: Any, **keywords: Any) -> Any:
        if _routes():
            core.note_fallback("query is a nested or sparse tensor")
        return theirs(*arguments, **keywords)

    vars(jagged_ops)["jagged_scaled_dot_product_attention"] = announced


@functools.cache
def _register() -> torch.library.Library:
    library = torch.library.Library("aten", "IMPL")
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "(?s).*Overriding a previously registered kernel")
        for key in _KEYS:  # vmap's key has PyTorch's own kernel once more.
            library.impl(_OP, _kernel, key)
    _OP.py_impl(_OWN_KERNEL)(_kernel)  # For tracers in inference mode, which call it themselves.
    _reach_causal_bias()
    _announce_jagged_tensors()
    torch._dynamo.reset_code_caches()  # What was compiled so far has no guard on the switch.
    return library


def _reason_for_wrapper(arguments: Sequence[Any], keywords: Mapping[str, Any]) -> str | None:
    given = {**{_POSITIONAL[n]: each for n, each in enumerate(arguments[:4])}, **keywords}
    for name in keywords:
        if name not in _PARAMETERS:
            return f"the argument {name} is not one of PyTorch's"
    if len(arguments) > len(_POSITIONAL):
        return "the call has more arguments than PyTorch's function takes"
    tensors: list[Any] = [given.get(name) for name in _POSITIONAL[:4]]
    return _sdpa.unsupported_reason(*tensors)


class _AheadOfWrapper:
    """Stands in front of a function that another package has put in place of PyTorch's."""

    def __init__(self, previous: Callable[..., Tensor]) -> None:
        def routed(*arguments: Any, **keywords: Any) -> Tensor:
            if _routes():
                reason = _reason_for_wrapper(arguments, keywords)
                if reason is None:
                    return _FUNCTION(*arguments, **keywords)
                core.note_fallback(reason)
            return previous(*arguments, **keywords)

        self.previous, self.routed = previous, routed
        F.scaled_dot_product_attention = routed

    def remove(self) -> None:
        # If yet another wrapper has been put around this one, it stays, and passes calls on.
        if F.scaled_dot_product_attention is self.routed:
            F.scaled_dot_product_attention = self.previous


_ahead: list[_AheadOfWrapper] = []


class SdpaPatch:
    """The switch, while it is on. Leaving its `with` block, or `remove`, turns it off.

    Several may overlap in any order. The switch is on while any of them is.
    """

    def __init__(self) -> None:
        global _is_on
        with _changing:
            _register()
            current = F.scaled_dot_product_attention
            if current is not _FUNCTION and not (_ahead and current is _ahead[-1].routed):
                _ahead.append(_AheadOfWrapper(current))
            _patches.add(self)
            _is_on = True
            _tag_compilers_caches()

    def remove(self) -> None:
        global _is_on
        with _changing:
            _patches.discard(self)
            _is_on = bool(_patches)
            while _ahead and not _is_on:
                _ahead.pop().remove()
            _tag_compilers_caches()

    def __enter__(self) -> "SdpaPatch":
        return self

    def __exit__(self, *exception: object) -> None:
        self.remove()


def patch_sdpa() -> SdpaPatch:
    """Routes `torch.nn.functional.scaled_dot_product_attention` to vkattn, in every thread.

    Call it once to keep it so, or use it in a `with` statement. A call that vkattn cannot take goes
    to the function that was there before, with one warning for each reason.
    """
    vkattn.devices()  # Without a Vulkan driver, fail here rather than inside a model.
    return SdpaPatch()


@contextlib.contextmanager
def unpatched() -> Iterator[None]:
    """Leaves this thread's calls to PyTorch inside the block, unannounced and uncounted."""
    before, _thread.is_unpatched = _thread.is_unpatched, True
    try:
        yield
    finally:
        _thread.is_unpatched = before
