"""A copy with the same UID and pixels, and other labels."""

import pytest

from node.audit.attention import count_to_remove, removals
from node.audit.criteria import identified_by
from node.operate.review.decisions import NewDecision, decide
from node.operate.withdrawal import confirm_removed
from node.records import Action
from tests.support.corrections import notes_in, sides_in, unrecalled
from tests.support.dicom_files import changed, to_bytes
from tests.support.stepped import stepped_node
from tests.support.studies import another_view, evidence, new_study, one_view, predecessors
from tests.support.validators import dsrdump_errors, iod_errors


def test_a_corrected_side_gives_new_results_and_recalls_the_old(either_site):
    node, pacs = either_site
    right = one_view()
    study = node.process(wrong := changed(right, ImageLaterality="R"))
    old = pacs.results()
    decide(node.database, "user:anna", 1, NewDecision(verdict="benign", analysis_id=1))
    node.process(right)
    (note,) = notes_in(pacs.results())
    assert evidence(note) == {each.SOPInstanceUID for each in old}
    assert note.ConceptNameCodeSequence[0].CodeValue == "113037"
    assert node.rows("SELECT image_id FROM decisions") == [(2,)]
    assert node.rows("SELECT reason FROM v_images ORDER BY image_id") == [("Corrected by image 2",), (None,)]
    timeline = [event.summary for event in node.trace(study).timeline]
    assert "Corrected by image 2, in its side" in timeline
    assert "CAD report recalled. An image was corrected" in timeline
    new = unrecalled(pacs.results())
    assert len(new) == 3 and all("replaces earlier" in each.SeriesDescription for each in new)
    assert not any("replaces" in each.SeriesDescription for each in old)

    node.process(wrong)  # an old copy undoes nothing
    node.act(Action.REANALYZE, study)
    node.act(Action.RESEND, study)
    standing = [*unrecalled(pacs.results(), "cad-sr"), *unrecalled(pacs.results(), "seg")]
    assert [sides_in(each) for each in standing] == [{right.SOPInstanceUID: "L"}] * 4
    assert len(notes_in(pacs.results())) == 1
    assert [each.SOPInstanceUID for each in pacs.results()].count(old[0].SOPInstanceUID) == 1


def test_our_note_is_valid(site):
    node, pacs = site
    node.restart(
        destinations=[pacs.destination(results=["seg", "gsps", "capture", "cad-sr", "measurement-sr"])]
    )
    node.process(image := one_view(SpecificCharacterSet="ISO_IR 100", PatientName="Müller^Zoë"))
    node.process(changed(image, ImageLaterality="R"))
    (note,) = notes_in(pacs.results())
    assert (len(evidence(note)), note.PatientName) == (5, "Müller^Zoë")
    assert iod_errors(to_bytes(note)) == dsrdump_errors(to_bytes(note)) == []


def test_a_study_corrected_image_by_image_gets_one_report_under_its_new_values(tmp_path):
    with stepped_node(tmp_path, study={"quiet_seconds": 600}) as (node, pacs):
        study = node.process(*(images := new_study()))
        for image in images:
            node.receive(changed(image, PatientName="Secret^Married", AccessionNumber="NEW1"))
            node.analyze()
            node.round()
        assert len(pacs.results("cad-sr")) == 2
        standing = unrecalled(pacs.results())
        assert [(each.PatientName, each.AccessionNumber) for each in standing] == [
            ("Secret^Married", "NEW1")
        ] * 6
        assert {str(note.PatientName) for note in notes_in(pacs.results())} == {"Secret^Married"}
        with node.database.read() as connection:
            assert connection.scalars(identified_by("NEW1")).all() == [study]
            assert not connection.scalars(identified_by(images[0].AccessionNumber)).all()


def test_a_late_view_with_the_old_name_does_not_bring_it_back(site):
    node, pacs = site
    node.process(image := one_view())
    node.process(changed(image, PatientName="Secret^Married"))
    node.process(another_view(image))
    assert pacs.results("cad-sr")[-1].PatientName == "Secret^Married"
    assert node.rows("SELECT patient_name FROM studies") == [("Secret^Married",)]


@pytest.mark.parametrize(
    ("change", "is_correction"),
    [
        ({"PatientBirthDate": "19511111"}, True),
        ({"IssuerOfPatientID": "NORTH"}, True),
        ({"ViewCodeSequence": None, "ViewPosition": "XCCL"}, True),
        ({"ImagerPixelSpacing": [0.11, 0.11], "PixelSpacing": None}, True),
        ({"StudyDescription": "As the PACS words it", "PatientName": "SECRET^ANNA^^"}, False),
    ],
)
def test_what_counts_as_a_correction(site, change, is_correction):
    node, pacs = site
    node.process(image := one_view(PatientName="Secret^Anna"))
    node.process(changed(image, **change))
    assert (len(pacs.files), len(unrecalled(pacs.results()))) == (7 if is_correction else 3, 3)


def test_a_cut_short_copy_leaves_the_good_result_standing(site):
    node, pacs = site
    node.process(image := one_view())
    study = node.process(changed(image, PixelData=image.PixelData[:1000]))
    assert "cut short" in node.rows("SELECT reason FROM jobs WHERE status = 'failed'")[0].reason
    assert len(pacs.files) == 3 and "the earlier one stands" in node.standing(study)
    node.act(Action.REANALYZE, study)
    old, new = pacs.results("cad-sr")
    assert "Failed Detections" not in str(new) and predecessors(new) == [old.SOPInstanceUID]
    assert not notes_in(pacs.results())  # it merely has a successor


def test_what_never_left_is_cancelled_and_needs_no_note(site):
    node, pacs = site
    node.receive(image := one_view())
    node.analyze()
    node.process(changed(image, ImageLaterality="R"))
    assert len(pacs.files) == len(unrecalled(pacs.results())) == 3


def test_a_result_whose_answer_was_lost_is_recalled_too(site):
    node, pacs = site
    pacs.answer = lambda event: event.assoc.abort() or 0
    node.receive(image := one_view())
    node.analyze()
    node.couriers[0].work()
    assert len(pacs.files) == 1 and not node.rows("SELECT 1 FROM deliveries WHERE status = 'delivered'")
    pacs.answer = lambda event: 0
    node.receive(changed(image, ImageLaterality="R"))
    node.analyze()
    node.restart()
    node.finish()
    assert [sides_in(each) for each in unrecalled(pacs.results(), "seg")] == [{image.SOPInstanceUID: "R"}]


@pytest.mark.parametrize(("applies", "status", "listed"), [(False, 0, 3), (True, 0, 0), (True, 0xA900, 3)])
def test_what_a_destination_still_shows_is_listed_until_it_is_removed(site, applies, status, listed):
    node, pacs = site
    node.restart(destinations=[pacs.destination(applies_rejections=applies)])
    node.process(image := one_view())
    pacs.answer = lambda event: status if event.request.AffectedSOPClassUID.endswith(".88.59") else 0
    node.process(changed(image, ImageLaterality="R"))
    with node.database.read() as connection:
        found = removals(connection, node.settings)
    assert {each.series_uid for each in found} == {each.SeriesInstanceUID for each in pacs.results()[:listed]}
    if found:
        confirm_removed(node.settings, node.database, [each.id for each in found[1:]], actor="test")
        with node.database.read() as connection:
            assert count_to_remove(connection, node.settings) == 1
