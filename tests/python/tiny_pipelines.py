"""Whole diffusers pipelines, from a prompt to an image, with tiny random models."""

import string

import diffusers
import torch
import transformers

STEPS = 2
_WIDTH = 64


def _clip():
    words = ["<|startoftext|>", "<|endoftext|>"]
    words += [letter + end for letter in string.ascii_lowercase for end in ("", "</w>")]
    vocabulary = {word: n for n, word in enumerate(words)}
    config = transformers.CLIPTextConfig(
        vocab_size=len(words),
        hidden_size=_WIDTH,
        intermediate_size=_WIDTH,
        num_hidden_layers=1,
        num_attention_heads=2,
        bos_token_id=0,
        eos_token_id=1,
    )
    return {
        "tokenizer": transformers.CLIPTokenizer(vocabulary, [], model_max_length=77),
        "text_encoder": transformers.CLIPTextModel(config).eval(),
    }


def _vae():
    return diffusers.AutoencoderKL(block_out_channels=(32,), shift_factor=0.0).eval()


def stable_diffusion():
    unet = diffusers.UNet2DConditionModel(
        sample_size=16,
        block_out_channels=(_WIDTH,),
        layers_per_block=1,
        down_block_types=("DownBlock2D",),
        up_block_types=("UpBlock2D",),
        cross_attention_dim=_WIDTH,
        attention_head_dim=2,
    )
    return diffusers.StableDiffusionPipeline(
        **_clip(),
        vae=_vae(),
        unet=unet.eval(),
        scheduler=diffusers.EulerDiscreteScheduler(steps_offset=1),
        safety_checker=None,
        feature_extractor=None,
        requires_safety_checker=False,
    )


def flux():
    """Its transformer makes two calls of attention in a step."""
    transformer = diffusers.FluxTransformer2DModel(
        in_channels=16,
        num_layers=1,
        num_single_layers=1,
        attention_head_dim=32,
        num_attention_heads=2,
        joint_attention_dim=_WIDTH,
        pooled_projection_dim=_WIDTH,
        axes_dims_rope=(8, 12, 12),
    )
    clip = _clip()
    config = transformers.T5Config(
        vocab_size=len(clip["tokenizer"]), d_model=_WIDTH, d_kv=32, d_ff=_WIDTH, num_layers=1
    )
    return diffusers.FluxPipeline(
        **clip,
        tokenizer_2=clip["tokenizer"],
        text_encoder_2=transformers.T5EncoderModel(config).eval(),
        vae=_vae(),
        transformer=transformer.eval(),
        scheduler=diffusers.FlowMatchEulerDiscreteScheduler(),
    )


def image(pipeline, **options):
    pipeline.set_progress_bar_config(disable=True)
    return pipeline(
        "a lighthouse at dusk",
        height=16,
        width=16,
        num_inference_steps=STEPS,
        generator=torch.Generator().manual_seed(0),
        output_type="pt",
        **options,
    ).images.double()
