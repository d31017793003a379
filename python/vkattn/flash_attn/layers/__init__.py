"""The layers of flash-attn that programs import beside the attention."""
