"""The DICOM port, under what peers and networks really do."""

import json
import socket
import ssl
import struct
import subprocess
import time
from contextlib import ExitStack

import pytest
from pydicom import uid
from pynetdicom import AE, ALL_TRANSFER_SYNTAXES, build_context

from node.dicom.network.listener import GREETING_SECONDS
from node.dicom.network.tls import tls_context
from node.settings.base import Tls
from tests.support.certificates import Authority
from tests.support.needs import need_program, wait_for
from tests.support.node import Node
from tests.support.peers import Pacs, modality, send
from tests.support.relay import relay
from tests.support.studies import one_view

MAMMOGRAM = uid.DigitalMammographyXRayImageStorageForPresentation


@pytest.fixture(scope="module")
def node(tmp_path_factory):
    limits = {"max_object_mb": 4, "max_associations": 5, "timeout_seconds": 4}
    with Node(tmp_path_factory.mktemp("listener"), dicom=limits) as node:
        yield node
        assert "Traceback" not in node.log


def echoes(port, **options):
    with modality(port, **options) as association:
        return association.is_established and association.send_c_echo().get("Status") == 0


def count(node, table):
    return node.rows(f"SELECT count(*) FROM {table}")[0][0]


def test_health_checks_use_up_no_association(node):
    with ExitStack() as silent:
        for _ in range(10):
            socket.create_connection(("127.0.0.1", node.port)).close()
            silent.enter_context(socket.create_connection(("127.0.0.1", node.port)))
        assert echoes(node.port)


def test_past_the_limit_an_association_is_told_to_try_later(node):
    with ExitStack() as held:
        associations = [held.enter_context(modality(node.port)) for _ in range(6)]
        assert associations[-1].is_rejected and associations[-1].acceptor.primitive.result == 2
    wait_for(lambda: "too many associations" in node.log)
    wait_for(lambda: echoes(node.port))


@pytest.mark.parametrize(
    ("sop_class", "proposed", "chosen"),
    [
        (MAMMOGRAM, ALL_TRANSFER_SYNTAXES, uid.ExplicitVRLittleEndian),
        (
            MAMMOGRAM,
            [uid.JPEGBaseline8Bit, uid.JPEG2000, uid.ImplicitVRLittleEndian],
            uid.ImplicitVRLittleEndian,
        ),
        (MAMMOGRAM, [uid.JPEGLSNearLossless, uid.JPEGLSLossless], uid.JPEGLSLossless),
        (MAMMOGRAM, [uid.JPEGLosslessSV1, uid.ExplicitVRLittleEndian], uid.JPEGLosslessSV1),
        (MAMMOGRAM, [uid.JPEGExtended12Bit], uid.JPEGExtended12Bit),
        ("1.2.3.4.5.999", [uid.ImplicitVRLittleEndian], uid.ImplicitVRLittleEndian),
    ],
)
def test_everything_is_accepted_and_lossless_wins(node, sop_class, proposed, chosen):
    association = AE().associate("127.0.0.1", node.port, [build_context(sop_class, proposed)])
    accepted = [context.transfer_syntax for context in association.accepted_contexts]
    association.release()
    assert accepted == [[chosen]]


def test_an_object_over_the_limit_is_refused_and_the_next_is_taken(node):
    large, before = one_view(), count(node, "images")
    large.PixelData = bytes(5 << 20)
    assert node.send(large, one_view()) == [0xC000, 0]
    assert count(node, "images") == before + 1


def test_a_cut_transfer_leaves_nothing_behind(node):
    node.wait_until_idle()
    before = count(node, "images")
    with relay(node.port, cut_after=500_000) as port:
        assert send(port, [one_view()]) == [None]
    wait_for(lambda: not list(node.settings.data_dir.glob("incoming/*")))
    assert count(node, "images") == before


@pytest.mark.parametrize(
    "noise",
    [b"GET / HTTP/1.1\r\n\r\n", struct.pack(">BBL", 1, 0, 0xFFFFFFF0), struct.pack(">BBL", 4, 0, 2) + b"ab"],
    ids=["HTTP", "a 4 GB request", "data before a request"],
)
def test_what_is_not_dicom_is_dropped_at_once(node, noise):
    with socket.create_connection(("127.0.0.1", node.port), timeout=3) as connection:
        connection.sendall(noise)
        assert connection.recv(1) == b"\x07"  # A-ABORT
    assert echoes(node.port)


