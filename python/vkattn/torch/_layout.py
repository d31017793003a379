"""How tensors lie in memory, and how the library is told."""

import math
from collections.abc import Mapping, Sequence

import torch

from vkattn._checks import dtype_name
from vkattn._describe import ARRAYS, View, span

Tensors = Mapping[str, torch.Tensor]

_DTYPES = (torch.float16, torch.bfloat16, torch.float32, torch.int32, torch.bool, torch.uint8)
DTYPE_NAMES = {dtype: dtype_name(dtype) for dtype in _DTYPES}


def round_up(size: int, multiple: int) -> int:
    return -(-size // multiple) * multiple


def is_readable(name: str, tensor: torch.Tensor) -> bool:
    """Whether the library takes the tensor's strides."""
    if name in ARRAYS:
        return tensor.is_contiguous()
    return tensor.dim() < 4 or tensor.stride(3) == 1 or tensor.size(3) == 1


def view_of(tensor: torch.Tensor, address: int) -> View:
    shape, strides = tensor.shape, tensor.stride()
    size = span(shape, strides) * tensor.element_size()
    return View(address, size, DTYPE_NAMES[tensor.dtype], shape, strides)


def without_broadcast(name: str, tensor: torch.Tensor) -> torch.Tensor:
    """The tensor with each axis that the library can broadcast, and that repeats, cut to size 1."""
    strides = tensor.stride()[:3]
    if 0 not in strides or name in ARRAYS:
        return tensor
    return tensor[tuple(slice(None) if stride else slice(1) for stride in strides)]


def dense_strides(name: str, tensor: torch.Tensor) -> Sequence[int]:
    """Strides without gaps for a copy, in the tensor's own order so that copying is one memcpy."""
    shape = tensor.shape
    if name in ARRAYS or len(shape) < 4 or tensor.stride(1) >= tensor.stride(2):
        return [math.prod(shape[axis + 1 :]) for axis in range(len(shape))]
    _, heads, tokens, columns = shape
    return [tokens * heads * columns, columns, heads * columns, 1]


def column_offset(k: torch.Tensor, v: torch.Tensor) -> int | None:
    """Where in k's rows v starts, if v is a view of some of k's columns."""
    offset, misaligned = divmod(v.data_ptr() - k.data_ptr(), k.element_size())
    if not 0 <= offset <= k.size(3) - v.size(3) or misaligned or k.numel() == 0:
        return None
    return offset if v.dtype == k.dtype and v.stride() == k.stride() and k.stride(3) == 1 else None


def take_v_in_k(tensors: dict[str, torch.Tensor]) -> slice | None:
    """Removes v if it is a view of k's columns, which it returns, so that it travels with k."""
    if "k" not in tensors or (offset := column_offset(tensors["k"], tensors["v"])) is None:
        return None
    return slice(offset, offset + tensors.pop("v").size(3))
