"""When a study is reported, and what becomes of repeated and conflicting images."""

import copy
import json
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pynetdicom
import pytest
from pydicom.uid import ImplicitVRLittleEndian, generate_uid

from node.operate.actions import act
from node.operate.requests import NothingToDoError
from node.records import Action
from tests.support.dicom_files import to_bytes
from tests.support.needs import wait_for
from tests.support.node import Node
from tests.support.peers import Pacs, modality, send
from tests.support.readback import shapes_in
from tests.support.relay import relay
from tests.support.studies import another_view, evidence, new_study, one_view, predecessors

FOR_PROCESSING = "1.2.840.10008.5.1.4.1.1.1.2.1"


def outcomes(node, image):
    query = "SELECT status, reason FROM jobs JOIN images ON id = image_id WHERE sop_instance_uid = :uid ORDER BY id"
    return node.rows(query, uid=image.SOPInstanceUID)


def study_id(node, image):
    return node.rows("SELECT id FROM studies WHERE study_uid = :uid", uid=image.StudyInstanceUID)[0].id


def deliver(node, *images):
    assert node.send(*images) == [0] * len(images)
    node.wait_until_idle()


def test_a_study_gives_a_seg_per_image_and_one_report_of_each_kind(site):
    node, pacs = site
    study = new_study()
    deliver(node, *study)
    uid = study[0].StudyInstanceUID
    assert len(pacs.results("seg", uid)) == 4
    for kind in ("cad-sr", "measurement-sr"):
        (report,) = pacs.results(kind, uid)
        assert evidence(report) == {image.SOPInstanceUID for image in study}
    assert {result.PatientID for result in pacs.results(None, uid)} == {study[0].PatientID}
    lines = [json.loads(line) for line in node.cli("jobs", "--json").stdout.splitlines()]
    ours = [
        (line["sop_instance_uid"], line["status"], line["reason"])
        for line in lines
        if line["study_uid"] == uid
    ]
    assert ours == [(image.SOPInstanceUID, "analyzed", None) for image in study]


def test_every_change_of_state_is_audited(site):
    node, _ = site
    deliver(node, image := one_view())
    events = node.rows(
        "SELECT * FROM audit_events WHERE study_id = :id ORDER BY id", id=study_id(node, image)
    )
    assert [event.action for event in events if event.image_id] == [
        *("image.received", "job.running", "job.analyzed"),
        *("result.created", "delivery.pending", "delivery.delivered"),
    ]
    assert events[0].actor == "sender:MODALITY"
    assert {"model_hash", "threshold", "spacing_source"} <= json.loads(events[2].detail).keys()


def test_a_late_view_gives_a_report_that_cites_the_first(site):
    node, pacs = site
    deliver(node, first := one_view())
    deliver(node, late := another_view(first))
    for kind in ("cad-sr", "measurement-sr"):
        old, new = pacs.results(kind, first.StudyInstanceUID)
        assert predecessors(new) == [old.SOPInstanceUID]
        assert evidence(new) == {first.SOPInstanceUID, late.SOPInstanceUID}


@pytest.mark.slow
@pytest.mark.parametrize("bytes_before_the_crawl", [700, 100_000], ids=["in its header", "in its pixels"])
def test_no_report_goes_out_while_a_view_trickles_in(site, bytes_before_the_crawl):
    node, pacs = site
    first, resume = one_view(), threading.Event()
    with (
        relay(node.port, pause_after=bytes_before_the_crawl, resume=resume) as port,
        ThreadPoolExecutor() as threads,
    ):
        slow = threads.submit(send, port, [another_view(first)])
        wait_for(lambda: node.rows("SELECT 1 FROM transfers"))
        node.send(first)
        node.wait_until_analyzed()
        time.sleep(1.5)
        early = pacs.results("cad-sr", first.StudyInstanceUID)
        resume.set()
    node.wait_until_idle()
    assert (early, slow.result()) == ([], [0])
    assert [len(evidence(report)) for report in pacs.results("cad-sr", first.StudyInstanceUID)] == [2]


