"""Fetches studies from a PACS by C-FIND and C-MOVE, behind today's patients."""

from collections.abc import Iterator
from datetime import date, timedelta

from pydicom import Dataset
from sqlalchemy import delete, func, select

from node.dicom.encoding import Verbatim, dataset_of
from node.dicom.network.association import Association, PeerError, associate
from node.dicom.network.services import FIND, MOVE
from node.dicom.network.statuses import is_match_or_end
from node.errors import NodeError
from node.records import Priority, Status
from node.settings.model import Settings
from node.settings.peers import Destination
from node.state.database.base import Database
from node.state.database.tables import jobs, pulls, studies

MAX_BACKLOG = 40  # pulled images that may wait for analysis; more would only fill the disk
_UNKNOWN_MOVE_DESTINATION = 0xA801


class PullError(NodeError):
    """The PACS refused the query, or did not send the whole study."""


class Archive:
    def __init__(self, settings: Settings, database: Database, peer: Destination, actor: str) -> None:
        self._ae_title, self._database, self._peer, self._actor = (
            settings.dicom.ae_title,
            database,
            peer,
            actor,
        )

    def find(self, accessions: list[str], days: list[date]) -> dict[str, str]:
        """Gives each study's UID, and the accession number or day that it was found by.

        Asks day by day, as archives cut long answers short. Checks each match, as some ignore a key.
        """
        keys = [("AccessionNumber", number) for number in accessions] or [
            ("StudyDate", f"{d:%Y%m%d}") for d in days
        ]
        found: dict[str, str] = {}
        with associate(self._ae_title, self._peer, [FIND]) as association:
            self._require(association, FIND, "C-FIND")
            for keyword, value in keys:
                query = _study_query(
                    ModalitiesInStudy="MG" if keyword == "StudyDate" else "",
                    **{keyword: Verbatim(value)},
                    **({} if value.isascii() else {"SpecificCharacterSet": "ISO_IR 192"}),
                )
                for match in _matches(association, query):
                    if str(match.get(keyword, "")).strip() == value and match.get("StudyInstanceUID"):
                        found[str(match.StudyInstanceUID)] = value
        return found

    def is_known(self, study_uid: str) -> bool:
        """Whether the node has it from a modality or from a pull that finished."""
        with self._database.read() as connection:
            received = connection.scalar(
                select(studies.c.id).where(studies.c.study_uid == study_uid).limit(1)
            )
            unfinished = connection.scalar(select(pulls.c.study_uid).where(pulls.c.study_uid == study_uid))
        return received is not None and unfinished is None

    def backlog(self) -> int:
        waiting = select(func.count()).where(jobs.c.status == Status.QUEUED, jobs.c.priority == Priority.LOW)
        with self._database.read() as connection:
            return connection.scalar(waiting) or 0

    def move(self, study_uid: str) -> None:
        with self._database.write(self._actor) as transaction:
            transaction.put(pulls, study_uid, expires_at=transaction.now + timedelta(hours=1))
            transaction.audit("operator.pull", source=self._peer.name, study_uid=study_uid)
        slow_peer = self._peer.model_copy(update={"timeout_seconds": max(self._peer.timeout_seconds, 600)})
        with associate(self._ae_title, slow_peer, [MOVE]) as association:  # it may have to fetch from tape
            self._require(association, MOVE, "C-MOVE")
            code, failed = association.move(
                _study_query(StudyInstanceUID=Verbatim(study_uid)), self._ae_title
            )
        if code == _UNKNOWN_MOVE_DESTINATION:
            raise PeerError(f"{self._peer.name} does not know {self._ae_title}; register this node there")
        if code or failed:
            raise PullError(
                f"{self._peer.name} answered 0x{code:04X}. Is the node running, registered there as "
                f"{self._ae_title}, and does it list {self._peer.ae_title} among its senders?"
            )
        with self._database.write(self._actor) as transaction:
            transaction.execute(delete(pulls).where(pulls.c.study_uid == study_uid))

    def _require(self, association: Association, sop_class: str, service: str) -> None:
        if not association.accepts(sop_class):
            raise PeerError(f"{self._peer.name} does not offer Study Root {service}")


def _study_query(**keys: str) -> Dataset:
    return dataset_of({"QueryRetrieveLevel": "STUDY", "StudyInstanceUID": "", **keys})


def _matches(association: Association, query: Dataset) -> Iterator[Dataset]:
    for code, match in association.find(query):
        if not is_match_or_end(code):
            raise PullError(f"The query was refused or cut short, with 0x{code:04X}")
        if match:
            yield match