@pytest.mark.slow
def test_a_sender_that_stalls_inside_a_pdu_is_dropped(node):
    with socket.create_connection(("127.0.0.1", node.port), timeout=15) as connection:
        connection.sendall(struct.pack(">BBL", 1, 0, 200) + b"a")
        assert connection.recv(1) == b""


@pytest.mark.filterwarnings("ignore")
def test_no_uid_or_ae_title_becomes_a_path_and_odd_text_loses_no_image(site):
    node, _ = site
    image = one_view(
        SOPInstanceUID="../../escape", StudyInstanceUID="../..", PatientID="SECRET\0" + "x" * 9000
    )
    assert node.send(image, calling="../../etc") == [0]
    node.wait_until_idle()
    (row,) = node.rows("SELECT file_key FROM images WHERE sender = '../../etc'")
    assert row.file_key.startswith("images/") and ".." not in row.file_key
    assert not list(node.folder.parent.rglob("*escape*"))


def test_only_the_owner_can_read_the_data(node):
    node.send(one_view())
    node.wait_until_idle()
    modes = {
        path: path.stat().st_mode & 0o077
        for path in [node.settings.data_dir, *node.settings.data_dir.rglob("*")]
    }
    assert len(modes) > 8 and not any(modes.values())


def test_check_names_a_port_that_another_program_holds(node, tmp_path):
    assert node.cli("check").returncode == 0
    check = Node(tmp_path, dicom={"port": node.port}).cli("check")
    assert check.returncode == 1 and f"FAULT  dicom: cannot listen on 127.0.0.1:{node.port}" in check.stdout


def test_a_node_that_has_lost_its_database_setting_makes_no_empty_one(node, tmp_path):
    confused = Node(tmp_path, store=str(node.settings.data_dir))
    assert "holds the images of another database" in confused.cli("serve").stderr
    assert confused.cli("jobs").returncode == 2


@pytest.mark.slow
@pytest.mark.parametrize("console", [True, False])
def test_health_tells_a_running_node_from_a_stopped_one(tmp_path, console):
    with Node(tmp_path, roles="receive", web={"enabled": console}) as node:
        wait_for(lambda: node.cli("health").stdout == "ok\n")
        (node.settings.data_dir / "incoming").rename(node.settings.data_dir / "away")
        wait_for(lambda: node.cli("health").stdout.startswith("not well: The store is out of reach"))
        assert node.stop() == 0
        assert node.cli("health").returncode == 1


def test_a_second_node_on_the_same_folder_is_refused(node):
    second = node.cli("serve")
    assert second.returncode == 2 and "already running" in second.stderr
    assert echoes(node.port)


@pytest.mark.slow
def test_strangers_are_refused_and_a_flood_is_audited_in_few_rows(tmp_path):
    senders = [
        {"ae_title": "MODALITY", "address": "127.0.0.1"},
        {"ae_title": "FAR", "address": "127.0.1.0/24"},
    ]
    with Node(tmp_path, senders=senders, roles="receive") as node:
        assert echoes(node.port)
        assert echoes(node.port, calling="FAR", bind_address=("127.0.1.9", 0))
        assert not echoes(node.port, calling="FAR")
        assert not echoes(node.port, called="OTHER")
        assert not echoes(node.port, bind_address=("127.0.2.1", 0))
        for number in range(200):
            socket.create_connection(
                ("127.0.0.1", node.port), source_address=(f"127.0.3.{number + 1}", 0)
            ).close()
        assert echoes(node.port)
        assert node.stop() == 0
        details = [
            row.detail for row in node.rows("SELECT detail FROM audit_events WHERE action = 'peer.refused'")
        ]
        assert len(details) <= 22 and '"FAR"' in details[0]
        assert sum(json.loads(detail)["count"] for detail in details) == 203