def test_the_same_image_in_other_bytes_gives_one_result(site):
    node, pacs = site
    image = one_view()
    again = copy.deepcopy(image)
    again.file_meta.TransferSyntaxUID = ImplicitVRLittleEndian
    deliver(node, image, image)
    deliver(node, again)
    assert [row.status for row in outcomes(node, image)] == ["analyzed", "skipped", "skipped"]
    assert "Duplicate" in outcomes(node, image)[2].reason
    assert len(pacs.results(None, image.StudyInstanceUID)) == 3


@pytest.mark.parametrize("change", ["pixels", "study"])
def test_the_same_uid_with_other_content_fails_and_overwrites_nothing(site, change):
    node, pacs = site
    image = one_view()
    rival = copy.deepcopy(image)
    other = {"pixels": {"PixelData": another_view(image).PixelData}}
    rival.update(other.get(change, {"StudyInstanceUID": generate_uid()}))
    before = len(pacs.files)
    deliver(node, image, rival)
    first, second = outcomes(node, image)
    assert (first.status, second.status) == ("analyzed", "failed")
    assert "Conflict" in second.reason
    assert [result.PatientID for result in pacs.results()[before:]] == [image.PatientID] * 3
    assert ("Failed Detections" in str(pacs.results("cad-sr")[-1])) == (change == "pixels")


def test_a_study_with_an_image_in_conflict_does_not_read_as_clear(site):
    node, pacs = site
    deliver(node, earlier := one_view())
    clean = one_view()
    clash = another_view(clean, SOPInstanceUID=earlier.SOPInstanceUID)
    deliver(node, clean, clash, clash)
    (cad,), (measurements,) = (
        pacs.results(kind, clean.StudyInstanceUID) for kind in ("cad-sr", "measurement-sr")
    )
    assert "Failed Detections" in str(cad) and "Not all algorithms succeeded" in str(cad)
    shapes = shapes_in(measurements)
    assert shapes[clash.SOPInstanceUID].frame is not None and shapes[clash.SOPInstanceUID].breast is None
    assert len(pacs.results(None, earlier.StudyInstanceUID)) == 3


def test_an_image_with_a_damaged_header_shows_as_failed_in_its_study(site, tmp_path, monkeypatch):
    node, pacs = site
    clean = one_view()
    damaged = another_view(clean)
    rows = b"\x28\x00\x02\x00US"
    endless_sequence = b"\x21\x00\x01\x10SQ\0\0\xff\xff\xff\xff\xfe\xff\x00\xe0\xff\xff\xff\xff"
    (tmp_path / "bad.dcm").write_bytes(to_bytes(damaged).replace(rows, endless_sequence + rows, 1))
    monkeypatch.setattr(pynetdicom._config, "STORE_SEND_CHUNKED_DATASET", True)
    with modality(node.port, [clean]) as association:
        assert [association.send_c_store(each).Status for each in (clean, tmp_path / "bad.dcm")] == [0, 0]
    node.wait_until_idle()
    assert outcomes(node, damaged) == [("failed", "The DICOM header is damaged")]
    (report,) = pacs.results("cad-sr", clean.StudyInstanceUID)
    assert damaged.SOPInstanceUID in evidence(report) and "Failed Detections" in str(report)


def test_an_image_without_a_study_uid_fails_and_invents_no_study(site):
    node, pacs = site
    before = len(pacs.files)
    deliver(node, image := one_view(StudyInstanceUID=""))
    ((status, reason),) = outcomes(node, image)
    assert (status, "lacks its study" in reason, len(pacs.files)) == ("failed", True, before)


def test_a_failed_image_is_kept_reported_and_mended_by_a_good_copy(site):
    node, pacs = site
    good = one_view()
    whole = another_view(good)
    cut = copy.deepcopy(whole)
    cut.PixelData = cut.PixelData[:1000]
    deliver(node, cut, good)
    assert (outcomes(node, cut)[0].status, outcomes(node, good)[0].status) == ("failed", "analyzed")
    (report,) = pacs.results("cad-sr", good.StudyInstanceUID)
    assert evidence(report) == {good.SOPInstanceUID, cut.SOPInstanceUID}
    assert "Failed Detections" in str(report)
    (row,) = node.rows("SELECT file_key FROM images WHERE sop_instance_uid = :uid", uid=cut.SOPInstanceUID)
    assert (node.settings.data_dir / row.file_key).read_bytes().endswith(cut.PixelData)
    deliver(node, whole)
    assert "Failed Detections" not in str(pacs.results("cad-sr", good.StudyInstanceUID)[1])


