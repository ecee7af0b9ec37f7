"""Results reach each destination, whatever it answers in between."""

import threading
import time

import pytest
from pydicom.uid import ImplicitVRLittleEndian, JPEGLosslessSV1

from node.analysis.image import analyze_dicom
from node.analysis.results.classes import SOP_CLASSES
from node.flow.deliver.cstore import cstore_channel
from node.operate.actions import act
from node.records import Action, AnalysisOptions, ResultKind
from node.settings.peers import Destination
from tests.support.dicom_files import to_bytes
from tests.support.needs import wait_for
from tests.support.node import Node
from tests.support.peers import Pacs
from tests.support.readback import read
from tests.support.studies import one_view


def deliveries(node, image):
    return node.rows(
        "SELECT kind, destination, status, answer, attempts FROM deliveries JOIN results ON results.id = result_id"
        " JOIN studies ON studies.id = study_id WHERE study_uid = :uid ORDER BY deliveries.id",
        uid=image.StudyInstanceUID,
    )


@pytest.fixture
def moody(site):
    node, pacs = site
    pacs.offered.clear()
    yield node, pacs
    pacs.answer = lambda event: 0


@pytest.mark.parametrize("status", [0xB000, 0xB007, 0x0111])
def test_a_warning_or_already_stored_counts_as_taken(moody, status):
    node, pacs = moody
    pacs.answer = lambda event: status
    node.send(image := one_view())
    node.wait_until_idle()
    assert [(row.status, row.answer[:6]) for row in deliveries(node, image)] == [
        ("delivered", f"0x{status:04X}")
    ] * 3


@pytest.mark.slow
@pytest.mark.parametrize(("status", "shown"), [(0xA700, "pending"), (0xA900, "refused"), (0xC000, "refused")])
def test_a_failure_is_never_counted_as_sent_and_the_retry_has_the_same_bytes(moody, status, shown):
    node, pacs = moody
    pacs.answer = lambda event: status
    node.send(image := one_view())
    wait_for(lambda: sum(row.attempts for row in deliveries(node, image)) >= 1)
    assert deliveries(node, image)[0].status == shown
    assert "delivered" not in {row.status for row in deliveries(node, image)}
    pacs.answer = lambda event: 0
    wait_for(lambda: [row.status for row in deliveries(node, image)] == ["delivered"] * 3)
    assert len(pacs.offered) > 3 and len(set(pacs.offered)) == 3


@pytest.mark.slow
def test_a_result_that_makes_the_pacs_break_off_holds_up_no_other(moody):
    node, pacs = moody
    pacs.answer = lambda event: (
        event.assoc.abort() if event.request.AffectedSOPClassUID == SOP_CLASSES["seg"] else 0
    )
    node.send(image := one_view())
    wait_for(lambda: [row.status for row in deliveries(node, image)] == ["refused", "delivered", "delivered"])
    (study,) = node.rows("SELECT id FROM studies WHERE study_uid = :uid", uid=image.StudyInstanceUID)
    act(node.settings, node.database, Action.CANCEL, actor="test", study_id=study.id)
    assert deliveries(node, image)[0].status == "cancelled"


@pytest.mark.slow
def test_waiting_jobs_and_results_survive_a_kill(tmp_path, database_url):
    pacs = Pacs()
    with Node(tmp_path, database=database_url, destinations=[pacs.destination()]) as node:
        node.send(one_view())
        wait_for(lambda: node.rows("SELECT 1 FROM destination_states WHERE failing_since IS NOT NULL"))
        assert "Connection refused" in node.cli("jobs").stdout
        assert node.send(one_view(), one_view()) == [0, 0]
        node.kill()
        with pacs:
            node.start().wait_until_idle()
        assert len({result.SOPInstanceUID for result in pacs.results()}) == len(pacs.files) == 9
        assert node.stop() == 0


