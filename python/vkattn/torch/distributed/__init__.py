"""Attention over one sequence whose tokens are spread over the ranks of a process group.

Nothing else in vkattn imports this package or `torch.distributed`.
"""

import torch.distributed

if not torch.distributed.is_available():
    raise ImportError(
        "vkattn.torch.distributed needs torch.distributed, and this build of PyTorch has none"
    )

from vkattn.torch.distributed._attention import ring_attention
from vkattn.torch.distributed._tokens import join_tokens, split_tokens

__all__ = ["join_tokens", "ring_attention", "split_tokens"]
