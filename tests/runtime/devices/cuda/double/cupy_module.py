"""A stand-in for the `cupy` module. Every name and call is checked against the installed CuPy."""

import contextlib
import inspect
import types

import cupy
import numpy as np

from tests.runtime.devices.cuda.double.arrays import array_class, check_call
from tests.runtime.devices.cuda.double.host_kernels import HostKernel, KernelFault
from tests.runtime.devices.cuda.double.machine import MemoryPointer, MemoryPool


class Checked:
    """Offers only what the real module or class has, and takes only the arguments that it takes."""

    def __init__(self, real, **members):
        self._real = real
        for name, member in members.items():
            original = getattr(real, name)
            setattr(
                self, name, _checked(original, member, inspect.isclass(real)) if inspect.isroutine(member) else member
            )


def _checked(real, stand_in, is_method):
    def call(*args, **kwargs):
        check_call(real, (None, *args) if is_method else args, kwargs)
        return stand_in(*args, **kwargs)

    return call


class ArrayFunctions(Checked):
    """Any other name is CuPy's function of that name, computed by NumPy's."""

    def __init__(self, real, numpy_side, function, **members):
        super().__init__(real, **members)
        self._numpy_side, self._function = numpy_side, function

    def __getattr__(self, name):
        real, computed = getattr(self._real, name), getattr(self._numpy_side, name)
        if isinstance(real, types.ModuleType):
            return ArrayFunctions(real, computed, self._function)
        return self._function(name, real, computed) if callable(real) and not inspect.isclass(real) else real


def pretend_cupy(machine, build_folder):
    ndarray, asarray, function = array_class(machine)

    def raw_kernel(code, name, options):
        machine.sources[code] = options
        kernel = HostKernel(code, build_folder)

        def launch(grid, block, args):
            pointers = [arg for arg in args if isinstance(arg, MemoryPointer)]

            def work():
                kernel.launch(grid, block, list(map(_parameter, args)))
                if not all(pointer.mem.is_intact() for pointer in pointers):
                    raise KernelFault(f"{name} wrote outside its memory")

            machine.launch(name, work, grid, block)

        return launch

    return ArrayFunctions(
        cupy,
        np,
        function,
        ndarray=ndarray,
        asarray=asarray,
        empty=lambda shape, dtype=float: ndarray(shape, dtype),
        RawKernel=raw_kernel,
        get_default_memory_pool=lambda: machine.pool,
        cuda=_cuda(machine),
    )


def _parameter(argument):
    if argument is None or isinstance(argument, MemoryPointer):
        return np.uint64(argument.ptr if argument else 0).tobytes()
    if not isinstance(argument, np.ndarray | np.generic) or argument.size != 1:
        raise TypeError(f"{argument!r} cannot be passed to a kernel")
    return argument.tobytes()


class _Pinned(bytearray):
    @property
    def ptr(self):
        return np.frombuffer(self, np.uint8).ctypes.data


class _Stream(Checked, contextlib.AbstractContextManager):
    def __exit__(self, *error):
        return None


def _cuda(machine):
    def begin_capture():
        machine.capture = []

    def end_capture():
        recorded, machine.capture = machine.capture, None
        return Checked(cupy.cuda.Graph, launch=lambda: machine.launch("graph", lambda: [work() for work in recorded]))

    def synchronize():
        assert machine.capture is None, "a capturing stream cannot be waited for"
        machine.log.append("synchronize")

    def stream(non_blocking=False):
        members = {"begin_capture": begin_capture, "end_capture": end_capture, "synchronize": synchronize}
        created = _Stream(cupy.cuda.Stream, **members)
        created.ptr = 0
        return created

    def event():
        def record():
            created.at = machine.tick(1000) + 1000 * len(machine.log)

        created = Checked(cupy.cuda.Event, record=record, synchronize=lambda: None)
        return created

    @contextlib.contextmanager
    def using_allocator(allocator):
        previous, machine.allocator = machine.allocator, allocator
        try:
            yield
        finally:
            machine.allocator = previous

    current = stream()
    return Checked(
        cupy.cuda,
        alloc=machine.allocate,
        alloc_pinned_memory=lambda size: _Pinned(size),
        using_allocator=using_allocator,
        MemoryPool=MemoryPool,
        Stream=stream,
        get_current_stream=lambda: current,
        Event=event,
        get_elapsed_time=lambda start, end: (end.at - start.at) / 1e6,
        driver=cupy.cuda.driver,
        nvrtc=Checked(cupy.cuda.nvrtc, getVersion=lambda: (13, 0)),
        nvtx=Checked(cupy.cuda.nvtx, RangePush=lambda message: None, RangePop=lambda: None),
        runtime=Checked(
            cupy.cuda.runtime,
            is_hip=False,
            CUDARuntimeError=cupy.cuda.runtime.CUDARuntimeError,
            driverGetVersion=lambda: 13000,
            runtimeGetVersion=lambda: 13000,
            getDeviceCount=lambda: 1,
            getDevice=lambda: 0,
            getDeviceProperties=lambda device: {"name": b"Pretend card"},
            memGetInfo=lambda: (machine.pool.limit, machine.pool.limit),
        ),
    )
