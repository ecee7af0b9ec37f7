"""The tables of the service. Retention deletes files, never these rows."""

from typing import Any

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    Double,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    false,
    func,
    text,
)

from node.state.database.columns import Id, Label, UtcTime
from node.state.database.names import name_key

metadata = MetaData()


def required(name: str, *kind: Any, **options: Any) -> Column[Any]:
    return Column(name, *kind, nullable=False, **options)


def _where(condition: str) -> dict[str, Any]:
    return {"sqlite_where": text(condition), "postgresql_where": text(condition)}


def _file_columns(table: str) -> list[Column[Any] | Index]:
    return [
        required("file_key", Text),
        required("sha256", Text),
        required("size", BigInteger),
        Column("purged_at", UtcTime),  # when retention deleted the file
        Index(f"{table}_in_store", "id", **_where("purged_at IS NULL")),
    ]


studies = Table(
    "studies",
    metadata,
    Column("id", Id, primary_key=True),
    required("study_uid", Label),
    required("patient_id", Label, index=True),
    required("patient_name", Label),
    required("accession_number", Label, index=True),
    required("study_date", Label),
    required("last_received_at", UtcTime, index=True),
    Column("report_due_at", UtcTime, index=True),  # set while no job is open and the reports may be stale
    Column("report_error", Label),
    # These two go by the UID: they are set on all its rows.
    Column("held_since", UtcTime),  # while it is in doubt whose study it is
    Column("withdrawn_at", UtcTime),
    Column("erased_at", UtcTime),  # the row stays, empty, so that counts add up and no number is used twice
    required("name_key", Text, server_default=""),
    Column("score", Double),  # as of its last report; null if none of its images was analyzed
    Index("studies_by_score", "score", "id"),
    Index("held_studies", "held_since", **_where("held_since IS NOT NULL")),
    # One UID under two patient IDs makes two rows, so that the two are never merged.
    Index("one_row_per_study_and_patient", "study_uid", "patient_id", unique=True),
    info={"derived": [("name_key", name_key, "patient_name")]},  # a `Transaction` writes the two together
)
Index("studies_by_accession_in_any_case", func.upper(studies.c.accession_number))
Index("studies_by_patient_in_any_case", func.upper(studies.c.patient_id))

images = Table(  # every object that was acknowledged, image or not
    "images",
    metadata,
    Column("id", Id, primary_key=True),
    required("study_id", Id, ForeignKey("studies.id"), index=True),
    required("received_at", UtcTime, index=True),
    required("sender", Label),
    required("sop_class_uid", Label),
    required("sop_instance_uid", Label, index=True),
    required("series_uid", Label),
    required("unit", Label),
    required("side", Label),
    required("view", Label),
    required("is_mammogram", Boolean),
    required("for_processing", Boolean),
    # Nothing reads it, but SQLite before 3.35, as on RHEL 9, cannot drop a column.
    required("is_standard_view", Boolean, default=False),  # unused; SQLite before 3.35 cannot drop it
    required("is_current", Boolean),  # the copy that stands for its UID: finished, no duplicate, no conflict
    *_file_columns("images"),
    Column("rejection", Text),  # the code of the note that rejected it
    Column("set_aside_at", UtcTime),  # when an operator gave its study to another patient than it names
    required("via", Text, server_default="C-STORE"),
    Index("images_by_sender", "sender", "received_at"),
    Index("one_current_copy", "sop_instance_uid", unique=True, **_where("is_current")),
)

headers = Table(  # apart from `images`, whose rows stay narrow for searches
    "headers",
    metadata,
    Column("image_id", Id, ForeignKey("images.id"), primary_key=True, autoincrement=False),
    required("header", LargeBinary),
)

analyses = Table(  # each outcome that an image has had
    "analyses",
    metadata,
    Column("id", Id, primary_key=True),
    required("image_id", Id, ForeignKey("images.id"), index=True),
    required("finished_at", UtcTime, index=True),
    required("status", Text),
    Column("marks", Integer),  # null unless analyzed
    Column("seconds", Double),
    Column("pixel_sha256", Text),
    required("outcome", Text),  # an `Outcome` as JSON
    Column("reason_kind", Text),  # of the outcome's reason
    Column("unsearched_share", Double),  # of the breast; null unless it was analyzed, and only in part
    Index("partly_searched", "id", **_where("unsearched_share IS NOT NULL")),
)

jobs = Table(  # one for each image
    "jobs",
    metadata,
    Column("image_id", Id, ForeignKey("images.id"), primary_key=True, autoincrement=False),
    required("status", Text),
    Column("reason", Label),
    required("priority", Integer),
    Column("method", Text),  # a rule's choice; null follows the settings
    required("destinations", JSON),
    required("attempt", Integer),
    required("crashes", Integer),
    required("changed_at", UtcTime),
    Column("analysis_id", Id, ForeignKey("analyses.id")),  # the latest
    Column("reason_kind", Text),
    Column("allowed", JSON(none_as_null=True)),  # the destinations that a rule confines it to; null for any
    Index("jobs_in_order", "status", "priority", "image_id"),
)

