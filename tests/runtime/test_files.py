import errno

import pytest

from workbench.runtime.errors import WorkbenchError
from workbench.runtime.files import written_whole


def test_a_file_and_its_companions_arrive_together(tmp_path):
    with written_whole(tmp_path / "m.onnx") as scratch:
        scratch.write_text("graph")
        scratch.with_name("m.onnx.data").write_text("weights")
        assert not (tmp_path / "m.onnx").exists()
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"m.onnx": "graph", "m.onnx.data": "weights"}


@pytest.mark.parametrize(
    ("fault", "seen"), [(KeyboardInterrupt(), KeyboardInterrupt), (OSError(errno.ENOSPC, "full"), WorkbenchError)]
)
def test_an_interrupt_or_a_full_disk_leaves_the_old_file(tmp_path, fault, seen):
    (tmp_path / "out").write_text("old")
    with pytest.raises(seen), written_whole(tmp_path / "out") as scratch:
        scratch.write_text("half")
        raise fault
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"out": "old"}


def test_an_input_is_never_written_over_under_any_name(tmp_path):
    (tmp_path / "in").write_text("model")
    (tmp_path / "link").symlink_to(tmp_path / "in")
    with pytest.raises(WorkbenchError, match="over the input"), written_whole(tmp_path / "link", [tmp_path / "in"]):
        pass
    with (
        pytest.raises(WorkbenchError, match="over the input"),
        written_whole(tmp_path / "out", [tmp_path / "in"]) as scratch,
    ):
        scratch.with_name("in").write_text("companion")
    assert (tmp_path / "in").read_text() == "model"
