"""The QNN provider against the real plugin's recorded answers."""

import pytest

from tests.oracle.qnn.answers import answer_of, read_answers
from tests.oracle.qnn.suites import SUITES
from tests.support import plan_for


@pytest.mark.parametrize("suite", SUITES)
def test_the_plan_is_what_the_plugin_did(suite):
    cases, level = SUITES[suite]

    predicted = {name: answer_of(plan_for(proto, ep="qnn", ort="1.32", level=level)) for name, proto in cases()}

    assert predicted == read_answers(suite), f"After changing a case, run: python -m tests.oracle.qnn.record {suite}"
