"""Cross entropy for each row, computed in fp32."""

from typing import Any

import torch.nn.functional as F
from torch import Tensor


def cross_entropy_loss(
    logits: Tensor,
    labels: Tensor,
    precomputed_lse: Tensor | None = None,
    label_smoothing: float = 0.0,
    logit_scale: float = 1.0,
    lse_square_scale: float = 0.0,
    ignore_index: int = -100,
    inplace_backward: bool = False,
    process_group: Any = None,
) -> tuple[Tensor, Tensor]:
    """Returns the losses, and the part of them that is `lse_square_scale` * LSE^2, for logging.

    `precomputed_lse` and `inplace_backward` only save flash-attn work, and are ignored.
    """
    if process_group is not None and process_group.size() > 1:
        raise NotImplementedError(
            "process_group splits the vocabulary between processes, which vkattn's stand-in for "
            "flash-attn does not support"
        )
    scaled = logits.float() * logit_scale
    losses = F.cross_entropy(
        scaled,
        labels.long(),
        ignore_index=ignore_index,
        reduction="none",
        label_smoothing=label_smoothing,
    )
    if lse_square_scale == 0:
        return losses, losses.new_zeros(losses.shape)
    lse = scaled.logsumexp(-1).masked_fill(labels == ignore_index, 0)
    z_losses = lse_square_scale * lse.square()
    return losses + z_losses, z_losses.detach()
