"""Nothing that a destination does to one result, or to one kind, holds up another."""

import json
import time
from datetime import timedelta
from email.utils import format_datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import pytest
from pynetdicom import evt

from node.analysis.results.classes import SOP_CLASSES
from node.dicom.network import association
from node.flow.deliver.channel import BusyError, NotNowError
from node.flow.deliver.courier import Courier
from node.flow.deliver.line import BATCH
from node.flow.deliver.stow import stow_channel
from node.records import Priority, ResultKind
from node.settings.peers import Destination
from node.state.database.transaction import utc_now
from tests.support.books import Books
from tests.support.needs import wait_for
from tests.support.peers import Pacs

SEG, REPORT = ResultKind.SEG, ResultKind.CAD_SR
FAULTS = {"hangs up": lambda event: event.assoc.abort() or 0xC000, "no room": lambda event: 0xA700}


@pytest.fixture
def site(tmp_path, database_url):
    with Pacs() as pacs, Books(tmp_path, database_url, pacs.destination()) as books:
        yield (
            books,
            pacs,
            Courier(books.settings, books.database, books.store, books.settings.destinations[0]),
        )


def statuses(books):
    return [status for (status,) in books.rows("SELECT status FROM deliveries ORDER BY id")]


def work_without_pause(courier):
    for _ in range(100):
        if courier.work():
            return
    pytest.fail("the courier never rests")


@pytest.mark.parametrize("fault", FAULTS)
def test_a_kind_that_is_put_off_costs_the_others_no_pause(site, fault, caplog):
    books, pacs, courier = site
    pacs.answer = lambda e: FAULTS[fault](e) if e.request.AffectedSOPClassUID == SOP_CLASSES[SEG] else 0
    for _ in range(6):
        books.add(status="pending", priority=Priority.HIGH)
        books.add(kind=REPORT, status="pending", priority=Priority.LOW)
    work_without_pause(courier)
    assert statuses(books)[1::2] == ["delivered"] * 6 and "delivered" not in statuses(books)[::2]
    assert "pacs did not take result 1, a seg of study 1" in caplog.text
    assert not books.rows("SELECT 1 FROM audit_events WHERE action = 'destination.failing'")
    pacs.answer = lambda event: 0
    courier.hurry.set()
    work_without_pause(courier)
    assert statuses(books) == ["delivered"] * 12


def test_a_long_row_of_one_kind_does_not_jam_a_pacs_that_rejects_associations_it_has_no_use_for(tmp_path):
    def reject_if_useless(event):
        proposed = event.assoc.requestor.primitive.presentation_context_definition_list
        if SOP_CLASSES[REPORT] not in [each.abstract_syntax for each in proposed]:
            event.assoc.acse.send_reject(1, 1, 1)
            event.assoc.kill()

    pacs = Pacs(classes=[SOP_CLASSES[REPORT]])
    pacs.handlers.append((evt.EVT_REQUESTED, reject_if_useless))
    with pacs, Books(tmp_path, None, pacs.destination()) as books:
        for kind in [*[SEG] * BATCH, REPORT]:
            books.add(kind=kind, status="pending")
        work_without_pause(
            Courier(books.settings, books.database, books.store, books.settings.destinations[0])
        )
        assert statuses(books) == [*["refused"] * BATCH, "delivered"]


def test_a_result_that_is_put_off_again_and_again_shows_as_refused(site):
    books, pacs, courier = site
    books.add(status="pending")
    pacs.answer = FAULTS["hangs up"]
    for _ in range(3):
        courier.hurry.set()
        courier.work()
    assert books.rows("SELECT status, answer FROM deliveries") == [
        ("refused", "The peer broke off, or did not answer in time")
    ]


def test_a_destination_that_puts_off_every_kind_is_failing_and_is_only_sampled(site):
    books, pacs, courier = site
    for kind in (SEG, REPORT) * 8:
        books.add(kind=kind, status="pending")
    pacs.answer = FAULTS["no room"]
    work_without_pause(courier)
    pacs.offered.clear()
    courier.hurry.set()
    wait_for(courier.work)
    assert len(pacs.offered) <= 2 * 8 and set(statuses(books)) == {"pending"}
    assert books.rows("SELECT name FROM destination_states WHERE failing_since IS NOT NULL") == [("pacs",)]


