import onnx
import pytest

from workbench.sample_models.build import BUILDERS
from workbench.sample_models.catalog import SAMPLES


@pytest.mark.parametrize("sample", SAMPLES, ids=lambda sample: sample.name)
def test_each_sample_is_valid_and_is_what_the_script_builds(sample):
    onnx.checker.check_model(sample.path, full_check=True)
    assert onnx.load(sample.path) == BUILDERS[sample.name]()
