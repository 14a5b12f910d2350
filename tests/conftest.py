import json
import os
from dataclasses import dataclass

import pytest

from workbench.cli.main import run
from workbench.sample_models.catalog import SAMPLES

# The suite tests what a plain install runs. The tests of the compiled loops ask for them.
os.environ["WORKBENCH_NUMBA"] = "0"


@dataclass
class Finished:
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


@pytest.fixture
def cli(capsys):
    """Run a command in this process."""

    def call(*arguments):
        status = run([str(argument) for argument in arguments])
        return Finished(status, *capsys.readouterr())

    return call


@pytest.fixture(scope="session")
def samples():
    return {sample.name: sample.path for sample in SAMPLES}
