"""Measures what `vkattn.torch.top_blocks` loses on the tensors of a real model.

It runs DINOv2, a vision transformer, on an image, and takes Q, K and V from each layer. The figure
is the relative L2 error of that layer's attention, in float32, beside that of random blocks.
"""

import argparse
from statistics import median
from typing import Any

import torch
import torch.nn.functional as F
from common import markdown_table
from PIL import Image
from torch import Tensor
from transformers import AttentionInterface, AutoModel

from vkattn.torch import top_blocks

SHARES = (0.5, 0.25, 0.1)
BLOCK = 64
MEAN, DEVIATION = torch.tensor([0.485, 0.456, 0.406]), torch.tensor([0.229, 0.224, 0.225])


def load_pixels(path: str, side: int) -> Tensor:
    image = Image.open(path).convert("RGB").resize((side, side), Image.Resampling.BICUBIC)
    values = torch.frombuffer(bytearray(image.tobytes()), dtype=torch.uint8).view(side, side, 3)
    return ((values / 255 - MEAN) / DEVIATION).permute(2, 0, 1)[None]


def error_under(blocks: Tensor, q: Tensor, k: Tensor, v: Tensor, dense: Tensor) -> float:
    block_of = torch.arange(q.size(2)) // BLOCK
    sparse = F.scaled_dot_product_attention(q, k, v, blocks[:, :, block_of][..., block_of])
    return float((sparse - dense).norm() / dense.norm())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("image")
    parser.add_argument("--model", default="facebook/dinov2-small")
    parser.add_argument("--side", type=int, default=896, help="in pixels; a token has 14 x 14")
    options = parser.parse_args()
    errors: dict[float, list[tuple[float, float]]] = {share: [] for share in SHARES}

    def attend(_: Any, q: Tensor, k: Tensor, v: Tensor, *__: Any, **___: Any) -> Any:
        dense = F.scaled_dot_product_attention(q, k, v)
        for share, found in errors.items():
            chosen = top_blocks(q, k, share)
            drawn = top_blocks(torch.randn_like(q), torch.randn_like(k), share)
            found.append((error_under(chosen, q, k, v, dense), error_under(drawn, q, k, v, dense)))
        return dense.transpose(1, 2).contiguous(), None

    torch.manual_seed(0)
    AttentionInterface.register("measured", attend)
    model = AutoModel.from_pretrained(options.model, attn_implementation="measured")
    with torch.no_grad():
        model(load_pixels(options.image, options.side))

    rows = []
    for share, found in errors.items():
        chosen, drawn = zip(*found, strict=True)
        figures = median(chosen), min(chosen), max(chosen), median(drawn)
        rows.append([f"{share:.0%}", *(f"{figure:.3f}" for figure in figures)])
    print(markdown_table(["Kept", "Median layer", "Best", "Worst", "Random blocks"], rows))


if __name__ == "__main__":
    main()
