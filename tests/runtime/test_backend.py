import numpy as np
import onnx
import pytest

from tests.support import parse_proto
from workbench.runtime import backend
from workbench.runtime.errors import DeviceError, RunError

X = np.array([1, -2], np.float32)
SCALED = parse_proto("g (float[2] x, float[2] w) => (float[2] y) <float[2] w = {2, 3}> { y = Mul(x, w) }")
LOOP = parse_proto("""
    g (int64 trips, float[2] x) => (float[2] z, float[N, 2] all) {
        z, all = Loop(trips, "", x) <body = step (int64 i, bool go, float[2] a) => (bool on, float[2] b, float[2] c) {
            on = Identity(go)
            b = Add(a, x)
            c = Identity(a)
        }>
    }""")


@pytest.mark.parametrize("inputs", [X, [X], {"x": X}])
def test_inputs_go_by_place_or_name_and_so_do_outputs(inputs):
    outputs = backend.run_model(SCALED, inputs)
    assert outputs[0].tolist() == outputs["y"].tolist() == [2, -6]


def test_too_many_inputs_are_refused():
    with pytest.raises(RunError, match="The inputs are x"):
        backend.run_model(SCALED, [X, X, X])


def test_run_node_honours_the_opset():
    node, x = onnx.parser.parse_node("y = Softmax(x)"), np.zeros((1, 2, 2), np.float32)
    assert backend.run_node(node, [x])[0].max() == 0.5
    assert backend.run_node(node, [x], opset_version=11)[0].max() == 0.25


def test_compatibility_is_known_without_running():
    assert backend.is_compatible(SCALED)
    assert not backend.is_compatible(parse_proto("g (float x) => (float y) { y = com.microsoft.BeamSearch(x) }"))


def test_devices():
    assert backend.supports_device("CPU")
    assert not backend.supports_device("TPU")
    with pytest.raises(DeviceError, match="CPU or CUDA"):
        backend.prepare(SCALED, "TPU")


@pytest.mark.parametrize("trips", [0, 3])
def test_a_loop_stacks_its_outputs_even_with_no_trip(trips):
    last, stacked = backend.run_model(LOOP, [np.array(trips), X])
    np.testing.assert_array_equal(last, X * (trips + 1))
    np.testing.assert_array_equal(stacked, np.arange(1, trips + 1, dtype=np.float32)[:, None] * X, strict=True)


def test_a_sequence_of_maps_comes_back_as_dicts():
    node = onnx.parser.parse_node("y = ai.onnx.ml.ZipMap<classlabels_int64s=[4, 5]>(x)")
    assert backend.run_node(node, [X[None]])[0] == [{4: 1.0, 5: -2.0}]
