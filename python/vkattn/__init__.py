"""Flash attention on any Vulkan GPU.

This module works on NumPy arrays. `vkattn.torch`, `vkattn.flash_attn` and `vkattn.transformers`
need PyTorch, and are imported on their own.
"""

from vkattn._abi import library as _library
from vkattn._errors import (
    DeviceLostError,
    DeviceMemoryError,
    NoDeviceError,
    VkattnError,
    VkattnWarning,
)
from vkattn._numpy import (
    Forward,
    Gradients,
    attention,
    attention_backward,
    attention_forward,
    dropout_keep_mask,
    merge,
)
from vkattn._options import Variants
from vkattn._runtime import Device, current_device, devices, empty_cache
from vkattn._trace import CallCounts, CallRecord, count_calls, trace

__version__: str = _library.vka_version().decode()

__all__ = [
    "CallCounts",
    "CallRecord",
    "Device",
    "DeviceLostError",
    "DeviceMemoryError",
    "Forward",
    "Gradients",
    "NoDeviceError",
    "Variants",
    "VkattnError",
    "VkattnWarning",
    "attention",
    "attention_backward",
    "attention_forward",
    "count_calls",
    "current_device",
    "devices",
    "dropout_keep_mask",
    "empty_cache",
    "merge",
    "trace",
]
