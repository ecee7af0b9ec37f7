"""What a complete study's reports should show to each destination, and which of them are yet to be written."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime

from sqlalchemy import Connection, select

from node.analysis.labels import are_strangers
from node.analysis.outcome import Outcome, ReportedImage
from node.analysis.results.choice import reported_images
from node.analysis.results.classes import Report, ResultReference
from node.flow.correct.patients import is_disputed, labels_of, spokesman
from node.flow.correct.recall import may_have
from node.records import STUDY_KINDS, Priority, ReasonKind, RecallKind, ResultKind, Status
from node.settings.model import Settings
from node.state.database.dossier import Dossier, View, load_dossier
from node.state.database.rows import Result
from node.state.database.tables import analyses

_NOT_ROUTED = Outcome(status=Status.SKIPPED, reason="A routing rule keeps its results from this destination")
_SET_ASIDE = Outcome(
    status=Status.SKIPPED, reason="It came under another patient ID, and may be this patient's"
)


@dataclass(frozen=True)
class Contents:
    analysis_ids: list[int]
    withheld_ids: list[
        int
    ]  # images that it lists as not analyzed, or it could read as all clear without them

    def are_in(self, report: Result) -> bool:
        """One that somebody rejected at the PACS is not written again."""
        is_valid = report.recall_kind in (None, RecallKind.RESULT_REJECTED)
        return is_valid and self == Contents(report.analysis_ids, report.withheld_ids or [])


@dataclass(frozen=True, kw_only=True)
class MissingReport:
    report: Report
    contents: Contents
    destinations: list[str] = field(default_factory=list)


@dataclass(frozen=True, kw_only=True)
class ReportPlan:
    study_id: int
    due_at: datetime | None  # any change to the study changes this, and voids the plan
    score: float | None = None
    shown: list[View] = field(default_factory=list)
    missing: list[MissingReport] = field(default_factory=list)
    ready: list[tuple[Result, str]] = field(default_factory=list)  # with a destination that it is right for

    @property
    def priority(self) -> Priority:
        return min((view.priority for view in self.shown), default=Priority.NORMAL)


def plan_reports(connection: Connection, settings: Settings, study_id: int) -> ReportPlan:
    dossier = load_dossier(connection, study_id)
    (study,) = (each for each in dossier.studies if each.id == study_id)
    may_report = study.study_uid and not dossier.is_withdrawn and not is_disputed(dossier)
    listed = listed_images(connection, dossier, study_id) if may_report else []
    shown = [view for view, _ in listed if not view.set_aside_at]
    plan = ReportPlan(study_id=study_id, due_at=study.report_due_at, shown=shown)
    audience = settings.destinations_named(dossier.audience)
    # With no destination, the reports are still written and kept.
    wishes = [(each.name, each.kinds) for each in audience] or [("", settings.kinds_for(()))]
    for destination, kinds in wishes:
        if told := [view for view in shown if not destination or view.may_go_to(destination)]:
            for kind in sorted(kinds & STUDY_KINDS):
                _plan_one(plan, dossier, kind, destination, listed, told)
    return plan


def _plan_one(
    plan: ReportPlan,
    dossier: Dossier,
    kind: ResultKind,
    destination: str,
    listed: Sequence[tuple[View, ReportedImage]],
    told: Sequence[View],
) -> None:
    contents = Contents(
        [view.analysis_id for view in told], [view.id for view, _ in listed if view not in told]
    )
    written = [report for report in dossier.reports if report.kind is kind]
    had = [report for report in written if not destination or dossier.delivery_of(report, destination)]
    last = had[-1] if had else None
    kept = [each for each in written if not each.purged_at and (last is None or each.id > last.id)]
    if fitting := [each for each in [*had[-1:], *kept] if contents.are_in(each)]:
        if destination and not fitting[0].recalled_at:
            plan.ready.append((fitting[0], destination))
        return
    taken = [each for each in had if may_have(dossier.delivery_of(each, destination))]
    cited = taken[-1] if taken else None
    is_cited = (
        cited
        and cited.sha256  # an erased one has no UID
        and cited.study_id == plan.study_id
        and cited.recall_kind is not RecallKind.OTHER_PATIENT
    )
    report = Report(
        kind=kind,
        images=[image if view in told else _without_findings(view, image) for view, image in listed],
        patient_header=spokesman(dossier, plan.shown).header,
        predecessor=ResultReference.to(cited) if cited and is_cited else None,
        replaces=bool(taken),
    )
    missing = next(
        (each for each in plan.missing if (each.report, each.contents) == (report, contents)), None
    )
    if missing is None:
        plan.missing.append(missing := MissingReport(report=report, contents=contents))
    missing.destinations.extend([destination] if destination else [])


def _without_findings(view: View, image: ReportedImage) -> ReportedImage:
    return ReportedImage(header=image.header, outcome=_SET_ASIDE if view.set_aside_at else _NOT_ROUTED)


def listed_images(
    connection: Connection, dossier: Dossier, study_id: int
) -> list[tuple[View, ReportedImage]]:
    """The copies that stand, and those in conflict or set aside, without which a report could read as clear."""
    ours = [view for view in dossier.views if view.study_id == study_id and not view.is_excluded]
    standing = [view for view in ours if view.is_current]
    if not standing:  # the study is another patient's, or its UID is in doubt, and nothing is sent under it
        return []
    patient = labels_of(spokesman(dossier, standing))
    doubtful = [
        view
        for view in dossier.views
        if view.is_current and view.set_aside_at and not view.rejection
        if not are_strangers(patient, labels_of(view))
    ]
    distinct = defaultdict(list)
    for view in [*standing, *(each for each in ours if each.reason_kind is ReasonKind.CONFLICT), *doubtful]:
        distinct[view.sop_instance_uid, view.pixel_sha256].append(view)
    views = [copies[0] for copies in distinct.values()]
    query = select(*analyses.c["id", "outcome"]).where(
        analyses.c.id.in_([view.analysis_id for view in views])
    )
    outcomes = {row.id: Outcome.model_validate_json(row.outcome) for row in connection.execute(query)}
    images = [ReportedImage(header=view.header or b"", outcome=outcomes[view.analysis_id]) for view in views]
    chosen = set(map(id, reported_images(images)))
    return [(view, image) for view, image in zip(views, images, strict=True) if id(image) in chosen]
