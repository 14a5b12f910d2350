"""Seeded random models, rich in the patterns that the rewrites look for and in near misses of them."""

import random

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

SIDE = 4


class RandomGraph:
    """Every tensor in `pool` is a float32 [batch, 4, 4, 4], so that any step can follow any other."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.numbers = np.random.default_rng(seed)
        self.opset = self.random.choice([13, 14, 17, 18, 20, 21, 22])
        self.batch = self.random.choice([2, "batch"])
        self.nodes, self.weights, self.pool, self.count = [], [], ["x", "z"], 0

    def model(self, steps):
        for _ in range(steps):
            self.step()
        read = {name for node in self.nodes for name in node.input}
        outputs = [name for name in self.pool[2:] if name not in read or self.random.random() < 0.1]
        graph = helper.make_graph(self.nodes, "random", self.infos("x", "z"), self.infos(*outputs), self.weights)
        return helper.make_model(graph, ir_version=10, opset_imports=[helper.make_opsetid("", self.opset)])

    def infos(self, *names):
        return [helper.make_tensor_value_info(name, TensorProto.FLOAT, [self.batch, *[SIDE] * 3]) for name in names]

    def step(self):
        self.pool.append(self.random.choice(STEPS)(self, self.pick()))

    def pick(self):
        return self.pool[-1] if self.random.random() < 0.7 else self.random.choice(self.pool)

    def name(self):
        self.count += 1
        return f"t{self.count}"

    def op(self, op, *inputs, **attributes):
        result = self.name()
        self.nodes.append(helper.make_node(op, inputs, [result], f"{op}_{result}", **attributes))
        return result

    def seen(self, name):
        """Now and then, let other steps read the inside of a pattern."""
        if self.random.random() < 0.15:
            self.pool.append(name)
        return name

    def constant(self, values, dtype=np.float32):
        tensor = numpy_helper.from_array(np.asarray(values, dtype), self.name())
        if self.random.random() < 0.5:
            self.nodes.append(helper.make_node("Constant", [], [tensor.name], value=tensor))
        else:
            self.weights.append(tensor)
        return tensor.name

    def ints(self, values):
        return self.constant(values, np.int64)

    def weight(self, *shape):
        return self.constant(self.numbers.uniform(-0.5, 0.5, shape))

    def body(self, inputs, make_outputs):
        outer_nodes, outer_pool = self.nodes, self.pool
        self.nodes, self.pool = [], list(outer_pool)
        outputs = make_outputs()
        graph = helper.make_graph(self.nodes, self.name(), inputs, outputs)
        self.nodes, self.pool = outer_nodes, outer_pool
        return graph


STEPS = []


def step(function):
    STEPS.append(function)
    return function


@step
def unary(g, x):
    return g.op(g.random.choice(["Relu", "Tanh", "Neg", "Identity", "Dropout", "Elu", "Softsign", "Softmax"]), x)


@step
def binary(g, x):
    other = g.random.choice([g.pick, lambda: g.constant(g.random.choice([0, 1, 0.5])), lambda: g.weight(SIDE)])()
    return g.op("Tanh", g.seen(g.op(g.random.choice(["Add", "Sub", "Mul"]), *g.random.sample([x, other], 2))))


@step
def duplicates(g, x):
    return g.op("Max", *(g.seen(g.op("Mul", x, g.constant(g.random.choice([0.5, 0.75])))) for _ in range(2)))


@step
def reciprocal(g, x):
    return g.op("Mul", g.seen(g.op("Div", g.constant(1), g.op("Exp", g.op("Tanh", x)))), g.pick())


@step
def clip(g, x):
    return g.op("Clip", g.seen(g.op("Relu", x)), g.constant(g.random.choice([-1, 0.1])), g.constant(0.8))


@step
def select(g, x):
    positive = g.op("Greater", g.weight(SIDE, SIDE) if g.random.random() < 0.3 else "x", g.constant(0))
    return g.op("Where", g.op("Not", positive), x, g.pick())


@step
def convolution(g, x):
    pads = [1] * 4
    if g.random.random() < 0.4:
        x, pads = g.op("Pad", x, g.ints([0, 0, 1, 1] * 2)), [0] * 4
    bias = [g.weight(SIDE)] * g.random.randint(0, 1)
    op = "ConvTranspose" if any(pads) and g.random.random() < 0.2 else "Conv"
    x = g.seen(g.op(op, x, g.weight(SIDE, SIDE, 3, 3), *bias, pads=pads))
    for follower in g.random.choices(["Add", "Mul", "BatchNormalization", "Relu"], k=g.random.randint(0, 3)):
        statistics = [g.weight(SIDE) for _ in range(3)] + [g.constant([1, 2, 3, 4])]
        others = {"Relu": [], "BatchNormalization": statistics}.get(follower, [g.weight(SIDE, 1, 1)])
        x = g.seen(g.op(follower, x, *others))
    return x


@step
def linear(g, x):
    weight = g.op("Transpose", g.weight(SIDE, SIDE)) if g.random.random() < 0.3 else g.weight(SIDE, SIDE)
    return g.op("Add", g.seen(g.op("MatMul", x, weight)), g.weight(SIDE))


@step
def matrix(g, x):
    rows = g.op("Transpose", g.op("Reshape", x, g.ints([SIDE, -1])))
    product = g.op("Gemm", rows, g.weight(SIDE, SIDE), transB=g.random.randint(0, 1))
    product = g.op("Sum", product, g.weight(SIDE)) if g.random.random() < 0.5 else g.op("Transpose", product)
    return g.op("Reshape", product, g.op("Shape", x))


@step
def computed_reshape(g, x):
    shape = g.op("Shape", g.random.choice([x, g.pick()]))
    sizes = [
        g.op("Unsqueeze", g.op("Gather", shape, g.ints(axis)), g.ints([0])) for axis in (0, g.random.randint(1, 3))
    ]
    flat = g.op("Reshape", x, g.op("Concat", *sizes, g.ints([SIDE * SIDE]), axis=0))
    return g.op("Reshape", flat, g.ints([0, SIDE, SIDE, SIDE]))


@step
def scaled_by_size(g, x):
    return g.op("Div", x, g.op("Cast", g.op("Gather", g.op("Shape", g.pick()), g.ints(0)), to=TensorProto.FLOAT))


@step
def transposed(g, x):
    return g.op("Transpose", x, perm=[0, *g.random.sample([1, 2, 3], 3)])


@step
def idle(g, x):
    if g.random.random() < 0.5:
        return g.op("Expand", x, g.ints([1, SIDE]))
    return g.op("Slice", x, g.ints([0]), g.ints([2**63 - 1]), g.ints([1]))


@step
def round_trip(g, x):
    return g.op(
        "Cast", g.op("Cast", x, to=g.random.choice([TensorProto.DOUBLE, TensorProto.FLOAT])), to=TensorProto.FLOAT
    )


@step
def gelu(g, x):
    gate = g.op("Add", g.seen(g.op("Erf", g.op("Div", x, g.constant(2**0.5)))), g.constant(1))
    return g.op("Mul", g.op("Mul", x, gate), g.constant(0.5))


@step
def swish(g, x):
    return g.op("Mul", x, g.seen(g.op("Sigmoid", x)))


@step
def function(g, x):
    return g.op("Mish" if g.opset >= 18 else "Celu", x)


@step
def branch(g, x):
    def arm():
        g.step()
        return g.infos(g.op("Identity", g.pool[-1]))

    total = g.op("ReduceSum", "x", keepdims=0) if g.random.random() < 0.5 else g.weight()
    condition = g.op("Less", total, g.constant(0))
    return g.op("If", condition, then_branch=g.body([], arm), else_branch=g.body([], arm))


@step
def loop(g, x):
    trip, going, carried = g.name(), g.name(), g.name()

    def one_trip():
        g.pool.append(carried)
        g.step()
        flag = helper.make_tensor_value_info(g.op("Identity", going), TensorProto.BOOL, [])
        return [flag, *g.infos(g.op("Tanh", g.pool[-1]))]

    scalars = [(trip, TensorProto.INT64), (going, TensorProto.BOOL)]
    inputs = [*(helper.make_tensor_value_info(name, dtype, []) for name, dtype in scalars), *g.infos(carried)]
    return g.op("Loop", g.ints(2), g.constant(True, bool), x, body=g.body(inputs, one_trip))


def random_model(seed, steps=10) -> onnx.ModelProto:
    return RandomGraph(seed).model(steps)
