"""The studies that meet a search, as the list shows them."""

from collections import Counter
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum

from sqlalchemy import select

from node.audit.access_log import record_search
from node.audit.contents import StudyImage, images_of, mammograms_among
from node.audit.criteria import Criteria
from node.audit.newest import newest_of
from node.audit.queries import ImageQuery
from node.records import DeliveryStatus, Status
from node.state.database.tables import studies
from node.web.accounts.roles import Caller
from node.web.search import PAGE_ROWS
from node.web.site import Site

_MAX_LISTED = 12


class Order(StrEnum):
    NEWEST = "newest"
    SCORE = "score"


@dataclass(frozen=True, kw_only=True)
class StudySummary:
    id: int
    study_uid: str
    accession_number: str
    patient_id: str
    patient_name: str
    study_date: str
    last_received_at: datetime
    score: float | None  # 0 to 1, to sort by; no probability of cancer
    is_fully_searched: bool  # false while a mammogram waits, and if one was not analyzed or only in part
    senders: list[str]
    objects: int
    others: dict[str, int]  # the objects that are no mammograms, by what they are
    unreadable: int  # objects that failed, and may be mammograms
    mammograms: list[StudyImage]  # the first few
    mammogram_count: int
    awaits_report: bool
    deliveries: dict[DeliveryStatus, int]  # of its newest results, and of any that still waits
    has_lost_file: bool  # a result that counts as refused is missing or damaged here
    is_behind: bool  # a destination has an older report, and not the newest
    is_recalled: bool  # results were recalled, and none has taken their place
    held_since: datetime | None
    withdrawn_at: datetime | None
    erased_at: datetime | None


@dataclass(frozen=True)
class StudyPage:
    studies: list[StudySummary]
    next: int | None


def search_studies(
    site: Site, caller: Caller, criteria: Criteria, before: int | None, order: Order, *, unresolved: bool
) -> StudyPage:
    """The studies that hold a matching image."""
    with site.database.read() as connection:
        query = ImageQuery(connection, criteria, unresolved=unresolved)
        if order is Order.SCORE:
            places = {number: number for number in query.studies_by_score(connection, before, PAGE_ROWS + 1)}
        else:
            places = query.studies(connection, before, PAGE_ROWS + 1)
        numbers = list(places)[:PAGE_ROWS]
        rows = {row.id: row for row in connection.execute(select(studies).where(studies.c.id.in_(numbers)))}
        contents = images_of(connection, numbers)
        newest = newest_of(connection, numbers)

    def summary(number: int) -> StudySummary:
        row, mammograms = rows[number], mammograms_among(contents[number])
        others = [each for each in contents[number] if not each.is_mammogram]
        unreadable = sum(each.state[0] == "failed" for each in others)
        whole = [each.status == Status.ANALYZED and each.unsearched_share is None for each in mammograms]
        return StudySummary(
            **{name: value for name, value in row._asdict().items() if name in StudySummary.__annotations__},
            is_fully_searched=bool(whole) and all(whole) and not unreadable,
            senders=sorted({image.sender for image in contents[number]}),
            objects=len(contents[number]),
            others=Counter(each.what for each in others if each.is_current and each.status == Status.SKIPPED),
            unreadable=unreadable,
            mammograms=mammograms[:_MAX_LISTED],
            mammogram_count=len(mammograms),
            awaits_report=bool(row.report_due_at),
            deliveries=Counter(each.status for each in newest[number].deliveries),
            has_lost_file=any(each.is_file_lost for each in newest[number].deliveries),
            is_behind=bool(newest[number].behind),
            is_recalled=bool(newest[number].recalled and not newest[number].results),
        )

    record_search(site.database, caller.actor, "studies", criteria, numbers)
    return StudyPage(list(map(summary, numbers)), places[numbers[-1]] if len(places) > PAGE_ROWS else None)
