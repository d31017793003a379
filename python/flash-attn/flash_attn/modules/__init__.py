"""flash-attn's attention modules, on vkattn."""
