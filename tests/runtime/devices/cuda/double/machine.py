"""The pretend card's memory and stream."""

import ctypes
import weakref
from dataclasses import dataclass, field

import numpy as np

ALIGNMENT = 256
POISON = 0xFF
"""Memory starts as NaNs, and is fenced with them, so that reading what was never written shows in the result."""


class Memory:
    def __init__(self, nbytes):
        self.machine = None
        self._fenced = np.full(nbytes + 3 * ALIGNMENT, POISON, np.uint8)
        self._start = ALIGNMENT + -self._fenced.ctypes.data % ALIGNMENT
        self.bytes = self._fenced[self._start : self._start + nbytes]
        self.ptr = self._fenced.ctypes.data + self._start

    def is_intact(self):
        fences = self._fenced[: self._start], self._fenced[self._start + self.bytes.size :]
        return all((fence == POISON).all() for fence in fences)


@dataclass(frozen=True)
class MemoryPointer:
    mem: Memory
    offset: int = 0

    @property
    def ptr(self):
        return self.mem.ptr + self.offset

    def __add__(self, offset):
        return MemoryPointer(self.mem, self.offset + offset)

    def copy_from_host_async(self, mem, size):
        self.mem.machine.transfer("H2D", size)
        ctypes.memmove(self.ptr, mem, size)

    def copy_from_device_async(self, src, size):
        self.mem.bytes[self.offset :][:size] = src.mem.bytes[src.offset :][:size]


class MemoryPool:
    def __init__(self):
        self.limit = 1 << 30
        self._live = weakref.WeakSet()

    def malloc(self, size):
        if size > self.limit:
            raise MemoryError(f"Out of memory allocating {size:,} bytes")
        memory = Memory(size)
        self._live.add(memory)
        return MemoryPointer(memory)

    def used_bytes(self):
        return sum(memory.bytes.size for memory in self._live)

    def free_bytes(self):
        return 0


@dataclass
class Machine:
    pool: MemoryPool = field(default_factory=MemoryPool)
    allocator: object = None
    capture: list | None = None
    """The work recorded so far, while a stream is capturing."""
    log: list = field(default_factory=list)
    """The name of each launch and transfer."""
    sources: dict = field(default_factory=dict)
    """The options of each kernel that was compiled, by its source."""
    clock_ns: int = 1_000_000
    tracer: object = None

    def allocate(self, size):
        pointer = (self.allocator or self.pool.malloc)(size)
        pointer.mem.machine = self
        if self.capture is not None:
            self.capture.append(lambda: pointer)
        return pointer

    def launch(self, name, work, grid=(1,), block=(1,)):
        if self.capture is not None:
            self.capture.append(work)
            return
        work()
        self.log.append(name)
        if self.tracer:
            self.tracer.kernel(name, grid, block)

    def transfer(self, direction, nbytes):
        if self.capture is not None:
            raise RuntimeError(f"the current stream is capturing, so {direction} transfers are disallowed")
        self.log.append(direction)
        if self.tracer:
            self.tracer.transfer(direction, nbytes)

    def tick(self, nanoseconds):
        self.clock_ns += nanoseconds
        return self.clock_ns
