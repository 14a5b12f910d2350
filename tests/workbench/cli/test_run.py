import numpy as np
import onnx
import onnxruntime

from tests.support import parse_proto
from workbench.runtime.devices import selection


def test_outputs_are_saved_by_name_and_match_onnxruntime(cli, samples, tmp_path):
    image = np.random.default_rng(0).normal(size=(2, 3, 64, 64)).astype(np.float32)
    np.save(tmp_path / "image.npy", image)
    done = cli("run", samples["small_cnn"], "--input", f"image={tmp_path / 'image.npy'}", "-o", tmp_path / "out.npz")
    (expected,) = onnxruntime.InferenceSession(samples["small_cnn"]).run(None, {"image": image})
    assert done.status == 0 and "f32[2,10]" in done.out
    np.testing.assert_allclose(np.load(tmp_path / "out.npz")["logits"], expected, atol=1e-4)


def test_awkward_outputs_are_saved_without_pickle(cli, tmp_path):
    text = """g (float[2] x) => (bfloat16[2] file, seq(float[2]) many, string[2] text) <int64[2] n = {3, 4}> {
        f = Cast <to = 1> (n) file = Cast <to = 16> (f) many = SequenceConstruct (x, f) text = Cast <to = 8> (n) }"""
    onnx.save(parse_proto(text), tmp_path / "m.onnx")
    assert cli("run", tmp_path / "m.onnx", "-o", tmp_path / "out.npz").status == 0
    saved = np.load(tmp_path / "out.npz")
    assert list(saved) == ["file", "many.0", "many.1", "text"]
    assert (saved["file"].tolist(), saved["many.1"].tolist(), saved["text"].tolist()) == ([3, 4], [3, 4], ["3", "4"])


def test_with_no_gpu_auto_says_why_and_cuda_is_an_error(cli, samples, monkeypatch):
    monkeypatch.setattr(selection, "_DRIVER_LIBRARY", "no-such-driver")
    auto = cli("run", samples["gelu_pattern"], "--json")
    assert auto.json["device"] == "cpu" and "Ran on NumPy. No NVIDIA driver" in auto.err
    cuda = cli("run", samples["gelu_pattern"], "--device", "cuda")
    assert cuda.status == 2 and "No NVIDIA driver" in cuda.err


def test_a_plan_that_ort_would_refuse_runs_with_a_warning(cli, samples):
    done = cli("run", samples["elu_opset22"], "--ort", "1.17")
    assert done.status == 0 and "would refuse this model" in done.err


def test_the_profile_json_keeps_its_contract(cli, samples):
    flags = ["--size", "sequence=16", "--runs", "3", "--device", "cpu", "--json"]
    profile = cli("profile", samples["small_transformer"], *flags).json
    assert (profile["format"], profile["device"], profile["plan"]["format"]) == (1, "cpu", 1)
    assert profile["input_shapes"] == {"input_ids": [1, 16], "attention_mask": [1, 16]}
    latency = profile["latency_ms"]
    assert 0 < latency["min"] <= latency["median"] <= latency["p95"] and profile["first_run_ms"] > 0
    assert all(step.keys() >= {"nodes", "op", "median_ms", "kernels"} for step in profile["steps"])
    timed = sorted(name for step in profile["steps"] for name in step["nodes"])
    assert timed == sorted(node["name"] for node in profile["plan"]["nodes"])
