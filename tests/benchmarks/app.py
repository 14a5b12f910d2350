"""How soon the app shows a big model, and how soon it answers a key.

    python -m tests.benchmarks.app

It starts the real command in a pseudo-terminal of 120x40 (so not on Windows), and needs 1.5 GB of disk and 4 GB of
memory. The exit status is 1 when a limit is missed.
"""

import os
import pty
import select
import statistics
import subprocess
import sys
import tempfile
import termios
import time
from collections import defaultdict
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import onnx
import psutil
from onnx import TensorProto, helper, numpy_helper

OPEN_LIMIT_S = 3.0
KEY_LIMIT_MS = 50.0
QUIET_S = 0.4
LAYOUT_QUIET_S = 4.0
"""A new layout is made on another thread, and the screen is still until it is ready."""
DOWN, PAGE_DOWN, HOME, END = "\x1b[B", "\x1b[6~", "\x1b[H", "\x1b[F"
MOVES = {"down": [DOWN] * 30, "page down": [PAGE_DOWN] * 10, "home, end": [END, HOME] * 5, "another tab": "2131" * 3}
RELAYOUTS = {"source graph": "ss", "fold": "zz", "hide shapes": "hh"}


def save(path, nodes, weights, width):
    ends = [helper.make_tensor_value_info(name, TensorProto.FLOAT, [1, width]) for name in ("t0", nodes[-1].output[0])]
    graph = helper.make_graph(nodes, "benchmark", ends[:1], ends[1:], weights)
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=10), path)
    return path


def heavy_model(path, layers=90, width=2048):
    """1.5 GB of weights, inside the file."""
    weight = np.random.default_rng(0).standard_normal((width, width), np.float32)
    weights = [numpy_helper.from_array(weight + layer, f"w{layer}") for layer in range(layers)]
    nodes = [helper.make_node("MatMul", [f"t{n}", f"w{n}"], [f"t{n + 1}"], f"/layer.{n}/MatMul") for n in range(layers)]
    return save(path, nodes, weights, width)


def long_model(path, count):
    """Residual blocks of four nodes."""
    nodes = []
    for n in range(count):
        op = ("Tanh", "Neg", "Sigmoid", "Add")[n % 4]
        inputs = [f"t{n}", f"t{n - 3}"] if op == "Add" else [f"t{n}"]
        nodes.append(helper.make_node(op, inputs, [f"t{n + 1}"], f"/stage.{n // 4000}/block.{n // 4}/{op}"))
    return save(path, nodes, [], 8)


class Terminal:
    def __init__(self, descriptor, process):
        self.descriptor, self.process = descriptor, process

    def wait_for(self, text, timeout_s=600):
        seen, deadline = b"", time.monotonic() + timeout_s
        while text.encode() not in seen:
            if not select.select([self.descriptor], [], [], max(deadline - time.monotonic(), 0))[0]:
                raise TimeoutError(f"{text!r} never showed.")
            seen = seen[-100:] + os.read(self.descriptor, 1 << 16)

    def drain(self, quiet_s=QUIET_S):
        """When each piece of output came, until it goes quiet."""
        moments = []
        while select.select([self.descriptor], [], [], quiet_s)[0]:
            os.read(self.descriptor, 1 << 16)
            moments.append(time.perf_counter())
        return moments

    def press(self, key, quiet_s=QUIET_S):
        """Milliseconds until the screen starts to change, and until it stops."""
        start = time.perf_counter()
        os.write(self.descriptor, key.encode())
        select.select([self.descriptor], [], [], 30)
        moments = self.drain(quiet_s)
        return 1000 * (moments[0] - start), 1000 * (moments[-1] - start)

    def wait_until_idle(self):
        while psutil.Process(self.process.pid).cpu_percent(0.5) > 10:
            self.drain()
        self.drain()


@contextmanager
def running(path):
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (40, 120))
    command = [Path(sys.executable).with_name("workbench"), path]
    environment = os.environ | {"TERM": "xterm-256color"}
    with subprocess.Popen(command, stdin=theirs, stdout=theirs, stderr=theirs, env=environment) as process:
        try:
            yield Terminal(ours, process)
        finally:
            process.kill()
            os.close(ours)
            os.close(theirs)


def time_opening(folder):
    path = heavy_model(folder / "heavy.onnx")
    ours, peers = [], []
    for _ in range(3):
        start = time.perf_counter()
        with running(path) as terminal:
            terminal.wait_for("layer.3/MatMul")
            ours.append(time.perf_counter() - start)
        start = time.perf_counter()
        subprocess.run([sys.executable, "-c", "import onnx, sys; onnx.load(sys.argv[1])", path], check=True)
        peers.append(time.perf_counter() - start)
    shown, loaded = statistics.median(ours), statistics.median(peers)
    print(f"A {path.stat().st_size / 1e9:.2f} GB model, from starting the process (median of 3, file cached):")
    print(f"  graph on screen {shown:.2f} s, onnx.load alone {loaded:.2f} s, ratio {shown / loaded:.2f}")
    return shown <= OPEN_LIMIT_S


def time_keys(path):
    """For each kind of key, the median times to the first frame and to the last."""
    times = defaultdict(list)
    with running(path) as terminal:
        terminal.wait_for("predicted")
        terminal.wait_until_idle()
        for name, keys in MOVES.items():
            times[name] = [terminal.press(key) for key in keys]
        terminal.wait_until_idle()
        for name, keys in RELAYOUTS.items():
            times[name] = [terminal.press(key, quiet_s=LAYOUT_QUIET_S) for key in keys * 2]
    return {name: np.median(found, axis=0) for name, found in times.items()}


def main():
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        opens_in_time = time_opening(folder)
        large, small = (time_keys(long_model(folder / f"{count}.onnx", count)) for count in (100_000, 1_000))
    print("Median ms from a key to the first frame (and the last): 100,000 nodes, 1,000 nodes, ratio")
    for key, (first, last) in large.items():
        small_first, small_last = small[key]
        print(
            f"  {key:14} {first:4.0f} ({last:5.0f}) {small_first:4.0f} ({small_last:5.0f}) {first / small_first:6.2f}"
        )
    return 0 if opens_in_time and all(first <= KEY_LIMIT_MS for first, _ in large.values()) else 1


if __name__ == "__main__":
    sys.exit(main())
