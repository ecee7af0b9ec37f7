"""The first page: is anything wrong, and is anything drifting?"""

from datetime import timedelta
from typing import Annotated

from fastapi import APIRouter, Query, Request, Response

from node.audit.drift import marks_per_day
from node.audit.period import Period
from node.state.database.transaction import utc_now
from node.web.access import Viewer
from node.web.pages.charts import drift_chart
from node.web.rendering import page
from node.web.site import CurrentSite
from node.web.status import node_status

router = APIRouter()


@router.get("/")
def overview(
    request: Request, site: CurrentSite, _: Viewer, days: Annotated[int, Query(ge=14, le=3650)] = 30
) -> Response:
    now = utc_now()
    with site.database.read() as connection:
        status = node_status(site, connection)
        marks = marks_per_day(connection, Period(now - timedelta(days=days - 1)))
    return page(request, "overview", status=status, drift=drift_chart(marks, now.date(), days), days=days)
