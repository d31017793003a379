"""Write a GGUF model with Llama-3-8B's layers, random q4_0 weights, and a token for each byte."""

from __future__ import annotations

import argparse
from pathlib import Path

import gguf
import numpy as np

WIDTH, HEADS, KV_HEADS, FEED_FORWARD = 4096, 32, 8, 14336
KV_WIDTH = WIDTH // HEADS * KV_HEADS
BLOCK = 32
# Rows and columns.
MATRICES = {
    "attn_q": (WIDTH, WIDTH),
    "attn_k": (KV_WIDTH, WIDTH),
    "attn_v": (KV_WIDTH, WIDTH),
    "attn_output": (WIDTH, WIDTH),
    "ffn_gate": (FEED_FORWARD, WIDTH),
    "ffn_up": (FEED_FORWARD, WIDTH),
    "ffn_down": (WIDTH, FEED_FORWARD),
}
generator = np.random.default_rng(0)


def random_blocks(rows: int, columns: int) -> np.ndarray:
    """A q4_0 matrix that keeps the variance of what it multiplies."""
    codes = np.arange(1, 16, dtype=np.uint8)  # Their values have a mean of 0.
    pairs = (codes[:, None] << 4 | codes).ravel()
    blocks = pairs[generator.integers(pairs.size, size=(rows, columns // BLOCK, 18), dtype="u1")]
    blocks[..., :2] = np.array([1 / (codes.std() * columns**0.5)], "<f2").view(np.uint8)
    return blocks.reshape(rows, -1)


def write_model(path: Path, layers: int) -> None:
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_block_count(layers)
    writer.add_context_length(131072)
    writer.add_embedding_length(WIDTH)
    writer.add_feed_forward_length(FEED_FORWARD)
    writer.add_head_count(HEADS)
    writer.add_head_count_kv(KV_HEADS)
    writer.add_layer_norm_rms_eps(1e-5)
    writer.add_rope_freq_base(500000)

    tokens = ["<unk>", "<s>", "</s>", *(f"<0x{byte:02X}>" for byte in range(256))]
    kinds = gguf.TokenType
    writer.add_tokenizer_model("llama")
    writer.add_token_list(tokens)
    writer.add_token_types([kinds.UNKNOWN, kinds.CONTROL, kinds.CONTROL, *[kinds.BYTE] * 256])

    q4_0, ones = gguf.GGMLQuantizationType.Q4_0, np.ones(WIDTH, np.float32)
    for name in ("token_embd", "output"):
        writer.add_tensor(f"{name}.weight", random_blocks(len(tokens), WIDTH), raw_dtype=q4_0)
    writer.add_tensor("output_norm.weight", ones)
    # The layers are alike, which saves time and memory here and none in llama.cpp.
    matrices = {name: random_blocks(*shape) for name, shape in MATRICES.items()}
    for layer in range(layers):
        for name, blocks in matrices.items():
            writer.add_tensor(f"blk.{layer}.{name}.weight", blocks, raw_dtype=q4_0)
        for name in ("attn_norm", "ffn_norm"):
            writer.add_tensor(f"blk.{layer}.{name}.weight", ones)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path)
    parser.add_argument("--layers", type=int, default=8, help="default: 8, of the model's 32")
    options = parser.parse_args()
    if options.file.exists():
        parser.error(f"{options.file} exists")
    write_model(options.file, options.layers)


if __name__ == "__main__":
    main()
