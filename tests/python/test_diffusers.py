"""Small diffusion models with random weights, under the switch and without it."""

import pytest
import torch

from vkattn.torch import patch_sdpa

diffusers = pytest.importorskip("diffusers")


def assert_agrees(model, inputs, device):
    model.to(device).eval()
    inputs = {name: value.to(device) for name, value in inputs.items()}
    with torch.no_grad():
        wanted = model(**inputs).sample
        with patch_sdpa():
            found = model(**inputs).sample
    assert (found - wanted).norm() < 1e-5 * wanted.norm()


def test_unet(real_device, calls, monkeypatch):
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", False)
    model = diffusers.UNet2DConditionModel(
        block_out_channels=(64, 64),
        layers_per_block=1,
        down_block_types=("CrossAttnDownBlock2D", "DownBlock2D"),
        up_block_types=("UpBlock2D", "CrossAttnUpBlock2D"),
        cross_attention_dim=24,
        attention_head_dim=2,
    )
    inputs = {
        "sample": torch.randn(2, 4, 16, 16),
        "timestep": torch.tensor([10, 500]),
        "encoder_hidden_states": torch.randn(2, 77, 24),
        "encoder_attention_mask": torch.arange(77) < torch.tensor([[20], [77]]),
    }
    assert_agrees(model, inputs, real_device)
    assert len(calls) == 8


def test_flux(real_device, calls):
    model = diffusers.FluxTransformer2DModel(
        in_channels=8,
        num_layers=2,
        num_single_layers=2,
        attention_head_dim=32,
        num_attention_heads=2,
        joint_attention_dim=24,
        pooled_projection_dim=16,
        axes_dims_rope=(8, 12, 12),
    )
    inputs = {
        "hidden_states": torch.randn(1, 144, 8),
        "encoder_hidden_states": torch.randn(1, 20, 24),
        "pooled_projections": torch.randn(1, 16),
        "timestep": torch.tensor([0.5]),
        "img_ids": torch.cartesian_prod(*map(torch.arange, (1.0, 12.0, 12.0))),
        "txt_ids": torch.zeros(20, 3),
    }
    assert_agrees(model, inputs, real_device)
    assert len(calls) == 4


def test_a_whole_pipeline(real_device, calls, monkeypatch):
    import tiny_pipelines

    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", False)
    pipeline = tiny_pipelines.stable_diffusion().to(real_device)
    wanted = tiny_pipelines.image(pipeline)
    with patch_sdpa():
        found = tiny_pipelines.image(pipeline)
    text_encoder, unet, vae = 2, 2 * tiny_pipelines.STEPS, 1
    assert len(calls) == text_encoder + unet + vae
    assert (found - wanted).abs().max() < 1e-4 < 0.01 < wanted.std()
