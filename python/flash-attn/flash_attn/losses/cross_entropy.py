"""Cross entropy as a module."""

from typing import Any

from torch import Tensor, nn

from flash_attn.ops.triton.cross_entropy import cross_entropy_loss


class CrossEntropyLoss(nn.CrossEntropyLoss):
    """PyTorch's loss, with the further options of `cross_entropy_loss`."""

    def __init__(
        self,
        ignore_index: int = -100,
        reduction: str = "mean",
        label_smoothing: float = 0.0,
        logit_scale: float = 1.0,
        lse_square_scale: float = 0.0,
        inplace_backward: bool = False,
        process_group: Any = None,
        return_z_loss: bool = False,
    ) -> None:
        if reduction not in ("mean", "sum", "none"):
            raise ValueError(f"reduction is {reduction!r}; it must be 'mean', 'sum' or 'none'")
        super().__init__(
            ignore_index=ignore_index, reduction=reduction, label_smoothing=label_smoothing
        )
        self.logit_scale, self.lse_square_scale = logit_scale, lse_square_scale
        self.process_group, self.return_z_loss = process_group, return_z_loss

    def forward(self, input: Tensor, target: Tensor, precomputed_lse: Tensor | None = None) -> Any:
        options = (self.label_smoothing, self.logit_scale, self.lse_square_scale, self.ignore_index)
        loss, z_loss = cross_entropy_loss(
            input, target, precomputed_lse, *options, process_group=self.process_group
        )
        if self.reduction != "none":
            count = target.ne(self.ignore_index).sum() if self.reduction == "mean" else 1
            loss, z_loss = loss.sum() / count, z_loss.sum() / count
        return (loss, z_loss) if self.return_z_loss else loss
