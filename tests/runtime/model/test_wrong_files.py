import io
import pickle
import random
import zipfile

import pytest

from workbench.runtime.errors import ModelError
from workbench.runtime.model.loading import load
from workbench.sample_models.catalog import SAMPLES

MODELS = {sample.name: sample.path.read_bytes() for sample in SAMPLES}


def zipped(name):
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w") as archive:
        archive.writestr(name, "content")
    return data.getvalue()


WRONG = {
    "is empty": b"",
    "is cut short": MODELS["small_cnn"][:50_000],
    "Git LFS pointer": b"version https://git-lfs.github.com/spec/v1\noid sha256:4d7a\nsize 90387606\n",
    "is a web page": b"\n<!DOCTYPE html><html></html>",
    "is a PyTorch checkpoint, not": zipped("archive/data.pkl"),
    "or other pickle": pickle.dumps({"weight": 1}, protocol=2),
    "is an archive": zipped("model.onnx"),
    r"\.ort format": b"\x14\0\0\0ORTM" + bytes(40),
    "is a saved result": b'{"format": 1, "device": "cpu"}',
    "safetensors": b'\x40\0\0\0\0\0\0\0{"weight":{}}',
    "is not an ONNX model": b"just some notes, saved under the wrong name\n",
    "not UTF-8 text": MODELS["elu_opset22"].replace(b"residual", b"r\xe9sidual"),
}


@pytest.mark.parametrize("message", WRONG)
def test_a_wrong_file_is_named_for_what_it_is(tmp_path, message):
    (tmp_path / "m.onnx").write_bytes(WRONG[message])
    with pytest.raises(ModelError, match=message) as caught:
        load(tmp_path / "m.onnx")
    assert str(caught.value).startswith("m.onnx ") and "\n" not in str(caught.value)


def test_a_folder_and_a_missing_file(tmp_path):
    with pytest.raises(ModelError, match="is a folder"):
        load(tmp_path)
    with pytest.raises(ModelError, match="does not exist"):
        load(tmp_path / "m.onnx")


def test_a_model_cut_anywhere_is_refused(tmp_path):
    whole = MODELS["elu_opset22"]
    for length in range(len(whole)):
        (tmp_path / "m.onnx").write_bytes(whole[:length])
        with pytest.raises(ModelError):
            load(tmp_path / "m.onnx")


@pytest.mark.parametrize("name", MODELS)
def test_mutated_bytes_open_or_are_refused(tmp_path, name):
    chance, outcomes = random.Random(name), set()
    for _ in range(200):
        data = bytearray(MODELS[name])
        for _ in range(chance.choice([1, 1, 2, 8])):
            # The nodes are at the start of the file; the weights after them can hold anything.
            data[chance.randrange(min(len(data), 4000))] = chance.randrange(256)
        (tmp_path / "m.onnx").write_bytes(data)
        try:
            load(tmp_path / "m.onnx")
            outcomes.add("opened")
        except ModelError as error:
            assert "\n" not in str(error)
            outcomes.add("refused")
    assert outcomes == {"opened", "refused"}
