"""The tables of the console, and the indexes that its searches need on those of the service."""

from sqlalchemy import JSON, BigInteger, Column, ForeignKey, Index, Integer, Table, Text, exists

from node.state.database.columns import Id, Label, UtcTime
from node.state.database.tables import audit_events, deliveries, images, jobs, metadata, required

users = Table(
    "users",
    metadata,
    Column("name", Text, primary_key=True),
    required("role", Text),
    Column("password_hash", Text),  # null until the user has followed their link
    required("created_at", UtcTime),
)

login_keys = Table(  # sessions and one-time links. Only a secret's hash is kept, so a backup lets nobody in
    "login_keys",
    metadata,
    Column("digest", Text, primary_key=True),
    required("purpose", Text),
    Column("user_name", Text, ForeignKey("users.name")),  # null in the link for the first administrator
    required("expires_at", UtcTime),
)

tokens = Table(
    "tokens",
    metadata,
    Column("name", Text, primary_key=True),
    required("role", Text),
    required("digest", Text, unique=True, index=True),
    required("created_at", UtcTime),
    required("made_by", Text, server_default=""),  # an actor of the audit log
)

decisions = Table(  # only ever added to, but by an erasure
    "decisions",
    metadata,
    Column("id", Id, primary_key=True),
    required("image_id", Id, ForeignKey("images.id"), index=True),
    required("verdict", Text),
    required("outline", JSON),  # a mark is known by it, across re-analyses; empty for the whole image
    required("reader", Text),
    required("decided_at", UtcTime),
    Column("analysis_id", Id),
    Column("mark", Integer),
    Column(
        "replaces_id", Id, unique=True, index=True
    ),  # no foreign key: a copy of the table comes in any order
    Column("restored_by", Text),
    Column("request_key", Text),  # the client's, by which its repeat is known
)
WITHDRAWN = "withdrawn"
_later = decisions.alias()
DECISION_STANDS = (decisions.c.verdict != WITHDRAWN) & ~exists().where(_later.c.replaces_id == decisions.c.id)

daily_marks = Table(  # a running sum over `analyses`, so that drift shows at once at any volume
    "daily_marks",
    metadata,
    Column("day", Text, primary_key=True),  # YYYY-MM-DD, in UTC
    Column("unit", Label, primary_key=True),
    required("images", BigInteger),
    required("marks", BigInteger),
    required("last_at", UtcTime),
)

Index("images_by_series", images.c.series_uid)
Index("images_of_sender", images.c.sender, images.c.id)
Index("jobs_by_status", jobs.c.status, jobs.c.image_id)
Index("deliveries_by_time", deliveries.c.destination, deliveries.c.status, deliveries.c.created_at)
Index("events_by_action", audit_events.c.action, audit_events.c.at)
Index("events_by_actor", audit_events.c.actor, audit_events.c.at)
