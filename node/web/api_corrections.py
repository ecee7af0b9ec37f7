"""The API's routes for holds, withdrawals, recalls, going live and erasure."""

from typing import Annotated

from fastapi import Query
from pydantic import BaseModel, ConfigDict, Field

from node.audit.attention import Removal, held_studies, removals
from node.audit.criteria import as_meant
from node.audit.queries import NUMBER_LIMIT
from node.operate.erase.erasure import Erasure, erase_patient, preview_erasure
from node.operate.holds import Claimant, claimants_of, settle_hold
from node.operate.sending import SentPeriod, send_period
from node.operate.withdrawal import MAX_REASON_LENGTH, confirm_removed, reinstate_study, withdraw_study
from node.web.access import caller_who_may
from node.web.accounts.roles import Caller, Right
from node.web.api_shared import Done, Operator, Viewer, api_router
from node.web.search import Within
from node.web.site import CurrentSite, Number

router = api_router("Corrections")

Manager = Annotated[Caller, caller_who_may(Right.MANAGE)]


class Withdrawal(BaseModel):
    model_config = ConfigDict(extra="forbid")

    reason: str = Field("", max_length=MAX_REASON_LENGTH, description="For the audit log; it is not sent")


class Patient(BaseModel):
    """In the body, as proxies keep addresses."""

    model_config = ConfigDict(extra="forbid")

    patient_id: str
    issuer: str | None = Field(None, description="Needed only if several have given out this ID")
    image_id: int | None = Field(
        None,
        ge=1,
        lt=NUMBER_LIMIT,
        description="One of her images; needed only if several women have this ID",
    )

    @property
    def as_meant(self) -> tuple[str, str | None]:
        return as_meant(self.patient_id), self.issuer


@router.get("/held")
def list_held(site: CurrentSite, _: Viewer) -> list[int]:
    """The numbers of the held studies, the longest held first."""
    with site.database.read() as connection:
        return [study.id for study in held_studies(connection)]


@router.get("/studies/{study_id}/patients")
def list_claimants(site: CurrentSite, caller: Viewer, study_id: Number) -> list[Claimant]:
    """The patients whom a study's images name, if there are several."""
    with site.database.read() as connection:
        found = claimants_of(connection, study_id)
    site.note_view(caller, study_id)
    return found


@router.post("/studies/{study_id}/correct")
def correct(
    site: CurrentSite,
    caller: Operator,
    study_id: Number,
    image: Annotated[int | None, Query(ge=1, lt=NUMBER_LIMIT, description="One of her images")] = None,
) -> Done:
    """Says whose a held study is. Without `image` it accepts a change of patient ID."""
    return Done(settle_hold(site.settings, site.database, study_id, actor=caller.actor, image_id=image))


@router.post("/studies/{study_id}/withdraw")
def withdraw(site: CurrentSite, caller: Operator, study_id: Number, why: Withdrawal | None = None) -> Done:
    """Recalls a study's results, and sends no more."""
    return Done(withdraw_study(site.database, study_id, actor=caller.actor, reason=why.reason if why else ""))


@router.post("/studies/{study_id}/reinstate")
def reinstate(site: CurrentSite, caller: Operator, study_id: Number) -> Done:
    """Takes a withdrawal back: the study is analyzed again, and gets new results."""
    return Done(reinstate_study(site.settings, site.database, study_id, actor=caller.actor))


@router.get("/recalls")
def list_removals(site: CurrentSite, _: Viewer) -> list[Removal]:
    """The recalled results that somebody must delete at a destination."""
    with site.database.read() as connection:
        return removals(connection, site.settings)


@router.post("/recalls/{recall_id}/removed")
def removed(site: CurrentSite, caller: Operator, recall_id: Number) -> Done:
    """Takes one off that list."""
    return Done(confirm_removed(site.settings, site.database, [recall_id], actor=caller.actor))


@router.post("/resend")
def resend_period(
    site: CurrentSite,
    caller: Operator,
    period: Within,
    destination: Annotated[str | None, Query(description="Only this one")] = None,
) -> SentPeriod:
    """Sends what was never sent of the studies received in a period, as after a silent week."""
    return send_period(site.settings, site.database, period, destination=destination, actor=caller.actor)


@router.post("/erasure/preview")
def preview(site: CurrentSite, caller: Manager, patient: Patient) -> Erasure:
    """What erasing this patient would remove, and what it cannot reach."""
    return preview_erasure(
        site.settings,
        site.database,
        site.store,
        *patient.as_meant,
        actor=caller.actor,
        image_id=patient.image_id,
    )


@router.post("/erasure")
def erase(site: CurrentSite, caller: Manager, patient: Patient) -> Erasure:
    """Erases the patient for good."""
    return erase_patient(
        site.settings,
        site.database,
        site.store,
        *patient.as_meant,
        actor=caller.actor,
        image_id=patient.image_id,
    )
