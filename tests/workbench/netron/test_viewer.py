import http.client
import webbrowser
from datetime import UTC, datetime

import onnx
import pytest

import workbench
from tests.drawn_models import open_branching, open_sample, profiled
from tests.support import parse_proto
from workbench import WorkbenchError
from workbench.netron import site
from workbench.netron.viewer import serve


def get(viewer, path, host=None):
    connection = http.client.HTTPConnection("127.0.0.1", viewer.port)
    try:
        connection.request("GET", path, headers={"Host": host} if host else {})
        response = connection.getresponse()
        return response.status, response.read()
    finally:
        connection.close()


def served_graph(result, **options):
    with result.netron(**options) as viewer:
        return onnx.load_from_string(get(viewer, "/model.onnx")[1]).graph


def notes(graph, name):
    node = next(node for node in graph.node if node.name == name)
    return {entry.key: entry.value for entry in node.metadata_props}


@pytest.fixture(scope="module")
def elu():
    return open_sample("elu_opset22")


def test_the_planned_graph_has_copies_and_reasons(elu):
    graph = served_graph(elu.plan)
    assert sum(node.op_type.startswith("Memcpy") for node in graph.node) == 6
    assert notes(graph, "elu")["provider"] == "CPU (predicted)"
    assert "opsets 6-21" in notes(graph, "elu")["reason"]
    assert "time" not in notes(graph, "elu")


def test_a_source_node_says_what_it_becomes_and_whose_time_it_shares():
    graph = served_graph(profiled(open_sample("gelu_pattern")), graph="source")
    fused = [found for node in graph.node if "Gelu" in (found := notes(graph, node.name)).get("becomes", "")]
    assert len(fused) == 5
    assert all("shared with other nodes (measured" in found["time"] for found in fused)


def test_weights_are_not_sent():
    graph = served_graph(open_sample("small_cnn"), graph="source")
    weights = [tensor for tensor in graph.initializer if len(tensor.dims) == 4]
    assert weights
    assert all(tensor.ByteSize() < 100 for tensor in weights)


def test_bodies_attributes_and_small_constants_survive():
    graph = served_graph(open_branching(), graph="source")
    nodes = {node.name: node for node in graph.node}
    inner = onnx.helper.get_node_attr_value(nodes["choose"], "then_branch")
    assert onnx.helper.get_node_attr_value(inner.node[0], "alpha") == 0.5
    assert onnx.helper.get_node_attr_value(nodes["narrow"], "to") == onnx.TensorProto.INT64
    assert list(graph.initializer[0].float_data) == [1.5, 2.5, 3.5, 4.5]


def test_a_neighbourhood_is_cut_at_its_edges(elu):
    graph = served_graph(elu.plan, around="selu", hops=1)
    assert [node.op_type for node in graph.node] == ["MemcpyToHost", "Selu", "MemcpyFromHost"]
    assert [value.name for value in graph.input] == list(graph.node[0].input)
    assert [value.name for value in graph.output] == list(graph.node[-1].output)


def test_a_neighbourhood_leaves_out_the_other_readers_of_an_input():
    text = "g (float[4] x) => (float[4] a, float[4] b) { [mask] m = Neg(x) [ours] a = Abs(m) [theirs] b = Exp(m) }"
    graph = served_graph(workbench.open(parse_proto(text)), graph="source", around="ours")
    assert [node.name for node in graph.node] == ["mask", "ours"]


def test_a_neighbourhood_inside_a_body_stays_there():
    graph = served_graph(open_branching(), graph="source", around="inner_neg")
    assert [node.name for node in graph.node] == ["inner_elu", "inner_neg"]


@pytest.mark.parametrize(
    ("options", "message"),
    [({"around": "sellu"}, "Did you mean 'selu'"), ({"color": "time"}, "no times"), ({"graph": "both"}, "source")],
)
def test_bad_options_are_explained(elu, options, message):
    with pytest.raises(WorkbenchError, match=message):
        elu.plan.netron(**options)


def test_only_loopback_names_and_listed_files_are_served(elu):
    with serve(elu.plan.record) as viewer:
        assert get(viewer, "/", host="localhost:9000")[0] == 200
        assert get(viewer, "/model.onnx", host="localhost.example")[0] == 403
        for path in ("/server.py", "/../netron/view.js", "/elu_opset22.onnx"):
            assert get(viewer, path)[0] == 404


def test_viewers_keep_their_own_models_and_free_their_ports(elu):
    with elu.netron() as first, open_sample("small_cnn").netron() as second:
        assert b"elu_opset22.onnx" in get(first, "/")[1]
        assert b"small_cnn.onnx" in get(second, "/")[1]
        with pytest.raises(WorkbenchError, match=f"port {first.port}"):
            elu.netron(port=first.port)
    first.stop()
    with elu.netron(port=first.port) as again:
        assert again.url == first.url


def test_no_browser_is_started_over_ssh(elu, monkeypatch):
    opened = []
    monkeypatch.setattr(webbrowser, "open", lambda url: opened.append(url) or True)
    monkeypatch.setenv("SSH_CONNECTION", "yes")
    for name in ("DISPLAY", "WAYLAND_DISPLAY", "BROWSER"):
        monkeypatch.delenv(name, raising=False)
    with elu.netron() as viewer:
        assert not viewer.open_browser()
        monkeypatch.setenv("DISPLAY", ":0")
        assert viewer.open_browser()
    assert opened == [viewer.url]


def test_an_expired_netron_is_named(elu, monkeypatch):
    monkeypatch.setattr(site, "_netron_page", lambda: '<meta name="date" content="2020-01-01 12:00:00">')
    assert site.expiry_note(datetime(2020, 6, 28, tzinfo=UTC)) is None
    with elu.netron() as viewer:
        assert "expired on 2020-06-29" in viewer.notes[0]
        assert "pip install --upgrade netron" in viewer._repr_html_()
