"""Write which slots each kernel keeps in host memory, in the registry's order: host_slots_child.py OUT.json.

Python does not expose them, so they are read from the C++ object behind each KernelDef. That ties this script to
x86-64 libstdc++, and it checks the layout as it reads.
"""

import ctypes
import json
import os
import struct
import sys
from pathlib import Path

from onnxruntime.capi import onnxruntime_pybind11_state as state

MAP_SIZE = 48
DEVICE_MEMORY, HOST_MEMORY = 0, (-2, -1)


def peek(address, layout):
    return struct.unpack(layout, ctypes.string_at(address, struct.calcsize(layout)))


def native_address(kernel):
    return peek(id(kernel) + 16, "Q")[0]


def tree_entries(node):
    if not node:
        return {}
    left, right, slot, memory = peek(node + 16, "QQQi")
    assert slot < 64 and memory in (DEVICE_MEMORY, *HOST_MEMORY)
    return {**tree_entries(left), slot: memory, **tree_entries(right)}


def slots_on_host(header):
    root, _, _, size = peek(header + 8, "QQQQ")
    entries = tree_entries(root)
    assert len(entries) == size
    return sorted(slot for slot, memory in entries.items() if memory in HOST_MEMORY)


def offset_of_maps(kernels):
    """Relu's two maps are empty, and an empty std::map points back at its own header."""
    relu = native_address(next(kernel for kernel in kernels if kernel.op_name == "Relu"))
    found = [offset for offset in range(0, 320, 8) if peek(relu + offset + 16, "QQ") == (relu + offset,) * 2]
    assert len(found) == 2 and found[1] - found[0] == MAP_SIZE, found
    return found[0]


def host_slots(kernel, offset):
    inputs = native_address(kernel) + offset
    assert peek(inputs + 92, "ii") == (DEVICE_MEMORY, DEVICE_MEMORY), "the table cannot say 'host by default'"
    return {"op": kernel.op_name, "cpu_inputs": slots_on_host(inputs), "cpu_outputs": slots_on_host(inputs + MAP_SIZE)}


if __name__ == "__main__":
    registry = state.get_all_opkernel_def()
    maps = offset_of_maps(registry)
    rows = [host_slots(kernel, maps) for kernel in registry if kernel.provider == "CUDAExecutionProvider"]
    Path(sys.argv[1]).write_text(json.dumps(rows), encoding="utf-8")
    os._exit(0)
