"""A request's criteria, and the studies that meet them."""

from collections import Counter
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Annotated

from fastapi import Depends, HTTPException, Query, Request
from sqlalchemy import select

from node.audit.access_log import record_search
from node.audit.contents import StudyImage, images_of, mammograms_among
from node.audit.criteria import Criteria
from node.audit.newest import newest_of
from node.audit.period import Period
from node.audit.queries import NUMBER_LIMIT, ImageQuery
from node.records import DeliveryStatus, Status
from node.state.database.tables import studies
from node.web.accounts.roles import Caller
from node.web.site import CurrentSite, Site

PAGE_ROWS = 50
_MAX_LISTED = 12

Before = Annotated[int | None, Query(ge=1, lt=NUMBER_LIMIT, description="`next` of the page before")]


@dataclass(frozen=True, kw_only=True)
class StudySummary:
    id: int
    study_uid: str
    accession_number: str
    patient_id: str
    patient_name: str
    study_date: str
    last_received_at: datetime
    senders: list[str]
    objects: int
    mammograms: list[StudyImage]  # the first few
    mammogram_count: int
    awaits_report: bool
    deliveries: dict[DeliveryStatus, int]  # of its newest results, and of any that still waits
    is_behind: bool  # a destination has an older report, and not the newest
    is_recalled: bool  # results were recalled, and none has taken their place
    held_since: datetime | None
    withdrawn_at: datetime | None
    erased_at: datetime | None


@dataclass(frozen=True)
class StudyPage:
    studies: list[StudySummary]
    next: int | None


async def _period(
    since: Annotated[str, Query(description="A month, a day or a time, in UTC")] = "",
    until: Annotated[str, Query(description="Likewise; a month or a day counts whole")] = "",
) -> Period:
    return Period.parse(since, until)


Within = Annotated[Period, Depends(_period)]


async def _common(
    request: Request,
    site: CurrentSite,
    period: Within,
    q: Annotated[str, Query(description="An accession number, patient ID or UID, or parts of a name")] = "",
    accession: str = "",
    patient: Annotated[str, Query(description="A patient ID")] = "",
    uid: Annotated[str, Query(description="Of a study, a series, an image or a result")] = "",
    study: Annotated[int | None, Query(ge=1, lt=NUMBER_LIMIT, description="A study's number")] = None,
    find: Annotated[str, Query(include_in_schema=False)] = "",
) -> Criteria:
    """Must come after the caller, among a route's parameters."""
    text = site.hidden_search(request.state.caller, find) if find else q
    if text is None:
        raise HTTPException(410, "This search has expired. Type it again")
    return Criteria(text=text, accession=accession, patient=patient, uid=uid, study_id=study, period=period)


async def _of_images(
    common: Annotated[Criteria, Depends(_common)],
    sender: str = "",
    status: Status | None = None,
    undelivered: Annotated[bool, Query(description="Only studies with a result still waiting")] = False,
) -> Criteria:
    return replace(common, sender=sender, status=status, undelivered=undelivered)


async def _of_events(
    common: Annotated[Criteria, Depends(_common)], action: str = "", actor: str = ""
) -> Criteria:
    return replace(common, action=action, actor=actor)


ImageCriteria = Annotated[Criteria, Depends(_of_images)]
EventCriteria = Annotated[Criteria, Depends(_of_events)]


def search_studies(site: Site, caller: Caller, criteria: Criteria, before: int | None) -> StudyPage:
    """The studies that hold a matching image, the latest first."""
    with site.database.read() as connection:
        places = ImageQuery(connection, criteria).studies(connection, before, PAGE_ROWS + 1)
        numbers = list(places)[:PAGE_ROWS]
        rows = {row.id: row for row in connection.execute(select(studies).where(studies.c.id.in_(numbers)))}
        contents = images_of(connection, numbers)
        newest = newest_of(connection, numbers)

    def summary(number: int) -> StudySummary:
        row, mammograms = rows[number], mammograms_among(contents[number])
        return StudySummary(
            **{name: value for name, value in row._asdict().items() if name in StudySummary.__annotations__},
            senders=sorted({image.sender for image in contents[number]}),
            objects=len(contents[number]),
            mammograms=mammograms[:_MAX_LISTED],
            mammogram_count=len(mammograms),
            awaits_report=bool(row.report_due_at),
            deliveries=Counter(each.status for each in newest[number].deliveries),
            is_behind=bool(newest[number].behind),
            is_recalled=bool(newest[number].recalled and not newest[number].results),
        )

    record_search(site.database, caller.actor, "studies", criteria, numbers)
    return StudyPage(list(map(summary, numbers)), places[numbers[-1]] if len(places) > PAGE_ROWS else None)