def test_a_slow_round_of_failures_is_followed_by_a_pause(site):
    books, pacs, courier = site
    books.add(status="pending")
    pacs.answer = FAULTS["no room"]
    work_without_pause(courier)
    pacs.answer = lambda event: time.sleep(1.2) or FAULTS["no room"](event)
    pacs.offered.clear()
    courier.hurry.set()
    work_without_pause(courier)
    assert len(pacs.offered) == 1


@pytest.mark.parametrize("where", ["new_entity", "status_code"])
def test_nothing_that_a_library_raises_ends_the_courier(site, monkeypatch, where, caplog):
    books, _, courier = site
    books.add(status="pending")

    def stumble(*_):
        raise KeyError("Secret^Name")

    with monkeypatch.context() as patch:
        patch.setattr(association, where, stumble)
        courier.work()
    assert "unexpected KeyError" in caplog.text and "Secret" not in caplog.text
    courier.hurry.set()
    work_without_pause(courier)
    assert statuses(books) == ["delivered"]


@pytest.fixture
def web():
    """A STOW-RS server that gives its `answer`: a status, headers and a body. None hangs up.

    A function chooses one for each request.
    """

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            request = self.rfile.read(int(self.headers["Content-Length"]))
            server.requests += 1
            if answer := server.answer(request) if callable(server.answer) else server.answer:
                status, headers, body = answer
                self.send_response_only(status)
                for header in headers.items():
                    self.send_header(*header)
                self.end_headers()
                self.wfile.write(json.dumps(body).encode())

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests, server.section = 0, {"name": "pacs", "url": f"http://127.0.0.1:{server.server_port}"}
        Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


def offer(web, answer):
    web.answer = answer
    with stow_channel(Destination(**web.section)) as send:
        return send(SOP_CLASSES[SEG], b"a file")


@pytest.mark.parametrize("reason", [0xB00F, 0xB000, 0x0107, 0x0001, 0x0000, 0x0110, 0xC000, 0x0111])
def test_of_the_failed_objects_only_one_that_is_already_there_is_delivered(web, reason):
    body = {"00081198": {"Value": [{"00081197": {"Value": [reason]}}]}}
    assert offer(web, (202, {}, body)).taken == (reason == 0x0111)


@pytest.mark.parametrize("answer", [None, (503, {}, {}), (502, {"Retry-After": "soon"}, {})])
def test_a_web_server_that_stumbles_on_one_result_is_offered_the_next(web, answer):
    with pytest.raises(NotNowError):
        offer(web, answer)


def test_a_kind_that_a_web_server_forbids_costs_the_others_no_pause(web, tmp_path):
    receipt = (200, {}, {"00081199": {"Value": [{}]}})
    web.answer = lambda request: (403, {}, {}) if SOP_CLASSES[SEG].encode() in request else receipt
    with Books(tmp_path, None, web.section) as books:
        for kind in (SEG, SEG, REPORT) * 2:
            books.add(kind=kind, status="pending")
        work_without_pause(
            Courier(books.settings, books.database, books.store, books.settings.destinations[0])
        )
        assert statuses(books)[2::3] == ["delivered"] * 2
        assert not books.rows("SELECT 1 FROM audit_events WHERE action = 'destination.failing'")


def test_retry_after_may_be_a_date_and_has_a_limit(web):
    in_a_while = format_datetime(utc_now() + timedelta(seconds=300), usegmt=True)
    for value, seconds in [(in_a_while, 300), ("86400", 600)]:
        with pytest.raises(BusyError) as caught:
            offer(web, (503, {"Retry-After": value}, {}))
        assert seconds - 60 < caught.value.seconds <= seconds


def test_the_courier_stays_away_as_long_as_it_is_told(web, tmp_path):
    web.answer = (429, {"Retry-After": "120"}, {})
    with Books(tmp_path, None, web.section) as books:
        books.add(status="pending"), books.add(status="pending")
        courier = Courier(books.settings, books.database, books.store, books.settings.destinations[0])
        assert courier.work() > 60
        time.sleep(1.1)
        assert courier.work() > 60 and web.requests == 1
