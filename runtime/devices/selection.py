"""Choose the device to run on."""

import ctypes
import os
import sys

from workbench.runtime.devices.cpu.device import CpuDevice
from workbench.runtime.devices.device import Device
from workbench.runtime.errors import DeviceError

DEVICE_CHOICES = ("auto", "cpu", "cuda")

_DRIVER_LIBRARY = "nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1"


def open_device(choice: str = "auto", threads: int | None = None, tf32: bool = False) -> Device:
    """With "auto", a GPU that cannot be used gives the NumPy device, whose `note` says why."""
    if choice not in DEVICE_CHOICES:
        raise DeviceError(f"Unknown device {choice!r}. Choose one of {', '.join(DEVICE_CHOICES)}.")
    host = CpuDevice(threads)
    if choice != "cpu":
        try:
            device = _open_gpu(tf32)
        except DeviceError as error:
            if choice == "cuda":
                raise
            host.note = str(error)
        else:
            device.host = host
            return device
    if os.environ.get("WORKBENCH_NUMBA") != "0":
        host.use_numba()
    return host


def _open_gpu(tf32: bool) -> Device:
    # Importing CuPy takes over a second, and is pointless without a driver.
    try:
        ctypes.CDLL(_DRIVER_LIBRARY)
    except OSError:
        raise DeviceError(
            "No NVIDIA driver was found. CUDA needs an NVIDIA GPU and its driver; --device cpu needs neither."
        ) from None
    from workbench.runtime.devices.cuda.device import open_cuda

    return open_cuda(tf32)
