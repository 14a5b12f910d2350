import json
import shutil
import subprocess
import sys

import numpy as np
import pytest

import workbench
from tests.drawn_models import HOSTILE_NAMES, open_branching, open_hostile, open_sample, profiled, sample_path
from workbench.cli.main import run


@pytest.fixture(scope="module")
def elu():
    return open_sample("elu_opset22")


def test_importing_the_package_imports_nothing_else():
    code = "import sys, workbench; print([name for name in sys.modules if name.startswith(('workbench.', 'numpy'))])"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout == "[]\n"


def test_the_public_names_are_these():
    assert workbench.__all__ == ["Session", "WorkbenchError", "check", "diff", "open"]
    assert all(callable(getattr(workbench, name)) for name in workbench.__all__)
    assert not hasattr(workbench, "load")


def test_a_plan_as_a_table(elu):
    nodes = elu.plan.to_pandas()
    assert list(nodes.query("ep == 'cpu'").op) == ["Elu", "Selu", "ThresholdedRelu"]
    assert set(nodes.query("ep == 'cpu'").reason_code) == {"opset_gap"}
    assert list(elu.plan.to_pandas("fusions").columns) == ["rule", "before", "after"]
    with pytest.raises(workbench.WorkbenchError, match="near_misses"):
        elu.plan.to_pandas("misses")


@pytest.mark.parametrize("command", ["plan", "run"])
def test_json_is_what_the_command_prints(elu, command, capsys):
    result = elu.plan if command == "plan" else elu.run()
    run([command, str(sample_path("elu_opset22")), "--json"])
    assert json.loads(json.dumps(result.to_json())) == json.loads(capsys.readouterr().out)


def test_retargeting_keeps_what_is_not_named():
    first = open_sample("small_transformer", ort="1.24", dims={"batch": 2})
    second = first.retarget(ep="cpu", without=first.plan.fusions[0].rule)
    assert (second.target.ep, second.target.ort, second.target.dims) == (("cpu",), "1.24.4", {"batch": 2})
    assert first.plan.fusions[0].rule not in {fusion.rule for fusion in second.plan.fusions}
    assert first.target.ep == ("cuda", "cpu")
    with pytest.raises(TypeError, match="It has ep, ort"):
        first.retarget(provider="cpu")


def test_run_takes_inputs_and_generates_the_rest():
    session = open_branching()
    x = np.array([[1, -2, 3, -4]], np.float32)
    outputs = session.run({"x": x, "flag": False}, device="cpu")
    assert list(outputs) == ["y"]
    np.testing.assert_array_equal(outputs["y"], [[2, 3, 13, 14]])
    assert outputs.to_pandas().loc[0, "max"] == 14
    assert session.run(sizes={"n": 5}, device="cpu").inputs["x"].shape == (5, 4)
    with pytest.raises(workbench.WorkbenchError, match="by name"):
        session.run(x)


def test_a_saved_profile_opens_without_its_model(tmp_path):
    session = open_sample("small_cnn")
    profile = profiled(session)
    saved = workbench.open(session.report(tmp_path / "profile.json"))
    assert saved.profile().record == profile.record
    assert saved.profile().to_pandas("ops").share.sum() == pytest.approx(1)
    assert set(saved.profile().to_pandas("kernels").op) == {step.op for step in profile.steps}
    for needs_model in (saved.run, saved.compare, lambda: saved.profile(runs=3), lambda: saved.retarget(ep="cpu")):
        with pytest.raises(workbench.WorkbenchError, match=r"Open small_cnn\.onnx"):
            needs_model()


def test_a_report_is_never_written_over_the_input(elu, tmp_path):
    saved = elu.plan.report(tmp_path / "plan.json")
    with pytest.raises(workbench.WorkbenchError, match="over the input"):
        workbench.open(saved).report(saved)


def test_compare_takes_providers_and_changes(elu):
    table = elu.compare("cuda", "cpu", {"ort": "1.24", "level": "basic"}).to_pandas()
    assert list(table.copies[:2]) == [6, 0]
    assert table.target[2] == "CUDA > CPU · ORT 1.24.4 · basic"


def test_check_is_false_when_over_budget(elu, tmp_path):
    assert not elu.check()
    assert elu.check(max_fallbacks=3)
    assert not elu.check(max_fallbacks=3, max_copies=5)
    for name in ("elu_opset22", "small_cnn"):
        shutil.copy(sample_path(name), tmp_path)
    assert list(workbench.check(tmp_path).to_pandas().status) == ["failed", "passed"]
    assert workbench.check([tmp_path], ep="cpu")
    with pytest.raises(workbench.WorkbenchError, match="nothing to check"):
        workbench.check([])


def test_diff_takes_files_sessions_and_results(elu):
    assert workbench.diff(sample_path("elu_opset22"), elu.plan).same
    moved = workbench.diff(elu, elu.retarget(ep="cpu")).to_pandas()
    assert sorted(moved.op) == ["Add", "Mul", "Sub", "Tanh"]


def test_precision_names_the_first_harmful_node():
    result = open_sample("float16_overflow").precision(device="cpu")
    assert result.verdict == "broken"
    assert result.to_pandas().set_index("name").overflows[result.first_harmful] > 0
    assert result.first_harmful in result._repr_html_()


def test_every_result_shows_itself_and_names_stay_text():
    session = open_hostile()
    results = [session, session.plan, session.run(), profiled(session), session.compare("cpu"), session.check()]
    for result in (*results, workbench.diff(session.plan, session.retarget(ep="cpu"))):
        assert HOSTILE_NAMES[0] in repr(result)
        assert "&lt;img" in result._repr_html_()
        assert "<img" not in result._repr_html_()
        assert "\u202e" not in repr(result) + result._repr_html_()


def test_displays_say_what_is_predicted_and_what_is_measured(elu):
    assert "(predicted)" in repr(elu.plan)
    assert "measured" not in repr(elu.plan)
    assert "not ONNX Runtime's times" in " ".join(repr(profiled(open_sample("elu_opset22"))).split())


def test_a_missing_extra_is_named(elu, monkeypatch):
    monkeypatch.setitem(sys.modules, "pandas", None)
    with pytest.raises(workbench.WorkbenchError, match=r"onnx-workbench\[notebook\]"):
        elu.plan.to_pandas()