results = Table(
    "results",
    metadata,
    Column("id", Id, primary_key=True),
    required("study_id", Id, ForeignKey("studies.id"), index=True),
    Column("image_id", Id, ForeignKey("images.id")),  # null for a study's report
    required("analysis_ids", JSON),  # what it shows
    required("created_at", UtcTime, index=True),
    required("kind", Text),
    required("sop_class_uid", Text),
    required("sop_instance_uid", Text, unique=True, index=True),
    required("series_uid", Text),
    *_file_columns("results"),
    Column("withheld_ids", JSON(none_as_null=True)),  # the images that a report lists without their findings
    Column("recalled_at", UtcTime),
    Column("recall_kind", Text),
)

deliveries = Table(
    "deliveries",
    metadata,
    Column("id", Id, primary_key=True),
    required("result_id", Id, ForeignKey("results.id")),
    required("destination", Text),
    required("status", Text),
    required("priority", Integer),
    required("attempts", Integer),
    Column("answer", Label),
    required("created_at", UtcTime),
    required("changed_at", UtcTime),
    Column("commitment", Text),
    Column("commitment_uid", Label, index=True),
    Column("commitment_asked_at", UtcTime),
    Column("offered_at", UtcTime),  # set before it is first sent: from then on the destination may have it
    Column("is_file_lost", Boolean),  # it counts as refused, and the fault is not the destination's
    Index("one_delivery_per_destination", "result_id", "destination", unique=True),
    Index("deliveries_in_order", "status", "destination", "priority", "attempts", "id"),
    Index("deliveries_by_commitment", "commitment", "destination", "commitment_asked_at"),
)

recalls = Table(  # a recalled result at a destination that may have it
    "recalls",
    metadata,
    Column("delivery_id", Id, ForeignKey("deliveries.id"), primary_key=True, autoincrement=False),
    Column("note_id", Id, ForeignKey("results.id")),  # null until the rejection note is written
    Column("removed_at", UtcTime),  # when an operator said that it is gone from there
    Index("recalls_without_note", "delivery_id", **_where("note_id IS NULL")),
    Index("recalls_to_remove", "delivery_id", **_where("removed_at IS NULL")),
)

rejections = Table(  # what incoming rejection notes name, which may be yet to arrive
    "rejections",
    metadata,
    Column("id", Id, primary_key=True),
    required("note_id", Id, ForeignKey("images.id"), index=True),
    required("study_uid", Label),
    required("sop_instance_uid", Label, index=True),
    required("code", Text),
)

destination_states = Table(
    "destination_states",
    metadata,
    Column("name", Text, primary_key=True),
    Column("last_delivered_at", UtcTime),
    Column("failing_since", UtcTime),
    Column("error", Label),
)

transfers = Table(  # what is arriving now, at any receiver; holds the study's report back
    "transfers",
    metadata,
    Column("id", Id, primary_key=True),
    required("receiver", Text),
    required("sender", Label),
    Column("study_uid", Label),  # null until the object's header has arrived
    required("expires_at", UtcTime),  # renewed while the receiver lives
)

pulls = Table(  # studies that were asked for, and so wait behind today's patients
    "pulls",
    metadata,
    Column("study_uid", Label, primary_key=True),
    required("expires_at", UtcTime),
    required("sends_results", Boolean, server_default=false()),
    Column("sender", Label),  # the title that the archive sends under, once it has begun
)

pending_deletions = Table(  # files that are on record as deleted, until they really are
    "pending_deletions",
    metadata,
    Column("file_key", Text, primary_key=True),
    required("is_refused", Boolean, server_default=false()),  # the store would not delete it
)

pending_name_checks = Table(  # studies that lost a file, until retention has seen whether it was the last
    "pending_name_checks",
    metadata,
    Column("study_id", Id, primary_key=True, autoincrement=False),
)

facts = Table(  # single values about the installation
    "facts",
    metadata,
    Column("name", Text, primary_key=True),
    required("value", Text),
)

audit_events = Table(
    "audit_events",
    metadata,
    Column("id", Id, primary_key=True, autoincrement=False),  # counts from 1 without a gap
    required("at", UtcTime, index=True),
    required("actor", Text),
    required("action", Text),
    Column("study_id", Id, index=True),
    Column("image_id", Id),
    required("detail", Text),  # JSON, kept as the very text that was hashed
    required("hash", Text),
)

STUDIES_IN_BLOCK = 100  # so that an export of a million images takes thousands of rows, and not a row a study

event_studies = Table(  # an index of the searches and exports in the log, by the studies that they showed
    "event_studies",
    metadata,
    Column("block", Id, primary_key=True, autoincrement=False),
    Column("event_id", Id, primary_key=True, autoincrement=False),
    required("members", Text),  # "1" or "0" for each study of the block
)
