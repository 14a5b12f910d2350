import numpy as np
import pytest

from tests.runtime.rewrites.shorthand import blocker, model, op_set, planned
from tests.runtime.rewrites.support import ops

X = "float[b, 6] x"
HALVES = "l = Slice(x, [0], [2], [1]) r = Slice(x, [2], [9223372036854775807], [-1], [1]) y = Concat<axis=1>(r, l)"


def test_slices_that_tile_an_axis_become_a_split():
    plan = planned(model(X, HALVES))
    assert ops(plan) == ["Split", "Concat"]
    assert len(plan.nodes[0].origin) == 2


def test_gathers_of_one_index_need_a_squeeze():
    body = "y = Gather<axis=1>(x, 0) z = Slice(x, [1], [-1], [1]) w = Gather<axis=-1>(x, [-1])"
    assert op_set(planned(model(X, body, "y, z, w"))) == "Split Squeeze"


def test_a_split_feeds_the_next():
    body = (
        "l = Slice(x, [0], [2], [1]) y = Slice(x, [2], [6], [1]) z = Gather<axis=1>(l, [0]) w = Gather<axis=1>(l, [1])"
    )
    assert ops(planned(model(X, body, "y, z, w"))) == ["Split", "Split"]


@pytest.mark.parametrize(
    "body",
    [
        HALVES.replace("[0], [2]", "[0], [3]"),
        HALVES.replace("[0], [2]", "[1], [2]"),
        HALVES.replace("[-1], [1]", "[-1], [2]"),
    ],
)
def test_overlaps_gaps_and_strides_are_not_splits(body):
    plan = planned(model(X, body))
    assert (op_set(plan), plan.near_misses) == ("Concat Slice Slice", ())


def test_an_axis_of_unknown_length_is_a_near_miss():
    plan = planned(model("float[b, n] x", HALVES), {"x": np.ones((2, 6), "f")})
    assert "length of axis 1" in blocker(plan, "GatherSliceToSplitFusion")


def test_before_1_18_only_gathers_were_split():
    gathers = model("float[12] n", "x = Reshape(n, [6, 2]) y = Gather<axis=1>(x, 0) z = Gather<axis=1>(x, 1)", "y, z")
    assert op_set(planned(gathers, ort="1.17")) == "Reshape Split Squeeze Squeeze"
    assert "Split" not in ops(planned(model(X, HALVES), ort="1.17"))


@pytest.mark.parametrize("opset", [12, 17])
def test_a_gather_of_a_range_is_a_slice(opset):
    proto = model(f"{X}, int64 n", "r = Range(1, n, 2) y = Gather<axis=1>(x, r)", opset=opset)
    assert op_set(planned(proto, {"n": np.array(6)}, ep="cpu")) == "Slice Unsqueeze Unsqueeze Unsqueeze"
