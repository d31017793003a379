"""vkattn for PyTorch: any build of it, with tensors on any device."""

import torch

if [int(part) for part in torch.__version__.split(".")[:2]] < [2, 5]:
    raise ImportError(f"vkattn needs PyTorch 2.5 or later, and this is {torch.__version__}")

from vkattn.torch import core
from vkattn.torch._blocks import top_blocks
from vkattn.torch._execute import is_shared, shared_empty
from vkattn.torch._functional import attention, attention_with_cache, merge
from vkattn.torch._routing import unpatched
from vkattn.torch._sdpa import scaled_dot_product_attention, unsupported_reason
from vkattn.torch._switch import SdpaPatch, patch_sdpa

__all__ = [
    "SdpaPatch",
    "attention",
    "attention_with_cache",
    "core",
    "is_shared",
    "merge",
    "patch_sdpa",
    "scaled_dot_product_attention",
    "shared_empty",
    "top_blocks",
    "unpatched",
    "unsupported_reason",
]
