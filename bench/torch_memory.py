"""Measures large calls through vkattn.torch on a CUDA or ROCm GPU that is nearly full.

It takes all of the card's memory, so run it alone. Times are medians, in milliseconds.
"""

import contextlib
import statistics
import sys
import time
from collections.abc import Callable
from unittest import mock

import torch

import vkattn
from vkattn.torch import _staging, core

MIB = 1 << 20
LEFT_FREE = 320 * MIB
SHAPES = {
    "flux-1024": (1, 24, 4608, 128),
    "wan-480p": (1, 12, 32760, 128),
    "wan-720p": (1, 40, 75600, 128),
}
Call = Callable[[], object]


def inputs(shape: str, device: str = "cuda") -> list[torch.Tensor]:
    torch.cuda.empty_cache()  # Or they would be cut from the last ballast, and pin it.
    return [torch.randn(SHAPES[shape], dtype=torch.half, device="cuda").to(device) for _ in "qkv"]


def free_bytes() -> int:
    return torch.cuda.mem_get_info()[0]


def take_all_but(left: int) -> torch.Tensor:
    """Or as near to that as the driver allows."""
    torch.cuda.empty_cache()
    for size in range(free_bytes() - left, 0, -2 * MIB):
        with contextlib.suppress(torch.OutOfMemoryError):
            return torch.empty(size, dtype=torch.uint8, device="cuda")
    sys.exit(f"The card has under {left // MIB} MiB free.")


def milliseconds(call: Call, rounds: int) -> list[float]:
    times = []
    for _ in range(1 + rounds):
        torch.cuda.synchronize()
        start = time.perf_counter()
        call()
        torch.cuda.synchronize()
        times.append((time.perf_counter() - start) * 1e3)
    return times[1:]


def measure(call: Call, rounds: int, result_bytes: int, left: int) -> tuple[float, float]:
    """The time, and the MiB that vkattn holds afterwards, as the driver counts them."""
    vkattn.empty_cache()
    ballast = take_all_but(result_bytes + left)
    before = free_bytes() + torch.cuda.memory_reserved()
    times = milliseconds(call, rounds)
    held = before - free_bytes() - torch.cuda.memory_reserved()
    del ballast
    return statistics.median(times), held / MIB


def reserved_card() -> None:
    q, k, v = inputs("wan-480p")
    rows = slice(None, None, 997)
    wanted = torch.nn.functional.scaled_dot_product_attention(q[:, :, rows], k, v).float()
    for moment in ("the first call of the process", "a later call"):
        vkattn.empty_cache()
        take_all_but(0)  # The tensor dies, and the allocator keeps its memory.
        free = free_bytes() / MIB
        with vkattn.trace() as records:
            found = vkattn.torch.attention(q, k, v)[:, :, rows].float()
        error = (found - wanted).norm() / wanted.norm()
        print(
            f"PyTorch has reserved all but {free:.0f} MiB, {moment}: ran through "
            f"{records[0].memory} memory, and differs from PyTorch's by {error:.1e}"
        )
        del found


def in_pieces(shape: str, rounds: int) -> None:
    q, k, v = inputs(shape)
    result = core.forward(q, k, v)
    passes: dict[str, tuple[Call, int]] = {
        "forward": (lambda: core.forward(q, k, v, with_lse=False), q.nbytes),
        "backward": (lambda: core.backward(q, k, v, result, q), 3 * q.nbytes),
    }
    for name, (call, result_bytes) in passes.items():
        with mock.patch.object(_staging, "MOST_BYTES", 1 << 40):
            call()  # Brings the clocks up.
            whole, whole_held = measure(call, rounds, result_bytes, 10 * q.nbytes + LEFT_FREE)
        cut, cut_held = measure(call, rounds, result_bytes, LEFT_FREE)
        print(
            f"{shape + ' ' + name:20}{whole:9.2f}{whole_held:7.0f}{cut:11.2f}{cut_held:7.0f}"
            f"{cut / whole - 1:+8.1%}"
        )


def from_the_host() -> None:
    q, k, v = inputs("flux-1024", "cpu")
    vkattn.empty_cache()
    ballast = take_all_but(LEFT_FREE)
    kept: list[object] = []
    calls: dict[str, Call] = {
        "dropped": lambda: vkattn.torch.attention(q, k, v),
        "kept, so its pages are new": lambda: kept.append(vkattn.torch.attention(q, k, v)),
    }
    for fate, call in calls.items():
        times = milliseconds(call, 30)
        print(
            f"flux-1024 from CPU tensors, each output {fate}: {statistics.median(times):.1f}, "
            f"from {min(times):.1f} to {max(times):.1f}"
        )
    del ballast


@torch.inference_mode()
def main() -> None:
    if not torch.cuda.is_available():
        sys.exit("This needs a build of PyTorch for CUDA or ROCm, and its GPU.")
    print(f"{torch.cuda.get_device_name()}, PyTorch {torch.__version__}, fp16")
    reserved_card()
    from_the_host()
    print(f"{'':20}    whole    MiB  in pieces    MiB    cost")
    in_pieces("wan-480p", rounds=11)
    in_pieces("wan-720p", rounds=1)


if __name__ == "__main__":
    main()
