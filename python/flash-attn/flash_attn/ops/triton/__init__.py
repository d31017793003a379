"""flash-attn's Triton operations, in plain PyTorch. They need no Triton."""
