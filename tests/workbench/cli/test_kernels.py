import json

import pytest

from workbench.cli.main import run


@pytest.fixture
def kernels(capsys):
    def kernels(*arguments):
        assert run(["kernels", *arguments, "--json"]) == 0
        return json.loads(capsys.readouterr().out)

    return kernels


def standard_gaps(coverage):
    return {gap["op"]: gap for gap in coverage["gaps"] if gap["domain"] == ""}


def test_gaps_name_the_missing_opsets_and_the_release_that_closes_them(kernels):
    gaps = standard_gaps(kernels("--ort", "1.22"))
    assert (gaps["Conv"]["code"], gaps["Conv"]["missing"], gaps["Conv"]["fixed_in"]) == ("opset_gap", [22], "1.24.4")
    assert gaps["Celu"]["code"] == "no_kernel"
    assert gaps.keys().isdisjoint({"Relu", "Constant", "Mish", "Upsample"})


def test_gaps_can_be_narrowed_to_an_opset_or_a_type(kernels):
    assert "Elu" not in standard_gaps(kernels("--opset", "21"))
    assert standard_gaps(kernels("--opset", "22"))["Elu"]["missing"] == [22]
    gaps = standard_gaps(kernels("--ort", "1.24", "--type", "int32"))
    assert gaps["Relu"]["code"] == "type_gap"
    assert "Sigmoid" not in gaps


def test_an_operator_shows_its_types_host_slots_and_history(kernels):
    [reshape] = kernels("reshape", "--ep", "cuda", "--ort", "1.24", "--opset", "17")["operators"]
    [kernel] = reshape["kernels"]
    assert 17 in kernel["opsets"]
    assert "float16" in kernel["types"]["T"]
    assert kernel["host_inputs"] == [1]
    newest = {release["ort"]: release["opsets"]["cuda"][-1] for release in reshape["releases"]}
    assert (newest["1.24.4"], newest["1.27.0"]) == (23, 26)


def test_a_bare_name_is_found_in_every_domain(kernels):
    assert [each["domain"] for each in kernels("Attention")["operators"]] == ["", "com.microsoft"]
    assert [each["domain"] for each in kernels("com.microsoft.Attention")["operators"]] == ["com.microsoft"]


def test_the_text_groups_releases_that_cover_the_same(capsys):
    assert run(["kernels", "Conv", "--ep", "cuda", "--ort", "1.22"]) == 0
    lines = [line.split() for line in capsys.readouterr().out.splitlines()]
    assert ["1.21.1", "-", "1.23.2", "1-21"] in lines
    assert "! CUDA lacks opset 22. ORT 1.24.4 closes the gap." in map(" ".join, lines)


def test_the_overview_lists_gaps(capsys):
    assert run(["kernels", "--ort", "1.22"]) == 0
    assert ["Conv", "1-21", "22", "1.24.4"] in [line.split() for line in capsys.readouterr().out.splitlines()]


def test_a_dump_of_the_installed_runtime_can_be_given_back(kernels, tmp_path):
    dump = str(tmp_path / "ort.json")
    assert run(["kernels", "--dump", dump]) == 0
    coverage = kernels("Relu", "--kernels", dump)
    assert coverage["operator_counts"]["cpu"] == 1
    assert any("CUDA kernels are carried over" in text for text in coverage["caveats"])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["Cnov"], "Did you mean Conv?"),
        (["Swish", "--ort", "1.20"], "It came with 1.24.4"),
        (["--ep", "qnn"], "QNN has no kernel table"),
        (["--type", "float17"], "Unknown type"),
        (["--opset", "22", "--ort", "1.20"], "loads opsets 1 to 21"),
        (["Conv", "--dump", "x.json"], "takes no other option"),
    ],
)
def test_bad_input_exits_2(arguments, message, capsys):
    assert run(["kernels", *arguments]) == 2
    assert message in capsys.readouterr().err
