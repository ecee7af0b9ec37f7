"""What the console says of a study or a destination follows what happened last."""

import json
import re

import pytest
from starlette.testclient import TestClient

from node.audit.drift import marks_per_day
from node.audit.listing import job_rows, waiting_deliveries
from node.audit.period import Period
from node.operate.erase.erasure import erase_patient
from node.operate.requests import NothingToDoError
from node.records import Action
from node.web.accounts.users import demo_link
from node.web.app import make_app
from node.web.site import Site
from tests.support.corrections import QUALITY, rejection_note, traces_of
from tests.support.dicom_files import changed
from tests.support.stepped import small_view, stepped_node
from tests.support.studies import new_study


@pytest.fixture
def site(tmp_path, database_url):
    """A node, its PACS, and a reader of its pages as plain text."""
    with stepped_node(tmp_path, database_url) as (node, pacs):
        client = TestClient(
            make_app(Site(node.settings, node.database, node.store)), node.settings.web.address
        )
        client.get(demo_link(node.settings, node.database))
        yield node, pacs, lambda path: " ".join(re.sub(r"<[^>]+>", " ", client.get(path).text).split())


def is_fully_searched(node, read):
    """The view and the API must agree on it."""
    ((flag,),) = node.rows("SELECT is_fully_searched FROM v_studies")
    assert json.loads(read("/api/studies"))["studies"][0]["is_fully_searched"] == flag
    return flag


def written_and_unsent(node, *images):
    study = node.receive(*images)
    node.analyze()
    node.reporter.work(), node.reporter.work()
    return study


def test_an_image_counts_once_however_often_it_is_analyzed_or_corrected(site):
    node, _, _ = site
    study = node.process(image := small_view())
    node.act(Action.REANALYZE, study)
    node.process(image, changed(image, AccessionNumber="NEW1"))
    assert len(node.rows("SELECT 1 FROM analyses WHERE marks = 1")) == 3
    with node.database.read() as connection:
        assert [(day.images, day.marks) for day in marks_per_day(connection, Period())] == [(1, 1)]


def test_an_outage_is_in_the_timeline_and_neither_it_nor_a_cancellation_sticks(site):
    node, pacs, read = site
    earlier = node.process(small_view(StudyInstanceUID="1.2.3"))
    pacs.stop()
    study = written_and_unsent(node, small_view(StudyInstanceUID="1.2.4"))
    node.round()
    later = written_and_unsent(node, small_view(StudyInstanceUID="1.2.5"))
    for number in (study, later):
        assert "pacs stopped taking results" in read(f"/studies/{number}")
    node.act(Action.CANCEL, study, wait=False), node.act(Action.CANCEL, later, wait=False)
    node.restart(), node.round()
    assert "Failing for" in read("/") and "Cancelled" in read(f"/studies?study={study}")

    pacs.start(), node.restart(), node.round()
    assert "Failing for" not in read("/")
    node.process(small_view(StudyInstanceUID="1.2.4", ViewPosition="MLO"))  # the first SEG stays unsent
    assert "Delivered in part" in read(f"/studies?study={study}")
    node.act(Action.REANALYZE, study)
    listed = read(f"/studies?study={study}")
    assert "Delivered" in listed and "in part" not in listed and "cancel" not in node.standing(study)
    assert "stopped taking" not in read(f"/studies/{earlier}")


def test_a_file_that_the_node_lost_is_not_blamed_on_the_pacs(site):
    node, _, read = site
    study = written_and_unsent(node, small_view())
    node.store.delete(node.rows("SELECT file_key FROM results WHERE kind = 'seg'")[0].file_key)
    node.finish()
    said = {path: read(path) for path in ("/", "/studies", f"/studies/{study}")}
    for path, text in said.items():
        assert re.search("lost the file|File lost here", text) and not re.search("(?i)refuse", text), path
    with node.database.read() as connection:
        assert [each.is_file_lost for each in waiting_deliveries(connection)] == [True]
    node.act(Action.REANALYZE, study)
    assert "lost" not in read("/") + read("/studies") + node.standing(study)
    assert "Up to date" in read("/")


