"""Writes and reads the index of events that are about many studies."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from sqlalchemy import Integer, Select, cast, func, select

from node.state.database.tables import STUDIES_IN_BLOCK, event_studies, studies


def blocks_of(study_ids: Iterable[int]) -> list[dict[str, Any]]:
    blocks: dict[int, bytearray] = defaultdict(lambda: bytearray(b"0" * STUDIES_IN_BLOCK))
    for number in study_ids:
        block, place = divmod(number, STUDIES_IN_BLOCK)
        blocks[block][place] = ord("1")
    return [{"block": block, "members": members.decode()} for block, members in blocks.items()]


def events_across(study_ids: Any) -> Select[Any]:
    """The numbers of the events that showed any of these studies, which are a list or a query."""
    study = studies.alias()
    place = cast(study.c.id % STUDIES_IN_BLOCK + 1, Integer)
    return (
        select(event_studies.c.event_id)
        .join_from(study, event_studies, event_studies.c.block == study.c.id // STUDIES_IN_BLOCK)
        .where(study.c.id.in_(study_ids), func.substr(event_studies.c.members, place, 1) == "1")
    )
