"""Each case, with the product's own launch arguments, on the host and through NVRTC."""

import itertools
from importlib import resources

import numpy as np
import pytest

from tests.runtime.devices.cuda.cases import CASES, TOLERANCES
from tests.runtime.devices.cuda.nvrtc import ARCHITECTURES, compile_for

pytestmark = pytest.mark.kernels

TRANSFERS = {"H2D", "D2H", "synchronize"}


def typed_cases():
    in_turn = itertools.cycle(TOLERANCES)
    for name, case in CASES.items():
        for dtype in TOLERANCES if case.every_type else [next(in_turn)]:
            yield pytest.param(case, dtype, id=f"{name}-{dtype}")


@pytest.mark.parametrize(("case", "dtype"), list(typed_cases()))
def test_matches_numpy_and_compiles(case, dtype, device, machine):
    run_again = case.check(device, dtype)
    machine.log.clear()
    run_again()
    assert [name.removesuffix("_kernel") for name in machine.log if name not in TRANSFERS] == case.launches.split()
    architectures = ARCHITECTURES if case.every_type else ARCHITECTURES[-1:]
    for (source, options), architecture in itertools.product(machine.sources.items(), architectures):
        assert compile_for(architecture, source, options).cubin


def test_every_kernel_has_a_case_in_every_type(device, machine):
    for case in CASES.values():
        if case.every_type:
            case.run(device, np.float32)
    folder = resources.files("workbench.runtime.devices.cuda") / "kernels"
    headings = {path.name: path.read_text(encoding="utf-8").partition("\n")[0] for path in folder.iterdir()}
    unused = [name for name, heading in headings.items() if not any(heading in source for source in machine.sources)]
    assert unused == ["hold.cu"], "it has no type, and the event timer's test builds it"