def test_a_failure_ends_when_a_sound_copy_comes(site):
    node, _, read = site
    image = small_view()
    study = node.process(changed(image, PixelData=bytes(100)))
    assert "Failed images 1" in read("/") and image.AccessionNumber in read("/studies?status=failed")
    node.process(image)
    assert "Failed images 0" in read("/") and "No study meets" in read("/studies?status=failed")
    assert image.AccessionNumber in read("/studies?status=failed&every=true")
    assert [each.state[1] for each in node.trace(study).images] == ["Replaced", "1 mark"]
    assert is_fully_searched(node, read)
    with pytest.raises(NothingToDoError):
        node.act(Action.RETRY, study)


def test_what_is_no_mammogram_is_named_and_is_no_gap(site):
    node, _, read = site
    study = node.process(small_view(), small_view(SOPClassUID="1.2.840.10008.5.1.4.1.1.13.1.3"))
    assert "Not for analysis: Breast Tomosynthesis Image" in read("/studies")
    assert "Not all searched" not in read("/studies") and "No study meets" in read("/studies?status=skipped")
    assert is_fully_searched(node, read)
    assert "Views not analyzed 0" in read("/") and "Failed images 0" in read("/")
    assert "Breast Tomosynthesis Image 2 No mammogram" in read(f"/studies/{study}")
    node.process(small_view(ViewPosition="MLO", ImagerPixelSpacing=None))
    assert "Not all searched" in read("/studies?status=skipped") and "Views not analyzed 1" in read("/")
    assert not is_fully_searched(node, read)


def test_a_partly_searched_image_reads_as_clear_nowhere(site):
    node, _, read = site
    image = new_study([("R", "CC")])[0]
    pixels = image.pixel_array.copy()
    pixels[len(pixels) * 2 // 3 :] = 0
    study = node.process(changed(image, pixels))
    for path in (
        "/studies",
        "/studies?partly_searched=true",
        f"/studies/{study}",
        "/audit?action=job.analyzed",
    ):
        assert "% not searched" in read(path) and "No findings" not in read(path), path
    assert "Not all searched" in read("/studies") and "Partly searched 1" in read("/")
    ((marks, share),) = node.rows("SELECT marks, unsearched_share FROM v_images")
    assert marks == 0 and 0.05 < share < 0.6 and not is_fully_searched(node, read)
    for path in ("/api/studies", f"/api/studies/{study}", "/api/images"):
        assert f'"unsearched_share":{share}' in read(path), path
    with node.database.read() as connection:
        assert [job.unsearched_share for job in job_rows(connection)] == [share]


def test_the_score_follows_the_images_that_stand_and_is_erased_with_the_folded_name(site):
    node, _, read = site
    study = node.process(*(images := new_study([("L", "CC"), ("R", "CC")], PatientName="O'Hara^Una")))
    (lesion,) = node.trace(study).lesions
    assert node.rows("SELECT score FROM v_studies") == [(lesion.score,)]
    assert f"{lesion.score:.2f}" in read("/studies") and lesion.sentence.split(":")[1] in read(
        f"/studies/{study}"
    )
    node.process(rejection_note(QUALITY, images[0]))
    assert node.rows("SELECT score FROM v_studies")[0].score < lesion.score and not node.trace(study).lesions

    read(f"/api/images?patient={images[0].PatientID}")
    assert traces_of(node, ["ohara"])
    erase_patient(node.settings, node.database, node.store, images[0].PatientID, None, actor="test")
    assert traces_of(node, ["ohara", images[0].PatientID, images[0].PatientID.upper()]) == []
    assert node.rows("SELECT score FROM v_studies") == [(None,)]
