"""The wheel and a git URL both work outside the checkout."""

import json
import os
import shutil
import subprocess
import sys
import sysconfig
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
FOLDERS = {"workbench": "workbench", **{name: f"workbench/{name}" for name in ("runtime", "widgets", "sample_models")}}


def call(*command, **options):
    done = subprocess.run([*map(str, command)], capture_output=True, encoding="utf-8", **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def checkout(tmp_path_factory):
    """The source without its links, as git leaves it on Windows."""
    folder = tmp_path_factory.mktemp("checkout")
    unwanted = shutil.ignore_patterns("__pycache__", *FOLDERS)
    for name in FOLDERS:
        shutil.copytree(ROOT / name, folder / name, ignore=unwanted)
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, folder)
    git = ("git", "-C", folder, "-c", "user.name=test", "-c", "user.email=test@example.com")
    for arguments in (("init",), ("add", "."), ("commit", "-m", "Source")):
        call(*git, *arguments)
    return folder


@pytest.fixture(scope="module")
def wheel(checkout, tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    call(sys.executable, "-m", "pip", "wheel", "--no-deps", "--wheel-dir", folder, f"git+{checkout.as_uri()}")
    return next(folder.glob("*.whl"))


def test_the_wheel_holds_every_file_under_one_name(checkout, wheel):
    expected = {
        f"{packaged}/{file.relative_to(checkout / folder).as_posix()}"
        for folder, packaged in FOLDERS.items()
        for file in (checkout / folder).rglob("*")
        if file.is_file()
    }
    with zipfile.ZipFile(wheel) as archive:
        assert {name for name in archive.namelist() if ".dist-info/" not in name} == expected


def test_the_installed_wheel_does_the_main_job(wheel, tmp_path):
    site = tmp_path / "site"
    call(sys.executable, "-m", "pip", "install", "--no-deps", "--target", site, wheel)
    # -S leaves out the editable install's import hook, so that only the wheel can supply the package.
    environment = {**os.environ, "PYTHONPATH": os.pathsep.join([str(site), sysconfig.get_path("purelib")])}
    command = (sys.executable, "-S", next(site.glob("bin/workbench*")))
    model = site / "workbench" / "sample_models" / "small_transformer.onnx"
    call(*command, "profile", model, "--runs", "2", "-o", "p.html", "-o", "p.json", cwd=tmp_path, env=environment)
    profile = json.loads((tmp_path / "p.json").read_text(encoding="utf-8"))
    assert sum(node["op"] == "LayerNormalization" for node in profile["plan"]["nodes"]) == 5
    assert profile["plan"]["verdict"] in (tmp_path / "p.html").read_text(encoding="utf-8")
