"""Runs calls on CUDA and ROCm tensors without leaving the GPU.

Vulkan cannot read PyTorch's allocations, but CUDA and HIP can map Vulkan's. So a call copies its
inputs into shared memory on PyTorch's stream, hands over to Vulkan, takes over again, and copies
the outputs out. Tensors that already lie in shared memory are used in place.
"""

import contextlib
import ctypes
import threading
import weakref
from collections.abc import Hashable, Iterator, Sequence
from typing import Any, NamedTuple

import torch

from vkattn import _abi
from vkattn._abi import library
from vkattn._describe import ELEMENT_SIZES, View, describe
from vkattn._errors import VkattnError, checked
from vkattn._options import Options
from vkattn._runtime import Runtime, get_runtime, logger
from vkattn.torch import _layout
from vkattn.torch._drivers import Driver, DriverError
from vkattn.torch._gpu import Gpu, find_vulkan_device
from vkattn.torch._layout import Tensors

ALIGNMENT = 512
GRANULE = 1 << 16
LEAST_STAGING = 16 << 20
MOST_PREPARED = 512


class TooLargeError(VkattnError):
    """A tensor is larger than the device's cap on one allocation."""


def _round_up(size: int, multiple: int) -> int:
    return -(-size // multiple) * multiple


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


class _Prepared(NamedTuple):
    problem: _abi.Problem
    call: _abi.Call
    staged: dict[str, torch.Tensor]
    copied_bytes: int


class Sharing:
    """The shared memory of one GPU. Raises a VkattnError if the GPU cannot share."""

    def __init__(self, gpu: Gpu, driver: Driver) -> None:
        device = find_vulkan_device(driver)
        if not device.can_export_memory:
            raise DriverError(f"Vulkan's driver for {device.name} cannot export memory")
        self.gpu, self.driver, self.runtime = gpu, driver, get_runtime(device.index)
        self.largest = self.runtime.device.max_buffer_size // GRANULE * GRANULE
        self.blocks: dict[int, Block] = {}  # By the pointer that PyTorch knows.
        # A tensor can die anywhere, in a callback of the library too, so its block is freed later.
        self._abandoned: list[Block] = []
        self._staging: list[dict[torch.dtype, torch.Tensor]] = []
        self._prepared: dict[Hashable, _Prepared] = {}
        self._lock = threading.Lock()
        self._last_stream: Any = None
        self._timeline = 0
        self.semaphore: ctypes.c_void_p | None = None
        with self._session():
            try:
                self._check()
            finally:
                self._free_abandoned()
            if driver.has_semaphores and device.can_export_semaphore:
                self._import_semaphore()

    @contextlib.contextmanager
    def _session(self) -> Iterator[None]:
        with self._lock, self.gpu.guard(), self.driver:
            yield

    def _check(self) -> None:
        """Sees that each side reads what the other has written."""
        shared = self._allocate(GRANULE)
        buffer = self.blocks[shared.data_ptr()].buffer
        pattern = (torch.arange(GRANULE, device="cpu") % 251).to(torch.uint8)
        checked(library.vka_buffer_write, buffer, 0, pattern.data_ptr(), GRANULE)
        shared.copy_(shared.cpu().flip(0))
        self.gpu.synchronize()
        seen = torch.empty_like(pattern)
        checked(library.vka_buffer_read, buffer, 0, seen.data_ptr(), GRANULE)
        del shared
        if not torch.equal(seen, pattern.flip(0)):
            raise DriverError(f"{self.driver.name} and Vulkan do not see each other's writes")

    def _import_semaphore(self) -> None:
        handle = ctypes.c_int64()
        self.runtime.invoke(library.vka_runtime_export_semaphore, handle)
        try:
            self.semaphore = self.driver.import_semaphore(handle.value)
        except DriverError as error:
            logger.info("synchronising with %s on the host: %s", self.driver.name, error)

    def _allocate(self, size: int) -> torch.Tensor:
        self._check_fits(size)
        size = _round_up(max(size, 1), GRANULE)
        block = Block(self.runtime, self.driver, size)
        lease = _Lease()
        weakref.finalize(lease, self._abandoned.append, block).atexit = False
        self.blocks[block.pointer] = block
        with torch.inference_mode(False):
            return self.gpu.wrap(block.pointer, size, lease)

    def _check_fits(self, size: int) -> None:
        if size > self.largest:
            raise TooLargeError(
                f"a tensor has {size} bytes, and {self.runtime.device.name} allocates at most "
                f"{self.largest} at once"
            )

    def _free_abandoned(self) -> None:
        while self._abandoned:
            block = self._abandoned.pop()
            self.gpu.synchronize()  # After the pop: work on it was queued before it was abandoned.
            del self.blocks[block.pointer]
            block.free()

    def _free_staging(self) -> None:
        self._prepared.clear()
        self._staging.clear()
        self._free_abandoned()

    def empty(self, like: torch.Tensor) -> torch.Tensor:
        with self._session():
            self._free_abandoned()
            storage = self._allocate(like.nbytes).untyped_storage()
        tensor = like.new_empty(0, device=self.gpu.device)
        return tensor.set_(storage, 0, like.shape, like.stride())

    def release(self) -> None:
        with self._session():
            self._free_staging()

    def address_of(self, tensor: torch.Tensor) -> int | None:
        """Vulkan's address of a tensor that lies in shared memory."""
        block = self.blocks.get(tensor.untyped_storage().data_ptr())
        return block.address + tensor.data_ptr() - block.pointer if block else None

    def _reserve(self, sizes: Sequence[int]) -> list[tuple[int, int]]:
        """The staging block and offset for each size. Replaces the blocks if they are too small."""
        capacities = [block[torch.bool].numel() for block in self._staging]
        places, filled = _pack(sizes, capacities, self.largest)
        if len(filled) == len(capacities):
            return places
        self._check_fits(max(sizes))
        self._free_staging()
        places, filled = _pack(sizes, [], self.largest)
        for size in filled:
            # Some room to spare, so that a growing sequence seldom allocates.
            raw = self._allocate(min(max(size + size // 8, LEAST_STAGING), self.largest))
            with torch.inference_mode(False):
                self._staging.append({dtype: raw.view(dtype) for dtype in _layout.DTYPE_NAMES})
        return places

    def _stage(self, tensors: Tensors) -> tuple[dict[str, View], dict[str, torch.Tensor]]:
        """Where Vulkan finds each tensor, and the stand-ins of those that must be copied."""
        views: dict[str, View] = {}
        sources: dict[str, torch.Tensor] = {}
        for name, tensor in tensors.items():
            address = self.address_of(tensor) if tensor.numel() else 0
            if address == 0 or (address and _layout.is_readable(name, tensor)):
                views[name] = _layout.view_of(tensor, address)
            else:
                sources[name] = _layout.without_broadcast(name, tensor)

        sizes = [source.numel() * source.element_size() for source in sources.values()]
        places = self._reserve([_round_up(size, ALIGNMENT) for size in sizes])
        staged = {}
        for (name, source), size, (index, offset) in zip(
            sources.items(), sizes, places, strict=True
        ):
            whole, shape = self._staging[index][source.dtype], tensors[name].shape
            strides = _layout.dense_strides(name, source)
            with torch.inference_mode(False):
                staged[name] = whole.as_strided(source.shape, strides, offset // whole.itemsize)
            if source is not tensors[name]:
                strides = staged[name].expand(shape).stride()
            address = self.blocks[whole.data_ptr()].address + offset
            views[name] = View(address, size, _layout.DTYPE_NAMES[source.dtype], shape, strides)
        return views, staged

    def _prepare(
        self, which: _abi.Pass, tensors: dict[str, torch.Tensor], options: Options
    ) -> _Prepared:
        """Lays a call out in shared memory and describes it, or finds that done already."""
        v_columns = _layout.take_v_in_k(tensors)
        places = [
            (name, x.shape, x.stride(), x.dtype, self.address_of(x)) for name, x in tensors.items()
        ]
        columns = v_columns and (v_columns.start, v_columns.stop)
        key = (which, *options.values(), columns, *places)
        if (prepared := self._prepared.get(key)) is not None:
            return prepared
        views, staged = self._stage(tensors)
        if v_columns:
            views["v"] = _columns(views["k"], v_columns)
        if len(self._prepared) >= MOST_PREPARED:
            self._prepared.clear()
        copied_bytes = sum(stand_in.nbytes for stand_in in staged.values())
        self._prepared[key] = _Prepared(*describe(which, views, options), staged, copied_bytes)
        return self._prepared[key]

    def _hand_over(self, prepared: _Prepared, stream: Any) -> None:
        """Runs the call after the stream's work so far, and before its work to come."""
        problem, call, _, copied = prepared
        if self.semaphore is None:
            stream.synchronize()
            self.runtime.run(problem, call, on_host=False, copied_bytes=copied)
            return
        self._timeline += 2
        ready, done = timeline = self._timeline - 1, self._timeline
        self.driver.signal(self.semaphore, ready, stream.cuda_stream)
        try:
            self.runtime.run(problem, call, on_host=False, copied_bytes=copied, timeline=timeline)
            self.driver.wait(self.semaphore, done, stream.cuda_stream)
        except BaseException:
            # `done` may never come, so the stream cannot wait for it.
            library.vka_runtime_wait(self.runtime.handle, None)
            raise

    def run(
        self,
        which: _abi.Pass,
        inputs: Tensors,
        outputs: Tensors,
        options: Options,
        rng: Sequence[int],
    ) -> None:
        tensors = {**inputs, **outputs}
        written = [*outputs, "k", "v"] if "k_new" in inputs else outputs
        with self._session():
            self._free_abandoned()
            stream = self.gpu.current_stream()
            if self._last_stream is not None and stream != self._last_stream:
                stream.wait_stream(self._last_stream)  # It may still be using the staging memory.
            self._last_stream = stream

            prepared = self._prepare(which, tensors, options)
            prepared.call.dropout_seed, prepared.call.dropout_offset = rng
            for name, stand_in in prepared.staged.items():
                if name in inputs:
                    stand_in.copy_(_layout.without_broadcast(name, inputs[name]))
            self._hand_over(prepared, stream)
            for name in written:
                if name in prepared.staged:
                    tensors[name].copy_(prepared.staged[name])


def _columns(k: View, columns: slice) -> View:
    skipped = columns.start * ELEMENT_SIZES[k.dtype]
    shape = (*k.shape[:3], columns.stop - columns.start)
    return k._replace(address=k.address + skipped, size=k.size - skipped, shape=shape)


def _pack(
    sizes: Sequence[int], capacities: Sequence[int], further_capacity: int
) -> tuple[list[tuple[int, int]], list[int]]:
    """Puts each size in the first block with room. Returns the places and each block's fill."""
    capacities, filled = list(capacities), [0] * len(capacities)
    places = []
    for size in sizes:
        index = 0
        while index < len(filled) and filled[index] + size > capacities[index]:
            index += 1
        if index == len(filled):
            capacities.append(further_capacity)
            filled.append(0)
        places.append((index, filled[index]))
        filled[index] += size
    return places, filled
