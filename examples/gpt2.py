"""Runs each layer's Q, K and V from GPT-2 through vkattn, and holds them to the accuracy rule.

python examples/gpt2.py                   capture and check; needs PyTorch and transformers
python examples/gpt2.py --save qkv.npz    also keep the tensors
python examples/gpt2.py --load qkv.npz    check kept tensors; needs only NumPy
"""

import argparse
import sys
import zipfile
from pathlib import Path

import numpy as np

import vkattn

MODEL = "openai-community/gpt2"
# Charles Darwin, On the Origin of Species (1859), from the last paragraph.
TEXT = (
    "It is interesting to contemplate an entangled bank, clothed with many plants of many kinds, "
    "with birds singing on the bushes, with various insects flitting about, and with worms "
    "crawling through the damp earth, and to reflect that these elaborately constructed forms, so "
    "different from each other, and dependent on each other in so complex a manner, have all been "
    "produced by laws acting around us. There is grandeur in this view of life, with its several "
    "powers, having been originally breathed into a few forms or into one; and that, whilst this "
    "planet has gone cycling on according to the fixed law of gravity, from so simple a beginning "
    "endless forms most beautiful and most wonderful have been, and are being, evolved."
)
UNIT = 2**-11  # fp16's rounding unit, u.


def capture() -> np.ndarray:
    """Returns (layers, 3, 1, heads, tokens, head size) in fp16."""
    import torch
    from transformers import AutoModel, AutoTokenizer

    model = AutoModel.from_pretrained(MODEL)
    projections = []
    for block in model.h:
        block.attn.c_attn.register_forward_hook(lambda _, __, qkv: projections.append(qkv))
    with torch.no_grad():
        model(**AutoTokenizer.from_pretrained(MODEL)(TEXT, return_tensors="pt"))
    stacked = torch.stack(projections).unflatten(-1, (3, model.config.n_head, -1))
    return np.asarray(stacked.permute(0, 3, 1, 4, 2, 5).half())


def softmax_weights(q: np.ndarray, k: np.ndarray, dtype: type) -> np.ndarray:
    """Causal weights, with the scores and the result rounded to `dtype`."""
    scores = q.astype(float) @ k.astype(float).swapaxes(2, 3) / np.sqrt(q.shape[3])
    scores = np.where(np.tri(q.shape[2], dtype=bool), scores.astype(dtype).astype(float), -np.inf)
    weights = np.exp(scores - scores.max(-1, keepdims=True))
    return np.asarray(weights / weights.sum(-1, keepdims=True), dtype).astype(float)


def check(layers: np.ndarray) -> bool:
    print(f"{len(layers)} layers of {layers.shape[2:]} on {vkattn.current_device().name}")
    print("layer  path           L2 error  largest error  plain fp16's  share of the bound")
    passed = True
    for layer, (q, k, v) in enumerate(layers):
        with vkattn.trace() as calls:
            found = vkattn.attention(q, k, v, causal=True)

        weights = softmax_weights(q, k, np.float64)
        exact = weights @ v
        plain_error = np.abs(
            (softmax_weights(q, k, np.float16) @ v).astype(np.float16) - exact
        ).max()
        error = np.abs(found - exact)
        share = (error / (2 * plain_error + 4 * UNIT * (weights @ np.abs(v)))).max()
        relative = np.linalg.norm(error) / np.linalg.norm(exact) / UNIT
        print(
            f"{layer:5}  {calls[0].path:13}  {relative:7.2f}u  {error.max():13.2e}  "
            f"{plain_error:12.2e}  {share:18.2f}"
        )
        passed &= bool(share <= 1)
    print("All layers are within the bound." if passed else "FAILED")
    return passed


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    files = parser.add_mutually_exclusive_group()
    files.add_argument("--save", type=Path, metavar="FILE", help="a new file for the tensors")
    files.add_argument("--load", type=Path, metavar="FILE", help="a file from --save")
    arguments = parser.parse_args()
    if arguments.save and arguments.save.exists():
        parser.error(f"{arguments.save} exists already")

    if arguments.load:
        try:
            layers = np.load(arguments.load)["layers"]
        except (OSError, EOFError, ValueError, LookupError, zipfile.BadZipFile) as error:
            parser.error(f"{arguments.load} is not a file from --save: {error}")
    else:
        layers = capture()
    if arguments.save:
        with arguments.save.open("xb") as file:
            np.savez(file, layers=layers)
    return 0 if check(layers) else 1


if __name__ == "__main__":
    sys.exit(main())