def test_a_twin_and_our_own_results_routed_back_give_nothing_new(site):
    node, pacs = site
    image = one_view(IrradiationEventUID=generate_uid())
    deliver(node, image)
    twin = another_view(image, "L", "CC", SOPClassUID=FOR_PROCESSING, PresentationIntentType="FOR PROCESSING")
    twin.IrradiationEventUID = image.IrradiationEventUID
    returned = [twin, *pacs.results(None, image.StudyInstanceUID)]
    deliver(node, *returned)
    assert [outcomes(node, each)[0].status for each in returned] == ["skipped"] * 4
    assert len(pacs.results(None, image.StudyInstanceUID)) == 3


def test_reanalysis_cites_the_old_report_and_a_resend_repeats_the_bytes(site):
    node, pacs = site
    deliver(node, image := one_view())
    target = {"actor": "test", "study_id": study_id(node, image)}
    act(node.settings, node.database, Action.REANALYZE, **target)
    node.wait_until_idle()
    old, new = pacs.results("cad-sr", image.StudyInstanceUID)
    assert predecessors(new) == [old.SOPInstanceUID]
    latest = set(pacs.files[-3:])
    assert act(node.settings, node.database, Action.RESEND, **target) == "Sending 3 results again."
    node.wait_until_idle()
    assert len(pacs.results(None, image.StudyInstanceUID)) == 9 and set(pacs.files[-3:]) == latest
    with pytest.raises(NothingToDoError):
        act(node.settings, node.database, Action.CANCEL, **target)


@pytest.mark.slow
def test_four_views_are_reported_once_their_association_ends_and_three_wait(tmp_path):
    with (
        Pacs() as pacs,
        Node(tmp_path, destinations=[pacs.destination()], study={"quiet_seconds": 600}) as node,
    ):
        node.send(*new_study()[:3])
        with modality(node.port, whole := new_study()) as association:
            assert [association.send_c_store(image).Status for image in whole] == [0] * 4
            wait_for(lambda: len(pacs.files) == 7)
            time.sleep(1)
            assert not pacs.results("cad-sr")
        wait_for(lambda: len(pacs.files) == 9)
        assert [report.StudyInstanceUID for report in pacs.results("cad-sr")] == [whole[0].StudyInstanceUID]


@pytest.mark.slow
def test_with_for_processing_switched_on_an_exposure_is_still_reported_once(tmp_path):
    senders = [{"ae_title": "MODALITY", "address": "127.0.0.1", "for_processing": True}]
    shown = one_view(IrradiationEventUID=generate_uid())
    twin, alone = (
        another_view(shown, "L", "CC", IrradiationEventUID=shown.IrradiationEventUID),
        another_view(shown),
    )
    for raw in (twin, alone):
        raw.update({"SOPClassUID": FOR_PROCESSING, "PresentationIntentType": "FOR PROCESSING"})
        raw.update({"PixelIntensityRelationship": "LOG", "PixelIntensityRelationshipSign": -1})
    with Pacs() as pacs, Node(tmp_path, senders=senders, destinations=[pacs.destination()]) as node:
        deliver(node, twin, alone, shown)
        assert [row.status for row in node.rows("SELECT status FROM jobs")] == ["analyzed"] * 3
        (report,) = pacs.results("cad-sr")
        sources = [
            seg.ReferencedSeriesSequence[0].ReferencedInstanceSequence[0] for seg in pacs.results("seg")
        ]
        assert [source.ReferencedSOPInstanceUID for source in sources] == [
            shown.SOPInstanceUID,
            alone.SOPInstanceUID,
        ]
        assert evidence(report) == {shown.SOPInstanceUID, alone.SOPInstanceUID}
