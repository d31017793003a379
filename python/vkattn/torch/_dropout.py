"""Dropout's seed, which must be the same in both passes however forward is computed again."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor
from torch.fx.experimental import proxy_tensor
from torch.utils.checkpoint import CheckpointPolicy

from vkattn import _options
from vkattn.torch import _ops


def _draw(_: Tensor) -> Tensor:
    """From the CPU's generator, so that no GPU is waited for."""
    state = torch.randint(2**62, (2,), device="cpu")
    tracing = proxy_tensor.get_proxy_mode()
    if tracing is not None and torch._functorch.config.activation_memory_budget < 1:
        # Short of memory, the compiler may draw again in backward. It restores the generator
        # only for a draw that has this mark.
        for node in reversed(tracing.tracer.graph.nodes):
            if torch.Tag.nondeterministic_seeded in getattr(node.target, "tags", ()):
                node.meta["recompute"] = CheckpointPolicy.PREFER_RECOMPUTE
                break
    return state


# An op, so that `_draw` runs when the compiler splits the passes, and not before. Its argument
# only brings it to autograd, which runs it before a checkpoint's policy could mark it otherwise.
_ops.library.define(
    "draw_rng_state(Tensor any) -> Tensor", tags=[torch.Tag.nondeterministic_seeded]
)
_ops.library.impl("draw_rng_state", _draw, "CompositeImplicitAutograd")


def rng_state(variants: Mapping[str, Any], options: _options.Options) -> Tensor | None:
    """The seed and the offset, as two int64 on the CPU."""
    seed, offset = variants.get("dropout_seed"), variants.get("dropout_offset", 0)
    if seed is not None:
        values = _options.check_seed(seed, offset)
        return torch.tensor([n - 2**64 if n >= 2**63 else n for n in values], device="cpu")
    if offset != 0:
        raise ValueError("dropout_offset needs dropout_seed")
    if options["dropout"] == 0:
        return None
    drawn: Tensor = torch.ops.vkattn.draw_rng_state(torch.empty(0, device="cpu"))
    return drawn


def was_drawn_anew(first: Tensor | None, saved: Tensor | None) -> bool:
    """Whether a checkpoint has computed forward again without restoring the generator."""
    return type(first) is type(saved) is Tensor and not torch.equal(first, saved)
