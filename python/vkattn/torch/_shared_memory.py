"""Vulkan's buffers as PyTorch's tensors, through CUDA's or HIP's mapping of them."""

import ctypes
import weakref

import torch

from vkattn import _abi
from vkattn._abi import library
from vkattn._errors import VkattnError, checked
from vkattn._runtime import Runtime
from vkattn.torch._drivers import Driver, DriverError
from vkattn.torch._gpu import Gpu
from vkattn.torch._layout import round_up

GRANULE = 1 << 16


class Block:
    """One Vulkan buffer, mapped by CUDA or HIP."""

    def __init__(self, runtime: Runtime, driver: Driver, size: int) -> None:
        self.runtime, self.driver, self.size = runtime, driver, size
        self.buffer = ctypes.c_void_p()
        runtime.invoke(library.vka_buffer_create, size, _abi.BUFFER_EXPORTABLE, self.buffer)
        try:
            handle, allocation_size = ctypes.c_int64(), ctypes.c_uint64()
            checked(library.vka_buffer_export, self.buffer, handle, allocation_size)
            self.memory, self.pointer = driver.map_memory(handle.value, allocation_size.value, size)
        except BaseException:
            library.vka_buffer_destroy(self.buffer)
            raise
        self.address: int = library.vka_buffer_address(self.buffer)
        runtime.buffer_count += 1

    def free(self) -> None:
        self.driver.unmap_memory(self.memory, self.pointer)
        library.vka_buffer_destroy(self.buffer)
        self.runtime.buffer_count -= 1


class _Lease:
    """Lives as long as some tensor uses a block."""


class SharedMemory:
    """The blocks of one GPU, which must be current."""

    def __init__(self, gpu: Gpu, driver: Driver, runtime: Runtime) -> None:
        self.gpu, self.driver, self.runtime = gpu, driver, runtime
        self.largest = runtime.device.max_buffer_size // GRANULE * GRANULE
        self.blocks: dict[int, Block] = {}  # By the pointer that PyTorch knows.
        # A tensor can die anywhere, in a callback of the library too, so its block is freed later.
        self._abandoned: list[Block] = []

    def check(self) -> None:
        """Sees that each side reads what the other has written."""
        shared = self.allocate(GRANULE)
        try:
            buffer = self.blocks[shared.data_ptr()].buffer
            pattern = (torch.arange(GRANULE, device="cpu") % 251).to(torch.uint8)
            checked(library.vka_buffer_write, buffer, 0, pattern.data_ptr(), GRANULE)
            shared.copy_(shared.cpu().flip(0))
            self.gpu.synchronize()
            seen = torch.empty_like(pattern)
            checked(library.vka_buffer_read, buffer, 0, seen.data_ptr(), GRANULE)
        finally:
            del shared
            self.free_abandoned()
        if not torch.equal(seen, pattern.flip(0)):
            raise DriverError(f"{self.driver.name} and Vulkan do not see each other's writes")

    def allocate(self, size: int) -> torch.Tensor:
        """Bytes in a block of their own."""
        if size > self.largest:
            raise VkattnError(
                f"a tensor needs {size} bytes in one buffer, and {self.runtime.device.name} "
                f"allocates at most {self.largest} at once"
            )
        size = round_up(max(size, 1), GRANULE)
        block = Block(self.runtime, self.driver, size)
        lease = _Lease()
        weakref.finalize(lease, self._abandoned.append, block).atexit = False
        self.blocks[block.pointer] = block
        with torch.inference_mode(False):
            return self.gpu.wrap(block.pointer, size, lease)

    def free_abandoned(self) -> None:
        while self._abandoned:
            block = self._abandoned.pop()
            self.gpu.synchronize()  # After the pop: work on it was queued before it was abandoned.
            del self.blocks[block.pointer]
            block.free()

    def address_of(self, tensor: torch.Tensor) -> int | None:
        """Vulkan's address of a tensor that lies in shared memory."""
        block = self.blocks.get(tensor.untyped_storage().data_ptr())
        return block.address + tensor.data_ptr() - block.pointer if block else None
