"""vkattn inside ComfyUI. The folder in integrations/comfyui is what makes ComfyUI load this."""

from vkattn.comfyui._hooks import enable
from vkattn.comfyui._node import VkattnAttention

__all__ = ["VkattnAttention", "enable"]
