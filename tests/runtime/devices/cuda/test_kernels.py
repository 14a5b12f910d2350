"""Each case, with the product's own launch arguments, on the host and through NVRTC."""

import itertools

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
    for (source, options), architecture in itertools.product(machine.sources.items(), ARCHITECTURES):
        assert compile_for(architecture, source, options).cubin
