"""Which files may go, when, and in which order."""

from dataclasses import dataclass
from typing import Any

from sqlalchemy import ColumnElement, Table, exists, func

from node.records import Commitment, DeliveryStatus, ResultKind, Status
from node.settings.retention import Retention
from node.state.database.console_tables import DECISION_STANDS, decisions
from node.state.database.states import OPEN, OUTSTANDING
from node.state.database.tables import deliveries, images, jobs, recalls, results, studies

# In each condition, `concat` keeps the planner off the indexes by status, which a backlog makes long.
_STATUS, _COMMITMENT = deliveries.c.status.concat(""), func.coalesce(deliveries.c.commitment, "")
_ITS_DELIVERY = deliveries.c.result_id == results.c.id
_WAITS = exists().where(_ITS_DELIVERY, _STATUS.in_(OUTSTANDING) | (_COMMITMENT == Commitment.AWAITED))
_HAS_SERVED = results.c.recalled_at.is_not(None) | exists().where(
    _ITS_DELIVERY, _STATUS == DeliveryStatus.DELIVERED, _COMMITMENT != Commitment.DECLINED
)
_WAS_REVIEWED = exists().where(decisions.c.image_id == images.c.id, DECISION_STANDS)
_HAS_FAILED = exists().where(jobs.c.image_id == images.c.id, jobs.c.status.concat("") == Status.FAILED)


def is_at_work(study_id: ColumnElement[int]) -> ColumnElement[bool]:
    """Whether the study may still need any of its files. A report that keeps failing needs none."""
    study, image, job = studies.alias(), images.alias(), jobs.alias()
    result, delivery = results.alias(), deliveries.alias()
    is_due = study.c.report_due_at.is_not(None) & study.c.report_error.is_(None)
    return (
        exists().where(study.c.id == study_id, is_due | study.c.held_since.is_not(None))
        | exists().where(
            image.c.study_id == study_id, job.c.image_id == image.c.id, job.c.status.concat("").in_(OPEN)
        )
        | exists().where(
            result.c.study_id == study_id,
            delivery.c.result_id == result.c.id,
            recalls.c.delivery_id == delivery.c.id,
            recalls.c.note_id.is_(None),
        )
    )


@dataclass(frozen=True)
class Rule:
    """Of `table`, the files that `chosen` selects may go after `days`."""

    table: Table
    days: float
    chosen: tuple[ColumnElement[bool], ...] = ()

    @property
    def stored_at(self) -> ColumnElement[Any]:
        return images.c.received_at if self.table is images else results.c.created_at

    @property
    def allows(self) -> tuple[ColumnElement[bool], ...]:
        return (*self.chosen, ~is_at_work(self.table.c.study_id))


def rules_by_age(policy: Retention) -> list[Rule]:
    rules = [
        Rule(images, policy.image_days, _unreviewed(policy)),
        Rule(results, policy.result_days, (_HAS_SERVED, ~_WAITS)),
    ]
    if policy.unsent_result_days:
        rules.append(Rule(results, policy.unsent_result_days, (~_HAS_SERVED, ~_WAITS)))
    return rules if policy.enabled else []


def rules_for_space(policy: Retention) -> list[Rule]:
    """In the order in which they give way. No file falls under two."""
    is_capture = results.c.kind == ResultKind.CAPTURE
    rules = [
        Rule(images, policy.min_days, (*_unreviewed(policy), ~_HAS_FAILED)),
        Rule(results, policy.min_days, (_HAS_SERVED, ~_WAITS)),
        # A capture is as large as its image and cannot wait for years. The study's reports have its findings.
        Rule(results, policy.min_days, (is_capture, ~_HAS_SERVED | _WAITS)),
        Rule(images, policy.min_days, (*_unreviewed(policy), _HAS_FAILED)),
    ]
    return rules if policy.enabled else []


def _unreviewed(policy: Retention) -> tuple[ColumnElement[bool], ...]:
    return (~_WAS_REVIEWED,) if policy.keep_reviewed else ()
