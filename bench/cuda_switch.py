"""Measures what NVIDIA's GPU takes to pass from one context to another and back.

Two CUDA contexts launch empty kernels in turn, each waiting on the GPU for the other's. No Vulkan
is involved, so this is the least that a call through vkattn.torch can cost on CUDA tensors.
"""

import ctypes
import statistics
import sys
import time
from ctypes import byref, c_void_p

EMPTY_KERNEL = b".version 6.0\n.target sm_50\n.address_size 64\n.visible .entry empty() { ret; }\n"
EVENT_WITHOUT_TIMING, NON_BLOCKING_STREAM = 2, 1
ROUNDS, TRIPS = 5, 200


class Context:
    def __init__(self, cuda: ctypes.CDLL) -> None:
        self.cuda = cuda
        self.handle, module, self.kernel, self.event, self.stream = (c_void_p() for _ in range(5))
        self.call("cuInit", 0)
        self.call("cuCtxCreate_v2", byref(self.handle), 0, 0)
        self.call("cuModuleLoadData", byref(module), EMPTY_KERNEL)
        self.call("cuModuleGetFunction", byref(self.kernel), module, b"empty")
        self.call("cuEventCreate", byref(self.event), EVENT_WITHOUT_TIMING)
        self.call("cuStreamCreate", byref(self.stream), NON_BLOCKING_STREAM)

    def call(self, name: str, *arguments: object) -> None:
        if status := self.cuda[name](*arguments):
            sys.exit(f"{name} failed with status {status}")

    def launch_after(self, other: "Context") -> None:
        self.call("cuCtxSetCurrent", self.handle)
        self.call("cuStreamWaitEvent", self.stream, other.event, 0)
        self.call("cuLaunchKernel", self.kernel, 1, 1, 1, 1, 1, 1, 0, self.stream, None, None)
        self.call("cuEventRecord", self.event, self.stream)


def seconds_for_a_trip(first: Context, second: Context) -> float:
    start = time.perf_counter()
    for _ in range(TRIPS):
        first.launch_after(second)
        second.launch_after(first)
    second.call("cuStreamSynchronize", second.stream)
    return (time.perf_counter() - start) / TRIPS


def main() -> None:
    try:
        cuda = ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError as error:
        sys.exit(f"This needs NVIDIA's driver: {error}")
    first, second = Context(cuda), Context(cuda)
    for name, other in (("one context", first), ("two contexts", second)):
        seconds = statistics.median(seconds_for_a_trip(first, other) for _ in range(ROUNDS))
        print(f"Two kernels in {name}: {seconds * 1e6:.0f} microseconds")


if __name__ == "__main__":
    main()
