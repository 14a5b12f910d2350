import subprocess
import sys

import pytest
from threadpoolctl import threadpool_info

from workbench.runtime.devices.selection import open_device
from workbench.runtime.errors import DeviceError


@pytest.fixture
def no_driver(monkeypatch):
    monkeypatch.setattr("workbench.runtime.devices.selection._DRIVER_LIBRARY", "no-such-driver")


def test_auto_without_a_gpu_uses_numpy_and_says_why(no_driver):
    device = open_device("auto")
    assert device.kind == "cpu"
    assert "No NVIDIA driver" in device.note


def test_cuda_without_a_gpu_is_an_error_with_a_remedy(no_driver):
    with pytest.raises(DeviceError, match="--device cpu"):
        open_device("cuda")


def test_cupy_is_not_imported_without_a_driver():
    code = (
        "import sys; from workbench.runtime.devices import selection; selection._DRIVER_LIBRARY = 'no-such-driver';"
        "selection.open_device(); sys.exit('cupy' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


def test_blas_is_limited_only_while_the_device_is_active():
    def blas_threads():
        return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}

    before = blas_threads()
    device = open_device("cpu", threads=3)
    with device.active():
        assert blas_threads() <= {1}
    assert blas_threads() == before
    assert device.description == "NumPy, 3 threads"


@pytest.mark.parametrize(
    ("options", "problem"), [({"choice": "tpu"}, "auto, cpu, cuda"), ({"threads": 0}, "at least 1")]
)
def test_bad_options(options, problem):
    with pytest.raises(DeviceError, match=problem):
        open_device(**options)
