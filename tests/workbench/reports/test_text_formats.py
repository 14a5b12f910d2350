import csv
import json
from itertools import pairwise

import onnx
import pytest
from markdown_it import MarkdownIt

from tests.support import parse_proto
from workbench.cli.main import run

NAMES = ('=HYPERLINK(1),"é"', "<img src=x> *a* | [b](c) `d` _e_ https://example.com")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("reports")
    proto = parse_proto("g (float[8] x) => (float[8] y) { a = Relu (x) y = Hardmax (a) }")
    for node, name in zip(proto.graph.node, NAMES, strict=True):
        node.name = name
    onnx.save(proto, folder / "m.onnx")
    for command, endings in (("profile", ("csv", "md", "trace.json")), ("plan", ("csv", "MD"))):
        assert run([command, str(folder / "m.onnx"), *(f"-o{folder / command}.{end}" for end in endings)]) == 0
    return folder


@pytest.mark.parametrize(("file", "column"), [("plan.csv", "node"), ("profile.csv", "nodes")])
def test_csv_keeps_names_whole_and_inert(folder, file, column):
    with (folder / file).open(encoding="utf-8-sig", newline="") as text:
        rows = {row["op"]: row for row in csv.DictReader(text)}
    assert (rows["Relu"][column], rows["Hardmax"][column]) == (f"'{NAMES[0]}", NAMES[1])


@pytest.mark.parametrize("file", ["plan.MD", "profile.md"])
def test_markdown_shows_names_as_text(folder, file):
    html = MarkdownIt("commonmark").enable("table").render((folder / file).read_text(encoding="utf-8"))
    assert "&lt;img src=x&gt; *a* | [b](c) `d` _e_ https://example.com" in html
    assert "<img" not in html and "<a " not in html and "<table>" in html
    assert ("Slowest steps" in html) == file.startswith("profile")


def test_the_trace_has_every_step_in_order(folder):
    events = json.loads((folder / "profile.trace.json").read_text(encoding="utf-8"))["traceEvents"]
    spans = [event for event in events if event["ph"] == "X"]
    assert [span["name"] for span in spans] == ["Relu", "MemcpyToHost", "Hardmax"]
    assert all(earlier["ts"] + earlier["dur"] <= later["ts"] for earlier, later in pairwise(spans))


def test_a_trace_needs_a_profile(cli, folder):
    assert "must be profiled" in cli("plan", folder / "m.onnx", "-o", folder / "plan.trace.json").err
