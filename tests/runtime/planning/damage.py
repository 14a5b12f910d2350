"""Seeded damage to a model: the file still parses, and the graph is often invalid."""

import random

import onnx
from onnx import helper

OPS = ["Add", "Conv", "Reshape", "If", "Loop", "Cast", "Shape", "Concat", "Constant", "Pad", "Gemm", "Unknown"]
SETTINGS = [-7, 0, 2**40, 0.5, "text", [1], [-9, 3, 3], [0.5], ["text"]]


def damage(model, seed):
    chance = random.Random(seed)
    graphs = [model.graph]
    for graph in graphs:
        graphs += [attribute.g for node in graph.node for attribute in node.attribute if attribute.HasField("g")]
    for _ in range(chance.randint(1, 2)):
        _damage_once(model, chance.choice(graphs), chance)


def _damage_once(model, graph, chance):
    if not graph.node or not graph.input or not graph.output:
        return
    node = chance.choice(graph.node)
    declared = chance.choice([*graph.input, *graph.output])
    names = ["", "undefined", *(value.name for value in (*graph.input, *graph.initializer))]
    match chance.randrange(12):
        case 0:
            node.op_type = chance.choice(OPS)
        case 1:
            del node.input[-1:]
        case 2 if node.input:
            node.input[chance.randrange(len(node.input))] = chance.choice(names)
        case 3:
            node.input.append(chance.choice(names))
        case 4:
            node.output[:] = chance.choice([[], [""], [*node.output, "extra"]])
        case 5 if node.attribute:
            attribute = chance.choice(node.attribute)
            attribute.CopyFrom(helper.make_attribute(attribute.name, chance.choice(SETTINGS)))
        case 6:
            del node.attribute[-1:]
        case 7:
            declared.type.tensor_type.elem_type = chance.choice([0, onnx.TensorProto.FLOAT16, 7, 8, 9, 11])
        case 8:
            del declared.type.tensor_type.shape.dim[-1:]
        case 9:
            chance.choice(model.opset_import).version = chance.choice([0, 1, 6, 9, 12, 18, 25, 99])
        case 10:
            node.domain = chance.choice(["com.microsoft", "ai.onnx.ml", "custom"])
        case 11 if graph.initializer:
            weight = chance.choice(graph.initializer)
            weight.dims[:] = chance.choice([[1, *weight.dims], list(weight.dims)[::-1]])
