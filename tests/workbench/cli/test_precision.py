def test_the_json_keeps_its_contract(cli, samples):
    done = cli("precision", samples["float16_overflow"], "--json")
    expected = {"format": 1, "verdict": "broken", "first_harmful": "square", "keep_float32": ["square", "sum", "root"]}
    assert done.status == 0 and done.json.items() >= expected.items()


def test_the_text_leads_with_the_verdict(cli, samples):
    assert cli("precision", samples["float16_overflow"]).out.startswith("✗ float16 is broken")


def test_another_type_is_refused(cli, samples):
    done = cli("precision", samples["float16_overflow"], "--dtype", "int8")
    assert done.status == 2 and "float16 or bfloat16" in done.err
