"""The node between real programs: DCMTK as the modality, and Orthanc as the PACS."""

import json
import os
import subprocess
from collections import Counter
from io import BytesIO

import numpy as np
import pytest
from pydicom import dcmread, uid

from node.cli.demo.ports import free_port
from node.dicom.deflate import inflated
from pipeline.outlines import fill_outline
from tests.support.dicom_files import to_bytes, wrap_picture
from tests.support.needs import MAMMONODE, need_dicomweb_plugin, need_program, wait_for
from tests.support.node import Node
from tests.support.orthanc import run_orthanc
from tests.support.readback import BREAST, CALCIFICATION, CLUSTER, MUSCLE, masks_in, shapes_in
from tests.support.studies import new_study, one_view
from tests.support.validators import iod_errors

pytestmark = pytest.mark.slow


def storescu(node, *files, options=()):
    command = [
        need_program("storescu"),
        "-R",
        "-aec",
        "MAMMONODE",
        *options,
        "127.0.0.1",
        str(node.port),
        *files,
    ]
    subprocess.run(command, check=True, env=os.environ | {"TCP_NODELAY": "1"})


def destination(orthanc, **more):
    return {"name": "pacs", "ae_title": "PACS", "host": "127.0.0.1", "port": orthanc.dicom_port, **more}


def inbreast_study(data, folder):
    """The first training patient with four views and a labelled cluster."""
    labels = [json.loads(line) for line in (data / "labels.jsonl").read_text().splitlines()]
    labels = [label for label in labels if label["set"] == "inbreast" and label["split"] == "train"]
    views = Counter(label["patient"] for label in labels)
    patient = next(label["patient"] for label in labels if label["clusters"] and views[label["patient"]] == 4)
    files = []
    for label in (label for label in labels if label["patient"] == patient):
        files.append(folder / f"{label['side']}{label['view']}.dcm")
        image = wrap_picture(data / label["file"], label["side"], label["view"], label["spacing_mm"])
        files[-1].write_bytes(to_bytes(image))
    return files


def is_same_outline(closed, given):
    """A report may start at another vertex, and holds 32-bit numbers."""
    if closed is None or given is None:
        return closed is None and given is None
    turns = (np.roll(closed[:-1], start, axis=0) for start in range(len(given)))
    return len(closed) == len(given) + 1 and any(
        np.allclose(turn, given, rtol=0, atol=0.01) for turn in turns
    )


def assert_shows(results, source, line):
    """The masks and coordinates in the results are those of `analyze --json`."""
    image, shape = source.SOPInstanceUID, (source.Rows, source.Columns)
    marks = [cluster for cluster in line["clusters"] if cluster["marked"]]
    reports = [result for result in results if result.Modality == "SR"]
    assert len(reports) == 2
    for shapes in (shapes_in(report)[image] for report in reports):
        assert is_same_outline(shapes.breast, line["breast"])
        assert is_same_outline(shapes.pectoral, line["pectoral"])
        for (outline, specks), mark in zip(shapes.clusters, marks, strict=True):
            assert is_same_outline(outline, mark["outline"])
            assert np.allclose(specks, [(each["x"], each["y"]) for each in mark["calcifications"]], atol=0.01)
    (seg,) = [
        each for each in results if each.Modality == "SEG" and image in str(each.ReferencedSeriesSequence[0])
    ]
    masks = masks_in(seg)
    assert np.array_equal(masks[BREAST], fill_outline(line["breast"], shape))
    assert np.array_equal(masks.get(MUSCLE, np.zeros(shape, bool)), fill_outline(line["pectoral"], shape))
    in_marks = [speck for mark in marks for speck in mark["calcifications"]]
    for speck in line["calcifications"]:
        assert masks[CLUSTER if speck in in_marks else CALCIFICATION][round(speck["y"]), round(speck["x"])]


def test_real_mammograms_come_back_as_analyze_gives_them(tmp_path, data, database_url):
    ge, inbreast = data / "dicom" / "ge_essential_rmlo_presentation.dcm", inbreast_study(data, tmp_path)
    with (
        run_orthanc(tmp_path / "orthanc") as orthanc,
        Node(tmp_path, database=database_url, destinations=[destination(orthanc)]) as node,
    ):
        storescu(node, ge, options=["-xs"])
        storescu(node, *inbreast)
        node.wait_until_idle()
        files = orthanc.instances()
    analysis = subprocess.run(
        [*MAMMONODE, "analyze", "--json", ge, *inbreast], capture_output=True, check=True
    )
    lines = [json.loads(line) for line in analysis.stdout.splitlines()]
    assert sum(cluster["marked"] for line in lines for cluster in line["clusters"]) >= 2
    assert len(files) == 5 + 2 + 2
    assert [error for file in files for error in iod_errors(file)] == []
    results = [dcmread(BytesIO(file)) for file in files]
    for line in lines:
        source = dcmread(line["file"], stop_before_pixels=True)
        own = [result for result in results if result.StudyInstanceUID == source.StudyInstanceUID]
        assert {(result.PatientID, str(result.PatientName)) for result in own} == {
            (source.PatientID, str(source.PatientName))
        }
        assert_shows(own, source, line)


