import sys

import cupy
import pytest
from cuda import pathfinder

from tests.runtime.devices.cuda.double.cublaslt import PretendCublasLt
from workbench.runtime.devices.cuda import libraries
from workbench.runtime.devices.cuda.device import open_cuda
from workbench.runtime.errors import DeviceError

pytestmark = pytest.mark.kernels


def raising(error):
    def call(*arguments):
        raise error

    return call


@pytest.fixture
def installed(device, monkeypatch):
    monkeypatch.setitem(sys.modules, "cupy", device.xp)
    return device.xp


def test_opens_the_card(installed, machine, monkeypatch):
    monkeypatch.setattr(libraries, "load_cublas", lambda cupy: PretendCublasLt(machine))
    assert open_cuda(tf32=True).description == "CuPy, Pretend card, TF32"


def test_without_cupy(monkeypatch):
    monkeypatch.setitem(sys.modules, "cupy", None)
    with pytest.raises(DeviceError, match=r"CuPy is not installed\.\nRun pip install .*cuda13.* otherwise .*cuda12"):
        open_cuda()


@pytest.mark.parametrize(
    ("part", "name", "replacement", "message"),
    [
        ("runtime", "driverGetVersion", lambda: 11080, "too old for CUDA 12. Update it to 525"),
        ("runtime", "driverGetVersion", lambda: 12040, r"only runs CUDA 12\.\n.*uninstall cupy-cuda13x.*\[cuda12\]"),
        ("runtime", "is_hip", True, "built for AMD's ROCm"),
        ("runtime", "getDeviceCount", raising(cupy.cuda.runtime.CUDARuntimeError(100)), "sees no GPU"),
        ("runtime", "getDeviceCount", raising(cupy.cuda.runtime.CUDARuntimeError(803)), "Check that nvidia-smi works"),
        ("nvrtc", "getVersion", raising(pathfinder.DynamicLibNotFoundError()), r"NVRTC.* not found.*\[cuda13\]"),
    ],
)
def test_each_fault_has_its_remedy(part, name, replacement, message, installed):
    setattr(getattr(installed.cuda, part), name, replacement)
    with pytest.raises(DeviceError, match=message):
        open_cuda()


def test_without_cublas(installed, monkeypatch):
    monkeypatch.setattr(pathfinder, "load_nvidia_dynamic_lib", raising(pathfinder.DynamicLibNotFoundError()))
    with pytest.raises(DeviceError, match=r"cuBLAS was not found\. Run pip install .*cuda13"):
        open_cuda()
