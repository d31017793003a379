"""Activations. Autograd gives their gradients."""

import torch.nn.functional as F
from torch import Tensor


def swiglu(x: Tensor, y: Tensor) -> Tensor:
    return F.silu(x) * y


def gelu_fwd(x: Tensor) -> Tensor:
    return F.gelu(x, approximate="tanh")


def bias_gelu(y: Tensor, bias: Tensor) -> Tensor:
    return gelu_fwd(y + bias).to(y.dtype)


def sqrelu_fwd(x: Tensor) -> Tensor:
    return F.relu(x).square()


swiglu_fwd = swiglu
fast_gelu_impl = gelu_fwd
bias_gelu_impl = bias_gelu