@pytest.mark.slow
def test_tls_both_ways_with_a_silent_client_and_strangers(tmp_path):
    authority, stranger = Authority(tmp_path / "ours"), Authority(tmp_path / "theirs")
    own, unit, archive = (authority.issue(name) for name in ("node", "unit", "pacs"))

    def context(files, *, server=False):
        return tls_context(Tls(**files), server=server)

    def client(files):
        return {"tls_args": (context(files), "127.0.0.1")}

    with (
        Pacs(ssl_context=context(archive, server=True)) as pacs,
        Pacs(ssl_context=context(stranger.issue("impostor") | {"ca": own["ca"]}, server=True)) as impostor,
        Node(
            tmp_path,
            dicom={"tls": own},
            destinations=[pacs.destination(tls=own), impostor.destination("impostor", tls=own)],
        ) as node,
        socket.create_connection(("127.0.0.1", node.port), timeout=GREETING_SECONDS + 10) as silent,
    ):
        silent.sendall(b"\x16")
        started = time.monotonic()
        assert echoes(node.port, **client(unit))
        assert time.monotonic() - started < GREETING_SECONDS
        anonymous = ssl.create_default_context(cafile=own["ca"])
        assert not echoes(node.port)
        assert not echoes(node.port, tls_args=(anonymous, "127.0.0.1"))
        assert not echoes(node.port, **client(stranger.issue("unit") | {"ca": own["ca"]}))
        one_view().save_as(tmp_path / "a.dcm")
        tls = ["+tls", unit["key"], unit["certificate"], "+cf", unit["ca"]]
        subprocess.run(
            [need_program("storescu"), *tls, "127.0.0.1", str(node.port), tmp_path / "a.dcm"], check=True
        )
        wait_for(lambda: len(pacs.files) == 3)
        wait_for(lambda: "certificate verify failed" in node.log)  # its courier keeps its own pace
        assert not impostor.offered
        assert silent.recv(1) == b""


@pytest.mark.parametrize("other", [uid.JPEGLosslessSV1, uid.JPEG2000Lossless, uid.JPEGBaseline8Bit])
def test_an_echo_that_also_proposes_a_compressed_syntax_is_answered(node, other):
    for syntaxes in ([other, uid.ImplicitVRLittleEndian], [uid.ImplicitVRLittleEndian, other]):
        association = AE().associate("127.0.0.1", node.port, [build_context("1.2.840.10008.1.1", syntaxes)])
        assert association.is_established and association.send_c_echo().Status == 0
        association.release()


def answer_to(port, calling, called=b"MAMMONODE", version=b"UNIT_1"):
    """How a request for verification with these very bytes is answered."""

    def item(kind, value):
        return struct.pack(">BxH", kind, len(value)) + value

    context = bytes([1, 0, 0, 0]) + item(0x30, b"1.2.840.10008.1.1") + item(0x40, b"1.2.840.10008.1.2")
    user = item(0x51, struct.pack(">L", 16384)) + item(0x52, b"1.2.3") + item(0x55, version)
    body = struct.pack(">H2x16s16s32x", 1, called, calling)  # which pads the titles with NULs
    body += item(0x10, b"1.2.840.10008.3.1.1.1") + item(0x20, context) + item(0x50, user)
    with socket.create_connection(("127.0.0.1", port), timeout=30) as connection:
        connection.sendall(struct.pack(">BxL", 1, len(body)) + body)
        return {2: "accepted", 3: "rejected", 7: "aborted"}[connection.recv(1)[0]]


@pytest.mark.slow
def test_padding_of_a_title_does_not_count_and_every_refusal_is_on_record(tmp_path):
    with Node(tmp_path, senders={"ae_title": "UNIT", "address": "127.0.0.1"}, roles="receive") as node:
        for title in (b"UNIT", b"  UNIT ", b"UNIT\0\xcd\xcd\xcd"):
            assert answer_to(node.port, title) == "accepted"
        assert answer_to(node.port, b"UNIT", version=b"UNIT_1\0\0") == "accepted"
        for titles in [(b" " * 16,), (b"",), (b"R\xd6NTGEN",), (b"UNIT", b"")]:
            assert answer_to(node.port, *titles) == "rejected"
        assert answer_to(node.port, b"UNIT", version=b"\xff" * 40) == "aborted"
        assert node.stop() == 0
        rows = node.rows("SELECT detail FROM audit_events WHERE action = 'peer.refused'")
        assert {(each["ae_title"], each["reason"]) for each in (json.loads(row.detail) for row in rows)} == {
            ("", "its AE title is blank"),
            ("R?NTGEN", "no sender has this AE title at this address"),
            ("UNIT", "it did not call MAMMONODE"),
            ("", "its association request cannot be read"),
        }
        assert "its AE title is blank" in node.log
