"""Storage commitment with archives that are late, picky, silent or rude."""

from datetime import timedelta

import pytest
from pydicom import Dataset
from pynetdicom import AE, build_context, build_role

from node.dicom.network.association import Association
from node.dicom.network.commitment import CommitmentReport
from node.dicom.network.services import COMMITMENT, COMMITMENT_INSTANCE
from node.flow.deliver.commitment import record_commitment
from node.flow.deliver.courier import Courier
from node.state.database.tables import deliveries, results, studies
from node.state.database.transaction import utc_now
from tests.support.archive import SilentArchive
from tests.support.books import Books
from tests.support.needs import wait_for
from tests.support.node import Node
from tests.support.peers import modality
from tests.support.studies import one_view


@pytest.fixture
def archive():
    with SilentArchive() as pacs:
        yield pacs


@pytest.fixture
def books(tmp_path, database_url, archive):
    with Books(tmp_path, database_url, archive.destination(commitment=True)) as books:
        books.add(status="pending")
        yield books


def new_courier(books):
    return Courier(books.settings, books.database, books.store, books.settings.destinations[0])


def report(books, request, reason=None, transaction_uid=None):
    uid = request.ReferencedSOPSequence[0].ReferencedSOPInstanceUID
    answer = {"safe": set(), "lost": {uid: reason}} if reason else {"safe": {uid}, "lost": {}}
    sent = CommitmentReport(peer="OTHER", transaction_uid=transaction_uid or request.TransactionUID, **answer)
    return record_commitment(books.settings, books.database, sent)


def state(books):
    return books.rows("SELECT status, commitment FROM deliveries ORDER BY id")[0]


def test_a_late_report_counts_and_a_made_up_one_does_not(books, archive):
    new_courier(books).work()
    with books.database.write() as transaction:
        transaction.update(deliveries, 1, commitment_asked_at=utc_now() - timedelta(minutes=11))
    new_courier(books).work()
    first, second = archive.requests
    assert first.TransactionUID != second.TransactionUID and first.TransactionUID.is_valid
    assert not report(books, first, transaction_uid="2.25.1.2") and state(books) == ("delivered", "awaited")
    assert report(books, first) and state(books) == ("delivered", "committed")
    assert report(books, second)


@pytest.mark.parametrize(
    ("reason", "after", "copies"),
    [(0x0122, "declined", 1), (0x0119, "declined", 1), (0x0213, "awaited", 1), (0x0112, "awaited", 2)],
)
def test_only_what_sending_again_can_mend_is_sent_again(books, archive, reason, after, copies):
    new_courier(books).work()
    assert report(books, archive.requests[0], reason)
    new_courier(books).work()
    assert (state(books), len(archive.files)) == (("delivered", after), copies)


@pytest.mark.parametrize(
    ("table", "column", "status"), [(results, "recalled_at", "delivered"), (studies, "held_since", "held")]
)
def test_a_lost_result_that_is_recalled_or_held_is_not_sent_again(books, archive, table, column, status):
    new_courier(books).work()
    with books.database.write() as transaction:
        transaction.update(table, 1, **{column: transaction.now})
    report(books, archive.requests[0], 0x0112)
    new_courier(books).work()
    assert (state(books), len(archive.files)) == ((status, None), 1)


def test_a_result_that_the_archive_keeps_losing_is_not_resent_without_rest(books, archive):
    for _ in range(6):
        new_courier(books).work()
        report(books, archive.requests[-1], 0x0112)
    assert (state(books), len(archive.files)) == (("refused", None), 4)


def test_an_abort_before_the_request_holds_up_nothing(books, archive, monkeypatch, caplog):
    ask = Association.request_commitment

    def abort_first(ours, *arguments):
        for theirs in archive.server.active_associations:
            theirs.abort()
        wait_for(lambda: ours._association.is_aborted)
        return ask(ours, *arguments)

    courier = new_courier(books)
    with monkeypatch.context() as patch:
        patch.setattr(Association, "request_commitment", abort_first)
        courier.work()
        books.add(status="pending")
        courier.work()
    assert len(archive.files) == 2 and "Cannot ask pacs for storage commitment" in caplog.text
    wait_for(lambda: courier.work() and archive.requests)
    assert len(archive.requests[0].ReferencedSOPSequence) == 2


def test_commitment_is_asked_for_beside_a_result_that_the_archive_hangs_up_on(books, archive):
    books.add(status="pending")
    archive.answer = lambda event: (event.assoc.abort() or 0xC000) if len(archive.offered) > 1 else 0
    new_courier(books).work()
    assert len(archive.requests[0].ReferencedSOPSequence) == 1


@pytest.mark.slow
def test_another_title_of_the_archive_may_report_and_nothing_else(tmp_path, archive):
    senders = [{"ae_title": title, "address": "127.0.0.1"} for title in ("PACS", "MODALITY")]
    with Node(
        tmp_path, senders=senders, destinations=[archive.destination(commitment=True, results="seg")]
    ) as node:
        node.send(one_view())
        request, answer = wait_for(lambda: archive.requests)[0], Dataset()
        answer.TransactionUID, answer.ReferencedSOPSequence = (
            request.TransactionUID,
            request.ReferencedSOPSequence,
        )
        link = AE("PACS_COMMIT").associate(
            "127.0.0.1",
            node.port,
            [build_context(COMMITMENT)],
            "MAMMONODE",
            ext_neg=[build_role(COMMITMENT, scp_role=True)],
        )
        assert link.send_n_event_report(answer, 1, COMMITMENT, COMMITMENT_INSTANCE)[0].Status == 0
        link.release()
        assert node.rows("SELECT commitment FROM deliveries") == [("committed",)]
        with modality(node.port, [one_view()], calling="PACS_COMMIT") as stranger:
            assert stranger.is_rejected
