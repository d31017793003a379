"""flash-attn's fused operations, in plain PyTorch."""
