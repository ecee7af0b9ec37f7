from dataclasses import replace

import pytest

from node.analysis.copies import Copy, Relation, is_in_another_patients_study, relation_of
from node.records import Status

GOOD = Copy(study_uid="1.2", patient_id="A", is_mammogram=True, status=Status.ANALYZED, pixel_sha256="p")
CUT = replace(GOOD, status=Status.FAILED, pixel_sha256=None)
REPORT = replace(GOOD, is_mammogram=False, status=Status.SKIPPED, pixel_sha256=None)


@pytest.mark.parametrize(
    ("standing", "new", "relation"),
    [
        (GOOD, GOOD, Relation.DUPLICATE),
        (REPORT, REPORT, Relation.DUPLICATE),
        (replace(CUT, file_sha256="f"), replace(CUT, file_sha256="f"), Relation.DUPLICATE),
        (CUT, CUT, Relation.INCOMPARABLE),
        (GOOD, CUT, Relation.INCOMPARABLE),
        (CUT, GOOD, Relation.REPLACEMENT),
        (replace(CUT, study_uid="", patient_id=""), GOOD, Relation.REPLACEMENT),
        (GOOD, replace(GOOD, pixel_sha256="q"), Relation.OTHER_PIXELS),
        (GOOD, replace(GOOD, patient_id="B"), Relation.OTHER_STUDY),
        (CUT, replace(GOOD, study_uid="1.3"), Relation.OTHER_STUDY),
    ],
)
def test_a_new_copy_beside_the_one_that_stands(standing, new, relation):
    assert relation_of(new, standing) is relation


def test_only_a_mammogram_with_a_study_uid_can_be_in_another_patients_study():
    assert is_in_another_patients_study(GOOD, "B") and is_in_another_patients_study(GOOD, "")
    for copy, first in [(GOOD, "A"), (GOOD, None), (REPORT, "B"), (replace(GOOD, study_uid=""), "B")]:
        assert not is_in_another_patients_study(copy, first)
