import json
from pathlib import Path

import pytest

from workbench.reports.formats import FORMATS, write_report
from workbench.runtime.errors import WorkbenchError
from workbench.runtime.records.profile import Profile
from workbench.runtime.records.saved import FORMAT, is_saved, read_saved, to_json

# Files as released versions wrote them. Add to these; never edit or regenerate one.
SAVED = sorted(Path(__file__).with_name("saved").glob("*.json"))
PROFILE = Path(__file__).with_name("saved") / "format-1-cpu-profile.json"


def holds(whole, part):
    """Whether every value of `part` is in `whole`, which may have more keys."""
    if isinstance(part, dict):
        return all(key in whole and holds(whole[key], value) for key, value in part.items())
    if isinstance(part, list):
        return len(whole) == len(part) and all(map(holds, whole, part))
    return whole == part


def test_there_is_a_saved_file_of_every_format():
    assert {json.loads(path.read_bytes())["format"] for path in SAVED} == set(range(1, FORMAT + 1))


@pytest.mark.parametrize("path", SAVED, ids=lambda path: path.name)
def test_a_released_file_opens_whole_and_makes_every_report(path, tmp_path):
    assert is_saved(path)
    result = read_saved(path)
    assert holds(to_json(result), json.loads(path.read_bytes()))
    for known in FORMATS:
        if isinstance(result, Profile) or not known.needs_times:
            write_report(result, tmp_path / f"report{known.ending}")
    assert read_saved(tmp_path / "report.json") == result


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_redirected_by_powershell_opens(tmp_path, encoding):
    (tmp_path / "p.json").write_text(PROFILE.read_text(encoding="utf-8"), encoding=encoding)
    assert is_saved(tmp_path / "p.json") and read_saved(tmp_path / "p.json") == read_saved(PROFILE)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda data: data.update(format=FORMAT + 1), "newer release"),
        (lambda data: data.pop("format"), "neither a model nor"),
        (lambda data: data.pop("latency_ms"), "lacks some of its keys"),
        (lambda data: data.update(first_run_ms="fast"), "'first_run_ms' holds 'fast'"),
        (lambda data: data["plan"]["nodes"][0].update(parent="ghost"), "before its parent"),
        (lambda data: data["steps"][0].update(nodes=["ghost"]), "'ghost' that it does not hold"),
    ],
)
def test_a_damaged_file_names_its_fault(tmp_path, damage, message):
    data = json.loads(PROFILE.read_bytes())
    damage(data)
    (tmp_path / "p.json").write_text(json.dumps(data), encoding="utf-8")
    with pytest.raises(WorkbenchError, match=message):
        read_saved(tmp_path / "p.json")
