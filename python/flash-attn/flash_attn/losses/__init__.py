"""flash-attn's losses, in plain PyTorch."""
