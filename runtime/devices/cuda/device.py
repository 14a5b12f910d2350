"""The CUDA device."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

import onnx_ir as ir

from workbench.runtime.devices.cpu.device import CpuDevice
from workbench.runtime.devices.cuda import libraries, ops, replay
from workbench.runtime.devices.cuda.card import Card
from workbench.runtime.devices.cuda.ceilings import measure_ceilings
from workbench.runtime.devices.cuda.cublas import Blas
from workbench.runtime.devices.cuda.cupti import CuptiError
from workbench.runtime.devices.cuda.event_timer import EventTimer
from workbench.runtime.devices.cuda.kernel_timer import KernelTimer
from workbench.runtime.devices.cuda.layouts import Pointer
from workbench.runtime.devices.device import Device, PeakMemory, WholeRun
from workbench.runtime.devices.overrides import GraphView, Prepared
from workbench.runtime.devices.timing import StepTimer, TimedStep
from workbench.runtime.errors import DeviceError
from workbench.runtime.ops.registry import Array, Namespace
from workbench.runtime.records.profile import Ceilings

_ALLOCATION_FAILED = 2


def open_cuda(tf32: bool = False) -> "CudaDevice":
    """The first visible card. With `tf32`, float32 products round their operands to 10 bits to use the tensor cores."""
    cupy = libraries.load_cupy()
    with _explained_errors(cupy):
        return CudaDevice(Card(cupy, Blas(cupy, libraries.load_cublas(cupy), tf32)))


class CudaDevice(Device):
    kind = "cuda"

    def __init__(self, card: Card) -> None:
        self.card = card
        self.xp = card.cupy
        self.host = CpuDevice()
        runtime = self.xp.cuda.runtime
        self.name = runtime.getDeviceProperties(runtime.getDevice())["name"].decode()
        self.description = f"CuPy, {self.name}{', TF32' if card.blas.tf32 else ''}"
        self._ceilings: Ceilings | None = None

    def prepare(self, node: ir.Node, graph: GraphView) -> Prepared | None:
        return ops.prepare(self.card, node, graph)

    @contextmanager
    def active(self) -> Iterator[None]:
        with self.card.lock, _explained_errors(self.xp):
            # A run that failed or was cancelled may have left one behind.
            self.card.faults.clear()
            yield

    def to_device(self, array: Array) -> Array:
        return array if isinstance(array, self.xp.ndarray) else self.card.upload(array)

    def to_host(self, array: Array) -> Array:
        return self.card.download(array)

    def finish_run(self) -> None:
        self.card.finish()

    @contextmanager
    def timer(self, steps: Sequence[TimedStep]) -> Iterator[StepTimer]:
        with ExitStack() as stack:
            timer: StepTimer
            try:
                cupti = libraries.load_cupti(self.xp)
                with ExitStack() as attempt:
                    attempt.enter_context(cupti.tracing())
                    timer = KernelTimer(self.card, cupti, steps)
                    stack.push(attempt.pop_all())
            except CuptiError as error:
                timer = EventTimer(self.card, steps, reason=str(error))
            yield timer

    def ceilings(self) -> Ceilings:
        if self._ceilings is None:
            with self.active():
                self._ceilings = measure_ceilings(self.card, self.free_memory())
        return self._ceilings

    def free_memory(self) -> int:
        return int(self.xp.cuda.runtime.memGetInfo()[0] + self.xp.get_default_memory_pool().free_bytes())

    @contextmanager
    def peak_memory(self) -> Iterator[PeakMemory]:
        peak, pool = PeakMemory(), self.xp.get_default_memory_pool()
        before = pool.used_bytes()

        def allocate(nbytes: int) -> Pointer:
            pointer = pool.malloc(nbytes)
            peak.bytes = max(peak.bytes, pool.used_bytes() - before)
            return pointer

        with self.xp.cuda.using_allocator(allocate):
            yield peak

    def record(self, run: WholeRun, inputs: Sequence[Array]) -> WholeRun | None:
        return replay.record(self.card, run, inputs)


@contextmanager
def _explained_errors(cupy: Namespace) -> Iterator[None]:
    faults: tuple[type[Any], ...] = (cupy.cuda.runtime.CUDARuntimeError, cupy.cuda.driver.CUDADriverError)
    try:
        yield
    except MemoryError:
        raise _out_of_memory() from None
    except faults as error:
        if error.status == _ALLOCATION_FAILED:
            raise _out_of_memory() from None
        raise DeviceError(f"CUDA failed: {error}.\nRestart the program, or use --device cpu.") from error


def _out_of_memory() -> DeviceError:
    return DeviceError(
        "The GPU ran out of memory. Try smaller inputs, close what else nvidia-smi shows on it, or use --device cpu."
    )