@pytest.mark.slow
def test_a_picky_and_a_slow_destination_block_nothing(tmp_path):
    reports = [SOP_CLASSES["cad-sr"], SOP_CLASSES["measurement-sr"]]
    released = threading.Event()
    with Pacs(classes=reports, syntaxes=[ImplicitVRLittleEndian]) as picky, Pacs() as slow:
        slow.answer = lambda event: 0 if released.wait(25) else 0xA700
        destinations = [
            slow.destination("slow", results=["gsps", "seg"], seg_form="strict"),
            picky.destination("picky"),
        ]
        with Node(tmp_path, destinations=destinations) as node:
            studies = [one_view() for _ in range(8)]
            (tmp_path / "jpeg.dcm").write_bytes(to_bytes(studies[0], JPEGLosslessSV1))
            assert node.send(tmp_path / "jpeg.dcm", *studies[1:]) == [0] * 8
            wait_for(lambda: len(picky.files) == 16)
            assert not slow.files
            released.set()
            node.wait_until_idle()
            assert len(slow.files) == 16
            assert {result.file_meta.TransferSyntaxUID for result in picky.results()} == {
                ImplicitVRLittleEndian
            }
            assert {(row.destination, row.kind, row.status) for row in deliveries(node, studies[0])} == {
                *(("slow", kind, "delivered") for kind in ("gsps", "seg-strict")),
                *(("picky", kind, "delivered") for kind in ("cad-sr", "measurement-sr")),
                ("picky", "seg", "refused"),
            }
            assert (
                "To picky: 8 refused (The destination does not accept Segmentation" in node.cli("jobs").stdout
            )
            check = node.cli("check")
            assert check.returncode == 1
            assert (
                "FAULT  picky: echo succeeded; accepts cad-sr, measurement-sr. It refuses seg" in check.stdout
            )
            assert "ok     slow: echo succeeded; accepts cad-sr, capture, gsps" in check.stdout


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("character_set", "name"), [("ISO_IR 192", b"M\xfcller"), ("ISO_IR 13", b"\xd4\xcf\xc0\xde \xc0\xdb\xb3")]
)
def test_a_destination_that_takes_only_implicit_vr_gets_the_same_values(character_set, name):
    image = one_view(
        SpecificCharacterSet=character_set, PatientName="x" * len(name), PatientID="x" * len(name)
    )
    data = to_bytes(image).replace(b"x" * len(name), name, 2)
    (seg,) = analyze_dicom(data, AnalysisOptions(kinds=frozenset({ResultKind.SEG}))).results
    with (
        Pacs(syntaxes=[ImplicitVRLittleEndian]) as pacs,
        cstore_channel("NODE", Destination(**pacs.destination()), [seg.sop_class_uid]) as send,
    ):
        assert send(seg.sop_class_uid, seg.data).taken
    assert pacs.files[0].count(name) == 2
    assert pacs.results()[0].to_json() == read(seg).to_json()


@pytest.mark.slow
def test_rules_choose_destination_method_and_priority(tmp_path):
    with Pacs() as main, Pacs() as research:
        rules = [
            {"sender": "trial*", "destinations": "research", "method": "cnn-wavelet", "priority": "low"},
            {"match": {"StationName": "ROOM [2]"}, "destinations": []},
            {"destinations": ["main"]},
        ]
        with Node(
            tmp_path, destinations=[main.destination("main"), research.destination("research")], rules=rules
        ) as node:
            node.send(trial := one_view(), calling="TRIAL_7")
            node.send(one_view(StationName="Room [2]"), usual := one_view(StationName="ROOM 2"))
            node.wait_until_idle()
            assert [result.PatientID for result in main.results()] == [usual.PatientID] * 3
            assert [result.PatientID for result in research.results()] == [trial.PatientID] * 3
            rows = node.rows(
                "SELECT priority, outcome FROM jobs JOIN analyses ON id = analysis_id ORDER BY jobs.image_id"
            )
            assert [(row.priority, '"cnn-wavelet"' in row.outcome) for row in rows] == [
                (2, True),
                (1, False),
                (1, False),
            ]


@pytest.mark.slow
def test_a_silent_week_sends_nothing_even_after_it_ends(tmp_path):
    with Pacs() as pacs, Node(tmp_path, silent=True, destinations=[pacs.destination()]) as node:
        node.send(one_view())
        node.wait_until_idle()
        assert f"results are kept in {node.settings.data_dir / 'results'}" in node.log
        assert len(list(node.settings.data_dir.glob("results/*/*.dcm"))) == 3
        assert node.stop() == 0
        node.configure(silent=False)
        node.start()
        time.sleep(1)
        assert not pacs.offered
        act(node.settings, node.database, Action.RESEND, actor="test", study_id=1, destination="pacs")
        wait_for(lambda: len(pacs.files) == 3)
        (*_, change) = node.rows(
            "SELECT detail FROM audit_events WHERE action = 'settings.changed' ORDER BY id"
        )
        assert '{"silent": {"from": true, "to": false}}' in change.detail
