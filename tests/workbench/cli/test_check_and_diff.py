import shutil

import pytest


@pytest.mark.parametrize(
    ("name", "flags", "status"),
    [
        ("small_transformer", [], 0),
        ("elu_opset22", [], 1),
        ("elu_opset22", ["--max-fallbacks", "3"], 0),
        ("elu_opset22", ["--max-fallbacks", "3", "--max-copies", "5"], 1),
        ("elu_opset22", ["--ep", "cpu"], 0),
        ("elu_opset22", ["--ep", "cpu", "--ort", "1.17"], 1),
        ("int64_output", ["--ep", "qnn", "--max-partitions", "1"], 0),
        ("int64_output", ["--ep", "qnn", "--max-partitions", "0"], 1),
    ],
)
def test_the_gate(cli, samples, name, flags, status):
    assert cli("check", samples[name], "--ort", "1.32", *flags).status == status


def test_one_bad_file_does_not_stop_a_folder(cli, samples, tmp_path):
    (tmp_path / "deeper").mkdir()
    (tmp_path / "a.onnx").touch()
    (tmp_path / "._b.onnx").write_text("resource fork")
    shutil.copy(samples["elu_opset22"], tmp_path / "b.onnx")
    shutil.copy(samples["small_cnn"], tmp_path / "deeper" / "C.ONNX")
    done = cli("check", tmp_path, "--ort", "1.32", "--json")
    assert [model["status"] for model in done.json["models"]] == ["unreadable", "failed", "passed"]
    assert done.status == 2


def test_a_folder_with_no_model_does_not_pass(cli, tmp_path):
    done = cli("check", tmp_path)
    assert done.status == 2 and "no .onnx file" in done.out


def test_a_dim_need_only_be_in_some_of_the_models(cli, samples):
    both = (samples["small_transformer"], samples["small_cnn"])
    assert cli("check", *both, "--dim", "sequence=8").status == 0
    done = cli("check", *both, "--dim", "sequnce=8")
    assert done.status == 2 and "sequence" in done.out + done.err


def test_diff_takes_models_and_saved_results(cli, samples, tmp_path):
    model = samples["elu_opset22"]
    cli("plan", model, "--ep", "cpu", "-o", tmp_path / "cpu.json")
    assert cli("diff", model, model, "--exit-code").status == 0
    done = cli("diff", tmp_path / "cpu.json", model, "--ort", "1.32", "--exit-code")
    assert done.status == 1 and "4 nodes moved" in done.out and "The targets differ" in done.out


def test_diff_of_two_profiles_has_times(cli, samples, tmp_path):
    for name in "ab":
        cli("profile", samples["gelu_pattern"], "--runs", "3", "-o", tmp_path / f"{name}.json")
    difference = cli("diff", tmp_path / "a.json", tmp_path / "b.json", "--json").json
    assert difference["placement"] == [] and difference["latency"]["before_ms"] > 0
    assert all(step["before_nodes"] == step["after_nodes"] for step in difference["steps"])
