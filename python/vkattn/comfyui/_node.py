"""The node that puts one model on vkattn."""

from typing import Any, ClassVar

import vkattn
from vkattn.comfyui._attention import Attention, model_attention, with_fallback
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
        return {"required": {"model": ("MODEL",)}}

    def patch(self, model: Any) -> tuple[Any]:
        vkattn.devices()  # Without a Vulkan driver, fail at this node rather than in the sampler.
        model = model.clone()
        options = model.model_options.setdefault("transformer_options", {})
        previous = options.get(OVERRIDE)

        def override(original: Attention, *args: Any, **kwargs: Any) -> Any:
            attention = original if is_ours(original) else with_fallback(model_attention, original)
            if previous is None:
                return attention(*args, **kwargs)
            # There is one slot. An earlier node keeps its say, with vkattn as its attention.
            return call_watched(previous, previous, attention, *args, **kwargs)

        options[OVERRIDE] = override
        return (model,)
