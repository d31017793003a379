"""Runs the named libraries' own flash-attn code. The flash-attn wheel must be installed."""

import importlib.metadata
import sys
from unittest import mock

import flash_attn
import torch
from flash_attn.bert_padding import pad_input, unpad_input  # noqa: F401
from flash_attn.flash_attn_interface import _flash_attn_forward  # noqa: F401
from flash_attn.layers.rotary import apply_rotary_emb  # noqa: F401

import vkattn

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"


def transformers_agrees():
    import transformers
    from transformers.utils import import_utils

    config = transformers.MistralConfig(
        vocab_size=99,
        hidden_size=128,
        intermediate_size=64,
        num_hidden_layers=1,
        num_attention_heads=4,
        num_key_value_heads=2,
        sliding_window=8,
        initializer_range=0.1,
    )
    tokens = torch.randint(99, (2, 24), device=DEVICE)
    mask = torch.ones_like(tokens)
    mask[1, :7] = 0
    # transformers offers flash-attn only beside a GPU.
    with mock.patch.object(import_utils, "is_torch_cuda_available", return_value=True):
        assert import_utils.is_flash_attn_2_available()
        for name in ("flash_attention_2", "sdpa"):
            torch.manual_seed(0)
            options = {"dtype": torch.float16, "attn_implementation": name}
            model = transformers.AutoModel.from_config(config, **options).to(DEVICE)
            yield model(tokens, attention_mask=mask).last_hidden_state[mask.bool()]


def diffusers_agrees():
    from diffusers.models.attention_dispatch import attention_backend, dispatch_attention_fn

    tensors = torch.randn(3, 2, 90, 2, 32, device=DEVICE).half()
    mask = torch.arange(90, device=DEVICE) < torch.tensor([[70], [90]], device=DEVICE)
    for plain, padded in (("flash", "flash_varlen"), ("native", "native")):
        with attention_backend(plain):
            first = dispatch_attention_fn(*tensors)
        with attention_backend(padded):
            yield torch.stack([first, dispatch_attention_fn(*tensors, attn_mask=mask)])


assert importlib.metadata.version("flash-attn").startswith(flash_attn.__version__)
assert flash_attn.__version__ > "2.7.0"
torch.manual_seed(0)
CALLERS = {"transformers": (transformers_agrees, 1), "diffusers": (diffusers_agrees, 2)}
for library in sys.argv[1:]:
    results, call_count = CALLERS[library]
    with vkattn.trace() as calls, torch.no_grad():
        found, wanted = (each.double() for each in results())
    assert len(calls) == call_count
    assert (found - wanted).norm() < 4 * 2**-11 * wanted.norm()
    print(library)
