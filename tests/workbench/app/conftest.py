import pytest

from tests.widgets.fixed_records import PROFILE
from workbench.reports.formats import write_report


@pytest.fixture(autouse=True)
def plain_environment(monkeypatch):
    for name in ("NO_COLOR", "WORKBENCH_THEME", "DISPLAY", "WAYLAND_DISPLAY", "BROWSER"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr("webbrowser.open", lambda url: False)


@pytest.fixture
def saved(tmp_path):
    """A saved GPU profile, with no model file anywhere."""
    write_report(PROFILE, tmp_path / "fixed.json")
    return tmp_path / "fixed.json"
