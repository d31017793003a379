"""The part of `vkattn report` that tells whether PyTorch's GPUs share their memory with Vulkan."""

import time
import warnings
from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn.functional import scaled_dot_product_attention

import vkattn
from vkattn.torch import attention

_UNIT = 2**-11  # Of fp16, in the accuracy rule.
_ROUNDS = 4
_TIMED_SHAPE = (1, 24, 4608, 128)  # flux-1024


def _both_passes(function: Callable[..., Tensor], *inputs: Tensor) -> list[Tensor]:
    *leaves, d_out = inputs
    out = function(*[x.requires_grad_() for x in leaves])
    return [out.detach(), *torch.autograd.grad(out, leaves, d_out)]


def _errors(device: torch.device) -> Tensor:
    """In units, the worst of the output and of each gradient.

    Each round has new values, made on the device just before the call. A hand-over that is out of
    order then reads the last round's.
    """
    rounds = []
    for _ in range(_ROUNDS):
        inputs = torch.randn(4, 1, 2, 192, 64, device=device).half()
        rounds.append((inputs, torch.stack(_both_passes(attention, *inputs.clone()))))
    errors = []
    for inputs, found in rounds:
        exact = torch.stack(_both_passes(scaled_dot_product_attention, *inputs.cpu().double()))
        errors.append((found.cpu() - exact).flatten(1).norm(dim=1) / exact.flatten(1).norm(dim=1))
    return torch.stack(errors).amax(0) / _UNIT


def _microseconds(function: Callable[..., Tensor], inputs: Tensor) -> float:
    def run(calls: int) -> float:
        start = time.perf_counter()
        for _ in range(calls):
            function(*inputs)
        torch.cuda.synchronize(inputs.device)
        return (time.perf_counter() - start) / calls * 1e6

    run(2)
    return run(5)


def _print_times(device: torch.device) -> None:
    inputs = torch.randn(3, *_TIMED_SHAPE, device=device, dtype=torch.half)
    call = _microseconds(attention, inputs)
    with vkattn.trace(timed=True) as calls:
        attention(*inputs)
    kernel = (calls[0].device_seconds or 0) * 1e6
    print(f"  flux-1024: {call:.0f} microseconds a call, of which the kernel takes {kernel:.0f}")
    try:
        print(f"  PyTorch's: {_microseconds(scaled_dot_product_attention, inputs):.0f}")
    except RuntimeError as error:
        print(f"  PyTorch's: {error}")


def _try_device(device: torch.device) -> bool:
    is_gpu = device.type == "cuda"
    print(f"\n{device}: {torch.cuda.get_device_name(device) if is_gpu else 'tensors on the host'}")
    with vkattn.trace() as calls:
        out, *gradients = _errors(device).tolist()
    right = out <= 2 and all(error <= 4 for error in gradients)
    shared = all(call.memory == "shared" for call in calls)
    print(f"  runs on:   {calls[0].device}, {calls[0].path} path")
    if is_gpu:
        print(f"  sharing:   {'works' if shared else 'FAILED, so tensors go through the host'}")
    listed = ", ".join(f"{error:.2f}u" for error in gradients)
    print(f"  errors:    output {out:.2f}u; gradients {listed}: {'ok' if right else 'FAILED'}")
    if is_gpu:
        _print_times(device)
    return right and (shared or not is_gpu)


def main() -> int:
    """Prints what it finds, and returns the exit status."""
    hip, cuda = torch.version.hip, torch.version.cuda
    build = f"HIP {hip}" if hip else f"CUDA {cuda}" if cuda else "neither CUDA nor HIP"
    print(f"vkattn:  {vkattn.__version__}\nPyTorch: {torch.__version__}, with {build}")
    gpus = [torch.device("cuda", index) for index in range(torch.cuda.device_count())]
    if not gpus:
        print("PyTorch finds no GPU, so there is no memory to share.")
    torch.manual_seed(0)
    warnings.showwarning = lambda message, *_, **__: print(f"  warning:   {message}")
    failures = 0
    for device in gpus or [torch.device("cpu")]:
        try:
            failures += not _try_device(device)
        except (RuntimeError, ValueError) as error:
            failures += 1
            print(f"  FAILED:    {error}")
    return 1 if failures else 0
