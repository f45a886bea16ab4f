import json
from pathlib import Path

import pytest

from suturescope import Scorer

CASES = Path(__file__).parent / "cases"
EXPECTED = json.loads((CASES / "expected.json").read_text())


@pytest.mark.parametrize(("answers", "expected_stitches"), [("default", None), ("expected-stitches-8", 8)])
def test_all_28_reference_cases_get_their_known_counts(answers, expected_stitches):
    results = Scorer(expected_stitches=expected_stitches).score_labels(CASES / "annotations.json")
    found = {result.source: result.assessment.errors if result.assessment else result.status for result in results}
    assert len(found) == 28
    assert found == EXPECTED[answers]
