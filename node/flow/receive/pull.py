"""Fetches studies from a PACS by C-FIND and C-MOVE, behind today's patients."""

from dataclasses import dataclass
from datetime import date, timedelta

from pydicom import Dataset
from sqlalchemy import delete, func, select

from node.dicom.encoding import Verbatim, dataset_of
from node.dicom.network.association import Association, PeerError, associate
from node.dicom.network.services import FIND, MOVE
from node.dicom.network.statuses import is_match_or_end
from node.dicom.values import words
from node.errors import NodeError
from node.records import Priority, Status
from node.settings.model import Settings
from node.settings.peers import Destination
from node.state.database.base import Database
from node.state.database.tables import jobs, pulls, studies

MAX_BACKLOG = 40  # pulled images that may wait for analysis; more would only fill the disk
_UNKNOWN_MOVE_DESTINATION = 0xA801
_LEASE = timedelta(hours=12)  # an archive may go on sending long after `pull` has given up on it


class PullError(NodeError):
    """The PACS refused the query, or did not send the whole study."""


@dataclass(frozen=True, kw_only=True)
class Search:
    """By accession number; or the mammography studies of these patients, on these days, or both."""

    accessions: list[str]
    patients: list[str]
    days: list[date]


class Archive:
    def __init__(self, settings: Settings, database: Database, peer: Destination, actor: str) -> None:
        self._ae_title, self._database, self._peer, self._actor = (
            settings.dicom.ae_title,
            database,
            peer,
            actor,
        )

    def find(self, search: Search) -> dict[str, str]:
        """Gives each study's UID and accession number.

        Asks day by day, as archives cut long answers short. Checks each match, as some ignore a key.
        """
        days = [f"{day:%Y%m%d}" for day in search.days]
        keys = (
            [("AccessionNumber", number) for number in search.accessions]
            or [("PatientID", patient) for patient in search.patients]
            or [("StudyDate", day) for day in days]
        )
        found: dict[str, str] = {}
        with associate(self._ae_title, self._peer, [FIND]) as association:
            self._require(association, FIND, "C-FIND")
            for keyword, value in keys:
                query = _query(
                    "STUDY",
                    **{"AccessionNumber": "", "StudyDate": "", keyword: Verbatim(value)},
                    **({} if value.isascii() else {"SpecificCharacterSet": "ISO_IR 192"}),
                    ModalitiesInStudy="" if search.accessions else "MG",
                )
                for match in _matches(association, query):
                    uid = words(match, "StudyInstanceUID")
                    is_asked_for = words(match, keyword) == value and (
                        not days or words(match, "StudyDate") in days
                    )
                    if is_asked_for and uid and (search.accessions or _has_mammograms(association, uid)):
                        found[uid] = words(match, "AccessionNumber")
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

    def move(self, study_uid: str, *, sends_results: bool) -> None:
        slow_peer = self._peer.model_copy(update={"timeout_seconds": max(self._peer.timeout_seconds, 600)})
        with associate(self._ae_title, slow_peer, [MOVE]) as association:  # it may have to fetch from tape
            self._require(association, MOVE, "C-MOVE")
            with self._database.write(self._actor) as transaction:
                transaction.put(
                    pulls,
                    study_uid,
                    expires_at=transaction.now + _LEASE,
                    sends_results=sends_results,
                    sender=None,
                )
                transaction.audit(
                    "operator.pull", source=self._peer.name, study_uid=study_uid, sends_results=sends_results
                )
            code, failed = association.move(
                _query("STUDY", StudyInstanceUID=Verbatim(study_uid)), self._ae_title
            )
        with self._database.write(self._actor) as transaction:  # what comes from now on is not of this pull
            if code or failed:
                transaction.update(pulls, study_uid, expires_at=transaction.now)
            else:
                transaction.execute(delete(pulls).where(pulls.c.study_uid == study_uid))
        if code == _UNKNOWN_MOVE_DESTINATION:
            raise PeerError(f"{self._peer.name} does not know {self._ae_title}; register this node there")
        if code or failed:
            raise PullError(
                f"{self._peer.name} answered 0x{code:04X}. Is the node running, registered there as "
                f"{self._ae_title}, and does it list {self._peer.ae_title} among its senders?"
            )

    def _require(self, association: Association, sop_class: str, service: str) -> None:
        if not association.accepts(sop_class):
            raise PeerError(f"{self._peer.name} does not offer Study Root {service}")


def _query(level: str, **keys: str) -> Dataset:
    return dataset_of({"QueryRetrieveLevel": level, "StudyInstanceUID": "", **keys})


def _has_mammograms(association: Association, study_uid: str) -> bool:
    """An archive may ignore Modalities in Study, and must know a series' Modality (PS3.4 C.6.2.1)."""
    query = _query("SERIES", StudyInstanceUID=Verbatim(study_uid), SeriesInstanceUID="", Modality="")
    return any(words(series, "Modality") == "MG" for series in _matches(association, query))


def _matches(association: Association, query: Dataset) -> list[Dataset]:
    answers = list(association.find(query))
    for code, _ in answers:
        if not is_match_or_end(code):
            raise PullError(f"The query was refused or cut short, with 0x{code:04X}")
    return [match for _, match in answers if match]
