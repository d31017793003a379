"""Noticing when another node takes attention over."""

import functools
from pathlib import PurePath
from typing import Any

import torch

import vkattn
from vkattn.comfyui._attention import Attention
from vkattn.torch import core, unpatched

# The one slot in a model's transformer_options where nodes put a function of their own.
OVERRIDE = "optimized_attention_override"


def is_ours(function: Any) -> bool:
    return str(getattr(function, "__module__", "")).startswith("vkattn.")


def author(function: Any) -> str:
    """Names the code that made a function. The modules of custom nodes are named by their paths."""
    while isinstance(function, functools.partial):
        function = function.func
    name = getattr(function, "__qualname__", type(function).__name__).partition(".<locals>")[0]
    return f"{name} in {PurePath(str(getattr(function, '__module__', None))).name}"


def call_watched(override: Any, attention: Attention, /, *args: Any, **kwargs: Any) -> Any:
    """Calls attention that leads to `override`, and counts the call if it never reaches vkattn."""
    if is_ours(override) or torch.compiler.is_compiling():
        return attention(*args, **kwargs)
    # With the switch off, a node that asks for PyTorch's attention gets it.
    with vkattn.count_calls() as counts, unpatched():
        out = attention(*args, **kwargs)
    if not counts.served and not counts.not_served:
        core.note_fallback(f"another node took attention over: {author(override)}", to=None)
    return out


def watching(backend: Attention) -> Attention:
    """A back end that obeys overrides, now also counting the calls that they take away."""

    @functools.wraps(backend)
    def watched(*args: Any, **kwargs: Any) -> Any:
        override = (kwargs.get("transformer_options") or {}).get(OVERRIDE)
        # ComfyUI marks a call that has already been through its override.
        if override is None or "_inside_attn_wrapper" in kwargs:
            return backend(*args, **kwargs)
        return call_watched(override, backend, *args, **kwargs)

    return watched
