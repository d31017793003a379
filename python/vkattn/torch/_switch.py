"""The switch, which routes PyTorch's scaled_dot_product_attention to vkattn."""

import itertools
import threading
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

import vkattn
from vkattn._options import check_precision
from vkattn.torch import _routing, _sdpa, core

_PYTORCHS = torch._C._nn.scaled_dot_product_attention
_POSITIONAL = ("query", "key", "value", "attn_mask", "dropout_p", "is_causal")
_PARAMETERS = (*_POSITIONAL, "scale", "enable_gqa")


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
            if not _routing.thread.routes:
                return previous(*arguments, **keywords)
            reason = _reason_for_wrapper(arguments, keywords)
            if reason is None:
                return _PYTORCHS(*arguments, **keywords)
            core.note_fallback(reason)
            if torch.compiler.is_compiling():
                return previous(*arguments, **keywords)
            with _routing.unpatched():  # It may end in PyTorch's function, and count again.
                return previous(*arguments, **keywords)

        self.previous, self.routed = previous, routed
        F.scaled_dot_product_attention = routed

    def remove(self) -> None:
        # If yet another wrapper has been put around this one, it stays, and passes calls on.
        if F.scaled_dot_product_attention is self.routed:
            F.scaled_dot_product_attention = self.previous


_ahead: list[_AheadOfWrapper] = []
_changing = threading.RLock()
_numbers = itertools.count(1)


class SdpaPatch:
    """The switch, while it is on. Leaving its `with` block, or `remove`, turns it off.

    Several may overlap in any order. The switch is on while any of them is.
    """

    def __init__(self, compute_dtype: str = "float32") -> None:
        # Only the switch depends on so much of PyTorch's insides, so direct calls never load it.
        from vkattn.torch import _dispatch

        with _changing:
            _dispatch.register()
            current = F.scaled_dot_product_attention
            if current is not _PYTORCHS and not (_ahead and current is _ahead[-1].routed):
                _ahead.append(_AheadOfWrapper(current))
            self._patch = _routing.Patch(next(_numbers), compute_dtype)
            _routing.patches |= {self._patch}
            _routing.tag_compilers_caches()

    def remove(self) -> None:
        with _changing:
            _routing.patches -= {self._patch}
            while _ahead and not _routing.patches:
                _ahead.pop().remove()
            _routing.tag_compilers_caches()

    def __enter__(self) -> "SdpaPatch":
        return self

    def __exit__(self, *exception: object) -> None:
        self.remove()


def patch_sdpa(*, compute_dtype: torch.dtype | None = None) -> SdpaPatch:
    """Routes `torch.nn.functional.scaled_dot_product_attention` to vkattn, in every thread.

    Call it once to keep it so, or use it in a `with` statement. A call that vkattn cannot take goes
    to the function that was there before, with one warning for each reason.

    With a `compute_dtype` of float16 or bfloat16, float32 calls are rounded to that precision as
    they are loaded, and so reach the matrix units. Of several switches, the latest decides.
    """
    name = "float32" if compute_dtype is None else check_precision("compute_dtype", compute_dtype)
    vkattn.devices()  # Without a Vulkan driver, fail here rather than inside a model.
    return SdpaPatch(name)
