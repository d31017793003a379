"""The node that puts one model on vkattn."""

from typing import Any, ClassVar

import vkattn
from vkattn.comfyui._attention import (
    KEEP_BLOCKS,
    LEAST_SPARSE_TOKENS,
    Attention,
    model_attention,
    with_fallback,
)
from vkattn.comfyui._overrides import OVERRIDE, call_watched, is_ours


class VkattnAttention:
    CATEGORY = "advanced/model"
    DESCRIPTION = (
        "Runs this model's attention on vkattn: flash attention for any Vulkan GPU. Every model "
        "does so without this node, unless ComfyUI was started with VKATTN_COMFYUI=node."
    )
    FUNCTION = "patch"
    RETURN_TYPES: ClassVar[tuple[str, ...]] = ("MODEL",)

    @classmethod
    def INPUT_TYPES(cls) -> dict[str, Any]:
        tooltip = (
            f"LOSSY below 1. Self-attention over {LEAST_SPARSE_TOKENS} tokens or more computes "
            "only this share of its 64 x 64 blocks, those that seem to matter most. That is "
            "faster, and changes the result."
        )
        keep = {"default": 1.0, "min": 0.01, "max": 1.0, "step": 0.01, "tooltip": tooltip}
        return {
            "required": {"model": ("MODEL",)},
            "optional": {"lossy_keep_blocks": ("FLOAT", keep)},
        }

    def patch(self, model: Any, lossy_keep_blocks: float = 1.0) -> tuple[Any]:
        vkattn.devices()  # Without a Vulkan driver, fail at this node rather than in the sampler.
        model = model.clone()
        options = model.model_options.setdefault("transformer_options", {})
        previous = options.get(OVERRIDE)

        def override(original: Attention, *args: Any, **kwargs: Any) -> Any:
            attention = original if is_ours(original) else with_fallback(model_attention, original)
            if lossy_keep_blocks < 1:
                kwargs.setdefault(KEEP_BLOCKS, lossy_keep_blocks)
            if previous is None:
                return attention(*args, **kwargs)
            # There is one slot. An earlier node keeps its say, with vkattn as its attention.
            return call_watched(previous, previous, attention, *args, **kwargs)

        options[OVERRIDE] = override
        return (model,)