def test_every_vendor_file_is_acknowledged_and_gets_its_outcome(tmp_path, data):
    files = sorted((data / "dicom").glob("*.dcm"))
    syntaxes = {
        uid.JPEGLosslessSV1: "-xs",
        uid.JPEG2000Lossless: "-xv",
        uid.JPEG2000: "-xw",
        uid.JPEGExtended12Bit: "-xx",
    }
    with Node(tmp_path) as node:
        for file in files:
            option = syntaxes.get(dcmread(file, stop_before_pixels=True).file_meta.TransferSyntaxUID)
            storescu(node, file, options=[option] if option else [])
        node.wait_until_idle()
        jobs = [json.loads(line) for line in node.cli("jobs", "--json").stdout.splitlines()]
        assert not node.rows("SELECT report_error FROM studies WHERE report_error IS NOT NULL")
    assert {
        file.name: (job["status"], bool(job["reason"])) for file, job in zip(files, jobs, strict=True)
    } == {file.name: ("analyzed", False) if "essential" in file.name else ("skipped", True) for file in files}


def test_results_go_out_by_stow_rs(tmp_path):
    with run_orthanc(tmp_path / "orthanc", Plugins=[need_dicomweb_plugin()]) as orthanc:
        destinations = [
            {"name": "web", "url": f"{orthanc.url}/dicom-web"},
            {"name": "wrong", "url": orthanc.url + "/no"},
        ]
        with Node(tmp_path, destinations=destinations) as node:
            node.send(one_view())
            wait_for(lambda: len(node.rows("SELECT 1 FROM deliveries WHERE status = 'delivered'")) == 3)
            assert set(orthanc.instances()) == {
                inflated(file.read_bytes()) for file in node.folder.glob("data/results/*/*")
            }
            assert node.rows("SELECT DISTINCT destination FROM deliveries WHERE status = 'pending'") == [
                ("wrong",)
            ]
            check = node.cli("check").stdout
            assert "ok     web" in check and "FAULT  wrong: HTTP 404" in check


@pytest.fixture
def linked(tmp_path):
    """A node and an Orthanc that know each other."""
    port = free_port()
    with run_orthanc(
        tmp_path / "orthanc", DicomModalities={"cad": ["MAMMONODE", "127.0.0.1", port]}
    ) as orthanc:
        senders = [{"ae_title": title, "address": "127.0.0.1"} for title in ("PACS", "MODALITY")]
        destinations = [destination(orthanc, commitment=True)]
        with Node(tmp_path, dicom={"port": port}, senders=senders, destinations=destinations) as node:
            yield node, orthanc


def test_what_the_archive_does_not_commit_to_is_sent_again(linked):
    node, orthanc = linked

    def all_committed():
        return [row.commitment for row in node.rows("SELECT commitment FROM deliveries")] == ["committed"] * 3

    node.send(one_view())
    wait_for(all_committed)
    assert node.stop() == 0
    # As if the node had stopped before it asked, and the archive had lost a result meanwhile.
    orthanc.http.delete(f"/instances/{orthanc.http.get('/instances').json()[0]}")
    with node.database.write() as transaction:
        transaction.connection.exec_driver_sql(
            "UPDATE deliveries SET commitment = 'awaited', commitment_asked_at = NULL"
        )
    node.start()
    wait_for(all_committed)
    assert len(orthanc.instances()) == 3
    (refusal,) = node.rows("SELECT detail FROM audit_events WHERE action = 'delivery.refused'")
    assert "Storage commitment failed with 0x0112" in refusal.detail


def test_pull_fetches_at_low_priority_and_sends_results_only_if_asked(linked):
    node, orthanc = linked
    studies = [
        new_study([("L", "CC"), ("R", "CC")], StudyDate=day) for day in ("20240301", "20240302", "20240304")
    ]
    for study in studies:
        for image in study:
            orthanc.http.post("/instances", content=to_bytes(image)).raise_for_status()
    first = node.cli("pull", "--accession", studies[0][0].AccessionNumber, "--send")
    assert (first.returncode, "found: 1; fetched: 1" in first.stdout) == (0, True), first.stderr
    second = node.cli("pull", "--since", "2024-02-28", "--until", "2024-03-03")
    assert "found: 2; fetched: 1; failed: 0; already here: 1" in second.stdout
    third = node.cli("pull", "--accession", "NONE")
    assert (third.returncode, "no study with the accession number NONE" in third.stderr) == (1, True)
    assert "found: 1; fetched: 1" in node.cli("pull", "--patient", studies[2][0].PatientID).stdout
    node.send(live := one_view())
    node.wait_until_idle()
    jobs = node.rows("SELECT priority, status FROM jobs ORDER BY image_id")
    assert jobs == [(2, "analyzed")] * 6 + [(1, "analyzed")]
    held = [dcmread(BytesIO(file)) for file in orthanc.instances()]
    assert {each.StudyInstanceUID for each in held if each.Modality != "MG"} == {
        studies[0][0].StudyInstanceUID,
        live.StudyInstanceUID,
    }
    assert len(node.rows("SELECT 1 FROM results WHERE kind = 'cad-sr'")) == 4
