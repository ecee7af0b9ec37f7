"""What a request searches for."""

from dataclasses import dataclass, replace
from typing import Annotated, Any

from fastapi import Depends, Query, Request

from node.audit.criteria import Criteria
from node.audit.period import Period, PeriodError
from node.audit.queries import NUMBER_LIMIT
from node.errors import NodeError
from node.records import Status
from node.web.site import CurrentSite

PAGE_ROWS = 50

Before = Annotated[int | None, Query(ge=1, lt=NUMBER_LIMIT, description="`next` of the page before")]
Since = Annotated[str, Query(description="A month, a day or a time, in UTC")]
Until = Annotated[str, Query(description="Likewise; a month or a day counts whole")]


class ExpiredSearchError(NodeError):
    """The text behind the address is no longer in memory, or is another user's."""


@dataclass(frozen=True)
class Search:
    """A page shows a faulty one in its form, to be mended there."""

    typed: Criteria
    fault: NodeError | None = None

    @property
    def criteria(self) -> Criteria:
        if self.fault:
            raise self.fault
        return self.typed

    @property
    def status(self) -> int:
        return 410 if isinstance(self.fault, ExpiredSearchError) else 400 if self.fault else 200

    def narrowed(self, **more: Any) -> "Search":
        return Search(replace(self.typed, **more), self.fault)


async def _period(since: Since = "", until: Until = "") -> Period:
    return Period.parse(since, until)


Within = Annotated[Period, Depends(_period)]


async def _common(
    request: Request,
    site: CurrentSite,
    since: Since = "",
    until: Until = "",
    q: Annotated[str, Query(description="An accession number, patient ID or UID, or parts of a name")] = "",
    accession: Annotated[str, Query(description="An accession number, in any case")] = "",
    patient: Annotated[str, Query(description="A patient ID, in any case")] = "",
    uid: Annotated[str, Query(description="Of a study, a series, an image or a result")] = "",
    study: Annotated[int | None, Query(ge=1, lt=NUMBER_LIMIT, description="A study's number")] = None,
    find: Annotated[str, Query(description="Stands for `q` in the console's own links")] = "",
) -> Search:
    """Must come after the caller, among a route's parameters."""
    text = site.hidden_search(request.state.caller, find) if find else q
    criteria = Criteria(text=text or "", accession=accession, patient=patient, uid=uid, study_id=study)
    try:
        criteria = replace(criteria, period=Period.parse(since, until))
    except PeriodError as error:
        return Search(criteria, error)
    return Search(
        criteria, ExpiredSearchError("This search has expired. Type it again") if text is None else None
    )


async def _of_images(
    common: Annotated[Search, Depends(_common)],
    sender: Annotated[str, Query(description="An AE title, a token's name or `upload:NAME`")] = "",
    status: Annotated[Status | None, Query(description="The state of the image's job")] = None,
    undelivered: Annotated[bool, Query(description="Only studies with a result still waiting")] = False,
    partly_searched: Annotated[
        bool, Query(description="Only images of which a part could not be searched")
    ] = False,
) -> Search:
    return common.narrowed(
        sender=sender, status=status, undelivered=undelivered, partly_searched=partly_searched
    )


async def _of_events(
    common: Annotated[Search, Depends(_common)],
    action: Annotated[str, Query(description="Such as `study.viewed`")] = "",
    actor: Annotated[str, Query(description="Such as `user:bea`, or `bea` alone")] = "",
) -> Search:
    return common.narrowed(action=action, actor=actor)


ImageSearch = Annotated[Search, Depends(_of_images)]
EventSearch = Annotated[Search, Depends(_of_events)]
