from dataclasses import replace

import pytest

from node.analysis.copies import Copy, Relation, relation_of
from node.analysis.labels import Labels
from node.records import Status

GOOD = Copy(
    study_uid="1.2",
    labels=Labels(patient_id="A", name="Anna"),
    is_mammogram=True,
    status=Status.ANALYZED,
    pixel_sha256="p",
)
CUT = replace(GOOD, status=Status.FAILED, pixel_sha256=None, is_unreadable=True)
SIDED = replace(GOOD, labels=replace(GOOD.labels, side="R"))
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
        (replace(CUT, study_uid="", labels=Labels()), GOOD, Relation.REPLACEMENT),
        (GOOD, replace(GOOD, pixel_sha256="q"), Relation.OTHER_PIXELS),
        (GOOD, replace(CUT, pixel_sha256="of the pieces"), Relation.INCOMPARABLE),
        (GOOD, SIDED, Relation.CORRECTION),
        (CUT, SIDED, Relation.CORRECTION),
        (replace(GOOD, labels=Labels(patient_id="A", is_forgotten=True)), GOOD, Relation.DUPLICATE),
        (GOOD, replace(GOOD, labels=Labels(patient_id="B")), Relation.OTHER_PATIENT),
        (GOOD, replace(GOOD, labels=Labels(patient_id="B"), pixel_sha256="q"), Relation.OTHER_STUDY),
        (CUT, replace(GOOD, study_uid="1.3"), Relation.OTHER_STUDY),
    ],
)
def test_a_new_copy_beside_the_one_that_stands(standing, new, relation):
    assert relation_of(new, standing) is relation


def test_labels_that_were_corrected_do_not_come_back():
    assert relation_of(GOOD, SIDED, [GOOD.labels]) is Relation.OUTDATED
