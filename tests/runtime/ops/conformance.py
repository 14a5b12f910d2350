"""ONNX's own node cases through the Backend API, strict in type and shape. It needs no pytest.

python -m tests.runtime.ops.conformance [--device CUDA] [PATTERN]
"""

import argparse
import functools
import re
import warnings

import numpy as np
import onnx
from onnx import numpy_helper
from onnx.backend.test.case import node

from workbench.runtime import backend

EXCLUSIONS = {
    r"test_(adagrad|adam|momentum|nesterov_momentum)(_multiple)?": "Training steps; the engine does inference.",
    r"test_bernoulli.*": "The case expects one random draw, from a generator state that the model does not hold.",
    r"test_logsoftmax_small_log_probability_.*_expanded(_ver18)?": (
        "ONNX's expansion, log(sum(exp(x))), rounds away the digits that the case asks for. LogSoftmax itself passes."
    ),
    r"test_attention_4d_causal_fp16_expanded": (
        "The expansion rounds to float16 at every node, and two values land two units from the fused op's."
    ),
    r"test_averagepool_3d_dilations_large_count_include_pad_is_1_ceil_mode_is_True": (
        "The case counts what ceil_mode adds as padding. ONNX Runtime does not, and the engine follows it."
    ),
}
"""A pattern for the names of cases that fail, and why they do."""

if onnx.__version__.startswith("1.23."):
    EXCLUSIONS[r"test_(resize_downsample_scales_(cubic|linear)_align_corners|maxunpool_export_with_output_shape)"] = (
        "The engine passes these cases as ONNX 1.24 states them, and not as 1.23 did."
    )


def excluded(name):
    """The reason, if the case is on the list."""
    return next((reason for pattern, reason in EXCLUSIONS.items() if re.fullmatch(pattern, name)), None)


@functools.cache
def cases():
    with warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.simplefilter("ignore")
        return node.collect_testcases()


def failure(case, device="CPU"):
    """What went wrong with a case, or None if it passes."""
    try:
        prepared = backend.prepare(case.model, device)
        for inputs, outputs in case.data_sets:
            assert_same(list(prepared.run(as_arrays(list(inputs)))), as_arrays(list(outputs)), case.rtol, case.atol)
    except Exception as error:
        return f"{type(error).__name__}: {' '.join(str(error).split())[:300]}"
    return None


def failures(device="CPU", pattern=""):
    """The failure of each case that has one, by name. Excluded cases are run too."""
    results = {case.name: failure(case, device) for case in cases() if re.search(pattern, case.name)}
    return {name: problem for name, problem in results.items() if problem}


def assert_same(actual, expected, rtol, atol):
    if expected is None or isinstance(expected, dict):
        np.testing.assert_equal(actual, expected)
    elif isinstance(expected, list):
        assert isinstance(actual, list) and len(actual) == len(expected), f"expected a list of {len(expected)}"
        for pair in zip(actual, expected, strict=True):
            assert_same(*pair, rtol, atol)
    else:
        assert isinstance(actual, np.ndarray), f"a {type(actual).__name__} is not an array"
        assert actual.dtype == expected.dtype, f"type {actual.dtype}, expected {expected.dtype}"
        assert actual.shape == expected.shape, f"shape {actual.shape}, expected {expected.shape}"
        if "float" in expected.dtype.name:
            # ONNX's runner allows bfloat16 two units in the last place, since one is more than its usual tolerance.
            rtol = max(rtol, 2**-6) if expected.dtype.name == "bfloat16" else rtol
            np.testing.assert_allclose(actual.astype(np.float64), expected.astype(np.float64), rtol, atol)
        else:
            np.testing.assert_array_equal(actual, expected)


def as_arrays(value):
    if isinstance(value, list):
        return [as_arrays(item) for item in value]
    if value is None:
        return None
    array = numpy_helper.to_array(value) if isinstance(value, onnx.TensorProto) else np.asarray(value)
    return array.astype(object) if array.dtype.kind == "U" else array


def main():
    parser = argparse.ArgumentParser(description="Run ONNX's node cases on the engine.")
    parser.add_argument("pattern", nargs="?", default="")
    parser.add_argument("--device", default="CPU", choices=["CPU", "CUDA"])
    options = parser.parse_args()
    failed = failures(options.device, options.pattern)
    unexpected = [name for name in failed if not excluded(name)]
    for name in unexpected:
        print(f"{name}: {failed[name]}")
    total = sum(bool(re.search(options.pattern, case.name)) for case in cases())
    print(f"{total - len(failed)} of {total} pass; {len(failed) - len(unexpected)} failures are listed exclusions")
    return bool(unexpected)


if __name__ == "__main__":
    raise SystemExit(main())
