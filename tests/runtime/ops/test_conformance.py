import re

from tests.runtime.ops import conformance


def test_the_cases_that_fail_are_listed_as_exclusions():
    failed = conformance.failures()

    assert {name: problem for name, problem in failed.items() if not conformance.excluded(name)} == {}
    assert len(failed) < 0.02 * len(conformance.cases())
    for pattern in conformance.EXCLUSIONS:
        assert any(re.fullmatch(pattern, case.name) for case in conformance.cases()), f"{pattern} names no case"
