import http.client
from urllib.parse import urlsplit

from tests.drawn_models import open_sample, profiled
from workbench.cli.main import run
from workbench.netron.viewer import Viewer


def test_a_saved_profile_is_served_until_ctrl_c(tmp_path, monkeypatch, capsys):
    saved = profiled(open_sample("elu_opset22")).report(tmp_path / "profile.json")
    seen = {}

    def look_then_interrupt(viewer):
        output = capsys.readouterr()
        connection = http.client.HTTPConnection(urlsplit(output.out.strip()).netloc)
        connection.request("GET", "/")
        seen.update(page=connection.getresponse().read().decode(), advice=output.err, viewer=viewer)
        raise KeyboardInterrupt

    wait = Viewer.wait
    monkeypatch.setattr(Viewer, "wait", look_then_interrupt)
    assert run(["netron", str(saved.path), "--source", "--no-browser"]) == 0
    assert "source graph" in seen["page"]
    assert "measured on the bundled engine" in seen["page"]
    assert f"-L {seen['viewer'].port}:" in seen["advice"]
    wait(seen["viewer"])  # It would never return if the server were still up.


def test_a_saved_result_cannot_be_given_another_target(tmp_path, capsys):
    saved = open_sample("elu_opset22").report(tmp_path / "plan.json")
    assert run(["netron", str(saved.path), "--ep", "cpu"]) == 2
    assert "saved for one target" in capsys.readouterr().err
